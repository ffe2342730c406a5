//! A Tenant's Backups: the schedule makes them, and they run one at a time, the oldest first.

use jiff::Timestamp;
use kube::{
    Resource, ResourceExt,
    api::{DeleteParams, ListParams, ObjectMeta},
    core::DeserializeGuard,
};
use tenantry_api::backup::{
    BACKED_UP, Backup, BackupOptions, BackupPhase, BackupSpec, BackupTenantRef, SCHEDULED_FOR, TenantBackupStatus,
};
use tenantry_backup_job::Failure;
use tenantry_runtime::{Context, Doing, Severity, pages};

use super::{
    POLL, POLL_WHILE_WAITING, Pass, history,
    run::{self, whole_seconds},
};
use crate::{
    Outcome, Servers,
    failure::{because, of_api},
    job::{self, State},
    schedule::Schedule,
    secrets,
    validate::check_backup,
};

pub async fn advance(pass: &mut Pass<'_>, is_restoring: bool) -> Result<(), Failure> {
    let cx = pass.cx;
    let Some(options) = &cx.tenant.spec.backup else { return withdraw(pass).await };
    let mut all = list(cx).await?;
    let usable = check(cx, options).await;
    let schedule = Schedule::of(options).ok().flatten();
    history::note_schedule(&mut pass.status, schedule.as_ref(), pass.now);

    let hold = match &usable {
        Err(failure) => Some(failure.clone()),
        Ok(()) if is_restoring => Some(because("Waiting", "the Tenant is being restored")),
        Ok(()) => None,
    };
    if let Some(due) = pass.status.next_schedule_time.clone().filter(|due| due.0 <= pass.now) {
        // Runs that were missed, or that would queue behind a slow one, are made up for by one.
        if hold.is_none()
            && !cx.tenant.spec.hibernates()
            && all.iter().all(|it| it.has_ended() || !history::is_scheduled(it))
        {
            job::create(cx, &scheduled(cx, due.0)).await.map_err(of_api)?;
            pass.status.last_schedule_time = Some(whole_seconds(pass.now));
            history::note_schedule(&mut pass.status, schedule.as_ref(), pass.now);
        }
    }

    let (mut active, mut retained) = (None, None);
    for backup in all.iter_mut().filter(|backup| !backup.has_ended()) {
        let behind = active.as_ref().map(|name| because("Waiting", format!("Backup {name} comes first")));
        let outcome = match behind.or(hold.clone().filter(|_| backup.phase() == BackupPhase::Pending)) {
            Some(cause) => Err(cause),
            None => {
                active = Some(backup.name_any());
                step(pass, options, backup).await.map(|ids| retained = ids)
            }
        };
        if let Err(cause) = outcome {
            pass.again_after(POLL_WHILE_WAITING);
            if cause.reason != "ApiUnavailable" {
                *backup = run::report(cx.client(), backup, run::waiting(backup, &cause)).await?;
            }
        }
    }
    history::note_results(&mut pass.status, &all);
    history::note_schedule(&mut pass.status, schedule.as_ref(), pass.now);
    tidy(cx, &all, retained.as_deref()).await?;

    let TenantBackupStatus { next_schedule_time, late_time, .. } = pass.status.clone();
    [next_schedule_time, late_time].into_iter().for_each(|time| pass.again_at(time.map(|it| it.0)));
    usable?;
    match history::verdict(&pass.status, pass.now) {
        Ok(message) => pass.say(BACKED_UP, true, "Complete", &message),
        Err(failure) => pass.say(BACKED_UP, false, &failure.reason, &failure.message),
    }
    Ok(())
}

/// The Tenant's Backups: the one that runs, and then the others by age.
async fn list(cx: &Context) -> Result<Vec<Backup>, Failure> {
    let keep = |backup: DeserializeGuard<Backup>| {
        let mut backup = backup.0.ok().filter(|it| it.spec.tenant_ref.name == cx.tenant.name())?;
        backup.metadata.managed_fields = None;
        Some(backup)
    };
    let mut all = match pages::list(&cx.api(), &ListParams::default(), keep).await.doing(|| "list Backups".into()) {
        Err(error) if error.code() == Some(404) => {
            return Err(because("CrdMissing", "the cluster has no Backup CRD; apply the CRDs of this release"));
        }
        listed => listed.map_err(of_api)?,
    };
    all.sort_by_key(|it| (it.phase() != BackupPhase::Running, it.creation_timestamp(), it.name_any()));
    Ok(all)
}

