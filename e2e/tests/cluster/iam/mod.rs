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

fn environment(variables: &[(&str, &str)]) -> Value {
    variables.iter().map(|(name, value)| json!({"name": name, "value": value})).collect()
}
