//! The tenant controller, which runs a Tenant's servers.
//!
//! A pass observes, validates, plans, applies and reports. Every decision is in `plan`, which does no I/O.

pub mod preview;
pub mod takeover;

mod apply;
mod claims;
mod controller;
mod drift;
mod environment;
mod healer;
mod json;
mod keys;
mod kinds;
mod layout;
mod observe;
mod observed;
mod options;
mod plan;
mod pods;
mod problem;
mod record;
mod render;
mod reporter;
mod signing;
mod simulation;
mod sources;
mod status;

pub use controller::{ClaimNamespaces, TenantController};
pub use observe::{may_need, watched_kinds};
pub use options::Options;
pub use signing::sweep_requests;
