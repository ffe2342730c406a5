//! A real Prometheus, set up from ServiceMonitors as the Prometheus Operator would set it up.
//!
//! Debian builds Prometheus without Kubernetes discovery. So it is given every endpoint in a monitor's namespace, with
//! the labels that discovery adds, and picks, relabels and merges the targets itself.

use tenantry_e2e::{Cluster, Story, Value, json, wait};

pub struct Prometheus<'a> {
    story: &'a Story,
}

impl<'a> Prometheus<'a> {
    /// The monitors' Secrets and ConfigMaps must be in the story's namespace.
    pub fn start(story: &'a Story, monitors: &[Value], other_jobs: Vec<Value>) -> Self {
        let mut files = vec![json!({"configMap": {"name": "prometheus"}})];
        let mut jobs = other_jobs;
        for monitor in monitors {
            for endpoint in monitor["spec"]["endpoints"].as_array().unwrap() {
                jobs.push(job(jobs.len(), monitor, endpoint, &mut files));
            }
        }
        let config = json!({"global": {"scrape_interval": "2s"}, "scrape_configs": jobs}).to_string();
        story.apply(json!({"kind": "ConfigMap", "metadata": {"name": "prometheus"}, "data": {"config": config}}));

        let image = std::env::var("TENANTRY_E2E_PROMETHEUS_IMAGE").unwrap_or("localhost/prometheus:1".into());
        let command = ["/bin/prometheus", "--config.file=/files/config", "--storage.tsdb.path=/data"];
        let mut pod = story.plain_pod("prometheus", &image, &command);
        pod["spec"]["volumes"] =
            json!([{"name": "files", "projected": {"sources": files}}, {"name": "data", "emptyDir": {}}]);
        let container = &mut pod["spec"]["containers"][0];
        container["volumeMounts"] =
            json!([{"name": "files", "mountPath": "/files"}, {"name": "data", "mountPath": "/data"}]);
        container["readinessProbe"] = json!({"httpGet": {"path": "/-/ready", "port": 9090}, "periodSeconds": 1});
        story.apply(pod);
        wait("Prometheus", || story.get("Pod", "prometheus")["status"]["containerStatuses"][0]["ready"] == true);
        Self { story }
    }

    fn get(&self, call: &str) -> Value {
        let path = format!("/api/v1/namespaces/{}/pods/prometheus:9090/proxy/api/v1/{call}", self.story.namespace);
        serde_json::from_str::<Value>(&self.story.kubectl(&format!("get --raw {path}"))).unwrap()["data"].take()
    }

    /// The series that an expression gives now.
    pub fn query(&self, expression: &str) -> Vec<Value> {
        let encoded: String = expression.bytes().map(|byte| format!("%{byte:02x}")).collect();
        self.get(&format!("query?query={encoded}"))["result"].as_array().unwrap().clone()
    }

    /// Waits until `jobs` jobs have targets and all are up. Returns each as its path and its pod, or else its address.
    pub fn targets(&self, jobs: usize) -> Vec<String> {
        let mut errors = std::collections::BTreeSet::new();
        let targets = wait("every target to be up", || {
            let targets = self.get("targets?state=active")["activeTargets"].as_array().unwrap().clone();
            for error in targets.iter().filter_map(|it| it["lastError"].as_str()).filter(|it| !it.is_empty()) {
                if errors.insert(error.to_owned()) {
                    println!("a scrape failed: {error}");
                }
            }
            let found: std::collections::BTreeSet<_> = targets.iter().map(|it| it["scrapePool"].as_str()).collect();
            (found.len() == jobs && targets.iter().all(|it| it["health"] == "up")).then(|| targets.clone())
        });
        let describe = |target: &Value| {
            let path = text(&target["scrapeUrl"]).splitn(4, '/').last().unwrap();
            format!("/{path} {}", text(target["labels"].get("pod").unwrap_or(&target["labels"]["instance"])))
        };
        let mut targets: Vec<_> = targets.iter().map(describe).collect();
        targets.sort();
        targets
    }
}

