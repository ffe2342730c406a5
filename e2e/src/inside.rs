//! Access to the local cluster's network, processes and files. The tests have no such access to another cluster.

use std::{path::Path, process::Command};

use crate::{Cluster, Output, run};

/// The local cluster's `CLUSTER_STATE`.
pub fn state() -> &'static Path {
    let directory = Cluster::get().kubeconfig.parent().unwrap();
    if is_here() { directory.parent().unwrap() } else { directory }
}

/// Whether `run-inside` started this program.
fn is_here() -> bool {
    Cluster::get().kubeconfig.ends_with("private/kubeconfig")
}

/// Whether the tests run on the local cluster. On another, `run-tests` leaves out the tests that need this module.
pub fn is_local() -> bool {
    state().join(".tenantry-cluster").exists()
}

/// Runs a program as root, where Services, pods and DNS can be reached, and nothing beyond the cluster.
pub fn try_run(arguments: &[&str], input: &[u8]) -> Output {
    assert!(is_local(), "this test needs the local cluster: add it to `local_only` in e2e/run-tests");
    if is_here() {
        return run(Command::new(arguments[0]).args(&arguments[1..]), input);
    }
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/cluster/cluster"));
    run(command.env("CLUSTER_STATE", state()).arg("run").args(arguments), input)
}

#[track_caller]
pub fn sh(script: &str) -> String {
    try_run(&["sh", "-euc", script], b"").unwrap()
}
