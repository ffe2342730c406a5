//! Why a pod is not running, as the kubelet, the scheduler, an Event or the server's own log tells.

use k8s_openapi::api::core::v1::{ContainerStateTerminated, ContainerStatus, Event, PersistentVolumeClaim, Pod};
use kube::api::ObjectMeta;
use serde_json::Value;
use tenantry_api::{Pool, StringMap, names};

use super::stage::{Inputs, Plan};
use crate::{
    claims::is_bound,
    environment::AUTHORITIES,
    kinds::Kind,
    layout,
    observed::{Child, Observed},
    pods,
    problem::{Problem, Reason},
};

/// Waits for a volume or a node are routine for this long after a pod is made.
pub const ROUTINE_SECONDS: i64 = 5;
/// A working kubelet has ended a pod long before this much time has passed after its grace period.
const OVERDUE_SECONDS: i64 = 60;
/// A StatefulSet makes a pod's claims just before the pod, and the claims may have been listed before that.
const CLAIM_LAG_SECONDS: i64 = 5;

/// The most urgent problem of any of the pool's pods.
pub fn of_pool(inputs: &Inputs<'_>, pool: &Pool) -> Option<Problem> {
    let of_server = |name: String| match inputs.seen.pod(&name) {
        Some(pod) => of_pod(inputs, pod),
        None => refusal(inputs, &name, pool),
    };
    layout::pods(inputs.names, pool).filter_map(of_server).min_by_key(|problem| problem.reason.urgency())
}

pub fn of_pod(inputs: &Inputs<'_>, pod: &Pod) -> Option<Problem> {
    let (name, status) = (pods::name(pod), pod.status.as_ref()?);
    if let Some(deadline) = &pod.metadata.deletion_timestamp {
        return (inputs.seen.now.duration_since(deadline.0).as_secs() > OVERDUE_SECONDS).then(|| {
            Reason::PodNotStopping.because(format!(
                "pod {name} should have stopped by {}; bring node {} back, or delete the Node if it is gone for good",
                deadline.0,
                pods::node(pod).unwrap_or_default()
            ))
        });
    }
    if pods::is_ready(pod) {
        return None;
    }
    if pods::node(pod).is_none() {
        return of_scheduling(inputs, pod);
    }
    let mut containers = [&status.init_container_statuses, &status.container_statuses].into_iter().flatten().flatten();
    containers.find_map(|container| of_container(inputs, pod, container)).or_else(|| match pods::phase(pod) {
        "Failed" => Some(
            Reason::PodRefused
                .because(format!("pod {name}: {}; delete the pod to try again", status.message.as_ref()?)),
        ),
        "Pending" if inputs.seen.age(&pod.metadata) > ROUTINE_SECONDS => Some(
            Reason::ContainerNotStarted
                .because(format!("pod {name}: {}", last_event(inputs.seen, &pod.metadata)?.message.as_ref()?)),
        ),
        _ => None,
    })
}

fn refusal(inputs: &Inputs<'_>, pod: &str, pool: &Pool) -> Option<Problem> {
    let set = inputs.set_of(&pool.name)?;
    let event =
        last_event(inputs.seen, &set.metadata).filter(|event| event.reason.as_deref() == Some("FailedCreate"))?;
    // These two failures are routine while a pod is replaced, and the StatefulSet retries.
    let message =
        event.message.as_ref().filter(|it| !it.contains("already exists") && !it.contains("being deleted"))?;
    Some(Reason::PodRefused.because(format!("pod {pod} was refused: {message}")))
}

