//! Whether a restart may go ahead.

use tenantry_api::{PendingRestart, RestartPolicy, names};

use crate::{
    plan::stage::{Inputs, Output},
    pods,
    problem::{Reason, annotate_command, some_of},
    record::Record,
};

pub struct Restart {
    /// What the user approves it by.
    pub id: String,
    pub is_rolling: bool,
    pub changes: Vec<String>,
    /// What it may cost. With one, it needs an approval under any `restartPolicy`.
    pub warning: Option<String>,
}

impl Restart {
    pub fn rolling(id: String, change: &str) -> Self {
        Self { id, is_rolling: true, changes: vec![change.into()], warning: None }
    }

    /// Returns whether the restart may go ahead. If not, status says how to approve it.
    pub fn seek_approval(self, inputs: &Inputs<'_>, record: &Record, out: &mut Output) -> bool {
        let Self { id, is_rolling, changes, warning } = self;
        let has_served = record.deployment_id.is_some() || inputs.seen.server_pods().any(pods::is_ready);
        let default = if record.inherited().is_some() { RestartPolicy::Manual } else { RestartPolicy::Automatic };
        let is_manual = inputs.spec.restart_policy.unwrap_or(default) == RestartPolicy::Manual;
        let needs_approval = warning.is_some() || (is_manual && has_served && record.requested.as_ref() != Some(&id));
        if !needs_approval || inputs.tenant.annotation(names::APPROVE_RESTART) == Some(&id) {
            return true;
        }
        let (class, how) = if is_rolling {
            ("Rolling", "of one pod at a time")
        } else {
            ("Together", "that stops all servers together")
        };
        out.report(Reason::RestartPending.because(format!(
            "a restart {how} waits for approval ({}){}; run: {}",
            some_of(&changes),
            warning.as_ref().map(|warning| format!(": {warning}")).unwrap_or_default(),
            annotate_command(inputs.names, names::APPROVE_RESTART, &id)
        )));
        out.await_approval(PendingRestart { id: Some(id), class: Some(class.into()), changes: Some(changes), warning });
        false
    }
}

/// Records the annotation that asks for a restart, and returns whether its value is new.
pub fn note_request(inputs: &Inputs<'_>, record: &mut Record) -> bool {
    let request = inputs.tenant.annotation(names::RESTART).filter(|request| !request.is_empty());
    request.is_some_and(|request| record.restart.replace(request.into()).as_deref() != Some(request))
}
