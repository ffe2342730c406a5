use tenantry_minio::iam::{self, Holder, Names};

use super::{Item, Plan, Situation, Step};
use crate::{Difference, Kind, Problem, Reason, record::Entry, validate::User};

pub(super) const ADMINISTRATOR_POLICY: &str = "consoleAdmin";

pub enum StoredUser {
    /// `password_works` is `None` for a disabled user, whose password cannot be tried.
    User { user: iam::User, password_works: Option<bool> },
    /// The name belongs to an access key.
    AccessKey,
}

impl StoredUser {
    /// The most serious way in which `found` differs from the administrator that its Secret would create.
    pub fn difference(found: Option<&Self>) -> Option<Difference> {
        match found {
            None | Some(Self::AccessKey) => Some(Difference::Missing),
            Some(Self::User { password_works: None, .. }) => Some(Difference::Disabled),
            Some(Self::User { password_works: Some(false), .. }) => Some(Difference::OtherPassword),
            Some(Self::User { user, .. }) => {
                (!user.policies.contains(ADMINISTRATOR_POLICY)).then_some(Difference::OtherPolicies)
            }
        }
    }
}

impl Item for User {
    const KIND: Kind = Kind::User;
    type Found = StoredUser;

    fn references(&self) -> Vec<(Kind, &String)> {
        let policies = self.policies.iter().map(|name| (Kind::Policy, name));
        policies.chain(self.groups.iter().map(|name| (Kind::Group, name))).collect()
    }

    fn plan(&self, found: Option<&StoredUser>, situation: &Situation<'_>) -> Result<Plan, Problem> {
        let exists = found.is_some();
        situation.refuse_takeover(exists)?;
        // If its rights take several writes, a new user starts disabled, because the denial could come last.
        let takes_several_writes = self.groups.len() + usize::from(!self.policies.is_empty()) > 1;
        let new = iam::User { enabled: self.enabled && !takes_several_writes, ..Default::default() };
        let (user, password_works) = match found {
            Some(StoredUser::AccessKey) => return Err(situation.access_key_taken()),
            Some(StoredUser::User { user, password_works }) => (user, password_works.unwrap_or(situation.unchanged)),
            None => (&new, true),
        };

        let mut plan = situation.claim(Self::KIND, exists && !self.generated);
        let mut history = situation.entry.into_iter().chain(situation.predecessor.map(|(_, entry)| entry));
        plan.entry.administrator = self.by_name_alone && history.all(|entry| entry.administrator);
        plan.entry.inherited = self.by_name_alone
            && situation.record.inherited.iter().any(|it| it.holds(situation.label, &self.credentials));
        plan.entry.difference = StoredUser::difference(found).filter(|_| plan.entry.inherited);
        if plan.entry.inherited {
            plan.entry.adopted |= exists;
            return Ok(plan);
        }
        plan.entry.creating = plan.entry.administrator && (plan.entry.creating || !exists);
        let references = situation.references;
        let is_in_force =
            (&self.policies, &self.groups) == (&user.policies, &user.groups) && (user.enabled || !self.enabled);
        let ready = match is_in_force {
            true => Ok(()),
            false => (references.require(Kind::Policy, &self.policies))
                .and_then(|()| references.require(Kind::Group, &self.groups)),
        };
        let ready = ready.map_err(|problem| match exists && self.enabled && !user.enabled {
            true => problem.reason.because(format!("{}. The user is disabled until then", problem.message)),
            false => problem,
        });
        plan.obstacle = situation.tolerate(ready, exists)?;

        // A user is disabled before its rights change, and enabled only once they are right.
        let enables = self.enabled && !user.enabled && plan.obstacle.is_none();
        let enabled = self.enabled && user.enabled;
        let credentials = || self.credentials.clone();
        if !exists {
            plan.steps.push(Step::CreateUser { credentials: credentials(), enabled });
        } else if enabled != user.enabled {
            plan.steps.push(Step::SetStatus { credentials: credentials(), enabled });
        } else if !password_works && !enables {
            plan.steps.push(Step::SetPassword { credentials: credentials(), enabled });
        }
        if plan.obstacle.is_none() {
            plan.steps.extend(self.rights(user, enabled, &plan.entry));
        }
        if enables {
            plan.steps.push(Step::SetStatus { credentials: credentials(), enabled: true });
        }
        Ok(plan)
    }

    fn warning(&self, entry: &Entry) -> Option<Problem> {
        if let Some(difference) = entry.difference {
            let remedy = match difference {
                Difference::OtherPolicies => "list its policies to say what it may do",
                _ => {
                    "to make it follow its Secret, change the password there or list its policies; or remove the entry"
                }
            };
            return Some(Reason::LeftAsFound.because(format!(
                "the user {difference}, and is left so because it dates from MinIO's operator, under which that may be \
                 deliberate; {remedy}"
            )));
        }
        if let Some(count) = entry.undeclared_keys {
            return Some(Reason::UndeclaredKeys.because(format!(
                "the user has access keys that the Tenant does not declare ({count}), which outlive a change of its \
                 password; see mc admin accesskey list, or set pruneAccessKeys: true to delete them"
            )));
        }
        entry.administrator.then(|| {
            Reason::Administrator.because(
                "a user declared by name alone, with CONSOLE_* keys, gets consoleAdmin when it is created, and its \
                 policies are not managed; list its policies to say what it may do",
            )
        })
    }
}

