//! Many Tenants, a namespace each, whose pods fit no node.

use std::{sync::OnceLock, thread, time::Duration};

use kube::api::{DeleteParams, ListParams, Patch, PatchParams};
use tenantry_e2e::{Cluster, Story, Value, json, manifests::spec, wait};

use crate::{
    meter::{Meter, time, time_calls, wait_for_quiet},
    start::made_in,
    table::{Cost, Row, Table, Unit},
};

const LABEL: &str = "tenantry.dev/bench";
/// The most that the operator's time should be, as a multiple of the floor.
const RATIO: f64 = 1.3;
/// The last Tenants' pods have to be turned down and reported first.
const SETTLE: Duration = Duration::from_secs(60);
/// STS looks for each waiting Tenant's servers once in this time.
const WATCHED_SECONDS: u32 = 300;

/// Deleted when this is dropped.
pub struct Namespaces(Vec<String>);

async fn apply(namespace: &str, object: &Value) {
    let (kind, name) = (object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap());
    let api = Cluster::get().api(namespace, kind);
    api.patch_metadata(name, &PatchParams::apply("bench"), &Patch::Apply(object)).await.unwrap();
}

impl Namespaces {
    pub fn create(purpose: &str, count: u32) -> Self {
        let names = Self((0..count).map(|number| format!("e2e-{purpose}-{number}")).collect());
        let namespace =
            |name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {LABEL: ""}}});
        time_calls(names.0.iter().map(async |name| apply("", &namespace(name)).await));
        wait("the namespaces' own objects", || {
            Cluster::get().find(names.0.last().unwrap(), "ConfigMap", "kube-root-ca.crt")
        });
        wait_for_quiet();
        names
    }

    /// Applies `objects` in each.
    pub fn apply(&self, objects: &[Value]) {
        let fill_one = async |namespace: &String| {
            for object in objects {
                apply(namespace, object).await;
            }
        };
        time_calls(self.0.iter().map(fill_one));
    }

    /// The seconds until each has a StatefulSet.
    fn fill(&self, objects: &[Value]) -> f64 {
        time(|| self.apply(objects), 100, || stateful_sets() == self.0.len())
    }
}

/// How many the cluster has.
pub fn stateful_sets() -> usize {
    let (cluster, sets) = (Cluster::get(), Cluster::get().api("", "StatefulSet"));
    // One item, and how many more there are.
    let page = cluster.runtime.block_on(sets.list_metadata(&ListParams::default().limit(1))).unwrap();
    page.items.len() + usize::try_from(page.metadata.remaining_item_count.unwrap_or_default()).unwrap()
}

impl Drop for Namespaces {
    fn drop(&mut self) {
        let api = Cluster::get().api("", "Namespace");
        time_calls(self.0.iter().map(async |name| drop(api.delete(name, &DeleteParams::default()).await)));
    }
}

pub fn tenant() -> Value {
    let mut spec = spec(1, 1, json!({"requestAutoCert": true}));
    spec["pools"][0]["nodeSelector"] = json!({LABEL: "no-node-has-this"});
    json!({"apiVersion": "minio.min.io/v2", "kind": "Tenant", "metadata": {"name": "acme"}, "spec": spec})
}

/// The objects that the operator makes for one of them.
fn objects() -> Vec<Value> {
    let story = Story::begin();
    story.apply(tenant());
    story.reports("Ready", "Unschedulable");
    made_in(&story)
}

/// The cost of `count` Tenants, the leader, and their namespaces.
fn at_once(count: u32, objects: &[Value]) -> (Cost, Meter, Namespaces) {
    Meter::fresh();
    let direct_seconds = Namespaces::create("direct", count).fill(objects);

    let leader = Meter::fresh();
    let namespaces = Namespaces::create("fleet", count);
    let (seconds, processor_seconds) = leader.during(|| namespaces.fill(&[tenant()]));
    (Cost { seconds, direct_seconds, processor_seconds, peak: leader.peak() }, leader, namespaces)
}

#[derive(Default)]
struct Targets {
    ratio: Option<f64>,
    load: Option<f64>,
    peak: Option<f64>,
}

/// The names of the rows for the time and the peak memory.
pub fn cases(count: u32) -> [String; 2] {
    [", until each has its StatefulSet", ": peak memory"].map(|what| format!("{count} Tenants at once{what}"))
}

/// Adds the rows of one size. The load and the memory are those of the last run, which is left to settle.
fn tenants(table: &mut Table, count: u32, runs: u32, targets: &Targets) -> Cost {
    let objects = objects();
    let mut costs: Vec<_> = (1..runs).map(|_| at_once(count, &objects).0).collect();
    let (last_run, leader, _namespaces) = at_once(count, &objects);
    costs.push(last_run);
    let (cost, [time_case, peak_case]) = (Cost::median(&costs), cases(count));
    table.add(
        Row::new(time_case, cost.seconds, Unit::Seconds)
            .floor(cost.direct_seconds)
            .target_ratio(targets.ratio)
            .charted(targets.ratio.is_some()),
    );

    thread::sleep(SETTLE.mul_f64(f64::from(count.min(100)) / 100.0));
    if targets.load.is_some() {
        let case = format!("{count} Tenants at once, while they wait for nodes");
        table.add(Row::new(case, leader.load_over(WATCHED_SECONDS), Unit::PercentOfCore).target(targets.load));
    }
    let peak = leader.peak();
    table.add(Row::new(peak_case, peak, Unit::Mebibytes).target(targets.peak));
    Cost { peak, ..cost }
}

/// Both cases compare with this size, and the first to ask measures it.
fn hundred(table: &mut Table) -> Cost {
    static COST: OnceLock<Cost> = OnceLock::new();
    *COST.get_or_init(|| tenants(table, 100, 3, &Targets { ratio: Some(RATIO), load: None, peak: Some(40.0) }))
}

pub fn many_tenants(table: &mut Table) {
    let (tenth, whole) = (tenants(table, 10, 1, &Targets::default()), hundred(table));
    table.add_growth("Tenants", &tenth, &whole);
}

pub fn thousand_tenants(table: &mut Table) {
    let tenth = hundred(table);
    let whole = tenants(table, 1000, 1, &Targets { ratio: Some(RATIO), load: Some(2.0), peak: None });
    let row = Row::new("From 100 to 1000 Tenants: growth in time", whole.seconds / tenth.seconds, Unit::Times);
    table.add(row.floor(whole.direct_seconds / tenth.direct_seconds).target_ratio(1.0));
}
