//! Finds the groups, users, keys and bindings that may have more access than their entries give. It reads the entries
//! as they are written, valid or not.

use std::collections::{BTreeMap, BTreeSet};

use tenantry_minio::iam::Names;

use super::{Target, policies::LaterPolicies};
use crate::{
    Kind,
    declarations::has_only_a_name,
    dn,
    observe::Observe,
    pass::{Pass, Store},
    plan::revocation::{PolicyState, Rights},
    validate::{Declared, Desired},
};

#[derive(Default)]
pub struct Holders<'a> {
    pub groups: Vec<Candidate<Names>>,
    pub users: Vec<Candidate<Rights>>,
    pub keys: Vec<Candidate<KeyOfUser<'a>>>,
    pub bindings: Vec<Candidate<Names>>,
    /// The policies of every group whose entry lists some.
    pub listed: BTreeMap<&'a str, Names>,
}

/// A recorded item that may hold more than its entry gives.
pub struct Candidate<W> {
    pub name: String,
    pub label: String,
    /// Whether its entry is valid, names this very item, and may yet be carried out in this pass.
    pub is_valid: bool,
    pub wanted: W,
}

impl<W> Candidate<W> {
    pub(super) fn target(&self) -> Target<'_> {
        Target { name: &self.name, label: &self.label }
    }
}

/// A key's entry, and the label of the user that lists it.
pub type KeyOfUser<'a> = (&'a tenantry_api::iam::AccessKey, &'a String);

fn names(listed: &Option<Vec<String>>) -> Names {
    listed.iter().flatten().cloned().collect()
}

/// Indexes entries by label. If two have the same label, the first wins.
fn by_label<L: Ord, T>(entries: impl DoubleEndedIterator<Item = (L, T)>) -> BTreeMap<L, T> {
    entries.rev().fold(BTreeMap::new(), |mut all, (label, entry)| {
        all.insert(label, entry);
        all
    })
}

impl<'a, S: Store> Pass<'a, S> {
    /// Before a kind is converged, its candidates are the edited items, the users of edited keys, and those that an
    /// edited group or one of the `later` policies affects. Afterwards, they are the items that turned out to be
    /// pending.
    pub(super) fn candidates(&self, desired: &Desired, later: &LaterPolicies) -> Holders<'a> {
        let written = self.inputs.declarations.entries;
        let widens = |name: &String| later.get(name) == Some(&PolicyState::Widening);
        if self.inputs.info.services.has_ldap() {
            let subjects = written
                .ldap_bindings
                .iter()
                .flat_map(|it| dn::subjects(it).map(move |(holder, name)| (dn::label(holder, name), it)));
            let bound = by_label(Vec::from_iter(subjects).into_iter());
            let policies = |label: &str| bound.get(label).map(|it| Names::from_iter(it.policies.clone()));
            let bindings = self.due(&desired.bindings, policies, |_, wanted| wanted.iter().any(widens));
            return Holders { bindings, ..Holders::default() };
        }
        let any_widens = later.keys().any(widens);

        let listed = by_label(
            written.groups.iter().filter(|it| it.policies.is_some()).map(|it| (it.name.as_str(), names(&it.policies))),
        );
        let groups =
            self.due(&desired.groups, |label| listed.get(label).cloned(), |_, wanted| wanted.iter().any(widens));

        let keys = written
            .users
            .iter()
            .flat_map(|user| user.access_keys.iter().flatten().map(move |key| (key.name.as_str(), (key, &user.name))));
        let listed_keys = by_label(keys);
        // A user whose entry is as recorded can still gain rights, such as those that it lost while the entry had a
        // mistake. Its edited keys must not gain them under their old policies.
        let edited_keys = desired.keys.iter().filter(|it| !self.is_settled(it));
        let with_edited_keys =
            BTreeSet::from_iter(edited_keys.filter_map(|it| Some(listed_keys.get(it.label.as_str())?.1.as_str())));

        let entries = by_label(written.users.iter().map(|user| (user.name.as_str(), user)));
        let edited = BTreeSet::from_iter(desired.groups.iter().filter(|it| !self.is_settled(it)).map(|it| &it.label));
        let rights = |label: &str| {
            entries.get(label).map(|it| Rights { policies: names(&it.policies), groups: names(&it.groups) })
        };
        let mut users = self.due(&desired.users, rights, |label, wanted| {
            with_edited_keys.contains(label)
                || wanted.policies.iter().any(widens)
                || wanted.groups.iter().any(|name| any_widens || edited.contains(name))
        });
        users.retain(|user| {
            let is_administrator = self.record.get(Kind::User, &user.name).is_some_and(|it| it.administrator);
            !(is_administrator && entries.get(user.label.as_str()).is_some_and(|entry| has_only_a_name(entry)))
        });

        let due_users = BTreeSet::from_iter(users.iter().map(|user| &user.label));
        let keys =
            self.due(&desired.keys, |label| listed_keys.get(label).copied(), |_, (_, user)| due_users.contains(user));
        Holders { groups, users, keys, bindings: Vec::new(), listed }
    }

    /// `listed` returns what the entry with a label lists. `is_reached` says whether other edits affect an unedited
    /// entry.
    fn due<T: Observe, W>(
        &self,
        declared: &[Declared<T>],
        listed: impl Fn(&str) -> Option<W>,
        is_reached: impl Fn(&str, &W) -> bool,
    ) -> Vec<Candidate<W>> {
        let is_converged = self.outcomes.contains_key(&T::KIND);
        let pending = BTreeSet::from_iter(self.pending(T::KIND).map(|(index, _)| index));
        let named = BTreeMap::from_iter(declared.iter().enumerate().filter_map(|it| Some((it.1.name.as_ref()?, it))));
        let due = |(name, label): (String, String)| {
            self.record.get(T::KIND, &name)?;
            let own = named.get(&name).filter(|(_, it)| it.label == label && it.wanted.is_ok());
            let wanted = listed(&label)?;
            let is_due = match own {
                _ if is_converged => own.is_some_and(|(index, _)| pending.contains(index)),
                Some((_, own)) => !self.is_settled(own) || is_reached(&label, &wanted),
                None => true,
            };
            is_due.then_some(Candidate { name, label, is_valid: own.is_some() && !is_converged, wanted })
        };
        self.labels(T::KIND, declared).into_iter().filter_map(due).collect()
    }
}
