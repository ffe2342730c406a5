//! Whether a live object still is what was applied, so that a settled Tenant causes no write.

use serde_json::{Value, json};
use tenantry_api::quantity;

use crate::{json::is_empty, kinds::Kind};

/// The fields that hold quantities. Elsewhere `1.10` is not `1.1`.
const QUANTITIES: [&str; 4] = ["divisor", "limits", "requests", "sizeLimit"];

/// Whether `live` has everything in `wanted`. The API server adds defaults, drops zero values and rewrites quantities.
pub fn contains(live: &Value, wanted: &Value) -> bool {
    contains_as(live, wanted, false)
}

/// [`contains`], for the values at a path with dots between its fields.
pub fn contains_at(path: &str, live: &Value, wanted: &Value) -> bool {
    contains_as(live, wanted, path.split('.').any(|field| QUANTITIES.contains(&field)))
}

fn contains_as(live: &Value, wanted: &Value, quantities: bool) -> bool {
    match (live, wanted) {
        (Value::Object(live), Value::Object(wanted)) => wanted.iter().all(|(key, wanted)| {
            contains_as(live.get(key).unwrap_or(&Value::Null), wanted, quantities || QUANTITIES.contains(&key.as_str()))
        }),
        (Value::Array(live), Value::Array(wanted)) => wanted
            .iter()
            .enumerate()
            .all(|(index, wanted)| live.get(index).into_iter().chain(live).any(|live| contains(live, wanted))),
        (Value::String(live), Value::String(wanted)) => {
            live == wanted
                || wanted.is_empty()
                || (quantities && (quantity::same(live, wanted) || quantity::is_rounded(live, wanted)))
        }
        (Value::Null, Value::Object(wanted)) => wanted.values().all(|wanted| contains(&Value::Null, wanted)),
        (Value::Null, _) => is_empty(wanted) || *wanted == false || *wanted == 0,
        _ => live == wanted || wanted.is_null(),
    }
}

/// A JSON patch that undoes what someone added by hand. An apply would leave that, since another manager owns it.
pub fn repairs(kind: Kind, live: &Value, wanted: &Value) -> Vec<Value> {
    let both = |pointer: &str| live.pointer(pointer).zip(wanted.pointer(pointer));
    let mut patch = Vec::new();
    match kind {
        Kind::STATEFUL_SET => {
            patch.extend(restored("/spec/updateStrategy", both("/spec/updateStrategy")));
            if let Some((live, wanted)) = both("/spec/template/spec") {
                remove_additions("/spec/template/spec", live, wanted, &mut patch);
            }
        }
        Kind::SERVICE => {
            patch.extend(restored("/spec/selector", both("/spec/selector")));
            patch.extend(both("/spec/ports").and_then(|(live, wanted)| restored_ports(live, wanted)));
        }
        _ => {}
    }
    patch
}

fn restored(path: &str, values: Option<(&Value, &Value)>) -> Option<Value> {
    values
        .filter(|(live, wanted)| live != wanted)
        .map(|(_, wanted)| json!({"op": "replace", "path": path, "value": wanted}))
}

/// Ports are keyed by number, so applying ours beside an edited one would give two of one name. The node port stays.
fn restored_ports(live: &Value, wanted: &Value) -> Option<Value> {
    let (live, mut wanted) = (live.as_array()?, wanted.as_array()?.clone());
    if live.iter().map(|it| it.get("port")).eq(wanted.iter().map(|it| it.get("port"))) {
        return None;
    }
    let is_alone = wanted.len() == 1;
    for port in &mut wanted {
        let before = live.iter().find(|it| it.get("name") == port.get("name")).or(live.first().filter(|_| is_alone));
        if let Some(node_port) = before.and_then(|it| it.get("nodePort")) {
            port.as_object_mut()?.entry("nodePort").or_insert_with(|| node_port.clone());
        }
    }
    Some(json!({"op": "replace", "path": "/spec/ports", "value": wanted}))
}

/// Kubernetes adds none of these to a pod's spec by default, and no list either.
const NEVER_DEFAULTED: [&str; 7] =
    ["affinity", "limits", "livenessProbe", "nodeSelector", "postStart", "requests", "startupProbe"];

