//! Each directory in `golden/` holds a Tenant, and what the plugin of release 0.1.0 rendered for it.

#![allow(clippy::unwrap_used, clippy::indexing_slicing, reason = "tests")]

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
    process::Command,
};

use serde_json::{Value, json};

const GOLDEN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/golden");
const SETTINGS: &str = "/metadata/annotations/tenantry.dev~1settings";

fn render(tenant: &Path) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kubectl-tenantry"));
    command.args(["render", "--filename"]).arg(tenant).env_clear().env("KUBECONFIG", "/nonexistent");
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}: {}", tenant.display(), String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// By kind and name, with the settings' JSON unpacked.
fn objects(yaml: &str) -> BTreeMap<String, Value> {
    let entry = |mut object: Value| {
        if let Some(settings) = object.pointer_mut(SETTINGS) {
            *settings = serde_json::from_str(settings.as_str().unwrap()).unwrap();
        }
        (format!("{} {}", object["kind"], object["metadata"]["name"]).replace('"', ""), object)
    };
    serde_saphyr::from_multiple(yaml).unwrap().into_iter().map(entry).collect()
}

/// The operator may remember more than it did, in annotations that reach no pod.
fn is_a_note(path: &str) -> bool {
    let Some((_, key)) = path.split_once(": .metadata.annotations.tenantry.dev/") else { return false };
    !key.starts_with("settings.generated.")
}

fn compare(path: &str, released: Option<&Value>, today: Option<&Value>, found: &mut Vec<String>) {
    match (released, today) {
        (Some(Value::Object(released)), Some(Value::Object(today))) => {
            for key in released.keys().chain(today.keys()).collect::<BTreeSet<_>>() {
                compare(&format!("{path}.{key}"), released.get(key), today.get(key), found);
            }
        }
        (Some(Value::Array(released)), Some(Value::Array(today))) => {
            for index in 0..released.len().max(today.len()) {
                compare(&format!("{path}[{index}]"), released.get(index), today.get(index), found);
            }
        }
        (Some(released), Some(today)) if released != today => found.push(format!("{path} was {released}, is {today}")),
        (Some(released), None) => found.push(format!("{path} was {released}, is gone")),
        (None, Some(today)) if !is_a_note(path) => found.push(format!("{path} is new: {today}")),
        _ => {}
    }
}

fn differences(released: &BTreeMap<String, Value>, today: &BTreeMap<String, Value>) -> Vec<String> {
    let mut found = Vec::new();
    for name in released.keys().chain(today.keys()).collect::<BTreeSet<_>>() {
        compare(&format!("{name}: "), released.get(name), today.get(name), &mut found);
    }
    found
}

#[test]
fn every_tenant_renders_as_it_was_released() {
    let cases: BTreeSet<_> = fs::read_dir(GOLDEN).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!cases.is_empty());
    let mut found = Vec::new();
    for case in cases {
        let released = objects(&fs::read_to_string(case.join("rendered.yaml")).unwrap());
        let today = objects(&render(&case.join("tenant.yaml")));
        let name = case.file_name().unwrap().display();
        found.extend(differences(&released, &today).iter().map(|it| format!("{name}: {it}")));
    }
    assert!(found.is_empty(), "the objects of running Tenants would change:\n{}", found.join("\n"));
}

#[test]
fn a_difference_is_told_by_its_path_and_only_new_notes_are_none() {
    let released = objects(include_str!("golden/single-drive/rendered.yaml"));
    let mut today = released.clone();
    let set = today.get_mut("StatefulSet acme-pool-0").unwrap();
    set["metadata"]["annotations"]["tenantry.dev/note"] = json!("a");
    let settings = set.pointer_mut(SETTINGS).unwrap();
    (settings["note"], settings["epoch"], settings["generated"]["MINIO_NEW"]) = (json!("a"), json!(1), json!("on"));
    set["spec"]["template"]["metadata"]["annotations"]["tenantry.dev/note"] = json!("a");
    set["spec"]["template"]["spec"]["containers"][0]["args"].as_array_mut().unwrap().pop();
    let expected = [
        r#".metadata.annotations.tenantry.dev/settings.epoch was 0, is 1"#,
        r#".metadata.annotations.tenantry.dev/settings.generated.MINIO_NEW is new: "on""#,
        r#".spec.template.metadata.annotations.tenantry.dev/note is new: "a""#,
        r#".spec.template.spec.containers[0].args[4] was ":9090", is gone"#,
    ];
    assert_eq!(differences(&released, &today), expected.map(|it| format!("StatefulSet acme-pool-0: {it}")));
}
