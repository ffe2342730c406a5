use k8s_openapi::api::core::v1::{ResourceRequirements, Toleration};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{NameRef, StringMap, duration};

/// Where a Tenant's backups go, when they are made, and how long they are kept.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BackupOptions {
    /// When backups are made, in the five fields of cron. Without it, only a Backup that you create starts one.
    #[schemars(length(max = 128))]
    pub schedule: Option<String>,
    /// The schedule's time zone, such as Europe/Berlin. Defaults to UTC.
    #[schemars(length(max = 64))]
    pub time_zone: Option<String>,
    /// Where the backups go. No other Tenant may use the same prefix.
    pub target: BackupTarget,
    /// A Secret whose key `passphrase` encrypts the credentials in each backup. Keep a copy outside the cluster.
    pub encryption_secret: NameRef,
    /// Which backups stay. Without it, all do.
    pub retention: Option<Retention>,
    /// The buckets whose objects are backed up. `*` stands for any text. Defaults to all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), inner(length(max = 63)))]
    pub include_buckets: Vec<String>,
    /// The buckets that are left out. `*` stands for any text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), inner(length(max = 63)))]
    pub exclude_buckets: Vec<String>,
    /// How the Job runs.
    pub job: Option<JobOptions>,
}

/// A folder in a bucket of any S3 service.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BackupTarget {
    /// The service's URL, such as https://s3.eu-west-1.amazonaws.com.
    #[schemars(length(max = 300))]
    pub endpoint: String,
    /// The bucket, which must exist.
    #[schemars(length(max = 63))]
    pub bucket: String,
    /// The folder in that bucket. Defaults to the whole bucket.
    #[schemars(length(max = 256))]
    pub prefix: Option<String>,
    /// The bucket's region. Defaults to us-east-1.
    #[schemars(length(max = 64))]
    pub region: Option<String>,
    /// A Secret with the access key and the secret key, under the names that a user's Secret may have.
    pub credentials_secret: NameRef,
    /// A Secret whose key `ca.crt` takes the place of the public certificate authorities.
    pub ca_secret: Option<NameRef>,
}

/// A backup stays while either rule keeps it. The latest complete one always stays.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Retention {
    /// How many backups stay.
    #[schemars(range(min = 1, max = 10_000))]
    pub count: Option<u32>,
    /// How long a backup stays, such as 720h.
    #[schemars(length(max = 20), pattern(duration::PATTERN))]
    pub age: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct JobOptions {
    /// An image with rclone on its PATH. Defaults to the operator's --mover-image.
    pub image: Option<String>,
    /// The container's requests and limits. Defaults to requests of 100m and 1Gi, with no limit.
    pub resources: Option<ResourceRequirements>,
    /// Labels that a node must have.
    pub node_selector: StringMap,
    /// The pod's tolerations.
    pub tolerations: Vec<Toleration>,
}

/// The backup that fills a new Tenant.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RestoreFrom {
    /// Where the backups are. Nothing is written there.
    pub target: BackupTarget,
    /// A Secret whose key `passphrase` is the one that the backup was made with.
    pub encryption_secret: NameRef,
    /// The backup's name or ID. Defaults to the latest.
    #[schemars(length(max = 300))]
    pub backup: Option<String>,
    /// How the Jobs run.
    pub job: Option<JobOptions>,
}
