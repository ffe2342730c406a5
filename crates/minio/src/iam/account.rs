//! Where the rights of the account that a client signs as come from.

use serde::Deserialize;

use super::{Names, archive::read};
use crate::{Client, Error, request::null_as_default};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Account {
    /// Root, a local user or a distinguished name. For an access key, it is the key's user.
    pub user: String,
    pub groups: Names,
    /// Those of the user and of its groups. With LDAP on it is empty, and [`Client::export_iam`] has them.
    pub policies: Names,
}

impl Client {
    /// Describes the account that this client signs as.
    pub async fn account(&self, has_ldap: bool) -> Result<Account, Error> {
        #[derive(Deserialize)]
        struct Key {
            parent: String,
            #[serde(default, deserialize_with = "null_as_default")]
            groups: Names,
        }
        let name = &self.credentials().access_key;
        let mut account = Account { user: name.clone(), ..Account::default() };
        let mut user = match self.user(name).await {
            Err(error) if error.code() == Some("XMinioIAMActionNotAllowed") => None,
            answer => answer?.filter(|_| !has_ldap),
        };
        // Root is neither a user nor a key.
        if user.is_none()
            && let Some(key) = read::<Key>(&mut self.export_archive().await?, "svcaccts")?.remove(name)
        {
            user = if has_ldap { None } else { self.user(&key.parent).await? };
            (account.user, account.groups) = (key.parent, key.groups);
        }
        let Some(user) = user else { return Ok(account) };
        (account.groups, account.policies) = (user.groups, user.policies);
        for group in &account.groups {
            account.policies.extend(self.group(group).await?.into_iter().flat_map(|it| it.policies));
        }
        Ok(account)
    }
}
