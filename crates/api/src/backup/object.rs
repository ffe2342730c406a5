use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use serde_with::skip_serializing_none;

use super::{COMPLETE, Progress};
use crate::self_service::crds;

/// One run of a Tenant's `spec.backup`. Deleting it deletes nothing from the target.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "tenantry.dev", version = "v1", kind = "Backup", namespaced, schema = "disabled")]
#[kube(status = "BackupStatus", derive = "Default", derive = "PartialEq")]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    json!({"rule": "self == oldSelf", "message": "a Backup stands for one run, and cannot change: create another"})
]))]
pub struct BackupSpec {
    /// The Tenant, which is in the same namespace.
    pub tenant_ref: BackupTenantRef,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BackupTenantRef {
    /// The Tenant's name.
    #[schemars(length(max = 63), pattern(r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    pub name: String,
}

/// What the operator last saw. Output only.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct BackupStatus {
    /// Complete, with the cause and the remedy if it is false.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// Where the run stands.
    pub phase: Option<BackupPhase>,
    /// The backup's folder in the target.
    pub id: Option<String>,
    /// When the run began.
    pub start_time: Option<Time>,
    /// When it completed or failed.
    pub completion_time: Option<Time>,
    /// How far the copy has come.
    pub progress: Option<Progress>,
    /// How many objects the backup holds, those that earlier runs copied included.
    pub objects: Option<i64>,
    /// Their size.
    pub bytes: Option<i64>,
    /// What the Tenant has and the backup lacks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum BackupPhase {
    /// It waits for what its condition says.
    Pending,
    /// Its Job has been made.
    Running,
    /// The target holds it.
    Complete,
    /// It is given up. Earlier backups are unharmed.
    Failed,
    /// Retention has removed it from the target.
    Expired,
}

impl Backup {
    /// Where the run stands.
    pub fn phase(&self) -> BackupPhase {
        self.status.as_ref().and_then(|status| status.phase).unwrap_or(BackupPhase::Pending)
    }

    /// Whether the run is over.
    pub fn has_ended(&self) -> bool {
        !matches!(self.phase(), BackupPhase::Pending | BackupPhase::Running)
    }

    /// Its one condition.
    pub fn condition(&self) -> Option<&Condition> {
        self.status.as_ref()?.conditions.iter().find(|condition| condition.type_ == COMPLETE)
    }
}

/// The Backup CRD.
pub fn crd() -> Value {
    let columns = [
        ("Tenant", ".spec.tenantRef.name"),
        ("Phase", ".status.phase"),
        ("Objects", ".status.objects"),
        ("Bytes", ".status.bytes"),
    ];
    crds::with_condition::<Backup, BackupSpec, BackupStatus>("One backup of a Tenant.", &columns, COMPLETE)
}
