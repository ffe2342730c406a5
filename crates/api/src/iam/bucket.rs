use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{PolicyDocument, ReplicationRule};

/// A bucket. A setting that is omitted is left as it is in MinIO; one that is empty is cleared.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Bucket {
    /// The bucket's name: 3 to 63 lower-case letters, digits, dots and hyphens.
    #[serde(default)]
    pub name: String,
    /// Has no effect: MinIO keeps every bucket in the one region that its servers are configured with.
    pub region: Option<String>,
    /// Creates the bucket with object lock, which also turns versioning on. It cannot be changed afterwards.
    pub object_lock: Option<bool>,
    /// Whether objects keep their earlier versions.
    pub versioning: Option<Versioning>,
    /// The most that the bucket may hold, such as 100Gi. 0 removes the limit.
    pub quota: Option<Quantity>,
    /// How long new objects are protected from deletion by default. Needs objectLock.
    pub retention: Option<Retention>,
    /// The bucket has exactly these lifecycle rules.
    #[schemars(length(max = 1000))]
    pub lifecycle: Option<Vec<LifecycleRule>>,
    /// The bucket has exactly these tags.
    #[schemars(extend("maxProperties" = 50))]
    pub tags: Option<BTreeMap<String, String>>,
    /// What anyone may do without credentials: None, or Download to list and read every object. A new bucket is
    /// private. Cannot be combined with policy.
    pub anonymous: Option<Anonymous>,
    /// A bucket policy document, as an object or as a string of JSON. Cannot be combined with anonymous.
    pub policy: Option<PolicyDocument>,
    /// How new objects are encrypted by default. Needs a KMS.
    pub encryption: Option<Encryption>,
    /// The bucket sends exactly these notifications.
    #[schemars(length(max = 100))]
    pub notifications: Option<Vec<Notification>>,
    /// The bucket has exactly these replication rules. Needs versioning.
    #[schemars(length(max = 20))]
    pub replication: Option<Vec<ReplicationRule>>,
    /// What removing this entry does to the bucket: Retain, the default, keeps it; DeleteIfEmpty deletes it once it
    /// holds nothing; Delete deletes it with all its objects, after iam.deletionGracePeriod.
    pub deletion_policy: Option<BucketDeletionPolicy>,
    /// The namespaces whose BucketClaims may bind this bucket, by existingBucket. selfService must admit them too.
    #[schemars(length(max = 100))]
    pub claimable_by: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum BucketDeletionPolicy {
    #[default]
    Retain,
    DeleteIfEmpty,
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Versioning {
    Enabled,
    Suspended,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Anonymous {
    None,
    Download,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Retention {
    /// Governance can be bypassed by users with the right to. Compliance can be bypassed by nobody.
    pub mode: Option<RetentionMode>,
    /// Days from an object's creation.
    #[schemars(range(min = 1, max = 36500))]
    pub days: Option<i32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RetentionMode {
    Governance,
    Compliance,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LifecycleRule {
    /// Names the rule within its bucket. Defaults to rule-N, by position.
    pub id: Option<String>,
    /// Limits the rule to objects whose names start with this text.
    pub prefix: Option<String>,
    /// Limits the rule to objects that have all these tags.
    #[schemars(extend("maxProperties" = 10))]
    pub tags: Option<BTreeMap<String, String>>,
    /// Deletes an object this many days after its creation, up to 106750. Omit it to keep objects for ever.
    #[schemars(range(min = 1, max = 2147483647))]
    pub expire_days: Option<i32>,
    /// Deletes a version this many days after a newer one replaced it, up to 106750.
    #[schemars(range(min = 1, max = 2147483647))]
    pub noncurrent_expire_days: Option<i32>,
    /// Removes a delete marker once no version is left behind it. Cannot be combined with expireDays or tags.
    pub expire_delete_markers: Option<bool>,
    /// Moves objects to a remote tier.
    pub transition: Option<Transition>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Transition {
    /// Days from an object's creation, up to 106750.
    #[schemars(range(min = 0, max = 2147483647))]
    pub days: i32,
    /// The name of a tier, declared or made by hand. The transition waits for a declared one.
    pub tier: String,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Encryption {
    /// AES256 uses the KMS's default key; aws:kms uses keyId.
    pub algorithm: Option<EncryptionAlgorithm>,
    /// The name of a key in the KMS, for aws:kms.
    pub key_id: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum EncryptionAlgorithm {
    #[serde(rename = "AES256")]
    Aes256,
    #[serde(rename = "aws:kms")]
    Kms,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Notification {
    /// The name of one of the servers' notification targets.
    pub target: Option<String>,
    /// A target's ARN, such as arn:minio:sqs::hook:webhook, in place of its name.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub arn: String,
    /// The events to send, such as s3:ObjectCreated:*.
    #[schemars(length(max = 50))]
    pub events: Vec<String>,
    /// Limits the notification to objects whose names start with this text.
    pub prefix: Option<String>,
    /// Limits the notification to objects whose names end with this text.
    pub suffix: Option<String>,
}
