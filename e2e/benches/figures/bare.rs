//! The smallest kube controller, as a floor for memory. It watches Tenants, and does nothing with them.

use std::{convert::Infallible, process::Command, sync::Arc, thread, time::Duration};

use futures::StreamExt;
use kube::{
    Api,
    runtime::{Controller, controller::Action, watcher},
};
use tenantry_api::Tenant;
use tenantry_e2e::Cluster;

use crate::meter::Meter;

/// With this argument, the benchmark's program is that controller.
pub const ARGUMENT: &str = "be-a-bare-controller";

pub fn run() {
    let cluster = Cluster::get();
    let controller = Controller::new(Api::<Tenant>::all(cluster.client.clone()), watcher::Config::default());
    let nothing = async |_, _| Ok::<_, Infallible>(Action::await_change());
    cluster.runtime.block_on(controller.run(nothing, |_, _, _| Action::await_change(), Arc::new(())).count());
}

/// Its resident set.
pub fn mebibytes() -> f64 {
    let mut process = Command::new(std::env::current_exe().unwrap()).arg(ARGUMENT).spawn().unwrap();
    thread::sleep(Duration::from_secs(5));
    let resident = Meter(process.id()).resident();
    process.kill().unwrap();
    process.wait().unwrap();
    resident
}
