//! Binds a claim to its bucket, and keeps that bucket's settings.

use futures::future::OptionFuture;
use tenantry_api::{
    iam::{self, Anonymous},
    non_empty, quantity,
    self_service::{BucketClaimSpec, SelfService},
};
use tenantry_minio::bucket::Usage;

use super::context::{Job, cause};
use crate::{
    Interrupted, Kind, Problem, Reason, Sources, buckets,
    claims::{
        limits::{check_bucket, is_raised},
        object::Object,
        queue::Check,
        record::{BoundBucket, MAX_RETAINED},
        status::{self, Status},
        unserved::tenant_not_ready,
        validate::{self, Claimant},
    },
    declarations::Entries,
    item::require,
    record::Entry,
    server::Server,
};

/// What MinIO has under a bucket's name.
#[derive(Clone, Copy, PartialEq)]
pub enum Found {
    Nothing,
    /// It has this claim's tags.
    Own,
    Foreign,
}

/// The same words whoever has the bucket.
fn taken(bucket: &str) -> Problem {
    Reason::BucketTaken.because(format!(
        "the name {bucket} belongs to a bucket that was not made for this claim; choose another name for the claim or \
         its bucket"
    ))
}

fn quota_of(entry: &iam::Bucket) -> Option<u64> {
    quantity::bytes(entry.quota.as_ref()?)
}

