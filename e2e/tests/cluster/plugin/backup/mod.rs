//! Backups and restores. `crates/backup-job/tests` has the cases that need no cluster.

mod drill;
mod running;

use tenantry_e2e::{Story, Value, json, wait};

/// Creates a Backup, and kills the first pod of its Job.
#[track_caller]
fn create_and_interrupt_backup(story: &Story, name: &str) {
    let pods = || story.list("Pod", &format!("tenantry.dev/job-for={}", story.name));
    wait("earlier Jobs to go", || pods().is_empty());
    create_backup(story, name);
    let first = wait("the Job's pod", || pods().pop())["metadata"]["name"].take();
    story.kubectl(&format!("delete pod {} --wait=false --ignore-not-found", first.as_str().unwrap()));
}

fn create_backup(story: &Story, name: &str) {
    story.apply(json!({"kind": "Backup", "metadata": {"name": name}, "spec": {"tenantRef": {"name": story.name}}}));
}

/// Waits for a Backup to have a phase and a reason, and returns its status.
#[track_caller]
fn await_backup(story: &Story, name: &str, phase: &str, reason: &str) -> Value {
    wait(&format!("Backup {name} to be {phase} with reason {reason}"), || {
        let status = story.get("Backup", name)["status"].take();
        let is_as_awaited = status["phase"] == phase && status["conditions"][0]["reason"] == reason;
        assert!(is_as_awaited || status["phase"] != "Failed", "{status:#}");
        is_as_awaited.then_some(status)
    })
}
