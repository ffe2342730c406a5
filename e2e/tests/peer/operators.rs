//! MinIO's operator and ours, of which one runs at a time.

use std::path::PathBuf;

use tenantry_e2e::{
    Cluster, Mc, Story, Value, json, manifests,
    operator::{self, Stopped},
    predecessor::CONFIGURATION,
    wait,
};

const NAMESPACE: &str = "minio-operator";

/// MinIO's operator is installed until this is dropped. The CRDs stay ours, as they do on the way back.
pub struct Operators {
    objects: String,
    ours: Option<Stopped>,
}

fn kubectl(arguments: &str, input: &str) {
    Cluster::get().kubectl(&arguments.split(' ').collect::<Vec<_>>(), input.as_bytes()).unwrap();
}

impl Operators {
    pub fn theirs() -> Self {
        let folder =
            PathBuf::from(std::env::var_os("PEER").unwrap_or_else(|| panic!("set PEER: see docs/local-cluster.md")));
        let mut objects = manifests::read(folder.join("operator.yaml"));
        objects.retain(|object| object["kind"] != "CustomResourceDefinition");
        let objects = json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string();
        let mut operators = Self { objects, ours: Some(operator::stop()) };
        kubectl("apply --filename -", &operators.objects);
        operators.run_theirs();
        operators
    }

    pub fn stop_ours(&mut self) {
        self.ours = Some(self.ours.take().unwrap_or_else(operator::stop));
    }

    pub fn run_theirs(&mut self) {
        self.stop_ours();
        kubectl(&format!("--namespace {NAMESPACE} scale deployment minio-operator --replicas 1"), "");
    }

    pub fn run_ours(&mut self) {
        kubectl(&format!("--namespace {NAMESPACE} scale deployment minio-operator --replicas 0"), "");
        wait("MinIO's operator to stop", || Cluster::get().list(NAMESPACE, "Pod", "").is_empty());
        self.ours = None;
    }
}

impl Drop for Operators {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = ["--namespace", NAMESPACE, "logs", "deployment/minio-operator", "--tail", "40"];
            println!("--- MinIO's operator\n{}", Cluster::get().kubectl(&log, b"").unwrap_or_else(|error| error));
        }
        drop(Cluster::get().kubectl(&["delete", "--filename", "-"], self.objects.as_bytes()));
    }
}

/// A namespace that admits any pod, as those of MinIO's operator do not meet the restricted standard.
pub fn story() -> Story {
    let story = Story::begin();
    story.kubectl(&format!("label namespace {} pod-security.kubernetes.io/enforce-", story.namespace));
    story.put_secret("acme-env", &[("config.env", CONFIGURATION)]);
    story
}

/// One pool, with the Secret that [`story`] makes. `more` overrides fields.
pub fn spec(servers: u32, more: Value) -> Value {
    let mut spec = manifests::spec(servers, 1, more);
    spec["configuration"] = json!({"name": "acme-env"});
    spec
}

/// Waits until MinIO's operator has every server running with its sidecar, and returns a root client.
pub fn served_by_theirs(story: &Story, servers: usize) -> Mc {
    wait("MinIO's operator to bring the servers up", || {
        let set = story.find("StatefulSet", "acme-pool-0").unwrap_or_default();
        let has_sidecar = |pod: &&Value| pod["spec"]["containers"][1]["name"] == "sidecar";
        set["status"]["readyReplicas"] == servers
            && set["status"]["updatedReplicas"] == servers
            && story.pods().iter().filter(has_sidecar).count() == servers
            && story.status()["healthStatus"] == "green"
    });
    let root = story.inherited_root();
    wait("a write", || root.try_sh("timeout 20 mc mb --ignore-existing s3/first").is_ok() && root.can_store("first"));
    root
}