fn remove_additions(path: &str, live: &Value, wanted: &Value, patch: &mut Vec<Value>) {
    let remove = |path: String| json!({"op": "remove", "path": path});
    match (live, wanted) {
        (Value::Object(live), Value::Object(wanted)) => {
            for (key, live) in live {
                let path = format!("{path}/{}", key.replace('~', "~0").replace('/', "~1"));
                match wanted.get(key) {
                    Some(wanted) => remove_additions(&path, live, wanted, patch),
                    None if live.is_array() || NEVER_DEFAULTED.contains(&key.as_str()) => patch.push(remove(path)),
                    None => {}
                }
            }
        }
        // Items are removed from the end, so that a removal does not shift the indexes of the later ones.
        (Value::Array(live), Value::Array(wanted)) => {
            for (index, live) in live.iter().enumerate().rev() {
                let identity = |item: &'_ Value| (item.get("name").cloned(), item.get("mountPath").cloned());
                match wanted.iter().find(|wanted| identity(wanted) == identity(live)) {
                    _ if live.get("name").is_none() && index < wanted.len() => {}
                    Some(wanted) if live.get("name").is_some() => {
                        remove_additions(&format!("{path}/{index}"), live, wanted, patch)
                    }
                    _ => patch.push(remove(format!("{path}/{index}"))),
                }
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_api_server_rewrites_is_no_drift() {
        let wanted = json!({"limits": {"cpu": "1000m"}, "readOnly": false, "value": "", "tolerations": [], "ports": [{"port": 1}]});
        assert!(contains(
            &json!({"limits": {"cpu": "1"}, "ports": [{"port": 1, "protocol": "TCP"}], "extra": 1}),
            &wanted
        ));
        assert!(!contains(&json!({"limits": {"cpu": "2"}, "ports": [{"port": 1}]}), &wanted));
        assert!(!contains(&json!({"limits": {"cpu": "1"}, "ports": []}), &wanted));
        assert!(!contains(&json!({"limits": {"cpu": "1"}, "ports": [{"port": 1}], "readOnly": true}), &wanted));
    }

    #[test]
    fn text_that_only_looks_like_a_quantity_is_compared_as_text() {
        assert!(!contains(&json!({"labels": {"version": "1.1"}}), &json!({"labels": {"version": "1.10"}})));
        assert!(contains_at("resources.limits.cpu", &json!("1"), &json!("1000m")));
        assert!(contains_at("resources.requests.cpu", &json!("63m"), &json!("0.0625")));
        assert!(contains(&json!({"emptyDir": {"sizeLimit": "1k"}}), &json!({"emptyDir": {"sizeLimit": "1000"}})));
    }

    #[test]
    fn additions_to_a_pod_template_are_removed_and_defaults_are_not() {
        let set = |pod: Value| json!({"spec": {"template": {"spec": pod}}});
        let wanted = set(json!({"containers": [{"name": "minio", "args": ["a"], "env": [{"name": "A"}]}]}));
        let live = set(json!({"dnsPolicy": "ClusterFirst", "containers": [
            {"name": "debug"},
            {"name": "minio", "args": ["a", "b"], "command": ["sh"], "env": [{"name": "MINIO_X"}, {"name": "A"}]},
        ]}));
        let paths: Vec<_> = repairs(Kind::STATEFUL_SET, &live, &wanted).iter().map(|op| op["path"].clone()).collect();
        let expected =
            ["1/args/1", "1/command", "1/env/0", "0"].map(|end| format!("/spec/template/spec/containers/{end}"));
        assert_eq!(paths, expected);
        assert!(repairs(Kind::STATEFUL_SET, &wanted, &wanted).is_empty());
    }

    #[test]
    fn an_edited_port_is_restored_with_its_node_port() {
        let service = |port: Value| json!({"spec": {"ports": [port]}});
        let wanted = service(json!({"port": 443}));
        assert!(repairs(Kind::SERVICE, &service(json!({"port": 443, "nodePort": 30001})), &wanted).is_empty());
        let patch = repairs(Kind::SERVICE, &service(json!({"port": 8443, "nodePort": 30001})), &wanted);
        assert_eq!(patch[0]["value"], json!([{"port": 443, "nodePort": 30001}]));
    }
}
