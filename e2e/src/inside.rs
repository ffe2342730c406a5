//! The local cluster from within: its network, its processes and its keys. Another cluster has no such door.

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

/// Whether the tests run on the local cluster. If not, says that the test is left out.
pub fn is_open() -> bool {
    let is_local = state().join(".tenantry-cluster").exists();
    if !is_local {
        let note = format!("{} needs the local cluster, and is left out\n", std::thread::current().name().unwrap());
        std::io::Write::write_all(&mut std::io::stdout(), note.as_bytes()).unwrap();
    }
    is_local
}

/// Runs a program as root, where Services, pods and DNS can be reached, and nothing beyond the cluster.
pub fn try_run(arguments: &[&str], input: &[u8]) -> Output {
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
