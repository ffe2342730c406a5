//! What the servers say of themselves.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, future, stream};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use tenantry_api::names::{self, Names};
use tenantry_minio::{Client, Health, Info, PoolDrain, Probe, Secret};
use tenantry_pki::Certificate;
use tenantry_runtime::{Connection, Context};

use super::{Observed, RootName};
use crate::{kinds::Kind, plan::monitoring::TOKEN, pods};

const HANDSHAKES_AT_ONCE: usize = 8;
const SERVICE_RETRIES: usize = 5;

#[derive(Default)]
pub struct Servers {
    /// `None` if no server answered.
    pub cluster: Option<Cluster>,
    /// Why none did.
    pub silence: String,
    /// MinIO's pools, if there are several and it listed them.
    pub drains: Option<Vec<PoolDrain>>,
    /// The certificate that each ready pod serves, or why it could not be verified.
    pub served: BTreeMap<String, Result<Certificate, String>>,
    /// Whether MinIO takes the token in the metrics Secret, if it could be asked.
    pub token_works: Option<bool>,
    /// At the end of the first boot: the pods that have not loaded users and policies.
    pub without_iam: BTreeSet<String>,
    /// Whose the name is that the spec gives root.
    pub root_name: RootName,
}

#[derive(Clone)]
pub struct Cluster {
    pub info: Info,
    /// Write quorum, as one server sees it.
    pub health: Health,
    /// Why the S3 Service does not lead to a server that takes writes.
    pub service_fault: Option<String>,
    /// With `bucketDNS`, if they could be listed.
    pub buckets: Option<BTreeSet<String>>,
}

impl Cluster {
    /// The health endpoint counts them only when it is asked about maintenance.
    pub fn healing_drives(&self) -> u32 {
        let drives = self.info.servers.iter().flat_map(|server| &server.drives);
        drives.filter(|drive| drive.healing).count().try_into().unwrap_or(u32::MAX)
    }

    pub fn is_healing_on(&self, pod: &str) -> bool {
        let mut servers = self.info.servers.iter();
        servers.any(|server| pods::of_server(server) == pod && server.drives.iter().any(|drive| drive.healing))
    }

    /// A server that has returned lists every drive as online while its peers still dial its old address.
    pub fn peers_reach_each_other(&self) -> bool {
        self.info.servers.iter().flat_map(|server| server.network.values()).all(|state| state == "online")
    }
}

/// The connections over which a [`Cluster`] was observed.
#[derive(Clone)]
pub struct Line {
    pub server: Client,
    service: Result<Client, String>,
    lists_buckets: bool,
}

impl Line {
    /// Observes again, with no call to Kubernetes.
    pub async fn again(&self) -> Option<Cluster> {
        Some(self.complete(self.server.info().await.ok()?).await)
    }

    async fn complete(&self, info: Info) -> Cluster {
        let through_service = async {
            let service = self.service.as_ref()?;
            let mut answer = service.health(Probe::Write).await;
            // A server that hangs stays in the Service until its probe has failed, and the others take writes.
            for _ in 0..if info.offline_servers().next().is_some() { SERVICE_RETRIES } else { 0 } {
                if answer.is_err() {
                    answer = service.health(Probe::Write).await;
                }
            }
            let health = answer.map_err(|error| error.to_string())?;
            if health.ok { Ok(()) } else { Err("the server that it leads to has no write quorum".to_owned()) }
        };
        let (health, service) = future::join(self.server.health(Probe::Write), through_service).await;
        let buckets = if self.lists_buckets { self.server.buckets().await.ok() } else { None };
        Cluster { info, health: health.unwrap_or_default(), service_fault: service.err(), buckets }
    }
}

/// Asks the servers, and remembers what is costly to ask again.
#[derive(Default)]
pub struct Probes {
    /// By pod UID. An entry stands for as long as it is a certificate that the pod is meant to serve.
    served: BTreeMap<String, Certificate>,
}

