//! The common case: one claim, and a pod that takes its Secret as the environment.

use tenantry_api::self_service::names;
use tenantry_e2e::{Story, Team, images, inside, json, wait};

use super::CLAIM;

/// Makes claim `photos` with Secret `photos-s3`, and returns its bucket.
pub fn one_object_gives_a_bucket_and_a_secret(story: &Story, team: &Team) -> String {
    team.apply(json!({"kind": CLAIM, "metadata": {"name": "photos"}, "spec": {"secretName": "photos-s3"}}));
    let (status, bucket) = (team.reports(CLAIM, "photos", "Ready"), names::bucket(&team.namespace, "photos"));
    assert_eq!(status["bucketName"], bucket);
    assert_eq!([&status["tenantRef"]["namespace"], &status["tenantRef"]["name"]], [&story.namespace, &story.name]);

    let (claim, secret) = (team.get(CLAIM, "photos"), team.get("Secret", "photos-s3"));
    assert_eq!(secret["metadata"]["ownerReferences"][0]["uid"], claim["metadata"]["uid"]);
    assert_eq!(secret["metadata"]["annotations"][names::MADE_FOR], "BucketClaim/photos");
    assert!(claim["metadata"]["finalizers"].is_null() && secret["metadata"]["finalizers"].is_null());
    bucket
}

pub fn an_sdk_stores_an_object_over_verified_tls(team: &Team, bucket: &str) {
    let mut pod = team.plain_pod("app", &images::client(), &["sleep", "3600"]);
    pod["spec"]["containers"][0]["envFrom"] = json!([{"secretRef": {"name": "photos-s3"}}]);
    pod["spec"]["containers"][0]["volumeMounts"] = json!([{"name": "s3", "mountPath": "/etc/s3"}]);
    pod["spec"]["volumes"] = json!([{"name": "s3", "secret": {"secretName": "photos-s3"}}]);
    wait("the namespace's default ServiceAccount", || team.find("ServiceAccount", "default").is_some());
    team.apply(pod);
    wait("the pod", || team.get("Pod", "app")["status"]["phase"] == "Running");

    // No image here has the AWS CLI, so it runs beside the pod, with the pod's variables and a copy of its CA.
    let environment = team.kubectl("exec app -- env");
    let variables = environment.lines().filter(|line| line.starts_with("AWS_") || line.starts_with("BUCKET_"));
    let variables: Vec<_> = variables.map(|line| format!("'{line}'")).collect();
    assert!(environment.contains("AWS_ENDPOINT_URL=https://"));
    let files = tempfile::tempdir().unwrap();
    std::fs::write(files.path().join("ca.crt"), team.kubectl("exec app -- cat /etc/s3/ca.crt")).unwrap();
    std::fs::write(files.path().join("cat.txt"), "purr\n").unwrap();
    let aws = |arguments: &str| {
        let (directory, variables) = (files.path().display(), variables.join(" "));
        let script = format!(
            "cd {directory}; export {variables} HOME=$(mktemp -d -p /run) AWS_MAX_ATTEMPTS=1; exec aws {arguments}"
        );
        inside::try_run(&["sh", "-euc", &script], b"")
    };

    aws("--ca-bundle ca.crt s3 cp cat.txt s3://$BUCKET_NAME/").unwrap();
    assert_eq!(aws(&format!("--ca-bundle ca.crt s3 cp s3://{bucket}/cat.txt -")).unwrap(), "purr\n");
    let untrusted = aws("s3 ls s3://$BUCKET_NAME").unwrap_err();
    assert!(untrusted.contains("CERTIFICATE_VERIFY_FAILED"), "{untrusted}");
    team.delete("Pod", "app");
}

pub fn kubectl_shows_the_usage_and_the_quota(team: &Team, bucket: &str) {
    let usage = wait("MinIO's scanner to count the objects", || {
        Some(team.get(CLAIM, "photos")["status"]["usage"].take()).filter(|usage| usage["objects"].as_i64() > Some(0))
    });
    assert!(usage["bytes"].as_i64() > Some(0), "{usage}");
    let table = team.kubectl("get bucketclaims photos");
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(rows[0], ["NAME", "TENANT", "BUCKET", "USED", "QUOTA", "READY", "AGE"]);
    assert_eq!([&rows[1][..3], &rows[1][4..6]].concat(), ["photos", "acme", bucket, "1Gi", "True"]);
    assert!(rows[1][3].starts_with(|first| ('1'..='9').contains(&first)), "{table}");
}
