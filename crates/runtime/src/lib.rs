//! What both controllers share: the loop that runs them, and their ways to Kubernetes and to a Tenant's servers.

pub mod csr;
pub mod pages;
pub mod text;

mod context;
mod controller;
mod digest;
mod error;
mod events;
mod lease;
mod manager;
mod metrics;
mod minio_operator;
mod owner;
mod pruning;
mod record;
mod scope;
mod servers;
mod sources;
mod status;
mod triggers;
mod worker;

pub use context::{Context, Relay};
pub use controller::{Controller, Next, RETRY, backoff};
pub use digest::{digest, random_text};
pub use error::{Doing, Error};
pub use events::Severity;
pub use lease::{Elector, Leadership, LeadershipLost};
pub use manager::Manager;
pub use metrics::Metrics;
pub use minio_operator::{Deployments, Guarded, MinioOperator};
pub use owner::Owner;
pub use pruning::{Unpruned, unless_pruned};
pub use record::{Record, Stored};
pub use scope::{Scope, WatchTarget};
pub use servers::{Connection, Trust, is_ready};
pub use sources::Source;
