//! One of four servers accepts connections, and never answers.

use tenantry_e2e::{
    Fault, Process, Story, json,
    manifests::spec,
    sts::{AUDIENCE, form},
    wait,
};

#[test]
fn the_tenant_stays_ready_names_the_server_and_still_grants_and_revokes() {
    // With this probe the pod stays ready, and it is the one that the operator asks first.
    let users = json!([{"name": "leaver", "generate": true, "policies": ["readwrite"]}]);
    let story = Story::running(spec(4, 1, json!({"readiness": {"tcpSocket": {"port": 9000}}, "users": users})));
    story.synced();
    story.bind("app", &story.namespace, "app", json!({"policies": ["readwrite"]}));
    let (replica, request) = (story.sts_replicas().remove(0), form(&story.token("app", AUDIENCE)));
    let exchange =
        || replica.post(&format!("/sts/{}", story.namespace), &request).is_ok_and(|it| it.contains("<SessionToken>"));
    wait("credentials", exchange);

    let root = story.secret("acme-root");
    let credentials = (root["MINIO_ROOT_USER"].as_str(), root["MINIO_ROOT_PASSWORD"].as_str());
    let root = story.mc_at("http://acme-pool-0-1.acme-hl:9000", credentials, "on");

    let hung = Fault::freeze(&Process::of(&story.namespace, "acme-pool-0-0"));
    story.edit(|spec| spec["users"][0]["disabled"] = true.into());
    wait("credentials", exchange);
    story.says("Degraded", "DrivesOffline", "no answer from acme-pool-0-0");
    wait("the Tenant to be ready", || story.is("Ready"));
    wait("the user to be disabled", || root.try_sh("mc admin user list s3").is_ok_and(|it| it.contains("disabled")));

    drop(hung);
    story.ready();
    story.synced();
}
