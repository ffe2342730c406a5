//! Compatibility with the CRDs and examples of MinIO's own operator, which are read from `TENANTRY_UPSTREAM`.

use tenantry_e2e::{Story, Value, json, manifests, required_upstream};

/// Installing our CRDs over upstream's must prune nothing, and make no stored object invalid.
#[test]
#[ignore = "needs TENANTRY_UPSTREAM"]
fn the_crds_hold_everything_that_upstreams_do() {
    fn compare(path: &str, theirs: &Value, ours: &Value, faults: &mut Vec<String>) {
        if ours.is_null() || (theirs["type"] != ours["type"] && ours["x-kubernetes-int-or-string"] != true) {
            return faults.push(format!("{path}: {} against our {}", theirs["type"], ours["type"]));
        }
        for field in ours["required"].as_array().into_iter().flatten() {
            if !theirs["required"].as_array().is_some_and(|required| required.contains(field)) {
                faults.push(format!("{path}: only we require {field}"));
            }
        }
        for (name, property) in theirs["properties"].as_object().into_iter().flatten() {
            compare(&format!("{path}.{name}"), property, &ours["properties"][name], faults);
        }
        for key in ["items", "additionalProperties"].into_iter().filter(|key| theirs[key].is_object()) {
            compare(&format!("{path}[]"), &theirs[key], &ours[key], faults);
        }
    }
    let crds = required_upstream("crds");
    let mut faults = Vec::new();
    for ours in [tenantry_api::crd::tenant(), tenantry_api::binding::crd()] {
        let (plural, group) = ours["metadata"]["name"].as_str().unwrap().split_once('.').unwrap();
        let theirs = manifests::read(crds.join(format!("{group}_{plural}.yaml"))).remove(0);
        for version in theirs["spec"]["versions"].as_array().unwrap() {
            let same =
                ours["spec"]["versions"].as_array().unwrap().iter().find(|it| it["name"] == version["name"]).unwrap();
            let schema = |version: &Value| version["schema"]["openAPIV3Schema"].clone();
            compare(&format!("{plural}/{}", version["name"]), &schema(version), &schema(same), &mut faults);
        }
    }
    assert_eq!(faults, [""; 0]);
}

#[test]
#[ignore = "needs TENANTRY_UPSTREAM"]
fn upstreams_base_example_becomes_ready() {
    let base = required_upstream("examples/base");
    let story = Story::begin().named("myminio");
    for file in ["tenant-config.yaml", "storage-user.yaml", "tenant.yaml"] {
        story.apply_all(manifests::read(base.join(file)));
    }
    story.ready();
    story.synced();
    assert_eq!(story.status()["drivesOnline"], 16);
}

/// All but `base` are merge patches on it.
#[test]
#[ignore = "needs TENANTRY_UPSTREAM"]
fn each_of_upstreams_examples_is_accepted_unless_upstream_removed_its_fields() {
    fn merge(object: &mut Value, patch: &Value) {
        let Some(fields) = patch.as_object() else { return object.clone_from(patch) };
        if !object.is_object() {
            *object = json!({});
        }
        fields.iter().for_each(|(key, patch)| merge(&mut object[key], patch));
        object.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    }
    let examples = required_upstream("examples");
    let story = Story::begin();
    let try_out = |mut object: Value| {
        object["metadata"]["namespace"] = story.namespace.clone().into();
        story.try_kubectl(&["create", "--dry-run=server", "--filename", "-"], object.to_string().as_bytes())
    };
    let (mut accepted, mut refused) = (0, Vec::new());
    let files = std::fs::read_dir(&examples).unwrap().map(|entry| entry.unwrap().path().join("tenant.yaml"));
    for file in files.filter(|file| file.exists()) {
        let mut tenant = manifests::read(examples.join("base/tenant.yaml")).remove(0);
        merge(&mut tenant, &manifests::read(&file)[0]);
        match try_out(tenant.clone()) {
            Ok(_) => {
                tenantry_api::validate::validate(&serde_json::from_value(tenant).unwrap()).unwrap();
                accepted += 1;
            }
            Err(refusal) => refused.push(refusal),
        }
    }
    let removed = r#"unknown field "spec.log", unknown field "spec.prometheus""#;
    assert!(accepted >= 10 && matches!(&refused[..], [only] if only.contains(removed)), "{accepted}, {refused:?}");
    try_out(manifests::read(examples.join("sts-example/sts-app/policy-binding.yaml")).remove(0)).unwrap();
}
