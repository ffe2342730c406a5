//! One of the operator's processes, and the faults that a test can cause in it.

use jiff::Timestamp;
use tenantry_e2e::{Cluster, Process, Value, inside, operator, wait};

/// Its pod is deleted when this is dropped, and any fault with it.
pub struct Replica {
    pub name: String,
    process: Process,
    restarts: u64,
}

pub fn time(value: &Value) -> Timestamp {
    value.as_str().unwrap().parse().unwrap()
}

impl Replica {
    /// The leader, once it has a standby.
    pub fn leader() -> Self {
        operator::all_ready();
        let name = operator::leader();
        let mut replica = Self { process: Process::of(operator::NAMESPACE, &name), name, restarts: 0 };
        replica.restarts = replica.container()["restartCount"].as_u64().unwrap();
        replica
    }

    fn container(&self) -> Value {
        Cluster::get().find(operator::NAMESPACE, "Pod", &self.name).unwrap()["status"]["containerStatuses"][0].take()
    }

    pub fn signal(&self, signal: &str) {
        self.process.signal(signal);
    }

    /// Drops its packets to the API server, without an error for either side. It can still reach MinIO.
    pub fn cut_off(&self) {
        let service = Cluster::get().find("default", "Service", "kubernetes").unwrap();
        let address = service["spec"]["clusterIP"].as_str().unwrap();
        inside::sh(&format!("nsenter --target {} --net iptables -A OUTPUT -d {address} -j DROP", self.process.id));
    }

    /// Waits for the process to end and for its container to start again.
    pub fn exit_code(&self) -> i64 {
        wait("the container to restart", || {
            let container = self.container();
            container["lastState"]["terminated"]["exitCode"]
                .as_i64()
                .filter(|_| container["restartCount"] != self.restarts)
        })
    }

    pub fn last_log_line(&self) -> Value {
        serde_json::from_str(&operator::kubectl(&format!("logs {} --previous --tail 1", self.name))).unwrap()
    }

    /// When the API server got each of its pod's writes.
    pub fn writes(&self) -> Vec<(Timestamp, String)> {
        let log = std::fs::read(inside::state().join("log/audit")).unwrap();
        let log = String::from_utf8_lossy(&log);
        let entries =
            log.lines().filter(|line| line.contains(&self.name)).filter_map(|it| serde_json::from_str(it).ok());
        let is_write = |entry: &Value| {
            entry["user"]["extra"]["authentication.kubernetes.io/pod-name"][0] == self.name
                && !["get", "list", "watch"].iter().any(|verb| entry["verb"] == *verb)
        };
        entries
            .filter(is_write)
            .map(|entry| (time(&entry["requestReceivedTimestamp"]), entry["requestURI"].to_string()))
            .collect()
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        let arguments = ["--namespace", operator::NAMESPACE, "delete", "pod", &self.name, "--grace-period=5"];
        drop(Cluster::get().kubectl(&arguments, b""));
    }
}
