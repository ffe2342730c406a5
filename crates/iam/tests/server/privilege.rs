//! Everyone can do what was declared, and nothing more.

use jiff::{SignedDuration, Timestamp};
use tenantry_iam::Reason;

use crate::support::{Minio, PASSWORD, Tenant, pending, synced};

#[tokio::test]
async fn users_and_strangers_have_no_rights_but_those_listed() {
    let minio = Minio::start().await;
    let (mut tenant, root) = (Tenant::new(&minio), minio.root());
    let spec = "
        users: [{name: alice}]
        buckets:
        - {name: private}
        - {name: site, anonymous: Download}
        - name: inbox
          policy: {Statement: {Effect: Allow, Principal: '*', Action: ['s3:PutObject', 's3:GetBucketLocation'], Resource: '*'}}";
    synced(tenant.apply(spec).await);
    assert!(["private/a", "site/a", "inbox/a"].into_iter().all(|object| root.can_write(object)));

    // MinIO may close a connection after a request whose body it did not read, so none is used twice.
    let client = reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0).tls_certs_only([]).build().unwrap();
    let mut allowed = Vec::new();
    for bucket in ["private", "site", "inbox"] {
        for (method, path) in [("GET", ""), ("GET", "a"), ("PUT", "b"), ("DELETE", "a")] {
            let request = client.request(method.parse().unwrap(), format!("http://{}/{bucket}/{path}", minio.address));
            let status = request.body(if method == "PUT" { "x" } else { "" }).send().await.unwrap().status();
            allowed.extend((status != 403).then(|| format!("{method} {bucket}/{path} {}", status.as_u16())));
        }
    }
    assert_eq!(allowed, ["GET site/ 200", "GET site/a 200", "PUT inbox/b 200"]);

    let alice = minio.login("alice", PASSWORD);
    assert!(root.can("admin user info m alice"));
    assert!(!alice.can_read("private/a") && !alice.can_write("private/b") && !alice.can("rm m/private/a"));
    assert!(!alice.can("mb m/hers") && !alice.can("admin user list m"));
}

#[tokio::test]
async fn the_shorthand_serves_real_clients_within_its_bucket_and_prefix() {
    let minio = Minio::start().await;
    let (mut tenant, root) = (Tenant::new(&minio), minio.root());
    let spec = "
        policies:
        - {name: whole, buckets: [{name: logs, access: ReadWrite}]}
        - {name: folder, buckets: [{name: logs, prefix: a$b/, access: ReadWrite}]}
        - {name: split, buckets: [{name: logs, access: Read}, {name: logs-2, access: Write}]}
        users: [{name: alice, policies: [whole]}, {name: bob, policies: [folder]}, {name: carol, policies: [split]}]
        buckets: [{name: logs}, {name: logs-2}]";
    synced(tenant.apply(spec).await);
    assert!(["logs/a$b/x", "logs/a$bc/x", "logs/x", "logs-2/x"].into_iter().all(|object| root.can_write(object)));
    let [whole, folder, split] = ["alice", "bob", "carol"].map(|name| minio.login(name, PASSWORD));

    assert!(whole.can("ls m/logs") && whole.can("ls --incomplete m/logs") && whole.can_read("logs/x"));
    assert!(
        whole.can_write_in_parts("logs/big") && whole.can("cp m/logs/big m/logs/copy") && whole.can("rm m/logs/big")
    );
    assert!(!whole.can("ls m/logs-2") && !whole.can_read("logs-2/x") && !whole.can_write("logs-2/y"));
    assert!(!whole.can("anonymous set public m/logs") && !whole.can("version enable m/logs"));

    assert!(folder.can("ls m/logs/a$b/") && folder.can_read("logs/a$b/x"));
    assert!(folder.can_write_in_parts("logs/a$b/big") && folder.can("rm m/logs/a$b/big"));
    assert!(!folder.can("ls m/logs") && !folder.can("ls m/logs/a$bc/") && !folder.can("ls --incomplete m/logs"));
    assert!(!folder.can_read("logs/a$bc/x") && !folder.can_write("logs/y") && !folder.can("rm m/logs/x"));

    assert!(
        split.can("ls m/logs") && split.can_read("logs/x") && !split.can_write("logs/y") && !split.can("rm m/logs/x")
    );
    assert!(split.can_write("logs-2/y") && split.can_write_in_parts("logs-2/big"));
    assert!(!split.can_read("logs-2/x") && !split.can("ls m/logs-2"));
}

#[tokio::test]
async fn a_prefix_never_becomes_a_pattern() {
    let minio = Minio::start().await;
    let mut tenant = Tenant::new(&minio);
    for prefix in ["a*/", "a?c/", "${aws:username}/"] {
        let spec = format!(
            "policies: [{{name: p, buckets: [{{name: logs, prefix: '{prefix}', access: ReadWrite}}]}}]\n\
             users: [{{name: alice, policies: [p]}}]"
        );
        assert_eq!(pending(&tenant.apply(&spec).await), ["Policy p: InvalidPolicy", "User alice: DependencyPending"]);
        assert!(!minio.root().can("admin policy info m p"));
    }
}

