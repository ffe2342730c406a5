//! Stories that disturb the operator, a node or a CRD, and so run one at a time.

#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic, reason = "tests")]

mod iam;

mod cert_manager;
mod monitoring;
mod interruption;
mod nodes;
mod operator;
