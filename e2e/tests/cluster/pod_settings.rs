//! Pods and input as MinIO's operator takes them.

use tenantry_e2e::{Story, holds_for, json, manifests::spec, wait};

#[test]
fn a_pool_that_runs_as_root_writes_to_a_volume_that_another_user_owns() {
    let story = Story::begin();
    story.kubectl(&format!(
        "label --overwrite namespace {} pod-security.kubernetes.io/enforce=baseline",
        story.namespace
    ));
    let mut owner = story.container("owner", "chown 1000:1000 /v; chmod 755 /v", &[("data0", "/v")]);
    owner["securityContext"] = json!({});
    let mut spec = spec(1, 1, json!({"initContainers": [owner], "buckets": [{"name": "logs"}]}));
    spec["pools"][0]["securityContext"] = json!({"runAsUser": 0, "runAsGroup": 0, "runAsNonRoot": false});
    story.declare(spec);
    story.ready();
    story.synced();
    assert!(story.root().can_store("logs"));
}

#[test]
fn a_manifest_for_minios_operator_runs_and_then_causes_no_write() {
    let story = Story::begin();
    story.put_secret("old-root", &[("accesskey", "\u{feff}admin\r\n"), ("secretkey", "\u{feff}old-root-password\r\n")]);
    story.put_secret("env", &[("config.env", "set -a\nexport MINIO_SITE_REGION = \"north-1\"\n")]);
    let mounts = [("acme-tls", "/certs"), ("configuration", "/configuration")];
    let mut proxy = story.container("proxy", "trap exit TERM; sleep 3600 & wait", &mounts);
    // The API server puts its default in the place of this zero.
    proxy["readinessProbe"] = json!({"exec": {"command": ["true"]}, "timeoutSeconds": 0});
    let hosts = format!("acme-pool-0-{{0...3}}.acme-hl.{}.svc.{}", story.namespace, story.cluster_domain());
    let more = json!({
        "credsSecret": {"name": "old-root"},
        "configuration": {"name": "env"},
        "requestAutoCert": true,
        "certConfig": {"dnsNames": [hosts]},
        "sideCars": {"containers": [proxy]},
    });
    let mut spec = spec(1, 1, more);
    spec["pools"][0]["resources"] = json!({"requests": {"cpu": "0.0625"}});
    spec["pools"][0]["terminationGracePeriodSeconds"] = 0.into();
    story.declare(spec);
    story.says("Ready", "Serving", "sets nothing in line 1");
    story.says("Ready", "Serving", "credsSecret is deprecated");
    story.ready();
    assert_eq!(story.mc("admin", "old-root-password").json("admin info s3")["info"]["region"], "north-1");
    story.kubectl("exec acme-pool-0-0 --container proxy -- cat /certs/public.crt /configuration/config.env");

    let writes = || story.operator_writes().into_iter().flatten().filter(|it| it.contains("/statefulsets/")).count();
    let before = writes();
    story.kubectl("label service minio poke=1");
    holds_for(12, "the StatefulSet is left alone", || writes() == before);
    story.kubectl(r#"patch statefulset acme-pool-0 --patch {"spec":{"template":{"spec":{"nodeSelector":{"a":"b"}}}}}"#);
    wait("the repair", || {
        story.get("StatefulSet", "acme-pool-0")["spec"]["template"]["spec"]["nodeSelector"].is_null()
    });

    let servers = story.processes();
    story.edit(|spec| spec["pools"][0]["volumeClaimTemplate"]["metadata"]["labels"] = json!({"backup": "daily"}));
    wait("the claim's label", || story.list("PersistentVolumeClaim", "backup=daily").len() == 1);
    story.ready();
    story.edit(|spec| spec["env"] = json!([{"name": "MINIO_API_ROOT_ACCESS", "value": "off"}]));
    story.says("Stalled", "InvalidEnvironment", "MINIO_API_ROOT_ACCESS");
    assert_eq!(story.processes(), servers);
}

#[test]
fn a_new_name_for_root_waits_for_approval_while_root_has_keys() {
    let story = Story::begin();
    story.put_secret("root", &[("username", "first"), ("password", "the-root-password")]);
    story.declare(spec(1, 1, json!({"rootCredentials": {"name": "root"}})));
    story.ready();
    let root = story.mc("first", "the-root-password");
    root.sh("mc admin user svcacct add s3 first --access-key scripts --secret-key scripts-password");

    let before = story.processes();
    story.put_secret("root", &[("username", "second"), ("password", "the-root-password")]);
    story.says("Stalled", "RestartPending", "(1) stop working");
    assert_eq!(story.processes(), before);
    story.approve();
    story.restarted(&before);
    story.mc("second", "the-root-password").sh("mc ls s3");
    assert!(story.mc("scripts", "scripts-password").try_sh("mc ls s3").is_err());
}
