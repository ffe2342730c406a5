//! From nothing to the first object.

use std::{thread, time::Duration};

use tenantry_e2e::{S3, Story, Value, json, manifests::spec, wait};
use tenantry_minio::Endpoint;

use crate::{
    meter::{Meter, medians, time, wait_for_quiet},
    table::{Row, Table, Unit},
};

pub const FIRST_WRITE: &str = "Four servers with TLS: from apply to a declared user's first write";

const RUNS: usize = 5;
const POLL_MILLIS: u64 = 100;

pub fn four_servers() -> Value {
    let app = json!({"name": "app", "generate": true, "policies": ["readwrite"]});
    spec(4, 1, json!({"requestAutoCert": true, "users": [app], "buckets": [{"name": "first"}]}))
}

/// What the operator made in a namespace, as someone would write it by hand.
pub fn made_in(story: &Story) -> Vec<Value> {
    let core = ["ServiceAccount", "Secret", "ConfigMap", "Service"].map(|kind| ("v1", kind));
    let kinds = core.into_iter().chain([("policy/v1", "PodDisruptionBudget"), ("apps/v1", "StatefulSet")]);
    let plain = |(version, kind): (&str, &str), mut object: Value| {
        object["apiVersion"] = version.into();
        object["kind"] = kind.into();
        object["metadata"] = json!({"name": object["metadata"]["name"]});
        object.as_object_mut().unwrap().remove("status");
        if kind == "Service" && object["spec"]["clusterIP"] != "None" {
            object["spec"].as_object_mut().unwrap().retain(|field, _| !field.starts_with("clusterIP"));
        }
        object
    };
    let made = |kind| story.list(kind, "app.kubernetes.io/managed-by=tenantry").into_iter();
    kinds.flat_map(|kind| made(kind.1).map(move |object| plain(kind, object))).collect()
}

pub fn clear(story: &Story, kinds: &str) {
    story.kubectl(&format!("delete {kinds} --all --wait=false"));
    wait("the StatefulSet to go", || story.names("StatefulSet").is_empty());
    story.delete_and_wait("pods,pvc --all --grace-period=1");
    wait_for_quiet();
}

/// Replaces the Tenant with `objects`. Returns the seconds until root's first write, and root's client.
pub fn by_hand(story: &Story, objects: Vec<Value>, endpoint: &Endpoint) -> (f64, S3) {
    let root = story.credentials("acme-root").unwrap();
    clear(story, "tenants");
    story.kubectl("delete secrets --all");
    thread::sleep(Duration::from_secs(1));
    let mut client = None;
    let is_written = || {
        let root = client.get_or_insert_with(|| {
            let address = story.get("Service", "minio")["spec"]["clusterIP"].as_str().unwrap().parse().ok();
            S3::new(Endpoint { address, ..endpoint.clone() }, root.clone())
        });
        drop(root.put("first", b""));
        root.put("first/object", b"hello").is_ok()
    };
    let seconds = time(|| objects.into_iter().for_each(|object| story.apply(object)), POLL_MILLIS, is_written);
    (seconds, client.unwrap())
}

/// The seconds until the first write, from there until `Ready`, and until a plain StatefulSet's first write.
fn one_run() -> [f64; 3] {
    let story = Story::begin();
    let mut client = None;
    let is_written = || {
        client = client.take().or_else(|| story.s3(story.credentials("app")?));
        client.as_ref().is_some_and(|app| app.put("first/object", b"hello").is_ok())
    };
    let operated = time(|| story.declare(four_servers()), POLL_MILLIS, is_written);
    let until_ready = time(|| (), POLL_MILLIS, || story.is("Ready"));

    // Once the servers have run, their template makes a new pod wait for its peers. A first start does not wait.
    let mut objects = made_in(&story);
    let threshold = "/spec/template/spec/containers/0/readinessProbe/successThreshold";
    objects.iter_mut().filter_map(|object| object.pointer_mut(threshold)).for_each(|passes| *passes = 1.into());
    let (plain, _) = by_hand(&story, objects, client.unwrap().endpoint());
    clear(&story, "statefulsets");
    [operated, until_ready, plain]
}

pub fn first_write(table: &mut Table) {
    Meter::fresh();
    let runs = [(); RUNS].map(|()| one_run());
    let [operated, until_ready, plain] = medians(&runs);
    table.add(Row::new(FIRST_WRITE, operated, Unit::Seconds).target(15.0).floor(plain));
    table.add(Row::new("Four servers with TLS: from that write to `Ready`", until_ready, Unit::Seconds).target(2.0));
}
