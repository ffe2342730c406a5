//! What is changed by hand is undone, and what is not declared is left alone.

use std::collections::BTreeSet;

use tenantry_iam::Depth;

use crate::support::{EVERYTHING, Minio, PASSWORD, Tenant, synced};

const ANYTHING: &str =
    r#"{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":["s3:*"],"Resource":["arn:aws:s3:::*"]}]}"#;
const NO_EVENTS: [&str; 0] = [];

/// Runs each line's commands, and requires that one pass repairs just what the line says, as `mc` sees it.
async fn undoes(witness: &[&str], cases: &[(&str, &str)]) {
    let minio = Minio::equipped().await;
    let (mut tenant, mc) = (Tenant::new(&minio), minio.root());
    synced(tenant.apply(EVERYTHING).await);
    mc.file(ANYTHING);
    // MinIO shuffles lists, and dates what it stores.
    let look = || {
        let words = |command: &&str| {
            let output = mc.run(command);
            let words = output.split(|c| "\"{}[],\n".contains(c)).filter(|word| !word.ends_with('Z'));
            words.map(String::from).collect::<BTreeSet<_>>()
        };
        witness.iter().map(words).collect::<Vec<_>>()
    };
    let declared = look();
    for (resumes, (commands, expected)) in cases.iter().flat_map(|case| [(false, case), (true, case)]) {
        tenant.resumes = resumes;
        commands.split("; ").for_each(|command| drop(mc.run(command)));
        let mut expected: Vec<_> = expected.split("; ").map(|what| format!("DriftRepaired {what}")).collect();
        let mut events = synced(tenant.sweep().await);
        // A pass that resumes undoes some drift by revocations, which it reports in another order.
        if resumes {
            events.sort();
            expected.sort();
        }
        assert_eq!(events, expected, "{commands}, resumes: {resumes}");
    }
    assert_eq!(look(), declared);
    assert!(minio.login("alice", PASSWORD).can_write("logs/a"));
    let key = minio.login("reader", PASSWORD);
    assert!(key.can_read("logs/a") && !key.can_write("logs/b"));
}

#[tokio::test]
async fn changes_to_users_groups_policies_and_keys_are_undone() {
    let witness = [
        "admin user list m",
        "admin group info m writers",
        "admin policy info m audit",
        "admin policy info m logs-rw",
        "admin user svcacct info m reader",
    ];
    let cases = [
        ("admin user remove m alice", "User alice (missing); AccessKey reader (missing)"),
        ("admin user add m alice reset-by-hand", "User alice (password)"),
        ("admin user add m bob reset-by-hand", "User bob (password)"),
        ("admin user disable m alice", "User alice (status)"),
        ("admin user enable m carol", "User carol (status)"),
        ("admin policy attach m readwrite --user bob; admin user disable m bob", "User bob (policies, status)"),
        ("admin policy attach m consoleAdmin --user alice", "User alice (policies)"),
        ("admin policy detach m audit --user alice", "User alice (policies)"),
        ("admin policy attach m consoleAdmin --group writers", "Group writers (policies)"),
        ("admin group disable m writers", "Group writers (policies, status)"),
        ("admin group add m writers bob carol", "User bob (groups); User carol (groups)"),
        (
            "admin group remove m writers alice; admin group remove m writers",
            "Group writers (missing); User alice (groups)",
        ),
        ("admin policy create m audit file", "Policy audit (document)"),
        (
            "admin policy detach m logs-rw --group writers; admin policy remove m logs-rw",
            "Policy logs-rw (missing); Group writers (policies)",
        ),
        ("admin user svcacct remove m reader", "AccessKey reader (missing)"),
        ("admin user svcacct edit m reader --policy file", "AccessKey reader (policy)"),
        ("admin user svcacct edit m reader --secret-key reset-by-hand", "AccessKey reader (policy, secret key)"),
        ("admin user svcacct disable m reader", "AccessKey reader (policy, status)"),
    ];
    undoes(&witness, &cases).await;
}

#[tokio::test]
async fn changes_to_buckets_are_undone() {
    let witness = [
        "version info m/logs",
        "quota info m/logs",
        "ilm rule export m/logs",
        "tag list m/logs",
        "encrypt info m/logs",
        "encrypt info m/site",
        "event list m/logs",
        "anonymous get m/logs",
        "anonymous get m/site",
        "retention info --default m/vault",
    ];
    let cases = [
        ("rb --force m/logs", "Bucket logs (missing)"),
        ("rb m/vault", "Bucket vault (missing)"),
        ("version suspend m/logs", "Bucket logs (versioning)"),
        ("version enable m/logs --excluded-prefixes tmp/", "Bucket logs (versioning)"),
        ("quota set m/logs --size 2GiB", "Bucket logs (quota)"),
        ("quota clear m/logs", "Bucket logs (quota)"),
        ("ilm rule add m/logs --expire-days 1", "Bucket logs (lifecycle)"),
        ("ilm rule edit m/logs --id old --disable", "Bucket logs (lifecycle)"),
        ("ilm rule edit m/logs --id old --noncurrent-expire-newer 3", "Bucket logs (lifecycle)"),
        ("tag set m/logs team=other", "Bucket logs (tags)"),
        ("anonymous set public m/logs", "Bucket logs (anonymous access policy)"),
        ("anonymous set public m/site", "Bucket site (anonymous access policy)"),
        ("encrypt clear m/logs; encrypt set sse-s3 m/site", "Bucket logs (encryption); Bucket site (encryption)"),
        ("event remove m/logs --force", "Bucket logs (notifications)"),
        ("retention set --default compliance 30d m/vault", "Bucket vault (retention)"),
        ("retention clear --default m/vault", "Bucket vault (retention)"),
    ];
    undoes(&witness, &cases).await;
}

