//! Bucket replication, between MinIO servers on loopback.

use tenantry_api::iam::ReplicationStatus;

use crate::support::{Minio, PASSWORD, Tenant, eventually, messages, pending, synced};

/// The rights that the docs call enough.
const ACCESS: &str = r#"
policies:
- name: replica
  document:
    Statement:
      Effect: Allow
      Action: [s3:GetBucketLocation, s3:ListBucket, s3:GetBucketVersioning, s3:GetBucketObjectLockConfiguration,
        s3:GetObject, s3:GetObjectVersion, s3:GetObjectVersionTagging, s3:PutObject, s3:PutObjectRetention,
        s3:PutObjectLegalHold, s3:AbortMultipartUpload, s3:DeleteObject, s3:ReplicateObject, s3:ReplicateDelete]
      Resource: "*"
users: [{name: alice, policies: [replica]}, {name: bob, policies: [replica]}]
"#;

async fn target() -> (Minio, Tenant) {
    let minio = Minio::start().await;
    let mut tenant = Tenant::new(&minio);
    let buckets = "[{name: copy, versioning: Enabled}, {name: other, versioning: Enabled}, {name: plain}]";
    synced(tenant.apply(&format!("{ACCESS}buckets: {buckets}")).await);
    (minio, tenant)
}

fn rule(id: &str, to: &Minio, bucket: &str, secret: &str) -> String {
    format!("{{id: {id}, endpoint: 'http://{}', bucket: {bucket}, credentials: {{name: {secret}}}}}", to.address)
}

fn with(rule: &str, fields: &str) -> String {
    rule.replacen('{', &format!("{{{fields}, "), 1)
}

fn logs(rules: &[&str]) -> String {
    format!("buckets: [{{name: logs, versioning: Enabled, replication: [{}]}}]", rules.join(", "))
}

async fn figures(tenant: &mut Tenant) -> ReplicationStatus {
    tenant.measure().await.replication_rules.unwrap().remove(0)
}

/// Each rule of bucket `logs`, as `id bucket access-key`.
async fn stored(minio: &Minio) -> Vec<String> {
    let client = Minio::client(minio.address);
    let (rules, targets) = (client.replication_rules("logs").await.unwrap(), client.targets("logs").await.unwrap());
    assert!(targets.iter().all(|target| rules.iter().any(|rule| rule.arn == target.arn)), "a target is left over");
    let target = |arn: &str| targets.iter().find(|target| target.arn == arn).unwrap();
    let describe = |id: &str, arn: &str| format!("{id} {} {}", target(arn).destination.bucket, target(arn).access_key);
    rules.iter().map(|rule| describe(&rule.id, &rule.arn)).collect()
}

#[tokio::test]
async fn objects_and_deletions_arrive_even_from_while_the_target_was_down() {
    let (minio, (mut far, mut far_tenant)) = tokio::join!(Minio::scanning(), target());
    let (mut tenant, root, far_root) = (Tenant::new(&minio), minio.root(), far.root());
    synced(tenant.apply("buckets: [{name: logs, versioning: Enabled}]").await);
    assert!(root.can_write("logs/in/old"));

    far.stop();
    let report = tenant
        .apply(&logs(&[&with(&rule("dr", &far, "copy", "alice"), "prefix: in/, deletes: true, versionDeletes: true")]))
        .await;
    assert_eq!(pending(&report), ["Replication logs: TargetUnreachable"]);
    let said = messages(&report);
    assert!(said.starts_with("rule dr: ") && said.contains("connection refused") && !said.contains("alice"), "{said}");
    far.resume().await;
    assert_eq!(synced(tenant.sweep().await), ["Created Replication logs"]);
    assert!(root.can_write("logs/out") && root.can_write("logs/in/new"));
    eventually("the objects", async || far_root.list("copy") == ["in/new", "in/old"]).await;
    eventually("the health check", async || figures(&mut tenant).await.reachable == Some(true)).await;
    tenant.assert_settled(&minio).await;

    far.stop();
    assert!(root.can_write("logs/in/late"));
    root.run("rm m/logs/in/old");
    eventually("the backlog", async || {
        let now = figures(&mut tenant).await;
        (now.reachable, now.backlog, now.backlog_is_partial) == (Some(false), 2, None) && now.failures > 0
    })
    .await;
    assert_eq!(synced(tenant.sweep().await), [""; 0], "the rules are as declared");
    far.resume().await;
    eventually("the backlog to arrive", async || far_root.list("copy") == ["in/late", "in/new"]).await;
    eventually("status to follow", async || figures(&mut tenant).await.backlog == 0).await;

    for side in [&mut far_tenant, &mut tenant] {
        side.login("alice", "alice", "second-password");
    }
    synced(far_tenant.sweep().await);
    assert_eq!(synced(tenant.sweep().await), ["Updated Replication logs (credentials)"]);
    assert!(root.can_write("logs/in/rotated"));
    eventually("an object after the rotation", async || far_root.list("copy").len() == 3).await;
}

