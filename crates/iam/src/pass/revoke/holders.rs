//! Restricts the groups, users, keys and bindings that an edit affects, before the edit is applied or if it cannot be.

use std::collections::BTreeMap;

use tenantry_api::non_empty;
use tenantry_minio::iam::{self, Names};

use super::{
    candidates::{Candidate, Holders, KeyOfUser},
    policies::LaterPolicies,
};
use crate::{
    Kind,
    concurrent::{each, each_read},
    pass::{Interrupted, Pass, Store},
    plan::{
        limiting,
        revocation::{AccessChanges, GroupChange, KeyEntry, Limit, restrict_key},
    },
    policy::Document,
    validate::{Desired, expiry},
};

impl<'a, S: Store> Pass<'a, S> {
    pub(in crate::pass) async fn restrict_holders(
        &mut self,
        desired: &Desired,
        later: &LaterPolicies,
    ) -> Result<(), Interrupted> {
        let Holders { groups, users, keys, bindings, listed } = self.candidates(desired, later);
        let client = self.inputs.client;
        let held = each_read(&users, |user| client.user(&user.name)).await;
        let observer = &self.observer;
        let mappings =
            each_read(&bindings, |it| async move { Ok(observer.mappings().await?.get(&it.name).cloned()) }).await;

        let stored_users = || held.iter().flatten().flatten();
        let group_names = (stored_users().flat_map(|it| &it.groups))
            .chain(users.iter().flat_map(|it| &it.wanted.groups))
            .chain(groups.iter().map(|it| &it.name));
        let group_changes = self.group_changes(desired, &listed, group_names.cloned().collect()).await?;
        let policy_names = (stored_users().flat_map(|it| &it.policies))
            .chain(users.iter().flat_map(|it| &it.wanted.policies))
            .chain(group_changes.values().flat_map(|it| it.held.union(&it.wanted)))
            .chain(mappings.iter().flatten().flatten().flat_map(|it| &it.policies))
            .chain(bindings.iter().flat_map(|it| &it.wanted))
            .chain(keys.iter().flat_map(|it| &it.wanted.0.policy));
        let (policies, documents) = self.policy_changes(desired, later, policy_names.cloned().collect()).await?;
        let changes = AccessChanges { policies, groups: group_changes };

        let (mut affected, mut of_users) = (Names::new(), Vec::new());
        for (user, held) in users.iter().zip(held) {
            if held.iter().flatten().any(|held| changes.affects(held, &user.wanted)) {
                affected.insert(user.name.clone());
            }
            let steps = held.map(|held| held.map(|held| changes.restrict_user(&held, &user.wanted, user.is_valid)));
            of_users.push((user.target(), steps.map(Option::unwrap_or_default)));
        }
        let of_groups = groups.iter().map(|it| (it.target(), Ok(changes.restrict_group(&it.name, it.is_valid))));
        let of_bindings = bindings.iter().zip(mappings).map(|(it, held)| {
            let steps = held.map(|held| held.map(|held| changes.restrict_binding(&held, &it.wanted, it.is_valid)));
            (it.target(), steps.map(Option::unwrap_or_default))
        });
        self.restrict_keys(desired, &keys, &documents, &affected).await?;
        self.revoke(Kind::User, of_users).await?;
        self.revoke(Kind::Group, of_groups.collect()).await?;
        self.revoke(Kind::LdapBinding, of_bindings.collect()).await
    }

    async fn group_changes(
        &self,
        desired: &Desired,
        listed: &BTreeMap<&str, Names>,
        names: Names,
    ) -> Result<BTreeMap<String, GroupChange>, Interrupted> {
        let declared =
            BTreeMap::from_iter(desired.groups.iter().filter_map(|it| Some((it.name.as_ref()?, it.wanted.is_ok()))));
        let (names, client) = (Vec::from_iter(names), self.inputs.client);
        let stored =
            each(&names, |name| async move { self.classify(Kind::Group, name, None, client.group(name).await).await });
        let change = |(name, stored): (&String, Result<Option<iam::Group>, _>)| {
            let is_valid = stored.as_ref().is_ok_and(|stored| declared.get(name).copied().unwrap_or(stored.is_some()))
                && self.references.0.get(&(Kind::Group, name.clone())).is_none_or(Result::is_ok);
            let held = stored.ok().flatten().unwrap_or_default().policies;
            let wanted = listed.get(name.as_str()).unwrap_or(&held).clone();
            (name.clone(), GroupChange { held, wanted, is_valid })
        };
        Ok(names.iter().zip(stored.await?).map(change).collect())
    }

    /// `affected` has the users whose rights this pass may change.
    async fn restrict_keys(
        &mut self,
        desired: &Desired,
        keys: &[Candidate<KeyOfUser<'a>>],
        documents: &BTreeMap<String, Document>,
        affected: &Names,
    ) -> Result<(), Interrupted> {
        if keys.is_empty() {
            return Ok(());
        }
        let (stored, users) = (self.observer.keys().await, self.labels(Kind::User, &desired.users));
        let steps = |Candidate { name, label, is_valid, wanted: (listed, user) }: &Candidate<KeyOfUser<'_>>| {
            let Some(held) = stored.clone()?.get(name) else { return Ok(Vec::new()) };
            let last = self.record.get(Kind::AccessKey, name).and_then(|entry| entry.limited_by.as_ref());
            let limit = listed.policy.as_ref().map_or(Limit::Omitted, |policy| {
                let document = documents.get(policy).and_then(|document| limiting(document).ok());
                document.map_or(Limit::Unavailable { is_new: last.is_some_and(|last| last != policy) }, Limit::Known)
            });
            let entry = KeyEntry {
                limit,
                expires: non_empty(&listed.expires_at).and_then(|text| expiry(text).ok()),
                secret_key: desired.login(label, name).map(|login| login.secret_key.clone()),
                has_moved: users.get(&held.parent) != Some(user),
                is_valid: *is_valid,
            };
            Ok(restrict_key(name, held, entry, affected.contains(&held.parent), self.now))
        };
        let found = keys.iter().map(|key| (key.target(), steps(key))).collect();
        self.revoke(Kind::AccessKey, found).await
    }
}
