//! What a story does with its Tenant.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{Cluster, Story, wait};

impl Story {
    pub fn try_declare(&self, spec: Value) -> Result<(), String> {
        Cluster::get().apply(&self.namespace, json!({"kind": "Tenant", "metadata": {"name": self.name}, "spec": spec}))
    }

    /// Applies the Tenant.
    #[track_caller]
    pub fn declare(&self, spec: Value) {
        self.try_declare(spec).unwrap();
    }

    /// Begins a story with a Tenant that is ready.
    #[track_caller]
    pub fn running(spec: Value) -> Self {
        let story = Self::begin();
        story.declare(spec);
        story.ready();
        story
    }

    pub fn try_edit(&self, change: impl Fn(&mut Value)) -> Result<(), String> {
        Cluster::get().edit(&self.namespace, "Tenant", &self.name, |tenant| change(&mut tenant["spec"]))
    }

    /// Changes the Tenant's spec.
    #[track_caller]
    pub fn edit(&self, change: impl Fn(&mut Value)) {
        self.try_edit(change).unwrap();
    }

    /// Declares this bucket and no other, and waits until the operator has made it.
    #[track_caller]
    pub fn sync_bucket(&self, name: &str) {
        self.edit(|spec| spec["buckets"] = json!([{"name": name}]));
        self.synced();
    }

    pub fn status(&self) -> Value {
        self.get("Tenant", &self.name)["status"].take()
    }

    /// A condition, once it describes the current generation.
    pub fn condition(&self, kind: &str) -> Option<Value> {
        let tenant = self.get("Tenant", &self.name);
        let is_current =
            |it: &&Value| it["type"] == kind && it["observedGeneration"] == tenant["metadata"]["generation"];
        tenant["status"]["conditions"].as_array()?.iter().find(is_current).cloned()
    }

    pub fn is(&self, kind: &str) -> bool {
        self.condition(kind).is_some_and(|condition| condition["status"] == "True")
    }

    /// Waits for a condition to have a reason, and returns its message.
    #[track_caller]
    pub fn reports(&self, kind: &str, reason: &str) -> String {
        let found =
            wait(&format!("{kind} with reason {reason}"), || self.condition(kind).filter(|it| it["reason"] == reason));
        found["message"].as_str().unwrap().into()
    }

    /// Waits for a condition to have a reason, and `text` in its message. One reason can pass through several messages.
    #[track_caller]
    pub fn says(&self, kind: &str, reason: &str, text: &str) {
        let matches = |it: Value| it["reason"] == reason && it["message"].as_str().unwrap().contains(text);
        wait(&format!("{kind} with reason {reason} to say {text:?}"), || self.condition(kind).is_some_and(matches));
    }

    /// Waits until the Tenant is ready, with every server and drive online.
    #[track_caller]
    pub fn ready(&self) {
        wait("the Tenant to be ready and whole", || self.is("Ready") && !self.is("Degraded"));
        // The client's node may learn of the Service's endpoints later than the operator's did.
        if self.find("Pod", &self.client_pod()).is_some() {
            let endpoint = self.status()["endpoint"].take();
            let (scheme, host) = endpoint.as_str().unwrap().split_once("://").unwrap();
            let (host, port) = host.split_once(':').unwrap_or((host, if scheme == "https" { "443" } else { "80" }));
            wait("the client to reach the Service", || self.try_sh(&format!("nc -w 2 {host} {port} -e true")).is_ok());
        }
    }

    /// Waits for a restart that needs approval, and gives it. Returns what was pending.
    #[track_caller]
    pub fn approve(&self) -> Value {
        self.reports("Stalled", "RestartPending");
        let pending = self.status()["pendingRestart"].take();
        let id = pending["id"].as_str().unwrap();
        self.kubectl(&format!("annotate --overwrite tenant {} tenantry.dev/approve-restart={id}", self.name));
        pending
    }

    #[track_caller]
    pub fn synced(&self) {
        wait("IAMSynced", || self.is("IAMSynced"));
    }

    /// The Tenant's Events, as `Reason: message`.
    pub fn events(&self) -> Vec<String> {
        let mut events = self.list("Event", "");
        events.retain(|event| {
            event["involvedObject"]["kind"] == "Tenant" && event["involvedObject"]["name"] == self.name
        });
        events.sort_by_key(|event| {
            event["metadata"]["resourceVersion"].as_str().unwrap().parse::<u64>().unwrap_or_default()
        });
        events
            .iter()
            .map(|event| format!("{}: {}", event["reason"].as_str().unwrap(), event["message"].as_str().unwrap()))
            .collect()
    }

    pub fn count_events(&self, reason: &str) -> usize {
        self.events().iter().filter(|event| event.starts_with(&format!("{reason}: "))).count()
    }

    pub fn pods(&self) -> Vec<Value> {
        self.list("Pod", &format!("v1.min.io/tenant={}", self.name))
    }

    /// Each server pod's UID and restart count, by name. Any restart changes it.
    pub fn processes(&self) -> BTreeMap<String, String> {
        let process = |pod: &Value| {
            let (metadata, restarts) = (&pod["metadata"], &pod["status"]["containerStatuses"][0]["restartCount"]);
            (
                metadata["name"].as_str().unwrap().into(),
                format!("{} {restarts} {}", metadata["uid"], metadata["deletionTimestamp"]),
            )
        };
        self.pods().iter().map(process).collect()
    }

    /// Waits until every one of `before` has been replaced, and the Tenant is ready again.
    #[track_caller]
    pub fn restarted(&self, before: &BTreeMap<String, String>) {
        wait("every server to restart", || {
            self.processes().iter().all(|(name, now)| before.get(name) != Some(now) && now.ends_with("null"))
        });
        wait("the servers to be ready", || {
            self.pods().iter().all(|pod| pod["status"]["containerStatuses"][0]["ready"] == true)
        });
        self.ready();
    }
}

impl Story {
    /// The cluster's DNS domain, as a pod is told it.
    pub fn cluster_domain(&self) -> String {
        self.named("domain").sh("grep -o ' svc\\.[^ ]*' /etc/resolv.conf").trim().trim_start_matches("svc.").into()
    }

    /// A wildcard for the servers' host names, and the S3 Service's name.
    pub fn inside_names(&self, service: &str) -> [String; 2] {
        let domain = format!("{}.svc.{}", self.namespace, self.cluster_domain());
        [format!("*.{}-hl.{domain}", self.name), format!("{service}.{domain}")]
    }
}
