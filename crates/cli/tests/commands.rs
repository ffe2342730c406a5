//! The commands that need no cluster, run as a user's CI runs them.

#![allow(clippy::unwrap_used, clippy::indexing_slicing, reason = "tests")]

mod support;

use serde_json::{Value, json};
use support::{errors, pool, run, tenant};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples");

#[test]
fn every_example_is_valid_and_renders() {
    let (code, verdict, _) = run(&["validate", "-f", EXAMPLES], "");
    assert_eq!(code, 0, "{verdict}");
    let (code, list, _) = run(&["render", "-f", &format!("{EXAMPLES}/quickstart.yaml"), "-o", "json"], "");
    let list: Value = serde_json::from_str(&list).unwrap();
    let set = list["items"].as_array().unwrap().iter().find(|it| it["kind"] == "StatefulSet").unwrap();
    assert_eq!((code, &set["metadata"]["namespace"], &set["spec"]["replicas"]), (0, &json!("demo"), &json!(4)));
}

#[test]
fn what_status_would_note_is_a_warning() {
    let manifest = tenant(|it| {
        it["spec"]["credsSecret"] = json!({"name": "old"});
        it["spec"]["additionalVolumes"] = json!([{"name": "mine", "emptyDir": {}}]);
        it["spec"]["additionalVolumeMounts"] = json!([{"name": "mine", "mountPath": "/export"}]);
    });
    let (code, verdict, _) = run(&["validate", "-f", "-"], &manifest);
    assert!(code == 0 && verdict.contains("0 errors, 2 warnings"), "{verdict}");
    assert!(verdict.contains("rootCredentials: {name: old") && verdict.contains("volume mine is not mounted"));
    let locked_out = tenant(|it| it["spec"]["env"] = json!([{"name": "MINIO_API_ROOT_ACCESS", "value": "off"}]));
    assert_eq!(errors(&locked_out), ["spec.env"]);
}

#[test]
fn an_error_gives_its_fields_path() {
    for (field, value, path) in [
        ("imge", json!("x"), "spec.imge"),
        ("hibernate", json!("true"), "spec.hibernate"),
        ("restartPolicy", json!("manual"), "spec.restartPolicy"),
        ("serviceName", json!("S3"), "spec.serviceName"),
        ("certExpiryAlertThreshold", json!(3_000_000_000_u64), "spec.certExpiryAlertThreshold"),
        ("pools", Value::Null, "spec.pools"),
        ("pools", json!([pool("a", 0)]), "spec.pools[0].servers"),
        ("pools", json!([pool("a", 4), pool("a", 4)]), "spec.pools[1]"),
        ("env", json!([{"name": "MINIO_BROWSER", "value": false}]), "spec.env[0].value"),
        ("env", json!([{"name": "MINIO_STORAGE_CLASS_STANDARD", "value": "EC:3"}]), "spec.env"),
        ("buckets", json!([{"name": "logs", "quota": "10GB"}]), "spec.buckets[0].quota"),
        ("buckets", json!([{"name": "logs"}, {"name": "My_Bucket"}]), "spec.buckets[1]"),
        ("policies", json!([{"name": "p", "document": "{"}]), "spec.policies[0]"),
        (
            "users",
            json!([{"name": "u", "accessKeys": [{"name": "k", "expiresAt": "May"}]}]),
            "spec.users[0].accessKeys[0].expiresAt",
        ),
    ] {
        assert_eq!(errors(&tenant(|it| it["spec"][field] = value)), [path]);
    }
    assert_eq!(errors(&tenant(|it| it["apiVersion"] = json!("minio.min.io/v1"))), ["apiVersion"]);
    assert_eq!(errors(&tenant(|it| it["metadata"] = json!({"nmae": "a"}))), ["metadata.name", "metadata.nmae"]);
    let binding = "{apiVersion: sts.min.io/v1beta1, kind: PolicyBinding, metadata: {name: b}, spec: {policies: [a]}}";
    assert_eq!(errors(binding), ["spec.application"]);
}

