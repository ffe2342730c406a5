//! A dry run: a pass that observes and plans, and treats every step as done without doing it.

use tenantry_api::{TenantSpec, iam::Versioning};

use super::{Inputs, Interrupted, Store, sync};
use crate::{Change, Kind, Problem, Reason, Record, Report, Verb};

struct DryRunStore;

impl Store for DryRunStore {
    const WRITES: bool = false;

    async fn save(&mut self, _: &Record) -> Result<(), tenantry_runtime::Error> {
        Ok(())
    }

    async fn confirm(&self) -> Result<(), tenantry_runtime::Error> {
        Ok(())
    }
}

/// What [`sync`] would report if MinIO took every step.
pub async fn dry_run(inputs: Inputs<'_>, mut record: Record) -> Result<Report, Interrupted> {
    let mut report = Report::default();
    sync(inputs, &mut record, &mut DryRunStore, &mut report).await?;
    assume_versioning(inputs.spec, &mut report);
    Ok(report)
}

/// A dry run sees a bucket before its versioning is enabled, so this clears the problems that replication had with
/// that.
fn assume_versioning(spec: &TenantSpec, Report { outcomes, changes, .. }: &mut Report) {
    for bucket in &spec.buckets {
        let is_versioned = bucket.versioning == Some(Versioning::Enabled) || bucket.object_lock == Some(true);
        let is_changed =
            changes.iter().any(|it| (it.kind, &it.label) == (Kind::Bucket, &bucket.name) && it.verb != Verb::Adopted);
        let mut of_bucket = outcomes.iter_mut().filter(|it| (it.kind, &it.label) == (Kind::Replication, &bucket.name));
        let waits = |it: &mut Problem| matches!(it.reason, Reason::VersioningRequired | Reason::DependencyPending);
        if is_versioned && is_changed && of_bucket.any(|it| it.problem.take_if(waits).is_some()) {
            changes.push(Change::whole(Verb::Created, Kind::Replication, &bucket.name));
        }
    }
}
