//! Edits of objects as JSON, for those whose fields the controller does not all know.

use serde_json::Value;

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

/// Merges `fields` into the object at `pointer`, if there is one.
pub fn merge_at(object: &mut Value, pointer: &str, fields: Value) {
    if let Some(target) = object.pointer_mut(pointer) {
        *target = merged([target.take(), fields]);
    }
}
