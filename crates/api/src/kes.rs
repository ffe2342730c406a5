//! The KES key server's settings.

use k8s_openapi::api::core::v1::{
    Affinity, EnvVar, PodSecurityContext, ResourceRequirements, SecurityContext, Toleration, TopologySpreadConstraint,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{CertificateSecret, NameRef, StringMap};

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("required" = ["kesSecret"]))]
pub struct Kes {
    /// The Secret with KES's configuration, in key `server-config.yaml`. Changing it replaces KES's pods.
    pub kes_secret: NameRef,
    /// The number of KES pods. Defaults to 2.
    pub replicas: Option<i32>,
    /// The KES image. Defaults to the one that runs, or else `docker.io/pgsty/kes:RELEASE.2026-10-25T00-00-00Z`.
    pub image: Option<String>,
    /// When the image is pulled.
    pub image_pull_policy: Option<String>,
    /// The pods' ServiceAccount.
    pub service_account_name: Option<String>,
    /// KES's serving certificate, in place of one that the operator obtains.
    pub external_cert_secret: Option<CertificateSecret>,
    /// KES's client certificate towards its key store. Each key of the Secret becomes a file in `/tmp/kes`.
    pub client_cert_secret: Option<CertificateSecret>,
    /// The Secret with Google Cloud's credential configuration, in key `config`.
    pub gcp_credential_secret_name: Option<String>,
    /// The Google Cloud workload identity pool.
    pub gcp_workload_identity_pool: Option<String>,
    /// The name of the default encryption key. Defaults to `my-minio-key`.
    pub key_name: Option<String>,
    /// Annotations for the pods.
    pub annotations: StringMap,
    /// Labels for the pods.
    pub labels: StringMap,
    /// The container's requests and limits.
    pub resources: Option<ResourceRequirements>,
    /// Labels that a node must have.
    pub node_selector: StringMap,
    /// The pods' tolerations.
    pub tolerations: Vec<Toleration>,
    /// The pods' affinity.
    pub affinity: Option<Affinity>,
    /// How the pods spread.
    pub topology_spread_constraints: Vec<TopologySpreadConstraint>,
    /// The pods' security context.
    pub security_context: Option<PodSecurityContext>,
    /// The container's security context.
    pub container_security_context: Option<SecurityContext>,
    /// The container's environment.
    pub env: Vec<EnvVar>,
}