#[tokio::test]
async fn a_limited_key_cannot_make_itself_a_wider_one() {
    let minio = Minio::start().await;
    let mut tenant = Tenant::new(&minio);
    let spec =
        "users: [{name: alice, policies: [readwrite], accessKeys: [{name: reader, policy: readonly}, {name: free}]}]";
    tenant.login("free", "free", PASSWORD);
    synced(tenant.apply(spec).await);
    assert!(minio.login("free", PASSWORD).can("admin accesskey create m"));

    let reader = minio.login("reader", PASSWORD);
    for escape in
        ["accesskey create m", "accesskey edit m free --secret-key known-to-me", "user add m alice known-to-me"]
    {
        assert!(!reader.can(&format!("admin {escape}")), "{escape}");
    }
    assert_eq!(synced(tenant.sweep().await), [""; 0]);
}

#[tokio::test]
async fn no_rotation_widens_an_access_key() {
    let minio = Minio::start().await;
    let (mut tenant, root) = (Tenant::new(&minio), minio.root());
    let spec = |limits: &str| {
        format!(
            "buckets: [{{name: logs}}]\nusers: [{{name: alice, policies: [readwrite], accessKeys: [{{name: reader{limits}}}]}}]"
        )
    };
    let in_days = |days: i64| (Timestamp::now() + SignedDuration::from_hours(24 * days)).strftime("%FT%TZ").to_string();
    let expiry = in_days(30);
    synced(tenant.apply(&spec(&format!(", policy: readonly, expiresAt: '{expiry}'"))).await);
    assert!(root.can_write("logs/a"));

    let mut before = ("reader", PASSWORD);
    let rotations = [
        (", policy: readonly", "alice", ("reader", "second-password")),
        ("", "alice", ("reader", "third-password")),
        ("", "alice", ("reader-2", "third-password")),
        ("", "alicia", ("reader-2", "fourth-password")),
    ];
    for (limits, user, (access_key, secret_key)) in rotations {
        tenant.login("alice", user, PASSWORD);
        tenant.login("reader", access_key, secret_key);
        synced(tenant.apply(&spec(limits)).await);
        let key = minio.login(access_key, secret_key);
        assert!(key.can_read("logs/a") && !key.can_write("logs/b"), "{access_key} {secret_key}");
        assert!(root.run(&format!("admin user svcacct info m {access_key}")).contains(&expiry));
        assert!(!minio.login(before.0, before.1).can_read("logs/a"));
        before = (access_key, secret_key);
    }

    let too_far = tenant.apply(&spec(&format!(", expiresAt: '{}'", in_days(400)))).await;
    assert!(too_far.cause().unwrap().1.contains("365 days"), "{:?}", too_far.cause());
    let past = tenant.apply(&spec(&format!(", expiresAt: '{}'", in_days(-1)))).await;
    assert_eq!(past.status().warnings.unwrap()[0].reason, Reason::Expired.to_string());
    assert!(!minio.login(before.0, before.1).can_read("logs/a"));
    synced(tenant.apply(&spec(&format!(", expiresAt: '{expiry}'"))).await);
    let revived = minio.login(before.0, before.1);
    assert!(revived.can_read("logs/a") && !revived.can_write("logs/b"));
}

#[tokio::test]
async fn a_disabled_user_follows_its_entry_and_stays_locked_out() {
    let minio = Minio::start().await;
    let (mut tenant, root) = (Tenant::new(&minio), minio.root());
    let spec =
        |rest| format!("buckets: [{{name: logs}}]\nusers: [{{name: alice, accessKeys: [{{name: reader}}], {rest}}}]");
    assert_eq!(pending(&tenant.apply(&spec("disabled: true")).await), ["AccessKey reader: UserDisabled"]);
    synced(tenant.apply(&spec("policies: [readwrite]")).await);
    assert!(minio.login("reader", PASSWORD).can_write("logs/a"));

    synced(tenant.apply(&spec("policies: [readonly], disabled: true")).await);
    assert!(!minio.login("alice", PASSWORD).can_read("logs/a") && !minio.login("reader", PASSWORD).can_read("logs/a"));
    tenant.login("alice", "alice", "second-password");
    assert_eq!(synced(tenant.sweep().await), ["Updated User alice (password)"]);
    root.run("admin user enable m alice");
    let alice = minio.login("alice", "second-password");
    assert!(alice.can_read("logs/a") && !alice.can_write("logs/b"));
}

#[tokio::test]
async fn a_user_declared_by_name_alone_is_an_administrator_until_it_is_restricted() {
    let minio = Minio::start().await;
    let (mut tenant, root) = (Tenant::new(&minio), minio.root());
    tenant.secret("admin", &[("CONSOLE_ACCESS_KEY", "boss"), ("CONSOLE_SECRET_KEY", PASSWORD)]);
    let (bare, boss) = ("users: [{name: admin}]", minio.login("boss", PASSWORD));
    assert_eq!(tenant.apply(bare).await.status().warnings.unwrap()[0].reason, "Administrator");
    assert!(boss.can("admin user list m"));

    root.run("admin policy attach m readonly --user boss");
    assert_eq!(synced(tenant.sweep().await), [""; 0]);
    assert_eq!(synced(tenant.apply("{}").await), ["Retained User admin"]);
    assert!(boss.can("admin user list m"));

    synced(tenant.apply("users: [{name: admin, policies: [readwrite]}]").await);
    assert!(boss.can("mb m/logs") && !boss.can("admin user list m"));
    root.run("admin user remove m boss");
    assert_eq!(tenant.apply(bare).await.status().warnings, None);
    assert!(root.can("admin user info m boss") && !boss.can("admin user list m") && !boss.can("mb m/more"));
}
