//! Certificates: where they come from, and how they reach the servers and KES.

mod cert_manager;
mod certificates;
mod cluster_signer;
mod copy;
mod gather;
mod hosts;
mod internal_ca;
mod issuance;
mod kes;
mod order;
mod sftp;
mod sources;

pub use certificates::{Certificates, OWN};
pub use copy::{CertificatesCopy, next_copy, pods_serving_another};
pub use gather::gather;
pub use kes::depends_on_kes;
pub use sources::{inherited_authorities, read_authorities};
