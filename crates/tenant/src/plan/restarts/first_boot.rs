//! Servers that boot on empty drives all write the same first IAM file. One that reads it half written gives up on IAM
//! until it is restarted, and passes every probe meanwhile.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;

use crate::{
    observed::Observed,
    plan::stage::{Inputs, Output, Step},
    pods,
    record::Record,
};

/// A server boots once it finds half of the drives, and looks for the rest every 15 seconds. Until then it fails
/// writes, while every health endpoint answers 200. This is the wait for servers that cannot show that they have all.
pub const PEERS_FIND_EACH_OTHER: Duration = Duration::from_secs(16);
/// A StatefulSet makes a pod's claims just before its first pod. A replacement comes later than this.
const FIRST_POD_SECONDS: i64 = 20;
/// Servers that have run for longer are in use, whatever the record says.
const NEW_SECONDS: i64 = 600;

/// Whether all servers are up, and have yet to show that they have found each other's drives.
pub fn awaits_drives(seen: &Observed) -> bool {
    seen.healthy_for.is_some() && seen.record.as_ref().is_some_and(|record| !record.warm && record.has_peers())
}

/// Whether a Tenant's very first pods are about to count as started. Once one has been replaced, this never holds
/// again, so servers that are only slow to load are not restarted over and over.
pub fn ends_first_boot(seen: &Observed) -> bool {
    let mut servers = seen.servers.cluster.iter().flat_map(|cluster| &cluster.info.servers);
    seen.record.as_ref().is_some_and(|record| !record.warm && record.has_peers() && record.takeover.is_none())
        && seen.healthy_for.is_some_and(|time| seen.servers.reach_all_drives || time >= PEERS_FIND_EACH_OTHER)
        && servers.all(|server| server.uptime < NEW_SECONDS)
        && seen.server_pods().all(|pod| is_first_on_its_claims(seen, pod))
}

fn is_first_on_its_claims(seen: &Observed, pod: &Pod) -> bool {
    let own = format!("-{}", pods::name(pod));
    let lag = |name| {
        let claimed = seen.claim(name)?.metadata.creation_timestamp.as_ref()?;
        Some(pod.metadata.creation_timestamp.as_ref()?.0.duration_since(claimed.0).as_secs())
    };
    pods::claims(pod).filter(|name| name.ends_with(&own)).filter_map(lag).any(|lag| lag <= FIRST_POD_SECONDS)
}

/// Brings [`Record::warm`] up to date. A tenant with no pod is not settled either.
pub fn note_whether_warm(inputs: &Inputs<'_>, record: &mut Record, out: &mut Output) {
    let is_current = |pod| record.settings.as_ref().is_some_and(|settings| pods::has_epoch(pod, settings.epoch));
    if inputs.seen.pods.is_empty() {
        (record.warm, record.settled) = (false, None);
    } else if !record.warm && inputs.seen.server_pods().all(is_current) {
        let wait = if inputs.seen.servers.reach_all_drives { Duration::ZERO } else { PEERS_FIND_EACH_OTHER };
        record.warm = !record.has_peers()
            || (inputs.has_been_healthy_for(wait, out) && !replace_pods_without_iam(inputs.seen, out));
    }
}

/// Returns whether it replaces any.
fn replace_pods_without_iam(seen: &Observed, out: &mut Output) -> bool {
    let (stuck, loaded): (Vec<_>, Vec<_>) =
        seen.server_pods().partition(|pod| seen.servers.without_iam.contains(pods::name(pod)));
    // If no server has loaded IAM, the cause is another one, such as KES.
    if stuck.is_empty() || loaded.is_empty() {
        return false;
    }
    stuck
        .into_iter()
        .for_each(|pod| out.replace(Step::replace_pod(pod, false, "it did not load IAM at its first start")));
    true
}
