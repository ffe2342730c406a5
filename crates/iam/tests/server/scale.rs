//! Large Tenants. Times are printed, not asserted; the count of requests is.

use std::time::Instant;

use serde_json::json;

use crate::support::{Minio, PASSWORD, Tenant, synced};

async fn converges(count: usize) {
    let minio = Minio::start().await;
    let mut tenant = Tenant::new(&minio);
    let names: Vec<_> = (0..count).map(|number| format!("app-{number}")).collect();
    names.iter().for_each(|name| tenant.login(name, name, PASSWORD));
    let users: Vec<_> = names.iter().map(|name| json!({"name": name, "policies": ["readwrite"]})).collect();
    let buckets: Vec<_> = names.iter().map(|name| json!({"name": name})).collect();
    tenant.spec = serde_json::from_value(json!({"users": users, "buckets": buckets})).unwrap();

    for (pass, events) in [("creation", 2), ("settled sweep", 0)] {
        let began = Instant::now();
        assert_eq!(synced(tenant.sweep().await).len(), events);
        println!("{pass} of {count} users and {count} buckets: {:.2?}", began.elapsed());
    }
    assert!(tenant.store.writes <= 4, "the record was written {} times", tenant.store.writes);
    let requests = minio.trace(async { drop(tenant.sweep().await) }).await;
    assert!((count..=count + 4).contains(&requests.len()), "a sweep made {} requests", requests.len());
    assert!(minio.login(&names[count - 1], PASSWORD).can_write("app-0/a"));
}

#[tokio::test]
async fn a_sweep_costs_one_request_a_user() {
    converges(100).await;
}

#[tokio::test]
#[ignore = "long"]
async fn a_thousand_users_and_buckets() {
    converges(1000).await;
}
