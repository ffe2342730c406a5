//! Stories whose operator is a process of the test's own, behind a proxy that sees each of its writes.
//!
//! They run inside the local cluster, while the installed operator is stopped.

#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic, reason = "tests")]

mod claims;
mod crashes;
mod edits;
mod first_boot;
mod gate;
mod operator;
mod proxy;
mod recreation;
mod run;
mod scenarios;
mod snapshot;
