//! Restores a backup, or some of its objects.

mod iam;
mod objects;
mod plan;
mod settings;

use tenantry_minio::Files;

use self::{
    objects::{Objects, Tally},
    plan::Existing,
    settings::{AFTER_OBJECTS, BEFORE_OBJECTS, Refusals},
};
use crate::{
    catalog::{Catalog, Record},
    failure::{Failure, Side, reason, some_of},
    index::Entry,
    layout,
    mover::Mover,
    run::{Progress, Restored, Run, Selection},
    sealed::Secrets,
    store::{Deployment, Vault},
};

/// Everything, into a new deployment. It overwrites no object.
pub async fn restore_all(run: &Run, id: &str) -> Result<Restored, Failure> {
    let Opened { vault, record, secrets, tenant } = Opened::new(run, Some(id)).await?;
    announce(run, record.summary.objects, record.summary.bytes);
    let mut warnings = iam::restore(&tenant.client, &record.summary.id, &secrets.iam).await?;
    let mover = Mover::new(run, tenant.client.region(), Side::Tenant)?;
    let (mut tally, mut refusals) = (Tally::default(), Refusals::default());
    for (bucket, files) in &secrets.buckets {
        let mut entries = Vec::new();
        record.read_index(&vault, bucket, |entry| entries.push(entry)).await?;
        settings::create_bucket(&tenant.client, bucket, settings::has_object_lock(files)).await?;
        refusals.apply(&tenant.client, bucket, files, BEFORE_OBJECTS).await?;
        let (tenant, vault, mover, existing) = (&tenant, &vault, &mover, Existing::Resume);
        Objects { run, tenant, vault, mover, bucket, into: bucket, prefix: "", existing }
            .restore(entries, &mut tally)
            .await?;
    }
    // Settings wait for a whole restore, so that none is in the way of another try.
    if tally.damaged.is_empty() {
        for (bucket, files) in &secrets.buckets {
            refusals.apply(&tenant.client, bucket, files, AFTER_OBJECTS).await?;
        }
    }
    warnings.extend(refusals.into_warnings());
    conclude(run, &record, &tenant, tally, warnings)
}

/// Objects only, into a deployment that is in use. It makes the bucket if that is missing.
pub async fn restore_some(run: &Run, backup: Option<&str>, selection: &Selection) -> Result<Restored, Failure> {
    let Selection { bucket, prefix, into, overwrite } = selection;
    let into = into.as_ref().unwrap_or(bucket);
    if !layout::is_bucket(into) {
        return Err(Failure::lasting(
            reason::INVALID_REQUEST,
            format!("{into:?} is not the name of a bucket. Correct it."),
        ));
    }
    let Opened { vault, record, secrets, tenant } = Opened::new(run, backup).await?;
    let mut entries = Vec::new();
    let choose = |entry: Entry| entries.extend(entry.key.starts_with(prefix).then_some(entry));
    record.read_index(&vault, bucket, choose).await?;
    let files: &Files =
        secrets.buckets.get(bucket).filter(|_| prefix.is_empty() || !entries.is_empty()).ok_or_else(|| {
            let (id, path) = (&record.summary.id, format!("{bucket}/{prefix}"));
            let message =
                format!("Backup {id} has nothing in {path:?}. Check the bucket and prefix, or name another backup.");
            Failure::lasting(reason::BACKUP_NOT_FOUND, message)
        })?;
    announce(run, entries.len() as u64, entries.iter().map(|entry| entry.size).sum());

    let (mut tally, mut refusals) = (Tally::default(), Refusals::default());
    if settings::create_bucket(&tenant.client, into, false).await? {
        refusals.apply(&tenant.client, into, files, BEFORE_OBJECTS).await?;
    }
    let mover = Mover::new(run, tenant.client.region(), Side::Tenant)?;
    let existing = if *overwrite { Existing::Overwrite } else { Existing::Skip };
    let objects = Objects { run, tenant: &tenant, vault: &vault, mover: &mover, bucket, into, prefix, existing };
    objects.restore(entries, &mut tally).await?;
    conclude(run, &record, &tenant, tally, refusals.into_warnings().collect())
}

struct Opened {
    vault: Vault,
    record: Record,
    secrets: Secrets,
    tenant: Deployment,
}

impl Opened {
    async fn new(run: &Run, backup: Option<&str>) -> Result<Self, Failure> {
        run.report(|progress| *progress = Progress { phase: "Listing".into(), ..Progress::default() });
        let vault = Vault::connect(&run.target).await?;
        let record = Catalog::read(&vault).await?.choose(backup)?;
        let secrets = record.secrets(&vault, &run.passphrase).await?;
        Ok(Self { vault, record, secrets, tenant: Deployment::connect(&run.minio).await? })
    }
}

fn announce(run: &Run, objects: u64, bytes: u64) {
    run.report(|it| (it.objects, it.objects_to_copy, it.bytes, it.bytes_to_copy) = (objects, objects, bytes, bytes));
}

fn conclude(
    run: &Run,
    record: &Record,
    tenant: &Deployment,
    tally: Tally,
    mut warnings: Vec<String>,
) -> Result<Restored, Failure> {
    let (id, Tally { objects, bytes, skipped, unproven, reworded, damaged }) = (record.summary.id.clone(), tally);
    if !damaged.is_empty() {
        let what =
            format!("the target has lost or altered {}, and only the other objects were restored", some_of(&damaged));
        return Err(Failure::damaged(&id, &what));
    }
    if unproven > 0 {
        warnings.push(format!(
            "Only the size of {unproven} objects could be checked, as their ETags in the target changed."
        ));
    }
    if reworded > 0 {
        warnings.push(format!("MinIO did not store the metadata of {reworded} objects exactly as it was."));
    }
    run.report(|it| (it.objects_copied, it.bytes_copied) = (it.objects_to_copy, it.bytes_to_copy));
    Ok(Restored { id, deployment_id: tenant.id.clone(), objects, bytes, skipped, warnings })
}
