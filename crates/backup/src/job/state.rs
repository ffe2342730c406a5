//! Where a run stands, by its report, its Job and the pods. No I/O.

use jiff::Timestamp;
use k8s_openapi::api::{batch::v1::Job, core::v1::Pod};
use kube::ResourceExt;
use tenantry_backup_job::{Failure, Progress};

use crate::{Outcome, Report, failure::because};

/// Reasons for which a container waits on its way to running.
const STARTING: [&str; 2] = ["ContainerCreating", "PodInitializing"];
/// How long a Job may have no pod before that is worth telling.
const PATIENCE_SECONDS: i64 = 30;

#[derive(Debug, PartialEq)]
pub enum State {
    Running {
        progress: Progress,
        /// What it waits for, or why its last try failed.
        obstacle: Option<Failure>,
    },
    Succeeded(Progress, Outcome),
    /// With the time at which the Job gave up.
    Failed(Failure, Timestamp),
}

impl State {
    /// `pods` are those of all the Tenant's runs.
    pub(super) fn of(Report { progress, result, .. }: Report, job: Option<&Job>, pods: &[Pod]) -> Self {
        let reported = match result {
            Some(Ok(outcome)) => return Self::Succeeded(progress, outcome),
            result => result.and_then(Result::err),
        };
        let Some(job) = job else {
            let other = pods.iter().find(|pod| !has_ended(pod));
            let message = |pod: &Pod| format!("pod {} of another run has yet to stop", pod.name_any());
            return Self::Running { progress, obstacle: other.map(|pod| because("Waiting", message(pod))) };
        };
        let own = pods
            .iter()
            .filter(|pod| pod.owner_references().iter().any(|it| Some(&it.uid) == job.metadata.uid.as_ref()));
        let pod = own.max_by_key(|pod| pod.creation_timestamp());
        let mut conditions = job.status.iter().flat_map(|status| status.conditions.iter().flatten());
        if let Some(failed) = conditions.find(|it| it.type_ == "Failed" && it.status == "True") {
            let cause = pod.and_then(last_words).or(failed.message.clone()).unwrap_or_default();
            let message =
                format!("Job {} failed: {cause}; see its log, and the resources in the spec's job", job.name_any());
            let time = failed.last_transition_time.as_ref().map(|it| it.0).unwrap_or_default();
            return Self::Failed(reported.unwrap_or_else(|| because("JobFailed", message)), time);
        }
        let age = job.creation_timestamp().map_or(0, |it| Timestamp::now().duration_since(it.0).as_secs());
        let stuck = match pod {
            Some(pod) => why_waiting(pod)
                .map(|why| format!("pod {} does not start: {why}; correct the spec's job", pod.name_any())),
            None => (age > PATIENCE_SECONDS)
                .then(|| format!("Job {0} has no pod; see kubectl describe job {0}", job.name_any())),
        };
        Self::Running { progress, obstacle: stuck.map(|message| because("JobNotStarted", message)).or(reported) }
    }
}

fn has_ended(pod: &Pod) -> bool {
    matches!(pod.status.as_ref().and_then(|status| status.phase.as_deref()), Some("Succeeded" | "Failed"))
}

fn states(pod: &Pod) -> impl Iterator<Item = &k8s_openapi::api::core::v1::ContainerState> {
    let lists = pod.status.iter().flat_map(|it| [&it.init_container_statuses, &it.container_statuses]);
    lists.flatten().flatten().filter_map(|container| container.state.as_ref())
}

fn last_words(pod: &Pod) -> Option<String> {
    let end = states(pod).filter_map(|it| it.terminated.as_ref()).find(|it| it.exit_code != 0)?;
    Some([&end.reason, &end.message].into_iter().flatten().map(|it| it.trim()).collect::<Vec<_>>().join(": "))
}

fn why_waiting(pod: &Pod) -> Option<String> {
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let unscheduled = conditions.find(|it| it.type_ == "PodScheduled" && it.status == "False");
    let mut waiting = states(pod).filter_map(|it| it.waiting.as_ref());
    let stuck = waiting.find(|it| it.reason.as_deref().is_some_and(|reason| !STARTING.contains(&reason)));
    unscheduled
        .and_then(|it| it.message.clone())
        .or_else(|| stuck.and_then(|it| it.message.clone().or(it.reason.clone())))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn pod(status: Value) -> Pod {
        let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": "j", "uid": "j"});
        from_value(json!({"metadata": {"name": "p", "ownerReferences": [owner]}, "status": status})).unwrap()
    }

    fn job(conditions: Value) -> Job {
        from_value(json!({"metadata": {"name": "j", "uid": "j"}, "status": {"conditions": conditions}})).unwrap()
    }

    fn cause(state: State) -> String {
        match state {
            State::Running { obstacle, .. } => obstacle.map(|it| format!("waits: {it}")).unwrap_or_default(),
            State::Failed(failure, _) => format!("failed: {failure}"),
            State::Succeeded(..) => "succeeded".into(),
        }
    }

    #[test]
    fn no_job_is_made_while_a_pod_of_another_run_may_still_write() {
        let with = |phase| cause(State::of(Report::default(), None, &[pod(json!({"phase": phase}))]));
        assert_eq!([with("Running"), with("Failed")], ["waits: pod p of another run has yet to stop", ""]);
    }

    #[test]
    fn a_failure_is_final_only_once_the_job_has_given_up() {
        let report = || Report { result: Some(Err(because("TargetFull", "full"))), ..Report::default() };
        let failed = job(json!([{"type": "Failed", "status": "True"}]));
        assert_eq!(cause(State::of(report(), Some(&job(json!([]))), &[])), "waits: full");
        assert_eq!(cause(State::of(report(), Some(&failed), &[])), "failed: full");
        let killed =
            pod(json!({"containerStatuses": [{"state": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}}]}));
        assert!(cause(State::of(Report::default(), Some(&failed), &[killed])).contains("OOMKilled"));
    }

    #[test]
    fn a_pod_that_cannot_start_says_why() {
        let waiting = |reason| pod(json!({"initContainerStatuses": [{"state": {"waiting": {"reason": reason}}}]}));
        let with = |reason| cause(State::of(Report::default(), Some(&job(json!([]))), &[waiting(reason)]));
        assert!(with("ErrImagePull").contains("ErrImagePull") && with("PodInitializing").is_empty());
    }
}
