//! The ServiceMonitor, which tells the Prometheus Operator where the metrics are.

use std::collections::BTreeSet;

use k8s_openapi::{
    api::core::v1::{ConfigMapKeySelector, SecretKeySelector},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use serde::Serialize;
use serde_with::skip_serializing_none;
use tenantry_api::{
    Tenant,
    names::{self, Names},
};

use super::{metrics_token, services::HEADLESS};
use crate::{
    keys::METRICS_TOKEN,
    kinds::Kind,
    plan::{
        stage::{Inputs, Output},
        workload::InForce,
    },
    problem::Reason,
    render::{
        manifest::{Manifest, labelled, map, selector, union},
        scrape::{BUCKET_PATH, CLUSTER_PATH, NODE_PATH},
    },
};

/// A path, another path, and the metrics of the first that the second has too. A sum would count those twice.
const OVERLAPS: [(&str, &str, &str); 2] = [
    (CLUSTER_PATH, NODE_PATH, "minio_(audit|inter_node|notify|s3|software)_.*"),
    (NODE_PATH, CLUSTER_PATH, "minio_cluster_nodes_.*"),
];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Spec<'a> {
    job_label: &'a str,
    selector: LabelSelector,
    endpoints: Vec<Endpoint<'a>>,
}

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Endpoint<'a> {
    port: String,
    scheme: &'a str,
    path: &'a str,
    interval: Option<&'a str>,
    authorization: Authorization,
    tls_config: Option<TlsConfig<'a>>,
    relabelings: Vec<Relabeling<'a>>,
    metric_relabelings: Option<[Relabeling<'a>; 1]>,
}

#[derive(Serialize)]
#[serde(tag = "type")]
enum Authorization {
    Bearer { credentials: SecretKeySelector },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TlsConfig<'a> {
    ca: Authority,
    server_name: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Authority {
    ConfigMap(ConfigMapKeySelector),
}

#[derive(Serialize)]
#[serde(tag = "action", rename_all = "lowercase", rename_all_fields = "camelCase")]
enum Relabeling<'a> {
    Replace { target_label: &'a str, replacement: &'a str },
    LabelDrop { regex: &'a str },
    Drop { source_labels: [&'a str; 1], regex: &'a str },
}

pub fn plan(inputs: &Inputs<'_>, InForce { workload, .. }: &InForce, out: &mut Output) {
    let Some(workload) = workload else { return };
    if !inputs.spec.service_monitor() {
        return metrics_token::revoke(inputs, out);
    }
    metrics_token::grant(inputs, out);
    if inputs.seen.children.unknown_kinds.contains(&Kind::SERVICE_MONITOR) {
        let message = "there is no ServiceMonitor, as its CRD is not installed; install the Prometheus Operator";
        return out.report(Reason::MonitorUnavailable.because(message));
    }
    let server_name = workload.certificates.files.get(names::SERVER_NAME_KEY).filter(|_| workload.settings.tls);
    out.want(service_monitor(&inputs.tenant, server_name.map(String::as_str)));
}

/// `server_name` is a name in every server's certificate, or `None` with TLS off.
fn service_monitor(tenant: &Tenant, server_name: Option<&str>) -> Manifest {
    let (spec, names) = (&tenant.spec, Names::of(tenant));
    let options = spec.monitoring.clone().unwrap_or_default().service_monitor;
    let scheme = names::scheme(server_name.is_some());
    let service =
        format!("{}.{}.svc:{}", spec.service_name(), names.namespace, spec.service_port(server_name.is_some()));
    let mut paths: BTreeSet<_> = spec.prometheus_operator_scrape_metrics_paths.iter().map(String::as_str).collect();
    if paths.is_empty() {
        paths = [BUCKET_PATH, CLUSTER_PATH, NODE_PATH].into();
    }
    let endpoint = |&path| {
        let set = |target_label, replacement| Relabeling::Replace { target_label, replacement };
        // Without `metrics_path`, the `up` series of two paths at one address would be one.
        let mut relabelings = vec![set("tenant", names.tenant), set("metrics_path", path)];
        if is_same_on_every_server(path) {
            // Every pod then yields the same target, which Prometheus keeps once, and which outlives any one pod.
            relabelings.extend([set("__address__", &service), Relabeling::LabelDrop { regex: "pod|container|node" }]);
        }
        let repeated = OVERLAPS.iter().find(|(here, there, _)| *here == path && paths.contains(there));
        let credentials = SecretKeySelector { name: names.metrics_secret(), key: METRICS_TOKEN.into(), optional: None };
        let ca = ConfigMapKeySelector { name: names.ca_config_map(), key: names::CA_KEY.into(), optional: None };
        Endpoint {
            port: format!("{scheme}-minio"),
            scheme,
            path,
            interval: tenantry_api::non_empty(&options.interval),
            authorization: Authorization::Bearer { credentials },
            tls_config: server_name.map(|server_name| TlsConfig { ca: Authority::ConfigMap(ca), server_name }),
            relabelings,
            metric_relabelings: repeated.map(|(.., regex)| [Relabeling::Drop { source_labels: ["__name__"], regex }]),
        }
    };
    let selector = selector(union([names.labels(), map([(names::ROLE, HEADLESS)])]));
    let spec = Spec { job_label: names::TENANT, selector, endpoints: paths.iter().map(endpoint).collect() };
    Manifest::custom(Kind::SERVICE_MONITOR, labelled(names.tenant, options.labels.clone()), spec)
}

fn is_same_on_every_server(path: &str) -> bool {
    [CLUSTER_PATH, BUCKET_PATH, "/minio/metrics/v3/cluster"].iter().any(|shared| path.starts_with(shared))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn endpoints(spec: Value, server_name: Option<&str>) -> Vec<Value> {
        let tenant = json!({"metadata": {"name": "acme", "namespace": "ns"}, "spec": spec});
        let monitor = service_monitor(&serde_json::from_value(tenant).unwrap(), server_name);
        monitor.object["spec"]["endpoints"].as_array().unwrap().clone()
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
