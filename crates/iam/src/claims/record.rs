//! What the controller manages for each object of a team. No I/O.
//!
//! A bucket's name and a key are stored before anything is made. Every other name derives from those, so the rest is
//! stored a moment after the fact, and many objects share one write.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Not,
    time::Duration,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use tenantry_api::self_service::names;

use super::{limits::Used, object::Key};
use crate::{Kind, declarations::Deletion, record::Entry, rotation::Issue};

/// How many objects one Secret holds. Each takes 10 KiB at most, and usually about one.
const PER_PART: usize = 100;
/// How many retained buckets one claim's name may leave behind, which bounds its size.
pub const MAX_RETAINED: usize = 10;

/// How long after a restore an object can come back to its old key.
const KEEP_RESTORED_KEY: Duration = Duration::from_hours(7 * 24);

/// Everything that came from one object.
#[skip_serializing_none]
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectRecord {
    pub origin: Key,
    pub deployment_id: String,
    pub bucket: Option<BoundBucket>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retained: Vec<RetainedBucket>,
    pub key: Option<IssuedKey>,
    pub restored_key: Option<RestoredKey>,
    /// Every bucket that one of its policies may name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub granted: Vec<String>,
    /// Its policies and users, as a pass records them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<(Kind, String, Entry)>,
}

impl tenantry_runtime::Record for ObjectRecord {
    const VERSION: u32 = <crate::Record as tenantry_runtime::Record>::VERSION;
}

#[skip_serializing_none]
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BoundBucket {
    pub name: String,
    pub uid: String,
    /// The Tenant declares it, and only lends it.
    #[serde(skip_serializing_if = "Not::not")]
    pub lent: bool,
    /// It was seen to exist as this claim's. Until then, nothing is granted on it.
    pub made: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub locked: bool,
    /// The most that its quota may be in MinIO, or 0 for no limit.
    pub quota: u64,
    pub entry: Option<Entry>,
}

/// The bucket of a claim that is gone.
#[skip_serializing_none]
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RetainedBucket {
    pub name: String,
    pub quota: u64,
    pub holds_data: bool,
    pub deletion: Option<Deletion>,
    pub removed_at: Timestamp,
    /// Its policy has been removed, since no claim vouches for public access any more.
    pub closed: bool,
}

#[skip_serializing_none]
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct IssuedKey {
    pub uid: String,
    pub serial: u32,
    /// Set if the user is from a backup, and so has a name that does not derive from `uid`.
    pub restored_user: Option<String>,
    /// `None` for a ServiceAccount, whose user's password derives from root's.
    pub secret_key: Option<String>,
    pub service_account: Option<String>,
    pub issue: Issue,
    /// The application can get this key, so the overlap of the earlier ones runs.
    pub delivered: bool,
    pub output: Option<Output>,
}

/// The key that an object had when a backup was made. A restored object has another UID, and takes it as its first.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RestoredKey {
    pub user: String,
    pub secret_key: String,
    /// An object that comes later than this gets a new key.
    pub until: Timestamp,
}

/// The Secret that was last written.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Output {
    pub name: String,
    #[serde(skip_serializing_if = "Not::not")]
    pub config_map: bool,
    /// The buckets that it names. They stay while access to one is withdrawn, so that no other takes its place.
    pub buckets: Vec<String>,
    pub digest: String,
}

impl IssuedKey {
    pub fn user(&self) -> String {
        self.restored_user.clone().unwrap_or_else(|| names::user(&self.uid, self.serial))
    }

    /// The users of one Secret share a label, and so overlap. Every other change ends the earlier user at once.
    pub fn label(&self) -> String {
        if self.service_account.is_some() { self.user() } else { names::policy(&self.uid) }
    }
}

impl ObjectRecord {
    fn new(origin: &Key, deployment_id: &str) -> Self {
        let (bucket, retained, key, restored_key, granted, items) = Default::default();
        Self {
            origin: origin.clone(),
            deployment_id: deployment_id.into(),
            bucket,
            retained,
            key,
            restored_key,
            granted,
            items,
        }
    }

