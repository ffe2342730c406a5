//! The CRDs as every install has them.

use serde_json::{Value, json};

use crate::{backup, binding, crd, external, self_service};

/// The annotation with the version of Tenantry that a CRD is from.
pub const VERSION: &str = "tenantry.dev/version";

/// The CRDs of Tenant and PolicyBinding, which MinIO's operator has too.
pub fn crds() -> [Value; 2] {
    [crd::tenant(), binding::crd()].map(kept)
}

/// The CRDs of the `tenantry.dev` group. The operator runs without them.
pub fn own_crds() -> Vec<Value> {
    [self_service::crds::bucket_claim(), self_service::crds::bucket_access(), external::crd(), backup::crd()]
        .map(kept)
        .into()
}

/// Every CRD.
pub fn all_crds() -> Vec<Value> {
    crds().into_iter().chain(own_crds()).collect()
}

/// Deleting a CRD deletes its objects, so each tool that prunes is told to leave it, however it was installed.
fn kept(mut crd: Value) -> Value {
    let annotations = json!({
        "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
        "helm.sh/resource-policy": "keep",
        "kustomize.toolkit.fluxcd.io/prune": "disabled",
        VERSION: env!("CARGO_PKG_VERSION"),
    });
    if let Some(Value::Object(metadata)) = crd.get_mut("metadata") {
        metadata.insert("annotations".into(), annotations);
    }
    if let Some(Value::Object(labels)) = crd.pointer_mut("/metadata/labels") {
        labels.insert("app.kubernetes.io/component".into(), "crd".into());
    }
    crd
}
