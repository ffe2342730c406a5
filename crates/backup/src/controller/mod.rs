//! The backup controller: one pass looks after a Tenant's restore, and then after its Backups.

mod backups;
mod history;
mod restore;
mod run;
mod watch;

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use tenantry_api::{
    TenantStatus,
    backup::{BACKED_UP, RESTORED, TenantBackupStatus},
};
use tenantry_backup_job::Failure;
use tenantry_runtime::{Context, Controller, Next, Owner};
pub use watch::Backups;

pub use crate::job::Images;

/// Only an edit or a new Backup can give the controller something to do, and both wake it.
const IDLE: Duration = Duration::from_hours(24);
/// No watch reports a Job's end, or a right that is granted.
const POLL: Duration = Duration::from_secs(1);
const POLL_WHILE_WAITING: Duration = Duration::from_secs(5);

pub struct BackupController {
    backups: Arc<Backups>,
}

/// What a pass has to report, and when the next is due.
struct Pass<'a> {
    cx: &'a Context,
    images: Result<Images, Failure>,
    now: Timestamp,
    status: TenantBackupStatus,
    conditions: Vec<Condition>,
    again: Duration,
}

impl Pass<'_> {
    fn again_after(&mut self, wait: Duration) {
        self.again = self.again.min(wait);
    }

    fn again_at(&mut self, time: Option<Timestamp>) {
        let wait = time.filter(|time| *time > self.now).and_then(|time| time.duration_since(self.now).try_into().ok());
        self.again_after(wait.unwrap_or(IDLE));
    }

    fn say(&mut self, kind: &str, holds: bool, reason: &str, message: &str) {
        self.conditions.push(self.cx.condition(kind, holds, reason, message));
    }

    fn fail(&mut self, kind: &str, failure: &Failure) {
        // One call that fails says nothing about the backups.
        match self.cx.status().condition(kind).filter(|_| failure.reason == "ApiUnavailable") {
            Some(before) => self.conditions.push(before.clone()),
            None => self.say(kind, false, &failure.reason, &failure.message),
        }
        // An edit or a change to a Secret starts a pass by itself.
        if !["InvalidSpec", "InvalidSecret", "SecretNotFound"].contains(&failure.reason.as_str()) {
            self.again_after(POLL_WHILE_WAITING);
        }
    }
}

impl BackupController {
    pub fn new(backups: Arc<Backups>) -> Self {
        Self { backups }
    }
}

impl Controller for BackupController {
    const OWNER: Owner = Owner::Backup;

    async fn reconcile(&mut self, cx: &Context) -> Next {
        self.backups.subscribe(cx);
        let (spec, images) = (&cx.tenant.spec, self.backups.images().await);
        let mut status = cx.status().backup.unwrap_or_default();
        (status.job_image, status.mover_image) = images.clone().ok().map(|it| (it.job, it.mover)).unzip();
        let mut pass = Pass { cx, images, now: Timestamp::now(), status, conditions: Vec::new(), again: IDLE };

        let is_restoring = restore::advance(&mut pass).await.unwrap_or_else(|failure| {
            pass.fail(RESTORED, &failure);
            spec.restore_from.is_some()
        });
        if let Err(failure) = backups::advance(&mut pass, is_restoring).await {
            pass.fail(BACKED_UP, &failure);
        }
        let Pass { status, conditions, again, .. } = pass;
        let backup = (!conditions.is_empty()).then_some(status);
        match cx.report(TenantStatus { conditions, backup, ..TenantStatus::default() }).await {
            Ok(()) => Next::After(again),
            Err(error) => {
                tracing::warn!("{error}");
                Next::Retry
            }
        }
    }
}

/// A controller that costs nothing for a Tenant that has never had a backup or a restore.
pub struct WhenDeclared<C>(C);

pub fn when_declared<C>(make: impl Fn() -> C) -> impl Fn() -> WhenDeclared<C> {
    move || WhenDeclared(make())
}

impl<C: Controller> Controller for WhenDeclared<C> {
    const OWNER: Owner = C::OWNER;

    async fn reconcile(&mut self, cx: &Context) -> Next {
        let spec = &cx.tenant.spec;
        match spec.backup.is_none() && spec.restore_from.is_none() && cx.status() == TenantStatus::default() {
            true => Next::After(IDLE),
            false => self.0.reconcile(cx).await,
        }
    }
}
