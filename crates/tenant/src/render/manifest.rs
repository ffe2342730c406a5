//! An object of any kind, in the form in which it is compared with the live one and applied.

use k8s_openapi::{
    ByteString,
    api::core::v1::{Secret, ServicePort},
    apimachinery::pkg::{apis::meta::v1::LabelSelector, util::intstr::IntOrString},
};
use kube::api::ObjectMeta;
use serde::Serialize;
use serde_json::{Value, json};
use tenantry_api::{StringMap, names};

use crate::{
    json::{merged, trimmed},
    kinds::Kind,
};

#[derive(Clone)]
pub struct Manifest {
    pub kind: Kind,
    /// It has no `apiVersion` or `kind`.
    pub object: Value,
}

impl Manifest {
    /// Empty fields of a spec, a pod and a container are dropped, so that an apply claims only what is set.
    fn new(kind: Kind, object: &impl Serialize) -> Self {
        let mut object = json!(object);
        remove_type(&mut object);
        items(&mut object, "/spec/volumeClaimTemplates").for_each(remove_type);
        for list in ["/spec/template/spec/containers", "/spec/template/spec/initContainers"] {
            items(&mut object, list).for_each(|container| trim(container, &["/resources", ""]));
        }
        trim(&mut object, &["/spec/template/spec/affinity", "/spec/template/spec", "/spec"]);
        Self { kind, object }
    }

    /// An object of a kind that a CRD defines.
    pub fn custom(kind: Kind, metadata: ObjectMeta, spec: impl Serialize) -> Self {
        Self::new(kind, &json!({"metadata": metadata, "spec": spec}))
    }

    /// The object as the API server takes it.
    pub fn with_type(&self) -> Value {
        let resource = self.kind.resource();
        merged([self.object.clone(), json!({"apiVersion": resource.api_version, "kind": resource.kind})])
    }

    pub fn name(&self) -> &str {
        self.object.pointer("/metadata/name").and_then(Value::as_str).unwrap_or_default()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.object.pointer("/metadata/annotations")?.get(key)?.as_str()
    }
}

impl<K: k8s_openapi::Resource + Serialize> From<K> for Manifest {
    fn from(object: K) -> Self {
        Self::new(Kind::of::<K>(), &object)
    }
}

fn remove_type(object: &mut Value) {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|field, _| field != "apiVersion" && field != "kind");
    }
}

fn items<'a>(object: &'a mut Value, pointer: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    object.pointer_mut(pointer).and_then(Value::as_array_mut).into_iter().flatten()
}

fn trim(object: &mut Value, pointers: &[&str]) {
    for pointer in pointers {
        if let Some(found) = object.pointer_mut(pointer) {
            *found = trimmed(found.take());
        }
    }
}

/// Labels or annotations.
pub fn map<const N: usize>(entries: [(&str, &str); N]) -> StringMap {
    entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}

/// The entries of all `maps`. A later one overrides an earlier one.
pub fn union<const N: usize>(maps: [StringMap; N]) -> StringMap {
    maps.into_iter().flatten().collect()
}

pub fn named(name: impl Into<String>) -> ObjectMeta {
    ObjectMeta { name: Some(name.into()), ..ObjectMeta::default() }
}

pub fn labelled(name: impl Into<String>, labels: StringMap) -> ObjectMeta {
    ObjectMeta { labels: Some(labels), ..named(name) }
}

pub fn annotated(name: impl Into<String>, labels: StringMap, annotations: StringMap) -> ObjectMeta {
    ObjectMeta { annotations: Some(annotations), ..labelled(name, labels) }
}

pub fn selector(labels: StringMap) -> LabelSelector {
    LabelSelector { match_labels: Some(labels), match_expressions: None }
}

pub fn service_port(name: &str, app_protocol: Option<&str>, port: u16, target: u16) -> ServicePort {
    ServicePort {
        name: Some(name.into()),
        app_protocol: app_protocol.map(Into::into),
        protocol: Some("TCP".into()),
        port: port.into(),
        target_port: Some(IntOrString::Int(target.into())),
        node_port: None,
    }
}

pub fn secret(name: &str, role: &str, data: &StringMap) -> Secret {
    let data = data.iter().map(|(key, value)| (key.clone(), ByteString(value.clone().into()))).collect();
    Secret { metadata: labelled(name, map([(names::ROLE, role)])), data: Some(data), ..Secret::default() }
}

/// A Secret that is named by its content.
pub fn immutable_secret(name: &str, role: &str, data: &StringMap) -> Secret {
    Secret { immutable: Some(true), ..secret(name, role, data) }
}
