//! Today's CRDs must keep and accept whatever those of release 0.1.0 did.

#![allow(clippy::unwrap_used, clippy::indexing_slicing, reason = "tests")]

use std::collections::BTreeSet;

use serde_json::{Value, json};

const RELEASED: &str = include_str!("../fixtures/released-crds.json");

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Whether a new bound on an integer is only the range of the type that always held it.
fn is_range_of_its_type(keyword: &str, released: &Value, bound: &Value) -> bool {
    let is_integer = released["type"] == "integer" || released["x-kubernetes-int-or-string"] == true;
    // The API server holds a bound as a float, so that of an int64 has to stay a little inside its range.
    let (least, most) = if released["format"] == "int64" { (-9e18, 9e18) } else { (i32::MIN.into(), i32::MAX.into()) };
    is_integer
        && match keyword {
            "maximum" => bound.as_f64() >= Some(most),
            "minimum" => bound.as_f64() <= Some(least),
            "format" => bound == "int32" || bound == "int64",
            _ => false,
        }
}

/// Whether a keyword that changed still lets in all that it did. One that is not known here must not change.
fn is_as_wide(keyword: &str, released: &Value, today: &Value) -> bool {
    let (old, new) = (&released[keyword], &today[keyword]);
    match keyword {
        "description" | "properties" => true,
        "items" | "additionalProperties" => old.is_object() && new.is_object(),
        "required" => items(new).all(|field| items(old).any(|it| it == field)),
        "enum" => new.is_null() || (old.is_array() && items(old).all(|value| items(new).any(|it| it == value))),
        "x-kubernetes-validations" => items(new).all(|rule| {
            items(old).any(|it| it["rule"] == rule["rule"] && it["optionalOldSelf"] == rule["optionalOldSelf"])
        }),
        "pattern" => new.is_null(),
        "nullable" => new == true,
        "format" | "maximum" | "minimum" if old.is_null() => is_range_of_its_type(keyword, released, new),
        "maximum" | "maxItems" | "maxLength" | "maxProperties" => {
            new.is_null() || (old.is_number() && new.as_f64() >= old.as_f64())
        }
        "minimum" | "minItems" | "minLength" | "minProperties" => {
            new.is_null() || (old.is_number() && new.as_f64() <= old.as_f64())
        }
        _ => false,
    }
}

fn narrowings(path: &str, released: &Value, today: &Value) -> Vec<String> {
    let Some(keywords) = today.as_object() else { return vec![format!("{path} is gone")] };
    let keywords: BTreeSet<_> = released.as_object().unwrap().keys().chain(keywords.keys()).collect();
    let mut found: Vec<_> = keywords
        .into_iter()
        .filter(|&keyword| released[keyword] != today[keyword] && !is_as_wide(keyword, released, today))
        .map(|keyword| format!("{path}: {keyword} was {}, is {}", released[keyword], today[keyword]))
        .collect();
    for (name, field) in released["properties"].as_object().into_iter().flatten() {
        found.extend(narrowings(&format!("{path}.{name}"), field, &today["properties"][name]));
    }
    for keyword in ["items", "additionalProperties"] {
        if released[keyword].is_object() && today[keyword].is_object() {
            found.extend(narrowings(&format!("{path}[]"), &released[keyword], &today[keyword]));
        }
    }
    found
}

#[test]
fn the_crds_accept_all_that_the_released_ones_did() {
    let released: Value = serde_json::from_str(RELEASED).unwrap();
    let mut found = Vec::new();
    for today in [tenantry_api::crd::tenant(), tenantry_api::binding::crd()] {
        let released =
            &items(&released).find(|it| it["metadata"]["name"] == today["metadata"]["name"]).unwrap()["spec"];
        let today = &today["spec"];
        assert_eq!((&today["names"], &today["scope"]), (&released["names"], &released["scope"]));
        for old in items(&released["versions"]) {
            let path = format!("{}/{}", released["names"]["plural"], old["name"]).replace('"', "");
            let new = items(&today["versions"]).find(|it| it["name"] == old["name"]).unwrap_or(&Value::Null);
            assert_eq!((&new["served"], &new["subresources"]), (&old["served"], &old["subresources"]), "{path}");
            found.extend(narrowings(&path, &old["schema"]["openAPIV3Schema"], &new["schema"]["openAPIV3Schema"]));
        }
    }
    assert!(found.is_empty(), "released manifests would be refused or pruned:\n{}", found.join("\n"));
}

#[test]
fn each_kind_of_narrowing_is_found_and_the_same_change_backwards_is_not() {
    let rule = json!([{"rule": "self > 0"}]);
    for (wide, narrow) in [
        (json!({"properties": {"a": {}}}), json!({"properties": {}})),
        (json!({"required": ["a"]}), json!({"required": ["a", "b"]})),
        (json!({"enum": ["A", "B"]}), json!({"enum": ["A"]})),
        (json!({}), json!({"enum": ["A"]})),
        (json!({}), json!({"pattern": "^a"})),
        (json!({}), json!({"maxItems": 100})),
        (json!({}), json!({"x-kubernetes-validations": rule})),
        (json!({"nullable": true}), json!({})),
        (json!({"items": {"maxLength": 9}}), json!({"items": {"maxLength": 8}})),
        (json!({"additionalProperties": {"minimum": -1}}), json!({"additionalProperties": {"minimum": 0}})),
        (json!({"type": "integer"}), json!({"type": "integer", "maximum": 36500})),
        (json!({"type": "integer"}), json!({"type": "integer", "minimum": 0})),
    ] {
        assert_eq!([narrowings("", &wide, &narrow).len(), narrowings("", &narrow, &wide).len()], [1, 0], "{narrow}");
    }
    let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
    assert_eq!(narrowings(".a", &text, &number), [r#".a: type was "string", is "integer""#]);
}

#[test]
fn an_integer_may_be_bounded_to_the_range_of_its_type() {
    let bounded = |format: &str, minimum: i64, maximum: i64| {
        let released = json!({"type": "integer", "format": format});
        let today = json!({"type": "integer", "format": format, "minimum": minimum, "maximum": maximum});
        narrowings("", &released, &today).len()
    };
    let (low, high) = (i32::MIN.into(), i32::MAX.into());
    assert_eq!([bounded("int32", low, high), bounded("int64", i64::MIN, i64::MAX)], [0, 0]);
    assert_eq!([bounded("int32", low + 1, high - 1), bounded("int64", low, high)], [2, 2]);
}
