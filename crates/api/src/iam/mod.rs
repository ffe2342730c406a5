//! What a Tenant declares inside MinIO: policies, groups, users, keys, LDAP bindings, buckets and tiers.
//!
//! The schema checks shapes and sizes only. Whatever else can be wrong with an entry is found by the controller, so
//! that it fails that entry and not the whole Tenant.

mod access;
mod bucket;
mod sites;
mod status;

pub use access::*;
pub use bucket::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
pub use sites::*;
pub use status::*;

/// The longest that each of a Tenant's lists of policies, groups, users, LDAP bindings and buckets may be.
pub const MAX_ITEMS: u32 = 2000;
/// The most access keys that a Tenant's users may declare between them.
pub const MAX_ACCESS_KEYS: usize = 5000;

/// How policies, users and buckets are kept in step with MinIO.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IamOptions {
    /// How often MinIO is checked for changes made by hand, such as 45s, 5m or 1h30m. Defaults to 30s. Edits to the
    /// Tenant and its Secrets take effect at once, whatever this says.
    #[schemars(length(max = 20), pattern(r"^([0-9]{1,4}h)?([0-9]{1,5}m)?([0-9]{1,6}s)?$"))]
    pub sync_interval: Option<String>,
    /// How long a bucket that holds objects stays after its entry was removed under deletionPolicy Delete, such as 1h or
    /// 0s. Defaults to 24h. Declaring the bucket again in that time keeps it.
    #[schemars(length(max = 20), pattern(crate::duration::PATTERN))]
    pub deletion_grace_period: Option<String>,
}
