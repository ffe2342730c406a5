use tenantry_minio::bucket::{Lifecycle, LifecycleRule};

use super::{Item, Plan, References, Situation, Step};
use crate::{
    Kind, Problem, Reason,
    buckets::{Bucket, Setting, StoredBucket},
    record::Fingerprint,
};

impl Item for Bucket {
    const KIND: Kind = Kind::Bucket;
    type Found = StoredBucket;

    fn plan(&self, found: Option<&StoredBucket>, situation: &Situation<'_>) -> Result<Plan, Problem> {
        let mut plan = situation.claim(Self::KIND, found.is_some());
        let locked = found.map_or(self.object_lock == Some(true), |bucket| bucket.object_lock);
        plan.obstacle = situation.tolerate(self.check_lock(locked, found.is_some()), found.is_some())?;
        if found.is_none() {
            plan.steps.push(Step::CreateBucket { object_lock: locked });
        }
        let mut settings = self.settings.clone();
        plan.entry.public = settings.iter().any(|setting| matches!(setting, Setting::Policy(Some(_))));
        plan.entry.withdrawn.take_if(|withdrawn| Some(*withdrawn) != self.lifecycle().map(Fingerprint::of));
        if plan.entry.withdrawn.is_some() {
            settings.retain(|setting| !matches!(setting, Setting::Lifecycle(_)));
            plan.obstacle = plan.obstacle.or(Some(Reason::InvalidSetting.because(
                "MinIO stored a lifecycle rule as something else, so that one was removed; write it another way",
            )));
        }
        for setting in &mut settings {
            if let Setting::Lifecycle(rules) = setting {
                let waiting = hold_transitions(rules, found, situation.references);
                plan.obstacle = plan.obstacle.or(waiting);
            }
        }
        let is_due = |setting: &&Setting| setting.is_due(situation.label, found, locked);
        plan.steps.extend(settings.iter().filter(is_due).cloned().map(Step::Set));
        Ok(plan)
    }
}

/// Removes each transition to a declared tier that is pending, unless MinIO has the transition already. MinIO may have
/// a tier of that name which leads somewhere else.
fn hold_transitions(rules: &mut Lifecycle, found: Option<&StoredBucket>, references: &References) -> Option<Problem> {
    let is_stored = |rule: &LifecycleRule| {
        let same = |stored: &LifecycleRule| stored.id == rule.id && stored.transition == rule.transition;
        let mut settings = found.iter().flat_map(|bucket| &bucket.settings);
        settings.any(|setting| matches!(setting, Setting::Lifecycle(stored) if stored.iter().any(same)))
    };
    let mut waiting = None;
    for mut rule in std::mem::take(rules) {
        let tier = rule.transition.as_ref().and_then(|(_, tier)| references.0.get(&(Kind::Tier, tier.clone())));
        if let Some(Err(problem)) = tier.filter(|_| !is_stored(&rule)) {
            let message = format!("the transition of lifecycle rule {} waits: {}", rule.id, problem.message);
            waiting.get_or_insert(problem.reason.because(message));
            rule.transition = None;
            if rule.expire_days.or(rule.noncurrent_expire_days).is_none() && !rule.expire_delete_markers {
                continue;
            }
        }
        rules.insert(rule);
    }
    waiting
}

impl Bucket {
    fn check_lock(&self, locked: bool, exists: bool) -> Result<(), Problem> {
        let retains = self.settings.iter().any(|setting| matches!(setting, Setting::Retention(Some(_))));
        let message = match (locked, self.object_lock) {
            (false, _) if retains && !exists => "retention needs object lock; set objectLock: true",
            (false, wanted) if retains || wanted == Some(true) => {
                "the bucket exists without object lock, which is set only at creation; declare a new bucket, or remove \
                 objectLock and retention"
            }
            (true, Some(false)) => "the bucket exists with object lock, which cannot be undone; set objectLock: true",
            _ => return Ok(()),
        };
        Err(Reason::ObjectLockMismatch.because(message))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::{fixtures::Fixture, record::Entry};

    #[test]
    fn a_lock_that_cannot_be_set_stops_adoption_but_not_repair() {
        let wanted = Bucket { object_lock: Some(true), settings: vec![Setting::Policy(None)] };
        let public = StoredBucket { policy: Some(Value::Null), ..Default::default() };
        assert_eq!(Fixture::new().plan(&wanted, Some(&public)).unwrap_err().reason, Reason::ObjectLockMismatch);
        let plan = Fixture::recorded(Entry::default()).plan(&wanted, Some(&public)).unwrap();
        assert_eq!(plan.steps, [Step::Set(Setting::Policy(None))]);
        assert_eq!(plan.obstacle.unwrap().reason, Reason::ObjectLockMismatch);
    }

    #[test]
    fn only_a_new_transition_waits_for_its_tier() {
        let transition = Some((1, "LATE".into()));
        let moves = LifecycleRule { id: "moves".into(), transition, ..LifecycleRule::default() };
        let both = LifecycleRule { id: "both".into(), expire_days: Some(9), ..moves.clone() };
        let wanted = Bucket { object_lock: None, settings: vec![Setting::Lifecycle([moves, both.clone()].into())] };
        let plan = Fixture::new().plan(&wanted, Some(&StoredBucket::default())).unwrap();
        assert_eq!(plan.steps, [Step::Set(Setting::Lifecycle([LifecycleRule { transition: None, ..both }].into()))]);
        assert_eq!(plan.obstacle.unwrap().reason, Reason::DependencyPending);

        let stored = StoredBucket { settings: wanted.settings.clone(), ..Default::default() };
        let plan = Fixture::new().plan(&wanted, Some(&stored)).unwrap();
        assert!(plan.steps.is_empty() && plan.obstacle.is_none());
    }

    #[test]
    fn an_existing_bucket_with_nothing_declared_is_adopted_untouched() {
        let stored = StoredBucket { object_lock: true, policy: Some(Value::Null), ..Default::default() };
        let plan = Fixture::new().plan(&Bucket::default(), Some(&stored)).unwrap();
        assert!(plan.entry.adopted && plan.steps.is_empty() && plan.obstacle.is_none());
    }

    #[test]
    fn rules_that_minio_misread_are_sent_again_only_once_edited() {
        let rules = |days| Lifecycle::from([LifecycleRule { expire_days: Some(days), ..LifecycleRule::default() }]);
        let fixture = Fixture::recorded(Entry { withdrawn: Some(Fingerprint::of(&rules(1))), ..Entry::default() });
        let plan = |days| {
            let wanted = Bucket { object_lock: None, settings: vec![Setting::Lifecycle(rules(days))] };
            let plan = fixture.plan(&wanted, Some(&StoredBucket::default())).unwrap();
            (plan.steps.len(), plan.obstacle.is_some())
        };
        assert_eq!([plan(1), plan(2)], [(0, true), (1, false)]);
    }
}
