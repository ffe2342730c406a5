//! Other servers that a story needs, such as a directory or a broker.

use serde_json::{Value, json};

use crate::{Story, wait};

impl Story {
    /// Runs a script in a pod, behind a Service of the same name, and waits until its port answers.
    pub fn serve(&self, name: &str, image: &str, port: u16, script: &str) {
        self.serve_pod(self.plain_pod(name, image, &["sh", "-ec", script]), port);
    }

    pub fn serve_pod(&self, mut pod: Value, port: u16) {
        let name = pod["metadata"]["name"].as_str().unwrap().to_owned();
        pod["spec"]["containers"][0]["readinessProbe"] = json!({"tcpSocket": {"port": port}, "periodSeconds": 1});
        wait("the namespace's default ServiceAccount", || self.find("ServiceAccount", "default").is_some());
        self.apply(pod);
        let service = json!({"selector": {"app": name}, "ports": [{"port": port}]});
        self.apply(json!({"kind": "Service", "metadata": {"name": name}, "spec": service}));
        wait(&format!("{name} to answer"), || self.try_sh(&format!("nc -w 2 {name} {port} -e true")).is_ok());
    }
}