/// Finds what would fail the Job, and can be known without the target.
async fn check(cx: &Context, options: &BackupOptions) -> Result<(), Failure> {
    check_backup(options)?;
    secrets::target(cx, &options.target).await?;
    secrets::passphrase(cx, &options.encryption_secret).await.map(drop)
}

/// Its name derives from the time at which it was due, so that it is made only once.
fn scheduled(cx: &Context, due: Timestamp) -> Backup {
    let name = cx.tenant.name().to_owned();
    let metadata = ObjectMeta {
        name: Some(format!("{name}-{}", due.strftime("%Y%m%d-%H%M"))),
        labels: Some([(SCHEDULED_FOR.into(), name.clone())].into()),
        owner_references: Some(vec![cx.owner_reference()]),
        ..ObjectMeta::default()
    };
    Backup { metadata, spec: BackupSpec { tenant_ref: BackupTenantRef { name } }, status: None }
}

/// Starts or follows one Backup. Once it is complete, this returns the IDs that the target still holds.
async fn step(
    pass: &mut Pass<'_>,
    options: &BackupOptions,
    backup: &mut Backup,
) -> Result<Option<Vec<String>>, Failure> {
    let (cx, images) = (pass.cx, pass.images.clone()?);
    let (run, job_options) = (run::of(cx, backup), options.job.clone().unwrap_or_default());
    let Some(state) = run.follow(&images, &job_options).await? else {
        let servers = Servers::find(cx).await.map_err(of_api)?;
        if backup.phase() == BackupPhase::Pending {
            *backup = run::report(cx.client(), backup, run::begun(backup, pass.now)).await?;
        }
        // Retention deletes backups, so it must be what the spec asks for now.
        cx.confirm().await.map_err(of_api)?;
        run.start(&run::request(cx, options, backup, servers).await?, backup.owner_ref(&()).unwrap_or_default())
            .await?;
        pass.again_after(std::time::Duration::ZERO);
        return Ok(None);
    };
    *backup = run::report(cx.client(), backup, run::following(backup, &state, pass.now)).await?;
    pass.again_after(POLL);
    let name = backup.name_any();
    match state {
        State::Succeeded(_, Outcome::BackedUp(done)) => {
            let message = format!("Backup {name} is complete, with {} objects", done.summary.objects);
            cx.event(Severity::Normal, "BackupComplete", &message).await;
            run.end().await?;
            return Ok(Some(done.retained));
        }
        // Its Job stays for its log, until the Backup is deleted.
        State::Failed(failure, _) => {
            cx.event(Severity::Warning, &failure.reason, &format!("Backup {name}: {failure}")).await
        }
        _ => {}
    }
    Ok(None)
}

/// Deletes the scheduled Backups that stand for nothing any more, and marks such others as expired.
async fn tidy(cx: &Context, all: &[Backup], retained: Option<&[String]>) -> Result<(), Failure> {
    for backup in history::obsolete(all, retained) {
        let name = backup.name_any();
        if history::is_scheduled(backup) {
            let deleted = cx.api::<Backup>().delete(&name, &DeleteParams::background()).await;
            deleted.doing(|| format!("delete Backup {name}")).map_err(of_api)?;
        } else {
            let message = "the Tenant's target no longer holds it, because of retention or a change of target";
            run::report(cx.client(), backup, run::with_condition(backup, BackupPhase::Expired, "Expired", message))
                .await?;
        }
    }
    Ok(())
}

/// Stops what was under way when `spec.backup` was removed. It resumes if that comes back.
async fn withdraw(pass: &mut Pass<'_>) -> Result<(), Failure> {
    let cx = pass.cx;
    if cx.status().condition(BACKED_UP).is_some() {
        for backup in list(cx).await.unwrap_or_default().iter().filter(|backup| !backup.has_ended()) {
            run::of(cx, backup).end().await?;
            run::report(cx.client(), backup, run::waiting(backup, &run::not_configured(cx.tenant.name()))).await?;
        }
    }
    let TenantBackupStatus { restore, job_image, mover_image, .. } = std::mem::take(&mut pass.status);
    pass.status = TenantBackupStatus { restore, job_image, mover_image, ..TenantBackupStatus::default() };
    Ok(())
}
