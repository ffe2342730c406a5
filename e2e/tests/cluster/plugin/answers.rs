//! An administrator asks what the buckets hold and who can reach them, and makes a report that is safe to share.

use std::{collections::BTreeMap, fs::File, io::read_to_string, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use tenantry_e2e::{Story, Value, json, manifests::spec, wait};

use super::plugin;

const BY_HAND: &str = "
mc mb s3/by-hand
mc admin user add s3 bob hunter2-by-hand
mc admin policy attach s3 readonly --user bob
";
const LITERAL: &str = "hunter2-literal";

fn unpack(path: &Path) -> BTreeMap<String, String> {
    let mut archive = zip::ZipArchive::new(File::open(path).unwrap()).unwrap();
    let count = archive.len();
    let file = |index| {
        let file = archive.by_index(index).unwrap();
        (String::from_utf8_lossy(file.name_raw()).into_owned(), read_to_string(file).unwrap())
    };
    (0..count).map(file).collect()
}

fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    list.as_array().unwrap().iter().find(|it| it["name"] == name).unwrap_or(&Value::Null)
}

#[test]
fn the_plugin_tells_usage_and_access_and_writes_a_report_with_no_credential() {
    let story = Story::begin();
    let declared = json!({
        "env": [{"name": "MINIO_SCANNER_SPEED", "value": "fastest"}, {"name": "SOME_SETTING", "value": LITERAL}],
        "iam": {"syncInterval": "10s"},
        "selfService": story.self_service(json!({})),
        "buckets": [{"name": "docs"}],
        "policies": [{"name": "public", "buckets": [{"name": "docs", "prefix": "public/", "access": "Read"}]}],
        "users": [{"name": "app", "generate": true, "policies": ["public"]}],
    });
    story.declare(spec(1, 1, declared));
    story.ready();
    story.synced();
    let team = story.team();
    let (claimed, claim) = (team.bound("logs", json!({"secretName": "s3"})), format!("{}/logs", team.namespace));
    let application = json!({"namespace": "shop", "serviceaccount": "billing"});
    let binding = json!({"application": application, "policies": ["readwrite"]});
    story.apply(json!({"kind": "PolicyBinding", "metadata": {"name": "billing"}, "spec": binding}));
    let root = story.root();
    root.sh(BY_HAND);
    assert!(root.can_store("docs") && root.can_store(&claimed));

    // The quotas come after the uploads, which they would refuse.
    story.edit(|spec| spec["buckets"][0]["quota"] = json!("5"));
    team.edit_object("BucketClaim", "logs", |claim| claim["spec"]["quota"] = json!("5"));
    wait("the Tenant to warn of both buckets", || {
        let warnings = story.status()["iam"]["warnings"].take();
        warnings.is_array() && ["docs", &claimed].iter().all(|name| named(&warnings, name)["reason"] == "QuotaExceeded")
    });
    story.synced();
    team.kubectl("wait bucketclaim/logs --for condition=QuotaExceeded --timeout 300s");
    assert_eq!(team.reason("BucketClaim", "logs").as_deref(), Some("Ready"));

    let buckets = plugin(&story, "usage -o json", "").exits(0).json()["buckets"].take();
    let (docs, owner) = (named(&buckets, "docs"), |name| &named(&buckets, name)["owner"]);
    assert_eq!(json!([docs["bytes"], docs["objects"], docs["quota"], docs["quotaExceeded"]]), json!([6, 1, 5, true]));
    assert_eq!(
        [&owner("docs")["kind"], &owner("by-hand")["kind"], &owner(&claimed)["name"]],
        ["Tenant", "None", "logs"]
    );

    let readers = plugin(&story, "who-can read docs", "").exits(0).out;
    let line = |name: &str| readers.lines().find(|line| line.contains(&format!(" {name} "))).unwrap_or_default();
    assert!(line("secret/app").contains("download, list only under prefix public/"));
    assert!(line("bob").contains("made by hand") && line("billing").starts_with("PolicyBinding"));
    assert!(line(&claim).is_empty() && readers.contains("OpenID"));
    let writers =
        plugin(&story, &format!("who-can write {claimed} acme -o json"), "").exits(0).json()["grantees"].take();
    assert_eq!(named(&writers, &claim)["kind"], "BucketClaim");
    assert!(named(&writers, "secret/app").is_null() && named(&writers, "bob").is_null());
    plugin(&story, "who-can read missing", "").exits(3);

    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("report.zip");
    plugin(&story, &format!("report --file {}", path.display()), "").exits(0);
    let files = unpack(&path);
    for (name, fact) in [
        ("report.json", "\"version\": 1"),
        ("tenant.yaml", "SOME_SETTING"),
        ("objects/statefulsets.yaml", "acme-pool-0"),
        ("objects/pods.yaml", "acme-pool-0-0"),
        ("objects/persistentvolumeclaims.yaml", "acme-pool-0-0"),
        ("teams/bucketclaims.yaml", &claimed),
        ("events.yaml", "QuotaExceeded"),
        ("logs/acme-pool-0-0.log", "API"),
        ("server-info.json", "online"),
        ("records/acme-iam-record.json", "docs"),
        ("records/acme-iam-record-1.json", &claimed),
    ] {
        assert!(files.get(name).is_some_and(|text| text.contains(fact)), "{name} lacks {fact}");
    }
    assert!(files.keys().any(|name| name.starts_with("operator/") && name.ends_with(".log")));

    let mut credentials = vec![LITERAL.to_owned(), "hunter2-by-hand".into()];
    for (secret, keys) in [
        (story.secret("acme-root"), ["MINIO_ROOT_USER", "MINIO_ROOT_PASSWORD"]),
        (story.secret("app"), ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]),
        (team.secret("s3"), ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]),
    ] {
        credentials.extend(keys.map(|key| secret[key].clone()));
    }
    if story.find("Secret", "acme-metrics-token").is_some() {
        credentials.extend(story.secret("acme-metrics-token").into_values());
    }
    for (index, credential) in credentials.iter().enumerate() {
        for (name, text) in &files {
            let is_there = text.contains(credential) || text.contains(&BASE64_STANDARD.encode(credential));
            assert!(!is_there, "{name} has credential {index}");
        }
    }
}
