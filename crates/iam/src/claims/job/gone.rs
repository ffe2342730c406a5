//! An object that the watch no longer shows.

use std::time::Duration;

use tenantry_api::self_service::{Permission, names::DELETED_TAG};
use tenantry_runtime::Severity;

use super::context::{Fresh, Job};
use crate::{
    Interrupted,
    claims::{
        cache::Presence,
        queue::Check,
        record::{BoundBucket, RetainedBucket},
    },
    declarations::Deletion,
    rotation::whole_seconds,
};

/// Discovery learns a moment late that a CRD is being deleted, so it is asked again this long after the object went.
const SETTLE: Duration = Duration::from_secs(1);

impl Job<'_> {
    /// Releases what the object had, if the API server confirms that it is gone.
    pub async fn confirm_gone(&mut self) -> Result<(), Interrupted> {
        let (record, shared) = (self.record(), &self.state.shared);
        let mut deletion = None;
        if record.bucket.is_some() || record.key.is_some() || self.forgotten_key(None).is_some() {
            let fresh = match self.read_fresh().await {
                Err(error) if error.needs_a_person() => Fresh::NotServed,
                fresh => fresh?,
            };
            let seen = self.cached.as_ref().and_then(|it| match it.presence {
                Presence::Deleted(at) => Some((at, it.object.clone())),
                Presence::Live | Presence::Missing => None,
            });
            match (fresh, seen) {
                (Fresh::Gone, Some((at, _))) if at.elapsed() < SETTLE => {
                    self.again.after = Some(SETTLE.saturating_sub(at.elapsed()));
                    return Ok(());
                }
                (Fresh::Gone, seen) => {
                    let last = seen.filter(|(_, it)| record.bucket.iter().any(|bucket| bucket.uid == it.uid));
                    deletion = last.and_then(|(_, it)| it.claim()?.deletion_policy).map(Deletion::from);
                }
                (Fresh::Exists(..) | Fresh::NotServed, _) => return self.keep_unseen().await,
            }
        }
        self.list_forgotten_key();
        self.release(deletion).await?;
        let mut cache = shared.cache.lock();
        if cache.objects.get(self.key).is_some_and(|it| it.is_for(&self.state.tenant)) {
            cache.forget(self.key);
        }
        Ok(())
    }

    /// Leaves everything as it is, unless the Tenant's consent is withdrawn.
    async fn keep_unseen(&mut self) -> Result<(), Interrupted> {
        let (shared, namespace) = (&self.state.shared, &self.key.namespace);
        if let Some(cached) = shared.cache.lock().objects.get_mut(self.key).filter(|it| it.presence != Presence::Live) {
            cached.presence = Presence::Missing;
        }
        if !shared.cache.lock().labels.contains_key(namespace) {
            shared.read_labels(namespace).await;
        }
        if matches!(self.consent(), Ok(Err(_))) { self.withdraw(None).await } else { Ok(()) }
    }

    /// Ends the object's keys, and lets go of its bucket.
    pub async fn release(&mut self, deletion: Option<Deletion>) -> Result<(), Interrupted> {
        self.end_access().await?;
        self.update(|record| drop(record.restored_key.take_if(|key| key.until < self.now)));
        let may_destroy = self.terms.consent().is_some_and(|it| it.allows(Permission::Delete));
        let deletion = deletion.filter(|it| *it == Deletion::DeleteIfEmpty || (*it == Deletion::Delete && may_destroy));
        if let Some(bucket) = self.record().bucket.filter(|it| !it.lent && deletion == Some(Deletion::Delete))
            && let Err(error) = self.mark_for_deletion(&bucket.name).await
        {
            // With no tag, the bucket is retained.
            self.blame(error).await?;
        }
        self.release_bucket_unless("", deletion).await;
        Ok(())
    }

    /// States the intent on the bucket itself. A claim that returns removes the tag, so that no record from a backup can
    /// delete a bucket which was taken into use again.
    async fn mark_for_deletion(&self, bucket: &str) -> Result<(), tenantry_minio::Error> {
        let mut tags = self.client().bucket_tags(bucket).await?;
        tags.insert(DELETED_TAG.into(), whole_seconds(self.now).to_string());
        self.client().set_bucket_tags(bucket, &tags).await
    }

    /// Retains the bound bucket, unless it is bound to the object with this UID.
    pub async fn release_bucket_unless(&mut self, uid: &str, deletion: Option<Deletion>) {
        let Some(BoundBucket { name, lent, quota, .. }) = self.record().bucket.filter(|it| it.uid != uid) else {
            return;
        };
        let removed_at = whole_seconds(self.now);
        let retained =
            RetainedBucket { name: name.clone(), quota, holds_data: true, deletion, removed_at, closed: false };
        self.update(|record| {
            record.bucket = None;
            record.retained.extend((!lent).then_some(retained));
        });
        self.check = Check::All;
        if !lent && deletion.is_none() && uid.is_empty() {
            let unseen = self.cached.as_ref().is_none_or(|it| it.presence == Presence::Missing);
            let why =
                if unseen { ", as the operator did not see the deletion and its last deletionPolicy" } else { "" };
            let message = format!("Bucket {name}: {} is gone, and the bucket is left in MinIO{why}", self.key);
            self.terms.cx.event(Severity::Normal, "Retained", &message).await;
        }
    }
}
