//! Makes a backup.

mod bucket;
mod omissions;
mod owner;
mod plan;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use tenantry_minio::Files;

use self::{
    bucket::Bucket,
    omissions::{Omission, Omissions},
};
use crate::{
    catalog::{Catalog, Record},
    failure::{Failure, Side, reason},
    layout,
    mover::Mover,
    retention,
    run::{BackedUp, NewBackup, Progress, Run, Summary},
    sealed::{self, Secrets},
    store::{Deployment, Vault, of_tenant},
};

/// Makes a backup, or finishes the one with its ID, and then applies retention.
pub async fn back_up(run: &Run, backup: &NewBackup) -> Result<BackedUp, Failure> {
    if !layout::is_id(&backup.id) {
        let message = format!("{:?} is not a backup's ID. Give one like 20261231T020000Z-name.", backup.id);
        return Err(Failure::lasting(reason::INVALID_REQUEST, message));
    }
    sealed::check_passphrase(&run.passphrase)?;
    run.report(|progress| *progress = Progress { phase: "Listing".into(), ..Progress::default() });
    let vault = Vault::connect(&run.target).await?;
    let source = Deployment::connect(&run.minio).await?;
    let buckets = source.client.buckets().await.map_err(of_tenant)?;
    if buckets.contains(&run.target.bucket) {
        owner::refuse_itself(&vault, &source, &run.target.bucket, &backup.id).await?;
    }
    owner::claim(&vault, &source, &backup.tenant).await?;

    let mut catalog = Catalog::read(&vault).await?;
    let mut summary = match catalog.complete.iter().find(|record| record.summary.id == backup.id) {
        Some(record) => record.summary.clone(),
        None => {
            refuse_spent_id(&vault, &catalog, &backup.id).await?;
            let record = make(run, backup, &source, &vault, &catalog, buckets).await?;
            let summary = record.summary.clone();
            catalog.unreadable.remove(&backup.id);
            catalog.complete.push(record);
            summary
        }
    };
    run.report(|progress| {
        (progress.objects, progress.bytes) = (summary.objects, summary.bytes);
        (progress.objects_copied, progress.bytes_copied) = (progress.objects_to_copy, progress.bytes_to_copy);
    });
    run.enter("Pruning");
    let retained = retention::apply(&vault, catalog, backup, &mut summary.warnings).await;
    Ok(BackedUp { summary, retained })
}

/// An expired backup has no summary, like an unfinished one. To resume it would change what later backups use.
async fn refuse_spent_id(vault: &Vault, catalog: &Catalog, id: &str) -> Result<(), Failure> {
    if !catalog.others.contains(id) && !catalog.unreadable.contains(id) {
        return Ok(());
    }
    let (time, mut is_used) = (id.split('-').next().unwrap_or(id), false);
    for later in catalog.complete.iter().filter(|record| record.summary.id.as_str() > time) {
        for bucket in later.buckets.keys() {
            later.read_index(vault, bucket, |entry| is_used |= entry.run == id).await?;
        }
    }
    let message = format!("Backup {id} was made before, and later backups use its objects. Start a new backup.");
    if is_used { Err(Failure::lasting(reason::INVALID_REQUEST, message)) } else { Ok(()) }
}

async fn make(
    run: &Run,
    backup: &NewBackup,
    source: &Deployment,
    vault: &Vault,
    catalog: &Catalog,
    buckets: BTreeSet<String>,
) -> Result<Record, Failure> {
    let (id, started_at, mut omissions) = (&backup.id, Timestamp::now(), Omissions::default());
    let kubernetes = String::from_utf8(backup.kubernetes.clone())
        .map_err(|_| Failure::lasting(reason::INVALID_REQUEST, "The Tenant's manifest is not UTF-8."))?;
    let iam = source.client.export_iam_files().await.map_err(of_tenant)?;
    let settings = export_settings(source, backup, buckets, &mut omissions).await?;

    // Every bucket is planned before any is copied, so that progress has its totals.
    let mut plans = Vec::new();
    for name in settings.keys() {
        let bucket = Bucket { run, source, vault, id, name };
        let earlier = catalog.complete.iter().rfind(|record| record.buckets.contains_key(name));
        plans.push((bucket.plan(earlier, &mut omissions).await?, bucket));
    }
    let mover = Mover::new(run, source.client.region(), Side::Target)?;
    let mut record = Record { format: layout::FORMAT, ..Record::default() };
    for (plan, bucket) in plans {
        let index = if plan.is_final { plan } else { bucket.copy(&mover, &plan, &mut omissions).await? };
        record.buckets.insert(bucket.name.into(), index.contents);
    }

    let secrets = Secrets { id: id.clone(), indexes: record.index_digests(), iam, buckets: settings, kubernetes };
    let sealed = secrets.seal(&run.passphrase)?;
    vault.put(&layout::sealed(id), &sealed).await?;
    record.secrets_sha256 = layout::sha256(&sealed);
    record.summary = Summary {
        id: id.clone(),
        name: backup.name.clone(),
        tenant: backup.tenant.clone(),
        started_at,
        completed_at: Timestamp::now(),
        objects: record.buckets.values().map(|contents| contents.objects).sum(),
        bytes: record.buckets.values().map(|contents| contents.bytes).sum(),
        warnings: omissions.into_warnings(),
    };
    owner::confirm(vault, source).await?;
    let json = serde_json::to_vec_pretty(&record).map_err(|error| {
        Failure::lasting(reason::VERIFICATION_FAILED, format!("Cannot write the summary: {error}."))
    })?;
    vault.put(&layout::summary(id), &json).await?;
    Ok(record)
}

/// The settings of each bucket that the backup holds.
async fn export_settings(
    source: &Deployment,
    backup: &NewBackup,
    buckets: BTreeSet<String>,
    omissions: &mut Omissions,
) -> Result<BTreeMap<String, Files>, Failure> {
    let mut settings = BTreeMap::new();
    for name in buckets {
        if !plan::is_chosen(&name, &backup.include, &backup.exclude) {
            continue;
        }
        let export = async {
            let files = source.client.export_bucket_files(&name).await?;
            omissions.inspect(source, &name, &files).await.map(|()| files)
        };
        match export.await {
            Ok(files) => settings.extend([(name, files)]),
            Err(error) if error.code() == Some("NoSuchBucket") => {}
            Err(error) => return Err(of_tenant(error)),
        }
    }
    for pattern in backup.include.iter().filter(|it| !settings.keys().any(|name| plan::matches(it, name))) {
        omissions.note(Omission::NoMatch, pattern);
    }
    Ok(settings)
}
