//! Pools and their volumes: which pools serve, restores, parity, claims, drains and heals.

mod auto_grow;
mod claims;
mod decommission;
mod existing;
mod healing;
mod ownership;
mod parity;
mod pools;
mod recovery;
mod restore;
mod unknown_claims;

pub use auto_grow::auto_grow;
pub use claims::maintain_claims;
pub use decommission::{drain_of, drain_pools, may_leave};
pub use existing::{check_existing_claims, wait_for_claims};
pub use healing::{Healing, heal};
pub use ownership::{set_owner, set_owners};
pub use parity::{PARITY, check_parity, fit_to_join};
pub use pools::{Pools, report_old_release, review_pools};
pub use recovery::{recall, recover, refuse_taken_names, returns, secrets_in_use};
pub use restore::await_restore;
pub use unknown_claims::refuse_others_claims;
