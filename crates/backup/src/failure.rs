//! Why a run cannot start or go on. The Job's own causes have the same type.

use tenantry_backup_job::Failure;
use tenantry_runtime::Error;

/// A cause that stays until a person acts.
pub fn because(reason: &str, message: impl Into<String>) -> Failure {
    Failure { reason: reason.into(), message: message.into(), is_transient: false }
}

pub fn of_api(error: Error) -> Failure {
    Failure { is_transient: !error.needs_a_person(), ..because(error.reason(), error.to_string()) }
}
