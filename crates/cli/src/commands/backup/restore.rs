//! `restore`: runs a Job that brings one bucket or prefix back into a running Tenant.

use std::{fmt, time::Duration};

use clap::Args;
use serde::Serialize;
use tenantry_api::{Tenant, backup::RestoreFrom};
use tenantry_backup::{
    Images, Outcome, Request, Servers, Work,
    job::{Run, State},
    progress, secrets,
};
use tenantry_backup_job::{Restored, Selection};
use tenantry_runtime::Owner;

use super::{failed, progress::Bar};
use crate::{
    cluster::Cluster,
    exit::{Exit, Failure},
    flags::{Access, Format, duration},
    output::{self, bytes},
};

#[derive(Args)]
pub struct Flags {
    /// The Tenant [default: the only one in the namespace]
    tenant: Option<String>,
    /// The bucket in the backup
    #[arg(long)]
    bucket: String,
    /// Only the objects whose keys start with this
    #[arg(long, default_value = "")]
    prefix: String,
    /// The backup's name or ID [default: the latest]
    #[arg(long, value_name = "NAME")]
    backup: Option<String>,
    /// Write into this bucket instead
    #[arg(long, value_name = "BUCKET")]
    into: Option<String>,
    /// Replace the objects that exist
    #[arg(long)]
    overwrite: bool,
    /// Read the target of spec.restoreFrom, though the Tenant has spec.backup
    #[arg(long)]
    from_origin: bool,
    /// Stop waiting after this long, or 0 for never
    #[arg(long, value_parser = duration, default_value = "0", value_name = "DURATION")]
    timeout: Duration,
}

#[derive(Serialize)]
struct Done(Restored);

/// Where the Tenant's backups are: in its own target, or else in the one that it was restored from.
pub fn source(tenant: &Tenant, from_origin: bool) -> Result<RestoreFrom, Failure> {
    let own = tenant.spec.backup.clone().filter(|_| !from_origin);
    let own = own.map(|it| RestoreFrom {
        target: it.target,
        encryption_secret: it.encryption_secret,
        backup: None,
        job: it.job,
    });
    let lacking = if from_origin { "spec.restoreFrom" } else { "spec.backup" };
    own.or(tenant.spec.restore_from.clone())
        .ok_or_else(|| Failure::Problem(format!("Tenant {} has no {lacking}; add it, with the target", tenant.name())))
}

pub async fn run(flags: &Flags, access: &Access, format: Option<Format>) -> Result<Exit, Failure> {
    let cluster = Cluster::connect(access).await?;
    let tenant = cluster.tenant(flags.tenant.as_deref()).await?;
    let RestoreFrom { target, encryption_secret, job, .. } = source(&tenant, flags.from_origin)?;
    let cx = cluster.context(&tenant, Owner::Backup)?;
    if cx.is_restoring().await? {
        return Err(Failure::Problem("the whole Tenant is being restored; wait for its Restored condition".into()));
    }
    secrets::target(&cx, &target).await.map_err(failed)?;
    let status = tenant.status.as_ref().and_then(|status| status.backup.clone()).unwrap_or_default();
    let images = status.job_image.zip(status.mover_image).map(|(job, mover)| Images { job, mover });
    let images = images.ok_or_else(|| {
        Failure::NoAnswer("the Tenant's status names no image for Jobs; see `kubectl tenantry status`".into())
    })?;

    // The same command finds the same run, so one that was interrupted goes on.
    let Flags { bucket, prefix, backup, into, overwrite, .. } = flags;
    let selection =
        Selection { bucket: bucket.clone(), prefix: prefix.clone(), into: into.clone(), overwrite: *overwrite };
    let run = Run::new(&cx, "objects", &(&target, backup, &selection));
    let (options, mut bar) = (job.unwrap_or_default(), Bar::new(flags.timeout));
    // The result of an earlier command that nobody collected says nothing about the bucket as it is now.
    if matches!(run.follow(&images, &options).await.map_err(failed)?, Some(State::Succeeded(..) | State::Failed(..))) {
        run.end().await.map_err(failed)?;
    }
    let work = Work::RestoreObjects { servers: Servers::find(&cx).await?, backup: backup.clone(), selection };
    let request = Request { tenant: tenant.name().into(), target, encryption_secret, work };
    run.start(&request, tenant.owner_reference()).await.map_err(failed)?;
    let if_late =
        format!("the restore is unfinished; run this again to go on, or delete Secret {} to end it", run.name);
    let result = loop {
        match run.follow(&images, &options).await.map_err(failed)? {
            Some(State::Running { progress: so_far, obstacle }) => {
                bar.tick(progress(&so_far).as_ref(), obstacle.as_ref().map(|it| it.message.as_str()), &if_late).await?;
            }
            Some(State::Succeeded(_, Outcome::Restored(restored))) => break Ok(restored),
            Some(State::Failed(failure, _)) => break Err(Failure::Problem(failure.message)),
            _ => break Err(Failure::Problem(format!("Secret {} was deleted, which ended the restore", run.name))),
        }
    };
    drop(bar);
    run.end().await.map_err(failed)?;
    output::report(&Done(result?), format).map(|()| Exit::Fine)
}

impl fmt::Display for Done {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Restored { id, objects, bytes: size, skipped, warnings, .. } = &self.0;
        writeln!(
            f,
            "Restored {objects} objects, {}, from backup {id}.",
            bytes((*size).try_into().unwrap_or(i64::MAX))
        )?;
        if *skipped > 0 {
            writeln!(f, "{skipped} exist already, and were left as they are; --overwrite replaces them.")?;
        }
        warnings.iter().try_for_each(|warning| writeln!(f, "Note: {warning}"))
    }
}
