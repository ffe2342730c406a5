//! The tenant controller, which runs a Tenant's servers.
//!
//! A pass observes, validates, plans, applies and reports. Every decision is in `plan`, which does no I/O.

pub mod preview;
pub mod takeover;

mod apply;
mod controller;
mod environment;
mod healer;
mod kinds;
mod observe;
mod options;
mod plan;
mod pods;
mod problem;
mod record;
mod render;
mod signing;
mod status;

pub use controller::TenantController;
pub use kinds::watched_kinds;
pub use options::Options;
pub use signing::sweep_requests;
