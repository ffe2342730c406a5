//! Restricts users, groups and LDAP bindings, which are the holders of policies.

use std::collections::BTreeMap;

use tenantry_minio::iam::{self, Holder, Names};

use crate::plan::{Mapping, Step};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PolicyState {
    /// MinIO has the policy already, and this pass will not change it.
    Ready,
    /// It is yet to be created.
    New,
    /// It is yet to be rewritten, and may then allow more.
    Widening,
    /// It is unknown or pending, so what it is meant to say is not known.
    #[default]
    Unavailable,
}

/// Whether a policy allows or denies anything, either now or after this pass.
#[derive(Clone, Copy, Debug, Default)]
pub struct PolicyChange {
    pub state: PolicyState,
    pub allows: bool,
    pub denies: bool,
}

#[derive(Clone, Debug, Default)]
pub struct GroupChange {
    pub held: Names,
    pub wanted: Names,
    /// Whether the group exists or can be created, and its entry, if it has one, is valid.
    pub is_valid: bool,
}

/// What an entry lists.
#[derive(Clone, Debug, Default)]
pub struct Rights {
    pub policies: Names,
    pub groups: Names,
}

/// How this pass changes the policies and groups that holders have or should have.
#[derive(Default)]
pub struct AccessChanges {
    pub policies: BTreeMap<String, PolicyChange>,
    pub groups: BTreeMap<String, GroupChange>,
}

impl AccessChanges {
    fn policy(&self, name: &str) -> PolicyChange {
        self.policies.get(name).copied().unwrap_or_default()
    }

