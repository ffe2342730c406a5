//! Restricts the groups, users, keys and bindings that an edit reaches, before it is carried out or in its place.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use tenantry_api::non_empty;
use tenantry_minio::iam::{self, Holder, Names};

use super::{
    Interrupted, Pass, Store,
    revoke::{LaterPolicies, Target, look},
};
use crate::{
    Kind,
    concurrent::each,
    dn,
    observe::Observe,
    plan::{
        Step, limiting,
        revocation::{GroupChange, KeyEntry, Limit, PolicyChange, PolicyState, Rights, Standing, restrict_key},
    },
    policy::{Document, Scope, has_effect},
    validate::{Declared, Desired, expiry, has_only_a_name},
};

/// A recorded item that may hold more than its entry gives.
struct Due<W> {
    name: String,
    label: String,
    /// Its entry is about this very item, and may yet be carried out in this pass.
    is_valid: bool,
    wanted: W,
}

impl<W> Due<W> {
    fn target(&self) -> Target<'_> {
        Target { name: &self.name, label: &self.label }
    }
}

/// A key's entry, and the label of the user that it stands under.
type Listed<'a> = (&'a tenantry_api::iam::AccessKey, &'a String);

fn names(listed: &Option<Vec<String>>) -> Names {
    listed.iter().flatten().cloned().collect()
}

/// Of two entries with one label, the first holds.
fn by_label<L: Ord, T>(entries: impl DoubleEndedIterator<Item = (L, T)>) -> BTreeMap<L, T> {
    entries.rev().fold(BTreeMap::new(), |mut all, (label, entry)| {
        all.insert(label, entry);
        all
    })
}

