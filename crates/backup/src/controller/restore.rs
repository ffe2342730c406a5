//! `restoreFrom`: one Job brings the Secrets back, and once the servers run, another fills them.

use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use kube::api::{ListParams, ObjectMeta};
use tenantry_api::{
    NameRef,
    backup::{JOB_FOR, RESTORED, RestoreFrom, RestoreStatus},
    names::Names,
    non_empty,
};
use tenantry_backup_job::{Failure, Restored};
use tenantry_runtime::{Context, Doing, RestoreRecord, RestoreStep, Severity, pages};

use super::{POLL, Pass};
use crate::{
    Outcome, Request, Servers, Work,
    failure::{because, of_api},
    job::{self, Run, State},
    request::{progress, signed},
    secrets,
    validate::check_restore,
};

const KIND: &str = "restore";
/// How long a Job that gave up stays, before another takes its place.
const RETRY_AFTER: Duration = Duration::from_secs(60);

/// Returns whether a restore is under way.
pub async fn advance(pass: &mut Pass<'_>) -> Result<bool, Failure> {
    let (cx, names) = (pass.cx, Names::of(&pass.cx.tenant));
    let Some(from) = &cx.tenant.spec.restore_from else { return abandon(pass).await.map(|()| false) };
    let is_restoring = cx.is_restoring().await.map_err(of_api)?;
    let mut stored = cx.load_record::<RestoreRecord>().await.map_err(of_api)?;
    let record = match stored.get().cloned() {
        None if is_restoring => return Err(because("Waiting", "the Tenant cannot start yet; see its Ready condition")),
        None => {
            let message = "the Tenant has data, so nothing is restored; remove restoreFrom, and restore into a new \
                           Tenant or with `kubectl tenantry restore`";
            pass.say(RESTORED, false, "TenantHasData", message);
            return Ok(false);
        }
        Some(record) => record,
    };
    pass.status.restore = Some(record.status.clone());
    let id = record.status.backup.clone().unwrap_or_default();
    if record.step == RestoreStep::Done {
        let notes: String =
            record.status.warnings.iter().map(|it| format!(". Note: {}", it.trim_end_matches('.'))).collect();
        pass.say(RESTORED, true, "Verified", &format!("backup {id} was restored and verified{notes}"));
        return Ok(false);
    }

    let secrets = check(cx, from, &record).await?;
    let Some(restored) = follow(pass, from, &record, &secrets).await? else { return Ok(true) };
    let status = RestoreStatus { backup: Some(restored.id), ..RestoreStatus::default() };
    let next = match record.step {
        RestoreStep::Secrets => RestoreRecord { step: RestoreStep::Data, status },
        _ => {
            let (objects, bytes) = (Some(signed(restored.objects)), Some(signed(restored.bytes)));
            RestoreRecord {
                step: RestoreStep::Done,
                status: RestoreStatus { objects, bytes, warnings: restored.warnings, ..status },
            }
        }
    };
    cx.store_record(&mut stored, &next).await.map_err(of_api)?;
    cx.forget_secret(&RestoreRecord::secret(names));
    if next.step == RestoreStep::Done {
        cx.event(Severity::Normal, RESTORED, &format!("Restored {} objects from backup {id}", restored.objects)).await;
    }
    end_runs(cx).await?;
    Box::pin(advance(pass)).await
}

