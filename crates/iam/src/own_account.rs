//! The account that the operator signs as, and all that gives it its rights. A change to any of it could lock the
//! operator out, so no entry manages it.

use std::collections::BTreeSet;

use tenantry_minio::{Client, Error, Info, iam::Holder};

use crate::{Kind, Reason, dn, validate::Declared};

/// The items, by their names in MinIO. Root has none.
#[derive(Clone, Debug, Default)]
pub struct OwnAccount(BTreeSet<(Kind, String)>);

impl OwnAccount {
    /// Asks the server about the account that `client` signs as.
    pub async fn find(client: &Client, info: &Info) -> Result<Self, Error> {
        let has_ldap = info.services.has_ldap();
        let mut account = client.account(has_ldap).await?;
        let groups = account.groups.iter().map(|name| (Holder::Group, name));
        let labels = groups.chain([(Holder::User, &account.user)]).map(|(holder, name)| dn::label(holder, name));
        let bindings = BTreeSet::from_iter(labels.filter(|_| has_ldap));
        if has_ldap {
            let mappings = client.export_iam().await?.mappings.into_iter();
            let held = mappings.filter(|((holder, name), _)| bindings.contains(&dn::label(*holder, name)));
            account.policies.extend(held.flat_map(|(_, policies)| policies));
        }
        // Users and access keys share their names.
        let logins = BTreeSet::from([account.user, client.credentials().access_key.clone()]);
        let items = [
            (Kind::User, logins.clone()),
            (Kind::AccessKey, logins),
            (Kind::Group, account.groups),
            (Kind::Policy, account.policies),
            (Kind::LdapBinding, bindings),
        ];
        Ok(Self(items.into_iter().flat_map(|(kind, names)| names.into_iter().map(move |name| (kind, name))).collect()))
    }

    pub(crate) fn items(&self) -> impl Iterator<Item = (Kind, &str)> {
        self.0.iter().map(|(kind, name)| (*kind, name.as_str()))
    }

    /// Fails the entries that name one of the items. They lose their names too, so that they revoke nothing.
    pub(crate) fn refuse<T>(&self, kind: Kind, mut declared: Vec<Declared<T>>) -> Vec<Declared<T>> {
        for entry in &mut declared {
            if entry.name.take_if(|name| self.0.contains(&(kind, name.clone()))).is_some() {
                entry.wanted = Err(Reason::OwnAccount.because(
                    "it is the account in credentialsSecret, or gives that its rights, so the operator never changes \
                     it; remove the entry, which leaves it in MinIO",
                ));
            }
        }
        declared
    }
}
