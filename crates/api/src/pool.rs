//! A pool of servers, and the template of its claims.

use k8s_openapi::api::core::v1::{
    Affinity, PersistentVolumeClaimSpec, PersistentVolumeClaimStatus, PodSecurityContext, ResourceRequirements,
    SecurityContext, Toleration, TopologySpreadConstraint,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{
    StringMap,
    names::{Names, is_dns_label},
    non_empty, rules,
};

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("required" = ["name", "servers", "volumesPerServer", "volumeClaimTemplate"]))]
#[schemars(extend("x-kubernetes-validations" = rules::pool()))]
pub struct Pool {
    /// The pool's name. Its StatefulSet is `<tenant>-<name>` by default.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// The number of servers. Immutable.
    #[schemars(range(min = 1, max = 4096))]
    pub servers: i32,
    /// The number of drives on each server. Immutable.
    #[schemars(range(min = 1, max = 1024))]
    pub volumes_per_server: i32,
    /// The claim for each drive. Raising its size grows the volumes. Its name is immutable.
    pub volume_claim_template: ClaimTemplate,
    /// Grows the pool's volumes before they fill. The storage class must allow expansion.
    pub auto_grow: Option<AutoGrow>,
    /// Claims that hold the drives of a MinIO that ran without the operator: server by server, and each server's drives
    /// in order. With several servers, each name is `<prefix>-<statefulSetName>-<server>`. Immutable.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1024), inner(length(max = 253)))]
    #[schemars(extend("x-kubernetes-validations" = rules::unchanged(
        "existingClaims cannot change, because the servers would start on other volumes: restore them"
    )))]
    pub existing_claims: Vec<String>,
    /// The name of the StatefulSet of a pool with `existingClaims`. Defaults to `<tenant>-<name>`. Immutable.
    #[schemars(length(max = 63))]
    #[schemars(extend("x-kubernetes-validations" = rules::unchanged(
        "statefulSetName cannot change, because the pool's claims are named after it: restore it"
    )))]
    pub stateful_set_name: Option<String>,
    /// Moves the pool's objects to the other pools, then stops its servers. After that, remove the entry.
    /// Setting it back before the end cancels. In a bucket without versioning, an object that is overwritten during the
    /// move can get its old content back.
    pub decommission: Option<bool>,
    /// The server container's requests and limits.
    pub resources: Option<ResourceRequirements>,
    /// Labels that a node must have.
    pub node_selector: StringMap,
    /// The pods' affinity.
    pub affinity: Option<Affinity>,
    /// The pods' tolerations.
    pub tolerations: Vec<Toleration>,
    /// How the pods spread. Without this or a pod anti-affinity, they prefer different nodes.
    pub topology_spread_constraints: Vec<TopologySpreadConstraint>,
    /// The pods' scheduler. It overrides the Tenant's `scheduler.name`.
    pub scheduler_name: Option<String>,
    /// The pods' security context. Without one, the user, the group and fsGroup are 1000. `{}` sets no IDs, as OpenShift needs.
    pub security_context: Option<PodSecurityContext>,
    /// The server container's security context. Without one, the user and the group are the pod's, or else 1000.
    /// Unless the server may be root or asks for privileges, what it leaves out defaults to the restricted Pod Security
    /// Standard, with a read-only root filesystem.
    pub container_security_context: Option<SecurityContext>,
    /// Labels for the StatefulSet and its pods.
    pub labels: StringMap,
    /// Labels added to the StatefulSet's selector and to its pods. Immutable.
    #[schemars(extend("maxProperties" = 32, "additionalProperties" = {"type": "string", "maxLength": 63}))]
    pub selector_labels: StringMap,
    /// Annotations for the StatefulSet and its pods.
    pub annotations: StringMap,
    /// The pods' RuntimeClass.
    pub runtime_class_name: Option<String>,
    /// How long a pod may take to stop.
    pub termination_grace_period_seconds: Option<i64>,
}

impl Pool {
    /// Whether the pool should be drained and stopped.
    pub fn decommissions(&self) -> bool {
        self.decommission == Some(true)
    }

    /// The name of the pool's StatefulSet and PodDisruptionBudget.
    pub fn stateful_set(&self, names: Names<'_>) -> String {
        non_empty(&self.stateful_set_name).map_or_else(|| names.pool(&self.name), Into::into)
    }

    /// The name of each drive's claim template. `None` if no templates lead the StatefulSet to the existing claims.
    pub fn claim_templates(&self, names: Names<'_>) -> Option<Vec<String>> {
        let (set, drives) = (self.stateful_set(names), usize::try_from(self.volumes_per_server).ok()?);
        if self.existing_claims.is_empty() {
            return Some((0..drives).map(|drive| format!("{}{drive}", self.volume_claim_template.name())).collect());
        }
        let template = |claim: &String| claim.strip_suffix(&format!("-{set}-0")).map(String::from);
        let templates: Vec<_> = self.existing_claims.iter().take(drives).map(template).collect::<Option<_>>()?;
        let of_server = |server| templates.iter().map(|it| format!("{it}-{set}-{server}")).collect::<Vec<_>>();
        let fits = (0..self.servers).flat_map(of_server).eq(self.existing_claims.iter().cloned());
        (fits && templates.iter().all(|it| is_dns_label(it))).then_some(templates)
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AutoGrow {
    /// How full the pool's fullest drive may get, in percent, before all its volumes grow. Defaults to 80.
    #[schemars(range(min = 1, max = 99))]
    pub threshold: Option<i32>,
    /// How much each volume grows at a time: a size such as 100Gi, or a share such as 25%, which is the default.
    pub step: Option<String>,
    /// The size beyond which no volume is grown. A volume cannot shrink again.
    pub max: Quantity,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ClaimTemplate {
    /// Ignored.
    pub api_version: Option<String>,
    /// Ignored.
    pub kind: Option<String>,
    /// The claims' name, labels and annotations.
    pub metadata: ClaimMetadata,
    /// What to claim. It needs accessModes and resources.requests.storage.
    pub spec: PersistentVolumeClaimSpec,
    /// Ignored.
    pub status: Option<PersistentVolumeClaimStatus>,
}

impl ClaimTemplate {
    /// The template's name, which may be empty.
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }
}

/// The size that a claim asks for.
pub fn requested_size(claim: &PersistentVolumeClaimSpec) -> Option<&Quantity> {
    claim.resources.as_ref()?.requests.as_ref()?.get("storage")
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ClaimMetadata {
    /// The start of each claim's name. A drive's claim is `<name><drive>-<tenant>-<pool>-<server>`.
    #[schemars(length(max = 253))]
    pub name: Option<String>,
    /// Ignored: claims are in the Tenant's namespace.
    pub namespace: Option<String>,
    /// Labels for the claims.
    pub labels: StringMap,
    /// Annotations for the claims.
    pub annotations: StringMap,
    /// Finalizers for the claims.
    pub finalizers: Vec<String>,
}
