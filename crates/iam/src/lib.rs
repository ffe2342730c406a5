//! The IAM controller, which keeps a Tenant's policies, users and buckets true.
//!
//! [`IamController`] reads Kubernetes and reports to it. In between, [`sync`] takes the Tenant's entries through
//! `validate`, and then each kind of item through `observe`, `plan` and `apply`. `validate` and `plan` make every
//! decision, and do no I/O.

pub mod preview;

mod apply;
mod buckets;
mod concurrent;
mod controller;
mod declarations;
mod dn;
mod explain;
#[cfg(test)]
mod fixtures;
mod formats;
mod gauges;
mod generate;
mod inherited;
mod item;
mod observe;
mod pass;
mod plan;
mod policy;
mod record;
mod report;
mod schedule;
mod server;
mod sources;
mod takeover;
mod validate;

pub use controller::IamController;
pub use declarations::Declarations;
pub use gauges::Gauges;
pub use inherited::Difference;
pub use item::{Kind, Problem, Reason};
pub use pass::{Inputs, Interrupted, Store, sync};
pub use policy::{Document, Scope};
pub use record::Record;
pub use report::{Change, Event, Outcome, Report, Verb};
pub use schedule::Depth;
pub use sources::Sources;
pub use takeover::{differing_users, differing_users_in};
