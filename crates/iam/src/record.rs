//! What the controller manages for one source. An item is recorded before anything is done to it, so that a crash orphans nothing.

use std::{
    collections::BTreeMap,
    hash::{Hash, Hasher},
    ops::Not,
    time::Duration,
};

use aws_lc_rs::digest;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use tenantry_minio::iam::{Limits, Names};

use crate::{Declarations, Difference, Kind, declarations::Deletion, inherited::Inherited};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// The MinIO deployment that the items are in.
    deployment_id: String,
    /// The Tenant that declared the deletion policies.
    tenant_uid: String,
    /// That Tenant's generation when they were last noted.
    #[serde(skip_serializing_if = "Option::is_none")]
    generation: Option<i64>,
    /// The managed items by kind, and then by name in MinIO.
    items: BTreeMap<Kind, BTreeMap<String, Entry>>,
    /// Set once, when the Tenant is found to be taken over from MinIO's operator.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) inherited: Option<Inherited>,
    /// The data has not been searched for `unmanaged` users since the record was tied to it.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) unsearched: bool,
    /// Users with generated credentials that were in the data before this record was.
    #[serde(default, skip_serializing_if = "Names::is_empty")]
    pub(crate) unmanaged: Names,
}

impl tenantry_runtime::Record for Record {
    const VERSION: u32 = 5;
}

/// One managed item. Defaults are left out, since thousands of these share one Secret.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Entry {
    /// The Secret that a user or an access key came from.
    pub secret: Option<String>,
    /// The item existed before it was declared.
    #[serde(skip_serializing_if = "Not::not")]
    pub adopted: bool,
    /// The deletion policy that was last declared.
    pub deletion: Option<Deletion>,
    /// When the entry of a bucket under `Delete` was first seen to be gone.
    pub removed_at: Option<Timestamp>,
    /// When a user's Secret was first seen to hold the next access key, which starts the overlap.
    pub replaced_at: Option<Timestamp>,
    /// The bucket's entry was removed during edits that the operator missed, and one may have changed its deletion
    /// policy.
    #[serde(skip_serializing_if = "Not::not")]
    pub unconfirmed: bool,
    /// A bucket's entry gives it a policy.
    #[serde(skip_serializing_if = "Not::not")]
    pub public: bool,
    /// Lifecycle rules that MinIO stored as something else, and that are not sent again.
    pub withdrawn: Option<Fingerprint>,
    /// How many access keys a user has that the Tenant does not declare.
    pub undeclared_keys: Option<usize>,
    /// A user declared by name alone, whose policies and groups are not managed.
    #[serde(skip_serializing_if = "Not::not")]
    pub administrator: bool,
    /// An administrator that is being created, and is still owed its policy.
    #[serde(skip_serializing_if = "Not::not")]
    pub creating: bool,
    /// An administrator that came with a takeover, and is never written to.
    #[serde(skip_serializing_if = "Not::not")]
    pub inherited: bool,
    /// How an inherited user was last seen to differ from its Secret.
    pub difference: Option<Difference>,
    /// An access key's expiry, and its policy unless the Tenant names one. They are needed to recreate the key.
    pub limits: Option<Limits>,
    /// Set if an access key has a policy: the name that the Tenant last gave for it, or else empty.
    pub limited_by: Option<String>,
    /// An access key's expiry has passed.
    #[serde(skip_serializing_if = "Not::not")]
    pub expired: bool,
    /// MinIO shows no secret key, so these are digests of the credentials that it accepted, by the remote place that
    /// they are for. `None` while others are being sent.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub sent: BTreeMap<String, Option<Fingerprint>>,
    /// The declaration that was last carried out. While it is unchanged, a difference in MinIO is drift and not an
    /// edit.
    pub applied: Option<Fingerprint>,
    /// Part of that declaration had to wait.
    #[serde(skip_serializing_if = "Not::not")]
    pub partial: bool,
}

/// A short digest of a declaration. Should another build compute it differently, the only cost is that a repair is
/// reported as an update, and a disabled user's password and the credentials for other sites are written again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint(u64);

impl Fingerprint {
    pub fn of(value: &impl Hash) -> Self {
        let mut hasher = Sha256(digest::Context::new(&digest::SHA256));
        value.hash(&mut hasher);
        Self(hasher.finish())
    }
}

struct Sha256(digest::Context);

impl Hasher for Sha256 {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    /// Returns only 48 bits, which every JSON tool reads exactly.
    fn finish(&self) -> u64 {
        self.0.clone().finish().as_ref().iter().take(6).fold(0, |sum, byte| sum << 8 | u64::from(*byte))
    }
}

fn json_size(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}

