//! The account that the operator signs as, and all that gives it its rights. A change to any of it could lock the
//! operator out, so no entry manages it.

use std::collections::BTreeSet;

use tenantry_minio::{
    Client, Error, Info,
    iam::{Account, Export, Holder},
};

use crate::{Kind, Reason, dn, validate::Declared};

/// The items, by their names in MinIO.
#[derive(Clone, Debug, Default)]
pub struct OwnAccount(BTreeSet<(Kind, String)>);

impl OwnAccount {
    /// Asks the server about the account that `client` signs as.
    pub async fn find(client: &Client, info: &Info) -> Result<Self, Error> {
        let has_ldap = info.services.has_ldap();
        let account = client.account(has_ldap).await?;
        let directory = if has_ldap { Some(client.export_iam().await?) } else { None };
        Ok(Self::of(&client.credentials().access_key, account, directory))
    }

    /// With LDAP on, `directory` has the policies of distinguished names.
    fn of(access_key: &str, mut account: Account, directory: Option<Export>) -> Self {
        let groups = account.groups.iter().map(|name| (Holder::Group, name));
        let labels = groups.chain([(Holder::User, &account.user)]).map(|(holder, name)| dn::label(holder, name));
        let bindings = BTreeSet::from_iter(labels.filter(|_| directory.is_some()));
        let mappings = directory.into_iter().flat_map(|it| it.mappings);
        let held = mappings.filter(|((holder, name), _)| bindings.contains(&dn::label(*holder, name)));
        account.policies.extend(held.flat_map(|(_, policies)| policies));
        // Users and access keys share their names.
        let logins = BTreeSet::from([account.user, access_key.into()]);
        let items = [
            (Kind::User, logins.clone()),
            (Kind::AccessKey, logins),
            (Kind::Group, account.groups),
            (Kind::Policy, account.policies),
            (Kind::LdapBinding, bindings),
        ];
        Self(items.into_iter().flat_map(|(kind, names)| names.into_iter().map(move |name| (kind, name))).collect())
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_directory_users_key_has_its_rights_from_the_bindings_of_its_name_and_groups() {
        let account = Account { user: "cn=ben".into(), groups: ["cn=ops".into()].into(), ..Account::default() };
        let bound = [(Holder::User, "CN=Ben", "a"), (Holder::Group, "CN=Ops", "b"), (Holder::User, "cn=ada", "c")];
        let mappings = bound.map(|(holder, name, policy)| ((holder, name.into()), [policy.into()].into())).into();
        let own = OwnAccount::of("key", account, Some(Export { mappings, ..Export::default() }));
        let of = |kind| Vec::from_iter(own.items().filter(|it| it.0 == kind).map(|it| it.1));
        assert_eq!([of(Kind::Policy), of(Kind::LdapBinding)], [["a", "b"], ["group:cn=ops", "user:cn=ben"]]);
    }
}
