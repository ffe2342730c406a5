//! The stage that deletes pods, so that their StatefulSets make them again from the current template.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use tenantry_api::{TenantSpec, names};

use super::{
    approval::{Restart, check_windows},
    decision::Rollout,
};
use crate::{
    kinds::Kind,
    observed::Observed,
    plan::{
        diagnosis,
        stage::{Action, Inputs, Output, Step, Target},
        workload::{InForce, Workload},
    },
    pods,
    problem::Reason,
    record::Record,
};

/// How long every drive must have been online before the next pod stops. Peers try a returned server's drives again
/// after pauses of up to 30 seconds, and stopping the next server sooner fails writes.
/// Five of the 30 seconds pass while that next pod leaves its Services.
const STEADY: Duration = Duration::from_secs(25);
/// With the default readiness probe, most of that time has passed before the returned pod is ready.
const STEADY_AFTER_DEFAULT_PROBE: Duration = Duration::from_secs(2);
/// Servers read drives over one connection, and lock and write over two others, which they dial every two seconds. The
/// next pod's `preStop` sleep must outlast two such attempts, since reading shows nothing about those connections.
const REDIAL_SECONDS: i64 = 4;

#[derive(PartialEq)]
pub enum Progress {
    Idle,
    /// Servers are being replaced, or a restart waits for its approval.
    Busy,
}

pub fn replace_pods(
    inputs: &Inputs<'_>,
    InForce { record, workload, .. }: &InForce,
    rollout: &Rollout,
    out: &mut Output,
) -> Progress {
    let opening = check_windows(inputs, out);
    let Some(workload) = workload else { return Progress::Idle };
    let (restarting, outdated) = pods_behind(inputs, workload);
    // Until its StatefulSet has the new template, a deleted pod would come back as it was.
    let are_templates_live = workload.serving().all(|it| it.is_live(inputs));
    if !restarting.is_empty() {
        out.report(Reason::Restarting.because("all servers are restarting together, with new settings"));
        if are_templates_live {
            stop_all(inputs, workload, &restarting, out);
        }
        return Progress::Busy;
    }

    let (idle, running): (Vec<_>, Vec<_>) =
        outdated.into_iter().partition(|pod| pods::is_joining(pod) || !pods::is_running(pod));
    for pod in inputs.seen.pods.iter().filter(|pod| !pods::is_stopping(pod)) {
        let is_due = idle.contains(&pod) || diagnosis::lost_a_claim(inputs, pod);
        if is_due && workload.pool(pods::pool(pod)).is_some_and(|it| it.is_live(inputs)) {
            out.replace(Step::replace_pod(pod, false, "it is not running, and its settings or claims have changed"));
        }
    }
    if running.is_empty() && idle.iter().any(|pod| !pods::is_joining(pod)) {
        out.report(Reason::RollingRestart.because("replacing pods that are not running"));
        return Progress::Busy;
    }
    let (first, candidates) = match (rollout, running.first()) {
        (Rollout::AwaitsApproval, _) => return Progress::Busy,
        (Rollout::Held, _) | (_, None) => return Progress::Idle,
        (Rollout::Canary(pools), Some(first)) => {
            (first, running.iter().copied().filter(|pod| pools.iter().any(|it| it == pods::pool(pod))).collect())
        }
        (Rollout::Allowed, Some(first)) => {
            let is_urgent = running.iter().any(|pod| !pods::is_ready(pod)) || expires_first(inputs, workload, opening);
            if !Restart::rolling(workload.digest(), "pod settings", is_urgent).seek_approval(inputs, record, out) {
                return Progress::Busy;
            }
            (first, running.clone())
        }
    };
    let can_be_spared =
        |pod| workload.pool(pods::pool(pod)).is_some_and(|it| workload.servers_to_spare(record, &it.pool) > 0);
    let mut message = format!("replacing pods one at a time, {} to go", running.len());
    let early = matches!(rollout, Rollout::Allowed).then(|| next_before_ready(inputs, workload, &running, out));
    let next = early.flatten().map(Ok).or_else(|| next_to_stop(inputs, record, workload, &candidates, out));
    match next.filter(|_| are_templates_live) {
        Some(Ok(pod)) if pods::is_ready(pod) && can_be_spared(pod) => {
            out.replace(Step::replace_pod(pod, true, "quorum survives it"))
        }
        Some(Ok(pod)) => out.replace(Step::replace_pod(pod, false, "its settings have changed")),
        Some(Err(obstacle)) => message += &format!("; waiting until {obstacle}"),
        None => {}
    }
    if !can_be_spared(first) {
        message += "; this layout cannot lose a server, so each one interrupts service";
    }
    out.report(Reason::RollingRestart.because(message));
    Progress::Busy
}

/// Whether pods have to be replaced before they can serve a new certificate, and the old one may not last until the
/// window after next, since a new authority takes two rounds.
fn expires_first(inputs: &Inputs<'_>, workload: &Workload, opening: Option<jiff::Timestamp>) -> bool {
    let needed = opening.and_then(|time| time.checked_add(Duration::from_hours(8 * 24)).ok());
    let mut served = inputs.seen.servers.served.values();
    !workload.certificates.is_final
        && served.any(|leaf| leaf.as_ref().ok().is_none_or(|it| Some(it.not_after) < needed))
}

