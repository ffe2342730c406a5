//! Removes the items of one kind that the Tenant no longer declares. Each leaves the record only once it is gone.

use jiff::Timestamp;
use tenantry_minio::{Error, bucket::Contents, iam::Names};

use super::{Attempt, Interrupted, Pass, Store};
use crate::{
    Kind, Problem, Reason,
    concurrent::each_write,
    explain::{policy_in_use, sites::tier_not_empty},
    plan::{Dropped, NameClaim, Removal, RemovalContext, Step, dropped},
    report::{Change, Outcome, Verb},
    validate::Declared,
};

/// The names that entries claim before they are converged, when none is known to be in sync.
pub(super) fn unsynced_claims<T>(declared: &[Declared<T>]) -> Vec<NameClaim<'_>> {
    declared.iter().map(|it| NameClaim { label: &it.label, name: it.name.as_deref(), is_in_sync: false }).collect()
}

impl<S: Store> Pass<'_, S> {
    pub(super) fn dropped(&self, kind: Kind, declared: &[NameClaim<'_>]) -> Vec<Dropped> {
        let has_ldap = self.inputs.info.services.has_ldap();
        let at = RemovalContext { has_ldap, now: self.now, grace_period: self.inputs.declarations.grace_period };
        dropped(kind, self.record, self.inputs.declarations, declared, at)
    }

    /// Removes items of a kind whose removal only takes access away. [`Self::remove`] later reports those that remain.
    pub(super) async fn remove_early<T>(&mut self, kind: Kind, declared: &[Declared<T>]) -> Result<(), Interrupted> {
        self.remove_all(kind, self.dropped(kind, &unsynced_claims(declared))).await.map(drop)
    }

    pub(super) async fn remove(&mut self, kind: Kind) -> Result<(), Interrupted> {
        let declared = Vec::from_iter(self.outcomes(kind).map(|(_, it)| NameClaim {
            label: &it.label,
            name: it.name.as_deref(),
            is_in_sync: it.problem.is_none(),
        }));
        let items = self.dropped(kind, &declared);
        if items.is_empty() {
            return Ok(());
        }
        let waiting = self.remove_all(kind, items).await?;
        self.report.removals.extend(waiting);
        self.try_save().await.map(drop)
    }

    /// Returns the removals that could not finish.
    async fn remove_all(&mut self, kind: Kind, items: Vec<Dropped>) -> Result<Vec<Outcome>, Interrupted> {
        // Removing a bucket can take long, so `remove_one` reads the Tenant again for each bucket instead.
        if matches!(kind, Kind::User | Kind::Tier) && items.iter().any(|it| matches!(it.removal, Removal::Remove(_))) {
            self.store.confirm().await?;
        }
        let results = each_write(kind, &items, |item| self.remove_one(kind, item)).await?;
        let mut waiting = Vec::new();
        for (item, result) in items.into_iter().zip(results) {
            match (result, &item.removal) {
                (Ok(verb), _) => self.note_gone(kind, item, verb),
                (Err(problem), Removal::Scheduled(at)) if problem.reason == Reason::BucketNotEmpty => {
                    self.report.deletions.insert((*at, item.name));
                    waiting.push(Outcome::undeclared(kind, item.label, scheduled(*at)));
                }
                (Err(problem), _) => waiting.push(Outcome::undeclared(kind, item.label, problem)),
            }
        }
        Ok(waiting)
    }

    fn note_gone(&mut self, kind: Kind, Dropped { name, label, replaced, removal }: Dropped, verb: Verb) {
        let is_unconfirmed = self.record.get(kind, &name).is_some_and(|entry| entry.unconfirmed);
        let when_deleted = match removal {
            _ if S::WRITES || kind != Kind::Bucket => None,
            Removal::Remove(Contents::Keep) => Some("once it is empty"),
            Removal::Remove(Contents::Destroy) => Some("with all its objects"),
            Removal::Scheduled(_) => Some("with all its objects, once the grace period is over"),
            Removal::Retain | Removal::Wait(_) => None,
        };
        let unseen = "an edit before its removal was not seen; to delete it, declare it and remove it again";
        let parts = [replaced.then_some("former access key"), is_unconfirmed.then_some(unseen), when_deleted];
        self.report.changes.push(Change { verb, kind, label, parts: parts.into_iter().flatten().collect() });
        self.record.forget(kind, &name);
        if kind == Kind::Bucket && verb == Verb::Removed {
            self.record.forget(Kind::Replication, &name);
        }
        self.reset_observer();
    }

    async fn remove_one(&self, kind: Kind, Dropped { name, removal, .. }: &Dropped) -> Attempt<Verb> {
        let step = match removal {
            Removal::Retain => return Ok(Ok(Verb::Retained)),
            Removal::Wait(problem) => Err(problem.clone()),
            // A dry run assumes success, because the steps that it skipped may have freed what MinIO would refuse now.
            _ if !S::WRITES => return Ok(Ok(Verb::Removed)),
            // Object lock keeps the bucket from being deleted, and a bucket that stays must keep its replication.
            Removal::Remove(_) if kind == Kind::Replication => {
                match self.classify(kind, name, None, self.is_locked_or_gone(name).await).await? {
                    Ok(true) => return Ok(Ok(Verb::Retained)),
                    other => other.map(|_| Some(Step::SetRules(Vec::new()))),
                }
            }
            Removal::Scheduled(_) => Ok(Some(Step::RemoveBucket(Contents::Keep))),
            Removal::Remove(contents) => {
                self.classify(kind, name, None, self.removal_step(kind, name, *contents).await).await?.flatten()
            }
        };
        if matches!(kind, Kind::Bucket | Kind::Replication) && step.is_ok() {
            self.store.confirm().await?;
        }
        Ok(match step {
            Ok(step) => self.carry_out(kind, name, step.as_slice()).await?.failure.map_or(Ok(Verb::Removed), Err),
            Err(problem) => Err(problem),
        })
    }

    /// The step that removes an item, unless it is known to be gone.
    async fn removal_step(
        &self,
        kind: Kind,
        name: &str,
        contents: Contents,
    ) -> Result<Result<Option<Step>, Problem>, Error> {
        Ok(Ok(match kind {
            Kind::LdapBinding => self.observer.mappings().await?.get(name).map(|held| held.unbind(&Names::new())),
            Kind::AccessKey => Some(Step::RemoveKey),
            Kind::User => Some(Step::RemoveUser),
            Kind::Group => Some(Step::RemoveGroup),
            // MinIO would delete a policy even while an LDAP user has it.
            Kind::Policy
                if self.inputs.info.services.has_ldap()
                    && self.observer.mappings().await?.values().any(|held| held.policies.contains(name)) =>
            {
                return Ok(Err(policy_in_use()));
            }
            Kind::Policy => Some(Step::RemovePolicy),
            Kind::Bucket => Some(Step::RemoveBucket(contents)),
            Kind::Replication => Some(Step::SetRules(Vec::new())),
            Kind::Tier => return self.tier_removal_step(name).await,
        }))
    }

    /// Refuses to remove a tier that is in use. MinIO checks only that the remote side is empty, so it would remove a
    /// tier that a rule is about to move an object to, or one whose address now leads to an empty bucket.
    async fn tier_removal_step(&self, name: &str) -> Result<Result<Option<Step>, Problem>, Error> {
        if self.observer.tier(name).await?.is_none() {
            return Ok(Ok(None));
        }
        if let Some(bucket) = self.observer.user_of_tier(name).await? {
            return Ok(Err(Reason::TierInUse.because(format!(
                "its entry was removed, but a lifecycle rule of bucket {bucket} names it; it is deleted once none does"
            ))));
        }
        let holds_objects = self.inputs.client.tier_usage().await?.get(name).is_some_and(|usage| usage.versions > 0);
        Ok(if holds_objects { Err(tier_not_empty()) } else { Ok(Some(Step::RemoveTier)) })
    }

    async fn is_locked_or_gone(&self, bucket: &str) -> Result<bool, Error> {
        Ok(!self.observer.has_bucket(bucket).await? || self.inputs.client.bucket_object_lock(bucket).await?.enabled)
    }
}

fn scheduled(at: Timestamp) -> Problem {
    Reason::DeletionScheduled.because(format!(
        "its entry was removed under Delete, so it is deleted with all its objects at {at}; declare it again to keep it"
    ))
}
