//! Decides which key an object has, and stores a new one before it is made.

use tenantry_api::{
    non_empty,
    self_service::{BucketAccessSpec, SelfService},
};
use tenantry_runtime::{Error, random_text};

use super::context::Job;
use crate::{
    Kind, Problem, Reason,
    claims::{cache::Cached, limits::check_access, record::IssuedKey},
    item::require,
    rotation::{Issue, MAX_KEYS},
    sources::unreadable,
};

const SECRET_KEY_LENGTH: usize = 40;

impl Job<'_> {
    /// Issues a key if one is due. A key is rotated only if the application can get the next, and a first key needs a
    /// sound spec, which may have all that it asks for. Returns why a key that is due could not be issued.
    pub async fn keep_key(
        &self,
        Cached { object, status, .. }: &Cached,
        spec: &BucketAccessSpec,
        consent: &SelfService,
        (can_deliver, is_sound): (bool, bool),
    ) -> Option<Problem> {
        let (account, request) = (non_empty(&spec.service_account_name), object.rotate.as_deref());
        // The key of an earlier object, or for another holder, ends now, whether or not a new one follows.
        let mut earlier = None;
        self.update(|record| {
            earlier = record.key.take_if(|key| key.uid != object.uid || key.service_account.as_deref() != account)
        });
        let (before, earlier) = (self.record(), earlier.filter(|key| key.uid == object.uid));
        let last = before.key.as_ref().or(earlier.as_ref());
        let forgotten = self.forgotten_key(last);
        let is_due = match &before.key {
            _ if forgotten.is_some() => true,
            None => is_sound,
            Some(_) => can_deliver && self.is_rotation_due(spec),
        };
        if !is_due {
            return None;
        }
        if before.key.is_none()
            && forgotten.is_none()
            && let Err(problem) = self.admit(account, consent)
        {
            return Some(problem);
        }
        let issued = async {
            let key = IssuedKey {
                uid: object.uid.clone(),
                serial: last.map_or(0, |key| key.serial).max(status.serial()).saturating_add(1),
                restored_user: None,
                secret_key: account.is_none().then(|| random_text(SECRET_KEY_LENGTH)).transpose()?,
                service_account: account.map(String::from),
                issue: last.map_or_else(|| Issue::new(request, self.now), |key| key.issue.next(request, self.now)),
                delivered: false,
                output: last.and_then(|key| key.output.clone()),
            };
            self.update(|record| {
                forgotten.iter().for_each(|key| record.list(key));
                record.issue(key, self.now);
            });
            self.save_or_restore(before.clone()).await
        };
        issued.await.err().map(|error: Error| unreadable(error))
    }

    /// The key that the status reports, if it is later than the `last` one in the record. That happens if the record was
    /// lost, or comes from a backup.
    pub fn forgotten_key(&self, last: Option<&IssuedKey>) -> Option<IssuedKey> {
        let Cached { object, status, .. } = self.cached.as_ref()?;
        let reported = status.fields.credentials.as_ref()?;
        let is_forgotten = status.tenant().as_ref() == Some(&self.state.tenant)
            && reported.serial > last.map_or(0, |key| key.serial)
            && (reported.secret_name.is_some() || reported.service_account_name.is_some());
        let (uid, service_account) = (object.uid.clone(), reported.service_account_name.clone());
        is_forgotten.then(|| IssuedKey { uid, serial: reported.serial, service_account, ..IssuedKey::default() })
    }

    /// Records a forgotten key's user, so that it ends too. Returns whether there is one.
    pub fn list_forgotten_key(&self) -> bool {
        let forgotten = self.forgotten_key(self.record().key.as_ref());
        forgotten.inspect(|key| self.update(|record| record.list(key))).is_some()
    }

    /// Whether the present key is to be replaced now.
    pub fn is_rotation_due(&self, spec: &BucketAccessSpec) -> bool {
        let (record, request) = (self.record(), self.cached.as_ref().and_then(|it| it.object.rotate.as_deref()));
        let has_room = record.items.iter().filter(|it| it.0 == Kind::User).count() < MAX_KEYS;
        record
            .key
            .is_some_and(|key| key.delivered && has_room && key.issue.is_due(spec.rotation.as_ref(), request, self.now))
    }

    /// Checks that the namespace may have one more access.
    fn admit(&self, account: Option<&str>, consent: &SelfService) -> Result<(), Problem> {
        let message = "MinIO has no local users while LDAP is configured, so it makes no Secret; use a BucketAccess with \
                       serviceAccountName";
        require(account.is_some() || !self.terms.connection.info.services.has_ldap(), Reason::LdapEnabled, message)?;
        let (records, namespace) = (self.state.parts.records.lock(), &self.key.namespace);
        let has = |account| {
            records
                .within(namespace)
                .find(|it| it.key.iter().any(|key| key.service_account.as_deref() == Some(account)))
        };
        if let Some(other) = account.and_then(has) {
            return Err(Reason::ServiceAccountTaken.because(format!(
                "BucketAccess {} is for the same ServiceAccount and Tenant; list all of the account's buckets in one",
                other.origin.name
            )));
        }
        consent.limits.iter().try_for_each(|limits| check_access(limits, records.used(namespace)))
    }
}