/// The pods of another epoch, and the other pods that differ from their template.
fn pods_behind<'a>(inputs: &Inputs<'a>, workload: &Workload) -> (Vec<&'a Pod>, Vec<&'a Pod>) {
    let (mut restarting, mut outdated) = (Vec::new(), Vec::new());
    for set in &workload.pools {
        for pod in set.pods(inputs).flatten() {
            if !set.joining && !pods::has_epoch(pod, workload.settings.epoch) {
                restarting.push(pod);
            } else if !pods::has_revision(pod, &set.revision) && !pods::is_stopping(pod) {
                outdated.push(pod);
            }
        }
    }
    (restarting, outdated)
}

/// Whether a rolling restart waits only for pods that run, and that the default probe still holds back.
/// At least half of the servers must stay in the Service without the next one.
pub fn awaits_returned_server(spec: &TenantSpec, seen: &Observed) -> bool {
    let is_current = |pod: &Pod| {
        seen.children.pool_sets().any(|set| {
            set.label(names::POOL) == Some(pods::pool(pod))
                && set.pod_annotation(pods::REVISION).is_some_and(|revision| pods::has_revision(pod, revision))
        })
    };
    let has_returned = |pod: &&Pod| {
        is_current(pod)
            && !pods::is_stopping(pod)
            && pods::is_running(pod)
            && pods::server(pod).is_some_and(|it| it.restart_count == 0)
    };
    let (ready, others): (Vec<_>, Vec<_>) = seen.server_pods().partition(|pod| pods::is_ready(pod));
    spec.readiness.is_none()
        && spec.startup.is_none()
        && spec.side_cars.as_ref().is_none_or(|it| it.containers.is_empty())
        && seen.record.as_ref().is_some_and(|record| record.warm)
        && !others.is_empty()
        && others.iter().all(has_returned)
        && ready.len() > others.len() + 1
        && ready.iter().all(|pod| is_current(pod) || pods::pre_stop_seconds(pod) >= REDIAL_SECONDS)
        && !ready.into_iter().all(is_current)
        && seen.servers.cluster.as_ref().is_some_and(|it| {
            it.info.backend.offline_drives == 0 && it.healing_drives() == 0 && it.peers_reach_each_other()
        })
}

/// The pod to replace before those that have returned are ready, since every server is seen to use every drive.
fn next_before_ready<'a>(
    inputs: &Inputs<'a>,
    workload: &Workload,
    outdated: &[&'a Pod],
    out: &mut Output,
) -> Option<&'a Pod> {
    let is_whole = workload.serving().flat_map(|it| it.pods(inputs)).all(|pod| pod.is_some());
    if !is_whole || !awaits_returned_server(inputs.spec, inputs.seen) {
        return None;
    }
    out.revisit_at(inputs.after(Duration::from_secs(1)));
    outdated.first().copied().filter(|_| inputs.seen.servers.reach_all_drives)
}

/// The pod to replace now, or what must happen first.
fn next_to_stop<'a>(
    inputs: &Inputs<'a>,
    record: &Record,
    workload: &Workload,
    candidates: &[&'a Pod],
    out: &mut Output,
) -> Option<Result<&'a Pod, &'static str>> {
    let all: Vec<_> = workload.serving().flat_map(|it| it.pods(inputs)).collect();
    let cluster = inputs.seen.servers.cluster.as_ref();
    // A server with a new drive begins to heal it before its pod is ready.
    let is_healing = |pod: &Pod| cluster.is_some_and(|it| it.is_healing_on(pods::name(pod)));
    let broken = candidates.iter().find(|pod| !pods::is_ready(pod) && !is_healing(pod));
    // A replaced pod that does not become ready halts the restart, unless no pod is ready at all.
    let others_are_ready =
        all.iter().all(|pod| pod.is_some_and(|pod| pods::is_ready(pod) || candidates.contains(&pod)));
    let next = *broken.or(candidates.first())?;
    if broken.is_some() && (others_are_ready || !all.iter().flatten().any(|pod| pods::is_ready(pod))) {
        return Some(Ok(next));
    }
    let steady = if inputs.spec.readiness.is_some() { STEADY } else { STEADY_AFTER_DEFAULT_PROBE };
    Some(match cluster {
        _ if !others_are_ready => Err("every other server is ready"),
        // With one server there is no quorum to protect, and the change may be what makes it reachable again.
        _ if all.len() == 1 && cluster.is_none_or(|it| it.healing_drives() == 0) => Ok(next),
        None => Err("a server answers the operator"),
        Some(cluster) if cluster.healing_drives() > 0 => Err("no drive is healing"),
        Some(_) if !record.warm || !inputs.has_been_healthy_for(steady, out) => {
            Err("every drive has been online for a while")
        }
        Some(_) => Ok(next),
    })
}

fn stop_all(&Inputs { spec, .. }: &Inputs<'_>, workload: &Workload, pods: &[&Pod], out: &mut Output) {
    // With no server left to send clients to, the wait to leave the Service would only lengthen the interruption.
    let needs_time = spec.lifecycle.as_ref().is_some_and(|hooks| hooks.pre_stop.is_some())
        || spec.side_cars.as_ref().is_some_and(|side_cars| !side_cars.containers.is_empty())
        || workload.serving().any(|it| it.pool.termination_grace_period_seconds.is_some());
    let targets: Vec<_> =
        pods.iter().filter(|pod| !pods::is_stopping(pod)).map(|pod| Target::new(Kind::POD, &pod.metadata)).collect();
    if !targets.is_empty() {
        out.replace(Action::StopPods { targets, grace_seconds: (!needs_time).then_some(1) });
    }
}
