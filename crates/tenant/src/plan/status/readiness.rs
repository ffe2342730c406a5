//! Whether the servers run their settings and take writes, and if not, why.

use std::time::Duration;

use super::ignored::report_ignored;
use crate::{
    plan::{
        diagnosis,
        stage::{Inputs, Output},
        workload::InForce,
    },
    pods,
    problem::{Problem, Reason},
};

/// The operator reaches the S3 Service through its own node, and other nodes may learn of new endpoints this much
/// later.
const SERVICE_PROPAGATION: Duration = Duration::from_secs(1);

pub struct Readiness {
    /// The next [`crate::record::Record::settled`].
    pub settled: Option<String>,
    /// Why servers are missing.
    pub outage: Option<Problem>,
}

pub fn readiness(inputs: &Inputs<'_>, InForce { record, workload, .. }: &InForce, out: &mut Output) -> Readiness {
    let mut settled = record.settled.clone();
    let Some(workload) = workload else { return Readiness { settled, outage: None } };
    report_ignored(inputs, workload, out);
    if inputs.spec.hibernates() {
        if !inputs.seen.pods.is_empty() {
            out.report(Reason::Hibernating.because("the servers are stopping"));
        }
        return Readiness { settled, outage: None };
    }
    let (mut ready, mut current, mut all) = (0, 0, 0);
    for set in workload.serving() {
        for pod in set.pods(inputs) {
            let pod = pod.filter(|pod| pods::is_ready(pod) && pods::has_epoch(pod, workload.settings.epoch));
            all += 1;
            ready += usize::from(pod.is_some());
            current += usize::from(pod.is_some_and(|pod| pods::has_revision(pod, &set.revision)));
        }
    }
    if current == all
        && record.warm
        && inputs.seen.is_writable()
        && inputs.has_been_healthy_for(SERVICE_PROPAGATION, out)
    {
        settled = Some(workload.digest());
    }

    let cause =
        workload.serving().filter_map(|set| diagnosis::of_pool(inputs, &set.pool)).min_by_key(|it| it.reason.urgency());
    let servers = &inputs.seen.servers;
    let fault = match &servers.cluster {
        None if ready == 0 => Some(Reason::ServersStarting.because(format!("0 of {all} servers are ready"))),
        None => Some(Reason::NotWritable.because(&servers.error)),
        Some(cluster) if !cluster.health.ok => Some(Reason::NotWritable.because(format!(
            "there is no write quorum: {ready} of {all} servers are ready, and {} drives are offline",
            cluster.info.backend.offline_drives
        ))),
        Some(cluster) => cluster.service_fault.as_ref().map(|fault| {
            Reason::NotWritable.because(format!("Service {} takes no writes: {fault}", inputs.spec.service_name()))
        }),
    };
    // Once every server has run these settings, losing one is an outage and not an unfinished change.
    if fault.is_none() && settled == Some(workload.digest()) {
        return Readiness { settled, outage: cause };
    }
    let starting = || {
        Reason::ServersStarting.because(if current == all {
            "every server is up; waiting until each has found all drives".into()
        } else {
            format!("{current} of {all} servers are ready with the current settings")
        })
    };
    cause.iter().cloned().chain([fault.unwrap_or_else(starting)]).for_each(|problem| out.report(problem));
    Readiness { settled, outage: cause }
}
