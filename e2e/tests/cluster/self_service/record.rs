//! The records of claims, when they are lost or come from a backup.

use tenantry_e2e::{Story, Team, Value, json, wait};

use super::CLAIM;

const PARTS: &str = "tenantry.dev/role=record-part";

/// Does `work` while the operator holds nothing of the Tenant in memory.
fn while_paused(story: &Story, team: &Team, work: impl FnOnce()) {
    story.kubectl("annotate tenant acme tenantry.dev/paused=true");
    team.claim("probe", json!({}));
    team.reports(CLAIM, "probe", "TenantNotReady");
    work();
    story.kubectl("annotate tenant acme tenantry.dev/paused-");
    team.reports(CLAIM, "probe", "Ready");
    team.delete(CLAIM, "probe");
    wait("the probe to go", || team.find(CLAIM, "probe").is_none());
}

pub fn a_lost_record_loses_no_bucket_and_leaves_no_key_behind(story: &Story, team: &Team) {
    let (bucket, old) = (team.bound("kept-on", json!({"secretName": "kept-on"})), story.user_from(team, "kept-on"));
    team.bound("given-up", json!({"secretName": "given-up"}));
    let given_up = story.user_from(team, "given-up");
    assert!(old.can_store(&bucket));

    while_paused(story, team, || {
        story.kubectl(&format!("delete secrets --selector {PARTS}"));
        team.delete(CLAIM, "given-up");
    });
    wait("the next key", || team.reports(CLAIM, "kept-on", "Ready")["credentials"]["serial"] == 2);
    let read = format!("mc cat s3/{bucket}/hello");
    assert_eq!([story.user_from(team, "kept-on").sh(&read), old.sh(&read)], ["hello\n"; 2]);
    wait("the deleted claim's key to end", || given_up.is_unknown());
    team.delete(CLAIM, "kept-on");
    wait("the key from before the loss to end", || old.is_unknown());
}

/// The Tenant allows `Delete`.
pub fn a_record_from_a_backup_deletes_no_bucket_that_was_claimed_again(story: &Story, team: &Team) {
    let set_grace_period = |period: &str| story.edit(|spec| spec["iam"]["deletionGracePeriod"] = period.into());
    let is_scheduled = |bucket: &str| story.status()["iam"]["bucketDeletions"].to_string().contains(bucket);
    set_grace_period("1h");
    story.synced();
    let bucket = team.bound("revived", json!({"deletionPolicy": "Delete"}));
    assert!(story.root().can_store(&bucket));
    team.delete(CLAIM, "revived");
    wait("the deletion to be scheduled", || is_scheduled(&bucket));
    let backup: Vec<Value> = story.list("Secret", PARTS);
    team.bound("revived", json!({}));
    wait("the deletion to be called off", || !is_scheduled(&bucket));

    while_paused(story, team, || {
        team.delete(CLAIM, "revived");
        for part in &backup {
            let name = part["metadata"]["name"].as_str().unwrap();
            story.edit_object("Secret", name, |secret| secret["data"] = part["data"].clone());
        }
        set_grace_period("0s");
    });
    let is_pending =
        || story.secret("acme-iam-record-1").values().any(|it| it.contains(&bucket) && it.contains("Delete"));
    wait("the record to give the deletion up", || !is_pending());
    assert_eq!(story.root().sh(&format!("mc cat s3/{bucket}/hello")), "hello\n");
}