impl<'a, S: Store> Pass<'a, S> {
    /// Before their kinds have had their turn, it looks at what is edited or reached by the `later` policies.
    /// Afterwards it looks at those that turned out to be pending.
    pub(super) async fn restrict_holders(
        &mut self,
        desired: &Desired,
        later: &LaterPolicies,
    ) -> Result<(), Interrupted> {
        let (spec, client, has_ldap) = (self.inputs.spec, self.inputs.client, self.inputs.info.services.has_ldap());
        let widens = |name: &String| later.get(name) == Some(&PolicyState::Widening);
        let any_widens = later.keys().any(widens);

        let listed = by_label(
            spec.groups.iter().filter(|it| it.policies.is_some()).map(|it| (it.name.as_str(), names(&it.policies))),
        );
        let mut groups =
            self.due(&desired.groups, |label| listed.get(label).cloned(), |wanted| wanted.iter().any(widens));

        let entries = by_label(spec.users.iter().map(|user| (user.name.as_str(), user)));
        let edited = BTreeSet::from_iter(desired.groups.iter().filter(|it| !self.is_settled(it)).map(|it| &it.label));
        let rights = |label: &str| {
            entries.get(label).map(|it| Rights { policies: names(&it.policies), groups: names(&it.groups) })
        };
        let mut users = self.due(&desired.users, rights, |wanted| {
            wanted.policies.iter().any(widens) || wanted.groups.iter().any(|name| any_widens || edited.contains(name))
        });
        users.retain(|user| {
            let is_administrator = self.record.get(Kind::User, &user.name).is_some_and(|it| it.administrator);
            !(is_administrator && entries.get(user.label.as_str()).is_some_and(|entry| has_only_a_name(entry)))
        });

        let subjects = spec
            .ldap_bindings
            .iter()
            .flat_map(|it| dn::subjects(it).map(move |(holder, name)| (dn::label(holder, name), it)));
        let bound = by_label(Vec::from_iter(subjects).into_iter());
        let policies = |label: &str| bound.get(label).map(|it| Names::from_iter(it.policies.clone()));
        let mut bindings = self.due(&desired.bindings, policies, |wanted| wanted.iter().any(widens));

        let keys = spec
            .users
            .iter()
            .flat_map(|user| user.access_keys.iter().flatten().map(move |key| (key.name.as_str(), (key, &user.name))));
        let (listed_keys, due_users) = (by_label(keys), BTreeSet::from_iter(users.iter().map(|user| &user.label)));
        let mut keys =
            self.due(&desired.keys, |label| listed_keys.get(label).copied(), |(_, user)| due_users.contains(user));
        if has_ldap {
            (groups, users, keys) = Default::default();
        } else {
            bindings.clear();
        }

        let held = look(&users, |user| client.user(&user.name)).await;
        let mut standing = Standing::default();
        let of_users =
            held.iter().flatten().flatten().map(|it| &it.groups).chain(users.iter().map(|it| &it.wanted.groups));
        let group_names = of_users.flatten().chain(groups.iter().map(|group| &group.name));
        standing.groups = self.group_changes(desired, &listed, group_names.cloned().collect()).await?;
        let mappings = if bindings.is_empty() { Ok(BTreeMap::new()) } else { self.observer.mappings().await.cloned() };
        let policy_names = (held.iter().flatten().flatten().flat_map(|it| &it.policies))
            .chain(users.iter().flat_map(|it| &it.wanted.policies))
            .chain(standing.groups.values().flat_map(|it| it.held.union(&it.wanted)))
            .chain(bindings.iter().flat_map(|it| &it.wanted))
            .chain(
                mappings
                    .iter()
                    .flat_map(|all| bindings.iter().filter_map(|it| all.get(&it.name)))
                    .flat_map(|it| &it.policies),
            )
            .chain(keys.iter().flat_map(|it| &it.wanted.0.policy));
        let documents;
        (standing.policies, documents) = self.policy_changes(desired, later, policy_names.cloned().collect()).await?;

        let of_group = |group: &Due<Names>| {
            let held = standing.groups.get(&group.name).map(|it| it.held.clone()).unwrap_or_default();
            let interim = standing.interim(&held, &group.wanted, group.is_valid);
            Vec::from_iter((interim != held && !held.is_empty()).then_some(Step::SetPolicies(Holder::Group, interim)))
        };
        let of_binding = |binding: &Due<Names>| {
            let Some(held) = mappings.as_ref().map_err(Clone::clone)?.get(&binding.name) else { return Ok(Vec::new()) };
            let interim = standing.interim(&held.policies, &binding.wanted, binding.is_valid);
            let bind = Step::Bind { holder: held.holder, dn: held.dn.clone(), policies: &interim - &held.policies };
            let steps = [
                (!interim.is_subset(&held.policies), bind),
                (!held.policies.is_subset(&interim), held.unbind(&interim)),
            ];
            Ok(steps.into_iter().filter(|(is_due, _)| *is_due).map(|(_, step)| step).collect())
        };
        let is_affected =
            |user: &Due<Rights>, held: &Option<iam::User>| held.iter().any(|it| standing.affects(it, &user.wanted));
        let affected =
            users.iter().zip(&held).filter(|(user, held)| held.as_ref().is_ok_and(|held| is_affected(user, held)));
        let affected = Names::from_iter(affected.map(|(user, _)| user.name.clone()));
        let of_users = users.iter().zip(held).map(|(user, held)| {
            let steps =
                |held: Option<iam::User>| held.map(|it| standing.restrict_user(&it, &user.wanted, user.is_valid));
            (user.target(), held.map(|held| steps(held).unwrap_or_default()))
        });

        self.restrict_keys(desired, &keys, &documents, &affected).await?;
        self.revoke(Kind::User, of_users.collect()).await?;
        self.revoke(Kind::Group, groups.iter().map(|it| (it.target(), Ok(of_group(it)))).collect()).await?;
        self.revoke(Kind::LdapBinding, bindings.iter().map(|it| (it.target(), of_binding(it))).collect()).await
    }