impl Entry {
    /// The most bytes that the entry takes in the record under `name`, once its declaration is carried out.
    pub fn size(&self, name: &str) -> usize {
        json_size(&(name, Self { applied: Some(Fingerprint(1 << 48)), ..self.clone() }))
    }

    /// The entry on a deployment that a backup has filled. Its credentials for other sites are yet to be sent there.
    pub fn restored(self) -> Self {
        Self { sent: BTreeMap::new(), ..self }
    }

    /// When a replaced user ends, once its overlap has started.
    pub fn overlap_end(&self, overlap: Duration) -> Option<Timestamp> {
        Some(self.replaced_at?.checked_add(overlap).unwrap_or(Timestamp::MAX))
    }

    /// What its source calls the item whose name in MinIO is `name`.
    pub fn label<'a>(&'a self, name: &'a str) -> &'a str {
        self.secret.as_deref().unwrap_or(name)
    }
}

impl Record {
    /// Notes the deletion policies that a Tenant declares. This needs no server, so an edit made while MinIO is away
    /// still counts when the entry is removed.
    ///
    /// A bucket is deleted only if every generation since its entry was there has been seen. A record from a backup, or
    /// an operator that was away, may lack the one that said `Retain`.
    pub fn declare(&mut self, tenant_uid: &str, generation: i64, declarations: &Declarations<'_>, now: Timestamp) {
        let inherited = self.tenant_uid != tenant_uid;
        let follows = self.generation.map(|last| matches!(generation.checked_sub(last), Some(0 | 1)));
        tenant_uid.clone_into(&mut self.tenant_uid);
        self.generation = Some(generation);
        for (kind, entries) in &mut self.items {
            for (name, entry) in entries {
                if declarations.declares(*kind, entry.label(name)) {
                    entry.deletion = declarations.deletion(*kind, entry.label(name));
                    (entry.removed_at, entry.unconfirmed) = (None, false);
                } else if *kind == Kind::Bucket {
                    match (entry.deletion, follows) {
                        _ if inherited => entry.deletion = None,
                        (Some(Deletion::Delete), Some(true)) => entry.removed_at = entry.removed_at.or(Some(now)),
                        // Versions before 4 have no generation, and a removal that they left waiting destroys nothing.
                        (None | Some(Deletion::Retain), _) | (Some(Deletion::DeleteIfEmpty), Some(true) | None) => {}
                        _ => (entry.deletion, entry.unconfirmed) = (None, true),
                    }
                }
            }
        }
    }

    /// Notes that the Tenant was in sync at `generation`, with these `declarations`. An older record must come from a
    /// backup. The removals that it would lead to have been made already, so whatever is still in MinIO was retained.
    pub fn catch_up(&mut self, tenant_uid: &str, generation: i64, declarations: &Declarations<'_>) {
        if self.tenant_uid == tenant_uid && self.generation.is_some_and(|last| last < generation) {
            for (kind, entries) in &mut self.items {
                let removed =
                    entries.iter_mut().filter(|(name, entry)| !declarations.declares(*kind, entry.label(name)));
                removed.for_each(|(_, entry)| entry.deletion = Some(Deletion::Retain));
            }
        }
    }

    /// Ties the record to a MinIO deployment. It forgets everything that it held about another deployment.
    pub fn bind(&mut self, deployment_id: &str) {
        if !self.is_bound_to(deployment_id) {
            self.inherited.take_if(|_| !self.deployment_id.is_empty());
            deployment_id.clone_into(&mut self.deployment_id);
            self.items.clear();
            self.unmanaged.clear();
            self.unsearched = true;
        }
    }

    /// A record of a deployment, with just these items.
    pub(crate) fn with_items(deployment_id: &str, items: impl IntoIterator<Item = (Kind, String, Entry)>) -> Self {
        let mut record = Self { deployment_id: deployment_id.into(), ..Self::default() };
        items.into_iter().for_each(|(kind, name, entry)| record.insert(kind, &name, entry));
        record
    }

    pub(crate) fn items(&self) -> impl Iterator<Item = (Kind, String, Entry)> {
        self.items.iter().flat_map(|(kind, all)| all.iter().map(|(name, entry)| (*kind, name.clone(), entry.clone())))
    }

    pub(crate) fn deployment_id(&self) -> &str {
        &self.deployment_id
    }

    pub(crate) fn generation(&self) -> Option<i64> {
        self.generation
    }

    /// How many more bytes the record may take. The rest of a Secret's 1 MiB is kept for what removals and warnings
    /// add.
    pub(crate) fn room(&self) -> usize {
        (900_usize << 10).saturating_sub(json_size(self))
    }

    pub(crate) fn is_bound_to(&self, deployment_id: &str) -> bool {
        self.deployment_id == deployment_id
    }

