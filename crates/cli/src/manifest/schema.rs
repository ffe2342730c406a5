//! The checks that the API server makes from a CRD's structural schema. No message quotes a value.
//!
//! The schema's CEL rules are not evaluated here: `tenantry_api::validate` makes the same checks.

use regex::Regex;
use serde_json::{Map, Value, json};

/// Each fault's path and message. Null fields and status are dropped from `object`, as the API server drops them.
pub fn check(crd: &Value, object: &mut Value) -> Vec<(String, String)> {
    let text =
        |value: &Value, pointer: &str| value.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
    let (group, kind) = (text(crd, "/spec/group"), text(crd, "/spec/names/kind"));
    if text(object, "/kind") != kind {
        return vec![("kind".into(), format!("set it to {kind}"))];
    }
    let versions = crd.pointer("/spec/versions").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    let full_name = |version: &Value| format!("{group}/{}", text(version, "/name"));
    let version = versions.iter().find(|version| full_name(version) == text(object, "/apiVersion"));
    let Some(mut schema) = version.and_then(|version| version.pointer("/schema/openAPIV3Schema")).cloned() else {
        let served = Vec::from_iter(versions.iter().map(full_name)).join(" or ");
        return vec![("apiVersion".into(), format!("set it to {served}"))];
    };
    let longest_name = schema.pointer("/properties/metadata/properties/name/maxLength").and_then(Value::as_u64);
    if let Some(properties) = schema.get_mut("properties").and_then(Value::as_object_mut) {
        properties.extend(["apiVersion", "kind"].map(|name| (name.into(), json!({"type": "string"}))));
        properties.insert("metadata".into(), metadata(longest_name.unwrap_or(253)));
    }
    if let Some(fields) = object.as_object_mut() {
        fields.remove("status");
        fields
            .entry("metadata")
            .and_modify(|it| *it = if it.is_null() { json!({}) } else { it.take() })
            .or_insert(json!({}));
    }
    let mut faults = Faults::default();
    faults.check("", &schema, object);
    faults.0
}

fn metadata(longest_name: u64) -> Value {
    let mut properties = Map::new();
    let set_by_others = "generateName uid resourceVersion generation creationTimestamp deletionTimestamp selfLink \
                         deletionGracePeriodSeconds ownerReferences finalizers managedFields";
    properties.extend(set_by_others.split(' ').map(|name| (name.into(), json!({}))));
    let label = json!({"type": "string", "maxLength": 63, "pattern": "^([A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?)?$"});
    properties.extend([
        (
            "name".into(),
            json!({"type": "string", "maxLength": longest_name, "pattern": "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"}),
        ),
        (
            "namespace".into(),
            json!({"type": "string", "maxLength": 63, "pattern": "^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$"}),
        ),
        ("labels".into(), json!({"type": "object", "additionalProperties": label})),
        ("annotations".into(), json!({"type": "object", "additionalProperties": {"type": "string"}})),
    ]);
    json!({"type": "object", "required": ["name"], "properties": properties})
}

#[derive(Default)]
struct Faults(Vec<(String, String)>);

impl Faults {
    fn add(&mut self, path: &str, message: impl Into<String>) {
        self.0.push((path.into(), message.into()));
    }

    fn check(&mut self, path: &str, schema: &Value, value: &mut Value) {
        if let Some(message) = mistyped(schema, value) {
            return self.add(path, message);
        }
        if let Some(allowed) = schema.get("enum").and_then(Value::as_array).filter(|it| !it.contains(value)) {
            let allowed = Vec::from_iter(allowed.iter().filter_map(Value::as_str).filter(|it| !it.is_empty()));
            return self.add(path, format!("use one of {}", allowed.join(", ")));
        }
        match value {
            Value::String(text) => self.check_text(path, schema, text),
            Value::Number(number) => {
                let number = number.as_f64().unwrap_or_default();
                self.check_bounds(path, schema, ["minimum", "maximum"], number, "");
            }
            Value::Array(items) => self.check_list(path, schema, items),
            Value::Object(fields) if schema.get("type").is_some() => self.check_object(path, schema, fields),
            _ => {}
        }
    }

    fn check_bounds(&mut self, path: &str, schema: &Value, [least, most]: [&str; 2], actual: f64, unit: &str) {
        let bound = |key: &str| schema.get(key).and_then(Value::as_f64);
        if let Some(least) = bound(least).filter(|least| actual < *least) {
            self.add(path, format!("use at least {least}{unit}"));
        }
        if let Some(most) = bound(most).filter(|most| actual > *most) {
            self.add(path, format!("use at most {most}{unit}"));
        }
    }

    fn check_text(&mut self, path: &str, schema: &Value, text: &str) {
        self.check_bounds(path, schema, ["minLength", "maxLength"], text.chars().count() as f64, " characters");
        let pattern = schema.get("pattern").and_then(Value::as_str);
        if let Some(pattern) = pattern.filter(|it| Regex::new(it).is_ok_and(|it| !it.is_match(text))) {
            let is_quantity = schema.get("x-kubernetes-int-or-string").is_some();
            let quantity = is_quantity.then(|| "write a quantity, such as 100Gi or 500m".into());
            self.add(path, quantity.unwrap_or_else(|| format!("it must match {pattern}")));
        }
        if schema.get("format").is_some_and(|it| it == "date-time") && text.parse::<jiff::Timestamp>().is_err() {
            self.add(path, "write a time, such as 2030-01-31T00:00:00Z");
        }
    }

