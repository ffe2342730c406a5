//! Adopting a MinIO that Helm installed.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use tenantry_e2e::{
    Mc, Value, images, json,
    manifests::pool,
    release::{BITNAMI, Chart, MINIO, NAME, Release},
    wait,
};

use super::{Ran, command, plugin};

const READER: (&str, &str) = ("old-reader", "old-reader-password");
const OBJECTS: u32 = 12;

/// A release that has been in use, and what must be the same after its adoption.
struct InUse {
    release: Release,
    root: Mc,
    reader: Mc,
    identity: Value,
}

impl InUse {
    fn begin(chart: Chart) -> Self {
        let release = chart.install();
        let (root, reader) = (release.root(), release.mc(READER));
        let set_up = format!(
            "mc -q mb --ignore-existing s3/versioned; mc version enable s3/versioned
             mc admin user add s3 {0} {1}; mc admin user info s3 {0} | grep readonly || mc admin policy attach s3 readonly --user {0}",
            READER.0, READER.1
        );
        wait("a user and a bucket", || root.try_sh(&set_up).is_ok() && root.can_store("versioned"));
        root.fill(OBJECTS);
        Self { identity: identity(&release), release, root, reader }
    }

    fn adopt(&self, flags: &str) -> Ran {
        plugin(&self.release.story, format!("adopt {} {flags}", self.release.workload()).trim_end(), "")
    }

    /// Clients that changed nothing find everything, and have the rights that they had.
    #[track_caller]
    fn is_unchanged_for_clients(&self) {
        wait("a write", || self.root.can_store("versioned"));
        assert_eq!(self.root.verify(), OBJECTS as usize);
        wait("the old user to read", || self.reader.try_sh("mc cat s3/versioned/hello").is_ok());
        assert!(self.reader.is_denied("mc -q cp /tmp/hello s3/versioned/other"));
        assert_eq!(self.root.json("version info s3/versioned")["versioning"]["status"], "Enabled");
        assert_eq!(identity(&self.release), self.identity);
    }

    #[track_caller]
    fn is_adopted(&self) {
        self.release.story.ready();
        assert_eq!(uids(self.release.pods()), uids(self.release.story.pods()), "the pods keep their labels");
        self.is_unchanged_for_clients();
    }

    #[track_caller]
    fn is_as_installed(&self) {
        let story = &self.release.story;
        assert!(story.find("Tenant", NAME).is_none() && story.find(self.release.kind(), NAME).is_some());
        assert_eq!(story.list("Service", &format!("v1.min.io/tenant={NAME}")), [Value::Null; 0]);
        self.release.serves();
        assert_eq!(story.pods(), [Value::Null; 0]);
        self.is_unchanged_for_clients();
    }

    #[track_caller]
    fn outlasts_helm(&self) {
        let story = &self.release.story;
        let before = story.processes();
        self.release.helm(&["uninstall", NAME]);
        self.is_adopted();
        assert_eq!(story.processes(), before);
    }
}

fn uids(objects: Vec<Value>) -> Vec<Value> {
    objects.into_iter().map(|mut object| object["metadata"]["uid"].take()).collect()
}

/// The release's claims, its root Secret, and its S3 Service with its address and ports.
fn identity(release: &Release) -> Value {
    let story = &release.story;
    let alive = |object: &Value| json!([object["metadata"]["uid"], object["metadata"]["deletionTimestamp"]]);
    let mut claims = story.list("PersistentVolumeClaim", "");
    claims.retain(|claim| claim["metadata"]["labels"]["v1.min.io/pool"] != "new");
    let service = story.get("Service", NAME);
    let ports = service["spec"]["ports"].as_array().unwrap().iter().map(|it| json!([it["name"], it["port"]]));
    json!({
        "claims": Value::from_iter(claims.iter().map(alive)),
        "secret": alive(&story.get("Secret", NAME)),
        "service": [alive(&service), service["spec"]["clusterIP"], Value::from_iter(ports)],
    })
}

