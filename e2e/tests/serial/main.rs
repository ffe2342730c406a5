//! Stories that disturb the operator, a node or a CRD, and so run one at a time.

#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic, reason = "tests")]

mod cert_manager;
mod iam;
mod install;
mod interruption;
mod leader;
mod monitoring;
mod nodes;
mod operator;
mod predecessor;
mod scope;
