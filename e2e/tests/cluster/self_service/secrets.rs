//! The Secrets and ConfigMaps that the operator writes for a team.

use tenantry_e2e::{Story, Team, json, wait};

use super::{ACCESS, access_to};

pub fn a_deleted_or_edited_secret_returns(team: &Team) {
    let before = team.get("Secret", "photos-s3")["data"].take();
    let is_back = || team.find("Secret", "photos-s3").is_some_and(|secret| secret["data"] == before);
    team.delete("Secret", "photos-s3");
    wait("the deleted Secret to return with the same key", is_back);
    team.edit_object("Secret", "photos-s3", |it| it["stringData"] = json!({"AWS_SECRET_ACCESS_KEY": "typed-by-hand"}));
    wait("the edited Secret to return with the same key", is_back);
}

pub fn a_format_and_a_template_carry_working_credentials(story: &Story, team: &Team, bucket: &str) {
    let template = json!({"LOGIN": "${accessKey}:${secretKey}", "LOCATION": "${endpoint}/${bucket}"});
    team.granted(
        "chart",
        access_to("photos", "ReadWrite", json!({"format": "ObjectBucketClaim", "template": template})),
    );
    let (secret, map) = (team.secret("chart"), team.get("ConfigMap", "chart"));
    assert_eq!(map["metadata"]["ownerReferences"][0]["uid"], team.get(ACCESS, "chart")["metadata"]["uid"]);
    let [host, port, name] =
        ["BUCKET_HOST", "BUCKET_PORT", "BUCKET_NAME"].map(|key| map["data"][key].as_str().unwrap());
    let keys = (secret["AWS_ACCESS_KEY_ID"].as_str(), secret["AWS_SECRET_ACCESS_KEY"].as_str());
    assert_eq!(name, bucket);
    let chart = story.mc_at(&format!("https://{host}:{port}"), keys, "on");
    assert!(chart.can_store(name));
    assert_eq!(secret["LOGIN"].split_once(':'), Some(keys));
    assert_eq!(secret["LOCATION"], format!("{}/{bucket}", story.status()["endpoint"].as_str().unwrap()));

    team.delete("ConfigMap", "chart");
    wait("the ConfigMap to return", || team.find("ConfigMap", "chart").is_some_and(|it| it["data"] == map["data"]));
    team.delete(ACCESS, "chart");
    wait("the key to end", || chart.is_unknown());
    wait("both objects to go", || team.find("Secret", "chart").or(team.find("ConfigMap", "chart")).is_none());
}

pub fn a_secret_follows_the_tenants_ca(story: &Story, team: &Team) {
    let before = team.secret("photos-s3").remove("ca.crt").unwrap();
    story.edit(|spec| spec["certConfig"] = json!({"issuer": "Internal"}));
    wait("the Secret to have the new CA", || {
        let now = team.secret("photos-s3").remove("ca.crt").unwrap();
        now != before && story.get("ConfigMap", "acme-ca")["data"]["ca.crt"] == now
    });
}

pub fn a_secret_follows_the_tenants_endpoint(story: &Story, team: &Team) {
    team.bound("moving", json!({"secretName": "moving"}));
    let before = team.secret("moving");
    story.edit(|spec| spec["serviceName"] = "moved".into());
    wait("the new endpoint", || team.secret("moving")["AWS_ENDPOINT_URL"].starts_with("http://moved."));
    assert_eq!(team.secret("moving")["AWS_ACCESS_KEY_ID"], before["AWS_ACCESS_KEY_ID"]);
}
