//! A pass that is cut off at any write, to MinIO or to the record, is finished by the next.

use tenantry_iam::Depth;

use crate::support::{Minio, PASSWORD, Proxy, Tenant, synced};

const SPEC: &str = "
policies: [{name: logs-rw, buckets: [{name: logs, access: ReadWrite}]}]
groups: [{name: writers, policies: [logs-rw]}]
users: [{name: alice, policies: [logs-rw], groups: [writers], accessKeys: [{name: reader, policy: logs-rw}]}]
buckets: [{name: logs, deletionPolicy: Delete}]";

#[derive(Clone, Copy, Debug)]
enum Cut {
    Server,
    Record,
}

/// Tries an edit with only `writes` writes allowed, and says whether that cut it short.
async fn is_cut_short(tenant: &mut Tenant, minio: &Minio, yaml: &str, cut: Cut, writes: usize) -> bool {
    let proxy = Proxy::start(minio.address, writes).await;
    match cut {
        Cut::Server => tenant.address = proxy.address,
        Cut::Record => tenant.store.write_limit = Some(tenant.store.writes + writes),
    }
    tenant.edit(yaml);
    let interrupted = tenant.pass(Depth::Sweep).await.is_err();
    proxy.drain().await;
    (tenant.address, tenant.store.write_limit) = (minio.address, None);
    interrupted
}

async fn assert_nothing_is_left(minio: &Minio) {
    let client = Minio::client(minio.address);
    assert_eq!(client.policy("logs-rw").await, Ok(None));
    assert_eq!((client.group("writers").await, client.user("alice").await), (Ok(None), Ok(None)));
    assert!(client.export_iam().await.unwrap().access_keys.is_empty());
    assert!(client.buckets().await.unwrap().is_empty());
}

#[tokio::test]
async fn a_removal_cut_off_at_any_write_is_finished_by_one_more_pass() {
    let minio = Minio::start().await;
    let mut tenant = Tenant::new(&minio);
    for cut in [Cut::Server, Cut::Record] {
        for writes in 0.. {
            synced(tenant.apply(SPEC).await);
            let was_cut = is_cut_short(&mut tenant, &minio, "{}", cut, writes).await;
            synced(tenant.sweep().await);
            assert_nothing_is_left(&minio).await;
            if !was_cut {
                assert!(writes >= 5, "{cut:?} saw only {writes} writes");
                break;
            }
        }
    }
}

#[tokio::test]
async fn a_creation_cut_off_at_any_write_can_be_finished_or_taken_back() {
    let minio = Minio::start().await;
    let mut tenant = Tenant::new(&minio);
    for (cut, finish) in [(Cut::Server, true), (Cut::Server, false), (Cut::Record, true), (Cut::Record, false)] {
        for writes in 0.. {
            let was_cut = is_cut_short(&mut tenant, &minio, SPEC, cut, writes).await;
            if finish {
                synced(tenant.sweep().await);
                assert!(minio.login("reader", PASSWORD).can_write("logs/a"), "{cut:?} {writes}");
            }
            // Anything mistaken for someone else's would be retained.
            synced(tenant.apply("iam: {deletionGracePeriod: 0s}").await);
            assert_nothing_is_left(&minio).await;
            if !was_cut {
                assert!(writes >= 5, "{cut:?} saw only {writes} writes");
                break;
            }
        }
    }
}

#[tokio::test]
async fn a_deletion_policy_withdrawn_while_minio_is_away_counts() {
    let minio = Minio::start().await;
    let mut tenant = Tenant::new(&minio);
    synced(tenant.apply("buckets: [{name: logs, deletionPolicy: Delete}]").await);
    assert!(minio.root().can_write("logs/precious"));
    for edit in ["buckets: [{name: logs}]", "{}"] {
        assert!(is_cut_short(&mut tenant, &minio, edit, Cut::Server, 0).await);
    }
    assert_eq!(synced(tenant.sweep().await), ["Retained Bucket logs"]);
    assert!(minio.root().can_read("logs/precious"));
}