    /// `listed` gives what the entry of a label lists, and `is_reached` whether other edits reach a settled one.
    fn due<T: Observe, W>(
        &self,
        declared: &[Declared<T>],
        listed: impl Fn(&str) -> Option<W>,
        is_reached: impl Fn(&W) -> bool,
    ) -> Vec<Due<W>> {
        let had_turn = self.outcomes.contains_key(&T::KIND);
        let pending = BTreeSet::from_iter(self.pending(T::KIND).map(|(index, _)| index));
        let named = BTreeMap::from_iter(declared.iter().enumerate().filter_map(|it| Some((it.1.name.as_ref()?, it))));
        let due = |(name, label): (String, String)| {
            self.record.get(T::KIND, &name)?;
            let own = named.get(&name).filter(|(_, it)| it.label == label && it.wanted.is_ok());
            let wanted = listed(&label)?;
            let is_due = match own {
                _ if had_turn => own.is_some_and(|(index, _)| pending.contains(index)),
                Some((_, own)) => !self.is_settled(own) || is_reached(&wanted),
                None => true,
            };
            is_due.then_some(Due { name, label, is_valid: own.is_some() && !had_turn, wanted })
        };
        self.labels(T::KIND, declared).into_iter().filter_map(due).collect()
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
            each(&names, |name| async move { self.judge(Kind::Group, name, None, client.group(name).await).await });
        let change = |(name, stored): (&String, Result<Option<iam::Group>, _>)| {
            let is_valid = stored.as_ref().is_ok_and(|stored| declared.get(name).copied().unwrap_or(stored.is_some()))
                && self.references.0.get(&(Kind::Group, name.clone())).is_none_or(Result::is_ok);
            let held = stored.ok().flatten().unwrap_or_default().policies;
            let wanted = listed.get(name.as_str()).unwrap_or(&held).clone();
            (name.clone(), GroupChange { held, wanted, is_valid })
        };
        Ok(names.iter().zip(stored.await?).map(change).collect())
    }

    /// With the document that each available one has once this pass is over.
    async fn policy_changes(
        &self,
        desired: &Desired,
        later: &LaterPolicies,
        names: Names,
    ) -> Result<(BTreeMap<String, PolicyChange>, BTreeMap<String, Document>), Interrupted> {
        let declared =
            BTreeMap::from_iter(desired.policies.iter().filter_map(|it| Some((it.name.as_ref()?, &it.wanted))));
        let (names, client) = (Vec::from_iter(names), self.inputs.client);
        let stored =
            each(&names, |name| async move { self.judge(Kind::Policy, name, None, client.policy(name).await).await });
        let (mut changes, mut documents) = (BTreeMap::new(), BTreeMap::new());
        for (name, stored) in names.iter().zip(stored.await?) {
            let wanted = declared.get(name).and_then(|it| it.as_ref().ok()).map(|it| it.document.clone());
            let is_pending = self.references.0.get(&(Kind::Policy, name.clone())).is_some_and(Result::is_err);
            let state = match later.get(name) {
                Some(state) => *state,
                None if !is_pending && (wanted.is_some() || matches!(stored, Ok(Some(_)))) => PolicyState::Ready,
                None => PolicyState::Unavailable,
            };
            let versions = Vec::from_iter(stored.iter().flatten().cloned().chain(wanted.iter().map(Document::to_json)));
            let has = |effect| stored.is_err() || versions.iter().any(|it: &Value| has_effect(it, effect));
            changes.insert(name.clone(), PolicyChange { state, allows: has("Allow"), denies: has("Deny") });
            let document = wanted.or_else(|| Document::parse(versions.first()?, Scope::Identity).ok());
            documents.extend(document.filter(|_| state != PolicyState::Unavailable).map(|it| (name.clone(), it)));
        }
        Ok((changes, documents))
    }

    /// `affected` has the users whose rights this pass may change.
    async fn restrict_keys(
        &mut self,
        desired: &Desired,
        keys: &[Due<Listed<'a>>],
        documents: &BTreeMap<String, Document>,
        affected: &Names,
    ) -> Result<(), Interrupted> {
        if keys.is_empty() {
            return Ok(());
        }
        let (stored, users) = (self.observer.keys().await, self.labels(Kind::User, &desired.users));
        let steps = |Due { name, label, is_valid, wanted: (listed, user) }: &Due<Listed<'_>>| {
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
