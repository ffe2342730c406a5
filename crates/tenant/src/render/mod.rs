//! The objects that a Tenant consists of, as JSON. Nothing here decides, and nothing here can fail.

pub mod kes;
pub mod layout;
pub mod monitor;
pub mod pod;
mod revision;
pub mod security;
pub mod services;
pub mod statefulset;
pub mod volumes;

use k8s_openapi::ByteString;
use serde_json::{Map, Value, json};
use tenantry_api::{StringMap, names};

pub fn secret(name: &str, role: &str, data: &StringMap) -> Value {
    let data: Map<_, _> =
        data.iter().map(|(key, value)| (key.clone(), json!(ByteString(value.clone().into())))).collect();
    json!({"metadata": {"name": name, "labels": {names::ROLE: role}}, "data": data})
}

/// A Secret that is named by its content.
pub fn immutable_secret(name: &str, role: &str, data: &StringMap) -> Value {
    merged([secret(name, role, data), json!({"immutable": true})])
}

/// The fields of all `objects`; a later one overrides an earlier one.
pub fn merged(objects: impl IntoIterator<Item = Value>) -> Value {
    let fields = objects.into_iter().filter_map(|object| match object {
        Value::Object(fields) => Some(fields),
        _ => None,
    });
    Value::Object(fields.flatten().collect())
}

/// An object without its own empty fields, so that applying it claims only what is set.
pub fn trimmed(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !is_empty(value));
    }
    object
}

pub fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}
