//! Asks the servers about themselves.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use futures::{StreamExt, future, stream};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use tenantry_api::names::{self, Names};
use tenantry_minio::{Client, Info, Probe, Provider, Secret};
use tenantry_pki::Certificate;
use tenantry_runtime::{Connection, Context};

use super::{drains::Drains, root_name, targets};
use crate::{
    keys::METRICS_TOKEN,
    kinds::Kind,
    observed::{Cluster, Observed, Providers, Servers, target_states},
    pods,
};

const HANDSHAKES_AT_ONCE: usize = 8;
const MOST_INSPECTED_DRIVES: u32 = 128;
const SERVICE_RETRIES: usize = 5;
/// Each question makes the server call the provider.
const ASK_PROVIDERS_AFTER: Duration = Duration::from_secs(30);

/// The clients for one server and for the S3 Service, through which a [`Cluster`] was observed.
#[derive(Clone)]
pub struct Clients {
    pub server: Client,
    service: Result<Client, String>,
    lists_buckets: bool,
}

impl Clients {
    /// Observes again, with no call to Kubernetes.
    pub async fn observe_again(&self) -> Option<Cluster> {
        Some(self.complete(self.server.info().await.ok()?).await)
    }

    async fn complete(&self, info: Info) -> Cluster {
        let through_service = async {
            let service = self.service.as_ref()?;
            let mut answer = service.health(Probe::Write).await;
            // A server that hangs stays in the Service until its probe has failed, so a retry may reach one that takes
            // writes.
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
    /// The certificate that each pod served, by its UID. A pod is asked again once that is no longer in the copy.
    served: BTreeMap<String, Certificate>,
    /// What was last said of the OpenID providers, when, and by which server processes.
    providers: Option<(Providers, Instant, Option<String>)>,
    drains: Drains,
}

impl Probes {
    pub async fn servers(&mut self, context: &Context, observed: &Observed) -> (Servers, Option<Clients>) {
        let (connection, served, trials) = future::join3(
            context.connect_among(&observed.pods),
            self.certificates(context, observed),
            Box::pin(targets::trials(context, observed)),
        )
        .await;
        let root_name = root_name::check(context, observed, connection.as_ref().ok().map(|it| &it.client)).await;
        let Connection { client, info, .. } = match connection {
            Ok(connection) => connection,
            Err(error) => {
                return (Servers { error: error.to_string(), served, root_name, trials, ..Servers::default() }, None);
            }
        };
        let lists_buckets = context.tenant.spec.bucket_dns();
        let clients = Clients { server: client, service: service(context, observed).await, lists_buckets };
        let pools = if info.backend.sets.len() > 1 { clients.server.pools_with_times().await.ok() } else { None };
        let (listed, now) = (pools.as_deref().unwrap_or_default(), Instant::now());
        let drain_idle_for = self.drains.idle_for(listed, observed.processes(), now);
        let drains_to_repeat = self.drains.due_again(listed, now);
        let drains = pools.map(|pools| pools.into_iter().map(|(drain, _)| drain).collect());
        let token =
            observed.sources.secret(&Names::of(&context.tenant).metrics_secret()).and_then(|it| it.text(METRICS_TOKEN));
        let token_works = match token {
            Some(token) => clients.server.accepts_metrics_token(&Secret::new(token)).await.ok(),
            None => None,
        };
        let targets = target_states(&info, self.providers(&clients.server, &info, observed).await);
        let cluster = Some(clients.complete(info).await);
        (
            Servers {
                cluster,
                drains,
                drain_idle_for,
                drains_to_repeat,
                served,
                token_works,
                root_name,
                targets,
                trials,
                ..Servers::default()
            },
            Some(clients),
        )
    }

    async fn providers(&mut self, server: &Client, info: &Info, observed: &Observed) -> &Providers {
        let processes = observed.processes();
        let is_current = |(providers, at, by): &(Providers, Instant, _)| {
            at.elapsed() < ASK_PROVIDERS_AFTER
                && *by == processes
                && providers.values().all(|it| *it != Provider::Starting)
        };
        let known = match self.providers.take().filter(is_current) {
            Some(known) => known,
            None => {
                let environment = observed.environment().unwrap_or_default();
                (targets::providers(server, info, &environment).await, Instant::now(), processes)
            }
        };
        &self.providers.insert(known).0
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

/// Whether each server can read from every drive. The answer grows with the square of the drives, so a large tenant is
/// not asked.
pub async fn reach_all_drives(context: &Context, observed: &Observed) -> bool {
    let drives = observed.servers.cluster.as_ref().map_or(0, |cluster| cluster.info.backend.online_drives);
    if !(1..=MOST_INSPECTED_DRIVES).contains(&drives) {
        return false;
    }
    for pod in observed.server_pods() {
        let Ok(server) = context.server(pod).await else { return false };
        if server.drives_in_reach().await.ok() != drives.try_into().ok() {
            return false;
        }
    }
    true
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
    let service = observed.children.get(Kind::SERVICE, context.tenant.spec.service_name());
    let address = service.and_then(|service| service.body.pointer("/spec/clusterIP")?.as_str()?.parse().ok());
    let (address, pod) =
        address.zip(observed.pods.iter().find(|pod| pods::is_ready(pod))).ok_or("it does not exist")?;
    context.service(address, pod).await.map_err(|error| error.to_string())
}
