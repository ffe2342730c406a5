//! Remote tiers, with a second MinIO as the remote side.

use tenantry_iam::Depth;

use crate::support::{Minio, PASSWORD, Proxy, Tenant, eventually, messages, pending, synced};

/// The rights that the docs call enough.
const REMOTE: &str = "
buckets: [{name: cold}]
policies: [{name: cold, buckets: [{name: cold, access: ReadWrite}]}]
users: [{name: alice, policies: [cold]}, {name: bob, policies: [cold]}]";
const MOVES: &str = "buckets: [{name: logs, lifecycle: [{id: cold, transition: {days: 0, tier: COLD}}]}]";

async fn remote() -> (Minio, Tenant) {
    let minio = Minio::start().await;
    let mut tenant = Tenant::new(&minio);
    synced(tenant.apply(REMOTE).await);
    (minio, tenant)
}

fn tier(name: &str, kind: &str, at: &Minio, secret: &str) -> String {
    let place = format!("endpoint: 'http://{}', bucket: cold, prefix: {name}", at.address);
    format!("{{name: {name}, type: {kind}, {place}, credentials: {{name: {secret}}}}}")
}

#[tokio::test]
async fn objects_move_to_a_tier_that_is_never_removed_from_under_them() {
    let (minio, (mut far, mut far_tenant)) = tokio::join!(Minio::scanning(), remote());
    let (mut tenant, root) = (Tenant::new(&minio), minio.root());
    let spec = format!("{MOVES}\ntiers: [{}]\niam: {{syncInterval: 1s}}", tier("COLD", "MinIO", &far, "late"));
    assert_eq!(pending(&tenant.apply(&spec).await), ["Tier COLD: SecretNotFound", "Bucket logs: DependencyPending"]);
    tenant.login("late", "alice", PASSWORD);
    assert_eq!(synced(tenant.sweep().await), ["Created Tier COLD", "Updated Bucket logs (lifecycle)"]);

    assert!(root.can_write("logs/a"));
    eventually("the tier's usage", async || tenant.measure().await.tier_usage.unwrap()[0].versions == 1).await;
    let usage = tenant.measure().await.tier_usage.unwrap().remove(0);
    assert_eq!((usage.bytes, usage.reachable, far.root().list("cold/COLD/").len()), (7, Some(true), 1));
    assert!(root.can_read("logs/a"));
    tenant.assert_settled(&minio).await;

    // The Secret changes before the password does, and the objects must stay readable meanwhile.
    tenant.login("late", "alice", "second-password");
    assert_eq!(pending(&tenant.sweep().await), ["Tier COLD: TargetRefused"]);
    assert!(root.can_read("logs/a"));
    far_tenant.login("alice", "alice", "second-password");
    synced(far_tenant.sweep().await);
    assert_eq!(synced(tenant.sweep().await), ["Updated Tier COLD (credentials)"]);
    assert!(root.can_read("logs/a"));

    root.run(&format!("ilm tier update m COLD --access-key bob --secret-key {PASSWORD}"));
    assert_eq!(synced(tenant.sweep().await), ["DriftRepaired Tier COLD (credentials)"]);
    root.run("ilm tier rm m COLD --force --dangerous");
    assert_eq!(synced(tenant.sweep().await), ["DriftRepaired Tier COLD (missing)"]);
    assert!(root.can_read("logs/a"));

    far.stop();
    eventually("the outage", async || tenant.measure().await.tier_usage.unwrap()[0].reachable == Some(false)).await;
    assert!(tenant.measure().await.tier_usage.unwrap()[0].message.as_ref().unwrap().contains("connection refused"));
    far.resume().await;
    assert_eq!(tenant.measure().await.tier_usage.unwrap()[0].message, None);

    assert_eq!(pending(&tenant.apply(MOVES).await), ["Tier COLD: TierInUse"]);
    assert_eq!(pending(&tenant.apply("buckets: [{name: logs}]").await), ["Tier COLD: TierInUse"], "the rule stays");
    assert_eq!(pending(&tenant.apply("buckets: [{name: logs, lifecycle: []}]").await), ["Tier COLD: TierNotEmpty"]);
    assert!(root.can_read("logs/a"));
    root.run("rm m/logs/a");
    eventually("the tier to go", async || pending(&tenant.sweep().await).is_empty()).await;
    assert!(Minio::client(minio.address).tiers().await.unwrap().is_empty());
    assert_eq!(tenant.measure().await.tier_usage, None);
}

