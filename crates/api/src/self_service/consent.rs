//! What a Tenant's administrator lets other namespaces do.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::{api::resource::Quantity, apis::meta::v1::LabelSelector};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::iam::{Anonymous, Bucket, Count, Encryption, LifecycleRule, Notification, Retention, Versioning};

/// Which namespaces may claim buckets, and on what terms.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SelfService {
    /// The namespaces that may claim, by their labels. {} means every namespace.
    pub namespace_selector: LabelSelector,
    /// The most that each namespace may have. A limit refuses the newest claim, and takes nothing away.
    pub limits: Option<NamespaceLimits>,
    /// The settings of a bucket whose claim omits them. They need no entry in allow.
    pub defaults: Option<BucketSettings>,
    /// What claims may ask for beyond the ordinary. None by default.
    #[schemars(length(max = 20))]
    pub allow: Option<Vec<Permission>>,
}

impl SelfService {
    /// Whether claims may ask for this.
    pub fn allows(&self, permission: Permission) -> bool {
        self.allow.iter().flatten().any(|it| *it == permission)
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NamespaceLimits {
    /// How many buckets, including retained ones that hold data.
    pub buckets: Option<u32>,
    /// The sum of those buckets' quotas, such as 500Gi. With this limit, every bucket needs a quota.
    pub quota: Option<Quantity>,
    /// How many BucketAccesses, including the claims that have a secretName.
    pub accesses: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Permission {
    /// A claim may have deletionPolicy Delete.
    Delete,
    /// A claim may make its bucket public.
    Anonymous,
    /// A claim may ask for object lock and retention.
    ObjectLock,
    /// A claim may send notifications to the servers' targets.
    Notifications,
    /// A claim may choose its bucketName.
    ChosenNames,
}

/// The settings of a claimed bucket.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BucketSettings {
    /// Has no effect: MinIO keeps every bucket in the one region that its servers are configured with.
    pub region: Option<String>,
    /// Creates the bucket with object lock, which also turns versioning on. It cannot be changed afterwards.
    pub object_lock: Option<bool>,
    /// Whether objects keep their earlier versions.
    pub versioning: Option<Versioning>,
    /// The most that the bucket may hold, such as 100Gi. 0 means no limit.
    pub quota: Option<Quantity>,
    /// How long new objects are protected from deletion by default. Needs objectLock.
    pub retention: Option<Retention>,
    /// The bucket has exactly these lifecycle rules.
    #[schemars(length(max = 1000))]
    pub lifecycle: Option<Vec<LifecycleRule>>,
    /// The bucket has these tags, and two that name its claim.
    #[schemars(extend("maxProperties" = 47))]
    pub tags: Option<BTreeMap<String, String>>,
    /// What anyone may do without credentials: None, or Download to list and read every object.
    pub anonymous: Option<Anonymous>,
    /// How new objects are encrypted by default. Needs a KMS.
    pub encryption: Option<Encryption>,
    /// The bucket sends exactly these notifications.
    #[schemars(length(max = 100))]
    pub notifications: Option<Vec<Notification>>,
}

impl BucketSettings {
    /// A Tenant's entry with these settings, and with `defaults` for those that are omitted.
    pub fn entry(&self, name: &str, defaults: &Self) -> Bucket {
        let (own, defaults) = (self.clone(), defaults.clone());
        Bucket {
            name: name.into(),
            region: own.region.or(defaults.region),
            object_lock: own.object_lock.or(defaults.object_lock),
            versioning: own.versioning.or(defaults.versioning),
            quota: own.quota.or(defaults.quota),
            retention: own.retention.or(defaults.retention),
            lifecycle: own.lifecycle.or(defaults.lifecycle),
            tags: own.tags.or(defaults.tags),
            anonymous: own.anonymous.or(defaults.anonymous),
            encryption: own.encryption.or(defaults.encryption),
            notifications: own.notifications.or(defaults.notifications),
            ..Bucket::default()
        }
    }
}

/// How the objects that teams have made for a Tenant are doing. They never affect its conditions.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SelfServiceStatus {
    /// BucketClaims for this Tenant, and how many are Ready.
    pub claims: Count,
    /// BucketAccesses for this Tenant, and how many are Ready.
    pub accesses: Count,
    /// How many buckets still hold data after their claim was deleted.
    pub retained_buckets: i32,
    /// Why no claim is served at present.
    pub message: Option<String>,
}
