//! When new settings come into force. MinIO refuses peers that differ in them, so such a change is checked first,
//! recorded, and then reaches all servers at once.

use tenantry_api::{PendingRestart, Pool, RestartPolicy, StringMap, names};
use tenantry_runtime::digest;

use super::{
    Planner,
    material::Material,
    settings::{Change, misread_warning},
    workload::Workload,
};
use crate::{
    pods,
    problem::{Reason, some_of},
};

/// Whether running pods may be replaced one at a time.
#[derive(Debug, PartialEq)]
pub(super) enum Gate {
    /// As `restartPolicy` allows.
    Open,
    /// No: all are about to restart anyway.
    Closed,
    /// One pod of each of these pools, so that new pod settings prove themselves before they reach all at once.
    Trial(Vec<String>),
}

impl Planner<'_> {
    /// The workload to run from now on, or `None` if there has never been enough to start one.
    pub(super) fn choose_workload(&mut self, joining: &[Pool], material: &Material) -> (Option<Workload>, Gate) {
        let copy = self.record.settings.as_ref().and_then(|it| self.seen.children.secret(&it.environment));
        let variables = self.variables(copy.as_ref());
        let Some(settings) = self.record.settings.clone() else {
            let first = variables.and_then(|variables| self.change(None, &variables, &[], material));
            let first = first.filter(|_| material.problems.is_empty());
            return (first.map(|change| self.commit(change, &[], material)), Gate::Open);
        };

        let joining = &self.fit_to_join(joining, &settings, variables.as_ref().or(copy.as_ref()));
        let running = self.running_workload(settings, copy, variables.as_ref(), joining, material);
        running.environment.iter().for_each(|environment| self.note_environment(environment));
        let (ready, awaited) = self.check_joining(&running);
        let change = variables.and_then(|variables| self.change(Some(&running), &variables, &ready, material));
        let open = if self.key_file_changes(&running) { Gate::Closed } else { Gate::Open };
        let Some(change) = change else { return (Some(running), open) };
        // A pool that is about to be ready spares the servers a second restart.
        if awaited && !self.is_stopped() {
            return (Some(running), Gate::Closed);
        }
        match self.obstacle(&running, &change) {
            Some(Gate::Open) => (Some(running), open),
            Some(gate) => (Some(running), gate),
            None => {
                if !self.is_stopped() {
                    self.plan.announcement =
                        Some(("Restarting", format!("Restarting all servers: {}", some_of(&change.summary))));
                }
                (Some(self.commit(change, joining, material)), Gate::Closed)
            }
        }
    }

    /// Whether no server runs or is about to, so that a change restarts nothing.
    pub(super) fn is_stopped(&self) -> bool {
        self.seen.pods.is_empty() && self.seen.children.pool_sets().all(|set| set.number("/spec/replicas") == 0)
    }

    /// What the change still waits for.
    fn obstacle(&mut self, running: &Workload, change: &Change) -> Option<Gate> {
        let any_ready = self.seen.server_pods().any(pods::is_ready);
        // A lone server that is being replaced has as much to lose as one that serves.
        let is_returning = !any_ready
            && self.record.deployment_id.is_some()
            && !self.is_stopped()
            && running.serving().all(|member| self.trouble_in(&member.pool).is_none());
        let is_sound = any_ready || is_returning;
        if is_sound && let Err(problem) = self.try_image(running, &change.settings.image, is_returning) {
            let gate = if problem.stalls() { Gate::Open } else { Gate::Closed };
            self.report(problem);
            return Some(gate);
        }
        if is_sound && self.waits_for_kes(change) {
            return Some(Gate::Open);
        }
        let regains_a_pool =
            change.pools.iter().any(|pool| !running.settings.pools.contains(&pool.name) && self.returns(pool));
        let can_wait = (running.environment.is_some() && !regains_a_pool) || !self.is_stopped();
        let id = digest(&(&change.settings, running.digest()));
        let warnings = [
            self.kms_warning(change),
            self.root_name_warning(&change.environment),
            self.creds_secret_warning(&change.environment),
            misread_warning(running, change),
        ];
        if let Some(warning) = warnings.into_iter().flatten().reduce(|all, next| format!("{all}; and {next}")) {
            // The settings do not tell what a key file holds.
            let id = digest(&(id, self.kms_of(&change.environment)));
            if !self.has_approval(id, "Together", &change.summary, Some(warning)) {
                return Some(Gate::Closed);
            }
        } else if can_wait && !self.is_approved(id, "Together", &change.summary) {
            return Some(Gate::Closed);
        }
        // No pod can try new settings while its template has to keep the old key.
        if !self.is_writable() || self.key_file_changes(running) {
            return None;
        }
        let unproven = |pool: &str, revision: &str| {
            !self.seen.server_pods().any(|pod| {
                pods::pool(pod) == pool && pods::is_ready(pod) && pods::annotation(pod, pods::REVISION) == revision
            })
        };
        let trial: Vec<_> = running
            .serving()
            .filter(|it| change.settings.pools.contains(&it.pool.name) && self.servers_to_spare(running, &it.pool) > 0)
            .filter(|it| unproven(&it.pool.name, &it.revision))
            .map(|it| it.pool.name.clone())
            .collect();
        if trial.is_empty() && running.serving().all(|member| self.current_set(&member.set).is_some()) {
            return None;
        }
        self.report(Reason::Preflight.because(format!(
            "one pod of each pool must be ready with the new pod settings before all servers restart for: {}",
            some_of(&change.summary)
        )));
        Some(Gate::Trial(trial))
    }

    /// Reports a restart that `restartPolicy: Manual` holds back.
    pub(super) fn is_approved(&mut self, id: String, class: &str, changes: &[String]) -> bool {
        let has_served = self.record.deployment_id.is_some() || self.seen.server_pods().any(pods::is_ready);
        let default = if self.record.inherited().is_some() { RestartPolicy::Manual } else { RestartPolicy::Automatic };
        let is_manual = self.tenant.spec.restart_policy.unwrap_or(default) == RestartPolicy::Manual;
        !is_manual
            || !has_served
            || self.record.requested.as_ref() == Some(&id)
            || self.has_approval(id, class, changes, None)
    }

    fn has_approval(&mut self, id: String, class: &str, changes: &[String], warning: Option<String>) -> bool {
        if self.tenant.annotation(names::APPROVE_RESTART) == Some(&id) {
            return true;
        }
        let how = if class == "Together" { "that stops all servers together" } else { "of one pod at a time" };
        self.report(Reason::RestartPending.because(format!(
            "a restart {how} waits for approval ({}){}; run: kubectl -n {} annotate --overwrite tenant {} {}={id}",
            some_of(changes),
            warning.as_ref().map(|warning| format!(": {warning}")).unwrap_or_default(),
            self.names.namespace,
            self.names.tenant,
            names::APPROVE_RESTART
        )));
        self.plan.pending_restart =
            Some(PendingRestart { id: Some(id), class: Some(class.into()), changes: Some(changes.into()), warning });
        false
    }

    /// Records what must be known of the environment in force once its copy is gone.
    fn note_environment(&mut self, environment: &StringMap) {
        self.note_kms(environment);
        self.note_root_name(environment);
    }

    fn commit(&mut self, change: Change, joining: &[Pool], material: &Material) -> Workload {
        let Change { settings, pools, environment, .. } = change;
        let before =
            std::mem::replace(&mut self.record.pools, pools.into_iter().map(|it| (it.name.clone(), it)).collect());
        self.record.drained.extend(before.into_keys().filter(|name| !settings.pools.contains(name)));
        self.record.warm = false;
        self.record.draining.take_if(|name| !settings.pools.contains(name));
        self.record.kms = None;
        self.note_environment(&environment);
        self.workload(settings, Some(environment), joining, material, true)
    }
}
