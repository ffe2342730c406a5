//! What both controllers share: the loop that runs them, and their ways to Kubernetes and to a Tenant's servers.

mod context;
mod digest;
mod error;
mod events;
mod fleet;
mod metrics;
mod record;
mod servers;
mod sources;
mod status;
mod triggers;
mod worker;

pub use context::Context;
pub use digest::{digest, random_text};
pub use error::{Doing, Error};
pub use events::Severity;
pub use fleet::Fleet;
pub use metrics::Metrics;
pub use record::{Record, Stored};
pub use servers::{Connection, Relay, Trust, is_ready};
pub use sources::Source;
pub use status::Owner;
pub use worker::{Controller, Next};
