//! The cluster under test, through its API and through kubectl.

use std::{path::PathBuf, process::Command, sync::OnceLock, time::Duration};

use kube::{
    Api, Config,
    api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams, PostParams},
    config::{KubeConfigOptions, Kubeconfig},
};
use serde_json::{Value, json};
use tokio::runtime::Handle;

use crate::{Output, run};

/// The API server ends a watch, its longest silence, before this.
const SILENCE: Duration = Duration::from_secs(300);

pub struct Cluster {
    pub kubeconfig: PathBuf,
    pub client: kube::Client,
    config: Config,
    /// The runtime has one thread, which all tests share.
    pub runtime: Handle,
}

impl Cluster {
    /// The cluster that `TENANTRY_E2E_KUBECONFIG` names. The current context is never used.
    pub fn get() -> &'static Self {
        static CLUSTER: OnceLock<Cluster> = OnceLock::new();
        CLUSTER.get_or_init(|| {
            let kubeconfig = std::env::var_os("TENANTRY_E2E_KUBECONFIG").expect("run these tests with `make e2e`");
            drop(rustls::crypto::aws_lc_rs::default_provider().install_default());
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            let (client, config) = runtime.block_on(async {
                let file = Kubeconfig::read_from(&kubeconfig).unwrap();
                let mut config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.unwrap();
                (config.read_timeout, config.reset_reader_on_write) = (Some(SILENCE), true);
                (config.clone().try_into().unwrap(), config)
            });
            let handle = runtime.handle().clone();
            std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
            Self { kubeconfig: kubeconfig.into(), client, config, runtime: handle }
        })
    }

    /// The same cluster, as a user who has only the rights that are bound to that name.
    pub(crate) fn impersonating(&self, user: &str) -> Self {
        let mut config = self.config.clone();
        config.auth_info.impersonate = Some(user.into());
        let _context = self.runtime.enter();
        let client = config.clone().try_into().unwrap();
        Self { kubeconfig: self.kubeconfig.clone(), client, config, runtime: self.runtime.clone() }
    }

    pub fn kubectl(&self, arguments: &[&str], input: &[u8]) -> Output {
        run(&mut self.command(arguments), input)
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("kubectl");
        command.arg("--kubeconfig").arg(&self.kubeconfig);
        command.args(self.config.auth_info.impersonate.iter().flat_map(|user| ["--as", user])).args(arguments);
        command
    }

    /// An empty `namespace` means all namespaces.
    pub fn api(&self, namespace: &str, kind: &str) -> Api<DynamicObject> {
        let resource = resource(kind);
        if ["Namespace", "Node", "CertificateSigningRequest", "PriorityClass", "RuntimeClass"].contains(&kind)
            || namespace.is_empty()
        {
            Api::all_with(self.client.clone(), &resource)
        } else {
            Api::namespaced_with(self.client.clone(), namespace, &resource)
        }
    }

    pub fn find(&self, namespace: &str, kind: &str, name: &str) -> Option<Value> {
        self.runtime.block_on(self.api(namespace, kind).get_opt(name)).unwrap().map(|object| json!(object))
    }

    pub fn list(&self, namespace: &str, kind: &str, labels: &str) -> Vec<Value> {
        let list = self.runtime.block_on(self.api(namespace, kind).list(&ListParams::default().labels(labels)));
        list.unwrap().iter().map(|object| json!(object)).collect()
    }

    /// Server-side apply, with strict validation. The object needs no `apiVersion`.
    pub fn apply(&self, namespace: &str, mut object: Value) -> Result<(), String> {
        let (kind, name) =
            (object["kind"].as_str().unwrap().to_owned(), object["metadata"]["name"].as_str().unwrap().to_owned());
        object["apiVersion"] = resource(&kind).api_version.into();
        let params = PatchParams::apply("e2e").force().validation_strict();
        self.runtime
            .block_on(self.api(namespace, &kind).patch(&name, &params, &Patch::Apply(object)))
            .map(drop)
            .map_err(refusal)
    }

    /// Reads, changes and writes an object, as `kubectl edit` does.
    pub fn edit(&self, namespace: &str, kind: &str, name: &str, change: impl Fn(&mut Value)) -> Result<(), String> {
        loop {
            let mut object = self.find(namespace, kind, name).unwrap_or_else(|| panic!("there is no {kind} {name}"));
            change(&mut object);
            let object = serde_json::from_value(object).unwrap();
            match self.runtime.block_on(self.api(namespace, kind).replace(name, &PostParams::default(), &object)) {
                Err(kube::Error::Api(status)) if status.is_conflict() => {}
                outcome => return outcome.map(drop).map_err(refusal),
            }
        }
    }
}

fn refusal(error: kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message,
        other => panic!("the API server did not answer: {other}"),
    }
}

fn resource(kind: &str) -> ApiResource {
    let (group, version) = match kind {
        "Tenant" => ("minio.min.io", "v2"),
        "Backup" | "BucketClaim" | "BucketAccess" | "ExternalTenant" => ("tenantry.dev", "v1"),
        "PolicyBinding" => ("sts.min.io", "v1beta1"),
        "StatefulSet" | "Deployment" => ("apps", "v1"),
        "Role" | "RoleBinding" => ("rbac.authorization.k8s.io", "v1"),
        "Lease" => ("coordination.k8s.io", "v1"),
        "Job" => ("batch", "v1"),
        "PodDisruptionBudget" => ("policy", "v1"),
        "NetworkPolicy" => ("networking.k8s.io", "v1"),
        "PriorityClass" => ("scheduling.k8s.io", "v1"),
        "RuntimeClass" => ("node.k8s.io", "v1"),
        "CertificateSigningRequest" => ("certificates.k8s.io", "v1"),
        "Certificate" => ("cert-manager.io", "v1"),
        "ServiceMonitor" => ("monitoring.coreos.com", "v1"),
        "EndpointSlice" => ("discovery.k8s.io", "v1"),
        _ => ("", "v1"),
    };
    ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind))
}
