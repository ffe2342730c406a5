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
struct Verdict {
    valid: bool,
    /// Tenants and PolicyBindings.
    checked: usize,
    remarks: Vec<Remark>,
}

pub fn run(files: &Files, access: &Access, format: Option<Format>) -> Result<Exit, Failure> {
    let mut manifests = Manifests::read(files, access.namespace.as_deref().unwrap_or("default"))?;
    manifests.rehearse(&files.operator.options());
    let verdict = Verdict { valid: !manifests.has_errors(), checked: manifests.checked, remarks: manifests.remarks };
    output::report(&verdict, format)?;
    Ok(Exit::problem_if(!verdict.valid))
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.remarks.iter().try_for_each(|remark| writeln!(f, "{remark}"))?;
        let errors = self.remarks.iter().filter(|remark| remark.severity == Severity::Error).count();
        let (errors, warnings) = (count(errors, "error"), count(self.remarks.len() - errors, "warning"));
        writeln!(f, "{} checked: {errors}, {warnings}", count(self.checked, "object"))
    }
}
