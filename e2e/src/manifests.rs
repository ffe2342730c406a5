//! The smallest specs that run, for tests to add to.

use serde_json::{Value, json};

use crate::images;

pub fn pool(name: &str, servers: u32, drives: u32) -> Value {
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    json!({
        "name": name,
        "servers": servers,
        "volumesPerServer": drives,
        "volumeClaimTemplate": {"metadata": {"name": "data"}, "spec": claim},
    })
}

/// One pool, `pool-0`, with TLS off and generated root credentials. `more` overrides fields of the spec.
pub fn spec(servers: u32, drives: u32, more: Value) -> Value {
    let mut spec =
        json!({"image": images::minio(), "requestAutoCert": false, "pools": [pool("pool-0", servers, drives)]});
    spec.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    spec
}

/// Side cars that the API server stores and the operator cannot decode, because a time in them has the offset +99:00.
pub fn undecodable_side_cars() -> Value {
    let condition = json!({"type": "Resizing", "status": "True", "lastProbeTime": "2020-01-01T00:00:00+99:00"});
    json!({"volumeClaimTemplates": [{"status": {"conditions": [condition]}}]})
}

/// The objects in a YAML file, with the server image replaced by one that the cluster has.
pub fn read(path: impl AsRef<std::path::Path>) -> Vec<Value> {
    let mut objects: Vec<Value> = serde_saphyr::from_multiple(&std::fs::read_to_string(path).unwrap()).unwrap();
    for tenant in objects.iter_mut().filter(|object| object["kind"] == "Tenant") {
        tenant["spec"]["image"] = images::minio().into();
    }
    objects
}

/// The objects in a file under `examples/`.
pub fn example(name: &str) -> Vec<Value> {
    read(format!("{}/../examples/{name}", env!("CARGO_MANIFEST_DIR")))
}
