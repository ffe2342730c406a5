//! Which Tenant and which bucket a claim gets.

use tenantry_api::self_service::names;
use tenantry_e2e::{Story, Team, json, manifests::spec};

use super::{CLAIM, amend};

/// The Tenant allows `ChosenNames`.
pub fn a_bucket_that_was_made_by_hand_is_never_adopted(story: &Story, team: &Team) {
    let (root, derived) = (story.root(), names::bucket(&team.namespace, "derived"));
    root.sh(&format!("mc mb s3/by-hand s3/{derived}"));
    for (claim, bucket, mut spec) in
        [("named", "by-hand", json!({"bucketName": "by-hand"})), ("derived", &derived, json!({}))]
    {
        (spec["secretName"], spec["quota"], spec["deletionPolicy"]) =
            (claim.into(), "1Gi".into(), "DeleteIfEmpty".into());
        team.claim(claim, spec);
        team.reports(CLAIM, claim, "BucketTaken");
        assert_eq!(team.find("Secret", claim), None);
        assert_eq!(root.json(&format!("quota info s3/{bucket}"))["quota"].as_u64().unwrap_or_default(), 0);
        team.delete(CLAIM, claim);
    }

    // Nor does the Tenant take a bucket from a claim.
    let claimed = team.bound("mine", json!({}));
    let declared = story.get("Tenant", &story.name)["spec"]["buckets"].take();
    story.edit(|spec| spec["buckets"].as_array_mut().unwrap().push(json!({"name": claimed})));
    story.reports("IAMSynced", "BucketTaken");
    amend(story, |spec| spec["buckets"] = declared.clone());
    team.reports(CLAIM, "mine", "Ready");

    let buckets = root.buckets();
    assert!(buckets.contains(&"by-hand".into()) && buckets.contains(&derived), "a refused claim deleted its bucket");
}

pub fn a_claim_stays_with_its_tenant_and_its_bucket(story: &Story, team: &Team) {
    let bucket = team.bound("settled", json!({}));
    let other = story.named("other");
    let mut idle = spec(1, 1, json!({"serviceName": "other", "selfService": story.self_service(json!({}))}));
    idle["pools"][0]["nodeSelector"] = json!({"e2e.tenantry.dev/node": "none"});
    other.declare(idle);
    let elsewhere = json!({"tenantRef": {"namespace": story.namespace, "name": "other"}});
    team.claim("waiting", elsewhere.clone());
    team.reports(CLAIM, "waiting", "TenantNotReady");
    team.apply(json!({"kind": CLAIM, "metadata": {"name": "undecided"}, "spec": {}}));
    team.reports(CLAIM, "undecided", "AmbiguousTenant");

    for (spec, reason) in
        [(elsewhere, "TenantChanged"), (json!({"existingBucket": "another"}), "BucketChanged"), (json!({}), "Ready")]
    {
        team.claim("settled", spec);
        assert_eq!(team.reports(CLAIM, "settled", reason)["bucketName"], bucket);
    }

    story.kubectl("delete tenant other");
    team.reports(CLAIM, "undecided", "Ready");
    team.reports(CLAIM, "waiting", "NotAdmitted");
}
