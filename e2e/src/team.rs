//! A team that makes claims: a user who has only the built-in role `edit`, in one namespace.

use std::ops::Deref;

use kube::api::{Api, DeleteParams, DynamicObject};
use serde_json::{Value, json};
use tenantry_api::self_service::names;

use crate::{Cluster, Story, wait};

/// A namespace's label, whose value is the namespace of the Tenant that admits it. No two stories share a value.
const ADMITTED_BY: &str = "e2e.tenantry.dev/admitted-by";

/// Its own methods write as the user. Those of its [`Story`] act as the cluster's administrator.
pub struct Team {
    home: Story,
    user: Cluster,
    /// The `tenantRef` of its claims.
    pub tenant: Value,
}

impl Deref for Team {
    type Target = Story;

    fn deref(&self) -> &Story {
        &self.home
    }
}

impl Story {
    /// A `selfService` that admits this story's teams and no others. `terms` has the other fields.
    pub fn self_service(&self, mut terms: Value) -> Value {
        terms["namespaceSelector"] = json!({"matchLabels": {ADMITTED_BY: self.namespace}});
        terms
    }

    /// An admitted team in a new namespace.
    pub fn team(&self) -> Team {
        self.team_in(Self::begin())
    }

    pub fn team_in(&self, home: Self) -> Team {
        let team = self.stranger_in(home);
        team.set_admitted(true);
        team
    }

    /// A team whose claims name this Tenant, though its namespace is not admitted.
    pub fn stranger_in(&self, home: Self) -> Team {
        let name = format!("developer-{}", home.namespace);
        home.apply(json!({
            "kind": "RoleBinding",
            "metadata": {"name": "developers"},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "edit"},
            "subjects": [{"kind": "User", "name": name}],
        }));
        let tenant = json!({"namespace": self.namespace, "name": self.name});
        let team = Team { home, user: Cluster::get().impersonating(&name), tenant };
        wait("the role edit to cover claims", || {
            team.user.runtime.block_on(team.api("BucketClaim").get_opt("any")).ok()
        });
        team
    }
}

impl Team {
    /// The cluster, with the user's rights.
    pub fn user(&self) -> &Cluster {
        &self.user
    }

    pub fn api(&self, kind: &str) -> Api<DynamicObject> {
        self.user.api(&self.namespace, kind)
    }

    /// Gives the namespace the label that the Tenant selects, or takes it away, as the administrator.
    pub fn set_admitted(&self, is_admitted: bool) {
        let value = if is_admitted { &self.tenant["namespace"] } else { &json!("nobody") };
        let label = |namespace: &mut Value| namespace["metadata"]["labels"][ADMITTED_BY] = value.clone();
        Cluster::get().edit("", "Namespace", &self.namespace, label).unwrap();
    }

    /// Deletes the namespace, as the administrator, and waits until it is gone.
    #[track_caller]
    pub fn delete_namespace(&self) {
        self.home.kubectl(&format!("delete namespace {} --wait=false", self.namespace));
        wait("the namespace to go", || Cluster::get().find("", "Namespace", &self.namespace).is_none());
    }

    #[track_caller]
    pub fn kubectl(&self, arguments: &str) -> String {
        let arguments = format!("--namespace {} {arguments}", self.namespace);
        self.user.kubectl(&arguments.split(' ').collect::<Vec<_>>(), b"").unwrap()
    }

    #[track_caller]
    pub fn apply(&self, object: Value) {
        self.user.apply(&self.namespace, object).unwrap();
    }

    #[track_caller]
    pub fn edit_object(&self, kind: &str, name: &str, change: impl Fn(&mut Value)) {
        self.user.edit(&self.namespace, kind, name, change).unwrap();
    }

    #[track_caller]
    pub fn delete(&self, kind: &str, name: &str) {
        drop(self.user.runtime.block_on(self.api(kind).delete(name, &DeleteParams::default())).unwrap());
    }

    /// Applies a BucketClaim, which names the team's Tenant unless `spec` names another.
    #[track_caller]
    pub fn claim(&self, name: &str, mut spec: Value) {
        spec.as_object_mut().unwrap().entry("tenantRef").or_insert(self.tenant.clone());
        self.apply(json!({"kind": "BucketClaim", "metadata": {"name": name}, "spec": spec}));
    }

    /// Applies a BucketAccess.
    #[track_caller]
    pub fn access(&self, name: &str, spec: Value) {
        self.apply(json!({"kind": "BucketAccess", "metadata": {"name": name}, "spec": spec}));
    }

    /// Applies a claim, waits until it is ready, and returns its bucket.
    #[track_caller]
    pub fn bound(&self, name: &str, spec: Value) -> String {
        self.claim(name, spec);
        self.reports("BucketClaim", name, "Ready")["bucketName"].as_str().unwrap().into()
    }

    /// Applies a BucketAccess, and waits until it is ready.
    #[track_caller]
    pub fn granted(&self, name: &str, spec: Value) {
        self.access(name, spec);
        self.reports("BucketAccess", name, "Ready");
    }

    /// Waits for condition `Ready` to have a reason at the current generation, and returns the object's status.
    #[track_caller]
    pub fn reports(&self, kind: &str, name: &str, reason: &str) -> Value {
        let status = wait(&format!("{kind} {name} to report {reason}"), || {
            self.current_status(kind, name).filter(|status| ready(status)["reason"] == reason)
        });
        assert_eq!(ready(&status)["status"], if reason == "Ready" { "True" } else { "False" }, "{status}");
        assert!(reason == "Ready" || ready(&status)["message"] != "", "{status}");
        status
    }

    /// The reason of condition `Ready`, once it describes the current generation.
    pub fn reason(&self, kind: &str, name: &str) -> Option<String> {
        Some(ready(&self.current_status(kind, name)?)["reason"].as_str()?.into())
    }

    fn current_status(&self, kind: &str, name: &str) -> Option<Value> {
        let mut object = self.user.find(&self.namespace, kind, name)?;
        (object["status"]["observedGeneration"] == object["metadata"]["generation"]).then(|| object["status"].take())
    }

    /// Waits for an Event about one of the team's objects.
    #[track_caller]
    pub fn await_event(&self, kind: &str, name: &str, reason: &str) -> Value {
        let matches = |event: &Value| {
            let about = &event["involvedObject"];
            about["kind"] == kind && about["name"] == name && event["reason"] == reason
        };
        wait(&format!("the Event {reason} on {kind} {name}"), || {
            self.user.list(&self.namespace, "Event", "").into_iter().find(matches)
        })
    }

    /// Asks for a new key. Each `request` counts once.
    #[track_caller]
    pub fn rotate(&self, kind: &str, name: &str, request: &str) {
        self.edit_object(kind, name, |object| object["metadata"]["annotations"][names::ROTATE] = request.into());
    }
}

fn ready(status: &Value) -> &Value {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == "Ready").unwrap_or(&Value::Null)
}

impl Drop for Team {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let output =
                self.try_kubectl(&["get", "bucketclaims,bucketaccesses", "--output=wide", "--chunk-size=0"], b"");
            let text = output.unwrap_or_else(|error| error);
            println!("--- the claims in {}\n{}", self.namespace, Vec::from_iter(text.lines().take(100)).join("\n"));
        }
    }
}
