//! Decides what to do about an item, from what the Tenant wants, what MinIO holds and what the record says. No I/O.

mod binding;
mod bucket;
mod group;
mod item;
mod key;
mod policy;
mod removal;
mod replication;
pub mod revocation;
mod step;
mod tier;
mod user;

pub use binding::Mapping;

pub use item::{Item, Plan, References, Situation};
pub use key::{StoredKey, limiting};
pub use policy::StoredPolicy;
pub use removal::{Dropped, NameClaim, Removal, RemovalContext, claims, dropped};
pub use replication::StoredReplication;
pub use step::Step;
pub use user::StoredUser;
