//! Revokes users' logins, by disabling the user or replacing its password.

use std::collections::BTreeMap;

use tenantry_minio::iam::Login;

use super::Target;
use crate::{
    Kind,
    concurrent::each_read,
    pass::{Interrupted, Pass, Store, remove::unsynced_claims},
    plan::{Removal, Step},
    validate::{Desired, disabled_users},
};

impl<S: Store> Pass<'_, S> {
    /// Disables the users that are removed or declared disabled, and sets the passwords that have changed.
    pub(in crate::pass) async fn end_logins(&mut self, desired: &Desired) -> Result<(), Interrupted> {
        if self.inputs.info.services.has_ldap() {
            return Ok(());
        }
        let users = &desired.users;
        let (labels, disabled) = (self.labels(Kind::User, users), disabled_users(self.inputs.declarations.entries));
        let named = BTreeMap::from_iter(users.iter().filter_map(|user| Some((user.name.as_ref()?, user))));
        let dropped = self.dropped(Kind::User, &unsynced_claims(users));
        // Each user to check, with the credentials to set, or with `None` if it is to be disabled.
        let mut due = Vec::new();
        for it in dropped.iter().filter(|it| matches!(it.removal, Removal::Remove(_))) {
            due.push((Target { name: &it.name, label: &it.label }, None));
        }
        for (name, label) in &labels {
            let user = named.get(name).filter(|user| user.label == *label);
            let is_managed = self.record.get(Kind::User, name).is_some_and(|it| it.applied.is_some() && !it.inherited);
            let login = desired.login(label, name).filter(|_| is_managed);
            if !user.is_some_and(|user| self.is_settled(user)) && (disabled.contains(label) || login.is_some()) {
                due.push((Target { name, label }, login.filter(|_| !disabled.contains(label))));
            }
        }
        let client = self.inputs.client;
        let found = each_read(&due, |(target, credentials)| async move {
            let Some(credentials) = credentials else {
                let user = match client.user(target.name).await {
                    Err(error) if error.code() == Some("XMinioIAMActionNotAllowed") => None,
                    answer => answer?,
                };
                return Ok(Vec::from_iter(user.filter(|user| user.enabled).map(|_| Step::DisableUser)));
            };
            let is_rotated = client.try_login(credentials).await? == Login::WrongSecret;
            Ok(Vec::from_iter(
                is_rotated.then(|| Step::SetPassword { credentials: (*credentials).clone(), enabled: true }),
            ))
        })
        .await;
        self.revoke(Kind::User, due.into_iter().map(|(target, _)| target).zip(found).collect()).await
    }
}
