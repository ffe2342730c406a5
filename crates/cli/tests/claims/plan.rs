use serde_json::{Value, json};

use crate::{
    access, acme,
    api_server::{ApiServer, Running},
    claim, namespace, served, stream, with_ready,
};

const BUCKET: &str = "logging-chunks-24e5eb42dcdf";

fn lines(changes: &Value) -> Vec<String> {
    let line = |it: &Value| {
        let words = [&it["action"], &it["kind"], &it["name"]].into_iter().chain(it["details"].as_array().unwrap());
        Vec::from_iter(words.map(|it| it.as_str().unwrap())).join(" | ")
    };
    changes.as_array().unwrap().iter().map(line).collect()
}

fn reasons(findings: &Value) -> Vec<&str> {
    findings.as_array().unwrap().iter().map(|it| it["reason"].as_str().unwrap()).collect()
}

/// The exit code, and the plan of the last object.
fn plan(cluster: &Running, objects: &[Value]) -> (i32, Value) {
    let (code, plans) = cluster.json("plan --exit-code -f -", &stream(objects));
    let mut all = ["tenants", "claims", "accesses"].into_iter().flat_map(|kind| plans[kind].as_array().unwrap());
    (code, all.next_back().unwrap().clone())
}

#[track_caller]
fn assert_refused(cluster: &Running, objects: &[Value], reason: &str) {
    let (code, plan) = plan(cluster, objects);
    assert_eq!((code, reasons(&plan["problems"])), (1, vec![reason]));
}

fn chunks() -> Value {
    let shares = json!([{"namespace": "audit", "access": "Read"}, {"namespace": "shop", "access": "ReadWrite"}]);
    claim("logging/chunks", json!({"quota": "1Gi", "tags": {"a": "b"}, "secretName": "s3", "sharedWith": shares}))
}

#[test]
fn a_team_that_cannot_read_the_tenant_sees_what_a_new_claim_makes() {
    let expected = "\
BucketClaim logging/chunks: is created

The operator would
  create  Bucket     logging-chunks-24e5eb42dcdf  quota 1Gi, tags
  grant   Namespace  audit                        Read
  grant   Namespace  shop                         ReadWrite
  create  Secret     s3

Warnings
  NotChecked: you may not read Tenant storage/acme, so consent, allow and defaults are not checked
";
    let cluster = ApiServer::for_team("logging", vec![acme(|_| ()), namespace("logging", "acme")]);
    assert_eq!(cluster.run("plan -f -", &chunks().to_string()), (0, expected.into(), String::new()));
    assert_eq!(cluster.run("plan -f - -n shop", &chunks().to_string()).0, 2);
}

#[test]
fn an_edit_shows_settings_sharing_deletion_and_rotation() {
    let cluster = ApiServer::for_team("logging", vec![served(chunks())]);
    assert_eq!(plan(&cluster, &[chunks()]).0, 0);

    let shares = json!([{"namespace": "shop", "access": "Append"}, {"namespace": "web", "access": "Read"}]);
    let spec = json!({"quota": "2Gi", "secretName": "s3", "sharedWith": shares, "deletionPolicy": "Delete"});
    let mut edited = claim("logging/chunks", spec);
    edited["metadata"]["annotations"] = json!({"tenantry.dev/rotate": "1"});
    let (code, plan) = plan(&cluster, &[edited]);
    let expected = [
        &format!("update | Bucket | {BUCKET} | quota from 1Gi to 2Gi | tags omitted"),
        "set | DeletionPolicy | Delete | deleting the claim deletes the bucket with all its objects",
        "revoke | Namespace | audit | Read",
        "regrant | Namespace | shop | from ReadWrite to Append",
        "grant | Namespace | web | Read",
        "rotate | Secret | s3",
    ];
    assert_eq!((code, lines(&plan["changes"])), (4, expected.map(String::from).into()));
}

