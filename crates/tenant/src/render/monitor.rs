//! What tells Prometheus where the metrics are.

use serde_json::{Value, json};
use tenantry_api::{
    Tenant,
    names::{self, Names},
};

use super::{merged, services::HEADLESS, trimmed};
use crate::plan::monitoring::TOKEN;

pub const CLUSTER_PATH: &str = "/minio/v2/metrics/cluster";
pub const NODE_PATH: &str = "/minio/v2/metrics/node";
const BUCKET_PATH: &str = "/minio/v2/metrics/bucket";

pub fn annotations(path: &str, tls: bool) -> Value {
    json!({
        "prometheus.io/scrape": "true",
        "prometheus.io/scheme": names::scheme(tls),
        "prometheus.io/port": names::SERVER_PORT.to_string(),
        "prometheus.io/path": path,
    })
}

/// `server_name` is a name in every server's certificate, or `None` with TLS off.
pub fn service_monitor(tenant: &Tenant, server_name: Option<&str>) -> Value {
    let (spec, names) = (&tenant.spec, Names::of(tenant));
    let options = spec.monitoring.clone().unwrap_or_default().service_monitor;
    let scheme = names::scheme(server_name.is_some());
    let service =
        format!("{}.{}.svc:{}", spec.service_name(), names.namespace, names::service_port(server_name.is_some()));
    let endpoint = |path: &str| {
        // Without this label, the `up` series of two paths at one address would be one.
        let mut relabelings = vec![json!({"action": "replace", "targetLabel": "metrics_path", "replacement": path})];
        if is_same_on_every_server(path) {
            // Every pod then yields the same target, which Prometheus keeps once, and which outlives any one pod.
            relabelings.push(json!({"action": "replace", "targetLabel": "__address__", "replacement": service}));
            relabelings.push(json!({"action": "labeldrop", "regex": "pod|container|node"}));
        }
        let authority = json!({"configMap": {"name": names.ca_config_map(), "key": names::CA_KEY}});
        trimmed(json!({
            "port": format!("{scheme}-minio"),
            "scheme": scheme,
            "path": path,
            "interval": options.interval,
            "authorization": {"type": "Bearer", "credentials": {"name": names.metrics_secret(), "key": TOKEN}},
            "tlsConfig": server_name.map(|name| json!({"ca": authority, "serverName": name})),
            "relabelings": relabelings,
        }))
    };
    let mut paths: Vec<_> = spec.prometheus_operator_scrape_metrics_paths.iter().map(String::as_str).collect();
    if paths.is_empty() {
        paths = vec![BUCKET_PATH, CLUSTER_PATH, NODE_PATH];
    }
    paths.sort_unstable();
    paths.dedup();
    json!({
        "metadata": {"name": names.tenant, "labels": options.labels},
        "spec": {
            "jobLabel": names::TENANT,
            "selector": {"matchLabels": merged([json!(names.labels()), json!({names::ROLE: HEADLESS})])},
            "endpoints": paths.into_iter().map(endpoint).collect::<Value>(),
        },
    })
}

fn is_same_on_every_server(path: &str) -> bool {
    [CLUSTER_PATH, BUCKET_PATH, "/minio/metrics/v3/cluster"].iter().any(|shared| path.starts_with(shared))
}
