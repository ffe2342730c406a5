//! A report of a Tenant whose servers are down, with credentials wherever one can be.

use std::{collections::BTreeMap, fs::File, io::read_to_string, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::{access, acme, api_server::ApiServer, claim, served};

const LOGS: &[(&str, &str)] = &[
    ("acme-a-0", "started with hunter2-root, hunter2-file and hunter2-literal\n"),
    ("acme-a-0", "cannot use hunter2-later, hunter2-user or hunter2-team at amqp://u:hunter2-unknown@queue\n"),
    ("tenantry-0", "{\"message\":\"ours\",\"span\":{\"namespace\":\"storage\",\"tenant\":\"acme\"}}\n"),
    ("tenantry-0", "{\"message\":\"hunter2-theirs\",\"span\":{\"namespace\":\"other\",\"tenant\":\"acme\"}}\n"),
];

fn secret(name: &str, labels: Value, key: &str, value: &str) -> Value {
    let annotations = json!({"kubectl.kubernetes.io/last-applied-configuration": value});
    let metadata = json!({"namespace": "storage", "name": name, "labels": labels, "annotations": annotations});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {key: BASE64_STANDARD.encode(value)}})
}

fn pod(namespace: &str, name: &str, labels: Value, container: &str) -> Value {
    let status = json!({"name": container, "restartCount": 1, "ready": false, "image": "i", "imageID": ""});
    json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": namespace, "name": name, "labels": labels},
        "spec": {"containers": [{"name": container, "image": "tenantry:1"}]}, "status": {"containerStatuses": [status]},
    })
}

fn objects() -> Vec<Value> {
    let mut tenant = acme(|spec| {
        spec["env"] =
            json!([{"name": "MINIO_ANY", "value": "hunter2-literal"}, {"name": "MINIO_BROWSER", "value": "off"}]);
        spec["configuration"] = json!({"name": "file"});
        spec["ofALaterRelease"] = json!({"clientSecret": {"name": "later", "key": "k"}});
        spec["hibernate"] = json!("does not decode");
    });
    tenant["metadata"]["annotations"] = json!({"kubectl.kubernetes.io/last-applied-configuration": "hunter2-applied"});
    let own = json!({"v1.min.io/tenant": "acme"});
    let part = json!({"v1.min.io/tenant": "acme", "tenantry.dev/role": "record-part"});
    let about = json!({"kind": "Pod", "namespace": "storage", "name": "acme-a-0"});
    let metadata = json!({"namespace": "storage", "name": "e"});
    vec![
        tenant,
        secret("acme-root", own.clone(), "MINIO_ROOT_PASSWORD", "hunter2-root"),
        secret("file", json!({}), "config.env", "export A=b\nexport MINIO_ROOT_PASSWORD=\"hunter2-file\"\n"),
        secret("later", json!({}), "k", "hunter2-later"),
        secret("unrelated", json!({}), "k", "hunter2-unrelated"),
        secret(
            "acme-iam-record-1",
            part,
            "a.json",
            r#"{"version": 5, "key": {"secretKey": "hunter2-team"}, "items": [["User", "hunter2-user", {}]]}"#,
        ),
        secret("acme-tenant-record", own.clone(), "record.json", "{hunter2-damaged"),
        pod("storage", "acme-a-0", own, "minio"),
        pod("tenantry-system", "tenantry-0", json!({"app.kubernetes.io/name": "tenantry"}), "tenantry"),
        json!({"apiVersion": "v1", "kind": "Event", "metadata": metadata, "involvedObject": about, "message": "got hunter2-root"}),
        served(claim("logging/chunks", json!({}))),
        access("logging/reader", json!({"buckets": [{"claim": "chunks"}], "template": {"dsn": "hunter2-template"}})),
    ]
}

fn unpack(path: &Path) -> BTreeMap<String, String> {
    let mut archive = zip::ZipArchive::new(File::open(path).unwrap()).unwrap();
    let count = archive.len();
    let file = |index| {
        let file = archive.by_index(index).unwrap();
        (String::from_utf8_lossy(file.name_raw()).into_owned(), read_to_string(file).unwrap())
    };
    (0..count).map(file).collect()
}

fn gaps(report: &Value) -> Vec<&str> {
    report["notCollected"].as_array().unwrap().iter().map(|it| it["what"].as_str().unwrap()).collect()
}

#[test]
fn a_report_has_the_facts_and_no_credential() {
    let (server, directory) =
        (ApiServer { objects: objects(), logs: LOGS, ..ApiServer::default() }.start(), tempfile::tempdir().unwrap());
    let path = directory.path().join("r.zip");
    let (code, summary) = server.json(&format!("report -n storage --file {}", path.display()), "");
    let files = unpack(&path);
    assert_eq!((code, &summary["files"]), (0, &json!(Vec::from_iter(files.keys()))));
    for (name, text) in &files {
        assert!(
            !text.contains("hunter2") && !text.contains("aHVudGVy") && !text.contains("unrelated"),
            "{name}: {text}"
        );
    }
    for (name, fact) in [
        ("tenant.yaml", "does not decode"),
        ("tenant.yaml", "off"),
        ("objects/pods.yaml", "acme-a-0"),
        ("objects/secrets.yaml", "config.env"),
        ("events.yaml", "got [redacted]"),
        ("logs/acme-a-0.previous.log", "started with [redacted], [redacted] and [redacted]"),
        ("operator/tenantry-0.log", "ours"),
        ("records/acme-iam-record-1.json", "\"version\": 5"),
        ("teams/bucketclaims.yaml", "chunks"),
        ("teams/bucketaccesses.yaml", "reader"),
    ] {
        assert!(files[name].contains(fact), "{name}: {}", files[name]);
    }
    let index: Value = serde_json::from_str(&files["report.json"]).unwrap();
    assert_eq!((&index["version"], &index["versions"]["operator"]), (&json!(1), &json!(["tenantry:1"])));
    assert_eq!(gaps(&index), ["a record in Secret acme-tenant-record", "the servers' info", "Kubernetes' version"]);
}

#[test]
fn what_may_not_be_read_is_noted_and_holds_nothing_up() {
    let (confined_to, forbidden) = (Some("storage"), &["secrets", "pods/log"]);
    let server = ApiServer { objects: objects(), confined_to, forbidden, ..ApiServer::default() }.start();
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("r.zip");
    let (code, text, _) = server.run(&format!("report -n storage --file {}", path.display()), "");
    assert!(code == 0 && text.contains("could not be searched"), "{text}");
    let files = unpack(&path);
    let index: Value = serde_json::from_str(&files["report.json"]).unwrap();
    for gap in
        ["secrets and records", "bucketclaims of other namespaces", "acme-a-0.log", "the operator's pods and logs"]
    {
        assert!(gaps(&index).contains(&gap), "{gap}: {index}");
    }
    assert!(files.contains_key("objects/pods.yaml") && !files["tenant.yaml"].contains("hunter2"));
    assert!(files.keys().all(|name| !name.ends_with("events.yaml") && !name.ends_with(".log")));
}

#[test]
fn a_file_that_exists_is_left_alone() {
    let (server, file) = (ApiServer::for_administrator(objects()), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, "mine").unwrap();
    let (code, _, complaint) = server.run(&format!("report -n storage --file {}", file.path().display()), "");
    assert!(code == 2 && complaint.contains("exists; remove it"), "{complaint}");
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "mine");
    assert_eq!(server.run(&format!("report -n storage --file {}/below", file.path().display()), "").0, 3);
}
