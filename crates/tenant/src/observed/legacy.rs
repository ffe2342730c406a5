//! What MinIO's operator left behind.

use k8s_openapi::api::core::v1::Pod;
use tenantry_minio::{Error, Info};
use tenantry_pki::Certificate;
use tenantry_runtime::Deployments;

use super::children::Child;

#[derive(Default)]
pub struct Legacy {
    /// Server pods that lack the annotations by which the operator knows them.
    pub pods: Vec<Pod>,
    /// The Role and RoleBinding by which sidecars read the namespace's Secrets.
    pub grants: Vec<Child>,
    /// Set when a takeover is about to begin.
    pub inquiry: Option<Inquiry>,
}

/// What is checked before a takeover begins.
pub struct Inquiry {
    pub deployments: Deployments,
    /// What MinIO's operator was given to trust.
    pub authorities: Vec<Certificate>,
    /// What a running server said. `None` if none could be asked.
    pub answer: Option<Result<Info, Error>>,
}
