//! Clients for a Tenant's servers. Each is dialled by its address, verified by its name, and signed with the root
//! credentials that this very pod runs with, so a rotation under way confuses nothing.

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use futures::{TryFutureExt, future};
use k8s_openapi::api::core::v1::Pod;
use kube::{ResourceExt, api::ListParams};
use tenantry_api::names::{self, Names};
use tenantry_minio::{Client, Credentials, Endpoint, Info};

use crate::{Context, Doing, Error, pages};

/// How many servers are tried before a Tenant counts as away.
const ATTEMPTS: usize = 3;
/// How long a server has to answer before the next is asked too. A server that hangs still counts as ready for a while.
const HEAD_START: Duration = Duration::from_millis(500);
/// The deadline for calls while a peer hangs. MinIO then waits 30 seconds in each search for something that does not
/// exist, and a minute to tell the peer of a change. Creating a user takes three such searches.
const WITH_A_HUNG_PEER: Duration = Duration::from_secs(240);

/// How a server with TLS proves who it is.
#[derive(Clone, Debug)]
pub struct Trust {
    /// A name in its certificate.
    pub name: String,
    /// The authorities that vouch for it, as PEM.
    pub roots: String,
}

/// A server that has finished booting.
#[derive(Clone, Debug)]
pub struct Connection {
    /// Calls that one server as root, or as an ExternalTenant's account, in its region.
    pub client: Client,
    /// What the server said of its cluster just now.
    pub info: Info,
    /// The S3 URL for applications inside the cluster.
    pub url: String,
    /// The name of that server's pod, or an ExternalTenant's host and port.
    pub pod: String,
}

impl Connection {
    /// Fits `client` to the cluster that `info` describes.
    pub fn new(client: &Client, info: Info, url: String, pod: String) -> Self {
        let client = client.in_region(&info.region);
        let client =
            if info.offline_servers().next().is_some() { client.with_deadline(WITH_A_HUNG_PEER) } else { client };
        Self { client, info, url, pod }
    }
}

/// Whether a pod is in its Services, and is staying there.
pub fn is_ready(pod: &Pod) -> bool {
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    pod.metadata.deletion_timestamp.is_none() && conditions.any(|it| it.type_ == "Ready" && it.status == "True")
}

impl Context {
    /// The server pods that the operator made for this Tenant, read from the API server.
    pub async fn server_pods(&self) -> Result<Vec<Pod>, Error> {
        let params = ListParams::default().labels(&Names::of(&self.tenant).own_selector());
        let keep = |mut pod: Pod| {
            pod.metadata.managed_fields = None;
            Some(pod)
        };
        pages::list(&self.api::<Pod>(), &params, keep).await.doing(|| "list pods".into())
    }

    /// Finds a ready server that answers.
    pub async fn connect(&self) -> Result<Connection, Error> {
        self.connect_among(&self.server_pods().await?).await
    }

    /// The ready server pods that [`Self::connect_among`] would try.
    pub async fn ready_servers(&self) -> Result<Vec<Pod>, Error> {
        Ok(self
            .server_pods()
            .await?
            .into_iter()
            .filter(is_ready)
            .take(ATTEMPTS)
            .map(|pod| Pod { spec: None, ..pod })
            .collect())
    }

