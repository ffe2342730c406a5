//! Many Tenants, a namespace each, whose pods fit no node.

use std::{thread, time::Duration};

use kube::api::{DeleteParams, ListParams, Patch, PatchParams};
use tenantry_e2e::{Cluster, Story, Value, json, manifests::spec, wait};

use crate::{
    meter::{Meter, time, time_calls, wait_for_quiet},
    start::made_in,
    table::{Cost, Row, Table, Unit},
};

const LABEL: &str = "tenantry.dev/bench";
/// Tenants that wait for a node look less often the longer they have waited.
const SETTLE: Duration = Duration::from_secs(60);

/// Deleted when this is dropped.
struct Namespaces(Vec<String>);

async fn apply(namespace: &str, object: &Value) {
    let (kind, name) = (object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap());
    let api = Cluster::get().api(namespace, kind);
    api.patch_metadata(name, &PatchParams::apply("bench"), &Patch::Apply(object)).await.unwrap();
}

impl Namespaces {
    fn create(purpose: &str, count: u32) -> Self {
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

    /// The seconds until each has a StatefulSet.
    fn fill(&self, objects: &[Value]) -> f64 {
        let (cluster, sets) = (Cluster::get(), Cluster::get().api("", "StatefulSet"));
        let fill_one = async |namespace: &String| {
            for object in objects {
                apply(namespace, object).await;
            }
        };
        let count = || {
            // One item, and how many more there are.
            let page = cluster.runtime.block_on(sets.list_metadata(&ListParams::default().limit(1))).unwrap();
            page.items.len() + usize::try_from(page.metadata.remaining_item_count.unwrap_or_default()).unwrap()
        };
        time(|| _ = time_calls(self.0.iter().map(fill_one)), 100, || count() == self.0.len())
    }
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

/// Adds the rows of one size.
fn tenants(table: &mut Table, count: u32, targets: Option<[f64; 2]>) -> Cost {
    let objects = objects();
    Meter::fresh();
    let direct = Namespaces::create("direct", count).fill(&objects);

    let leader = Meter::fresh();
    let namespaces = Namespaces::create("fleet", count);
    let (seconds, processor_seconds) = leader.during(|| namespaces.fill(&[tenant()]));
    let case = format!("{count} Tenants at once");
    let row = Row::new(format!("{case}, until each has its StatefulSet"), seconds, Unit::Seconds);
    table.add(row.target(targets.map(|[seconds, _]| seconds)).floor(direct));
    thread::sleep(SETTLE.mul_f64(f64::from(count.min(100)) / 100.0));
    if count >= 100 {
        table.add(Row::new(format!("{case}, while they wait for nodes"), leader.load_over(30), Unit::PercentOfCore));
    }
    let peak = leader.peak();
    table
        .add(Row::new(format!("{case}: peak memory"), peak, Unit::Mebibytes).target(targets.map(|[_, memory]| memory)));
    Cost { seconds, direct_seconds: direct, processor_seconds, peak }
}

pub fn many_tenants(table: &mut Table) {
    let (tenth, whole) = (tenants(table, 10, None), tenants(table, 100, Some([20.0, 40.0])));
    table.add_growth("Tenants", &tenth, &whole);
}

pub fn thousand_tenants(table: &mut Table) {
    tenants(table, 1000, None);
}
