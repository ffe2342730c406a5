//! The buckets that deleted claims have left behind.

use tenantry_api::self_service::{Permission, names::DELETED_TAG};
use tenantry_runtime::Severity;

use super::{bucket::Found, context::Job};
use crate::{
    Interrupted, Kind, Sources,
    claims::{cache::Presence, queue::Check, record::RetainedBucket, validate::bucket_name},
    declarations::{Deletion, Entries},
    record::Entry,
};

impl Job<'_> {
    /// Deletes those whose claims asked for it, and notes which of the others still count against their namespace.
    pub async fn keep_retained(&mut self) -> Result<(), Interrupted> {
        for before in self.record().retained {
            let after = match self.review(before.clone()).await? {
                Ok(after) => after,
                Err(error) => {
                    self.blame(error).await?;
                    self.again.has_failed = true;
                    continue;
                }
            };
            self.update(|record| {
                record.retained.retain(|it| it.name != before.name);
                record.retained.extend(after);
                record.retained.sort_by(|a, b| a.name.cmp(&b.name));
            });
        }
        Ok(())
    }

    /// Returns `None` once the bucket need not be remembered. Its claim still finds it by its tags.
    async fn review(
        &mut self,
        mut bucket: RetainedBucket,
    ) -> Result<Result<Option<RetainedBucket>, tenantry_minio::Error>, Interrupted> {
        if self.terms.declares(&bucket.name) {
            return Ok(Ok(None));
        }
        let may_destroy = self.terms.consent().is_some_and(|it| it.allows(Permission::Delete));
        let live = self.cached.as_ref().filter(|it| it.presence == Presence::Live).and_then(|it| it.object.claim());
        let is_wanted =
            live.is_some_and(|spec| bucket_name((&self.key.namespace, &self.key.name), spec) == bucket.name);
        bucket.deletion.take_if(|it| is_wanted || (*it == Deletion::Delete && !may_destroy));
        if self.check == Check::Changes && bucket.closed && bucket.deletion.is_none() {
            return Ok(Ok(Some(bucket)));
        }
        match self.find(&bucket.name).await {
            Ok(Found::Own) => {}
            other => return Ok(other.map(|_| None)),
        }
        if !bucket.closed {
            match self.client().set_bucket_policy(&bucket.name, None).await {
                Ok(()) => bucket.closed = true,
                Err(error) => return Ok(Err(error)),
            }
        }
        if bucket.deletion == Some(Deletion::Delete) {
            match self.client().bucket_tags(&bucket.name).await {
                Ok(tags) if tags.get(DELETED_TAG) == Some(&bucket.removed_at.to_string()) => {}
                Ok(_) => bucket.deletion = None,
                Err(error) => return Ok(Err(error)),
            }
        }
        if bucket.deletion.is_some() && self.delete(&bucket).await? {
            return Ok(Ok(None));
        }
        // Only once no credentials reach it does an empty bucket stay empty.
        let is_granted = self.state.parts.records.lock().is_granted(&bucket.name);
        Ok(self.client().is_bucket_empty(&bucket.name).await.map(|is_empty| {
            bucket.holds_data = !is_empty;
            (bucket.holds_data || is_granted || bucket.deletion.is_some()).then_some(bucket)
        }))
    }

    /// Returns whether the bucket is gone.
    async fn delete(
        &mut self,
        RetainedBucket { name, deletion, removed_at, .. }: &RetainedBucket,
    ) -> Result<bool, Interrupted> {
        let entry = Entry { deletion: *deletion, removed_at: Some(*removed_at), ..Entry::default() };
        let mut items = self.items([(Kind::Bucket, name.clone(), entry)]);
        let report = self.sync(&self.declarations(Entries::default()), &Sources::default(), &mut items).await?;
        report.deletions.iter().for_each(|(at, _)| self.again_at(*at));
        self.again.has_failed |= report.is_worth_retrying();
        let is_gone = items.get(Kind::Bucket, name).is_none();
        if is_gone {
            let message = format!("Bucket {name}: {} is gone, and the bucket is deleted from MinIO", self.key);
            self.terms.cx.event(Severity::Normal, "Removed", &message).await;
        }
        Ok(is_gone)
    }
}
