//! The CRDs of BucketClaim and BucketAccess, generated from the Rust types.

use kube::Resource;
use schemars::JsonSchema;
use serde_json::{Value, json};

use super::{BucketAccess, BucketAccessSpec, BucketAccessStatus, BucketClaim, BucketClaimSpec, BucketClaimStatus};
use crate::{conditions, crd::schema, names};

/// The BucketClaim CRD.
pub fn bucket_claim() -> Value {
    let columns = [
        ("Tenant", ".status.tenantRef.name"),
        ("Bucket", ".status.bucketName"),
        ("Used", ".status.usage.size"),
        ("Quota", ".status.quota.size"),
    ];
    crd::<BucketClaim, BucketClaimSpec, BucketClaimStatus>("A bucket that a team owns, on a Tenant.", &columns)
}

/// The BucketAccess CRD.
pub fn bucket_access() -> Value {
    let columns = [
        ("Tenant", ".status.tenantRef.name"),
        ("Secret", ".status.credentials.secretName"),
        ("Account", ".status.credentials.serviceAccountName"),
    ];
    crd::<BucketAccess, BucketAccessSpec, BucketAccessStatus>("Credentials for the buckets of some claims.", &columns)
}

pub(crate) fn crd<K: Resource<DynamicType = ()>, Spec: JsonSchema, Status: JsonSchema>(
    description: &str,
    columns: &[(&str, &str)],
) -> Value {
    with_condition::<K, Spec, Status>(description, columns, conditions::READY)
}

/// A CRD whose last columns show one condition.
pub(crate) fn with_condition<K: Resource<DynamicType = ()>, Spec: JsonSchema, Status: JsonSchema>(
    description: &str,
    columns: &[(&str, &str)],
    condition: &str,
) -> Value {
    let (kind, plural) = (K::kind(&()), K::plural(&()));
    let ready = |field: &str| format!(".status.conditions[?(@.type==\"{condition}\")].{field}");
    let own = columns.iter().map(|(name, path)| json!({"name": name, "type": "string", "jsonPath": path}));
    let columns = Vec::from_iter(own.chain([
        json!({"name": condition, "type": "string", "jsonPath": ready("status")}),
        json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}),
        json!({"name": "Reason", "type": "string", "jsonPath": ready("reason"), "priority": 1}),
        json!({"name": "Message", "type": "string", "jsonPath": ready("message"), "priority": 1}),
    ]));
    let always = |value: &str| json!({"type": "string", "description": format!("Always {value}.")});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": format!("{plural}.{}", K::group(&())),
            "labels": {"app.kubernetes.io/name": names::OPERATOR},
        },
        "spec": {
            "group": K::group(&()),
            "scope": "Namespaced",
            "names": {
                "kind": kind,
                "listKind": format!("{kind}List"),
                "plural": plural,
                "singular": kind.to_lowercase(),
            },
            "versions": [{
                "name": K::version(&()),
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": columns,
                "schema": {"openAPIV3Schema": {
                    "type": "object",
                    "description": description,
                    "required": ["spec"],
                    "properties": {
                        "apiVersion": always(&K::api_version(&())),
                        "kind": always(&kind),
                        "metadata": {"type": "object"},
                        "spec": schema::<Spec>(),
                        "status": schema::<Status>(),
                    },
                }},
            }],
        },
    })
}
