//! Objects are destroyed only on a stated intent that is known to be current.

use tenantry_iam::{Depth, Interrupted};

use crate::support::{Minio, PASSWORD, S3, Tenant, messages, pending, synced};

const DOOMED: &str =
    "buckets: [{name: logs, deletionPolicy: Delete, anonymous: Download}, {name: empty, deletionPolicy: Delete}]";
const AT_ONCE: &str = "iam: {deletionGracePeriod: 0s}";

#[tokio::test]
async fn a_bucket_with_objects_waits_out_its_grace_period_and_a_fresh_read() {
    let minio = Minio::start().await;
    let (mut tenant, root, stranger) = (Tenant::new(&minio), minio.root(), minio.login("", ""));
    synced(tenant.apply(DOOMED).await);
    assert!(root.can_write("logs/a") && stranger.can_read("logs/a"));

    let report = tenant.apply("{}").await;
    assert_eq!(pending(&report), ["Bucket logs: DeletionScheduled"]);
    let deadline = report.status().bucket_deletions.unwrap().remove(0).delete_at.unwrap().0;
    assert!((23..=24).contains(&deadline.duration_since(jiff::Timestamp::now()).as_hours()));
    assert!(messages(&report).contains(&deadline.to_string()));
    assert_eq!(tenant.sweep().await.status(), report.status(), "the deadline holds still");
    assert!(root.can_read("logs/a") && !stranger.can_read("logs/a") && !root.can("stat m/empty"));

    synced(tenant.apply(DOOMED).await);
    assert!(stranger.can_read("logs/a"));

    tenant.edit(AT_ONCE);
    tenant.store.is_outdated = true;
    assert!(matches!(tenant.pass(Depth::Sweep).await, Err(Interrupted::Kubernetes(_))));
    assert!(root.can_read("logs/a"));
    tenant.store.is_outdated = false;
    synced(tenant.sweep().await);
    assert_eq!(root.run("ls m"), "");
}

#[tokio::test]
async fn an_old_record_destroys_no_bucket() {
    let minio = Minio::start().await;
    let (mut tenant, root) = (Tenant::new(&minio), minio.root());
    synced(tenant.apply("buckets: [{name: logs, deletionPolicy: Delete}]").await);
    let backup = tenant.store.json.clone();
    synced(tenant.apply("buckets: [{name: logs, deletionPolicy: Retain}]").await);
    assert!(root.can_write("logs/a"));
    synced(tenant.apply(AT_ONCE).await);

    tenant.store.json = backup;
    let events = synced(tenant.sweep().await);
    assert!(events.len() == 1 && events[0].starts_with("Retained Bucket logs (an edit before"), "{events:?}");
    assert!(root.can_read("logs/a"));
}

#[tokio::test]
async fn no_lifecycle_rule_is_in_force_but_as_it_is_declared() {
    let minio = Minio::start().await;
    let (mut tenant, root, client) = (Tenant::new(&minio), minio.root(), Minio::client(minio.address));
    let spec = |rule: &str| format!("buckets: [{{name: logs, lifecycle: [{{id: good, expireDays: 106750}}, {rule}]}}]");
    let ids = async || Vec::from_iter(client.bucket_lifecycle("logs").await.unwrap().into_iter().map(|rule| rule.id));
    for mistake in [
        "{id: other, expireDays: 999999}",
        "{id: other, noncurrentExpireDays: 106751}",
        "{id: other, expireDays: 1, tags: {'': tmp}}",
        // Only MinIO knows that it lacks this tier.
        "{id: other, transition: {days: 1, tier: ABSENT}}",
    ] {
        synced(tenant.apply(&spec("{id: other, prefix: tmp/, expireDays: 1}")).await);
        assert!(root.can_write("logs/a"));
        assert_eq!(pending(&tenant.apply(&spec(mistake)).await), ["Bucket logs: InvalidSetting"], "{mistake}");
        assert_eq!(ids().await, ["good"], "{mistake}");
        assert!(root.can_read("logs/a") && root.run("stat m/logs/a").contains(r#""expiration":"23"#), "{mistake}");
    }
}

#[tokio::test]
async fn append_adds_objects_and_destroys_none() {
    let minio = Minio::start().await;
    let (mut tenant, root, s3) = (Tenant::new(&minio), minio.root(), S3::new(minio.address));
    let spec = |bucket: &str| {
        format!(
            "{{policies: [{{name: p, buckets: [{{name: logs, access: Append}}]}}], users: [{{name: alice, policies: [p]}}], \
              buckets: [{{name: logs, {bucket}}}]}}"
        )
    };
    assert_eq!(
        pending(&tenant.apply(&spec("")).await),
        ["Policy p: VersioningRequired", "User alice: DependencyPending"]
    );
    synced(tenant.apply(&spec("versioning: Enabled")).await);
    assert_eq!(synced(tenant.sweep().await), [""; 0]);

    let (alice, login) = (minio.login("alice", PASSWORD), ("alice", PASSWORD));
    let first = s3.send(login, "PUT", "logs/a").await.headers()["x-amz-version-id"].to_str().unwrap().to_owned();
    assert!(alice.can_write("logs/a") && alice.can_write_in_parts("logs/big"));
    assert_eq!(root.run("ls --versions m/logs/a").matches("versionId").count(), 2);
    for (method, query) in [
        ("GET", String::new()),
        ("DELETE", String::new()),
        ("DELETE", format!("?versionId={first}")),
        ("PUT", format!("?versionId={first}")),
        ("POST", format!("?uploads&versionId={first}")),
        ("DELETE", "?tagging".into()),
    ] {
        assert_eq!(s3.send(login, method, &format!("logs/a{query}")).await.status(), 403, "{method} {query}");
    }

    assert_eq!(pending(&tenant.apply(&spec("versioning: Suspended")).await), ["Bucket logs: InvalidSetting"]);
    root.run("version suspend m/logs");
    assert_eq!(pending(&tenant.apply(&spec("")).await), ["Policy p: VersioningRequired"]);
    assert!(!alice.can_write("logs/a"));
}
