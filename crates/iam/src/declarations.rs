//! What one source declares, valid or not. A mistake in an entry must never count as its removal.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use tenantry_api::iam::{self, BucketDeletionPolicy, DeletionPolicy, User};

use crate::{Kind, OwnAccount, Problem, dn};

/// Whose declarations these are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    /// They may adopt what exists, and are told of what the server holds beside them.
    #[default]
    Administrator,
    /// They adopt no bucket, their policies let no credential make another, and their pass reads only their own items.
    Team,
}

/// The entries, as they are written.
#[derive(Clone, Copy, Default)]
pub struct Entries<'a> {
    pub policies: &'a [iam::Policy],
    pub groups: &'a [iam::Group],
    pub users: &'a [User],
    pub ldap_bindings: &'a [iam::LdapBinding],
    pub buckets: &'a [iam::Bucket],
    pub tiers: &'a [iam::Tier],
}

#[derive(Default)]
pub struct Declarations<'a> {
    pub(crate) origin: Origin,
    pub(crate) entries: Entries<'a>,
    /// How long a bucket with objects stays after its entry was removed under `Delete`.
    pub(crate) grace_period: Duration,
    /// By user's label, how long an access key that was replaced goes on working.
    pub(crate) overlaps: BTreeMap<String, Duration>,
    /// The declared buckets that belong to another source, with the problem of each.
    pub(crate) taken: BTreeMap<String, Problem>,
    /// What no entry may manage, where the operator does not sign as root.
    pub own_account: OwnAccount,
    /// Each entry's deletion policy, by its label.
    deletions: BTreeMap<Kind, BTreeMap<String, Option<Deletion>>>,
    /// The policies, groups and tiers that entries refer to.
    references: BTreeMap<Kind, BTreeSet<String>>,
}

impl<'a> Declarations<'a> {
    pub(crate) fn new(origin: Origin, entries: Entries<'a>, grace_period: Duration) -> Self {
        let mut declarations = Self { origin, entries, grace_period, ..Self::default() };
        for policy in entries.policies {
            declarations.add(Kind::Policy, &policy.name, policy.deletion_policy);
        }
        for group in entries.groups {
            declarations.add(Kind::Group, &group.name, group.deletion_policy);
            declarations.refer(Kind::Policy, group.policies.iter().flatten());
        }
        for user in entries.users {
            declarations.add(Kind::User, &user.name, user.deletion_policy);
            if has_only_a_name(user) {
                // Its Secret may hold a distinguished name.
                declarations.add(Kind::LdapBinding, &user.name, None::<Deletion>);
            }
            declarations.refer(Kind::Policy, user.policies.iter().flatten());
            declarations.refer(Kind::Group, user.groups.iter().flatten());
            for key in user.access_keys.iter().flatten() {
                declarations.add(Kind::AccessKey, &key.name, key.deletion_policy);
                declarations.refer(Kind::Policy, &key.policy);
            }
        }
        for binding in entries.ldap_bindings {
            for (holder, name) in dn::subjects(binding) {
                declarations.add(Kind::LdapBinding, &dn::label(holder, name), binding.deletion_policy);
            }
            declarations.refer(Kind::Policy, &binding.policies);
        }
        for bucket in entries.buckets {
            declarations.add(Kind::Bucket, &bucket.name, bucket.deletion_policy);
            if bucket.replication.is_some() {
                declarations.add(Kind::Replication, &bucket.name, None::<Deletion>);
            }
            let transitions = bucket.lifecycle.iter().flatten().filter_map(|rule| rule.transition.as_ref());
            declarations.refer(Kind::Tier, transitions.map(|transition| &transition.tier));
        }
        for tier in entries.tiers {
            declarations.add(Kind::Tier, &tier.name, tier.deletion_policy);
        }
        declarations
    }

    pub fn is_empty(&self) -> bool {
        self.deletions.is_empty()
    }

    pub(crate) fn declares(&self, kind: Kind, label: &str) -> bool {
        self.deletions.get(&kind).is_some_and(|entries| entries.contains_key(label))
    }

    pub(crate) fn deletion(&self, kind: Kind, label: &str) -> Option<Deletion> {
        *self.deletions.get(&kind)?.get(label)?
    }

    pub(crate) fn refers_to(&self, kind: Kind, name: &str) -> bool {
        self.references.get(&kind).is_some_and(|names| names.contains(name))
    }

    /// If two entries have the same name, the safer deletion policy wins.
    fn add(&mut self, kind: Kind, label: &str, policy: Option<impl Into<Deletion>>) {
        let policy = policy.map(Into::into);
        let held = self.deletions.entry(kind).or_default().entry(label.into()).or_insert(policy);
        let retain = Some(Deletion::Retain);
        *held = if [*held, policy].contains(&retain) { retain } else { policy.min(*held) };
    }

    fn refer<'n>(&mut self, kind: Kind, names: impl IntoIterator<Item = &'n String>) {
        self.references.entry(kind).or_default().extend(names.into_iter().cloned());
    }
}

/// What removing an entry does, safest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Deletion {
    Retain,
    DeleteIfEmpty,
    Delete,
}

impl From<DeletionPolicy> for Deletion {
    fn from(policy: DeletionPolicy) -> Self {
        match policy {
            DeletionPolicy::Delete => Self::Delete,
            DeletionPolicy::Retain => Self::Retain,
        }
    }
}

impl From<BucketDeletionPolicy> for Deletion {
    fn from(policy: BucketDeletionPolicy) -> Self {
        match policy {
            BucketDeletionPolicy::Retain => Self::Retain,
            BucketDeletionPolicy::DeleteIfEmpty => Self::DeleteIfEmpty,
            BucketDeletionPolicy::Delete => Self::Delete,
        }
    }
}

pub fn has_only_a_name(entry: &User) -> bool {
    *entry == User { name: entry.name.clone(), ..Default::default() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::spec;

    #[test]
    fn of_two_entries_the_safer_deletion_policy_holds() {
        let spec = spec(
            "
            buckets:
            - {name: a, deletionPolicy: Delete}
            - {name: a}
            - {name: b, deletionPolicy: DeleteIfEmpty}
            - {name: b, deletionPolicy: Delete}
            groups: [{name: g}, {name: g, deletionPolicy: Retain}]",
        );
        let declarations = Declarations::of(&spec);
        assert_eq!(declarations.deletion(Kind::Bucket, "a"), None);
        assert_eq!(declarations.deletion(Kind::Bucket, "b"), Some(Deletion::DeleteIfEmpty));
        assert_eq!(declarations.deletion(Kind::Group, "g"), Some(Deletion::Retain));
    }
}
