//! Tenants that MinIO's own operator built.

use tenantry_e2e::{
    Story, Value, images, json,
    predecessor::{CONFIGURATION, ROOT, spec},
    wait,
};

fn sidecars(story: &Story) -> usize {
    story.pods().iter().filter(|pod| pod["spec"]["containers"][1]["name"] == "sidecar").count()
}

/// Each Service's identity and address.
fn addresses(story: &Story) -> Vec<Value> {
    let address =
        |it: &Value| json!([it["metadata"]["uid"], it["spec"]["clusterIP"], it["spec"]["ports"][0]["nodePort"]]);
    story.list("Service", "").iter().map(address).collect()
}

fn replace_a_pod(story: &Story, name: &str) {
    let before = story.processes();
    story.delete_and_wait(&format!("pod {name}"));
    wait("the pod to return", || {
        let is_ready = |it: &Value| it["type"] == "Ready" && it["status"] == "True";
        let pod = story.find("Pod", name).unwrap_or_default();
        story.processes().get(name) != before.get(name)
            && pod["status"]["conditions"].as_array().is_some_and(|all| all.iter().any(is_ready))
    });
    story.ready();
}

#[test]
fn a_tenant_is_taken_over_under_load_and_then_upgraded() {
    let story = Story::inherited(spec(4, json!({"users": [{"name": "dismissed"}], "buckets": [{"name": "declared"}]})));
    story.put_secret("dismissed", &[("CONSOLE_ACCESS_KEY", "dismissed"), ("CONSOLE_SECRET_KEY", "dismissed-password")]);
    story.kubectl(r#"patch service acme-console --patch {"spec":{"type":"NodePort"}}"#);
    story.kubectl("annotate service minio example.com/by-hand=yes");
    let root = story.inherited_root();
    wait("their servers to take writes", || {
        root.try_sh("mc mb --ignore-existing s3/load").is_ok() && root.can_store("load")
    });
    let load = root.start_load();
    let set = || story.get("StatefulSet", "acme-pool-0");
    let as_found = || (story.processes(), addresses(&story), story.served(), set()["metadata"]["uid"].take());
    let before = as_found();

    // An edit that the servers never loaded would split them at the next restart.
    story.put_secret("acme-env", &[("config.env", &CONFIGURATION.replace("off", "on"))]);
    story.hand_over();
    story.says("Stalled", "TakeoverMismatch", "in MINIO_BROWSER,");
    story.put_secret("acme-env", &[("config.env", &CONFIGURATION.replace("password-1", "password-2"))]);
    story.says("Stalled", "TakeoverMismatch", "MINIO_ROOT_PASSWORD");
    assert_eq!((&set()["metadata"]["generation"], story.find("Secret", "acme-takeover")), (&json!(1), None));

    story.put_secret("acme-env", &[("config.env", CONFIGURATION)]);
    story.says("Ready", "Serving", "edit neither pools nor configuration");
    story.synced();
    assert_eq!(as_found(), before);
    assert!(root.can_store("declared"));
    assert!(root.try_sh("mc admin user info s3 dismissed").is_err());
    assert_eq!(
        [&story.status()["waitingOnReady"], &story.status()["healthMessage"]]
            .map(|it| it == "Theirs" || it == "2026-01-01T00:00:00Z"),
        [false; 2]
    );
    let owned =
        story.kubectl("get tenant,statefulset,service,serviceaccount,secret --show-managed-fields --output json");
    assert!(!owned.contains(r#""manager": "minio-operator""#), "{owned}");
    story.edit(|spec| spec["serviceMetadata"] = json!({}));
    let annotations = || story.get("Service", "minio")["metadata"]["annotations"].take();
    wait("the annotation to go", || annotations()["example.com/from-spec"].is_null());
    assert_eq!(annotations()["example.com/by-hand"], "yes");

    replace_a_pod(&story, "acme-pool-0-2");
    assert_eq!((sidecars(&story), &story.status()["drivesOnline"]), (3, &json!(4)));
    let context = story.get("Pod", "acme-pool-0-2")["spec"]["securityContext"].take();
    assert_eq!(
        [&context["runAsUser"], &context["fsGroup"], &context["runAsGroup"]],
        [&json!(1001), &json!(1002), &Value::Null]
    );
    assert!(story.find("Role", "acme-role").is_some());
    assert_eq!(load.finish().failures, "");

    let (load, before) = (root.resume_load(), story.processes());
    story.edit(|spec| spec["image"] = images::minio().into());
    story.reports("Stalled", "RestartPending");
    assert_eq!(story.processes(), before);
    assert_eq!(story.approve()["changes"], json!([format!("image {}", images::minio())]));
    story.restarted(&before);
    wait("the sidecars' rights to go", || story.names("Role").is_empty() && story.names("RoleBinding").is_empty());
    assert_eq!(sidecars(&story), 0);
    assert!(load.finish().objects > 20);
}

#[test]
fn bucket_dns_keeps_its_sidecar_until_a_restart_and_sftp_its_host_key() {
    let story = Story::inherited(spec(1, json!({"features": {"bucketDNS": true, "enableSFTP": true}})));
    let root = story.inherited_root();
    wait("a bucket", || root.try_sh("mc mb --ignore-existing s3/load").is_ok());
    root.fill(3);
    let (host_key, before) = (story.sftp_host_key(ROOT), story.processes());
    story.hand_over();
    story.says("Ready", "Serving", "as bucketDNS uses the sidecar");
    assert_eq!(story.processes(), before);
    replace_a_pod(&story, "acme-pool-0-0");
    assert_eq!(sidecars(&story), 1);

    let before = story.processes();
    story.kubectl("annotate tenant acme tenantry.dev/restart=1");
    assert_eq!(story.approve()["class"], "Together");
    story.restarted(&before);
    assert_eq!((sidecars(&story), story.sftp_host_key(ROOT), root.verify()), (0, host_key, 3));
    wait("the bucket's Service", || story.find("Service", "load").is_some());
}
