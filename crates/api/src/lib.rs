//! The `minio.min.io/v2` Tenant API: types, derived names, validation and the CRD. No I/O.

pub mod binding;
pub mod conditions;
pub mod crd;
pub mod duration;
pub mod erasure;
pub mod iam;
pub mod installed;
pub mod limits;
pub mod names;
pub mod quantity;
pub mod validate;

mod kes;
mod monitoring;
mod network;
mod pool;
mod rules;
mod spec;
mod status;
mod tenant;
mod tls;

pub use kes::Kes;
pub use monitoring::{Monitoring, ServiceMonitor};
pub use network::*;
pub use pool::{ClaimMetadata, ClaimTemplate, Pool, requested_size};
pub use spec::*;
pub use status::*;
pub use tenant::{Scheduler, Tenant};
pub use tls::{CertConfig, CertificateSecret, Issuer, IssuerRef};

/// Labels, annotations or a node selector.
pub type StringMap = std::collections::BTreeMap<String, String>;

/// Manifests write `""` for "not set" as often as they leave a field out.
pub fn non_empty(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}
