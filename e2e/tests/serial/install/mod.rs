//! The ways to install the operator. Each story removes the cluster's own, and puts it back.

mod documented;
mod guards;
mod helm;
mod manifests;
mod olm;
mod predecessor;

use std::collections::BTreeSet;

use tenantry_e2e::{Cluster, Story, Value, json, manifests::spec, wait};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const TENANT_CRD: &str = "tenants.minio.min.io";
const CRDS: [&str; 6] = [
    "backups.tenantry.dev",
    "bucketaccesses.tenantry.dev",
    "bucketclaims.tenantry.dev",
    "externaltenants.tenantry.dev",
    "policybindings.sts.min.io",
    TENANT_CRD,
];

#[track_caller]
fn kubectl(arguments: &[&str], input: &str) -> String {
    Cluster::get().kubectl(arguments, input.as_bytes()).unwrap()
}

fn list(objects: &[Value]) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()
}

fn read(path: &str) -> String {
    std::fs::read_to_string(format!("{ROOT}/{path}")).unwrap()
}

fn parse(yaml: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(yaml).unwrap()
}

#[track_caller]
fn rolled_out(namespace: &str) {
    kubectl(&["--namespace", namespace, "rollout", "status", "deployment/tenantry", "--timeout", "300s"], "");
}

#[track_caller]
fn stopped(namespace: &str) {
    wait("the operator to stop", || {
        Cluster::get().list(namespace, "Pod", "app.kubernetes.io/name=tenantry").is_empty()
    });
}

/// What any install has made outside namespaces.
fn cluster_scoped() -> BTreeSet<String> {
    let kinds = "clusterroles,clusterrolebindings,customresourcedefinitions,namespaces";
    let names = kubectl(&["get", kinds, "--output", "name"], "");
    let names = names.lines().map(|line| line.split_once('/').unwrap().1);
    names.filter(|name| name.starts_with("tenantry") || CRDS.contains(name)).map(String::from).collect()
}

/// A Tenant that gets a status and starts no pod, for asking whether an operator watches its namespace.
fn hibernated(story: &Story, name: &str) -> Story {
    let hibernated = story.named(name);
    hibernated.declare(spec(1, 1, json!({"hibernate": true, "serviceName": name})));
    hibernated
}

/// One server with TLS and a bucket, `work`.
fn small(issuer: &str) -> Value {
    spec(1, 1, json!({"requestAutoCert": true, "certConfig": {"issuer": issuer}, "buckets": [{"name": "work"}]}))
}

/// Shows that an operator runs the Tenant, by having it make a bucket.
#[track_caller]
fn add_bucket(story: &Story, name: &str) {
    story.edit(|spec| spec["buckets"].as_array_mut().unwrap().push(json!({"name": name})));
    story.synced();
    story.ready();
    assert!(story.root().can_store(name));
}

/// Shows that an operator serves the claims of `team` on the Tenant of `story`, by having it make a bucket and a Secret.
#[track_caller]
fn claim_bucket(story: &Story, team: &Story) {
    let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": team.namespace}});
    story.edit(|spec| spec["selfService"] = json!({"namespaceSelector": selector}));
    let spec = json!({"tenantRef": {"namespace": story.namespace, "name": story.name}, "secretName": "claimed"});
    team.apply_all(vec![
        json!({"apiVersion": "tenantry.dev/v1", "kind": "BucketClaim", "metadata": {"name": "claimed"}, "spec": spec}),
    ]);
    team.kubectl("wait bucketclaim/claimed --for condition=Ready --timeout 300s");
    assert!(story.root().can_store(&team.secret("claimed")["BUCKET_NAME"]));
}

/// Shows that an operator serves ExternalTenant `nas`, and that by default it allows no host.
#[track_caller]
fn await_refusal_of_external(story: &Story) {
    story.kubectl(
        "wait externaltenant/nas --for jsonpath={.status.conditions[0].reason}=EndpointNotAllowed --timeout 300s",
    );
}