    fn check_list(&mut self, path: &str, schema: &Value, items: &mut [Value]) {
        self.check_bounds(path, schema, ["minItems", "maxItems"], items.len() as f64, " items");
        let keys = strings(schema, "x-kubernetes-list-map-keys");
        let mut seen = Vec::new();
        for (index, item) in items.iter_mut().enumerate() {
            let path = format!("{path}[{index}]");
            self.check(&path, schema.get("items").unwrap_or_default(), item);
            let identity: Vec<_> = keys.iter().filter_map(|key| item.get(key).cloned()).collect();
            if !identity.is_empty() && seen.contains(&identity) {
                self.add(&path, format!("an earlier item has the same {}; give each its own", keys.join(" and ")));
            }
            seen.push(identity);
        }
    }

    fn check_object(&mut self, path: &str, schema: &Value, fields: &mut Map<String, Value>) {
        let below = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
        let properties = schema.get("properties").and_then(Value::as_object);
        let schema_of = |name: &str| properties.and_then(|it| it.get(name)).or(schema.get("additionalProperties"));
        fields.retain(|name, value| !value.is_null() || schema_of(name).is_none());
        self.check_bounds(path, schema, ["minProperties", "maxProperties"], fields.len() as f64, " keys");
        for name in strings(schema, "required").into_iter().filter(|name| !fields.contains_key(*name)) {
            self.add(&below(name), "it is required; add it");
        }
        for (name, value) in fields {
            match schema_of(name) {
                Some(schema) => self.check(&below(name), schema, value),
                None if schema.get("x-kubernetes-preserve-unknown-fields").is_some() => {}
                None => {
                    let known = properties.into_iter().flat_map(Map::keys);
                    let remedy = closest(name, known).map_or("remove it".into(), |it| format!("did you mean {it}?"));
                    self.add(&below(name), format!("unknown field; {remedy}"));
                }
            }
        }
    }
}

fn strings<'a>(schema: &'a Value, key: &str) -> Vec<&'a str> {
    schema.get(key).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str).collect()
}

fn closest<'a>(name: &str, known: impl Iterator<Item = &'a String>) -> Option<&'a String> {
    let distance = |other: &String| strsim::damerau_levenshtein(&name.to_lowercase(), &other.to_lowercase());
    known.min_by_key(|other| distance(other)).filter(|other| distance(other) <= 2)
}

/// kubectl sends 4.0 as 4, so `value` is made so too.
fn mistyped(schema: &Value, value: &mut Value) -> Option<&'static str> {
    if let Some(whole) = value.as_f64().filter(|it| value.is_f64() && it.fract() == 0.0 && it.abs() < 9e15) {
        *value = (whole as i64).into();
    }
    let (fits, message) = match schema.get("type").and_then(Value::as_str) {
        _ if schema.get("x-kubernetes-int-or-string").is_some() => {
            (value.is_i64() || value.is_string(), "it must be a whole number or a string; quote it")
        }
        Some("string") if value.is_boolean() => {
            (false, "it must be a string, and YAML reads this as true or false; quote it")
        }
        Some("string") if value.is_number() => (false, "it must be a string; quote it"),
        Some("string") => (value.is_string(), "it must be a string"),
        Some("integer") => (value.is_i64(), "it must be a whole number, with no quotes"),
        Some("number") => (value.is_number(), "it must be a number, with no quotes"),
        Some("boolean") => (value.is_boolean(), "it must be true or false, with no quotes"),
        Some("array") => (value.is_array(), "it must be a list; start each item with '- '"),
        Some("object") => (value.is_object(), "it must be a map of fields"),
        _ => return None,
    };
    (!fits).then_some(message)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keywords(schema: &Value, found: &mut std::collections::BTreeSet<String>) {
        for (key, value) in schema.as_object().unwrap() {
            found.insert(key.clone());
            match key.as_str() {
                "properties" => value.as_object().unwrap().values().for_each(|it| keywords(it, found)),
                "items" | "additionalProperties" => keywords(value, found),
                "pattern" => drop(Regex::new(value.as_str().unwrap()).unwrap()),
                _ => {}
            }
        }
    }

    #[test]
    fn every_keyword_in_the_crds_is_known_here() {
        let mut found = Default::default();
        for crd in tenantry_api::installed::all_crds() {
            keywords(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"], &mut found);
        }
        let source = include_str!("schema.rs");
        let elsewhere = ["description", "nullable", "x-kubernetes-list-type", "x-kubernetes-validations"];
        found.retain(|keyword| !elsewhere.contains(&keyword.as_str()) && !source.contains(&format!("\"{keyword}\"")));
        assert!(found.is_empty(), "{found:?}");
    }
}
