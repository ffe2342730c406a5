//! What one Tenant asks of the API server and of MinIO.

use std::{
    collections::BTreeMap,
    thread,
    time::{Duration, Instant},
};

use tenantry_e2e::{Cluster, S3, Story, Value, json, manifests::spec, operator, wait, wait_up_to};
use tenantry_minio::Credentials;

use crate::{
    audit::Audit,
    fleet,
    iam::trace,
    meter::{Meter, count, medians, wait_for_empty, wait_for_quiet},
    start::made_in,
    table::{Row, Table, Unit},
};

pub const UNTIL_SET: &str = "API requests for a new Tenant with TLS, until its StatefulSet exists";
pub const AT_FIRST: &str = "API requests for a new Tenant with TLS, in its first 8 s";
pub const READS: &str = "API reads for a settled Tenant with 20 users, in two minutes";
pub const OTHER_READS: &str = "API reads outside that Tenant's namespace, in the same time";
pub const USERS: usize = 20;

const FIRST_MOMENTS: Duration = Duration::from_secs(8);
const SETTLE: Duration = Duration::from_secs(30);
const WATCHED: Duration = Duration::from_secs(120);
/// The default `spec.iam.syncInterval`.
const INTERVAL: Duration = Duration::from_secs(30);

/// Prints how many requests have each verb and resource.
fn profile(title: &str, requests: &[Value]) {
    let mut groups = BTreeMap::<_, u32>::new();
    for request in requests {
        let (object, code) = (&request["objectRef"], &request["responseStatus"]["code"]);
        let resource = object["resource"].as_str().or(request["requestURI"].as_str()).unwrap();
        let part = object["subresource"].as_str().map(|part| format!("/{part}")).unwrap_or_default();
        *groups.entry(format!("{} {resource}{part} ({code})", request["verb"].as_str().unwrap())).or_default() += 1;
    }
    eprintln!("{title}:");
    groups.iter().for_each(|(group, count)| eprintln!("{count:6} {group}"));
}

fn creates_set(request: &Value) -> bool {
    request["objectRef"]["resource"] == "statefulsets"
        && request["responseStatus"]["code"] == 201
        && !request["requestURI"].to_string().contains("dryRun")
}

/// Declares a Tenant, and counts the requests of the operator in `namespace`: until the StatefulSet, and at first.
pub fn count_new(namespace: &str, story: &Story, spec: Value) -> [f64; 2] {
    wait_for_quiet();
    let audit = Audit::of(namespace);
    story.declare(spec);
    thread::sleep(FIRST_MOMENTS);
    let at_first = audit.requests();
    let until_set = wait("the StatefulSet in the audit log", || audit.requests().iter().position(creates_set)) + 1;
    profile("until the StatefulSet", &audit.requests()[..until_set]);
    profile("in the first 8 s", &at_first);
    [until_set, at_first.len()].map(count)
}

/// The medians of [`count_new`], and of the number of objects that the operator made.
fn three_runs(spec: &Value) -> [f64; 3] {
    let runs = [(); 3].map(|()| {
        wait_for_empty();
        let story = Story::begin();
        let [until_set, at_first] = count_new(operator::NAMESPACE, &story, spec.clone());
        [until_set, at_first, count(made_in(&story).len())]
    });
    medians(&runs)
}

pub fn new_tenant(table: &mut Table) {
    Meter::fresh();
    let [until_set, at_first, objects] = three_runs(&spec(1, 1, json!({"requestAutoCert": true})));
    table.add(Row::new(UNTIL_SET, until_set, Unit::Count));
    table.add(Row::new(AT_FIRST, at_first, Unit::Count).target(30.0).floor(objects));
    let [_, at_first, objects] = three_runs(&fleet::tenant()["spec"]);
    table.add(
        Row::new(format!("{AT_FIRST}, if its pod fits no node"), at_first, Unit::Count).target(30.0).floor(objects),
    );
}

/// Gives the operator time to finish what follows a start.
pub fn settle() {
    thread::sleep(SETTLE);
}

/// Watches the operator in `namespace`, and counts its reads: in the story's namespace, and elsewhere.
pub fn count_reads(namespace: &str, story: &Story) -> [f64; 2] {
    let audit = Audit::of(namespace);
    thread::sleep(WATCHED);
    let requests = audit.requests();
    profile("in two settled minutes", &requests);
    let reads = requests.iter().filter(|request| request["verb"] == "get" || request["verb"] == "list");
    let (inside, outside): (Vec<_>, Vec<_>) = reads.partition(|read| read["objectRef"]["namespace"] == story.namespace);
    [inside.len(), outside.len()].map(count)
}

/// The seconds from a change of the user's password in MinIO until the one in its Secret works again.
fn repair(root: &S3, user: &Credentials) -> f64 {
    let client = S3::new(root.endpoint().clone(), user.clone());
    client.put("first/object", b"hello").unwrap();
    let changed = Credentials::new(&user.access_key, "changed-by-hand");
    Cluster::get().runtime.block_on(root.admin().put_user(&changed, true)).unwrap();
    let began = Instant::now();
    wait_up_to(1200, "the password to be set back", || client.put("first/object", b"hello").is_ok());
    began.elapsed().as_secs_f64()
}

pub fn settled_tenant(table: &mut Table) {
    Meter::fresh();
    let names: Vec<_> = (0..USERS).map(|number| format!("app-{number}")).collect();
    let users: Value =
        names.iter().map(|name| json!({"name": name, "generate": true, "policies": ["readwrite"]})).collect();
    let story =
        Story::running(spec(1, 1, json!({"requestAutoCert": true, "users": users, "buckets": [{"name": "first"}]})));
    story.synced();
    let secret = story.credentials("acme-root").unwrap();
    let root = story.s3(secret.clone()).unwrap();
    let users: Vec<_> = names.iter().map(|name| story.credentials(name).unwrap()).collect();
    settle();

    let ([reads, other_reads], calls) = trace(&root, &secret, || count_reads(operator::NAMESPACE, &story));
    table.add(Row::new(READS, reads, Unit::Count).target(0.0));
    table.add(Row::new(OTHER_READS, other_reads, Unit::Count));
    assert!(!calls.is_empty(), "the trace shows no drift pass");
    // An access key is in the header of a request that it signs, and in the query of a request about it.
    let user_in = |call: &Value| users.iter().find(|user| call.to_string().contains(&user.access_key));
    let checked: Vec<_> = calls.iter().filter_map(user_in).collect();
    let each_pass = count(checked.len()) / WATCHED.div_duration_f64(INTERVAL);
    let case = "A drift pass over 20 users: requests to MinIO by or about a single user";
    table.add(Row::new(case, each_pass, Unit::Count).target(count(USERS) / 10.0));

    // If users are checked in turns, the one that was checked last waits longest.
    let seconds = repair(&root, checked.last().copied().unwrap_or(&users[0]));
    table.add(Row::new("From a password changed by hand until the declared one works again", seconds, Unit::Seconds));
}
