//! What the end-to-end tests share. A test is a [`Story`]: a namespace of its own on a real cluster.

#![expect(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::indexing_slicing, reason = "test support")]

mod cluster;
mod crd;
mod fault;
pub mod images;
pub mod inside;
mod load;
pub mod manifests;
mod mc;
pub mod openssl;
pub mod operator;
mod output;
pub mod predecessor;
mod process;
mod program;
mod relay;
pub mod release;
mod s3;
mod serve;
mod sftp;
mod story;
pub mod sts;
mod team;
mod tenant;
mod vault;
mod wait;

pub use cluster::Cluster;
pub use crd::{OtherCrd, required_upstream, upstream};
pub use fault::Fault;
pub use load::{Load, Tally};
pub use mc::Mc;
pub use output::say;
pub use process::Process;
pub use program::{Output, run, run_to_exit, run_up_to};
pub use s3::S3;
pub use serde_json::{Value, json};
pub use story::Story;
pub use team::Team;
pub use vault::Vault;
pub use wait::{holds_for, patience, wait, wait_up_to};
