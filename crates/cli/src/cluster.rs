//! The connection to Kubernetes, made as kubectl makes it, and the Tenants there.

use std::{error::Error, fmt::Display, sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client, Config,
    api::{DynamicObject, ListParams},
    client::ClientBuilder,
    config::{KubeConfigOptions, Kubeconfig},
};
use serde_json::{Value, json};
use tenantry_api::{
    Tenant,
    names::{self, Names},
};
use tenantry_runtime::{Context, Doing, Metrics, Owner, pages};
use tower::timeout::TimeoutLayer;

use crate::{exit::Failure, flags::Access, relay};

const CALL_DEADLINE: Duration = Duration::from_secs(30);

pub struct Cluster {
    pub client: Client,
    /// The namespace that was asked for, or else the context's.
    pub namespace: String,
}

impl Cluster {
    pub async fn connect(access: &Access) -> Result<Self, Failure> {
        let unusable = |error: &dyn Display| {
            Failure::NoAnswer(format!("cannot use the kubeconfig: {error}; check --kubeconfig and --context"))
        };
        let mut config = configure(access).await.map_err(|error| unusable(&error))?;
        // A person is waiting, so an error is better than minutes of retries.
        config.default_retry = false;
        let namespace = access.namespace.clone().unwrap_or_else(|| config.default_namespace.clone());
        check_name("namespace", &namespace)?;
        let builder = ClientBuilder::try_from(config).map_err(|error| unusable(&error))?;
        let client = match access.request_timeout.unwrap_or(CALL_DEADLINE) {
            Duration::ZERO => builder.build(),
            deadline => builder.with_layer(&TimeoutLayer::new(deadline)).build(),
        };
        Ok(Self { client, namespace })
    }

    /// Tenants as they are stored, since one that does not decode must not hide the others.
    pub fn tenants(&self, namespace: Option<&str>) -> Api<DynamicObject> {
        self.objects::<Tenant>(namespace)
    }

    pub async fn list(&self, namespace: Option<&str>) -> Result<Vec<DynamicObject>, Failure> {
        match pages::list(&self.tenants(namespace), &ListParams::default(), Some).await.doing(|| "list Tenants".into())
        {
            Err(error) if error.code() == Some(404) => {
                Err(Failure::NoAnswer("this cluster has no Tenant CRD; install Tenantry, or check --context".into()))
            }
            other => Ok(other?),
        }
    }

    pub async fn find(&self, namespace: &str, name: &str) -> Result<Option<DynamicObject>, Failure> {
        check_name("Tenant", name)?;
        Ok(self.tenants(Some(namespace)).get_opt(name).await.doing(|| format!("read Tenant {name}"))?)
    }

    /// The Tenant of that name, or the only one in the namespace.
    pub async fn choose(&self, name: Option<&str>) -> Result<DynamicObject, Failure> {
        let namespace = &self.namespace;
        let missing = |what: &str| {
            Failure::NoAnswer(format!("namespace {namespace} has no {what}; `kubectl get tenants -A` lists them all"))
        };
        if let Some(name) = name.map(|name| name.strip_prefix("tenant/").unwrap_or(name)) {
            return self.find(namespace, name).await?.ok_or_else(|| missing(&format!("Tenant {name}")));
        }
        let mut all = self.list(Some(namespace)).await?;
        if all.len() > 1 {
            let names = Vec::from_iter(all.into_iter().filter_map(|it| it.metadata.name)).join(", ");
            return Err(Failure::Usage(format!("namespace {namespace} has several Tenants; name one of {names}")));
        }
        all.pop().ok_or_else(|| missing("Tenant"))
    }

