//! Stories that disturb the operator, a node, a CRD or the API server, and so run one at a time.

#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic, reason = "tests")]

mod cert_manager;
mod iam;
mod install;
mod leader;
mod monitoring;
mod nodes;
mod operator;
mod outages;
mod predecessor;
mod pruning;
mod scope;
mod self_service;
mod sts;
