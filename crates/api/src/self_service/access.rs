use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{CredentialsStatus, TenantRef};
use crate::iam::{Access, Rotation};

/// The most buckets that one BucketAccess may name.
pub const MAX_BUCKETS: usize = 20;

/// Credentials for claimed buckets, and how the application gets them.
#[skip_serializing_none]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "tenantry.dev", version = "v1", kind = "BucketAccess", namespaced, schema = "disabled")]
#[kube(plural = "bucketaccesses", status = "BucketAccessStatus", derive = "Default", derive = "PartialEq")]
#[serde(rename_all = "camelCase")]
pub struct BucketAccessSpec {
    /// The claims whose buckets the credentials reach, all on one Tenant. A format that names one bucket names the first.
    #[schemars(length(min = 1, max = MAX_BUCKETS))]
    pub buckets: Vec<ClaimGrant>,
    /// The Secret to make. Defaults to this object's name.
    #[schemars(length(max = 253))]
    pub secret_name: Option<String>,
    /// Which keys the Secret has. Defaults to AWS.
    pub format: Option<Format>,
    /// Further keys of the Secret. In each text, ${endpoint}, ${host}, ${port}, ${region}, ${bucket}, ${accessKey} and
    /// ${secretKey} are replaced, and $$ stands for $.
    #[schemars(extend("maxProperties" = 20))]
    pub template: Option<BTreeMap<String, String>>,
    /// When the key is replaced, and how long the old one goes on working.
    pub rotation: Option<Rotation>,
    /// Makes no Secret, and lets this ServiceAccount of the same namespace get the rights through STS.
    #[schemars(length(max = 253))]
    pub service_account_name: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClaimGrant {
    /// The BucketClaim's name.
    #[schemars(length(max = 253))]
    pub claim: String,
    /// The claim's namespace. Defaults to this object's. A claim elsewhere must list this one under sharedWith.
    #[schemars(length(max = 63))]
    pub namespace: Option<String>,
    /// Read lists and downloads. Write uploads, overwrites and deletes, versions too. ReadWrite does both. Append uploads
    /// and destroys nothing, which needs a bucket with versioning.
    pub access: Access,
    /// Limits the grant to objects whose names start with this text. End it with a slash to mean a folder.
    #[schemars(length(max = 256))]
    pub prefix: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Format {
    /// The AWS_* variables, BUCKET_NAME and ca.crt.
    #[default]
    #[serde(rename = "AWS")]
    Aws,
    /// The Secret and the ConfigMap that charts written for Rook read.
    ObjectBucketClaim,
    /// What Loki reads.
    Loki,
    /// What Thanos reads.
    Thanos,
    /// What Velero reads.
    Velero,
}

/// What the operator last saw. Output only.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct BucketAccessStatus {
    /// The generation that was looked at.
    pub observed_generation: Option<i64>,
    /// Ready, with the cause and the remedy if it is false.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The Tenant that the credentials are for.
    pub tenant_ref: Option<TenantRef>,
    /// The buckets that the credentials reach at present.
    pub bucket_names: Option<Vec<String>>,
    /// The credentials that are in use.
    pub credentials: Option<CredentialsStatus>,
}
