use serde_json::Value;
use tenantry_minio::bucket::Versioning;

use super::{Item, Plan, Situation, Step};
use crate::{
    Kind, Problem, Reason,
    policy::Scope,
    validate::{Bucket, Setting},
};

/// As much of a bucket as its declaration is about.
#[derive(Default)]
pub struct StoredBucket {
    pub object_lock: bool,
    /// All but the policy.
    pub settings: Vec<Setting>,
    pub policy: Option<Value>,
}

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
        let is_due = |setting: &&Setting| match (setting, found) {
            (Setting::Retention(_), _) if !locked => false,
            (Setting::Policy(None), Some(bucket)) => bucket.policy.is_some(),
            (Setting::Policy(Some(document)), Some(bucket)) => {
                !bucket.policy.iter().any(|stored| document.matches(stored, Scope::Bucket(situation.label)))
            }
            (_, Some(bucket)) => !bucket.settings.contains(setting),
            (Setting::Versioning(Versioning::Enabled), None) => !locked,
            (_, None) => **setting != Setting::Policy(None),
        };
        plan.steps.extend(self.settings.iter().filter(is_due).cloned().map(Step::Set));
        Ok(plan)
    }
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
    use super::*;
    use crate::{fixtures::Around, record::Entry};

    #[test]
    fn a_lock_that_cannot_be_set_stops_adoption_but_not_repair() {
        let wanted = Bucket { object_lock: Some(true), settings: vec![Setting::Policy(None)] };
        let public = StoredBucket { policy: Some(Value::Null), ..Default::default() };
        assert_eq!(Around::new().plan(&wanted, Some(&public)).unwrap_err().reason, Reason::ObjectLockMismatch);
        let plan = Around::recorded(Entry::default()).plan(&wanted, Some(&public)).unwrap();
        assert_eq!(plan.steps, [Step::Set(Setting::Policy(None))]);
        assert_eq!(plan.obstacle.unwrap().reason, Reason::ObjectLockMismatch);
    }

    #[test]
    fn an_existing_bucket_with_nothing_declared_is_adopted_untouched() {
        let stored = StoredBucket { object_lock: true, policy: Some(Value::Null), ..Default::default() };
        let plan = Around::new().plan(&Bucket::default(), Some(&stored)).unwrap();
        assert!(plan.entry.adopted && plan.steps.is_empty() && plan.obstacle.is_none());
    }
}
