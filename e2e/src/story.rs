//! A test's namespace, and the objects in it.

use std::{
    collections::BTreeMap,
    ops::Deref,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicU32, Ordering},
    },
    thread,
};

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use crate::{Cluster, Output, inside, operator, output::tell_failures_at_once, wait};

/// One Tenant in a test's own namespace, which enforces the restricted Pod Security Standard. When the test fails, the
/// Tenants, their Events and the operator's log are printed. `KEEP_FAILED=1` then leaves the namespace.
#[derive(Clone)]
pub struct Story {
    /// The Tenant's name.
    pub name: String,
    shared: Arc<StoryNamespace>,
}

pub struct StoryNamespace {
    pub namespace: String,
}

impl Deref for Story {
    type Target = StoryNamespace;

    fn deref(&self) -> &StoryNamespace {
        &self.shared
    }
}

impl Story {
    /// A new namespace, for a Tenant called `acme`.
    pub fn begin() -> Self {
        // The counter gives each story of this run its own name. It starts at random, to avoid the names of earlier runs.
        static NEXT: LazyLock<AtomicU32> = LazyLock::new(|| fastrand::u32(..).into());
        let test = thread::current().name().unwrap_or_default().rsplit("::").next().unwrap().replace('_', "-");
        let words: String = test.chars().take(24).collect();
        Self::begin_in(format!("e2e-{words}{:06x}", NEXT.fetch_add(1, Ordering::Relaxed) & 0xff_ffff))
    }

    /// The same, for a test that depends on the namespace's name.
    pub fn begin_in(namespace: String) -> Self {
        tell_failures_at_once();
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        Cluster::get()
            .apply("", json!({"kind": "Namespace", "metadata": {"name": namespace, "labels": labels}}))
            .unwrap();
        Self { name: "acme".into(), shared: Arc::new(StoryNamespace { namespace }) }
    }

    /// Another Tenant in the same namespace.
    pub fn named(&self, name: &str) -> Self {
        Self { name: name.into(), shared: self.shared.clone() }
    }
}

impl StoryNamespace {
    pub fn try_kubectl(&self, arguments: &[&str], input: &[u8]) -> Output {
        Cluster::get().kubectl(&[&["--namespace", &self.namespace], arguments].concat(), input)
    }

    /// Runs kubectl in the namespace. The arguments are split at spaces.
    #[track_caller]
    pub fn kubectl(&self, arguments: &str) -> String {
        self.try_kubectl(&arguments.split(' ').collect::<Vec<_>>(), b"").unwrap()
    }

    /// `kubectl delete`, for objects that take time to go and then return under their names, as a StatefulSet's pods do.
    /// kubectl 1.34 can miss that moment, and then waits for ever for the new object to go.
    #[track_caller]
    pub fn delete_and_wait(&self, arguments: &str) {
        let names = self.kubectl(&format!("delete {arguments} --wait=false --output name"));
        let names = Vec::from_iter(names.lines().filter(|line| *line != "No resources found")).join(" ");
        let going = format!("get {names} --ignore-not-found --output jsonpath={{..deletionTimestamp}}");
        wait(&format!("{names} to go"), || names.is_empty() || self.kubectl(&going).is_empty());
    }

    #[track_caller]
    pub fn apply(&self, object: Value) {
        Cluster::get().apply(&self.namespace, object).unwrap();
    }

    /// Applies objects in this namespace, whichever they name.
    #[track_caller]
    pub fn apply_all(&self, objects: Vec<Value>) {
        for mut object in objects.into_iter().filter(|object| object["kind"] != "Namespace") {
            object["metadata"]["namespace"] = json!(self.namespace);
            self.try_kubectl(&["apply", "--filename", "-"], object.to_string().as_bytes()).unwrap();
        }
    }

    pub fn find(&self, kind: &str, name: &str) -> Option<Value> {
        Cluster::get().find(&self.namespace, kind, name)
    }

    #[track_caller]
    pub fn get(&self, kind: &str, name: &str) -> Value {
        self.find(kind, name).unwrap_or_else(|| panic!("there is no {kind} {name}"))
    }

    pub fn list(&self, kind: &str, labels: &str) -> Vec<Value> {
        Cluster::get().list(&self.namespace, kind, labels)
    }

    /// The names of all objects of a kind, in order.
    pub fn names(&self, kind: &str) -> Vec<String> {
        self.list(kind, "").iter().map(|object| object["metadata"]["name"].as_str().unwrap().into()).collect()
    }

    #[track_caller]
    pub fn edit_object(&self, kind: &str, name: &str, change: impl Fn(&mut Value)) {
        Cluster::get().edit(&self.namespace, kind, name, change).unwrap();
    }

    /// Creates or replaces a Secret.
    #[track_caller]
    pub fn put_secret(&self, name: &str, values: &[(&str, &str)]) {
        let data: BTreeMap<_, _> = values.iter().map(|&(key, value)| (key, ByteString(value.into()))).collect();
        self.apply(json!({"kind": "Secret", "metadata": {"name": name}, "data": data}));
    }

    #[track_caller]
    pub fn secret(&self, name: &str) -> BTreeMap<String, String> {
        let data: BTreeMap<String, ByteString> =
            serde_json::from_value(self.get("Secret", name)["data"].take()).unwrap();
        data.into_iter().map(|(key, value)| (key, String::from_utf8(value.0).unwrap())).collect()
    }

    /// The operator's writes in this namespace so far. Only the local cluster has the audit log that they are read from.
    pub fn operator_writes(&self) -> Option<Vec<String>> {
        let log = inside::is_local().then(|| std::fs::read(inside::state().join("log/audit")).unwrap())?;
        let log = String::from_utf8_lossy(&log);
        let entries = log
            .lines()
            .filter(|line| line.contains(&self.namespace))
            .filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let is_write = |entry: &Value| {
            entry["user"]["username"] == "system:serviceaccount:tenantry-system:tenantry"
                && !["get", "list", "watch"].iter().any(|verb| entry["verb"] == *verb)
        };
        Some(entries.filter(is_write).map(|entry| format!("{} {}", entry["verb"], entry["requestURI"])).collect())
    }
}

impl Drop for StoryNamespace {
    fn drop(&mut self) {
        if thread::panicking() {
            for arguments in ["get tenants,externaltenants --output yaml", "get pods,pvc --output wide", "events"] {
                let output = self.try_kubectl(&arguments.split(' ').collect::<Vec<_>>(), b"");
                println!("--- kubectl -n {} {arguments}\n{}", self.namespace, output.unwrap_or_else(|error| error));
            }
            println!("--- the operator's log\n{}", operator::log_about(&self.namespace));
            if std::env::var_os("KEEP_FAILED").is_some() {
                return;
            }
        }
        // The pods are deleted without their grace period, since the next test needs their processor time.
        for arguments in [
            format!("delete namespace {} --wait=false", self.namespace),
            "delete pods --all --grace-period=1 --wait=false".into(),
        ] {
            drop(self.try_kubectl(&arguments.split(' ').collect::<Vec<_>>(), b""));
        }
    }
}
