//! Keeps an object's policy and users, whose rights derive from claims alone.

use std::time::Duration;

use jiff::Timestamp;
use tenantry_api::{
    StringMap,
    iam::{self, BucketGrant, DeletionPolicy},
    non_empty,
    self_service::{BucketAccessSpec, CredentialsStatus, SelfService, names},
};
use tenantry_minio::Credentials;
use tenantry_runtime::Severity;

use super::context::{Job, cause};
use crate::{
    Document, Interrupted, Kind, Problem, Reason, Sources,
    claims::{
        cache::Cached,
        grants::{Grants, Offer},
        object::ObjectKind,
        record::IssuedKey,
        status::{Status, time},
        validate::{check_delivery, is_lent},
    },
    declarations::Entries,
    rotation,
    validate::AWS_KEYS,
};

impl Job<'_> {
    /// Returns why the credentials are not as the object asks, and fills in its status.
    pub async fn keep_access(
        &mut self,
        cached: &Cached,
        consent: &SelfService,
        status: &mut Status,
    ) -> Result<Option<Problem>, Interrupted> {
        let (object, written) = (&cached.object, self.record().key.filter(|key| key.uid == cached.object.uid));
        let spec = object.access(self.key);
        let (mut grants, mut faults, mut can_deliver) = (Grants::default(), Vec::new(), false);
        if let Some(spec) = &spec {
            grants = match self.grants(spec) {
                Ok(grants) => grants,
                Err(unknown) => return Ok(Some(unknown)),
            };
            faults.extend([object.fault.clone(), check_delivery(spec).err()].into_iter().flatten());
            if self.terms.cx.tenant.is_external() && non_empty(&spec.service_account_name).is_some() {
                faults.push(Reason::InvalidSetting.because(
                    "STS serves only Tenants, and these claims are on an ExternalTenant; replace serviceAccountName \
                     with secretName",
                ));
            }
            let is_sound = faults.is_empty() && grants.problem.is_none();
            can_deliver = faults.is_empty() && !grants.granted.is_empty() && !object.is_deleting;
            faults.extend(self.keep_key(cached, spec, consent, (can_deliver, is_sound)).await);
        } else {
            self.list_forgotten_key();
            self.update(|record| record.key = None);
        }
        let rotation = spec.as_ref().and_then(|spec| spec.rotation.as_ref());
        let overlap = rotation::overlap(rotation);
        let (mut problem, user_works) = self.sync_access(&grants.granted, overlap).await?;

        let Some((spec, key)) = spec.as_ref().zip(self.record().key) else {
            self.remove_outputs(object, written.and_then(|key| key.output).as_ref(), None).await?;
            status.end_credentials();
            status.bucket_names = None;
            return Ok(faults.into_iter().chain(grants.problem).chain(problem).next());
        };
        if user_works && can_deliver {
            let refusal = self.deliver(object, spec, &key, &grants).await?;
            if refusal.is_none() && !key.delivered {
                self.start_overlap(&key, overlap).await;
            }
            problem = problem.or(refusal);
            // A rotation that waited for room goes ahead once an earlier key has ended.
            self.again.has_failed |= self.is_rotation_due(spec);
        }
        self.describe_access(spec, overlap, status);
        status.bucket_names =
            Some(grants.buckets()).filter(|it| self.key.kind == ObjectKind::BucketAccess && !it.is_empty());
        Ok(faults.into_iter().chain(grants.problem).chain(problem).next())
    }

    /// Disables the credentials of the object with this UID, or of whichever has them, and keeps the data.
    pub async fn withdraw(&mut self, uid: Option<&str>) -> Result<(), Interrupted> {
        self.update(|record| drop(record.key.take_if(|key| uid.is_some_and(|uid| key.uid != uid))));
        let (problem, _) = self.sync_access(&[], Duration::MAX).await?;
        self.again.has_failed |= problem.or(self.close_bucket().await?).is_some();
        Ok(())
    }

    /// Ends all of the object's keys for good.
    pub async fn end_access(&mut self) -> Result<(), Interrupted> {
        self.update(|record| record.key = None);
        let (problem, _) = self.sync_access(&[], Duration::ZERO).await?;
        self.again.has_failed |= problem.is_some_and(|it| it.reason.is_transient());
        Ok(())
    }

    /// Fails if the labels of a claim's namespace are unknown, and with them the Tenant's consent.
    fn grants(&self, spec: &BucketAccessSpec) -> Result<Grants, Problem> {
        let (cache, records) = (self.state.shared.cache.lock(), self.state.parts.records.lock());
        let mut grants = Grants::default();
        for wanted in &spec.buckets {
            let key = self.key.granted(wanted);
            let claim = cache.objects.get(&key).map(|it| &it.object);
            let shared_with = claim.and_then(|it| it.claim()?.shared_with.as_deref()).unwrap_or_default();
            let is_visible =
                key.namespace == self.key.namespace || shared_with.iter().any(|it| it.namespace == self.key.namespace);
            let bound = records.get(&key).and_then(|it| it.bucket.as_ref()).filter(|bucket| {
                // A borrower cannot lend on what the Tenant does not.
                let is_lent_to = |namespace| is_lent(self.terms.entries(&bucket.name), namespace);
                let is_lent = || {
                    is_lent_to(&key.namespace)
                        && is_lent_to(&self.key.namespace)
                        && records.holder(&bucket.name).is_none()
                };
                is_visible && bucket.made && claim.is_none_or(|it| it.uid == bucket.uid) && (!bucket.lent || is_lent())
            });
            let is_admitted = bound.is_some() && self.terms.consent_for(cache.namespace(&key.namespace))?.is_ok();
            grants.add(
                self.key,
                wanted,
                bound.filter(|_| is_admitted).map(|it| Offer { bucket: &it.name, shared_with }),
            );
        }
        Ok(grants)
    }

    pub fn credentials(&self, key: &IssuedKey) -> Credentials {
        let derived = || self.client().credentials().derive(&key.user());
        key.secret_key.as_ref().map_or_else(derived, |secret_key| Credentials::new(key.user(), secret_key))
    }

    /// Gives the object's key these grants, and disables it if there are none. Every other user ends, after its overlap
    /// if it has one. Returns the first problem, and whether the key's user is as declared.
    async fn sync_access(
        &self,
        grants: &[BucketGrant],
        overlap: Duration,
    ) -> Result<(Option<Problem>, bool), Interrupted> {
        let record = self.record();
        if record.key.is_none() && record.items.is_empty() {
            return Ok((None, false));
        }
        let (deletion_policy, mut sources) = (Some(DeletionPolicy::Delete), Sources::default());
        let (mut policies, mut users) = (Vec::new(), Vec::new());
        if let Some(key) = &record.key {
            let (name, credentials) = (names::policy(&key.uid), self.credentials(key));
            policies.push(iam::Policy {
                name: name.clone(),
                buckets: Some(grants.into()),
                deletion_policy,
                ..Default::default()
            });
            // With LDAP, sessions derive from root and need only the policy.
            if key.service_account.is_none() || !self.terms.connection.info.services.has_ldap() {
                let (policies, disabled) = (Some(vec![name]), Some(grants.is_empty()));
                users.push(iam::User { name: key.label(), policies, disabled, deletion_policy, ..Default::default() });
            }
            let values = [credentials.access_key.as_str(), credentials.secret_key.expose()].map(String::from);
            sources.add_secret(
                &key.label(),
                StringMap::from_iter(AWS_KEYS.map(String::from).into_iter().zip(values)).into(),
            );
        }
        let mut declarations = self.declarations(Entries { policies: &policies, users: &users, ..Entries::default() });
        declarations.overlaps.extend(users.iter().map(|user| (user.name.clone(), overlap)));

        let granted = Vec::from_iter(grants.iter().map(|grant| grant.name.clone()));
        self.update(|record| {
            record.granted.extend(Vec::from_iter(granted.iter().filter(|it| !record.granted.contains(it)).cloned()))
        });
        let mut items = self.items(record.items);
        let outcome = self.sync(&declarations, &sources, &mut items).await;
        self.update(|record| record.items = items.items().collect());
        let report = outcome?;

        // A policy that can be neither rewritten nor removed must not keep what it allowed before.
        let stuck =
            report.pending().filter(|(item, it)| item.kind == Kind::Policy && it.reason != Reason::VersioningRequired);
        let mut is_exact = true;
        for (item, problem) in stuck {
            let nothing = Document::confined(None).map(|it| it.to_json()).unwrap_or_default();
            is_exact &= !problem.reason.is_transient() && self.client().put_policy(&item.label, &nothing).await.is_ok();
        }
        if is_exact {
            self.update(|record| record.granted = granted);
        }
        let is_as_declared = |kind| report.outcomes.iter().all(|it| it.kind != kind || it.problem.is_none());
        Ok((cause(&report), is_as_declared(Kind::User) && is_as_declared(Kind::Policy)))
    }

    /// Notes that the application can get the new key, from which moment the earlier ones have their overlap.
    async fn start_overlap(&self, key: &IssuedKey, overlap: Duration) {
        let mut items = self.items(self.record().items);
        items.start_overlap(&key.label(), &[&key.user()], Timestamp::now());
        self.update(|record| {
            record.items = items.items().collect();
            record.key.iter_mut().for_each(|key| key.delivered = true);
        });
        if items.users_of(&key.label()).count() > 1 {
            let message = format!("the Secret has a new key, and the old one works for {} s more", overlap.as_secs());
            self.event(Severity::Normal, "Rotated", &message).await;
        }
    }

    fn describe_access(&mut self, spec: &BucketAccessSpec, overlap: Duration, status: &mut Status) {
        let record = self.record();
        let Some(key) = record.key else { return };
        let ends = Vec::from_iter(record.items.iter().filter_map(|(_, _, entry)| entry.overlap_end(overlap)));
        let next_rotation = key.issue.next_rotation(spec.rotation.as_ref());
        for at in ends.iter().copied().chain(next_rotation).filter(|at| *at > self.now).collect::<Vec<_>>() {
            self.again_at(at);
        }
        if key.delivered {
            status.fields.credentials = Some(CredentialsStatus {
                serial: key.serial,
                secret_name: key.output.map(|it| it.name),
                service_account_name: key.service_account,
                created_at: Some(time(key.issue.created_at)),
                next_rotation: next_rotation.map(time),
                overlap_ends: ends.into_iter().max().filter(|at| *at < Timestamp::MAX).map(time),
            });
        }
    }
}
