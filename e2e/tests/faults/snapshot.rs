//! A Tenant's state in Kubernetes and in MinIO, in a form that can be compared between runs.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use regex::Regex;
use tenantry_e2e::{Cluster, S3, Story, Value, json};
use tenantry_minio::Error;

use crate::gate::generic;

const KINDS: [&str; 11] = [
    "Tenant",
    "BucketClaim",
    "BucketAccess",
    "StatefulSet",
    "Service",
    "ServiceAccount",
    "ConfigMap",
    "Secret",
    "PodDisruptionBudget",
    "PersistentVolumeClaim",
    "Pod",
];

/// Fields whose values Kubernetes, the clock or chance choose.
static INCIDENTAL: LazyLock<Regex> = LazyLock::new(|| {
    let fields = [
        "uid|resourceVersion|generation|observedGeneration|creationTimestamp|managedFields|lastTransitionTime",
        "clusterIPs?|nodePort|volumeName|volume.kubernetes.io/selected-node|controller-revision-hash",
        "usage|notAfter|salt|deploymentId|tenantUid|applied|createdAt",
    ];
    Regex::new(&format!("^({})$", fields.join("|"))).unwrap()
});

/// A line for each value, as `Kind/name/path = value`.
#[derive(Clone, Default, PartialEq)]
pub struct Snapshot(BTreeSet<String>);

impl Snapshot {
    /// `earlier` has the UIDs from before a change, so that the snapshot says which objects survived it.
    pub fn take(story: &Story, root: &S3, earlier: &BTreeSet<String>) -> Result<Self, Error> {
        let mut snapshot = Self::default();
        for (kind, object) in objects(story) {
            let name = format!("{kind}/{}", object["metadata"]["name"].as_str().unwrap());
            snapshot.add(&format!("{name}/survived"), &earlier.contains(&uid(&object)).into());
            snapshot.add(&name, &essence(story, kind, object));
        }
        let requests = format!("tenantry.dev/namespace={}", story.namespace);
        snapshot.add("requests", &Cluster::get().list("", "CertificateSigningRequest", &requests).len().into());
        snapshot.add("MinIO", &Cluster::get().runtime.block_on(minio(root, labels(story)))?);
        Ok(Self(snapshot.0.iter().map(|line| generic(&line.replace(&story.namespace, "NAMESPACE"))).collect()))
    }

    fn add(&mut self, path: &str, value: &Value) {
        match value {
            Value::Object(fields) if !fields.is_empty() => {
                for (name, value) in fields.iter().filter(|(name, _)| !INCIDENTAL.is_match(name)) {
                    self.add(&format!("{path}/{name}"), value);
                }
            }
            Value::Array(items) if !items.is_empty() => {
                for (index, item) in items.iter().enumerate() {
                    // Two controllers add conditions, in either order.
                    let key = item["type"].as_str().filter(|_| path.ends_with("/conditions"));
                    self.add(&format!("{path}/{}", key.map_or(index.to_string(), String::from)), item);
                }
            }
            Value::String(text) if let Ok(object @ Value::Object(_)) = serde_json::from_str(text) => {
                self.add(path, &object)
            }
            _ => _ = self.0.insert(format!("{path} = {value}")),
        }
    }

    pub fn without(mut self, lines: &Regex) -> Self {
        self.0.retain(|line| !lines.is_match(line));
        self
    }

    /// Empty if they are the same.
    pub fn difference(&self, expected: &Self) -> String {
        let lacking = expected.0.difference(&self.0).map(|line| format!("- {line}\n"));
        lacking.chain(self.0.difference(&expected.0).map(|line| format!("+ {line}\n"))).collect()
    }
}

fn objects(story: &Story) -> Vec<(&'static str, Value)> {
    KINDS.into_iter().flat_map(|kind| story.list(kind, "").into_iter().map(move |object| (kind, object))).collect()
}

fn uid(object: &Value) -> String {
    object["metadata"]["uid"].to_string()
}

pub fn uids(story: &Story) -> BTreeSet<String> {
    objects(story).iter().map(|(_, object)| uid(object)).collect()
}

fn essence(story: &Story, kind: &str, mut object: Value) -> Value {
    let name = object["metadata"]["name"].as_str().unwrap().to_owned();
    match kind {
        "Tenant" => {}
        "StatefulSet" | "PodDisruptionBudget" => object["status"] = Value::Null,
        "Pod" => {
            let server = &object["status"]["containerStatuses"][0];
            return json!({"metadata": object["metadata"], "image": server["image"], "ready": server["ready"]});
        }
        "Secret" if name.ends_with("-record") => {
            let record = story.find(kind, &name).map(|_| story.secret(&name)["record.json"].clone());
            object["data"] = json!(record);
        }
        "Secret" => object["data"] = json!(object["data"].as_object().map(|data| Vec::from_iter(data.keys()))),
        "ConfigMap" => {
            let certificates = object["data"]["ca.crt"].as_str().map(|pem| pem.matches("BEGIN").count());
            object["data"]["ca.crt"] = json!(certificates);
        }
        _ => {}
    }
    object
}

/// By access key: the Secret that holds it, and the pair there.
type Labels = BTreeMap<String, (String, tenantry_minio::Credentials)>;

fn labels(story: &Story) -> Labels {
    let label = |name: String| story.credentials(&name).map(|it| (it.access_key.clone(), (name, it)));
    story.names("Secret").into_iter().filter_map(label).collect()
}

async fn minio(root: &S3, labels: Labels) -> Result<Value, Error> {
    let client = root.admin();
    let label = |key: &String| labels.get(key).map_or(key.clone(), |(secret, _)| format!("of Secret {secret}"));
    let (info, inventory) = (client.info().await?, client.inventory().await?);
    let servers: Vec<_> = info.servers.iter().map(|server| [&server.version, &server.state]).collect();
    let mut state = json!({"servers": servers, "backend": format!("{:?}", info.backend)});
    for (key, password) in &inventory.users {
        let is_current = labels.get(key).map(|(_, held)| held.secret_key.expose() == password.expose());
        state["users"][label(key)] = format!("{:?}, password {is_current:?}", client.user(key).await?).into();
    }
    for (key, found) in client.export_iam().await?.access_keys {
        state["keys"][label(&key)] = label(&found.parent).into();
    }
    for name in &inventory.groups {
        let group = client.group(name).await?.unwrap_or_default();
        state["groups"][name] = json!([group.policies, group.members.iter().map(label).collect::<BTreeSet<_>>()]);
    }
    for (name, document) in &inventory.policies {
        state["policies"][name] = unordered(document);
    }
    for name in client.buckets().await? {
        state["buckets"][&name] = json!({
            "quota": client.bucket_quota(&name).await?,
            "tags": client.bucket_tags(&name).await?,
            "versioning": format!("{:?}", client.bucket_versioning(&name).await?),
            "lifecycle": format!("{:?}", client.bucket_lifecycle(&name).await?),
            "policy": client.bucket_policy(&name).await?.as_ref().map(unordered),
        });
    }
    Ok(state)
}

/// MinIO lists actions and resources in any order.
fn unordered(value: &Value) -> Value {
    match value {
        Value::Array(items) => json!(items.iter().map(|it| unordered(it).to_string()).collect::<BTreeSet<_>>()),
        Value::Object(fields) => fields.iter().map(|(name, value)| (name.clone(), unordered(value))).collect(),
        other => other.clone(),
    }
}