/// Returns the versions of the Secrets that the Job reads, so that a corrected one starts another try at once.
async fn check(cx: &Context, from: &RestoreFrom, record: &RestoreRecord) -> Result<Vec<String>, Failure> {
    check_restore(from)?;
    let is_named = |id: &str, name: &str| id == name || id.split_once('-').is_some_and(|(_, rest)| rest == name);
    if let Some((id, _)) =
        record.status.backup.as_deref().zip(non_empty(&from.backup)).filter(|(id, name)| !is_named(id, name))
    {
        return Err(because(
            "InvalidSpec",
            format!(
                "spec.restoreFrom.backup: the restore of {id} has begun; name that again, or use a new Tenant for another"
            ),
        ));
    }
    secrets::target(cx, &from.target).await?;
    secrets::passphrase(cx, &from.encryption_secret).await?;
    let mut versions = Vec::new();
    for name in [&from.encryption_secret, &from.target.credentials_secret].into_iter().filter_map(NameRef::get) {
        versions.extend(cx.secret(name).await.map_err(of_api)?.map(|secret| secret.resource_version.clone()));
    }
    Ok(versions)
}

/// Starts or follows the Job of the record's step, and returns its result once it has one.
async fn follow(
    pass: &mut Pass<'_>,
    from: &RestoreFrom,
    record: &RestoreRecord,
    secrets: &[String],
) -> Result<Option<Restored>, Failure> {
    let (cx, images) = (pass.cx, pass.images.clone()?);
    let run = Run::new(cx, KIND, &(record.step, from, secrets));
    let what = if record.step == RestoreStep::Secrets { "Secrets" } else { "users, buckets and objects" };
    let running = because("Restoring", format!("a Job is bringing back the {what}"));
    let cause = match run.follow(&images, &from.job.clone().unwrap_or_default()).await? {
        None => {
            // An edit of `restoreFrom` or of a Secret has left the run that it replaces.
            end_runs(cx).await?;
            let work = match (record.step, record.status.backup.clone()) {
                (RestoreStep::Data, Some(id)) => {
                    Work::RestoreData { servers: Servers::find(cx).await.map_err(of_api)?, id }
                }
                _ => Work::RestoreSecrets { backup: non_empty(&from.backup).map(String::from) },
            };
            let RestoreFrom { target, encryption_secret, .. } = from.clone();
            let request = Request { tenant: cx.tenant.name().into(), target, encryption_secret, work };
            run.start(&request, cx.owner_reference()).await?;
            pass.again_after(Duration::ZERO);
            running
        }
        Some(State::Running { progress: so_far, obstacle }) => {
            pass.status.restore.get_or_insert_default().progress = progress(&so_far);
            pass.again_after(POLL);
            obstacle.unwrap_or(running)
        }
        Some(State::Succeeded(_, Outcome::Restored(restored))) => return Ok(Some(restored)),
        Some(State::Succeeded(..)) => return run.end().await.and(Err(running)),
        Some(State::Failed(failure, at)) => {
            if at.checked_add(RETRY_AFTER).is_ok_and(|retry| retry <= pass.now) {
                run.end().await?;
            }
            return Err(failure);
        }
    };
    pass.say(RESTORED, false, &cause.reason, &cause.message);
    Ok(None)
}

async fn end_runs(cx: &Context) -> Result<(), Failure> {
    let params = ListParams::default().labels(&format!("{JOB_FOR}={}", cx.tenant.name()));
    let prefix = Run::prefix(cx, KIND);
    let keep = |metadata: ObjectMeta| metadata.name.filter(|name| name.starts_with(&prefix));
    let runs = pages::list_metadata(&cx.api::<Secret>(), &params, keep).await;
    for name in runs.doing(|| "list Secrets".into()).map_err(of_api)? {
        job::end(cx, &name).await?;
    }
    Ok(())
}

/// `restoreFrom` was removed, so an unfinished restore ends. The tenant controller deletes the record.
async fn abandon(pass: &mut Pass<'_>) -> Result<(), Failure> {
    let cx = pass.cx;
    let has_begun = pass.status.restore.take().is_some();
    if has_begun && cx.status().condition(RESTORED).is_some_and(|condition| condition.status != "True") {
        end_runs(cx).await?;
        let message =
            "restoreFrom was removed before the restore had finished, so the Tenant has only a part of the backup";
        cx.event(Severity::Warning, "RestoreAbandoned", message).await;
    }
    Ok(())
}
