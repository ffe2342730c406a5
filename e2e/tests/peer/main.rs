//! Stories with MinIO's own operator and KES, whose images and manifest `PEER` names. They run one at a time.

#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic, reason = "tests")]

mod kes;
mod operators;
mod pods;
mod takeover;
