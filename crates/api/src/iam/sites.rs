use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{DeletionPolicy, SecretKeys};

/// Remote storage that lifecycle rules move objects to. They stay readable through this Tenant. Once a tier exists,
/// only its credentials can change.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Tier {
    /// The name that a lifecycle rule's transition uses: capital letters, digits, hyphens, underscores and dots.
    pub name: String,
    /// S3 for any S3 service, MinIO for another MinIO, or GCS for Google Cloud Storage.
    #[serde(rename = "type")]
    pub kind: TierType,
    /// The service's URL, such as https://s3.eu-west-1.amazonaws.com. Required, but for GCS, which takes none.
    pub endpoint: Option<String>,
    /// The remote bucket, which must exist.
    pub bucket: String,
    /// The folder in that bucket that the tier uses. No name there may start with it yet; if omitted, the bucket must be
    /// empty.
    pub prefix: Option<String>,
    /// The remote bucket's region. By default MinIO asks the service.
    pub region: Option<String>,
    /// The storage class of the remote objects, for S3 and GCS. It must allow reads without a restore.
    pub storage_class: Option<String>,
    /// The Secret with which MinIO signs in there.
    pub credentials: RemoteCredentials,
    /// What removing this entry does to the tier. Defaults to Delete, which waits until it holds no object, or to Retain
    /// if the tier existed before.
    pub deletion_policy: Option<DeletionPolicy>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum TierType {
    #[default]
    S3,
    #[serde(rename = "MinIO")]
    Minio,
    #[serde(rename = "GCS")]
    Gcs,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RemoteCredentials {
    /// The name of a Secret in the Tenant's namespace, which is read as a user's is. For GCS it holds a service
    /// account's key, as credentials.json or as its only entry.
    pub name: String,
    /// Which keys of the Secret hold the access key and secret key, where it uses unusual names.
    pub keys: Option<SecretKeys>,
}

/// Copies a bucket's objects to a bucket of another MinIO, as they are written.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReplicationRule {
    /// Names the rule within its bucket. Defaults to rule-N, by position.
    pub id: Option<String>,
    /// The other MinIO's URL, such as https://dr.example.com, or another Tenant's status.endpoint.
    pub endpoint: String,
    /// The bucket there, which must exist and have versioning.
    pub bucket: String,
    /// The Secret with which MinIO signs in there.
    pub credentials: RemoteCredentials,
    /// Limits the rule to objects whose names start with this text.
    pub prefix: Option<String>,
    /// Deleting an object hides it at the target too, where its versions stay. Defaults to false. MinIO makes up for
    /// deletions that it could not send only if versionDeletes is true as well.
    pub deletes: Option<bool>,
    /// Deleting a version destroys it at the target too. Defaults to false.
    pub version_deletes: Option<bool>,
    /// Objects that are older than the rule are copied too. Defaults to true.
    pub existing_objects: Option<bool>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TierStatus {
    /// The tier's name.
    pub name: String,
    /// s3, minio or gcs.
    #[serde(rename = "type")]
    pub kind: String,
    /// Bytes in the tier, as of MinIO's last scan. Rewritten only when it has moved noticeably.
    pub bytes: i64,
    /// Object versions in the tier, likewise.
    pub versions: i64,
    /// Whether MinIO could write, read and delete an object there when it last tried.
    pub reachable: Option<bool>,
    /// Why it could not.
    pub message: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ReplicationStatus {
    /// The bucket that is replicated.
    pub bucket: String,
    /// The rule's id.
    pub id: String,
    /// Whether the target answers MinIO's health check. Absent until MinIO has had something to send.
    pub reachable: Option<bool>,
    /// Versions and deletions that failed to replicate, or have waited for over a minute, and are still to be sent.
    /// Rewritten only when it has moved noticeably.
    pub backlog: i64,
    /// Present if the count was cut short, so that the backlog may be larger.
    pub backlog_is_partial: Option<bool>,
    /// Versions that failed to reach the rule's target in the last hour, even if they have arrived since.
    pub failures: i64,
}