impl Job<'_> {
    fn claimant(&self) -> Claimant<'_> {
        (&self.key.namespace, &self.key.name)
    }

    pub async fn find(&self, bucket: &str) -> Result<Found, tenantry_minio::Error> {
        if !self.client().has_bucket(bucket).await? {
            return Ok(Found::Nothing);
        }
        let tags = self.client().bucket_tags(bucket).await?;
        let is_own = validate::owner_tags(self.claimant()).iter().all(|(key, value)| tags.get(key) == Some(value));
        Ok(if is_own { Found::Own } else { Found::Foreign })
    }

    pub async fn keep_bucket(
        &mut self,
        object: &Object,
        spec: &BucketClaimSpec,
        consent: &SelfService,
    ) -> Result<Option<Problem>, Interrupted> {
        let (name, is_lent) =
            (validate::bucket_name(self.claimant(), spec), non_empty(&spec.existing_bucket).is_some());
        if self.record().bucket.is_none() {
            let refusal = match &object.fault {
                Some(fault) => Some(fault.clone()),
                None if is_lent => self.borrow(object, spec, &name).await?,
                None => self.bind(object, spec, consent, &name).await?,
            };
            if refusal.is_some() {
                return Ok(refusal);
            }
        }
        let Some(bound) = self.record().bucket else { return Ok(None) };
        let message = format!(
            "the claim is bound to bucket {}, which is fixed; change bucketName or existingBucket back, or make a new claim",
            bound.name
        );
        let is_changed = (&name, is_lent) != (&bound.name, bound.lent);
        let problem = if bound.lent {
            self.check_loan(&bound.name).and_then(|()| validate::check_borrower(spec)).err()
        } else if object.fault.is_some() || is_lent {
            self.close_bucket().await?
        } else {
            self.configure(bound, spec, consent).await?
        };
        Ok(is_changed.then(|| Reason::BucketChanged.because(message)).or(problem))
    }

    fn check_loan(&self, bucket: &str) -> Result<(), Problem> {
        let is_lent = validate::is_lent(self.terms.entries(bucket), &self.key.namespace)
            && self.state.parts.records.lock().holder(bucket).is_none();
        if is_lent { Ok(()) } else { Err(validate::not_lent(bucket, &self.key.namespace)) }
    }

    async fn borrow(
        &mut self,
        object: &Object,
        spec: &BucketClaimSpec,
        name: &str,
    ) -> Result<Option<Problem>, Interrupted> {
        if let Err(problem) = self.check_loan(name).and_then(|()| validate::check_borrower(spec)) {
            return Ok(Some(problem));
        }
        match self.client().has_bucket(name).await {
            Ok(true) => {}
            // The Tenant's own pass may be about to make it.
            Ok(false) => {
                self.again.has_failed = true;
                return Ok(Some(tenant_not_ready()));
            }
            Err(error) => return self.blame(error).await.map(Some),
        }
        let bucket =
            BoundBucket { name: name.into(), uid: object.uid.clone(), lent: true, made: true, ..Default::default() };
        self.update(|record| record.bucket = Some(bucket));
        Ok(None)
    }

    /// Records a bucket as this claim's, once it is known that nobody else has that name.
    async fn bind(
        &self,
        object: &Object,
        spec: &BucketClaimSpec,
        consent: &SelfService,
        name: &str,
    ) -> Result<Option<Problem>, Interrupted> {
        let (entry, fault) = validate::bucket_entry(self.claimant(), name, spec, consent, None);
        let (quota, server) =
            (quota_of(&entry).unwrap_or_default(), Server::of(self.client(), &self.terms.connection.info));
        let is_valid = validate::check_chosen_name(self.claimant(), name, consent)
            .and(fault.map_or(Ok(()), Err))
            .and_then(|()| buckets::validate(&entry, &server, false, false).map(drop));
        let turn = OptionFuture::from(consent.limits.as_ref().map(|_| self.state.binding.lock())).await;
        if let Err(problem) = is_valid.and_then(|()| self.check_room(name, quota, consent)) {
            return Ok(Some(problem));
        }
        let found = async {
            let found = self.find(name).await?;
            let is_locked = found == Found::Own && self.client().bucket_object_lock(name).await?.enabled;
            Ok((found, is_locked))
        };
        let (found, is_locked) = match found.await {
            Ok((Found::Foreign, _)) => return Ok(Some(taken(name))),
            Ok(found) => found,
            Err(error) => return self.blame(error).await.map(Some),
        };
        // Credentials for an earlier bucket of a chosen name must not reach this one.
        if found == Found::Nothing
            && non_empty(&spec.bucket_name).is_some()
            && self.state.parts.records.lock().is_granted(name)
        {
            return Ok(Some(taken(name)));
        }
        // Nothing is awaited between this check and the change to the record.
        if let Err(problem) = self.check_room(name, quota, consent) {
            return Ok(Some(problem));
        }
        let before = self.record();
        let earlier = before.retained.iter().find(|it| it.name == name && found == Found::Own);
        let bucket = BoundBucket {
            name: name.into(),
            uid: object.uid.clone(),
            lent: false,
            made: found == Found::Own,
            locked: is_locked || (found == Found::Nothing && entry.object_lock == Some(true)),
            quota: earlier.map(|it| it.quota).filter(|it| *it != 0 && is_raised(quota, *it)).unwrap_or(quota),
            entry: (found == Found::Own).then(Entry::default),
        };
        self.update(|record| {
            record.retained.retain(|it| it.name != name);
            record.bucket = Some(bucket);
        });
        drop(turn);
        self.save_or_restore(before).await?;
        Ok(None)
    }

    /// Checks that a name is free, and that the namespace has room for one more bucket.
    fn check_room(&self, name: &str, quota: u64, consent: &SelfService) -> Result<(), Problem> {
        let records = self.state.parts.records.lock();
        let is_declared = self.state.terms.borrow().as_deref().unwrap_or(self.terms).declares(name);
        if is_declared || records.owner(name).is_some_and(|owner| owner != self.key) {
            return Err(taken(name));
        }
        let own = records.copy(self.key);
        let message =
            format!("claims of this name have left {MAX_RETAINED} buckets behind; choose another name for it");
        require(
            own.retained.iter().filter(|it| it.name != name).count() < MAX_RETAINED,
            Reason::LimitExceeded,
            message,
        )?;
        // The status shows that the claim was bound, where the record has been lost.
        let reported =
            self.cached.as_ref().map(|it| &it.status.fields).filter(|it| it.bucket_name.as_deref() == Some(name));
        let reported = reported.map(|it| it.quota.as_ref().map_or(0, |quota| quota.bytes.unsigned_abs()));
        let before = own.buckets().find(|it| it.0 == name).and_then(|it| it.1).or(reported);
        consent
            .limits
            .iter()
            .try_for_each(|limits| check_bucket(limits, records.used(&self.key.namespace), before, quota))
    }

    async fn configure(
        &mut self,
        bound: BoundBucket,
        spec: &BucketClaimSpec,
        consent: &SelfService,
    ) -> Result<Option<Problem>, Interrupted> {
        let is_locked = bound.made.then_some(bound.locked);
        let (mut entry, mut fault) = validate::bucket_entry(self.claimant(), &bound.name, spec, consent, is_locked);
        let set_quota =
            |job: &Self, quota| job.update(|record| record.bucket.iter_mut().for_each(|it| it.quota = quota));
        if let Some(quota) = quota_of(&entry).filter(|quota| is_raised(bound.quota, *quota)) {
            let used = || self.state.parts.records.lock().used(&self.key.namespace);
            match consent.limits.iter().try_for_each(|limits| check_bucket(limits, used(), Some(bound.quota), quota)) {
                Ok(()) => set_quota(self, quota),
                Err(problem) => {
                    entry.quota.iter_mut().for_each(|it| it.0 = bound.quota.to_string());
                    fault.get_or_insert(problem);
                }
            }
        }
        let problem = self.sync_bucket(&entry).await?;
        // A lower quota makes room only once it is in force.
        if let Some(quota) = quota_of(&entry).filter(|_| problem.is_none()) {
            set_quota(self, quota);
        }
        if !bound.made {
            let is_claimed = self.record().bucket.is_some_and(|it| it.entry.is_some());
            let exists = match &problem {
                None => Ok(true),
                Some(_) if is_claimed => self.client().has_bucket(&bound.name).await,
                Some(_) => Ok(false),
            };
            match exists {
                Ok(true) => self.update(|record| record.bucket.iter_mut().for_each(|it| it.made = true)),
                Ok(false) => self.state.parts.records.lock().update(self.key, |record| record.bucket = None),
                Err(error) => return self.blame(error).await.map(Some),
            }
        }
        Ok(fault.or(problem))
    }

    /// Makes the bucket private and silent, and leaves its other settings and its data as they are.
    pub async fn close_bucket(&self) -> Result<Option<Problem>, Interrupted> {
        let Some(BoundBucket { name, .. }) = self.record().bucket.filter(|it| it.made && !it.lent) else {
            return Ok(None);
        };
        let entry = iam::Bucket {
            name,
            anonymous: Some(Anonymous::None),
            notifications: Some(Vec::new()),
            ..Default::default()
        };
        match self.client().has_bucket(&entry.name).await {
            Ok(true) => self.sync_bucket(&entry).await,
            Ok(false) => Ok(None),
            Err(error) => self.blame(error).await.map(Some),
        }
    }

    async fn sync_bucket(&self, entry: &iam::Bucket) -> Result<Option<Problem>, Interrupted> {
        let declarations = self.declarations(Entries { buckets: std::slice::from_ref(entry), ..Entries::default() });
        let recorded = self.record().bucket.and_then(|it| Some((Kind::Bucket, it.name, it.entry?)));
        let mut items = self.items(recorded);
        let outcome = self.sync(&declarations, &Sources::default(), &mut items).await;
        let recorded = items.get(Kind::Bucket, &entry.name).cloned();
        self.update(|record| record.bucket.iter_mut().for_each(|it| it.entry.clone_from(&recorded)));
        let report = outcome?;
        // An `Append` grant depends on the bucket's versioning.
        if report.changes.iter().any(|it| it.parts.contains("versioning")) {
            self.state.shared.cache.lock().push_dependents(self.key, Check::All);
        }
        Ok(cause(&report))
    }

    pub fn describe_bucket(&self, Status { fields, .. }: &mut Status) {
        let Some(BoundBucket { name, lent, quota, .. }) = self.record().bucket.filter(|it| it.made) else { return };
        if lent && self.check_loan(&name).is_err() {
            (fields.usage, fields.quota) = (None, None);
            return;
        }
        let measured = self.state.usage.lock().get(&name).copied().map(status::usage);
        fields.usage = measured.or(fields.usage.take()).or_else(|| Some(status::usage(Usage::default())));
        fields.quota =
            status::quota(if lent { self.terms.entries(&name).find_map(quota_of).unwrap_or_default() } else { quota });
        fields.bucket_name = Some(name);
    }
}
