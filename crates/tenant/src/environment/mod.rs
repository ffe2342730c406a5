//! The servers' environment, gathered from the spec and its Secrets.

pub mod built_in_kms;
mod config_env;
pub mod kms;
pub mod known;
pub mod root;
pub mod sidecar;
pub mod targets;
pub mod typed;
mod variables;

pub use config_env::{skipped_lines, was_misread};
pub use variables::{
    AUTHORITIES, DNS_CACHE_TTL, is_copied, is_shared, means_the_same, require_root_access, resolve, uses_own_kes,
};
