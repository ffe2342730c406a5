//! The CRDs as every install has them.

use serde_json::{Value, json};

use crate::{binding, crd};

/// The annotation with the version of Tenantry that a CRD is from.
pub const VERSION: &str = "tenantry.dev/version";

/// Both CRDs. Deleting one deletes its objects, so each tool that prunes is told to leave it, however it was installed.
pub fn crds() -> [Value; 2] {
    [crd::tenant(), binding::crd()].map(|mut crd| {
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
    })
}
