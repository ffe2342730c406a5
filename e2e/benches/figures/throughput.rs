//! S3 through a default Tenant, beside the same servers with nothing added.

use std::{
    thread,
    time::{Duration, Instant},
};

use tenantry_e2e::{S3, Story, Value, wait};

use crate::{
    meter::{Meter, count, medians, wait_for_empty, wait_for_quiet},
    start::{by_hand, clear, four_servers, made_in},
    table::{Row, Table, Unit},
};

const CLIENTS: usize = 8;
const SMALL_KIB: usize = 4;
const LARGE_MIB: usize = 4;
const BURST: Duration = Duration::from_secs(4);
/// A server that started before its peers looks for their drives again after 15 s, and writes to fewer until then.
const SETTLE: Duration = Duration::from_secs(20);
/// What servers need to start. `MINIO_UPDATE` only keeps them from asking the Internet for a newer release.
const VARIABLES: [&str; 4] = ["MINIO_ARGS", "MINIO_ROOT_USER", "MINIO_ROOT_PASSWORD", "MINIO_UPDATE"];

/// The requests a second that succeed, while each client repeats `request` on an object of its own.
fn rate(client: &S3, request: impl Fn(&S3, &str) -> Result<(), String> + Sync) -> f64 {
    let (client, began) = (client.keeping_connections(), Instant::now());
    let repeat = |number: usize| {
        let (path, mut done) = (format!("first/object-{number}"), 0);
        while began.elapsed() < BURST {
            match request(&client, &path) {
                Ok(()) => done += 1,
                Err(error) => {
                    eprintln!("a request failed, and does not count: {error}");
                    thread::sleep(Duration::from_millis(250));
                }
            }
        }
        done
    };
    let done: usize = thread::scope(|scope| {
        let clients: Vec<_> = (0..CLIENTS).map(|number| scope.spawn(move || repeat(number))).collect();
        clients.into_iter().map(|client| client.join().unwrap()).sum()
    });
    assert!(done > 0, "no request succeeded");
    count(done) / began.elapsed().as_secs_f64()
}

/// Small objects written and read a second, and then MiB of large objects.
fn rates(client: &S3) -> [f64; 4] {
    thread::sleep(SETTLE);
    wait_for_quiet();
    let [[small_put, small_get], [large_put, large_get]] = [SMALL_KIB << 10, LARGE_MIB << 20].map(|bytes| {
        let mut body = vec![0; bytes];
        fastrand::fill(&mut body);
        let get = |client: &S3, path: &str| client.get(path).map(|read| assert_eq!(read.len(), bytes));
        [rate(client, |client, path| client.put(path, &body)), rate(client, get)]
    });
    [small_put, small_get, large_put * count(LARGE_MIB), large_get * count(LARGE_MIB)]
}

/// Takes away the probes, hooks, limits and variables that the operator added.
fn strip(mut object: Value) -> Value {
    if let Some(server) = object.pointer_mut("/spec/template/spec/containers/0").and_then(Value::as_object_mut) {
        server.retain(|field, _| {
            !field.ends_with("Probe") && !["lifecycle", "resources", "env"].contains(&field.as_str())
        });
    }
    if object["data"]["MINIO_ARGS"].is_string() {
        object["data"].as_object_mut().unwrap().retain(|name, _| VARIABLES.contains(&name.as_str()));
    }
    object
}

/// The Tenant's rates, and the plain servers'. They run in turn, or the Tenant's probes would slow both alike.
fn one_run() -> ([f64; 4], [f64; 4]) {
    wait_for_empty();
    let story = Story::running(four_servers());
    story.synced();
    let root = wait("a client", || story.s3(story.credentials("acme-root")?));
    let operated = rates(&root);
    let (_, root) = by_hand(&story, made_in(&story).into_iter().map(strip).collect(), root.endpoint());
    let plain = rates(&root);
    clear(&story, "statefulsets");
    (operated, plain)
}

pub fn puts_and_gets(table: &mut Table) {
    Meter::fresh();
    let (operated, plain): (Vec<_>, Vec<_>) = (0..3).map(|_| one_run()).unzip();
    let sizes =
        [(format!("{SMALL_KIB} KiB"), Unit::ObjectsASecond), (format!("{LARGE_MIB} MiB"), Unit::MebibytesASecond)];
    let cases =
        sizes.iter().flat_map(|(size, unit)| ["PUT", "GET"].map(|method| (format!("{method} of {size}"), *unit)));
    for (((case, unit), operated), plain) in cases.zip(medians(&operated)).zip(medians(&plain)) {
        table.add(Row::new(format!("Throughput of four servers with TLS: {case}"), operated, unit).floor(plain));
    }
}
