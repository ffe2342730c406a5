//! Removing an entry finishes by itself, and takes no more than it was told to.

use crate::support::{EVERYTHING, Minio, PASSWORD, Tenant, pending, synced};

#[tokio::test]
async fn everything_dropped_in_one_edit_goes_in_one_pass() {
    let minio = Minio::equipped().await;
    let (mut tenant, mc) = (Tenant::new(&minio), minio.root());
    synced(tenant.apply(EVERYTHING).await);
    assert!(mc.can_write("logs/a"));
    let events = synced(tenant.apply("iam: {deletionGracePeriod: 0s}").await);
    assert!(events.len() == 10 && events.iter().all(|event| event.starts_with("Removed ")), "{events:?}");
    assert_eq!((mc.run("admin user list m"), mc.run("ls m")), Default::default());
    assert!(!mc.can("admin group info m writers") && !mc.can("admin user svcacct info m reader"));
    assert!(!mc.can("admin policy info m audit") && !mc.can("admin policy info m logs-rw"));
}

#[tokio::test]
async fn entries_can_be_dropped_in_any_order() {
    let minio = Minio::start().await;
    let (mut tenant, client) = (Tenant::new(&minio), Minio::client(minio.address));
    let spec = |dropped: &[usize]| {
        let unless = |part, text: &str| if dropped.contains(&part) { String::new() } else { text.to_owned() };
        let key = unless(0, "{name: reader, policy: p}");
        let user = unless(1, &format!("{{name: alice, policies: [p], groups: [g], accessKeys: [{key}]}}"));
        let group = unless(2, "{name: g, policies: [p]}");
        let policy = unless(3, "{name: p, buckets: [{name: logs, access: Read}]}");
        format!("{{users: [{user}], groups: [{group}], policies: [{policy}]}}")
    };
    let orders = (0..256).map(|number| [0, 2, 4, 6].map(|shift| number >> shift & 3));
    for order in orders.filter(|order| (0..4).all(|part| order.contains(&part))) {
        synced(tenant.apply(&spec(&[])).await);
        for count in 1..4 {
            let waiting = pending(&tenant.apply(&spec(&order[..count])).await);
            assert!(waiting.iter().all(|item| item.ends_with("InUse")), "{order:?}: {waiting:?}");
        }
        synced(tenant.apply(&spec(&order)).await);
        let left = (client.user("alice").await, client.group("g").await, client.policy("p").await);
        assert_eq!(left, (Ok(None), Ok(None), Ok(None)), "{order:?}");
    }
}

#[tokio::test]
async fn a_removal_waits_for_its_obstacle_and_then_finishes() {
    let minio = Minio::start().await;
    let (mut tenant, mc) = (Tenant::new(&minio), minio.root());
    let spec = "
        policies: [{name: shared, buckets: [{name: logs, access: Read}]}]
        groups: [{name: team}]
        buckets: [{name: logs, deletionPolicy: DeleteIfEmpty}, {name: vault, objectLock: true, deletionPolicy: Delete}]";
    synced(tenant.apply(spec).await);
    mc.run("admin user add m dave dave-password");
    mc.run("admin policy attach m shared --user dave");
    mc.run("admin group add m team dave");
    assert!(mc.can_write("logs/a") && mc.can_write("vault/a"));

    assert_eq!(
        pending(&tenant.apply("iam: {deletionGracePeriod: 0s}").await),
        [
            "Group team: GroupInUse",
            "Policy shared: PolicyInUse",
            "Bucket logs: BucketNotEmpty",
            "Bucket vault: BucketProtected"
        ]
    );
    assert!(minio.login("dave", "dave-password").can_read("logs/a") && mc.can_read("vault/a"));

    mc.run("admin user remove m dave");
    mc.run("rm m/logs/a");
    mc.run("rm --versions --force m/vault/a");
    assert_eq!(synced(tenant.sweep().await).len(), 4);
    assert!(mc.run("ls m").is_empty() && !mc.can("admin policy info m shared") && !mc.can("admin group info m team"));
}

