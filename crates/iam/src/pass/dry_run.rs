//! A dry run, which is the real pass with writes that do nothing.

use tenantry_minio::Client;

use super::{Inputs, Interrupted, Store, await_iam, sync};
use crate::{Record, Report, plan::Step};

struct DryRun;

impl Store for DryRun {
    const WRITES: bool = false;

    async fn write(&self, _: &Client, _: &str, _: &Step) -> Result<(), tenantry_minio::Error> {
        Ok(())
    }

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
    await_iam(inputs.client, inputs.info).await?;
    sync(inputs, &mut record, &mut DryRun, &mut report).await.map(|()| report)
}
