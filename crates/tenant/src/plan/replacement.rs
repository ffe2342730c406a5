//! Which pods to delete, so that their StatefulSets make them again from the current template.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;

use super::{
    Action, Planner,
    action::Target,
    together::Gate,
    workload::{Member, Workload},
};
use crate::{kinds::Kind, pods, problem::Reason, render::layout};

/// Peers try a returned server's drives again after pauses of up to 30 seconds, and no call shows whether they have.
/// Stopping the next server sooner fails writes. Five of the 30 pass while that pod leaves its Services.
const STEADY: Duration = Duration::from_secs(25);
/// With the default readiness probe, the rest have passed before the pod is ready.
const STEADY_AFTER_DEFAULT_PROBE: Duration = Duration::from_secs(2);
/// A StatefulSet makes a pod's claims just before the pod, and we may have listed in between.
const CLAIM_LAG_SECONDS: i64 = 5;

impl<'a> Planner<'a> {
    pub(super) fn replace_pods(&mut self, workload: &Workload, gate: &Gate) {
        self.remove_finished_preflights();
        let (restarting, outdated) = self.pods_behind(workload);
        // A pod deleted any sooner would come back as it is.
        let templates_hold = workload.serving().all(|member| self.current_set(&member.set).is_some());
        if !restarting.is_empty() {
            self.report(Reason::Restarting.because("all servers are restarting together, with new settings"));
            if templates_hold {
                self.stop_together(workload, &restarting);
            }
            return;
        }

        let (idle, running): (Vec<_>, Vec<_>) =
            outdated.iter().copied().partition(|pod| pods::is_joining(pod) || !pods::is_running(pod));
        for pod in self.seen.pods.iter().filter(|pod| !pods::is_stopping(pod)) {
            let is_current =
                workload.member(pods::pool(pod)).is_some_and(|member| self.current_set(&member.set).is_some());
            if is_current && (idle.contains(&pod) || self.lost_a_claim(pod)) {
                self.stop(pod, false, "it is not running, and its settings or claims have changed");
            }
        }
        let Some(first) = running.first() else {
            if idle.iter().any(|pod| !pods::is_joining(pod)) {
                self.report(Reason::RollingRestart.because("replacing pods that are not running"));
            }
            return;
        };
        let candidates: Vec<_> = match gate {
            Gate::Closed => return,
            Gate::Trial(pools) => {
                running.iter().copied().filter(|pod| pools.iter().any(|it| it == pods::pool(pod))).collect()
            }
            Gate::Open if self.is_approved(workload.digest(), "Rolling", &["pod settings".into()]) => running.clone(),
            Gate::Open => return,
        };
        let spare =
            workload.member(pods::pool(first)).map_or(0, |member| self.servers_to_spare(workload, &member.pool));
        let waits_for = match self.next_to_stop(workload, &candidates).filter(|_| templates_hold) {
            Some(Ok(pod)) => {
                let ask = pods::is_ready(pod)
                    && workload.member(pods::pool(pod)).is_some_and(|it| self.servers_to_spare(workload, &it.pool) > 0);
                self.stop(pod, ask, if ask { "quorum survives it" } else { "its settings have changed" });
                String::new()
            }
            Some(Err(obstacle)) => format!("; waiting until {obstacle}"),
            None => String::new(),
        };
        let warning =
            if spare == 0 { "; this layout cannot lose a server, so each one interrupts service" } else { "" };
        self.report(
            Reason::RollingRestart
                .because(format!("replacing pods one at a time, {} to go{waits_for}{warning}", running.len())),
        );
    }

    /// The pods of another epoch, and the other pods that differ from their template.
    fn pods_behind(&self, workload: &Workload) -> (Vec<&'a Pod>, Vec<&'a Pod>) {
        let (mut restarting, mut outdated) = (Vec::new(), Vec::new());
        for member in &workload.members {
            for pod in self.pods_of(member).flatten() {
                if !member.joining && pods::annotation(pod, pods::EPOCH) != workload.settings.epoch.to_string() {
                    restarting.push(pod);
                } else if pods::annotation(pod, pods::REVISION) != member.revision && !pods::is_stopping(pod) {
                    outdated.push(pod);
                }
            }
        }
        (restarting, outdated)
    }