#[test]
fn a_team_hears_of_each_refusal_that_its_namespace_shows() {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "logging", "name": "taken"}});
    let more = claim("logging/more", json!({}));
    let objects = vec![served(chunks()), secret, with_ready(more.clone(), "LimitExceeded", "delete one")];
    let cluster = ApiServer::for_team("logging", objects);
    for (field, value, reason) in [
        ("tenantRef", json!({"name": "acme"}), "TenantChanged"),
        ("bucketName", json!("other"), "BucketChanged"),
        ("secretName", json!("taken"), "SecretTaken"),
    ] {
        let mut edited = chunks();
        edited["spec"][field] = value;
        assert_refused(&cluster, &[edited], reason);
    }
    assert_refused(&cluster, &[more], "LimitExceeded");
    let (code, edited) = plan(&cluster, &[claim("logging/more", json!({"quota": "1Mi"}))]);
    assert_eq!((code, reasons(&edited["warnings"])), (4, vec!["NotChecked", "LimitExceeded"]));
}

#[test]
fn the_api_servers_refusal_is_a_problem_unless_the_user_only_lacks_the_right() {
    let refusing =
        |refusal| ApiServer { refusal: Some(refusal), confined_to: Some("logging"), ..ApiServer::default() }.start();
    assert_refused(&refusing("exceeded quota: count/bucketclaims.tenantry.dev"), &[chunks()], "ApiRefused");
    let (code, plan) = plan(&refusing(r#"User "a" cannot create resource "bucketclaims""#), &[chunks()]);
    assert_eq!((code, reasons(&plan["warnings"])[0], lines(&plan["changes"]).len()), (4, "NotTried", 4));

    let cluster = ApiServer { absent: &["bucketclaims"], ..ApiServer::default() }.start();
    let (code, _, complaint) = cluster.run("plan -f -", &chunks().to_string());
    assert!(code == 3 && complaint.contains("no BucketClaim CRD"), "{complaint}");
}

#[test]
fn whoever_can_read_the_tenant_gets_its_consent_and_defaults() {
    let tenant = acme(|it| it["selfService"]["defaults"] = json!({"versioning": "Enabled"}));
    let mut second = acme(|it| {
        it["selfService"]["namespaceSelector"] = json!({"matchLabels": {"kubernetes.io/metadata.name": "web"}})
    });
    second["metadata"]["name"] = json!("second");
    let namespaces = [namespace("logging", "acme"), namespace("web", "acme"), namespace("shop", "another")];
    let cluster = ApiServer::for_administrator([tenant, second].into_iter().chain(namespaces).collect());
    let unaddressed = |place| crate::object("BucketClaim", place, json!({}));

    let (code, plain) = plan(&cluster, &[unaddressed("logging/chunks")]);
    assert_eq!((code, reasons(&plain["warnings"])), (4, vec![]));
    assert_eq!(lines(&plain["changes"]), [format!("create | Bucket | {BUCKET} | versioning Enabled")]);
    assert_refused(&cluster, &[unaddressed("web/a")], "AmbiguousTenant");
    assert_refused(&cluster, &[unaddressed("shop/a")], "NotAdmitted");
    assert_refused(&cluster, &[claim("shop/a", json!({}))], "NotAdmitted");
    assert_refused(&cluster, &[claim("logging/a", json!({"deletionPolicy": "Delete"}))], "Refused");
    assert_eq!(plan(&cluster, &[namespace("shop", "acme"), claim("shop/a", json!({}))]).0, 4);
}

#[test]
fn an_access_shows_its_rights_and_outputs_and_no_template() {
    let reader = |more: Value| {
        let mut spec = json!({"buckets": [{"namespace": "logging", "claim": "chunks", "access": "Read"}]});
        spec.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        access("audit/reader", spec)
    };
    let objects = vec![acme(|_| ()), namespace("audit", "acme"), served(chunks()), served(reader(json!({})))];
    let (team, administrator) = (ApiServer::for_team("audit", objects.clone()), ApiServer::for_administrator(objects));
    assert_eq!(plan(&administrator, &[reader(json!({}))]).0, 0);

    let reshaped = plan(&team, &[reader(json!({"format": "ObjectBucketClaim", "template": {"a": "hunter2"}}))]).1;
    let expected =
        ["update | Secret | reader | format from AWS to ObjectBucketClaim | template", "create | ConfigMap | reader"];
    assert_eq!(lines(&reshaped["changes"]), expected);
    assert!(reasons(&reshaped["warnings"]) == ["NotChecked"] && !reshaped.to_string().contains("hunter2"));
    let for_account = plan(&team, &[reader(json!({"serviceAccountName": "app"}))]).1;
    assert_eq!(
        lines(&for_account["changes"]),
        ["grant | ServiceAccount | app | sessions from STS", "delete | Secret | reader"]
    );

    let writer = reader(json!({"buckets": [{"namespace": "logging", "claim": "chunks", "access": "Write"}]}));
    assert_refused(&administrator, &[writer], "NotShared");
    let of_own = reader(json!({"buckets": [{"claim": "own", "access": "Read", "prefix": "a/"}]}));
    assert_refused(&team, std::slice::from_ref(&of_own), "ClaimNotBound");
    let (code, moved) = plan(&team, &[claim("audit/own", json!({})), of_own]);
    assert_eq!(
        (code, lines(&moved["changes"])[0].as_str()),
        (4, "grant | BucketClaim | audit/own | Read under \"a/\"")
    );
}

#[test]
fn a_tenants_plan_names_who_loses_access() {
    let mut tenant = acme(|_| ());
    tenant["metadata"]["uid"] = json!("u");
    let mut elsewhere = served(claim("shop/elsewhere", json!({})));
    elsewhere["status"]["tenantRef"]["name"] = json!("second");
    let objects = vec![
        tenant,
        namespace("logging", "acme"),
        namespace("shop", "acme"),
        served(claim("logging/old", json!({"existingBucket": "old"}))),
        served(claim("shop/pictures", json!({}))),
        claim("shop/unbound", json!({})),
        elsewhere,
        served(access(
            "logging/reader",
            json!({"buckets": [{"claim": "pictures", "namespace": "shop", "access": "Read"}]}),
        )),
    ];
    let cluster = ApiServer::for_administrator(objects.clone());
    let affected = |edit: fn(&mut Value)| lines(&plan(&cluster, &[acme(edit)]).1["selfService"]);

    assert_eq!(affected(|_| ()), [""; 0]);
    assert_eq!(
        affected(|it| it["buckets"] = json!([{"name": "old"}])),
        ["revoke | BucketClaim | logging/old | bucket old is no longer lent to it"]
    );
    assert_eq!(
        affected(|it| it["selfService"]["namespaceSelector"] =
            json!({"matchLabels": {"kubernetes.io/metadata.name": "logging"}})),
        [
            "revoke | BucketClaim | shop/pictures | its namespace is no longer admitted",
            "revoke | BucketAccess | logging/reader | the bucket of shop/pictures",
        ]
    );
    assert_eq!(affected(|it| it["selfService"] = Value::Null).len(), 3);
    assert_eq!(
        affected(|it| it["selfService"]["defaults"] = json!({"quota": "1Gi"})),
        ["update | BucketClaim | shop/pictures | quota 1Gi"]
    );

    let confined = plan(&ApiServer::for_team("storage", objects), &[acme(|it| it["selfService"] = Value::Null)]).1;
    assert!(reasons(&confined["warnings"]).contains(&"NotChecked"), "{confined}");
}

#[test]
fn a_borrower_shares_only_with_namespaces_that_the_bucket_is_lent_to() {
    let lending = |to: Value| acme(|it| it["buckets"][0]["claimableBy"] = to);
    let shares = json!([{"namespace": "shop", "access": "Read"}]);
    let reader =
        access("shop/reader", json!({"buckets": [{"claim": "old", "namespace": "logging", "access": "Read"}]}));
    let others = [
        namespace("logging", "acme"),
        namespace("shop", "acme"),
        served(claim("logging/old", json!({"existingBucket": "old", "sharedWith": shares}))),
        served(reader.clone()),
    ];
    let cluster = |to| ApiServer::for_administrator(others.iter().cloned().chain([lending(to)]).collect());

    let recalled = plan(&cluster(json!(["logging", "shop"])), &[lending(json!(["logging"]))]).1;
    assert_eq!(lines(&recalled["selfService"]), ["revoke | BucketAccess | shop/reader | the bucket of logging/old"]);
    assert_refused(&cluster(json!(["logging"])), &[reader], "NotShared");
}
