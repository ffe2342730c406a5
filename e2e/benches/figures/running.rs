//! Tenants whose servers really run, a namespace each.

use std::{thread, time::Duration};

use tenantry_e2e::{Cluster, Story, Value, json, manifests::spec, wait_up_to};

use crate::{
    fleet::Namespaces,
    meter::{Meter, time},
    start::made_in,
    table::{Row, Table, Unit},
};

/// A node takes 110 pods, and all nodes share the machine's memory.
const COUNT: u32 = 50;
const SETTLE: Duration = Duration::from_secs(30);
/// Two of the default intervals between drift passes.
const WATCHED_SECONDS: u32 = 60;

/// The seconds from applying `objects` in each namespace until each has an object of `kind` that `is_ready`.
fn start(namespaces: &Namespaces, objects: &[Value], kind: &str, is_ready: fn(&Value) -> bool) -> f64 {
    let are_ready = || {
        // Lists of this size would take processor time from the servers if they came more often.
        thread::sleep(Duration::from_millis(750));
        Cluster::get().list("", kind, "").iter().filter(|object| is_ready(object)).count() == COUNT as usize
    };
    let work = || {
        namespaces.apply(objects);
        wait_up_to(1200, &format!("every {kind} to be ready"), are_ready);
    };
    time(work, 0, || true)
}

pub fn is_ready(object: &Value) -> bool {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|it| it["type"] == "Ready" && it["status"] == "True")
}

pub fn fifty_tenants(table: &mut Table) {
    let spec = spec(1, 1, json!({"requestAutoCert": true}));
    // A lone server has no peer to dial, and a probe verifies no certificate, so these work in any namespace.
    let objects = made_in(&Story::running(spec.clone()));
    Meter::fresh();
    let direct =
        start(&Namespaces::create("plain", COUNT), &objects, "StatefulSet", |set| set["status"]["readyReplicas"] == 1);

    let leader = Meter::fresh();
    let namespaces = Namespaces::create("running", COUNT);
    let tenant = json!({"apiVersion": "minio.min.io/v2", "kind": "Tenant", "metadata": {"name": "acme"}, "spec": spec});
    let (case, seconds) = (format!("{COUNT} running Tenants"), start(&namespaces, &[tenant], "Tenant", is_ready));
    table.add(Row::new(format!("{case}, until all are `Ready`"), seconds, Unit::Seconds).floor(direct));
    thread::sleep(SETTLE);
    table.add(Row::new(format!("{case}, settled"), leader.load_over(WATCHED_SECONDS), Unit::PercentOfCore));
    table.add(Row::new(format!("{case}, settled: the leader's memory"), leader.resident(), Unit::Mebibytes));
}
