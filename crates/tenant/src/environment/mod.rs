//! The servers' environment, gathered from the spec and its Secrets.

mod config_env;
pub mod kms;
pub mod root;
pub mod sidecar;
mod variables;

pub use config_env::{skipped_lines, was_misread};
pub use variables::{is_copied, is_shared, means_the_same, require_root_access, resolve, uses_own_kes};
