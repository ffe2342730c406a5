//! Takes over a tenant that MinIO's operator built, with no pod restarted.
//!
//! One pass finds the settings that the servers run, records them as in force, and annotates the pods as running them.
//! From then on the usual stages run, and each object is adopted when one of them first asks for it.

mod begin;
mod finish;
mod found;
mod survey;

pub(super) use begin::begin;
pub(super) use finish::finish;
pub use survey::{Findings, access, findings};
