//! What is left when a claim or its namespace is deleted.

use tenantry_e2e::{Story, Team, json, wait};

use super::{ACCESS, CLAIM, access_to, await_bucket_event};

/// The Tenant allows `Delete`, and has a grace period of an hour.
pub fn a_bucket_follows_its_policy_after_the_grace_period(story: &Story, team: &Team) {
    let root = story.root();
    let claims = [
        ("kept", None),
        ("until-empty", Some("DeleteIfEmpty")),
        ("doomed", Some("Delete")),
        ("regretted", Some("Delete")),
    ];
    let [kept, until_empty, doomed, regretted] = claims
        .map(|(name, policy)| {
            let spec =
                policy.map_or(json!({"secretName": name}), |it| json!({"secretName": name, "deletionPolicy": it}));
            let (bucket, key) = (team.bound(name, spec), story.user_from(team, name));
            assert!(key.can_store(&bucket));
            team.delete(CLAIM, name);
            (bucket, key)
        })
        .map(|(bucket, key)| {
            wait("the key to end", || key.is_unknown());
            bucket
        });
    let is_scheduled = |bucket: &str| {
        let deletions = story.status()["iam"]["bucketDeletions"].take();
        deletions.as_array().into_iter().flatten().any(|it| it["bucket"] == bucket && it["deleteAt"].is_string())
    };
    let has_data = |bucket: &str| root.sh(&format!("mc cat s3/{bucket}/hello")) == "hello\n";
    await_bucket_event(story, "Retained", &kept);
    wait("both deletions to be scheduled", || is_scheduled(&doomed) && is_scheduled(&regretted));
    assert!(has_data(&doomed) && story.is("IAMSynced"));

    team.bound("regretted", json!({}));
    wait("that deletion to be called off", || !is_scheduled(&regretted));
    story.edit(|spec| spec["iam"]["deletionGracePeriod"] = "2s".into());
    await_bucket_event(story, "Removed", &doomed);
    assert!(!root.buckets().contains(&doomed) && has_data(&until_empty));
    story.synced();

    root.sh(&format!("mc rm s3/{until_empty}/hello"));
    wait("the empty bucket to go", || !root.buckets().contains(&until_empty));
    assert!(has_data(&kept) && has_data(&regretted));
}

pub fn a_claim_finds_its_objects_after_its_namespace_was_deleted(story: &Story, team: &Team) {
    let from_git = |team: &Team| {
        team.access("reader", access_to("ledger", "Read", json!({})));
        let bucket = team.bound("ledger", json!({"secretName": "writer"}));
        team.reports(ACCESS, "reader", "Ready");
        (bucket, ["writer", "reader"].map(|secret| story.user_from(team, secret)))
    };
    let (bucket, old_keys) = from_git(team);
    assert!(old_keys[0].can_store(&bucket));

    team.delete_namespace();
    wait("the keys to end", || old_keys.iter().all(|key| key.is_unknown()));
    wait("no user to be left", || story.root().sh("mc admin user list s3").trim().is_empty());
    await_bucket_event(story, "Retained", &bucket);

    let again = story.team_in(Story::begin_in(team.namespace.clone()));
    let (found, new_keys) = from_git(&again);
    assert_eq!(found, bucket);
    new_keys.iter().for_each(|key| assert_eq!(key.sh(&format!("mc cat s3/{bucket}/hello")), "hello\n"));
    assert!(old_keys.iter().all(|key| key.is_unknown()));
}