#[test]
fn one_server_is_put_back_if_the_switch_fails_and_then_adopted_grown_and_upgraded() {
    let old = InUse::begin(Chart { layout: MINIO, servers: 1, drives: 1, tls: false });
    let (story, pods) = (&old.release.story, uids(old.release.pods()));
    let printed = old.adopt("").exits(0).out;
    assert!(
        printed.contains("existingClaims") && printed.contains("versioned") && !printed.contains("old-root-password")
    );
    assert_eq!((story.find("Tenant", NAME), uids(old.release.pods())), (None, pods));

    // The quota admits the old Deployment, and no StatefulSet for the new server.
    story.apply(json!({"kind": "ResourceQuota", "metadata": {"name": "none"}, "spec": {"hard": {"count/statefulsets.apps": "0"}}}));
    wait("the quota to count", || story.get("ResourceQuota", "none")["status"]["used"].is_object());
    let uid = || story.get("Deployment", NAME)["metadata"]["uid"].take();
    let before = uid();
    old.adopt("--apply --timeout 10s").exits(1);
    old.is_as_installed();
    assert_ne!(uid(), before, "the old workload was stopped, and made again");
    story.kubectl("delete resourcequota none");

    old.adopt("--apply").exits(0);
    old.is_adopted();
    story.synced();
    let port = story.get("Service", "store-console")["spec"]["ports"][0]["port"].take();
    wait("the console", || story.try_sh(&format!("wget -q -O /dev/null http://store-console:{port}")).is_ok());
    story.sh("wget -q -O /dev/null http://store:9000/minio/v2/metrics/cluster");
    old.outlasts_helm();

    let before = story.processes();
    story.edit(|spec| {
        spec["image"] = images::minio().into();
        spec["pools"][0]["volumeClaimTemplate"]["spec"]["resources"]["requests"]["storage"] = "2Gi".into();
    });
    story.restarted(&before);
    assert_eq!(story.get("PersistentVolumeClaim", NAME)["status"]["capacity"]["storage"], "2Gi");
    old.is_unchanged_for_clients();
}

#[test]
fn one_server_with_tls_is_adopted_and_given_back() {
    let old = InUse::begin(Chart { layout: BITNAMI, servers: 1, drives: 1, tls: true });
    old.adopt("--apply").exits(0);
    old.is_adopted();

    // A finalizer stands for a garbage collector that is late.
    let story = &old.release.story;
    let hold = |finalizers: Value| {
        story.edit_object("Service", "store-hl", |it| it["metadata"]["finalizers"] = finalizers.clone());
    };
    hold(json!(["example.com/hold"]));
    let mut undo = command(story, &format!("adopt {} --undo", old.release.workload()));
    let mut undo = undo.stdin(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut told =
        BufReader::new(undo.stderr.take().unwrap()).lines().map(Result::unwrap).inspect(|it| println!("{it}"));
    let has_waited = told.any(|line| line == "waiting: the Tenant's Service store-hl is still there");
    hold(json!([]));
    let warnings = Vec::from_iter(told.filter(|line| line.starts_with("warning")));
    assert_eq!((has_waited, warnings, undo.wait().unwrap().code()), (true, vec![], Some(0)));
    old.is_as_installed();
}

#[test]
fn four_servers_with_tls_are_adopted_though_the_command_is_interrupted() {
    let old = InUse::begin(Chart { layout: MINIO, servers: 4, drives: 1, tls: true });
    let story = &old.release.story;
    let set = story.get("StatefulSet", NAME)["metadata"]["uid"].take();
    let has_stopped = || story.find("StatefulSet", NAME).is_none_or(|it| it["metadata"]["uid"] != set);
    let moments: [(&str, &dyn Fn() -> bool); 2] =
        [("the Tenant", &|| story.find("Tenant", NAME).is_some()), ("the old workload to go", &has_stopped)];
    for (what, has_come) in moments {
        let mut adopt = command(story, "adopt statefulset/store --apply").stdin(Stdio::null()).spawn().unwrap();
        wait(what, has_come);
        adopt.kill().unwrap();
        adopt.wait().unwrap();
    }
    old.adopt("--apply").exits(0);
    old.is_adopted();
    old.outlasts_helm();
}

#[test]
fn servers_with_several_drives_are_adopted_and_drained_into_a_new_pool() {
    let old = InUse::begin(Chart { layout: BITNAMI, servers: 2, drives: 2, tls: false });
    let story = &old.release.story;
    old.adopt("--apply").exits(0);
    old.is_adopted();
    let refusal = story.try_edit(|spec| spec["pools"][0]["existingClaims"].as_array_mut().unwrap().reverse());
    assert!(refusal.unwrap_err().contains("existingClaims cannot change"));

    story.edit(|spec| {
        spec["pools"][0]["decommission"] = true.into();
        spec["pools"] = json!([spec["pools"][0], pool("new", 1, 4)]);
    });
    wait("the adopted pool to stop", || story.names("StatefulSet") == ["store-new"] && story.pods().len() == 1);
    story.edit(|spec| spec["pools"] = json!([pool("new", 1, 4)]));
    story.ready();
    old.is_unchanged_for_clients();
}
