//! Makes passes on a simulated cluster, in which every restart is approved, every certificate is signed and every drain
//! finishes, and notes what they do.

use std::collections::BTreeSet;

use tenantry_api::{PendingRestart, Tenant, names};
use tenantry_minio::DrainState;

use super::{
    forecast::{Change, Class, Forecast, Restart},
    placeholder,
};
use crate::{
    kinds::Kind,
    observed::Observed,
    options::Options,
    plan::{Action, Plan, Target, plan},
    pods,
    problem::{Finding, Problem, Reason},
    simulation::{Simulation, at},
};

/// Enough passes for everything but the replacement of pods.
const PASSES: usize = 100;
/// A new CA replaces each pod twice, and another change may come on top.
const PASSES_PER_POD: usize = 4;

#[derive(Default)]
pub struct Notes {
    /// It lacks the changes to the children, which show in the cluster.
    pub forecast: Forecast,
    /// The StatefulSets that had to be made anew.
    pub replaced: BTreeSet<String>,
    /// Those of the last pass.
    pub problems: Vec<Problem>,
    /// Why the next restart of all servers happens.
    cause: Option<String>,
    /// Whether the next restart had to be approved.
    needed_approval: bool,
}

/// Makes passes until one changes nothing, and returns what there is then.
pub fn settle(mut tenant: Tenant, options: &Options, mut seen: Observed) -> (Notes, Observed) {
    seen.pods.retain(|pod| !pods::is_stopping(pod));
    seen.kes_pods.retain(|pod| !pods::is_stopping(pod));
    // Only the operator knows whether it has repeated a drain, and the outcome is the same.
    seen.servers.drains_to_repeat.clear();
    let (mut notes, mut cluster) = (Notes::default(), Simulation::new(tenant.name(), seen));
    notes.stopped(Class::Stop, cluster.react());
    for _ in 0..PASSES + PASSES_PER_POD * (cluster.seen.pods.len() + cluster.seen.legacy.pods.len()) {
        let plan = plan(&tenant, options, &cluster.seen, "");
        if !notes.carry_out(plan, &mut tenant, &mut cluster) {
            break;
        }
        notes.stopped(Class::Stop, cluster.react());
    }
    (notes, cluster.seen)
}

impl Notes {
    /// Returns whether anything changed.
    fn carry_out(&mut self, plan: Plan, tenant: &mut Tenant, cluster: &mut Simulation) -> bool {
        let has_changed = plan.writes(cluster.seen.record.as_ref()) || plan.pending_restart.is_some();
        self.problems = plan.problems;
        cluster.seen.record = plan.record.or(cluster.seen.record.take());
        if let Some((_, message)) = plan.event {
            self.cause = Some(message.split_once(": ").map_or(message.as_str(), |(_, cause)| cause).into());
        }
        if let Some(PendingRestart { id: Some(id), warning, waits_until, .. }) = plan.pending_restart {
            self.needed_approval |= waits_until.is_none();
            let scheduled = waits_until.map(|time| {
                Reason::RestartScheduled.because(format!("the restart waits for the maintenance window at {}", time.0))
            });
            let finding = warning
                .map(|message| Reason::RestartPending.because(message))
                .or(scheduled)
                .map(|it| Finding::from(&it));
            self.forecast.warnings.extend(finding.filter(|finding| !self.forecast.warnings.contains(finding)));
            tenant.metadata.annotations.get_or_insert_default().insert(names::APPROVE_RESTART.into(), id);
        }
        for action in plan.prerequisites.into_iter().chain(plan.steps).chain(plan.replacements).map(|step| step.action)
        {
            self.note(&action, &cluster.seen);
            let stopped = cluster.apply(action.clone());
            match action {
                Action::StopPod { .. } => self.stopped(Class::Rolling, stopped),
                Action::StopPods { .. } => self.stopped(Class::Together, stopped),
                Action::StartDrain(pool) => cluster.set_drain(&pool, DrainState::Complete),
                Action::RequestCertificate { subject, .. } => {
                    _ = placeholder::sign(tenant, &subject, &mut cluster.seen)
                }
                _ => self.stopped(Class::Stop, stopped),
            }
        }
        has_changed | placeholder::answer_for_cert_manager(&mut cluster.seen)
    }

