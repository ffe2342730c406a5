//! Typed settings, against a real OpenID provider, Redis, NATS and a webhook.

use tenantry_e2e::{
    Story, Value, images, json,
    manifests::spec,
    openssl::{Key, authority, certificate},
    operator, wait,
};

const OPENID: &str = include_str!("../../fixtures/services/openid.sh");
const OPENID_TOKEN: &str = include_str!("../../fixtures/services/openid-token.sh");
const WEBHOOK: &str = include_str!("../../fixtures/services/webhook.sh");
const REDIS: &str = "exec redis-server --dir /tmp --requirepass redis-password-1";
const NATS: &str = "exec nats-server --auth nats-token-1234 --trace --log /tmp/log";

fn start_services(story: &Story) {
    let ca = authority("provider");
    let pair = certificate("openid", Key::EcPkcs8, &["openid"], Some(&ca));
    story.put_secret("provider-ca", &[("ca.crt", &ca.certificate)]);
    story.put_secret("provider-tls", &[("tls.crt", &pair.certificate), ("tls.key", &pair.key)]);
    let mut provider = story.plain_pod("openid", &images::services(), &["sh", "-ec", OPENID]);
    provider["spec"]["volumes"] = json!([{"name": "tls", "secret": {"secretName": "provider-tls"}}]);
    provider["spec"]["containers"][0]["volumeMounts"] = json!([{"name": "tls", "mountPath": "/tls"}]);
    story.serve_pod(provider, 4593);
    for (name, port, script) in [("webhook", 8080, WEBHOOK), ("redis", 6379, REDIS), ("nats", 4222, NATS)] {
        story.serve(name, &images::services(), port, script);
    }
}

fn in_pod(story: &Story, pod: &str, script: &str) -> String {
    story.try_kubectl(&["exec", pod, "--", "sh", "-ec", script], b"").unwrap_or_default()
}

/// Each value ends as an editor leaves it.
fn put_credentials(story: &Story, redis: &str, audit: &str) {
    let values = [
        ("redisPassword", redis),
        ("auditToken", audit),
        ("hookToken", "Bearer token-1234\n"),
        ("natsToken", "\u{feff}nats-token-1234\r\n"),
        ("clientSecret", "client-secret-1234\n"),
    ];
    story.put_secret("credentials", &values);
}

fn credential(key: &str) -> Value {
    json!({"name": "credentials", "key": key})
}

fn target(story: &Story, name: &str) -> Value {
    story.status()["targets"]
        .as_array()
        .into_iter()
        .flatten()
        .find(|it| it["name"] == name)
        .cloned()
        .unwrap_or_default()
}

