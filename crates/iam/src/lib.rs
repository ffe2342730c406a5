//! The IAM controller, which keeps policies, users and buckets true.
//!
//! [`sync`] takes one source's [`Declarations`] through `validate`, and then each kind of item through `observe`, `plan`
//! and `apply`. `validate` and `plan` make every decision, and do no I/O. There are two sources, which read Kubernetes
//! and report to it: `tenant` has a Tenant's own lists, and `claims` has the objects of teams. An ExternalTenant
//! is served as a Tenant is, once `external` has reached its server.

pub mod external;
pub mod preview;
pub mod restore;

mod apply;
mod buckets;
mod claims;
mod concurrent;
mod declarations;
mod dn;
mod explain;
#[cfg(test)]
mod fixtures;
mod formats;
mod inherited;
mod item;
mod observe;
mod own_account;
mod pass;
mod plan;
mod policy;
mod record;
mod report;
mod rotation;
mod server;
mod sources;
mod tenant;
mod validate;

pub use claims::SelfService;
pub use declarations::Declarations;
pub use inherited::Difference;
pub use item::{Kind, Problem, Reason};
pub use own_account::OwnAccount;
pub use pass::{Depth, Inputs, Interrupted, Store, await_iam, dry_run::dry_run, sync};
pub use policy::{Document, Scope};
pub use record::Record;
pub use report::{Change, Event, Outcome, Report, Verb};
pub use sources::Sources;
pub use tenant::{Gauges, IamController, differing_users, differing_users_in};
pub use validate::account_credentials;
