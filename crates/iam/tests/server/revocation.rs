//! Taking access away waits for nothing, and no credential outlives what limits it.

use std::{net::TcpListener, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tenantry_iam::{Depth, Report};
use tenantry_runtime::Source;
use tokio::sync::Notify;

use crate::support::{Minio, PASSWORD, Tenant, eventually, pending, synced};

fn warnings(report: &Report) -> Vec<String> {
    report.status().warnings.into_iter().flatten().map(|it| format!("{} {}", it.name, it.reason)).collect()
}

async fn serving(minio: &Minio, more: &str) -> Tenant {
    let mut tenant = Tenant::new(minio);
    synced(tenant.apply(&format!("buckets: [{{name: logs, anonymous: Download}}]\n{more}")).await);
    assert!(minio.root().can_write("logs/a"));
    tenant
}

fn reads(minio: &Minio, name: &str) -> bool {
    minio.login(name, if name.is_empty() { "" } else { PASSWORD }).can_read("logs/a")
}

const THREE: &str = "users: [{name: alice, policies: [readonly]}, {name: bob, policies: [readonly]}, {name: carol, policies: [readonly]}]";

#[tokio::test]
async fn neither_a_mistake_nor_a_secret_nor_the_record_holds_up_a_revocation() {
    let minio = Minio::start().await;
    let mut tenant = serving(&minio, THREE).await;
    tenant.sources = Default::default();
    tenant.store.is_refusing = true;
    tenant.edit(
        "{buckets: [{name: logs, anonymous: None, quota: lots}, {name: new}],
          users: [{name: alice, policies: ['a,b', readonly], disabled: true}, {name: bob, policies: []}]}",
    );
    assert!(tenant.pass(Depth::Sweep).await.is_err(), "the refusal is reported");
    assert_eq!(["", "alice", "bob", "carol"].map(|name| reads(&minio, name)), [false; 4]);
    assert!(!minio.root().can("stat m/new"), "nothing is made that is not recorded");
}

#[tokio::test]
async fn a_user_is_removed_although_another_secret_names_it() {
    let minio = Minio::start().await;
    let mut tenant = serving(&minio, THREE).await;
    tenant.login("bob", "alice", PASSWORD);
    tenant.apply("users: [{name: bob}]").await;
    assert!(!minio.root().can("admin user info m alice"));
}

#[tokio::test]
async fn what_the_record_has_no_room_for_is_pending_and_holds_up_no_removal() {
    let minio = Minio::start().await;
    let mut tenant = serving(&minio, THREE).await;
    // Entries whose Secrets are away take room, and no time.
    let names = Vec::from_iter((0..1750).map(|number| format!("{number:0250}")));
    let mut record: Value = serde_json::from_str(tenant.store.json.as_ref().unwrap()).unwrap();
    names.iter().for_each(|name| record["items"]["AccessKey"][name] = json!({"secret": name}));
    tenant.store.json = Some(record.to_string());

    let keys = Vec::from_iter(names.iter().map(|name| json!({"name": name})));
    let groups = Vec::from_iter((0..600).map(|number| json!({"name": format!("{number:0250}")})));
    let report =
        tenant.apply(&json!({"users": [{"name": "bob", "accessKeys": keys}], "groups": groups}).to_string()).await;
    let (groups, full) =
        (report.status().groups.unwrap(), pending(&report).into_iter().filter(|it| it.ends_with("RecordFull")));
    assert!(groups.synced > 0 && full.count() as i32 == 600 - groups.synced && groups.synced < 600, "{groups:?}");
    assert!(!minio.root().can("admin user info m alice"));
}

#[tokio::test]
async fn a_site_that_never_answers_holds_up_neither_this_revocation_nor_the_next() {
    let minio = Minio::start().await;
    let mut tenant = serving(&minio, THREE).await;
    let (silent, edited) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Notify::new()));
    silent.set_nonblocking(true).unwrap();
    let place = format!("endpoint: 'http://{}', bucket: cold", silent.local_addr().unwrap());
    tenant.edit(&format!("tiers: [{{name: COLD, type: S3, {place}, credentials: {{name: reader}}}}]"));
    tenant.store.edited = Some(edited.clone());

    let mut call = None;
    let edit = async {
        eventually("MinIO to call the tier", async || silent.accept().map(|it| call = Some(it)).is_ok()).await;
        assert_eq!(Minio::client(minio.address).user("alice").await, Ok(None));
        edited.notify_one();
    };
    let (outcome, ()) = tokio::join!(tenant.pass(Depth::Sweep), edit);
    assert!(outcome.err().unwrap().to_string().contains("is looked at again"));
}

#[tokio::test]
async fn a_long_pass_gives_way_to_the_next_edit() {
    let minio = Minio::start().await;
    let mut tenant = Tenant::new(&minio);
    let groups = Vec::from_iter((0..300).map(|number| json!({"name": format!("g{number}")})));
    let made = async || Minio::client(minio.address).inventory().await.unwrap().groups.len();
    tenant.edit(&json!({"groups": groups}).to_string());
    tenant.store.is_outdated = true;
    assert!(tenant.pass(Depth::Sweep).await.is_err());
    assert_eq!(made().await, 250);
    synced(tenant.sweep().await);
    assert_eq!(made().await, 300);
}