impl User {
    fn rights(&self, user: &iam::User, enabled: bool, entry: &Entry) -> Vec<Step> {
        let set = |policies: Names| match enabled {
            true => Step::SetPolicies(Holder::User, policies),
            false => Step::SetPoliciesWhileDisabled(policies),
        };
        if entry.administrator {
            let is_owed = entry.creating && user.policies.is_empty();
            return is_owed.then(|| set([ADMINISTRATOR_POLICY.into()].into())).into_iter().collect();
        }
        let join = self.groups.difference(&user.groups).cloned().map(Step::Join);
        let leave = user.groups.difference(&self.groups).cloned().map(Step::Leave);
        join.chain((self.policies != user.policies).then(|| set(self.policies.clone()))).chain(leave).collect()
    }
}

#[cfg(test)]
mod tests {
    use tenantry_minio::Credentials;

    use super::*;
    use crate::fixtures::{Fixture, names};

    fn credentials() -> Credentials {
        Credentials::new("alice", "long enough")
    }

    fn wanted(policies: &[&str]) -> User {
        let (policies, groups) = (names(policies), Names::new());
        User {
            credentials: credentials(),
            enabled: true,
            policies,
            groups,
            by_name_alone: false,
            generated: false,
            prunes_keys: false,
        }
    }

    fn bare() -> User {
        User { by_name_alone: true, ..wanted(&[]) }
    }

    fn stored(policies: &[&str], password_works: Option<bool>) -> StoredUser {
        let user = iam::User { enabled: password_works.is_some(), policies: names(policies), groups: Names::new() };
        StoredUser::User { user, password_works }
    }

    #[test]
    fn a_new_user_has_no_rights_but_those_listed() {
        let plan = Fixture::new().plan(&wanted(&[]), None).unwrap();
        assert_eq!(plan.steps, [Step::CreateUser { credentials: credentials(), enabled: true }]);
    }

    #[test]
    fn an_administrator_gets_its_policy_once_even_across_a_crash() {
        let grant = Step::SetPolicies(Holder::User, names(&["consoleAdmin"]));
        let first = Fixture::new().plan(&bare(), None).unwrap();
        assert_eq!(first.steps.last(), Some(&grant));
        let unfinished = stored(&[], Some(true));
        assert_eq!(Fixture::recorded(first.entry.clone()).plan(&bare(), Some(&unfinished)).unwrap().steps, [grant]);
        let finished = Entry { creating: false, ..first.entry };
        assert_eq!(Fixture::recorded(finished).plan(&bare(), Some(&unfinished)).unwrap().steps, []);
        assert_eq!(Fixture::new().plan(&bare(), Some(&unfinished)).unwrap().steps, [], "an adopted one gets none");
    }

    #[test]
    fn a_restricted_user_never_becomes_an_administrator() {
        for fixture in [Fixture::recorded(Entry::default()), Fixture::succeeding(Entry::default())] {
            let plan = fixture.plan(&bare(), None).unwrap();
            assert!(!plan.entry.administrator);
            assert_eq!(plan.steps.len(), 1);
        }
    }

    #[test]
    fn a_changed_access_key_adopts_nobody() {
        let problem = Fixture::succeeding(Entry::default()).plan(&wanted(&[]), Some(&stored(&[], Some(false))));
        assert_eq!(problem.unwrap_err().reason, Reason::AccessKeyTaken);
    }

    #[test]
    fn a_user_is_enabled_only_once_its_rights_are_right() {
        let plan = Fixture::recorded(Entry::default()).plan(&wanted(&["known"]), Some(&stored(&["wide"], None)));
        let enable = Step::SetStatus { credentials: credentials(), enabled: true };
        assert_eq!(plan.unwrap().steps, [Step::SetPoliciesWhileDisabled(names(&["known"])), enable]);
    }

    #[test]
    fn an_unknown_policy_stops_a_new_user_but_not_a_revocation() {
        let typo = wanted(&["known", "typo"]);
        assert_eq!(Fixture::new().plan(&typo, None).unwrap_err().reason, Reason::UnknownPolicy);
        let managed = Fixture::recorded(Entry::default());
        let plan = managed.plan(&typo, Some(&stored(&[], Some(false)))).unwrap();
        assert_eq!(plan.steps, [Step::SetPassword { credentials: credentials(), enabled: true }]);
        let plan = managed.plan(&User { enabled: false, ..typo }, Some(&stored(&[], Some(true)))).unwrap();
        assert_eq!(plan.steps, [Step::SetStatus { credentials: credentials(), enabled: false }]);
        assert_eq!(plan.obstacle.unwrap().reason, Reason::UnknownPolicy);
    }

    #[test]
    fn a_user_with_generated_credentials_is_never_someone_elses() {
        let adopted = |generated| {
            Fixture::new()
                .plan(&User { generated, ..wanted(&[]) }, Some(&stored(&[], Some(true))))
                .unwrap()
                .entry
                .adopted
        };
        assert_eq!([adopted(true), adopted(false)], [false, true]);
    }

    #[test]
    fn a_user_stays_disabled_while_a_policy_that_it_holds_is_pending() {
        let fixture = Fixture::recorded(Entry::default());
        let plan = fixture.plan(&wanted(&["torn"]), Some(&stored(&["torn"], None))).unwrap();
        assert_eq!(plan.steps, [Step::SetPassword { credentials: credentials(), enabled: false }]);
        assert!(plan.obstacle.unwrap().message.ends_with("disabled until then"));
        assert_eq!(fixture.plan(&wanted(&["torn"]), Some(&stored(&["torn"], Some(true)))).unwrap().obstacle, None);
    }

    #[test]
    fn a_new_user_is_disabled_until_all_its_rights_are_set() {
        let user = User { groups: names(&["known"]), ..wanted(&["known"]) };
        let steps = Fixture::new().plan(&user, None).unwrap().steps;
        assert_eq!(steps.first(), Some(&Step::CreateUser { credentials: credentials(), enabled: false }));
        assert_eq!(steps.last(), Some(&Step::SetStatus { credentials: credentials(), enabled: true }));
    }
}
