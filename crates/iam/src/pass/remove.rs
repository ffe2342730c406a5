//! Removes the items of one kind that the Tenant no longer declares. Each leaves the record only once it is gone.

use tenantry_minio::{Error, bucket::Contents, iam::Names};

use super::{Attempt, Interrupted, Pass, Store};
use crate::{
    Kind, Problem, Reason,
    concurrent::each_write,
    explain::{policy_in_use, sites::tier_not_empty},
    plan::{Dropped, Fate, Step, dropped},
    report::{Change, Outcome, Verb},
};

impl<S: Store> Pass<'_, S> {
    pub(super) async fn remove(&mut self, kind: Kind) -> Result<(), Interrupted> {
        let has_ldap = self.inputs.info.services.has_ldap();
        let items = dropped(kind, self.record, self.inputs.roster, &self.report.outcomes, has_ldap);
        if items.is_empty() {
            return Ok(());
        }
        let results = each_write(kind, &items, |item| self.remove_one(kind, item)).await?;
        for (Dropped { name, label, replaced, .. }, result) in items.into_iter().zip(results) {
            match result {
                Ok(verb) => {
                    self.record.forget(kind, &name);
                    let parts = replaced.then_some("former access key").into_iter().collect();
                    self.report.changes.push(Change { verb, kind, label, parts });
                }
                Err(problem) => {
                    self.report.removals.push(Outcome {
                        kind,
                        label,
                        name: None,
                        problem: Some(problem),
                        warning: None,
                    });
                }
            }
        }
        self.look_again();
        self.save().await
    }

    async fn remove_one(&self, kind: Kind, Dropped { name, fate, .. }: &Dropped) -> Attempt<Verb> {
        let step = match fate {
            Fate::Release => return Ok(Ok(Verb::Retained)),
            // Object lock keeps the bucket in any case, and then it must not lose its copy.
            Fate::Remove(_) if kind == Kind::Replication => {
                match self.judge(kind, name, None, self.is_locked_or_gone(name).await).await? {
                    Ok(true) => return Ok(Ok(Verb::Retained)),
                    other => other.map(|_| Some(Step::SetRules(Vec::new()))),
                }
            }
            Fate::Wait(problem) => Err(problem.clone()),
            Fate::Remove(contents) => {
                self.judge(kind, name, None, self.removal(kind, name, *contents).await).await?.flatten()
            }
        };
        Ok(match step {
            Ok(step) => self.carry_out(kind, name, step.as_slice()).await?.failure.map_or(Ok(Verb::Removed), Err),
            Err(problem) => Err(problem),
        })
    }

    /// The step that removes an item, unless it is known to be gone.
    async fn removal(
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
            // MinIO itself would delete a policy from under an LDAP user.
            Kind::Policy
                if self.inputs.info.services.has_ldap()
                    && self.observer.mappings().await?.values().any(|held| held.policies.contains(name)) =>
            {
                return Ok(Err(policy_in_use()));
            }
            Kind::Policy => Some(Step::RemovePolicy),
            Kind::Bucket => Some(Step::RemoveBucket(contents)),
            Kind::Replication => Some(Step::SetRules(Vec::new())),
            Kind::Tier => return self.tier_removal(name).await,
        }))
    }

    /// MinIO looks only at the remote side. It would remove a tier under a rule that is about to move an object there,
    /// or one whose address now leads to an empty bucket.
    async fn tier_removal(&self, name: &str) -> Result<Result<Option<Step>, Problem>, Error> {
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
