//! Why an action, or a whole plan, was not carried out.

use crate::problem::Problem;

#[derive(Debug)]
pub enum Failure {
    /// Something changed since it was observed. The next pass sees the change, so there is nothing to report.
    Outdated,
    Problem(Problem),
}

impl From<tenantry_runtime::Error> for Failure {
    fn from(error: tenantry_runtime::Error) -> Self {
        if error.is_conflict() { Self::Outdated } else { Self::Problem(error.into()) }
    }
}