    fn any<'a>(&self, names: impl IntoIterator<Item = &'a String>, test: impl Fn(PolicyChange) -> bool) -> bool {
        names.into_iter().any(|name| test(self.policy(name)))
    }

    fn denies<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> bool {
        self.any(names, |it| it.denies)
    }

    fn are_available(&self, policies: &Names) -> bool {
        !self.any(policies, |it| it.state == PolicyState::Unavailable)
    }

    fn groups<'a>(&'a self, names: impl IntoIterator<Item = &'a String>) -> impl Iterator<Item = &'a GroupChange> {
        names.into_iter().filter_map(|name| self.groups.get(name))
    }

    fn is_ready(&self, group: &GroupChange) -> bool {
        group.is_valid && self.are_available(&group.wanted)
    }

    pub fn restrict_group(&self, name: &str, is_valid: bool) -> Vec<Step> {
        let Some(GroupChange { held, wanted, .. }) = self.groups.get(name) else { return Vec::new() };
        let interim = self.interim(held, wanted, is_valid);
        // MinIO shows no policy for a group that is missing or disabled, so such a group is left alone.
        Vec::from_iter((interim != *held && !held.is_empty()).then_some(Step::SetPolicies(Holder::Group, interim)))
    }

    pub fn restrict_binding(&self, held: &Mapping, wanted: &Names, is_valid: bool) -> Vec<Step> {
        let interim = self.interim(&held.policies, wanted, is_valid);
        let added = &interim - &held.policies;
        let bind =
            (!added.is_empty()).then(|| Step::Bind { holder: held.holder, dn: held.dn.clone(), policies: added });
        bind.into_iter().chain((!held.policies.is_subset(&interim)).then(|| held.unbind(&interim))).collect()
    }

    /// The policies that a group or binding may have until its entry is carried out.
    fn interim(&self, held: &Names, wanted: &Names, is_valid: bool) -> Names {
        self.narrowed(held, wanted, is_valid && self.are_available(wanted), wanted.is_subset(held))
    }

    /// A policy that is no longer listed is detached at once, unless its replacement follows in this pass and it gains
    /// nothing until then. A policy that denies stays attached, and a new one that only denies is attached at once.
    fn narrowed(&self, held: &Names, wanted: &Names, settles: bool, only_loses: bool) -> Names {
        let goes = |it: PolicyChange| !it.denies && (!settles || only_loses || it.state == PolicyState::Widening);
        let comes = |it: PolicyChange| !settles && it.state == PolicyState::Ready && it.denies && !it.allows;
        let kept = held.iter().filter(|name| wanted.contains(*name) || !goes(self.policy(name)));
        kept.chain(wanted.iter().filter(|name| comes(self.policy(name)))).cloned().collect()
    }

    /// Whether `held` allows what `wanted` does not, once it is narrowed.
    fn exceeds(&self, held: &Names, wanted: &Names) -> bool {
        self.any(held.difference(wanted), |it| it.allows) || self.denies(wanted.difference(held))
    }

    /// Whether this pass may change what a user can do.
    pub fn affects(&self, held: &iam::User, wanted: &Rights) -> bool {
        !held.enabled
            || (&held.policies, &held.groups) != (&wanted.policies, &wanted.groups)
            || !self.shared_writes(&held.policies, &held.groups).is_empty()
    }

    /// One element for each write to a policy or group that affects their holder. It is true if the write changes a
    /// denial.
    fn shared_writes(&self, policies: &Names, groups: &Names) -> Vec<bool> {
        let in_force = Names::from_iter(policies.iter().chain(self.groups(groups).flat_map(|it| &it.held)).cloned());
        let rewritten = in_force.iter().map(|name| self.policy(name)).filter(|it| it.state == PolicyState::Widening);
        let regrouped = self.groups(groups).filter(|group| group.held != group.wanted && self.is_ready(group));
        (rewritten.map(|it| it.denies))
            .chain(regrouped.map(|group| self.denies(group.held.symmetric_difference(&group.wanted))))
            .collect()
    }

    /// Without denials, rights only add up, so it is enough to revoke first. If that is impossible, or one of several
    /// writes changes a denial, the user is disabled. The user's own plan enables it again once its rights are as
    /// declared.
    pub fn restrict_user(&self, held: &iam::User, wanted: &Rights, is_valid: bool) -> Vec<Step> {
        if !held.enabled {
            return Vec::new();
        }
        let is_known = self.are_available(&wanted.policies)
            && wanted.groups.iter().all(|name| self.groups.get(name).is_some_and(|group| self.is_ready(group)));
        let settles = is_valid && is_known;
        let only_loses = wanted.policies.is_subset(&held.policies) && wanted.groups.is_subset(&held.groups);
        let policies = self.narrowed(&held.policies, &wanted.policies, settles, only_loses);

        let group_denies = |name: &String| self.groups([name]).any(|it| self.denies(it.held.union(&it.wanted)));
        let goes = |name: &&String| {
            let changes = || !self.shared_writes(&Names::new(), &[(*name).clone()].into()).is_empty();
            !group_denies(name) && (!settles || only_loses || changes())
        };
        let left = Names::from_iter(held.groups.difference(&wanted.groups).filter(goes).cloned());
        let groups = &held.groups - &left;

        let mut writes = self.shared_writes(&policies, &groups);
        let is_unsafe = if settles {
            let moved = Vec::from_iter(policies.symmetric_difference(&wanted.policies));
            writes.extend((!moved.is_empty()).then(|| self.denies(moved)));
            writes.extend(groups.symmetric_difference(&wanted.groups).map(group_denies));
            false
        } else {
            let is_stuck = |group: &GroupChange| {
                !self.is_ready(group) && self.exceeds(&self.interim(&group.held, &group.wanted, false), &group.wanted)
            };
            self.exceeds(&policies, &wanted.policies)
                || self.groups(groups.difference(&wanted.groups)).any(|it| self.any(it.held.union(&it.wanted), |it| it.allows))
                || wanted.groups.difference(&groups).any(group_denies)
                || self.groups(&groups).any(is_stuck)
                // An unknown policy or group could hold the denial that is meant to go with a new right.
                || (!is_known && !writes.is_empty())
        };
        if is_unsafe || (writes.len() > 1 && writes.contains(&true)) {
            return vec![Step::DisableUser];
        }
        let set = (policies != held.policies).then_some(Step::SetPolicies(Holder::User, policies));
        set.into_iter().chain(left.into_iter().map(Step::Leave)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::{PolicyState::*, *};

    fn names(text: &str) -> Names {
        text.split_whitespace().map(String::from).collect()
    }

    /// `held` and `wanted` list policies, and groups after a `+`.
    fn steps(held: &str, wanted: &str, is_valid: bool) -> String {
        let policy = |state, allows, denies| PolicyChange { state, allows, denies };
        let group = |held, wanted| GroupChange { held: names(held), wanted: names(wanted), is_valid: true };
        let policies = [
            ("read", policy(Ready, true, false)),
            ("write", policy(Ready, true, false)),
            ("grows", policy(Widening, true, false)),
            ("deny", policy(Ready, false, true)),
            ("mixed", policy(Ready, true, true)),
        ];
        let groups = [
            ("readers", group("read", "read")),
            ("growing", group("read", "read write")),
            ("denied", group("deny", "deny")),
            ("stuck", group("read mixed", "read typo")),
        ];
        let changes = AccessChanges {
            policies: policies.map(|(name, it)| (name.into(), it)).into(),
            groups: groups.map(|(name, it)| (name.into(), it)).into(),
        };
        let rights = |text: &str| {
            let (policies, groups) = text.split_once('+').unwrap_or((text, ""));
            Rights { policies: names(policies), groups: names(groups) }
        };
        let Rights { policies, groups } = rights(held);
        let describe = |step| match step {
            Step::SetPolicies(_, policies) => format!("set {}", Vec::from_iter(policies).join(" ")),
            Step::Leave(group) => format!("leave {group}"),
            other => format!("{other:?}"),
        };
        let steps = changes.restrict_user(&iam::User { enabled: true, policies, groups }, &rights(wanted), is_valid);
        Vec::from_iter(steps.into_iter().map(describe)).join(", ")
    }

    #[test]
    fn a_user_whose_entry_is_carried_out_is_held_back_only_where_it_could_gain() {
        for (held, wanted, expected) in [
            ("read", "write", ""),
            ("grows deny", "grows deny write", ""),
            ("read", "read write deny", ""),
            ("read write +readers", "read", "set read, leave readers"),
            ("grows", "read", "set "),
            ("+growing", "read", "leave growing"),
            ("grows", "grows deny", "DisableUser"),
            ("read", "read write +denied", "DisableUser"),
        ] {
            assert_eq!(steps(held, wanted, true), expected, "{held} to {wanted}");
        }
    }

    #[test]
    fn a_pending_user_keeps_no_more_than_its_entry_lists() {
        for (held, wanted, is_valid, expected) in [
            ("read", "read typo", true, ""),
            ("read", "read write", false, ""),
            ("grows", "typo", true, "set "),
            ("read write +readers", "read", false, "set read, leave readers"),
            ("read deny", "read typo", true, ""),
            ("read", "read deny typo", true, "set deny read"),
            ("read mixed", "read typo", true, "DisableUser"),
            ("read", "read +denied", false, "DisableUser"),
            ("grows", "grows typo", true, "DisableUser"),
            ("+stuck", "+stuck", true, "DisableUser"),
        ] {
            assert_eq!(steps(held, wanted, is_valid), expected, "{held} to {wanted}");
        }
    }

    #[test]
    fn a_pending_binding_loses_what_it_allows_and_keeps_what_it_denies() {
        let policy = |denies: bool| PolicyChange { state: Ready, allows: !denies, denies };
        let policies =
            [("read", false), ("old", true), ("new", true)].map(|(name, denies)| (name.into(), policy(denies)));
        let changes = AccessChanges { policies: policies.into(), ..AccessChanges::default() };
        let held = Mapping { holder: Holder::User, dn: "cn=ada".into(), policies: names("read old") };
        let bind = Step::Bind { holder: held.holder, dn: held.dn.clone(), policies: names("new") };
        assert_eq!(changes.restrict_binding(&held, &names("new typo"), true), [bind, held.unbind(&names("old"))]);
    }
}
