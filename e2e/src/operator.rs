//! The operator's own Deployment. Only the serial tests may disturb it.

use crate::{Cluster, wait};

pub const NAMESPACE: &str = "tenantry-system";

#[track_caller]
fn kubectl(arguments: &str) -> String {
    Cluster::get().kubectl(&format!("--namespace {NAMESPACE} {arguments}").split(' ').collect::<Vec<_>>(), b"").unwrap()
}

/// The lines of the operator's log that mention `text`.
pub fn log_about(text: &str) -> String {
    let log = Cluster::get()
        .kubectl(&["--namespace", NAMESPACE, "logs", "deployment/tenantry"], b"")
        .unwrap_or_else(|error| error);
    log.lines().filter(|line| line.contains(text)).flat_map(|line| [line, "\n"]).collect()
}

/// The operator's `/metrics`, or another of its paths.
#[track_caller]
pub fn fetch(path: &str) -> String {
    let pod =
        kubectl("get pods --selector app.kubernetes.io/name=tenantry --output jsonpath={.items[0].metadata.name}");
    kubectl(&format!("get --raw /api/v1/namespaces/{NAMESPACE}/pods/{pod}:8080/proxy{path}"))
}

/// The operator stays stopped until this is dropped.
#[must_use]
pub struct Stopped(());

/// Ends the operator wherever it is in its work.
#[track_caller]
pub fn stop() -> Stopped {
    kubectl("scale deployment/tenantry --replicas 0");
    wait("the operator to stop", || {
        Cluster::get().list(NAMESPACE, "Pod", "app.kubernetes.io/name=tenantry").is_empty()
    });
    Stopped(())
}

#[track_caller]
pub fn restart() {
    drop(stop());
}

impl Drop for Stopped {
    fn drop(&mut self) {
        kubectl("scale deployment/tenantry --replicas 1");
        kubectl("rollout status deployment/tenantry --timeout 120s");
    }
}