fn of_scheduling(inputs: &Inputs<'_>, pod: &Pod) -> Option<Problem> {
    // Such a pod is about to be replaced, and its StatefulSet then makes the claim again.
    if lost_a_claim(inputs, pod) {
        return None;
    }
    let is_routine = inputs.seen.age(&pod.metadata) <= ROUTINE_SECONDS;
    for claim in pods::claims(pod).filter_map(|name| inputs.claim(name)).filter(|claim| !is_bound(claim)) {
        let name = claim.metadata.name.as_deref().unwrap_or_default();
        let Some(event) = last_event(inputs.seen, &claim.metadata) else { continue };
        let message = event.message.as_deref().unwrap_or_default();
        if let Some(class) = claim.spec.as_ref().and_then(|spec| spec.storage_class_name.as_ref())
            && message.contains(&format!("\"{class}\" not found"))
        {
            return Some(Reason::StorageClassNotFound.because(format!(
                "claim {name}: storage class {class} not found; create it, or correct the pool's storageClassName"
            )));
        }
        if !waits_for_pod(event) && !is_routine {
            return Some(Reason::ClaimUnbound.because(format!("claim {name} has no volume: {message}")));
        }
    }
    let conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let cause = conditions.filter(|it| it.type_ == "PodScheduled").find_map(|it| it.message.clone());
    let scheduler = pod.spec.as_ref().and_then(|spec| spec.scheduler_name.as_deref()).unwrap_or_default();
    let cause = cause.unwrap_or_else(|| format!("scheduler {scheduler} has not placed it; check that it runs"));
    (!is_routine).then(|| Reason::Unschedulable.because(format!("pod {} has no node: {cause}", pods::name(pod))))
}

fn of_container(inputs: &Inputs<'_>, pod: &Pod, container: &ContainerStatus) -> Option<Problem> {
    let (name, state) = (pods::name(pod), container.state.as_ref()?);
    let waiting = state.waiting.clone().unwrap_or_default();
    let message = waiting.message.unwrap_or_default();
    match waiting.reason.as_deref().unwrap_or_default() {
        "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" | "ErrImageNeverPull" => {
            // The kubelet alternates between the error and a back-off notice that quotes it. Status shows only the
            // error.
            let cause = message.split_once("ErrImagePull: ").map_or(&*message, |(_, cause)| cause);
            Some(Reason::ImagePullFailed.because(format!(
                "pod {name} cannot pull image {}; correct its name or the pull secrets ({cause})",
                container.image
            )))
        }
        "CreateContainerConfigError" | "CreateContainerError" => {
            Some(Reason::ContainerNotStarted.because(format!("pod {name}, container {}: {message}", container.name)))
        }
        _ if container.ready => None,
        _ => {
            let last = container.last_state.as_ref().and_then(|state| state.terminated.as_ref());
            let end = state.terminated.as_ref().or(last).filter(|end| end.exit_code != 0)?;
            // A server that runs again after one crash, as when its node rebooted, is only starting.
            if state.running.is_some() && container.restart_count < 2 {
                return None;
            }
            let secrets = inputs.own_secret(pods::annotation(pod, names::ENVIRONMENT));
            Some(Reason::ServerCrashed.because(format!(
                "pod {name}, container {}, exited with code {}: {}",
                container.name,
                end.exit_code,
                redact(error_line(end), &secrets)
            )))
        }
    }
}

fn last_event<'a>(seen: &'a Observed, object: &ObjectMeta) -> Option<&'a Event> {
    let about = seen.events.iter().filter(|event| event.involved_object.uid == object.uid);
    // A probe that fails while a server boots explains nothing.
    let about = about.filter(|event| event.reason.as_deref() != Some("Unhealthy"));
    about.max_by_key(|event| {
        (event.last_timestamp.as_ref().map(|time| time.0), event.type_.as_deref() == Some("Warning"))
    })
}

/// Whether the scheduler has turned down every server, and no Event can add to that: each claim has a volume, or is known to
/// wait for its pod.
pub fn awaits_only_nodes(seen: &Observed, plan: &Plan) -> bool {
    let is_turned_down = |pod: &Pod| {
        let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
        pods::node(pod).is_none() && !pods::is_stopping(pod) && conditions.any(|it| it.type_ == "PodScheduled")
    };
    let is_no_cause =
        |claim: &PersistentVolumeClaim| is_bound(claim) || last_event(seen, &claim.metadata).is_some_and(waits_for_pod);
    let has_all_pods = |set: &Child| set.number("/status/replicas") >= set.number("/spec/replicas");
    let blocking = Vec::from_iter(plan.problems.iter().filter(|it| it.blocks).map(|it| it.reason));
    blocking.contains(&Reason::Unschedulable)
        && blocking.iter().all(|it| matches!(it, Reason::Unschedulable | Reason::ServersStarting))
        && seen.pods.iter().chain(&seen.preflights).chain(&seen.kes_pods).all(is_turned_down)
        && seen.children.of_kind(Kind::STATEFUL_SET).all(has_all_pods)
        && seen.claims.iter().all(is_no_cause)
}

