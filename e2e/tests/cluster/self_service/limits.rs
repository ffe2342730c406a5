//! The most that a namespace may have.

use tenantry_e2e::{Story, json, wait};

use super::{ACCESS, CLAIM, access_to, amend, await_bucket_event};

pub fn the_newest_is_refused_and_nothing_is_taken_away(story: &Story) {
    amend(story, |spec| spec["selfService"]["limits"] = json!({"buckets": 2, "quota": "3Gi", "accesses": 2}));
    let (team, small) = (story.team(), json!({"quota": "1Gi"}));
    let with_secret = |quota: &str| json!({"quota": quota, "secretName": "first"});
    let bucket = team.bound("first", with_secret("1Gi"));
    let key = story.user_from(&team, "first");
    assert!(key.can_store(&bucket));

    // The sum of the quotas.
    for (spec, reason) in
        [(json!({}), "QuotaRequired"), (json!({"quota": "3Gi"}), "LimitExceeded"), (small.clone(), "Ready")]
    {
        team.claim("second", spec);
        team.reports(CLAIM, "second", reason);
    }
    team.claim("first", with_secret("3Gi"));
    team.reports(CLAIM, "first", "LimitExceeded");
    assert_eq!(story.root().json(&format!("quota info s3/{bucket}"))["quota"], 1 << 30);
    assert!(key.can_store(&bucket));
    team.bound("first", with_secret("1Gi"));

    // Accesses, of which the claim's own Secret is one.
    team.granted("older", access_to("first", "Read", json!({})));
    team.access("newer", access_to("first", "Read", json!({})));
    team.reports(ACCESS, "newer", "LimitExceeded");
    assert_eq!(team.find("Secret", "newer"), None);
    team.delete(ACCESS, "older");
    team.reports(ACCESS, "newer", "Ready");

    // Buckets. A retained one counts only if it holds data, and not against the claim that returns to it.
    team.claim("third", small.clone());
    team.reports(CLAIM, "third", "LimitExceeded");
    team.delete(CLAIM, "first");
    await_bucket_event(story, "Retained", &bucket);
    team.delete(CLAIM, "second");
    team.reports(CLAIM, "third", "Ready");
    team.claim("fourth", small);
    team.reports(CLAIM, "fourth", "LimitExceeded");
    wait("the Tenant to count the retained bucket", || story.status()["iam"]["selfService"]["retainedBuckets"] == 1);
    team.bound("first", with_secret("1Gi"));

    // The edit makes the operator look at the bound claim again, under limits that it exceeds.
    amend(story, |spec| spec["selfService"]["limits"] = json!({"buckets": 1, "quota": "1Gi", "accesses": 1}));
    team.bound("first", json!({"quota": "1Gi", "secretName": "first", "tags": {"edited": "yes"}}));
    team.bound("third", json!({"quota": "1Gi", "tags": {"edited": "yes"}}));
    assert_eq!(story.user_from(&team, "first").sh(&format!("mc cat s3/{bucket}/hello")), "hello\n");
}
