//! What the controller manages. An item is recorded before anything is done to it, so that a crash orphans nothing.

use std::{
    collections::BTreeMap,
    hash::{Hash, Hasher},
};

use aws_lc_rs::digest;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use tenantry_api::TenantSpec;
use tenantry_minio::iam::Limits;

use crate::{Difference, Kind, Roster, takeover::Inherited};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// The MinIO deployment that the items are in.
    deployment_id: String,
    /// The Tenant that declared the deletion policies.
    tenant_uid: String,
    /// By kind, then by name in MinIO.
    items: BTreeMap<Kind, BTreeMap<String, Entry>>,
    /// Set once, when the Tenant is found to be taken over from MinIO's operator.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) inherited: Option<Inherited>,
}

impl tenantry_runtime::Record for Record {
    const VERSION: u32 = 3;
}

/// One managed item. Defaults are left out, since thousands of these share one Secret.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Entry {
    /// The Secret that a user or an access key came from.
    pub secret: Option<String>,
    /// It existed before it was declared.
    #[serde(skip_serializing_if = "is_false")]
    pub adopted: bool,
    /// As last declared.
    pub deletion: Option<Deletion>,
    /// A user declared by name alone, whose policies and groups are not managed.
    #[serde(skip_serializing_if = "is_false")]
    pub administrator: bool,
    /// An administrator that is being created, and is still owed its policy.
    #[serde(skip_serializing_if = "is_false")]
    pub creating: bool,
    /// An administrator that came with a takeover, and is never written to.
    #[serde(skip_serializing_if = "is_false")]
    pub inherited: bool,
    /// How such a one was last seen to differ from its Secret.
    pub difference: Option<Difference>,
    /// The limits of an access key that is being replaced, until its successor has them.
    pub limits: Option<Limits>,
    /// MinIO shows no secret key, so these are digests of the credentials that it accepted, by the remote place that
    /// they are for. `None` while others are being sent.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub sent: BTreeMap<String, Option<Fingerprint>>,
    /// The declaration that was last carried out. A difference from it is drift, not an edit.
    pub applied: Option<Fingerprint>,
    /// Part of that declaration had to wait.
    #[serde(skip_serializing_if = "is_false")]
    pub partial: bool,
}

fn is_false(value: &bool) -> bool {
    !value
}

/// What removing an entry from the Tenant does, safest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Deletion {
    Retain,
    DeleteIfEmpty,
    Delete,
}

/// A short digest of a declaration. Should another build compute it differently, the only cost is that a repair is
/// reported as an update, and a disabled user's password and the credentials for other sites are written again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Fingerprint(u64);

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

    /// 48 bits, which every JSON tool reads exactly.
    fn finish(&self) -> u64 {
        self.0.clone().finish().as_ref().iter().take(6).fold(0, |sum, byte| sum << 8 | u64::from(*byte))
    }
}

impl Entry {
    /// What the Tenant calls the item whose name in MinIO is `name`.
    pub fn label<'a>(&'a self, name: &'a str) -> &'a str {
        self.secret.as_deref().unwrap_or(name)
    }
}

impl Record {
    /// Notes the deletion policies that a Tenant declares. This needs no server, so an edit made while MinIO is away
    /// still counts when the entry is removed.
    pub fn declare(&mut self, tenant_uid: &str, roster: &Roster) {
        let inherited = self.tenant_uid != tenant_uid;
        tenant_uid.clone_into(&mut self.tenant_uid);
        for (kind, entries) in &mut self.items {
            for (name, entry) in entries {
                if roster.declares(*kind, entry.label(name)) {
                    entry.deletion = roster.deletion(*kind, entry.label(name));
                } else if inherited && *kind == Kind::Bucket {
                    entry.deletion = None;
                }
            }
        }
    }

    /// Ties the record to some data. What it said of other data is forgotten.
    pub fn bind(&mut self, deployment_id: &str) {
        if !self.is_bound_to(deployment_id) {
            self.inherited.take_if(|_| !self.deployment_id.is_empty());
            deployment_id.clone_into(&mut self.deployment_id);
            self.items.clear();
        }
    }

