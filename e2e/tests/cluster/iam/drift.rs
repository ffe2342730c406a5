//! Drift, on a cluster of several servers.

use tenantry_e2e::{Story, json, manifests::spec, wait};

use super::await_event;

#[test]
fn drift_is_undone_with_an_event_and_a_settled_tenant_writes_nothing() {
    let user = json!({
        "name": "app", "generate": true, "groups": ["writers"],
        "accessKeys": [{"name": "reader", "generate": true, "policy": "readonly"}],
    });
    let declared = json!({
        "iam": {"syncInterval": "2s"},
        "policies": [{"name": "logs-rw", "buckets": [{"name": "logs", "access": "ReadWrite"}]}],
        "groups": [{"name": "writers", "policies": ["logs-rw"]}],
        "users": [user, {"name": "former", "generate": true, "policies": ["readonly"], "disabled": true}],
        "buckets": [
            {"name": "logs", "anonymous": "None", "lifecycle": [{"expireDays": 7}], "tags": {"a": "1", "b": "2"}},
            {"name": "spare", "quota": "1Gi", "versioning": "Enabled"},
        ],
    });
    let story = Story::running(spec(4, 1, declared));
    story.synced();
    let root = story.root();
    let [app, reader] = ["app", "reader"].map(|secret| story.secret(secret)["AWS_ACCESS_KEY_ID"].clone());

    for (by_hand, repair) in [
        (format!("mc admin user add s3 {app} reset-by-hand"), "User app (password)"),
        (format!("mc admin policy attach s3 consoleAdmin --user {app}"), "User app (policies)"),
        (format!("mc admin user svcacct remove s3 {reader}"), "AccessKey reader (missing)"),
        ("mc anonymous set public s3/logs".into(), "Bucket logs (anonymous access policy)"),
        ("mc rb s3/spare".into(), "Bucket spare (missing)"),
    ] {
        root.sh(&by_hand);
        await_event(&story, &format!("DriftRepaired: {repair}"));
    }
    let (app, reader) = (story.user("app"), story.user("reader"));
    assert!(app.can_store("logs") && app.try_sh("mc admin user list s3").is_err());
    assert!(reader.try_sh("mc cat s3/logs/hello").is_ok() && !reader.can_store("logs"));
    assert!(story.mc("", "").try_sh("mc cat s3/logs/hello").is_err());

    story.synced();
    let writes = story.operator_writes();
    root.sh("mc admin trace s3 --verbose --all --no-color >/tmp/trace 2>&1 </dev/null &");
    let requests = wait("three sweeps in MinIO's trace", || {
        let requests = story.sh("grep -E ' [A-Z]+ /(minio/admin|logs|spare)' /tmp/trace || true");
        (requests.matches("export-iam").count() > 3).then_some(requests)
    });
    assert!(requests.lines().all(|request| request.contains(" GET /")), "{requests}");
    let is_ours = |write: &&String| write.contains("tenantry-iam");
    let ours = |writes: Option<Vec<String>>| writes.iter().flatten().filter(is_ours).count();
    assert_eq!(ours(story.operator_writes()), ours(writes));
    assert_eq!(story.count_events("DriftRepaired"), 5);
}
