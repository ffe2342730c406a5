//! `validate`: whether the API server and the operator would take the manifests.

use std::fmt;

use serde::Serialize;

use crate::{
    exit::{Exit, Failure},
    flags::{Access, Format},
    manifest::{Files, Manifests, Remark, Severity},
    output::{self, count},
};

#[derive(Serialize)]
struct Validation {
    valid: bool,
    /// Tenants and PolicyBindings.
    checked: usize,
    remarks: Vec<Remark>,
}

pub fn run(files: &Files, access: &Access, format: Option<Format>) -> Result<Exit, Failure> {
    let mut manifests = Manifests::read(files, access.namespace.as_deref().unwrap_or("default"))?;
    manifests.dry_run(&files.operator.options());
    let validation =
        Validation { valid: !manifests.has_errors(), checked: manifests.checked, remarks: manifests.remarks };
    output::report(&validation, format)?;
    Ok(Exit::problem_if(!validation.valid))
}

impl fmt::Display for Validation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.remarks.iter().try_for_each(|remark| writeln!(f, "{remark}"))?;
        let errors = self.remarks.iter().filter(|remark| remark.severity == Severity::Error).count();
        let (errors, warnings) = (count(errors, "error"), count(self.remarks.len() - errors, "warning"));
        writeln!(f, "{} checked: {errors}, {warnings}", count(self.checked, "object"))
    }
}
