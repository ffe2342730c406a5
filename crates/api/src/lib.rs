//! The Tenant API and the kinds beside it: types, derived names, validation and the CRDs. No I/O.

pub mod backup;
pub mod binding;
pub mod conditions;
pub mod crd;
pub mod duration;
pub mod erasure;
pub mod external;
pub mod iam;
pub mod installed;
pub mod limits;
pub mod names;
pub mod quantity;
pub mod self_service;
pub mod settings;
pub mod validate;

mod existing_claims;
mod fields;
mod invalid;
mod kes;
mod maintenance;
mod monitoring;
mod network;
mod network_policy;
mod pool;
mod rules;
mod spec;
mod status;
mod tenant;
mod tls;

pub use fields::{NameRef, StringMap, non_empty};
pub use kes::Kes;
pub use maintenance::{MaintenanceWindow, Weekday};
pub use monitoring::{Monitoring, ServiceMonitor};
pub use network::*;
pub use network_policy::NetworkPolicyOptions;
pub use pool::{AutoGrow, ClaimMetadata, ClaimTemplate, Pool, requested_size};
pub use spec::*;
pub use status::*;
pub use tenant::{Scheduler, Tenant};
pub use tls::{CertConfig, CertificateSecret, Issuer, IssuerRef};
