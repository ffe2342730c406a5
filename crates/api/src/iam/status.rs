use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{ReplicationStatus, TierStatus};
use crate::self_service::SelfServiceStatus;

/// How much of what the Tenant declares inside MinIO is true.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IamStatus {
    /// Policies declared and in sync.
    pub policies: Option<Count>,
    /// Groups declared and in sync.
    pub groups: Option<Count>,
    /// Users declared and in sync.
    pub users: Option<Count>,
    /// Access keys declared and in sync.
    pub access_keys: Option<Count>,
    /// LDAP bindings declared and in sync.
    pub ldap_bindings: Option<Count>,
    /// Buckets declared and in sync.
    pub buckets: Option<Count>,
    /// Tiers declared and in sync.
    pub tiers: Option<Count>,
    /// Buckets whose replication is declared, and in sync.
    pub replication: Option<Count>,
    /// What each managed tier holds, and whether it works.
    pub tier_usage: Option<Vec<TierStatus>>,
    /// How each replication rule is doing. Of more than 200, those in trouble are listed first.
    pub replication_rules: Option<Vec<ReplicationStatus>>,
    /// Up to 50 buckets whose entries were removed, and whose objects are still to be deleted, the earliest first.
    pub bucket_deletions: Option<Vec<BucketDeletion>>,
    /// The BucketClaims and BucketAccesses that teams have made for this Tenant.
    pub self_service: Option<SelfServiceStatus>,
    /// How many items are pending, including those that the list leaves out.
    pub pending_count: Option<i32>,
    /// Up to 50 items that are not as declared, or not yet removed.
    pub pending: Option<Vec<ItemNote>>,
    /// Up to 50 items that are as declared but deserve a look.
    pub warnings: Option<Vec<ItemNote>>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct BucketDeletion {
    /// The bucket's name.
    pub bucket: String,
    /// When its grace period ends.
    pub delete_at: Option<Time>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Count {
    /// Entries in the spec.
    pub declared: i32,
    /// Entries that were read back from MinIO as declared.
    pub synced: i32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ItemNote {
    /// Policy, Group, User, AccessKey, LDAPBinding, Bucket, Tier or Replication.
    pub kind: String,
    /// The entry's name. For a user or an access key, that is the name of its Secret; for replication, its bucket's.
    pub name: String,
    /// A fixed word for the cause.
    pub reason: String,
    /// The cause and its remedy.
    pub message: String,
}
