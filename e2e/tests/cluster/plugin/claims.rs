//! A team that has only `edit` in its namespace checks a claim, applies it, and learns why it stopped working.

use tenantry_e2e::{Story, json, manifests::spec, wait};

use super::{manifest, plugin};

#[test]
fn a_team_plans_and_watches_a_claim_without_reading_the_tenant() {
    let team = Story::begin();
    let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": team.namespace}});
    let storage = Story::running(spec(1, 1, json!({"selfService": {"namespaceSelector": selector}})));
    team.kubectl("create rolebinding team --clusterrole edit --user team");
    wait("the binding", || team.try_kubectl(&["auth", "can-i", "--as", "team", "create", "bucketclaims"], b"").is_ok());
    let as_team = |arguments: &str, input: &str| plugin(&team, &format!("{arguments} --as team -o json"), input);
    let claim = |quota: &str| {
        let spec =
            json!({"tenantRef": {"namespace": storage.namespace, "name": "acme"}, "quota": quota, "secretName": "s3"});
        json!({"apiVersion": "tenantry.dev/v1", "kind": "BucketClaim", "metadata": {"name": "logs"}, "spec": spec})
            .to_string()
    };

    let bucket = as_team("validate -f -", &claim("1Gi")).exits(0).json()["buckets"][0]["bucket"].take();
    let first = as_team("plan --exit-code -f -", &claim("1Gi")).exits(4).json()["claims"][0].take();
    assert_eq!([&first["changes"][0]["name"], &first["warnings"][0]["reason"]], [&bucket, &json!("NotChecked")]);
    assert_eq!(team.names("BucketClaim"), [""; 0]);

    team.try_kubectl(&["apply", "--as", "team", "--filename", "-"], claim("1Gi").as_bytes()).unwrap();
    team.kubectl("wait bucketclaim/logs --for condition=Ready --timeout 300s");
    assert_eq!(as_team("status", "").exits(0).json()["claims"][0]["status"]["bucketName"], bucket);
    as_team("plan --exit-code -f -", &claim("1Gi")).exits(0);
    let larger = as_team("plan --exit-code -f -", &claim("2Gi")).exits(4).json();
    assert_eq!(larger["claims"][0]["changes"][0]["details"], json!(["quota from 1Gi to 2Gi"]));
    assert_eq!(team.get("BucketClaim", "logs")["spec"]["quota"], "1Gi");

    team.kubectl("create rolebinding viewer --clusterrole view --user viewer");
    wait("the binding", || team.try_kubectl(&["auth", "can-i", "--as", "viewer", "get", "bucketclaims"], b"").is_ok());
    assert!(plugin(&team, "plan --as viewer -f -", &claim("2Gi")).exits(0).out.contains("NotTried"));

    let closed = spec(1, 1, json!({}));
    let losses =
        plugin(&storage, "plan -f - -o json", &manifest(&closed)).exits(0).json()["tenants"][0]["selfService"].take();
    assert_eq!([&losses[0]["action"], &losses[0]["name"]], ["revoke", &format!("{}/logs", team.namespace)]);
    storage.declare(closed);
    team.kubectl("wait bucketclaim/logs --for condition=Ready=false --timeout 300s");
    assert_eq!(
        as_team("status bucketclaim/logs", "").exits(1).json()["claims"][0]["problems"][0]["reason"],
        "NotAdmitted"
    );
}
