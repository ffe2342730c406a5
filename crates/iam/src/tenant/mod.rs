//! A Tenant's own lists, as a source of declarations, and the controller that runs for each Tenant.

mod controller;
pub mod declarations;
mod gauges;
pub mod generate;
pub mod rotation;
mod schedule;
mod store;
mod takeover;

pub use controller::IamController;
pub use gauges::Gauges;
pub use takeover::{differing_users, differing_users_in, note_takeover};