#[test]
fn settings_are_tried_before_they_reach_the_servers_and_watched_afterwards() {
    let story = Story::begin();
    story.declare(spec(1, 1, json!({"requestAutoCert": true, "env": [{"name": "MINIO_BROSWER", "value": "on"}]})));
    start_services(&story);
    story.says("Ready", "Serving", "MINIO_BROSWER (the nearest is MINIO_BROWSER)");
    let before = story.processes();

    put_credentials(&story, "wrong-password-1", "Bearer wrong-token-1");
    let provider = json!({
        "name": "sso", "configURL": "https://openid:4593/api/oidc/.well-known/openid-configuration", "clientID": "minio",
        "clientSecret": credential("clientSecret"), "rolePolicies": ["photos"],
    });
    story.edit(|spec| {
        spec["env"] = Value::Null;
        spec["identity"] = json!({"openID": [provider]});
        spec["kms"] = json!({"builtIn": {}});
        spec["notificationTargets"] = json!([
            {"name": "my-cache", "redis": {"address": "redis:6379", "key": "photos", "passwordSecret": credential("redisPassword")}},
            {"name": "bus", "nats": {"address": "nats:4222", "subject": "photos", "tokenSecret": credential("natsToken")}},
            {"name": "hook", "webhook": {"endpoint": "http://webhook:8080", "authTokenSecret": credential("hookToken")}},
        ]);
        let notifications = ["my-cache", "bus", "hook"].map(|it| json!({"target": it, "events": ["s3:ObjectCreated:*"]}));
        spec["buckets"] = json!([{"name": "photos", "notifications": notifications}]);
        spec["policies"] = json!([{"name": "photos", "buckets": [{"name": "photos", "access": "ReadWrite"}]}]);
    });
    story.says("Stalled", "PreflightFailed", "certificate signed by unknown authority");
    story.edit(|spec| spec["identity"]["openID"][0]["caSecret"] = json!({"name": "provider-ca"}));
    story.says("Stalled", "PreflightFailed", "target my_cache (redis) does not work (notify: WRONGPASS");
    assert_eq!(story.processes(), before);

    put_credentials(&story, "redis-password-1\n", "Bearer wrong-token-1");
    story.restarted(&before);
    story.synced();
    story.reports("TargetsOnline", "Online");
    assert_eq!(story.count_events("Restarting"), 1);
    wait("the preflight pod to go", || story.list("Pod", "tenantry.dev/preflight").is_empty());
    someone_logs_in_and_each_target_hears_of_their_object(&story);
    the_audit_log_needs_no_restart(&story);

    story.delete_and_wait("pod redis openid --grace-period=1");
    story.says("TargetsOnline", "TargetOffline", "notification target my_cache (redis) is offline");
    story.says("TargetsOnline", "TargetOffline", "OpenID provider sso is offline");
    let series = format!(
        r#"name="my_cache",namespace="{}",purpose="Notification",tenant="acme",type="redis"}} 0"#,
        story.namespace
    );
    wait("the metric", || operator::fetch("/metrics").contains(&series));
    assert!(story.is("Ready") && target(&story, "bus")["online"] == true);
}

fn someone_logs_in_and_each_target_hears_of_their_object(story: &Story) {
    let provider = target(story, "sso");
    assert_eq!(provider["redirectURL"], "/oauth_callback");
    let page =
        in_pod(story, "openid", "curl -sk -H 'Host: console.example.com' https://acme-console:9443/api/v1/login");
    assert!(page.contains("redirect_uri=https%3A%2F%2Fconsole.example.com%2Foauth_callback"), "{page}");

    let (token, role) = (in_pod(story, "openid", OPENID_TOKEN), provider["arn"].as_str().unwrap());
    let form =
        format!("Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn={role}&WebIdentityToken={}", token.trim());
    let session = in_pod(story, "openid", &format!("curl -sk -d '{form}' https://minio/"));
    story.as_session(&session, "echo hi | mc pipe s3/photos/cat.jpg").unwrap();
    assert!(story.as_session(&session, "mc mb s3/other").is_err());
    assert!(story.root().sh("mc stat s3/photos/cat.jpg").contains("SSE-KMS"));

    assert_eq!(target(story, "my_cache")["arn"], "arn:minio:sqs::my_cache:redis");
    let stored = "redis-cli -a redis-password-1 hkeys photos";
    for (pod, script) in [("redis", stored), ("nats", "cat /tmp/log"), ("webhook", "cat /tmp/received")] {
        wait(&format!("the event to reach {pod}"), || in_pod(story, pod, script).contains("photos/cat.jpg"));
    }
}

fn the_audit_log_needs_no_restart(story: &Story) {
    let (before, root) = (story.processes(), story.root());
    let webhook = json!({"endpoint": "http://webhook:8080", "authTokenSecret": credential("auditToken")});
    story.edit(|spec| spec["audit"] = json!({"webhook": webhook}));
    story.says("Stalled", "PreflightFailed", "403 Forbidden");
    put_credentials(story, "redis-password-1", "Bearer token-1234");
    wait("the audit target to be online", || target(story, "tenantry")["online"] == true);
    root.sh("mc mb s3/audited");
    wait("the entry", || in_pod(story, "webhook", "cat /tmp/received").contains(r#""bucket":"audited""#));

    story.edit(|spec| spec["audit"] = Value::Null);
    wait("the audit target to go", || {
        story.count_events("AuditTargetRemoved") > 0 && target(story, "tenantry").is_null()
    });
    assert!(!root.sh("mc admin config get s3 audit_webhook").contains("tenantry"));
    assert_eq!(story.processes(), before);
}
