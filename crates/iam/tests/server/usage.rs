//! What buckets hold, for the plugin and for the warnings about quotas.

use tenantry_iam::preview::{BucketOwner, Owners, usage};

use crate::support::{Minio, Tenant, eventually, synced};

#[tokio::test]
async fn a_bucket_at_its_quota_is_warned_of_until_the_quota_is_raised() {
    let minio = Minio::scanning().await;
    let (mut tenant, root, client) = (Tenant::new(&minio), minio.root(), Minio::client(minio.address));
    let spec = |quota: &str| format!("buckets: [{{name: full, quota: '{quota}'}}, {{name: roomy, quota: 1Gi}}]");
    synced(tenant.apply(&spec("0")).await);
    root.run("mb m/by-hand");
    root.run("quota set m/by-hand --size 1MiB");
    assert!(["full/a", "full/b", "roomy/a"].iter().all(|object| root.can_write(object)));
    synced(tenant.apply(&spec("14")).await);

    let owners = Owners::of(tenant.record());
    let rows = async || {
        let buckets = usage(&client, &owners).await.unwrap().buckets.into_iter();
        Vec::from_iter(buckets.map(|it| (it.name, it.bytes, it.objects, it.quota, it.quota_exceeded, it.owner)))
    };
    let expected = [
        ("full".into(), Some(14), Some(2), Some(14), true, BucketOwner::Tenant),
        ("roomy".into(), Some(7), Some(1), Some(1 << 30), false, BucketOwner::Tenant),
        ("by-hand".into(), Some(0), Some(0), Some(1 << 20), false, BucketOwner::None),
    ];
    eventually("a scan of every object", async || rows().await == expected).await;
    eventually("MinIO to refuse even an empty upload", async || {
        client.put_object("full", "empty", &Default::default(), Vec::new()).await.is_err()
    })
    .await;

    let warnings = tenant.measure().await.warnings.unwrap();
    assert_eq!(Vec::from_iter(warnings.iter().map(|it| [&*it.name, &*it.reason])), [["full", "QuotaExceeded"]]);
    tenant.assert_settled(&minio).await;

    // A quota that is declared, and not yet in force, refuses nothing.
    synced(tenant.apply(&spec("1Mi")).await);
    tenant.edit(&spec("1"));
    assert_eq!(tenant.measure().await.warnings, None);
}