    /// The Tenant of that name, or else all Tenants. Finding none is a failure, as it is rarely what the user meant.
    pub async fn select(&self, name: Option<&str>, everywhere: bool) -> Result<Vec<DynamicObject>, Failure> {
        let namespace = (!everywhere).then_some(self.namespace.as_str());
        let found = if name.is_some() { vec![self.choose(name).await?] } else { self.list(namespace).await? };
        if found.is_empty() {
            let place = namespace.map_or("this cluster".into(), |it| format!("namespace {it}"));
            return Err(Failure::NoAnswer(format!("{place} has no Tenant; check --namespace and --context")));
        }
        Ok(found)
    }

    pub async fn tenant(&self, name: Option<&str>) -> Result<Tenant, Failure> {
        decode(json!(self.choose(name).await?))
    }

    /// The server pods, whichever operator made them.
    pub async fn servers(&self, tenant: &Tenant) -> Result<Vec<Pod>, Failure> {
        let params = ListParams::default().labels(&format!("{},{}", Names::of(tenant).selector(), names::POOL));
        let pods = Api::<Pod>::namespaced(self.client.clone(), tenant.namespace());
        Ok(pages::list(&pods, &params, Some).await.doing(|| "list pods".into())?)
    }

    /// A controller's view of `tenant`, which reaches the servers by port-forwarding.
    pub fn context(&self, tenant: &Tenant, owner: Owner) -> Result<Context, Failure> {
        let metrics = Metrics::new().map_err(|error| Failure::NoAnswer(error.to_string()))?;
        let context = Context::detached(self.client.clone(), Arc::new(tenant.clone()), owner, metrics);
        let relay = relay::to_pods(context.api());
        Ok(context.with_relay(relay))
    }
}

pub fn decode(stored: Value) -> Result<Tenant, Failure> {
    let name = stored.pointer("/metadata/name").and_then(Value::as_str).unwrap_or_default().to_owned();
    // serde's own message quotes the offending value, which could be a credential.
    serde_json::from_value(stored).map_err(|_| {
        Failure::Problem(format!(
            "Tenant {name} does not fit this version's schema; to see where, run: \
             kubectl get tenant {name} -o yaml | kubectl tenantry validate -f -"
        ))
    })
}

/// Refuses a name that no object can have, because it would change the request's path.
pub fn check_name(what: &str, name: &str) -> Result<(), Failure> {
    if names::is_object_name(name) { Ok(()) } else { Err(Failure::Usage(format!("{name:?} cannot name a {what}"))) }
}

async fn configure(access: &Access) -> Result<Config, Box<dyn Error>> {
    let Access { context, cluster, user, .. } = access;
    let options = KubeConfigOptions { context: context.clone(), cluster: cluster.clone(), user: user.clone() };
    let is_chosen = access.kubeconfig.is_some() || context.is_some() || cluster.is_some() || user.is_some();
    let file = access.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from);
    let mut config = match (file, &access.server) {
        (Ok(file), _) => Config::from_custom_kubeconfig(file, &options).await?,
        (Err(error), _) if is_chosen => return Err(error.into()),
        (Err(_), Some(server)) => Config::new(server.parse()?),
        (Err(error), None) => Config::incluster().map_err(|_| error)?,
    };
    if let Some(server) = &access.server {
        config.cluster_url = server.parse()?;
    }
    if let Some(token) = &access.token {
        config.auth_info = serde_json::from_value(json!({"token": token}))?;
    }
    if let Some(path) = &access.certificate_authority {
        use rustls::pki_types::{CertificateDer, pem::PemObject};
        let roots = CertificateDer::pem_file_iter(path).map_err(|error| format!("{path}: {error}"))?;
        config.root_cert = Some(roots.map(|root| root.map(|it| it.to_vec())).collect::<Result<_, _>>()?);
        config.root_cert_file = None;
    }
    config.accept_invalid_certs = access.insecure_skip_tls_verify.unwrap_or(config.accept_invalid_certs);
    if access.impersonate.is_some() {
        config.auth_info.impersonate.clone_from(&access.impersonate);
    }
    if !access.impersonate_groups.is_empty() {
        config.auth_info.impersonate_groups = Some(access.impersonate_groups.clone());
    }
    Ok(config)
}
