//! The CustomResourceDefinition, generated from the Rust types.

use kube::Resource;
use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Map, Value, json};

use crate::{Tenant, names, quantity};

/// The Tenant CRD.
pub fn tenant() -> Value {
    let condition = |kind: &str| format!(".status.conditions[?(@.type==\"{kind}\")].status");
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": format!("{}.{}", Tenant::plural(&()), Tenant::group(&())),
            "labels": {"app.kubernetes.io/name": names::OPERATOR},
        },
        "spec": {
            "group": Tenant::group(&()),
            "scope": "Namespaced",
            "names": {
                "kind": Tenant::kind(&()),
                "listKind": "TenantList",
                "plural": Tenant::plural(&()),
                "singular": "tenant",
                "shortNames": ["tenant"],
            },
            "versions": [{
                "name": Tenant::version(&()),
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": [
                    {"name": "Ready", "type": "string", "jsonPath": condition("Ready")},
                    {"name": "Health", "type": "string", "jsonPath": ".status.healthStatus"},
                    {"name": "Servers", "type": "string", "jsonPath": ".status.servers"},
                    {"name": "IAM", "type": "string", "jsonPath": condition("IAMSynced")},
                    {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
                    {"name": "State", "type": "string", "jsonPath": ".status.currentState", "priority": 1},
                ],
                "schema": {"openAPIV3Schema": schema::<Tenant>()},
            }],
        },
    })
}

pub(crate) fn schema<T: JsonSchema>() -> Value {
    let generator = SchemaSettings::draft2020_12().into_generator();
    let root = generator.into_root_schema_for::<T>().to_value();
    let definitions = root.get("$defs").cloned().unwrap_or_default();
    Structural { definitions }.convert(&root, false)
}

/// Turns JSON Schema into the structural form that a CRD needs: no references, no nulls, no defaults.
///
/// kube's own transforms run after references are inlined, when Kubernetes' types can no longer be told from ours,
/// and their descriptions alone would make the CRD too large for `kubectl apply`.
struct Structural {
    definitions: Value,
}

impl Structural {
    fn convert(&self, schema: &Value, embedded: bool) -> Value {
        let Some(schema) = schema.as_object() else {
            return json!({"x-kubernetes-preserve-unknown-fields": true});
        };
        let mut out = self.referent(schema, embedded);
        for (key, value) in schema {
            let value = match (key.as_str(), value) {
                ("$ref" | "$defs" | "$schema" | "title" | "default" | "anyOf" | "oneOf", _) => continue,
                ("description", _) if embedded => continue,
                ("description", Value::String(text)) => describe(text, &out).into(),
                ("format", Value::String(format)) if format.starts_with("uint") => continue,
                ("type", Value::Array(types)) => types.iter().find(|kind| *kind != "null").cloned().unwrap_or_default(),
                ("enum", Value::Array(values)) => values.iter().filter(|value| !value.is_null()).cloned().collect(),
                ("items" | "additionalProperties", Value::Object(_)) => self.convert(value, embedded),
                ("properties", Value::Object(properties)) => {
                    properties.iter().map(|(name, property)| (name.clone(), self.convert(property, embedded))).collect()
                }
                _ => value.clone(),
            };
            out.insert(key.clone(), value);
        }
        if out.get("type").is_some_and(|kind| kind == "integer") {
            bound(&mut out, schema.get("format").and_then(Value::as_str).unwrap_or_default());
        }
        out.into()
    }

    /// What a schema takes from elsewhere: a reference, the non-null side of an option, or an enum's variants.
    fn referent(&self, schema: &Map<String, Value>, embedded: bool) -> Map<String, Value> {
        let list = |key: &str| schema.get(key).and_then(Value::as_array);
        let converted = if let Some(path) = schema.get("$ref").and_then(Value::as_str) {
            self.definition(path.trim_start_matches("#/$defs/"), embedded)
        } else if let Some(options) = list("anyOf") {
            let is_null = |option: &&Value| option.get("type").is_some_and(|kind| kind == "null");
            options.iter().find(|option| !is_null(option)).map(|some| self.convert(some, embedded)).unwrap_or_default()
        } else {
            list("oneOf").map(|variants| choice(variants)).unwrap_or_default()
        };
        converted.as_object().cloned().unwrap_or_default()
    }

