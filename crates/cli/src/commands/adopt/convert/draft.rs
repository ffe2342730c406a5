//! The Tenant while it is being written. It is JSON, so that only what is set gets printed.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value, json};
use tenantry_api::{StringMap, names::Names};

use crate::commands::adopt::remarks::Remarks;

pub struct Draft<'a> {
    pub names: Names<'a>,
    pub spec: Map<String, Value>,
    pub pool: Map<String, Value>,
    /// The Secrets that the Tenant needs, and that do not exist yet.
    pub secrets: BTreeMap<String, StringMap>,
    pub remarks: &'a mut Remarks,
}

impl Draft<'_> {
    /// Sets a field of the spec, unless the value is empty.
    pub fn set(&mut self, field: &str, value: impl Serialize) {
        self.spec.extend(Some(json!(value)).filter(is_set).map(|value| (field.into(), value)));
    }

    /// Sets a field of the pool, unless the value is empty.
    pub fn set_on_pool(&mut self, field: &str, value: impl Serialize) {
        self.pool.extend(Some(json!(value)).filter(is_set).map(|value| (field.into(), value)));
    }

    /// Keeps a value out of the manifest, and returns the name of the Secret that has it.
    pub fn hide(&mut self, key: &str, value: &str) -> String {
        let name = self.names.child("adopted-env");
        self.secrets.entry(name.clone()).or_default().insert(key.into(), value.into());
        name
    }
}

/// An object without its empty fields. It leaves their content alone, where an empty selector or list has a meaning.
pub fn compact(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| is_set(value));
    }
    object
}

pub fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        _ => true,
    }
}
