use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::BucketSettings;
use crate::iam::{Access, BucketDeletionPolicy};

/// A BucketClaim's condition, which is present only while its bucket is at or over its quota.
pub const QUOTA_EXCEEDED: &str = "QuotaExceeded";

/// The bucket that a team asks for. A setting that is omitted takes the Tenant's default.
#[skip_serializing_none]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "tenantry.dev", version = "v1", kind = "BucketClaim", namespaced, schema = "disabled")]
#[kube(status = "BucketClaimStatus", derive = "Default", derive = "PartialEq")]
#[serde(rename_all = "camelCase")]
pub struct BucketClaimSpec {
    /// The Tenant. It may be omitted where exactly one Tenant admits this namespace, and is fixed once the claim is
    /// bound.
    pub tenant_ref: Option<TenantRef>,
    #[serde(flatten)]
    pub settings: BucketSettings,
    /// Binds one of the Tenant's own buckets, whose claimableBy lists this namespace. The Tenant keeps its settings, and
    /// the claim never deletes it.
    #[schemars(length(max = 63))]
    pub existing_bucket: Option<String>,
    /// The bucket's name, if the Tenant allows ChosenNames. Defaults to <namespace>-<name>-<hash>, and is fixed once the
    /// claim is bound.
    #[schemars(length(max = 63))]
    pub bucket_name: Option<String>,
    /// What deleting the claim does to the bucket: Retain, the default, keeps it; DeleteIfEmpty deletes it once it holds
    /// nothing; Delete, if the Tenant allows it, deletes it with all its objects after the Tenant's grace period.
    pub deletion_policy: Option<BucketDeletionPolicy>,
    /// The other namespaces whose BucketAccesses may name this claim.
    #[schemars(length(max = 100))]
    pub shared_with: Option<Vec<Share>>,
    /// Makes this Secret, with ReadWrite credentials for the bucket in the AWS format.
    #[schemars(length(max = 253))]
    pub secret_name: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TenantRef {
    /// Tenant, the default, or ExternalTenant.
    #[schemars(length(max = 63))]
    pub kind: Option<String>,
    /// The Tenant's namespace. Defaults to this object's.
    #[schemars(length(max = 63))]
    pub namespace: Option<String>,
    /// The Tenant's name.
    #[schemars(length(max = 253))]
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Share {
    /// The namespace's name.
    #[schemars(length(max = 63))]
    pub namespace: String,
    /// The most that a BucketAccess there may get. ReadWrite includes every other, and Write includes Append.
    pub access: Access,
}

/// What the operator last saw. Output only.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct BucketClaimStatus {
    /// The generation that was looked at.
    pub observed_generation: Option<i64>,
    /// Ready, with the cause and the remedy if it is false, and QuotaExceeded while the bucket is at or over its quota.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The Tenant that the claim is bound to.
    pub tenant_ref: Option<TenantRef>,
    /// The bucket that the claim is bound to.
    pub bucket_name: Option<String>,
    /// What the bucket held at MinIO's last scan.
    pub usage: Option<BucketUsage>,
    /// The quota that is in force.
    pub quota: Option<BucketQuota>,
    /// The credentials in the Secret that secretName names.
    pub credentials: Option<CredentialsStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct BucketUsage {
    /// The size of all objects and their versions.
    pub bytes: i64,
    /// How many objects there are.
    pub objects: i64,
    /// The bytes, rounded for people to read, such as 1.5Gi.
    pub size: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct BucketQuota {
    /// The most that the bucket may hold.
    pub bytes: i64,
    /// The bytes, rounded for people to read, such as 50Gi.
    pub size: String,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct CredentialsStatus {
    /// Counts the keys that the object has had, from 1.
    pub serial: u32,
    /// The Secret that holds the present key.
    pub secret_name: Option<String>,
    /// The ServiceAccount that gets sessions from STS, in place of a Secret.
    pub service_account_name: Option<String>,
    /// When the present key was made.
    pub created_at: Option<Time>,
    /// When the next key is due.
    pub next_rotation: Option<Time>,
    /// When the last of the earlier keys stops working. Absent if none works.
    pub overlap_ends: Option<Time>,
}
