//! Which entries a Tenant has, valid or not. A mistake in an entry must never count as its removal.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tenantry_api::{
    TenantSpec,
    iam::{BucketDeletionPolicy, DeletionPolicy, User},
};

use crate::{Kind, dn};

#[derive(Default)]
pub struct Declarations {
    /// Each entry's deletion policy, by what the Tenant calls it.
    entries: BTreeMap<Kind, BTreeMap<String, Option<Deletion>>>,
    /// The policies, groups and tiers that entries refer to.
    references: BTreeMap<Kind, BTreeSet<String>>,
}

impl Declarations {
    pub fn of(spec: &TenantSpec) -> Self {
        let mut declarations = Self::default();
        for policy in &spec.policies {
            declarations.add(Kind::Policy, &policy.name, policy.deletion_policy);
        }
        for group in &spec.groups {
            declarations.add(Kind::Group, &group.name, group.deletion_policy);
            declarations.refer(Kind::Policy, group.policies.iter().flatten());
        }
        for user in &spec.users {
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
        for binding in &spec.ldap_bindings {
            for (holder, name) in dn::subjects(binding) {
                declarations.add(Kind::LdapBinding, &dn::label(holder, name), binding.deletion_policy);
            }
            declarations.refer(Kind::Policy, &binding.policies);
        }
        for bucket in &spec.buckets {
            declarations.add(Kind::Bucket, &bucket.name, bucket.deletion_policy);
            if bucket.replication.is_some() {
                declarations.add(Kind::Replication, &bucket.name, None::<Deletion>);
            }
            let transitions = bucket.lifecycle.iter().flatten().filter_map(|rule| rule.transition.as_ref());
            declarations.refer(Kind::Tier, transitions.map(|transition| &transition.tier));
        }
        for tier in &spec.tiers {
            declarations.add(Kind::Tier, &tier.name, tier.deletion_policy);
        }
        declarations
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(crate) fn declares(&self, kind: Kind, label: &str) -> bool {
        self.entries.get(&kind).is_some_and(|entries| entries.contains_key(label))
    }

    pub(crate) fn deletion(&self, kind: Kind, label: &str) -> Option<Deletion> {
        *self.entries.get(&kind)?.get(label)?
    }

    pub(crate) fn refers_to(&self, kind: Kind, name: &str) -> bool {
        self.references.get(&kind).is_some_and(|names| names.contains(name))
    }

    /// If two entries have the same name, the safer deletion policy wins.
    fn add(&mut self, kind: Kind, label: &str, policy: Option<impl Into<Deletion>>) {
        let policy = policy.map(Into::into);
        let held = self.entries.entry(kind).or_default().entry(label.into()).or_insert(policy);
        let retain = Some(Deletion::Retain);
        *held = if [*held, policy].contains(&retain) { retain } else { policy.min(*held) };
    }

    fn refer<'a>(&mut self, kind: Kind, names: impl IntoIterator<Item = &'a String>) {
        self.references.entry(kind).or_default().extend(names.into_iter().cloned());
    }
}

/// What removing an entry from the Tenant does, safest first.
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
        let declarations = Declarations::of(&spec(
            "
            buckets:
            - {name: a, deletionPolicy: Delete}
            - {name: a}
            - {name: b, deletionPolicy: DeleteIfEmpty}
            - {name: b, deletionPolicy: Delete}
            groups: [{name: g}, {name: g, deletionPolicy: Retain}]",
        ));
        assert_eq!(declarations.deletion(Kind::Bucket, "a"), None);
        assert_eq!(declarations.deletion(Kind::Bucket, "b"), Some(Deletion::DeleteIfEmpty));
        assert_eq!(declarations.deletion(Kind::Group, "g"), Some(Deletion::Retain));
    }
}
