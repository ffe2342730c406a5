//! The Tenant's `status`. No field is required, since two controllers each write a part.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{
    backup::TenantBackupStatus,
    iam::{IamStatus, TierStatus},
    settings::TargetStatus,
};

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct TenantStatus {
    /// The generation that this status describes.
    pub observed_generation: Option<i64>,
    /// Ready, IAMSynced, CertificatesReady, Degraded, Reconciling and Stalled, and where they apply, TargetsOnline and
    /// SpaceAvailable. A false one names cause and remedy.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The S3 URL inside the cluster.
    pub endpoint: Option<String>,
    /// Initialized when the tenant is ready, and otherwise why it is not.
    pub current_state: Option<String>,
    /// green with every drive online, yellow while writable with some offline or healing, red without write quorum.
    pub health_status: Option<String>,
    /// Why health is not green.
    pub health_message: Option<String>,
    /// Ready servers out of all, such as 3/4.
    pub servers: Option<String>,
    /// The number of ready servers.
    pub available_replicas: Option<i32>,
    /// Drives that are online.
    pub drives_online: Option<i32>,
    /// Drives that are offline.
    pub drives_offline: Option<i32>,
    /// Drives that are being rebuilt.
    pub drives_healing: Option<i32>,
    /// The drives of an erasure set that a write needs.
    pub write_quorum: Option<i32>,
    /// Space, in bytes. It is rewritten only when it has moved noticeably.
    pub usage: Option<Usage>,
    /// Each pool.
    pub pools: Option<Vec<PoolStatus>>,
    /// The certificates in use.
    pub certificates: Option<CertificatesStatus>,
    /// The identity providers, audit targets and notification targets that the servers have.
    pub targets: Option<Vec<TargetStatus>>,
    /// A restart that waits for a maintenance window, or for approval under `restartPolicy: Manual`, or under any policy
    /// if it has a warning.
    pub pending_restart: Option<PendingRestart>,
    /// The heal that follows an outage: Waiting or Running. Absent when none is due.
    pub heal: Option<String>,
    /// How often all servers have been restarted together.
    pub revision: Option<i32>,
    /// Always v6.0.0, which tells MinIO's own operator that it has nothing to migrate.
    pub sync_version: Option<String>,
    /// Since when the tenant has not been ready.
    pub waiting_on_ready: Option<Time>,
    /// Users, policies and buckets.
    pub iam: Option<IamStatus>,
    /// Backups, and the restore.
    pub backup: Option<TenantBackupStatus>,
    /// Whether every declared user exists.
    pub provisioned_users: Option<bool>,
    /// Whether every declared bucket exists.
    pub provisioned_buckets: Option<bool>,
}

impl TenantStatus {
    /// The condition of a type.
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == kind)
    }

    /// What the IAM controller measured of the tiers, in the form of `usage.tiers`.
    pub fn tier_usage(&self) -> Option<Vec<TierUsage>> {
        let usage = |tier: &TierStatus| TierUsage {
            name: Some(tier.name.clone()),
            kind: Some(tier.kind.clone()),
            total_size: Some(tier.bytes),
        };
        Some(self.iam.as_ref()?.tier_usage.as_ref()?.iter().map(usage).collect())
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// Room for objects, after parity.
    pub capacity: Option<i64>,
    /// The size of all drives.
    pub raw_capacity: Option<i64>,
    /// The size of all objects, as of MinIO's last scan.
    pub usage: Option<i64>,
    /// Space used on all drives.
    pub raw_usage: Option<i64>,
    /// Space used in remote tiers.
    pub tiers: Option<Vec<TierUsage>>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TierUsage {
    /// The tier's name.
    #[serde(rename = "Name")]
    pub name: Option<String>,
    /// The tier's type.
    #[serde(rename = "Type")]
    pub kind: Option<String>,
    /// Bytes in the tier.
    #[serde(rename = "totalSize")]
    pub total_size: Option<i64>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PoolStatus {
    /// The pool's StatefulSet.
    pub ss_name: Option<String>,
    /// PoolNotCreated, PoolCreated, PoolInitialized or PoolDecommissioned.
    pub state: Option<String>,
    /// Whether the pool runs with no default security context.
    pub legacy_security_context: Option<bool>,
    /// The progress of draining the pool.
    pub decommission: Option<DecommissionStatus>,
    /// With autoGrow: the size of each volume now.
    pub volume_size: Option<String>,
    /// With autoGrow: in how many days the fullest drive is full, if it goes on filling as it has and does not grow.
    pub days_left: Option<i32>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DecommissionStatus {
    /// Draining, Complete, Failed or Canceled.
    pub state: Option<String>,
    /// Objects moved to other pools.
    pub objects_moved: Option<i64>,
    /// Objects that could not be moved.
    pub objects_failed: Option<i64>,
    /// Bytes moved to other pools.
    pub bytes_moved: Option<i64>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PendingRestart {
    /// Set annotation tenantry.dev/approve-restart to this to go ahead.
    pub id: Option<String>,
    /// Rolling replaces one pod at a time; Together replaces all at once.
    pub class: Option<String>,
    /// What would change.
    pub changes: Option<Vec<String>>,
    /// What the restart may cost, such as the objects that an earlier KMS encrypted.
    pub warning: Option<String>,
    /// When the maintenance window opens for which the restart waits.
    pub waits_until: Option<Time>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CertificatesStatus {
    /// Whether the operator obtains the serving certificate.
    pub auto_cert_enabled: Option<bool>,
    /// When the first of the serving certificates expires.
    pub not_after: Option<Time>,
    /// The certificates that you supplied.
    pub custom_certificates: Option<CustomCertificates>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CustomCertificates {
    /// Client certificates.
    pub client: Option<Vec<CertificateStatus>>,
    /// Serving certificates.
    pub minio: Option<Vec<CertificateStatus>>,
    /// Certificate authorities.
    #[serde(rename = "minioCAs")]
    pub minio_cas: Option<Vec<CertificateStatus>>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CertificateStatus {
    /// The certificate's Secret.
    pub cert_name: Option<String>,
    /// The names that it covers.
    pub domains: Option<Vec<String>>,
    /// When it expires.
    pub expiry: Option<String>,
    /// How long it has left.
    pub expires_in: Option<String>,
    /// Its serial number.
    pub serial_no: Option<String>,
}
