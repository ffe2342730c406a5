//! The same cases with MinIO's operator in place of ours, if `PEER` names its files.

use std::{
    fs, thread,
    time::{Duration, Instant},
};

use tenantry_e2e::{Cluster, Process, S3, Story, Value, json, predecessor::CONFIGURATION, wait};
use tenantry_minio::{Credentials, Endpoint};

use crate::{
    fleet::{self, Namespaces},
    meter::{Meter, median, medians, time, wait_for_empty, wait_for_quiet},
    operators::{Operators, spec, story},
    requests, rest, rolling, start,
    table::Table,
};

const NAMESPACE: &str = "minio-operator";
const FLEET: u32 = 100;
const FLEET_LIMIT: Duration = Duration::from_secs(180);

pub fn is_wanted() -> bool {
    std::env::var_os("PEER").is_some_and(|folder| !folder.is_empty())
}

fn kubectl(arguments: &str) {
    let arguments = format!("--namespace {NAMESPACE} {arguments}");
    Cluster::get().kubectl(&Vec::from_iter(arguments.split(' ')), b"").unwrap();
}

/// One server with TLS, whose pod fits no node.
fn waiting_tenant() -> Value {
    let mut tenant = fleet::tenant();
    tenant["spec"]["configuration"] = json!({"name": "acme-env"});
    tenant
}

/// Starts one replica, in a cluster with no Tenant and no other work. It has served a Tenant, so its own start is over.
fn fresh() -> Operators {
    wait_for_empty();
    let (operators, story) = (Operators::theirs(), story());
    story.apply(waiting_tenant());
    wait("MinIO's operator to make a StatefulSet", || story.find("StatefulSet", "acme-pool-0"));
    drop(story);
    wait_for_empty();
    wait("one replica of MinIO's operator", || Cluster::get().list(NAMESPACE, "Pod", "").len() == 1);
    wait_for_quiet();
    operators
}

fn replicas() -> Vec<Meter> {
    let meter = |pod: &Value| Meter(Process::of(NAMESPACE, pod["metadata"]["name"].as_str().unwrap()).id);
    Cluster::get().list(NAMESPACE, "Pod", "").iter().map(meter).collect()
}

/// The kubelet mounts a file into each container from a folder that has the container's name.
fn sidecar(pod: &Value) -> Meter {
    let folder = format!("{}/containers/sidecar/", pod["metadata"]["uid"].as_str().unwrap());
    let mut ids = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let mounts_it = |id: &u32| fs::read_to_string(format!("/proc/{id}/mountinfo")).is_ok_and(|it| it.contains(&folder));
    Meter(ids.find(mounts_it).unwrap_or_else(|| panic!("no process mounts {folder}")))
}

/// A namespace with the users' Secrets, and a Tenant for it with TLS, those users and bucket `first`.
struct Site {
    story: Story,
    spec: Value,
    last_user: Credentials,
}

impl Site {
    fn prepare(servers: u32, users: usize) -> Self {
        let (story, names) = (story(), Vec::from_iter((0..users).map(|number| format!("app-{number}"))));
        let password = "password-of-app";
        for name in &names {
            story.put_secret(name, &[("CONSOLE_ACCESS_KEY", name), ("CONSOLE_SECRET_KEY", password)]);
        }
        let users: Value = names.iter().map(|name| json!({"name": name})).collect();
        let spec = spec(servers, json!({"requestAutoCert": true, "users": users, "buckets": [{"name": "first"}]}));
        Self { story, spec, last_user: Credentials::new(names.last().unwrap(), password) }
    }

    /// The last user's client, once there is a Service. The cluster's CA signs these servers' certificate.
    fn client(&self) -> Option<S3> {
        let address = self.story.find("Service", "minio")?["spec"]["clusterIP"].as_str()?.parse().ok();
        let trust = Some(self.story.find("ConfigMap", "kube-root-ca.crt")?["data"]["ca.crt"].as_str()?.into());
        let host = format!("minio.{}.svc", self.story.namespace);
        Some(S3::new(Endpoint { host, port: 443, address, trust }, self.last_user.clone()))
    }

