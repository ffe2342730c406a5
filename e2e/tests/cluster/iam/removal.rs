//! Removal: through an outage and the loss of status, after a typing error, and under a record from a backup.

use tenantry_e2e::{Story, json, operator, wait};

use super::{NEVER, await_event, await_pending, declare};

#[test]
fn entries_dropped_while_minio_is_away_go_when_it_is_back() {
    let story = Story::begin();
    let user = json!({
        "name": "app", "generate": true, "policies": ["rw"], "groups": ["team"],
        "accessKeys": [{"name": "key", "generate": true, "policy": "rw"}],
    });
    let bucket = |name: &str, policy: &str| json!({"name": name, "deletionPolicy": policy});
    let declared = json!({
        "iam": {"deletionGracePeriod": "0s"},
        "policies": [{"name": "rw", "buckets": [{"name": "doomed", "access": "ReadWrite"}]}],
        "groups": [{"name": "team", "policies": ["rw"]}],
        "users": [user],
        "buckets": [bucket("doomed", "Delete"), bucket("spared", "Delete"), bucket("until-empty", "DeleteIfEmpty")],
    });
    declare(&story, "2s", declared);
    story.ready();
    story.synced();
    let (root, key) = (story.root(), story.user("key"));
    assert!(key.can_store("doomed") && root.can_store("spared") && root.can_store("until-empty"));

    story.edit(|spec| spec["hibernate"] = true.into());
    wait("the server to stop", || story.pods().is_empty());
    story.edit(|spec| spec["buckets"][1]["deletionPolicy"] = "Retain".into());
    story.reports("IAMSynced", "ServersNotReady");
    story.edit(|spec| ["policies", "groups", "users", "buckets"].into_iter().for_each(|list| spec[list] = json!([])));
    story.kubectl(r#"patch tenant acme --subresource status --type json --patch [{"op":"remove","path":"/status"}]"#);
    story.reports("IAMSynced", "ServersNotReady");

    story.edit(|spec| spec["hibernate"] = false.into());
    await_pending(&story, &["Bucket until-empty: BucketNotEmpty"]);
    story.ready();
    assert_eq!(root.sh("mc admin user list s3; mc admin group list s3").trim(), "");
    assert!(root.try_sh("mc admin policy info s3 rw").is_err() && key.try_sh("mc ls s3").is_err());

    root.sh("mc rm s3/until-empty/hello");
    story.synced();
    assert_eq!(root.sh("mc find s3"), "s3/spared\ns3/spared/hello\n");
}

#[test]
fn a_bucket_survives_a_typing_error_and_an_old_record_and_goes_at_its_deadline() {
    let story = Story::begin();
    let doomed = |name: &str| json!({"name": name, "deletionPolicy": "Delete"});
    declare(&story, NEVER, json!({"buckets": [doomed("logs"), doomed("scratch")]}));
    story.ready();
    story.synced();
    let (root, backup) = (story.root(), story.secret("acme-iam-record"));
    assert!(root.can_store("logs") && root.can_store("scratch"));

    story.edit(|spec| spec["buckets"][0]["name"] = "lgos".into());
    await_pending(&story, &["Bucket logs: DeletionScheduled"]);
    assert_eq!(story.status()["iam"]["bucketDeletions"][0]["bucket"], "logs");
    let series =
        format!(r#"tenantry_bucket_deletion_timestamp_seconds{{bucket="logs",namespace="{}""#, story.namespace);
    wait("the deadline's metric", || operator::fetch("/metrics").contains(&series));
    story.edit(|spec| spec["buckets"] = json!([doomed("logs"), {"name": "scratch"}]));
    story.synced();
    story.edit(|spec| spec["buckets"] = json!([doomed("logs")]));
    story.synced();
    assert_eq!(root.sh("mc find s3"), "s3/logs\ns3/logs/hello\ns3/scratch\ns3/scratch/hello\n");

    // The operator must meet the old record and the next edit together.
    story.kubectl("annotate tenant acme tenantry.dev/paused=true");
    let series = format!(r#"tenantry_tenant_paused{{namespace="{}",tenant="acme"}} 1"#, story.namespace);
    wait("the pause", || operator::fetch("/metrics").contains(&series));
    let patch = json!({"stringData": backup}).to_string();
    story.try_kubectl(&["patch", "secret", "acme-iam-record", "--patch", &patch], b"").unwrap();
    story.edit(|spec| (spec["buckets"], spec["iam"]["deletionGracePeriod"]) = (json!([doomed("logs")]), "5s".into()));
    story.kubectl("annotate tenant acme tenantry.dev/paused-");
    await_event(&story, "Retained: Bucket scratch (an edit before its removal was not seen");
    story.synced();
    story.edit(|spec| spec["buckets"] = json!([]));
    story.synced();
    assert_eq!(root.sh("mc find s3"), "s3/scratch\ns3/scratch/hello\n");
}
