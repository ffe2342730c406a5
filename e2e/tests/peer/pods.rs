//! The pods that each operator makes of one Tenant, field by field.

use std::collections::{BTreeMap, BTreeSet};

use tenantry_e2e::{Story, Value, json, wait};

use crate::operators::{Operators, spec, story};

const PAGE: &str = include_str!("../../../docs/migration.md");

/// By name, the fields of the spec and of the pool. No pod finds a node, so none has to work.
fn tenants(story: &Story) -> Vec<(&'static str, Value, Value)> {
    let probe = json!({"httpGet": {"path": "/minio/health/live", "port": 9000}});
    let side_car = story.container("proxy", "sleep 3600", &[("acme-tls", "/certs"), ("spool", "/spool")]);
    let extras = json!({
        "requestAutoCert": true,
        "sideCars": {"containers": [side_car], "volumes": [{"name": "spool", "emptyDir": {}}]},
        "initContainers": [story.container("prepare", "true", &[("data0", "/data")])],
        "additionalVolumes": [{"name": "more", "emptyDir": {}}],
        "additionalVolumeMounts": [{"name": "more", "mountPath": "/more"}],
    });
    let settings = json!({
        "mountPath": "/drives", "subPath": "data", "imagePullPolicy": "Never", "imagePullSecret": {"name": "pull"},
        "liveness": probe, "readiness": probe, "startup": probe, "logging": {"json": true, "quiet": true},
        "lifecycle": {"preStop": {"sleep": {"seconds": 1}}}, "serviceAccountName": "default",
        "env": [{"name": "TZ", "value": "UTC"}], "poolsMetadata": {"labels": {"a": "b"}, "annotations": {"c": "d"}},
    });
    let spread = json!([{"maxSkew": 2, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}]);
    let scheduled = json!({
        "volumesPerServer": 2, "resources": {"limits": {"memory": "1Gi"}}, "tolerations": [{"operator": "Exists"}],
        "topologySpreadConstraints": spread, "labels": {"e": "f"}, "annotations": {"g": "h"},
    });
    let restricted = json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
    vec![
        ("plain", json!({}), json!({})),
        ("extras", extras, json!({})),
        ("settings", settings, scheduled),
        ("sftp", json!({"requestAutoCert": true, "features": {"enableSFTP": true}}), json!({})),
        ("root", json!({}), json!({"securityContext": {"runAsUser": 0, "runAsGroup": 0, "runAsNonRoot": false}})),
        ("user", json!({}), json!({"securityContext": {"runAsUser": 7}})),
        ("assigned", json!({}), json!({"securityContext": restricted, "containerSecurityContext": restricted})),
    ]
}

/// Each value by its path. An item of a list is known by its name, if it has one.
fn flatten(path: &str, value: &Value, fields: &mut BTreeMap<String, Value>) {
    match value {
        Value::Object(object) => object.iter().for_each(|(key, it)| flatten(&format!("{path}.{key}"), it, fields)),
        Value::Array(items) if items.iter().all(|item| item["name"].is_string()) => {
            items.iter().for_each(|item| flatten(&format!("{path}.{}", item["name"].as_str().unwrap()), item, fields));
        }
        _ => drop(fields.insert(path.trim_start_matches('.').into(), value.clone())),
    }
}

/// The fields of each Tenant's pod, as the operator that runs makes it.
fn pods() -> BTreeMap<&'static str, BTreeMap<String, Value>> {
    let declare = |(name, more, pool): (_, _, Value)| {
        let (story, mut spec) = (story(), spec(1, more));
        spec["pools"][0].as_object_mut().unwrap().extend(pool.as_object().unwrap().clone());
        spec["pools"][0]["nodeSelector"] = json!({"example.com/nowhere": "true"});
        story.declare(spec);
        (name, story)
    };
    let read = |(name, story): &(&'static str, Story)| {
        let mut pod = wait(name, || story.find("StatefulSet", "acme-pool-0"))["spec"]["template"].take();
        // A container has the pod's IDs unless it sets its own.
        for field in ["runAsUser", "runAsGroup", "runAsNonRoot"] {
            let inherited = pod["spec"]["securityContext"][field].clone();
            let own = &mut pod["spec"]["containers"][0]["securityContext"][field];
            *own = if own.is_null() { inherited } else { own.take() };
        }
        let mut fields = BTreeMap::new();
        flatten("", &pod["spec"], &mut fields);
        flatten("", &pod["metadata"], &mut fields);
        (*name, fields)
    };
    Vec::from_iter(tenants(&story()).into_iter().map(declare)).iter().map(read).collect()
}

/// The paths in the first column of the manual's table.
fn intended() -> BTreeSet<String> {
    let (_, section) = PAGE.split_once("## How the pods differ").unwrap();
    let rows = section.lines().take_while(|line| !line.starts_with("## ")).filter(|line| line.starts_with("| `"));
    let paths = rows.flat_map(|row| row.split('|').nth(1).unwrap().split('`').skip(1).step_by(2));
    paths.map(|path| path.replace("<tenant>", "acme")).collect()
}

/// A listed field covers itself and what is inside it, and a prefix that ends in `/` covers the keys that have it.
fn covers(listed: &str, path: &str) -> bool {
    path.strip_prefix(listed).is_some_and(|rest| rest.is_empty() || rest.starts_with('.') || listed.ends_with('/'))
}

#[test]
#[ignore = "needs PEER"]
fn every_difference_between_the_pods_is_in_the_manual_and_no_other() {
    let ours = pods();
    let theirs = {
        let _operators = Operators::theirs();
        pods()
    };
    let (intended, mut found, mut unlisted) = (intended(), BTreeSet::new(), Vec::new());
    for (name, ours) in &ours {
        for path in ours.keys().chain(theirs[name].keys()).collect::<BTreeSet<_>>() {
            let (ours, theirs) = (ours.get(path), theirs[name].get(path));
            let is_confinement =
                path.trim_start_matches("containers.minio.").starts_with("securityContext") && *name == "root";
            match intended.iter().find(|listed| covers(listed, path)).filter(|_| !is_confinement) {
                _ if ours == theirs => {}
                Some(listed) => drop(found.insert(listed.clone())),
                None => unlisted.push(format!("{name}: {path} is {}, and theirs {}", json!(ours), json!(theirs))),
            }
        }
    }
    assert!(unlisted.is_empty(), "{}", unlisted.join("\n"));
    assert_eq!(found, intended);
}
