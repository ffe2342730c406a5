//! The `tenantry.dev` API, by which teams get buckets and credentials in their own namespaces.

mod access;
mod claim;
mod consent;
pub mod crds;
pub mod names;

pub use access::*;
pub use claim::*;
pub use consent::*;

/// The most JSON that the spec of a BucketClaim or a BucketAccess may be. The operator holds each one in memory.
pub const MAX_SPEC_BYTES: usize = 16 << 10;
