//! Whether a restart may go ahead: it may need an approval, and then a maintenance window.

use jiff::Timestamp;
use tenantry_api::{PendingRestart, RestartPolicy, names};
use tenantry_runtime::digest;

use super::windows::next_opening;
use crate::{
    plan::stage::{Inputs, Output},
    pods,
    problem::{Reason, annotate_command, some_of},
    record::Record,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Priority {
    /// It waits for a maintenance window.
    Routine,
    /// It repairs something or takes access away, and waits for no window.
    Urgent,
    /// It returns to what was approved before, and waits only if it has a warning.
    Rollback,
}

pub struct Restart {
    /// What the user approves it by.
    pub id: String,
    pub is_rolling: bool,
    pub changes: Vec<String>,
    /// What it may cost. With one, it needs an approval under any `restartPolicy`.
    pub warning: Option<String>,
    pub priority: Priority,
}

impl Restart {
    pub fn rolling(id: String, change: &str, is_urgent: bool) -> Self {
        let priority = if is_urgent { Priority::Urgent } else { Priority::Routine };
        Self { id, is_rolling: true, changes: vec![change.into()], warning: None, priority }
    }

    /// Returns whether the restart may go ahead. If not, status says what it waits for.
    pub fn seek_approval(self, inputs: &Inputs<'_>, record: &Record, out: &mut Output) -> bool {
        let Self { id, is_rolling, changes, warning, priority } = self;
        let has_served = record.deployment_id.is_some() || inputs.seen.server_pods().any(pods::is_ready);
        let default = if record.inherited().is_some() { RestartPolicy::Manual } else { RestartPolicy::Automatic };
        let is_manual = inputs.spec.restart_policy.unwrap_or(default) == RestartPolicy::Manual;
        let is_asked_for = record.requested.as_ref() == Some(&id) || priority == Priority::Rollback;
        let needs_approval = warning.is_some() || (is_manual && has_served && !is_asked_for);
        // One approval lets the restart wait for its window, and another lets it go now.
        let (given, at_once) = (inputs.tenant.annotation(names::APPROVE_RESTART), digest(&(&id, "now")));
        if given == Some(&at_once) {
            return true;
        }
        let (class, how) = if is_rolling {
            ("Rolling", "of one pod at a time")
        } else {
            ("Together", "that stops all servers together")
        };
        let pending =
            PendingRestart { class: Some(class.into()), changes: Some(changes.clone()), ..Default::default() };
        let (changes, command) = (some_of(&changes), |id| annotate_command(inputs.names, names::APPROVE_RESTART, id));
        if needs_approval && given != Some(&id) {
            out.report(Reason::RestartPending.because(format!(
                "a restart {how} waits for approval ({changes}){}; run: {}",
                warning.as_ref().map(|warning| format!(": {warning}")).unwrap_or_default(),
                command(&id)
            )));
            out.await_approval(PendingRestart { id: Some(id.clone()), warning, ..pending });
            return false;
        }

        // Servers that take no writes have nothing to lose by a restart.
        let has_quorum = inputs.seen.is_writable() || (is_rolling && inputs.seen.server_pods().any(pods::is_ready));
        if priority != Priority::Routine || is_asked_for || !has_quorum {
            return true;
        }
        let opening = match next_opening(&inputs.spec.maintenance_windows, inputs.seen.now) {
            Ok(Some(opening)) => opening,
            Ok(None) => return true,
            // `check_windows` reports why.
            Err(_) => return false,
        };
        out.report(Reason::RestartScheduled.because(format!(
            "a restart {how} ({changes}) waits for the maintenance window at {opening}; to restart now, run: {}",
            command(&at_once)
        )));
        out.await_approval(PendingRestart { id: Some(at_once.clone()), waits_until: Some(opening.into()), ..pending });
        out.revisit_at(opening);
        false
    }
}

/// Reports a window that names no time. Restarts that can wait then do.
pub fn check_windows(inputs: &Inputs<'_>, out: &mut Output) -> Option<Timestamp> {
    out.or_report(next_opening(&inputs.spec.maintenance_windows, inputs.seen.now)).flatten()
}

/// Records the annotation that asks for a restart, and returns whether its value is new.
pub fn note_request(inputs: &Inputs<'_>, record: &mut Record) -> bool {
    let request = inputs.tenant.annotation(names::RESTART).filter(|request| !request.is_empty());
    request.is_some_and(|request| record.restart.replace(request.into()).as_deref() != Some(request))
}
