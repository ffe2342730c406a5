//! `validate`: whether the API server and the operator would take the manifests.

use std::fmt;

use serde::Serialize;

use crate::{
    exit::{Exit, Failure},
    flags::{Access, Format},
    manifest::{ClaimedBucket, Files, Manifests, Remark, Severity},
    output::{self, count},
};

#[derive(Serialize)]
struct Validation {
    valid: bool,
    /// Tenants, ExternalTenants, PolicyBindings, BucketClaims and BucketAccesses.
    checked: usize,
    remarks: Vec<Remark>,
    buckets: Vec<ClaimedBucket>,
}

pub fn run(files: &Files, access: &Access, format: Option<Format>) -> Result<Exit, Failure> {
    let mut manifests = Manifests::read(files, access.namespace.as_deref().unwrap_or("default"))?;
    manifests.dry_run(&files.operator.options());
    manifests.check_externals(files.operator.external_endpoints.as_ref());
    let mut buckets = manifests.check_claims();
    buckets.iter_mut().for_each(|it| it.is_namespace_assumed &= access.namespace.is_none());
    let validation =
        Validation { valid: !manifests.has_errors(), checked: manifests.checked, remarks: manifests.remarks, buckets };
    output::report(&validation, format)?;
    Ok(Exit::problem_if(!validation.valid))
}

impl fmt::Display for Validation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for ClaimedBucket { namespace, claim, bucket, is_namespace_assumed } in &self.buckets {
            let doubt =
                if *is_namespace_assumed { " (the manifest names no namespace; give it with --namespace)" } else { "" };
            writeln!(f, "BucketClaim {namespace}/{claim}: bucket {bucket}{doubt}")?;
        }
        self.remarks.iter().try_for_each(|remark| writeln!(f, "{remark}"))?;
        let errors = self.remarks.iter().filter(|remark| remark.severity == Severity::Error).count();
        let (errors, warnings) = (count(errors, "error"), count(self.remarks.len() - errors, "warning"));
        writeln!(f, "{} checked: {errors}, {warnings}", count(self.checked, "object"))
    }
}
