//! Whether the servers run their settings and take writes, and if not, why.

use std::time::Duration;

use super::{Planner, workload::Workload};
use crate::{pods, problem::Reason};

/// A server boots once it finds half of the drives, and looks for the rest every 15 seconds. Until then it fails
/// writes, while every health endpoint answers 200.
pub(super) const PEERS_FIND_EACH_OTHER: Duration = Duration::from_secs(16);
/// The operator sees the Service only as its own node does.
const NODES_LEARN_OF_IT: Duration = Duration::from_secs(1);

impl Planner<'_> {
    pub(super) fn is_writable(&self) -> bool {
        self.seen.servers.cluster.as_ref().is_some_and(|cluster| cluster.health.ok)
    }

    pub(super) fn note_warmth(&mut self) {
        let epoch = self.record.settings.as_ref().map(|settings| settings.epoch.to_string());
        if self.seen.pods.is_empty() {
            (self.record.warm, self.record.settled) = (false, None);
        } else if self.seen.server_pods().all(|pod| Some(pods::annotation(pod, pods::EPOCH)) == epoch.as_deref()) {
            self.record.warm = self.record.warm
                || !self.record.has_peers()
                || (self.has_been_whole_for(PEERS_FIND_EACH_OTHER) && !self.replace_servers_without_iam());
        }
    }

    pub(super) fn judge_readiness(&mut self, workload: &Workload) {
        if self.tenant.spec.hibernates() {
            if !self.seen.pods.is_empty() {
                self.report(Reason::Hibernating.because("the servers are stopping"));
            }
            return;
        }
        let epoch = workload.settings.epoch.to_string();
        let (mut ready, mut current, mut all) = (0, 0, 0);
        for member in workload.serving() {
            for pod in self.pods_of(member) {
                let pod = pod.filter(|pod| pods::is_ready(pod) && pods::annotation(pod, pods::EPOCH) == epoch);
                all += 1;
                ready += usize::from(pod.is_some());
                current += usize::from(pod.is_some_and(|pod| pods::annotation(pod, pods::REVISION) == member.revision));
            }
        }
        if current == all && self.record.warm && self.is_writable() && self.has_been_whole_for(NODES_LEARN_OF_IT) {
            self.record.settled = Some(workload.digest());
        }

        let cause =
            workload.serving().filter_map(|member| self.trouble_in(&member.pool)).min_by_key(|it| it.reason.weight());
        let servers = &self.seen.servers;
        let fault = match &servers.cluster {
            None if ready == 0 => Some(Reason::ServersStarting.because(format!("0 of {all} servers are ready"))),
            None => Some(Reason::NotWritable.because(&servers.silence)),
            Some(cluster) if !cluster.health.ok => Some(Reason::NotWritable.because(format!(
                "there is no write quorum: {ready} of {all} servers are ready, and {} drives are offline",
                cluster.info.backend.offline_drives
            ))),
            Some(cluster) => cluster.service_fault.as_ref().map(|fault| {
                Reason::NotWritable
                    .because(format!("Service {} takes no writes: {fault}", self.tenant.spec.service_name()))
            }),
        };
        // Once every server has run these settings, losing one is an outage and not an unfinished change.
        if fault.is_none() && self.record.settled == Some(workload.digest()) {
            self.plan.outage = cause;
            return;
        }
        let starting = || {
            Reason::ServersStarting.because(if current == all {
                "every server is up; waiting until each has found all drives".into()
            } else {
                format!("{current} of {all} servers are ready with the current settings")
            })
        };
        self.plan.outage.clone_from(&cause);
        self.plan.problems.extend(cause);
        self.report(fault.unwrap_or_else(starting));
    }
}
