//! Policies, users and buckets, through the operator. `crates/iam/tests` holds the many cases that need no cluster.

mod application;
mod drift;
mod ldap;
mod removal;
mod scale;
mod secrets;
mod settings;

use tenantry_e2e::{Story, Value, json, manifests::spec, wait};

/// For tests that show that the operator does not wait for its next drift pass.
const NEVER: &str = "9000h";

/// Declares a Tenant of one server.
fn declare(story: &Story, sync_interval: &str, mut more: Value) {
    more["iam"]["syncInterval"] = sync_interval.into();
    story.declare(spec(1, 1, more));
}

/// Waits until exactly these items, each written `Kind name: Reason`, are pending at the current generation.
#[track_caller]
fn await_pending(story: &Story, expected: &[&str]) {
    let describe = |item: &Value| format!("{} {}: {}", item["kind"], item["name"], item["reason"]).replace('"', "");
    wait(&format!("{expected:?} to be pending"), || {
        story.condition("IAMSynced").is_some_and(|it| it["status"] == "False")
            && story.status()["iam"]["pending"]
                .as_array()
                .into_iter()
                .flatten()
                .map(describe)
                .eq(expected.iter().copied())
    });
}

#[track_caller]
fn await_event(story: &Story, start: &str) {
    wait(&format!("the Event {start:?}"), || story.events().iter().any(|event| event.starts_with(start)));
}

/// Runs a pod behind a Service of the same name, and waits until its port answers.
fn serve(story: &Story, name: &str, image: &str, port: u16, script: &str) {
    let mut pod = story.plain_pod(name, image, &["sh", "-ec", script]);
    pod["spec"]["containers"][0]["readinessProbe"] = json!({"tcpSocket": {"port": port}, "periodSeconds": 1});
    wait("the namespace's default ServiceAccount", || story.find("ServiceAccount", "default").is_some());
    story.apply(pod);
    let service = json!({"selector": {"app": name}, "ports": [{"port": port}]});
    story.apply(json!({"kind": "Service", "metadata": {"name": name}, "spec": service}));
    wait(&format!("{name} to answer"), || story.try_sh(&format!("nc -w 2 {name} {port} -e true")).is_ok());
}

fn environment(variables: &[(&str, &str)]) -> Value {
    variables.iter().map(|(name, value)| json!({"name": name, "value": value})).collect()
}