    /// Notes what an action does, unless a child shows that.
    fn note(&mut self, action: &Action, seen: &Observed) {
        let kind = |target: &Target| format!("{:?}", target.kind);
        let pool = |argument: &str| {
            let settings = seen.record.iter().filter_map(|record| record.settings.as_ref());
            let mut pools = settings.flat_map(|it| it.pools.iter().zip(it.arguments()));
            pools.find(|(_, it)| *it == argument).map_or(argument, |(pool, _)| pool).to_owned()
        };
        match action {
            Action::Replace { target, .. } => drop(self.replaced.insert(target.name.clone())),
            Action::Delete(target) if [Kind::ROLE, Kind::ROLE_BINDING, Kind::CLAIM].contains(&target.kind) => {
                self.change("delete", &kind(target), &target.name, None);
            }
            Action::Patch { target, .. } if target.kind != Kind::POD => {
                self.change("update", &kind(target), &target.name, None)
            }
            Action::CreateKeptSecret { name, .. } => self.change("create", "Secret", name, None),
            // An object with no UID was made in the simulation.
            Action::SetOwners { target, owners } if target.uid.is_some() => {
                let is_owned = owners.as_array().into_iter().flatten().any(|it| at::<String>(it, "/kind") == "Tenant");
                let detail = if is_owned { "is deleted with the Tenant" } else { "outlives the Tenant" };
                self.change("update", &kind(target), &target.name, Some(detail));
            }
            Action::GrowClaim { target, size } | Action::AutoGrowClaim { target, size, .. } => {
                self.change("grow", &kind(target), &target.name, Some(&format!("to {size}")))
            }
            Action::RequestCertificate { approve: false, .. } => {
                self.forecast.warnings.push(Finding::from(&Reason::CertificateNotApproved.because(
                    "the new certificate has names outside this namespace's Services, so an administrator must approve its \
                     CertificateSigningRequest",
                )));
            }
            Action::StartDrain(argument) => self.change("drain", "Pool", &pool(argument), None),
            Action::CancelDrain(argument) => self.change("keep", "Pool", &pool(argument), None),
            Action::Configure(it) => self.change("update", "AuditTarget", it.target(), Some("with no restart")),
            Action::RemoveConfiguration(target) => self.change("delete", "AuditTarget", target, None),
            Action::GrantMetrics(_) => self.change("create", "AccessKey", "for metrics", None),
            Action::RevokeMetrics { secret, .. } => {
                self.change("delete", "AccessKey", "for metrics", None);
                self.change("delete", "Secret", &secret.name, None);
            }
            _ => {}
        }
    }

    fn change(&mut self, action: &str, kind: &str, name: &str, detail: Option<&str>) {
        let details = detail.into_iter().map(Into::into).collect();
        let change = Change { action: action.into(), kind: kind.into(), name: name.into(), details };
        self.forecast.changes.extend(Some(change).filter(|change| !self.forecast.changes.contains(change)));
    }

    /// Pods that stop one after another for the same reason are one restart.
    fn stopped(&mut self, class: Class, pods: Vec<String>) {
        if pods.is_empty() {
            return;
        }
        let needs_approval = std::mem::take(&mut self.needed_approval);
        let goes_on = |last: &&mut Restart| {
            last.class == class && !needs_approval && !pods.iter().any(|pod| last.pods.contains(pod))
        };
        match self.forecast.restarts.last_mut().filter(goes_on) {
            Some(last) => last.pods.extend(pods),
            None => {
                let cause = self.cause.take_if(|_| class == Class::Together);
                self.forecast.restarts.push(Restart { class, pods, cause, needs_approval });
            }
        }
    }
}