/// Adds what the job reads to `files`. A field that is not translated here fails the test.
fn job(index: usize, monitor: &Value, endpoint: &Value, files: &mut Vec<Value>) -> Value {
    let mut file = |kind: &str, source: &Value| {
        let path = format!("{kind}-{index}");
        files.push(json!({kind: {"name": source["name"], "items": [{"key": source["key"], "path": path}]}}));
        format!("/files/{path}")
    };
    let spec = &monitor["spec"];
    let keep = |label: String, value: &Value| json!({"action": "keep", "source_labels": [label], "regex": value});
    let copy = |from: &str, to: &str| json!({"source_labels": [from], "target_label": to, "regex": "(.+)"});
    let selector = spec["selector"]["matchLabels"].as_object().unwrap();
    let mut steps: Vec<_> = selector.iter().map(|(key, value)| keep(service_label(key), value)).collect();
    steps.extend([
        keep("__meta_kubernetes_endpoint_port_name".into(), &endpoint["port"]),
        copy("__meta_kubernetes_namespace", "namespace"),
        copy("__meta_kubernetes_service_name", "service"),
        copy("__meta_kubernetes_pod_name", "pod"),
        copy("__meta_kubernetes_pod_container_name", "container"),
        copy("__meta_kubernetes_service_name", "job"),
        copy(&service_label(text(&spec["jobLabel"])), "job"),
        copy("__meta_kubernetes_endpoint_port_name", "endpoint"),
    ]);
    let targets = discover(text(&monitor["metadata"]["namespace"]));
    let mut job = json!({"job_name": format!("monitor-{index}"), "static_configs": targets});
    for (field, value) in endpoint.as_object().unwrap() {
        match field.as_str() {
            "port" => {}
            "scheme" => job["scheme"] = value.clone(),
            "path" => job["metrics_path"] = value.clone(),
            "interval" => job["scrape_interval"] = value.clone(),
            "honorLabels" => job["honor_labels"] = value.clone(),
            "relabelings" => steps.extend(relabelings(value)),
            "metricRelabelings" => job["metric_relabel_configs"] = relabelings(value).into(),
            "authorization" => {
                let token = file("secret", &value["credentials"]);
                job["authorization"] = json!({"type": value["type"], "credentials_file": token});
            }
            "tlsConfig" => {
                let authority = file("configMap", &value["ca"]["configMap"]);
                job["tls_config"] = json!({"ca_file": authority, "server_name": value["serverName"]});
            }
            other => panic!("{other} is not translated"),
        }
    }
    job["relabel_configs"] = steps.into();
    job
}

fn relabelings(steps: &Value) -> Vec<Value> {
    let field = |(key, value): (&String, &Value)| (key.replace("Label", "_label"), value.clone());
    steps.as_array().unwrap().iter().map(|step| step.as_object().unwrap().iter().map(field).collect()).collect()
}

/// A target for each port of each endpoint of each Service.
fn discover(namespace: &str) -> Vec<Value> {
    let cluster = Cluster::get();
    let mut targets = Vec::new();
    for service in cluster.list(namespace, "Service", "") {
        let name = text(&service["metadata"]["name"]);
        for slice in cluster.list(namespace, "EndpointSlice", &format!("kubernetes.io/service-name={name}")) {
            let each = |field: &str| slice[field].as_array().into_iter().flatten();
            for (endpoint, port) in each("endpoints").flat_map(|it| each("ports").map(move |port| (it, port))) {
                let pod = cluster.find(namespace, "Pod", text(&endpoint["targetRef"]["name"])).unwrap();
                let mut labels = json!({
                    "__meta_kubernetes_namespace": namespace,
                    "__meta_kubernetes_service_name": name,
                    "__meta_kubernetes_endpoint_port_name": port["name"],
                    "__meta_kubernetes_pod_name": pod["metadata"]["name"],
                    "__meta_kubernetes_pod_container_name": pod["spec"]["containers"][0]["name"],
                });
                for (key, value) in service["metadata"]["labels"].as_object().into_iter().flatten() {
                    labels[service_label(key)] = value.clone();
                }
                let address = format!("{}:{}", text(&endpoint["addresses"][0]), port["port"]);
                targets.push(json!({"targets": [address], "labels": labels}));
            }
        }
    }
    targets
}

fn service_label(key: &str) -> String {
    format!("__meta_kubernetes_service_label_{}", key.replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
}

/// The usual job for `prometheus.io/*` annotations, on an object that leads to `host`.
pub fn annotated_job(object: &Value, host: &Value) -> Value {
    let metadata = &object["metadata"];
    let annotation = |key: &str| text(&metadata["annotations"][format!("prometheus.io/{key}")]);
    assert_eq!(annotation("scrape"), "true");
    json!({
        "job_name": metadata["name"],
        "scheme": annotation("scheme"),
        "metrics_path": annotation("path"),
        "static_configs": [{"targets": [format!("{}:{}", text(host), annotation("port"))]}],
    })
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}