    /// The record for a deployment that a backup has filled. The key's user ends unless the object is back.
    pub fn restored(mut self, deployment_id: &str, now: Timestamp) -> Self {
        if let Some(key) = self.key.take() {
            self.list(&key);
            let (user, until) = (key.user(), now.checked_add(KEEP_RESTORED_KEY).unwrap_or(now));
            self.restored_key = key.secret_key.map(|secret_key| RestoredKey { user, secret_key, until });
        }
        self.retained.iter_mut().for_each(|bucket| bucket.deletion = None);
        Self { deployment_id: deployment_id.into(), ..self }
    }

    /// Makes `key` the object's key. A first one takes the user and the password from before a restore.
    pub fn issue(&mut self, mut key: IssuedKey, now: Timestamp) {
        if let Some(restored) = self.restored_key.take().filter(|it| now < it.until && key.secret_key.is_some()) {
            let listed = self.items.iter_mut().filter(|it| (it.0, &it.1) == (Kind::User, &restored.user));
            listed.for_each(|(_, _, entry)| entry.secret = Some(key.label()));
            (key.restored_user, key.secret_key) = (Some(restored.user), Some(restored.secret_key));
        }
        self.key = Some(key);
    }

    fn is_empty(&self) -> bool {
        self.bucket.is_none()
            && self.retained.is_empty()
            && self.key.is_none()
            && self.restored_key.is_none()
            && self.items.is_empty()
    }

    /// Lists a key's policy and user, which may exist though no pass has recorded them.
    pub fn list(&mut self, key: &IssuedKey) {
        for (kind, name, secret) in
            [(Kind::Policy, names::policy(&key.uid), None), (Kind::User, key.user(), Some(key.label()))]
        {
            if !self.items.iter().any(|it| (it.0, &it.1) == (kind, &name)) {
                self.items.push((kind, name, Entry { secret, deletion: Some(Deletion::Delete), ..Entry::default() }));
            }
        }
    }

    /// The buckets that it owns, with the quota of each one that counts against its namespace.
    pub fn buckets(&self) -> impl Iterator<Item = (&String, Option<u64>)> {
        let bound = self.bucket.iter().filter(|it| !it.lent).map(|it| (&it.name, Some(it.quota)));
        bound.chain(self.retained.iter().map(|it| (&it.name, it.holds_data.then_some(it.quota))))
    }

    pub fn used(&self) -> Used {
        let own = Used { accesses: self.key.is_some().into(), ..Used::default() };
        self.buckets().filter_map(|it| it.1).fold(own, |used, quota| used.plus(Used { buckets: 1, quota, accesses: 0 }))
    }
}

/// The records of all objects of one Tenant, and the numbered Secret that each is in.
#[derive(Default)]
pub struct Records {
    deployment_id: String,
    objects: BTreeMap<Key, Box<ObjectRecord>>,
    owners: BTreeMap<String, Key>,
    /// An object keeps its place until its removal is stored, so that it is never in two Secrets.
    places: BTreeMap<Key, u32>,
    sizes: BTreeMap<u32, usize>,
    unsaved: BTreeMap<u32, BTreeSet<Key>>,
}

impl Records {
    /// Adds a stored record. The operator may have stopped at any point after that was written.
    pub fn load(&mut self, part: u32, mut record: ObjectRecord) {
        if let Some(key) = record.key.clone().filter(|key| !key.delivered) {
            record.list(&key);
        }
        if let Some(bucket) = record.bucket.as_mut().filter(|it| !it.lent) {
            bucket.entry.get_or_insert_default();
        }
        self.places.insert(record.origin.clone(), part);
        *self.sizes.entry(part).or_default() += 1;
        self.replace(&record.origin.clone(), Some(record));
    }