#[tokio::test]
async fn rules_are_repaired_and_follow_edits_with_each_failing_alone() {
    let (minio, (far, _), (mut third, _)) = tokio::join!(Minio::start(), target(), target());
    let (mut tenant, root) = (Tenant::new(&minio), minio.root());
    tenant.login("wrong", "alice", "not-her-password");
    let good = rule("dr", &far, "copy", "alice");

    let unversioned = logs(&[&good]).replace("versioning: Enabled, ", "");
    assert_eq!(pending(&tenant.apply(&unversioned).await), ["Replication logs: VersioningRequired"]);
    for (bad, reason, remedy) in [
        (rule("bad", &third, "plain", "alice"), "VersioningRequired", "on the target's bucket"),
        (rule("bad", &third, "missing", "alice"), "TargetRefused", "no such bucket"),
        (rule("bad", &third, "copy", "wrong"), "TargetRefused", "signature"),
        (rule("bad", &third, "copy", "absent"), "SecretNotFound", "Secret absent"),
        (rule("bad", &minio, "logs", "alice"), "TargetRefused", "this very bucket"),
        (rule("bad", &third, "Copy", "alice"), "InvalidName", "not a valid bucket name"),
    ] {
        let report = tenant.apply(&logs(&[&bad, &good])).await;
        let said = messages(&report);
        assert_eq!(pending(&report), [format!("Replication logs: {reason}")], "{said}");
        assert!(said.starts_with("rule bad: ") && said.contains(remedy) && !said.contains("alice"), "{said}");
        assert_eq!(stored(&minio).await, ["dr copy alice"]);
        assert!(tenant.sweep().await.changes.is_empty(), "the good rule is written once");
    }
    synced(tenant.apply(&logs(&[&good])).await);

    let by_hand = |at: &Minio| format!("--remote-bucket http://bob:{PASSWORD}@{}/copy", at.address);
    for (drift, repaired) in [
        ("replicate update m/logs --id dr --state disable".into(), "rules"),
        ("replicate update m/logs --id dr --replicate delete,delete-marker".into(), "rules"),
        (format!("replicate update m/logs --id dr {}", by_hand(&far)), "credentials"),
        (format!("replicate update m/logs --id dr {}", by_hand(&third)), "rules, targets"),
        (format!("replicate add m/logs --id extra --priority 1 {}", by_hand(&third)), "rules, targets"),
        ("replicate rm m/logs --all --force".into(), "missing"),
    ] {
        root.run(&drift);
        assert_eq!(synced(tenant.sweep().await), [format!("DriftRepaired Replication logs ({repaired})")], "{drift}");
        assert_eq!(stored(&minio).await, ["dr copy alice"], "{drift}");
    }

    // The new endpoint's credentials never reach the old one, which hears nothing more at all.
    let moved = logs(&[&rule("dr", &third, "other", "bob")]);
    let heard = far.trace(async { drop(synced(tenant.apply(&moved).await)) }).await;
    assert_eq!(heard.iter().find(|(_, path)| !path.starts_with("/minio/health")), None);
    assert_eq!(stored(&minio).await, ["dr other bob"]);

    let both = [rule("dr", &third, "other", "bob"), rule("second", &far, "other", "alice")];
    synced(tenant.apply(&logs(&[&both[0], &both[1]])).await);
    tenant.sources = Default::default();
    assert_eq!(pending(&tenant.sweep().await), ["Replication logs: SecretNotFound"]);
    assert_eq!(stored(&minio).await, ["dr other bob", "second other alice"]);
    tenant.login("alice", "alice", PASSWORD);
    third.stop();
    synced(tenant.apply(&logs(&[&both[1]])).await);
    assert_eq!(stored(&minio).await, ["second other alice"], "a dead target can be dropped");

    assert_eq!(synced(tenant.apply("buckets: [{name: logs}]").await), ["Retained Replication logs"]);
    assert_eq!(stored(&minio).await.len(), 1);
    synced(tenant.apply(&logs(&[])).await);
    assert_eq!(stored(&minio).await, [""; 0]);
}

