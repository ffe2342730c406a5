//! Servers that boot on empty drives all write the same first IAM file. One that reads it half written gives up on IAM
//! until it is restarted, and passes every probe meanwhile.

use k8s_openapi::api::core::v1::Pod;

use super::{Planner, readiness::PEERS_FIND_EACH_OTHER};
use crate::{observe::Observed, pods};

/// A StatefulSet makes a pod's claims just before its first pod. A replacement comes later than this.
const FIRST_POD_SECONDS: i64 = 20;
/// Servers that have run for longer are in use, whatever the record says.
const NEW_SECONDS: i64 = 600;

impl Observed {
    /// Whether a Tenant's very first pods are about to count as started. Once one has been replaced, this never holds
    /// again, so servers that are only slow to load are not restarted over and over.
    pub fn ends_first_boot(&self) -> bool {
        let mut servers = self.servers.cluster.iter().flat_map(|cluster| &cluster.info.servers);
        self.record.as_ref().is_some_and(|record| !record.warm && record.has_peers() && record.takeover.is_none())
            && self.whole_for.is_some_and(|time| time >= PEERS_FIND_EACH_OTHER)
            && servers.all(|server| server.uptime < NEW_SECONDS)
            && self.server_pods().all(|pod| self.is_first_on_its_claims(pod))
    }

    fn is_first_on_its_claims(&self, pod: &Pod) -> bool {
        let own = format!("-{}", pods::name(pod));
        let lag = |name| {
            let claimed = self.claim(name)?.metadata.creation_timestamp.as_ref()?;
            Some(pod.metadata.creation_timestamp.as_ref()?.0.duration_since(claimed.0).as_secs())
        };
        pods::claims(pod).filter(|name| name.ends_with(&own)).filter_map(lag).any(|lag| lag <= FIRST_POD_SECONDS)
    }
}

impl Planner<'_> {
    /// Returns whether it replaces any.
    pub(super) fn replace_servers_without_iam(&mut self) -> bool {
        let (stuck, loaded): (Vec<_>, Vec<_>) =
            self.seen.server_pods().partition(|pod| self.seen.servers.without_iam.contains(pods::name(pod)));
        // If none has loaded it, the cause is another, such as the key server.
        if stuck.is_empty() || loaded.is_empty() {
            return false;
        }
        stuck.into_iter().for_each(|pod| self.stop(pod, false, "it did not load IAM at its first start"));
        true
    }
}
