//! Backups and restores, as far as Kubernetes is concerned.
//!
//! The controller makes a Job for each run, and never calls the target. The Job runs [`program`], which reads its
//! [`Request`] from a Secret and writes its [`Report`] there. `tenantry-backup-job` does the rest.

pub mod archive;
pub mod job;
pub mod program;
pub mod secrets;

mod controller;
mod failure;
mod references;
mod request;
mod schedule;
mod validate;

pub use controller::{BackupController, Backups, Images, when_declared};
pub use request::{Outcome, Report, Request, Servers, Work, progress};
pub use validate::{check_target, validate};
