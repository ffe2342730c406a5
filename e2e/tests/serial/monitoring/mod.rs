//! Prometheus scrapes a Tenant and the operator. These stories install the ServiceMonitor CRD, and remove it.

mod prometheus;
mod queries;

use prometheus::{Prometheus, annotated_job};
use tenantry_e2e::{
    Cluster, OtherCrd, Story, Value, json,
    manifests::{self, example, spec},
    operator, upstream, wait,
};

#[test]
fn prometheus_gets_each_metric_once_and_all_that_the_dashboard_and_alerts_need() {
    let story = Story::begin();
    let mut tenant = example("monitoring.yaml").remove(0);
    tenant["spec"]["pools"][0]["servers"] = 2.into();
    tenant["spec"]["monitoring"]["serviceMonitor"]["interval"] = "2s".into();
    // A bucket has a size once the scanner has seen it.
    tenant["spec"]["env"] = json!([{"name": "MINIO_SCANNER_SPEED", "value": "fastest"}]);
    let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": story.namespace}});
    tenant["spec"]["selfService"] = json!({"namespaceSelector": selector});
    // A claim's usage is read at each drift check.
    tenant["spec"]["iam"]["syncInterval"] = "10s".into();
    let (version, metadata) = ("tenantry.dev/v1", json!({"name": "logs"}));
    let logs =
        |kind: &str, spec: Value| json!({"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec});
    let claim = logs("BucketClaim", json!({"tenantRef": {"name": "acme"}, "quota": "1Gi"}));
    let access = logs("BucketAccess", json!({"buckets": [{"claim": "logs", "access": "Read"}]}));
    story.apply_all(vec![tenant, claim, access]);
    story.ready();
    story.synced();
    story.says("Ready", "Serving", "there is no ServiceMonitor, as its CRD is not installed");
    let (before, root) = (story.processes(), story.root());
    assert!(root.can_store("photos") && root.try_sh("mc cat s3/photos/missing").is_err());
    story.kubectl("wait bucketclaim/logs bucketaccess/logs --for condition=Ready --timeout 300s");
    assert!(root.can_store(story.get("BucketClaim", "logs")["status"]["bucketName"].as_str().unwrap()));

    let _crd = OtherCrd::install("monitoring.coreos.com", "ServiceMonitor");
    let monitor = wait("the ServiceMonitor", || story.find("ServiceMonitor", "acme"));
    wait("the note to go", || !story.reports("Ready", "Serving").contains("ServiceMonitor"));
    assert_eq!(monitor["metadata"]["labels"]["release"], "prometheus");
    assert_fits_the_crd(&story, &monitor);

    // MinIO keeps its first answer about buckets for a minute.
    wait("the scanner", || root.json("admin info s3")["info"]["objects"]["count"] == 2);
    let own = OperatorMonitor::apply();
    let prometheus = Prometheus::start(&story, &[monitor, own.monitor()], Vec::new());
    let (service, targets) = (format!("minio.{}.svc:443", story.namespace), prometheus.targets(4));
    let (replicas, targets) = targets.split_at(operator::REPLICAS);
    assert!(replicas.iter().all(|target| target.starts_with("/metrics tenantry-")), "{replicas:?}");
    let expected = [("bucket", &*service), ("cluster", &service), ("node", "acme-pool-0-0"), ("node", "acme-pool-0-1")];
    assert_eq!(targets, expected.map(|(path, target)| format!("/minio/v2/metrics/{path} {target}")));

    for query in queries::dashboard(&story.namespace).into_iter().chain(queries::alert_selectors()) {
        wait(&format!("an answer to {query}"), || !prometheus.query(&query).is_empty());
    }
    for (metric, count) in [
        ("tenantry_leader == 1", 1),
        ("minio_cluster_nodes_online_total", 1),
        ("minio_cluster_capacity_usable_total_bytes", 1),
        ("minio_bucket_usage_total_bytes", 2),
        ("tenantry_bucket_claim_used_bytes", 1),
        ("minio_node_drive_total_bytes", 2),
        ("minio_s3_traffic_sent_bytes", 2),
    ] {
        assert_eq!(prometheus.query(metric).len(), count, "{metric}");
    }
    let on_two_paths = r#"count by (__name__) (count by (__name__, metrics_path) ({__name__=~"minio_.+"})) > 1"#;
    assert_eq!(prometheus.query(on_two_paths), [Value::Null; 0]);

    // The operator would write the monitor again and again if the API server had dropped a field of it.
    if let Some(writes) = story.operator_writes() {
        assert_eq!(writes.iter().filter(|write| write.contains("/servicemonitors/")).count(), 1);
    }
    story.edit(|spec| spec["monitoring"]["serviceMonitor"]["enabled"] = false.into());
    wait("the ServiceMonitor to go", || story.find("ServiceMonitor", "acme").is_none());
    assert_eq!(story.processes(), before);
}

#[test]
fn upstreams_switch_and_annotations_are_scraped_too() {
    let _crd = OtherCrd::install("monitoring.coreos.com", "ServiceMonitor");
    let paths = ["/minio/metrics/v3/cluster/health", "/minio/v2/metrics/resource"];
    let more = json!({"prometheusOperator": true, "prometheusOperatorScrapeMetricsPaths": paths});
    let story = Story::running(spec(1, 1, more));
    let monitor = wait("the ServiceMonitor", || story.find("ServiceMonitor", "acme"));
    assert_fits_the_crd(&story, &monitor);
    let prometheus = Prometheus::start(&story, &[monitor], Vec::new());
    let expected = [format!("{} minio.{}.svc:80", paths[0], story.namespace), format!("{} acme-pool-0-0", paths[1])];
    assert_eq!(prometheus.targets(2), expected);
    wait("a metric of version 3", || prometheus.query("minio_cluster_health_drives_online_count == 1").len() == 1);
    story.delete_and_wait("pod prometheus");

    story.edit(|spec| spec["monitoring"] = json!({"serviceMonitor": {"labels": {"release": "not a label"}}}));
    story.says("Ready", "Serving", "Note: cannot apply ServiceMonitor acme");

    let before = story.processes();
    story.edit(|spec| spec["monitoring"] = json!({"serviceMonitor": {"enabled": false}, "annotations": true}));
    story.restarted(&before);
    assert!(story.find("ServiceMonitor", "acme").is_none(), "monitoring overrides prometheusOperator");
    let pod = story.pods().remove(0);
    let jobs = [&pod, &story.get("Service", "minio")].map(|object| annotated_job(object, &pod["status"]["podIP"]));
    let prometheus = Prometheus::start(&story, &[], jobs.into());
    assert_eq!(prometheus.targets(2).len(), 2);
    for metric in [r#"minio_cluster_health_status{job="minio"}"#, r#"minio_node_drive_total{job="acme-pool-0-0"}"#] {
        wait(metric, || prometheus.query(metric).len() == 1);
    }
}

/// With the real CRD, this also shows that the way in which the operator writes would refuse an unknown field.
fn assert_fits_the_crd(story: &Story, monitor: &Value) {
    let try_apply = |spec: &Value, validation: &str| {
        let object = json!({"apiVersion": monitor["apiVersion"], "kind": monitor["kind"], "metadata": {"name": "copy"}, "spec": spec});
        let arguments = ["apply", "--server-side", "--dry-run=server", validation, "--output=json", "--filename=-"];
        story.try_kubectl(&arguments, object.to_string().as_bytes())
    };
    let stored: Value = serde_json::from_str(&try_apply(&monitor["spec"], "--validate=strict").unwrap()).unwrap();
    assert_eq!(stored["spec"], monitor["spec"]);
    if upstream("crds").is_some() {
        let mut misspelt = monitor["spec"].clone();
        misspelt["endpoints"][0]["tlsconfig"] = json!({});
        assert!(try_apply(&misspelt, "--validate=ignore").unwrap_err().contains("tlsconfig"));
    }
}

/// `deploy/monitoring/operator.yaml`, applied until this is dropped.
struct OperatorMonitor(String);

impl OperatorMonitor {
    fn apply() -> Self {
        let file = format!("{}/operator.yaml", queries::DIRECTORY);
        Cluster::get().kubectl(&["create", "--validate=strict", "--filename", &file], b"").unwrap();
        let applied = Self(file);
        operator::all_ready();
        wait("the operator's endpoints", || {
            let selector = "kubernetes.io/service-name=tenantry-metrics";
            Cluster::get()
                .list(operator::NAMESPACE, "EndpointSlice", selector)
                .iter()
                .any(|it| it["endpoints"][operator::REPLICAS - 1].is_object())
        });
        applied
    }

    fn monitor(&self) -> Value {
        manifests::read(&self.0).into_iter().find(|object| object["kind"] == "ServiceMonitor").unwrap()
    }
}

impl Drop for OperatorMonitor {
    fn drop(&mut self) {
        drop(Cluster::get().kubectl(&["delete", "--filename", &self.0], b""));
    }
}
