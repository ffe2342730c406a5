//! Gathers a Tenant's BucketClaims and BucketAccesses, and their Events.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Event;
use kube::api::{ApiResource, ListParams};
use serde_json::Value;
use tenantry_api::{
    Tenant,
    self_service::{BucketAccess, BucketClaim},
};

use super::gathered::{Gathered, list, text};
use crate::{cluster::Cluster, consent::TenantPlace};

/// Returns each object as the operator's log names it, such as `BucketClaim logging/chunks`.
pub async fn gather(cluster: &Cluster, tenant: &Tenant, out: &mut Gathered) -> BTreeSet<String> {
    let (mut found, mut events) = (BTreeSet::new(), Vec::new());
    for resource in [ApiResource::erase::<BucketClaim>(&()), ApiResource::erase::<BucketAccess>(&())] {
        let (mut namespace, all, keep) = (None, ListParams::default(), |it: &Value| belongs(it, tenant, &found));
        let mut listed = list(cluster, &resource, namespace, &all, keep).await;
        if let Err(why) = listed.as_ref().map(drop) {
            out.note(format!("{} of other namespaces", resource.plural), why);
            namespace = Some(tenant.namespace());
            listed = list(cluster, &resource, namespace, &all, keep).await;
        }
        let objects = out.unless_failed(&resource.plural, listed).unwrap_or_default();
        found.extend(objects.iter().map(|it| describe(&resource.kind, it.get("metadata").unwrap_or_default())));
        if !objects.is_empty() {
            let params = all.fields(&format!("involvedObject.kind={}", resource.kind));
            let subject =
                |it: &Value| describe(text(it, "/involvedObject/kind"), it.get("involvedObject").unwrap_or_default());
            let listed =
                list(cluster, &ApiResource::erase::<Event>(&()), namespace, &params, |it| found.contains(&subject(it)))
                    .await;
            events.extend(out.unless_failed(format!("events of {}", resource.plural), listed).unwrap_or_default());
        }
        out.add_objects(&format!("teams/{}.yaml", resource.plural), objects, None);
    }
    out.add_objects("teams/events.yaml", events, None);
    found
}

fn describe(kind: &str, place: &Value) -> String {
    format!("{kind} {}/{}", text(place, "/namespace"), text(place, "/name"))
}

/// An object is the Tenant's if it is bound to it, asks for it, or names one of its `claims`.
fn belongs(object: &Value, tenant: &Tenant, claims: &BTreeSet<String>) -> bool {
    let or_own = |reference: &Value| match text(reference, "/namespace") {
        "" => text(object, "/metadata/namespace").to_owned(),
        other => other.to_owned(),
    };
    let is_meant = |reference: &Value| {
        let kind = Some(text(reference, "/kind")).filter(|it| !it.is_empty()).unwrap_or("Tenant");
        (kind, or_own(reference).as_str(), text(reference, "/name"))
            == (TenantPlace::of(tenant).kind(), tenant.namespace(), tenant.name())
    };
    let mut grants = object.pointer("/spec/buckets").and_then(Value::as_array).into_iter().flatten();
    ["/status/tenantRef", "/spec/tenantRef"].into_iter().filter_map(|it| object.pointer(it)).any(is_meant)
        || grants.any(|it| claims.contains(&format!("BucketClaim {}/{}", or_own(it), text(it, "/claim"))))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_objects_of_this_tenant_are_kept() {
        let tenant =
            serde_json::from_value(json!({"metadata": {"namespace": "s", "name": "acme"}, "spec": {}})).unwrap();
        let claims = ["BucketClaim team/c".into()].into();
        for (namespace, mut object, expected) in [
            ("team", json!({"status": {"tenantRef": {"kind": "Tenant", "namespace": "s", "name": "acme"}}}), true),
            ("s", json!({"spec": {"tenantRef": {"name": "acme"}}}), true),
            ("team", json!({"spec": {"tenantRef": {"name": "acme"}}}), false),
            ("s", json!({"spec": {"tenantRef": {"kind": "ExternalTenant", "name": "acme"}}}), false),
            ("team", json!({"spec": {"buckets": [{"claim": "c"}]}}), true),
            ("other", json!({"spec": {"buckets": [{"claim": "c"}]}}), false),
        ] {
            object["metadata"]["namespace"] = namespace.into();
            assert_eq!(belongs(&object, &tenant, &claims), expected, "{object}");
        }
    }
}