#[tokio::test]
async fn each_bad_tier_fails_alone_and_credentials_go_only_where_their_entry_says() {
    let (minio, (far, _), mut gone) = tokio::join!(Minio::start(), remote(), Minio::start());
    gone.stop();
    let (mut tenant, client) = (Tenant::new(&minio), Minio::client(minio.address));
    let by_hand = format!("--endpoint http://{} --access-key bob --secret-key {PASSWORD} --bucket cold", far.address);
    minio.root().run(&format!("ilm tier add minio m COLD {by_hand} --prefix COLD"));
    assert!(far.root().can_write("cold/TAKEN/theirs"));
    tenant.login("wrong", "alice", "not-her-password");

    let tiers = [
        tier("COLD", "MinIO", &gone, "alice"),
        tier("DOWN", "S3", &gone, "alice"),
        tier("WRONG", "S3", &far, "wrong"),
        tier("TAKEN", "S3", &far, "alice"),
        tier("FREE", "S3", &far, "alice"),
        tier("FREE", "S3", &gone, "alice"),
    ];
    let report = tenant.apply(&format!("{MOVES}\ntiers: [{}]", tiers.join(", "))).await;
    let expected = [
        "Tier COLD: TierMismatch",
        "Tier DOWN: TargetUnreachable",
        "Tier WRONG: TargetRefused",
        "Tier TAKEN: TargetRefused",
        "Tier FREE: Duplicate",
        "Bucket logs: DependencyPending",
    ];
    assert_eq!(pending(&report), expected);
    let said = messages(&report);
    assert!(said.contains("empty prefix") && said.contains("signature") && !said.contains("alice"), "{said}");
    let stored = client.tiers().await.unwrap();
    let keys: Vec<_> = stored.iter().map(|(name, tier)| [name, &tier.access_key]).collect();
    assert_eq!(keys, [["COLD", "bob"], ["FREE", "alice"]]);
    assert!(client.bucket_tiers("logs").await.unwrap().is_empty(), "nothing moves to a tier that leads elsewhere");

    // One edit gives a tier of ours another endpoint, with that one's credentials.
    let edited = format!("tiers: [{}, {}]", tier("COLD", "MinIO", &far, "alice"), tier("FREE", "S3", &gone, "bob"));
    assert_eq!(pending(&tenant.apply(&edited).await), ["Tier FREE: TierMismatch"]);
    let stored = client.tiers().await.unwrap();
    assert_eq!([&stored["COLD"].access_key, &stored["FREE"].access_key], ["alice"; 2]);

    // No scan has counted this object, so only the remote side knows of it.
    assert!(far.root().can_write("cold/FREE/fresh"));
    assert_eq!(pending(&tenant.apply("{}").await), ["Tier FREE: TierNotEmpty"]);
    far.root().run("rm m/cold/FREE/fresh");
    assert_eq!(synced(tenant.sweep().await), ["Removed Tier FREE"]);
    assert_eq!(Vec::from_iter(client.tiers().await.unwrap().into_keys()), ["COLD"], "an adopted tier stays");
}

#[tokio::test]
async fn a_tier_and_a_replicated_bucket_come_and_go_whichever_write_is_cut_off() {
    let (minio, (far, mut far_tenant)) = tokio::join!(Minio::start(), remote());
    synced(
        far_tenant.apply(&REMOTE.replace("[{name: cold}]", "[{name: cold}, {name: copy, versioning: Enabled}]")).await,
    );
    let (mut tenant, client) = (Tenant::new(&minio), Minio::client(minio.address));
    tenant.login("far-root", "root", "root-password");
    let spec = format!(
        "
        tiers: [{}]
        buckets:
        - name: logs
          versioning: Enabled
          lifecycle: [{{transition: {{days: 9, tier: COLD}}}}]
          replication: [{{endpoint: 'http://{}', bucket: copy, credentials: {{name: far-root}}}}]
          deletionPolicy: Delete",
        tier("COLD", "S3", &far, "alice"),
        far.address
    );
    for writes in 1.. {
        let mut was_cut = false;
        for (edit, count) in [(spec.as_str(), 1), ("{}", 0)] {
            let proxy = Proxy::start(minio.address, writes).await;
            tenant.address = proxy.address;
            tenant.edit(edit);
            was_cut |= tenant.pass(Depth::Sweep).await.is_err();
            proxy.drain().await;
            tenant.address = minio.address;
            synced(tenant.sweep().await);
            let targets = client.targets("logs").await.unwrap_or_default();
            let found = [client.tiers().await.unwrap().len(), client.buckets().await.unwrap().len(), targets.len()];
            assert_eq!(found, [count; 3], "{writes}");
        }
        if !was_cut {
            assert!(writes > 6, "only {writes} writes were seen");
            break;
        }
    }
}