    /// Finds a ready server that answers, among `pods`.
    pub async fn connect_among<'a>(&self, pods: &'a [Pod]) -> Result<Connection, Error> {
        let mut failure = Error::NoServer("no server is ready".into());
        let probe = |(turn, pod): (u32, &'a Pod)| async move {
            tokio::time::sleep(HEAD_START * turn).await;
            let client = self.server(pod).await?;
            client.live().await.map_err(|error| unusable(pod, explain(&error)))?;
            Ok((pod, client))
        };
        let ready = pods.iter().filter(|pod| is_ready(pod)).take(ATTEMPTS);
        let mut probes: Vec<_> = (0..).zip(ready).map(|it| Box::pin(probe(it))).collect();
        while !probes.is_empty() {
            let (answer, _, others) = future::select_all(probes).await;
            match future::ready(answer).and_then(|(pod, client)| self.check_online(pod, client)).await {
                Ok(connection) => return Ok(connection),
                Err(error) => (failure, probes) = (error, others),
            }
        }
        Err(failure)
    }

    /// A root client for one server.
    pub async fn server(&self, pod: &Pod) -> Result<Client, Error> {
        let (credentials, trust) = self.access(pod).await?;
        self.server_as(pod, credentials, trust).await
    }

    /// A client for one server, which need not be of the operator's making.
    pub async fn server_as(&self, pod: &Pod, credentials: Credentials, trust: Option<Trust>) -> Result<Client, Error> {
        let address = pod.status.as_ref().and_then(|status| status.pod_ip.as_deref()?.parse().ok());
        let address = address.ok_or_else(|| unusable(pod, "it has no address yet"))?;
        self.dial(pod, SocketAddr::new(address, names::SERVER_PORT), credentials, trust).await
    }

    /// A root client that goes through the S3 Service at `address`, to servers that run as `pod` does.
    pub async fn service(&self, address: IpAddr, pod: &Pod) -> Result<Client, Error> {
        let (credentials, trust) = self.access(pod).await?;
        self.dial(pod, SocketAddr::new(address, self.tenant.spec.service_port(has_tls(pod))), credentials, trust).await
    }

    async fn check_online(&self, pod: &Pod, client: Client) -> Result<Connection, Error> {
        let info = client.info().await.map_err(|error| unusable(pod, explain(&error)))?;
        if info.mode != "online" || info.deployment_id.is_empty() {
            return Err(unusable(pod, "it is still starting"));
        }
        let url = self.tenant.url(cluster_domain(pod), has_tls(pod));
        Ok(Connection::new(&client, info, url, pod.name_any()))
    }

    async fn access(&self, pod: &Pod) -> Result<(Credentials, Option<Trust>), Error> {
        let read = async |annotation: &str, key: &str| -> Result<String, Error> {
            let name = pod.annotations().get(annotation).map(String::as_str).unwrap_or_default();
            let value = self.secret(name).await?.and_then(|secret| secret.text(key).map(String::from));
            value.ok_or_else(|| unusable(pod, format!("Secret {name}, which it started from, has no {key}")))
        };
        let user = read(names::ENVIRONMENT, names::ROOT_USER).await?;
        let password = read(names::ENVIRONMENT, names::ROOT_PASSWORD).await?;
        let trust = if has_tls(pod) {
            let name = read(names::CERTIFICATES, names::SERVER_NAME_KEY).await?;
            Some(Trust { name, roots: read(names::CERTIFICATES, names::CA_KEY).await? })
        } else {
            None
        };
        Ok((Credentials::new(user, password), trust))
    }

    async fn dial(
        &self,
        pod: &Pod,
        address: SocketAddr,
        credentials: Credentials,
        trust: Option<Trust>,
    ) -> Result<Client, Error> {
        let address = match &self.relay {
            Some(relay) => relay(pod.name_any()).await.map_err(|error| unusable(pod, error))?,
            None => address,
        };
        let (host, trust) = match trust {
            Some(Trust { name, roots }) => (name, Some(roots.into_bytes())),
            None => (address.ip().to_string(), None),
        };
        Client::new(&Endpoint { host, port: address.port(), address: Some(address.ip()), trust }, credentials)
            .map_err(|error| unusable(pod, error))
    }
}

fn explain(error: &tenantry_minio::Error) -> String {
    let remedy = match error {
        tenantry_minio::Error::Unreachable(_) if !error.is_unanswered() => {
            "; check that the operator may reach port 9000"
        }
        tenantry_minio::Error::Refused { message, .. } if message.contains("account is disabled") => {
            "; the operator signs as root, so turn MINIO_API_ROOT_ACCESS, or the setting root_access, on again"
        }
        _ => "",
    };
    format!("{error}{remedy}")
}

fn has_tls(pod: &Pod) -> bool {
    pod.annotations().contains_key(names::CERTIFICATES)
}

fn cluster_domain(pod: &Pod) -> &str {
    pod.annotations().get(names::CLUSTER_DOMAIN).map(String::as_str).unwrap_or_default()
}

fn unusable(pod: &Pod, why: impl std::fmt::Display) -> Error {
    Error::NoServer(format!("server {}: {why}", pod.name_any()))
}
