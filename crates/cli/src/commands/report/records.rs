//! Takes from a controller's record every text that is not known to be harmless. No I/O.

use serde_json::{Map, Value};

use super::{
    credentials::Credentials,
    gathered::text,
    variables::{REDACTED, is_harmless},
};

/// The fields whose texts are kept. Digests of credentials are not among them, since a guess could be tried against one.
const HARMLESS: &[&str] = &[
    "anchors",
    "backup",
    "buckets",
    "clusterDomain",
    "createdAt",
    "deletion",
    "deploymentId",
    "difference",
    "drained",
    "draining",
    "environment",
    "existingClaims",
    "expiration",
    "fields",
    "files",
    "granted",
    "headlessService",
    "image",
    "kept",
    "kind",
    "leftOut",
    "limitedBy",
    "mountPath",
    "name",
    "namespace",
    "peerDomain",
    "pools",
    "removedAt",
    "replacedAt",
    "secret",
    "serviceAccount",
    "statefulSetName",
    "step",
    "storage",
    "storageClassName",
    "subPath",
    "tenant",
    "tenantUid",
    "trust",
    "uid",
    "until",
];
/// These hold digests as numbers, or under keys of their own.
const DIGESTS: [&str; 2] = ["applied", "sent"];
const CREDENTIALS: [&str; 3] = ["secretKey", "user", "restoredUser"];
/// The items of these kinds go by their access keys.
const LOGINS: [&str; 2] = ["User", "AccessKey"];

/// The credentials that the record holds are added to `found`.
pub fn redact(record: Value, found: &mut Credentials) -> Value {
    field("", record, found)
}

fn field(name: &str, value: Value, found: &mut Credentials) -> Value {
    match value {
        _ if DIGESTS.contains(&name) => REDACTED.into(),
        Value::Object(items) if LOGINS.contains(&name) => logins(items, found),
        Value::Object(fields) => {
            fields.into_iter().map(|(name, value)| (name.clone(), field(&name, value, found))).collect()
        }
        // A claim's record lists each item as its kind, its name and its entry.
        Value::Array(items) => {
            if let [kind, Value::String(access_key), _] = items.as_slice()
                && kind == "User"
            {
                found.add("accessKey", access_key);
            }
            items.into_iter().map(|item| field(name, item, found)).collect()
        }
        Value::String(text) if name == "items" && (text == "Policy" || text == "User") => text.into(),
        Value::String(text) if HARMLESS.contains(&name) || is_harmless(name) => text.into(),
        Value::String(text) => {
            if CREDENTIALS.contains(&name) {
                found.add(name, &text);
            }
            REDACTED.into()
        }
        other => other,
    }
}

/// Lists the entries without their keys. Each still names its Secret.
fn logins(items: Map<String, Value>, found: &mut Credentials) -> Value {
    let mut entries = Vec::new();
    for (access_key, entry) in items {
        found.add("accessKey", &access_key);
        entries.push(field("", entry, found));
    }
    entries.sort_by_key(|entry| text(entry, "/secret").to_owned());
    entries.into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_record_loses_its_keys_and_their_digests() {
        let stored = json!({
            "version": 5, "salt": "s", "later": "unknown", "key": {"uid": "u", "serial": 2, "secretKey": "hunter2hunter2"},
            "items": {"User": {"AKIAEXAMPLE": {"secret": "app", "applied": 7}}, "Bucket": {"logs": {"deletion": "Delete"}}},
        });
        let expected = json!({
            "version": 5, "salt": REDACTED, "later": REDACTED, "key": {"uid": "u", "serial": 2, "secretKey": REDACTED},
            "items": {"User": [{"secret": "app", "applied": REDACTED}], "Bucket": {"logs": {"deletion": "Delete"}}},
        });
        let mut found = Credentials::default();
        assert_eq!(redact(stored, &mut found), expected);
        assert_eq!(Vec::from_iter(found.all()), ["AKIAEXAMPLE", "hunter2hunter2"]);
    }

    #[test]
    fn the_settings_in_force_stay() {
        let stored: Value = serde_json::from_str(include_str!("../../../../tenant/fixtures/record-v3.json")).unwrap();
        let record = redact(stored.clone(), &mut Credentials::default());
        assert_eq!(record["settings"], stored["settings"]);
        assert_eq!([&record["root"], &record["kms"]["MINIO_KMS_SECRET_KEY"]], [REDACTED; 2]);
    }
}
