//! The shipped binary, serving one namespace through a [`Proxy`].

use std::{
    fs::{self, File},
    net::Ipv4Addr,
    path::PathBuf,
    process::{Child, Command},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use tempfile::NamedTempFile;
use tenantry_e2e::{inside, json};

use crate::{
    gate::{Disruption, Gate, HeldRequest},
    proxy::Proxy,
};

/// Time for Kubernetes and MinIO to act on a change that is half made.
const DOWNTIME: Duration = Duration::from_secs(2);

pub struct Operator {
    proxy: Arc<Proxy>,
    program: Arc<Program>,
}

struct Program {
    namespace: String,
    kubeconfig: NamedTempFile,
    /// Among the cluster's logs, where the search for credentials finds it.
    log: PathBuf,
    process: Mutex<Option<Child>>,
}

impl Operator {
    pub fn start(namespace: &str) -> Self {
        let (proxy, address) = Proxy::start(namespace);
        let config = json!({
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "proxy", "namespace": namespace}}],
            "clusters": [{"name": "proxy", "cluster": {"server": format!("http://{address}")}}],
        });
        let kubeconfig = NamedTempFile::new().unwrap();
        fs::write(&kubeconfig, config.to_string()).unwrap();
        let log = inside::state().join(format!("log/operator-{namespace}"));
        let program = Arc::new(Program { namespace: namespace.into(), kubeconfig, log, process: Mutex::default() });
        program.start();
        Self { proxy, program }
    }

    pub fn gate(&self) -> &Gate {
        &self.proxy.gate
    }

    pub fn gets_no_answer(&self, server: Ipv4Addr, path: &'static str) {
        self.proxy.silence.set((server, path)).unwrap();
    }

    /// SIGKILL, and a new process.
    pub fn crash(&self) -> Disruption {
        let program = self.program.clone();
        Box::new(move || {
            program.kill();
            thread::sleep(DOWNTIME);
            program.start();
            HeldRequest::Lost
        })
    }
}

impl Program {
    fn start(&self) {
        let log = File::options().create(true).append(true).open(&self.log).unwrap();
        let mut command = Command::new(std::env::var_os("TENANTRY_TEST_OPERATOR").unwrap());
        command.env_clear().env("KUBECONFIG", self.kubeconfig.path()).stdout(log.try_clone().unwrap()).stderr(log);
        command.args(["--namespaces", &self.namespace, "--cluster-domain", &std::env::var("CLUSTER_DOMAIN").unwrap()]);
        // With a pod's UID, it takes its Lease back at once.
        command.args(["--pod-uid=1", "--sts=false", "--listen=127.0.0.1:0", "--log-level=debug", "--log-format=text"]);
        *self.process.lock().unwrap() = Some(command.spawn().unwrap());
    }

    fn kill(&self) {
        if let Some(mut process) = self.process.lock().unwrap().take() {
            drop(process.kill());
            drop(process.wait());
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        self.gate().disarm();
        self.program.kill();
        self.proxy.close();
        if thread::panicking() {
            println!("--- {}\n{}", self.program.log.display(), fs::read_to_string(&self.program.log).unwrap());
        }
    }
}
