//! Remote tiers and bucket replication. `crates/iam/tests` holds the many cases that need no cluster.

use tenantry_e2e::{
    Story, Value, json,
    manifests::{self, example},
    operator, wait,
};

/// `examples/sites.yaml`, with one server each. `dr` has a CA of its own, which `acme` does not trust yet.
fn two_sites() -> (Story, Story) {
    let acme = Story::begin();
    let text = json!(example("sites.yaml")).to_string().replace(".sites.svc", &format!(".{}.svc", acme.namespace));
    let mut objects: Vec<Value> = serde_json::from_str(&text).unwrap();
    for spec in objects.iter_mut().filter_map(|object| object.get_mut("spec")) {
        spec["pools"][0]["servers"] = 1.into();
        spec["iam"] = json!({"syncInterval": "2s"});
        // The scanner counts a tier's objects, and sends what could not be sent before.
        spec["env"] = json!([{"name": "MINIO_SCANNER_SPEED", "value": "fastest"}]);
    }
    objects[1]["spec"]["buckets"][0]["lifecycle"][0]["transition"]["days"] = 0.into();
    objects[2]["spec"]["certConfig"] = json!({"issuer": "Internal"});
    acme.apply_all(objects);
    let dr = acme.named("dr");
    (acme, dr)
}

fn write(story: &Story, object: &str) {
    story.root().sh(&format!("echo hello >/tmp/hello; mc -q cp /tmp/hello s3/{object}"));
}

/// A listing, unlike a read, is never passed on to the other site.
#[track_caller]
fn await_shared(story: &Story, expected: &[&str]) {
    let root = story.root();
    wait(&format!("{} to have {expected:?}", story.name), || {
        root.try_sh("mc find s3/shared").is_ok_and(|found| {
            found.lines().filter_map(|line| line.strip_prefix("s3/shared/")).eq(expected.iter().copied())
        })
    });
}

#[test]
fn two_tenants_tier_and_replicate_to_each_other_over_tls_and_settle() {
    let (acme, dr) = two_sites();
    acme.says("IAMSynced", "TargetUnreachable", "externalCaCertSecret");
    dr.synced();
    let before = acme.processes();
    acme.put_secret("dr-ca", &[("ca.crt", dr.get("ConfigMap", "dr-ca")["data"]["ca.crt"].as_str().unwrap())]);
    acme.edit(|spec| spec["externalCaCertSecret"] = json!([{"name": "dr-ca"}]));
    acme.restarted(&before);
    acme.synced();
    dr.ready();

    write(&acme, "logs/old");
    let tier = || acme.status()["iam"]["tierUsage"][0].take();
    wait("the tier's usage", || {
        tier() == json!({"name": "COLD", "type": "minio", "bytes": 6, "versions": 1, "reachable": true})
    });
    assert_eq!(dr.root().sh("mc ls --recursive s3/cold/acme/").lines().count(), 1);
    assert_eq!(acme.root().sh("mc cat s3/logs/old"), "hello\n");

    write(&acme, "shared/from-acme");
    write(&dr, "shared/from-dr");
    [&acme, &dr].iter().for_each(|site| await_shared(site, &["from-acme", "from-dr"]));

    dr.edit(|spec| spec["hibernate"] = true.into());
    wait("dr to stop", || dr.pods().is_empty());
    write(&acme, "shared/meanwhile");
    let rule = |site: &Story| site.status()["iam"]["replicationRules"][0].take();
    wait("the outage to show", || {
        let rule = rule(&acme);
        rule["reachable"] == false && rule["backlog"] == 1 && rule["failures"] == 1 && tier()["reachable"] == false
    });
    assert!(acme.is("IAMSynced") && acme.count_events("TargetUnreachable") >= 2);
    assert_alerts_have_their_series(&acme);

    dr.edit(|spec| spec["hibernate"] = false.into());
    dr.ready();
    await_shared(&dr, &["from-acme", "from-dr", "meanwhile"]);
    for site in [&acme, &dr] {
        site.synced();
        wait("the backlog to clear", || rule(site)["backlog"] == 0 && rule(site)["reachable"] != false);
    }
    wait("the tier to be back", || tier()["reachable"] == true);

    let state = || [&acme, &dr].map(|site| (site.status()["iam"].take(), site.count_events("DriftRepaired")));
    let settled = state();
    assert_eq!([settled[0].1, settled[1].1], [0, 0]);
    tenantry_e2e::holds_for(10, "both are settled", || state() == settled);
    for site in [&acme, &dr] {
        assert_eq!(site.root().sh("mc ls --versions s3/shared").lines().count(), 3, "no copy was sent back");
    }
    let public = acme.kubectl("get tenants,events --output json") + &operator::log_about(&acme.namespace);
    for key in ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"] {
        assert!(["to-dr", "to-acme"].iter().all(|secret| !public.contains(&acme.secret(secret)[key])));
    }
}

fn assert_alerts_have_their_series(story: &Story) {
    let rules = manifests::read(concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/monitoring/alerts.yaml")).remove(0);
    let group = rules["spec"]["groups"].as_array().unwrap().iter().find(|group| group["name"] == "tenantry-sites");
    let alerts = group.unwrap()["rules"].as_array().unwrap();
    let words = alerts.iter().flat_map(|alert| alert["expr"].as_str().unwrap().split(['(', ')', ' ']));
    for metric in words.filter(|word| word.starts_with("tenantry_")) {
        let is_it = |line: &str| line.starts_with(&format!("{metric}{{")) && line.contains(&story.namespace);
        wait(metric, || operator::fetch("/metrics").lines().any(is_it));
    }
}
