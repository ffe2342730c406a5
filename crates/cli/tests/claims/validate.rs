use serde_json::{Value, json};

use crate::{
    access, acme, claim, namespace, object, stream,
    support::{errors, run},
};

#[test]
fn each_buckets_name_is_printed_and_a_guessed_namespace_is_pointed_out() {
    let manifest = "{apiVersion: tenantry.dev/v1, kind: BucketClaim, metadata: {name: chunks}, spec: {quota: 1024}}";
    let expected =
        "BucketClaim logging/chunks: bucket logging-chunks-24e5eb42dcdf\n1 object checked: 0 errors, 0 warnings\n";
    assert_eq!(run(&["validate", "-f", "-", "-n", "logging"], manifest), (0, expected.into(), String::new()));
    assert!(run(&["validate", "-f", "-"], manifest).1.contains("give it with --namespace"));

    let borrower = claim("logging/old", json!({"existingBucket": "old"})).to_string();
    let verdict: Value = serde_json::from_str(&run(&["validate", "-f", "-", "-o", "json"], &borrower).1).unwrap();
    assert_eq!(verdict["buckets"], json!([{"namespace": "logging", "claim": "old", "bucket": "old"}]));
}

#[test]
fn both_kinds_are_held_to_their_schema() {
    let with = |field: &str, value: &str| {
        let mut claim = claim("a/b", json!({}));
        claim[field] = value.into();
        claim
    };
    for (manifest, path) in [
        (claim("a/b", json!({"qouta": "1Gi"})), "spec.qouta"),
        (claim("a/b", json!({"quota": "10GB"})), "spec.quota"),
        (claim("a/b", json!({"policy": "{}"})), "spec.policy"),
        (claim("a/b", json!({"sharedWith": [{"namespace": "c", "access": "read"}]})), "spec.sharedWith[0].access"),
        (object("BucketClaim", "a/b", Value::Null), "spec"),
        (with("apiVersion", "v1"), "apiVersion"),
        (with("apiVersion", "minio.min.io/v2"), "apiVersion"),
        (with("kind", "Bucketclaim"), "kind"),
        (access("a/b", json!({"buckets": []})), "spec.buckets"),
        (access("a/b", json!({"buckets": [{"claim": "c"}]})), "spec.buckets[0].access"),
    ] {
        assert_eq!(errors(&manifest.to_string()), [path], "{manifest}");
    }
    let of_cosi = with("apiVersion", "objectstorage.k8s.io/v1alpha1");
    assert_eq!(errors(&stream(&[of_cosi, claim("a/c", json!({}))])), [""; 0]);
}

#[test]
fn the_controllers_checks_run_too() {
    let grant = json!([{"claim": "c", "access": "Read"}]);
    assert_eq!(
        errors(&access("a/b", json!({"buckets": grant, "template": {"url": "${endpoint}"}})).to_string()).len(),
        0
    );
    assert_eq!(
        errors(&access("a/b", json!({"buckets": grant, "template": {"url": "${endpiont}"}})).to_string()).len(),
        1
    );
    assert_eq!(errors(&claim("a/b", json!({"bucketName": "My_Bucket"})).to_string()).len(), 1);
}

#[test]
fn a_tenant_in_the_same_files_is_asked_for_its_consent() {
    let deleting = claim("logging/chunks", json!({"deletionPolicy": "Delete"}));
    let allowing = acme(|it| it["selfService"]["allow"] = json!(["Delete"]));
    assert_eq!(errors(&deleting.to_string()).len(), 0);
    assert_eq!(errors(&stream(&[deleting.clone(), allowing])).len(), 0);
    assert_eq!(errors(&stream(&[deleting.clone(), acme(|_| ())])).len(), 1);

    let mut unaddressed = deleting;
    unaddressed["spec"]["tenantRef"] = Value::Null;
    let in_namespace = |label| errors(&stream(&[unaddressed.clone(), acme(|_| ()), namespace("logging", label)])).len();
    assert_eq!(["acme", "another"].map(in_namespace), [1, 0]);

    let borrow = |place| errors(&stream(&[claim(place, json!({"existingBucket": "old"})), acme(|_| ())])).len();
    assert_eq!(["logging/old", "shop/old"].map(borrow), [0, 1]);

    let outsider = stream(&[claim("shop/a", json!({})), acme(|_| ()), namespace("shop", "another")]);
    let (code, verdict, _) = run(&["validate", "-f", "-"], &outsider);
    assert!(code == 0 && verdict.contains("does not admit namespace shop"), "{verdict}");
}

#[test]
fn only_an_object_of_the_same_kind_is_a_duplicate() {
    let (claim, access) =
        (claim("a/b", json!({})), access("a/b", json!({"buckets": [{"claim": "b", "access": "Read"}]})));
    let verdict = run(&["validate", "-f", "-"], &stream(&[claim.clone(), access, claim])).1;
    assert!(verdict.contains("3 objects checked: 0 errors, 1 warning"), "{verdict}");
}
