//! What a large Tenant costs.

use serde_json::json;

use crate::support::{Minio, PASSWORD, Tenant, synced};

#[tokio::test]
async fn a_sweep_costs_the_same_requests_however_many_users_there_are() {
    let count = 100;
    let minio = Minio::start().await;
    let mut tenant = Tenant::new(&minio);
    let names: Vec<_> = (0..count).map(|number| format!("app-{number}")).collect();
    names.iter().for_each(|name| tenant.login(name, name, PASSWORD));
    let users: Vec<_> = names.iter().map(|name| json!({"name": name, "policies": ["readwrite"]})).collect();
    let buckets: Vec<_> = names.iter().map(|name| json!({"name": name})).collect();
    tenant.spec = serde_json::from_value(json!({"users": users, "buckets": buckets})).unwrap();

    assert_eq!(synced(tenant.sweep().await).len(), 2, "one Event for each kind");
    assert!(tenant.store.writes <= 4, "the record was written {} times", tenant.store.writes);
    let requests = minio.trace(async { drop(tenant.sweep().await) }).await;
    assert!((1..=5).contains(&requests.len()), "a sweep made {} requests", requests.len());
    assert!(minio.login(&names[count - 1], PASSWORD).can_write("app-0/a"));
}
