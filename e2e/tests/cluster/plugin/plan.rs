//! What `plan` and `render` say is what the operator then does.

use tenantry_e2e::{Story, Value, json, manifests::spec, wait};

use super::{as_reader, manifest, plugin, stored_settings, watched_drive};

fn lines(changes: &Value) -> Vec<String> {
    let line = |it: &Value| format!("{} {} {}", it["action"], it["kind"], it["name"]).replace('"', "");
    changes.as_array().unwrap().iter().map(line).collect()
}

#[test]
fn a_plan_writes_nothing_and_comes_true() {
    let story = Story::begin();
    let reader = as_reader(&story);
    let plan = |input: &str, code| {
        let ran = plugin(&story, &format!("plan -f - --exit-code -o json {reader}"), input).exits(code);
        assert!(!ran.out.contains("hunter2"));
        ran.json()["tenants"][0].take()
    };
    let mut wanted = spec(
        1,
        1,
        json!({
            "requestAutoCert": true,
            "sideCars": watched_drive(&story),
            "buckets": [{"name": "logs"}, {"name": "scratch", "deletionPolicy": "Delete"}],
            "users": [{"name": "app", "generate": true, "policies": ["readonly"]}],
        }),
    );
    let first = plan(&manifest(&wanted), 4);
    assert_eq!(lines(&first["minio"]), ["create User app", "create Bucket logs", "create Bucket scratch"]);
    let rendered = plugin(&story, "render -f -", &manifest(&wanted)).exits(0).out;
    story.try_kubectl(&["create", "--dry-run=server", "--filename", "-"], rendered.as_bytes()).unwrap();
    assert_eq!(story.names("Secret"), [""; 0]);

    story.declare(wanted.clone());
    story.ready();
    story.synced();
    for made in lines(&first["changes"]) {
        let [_, kind, name] = made.split(' ').collect::<Vec<_>>()[..] else { panic!("{made}") };
        assert!(story.names(kind).iter().any(|it| it.starts_with(name.trim_end_matches('*'))), "{made}");
    }
    plan(&manifest(&wanted), 0);

    let (servers, settings) = (story.processes(), stored_settings(&story));
    let with = |field: &str, value: Value| {
        let mut spec = wanted.clone();
        spec[field] = value;
        manifest(&spec)
    };
    let together = plan(&with("env", json!([{"name": "MINIO_SITE_NAME", "value": "hunter2"}])), 4);
    let restart =
        json!({"class": "Together", "pods": ["acme-pool-0-0"], "cause": "MINIO_SITE_NAME", "needsApproval": false});
    assert_eq!(together["restarts"], json!([restart]));
    assert_eq!(plan(&with("logging", json!({"json": true})), 4)["restarts"][0]["class"], "Rolling");
    assert_eq!(plan(&with("subPath", json!("data")), 1)["problems"][0]["reason"], "Immutable");
    assert_eq!(plan(&with("configuration", json!({"name": "absent"})), 1)["problems"][0]["reason"], "SecretNotFound");

    wanted["buckets"] = json!([{"name": "logs", "versioning": "Enabled"}]);
    wanted["groups"] = json!([{"name": "ops", "policies": ["readwrite"]}]);
    wanted["users"][0]["groups"] = json!(["ops"]);
    wanted["services"] = json!({"console": {"enabled": false}});
    wanted["certConfig"] = json!({"duration": "100h"});
    let quiet = plan(&manifest(&wanted), 4);
    assert_eq!(
        lines(&quiet["minio"]),
        ["update Bucket logs", "create Group ops", "update User app", "delete Bucket scratch"]
    );
    assert_eq!(lines(&quiet["changes"]), ["update Secret acme-tls", "delete Service acme-console"]);
    assert_eq!(quiet["restarts"], json!([]));
    let text = plugin(&story, "plan -f -", &manifest(&wanted)).exits(0).out;
    assert!(text.contains("with all its objects") && text.contains("No pod restarts"), "{text}");
    assert_eq!(stored_settings(&story), settings);

    story.declare(wanted.clone());
    story.synced();
    story.ready();
    wait("the new certificate", || {
        story.count_events("CertificateIssued") == 2 && story.find("Secret", "acme-tls-request").is_none()
    });
    assert_ne!(stored_settings(&story), settings);
    assert_eq!(story.processes(), servers);
    plan(&manifest(&wanted), 0);
}

#[test]
fn validate_and_the_api_server_agree() {
    let story = Story::begin();
    for (pointer, value, is_valid) in [
        ("/pools/0/resources", json!({"requests": {"cpu": 1, "memory": "1.5Gi"}}), true),
        ("/pools/0/resources", json!({"requests": {"cpu": 0.5}}), false),
        ("/pools/0/resources", json!({"request": {}}), false),
        ("/pools/0/labels", json!({"a": null}), true),
        ("/pools/0/labels", json!({"a": 1}), false),
        ("/pools/0/servers", json!(4.0), true),
        ("/pools/0/servers", json!(17), false),
        ("/pools/0/tolerations", json!([null]), false),
        ("/image", Value::Null, true),
        ("/imagePullPolicy", json!("always"), false),
        ("/healing", json!({"settle": "2 minutes"}), false),
        ("/policies", json!([{"name": "p", "document": {"Statement": {"Effect": "Deny", "Action": "admin:*"}}}]), true),
    ] {
        let mut spec = spec(4, 1, json!({}));
        let (parent, field) = pointer.rsplit_once('/').unwrap();
        spec.pointer_mut(parent).unwrap()[field] = value;
        let manifest = manifest(&spec);
        let answer = story.try_kubectl(&["apply", "--dry-run=server", "--filename", "-"], manifest.as_bytes());
        assert_eq!(answer.is_ok(), is_valid, "{manifest}: {answer:?}");
        plugin(&story, "validate -f -", &manifest).exits((!is_valid).into());
    }
}