/// `validate` has its own form of each CEL rule, and so has `plan` of each that compares with the stored Tenant.
#[test]
fn every_rule_of_the_crd_is_checked_here_too() {
    let mut drained = pool("a", 4);
    drained["decommission"] = json!(true);
    let with = |pools: Value| tenant(|it| it["spec"]["pools"] = pools);
    let breaches = [
        tenant(|it| it["metadata"]["name"] = json!("1st")),
        with(json!([pool(&"p".repeat(48), 4)])),
        with(json!([pool("Pool", 4)])),
        with(json!([])),
        with(json!([pool("a", 4), pool("b", 1)])),
        with(json!([drained])),
        with(json!([pool("a", 17)])),
    ];
    for manifest in &breaches {
        assert_eq!(errors(manifest).len(), 1, "{manifest}");
    }
    let immutable_fields = 9;
    assert_eq!(tenantry_api::crd::tenant().to_string().matches("\"rule\":").count(), breaches.len() + immutable_fields);
}

#[test]
fn nulls_status_and_other_kinds_are_passed_over_but_no_tenant_at_all_is_an_error() {
    let others = "apiVersion: capsule.clastix.io/v1beta2\nkind: Tenant\nspec: {owners: []}\n---\n";
    let exported = tenant(|it| (it["spec"]["image"], it["status"]) = (Value::Null, json!({"old": 1})));
    assert_eq!(errors(&format!("\u{feff}{others}{exported}").replace('\n', "\r\n")), [""; 0]);
    assert_eq!(errors(others), [""]);
    assert_eq!(errors("kind: [").len(), 1);
}

#[test]
fn no_password_is_printed_and_none_changes_the_output() {
    let render = |password: &str| {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "root"},
            "stringData": {"username": "admin", "password": password}});
        let tenant = tenant(|it| {
            it["spec"]["rootCredentials"] = json!({"name": "root"});
            it["spec"]["env"] = json!([{"name": "MINIO_IDENTITY_OPENID_CLIENT_SECRET", "value": password}]);
        });
        run(&["render", "-f", "-"], &format!("{secret}\n---\n{tenant}"))
    };
    let first = render("hunter2hunter2");
    assert!(first.0 == 0 && first.1.contains("kind: StatefulSet") && !first.1.contains("hunter2"), "{first:?}");
    assert_eq!(first, render("another-password"));
    let (code, objects, complaint) = render("hunter2");
    assert_eq!((code, objects.as_str()), (1, ""));
    assert!(complaint.contains("spec.rootCredentials") && !complaint.contains("hunter2"), "{complaint}");
}

#[test]
fn a_directory_is_read_as_kubectl_reads_it() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::create_dir(directory.path().join("below")).unwrap();
    for (name, content) in [("a.yml", tenant(|_| ())), ("notes.txt", "[".into()), ("below/b.yaml", "[".into())] {
        std::fs::write(directory.path().join(name), content).unwrap();
    }
    let path = directory.path().to_str().unwrap();
    assert_eq!([run(&["validate", "-f", path], "").0, run(&["validate", "-R", "-f", path], "").0], [0, 1]);
}

#[test]
fn wrong_usage_and_a_missing_answer_have_codes_of_their_own() {
    assert_eq!(run(&["validate"], "").0, 2);
    for arguments in [&["validate", "-f", "/nonexistent"][..], &["status"], &["restart", "--context", "none"]] {
        let (code, _, complaint) = run(arguments, "");
        assert!(code == 3 && complaint.contains("nonexistent"), "{arguments:?}: {complaint}");
    }
}

#[test]
fn commands_are_completed_for_kubectl_and_for_a_shell() {
    let offered = run(&["__complete", "re"], "").1;
    assert_eq!(
        Vec::from_iter(offered.lines().map(|it| it.split('\t').next().unwrap())),
        ["report", "render", "restart", "restore", ":4"]
    );
    assert_eq!(run(&["__complete", "status", ""], "").1, ":4\n", "with no cluster, nothing and no complaint");
    assert!(run(&["completion", "bash"], "").1.contains("--all-namespaces"));
}
