//! What a Tenant's Backups add up to. No I/O.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use tenantry_api::backup::{self, Backup, BackupPhase, SCHEDULED_FOR, Success, TenantBackupStatus};
use tenantry_backup_job::Failure;

use super::run::whole_seconds;
use crate::{failure::because, schedule::Schedule};

/// How many scheduled Backups that failed are kept, with their logs.
const FAILURES_KEPT: usize = 3;

pub fn is_scheduled(backup: &Backup) -> bool {
    backup.labels().contains_key(SCHEDULED_FOR)
}

/// Brings the times that follow from the schedule up to date.
pub fn note_schedule(status: &mut TenantBackupStatus, schedule: Option<&Schedule>, now: Timestamp) {
    let since = schedule.map(|_| status.scheduled_since.clone().unwrap_or_else(|| whole_seconds(now)));
    let after = |time: Option<Time>| schedule.zip(since.clone().max(time));
    let success = status.last_success.as_ref().and_then(|it| it.time.clone());
    status.next_schedule_time =
        after(status.last_schedule_time.clone()).and_then(|(it, time)| it.after(time.0)).map(Time);
    status.late_time = after(success).and_then(|(it, time)| it.late_after(time.0)).map(Time);
    status.scheduled_since = since;
}

/// Notes the latest success, and a failure after it. Status remembers both, since Backups can be deleted.
pub fn note_results(status: &mut TenantBackupStatus, all: &[Backup]) {
    for backup in all {
        let (name, Some(own), Some(condition)) = (backup.name_any(), &backup.status, backup.condition()) else {
            continue;
        };
        let (time, warnings) = (own.completion_time.clone(), own.warnings.clone());
        match backup.phase() {
            BackupPhase::Complete if status.last_success.iter().all(|it| it.time < time) => {
                let (objects, bytes) = (own.objects.unwrap_or_default(), own.bytes.unwrap_or_default());
                status.last_success = Some(Success { name, time, objects, bytes, warnings });
            }
            BackupPhase::Failed if status.last_failure.iter().all(|it| it.time < time) => {
                let (reason, message) = (condition.reason.clone(), condition.message.clone());
                status.last_failure = Some(backup::Failure { name, time, reason, message });
            }
            _ => {}
        }
    }
    let success = status.last_success.as_ref().and_then(|it| it.time.clone());
    status.last_failure.take_if(|failure| failure.time < success);
}

/// The message of condition BackedUp, or why it is false.
pub fn verdict(status: &TenantBackupStatus, now: Timestamp) -> Result<String, Failure> {
    if let Some(failure) = &status.last_failure {
        return Err(because(&failure.reason, format!("Backup {} failed: {}", failure.name, failure.message)));
    }
    if let Some(late) = status.late_time.as_ref().filter(|late| late.0 <= now) {
        let message = format!("no backup had completed by {}; see what the newest Backup waits for", late.0);
        return Err(because("BackupLate", message));
    }
    let none = || because("NoBackupYet", "no backup has completed yet; `kubectl tenantry backup` starts one now");
    let Success { name, warnings, .. } = status.last_success.as_ref().ok_or_else(none)?;
    let notes: String = warnings.iter().map(|warning| format!(". Note: {}", warning.trim_end_matches('.'))).collect();
    Ok(format!("Backup {name} is complete{notes}"))
}

/// The complete Backups that are not among the `retained` IDs, if those are known, and the older scheduled failures.
pub fn obsolete<'a>(all: &'a [Backup], retained: Option<&'a [String]>) -> Vec<&'a Backup> {
    let is_gone = |backup: &&Backup| {
        let id = backup.status.as_ref().and_then(|status| status.id.as_ref());
        backup.phase() == BackupPhase::Complete && id.zip(retained).is_some_and(|(id, ids)| !ids.contains(id))
    };
    let mut failed = Vec::from_iter(all.iter().filter(|it| it.phase() == BackupPhase::Failed && is_scheduled(it)));
    failed.sort_by_key(|backup| backup.creation_timestamp());
    all.iter().filter(is_gone).chain(failed.into_iter().rev().skip(FAILURES_KEPT)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};
    use tenantry_api::backup::BackupOptions;

    use super::*;

    fn day(number: u32) -> Timestamp {
        format!("2026-01-{number:02}T02:10:00Z").parse().unwrap()
    }

    fn backup(number: u32, phase: &str) -> Backup {
        let condition = json!({"type": "Complete", "reason": "TargetFull", "lastTransitionTime": day(number)});
        from_value(json!({
            "metadata": {"name": number.to_string(), "creationTimestamp": day(number), "labels": {SCHEDULED_FOR: "acme"}},
            "spec": {"tenantRef": {"name": "acme"}},
            "status": {"phase": phase, "id": number.to_string(), "completionTime": day(number), "conditions": [condition]},
        }))
        .unwrap()
    }

    #[test]
    fn a_failure_or_a_late_backup_shows_until_one_completes() {
        let daily = Schedule::of(&BackupOptions { schedule: Some("0 2 * * *".into()), ..Default::default() }).unwrap();
        let mut status = TenantBackupStatus::default();
        let mut reason = |all: &[Backup], today| {
            note_results(&mut status, all);
            note_schedule(&mut status, daily.as_ref(), day(today));
            verdict(&status, day(today)).map_or_else(|failure| failure.reason, |_| "Complete".into())
        };
        assert_eq!([reason(&[], 1), reason(&[], 2), reason(&[], 3)], ["NoBackupYet", "NoBackupYet", "BackupLate"]);
        assert_eq!(reason(&[backup(3, "Complete")], 3), "Complete");
        assert_eq!([reason(&[], 4), reason(&[], 5)], ["Complete", "BackupLate"], "though its Backup was deleted");
        assert_eq!([reason(&[backup(5, "Failed")], 5), reason(&[], 6)], ["TargetFull"; 2]);
        assert_eq!(reason(&[backup(6, "Complete"), backup(5, "Failed")], 6), "Complete");
    }

    #[test]
    fn a_backup_object_goes_only_on_the_targets_word() {
        let mut all = Vec::from([1, 2].map(|number| backup(number, "Complete")));
        all.extend([6, 3, 4, 5].map(|number| backup(number, "Failed")));
        let names = |retained| Vec::from_iter(obsolete(&all, retained).into_iter().map(ResourceExt::name_any));
        let retained = ["2".to_owned()];
        assert_eq!((names(None), names(Some(&retained))), (vec!["3".to_owned()], vec!["1".to_owned(), "3".to_owned()]));
    }
}