/// Whether a claim's Event says that it waits for the pod to be scheduled, so that it is not the cause.
fn waits_for_pod(event: &Event) -> bool {
    matches!(event.reason.as_deref(), Some("WaitForFirstConsumer" | "WaitForPodScheduled"))
}

/// Whether an unscheduled pod lacks one of its claims. A StatefulSet makes a claim only along with a new pod.
pub fn lost_a_claim(inputs: &Inputs<'_>, pod: &Pod) -> bool {
    let own = format!("-{}", pods::name(pod));
    pods::node(pod).is_none()
        && inputs.seen.age(&pod.metadata) > CLAIM_LAG_SECONDS
        && pods::claims(pod).any(|name| name.ends_with(&own) && inputs.claim(name).is_none())
}

/// The line that says why a container failed. The kubelet puts the end of its log into the termination message.
fn error_line(end: &ContainerStateTerminated) -> String {
    let log = end.message.as_deref().unwrap_or_default();
    let lines: Vec<_> = log.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let is_error = |line: &&&str| {
        ["FATAL", "ERROR", "panic:"].iter().any(|word| line.starts_with(word)) || line.contains("\"FATAL\"")
    };
    let Some(line) = lines.iter().rfind(is_error).or(lines.last()) else {
        return end.reason.clone().unwrap_or_default();
    };
    let entry: Value = serde_json::from_str(line).unwrap_or_default();
    entry.pointer("/error/message").or(entry.get("message")).and_then(Value::as_str).unwrap_or(line).to_owned()
}

/// Hides the variables' values, since MinIO quotes a value that it cannot parse, whole or in part.
pub fn redact(mut line: String, variables: &StringMap) -> String {
    let is_credential = |name: &str| ["USER", "PASS", "SECRET", "KEY", "TOKEN"].iter().any(|word| name.contains(word));
    let mut secrets = Vec::new();
    // These hold only hosts and ports, which say where to look.
    let is_public =
        |name: &str| ["MINIO_ARGS", "_ADDR", "_BROKERS", AUTHORITIES].iter().any(|word| name.contains(word));
    for (name, value) in variables.iter().filter(|(name, value)| !is_public(name) || value.contains('@')) {
        let least = if is_credential(name) { 3 } else { 8 };
        let parts = value.split(|c: char| c.is_whitespace() || ":@=,;&?".contains(c)).filter(|part| part.len() >= 8);
        secrets.extend(parts.chain([value.as_str()]).filter(|secret| secret.len() >= least));
    }
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    for secret in secrets {
        line = line.replace(secret, "<hidden>");
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(log: &str) -> String {
        error_line(&ContainerStateTerminated {
            message: Some(log.into()),
            reason: Some("OOMKilled".into()),
            ..Default::default()
        })
    }

    #[test]
    fn the_servers_own_error_is_picked_from_its_log() {
        assert_eq!(line("INFO: x\nFATAL Invalid value\n   > Please check\n"), "FATAL Invalid value");
        assert_eq!(line(r#"{"level":"FATAL","error":{"message":"Invalid value"}}"#), "Invalid value");
        assert_eq!(line("one\ntwo\n"), "two");
        assert_eq!(line(""), "OOMKilled");
    }

    #[test]
    fn credentials_are_hidden_whole_and_in_part() {
        let variables = [
            ("MINIO_KMS_SECRET_KEY", "name:c2VjcmV0c2VjcmV0"),
            ("MINIO_DSN", "pg://u:hunter2hunter2@db"),
            ("MINIO_BROWSER", "maybe"),
        ];
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        assert_eq!(
            redact("bad c2VjcmV0c2VjcmV0, hunter2hunter2 or maybe".into(), &variables),
            "bad <hidden>, <hidden> or maybe"
        );
    }
}
