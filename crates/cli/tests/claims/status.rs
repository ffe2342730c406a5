use serde_json::{Value, json};

use crate::{access, acme, api_server::ApiServer, claim, served, with_ready};

fn objects() -> Vec<Value> {
    let mut chunks = served(claim("logging/chunks", json!({"secretName": "chunks-s3"})));
    chunks["status"]["usage"] = json!({"bytes": 512, "objects": 1, "size": "512"});
    chunks["status"]["quota"] = json!({"bytes": 1024, "size": "1Ki"});
    let mut tenant = with_ready(acme(|_| ()), "Ready", "");
    let counts = json!({"claims": {"declared": 3, "synced": 2}, "retainedBuckets": 1, "message": "it is busy"});
    tenant["status"]["iam"] = json!({"buckets": {"declared": 1, "synced": 1}, "selfService": counts});
    vec![
        tenant,
        chunks,
        with_ready(claim("logging/more", json!({})), "LimitExceeded", "there are too many; delete one"),
        served(access("logging/reader", json!({"buckets": [{"claim": "chunks", "access": "Read"}]}))),
        served(claim("shop/pictures", json!({}))),
    ]
}

#[test]
fn a_team_sees_its_own_objects_and_each_remedy() {
    let cluster = ApiServer::for_team("logging", objects());
    let expected = "\
BucketClaims: 1 of 2 ready

  CLAIM           READY  TENANT        BUCKET                       USED       QUOTA  CREDENTIALS
  logging/chunks  yes    storage/acme  logging-chunks-24e5eb42dcdf  512 (50%)  1Ki    Secret chunks-s3
  logging/more    no     -             -                            -          -      -

Problems
  logging/more: LimitExceeded: there are too many; delete one

BucketAccesses: 1 of 1 ready

  ACCESS          READY  TENANT        BUCKETS  CREDENTIALS
  logging/reader  yes    storage/acme  -        Secret reader
";
    assert_eq!(cluster.run("status -n logging", ""), (1, expected.into(), String::new()));
    for (name, code) in [
        ("bucketclaim/chunks", 0),
        ("bucketclaims.tenantry.dev/chunks", 0),
        ("BucketAccess/reader", 0),
        ("bucketclaim/more", 1),
        ("bucketclaim/../x", 2),
        ("bucketaccess/chunks", 3),
    ] {
        assert_eq!(cluster.run(&format!("status -n logging {name}"), "").0, code, "{name}");
    }
    let (code, _, complaint) = cluster.run("status -n shop", "");
    assert!(code == 3 && complaint.contains("forbidden"), "{complaint}");
}

#[test]
fn a_status_that_is_missing_or_old_is_not_taken_for_health() {
    let mut edited = served(claim("a/edited", json!({})));
    edited["metadata"]["generation"] = json!(2);
    let unreadable = with_ready(claim("a/later", json!({"versioning": "Later"})), "InvalidSetting", "");
    let (code, all) =
        ApiServer::for_team("a", vec![edited, claim("a/new", json!({})), unreadable]).json("status -n a", "");
    let reasons = Vec::from_iter(all["claims"].as_array().unwrap().iter().map(|it| &it["problems"][0]["reason"]));
    assert_eq!((code, json!(reasons)), (1, json!(["NotObserved", "NotObserved", "InvalidSetting"])));
}

#[test]
fn a_tenant_counts_its_claims_and_is_well_whatever_they_are() {
    let cluster = ApiServer::for_administrator(objects());
    let (code, text, _) = cluster.run("status -n storage acme", "");
    assert!(code == 0 && text.contains("claims 2/3 ready, accesses 0/0 ready, retained buckets 1"), "{text}");
    assert!(text.contains("  buckets 1/1\n") && text.contains("SelfService: it is busy"), "{text}");
    let all = cluster.json("status -A", "").1;
    assert_eq!(["tenants", "claims", "accesses"].map(|kind| all[kind].as_array().unwrap().len()), [1, 3, 1]);
}

#[test]
fn a_kind_that_is_absent_or_forbidden_hides_no_other() {
    let ours = &["bucketclaims", "bucketaccesses"];
    for (server, kind, has_note) in [
        (ApiServer { absent: ours, ..ApiServer::default() }, "Tenant storage/acme", false),
        (ApiServer { forbidden: ours, ..ApiServer::default() }, "Tenant storage/acme", true),
        (ApiServer { forbidden: &["tenants"], ..ApiServer::default() }, "BucketClaims", true),
    ] {
        let (_, text, notes) = ApiServer { objects: objects(), ..server }.start().run("status -A", "");
        assert!(text.starts_with(kind) && notes.contains("may not list") == has_note, "{text}{notes}");
    }
}