#[tokio::test]
async fn a_settled_tenant_writes_nothing() {
    let minio = Minio::equipped().await;
    let mut tenant = Tenant::new(&minio);
    let creation = minio.trace(async { drop(synced(tenant.apply(EVERYTHING).await)) }).await;
    let writes = |requests: &[(String, String)]| requests.iter().filter(|(method, _)| method != "GET").count();
    assert!(writes(&creation) > 20, "the trace misses writes: {creation:?}");

    let record_writes = tenant.store.writes;
    let sweeps = async {
        for _ in 0..5 {
            assert_eq!(synced(tenant.sweep().await), NO_EVENTS);
        }
    };
    let requests = minio.trace(sweeps).await;
    assert!(requests.len() > 50 && writes(&requests) == 0, "{requests:?}");
    assert_eq!(tenant.store.writes, record_writes);
}

#[tokio::test]
async fn between_sweeps_only_what_changed_is_read() {
    let minio = Minio::equipped().await;
    let mut tenant = Tenant::new(&minio);
    synced(tenant.apply(EVERYTHING).await);
    tenant.login("bob", "bob", "second-password");
    let pass = async {
        let report = tenant.pass(Depth::Changes(&BTreeSet::new())).await.unwrap();
        assert_eq!(synced(report), ["Updated User bob (password)"]);
    };
    let requests = minio.trace(pass).await;
    let routes: Vec<_> = requests.iter().filter_map(|(_, path)| path.rsplit('/').next()).collect();
    assert!(
        routes.len() <= 7 && routes.iter().all(|it| it.contains("user") || ["info", "groups"].contains(it)),
        "{routes:?}"
    );
}

#[tokio::test]
async fn what_is_undeclared_or_omitted_is_left_and_what_is_empty_is_cleared() {
    let minio = Minio::equipped().await;
    let (mut tenant, mc) = (Tenant::new(&minio), minio.root());
    for command in [
        "mb m/logs m/other",
        "quota set m/logs --size 1GiB",
        "ilm rule add m/logs --expire-days 9",
        "tag set m/logs made=by-hand",
        "anonymous set download m/logs",
        "encrypt set sse-s3 m/logs",
        "event add m/logs arn:minio:sqs:eu-1:hook:webhook",
        "admin user add m dave dave-password",
        "admin group add m writers dave",
        "admin policy attach m readwrite --group writers",
    ] {
        mc.run(command);
    }
    let settings = || {
        let shows = |command, text| mc.can(command) && mc.run(command).contains(text);
        [
            shows("quota info m/logs", "1073741824"),
            shows("ilm rule export m/logs", "Days"),
            shows("tag list m/logs", "by-hand"),
            shows("anonymous get m/logs", "download"),
            shows("encrypt info m/logs", "AES256"),
            shows("event list m/logs", "hook"),
        ]
    };

    let adopting = "{groups: [{name: writers}], buckets: [{name: logs}]}";
    assert_eq!(synced(tenant.apply(adopting).await), ["Adopted Group writers", "Adopted Bucket logs"]);
    assert_eq!(settings(), [true; 6]);
    let same = "{groups: [{name: writers}], buckets: [{name: logs, quota: 1Gi, anonymous: Download}]}";
    assert_eq!(synced(tenant.apply(same).await), NO_EVENTS);

    let empty = "quota: 0, lifecycle: [], tags: {}, anonymous: None, encryption: {}, notifications: []";
    synced(tenant.apply(&format!("buckets: [{{name: logs, {empty}}}]")).await);
    assert_eq!(settings(), [false; 6]);
    assert!(minio.login("dave", "dave-password").can_write("other/a"));
}

#[tokio::test]
async fn a_managed_policy_that_minio_can_no_longer_read_is_replaced() {
    let minio = Minio::start().await;
    let (mut tenant, mc) = (Tenant::new(&minio), minio.root());
    synced(tenant.apply("policies: [{name: logs, buckets: [{name: logs, access: Read}]}]").await);
    mc.run(&format!("admin policy create m logs {}", mc.file(&ANYTHING.replace("Action", "NotAction"))));
    assert_eq!(synced(tenant.sweep().await), ["DriftRepaired Policy logs (document)"]);
    assert!(mc.run("admin policy info m logs").contains("s3:GetObject"));
}
