//! Gathers the Tenant, the objects that run it, and their Events.

use std::collections::BTreeSet;

use k8s_openapi::api::{
    batch::v1::Job,
    core::v1::{ConfigMap, Event},
};
use kube::api::{ApiResource, ListParams};
use serde_json::Value;
use tenantry_api::{
    Tenant,
    backup::{Backup, JOB_FOR},
    binding::PolicyBinding,
    names::{self, Names},
};

use super::{
    gathered::{Content, Gathered, label, list, text},
    redact,
};
use crate::cluster::Cluster;

/// The one kind that the controller watches and that has no namespace.
const SIGNING_REQUEST: &str = "CertificateSigningRequest";

#[derive(Default)]
pub struct Own {
    pub pods: Vec<Value>,
    /// Every text in the Tenant and its pods that could name a Secret. Going by the text, and not by its field, also
    /// covers a spec that does not decode, and the fields of a later release.
    pub mentioned: BTreeSet<String>,
}

pub async fn gather(cluster: &Cluster, tenant: &Tenant, mut stored: Value, out: &mut Gathered) -> Own {
    let (mut own, namespace) = (Own::default(), Some(tenant.namespace()));
    mention(stored.get("spec").unwrap_or_default(), &mut own.mentioned);
    let mut subjects = BTreeSet::from([identity(&stored, "/metadata/name", "/kind")]);
    redact::object(&mut stored, None, &mut out.credentials);
    out.files.insert("tenant.yaml".into(), Content::Yaml(stored));

    for resource in kinds(tenant) {
        let listed = match resource.kind.as_str() {
            SIGNING_REQUEST => {
                let selector = format!("{},{}={}", Names::of(tenant).selector(), names::NAMESPACE, tenant.namespace());
                list(cluster, &resource, None, &ListParams::default().labels(&selector), |_| true).await
            }
            _ => list(cluster, &resource, namespace, &ListParams::default(), |it| belongs(it, tenant)).await,
        };
        let objects = out.unless_failed(&resource.plural, listed).unwrap_or_default();
        subjects.extend(objects.iter().map(|it| identity(it, "/metadata/name", "/kind")));
        if resource.kind == "Pod" {
            objects.iter().for_each(|pod| mention(pod.get("spec").unwrap_or_default(), &mut own.mentioned));
            own.pods.clone_from(&objects);
        }
        out.add_objects(&format!("objects/{}.yaml", resource.plural), objects, Some(names::CONTAINER));
    }

    let is_about = |event: &Value| is_about(event, &subjects);
    let events = list(cluster, &ApiResource::erase::<Event>(&()), namespace, &ListParams::default(), is_about).await;
    let mut events = out.unless_failed("events", events).unwrap_or_default();
    events.sort_by_key(|it| text(it, "/metadata/creationTimestamp").to_owned());
    out.add_objects("events.yaml", events, None);
    own
}

fn kinds(tenant: &Tenant) -> Vec<ApiResource> {
    if tenant.is_external() {
        return Vec::new();
    }
    let beside = [
        ApiResource::erase::<ConfigMap>(&()),
        ApiResource::erase::<PolicyBinding>(&()),
        ApiResource::erase::<Backup>(&()),
        ApiResource::erase::<Job>(&()),
    ];
    tenantry_tenant::watched_kinds().into_iter().chain(beside).collect()
}

/// No one selector fits: KES's pods and those of Jobs lack the Tenant's label, and so may an adopted pool's claims.
fn belongs(object: &Value, tenant: &Tenant) -> bool {
    let name = tenant.name();
    let is_adopted = || {
        let mut claims = tenant.spec.pools.iter().flat_map(|pool| &pool.existing_claims);
        claims.any(|claim| claim == text(object, "/metadata/name"))
    };
    [names::TENANT, names::PREFLIGHT, JOB_FOR].into_iter().any(|key| label(object, key) == Some(name))
        || label(object, names::KES) == Some(&Names::of(tenant).kes())
        || match text(object, "/kind") {
            "PolicyBinding" => ["", name].contains(&text(object, "/spec/tenant")),
            "Backup" => text(object, "/spec/tenantRef/name") == name,
            "PersistentVolumeClaim" => is_adopted(),
            _ => false,
        }
}

fn identity(object: &Value, name: &str, kind: &str) -> (String, String) {
    (text(object, kind).into(), text(object, name).into())
}

/// A pod that is gone is still known by its StatefulSet's name.
fn is_about(event: &Value, subjects: &BTreeSet<(String, String)>) -> bool {
    let subject @ (kind, name) = &identity(event, "/involvedObject/name", "/involvedObject/kind");
    let set = name.rsplit_once('-').filter(|_| kind == "Pod").map(|(set, _)| ("StatefulSet".into(), set.into()));
    subjects.contains(subject) || set.is_some_and(|set| subjects.contains(&set))
}

fn mention(value: &Value, found: &mut BTreeSet<String>) {
    match value {
        Value::String(text) if names::is_object_name(text) => drop(found.insert(text.clone())),
        Value::Array(items) => items.iter().for_each(|item| mention(item, found)),
        Value::Object(fields) => fields.values().for_each(|field| mention(field, found)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn another_tenants_objects_are_left_out() {
        let spec = json!({"pools": [{"name": "p", "servers": 1, "volumesPerServer": 1, "volumeClaimTemplate": {}, "existingClaims": ["old"]}]});
        let tenant = serde_json::from_value(json!({"metadata": {"name": "acme"}, "spec": spec})).unwrap();
        for (object, expected) in [
            (json!({"metadata": {"labels": {names::TENANT: "acme"}}}), true),
            (json!({"metadata": {"labels": {names::TENANT: "acme-2"}}}), false),
            (json!({"metadata": {"labels": {names::KES: "acme-kes"}}}), true),
            (json!({"kind": "PersistentVolumeClaim", "metadata": {"name": "old"}}), true),
            (json!({"kind": "Pod", "metadata": {"name": "old"}}), false),
            (json!({"kind": "PolicyBinding", "spec": {}}), true),
            (json!({"kind": "PolicyBinding", "spec": {"tenant": "other"}}), false),
        ] {
            assert_eq!(belongs(&object, &tenant), expected, "{object}");
        }
    }

    #[test]
    fn the_events_of_a_pod_that_is_gone_are_kept() {
        let subjects = [("StatefulSet".into(), "acme-a".into())].into();
        let about = |name| is_about(&json!({"involvedObject": {"kind": "Pod", "name": name}}), &subjects);
        assert_eq!(["acme-a-3", "acme-b-0", "acme"].map(about), [true, false, false]);
    }
}