    /// Applies the Tenant, and returns the seconds until the last user's first write.
    fn start(&self) -> f64 {
        let mut client = None;
        let is_written = || {
            client = client.take().or_else(|| self.client());
            client.as_ref().is_some_and(|app| app.put("first/object", b"hello").is_ok())
        };
        time(|| self.story.declare(self.spec.clone()), 100, is_written)
    }

    fn settled(servers: u32, users: usize) -> Self {
        let site = Self::prepare(servers, users);
        site.start();
        wait("every pod", || site.story.get("StatefulSet", "acme-pool-0")["status"]["readyReplicas"] == servers);
        requests::settle();
        site
    }
}

pub fn first_write(table: &mut Table) {
    let _operators = fresh();
    let runs = [(); 3].map(|()| {
        wait_for_empty();
        let site = Site::prepare(4, 1);
        wait_for_quiet();
        site.start()
    });
    table.add_peer(start::FIRST_WRITE, median(runs.into()));
}

pub fn new_tenant(table: &mut Table) {
    let _operators = fresh();
    let runs = [(); 3].map(|()| {
        wait_for_empty();
        requests::count_new(NAMESPACE, &story(), spec(1, json!({"requestAutoCert": true})))
    });
    let [until_set, at_first] = medians(&runs);
    table.add_peer(requests::UNTIL_SET, until_set);
    table.add_peer(requests::AT_FIRST, at_first);
}

pub fn settled_tenant(table: &mut Table) {
    let _operators = fresh();
    let site = Site::settled(1, requests::USERS);
    let [reads, other_reads] = requests::count_reads(NAMESPACE, &site.story);
    table.add_peer(requests::READS, reads);
    table.add_peer(requests::OTHER_READS, other_reads);
}

pub fn memory(table: &mut Table) {
    let _operators = fresh();
    let leader = replicas().remove(0);
    // Its manifest asks for two replicas, as ours does.
    kubectl("scale deployment minio-operator --replicas 2");
    kubectl("rollout status deployment minio-operator --timeout 120s");
    let site = Site::settled(4, 1);
    table.add_peer(rest::LEADER, leader.resident());
    let all = replicas().into_iter().chain(site.story.pods().iter().map(sidecar)).map(|it| it.resident()).sum();
    table.add_peer(rest::ALL_BUT_MINIO, all);
}

pub fn many_tenants(table: &mut Table) {
    let _operators = fresh();
    let (leader, namespaces) = (replicas().remove(0), Namespaces::create("peer", FLEET));
    let values = json!({"config.env": CONFIGURATION});
    namespaces.apply(&[
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "acme-env"}, "stringData": values}),
    ]);
    wait_for_quiet();

    let began = Instant::now();
    namespaces.apply(&[waiting_tenant()]);
    while fleet::stateful_sets() < FLEET as usize && began.elapsed() < FLEET_LIMIT {
        thread::sleep(Duration::from_millis(250));
    }
    let (seconds, [time_case, peak_case]) = (began.elapsed().as_secs_f64(), fleet::cases(FLEET));
    let (made, peak) = (fleet::stateful_sets(), leader.peak());
    if made == FLEET as usize {
        table.add_peer(&time_case, seconds);
        table.add_peer(&peak_case, peak);
    } else {
        table.add_peer_text(&time_case, |_| format!("{made} of them after {seconds:.0} s"));
        table.add_peer_text(&peak_case, |unit| format!("{} by then", unit.show(peak)));
    }
}

pub fn rolling_change(table: &mut Table) {
    let _operators = fresh();
    let site = Site::settled(4, 1);
    // That operator restarts nothing for a new variable, so the pods' resources change.
    let runs = ["64Mi", "65Mi", "66Mi"].map(|memory| {
        let change = || site.story.edit(|spec| spec["pools"][0]["resources"] = json!({"requests": {"memory": memory}}));
        rolling::measure(&site.story, &site.client().unwrap(), change, || true)
    });
    rolling::ROWS.into_iter().zip(medians(&runs)).for_each(|(case, figure)| table.add_peer(case, figure));
}
