//! What tells Prometheus where the metrics are.

use std::collections::BTreeSet;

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

/// A path, another path, and the metrics of the first that the second has too. A sum would count those twice.
const OVERLAPS: [(&str, &str, &str); 2] = [
    (CLUSTER_PATH, NODE_PATH, "minio_(audit|inter_node|notify|s3|software)_.*"),
    (NODE_PATH, CLUSTER_PATH, "minio_cluster_nodes_.*"),
];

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
    let mut paths: BTreeSet<_> = spec.prometheus_operator_scrape_metrics_paths.iter().map(String::as_str).collect();
    if paths.is_empty() {
        paths = [BUCKET_PATH, CLUSTER_PATH, NODE_PATH].into();
    }
    let endpoint = |path: &&str| {
        let set = |label: &str, value: &str| json!({"action": "replace", "targetLabel": label, "replacement": value});
        // Without `metrics_path`, the `up` series of two paths at one address would be one.
        let mut relabelings = vec![set("tenant", names.tenant), set("metrics_path", path)];
        if is_same_on_every_server(path) {
            // Every pod then yields the same target, which Prometheus keeps once, and which outlives any one pod.
            relabelings.push(set("__address__", &service));
            relabelings.push(json!({"action": "labeldrop", "regex": "pod|container|node"}));
        }
        let repeated = OVERLAPS.iter().filter(|(here, there, _)| here == path && paths.contains(there));
        let drops = repeated.map(|(.., regex)| json!({"action": "drop", "sourceLabels": ["__name__"], "regex": regex}));
        let authority = json!({"configMap": {"name": names.ca_config_map(), "key": names::CA_KEY}});
        trimmed(json!({
            "port": format!("{scheme}-minio"),
            "scheme": scheme,
            "path": path,
            "interval": options.interval,
            "authorization": {"type": "Bearer", "credentials": {"name": names.metrics_secret(), "key": TOKEN}},
            "tlsConfig": server_name.map(|name| json!({"ca": authority, "serverName": name})),
            "relabelings": relabelings,
            "metricRelabelings": drops.collect::<Value>(),
        }))
    };
    json!({
        "metadata": {"name": names.tenant, "labels": options.labels},
        "spec": {
            "jobLabel": names::TENANT,
            "selector": {"matchLabels": merged([json!(names.labels()), json!({names::ROLE: HEADLESS})])},
            "endpoints": paths.iter().map(endpoint).collect::<Value>(),
        },
    })
}

fn is_same_on_every_server(path: &str) -> bool {
    [CLUSTER_PATH, BUCKET_PATH, "/minio/metrics/v3/cluster"].iter().any(|shared| path.starts_with(shared))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn endpoints(spec: Value, server_name: Option<&str>) -> Vec<Value> {
        let tenant = json!({"metadata": {"name": "acme", "namespace": "ns"}, "spec": spec});
        let monitor = service_monitor(&serde_json::from_value(tenant).unwrap(), server_name);
        monitor["spec"]["endpoints"].as_array().unwrap().clone()
    }

    #[test]
    fn tls_decides_the_port_the_scheme_and_the_address() {
        for (server_name, port, address) in
            [(Some("a.example"), "https-minio", "minio.ns.svc:443"), (None, "http-minio", "minio.ns.svc:80")]
        {
            let cluster = &endpoints(json!({}), server_name)[1];
            assert_eq!([&cluster["port"], &cluster["relabelings"][2]["replacement"]], [port, address]);
            assert_eq!(cluster["tlsConfig"]["serverName"].as_str(), server_name);
        }
    }

    #[test]
    fn a_metric_is_dropped_only_if_another_path_has_it() {
        let drops = |paths: &[&str]| -> Vec<_> {
            let endpoints = endpoints(json!({"prometheusOperatorScrapeMetricsPaths": paths}), None);
            endpoints.iter().map(|endpoint| endpoint.get("metricRelabelings").is_some()).collect()
        };
        assert_eq!(drops(&[]), [false, true, true]);
        assert_eq!(drops(&[CLUSTER_PATH, CLUSTER_PATH]), [false]);
        assert_eq!(drops(&[NODE_PATH, BUCKET_PATH]), [false, false]);
    }
}
