//! A server that the operator does not run, and on which it is not root.

use std::time::Duration;

use tenantry_iam::Depth;
use tenantry_minio::Credentials;

use crate::support::{EVERYTHING, Minio, PASSWORD, Tenant, messages, pending, synced, target};

/// The rights that the docs call enough.
const LEAST: &str = include_str!("../../../../docs/external-policy.json");

/// A Tenant whose passes sign as user `operator`, which has `policy` through group `operators`.
fn managed_with(minio: &Minio, policy: &str) -> Tenant {
    let root = minio.root();
    root.run(&format!("admin policy create m least {}", root.file(policy)));
    root.run(&format!("admin user add m operator {PASSWORD}"));
    root.run("admin group add m operators operator");
    root.run("admin policy attach m least --group operators");
    let mut tenant = Tenant::new(minio);
    tenant.account = Some(Credentials::new("operator", PASSWORD));
    tenant
}

#[tokio::test]
async fn the_least_policy_makes_changes_and_removes_everything_and_reads_no_object() {
    let minio = Minio::equipped().await;
    let (mut tenant, root) = (managed_with(&minio, LEAST), minio.root());
    let everything = format!("{EVERYTHING}iam: {{deletionGracePeriod: 0s}}");
    synced(tenant.apply(&everything).await);
    tenant.assert_settled(&minio).await;
    assert!(minio.login("alice", PASSWORD).can_write("logs/a") && minio.login("reader", PASSWORD).can_read("logs/a"));
    let operator = minio.login("operator", PASSWORD);
    assert!(!operator.can_read("logs/a") && !operator.can_write("logs/b"));

    // What claims ask besides.
    let client = tenant.connect().await.unwrap().0;
    client.bucket_usage().await.unwrap();
    assert!(client.has_bucket("logs").await.unwrap() && !client.has_bucket("none").await.unwrap());
    assert!(!client.is_bucket_empty("logs").await.unwrap());

    root.run("admin group disable m writers");
    tenant.login("reader", "reader", "second-password");
    let edited = everything.replace("[readonly], disabled", "[audit], disabled").replace("Download", "None");
    synced(tenant.apply(&edited.replace("{name: bob}", "{name: bob, disabled: true}")).await);
    assert!(minio.login("reader", "second-password").can_read("logs/a"));
    assert!(root.run("admin user info m carol").contains("audit"));

    synced(tenant.apply(&edited.replace(", accessKeys: [{name: reader, policy: audit}]", "")).await);
    assert!(client.export_iam().await.unwrap().access_keys.is_empty());
    synced(tenant.apply("iam: {deletionGracePeriod: 0s}").await);
    let left = client.inventory().await.unwrap();
    assert!(left.users.keys().eq(["operator"]) && left.groups.iter().eq(["operators"]));
    assert!(!left.policies.contains_key("audit") && client.buckets().await.unwrap().is_empty());
}

#[tokio::test]
async fn the_least_policy_keeps_tiers_and_replication() {
    let (minio, far) = tokio::join!(Minio::start(), Minio::start());
    let mut remote = Tenant::new(&far);
    let theirs =
        "{buckets: [{name: cold}, {name: copy, versioning: Enabled}], users: [{name: bob, policies: [readwrite]}]}";
    synced(remote.apply(theirs).await);
    let mut tenant = managed_with(&minio, LEAST);
    let at = format!("endpoint: 'http://{}', credentials: {{name: bob}}", far.address);
    let spec = format!(
        "tiers: [{{name: COLD, type: MinIO, bucket: cold, {at}}}]\n\
         buckets: [{{name: logs, versioning: Enabled, replication: [{{id: dr, bucket: copy, {at}}}]}}]"
    );
    synced(tenant.apply(&spec).await);
    let figures = tenant.measure().await;
    assert_eq!((figures.tier_usage.unwrap()[0].reachable, figures.replication_rules.unwrap().len()), (Some(true), 1));
    tenant.connect().await.unwrap().0.replication_backlog("logs", Duration::from_secs(3)).await.unwrap();
    synced(tenant.apply("buckets: [{name: logs, replication: []}]").await);
    assert!(Minio::client(minio.address).tiers().await.unwrap().is_empty());
}

#[tokio::test]
async fn nothing_that_gives_the_operator_its_rights_is_changed_or_removed() {
    let minio = Minio::start().await;
    let (mut tenant, root) = (Tenant::new(&minio), minio.root());
    tenant.login("operator", "operator", PASSWORD);
    tenant.login("key", "operator-key", PASSWORD);
    let declared = format!(
        "policies: [{{name: least, document: {}}}]\ngroups: [{{name: operators, policies: [least]}}]\n\
         users: [{{name: operator, groups: [operators], accessKeys: [{{name: key}}]}}]",
        LEAST.replace('\n', " ")
    );
    // Root makes the account, so the record has all of it.
    synced(tenant.apply(&declared).await);
    let (record, generation) = (tenant.store.json.clone(), tenant.generation);

    let locking_out = "policies: [{name: least, buckets: [{name: logs, access: Read}]}]
groups: [{name: operators, policies: []}]
users: [{name: operator, disabled: true, pruneAccessKeys: true, accessKeys: [{name: key, policy: readonly}]}]";
    for access_key in ["operator-key", "operator"] {
        tenant.account = Some(Credentials::new(access_key, PASSWORD));
        (tenant.store.json, tenant.generation) = (record.clone(), generation);
        let refused = pending(&tenant.apply(locking_out).await);
        assert_eq!(
            refused[..3],
            ["Policy least: OwnAccount", "Group operators: OwnAccount", "User operator: OwnAccount"]
        );
        assert!(minio.login(access_key, PASSWORD).can("admin user info m operator"));

        (tenant.store.json, tenant.generation) = (record.clone(), generation);
        assert!(synced(tenant.apply("{}").await).iter().any(|it| it.starts_with("Retained User operator")));
        assert!(minio.login(access_key, PASSWORD).can("admin info m"));
        assert!(root.run("admin group info m operators").contains("least"));
        assert!(root.run("admin policy info m least").contains("admin:ServerInfo"));
    }
}

#[tokio::test]
async fn a_right_that_is_missing_or_a_wrong_key_is_named() {
    let minio = Minio::start().await;
    let mut tenant = managed_with(&minio, &LEAST.replace(r#""s3:CreateBucket","#, ""));
    let report = tenant.apply("{buckets: [{name: logs}], users: [{name: bob}]}").await;
    assert_eq!(pending(&report), ["Bucket logs: Refused"]);
    assert!(messages(&report).contains("give the account in credentialsSecret the policy"));

    for (access_key, secret_key, cause) in [
        ("nobody", PASSWORD, "is unknown"),
        ("bob", "wrong-password", "is wrong"),
        ("bob", PASSWORD, "admin:ServerInfo"),
    ] {
        let url = format!("http://{}", minio.address);
        let error = target(&url, Credentials::new(access_key, secret_key)).connect().await.unwrap_err();
        assert!(error.reason() == "CredentialsRefused" && error.to_string().contains(cause), "{error}");
    }
    tenant.account = Some(Minio::client(minio.address).credentials().clone());
    synced(tenant.pass(Depth::Sweep).await.unwrap());
}