#[tokio::test]
async fn deleting_a_bucket_spares_its_copy_and_a_locked_one_keeps_replicating() {
    let (minio, (far, _)) = tokio::join!(Minio::start(), target());
    let (mut tenant, root) = (Tenant::new(&minio), minio.root());
    let to = |bucket| with(&rule("dr", &far, bucket, "alice"), "deletes: true, versionDeletes: true");
    let spec = |vault| {
        format!(
            "
            buckets:
            - {{name: doomed, versioning: Enabled, deletionPolicy: Delete, replication: [{}]}}
            - {{name: empty, versioning: Enabled, deletionPolicy: DeleteIfEmpty, replication: [{}]}}
            - {{name: logs, objectLock: true, deletionPolicy: Delete, replication: [{}]}}",
            to("copy"),
            to("other"),
            to(vault)
        )
    };
    let report = tenant.apply(&spec("other")).await;
    assert_eq!(pending(&report), ["Replication logs: TargetRefused"]);
    assert!(messages(&report).contains("needs it too"), "{}", messages(&report));
    far.root().run("mb --with-lock m/vault");
    synced(tenant.apply(&spec("vault")).await);

    assert!(root.can_write("doomed/a") && root.can_write("logs/a"));
    eventually("the copies", async || far.root().list("copy") == ["a"] && far.root().list("vault") == ["a"]).await;
    assert_eq!(pending(&tenant.apply("iam: {deletionGracePeriod: 0s}").await), ["Bucket logs: BucketProtected"]);
    assert_eq!(Vec::from_iter(Minio::client(minio.address).buckets().await.unwrap()), ["logs"]);
    assert_eq!((far.root().list("copy"), stored(&minio).await), (vec!["a".into()], vec!["dr vault alice".into()]));
}

#[tokio::test]
async fn a_dry_run_reports_what_the_pass_then_does() {
    let (minio, (far, _)) = (Minio::start().await, target().await);
    let mut tenant = Tenant::new(&minio);
    minio.root().run("mb m/old");
    let replicated =
        |name| format!("{{name: {name}, versioning: Enabled, replication: [{}]}}", rule("r", &far, "copy", "alice"));
    let access = "policies: [{name: p, buckets: [{name: new, access: Append}]}]\nusers: [{name: bob, policies: [p]}]";
    for edit in [format!("{access}\nbuckets: [{}, {}]", replicated("new"), replicated("old")), "{}".into()] {
        tenant.edit(&edit);
        let foreseen = synced(tenant.preview().await);
        assert!(!foreseen.is_empty());
        assert_eq!(foreseen, synced(tenant.sweep().await));
    }
}
