//! What the API server takes, and what it refuses with a remedy.

use tenantry_e2e::{
    Story, Value, json,
    manifests::{pool, spec, undecodable_side_cars},
};

#[test]
fn typos_and_layouts_that_cannot_work_are_refused() {
    let story = Story::begin();
    let mut misspelt = pool("p", 4, 1);
    misspelt["resources"] = json!({"request": {"cpu": 1}});
    for (more, expected) in [
        (json!({"requestAutocert": true}), "requestAutocert"),
        (json!({"pools": [misspelt]}), "request"),
        (json!({"restartPolicy": "manual"}), "\"Manual\""),
        (json!({"liveness": {"httpGet": {"port": 4_000_000_000_u32}}}), "less than or equal to"),
        (json!({"pools": []}), "needs at least one pool"),
        (json!({"pools": [pool("p", 17, 1)]}), "no erasure set fits"),
        (json!({"pools": [pool("p", 1, 1), pool("q", 4, 1)]}), "two drives or more"),
        (json!({"pools": [pool("Pool_0", 4, 1)]}), "use only a-z"),
        (json!({"pools": [pool(&"p".repeat(48), 4, 1)]}), "shorten either name"),
    ] {
        let refusal = story.try_declare(spec(4, 1, more)).unwrap_err();
        assert!(refusal.contains(expected), "{refusal}");
    }
}

#[test]
fn edits_that_would_lose_data_are_refused() {
    let story = Story::begin();
    story.declare(spec(4, 1, json!({"hibernate": true})));
    type Edit = fn(&mut Value);
    let edits: [(Edit, &str); 7] = [
        (|spec| spec["pools"][0]["servers"] = 8.into(), "restore it and add a new pool"),
        (|spec| spec["pools"][0]["volumesPerServer"] = 2.into(), "restore it and add a new pool"),
        (|spec| spec["pools"][0]["volumeClaimTemplate"]["metadata"] = json!({}), "new, empty volumes"),
        (|spec| spec["pools"][0]["selectorLabels"] = json!({"a": "b"}), "selector is fixed"),
        (|spec| spec["pools"][0]["decommission"] = true.into(), "somewhere to go"),
        (|spec| spec["mountPath"] = "/data".into(), "mountPath cannot change"),
        (|spec| spec["subPath"] = "data".into(), "subPath cannot change"),
    ];
    for (edit, expected) in edits {
        let refusal = story.try_edit(edit).unwrap_err();
        assert!(refusal.contains(expected), "{refusal}");
    }
    story.edit(|spec| (spec["mountPath"], spec["subPath"]) = ("/export".into(), "".into()));
}

#[test]
fn an_untidy_manifest_runs() {
    let mut untidy = pool("pool-0", 1, 1);
    untidy["volumeClaimTemplate"]["metadata"] = json!({});
    untidy["volumeClaimTemplate"]["kind"] = "persistentvolumeclaims".into();
    untidy["volumeClaimTemplate"]["status"] = json!({});
    untidy["affinity"] = json!({"nodeAffinity": {}, "podAffinity": {}, "podAntiAffinity": {}});
    untidy["resources"] = json!({"limits": {"cpu": 1}, "requests": {"cpu": "0.01"}});
    let more = json!({
        "pools": [untidy], "imagePullSecret": {}, "priorityClassName": "", "serviceAccountName": "", "subPath": "",
        "certConfig": {}, "externalCertSecret": [], "features": {"bucketDNS": false, "domains": {}},
        "env": [{"name": "TZ", "value": "UTC"}, {"name": "TZ", "value": "CET"}, {"name": "EMPTY"}],
    });
    let story = Story::running(spec(1, 1, more));
    assert_eq!(story.names("PersistentVolumeClaim"), ["0-acme-pool-0-0"]);
    assert!(story.kubectl("explain tenant.spec.pools.servers").contains("Immutable"));
}

#[test]
fn a_tenant_that_cannot_be_served_is_left_untouched_and_says_why() {
    let story = Story::begin();
    story.declare(spec(1, 1, json!({"kes": {"kesSecret": {}}})));
    story.says("Stalled", "InvalidSpec", "spec.kes.kesSecret.name");

    let broken = story.named("broken");
    broken.declare(spec(1, 1, json!({"sideCars": undecodable_side_cars()})));
    broken.says("Stalled", "Undecodable", "offset");
    // A spec with a mistake can be pruned like any other, so it has its record.
    let made = [story.names("Secret"), story.names("Service"), story.names("StatefulSet")].concat();
    assert_eq!(made, ["acme-spec-record"]);

    broken.edit(|spec| spec["sideCars"] = Value::Null);
    broken.ready();
}
