//! Guards that leave the cluster as it was found, also when a story fails.

use tenantry_e2e::{Cluster, Output, Value, operator::NAMESPACE};

use super::{CRDS, ROOT, kubectl, list, stopped};

/// The cluster's own operator is gone until this is dropped. Its CRDs, which no story deletes, are then restored too.
#[must_use]
pub struct RemovedOperator {
    /// The image that it ran.
    pub image: String,
    crds: Vec<Value>,
    namespace: Vec<Value>,
    secrets: Vec<Value>,
    installed: Vec<Value>,
}

fn snapshot(arguments: &[&str]) -> Vec<Value> {
    let found = kubectl(&[&["get", "--output", "json", "--show-managed-fields"], arguments].concat(), "");
    let mut objects = serde_json::from_str::<Value>(&found).unwrap()["items"].as_array().unwrap().clone();
    for object in &mut objects {
        object.as_object_mut().unwrap().remove("status");
        let metadata = object["metadata"].as_object_mut().unwrap();
        metadata.retain(|key, _| !["creationTimestamp", "resourceVersion", "uid"].contains(&key.as_str()));
        if object["kind"] == "Service" {
            object["spec"].as_object_mut().unwrap().retain(|key, _| !key.starts_with("clusterIP"));
        }
    }
    objects
}

fn send(arguments: &[&str], objects: &[Value]) -> Output {
    Cluster::get().kubectl(&[arguments, &["--filename", "-"]].concat(), list(objects).as_bytes())
}

fn delete(objects: &[Value]) -> Output {
    send(&["delete", "--ignore-not-found", "--cascade=foreground", "--timeout=300s"], objects)
}

/// Creates or replaces objects, with the record that `kubectl apply` kept of them, which either verb would rewrite.
fn restore(verb: &str, objects: &[Value]) -> Output {
    let mut objects = objects.to_vec();
    let record = |object: &mut Value| {
        let annotations = object["metadata"].get_mut("annotations")?.as_object_mut()?;
        serde_json::from_str(annotations.remove("kubectl.kubernetes.io/last-applied-configuration")?.as_str()?).ok()
    };
    let records: Vec<Value> = objects.iter_mut().filter_map(record).collect();
    let output = send(&[verb], &objects)?;
    if records.is_empty() { Ok(output) } else { send(&["apply", "set-last-applied", "--create-annotation"], &records) }
}

/// A second panic would end the process, and with it the guards that are still to run.
fn assert_cleaned_up(outcomes: impl IntoIterator<Item = Output>) {
    let failures: String = outcomes.into_iter().filter_map(Result::err).collect();
    eprint!("{failures}");
    assert!(failures.is_empty() || std::thread::panicking(), "could not clean up");
}

impl RemovedOperator {
    /// Records what is installed, for a story that removes the operator itself.
    pub fn note() -> Self {
        let objects = snapshot(&["--filename", &format!("{ROOT}/deploy/install.yaml")]);
        let crds = snapshot(&[&["customresourcedefinitions"], &CRDS[..]].concat());
        let (namespace, installed): (Vec<_>, _) = objects.into_iter().partition(|it| it["kind"] == "Namespace");
        let deployment = installed.iter().find(|it| it["kind"] == "Deployment").unwrap();
        let image = deployment["spec"]["template"]["spec"]["containers"][0]["image"].as_str().unwrap().into();
        Self { image, crds, namespace, secrets: snapshot(&["--namespace", NAMESPACE, "secrets"]), installed }
    }

    pub fn begin() -> Self {
        let removed = Self::note();
        delete(&removed.installed).unwrap();
        stopped(NAMESPACE);
        removed
    }

    /// A manifest, with the image that the cluster has.
    pub fn with_local_image(&self, manifest: &str) -> String {
        manifest.replace(concat!("localhost/tenantry:", env!("CARGO_PKG_VERSION")), &self.image)
    }
}

impl Drop for RemovedOperator {
    fn drop(&mut self) {
        let mut outcomes = vec![restore("replace", &self.crds), delete(&self.installed)];
        if Cluster::get().find("", "Namespace", NAMESPACE).is_none() {
            outcomes.push(restore("create", &self.namespace));
        }
        if !self.secrets.is_empty() {
            outcomes.extend([delete(&self.secrets), restore("create", &self.secrets)]);
        }
        outcomes.push(restore("create", &self.installed));
        let rollout = ["--namespace", NAMESPACE, "rollout", "status", "deployment/tenantry", "--timeout=300s"];
        outcomes.push(Cluster::get().kubectl(&rollout, b""));
        assert_cleaned_up(outcomes);
    }
}

/// An operator that a test installed in a namespace. When this is dropped it stops, and loses its cluster-scoped objects.
#[must_use]
pub struct TestOperator(pub String);

impl Drop for TestOperator {
    fn drop(&mut self) {
        let run = |line: &str| {
            Cluster::get()
                .kubectl(&["--namespace", &self.0].into_iter().chain(line.split(' ')).collect::<Vec<_>>(), b"")
        };
        let ours = "--selector app.kubernetes.io/name=tenantry";
        if std::thread::panicking() {
            for line in [format!("describe pods {ours}"), format!("logs --tail 100 {ours}")] {
                println!("--- kubectl {line}\n{}", run(&line).unwrap_or_else(|error| error));
            }
        }
        assert_cleaned_up([
            run(&format!("delete deployments {ours} --cascade=foreground --timeout=300s")),
            run(&format!("delete clusterrolebindings,clusterroles {ours}")),
        ]);
    }
}
