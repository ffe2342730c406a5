//! What both controllers share: the loop that runs them, and their ways to Kubernetes and to a Tenant's servers.

pub mod csr;
pub mod pages;
pub mod text;
pub mod triggers;

mod changes;
mod context;
mod controller;
mod digest;
mod error;
mod events;
mod external;
mod lease;
mod manager;
mod metrics;
mod minio_operator;
mod owner;
mod pruning;
mod record;
mod restore;
mod scope;
mod servers;
mod sources;
mod status;
mod worker;

pub use changes::Changed;
pub use context::{Context, Relay, Task};
pub use controller::{Controller, Next, RETRY, backoff};
pub use digest::{digest, random_bytes, random_text};
pub use error::{Doing, Error};
pub use events::{Severity, record_event};
pub use lease::{Elector, Leadership, LeadershipLost};
pub use manager::{Listener, Manager, TENANT_KINDS};
pub use metrics::Metrics;
pub use minio_operator::{Deployments, Guarded, MinioOperator};
pub use owner::Owner;
pub use pruning::{Unpruned, unless_pruned};
pub use record::{KEY as RECORD_KEY, RECORD_PART, Record, Stored, decode as decode_record, encode as encode_record};
pub use restore::{RestoreRecord, RestoreStep};
pub use scope::{Scope, WatchTarget};
pub use servers::{Connection, Trust, is_ready};
pub use sources::{Kind as SourceKind, Source};
