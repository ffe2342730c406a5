//! Decides what to revoke before an item is converged, or while its entry is pending. No step here grants anything.
//!
//! An edit reaches MinIO as several writes, and some may have to wait. After these steps, no order of those writes, and
//! no part of them, lets a credential do what neither the old spec nor the new one allows.

mod bucket;
mod holder;
mod key;

pub use bucket::{close, remove_undeclared_rules};
pub use holder::{AccessChanges, GroupChange, PolicyChange, PolicyState, Rights};
pub use key::{KeyEntry, Limit, restrict_key};
