//! MinIO calls every target of a bucket before it stores the bucket's rules. So the rules that are in place are set
//! first, and each new target is then connected in a step of its own, which may fail alone.

use tenantry_minio::bucket::{Destination, ReplicationRule, Target};

use super::{Item, Plan, Situation, Step};
use crate::{
    Kind, Problem, Reason,
    item::require,
    record::Fingerprint,
    validate::{Replication, Route, Rule},
};

/// The first rule's priority. Later rules count down from it, so the first rule that matches an object wins.
const TOP_PRIORITY: u32 = 1000;
/// The prefix of the IDs of the rules that site replication makes.
const SITE_RULE: &str = "site-repl-";

/// The replication of a bucket that exists.
#[derive(Default)]
pub struct StoredReplication {
    pub versioned: bool,
    pub rules: Vec<ReplicationRule>,
    pub targets: Vec<Target>,
}

impl StoredReplication {
    fn target(&self, destination: &Destination) -> Option<&Target> {
        self.targets.iter().find(|target| target.destination == *destination)
    }

    fn target_in_use(&self, destination: &Destination) -> Option<&Target> {
        self.target(destination).filter(|target| self.rules.iter().any(|rule| rule.arn == target.arn))
    }
}

impl Item for Replication {
    const KIND: Kind = Kind::Replication;
    type Found = StoredReplication;

    fn exists(found: Option<&StoredReplication>) -> bool {
        found.is_some_and(|found| !found.rules.is_empty())
    }

    fn plan(&self, found: Option<&StoredReplication>, situation: &Situation<'_>) -> Result<Plan, Problem> {
        let mut plan = situation.claim(Self::KIND, Self::exists(found));
        let found = found.ok_or_else(|| Reason::DependencyPending.because("its bucket is pending; see its reason"))?;
        let message = "replication needs versioning on both sides; set versioning: Enabled on this bucket";
        require(found.versioned || self.rules.is_empty(), Reason::VersioningRequired, message)?;
        let message =
            "site replication owns this bucket's rules, which are left alone; remove replication from its entry";
        require(!found.rules.iter().any(|rule| rule.id.starts_with(SITE_RULE)), Reason::InvalidSetting, message)?;

        let in_place = self.in_place(found);
        let differs = in_place.len() != found.rules.len() || !in_place.iter().all(|rule| found.rules.contains(rule));
        let clears_targets = differs && in_place.is_empty();
        let is_needed = |target: &&Target| {
            in_place.iter().any(|rule| rule.arn == target.arn)
                || self.routes().any(|(_, route, _)| route.destination == target.destination)
        };
        let stale = found.targets.iter().filter(|target| !clears_targets && !is_needed(target));
        let removals: Vec<_> = stale.map(|target| Step::RemoveTarget(target.arn.clone())).collect();

        let before = std::mem::take(&mut plan.entry.sent);
        let mut connections = Vec::new();
        for (rule, Route { destination, credentials, .. }, _) in self.routes() {
            let place = destination.to_string();
            let sent = before.get(&place).copied().flatten();
            // Rules with the same destination have the same Secret, so only the first is looked at.
            if plan.entry.sent.contains_key(&place) {
                continue;
            }
            let target = found.target(destination).filter(|_| !clears_targets);
            let to_send = credentials.as_ref().ok().filter(|wanted| {
                target.is_none_or(|it| it.access_key != wanted.access_key) || sent != Some(Fingerprint::of(wanted))
            });
            plan.entry.sent.insert(place, sent.filter(|_| to_send.is_none()));
            let (rule, destination, arn) = (rule.id.clone(), destination.clone(), target.map(|it| it.arn.clone()));
            if let (Some(arn), Some(credentials)) = (arn.clone(), to_send.cloned()) {
                let (rule, destination) = (rule.clone(), destination.clone());
                plan.steps.push(Step::SetTargetCredentials { rule, arn, destination, credentials });
            }
            if let (None, Ok(credentials)) = (found.target_in_use(&destination), credentials.clone()) {
                let to_it = self.routes().filter(|(_, route, _)| route.destination == destination);
                let rules = to_it.map(|(rule, route, priority)| route.rule(&rule.id, priority, "")).collect();
                connections.push(Step::Connect { rule, arn, destination, credentials, rules });
            }
        }
        plan.steps.extend(differs.then_some(Step::SetRules(in_place)).into_iter().chain(removals).chain(connections));
        plan.obstacle = self.obstacle();
        Ok(plan)
    }
}

impl Replication {
    fn prioritised(&self) -> impl Iterator<Item = (&Rule, u32)> {
        self.rules.iter().zip((0..=TOP_PRIORITY).rev())
    }

    fn routes(&self) -> impl Iterator<Item = (&Rule, &Route, u32)> {
        self.prioritised().filter_map(|(rule, priority)| Some((rule, rule.route.as_ref().ok()?, priority)))
    }

