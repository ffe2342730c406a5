//! A claimed bucket's settings.

use tenantry_api::self_service::names;
use tenantry_e2e::{Story, Team, json, wait};

use super::{CLAIM, amend};

const GIB: u64 = 1 << 30;

/// The Tenant's defaults are a quota of 1Gi, and versioning.
pub fn an_omitted_setting_returns_to_the_default(story: &Story, team: &Team) {
    let own = json!({"quota": "2Gi", "lifecycle": [{"expireDays": 30}], "tags": {"cost-centre": "web"}});
    let (bucket, root) = (team.bound("thumbnails", own), story.root());
    let read = |what: &str| root.json(&format!("{what} s3/{bucket}"));
    let mut tags = json!({names::NAMESPACE_TAG: team.namespace, names::CLAIM_TAG: "thumbnails", "cost-centre": "web"});
    assert_eq!(read("version info")["versioning"]["status"], "Enabled");
    assert_eq!(read("quota info")["quota"], 2 * GIB);
    assert_eq!(read("ilm rule ls")["config"]["Rules"][0]["Expiration"]["Days"], 30);
    assert_eq!(read("tag list")["tagset"], tags);

    team.bound("thumbnails", json!({}));
    tags.as_object_mut().unwrap().remove("cost-centre");
    assert_eq!(read("quota info")["quota"], GIB);
    assert_eq!(read("tag list")["tagset"], tags);
    assert!(root.try_sh(&format!("mc ilm rule ls s3/{bucket}")).unwrap_err().contains("does not exist"));
}

pub fn drift_is_undone(story: &Story, team: &Team, bucket: &str) {
    let (root, app) = (story.root(), story.user_from(team, "photos-s3"));
    let key = &team.secret("photos-s3")["AWS_ACCESS_KEY_ID"];
    root.sh(&format!(
        "mc quota clear s3/{bucket}; mc anonymous set download s3/{bucket}
         mc admin policy attach s3 consoleAdmin --user {key}"
    ));
    team.await_event(CLAIM, "photos", "DriftRepaired");
    wait("the quota to return", || root.json(&format!("quota info s3/{bucket}"))["quota"] == GIB);
    wait("the bucket to be private", || root.json(&format!("anonymous get s3/{bucket}"))["permission"] == "private");
    wait("the added policy to go", || app.is_denied("mc admin user list s3"));

    root.sh(&format!("mc admin user remove s3 {key}"));
    wait("the same key to work again", || app.can_store(bucket));
}

/// Leaves the Tenant allowing `Delete` alone.
pub fn some_requests_need_the_administrators_permission(story: &Story, team: &Team) {
    let notification = json!({"arn": "arn:minio:sqs::hook:webhook", "events": ["s3:ObjectCreated:*"]});
    let requests = [
        ("delete", json!({"deletionPolicy": "Delete"})),
        ("public", json!({"anonymous": "Download"})),
        ("locked", json!({"objectLock": true})),
        ("named", json!({"bucketName": "of-my-choice"})),
        ("notifying", json!({"notifications": [notification]})),
    ];
    for (name, spec) in &requests {
        team.claim(name, spec.clone());
        team.reports(CLAIM, name, "NotAllowed");
    }
    assert_eq!(team.await_event(CLAIM, "public", "NotAllowed")["type"], "Warning");
    assert_eq!(story.root().buckets(), [""; 0]);

    amend(story, |spec| spec["selfService"]["allow"] = json!(["Delete", "Anonymous", "ObjectLock", "ChosenNames"]));
    let [_, public, _, named] = ["delete", "public", "locked", "named"].map(|name| team.reports(CLAIM, name, "Ready"));
    assert_eq!(named["bucketName"], "of-my-choice");
    let is_public = || story.mc("", "").try_sh(&format!("mc ls s3/{}", public["bucketName"].as_str().unwrap())).is_ok();
    assert!(is_public());
    for is_allowed in [false, true] {
        amend(story, |spec| spec["selfService"]["allow"][1] = if is_allowed { "Anonymous" } else { "Delete" }.into());
        team.reports(CLAIM, "public", if is_allowed { "Ready" } else { "NotAllowed" });
        assert_eq!(is_public(), is_allowed);
    }
    team.reports(CLAIM, "notifying", "NotAllowed");

    requests.iter().for_each(|(name, _)| team.delete(CLAIM, name));
    wait("the retained bucket to be private", || !is_public());
    amend(story, |spec| spec["selfService"]["allow"] = json!(["Delete"]));
}