#[tokio::test]
async fn what_was_adopted_or_retained_stays() {
    let minio = Minio::start().await;
    let (mut tenant, mc) = (Tenant::new(&minio), minio.root());
    mc.run("admin user add m alice older-password");
    let spec = "
        users: [{name: alice, policies: [readwrite]}, {name: bob, policies: [readonly], deletionPolicy: Retain}]
        buckets: [{name: logs}]";
    assert!(synced(tenant.apply(spec).await).contains(&"Adopted User alice".into()));
    assert_eq!(synced(tenant.apply("{}").await), ["Retained User alice", "Retained User bob", "Retained Bucket logs"]);
    assert!(minio.login("alice", PASSWORD).can_write("logs/a") && minio.login("bob", PASSWORD).can_read("logs/a"));
}

#[tokio::test]
async fn a_mistake_or_a_missing_secret_removes_nothing() {
    let minio = Minio::start().await;
    let mut tenant = Tenant::new(&minio);
    let users = "users: [{name: alice, policies: [readwrite], accessKeys: [{name: reader}]}]";
    synced(tenant.apply(&format!("{users}\nbuckets: [{{name: logs, deletionPolicy: Delete}}]")).await);
    tenant.sources = Default::default();
    let report =
        tenant.apply(&format!("{users}\nbuckets: [{{name: logs, deletionPolicy: Delete, quota: lots}}]")).await;
    assert_eq!(
        pending(&report),
        ["Bucket logs: InvalidSetting", "User alice: SecretNotFound", "AccessKey reader: SecretNotFound"]
    );
    assert!(minio.login("alice", PASSWORD).can_write("logs/a") && minio.login("reader", PASSWORD).can_read("logs/a"));
}

#[tokio::test]
async fn a_record_deletes_no_bucket_for_another_tenant_and_nothing_on_other_data() {
    let (first, second) = (Minio::start().await, Minio::start().await);
    let mut tenant = Tenant::new(&first);
    let spec = "{users: [{name: alice}], buckets: [{name: logs, deletionPolicy: Delete}]}";
    synced(tenant.apply(spec).await);
    tenant.uid = "second";
    assert_eq!(synced(tenant.apply("{}").await), ["Removed User alice", "Retained Bucket logs"]);

    synced(tenant.apply(spec).await);
    second.root().run("mb m/logs");
    second.root().run("admin user add m alice her-own-password");
    tenant.address = second.address;
    synced(tenant.apply("{}").await);
    assert!(second.root().can("stat m/logs") && second.root().can("admin user info m alice"));
}

#[tokio::test]
async fn a_new_access_key_in_a_secret_replaces_the_user_and_keeps_its_keys() {
    let minio = Minio::start().await;
    let (mut tenant, mc) = (Tenant::new(&minio), minio.root());
    let spec = |secret| {
        format!(
            "{{buckets: [{{name: logs}}], users: [{{name: {secret}, policies: [readwrite], accessKeys: [{{name: reader}}]}}]}}"
        )
    };
    synced(tenant.apply(&spec("alice")).await);

    mc.run("admin user add m dave dave-password");
    for (access_key, password, reason) in
        [("dave", PASSWORD, "AccessKeyTaken"), ("alicia", "short", "InvalidCredentials")]
    {
        tenant.login("alice", access_key, password);
        assert_eq!(pending(&tenant.sweep().await)[0], format!("User alice: {reason}"));
        assert!(
            minio.login("alice", PASSWORD).can_write("logs/a") && minio.login("reader", PASSWORD).can_read("logs/a")
        );
    }
    assert!(!minio.login("dave", PASSWORD).can_read("logs/a"));

    tenant.login("alice", "alicia", PASSWORD);
    let events = ["Created User alice", "Updated AccessKey reader", "Removed User alice (former access key)"];
    assert_eq!(synced(tenant.sweep().await), events);
    assert!(!mc.can("admin user info m alice"));
    assert!(minio.login("alicia", PASSWORD).can_read("logs/a") && minio.login("reader", PASSWORD).can_read("logs/a"));

    tenant.login("renamed", "alicia", PASSWORD);
    assert_eq!(synced(tenant.apply(&spec("renamed")).await), [""; 0], "a Secret's new name changes nothing");
    synced(tenant.apply("{}").await);
    assert!(!mc.can("admin user info m alicia"));
}