    /// Forgets everything that is about another MinIO deployment.
    pub fn bind(&mut self, deployment_id: &str) {
        if self.deployment_id != deployment_id {
            deployment_id.clone_into(&mut self.deployment_id);
            for key in
                Vec::from_iter(self.all().filter(|it| it.deployment_id != deployment_id).map(|it| it.origin.clone()))
            {
                self.update(&key, |record| *record = ObjectRecord::new(&key, deployment_id));
            }
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &ObjectRecord> {
        self.objects.values().map(|it| &**it)
    }

    pub fn within(&self, namespace: &str) -> impl Iterator<Item = &ObjectRecord> {
        let all = self.objects.range(Key::claim(namespace, "")..).map(|it| &**it.1);
        all.take_while(move |it| it.origin.namespace == namespace)
    }

    pub fn get(&self, key: &Key) -> Option<&ObjectRecord> {
        self.objects.get(key).map(|it| &**it)
    }

    /// An object's record, which is empty if it has none.
    pub fn copy(&self, key: &Key) -> ObjectRecord {
        self.get(key).cloned().unwrap_or_else(|| ObjectRecord::new(key, &self.deployment_id))
    }

    /// The claim that has a bucket, bound or retained.
    pub fn owner(&self, bucket: &str) -> Option<&Key> {
        self.owners.get(bucket)
    }

    /// The claim that is bound to a bucket of its own.
    pub fn holder(&self, bucket: &str) -> Option<&Key> {
        self.owner(bucket)
            .filter(|key| self.get(key).and_then(|it| it.bucket.as_ref()).is_some_and(|it| it.name == bucket))
    }

    /// Whether some object's credentials may still reach a bucket.
    pub fn is_granted(&self, bucket: &str) -> bool {
        self.all().any(|it| it.granted.iter().any(|name| name == bucket))
    }

    pub fn used(&self, namespace: &str) -> Used {
        self.within(namespace).map(ObjectRecord::used).fold(Used::default(), Used::plus)
    }

    pub fn update(&mut self, key: &Key, change: impl FnOnce(&mut ObjectRecord)) {
        let mut record = self.copy(key);
        change(&mut record);
        let record = Some(record).filter(|it| !it.is_empty());
        if record.as_ref() != self.get(key) {
            self.replace(key, record);
            let part = self.place(key);
            self.unsaved.entry(part).or_default().insert(key.clone());
        }
    }

    /// The Secret that has to be written for an object's record to be stored as it is.
    pub fn unsaved_part(&self, key: &Key) -> Option<u32> {
        self.places.get(key).copied().filter(|part| self.unsaved.get(part).is_some_and(|keys| keys.contains(key)))
    }

    pub fn has_unsaved(&self) -> bool {
        !self.unsaved.is_empty()
    }

    pub fn unsaved_parts(&self) -> Vec<u32> {
        self.unsaved.keys().copied().collect()
    }

    /// The objects that have changed in one Secret. Pass them to [`Self::note_write`] afterwards.
    pub fn take_unsaved(&mut self, part: u32) -> BTreeSet<Key> {
        self.unsaved.remove(&part).unwrap_or_default()
    }

    pub fn note_write(&mut self, part: u32, keys: BTreeSet<Key>, has_worked: bool) {
        for key in keys {
            if !has_worked {
                self.unsaved.entry(part).or_default().insert(key);
            } else if self.get(&key).is_none()
                && self.unsaved_part(&key).is_none()
                && self.places.remove(&key).is_some()
            {
                self.sizes.entry(part).and_modify(|size| *size = size.saturating_sub(1));
            }
        }
    }

    pub fn in_part(&self, part: u32) -> impl Iterator<Item = &ObjectRecord> {
        self.places.iter().filter(move |it| *it.1 == part).filter_map(|it| self.get(it.0))
    }

    /// New objects fill one Secret at a time, so that those which arrive together share its writes.
    fn place(&mut self, key: &Key) -> u32 {
        if let Some(part) = self.places.get(key) {
            return *part;
        }
        let part = (1..).find(|part| self.sizes.get(part).is_none_or(|size| *size < PER_PART)).unwrap_or_default();
        *self.sizes.entry(part).or_default() += 1;
        self.places.insert(key.clone(), part);
        part
    }

    fn replace(&mut self, key: &Key, record: Option<ObjectRecord>) {
        for (bucket, _) in self.objects.remove(key).iter().flat_map(|it| it.buckets()) {
            self.owners.remove(bucket);
        }
        if let Some(mut record) = record {
            record.items.shrink_to_fit();
            self.owners.extend(record.buckets().map(|(bucket, _)| (bucket.clone(), key.clone())));
            self.objects.insert(key.clone(), Box::new(record));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use tenantry_api::self_service::MAX_BUCKETS;
    use tenantry_runtime::{decode_record, encode_record};

    use super::*;
    use crate::{record::Fingerprint, rotation::MAX_KEYS};

    /// Version 5, with every field. Records like it are stored in clusters.
    fn stored() -> Value {
        json!({"version": 5, "origin": {"namespace": "a", "kind": "BucketClaim", "name": "c"}, "deploymentId": "d",
            "bucket": {"name": "b", "uid": "u", "lent": true, "made": true, "locked": true, "quota": 1, "entry": {}},
            "retained": [{"name": "old", "quota": 2, "holdsData": true, "deletion": "Delete",
                "removedAt": "2030-01-01T00:00:00Z", "closed": true}],
            "key": {"uid": "u", "serial": 2, "secretKey": "s", "serviceAccount": "app", "delivered": false,
                "issue": {"createdAt": "2030-01-01T00:00:00Z", "request": "r"},
                "output": {"name": "s3", "configMap": true, "buckets": ["b"], "digest": "0"}},
            "granted": ["b"], "items": [["Policy", "p", {"applied": 1}]]})
    }

    fn read(stored: &Value) -> ObjectRecord {
        decode_record(stored.to_string().as_bytes()).unwrap()
    }

    fn bind(records: &mut Records, name: &str) -> Key {
        let key = Key::claim("a", name);
        records.update(&key, |it| it.bucket = Some(BoundBucket { name: name.into(), ..BoundBucket::default() }));
        key
    }

    #[test]
    fn version_5_is_read_and_written_unchanged() {
        assert_eq!(serde_json::from_slice::<Value>(&encode_record("", &read(&stored())).unwrap()).unwrap(), stored());
    }

    #[test]
    fn a_key_that_was_stored_just_before_a_crash_has_its_user_listed() {
        let (mut records, key) = (Records::default(), Key::claim("a", "c"));
        records.load(1, read(&stored()));
        assert!(records.copy(&key).items.iter().any(|it| (it.0, &it.1) == (Kind::User, &names::user("u", 2))));
        records.bind("other");
        assert!(records.get(&key).is_none() && records.owner("old").is_none() && records.unsaved_parts() == [1]);
    }

    #[test]
    fn a_place_is_free_only_once_the_removal_is_stored() {
        let mut records = Records::default();
        let keys = Vec::from_iter((0..PER_PART).map(|n| bind(&mut records, &n.to_string())));
        records.update(&keys[0], |it| it.bucket = None);
        let unsaved = records.take_unsaved(1);
        records.note_write(1, unsaved, false);
        let early = bind(&mut records, "early");
        let unsaved = records.take_unsaved(1);
        records.note_write(1, unsaved, true);
        let late = bind(&mut records, "late");
        assert_eq!([&keys[1], &early, &late].map(|key| records.unsaved_part(key)), [None, Some(2), Some(1)]);
    }

    #[test]
    fn the_largest_records_fit_in_their_secret() {
        let (mut record, bucket, name) = (read(&stored()), "b".repeat(63), "n".repeat(253));
        record.origin = Key::claim(&bucket, &name);
        record.retained =
            vec![RetainedBucket { name: bucket.clone(), quota: u64::MAX, ..record.retained[0].clone() }; MAX_RETAINED];
        record.granted = vec![bucket.clone(); 2 * MAX_BUCKETS];
        record.key.as_mut().unwrap().output =
            Some(Output { name, buckets: vec![bucket; MAX_BUCKETS], ..Output::default() });
        let entry = Entry {
            secret: Some(names::policy("u")),
            deletion: Some(Deletion::Delete),
            replaced_at: Some(Timestamp::MAX),
            applied: Some(Fingerprint::of(&0)),
            ..Entry::default()
        };
        record.items = vec![(Kind::User, names::user("u", u32::MAX), entry); MAX_KEYS + 3];
        assert!(encode_record("", &record).unwrap().len() * PER_PART < 1 << 20);
    }
}
