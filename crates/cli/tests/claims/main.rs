//! The commands on BucketClaims and BucketAccesses, as a team and as an administrator run them.

#![allow(clippy::unwrap_used, clippy::indexing_slicing, reason = "tests")]

mod api_server;
mod external;
mod plan;
mod report;
mod status;
#[path = "../support/mod.rs"]
mod support;
mod validate;

use serde_json::{Value, json};

/// `place` is a namespace and a name, with a slash between.
fn object(kind: &str, place: &str, spec: Value) -> Value {
    let (namespace, name) = place.split_once('/').unwrap();
    json!({"apiVersion": "tenantry.dev/v1", "kind": kind, "metadata": {"namespace": namespace, "name": name}, "spec": spec})
}

/// A claim on Tenant storage/acme.
fn claim(place: &str, mut spec: Value) -> Value {
    spec["tenantRef"] = json!({"namespace": "storage", "name": "acme"});
    object("BucketClaim", place, spec)
}

fn access(place: &str, spec: Value) -> Value {
    object("BucketAccess", place, spec)
}

/// Tenant storage/acme, which admits the namespaces with label `storage=acme`, and lends bucket `old` to `logging`.
fn acme(edit: impl FnOnce(&mut Value)) -> Value {
    let text = support::tenant(|it| {
        it["metadata"]["namespace"] = json!("storage");
        it["spec"]["selfService"] = json!({"namespaceSelector": {"matchLabels": {"storage": "acme"}}});
        it["spec"]["buckets"] = json!([{"name": "old", "claimableBy": ["logging"]}]);
        edit(&mut it["spec"]);
    });
    serde_saphyr::from_str(&text).unwrap()
}

fn namespace(name: &str, storage: &str) -> Value {
    let labels = json!({"kubernetes.io/metadata.name": name, "storage": storage});
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
}

fn with_ready(mut object: Value, reason: &str, message: &str) -> Value {
    let status = if reason == "Ready" { "True" } else { "False" };
    object["metadata"]["generation"] = json!(1);
    object["status"]["observedGeneration"] = json!(1);
    object["status"]["conditions"] = json!([
        {"type": "Ready", "status": status, "reason": reason, "message": message, "lastTransitionTime": "2030-01-01T00:00:00Z"},
    ]);
    object
}

/// With the status that the operator gives an object that it serves.
fn served(object: Value) -> Value {
    let mut object = with_ready(object, "Ready", "");
    object["status"]["tenantRef"] = json!({"namespace": "storage", "name": "acme"});
    let mut secret = object["spec"]["secretName"].clone();
    if object["kind"] == "BucketClaim" {
        let claim: tenantry_api::self_service::BucketClaim = serde_json::from_value(object.clone()).unwrap();
        object["status"]["bucketName"] = claim.bucket_name().into();
    } else if secret.is_null() {
        secret = object["metadata"]["name"].clone();
    }
    if secret.is_string() {
        object["status"]["credentials"] = json!({"serial": 1, "secretName": secret});
    }
    object
}

fn stream(objects: &[Value]) -> String {
    objects.iter().map(|it| format!("{it}\n")).collect()
}
