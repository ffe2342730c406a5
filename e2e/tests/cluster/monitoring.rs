//! The metrics token, and what the operator tells of itself. The stories with a Prometheus are among the serial ones.

use tenantry_e2e::{Story, Value, json, manifests::spec, operator, wait};

#[test]
fn the_token_reads_only_metrics_outlives_root_and_goes_when_turned_off() {
    let story = Story::begin();
    let set_root = |user, password| story.put_secret("root", &[("user", user), ("password", password)]);
    set_root("first", "first-password");
    let root = json!({"name": "root", "userKey": "user", "passwordKey": "password"});
    story.declare(spec(1, 1, json!({"rootCredentials": root, "monitoring": {"serviceMonitor": {"enabled": true}}})));
    story.ready();
    let stored =
        || wait("the token", || story.find("Secret", "acme-metrics-token").map(|_| story.secret("acme-metrics-token")));
    let secret = stored();
    let scrape = |token: &str| {
        let header = format!("--header 'Authorization: Bearer {token}'");
        story.sh(&format!("timeout 10 wget -qO- {header} http://minio/minio/v2/metrics/cluster 2>&1 || :"))
    };
    let token_works = || scrape(&secret["token"]).contains("minio_cluster_health_status");
    wait("the token to work", token_works);
    assert!(scrape("another").contains("403"));

    story.mc("first", "first-password").sh("mc mb s3/private; echo secret | mc pipe s3/private/object");
    let identity = story.mc(&secret["accessKey"], &secret["secretKey"]);
    for command in [
        "cat s3/private/object",
        "mb s3/other",
        "admin user list s3",
        "admin config export s3",
        "admin accesskey create s3",
        "admin user svcacct add s3 first",
        "admin user svcacct list s3 first",
        &format!("admin user svcacct edit s3 {} --secret-key another-key", secret["accessKey"]),
    ] {
        let refusal = identity.try_sh(&format!("mc {command}")).expect_err(command);
        assert!(refusal.contains("Access Denied") || refusal.contains("Insufficient permissions"), "{refusal}");
    }

    for (user, password) in [("first", "second-password"), ("second", "second-password")] {
        let before = story.processes();
        set_root(user, password);
        story.restarted(&before);
        wait("the token to work again", token_works);
    }
    assert_eq!(story.secret("acme-metrics-token"), secret);
    let public = story.kubectl("get tenants,events --output json") + &operator::log_about(&story.namespace);
    assert!(secret.values().all(|value| !public.contains(value)));

    let (before, root) = (story.processes(), story.mc("second", "second-password"));
    story.kubectl("delete secret acme-metrics-token");
    let new = stored();
    wait("the new token to work", || scrape(&new["token"]).contains("minio_cluster_health_status"));
    assert!(scrape(&secret["token"]).contains("403"), "deleting the Secret replaces the token");

    let has_key = || root.sh("mc --json admin user svcacct list s3 second").contains(&new["accessKey"]);
    assert!(has_key());
    story.edit(|spec| spec["monitoring"] = json!({}));
    wait("the Secret to go", || story.find("Secret", "acme-metrics-token").is_none());
    assert!(!has_key() && scrape(&new["token"]).contains("403"));
    assert_eq!(story.processes(), before);
}

#[test]
fn the_operator_tells_how_each_tenant_is() {
    let more = json!({"requestAutoCert": true, "iam": {"syncInterval": "5s"}, "buckets": [{"name": "photos"}]});
    let story = Story::running(spec(1, 1, more));
    story.synced();
    let series = || -> Vec<String> {
        let own = format!(r#"namespace="{}","#, story.namespace);
        let text = operator::fetch("/metrics");
        let lines = text.lines().filter(|line| line.contains(&own));
        lines.map(|line| line.replace(&own, "").replace(r#"tenant="acme""#, "").replace(",}", "}")).collect()
    };
    let shows = |line: &str| wait(line, || series().iter().any(|it| it == line));
    shows(r#"tenantry_tenant_condition{condition="Ready"} 1"#);
    shows(r#"tenantry_tenant_health{health="green"} 1"#);
    let expiry: jiff::Timestamp = story.status()["certificates"]["notAfter"].as_str().unwrap().parse().unwrap();
    shows(&format!("tenantry_tenant_certificate_expiration_timestamp_seconds{{}} {}", expiry.as_second()));

    shows(r#"tenantry_drift_repaired_total{controller="iam"} 0"#);
    shows(r#"tenantry_drift_repaired_total{controller="tenant"} 0"#);
    story.root().sh("mc rb s3/photos");
    story.edit_object("Service", "acme-console", |service| service["spec"]["selector"] = json!({"app": "other"}));
    shows(r#"tenantry_drift_repaired_total{controller="iam"} 1"#);
    shows(r#"tenantry_drift_repaired_total{controller="tenant"} 1"#);

    story.edit(|spec| spec["users"] = json!([{"name": "no-such-secret", "policies": ["readonly"]}]));
    shows("tenantry_tenant_pending_items{} 1");
    story.kubectl("annotate tenant acme tenantry.dev/paused=true");
    shows("tenantry_tenant_paused{} 1");
    story.kubectl("delete tenant acme");
    wait("the Tenant's series to go", || series().is_empty());

    assert_eq!(["/healthz", "/readyz"].map(operator::fetch), ["ok\n"; 2]);
    let log: Vec<Value> = operator::log_about("").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(log.iter().all(|line| ["timestamp", "level", "message"].iter().all(|field| line[field].is_string())));
    assert!(log.iter().any(|line| line["span"]["namespace"] == story.namespace && line["span"]["tenant"] == "acme"));
}