    pub(crate) fn is_bound_to(&self, deployment_id: &str) -> bool {
        self.deployment_id == deployment_id
    }

    /// Notes that the Tenant was taken over from MinIO's operator, with the users that `spec` has. Only the first call
    /// counts, so entries that are added later are ordinary ones.
    pub fn inherit(&mut self, spec: &TenantSpec) {
        self.inherited.get_or_insert_with(|| Inherited::of(spec));
    }

    pub fn is_empty(&self) -> bool {
        self.items.values().all(BTreeMap::is_empty) && self.inherited.iter().all(Inherited::is_empty)
    }

    pub(crate) fn get(&self, kind: Kind, name: &str) -> Option<&Entry> {
        self.items.get(&kind)?.get(name)
    }

    pub(crate) fn entries(&self, kind: Kind) -> impl Iterator<Item = (&str, &Entry)> {
        self.items.get(&kind).into_iter().flatten().map(|(name, entry)| (name.as_str(), entry))
    }

    pub(crate) fn insert(&mut self, kind: Kind, name: &str, entry: Entry) {
        self.items.entry(kind).or_default().insert(name.into(), entry);
    }

    /// Notes what MinIO accepted for an item.
    pub(crate) fn note_sent(
        &mut self,
        kind: Kind,
        name: &str,
        sent: impl Iterator<Item = (String, Option<Fingerprint>)>,
    ) {
        if let Some(entry) = self.items.get_mut(&kind).and_then(|entries| entries.get_mut(name)) {
            entry.sent.extend(sent);
        }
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

    fn deletion(record: &Record, bucket: &str) -> Option<Deletion> {
        record.get(Kind::Bucket, bucket).unwrap().deletion
    }

    #[test]
    fn version_1_is_read_and_written_unchanged() {
        let expected: serde_json::Value = serde_json::from_str(STORED).unwrap();
        assert_eq!(serde_json::to_value(stored()).unwrap(), expected);
    }

    #[test]
    fn versions_2_and_3_are_read_and_written_unchanged() {
        let second = serde_json::json!({"deploymentId": "d", "tenantUid": "first",
            "items": {"User": {"alice": {"secret": "admin", "inherited": true, "difference": "OtherPassword"}}},
            "inherited": {"admin": "0123456789abcdef", "unseen": null}});
        let third = serde_json::json!({"deploymentId": "d", "tenantUid": "first", "items": {
            "Tier": {"COLD": {"sent": {"s3 https://a/cold/": 1}}},
            "Replication": {"logs": {"sent": {"https://a/logs": null}}}}});
        for stored in [second, third] {
            let record: Record = serde_json::from_value(stored.clone()).unwrap();
            assert_eq!(serde_json::to_value(record).unwrap(), stored);
        }
    }

    #[test]
    fn a_takeover_noted_before_the_first_connection_stands() {
        let mut record = Record::default();
        record.inherit(&spec("users: [{name: admin}]"));
        record.bind("d");
        record.inherit(&spec("{}"));
        assert!(!record.is_empty());
        record.bind("other");
        assert!(record.inherited.is_none());
    }

    #[test]
    fn a_removed_entry_keeps_its_last_policy() {
        let mut record = stored();
        record.declare("first", &Roster::of(&spec("buckets: [{name: tmp}]")));
        assert_eq!([deletion(&record, "logs"), deletion(&record, "tmp")], [Some(Deletion::Delete), None]);
    }

    #[test]
    fn another_tenant_inherits_no_leave_to_delete_a_bucket() {
        let mut record = stored();
        record.declare("second", &Roster::of(&spec("buckets: [{name: tmp, deletionPolicy: Delete}]")));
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
        assert!(serde_json::to_vec(&record).unwrap().len() < 1 << 20);
    }

    #[test]
    fn an_item_that_is_forgotten_leaves_no_trace() {
        let mut record = Record::default();
        record.insert(Kind::User, "alice", Entry::default());
        record.forget(Kind::User, "alice");
        assert!(record == Record::default());
    }
}
