//! The operator's own Deployment. Only the serial tests may disturb it.

use serde_json::Value;

use crate::{Cluster, wait};

pub const NAMESPACE: &str = "tenantry-system";
pub const SELECTOR: &str = "app.kubernetes.io/name=tenantry";
pub const REPLICAS: usize = 2;

fn try_kubectl(arguments: &str) -> crate::Output {
    Cluster::get().kubectl(&format!("--namespace {NAMESPACE} {arguments}").split(' ').collect::<Vec<_>>(), b"")
}

#[track_caller]
pub fn kubectl(arguments: &str) -> String {
    try_kubectl(arguments).unwrap()
}

/// The lines of all replicas' logs that mention `text`.
pub fn log_about(text: &str) -> String {
    let log = try_kubectl(&format!("logs --selector {SELECTOR} --tail -1")).unwrap_or_else(|error| error);
    log.lines().filter(|line| line.contains(text)).flat_map(|line| [line, "\n"]).collect()
}

pub fn pods() -> Vec<Value> {
    Cluster::get().list(NAMESPACE, "Pod", SELECTOR)
}

/// The Lease's spec, or null if there is none.
pub fn lease() -> Value {
    Cluster::get().find(NAMESPACE, "Lease", "tenantry").unwrap_or_default()["spec"].take()
}

/// The name of the pod that holds the Lease, if one does.
pub fn holder() -> Option<String> {
    Some(lease()["holderIdentity"].as_str()?.split_once('_')?.0.into())
}

/// The name of the pod that holds the Lease, once one does.
#[track_caller]
pub fn leader() -> String {
    wait("a leader", || holder().filter(|name| Cluster::get().find(NAMESPACE, "Pod", name).is_some()))
}

/// The leader's `/metrics`, or another of its paths.
#[track_caller]
pub fn fetch(path: &str) -> String {
    fetch_from(&leader(), path)
}

#[track_caller]
pub fn fetch_from(pod: &str, path: &str) -> String {
    kubectl(&format!("get --raw /api/v1/namespaces/{NAMESPACE}/pods/{pod}:8080/proxy{path}"))
}

/// Waits until every replica is ready, and no other is left.
#[track_caller]
pub fn all_ready() {
    let is_ready = |pod: &Value| {
        pod["status"]["containerStatuses"][0]["ready"] == true && pod["metadata"]["deletionTimestamp"].is_null()
    };
    wait("every replica of the operator", || {
        let pods = pods();
        pods.len() == REPLICAS && pods.iter().all(is_ready)
    });
}

/// The operator stays stopped until this is dropped.
#[must_use]
pub struct Stopped(());

/// Ends the operator wherever it is in its work.
#[track_caller]
pub fn stop() -> Stopped {
    kubectl("scale deployment/tenantry --replicas 0");
    wait("the operator to stop", || pods().is_empty());
    Stopped(())
}

#[track_caller]
pub fn restart() {
    drop(stop());
}

impl Drop for Stopped {
    fn drop(&mut self) {
        kubectl(&format!("scale deployment/tenantry --replicas {REPLICAS}"));
        kubectl("rollout status deployment/tenantry --timeout 120s");
    }
}
