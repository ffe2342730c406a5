//! One Backup, from its start to its end.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ListParams, Patch, PatchParams},
};
use serde_json::json;
use tenantry_api::{
    backup::{Backup, BackupOptions, BackupPhase, BackupStatus, COMPLETE},
    duration,
    names::{self, Names},
    non_empty,
};
use tenantry_backup_job::{BackedUp, Failure};
use tenantry_runtime::{Context, Doing, Owner, pages, text::clip};

use crate::{
    Outcome, Request, Servers, Work,
    archive::outlasts_volumes,
    failure::{because, of_api},
    job::{Run, State},
    references::References,
    request::{progress, signed},
};

const MAX_MESSAGE_BYTES: usize = 2048;

pub fn whole_seconds(time: Timestamp) -> Time {
    Time(Timestamp::from_second(time.as_second()).unwrap_or(time))
}

pub fn not_configured(tenant: &str) -> Failure {
    because("BackupNotConfigured", format!("Tenant {tenant} has no spec.backup; add it"))
}

pub fn of<'a>(cx: &'a Context, backup: &Backup) -> Run<'a> {
    Run::new(cx, "backup", &backup.metadata.uid)
}

/// The Backup's status in another phase, or with another message.
pub fn with_condition(backup: &Backup, phase: BackupPhase, reason: &str, message: &str) -> BackupStatus {
    let status = if phase == BackupPhase::Complete { "True" } else { "False" };
    let since = backup.condition().filter(|it| it.status == status).map(|it| it.last_transition_time.clone());
    let condition = Condition {
        type_: COMPLETE.into(),
        status: status.into(),
        reason: reason.into(),
        message: clip(message, MAX_MESSAGE_BYTES),
        observed_generation: backup.metadata.generation,
        last_transition_time: since.unwrap_or_else(|| whole_seconds(Timestamp::now())),
    };
    BackupStatus { conditions: vec![condition], phase: Some(phase), ..backup.status.clone().unwrap_or_default() }
}

pub fn waiting(backup: &Backup, cause: &Failure) -> BackupStatus {
    with_condition(backup, backup.phase(), &cause.reason, &cause.message)
}

/// The status that names the run's folder. It is stored before the Job is made, so that every try uses that folder.
pub fn begun(backup: &Backup, now: Timestamp) -> BackupStatus {
    BackupStatus {
        id: Some(format!("{}-{:.200}", now.strftime("%Y%m%dT%H%M%SZ"), backup.name_any())),
        start_time: Some(whole_seconds(now)),
        ..with_condition(backup, BackupPhase::Running, "Running", "the Job is starting")
    }
}

/// The status for a state of the Job.
pub fn following(backup: &Backup, state: &State, now: Timestamp) -> BackupStatus {
    let completion_time = Some(whole_seconds(now));
    match state {
        State::Running { progress: so_far, obstacle } => {
            let running = because("Running", "the Job is running; see status.progress");
            BackupStatus { progress: progress(so_far), ..waiting(backup, obstacle.as_ref().unwrap_or(&running)) }
        }
        State::Succeeded(copied, Outcome::BackedUp(BackedUp { summary, .. })) => BackupStatus {
            completion_time,
            progress: progress(copied),
            objects: Some(signed(summary.objects)),
            bytes: Some(signed(summary.bytes)),
            warnings: summary.warnings.clone(),
            ..with_condition(
                backup,
                BackupPhase::Complete,
                "Verified",
                "the target holds every object that the source listed",
            )
        },
        State::Succeeded(_, Outcome::Restored(_)) => following(
            backup,
            &State::Failed(because("JobFailed", "the Job reported a restore; make another Backup"), now),
            now,
        ),
        State::Failed(failure, _) => BackupStatus {
            completion_time,
            ..with_condition(backup, BackupPhase::Failed, &failure.reason, &failure.message)
        },
    }
}

/// Writes the status if it differs, and returns the Backup with it. It fails if the Backup has changed meanwhile.
pub async fn report(client: Client, backup: &Backup, status: BackupStatus) -> Result<Backup, Failure> {
    if backup.status.as_ref() == Some(&status) {
        return Ok(backup.clone());
    }
    let (api, name) = (Api::<Backup>::namespaced(client, &backup.namespace().unwrap_or_default()), backup.name_any());
    let metadata = json!({"resourceVersion": backup.metadata.resource_version});
    let patch = json!({"apiVersion": Backup::api_version(&()), "kind": Backup::kind(&()), "metadata": metadata, "status": status});
    let written =
        api.patch_status(&name, &PatchParams::apply(Owner::Backup.field_manager()).force(), &Patch::Apply(patch)).await;
    written.doing(|| format!("write the status of Backup {name}")).map_err(of_api)
}

pub async fn request(
    cx: &Context,
    options: &BackupOptions,
    backup: &Backup,
    servers: Servers,
) -> Result<Request, Failure> {
    let (names, mut objects) = (Names::of(&cx.tenant), References::of(&cx.tenant.spec));
    let params = ListParams::default().labels(&format!("{}={}", names::KEPT_WITH_VOLUMES, names.tenant));
    let keep = |metadata: kube::api::ObjectMeta| metadata.name.filter(|name| outlasts_volumes(names, name));
    let kept = pages::list_metadata(&cx.api::<Secret>(), &params, keep).await;
    objects.secrets.extend(kept.doing(|| "list Secrets".into()).map_err(of_api)?);
    let retention = options.retention.clone().unwrap_or_default();
    let work = Work::BackUp {
        servers,
        id: backup.status.as_ref().and_then(|status| status.id.clone()).unwrap_or_default(),
        name: backup.name_any(),
        include: options.include_buckets.clone(),
        exclude: options.exclude_buckets.clone(),
        keep_count: retention.count,
        keep_age: non_empty(&retention.age).and_then(duration::parse),
        objects,
    };
    let BackupOptions { target, encryption_secret, .. } = options.clone();
    Ok(Request { tenant: names.tenant.into(), target, encryption_secret, work })
}
