use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// A Tenant's backups, and its restore.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct TenantBackupStatus {
    /// The latest backup that is complete.
    pub last_success: Option<Success>,
    /// The latest backup that failed, unless a later one is complete.
    pub last_failure: Option<Failure>,
    /// Since when the Tenant has had a schedule.
    pub scheduled_since: Option<Time>,
    /// When the schedule last made a Backup.
    pub last_schedule_time: Option<Time>,
    /// When it makes the next.
    pub next_schedule_time: Option<Time>,
    /// When the backups count as late, unless one completes before.
    pub late_time: Option<Time>,
    /// How far `restoreFrom` has come.
    pub restore: Option<RestoreStatus>,
    /// The image from which Jobs take Tenantry's program.
    pub job_image: Option<String>,
    /// The default image in which they run.
    pub mover_image: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Success {
    /// The Backup's name.
    pub name: String,
    /// When it ended.
    pub time: Option<Time>,
    /// How many objects it holds.
    pub objects: i64,
    /// Their size.
    pub bytes: i64,
    /// What the Tenant has and the backup lacks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Failure {
    /// The Backup's name.
    pub name: String,
    /// When it ended.
    pub time: Option<Time>,
    /// The reason of its condition.
    pub reason: String,
    /// The cause and the remedy.
    pub message: String,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RestoreStatus {
    /// The ID of the backup.
    pub backup: Option<String>,
    /// How far the copy has come.
    pub progress: Option<Progress>,
    /// How many objects were restored.
    pub objects: Option<i64>,
    /// Their size.
    pub bytes: Option<i64>,
    /// What could not be brought back.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// How much of what a run has to copy it has copied.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Progress {
    /// Listing, Copying, Verifying or Pruning.
    pub step: String,
    /// The objects that are to be copied, as far as they have been listed.
    pub objects_to_copy: i64,
    /// Their size.
    pub bytes_to_copy: i64,
    /// The objects that have been copied.
    pub objects_copied: i64,
    /// Their size.
    pub bytes_copied: i64,
}
