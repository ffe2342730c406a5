//! Everything that a plan is made from. Kubernetes is read live, so a pass never acts on what an earlier one outdated.

mod children;
mod legacy;
mod servers;
mod sources;

use std::{collections::BTreeSet, time::Duration};

pub use children::{Child, Children, is_child};
use futures::future;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, PersistentVolumeClaim, Pod, Secret};
use kube::api::{ListParams, ObjectMeta};
pub use legacy::{Inquiry, Legacy};
pub use servers::{Cluster, Line, Probes, Servers, without_iam};
pub use sources::{CLUSTER_AUTHORITY, Sources};
use tenantry_api::names::{self, Names};
use tenantry_runtime::{Context, Doing, Error, Stored};
use tokio::sync::Semaphore;

use crate::{
    kinds::Kind,
    pods,
    record::Record,
    signing::{self, Request},
};

/// Each makes up to ten calls at once, so this many keep every connection to the API server busy.
const READERS_AT_ONCE: usize = 6;

#[derive(Default)]
pub struct Observed {
    pub now: Timestamp,
    pub record: Option<Record>,
    pub children: Children,
    /// The Secrets that live as long as the volumes do.
    pub kept: Vec<ObjectMeta>,
    pub pods: Vec<Pod>,
    pub preflights: Vec<Pod>,
    pub kes_pods: Vec<Pod>,
    /// With `bucketDNS`: the names of Services that are not the Tenant's.
    pub others_services: BTreeSet<String>,
    pub legacy: Legacy,
    /// Every claim in the namespace, as one that the user made ahead of the pods has no label of ours.
    pub claims: Vec<PersistentVolumeClaim>,
    /// Events about claims, pods and StatefulSets, while one of them is stuck.
    pub events: Vec<Event>,
    pub sources: Sources,
    pub request: Option<Request>,
    pub servers: Servers,
    /// How long the same server processes have been up and in touch with each other, with no drive seen offline.
    pub whole_for: Option<Duration>,
    /// Whether a heal has finished within that time.
    pub healed: bool,
}

impl Observed {
    pub fn claim(&self, name: &str) -> Option<&PersistentVolumeClaim> {
        self.claims.iter().find(|claim| claim.metadata.name.as_deref() == Some(name))
    }

    /// The pods that are, or are meant to become, running servers.
    pub fn server_pods(&self) -> impl Iterator<Item = &Pod> {
        self.pods.iter().filter(|pod| !pods::is_joining(pod))
    }

    /// Whether no server runs, and no takeover waits for something that is not watched.
    pub fn is_idle(&self) -> bool {
        !self.awaits_takeover() && self.legacy.pods.is_empty() && !self.pods.iter().any(pods::is_running)
    }

    /// Names the server processes, if all are ready.
    pub fn processes(&self) -> Option<String> {
        let process =
            |pod| pods::is_ready(pod).then(|| (&pod.metadata.uid, pods::server(pod).map(|it| it.restart_count)));
        let all = self.server_pods().map(process).collect::<Option<Vec<_>>>()?;
        (!all.is_empty()).then(|| tenantry_runtime::digest(&all))
    }

    /// Names the server processes, if all are ready and every drive is online.
    pub fn whole(&self) -> Option<String> {
        self.processes().filter(|_| self.servers.cluster.as_ref().is_some_and(|it| it.info.backend.offline_drives == 0))
    }
}

/// Reads Kubernetes. [`Probes::servers`] then asks MinIO.
pub async fn kubernetes(context: &Context) -> Result<(Observed, Stored<Record>), Error> {
    // In a rush, passes finish one after another, and do not all hold their memory while they share the API server.
    // MinIO is not asked during a turn, so a server that hangs keeps no other Tenant waiting.
    static TURNS: Semaphore = Semaphore::const_new(READERS_AT_ONCE);
    let _turn = TURNS.acquire().await;
    Box::pin(read(context)).await
}

async fn read(context: &Context) -> Result<(Observed, Stored<Record>), Error> {
    let name = context.tenant.name();
    let (preflight, kept) = (format!("{}={name}", names::PREFLIGHT), format!("{}={name}", names::KEPT_WITH_VOLUMES));
    let preflights = async {
        context.api::<Pod>().list(&ListParams::default().labels(&preflight)).await.doing(|| "list pods".into())
    };
    let claims = async {
        let api = context.api::<PersistentVolumeClaim>();
        api.list(&ListParams::default()).await.doing(|| "list PersistentVolumeClaims".into())
    };
    let kept = async {
        context
            .api::<Secret>()
            .list_metadata(&ListParams::default().labels(&kept))
            .await
            .doing(|| "list Secrets".into())
    };
    // StatefulSets come before pods: one that is seen to be current has made its pods from the current template.
    let (stored, children, kept) =
        future::try_join3(context.load_record::<Record>(), Children::list(context), kept).await?;
    let (pods, preflights, claims, sources) =
        future::try_join4(context.server_pods(), preflights, claims, Sources::read(context)).await?;

    let mut observed = Observed {
        now: Timestamp::now(),
        record: stored.get().cloned(),
        request: signing::find(context, &children).await?,
        children,
        kept: kept.into_iter().map(|secret| ObjectMeta { managed_fields: None, ..secret.metadata }).collect(),
        pods,
        preflights: preflights.items,
        claims: claims.items,
        sources,
        ..Observed::default()
    };
    legacy::find(context, &mut observed).await?;
    let names = Names::of(&context.tenant);
    if observed.children.get(Kind::StatefulSet, &names.kes()).is_some() {
        let params = ListParams::default().labels(&format!("{}={}", names::KES, names.kes()));
        observed.kes_pods = context.api::<Pod>().list(&params).await.doing(|| "list pods".into())?.items;
    }
    observed.events = events(context, &observed).await?;
    Ok((observed, stored))
}

/// Some causes are recorded nowhere but in Events.
async fn events(context: &Context, observed: &Observed) -> Result<Vec<Event>, Error> {
    let mut selectors = BTreeSet::new();
    let all = observed.pods.iter().chain(&observed.preflights).chain(&observed.kes_pods);
    for pod in all.filter(|pod| pods::phase(pod) == "Pending") {
        selectors.insert(match pods::node(pod) {
            Some(_) => "involvedObject.kind=Pod,type=Warning",
            None => "involvedObject.kind=PersistentVolumeClaim",
        });
    }
    let lacks_pods = |set: &Child| set.number("/status/replicas") < set.number("/spec/replicas");
    if observed.children.of_kind(Kind::StatefulSet).any(lacks_pods) {
        selectors.insert("involvedObject.kind=StatefulSet");
    }
    let mut events = Vec::new();
    for selector in selectors {
        let params = ListParams::default().fields(selector).limit(500);
        events.extend(context.api::<Event>().list(&params).await.doing(|| "list Events".into())?);
    }
    Ok(events)
}
