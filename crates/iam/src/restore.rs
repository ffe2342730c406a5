//! The records in a backup, as the Tenant that is restored from it needs them. No I/O.

use jiff::Timestamp;
use tenantry_api::TenantSpec;
use tenantry_runtime::{decode_record, encode_record};

use crate::{Declarations, Record, claims::ObjectRecord};

/// The record of a Tenant's own items. It keeps only those that `spec` declares: a restored Tenant that lacks an entry
/// has not asked for its removal. The error completes "the record ...".
pub fn own_record(stored: &[u8], deployment_id: &str, spec: &TenantSpec) -> Result<Vec<u8>, String> {
    let (old, declarations): (Record, _) = (decode_record(stored)?, Declarations::of(spec));
    let items = old.items().filter(|(kind, name, entry)| declarations.declares(*kind, entry.label(name)));
    let mut record = Record::with_items(deployment_id, items.map(|(kind, name, it)| (kind, name, it.restored())));
    record.unsearched = true;
    encode_record("", &record).map_err(|error| error.to_string())
}

/// The record of one claim or access.
pub fn object_record(stored: &[u8], deployment_id: &str, now: Timestamp) -> Result<Vec<u8>, String> {
    let record = decode_record::<ObjectRecord>(stored)?.restored(deployment_id, now);
    encode_record("", &record).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{Kind, fixtures::spec, record::Entry};

    #[test]
    fn an_item_that_the_new_spec_lacks_is_left_alone() {
        let user = |name: &str| (Kind::User, name.into(), Entry { secret: Some(name.into()), ..Entry::default() });
        let stored = encode_record("", &Record::with_items("old", [user("kept"), user("lacking")])).unwrap();
        let restored: Record =
            decode_record(&own_record(&stored, "new", &spec("users: [{name: kept}]")).unwrap()).unwrap();
        assert!(restored.is_bound_to("new"));
        assert_eq!(Vec::from_iter(restored.items()), [user("kept")]);
    }

    #[test]
    fn a_claims_key_waits_for_the_claim_and_no_deletion_is_carried_over() {
        let stored = json!({
            "version": 5, "deploymentId": "old", "origin": crate::claims::Key::claim("team", "photos"),
            "key": {"uid": "u", "serial": 2, "secretKey": "secret", "delivered": true},
            "retained": [{"name": "earlier", "deletion": "Delete"}],
        });
        let restored = object_record(stored.to_string().as_bytes(), "new", Timestamp::UNIX_EPOCH).unwrap();
        let restored: Value = serde_json::from_slice(&restored).unwrap();
        assert_eq!([&restored["key"], &restored["retained"][0]["deletion"]], [&Value::Null; 2]);
        assert_eq!([&restored["deploymentId"], &restored["restoredKey"]["secretKey"]], ["new", "secret"]);
        assert_eq!(restored["items"][1][1], restored["restoredKey"]["user"], "its user ends until then");
    }
}
