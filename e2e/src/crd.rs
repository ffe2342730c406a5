//! Other projects' CRDs.

use std::path::PathBuf;

use serde_json::json;

use crate::{Cluster, wait};

/// A path under `TENANTRY_UPSTREAM`, a directory with other projects' CRDs and examples, if there is one.
pub fn upstream(path: &str) -> Option<PathBuf> {
    std::env::var_os("TENANTRY_UPSTREAM").map(|directory| PathBuf::from(directory).join(path))
}

/// The same, for a test that means nothing without it. Such a test is marked as ignored, and is in a module `upstream`.
#[track_caller]
pub fn required_upstream(path: &str) -> PathBuf {
    let path = upstream(path).expect("set TENANTRY_UPSTREAM: see docs/local-cluster.md");
    assert!(path.exists(), "{} is missing", path.display());
    path
}

/// A CRD that is installed until this is dropped: the real one if it is at hand, or else one that takes anything.
pub struct OtherCrd(String);

impl OtherCrd {
    #[track_caller]
    pub fn install(group: &str, kind: &str) -> Self {
        let plural = format!("{}s", kind.to_lowercase());
        let name = format!("{plural}.{group}");
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let lenient = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": name},
            "spec": {
                "group": group,
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
            },
        });
        let real = upstream(&format!("crds/{group}_{plural}.yaml")).map(|path| std::fs::read(path).unwrap());
        // `create` fails where the cluster has the CRD already, which this must then not delete.
        Cluster::get().kubectl(&["create", "--filename", "-"], &real.unwrap_or(lenient.to_string().into())).unwrap();
        // `kubectl wait` fails on a CRD that has no conditions yet.
        let arguments = ["wait", "--for", "condition=Established", "crd", &name];
        wait("the CRD to be established", || Cluster::get().kubectl(&arguments, b"").is_ok());
        Self(name)
    }
}

impl Drop for OtherCrd {
    fn drop(&mut self) {
        drop(Cluster::get().kubectl(&["delete", "crd", &self.0], b""));
    }
}
