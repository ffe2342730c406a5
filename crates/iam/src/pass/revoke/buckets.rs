//! Revokes buckets' policies and lifecycle rules.

use std::collections::BTreeMap;

use tenantry_api::iam;
use tenantry_minio::Error;

use super::Target;
use crate::{
    Kind, Reason,
    buckets::{Bucket, anonymous_access, lifecycle_rules},
    concurrent::each_read,
    declarations::Origin,
    pass::{Interrupted, Pass, Store, remove::unsynced_claims},
    plan::{
        Removal, Step,
        revocation::{close, remove_undeclared_rules},
    },
    record::Fingerprint,
    validate::{Declared, closed_buckets},
};

impl<S: Store> Pass<'_, S> {
    /// Makes buckets private if they are declared so or wait to be deleted, and restricts those with invalid entries.
    pub(in crate::pass) async fn close_buckets(&mut self, buckets: &[Declared<Bucket>]) -> Result<(), Interrupted> {
        let due = buckets.iter().enumerate().filter(|(_, it)| !self.is_settled(it)).map(|(index, _)| index);
        let due = Vec::from_iter(due);
        self.restrict_buckets(buckets, &due, false).await?;

        // The policy goes at once and not after the grace period, since declaring the bucket again brings it back.
        let mut to_delete = self.dropped(Kind::Bucket, &unsynced_claims(buckets));
        to_delete.retain(|it| {
            matches!(it.removal, Removal::Scheduled(_))
                && self.record.get(Kind::Bucket, &it.name).is_some_and(|it| it.public)
        });
        let (client, observer) = (self.inputs.client, &self.observer);
        let found = each_read(&to_delete, |it| async move {
            let stored =
                if observer.has_bucket(&it.name).await? { client.bucket_policy(&it.name).await? } else { None };
            Ok(Vec::from_iter(stored.and_then(|stored| close(&it.name, &stored, None, false))))
        });
        let targets = to_delete.iter().map(|it| Target { name: &it.name, label: &it.label });
        self.revoke(Kind::Bucket, targets.zip(found.await).collect()).await
    }

    /// Converges the `chosen` buckets. One that stays pending loses any policy or rule that goes beyond its entry.
    pub(in crate::pass) async fn converge_buckets(
        &mut self,
        buckets: &[Declared<Bucket>],
        chosen: impl Fn(usize) -> bool,
    ) -> Result<(), Interrupted> {
        self.converge(buckets, &chosen).await?;
        let pending = BTreeMap::from_iter(self.pending(Kind::Bucket).map(|(index, problem)| (index, problem.reason)));
        let mut due = Vec::new();
        for (index, bucket) in buckets.iter().enumerate().filter(|(index, _)| chosen(*index)) {
            let (Some(name), Ok(wanted)) = (&bucket.name, &bucket.wanted) else { continue };
            if pending.contains_key(&index) {
                due.extend(S::WRITES.then_some(index));
            } else if wanted.is_versioned() {
                self.references.0.insert((Kind::Bucket, name.clone()), Ok(None));
            }
        }
        for index in self.restrict_buckets(buckets, &due, true).await? {
            let Some(Declared { name: Some(name), wanted: Ok(wanted), .. }) = buckets.get(index) else { continue };
            if let Some(entry) = self.record.get_mut(Kind::Bucket, name)
                && pending.get(&index) == Some(&Reason::NotApplied)
            {
                entry.withdrawn = wanted.lifecycle().map(Fingerprint::of);
            }
        }
        Ok(())
    }

    /// Returns the indexes of the buckets that had a lifecycle rule removed.
    async fn restrict_buckets(
        &mut self,
        buckets: &[Declared<Bucket>],
        due: &[usize],
        were_tried: bool,
    ) -> Result<Vec<usize>, Interrupted> {
        let (written, closed) = (self.inputs.declarations.entries, closed_buckets(self.inputs.declarations.entries));
        let entry = |index: &usize| {
            Some((*index, written.buckets.get(*index)?, buckets.get(*index).filter(|it| it.name.is_some())?))
        };
        let due = Vec::from_iter(due.iter().filter_map(entry));
        let found = each_read(&due, |(_, entry, declared)| {
            let is_pending = were_tried || declared.wanted.is_err();
            self.restriction_steps(entry, closed.contains(&entry.name), is_pending, were_tried)
        })
        .await;
        let withdraws = |steps: &Vec<Step>| steps.iter().any(|step| step.part() == Some("lifecycle"));
        let withdrawn = due.iter().zip(&found).filter(|(_, steps)| steps.as_ref().is_ok_and(withdraws));
        let withdrawn = withdrawn.map(|((index, ..), _)| *index).collect();
        let targets = due.iter().map(|(_, entry, _)| Target { name: &entry.name, label: &entry.name });
        self.revoke(Kind::Bucket, targets.zip(found).collect()).await.map(|()| withdrawn)
    }

    async fn restriction_steps(
        &self,
        entry: &iam::Bucket,
        is_closed: bool,
        is_pending: bool,
        was_tried: bool,
    ) -> Result<Vec<Step>, Error> {
        let (client, name) = (self.inputs.client, &entry.name);
        // A bucket that is not managed yet is changed only if an administrator's entry expressly makes it private.
        let is_recorded = self.record.get(Kind::Bucket, name).is_some();
        if !is_recorded && self.inputs.declarations.origin == Origin::Team {
            return Ok(Vec::new());
        }
        let is_managed = is_pending && is_recorded;
        let policy = if is_closed { Some(None) } else { anonymous_access(entry).ok().flatten() };
        let policy = policy.filter(|policy| is_managed || policy.is_none());
        let rules = entry.lifecycle.as_deref().filter(|_| is_managed);
        let mut steps = Vec::new();
        if (policy.is_none() && rules.is_none()) || !self.observer.has_bucket(name).await? {
            return Ok(steps);
        }
        if let Some(wanted) = policy {
            steps.extend(client.bucket_policy(name).await?.and_then(|stored| close(name, &stored, wanted, was_tried)));
        }
        if let Some(rules) = rules {
            let valid = lifecycle_rules(rules, &self.inputs.server()).into_iter().flatten().collect();
            steps.extend(remove_undeclared_rules(&client.bucket_lifecycle(name).await?, &valid));
        }
        Ok(steps)
    }
}
