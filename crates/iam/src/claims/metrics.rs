//! The series of each object. Their names are released, and `docs/monitoring.md` lists them.

use prometheus::{IntGaugeVec, Opts, Registry};

use super::{
    cache::{Cache, Presence},
    object::ObjectKind,
};

pub fn describe(registry: &Registry, cache: &Cache) -> prometheus::Result<()> {
    let gauge = |name: &str, help: &str, object: &str| -> prometheus::Result<_> {
        let gauge = IntGaugeVec::new(Opts::new(name, help), &["namespace", object, "tenant_namespace", "tenant"])?;
        registry.register(Box::new(gauge.clone())).map(|()| gauge)
    };
    let claim_ready = gauge("tenantry_bucket_claim_ready", "1 if the BucketClaim is Ready.", "claim")?;
    let used = gauge("tenantry_bucket_claim_used_bytes", "Bytes in the claim's bucket, at the last scan.", "claim")?;
    let objects = gauge("tenantry_bucket_claim_objects", "Objects in the claim's bucket, at the last scan.", "claim")?;
    let quota = gauge("tenantry_bucket_claim_quota_bytes", "The quota of the claim's bucket.", "claim")?;
    let access_ready = gauge("tenantry_bucket_access_ready", "1 if the BucketAccess is Ready.", "access")?;

    for (key, cached) in cache.objects.iter().filter(|(_, it)| it.presence == Presence::Live) {
        let status = &cached.status;
        let (tenant_namespace, tenant) = cached.route.clone().ok().or_else(|| status.tenant()).unwrap_or_default();
        let labels = [&key.namespace, &key.name, &tenant_namespace, &tenant];
        let set = |gauge: &IntGaugeVec, value: Option<i64>| {
            value.into_iter().for_each(|value| gauge.with_label_values(&labels).set(value));
        };
        let ready = if key.kind == ObjectKind::BucketClaim { &claim_ready } else { &access_ready };
        set(ready, Some(status.is_ready().into()));
        set(&used, status.fields.usage.as_ref().map(|it| it.bytes));
        set(&objects, status.fields.usage.as_ref().map(|it| it.objects));
        set(&quota, status.fields.quota.as_ref().map(|it| it.bytes));
    }
    Ok(())
}