    fn definition(&self, name: &str, embedded: bool) -> Value {
        let definition = self.definitions.get(name).unwrap_or(&Value::Null);
        let mut schema = self.convert(definition, embedded || name.starts_with("io.k8s."));
        let kubernetes_type = name.strip_prefix("io.k8s.").and_then(|name| name.rsplit('.').next());
        if let (Some(kind), Some(schema)) = (kubernetes_type, schema.as_object_mut()) {
            if kind == "Quantity" {
                schema.insert("pattern".into(), quantity::PATTERN.into());
                bound(schema, "int64");
            } else if kind == "IntOrString" {
                bound(schema, "int32");
            }
            // Kubernetes defaults these names to "", and manifests rely on it, as in `secretRef: {}`.
            let name_is_optional =
                ["LocalObjectReference", "KeySelector", "EnvSource", "Projection", "ConfigMapVolumeSource"];
            if name_is_optional.iter().any(|suffix| kind.ends_with(suffix))
                && let Some(Value::Array(required)) = schema.get_mut("required")
            {
                required.retain(|field| field != "name");
                if required.is_empty() {
                    schema.remove("required");
                }
            }
        }
        schema
    }
}

/// The API server holds a bound as a float, and `i64::MAX` rounds to one that overflows when it is compared.
const LARGEST: i64 = 9_000_000_000_000_000_000;

/// Limits an integer to what its Rust type holds, where nothing limits it more.
fn bound(schema: &mut Map<String, Value>, format: &str) {
    let (least, most) = match format {
        "int32" => (i32::MIN.into(), i32::MAX.into()),
        "uint32" => (0, u32::MAX.into()),
        _ => (-LARGEST, LARGEST),
    };
    schema.entry("minimum").or_insert(least.into());
    schema.entry("maximum").or_insert(most.into());
}

/// An enum whose variants have doc comments, as one string with the variants' meanings in its description.
fn choice(variants: &[Value]) -> Value {
    let mut values = Vec::new();
    let mut meanings = Vec::new();
    for variant in variants {
        values.extend(variant.get("enum").and_then(Value::as_array).into_iter().flatten());
        values.extend(variant.get("const"));
        if let (Some(Value::String(name)), Some(Value::String(text))) =
            (variant.get("const"), variant.get("description"))
        {
            meanings.push(format!("{MEANING}{name}: {}", text.replace('\n', " ")));
        }
    }
    json!({"type": "string", "enum": values, "description": meanings.concat()})
}

const MEANING: &str = "\n- ";

/// A doc comment as one paragraph, followed by the meanings of the enum that it describes, if any.
fn describe(comment: &str, inherited: &Map<String, Value>) -> String {
    let inherited = inherited.get("description").and_then(Value::as_str).unwrap_or_default();
    let meanings = inherited.split_once(MEANING).map(|(_, rest)| format!("{MEANING}{rest}"));
    comment.replace('\n', " ") + &meanings.unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fits_the_annotation_of_a_plain_kubectl_apply() {
        let size = tenant().to_string().len();
        assert!(size < 200 * 1024, "{size} bytes leave too little room under the limit of 256 KiB");
    }

    #[test]
    fn our_fields_are_described_and_kubernetes_own_are_not() {
        let schema = schema::<Tenant>();
        let spec = &schema["properties"]["spec"]["properties"];
        let pool = &spec["pools"]["items"]["properties"];
        let status = &schema["properties"]["status"]["properties"];
        for (name, field) in [spec, pool, status].into_iter().flat_map(|fields| fields.as_object().unwrap()) {
            assert!(field["description"].as_str().is_some_and(|text| !text.is_empty()), "{name} has no description");
        }
        assert!(!pool["affinity"]["properties"].to_string().contains("\"description\""));
        assert!(spec["restartPolicy"]["description"].as_str().unwrap().contains("\n- Manual: "));
    }

    #[test]
    fn nothing_is_defaulted_into_a_users_spec() {
        assert!(!schema::<Tenant>().to_string().contains("\"default\":"));
    }

    #[test]
    fn every_integer_is_bounded() {
        let (mut left, mut integers) = (vec![schema::<Tenant>()], 0);
        while let Some(schema) = left.pop() {
            if schema["type"] == "integer" || schema["x-kubernetes-int-or-string"] == true {
                assert!(schema["minimum"].is_number() && schema["maximum"].is_number(), "{schema}");
                integers += 1;
            }
            left.extend(schema.as_object().into_iter().flat_map(|fields| fields.values().cloned()));
        }
        assert!(integers > 200, "{integers}");
    }
}
