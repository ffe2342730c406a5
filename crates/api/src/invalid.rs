/// Why a Tenant is left untouched.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Invalid {
    /// A field's value cannot work.
    #[error("{path}: {problem}")]
    Field {
        /// The field's path.
        path: String,
        /// The cause and the remedy.
        problem: String,
    },
}

pub(crate) fn require(holds: bool, path: impl Into<String>, problem: impl Into<String>) -> Result<(), Invalid> {
    if holds { Ok(()) } else { Err(Invalid::Field { path: path.into(), problem: problem.into() }) }
}