#[tokio::test]
async fn a_pending_user_gains_nothing_from_a_policy_that_it_is_leaving() {
    let minio = Minio::start().await;
    let spec = |bucket, policy| {
        format!(
            "policies: [{{name: team, buckets: [{{name: {bucket}, access: Read}}]}}]\nusers: [{{name: alice, policies: [{policy}]}}]"
        )
    };
    let mut tenant = serving(&minio, &spec("other", "team")).await;
    let report = tenant.apply(&spec("logs", "typo")).await;
    assert_eq!(pending(&report), ["User alice: UnknownPolicy"]);
    assert!(report.events().iter().any(|it| it.reason == "Revoked" && it.message.starts_with("User alice (policies)")));
    assert!(!reads(&minio, "alice"));
}

#[tokio::test]
async fn a_key_that_is_made_anew_has_the_limits_that_it_had() {
    let minio = Minio::start().await;
    let spec = |user: &str, key: &str| {
        format!("users: [{{name: alice, policies: [readwrite], {user} accessKeys: [{{name: reader, {key}}}]}}]")
    };
    let expiry = (Timestamp::now() + SignedDuration::from_hours(24)).strftime("%FT%TZ").to_string();
    let mut tenant = serving(&minio, &spec("", &format!("policy: readonly, expiresAt: '{expiry}'"))).await;
    synced(tenant.apply(&spec("", "")).await);
    synced(tenant.apply(&spec("disabled: true,", "")).await);
    tenant.login("alice", "alicia", PASSWORD);
    assert_eq!(pending(&tenant.sweep().await), ["AccessKey reader: UserDisabled"]);
    synced(tenant.apply(&spec("", "")).await);
    assert!(reads(&minio, "reader") && !minio.login("reader", PASSWORD).can_write("logs/b"));
    assert!(minio.root().run("admin user svcacct info m reader").contains(&expiry));

    // MinIO takes no expiry within 15 minutes, so the day is made to pass in the record. MinIO deletes an expired key.
    tenant.store.json = tenant.store.json.map(|json| json.replace(&expiry, "2020-01-01T00:00:00Z"));
    minio.root().run("admin user svcacct remove m reader");
    assert_eq!(warnings(&tenant.sweep().await), ["reader Expired"]);
    assert!(!reads(&minio, "reader"));
}

#[tokio::test]
async fn a_key_that_only_expires_has_its_users_rights_and_makes_no_lasting_key() {
    let minio = Minio::start().await;
    let expiry = Timestamp::now() + SignedDuration::from_hours(24);
    let spec = format!(
        "users: [{{name: alice, policies: [consoleAdmin], accessKeys: [{{name: reader, expiresAt: '{expiry}'}}]}}]"
    );
    let (mut tenant, key) = (serving(&minio, &spec).await, minio.login("reader", PASSWORD));
    assert!(key.can_write("logs/b") && key.can("admin policy list m"));
    assert!(!key.can("admin accesskey create m") && !key.can("admin user add m alice known-to-me"));
    assert_eq!(synced(tenant.sweep().await), [""; 0]);
}

#[tokio::test]
async fn keys_that_a_user_made_are_reported_and_deleted_on_request() {
    let minio = Minio::start().await;
    let spec =
        |more| format!("users: [{{name: alice, policies: [readwrite], accessKeys: [{{name: reader}}], {more}}}]");
    let mut tenant = serving(&minio, &spec("")).await;
    minio
        .login("alice", PASSWORD)
        .run(&format!("admin accesskey create m --access-key hidden --secret-key {PASSWORD}"));
    tenant.login("alice", "alice", "second-password");
    assert_eq!(warnings(&tenant.sweep().await), ["alice UndeclaredKeys"]);
    assert_eq!(warnings(&tenant.pass(Depth::Changes(&Default::default())).await.unwrap()), ["alice UndeclaredKeys"]);
    assert!(reads(&minio, "hidden"));

    assert_eq!(warnings(&tenant.apply(&spec("pruneAccessKeys: true")).await), [""; 0]);
    assert!(!reads(&minio, "hidden") && reads(&minio, "reader"));
}

#[tokio::test]
async fn generated_users_are_removed_or_reported_after_the_record_is_lost() {
    let minio = Minio::start().await;
    let (mut tenant, keys) = (Tenant::new(&minio), ["KEPT0000000000000000", "LOST0000000000000000"]);
    let generate = |tenant: &mut Tenant, name, key: &str| {
        let data = [("accessKey".into(), key.into()), ("secretKey".into(), PASSWORD.into())].into();
        tenant.sources.add_secret(name, Source { data, made_for: Some("acme".into()), ..Source::default() });
    };
    generate(&mut tenant, "kept", keys[0]);
    generate(&mut tenant, "lost", keys[1]);
    synced(tenant.apply("users: [{name: kept, generate: true}, {name: lost, generate: true}]").await);

    tenant.store.json = None;
    assert_eq!(warnings(&tenant.apply("users: [{name: kept, generate: true}]").await), ["LOST... Unmanaged"]);
    assert_eq!(warnings(&tenant.apply("{}").await), ["LOST... Unmanaged"]);
    assert!(!minio.root().can(&format!("admin user info m {}", keys[0])));
    minio.root().run(&format!("admin user remove m {}", keys[1]));
    assert_eq!(warnings(&tenant.sweep().await), [""; 0]);
}