impl Probes {
    pub async fn servers(&mut self, context: &Context, observed: &Observed) -> (Servers, Option<Line>) {
        let (connection, served) =
            future::join(context.connect_among(&observed.pods), self.certificates(context, observed)).await;
        let root_name = RootName::check(context, observed, connection.as_ref().ok().map(|it| &it.client)).await;
        let Connection { client, info, .. } = match connection {
            Ok(connection) => connection,
            Err(error) => {
                return (Servers { silence: error.to_string(), served, root_name, ..Servers::default() }, None);
            }
        };
        let lists_buckets = context.tenant.spec.bucket_dns();
        let line = Line { server: client, service: service(context, observed).await, lists_buckets };
        let drains = if info.backend.sets.len() > 1 { line.server.pools().await.ok() } else { None };
        let token = observed.sources.secret(&Names::of(&context.tenant).metrics_secret()).and_then(|it| it.text(TOKEN));
        let token_works = match token {
            Some(token) => line.server.accepts_metrics_token(&Secret::new(token)).await.ok(),
            None => None,
        };
        let cluster = Some(line.complete(info).await);
        (Servers { cluster, drains, served, token_works, root_name, ..Servers::default() }, Some(line))
    }

    async fn certificates(
        &mut self,
        context: &Context,
        observed: &Observed,
    ) -> BTreeMap<String, Result<Certificate, String>> {
        let copy = observed.children.secret(&Names::of(&context.tenant).certificates_copy()).unwrap_or_default();
        let is_meant = |leaf: &Certificate| {
            copy.iter().any(|(key, pem)| key.ends_with("public.crt") && pem.starts_with(&leaf.pem()))
        };
        let mut known = std::mem::take(&mut self.served);
        known.retain(|_, leaf| is_meant(leaf));

        let speaks_tls = |pod: &&Pod| pods::is_ready(pod) && pod.annotations().contains_key(names::CERTIFICATES);
        let handshakes: Vec<_> =
            observed.server_pods().filter(speaks_tls).map(|pod| served_by(context, pod, &known)).collect();
        let answers: Vec<_> = stream::iter(handshakes).buffered(HANDSHAKES_AT_ONCE).collect().await;
        self.served = answers.iter().filter_map(|(pod, leaf)| Some((pod.uid()?, leaf.clone().ok()?))).collect();
        answers.into_iter().map(|(pod, leaf)| (pod.name_any(), leaf)).collect()
    }
}

pub async fn without_iam(context: &Context, observed: &Observed) -> BTreeSet<String> {
    let ask = async |pod: &Pod| {
        let answer = context.server(pod).await.ok()?.await_iam().await;
        answer.is_err_and(|error| error.is_unanswered()).then(|| pod.name_any())
    };
    future::join_all(observed.server_pods().map(ask)).await.into_iter().flatten().collect()
}

async fn served_by<'a>(
    context: &Context,
    pod: &'a Pod,
    known: &BTreeMap<String, Certificate>,
) -> (&'a Pod, Result<Certificate, String>) {
    if let Some(leaf) = pod.metadata.uid.as_ref().and_then(|uid| known.get(uid)) {
        return (pod, Ok(leaf.clone()));
    }
    let leaf = match context.server(pod).await {
        Ok(client) => client.served_certificate().await.map_err(|error| error.to_string()),
        Err(error) => Err(error.to_string()),
    };
    (pod, leaf)
}

async fn service(context: &Context, observed: &Observed) -> Result<Client, String> {
    let service = observed.children.get(Kind::Service, context.tenant.spec.service_name());
    let address = service.and_then(|service| service.body.pointer("/spec/clusterIP")?.as_str()?.parse().ok());
    let (address, pod) =
        address.zip(observed.pods.iter().find(|pod| pods::is_ready(pod))).ok_or("it does not exist")?;
    context.service(address, pod).await.map_err(|error| error.to_string())
}