    pub(super) fn pod(&self, name: &str) -> Option<&'a Pod> {
        self.seen.pods.iter().find(|pod| pods::name(pod) == name)
    }

    /// Each of a pool's servers, in order, or `None` where its pod is missing.
    pub(super) fn pods_of(&self, member: &Member) -> impl Iterator<Item = Option<&'a Pod>> {
        layout::pods(self.names, &member.pool).map(|name| self.pod(&name))
    }

    /// The pod to replace now, or what must happen first.
    fn next_to_stop(&mut self, workload: &Workload, candidates: &[&'a Pod]) -> Option<Result<&'a Pod, &'static str>> {
        let all: Vec<_> = workload.serving().flat_map(|member| self.pods_of(member)).collect();
        let cluster = self.seen.servers.cluster.as_ref();
        // A server with a new drive begins to heal it before its pod is ready.
        let is_healing = |pod: &Pod| cluster.is_some_and(|it| it.is_healing_on(pods::name(pod)));
        let broken = candidates.iter().find(|pod| !pods::is_ready(pod) && !is_healing(pod));
        // One replaced pod that does not come up ends the roll, unless there is no service left to protect.
        let others_are_ready =
            all.iter().all(|pod| pod.is_some_and(|pod| pods::is_ready(pod) || candidates.contains(&pod)));
        let next = *broken.or(candidates.first())?;
        if broken.is_some() && (others_are_ready || !all.iter().flatten().any(|pod| pods::is_ready(pod))) {
            return Some(Ok(next));
        }
        let steady = if self.tenant.spec.readiness.is_some() { STEADY } else { STEADY_AFTER_DEFAULT_PROBE };
        Some(match cluster {
            _ if !others_are_ready => Err("every other server is ready"),
            // With one server there is no quorum to protect, and the change may be what makes it reachable again.
            _ if all.len() == 1 && cluster.is_none_or(|it| it.healing_drives() == 0) => Ok(next),
            None => Err("a server answers the operator"),
            Some(cluster) if cluster.healing_drives() > 0 => Err("no drive is healing"),
            Some(_) if !self.record.warm || !self.has_been_whole_for(steady) => {
                Err("every drive has been online for a while")
            }
            Some(_) => Ok(next),
        })
    }

    /// A StatefulSet makes claims only along with a pod.
    pub(super) fn lost_a_claim(&self, pod: &Pod) -> bool {
        let own = format!("-{}", pods::name(pod));
        pods::node(pod).is_none()
            && self.age(&pod.metadata) > CLAIM_LAG_SECONDS
            && pods::claims(pod).any(|name| name.ends_with(&own) && self.claim(name).is_none())
    }

    pub(super) fn stop(&mut self, pod: &Pod, ask: bool, why: &str) {
        let target = Target::new(Kind::Pod, &pod.metadata);
        let message = format!("Replacing pod {}: {why}", target.name);
        self.plan.replacements.push(Action::StopPod { target, ask }.announced("PodReplaced", message));
    }

    fn stop_together(&mut self, workload: &Workload, pods: &[&Pod]) {
        let spec = &self.tenant.spec;
        // With no server left to send clients to, the wait to leave the Service would only lengthen the interruption.
        let needs_time = spec.lifecycle.as_ref().is_some_and(|hooks| hooks.pre_stop.is_some())
            || spec.side_cars.as_ref().is_some_and(|side_cars| !side_cars.containers.is_empty())
            || workload.serving().any(|member| member.pool.termination_grace_period_seconds.is_some());
        let targets: Vec<_> = pods
            .iter()
            .filter(|pod| !pods::is_stopping(pod))
            .map(|pod| Target::new(Kind::Pod, &pod.metadata))
            .collect();
        if !targets.is_empty() {
            self.plan.replacements.push(Action::StopPods { targets, grace_seconds: (!needs_time).then_some(1) }.into());
        }
    }
}