    /// The rules that need no new target. A rule whose entry names another destination is left out, so that nothing
    /// more goes to the old one. A rule whose entry is invalid stays as it is stored.
    fn in_place(&self, found: &StoredReplication) -> Vec<ReplicationRule> {
        let mut rules = Vec::<ReplicationRule>::new();
        for (Rule { id, route }, priority) in self.prioritised() {
            let is_taken = rules.iter().any(|it| it.id == *id) || self.routes().any(|(other, ..)| other.id == *id);
            rules.extend(match route {
                Ok(route) => {
                    found.target_in_use(&route.destination).map(|target| route.rule(id, priority, &target.arn))
                }
                Err(_) if is_taken => None,
                Err(_) => (found.rules.iter())
                    .find(|stored| stored.id == *id && found.targets.iter().any(|target| target.arn == stored.arn))
                    .map(|stored| ReplicationRule { priority, ..stored.clone() }),
            });
        }
        rules
    }

    fn obstacle(&self) -> Option<Problem> {
        let mut faults = self.rules.iter().filter_map(|Rule { id, route }| {
            Some((id, route.as_ref().and_then(|route| route.credentials.as_ref()).err()?))
        });
        let (id, problem) = faults.next()?;
        let others: Vec<_> = faults.map(|(id, _)| id.as_str()).collect();
        let more = if others.is_empty() { String::new() } else { format!(" (also pending: {})", others.join(", ")) };
        Some(problem.reason.because(format!("rule {id}: {}{more}", problem.message)))
    }
}

impl Route {
    fn rule(&self, id: &str, priority: u32, arn: &str) -> ReplicationRule {
        ReplicationRule { id: id.into(), priority, arn: arn.into(), selection: self.selection.clone(), foreign: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        fixtures::{Fixture, rules},
        record::Entry,
    };

    const A: &str = "id: a, endpoint: 'https://a', bucket: logs";
    const B: &str = "id: b, endpoint: 'https://b', bucket: logs";

    /// What MinIO and the record hold once `entries` are in place. Each target's ARN is its first rule's id.
    fn settled(entries: &[&str]) -> (StoredReplication, Fixture) {
        let mut stored = StoredReplication { versioned: true, ..Default::default() };
        let plan = Fixture::new().plan(&rules(entries), Some(&stored)).unwrap();
        let sent = plan.steps.iter().filter_map(Step::sent).collect();
        for step in plan.steps {
            let Step::Connect { rule: arn, destination, credentials, rules, .. } = step else { panic!("{step:?}") };
            stored.rules.extend(rules.into_iter().map(|rule| ReplicationRule { arn: arn.clone(), ..rule }));
            stored.targets.push(Target { arn, destination, access_key: credentials.access_key, online: None });
        }
        (stored, Fixture::recorded(Entry { sent, ..plan.entry }))
    }

    fn edit(before: &[&str], after: &[&str]) -> Vec<String> {
        let (stored, fixture) = settled(before);
        let describe = |step: &Step| match step {
            Step::SetRules(rules) => {
                format!("set {:?}", Vec::from_iter(rules.iter().map(|it| &it.id))).replace('"', "")
            }
            Step::RemoveTarget(arn) => format!("remove {arn}"),
            Step::Connect { destination, .. } => format!("connect {destination}"),
            other => format!("{other:?}"),
        };
        fixture.plan(&rules(after), Some(&stored)).unwrap().steps.iter().map(describe).collect()
    }

    #[test]
    fn a_new_target_leaves_the_others_alone() {
        assert_eq!(edit(&[A, B], &[A, B]), [""; 0]);
        assert_eq!(edit(&[A], &[A, B]), ["connect https://b/logs"]);
        assert_eq!(edit(&[A], &[A, "id: c, endpoint: 'https://a', bucket: logs, prefix: c/"]), ["set [a, c]"]);
    }

    #[test]
    fn an_edited_destination_gets_a_new_target_after_the_old_one_is_gone() {
        let moved = "id: b, endpoint: 'https://b', bucket: other";
        assert_eq!(edit(&[A, B], &[A, moved]), ["set [a]", "remove b", "connect https://b/other"]);
        assert_eq!(edit(&[B], &[moved]), ["set []", "connect https://b/other"]);
    }

    #[test]
    fn a_mistake_in_a_rule_is_not_its_removal() {
        assert_eq!(edit(&[A, B], &[A, "id: b, endpoint: typo, bucket: logs"]), [""; 0]);
        assert_eq!(edit(&[A, B], &["id: b, endpoint: typo, bucket: logs"]), ["set [b]", "remove a"]);
        assert_eq!(edit(&[A], &[A, A]), [""; 0]);
    }

    #[test]
    fn the_rules_of_site_replication_are_left_alone() {
        let (stored, fixture) = settled(&["id: site-repl-1, endpoint: 'https://a', bucket: logs"]);
        assert_eq!(fixture.plan(&rules(&[]), Some(&stored)).unwrap_err().reason, Reason::InvalidSetting);
    }
}