    /// Notes that the Tenant was taken over from MinIO's operator, with the users that it declares. Only the first call
    /// counts, so entries that are added later are ordinary ones.
    pub fn inherit(&mut self, declarations: &Declarations<'_>) {
        self.inherited.get_or_insert_with(|| Inherited::of(declarations.entries));
    }

    pub fn is_empty(&self) -> bool {
        self.items.values().all(BTreeMap::is_empty)
            && self.unmanaged.is_empty()
            && self.inherited.iter().all(Inherited::is_empty)
    }

    pub(crate) fn get(&self, kind: Kind, name: &str) -> Option<&Entry> {
        self.items.get(&kind)?.get(name)
    }

    pub(crate) fn get_mut(&mut self, kind: Kind, name: &str) -> Option<&mut Entry> {
        self.items.get_mut(&kind)?.get_mut(name)
    }

    pub(crate) fn entries(&self, kind: Kind) -> impl Iterator<Item = (&str, &Entry)> {
        self.items.get(&kind).into_iter().flatten().map(|(name, entry)| (name.as_str(), entry))
    }

    /// The users that came from one Secret: the present one, and those in their overlap.
    pub(crate) fn users_of<'a>(&'a self, label: &'a str) -> impl Iterator<Item = (&'a str, &'a Entry)> {
        self.entries(Kind::User).filter(move |(name, entry)| entry.label(name) == label)
    }

    /// Notes that a Secret has moved on from all of its users but those `in_use`.
    pub(crate) fn start_overlap(&mut self, label: &str, in_use: &[&str], now: Timestamp) {
        for (name, entry) in self.items.get_mut(&Kind::User).into_iter().flatten() {
            if entry.label(name) == label && !in_use.contains(&name.as_str()) {
                entry.replaced_at.get_or_insert(now);
            }
        }
    }

    /// When each user that is in its overlap ends.
    pub(crate) fn overlap_ends(&self, declarations: &Declarations<'_>) -> Vec<Timestamp> {
        let end = |(name, entry): (&str, &Entry)| entry.overlap_end(*declarations.overlaps.get(entry.label(name))?);
        self.entries(Kind::User).filter_map(end).collect()
    }

    pub(crate) fn insert(&mut self, kind: Kind, name: &str, entry: Entry) {
        self.items.entry(kind).or_default().insert(name.into(), entry);
    }

    pub(crate) fn forget(&mut self, kind: Kind, name: &str) {
        self.items.get_mut(&kind).and_then(|entries| entries.remove(name));
        self.items.retain(|_, entries| !entries.is_empty());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::spec;

    /// Version 1, with every field. Records like it are stored in clusters.
    const STORED: &str = r#"{"deploymentId":"d","tenantUid":"first","items":{
        "Policy":{"audit":{"adopted":true,"applied":1,"partial":true}},
        "Group":{"ops":{"deletion":"Retain"}},
        "User":{"alice":{"secret":"admin","administrator":true,"creating":true}},
        "AccessKey":{"key":{"secret":"reader","limits":{"sessionPolicy":{},"expiration":"2030-01-01T00:00:00Z"}}},
        "LDAPBinding":{"group:cn=ops":{}},
        "Bucket":{"logs":{"deletion":"Delete"},"tmp":{"deletion":"DeleteIfEmpty"}}}}"#;

    fn stored() -> Record {
        serde_json::from_str(STORED).unwrap()
    }

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    fn at_generation_1() -> Record {
        Record { generation: Some(1), ..stored() }
    }

    fn deletion(record: &Record, bucket: &str) -> Option<Deletion> {
        record.get(Kind::Bucket, bucket).unwrap().deletion
    }

    #[test]
    fn version_1_is_read_and_written_unchanged() {
        let expected: serde_json::Value = serde_json::from_str(STORED).unwrap();
        assert_eq!(serde_json::to_value(stored()).unwrap(), expected);
    }

    #[test]
    fn later_versions_are_read_and_written_unchanged() {
        let second = serde_json::json!({"deploymentId": "d", "tenantUid": "first",
            "items": {"User": {"alice": {"secret": "admin", "inherited": true, "difference": "OtherPassword"}}},
            "inherited": {"admin": "0123456789abcdef", "unseen": null}});
        let third = serde_json::json!({"deploymentId": "d", "tenantUid": "first", "items": {
            "Tier": {"COLD": {"sent": {"s3 https://a/cold/": 1}}},
            "Replication": {"logs": {"sent": {"https://a/logs": null}}}}});
        let fourth = serde_json::json!({"deploymentId": "d", "tenantUid": "first", "generation": 7, "unsearched": true,
            "unmanaged": ["OLD"], "items": {
            "User": {"alice": {"undeclaredKeys": 2}}, "AccessKey": {"key": {"limitedBy": "readonly", "expired": true}},
            "Bucket": {"logs": {"removedAt": "2030-01-01T00:00:00Z", "unconfirmed": true, "public": true, "withdrawn": 1}}}});
        let fifth = serde_json::json!({"deploymentId": "d", "tenantUid": "first",
            "items": {"User": {"OLD": {"secret": "app", "replacedAt": "2030-01-01T00:00:00Z"}}}});
        for stored in [second, third, fourth, fifth] {
            let record: Record = serde_json::from_value(stored.clone()).unwrap();
            assert_eq!(serde_json::to_value(record).unwrap(), stored);
        }
    }

    #[test]
    fn a_takeover_noted_before_the_first_connection_stands() {
        let mut record = Record::default();
        record.inherit(&Declarations::of(&spec("users: [{name: admin}]")));
        record.bind("d");
        record.inherit(&Declarations::of(&spec("{}")));
        assert!(!record.is_empty());
        record.bind("other");
        assert!(record.inherited.is_none());
    }

    #[test]
    fn a_removed_entry_keeps_its_last_policy() {
        let mut record = at_generation_1();
        record.declare("first", 2, &Declarations::of(&spec("buckets: [{name: tmp}]")), NOW);
        assert_eq!([deletion(&record, "logs"), deletion(&record, "tmp")], [Some(Deletion::Delete), None]);
    }

    #[test]
    fn no_bucket_is_deleted_across_a_generation_that_was_not_seen() {
        let after = |mut record: Record, generation| {
            record.declare("first", generation, &Declarations::default(), NOW);
            [deletion(&record, "logs"), deletion(&record, "tmp")]
        };
        assert_eq!(after(at_generation_1(), 2), [Some(Deletion::Delete), Some(Deletion::DeleteIfEmpty)]);
        assert_eq!([after(at_generation_1(), 3), after(at_generation_1(), 0)], [[None; 2]; 2]);
        assert_eq!(after(stored(), 2), [None, Some(Deletion::DeleteIfEmpty)]);
    }

    #[test]
    fn the_grace_period_runs_from_the_removal_and_ends_with_a_new_entry() {
        let (mut record, later) = (at_generation_1(), Timestamp::MAX);
        let mut removed_at = |generation, yaml, now| {
            record.declare("first", generation, &Declarations::of(&spec(yaml)), now);
            record.get(Kind::Bucket, "logs").unwrap().removed_at
        };
        assert_eq!([removed_at(2, "{}", NOW), removed_at(3, "{}", later)], [Some(NOW); 2]);
        assert_eq!(removed_at(4, "buckets: [{name: logs, deletionPolicy: Delete}]", later), None);
        assert_eq!(removed_at(5, "{}", later), Some(later));
    }

    #[test]
    fn a_record_from_before_the_last_sync_removes_nothing() {
        let policy = |generation| {
            let mut record = at_generation_1();
            record.catch_up("first", generation, &Declarations::default());
            record.get(Kind::User, "alice").unwrap().deletion
        };
        assert_eq!([policy(1), policy(2)], [None, Some(Deletion::Retain)]);
    }

    #[test]
    fn another_tenant_inherits_no_leave_to_delete_a_bucket() {
        let mut record = at_generation_1();
        record.declare("second", 1, &Declarations::of(&spec("buckets: [{name: tmp, deletionPolicy: Delete}]")), NOW);
        assert_eq!([deletion(&record, "logs"), deletion(&record, "tmp")], [None, Some(Deletion::Delete)]);
    }

    #[test]
    fn a_record_is_never_applied_to_other_data() {
        let mut record = stored();
        record.bind("d");
        assert!(!record.is_empty());
        record.bind("other");
        assert!(record.is_empty());
    }

    #[test]
    fn the_longest_lists_fit_in_a_secret() {
        let mut record = Record::default();
        for kind in [Kind::Policy, Kind::Group, Kind::User, Kind::Bucket] {
            for index in 0..tenantry_api::iam::MAX_ITEMS {
                let secret = kind.has_credentials().then(|| format!("{index:040}"));
                let entry = Entry { secret, deletion: Some(Deletion::Delete), ..Entry::default() };
                record.insert(kind, &format!("{index:040}"), Entry { applied: Some(Fingerprint::of(&index)), ..entry });
            }
        }
        assert!(record.room() > 0);
    }

    #[test]
    fn an_item_that_is_forgotten_leaves_no_trace() {
        let mut record = Record::default();
        record.insert(Kind::User, "alice", Entry::default());
        record.forget(Kind::User, "alice");
        assert!(record == Record::default());
    }
}
