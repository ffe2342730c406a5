//! BucketClaims and BucketAccesses, as a source of declarations.
//!
//! [`SelfService`] watches both kinds for the whole operator, and puts each object that changes into the queue of its
//! Tenant. That Tenant's [`TenantClaims`] gives each one a `job`, which is a small pass over that object's own items.

mod cache;
pub mod grants;
mod job;
pub mod limits;
mod metrics;
mod object;
mod parts;
mod queue;
mod record;
pub mod route;
mod service;
mod shared;
mod status;
mod tenant;
mod terms;
mod unserved;
pub mod validate;
mod watch;

pub use object::{Key, ObjectKind};
pub use record::{ObjectRecord, Records};
pub use status::over_quota;
pub use tenant::{TenantClaims, stored_records, taken};
pub use watch::SelfService;
