//! `backup`, `backups` and `restore`.

pub mod list;
pub mod restore;
pub mod start;

mod progress;

use crate::exit::Failure;

/// A cause from the backup's own code, as the command's end.
fn failed(failure: tenantry_backup_job::Failure) -> Failure {
    if failure.is_transient { Failure::NoAnswer(failure.message) } else { Failure::Problem(failure.message) }
}
