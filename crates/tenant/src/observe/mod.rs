//! Everything that a plan is made from. Kubernetes is read live, so a pass never acts on what an earlier one outdated.

mod children;
mod legacy;
mod root_name;
mod servers;
mod sources;

use std::{collections::BTreeSet, time::Duration};

pub use children::{Child, Children, is_child};
use futures::future;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, PersistentVolumeClaim, Pod, Secret};
use kube::api::{ListParams, ObjectMeta};
pub use legacy::{Inquiry, Legacy};
pub use root_name::RootName;
pub use servers::{Cluster, Line, Probes, Servers, without_iam};
pub use sources::{CLUSTER_AUTHORITY, Sources};
use tenantry_api::{
    StringMap, Tenant, limits,
    names::{self, Names},
};
use tenantry_runtime::{Context, Doing, Error, Stored, pages};
use tokio::sync::Semaphore;

use crate::{
    environment::{self, kms},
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
    /// The claims that may be the Tenant's, or that its pods mount.
    pub claims: Vec<PersistentVolumeClaim>,
    /// Events about claims, pods and StatefulSets, while one of them is stuck.
    pub events: Vec<Event>,
    /// Whether they were needed, and the operator may not list them.
    pub events_forbidden: bool,
    pub sources: Sources,
    pub request: Option<Request>,
    pub servers: Servers,
    /// How long the same server processes have been up and in touch with each other, with no drive seen offline.
    pub whole_for: Option<Duration>,
    /// Whether a heal has finished within that time.
    pub healed: bool,
    /// The [`Child::digest`] of each child that applying it again left as it was. What such a one lacks, the API server
    /// or an admission webhook has dropped or rewritten, and would again.
    pub unchanged_by_apply: BTreeSet<String>,
}

impl Observed {
    pub fn claim(&self, name: &str) -> Option<&PersistentVolumeClaim> {
        self.claims.iter().find(|claim| claim.metadata.name.as_deref() == Some(name))
    }

    /// The environment copy that the record names.
    pub fn environment(&self) -> Option<StringMap> {
        self.children.secret(&self.record.as_ref()?.settings.as_ref()?.environment)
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
    let (spec, names) = (&context.tenant.spec, Names::of(&context.tenant));
    // StatefulSets come before pods: one that is seen to be current has made its pods from the current template.
    let (stored, children, kept) =
        future::try_join3(context.load_record::<Record>(), Children::list(context), kept(context)).await?;
    let preflights = labelled_pods(context, names::PREFLIGHT, names.tenant);
    let (pods, preflights, claims) = future::try_join3(context.server_pods(), preflights, claims(context)).await?;
    let (now, record) = (Timestamp::now(), stored.get().cloned());
    let mut observed = Observed { now, record, children, kept, pods, preflights, claims, ..Observed::default() };
    // Such a spec is refused, so nothing that it names is read.
    if limits::check(spec).is_err() {
        return Ok((observed, stored));
    }

    observed.children.find_taken(context).await?;
    observed.request = signing::find(context, &observed.children).await?;
    observed.sources = Sources::read(context).await?;
    if !spec.additional_volume_mounts.is_empty() {
        let wanted = environment::resolve(&context.tenant, &observed.sources, "").ok();
        let environments = wanted.into_iter().chain(observed.environment());
        let secrets: BTreeSet<_> = environments.flat_map(|it| kms::key_file_secrets(spec, &it)).collect();
        observed.sources.read_secrets(context, Vec::from_iter(secrets)).await?;
    }
    legacy::find(context, &mut observed).await?;
    if observed.children.get(Kind::StatefulSet, &names.kes()).is_some() {
        observed.kes_pods = labelled_pods(context, names::KES, &names.kes()).await?;
    }
    match events(context, &observed).await {
        Err(error) if error.code() == Some(403) => observed.events_forbidden = true,
        events => observed.events = events?,
    }
    Ok((observed, stored))
}

async fn kept(context: &Context) -> Result<Vec<ObjectMeta>, Error> {
    let params = ListParams::default().labels(&format!("{}={}", names::KEPT_WITH_VOLUMES, context.tenant.name()));
    let keep = |metadata| Some(ObjectMeta { managed_fields: None, ..metadata });
    pages::list_metadata(&context.api::<Secret>(), &params, keep).await.doing(|| "list Secrets".into())
}

async fn labelled_pods(context: &Context, label: &str, value: &str) -> Result<Vec<Pod>, Error> {
    let params = ListParams::default().labels(&format!("{label}={value}"));
    pages::list(&context.api(), &params, Some).await.doing(|| "list pods".into())
}

/// A claim that the user made ahead of the pods has no label of ours, so all are looked at.
async fn claims(context: &Context) -> Result<Vec<PersistentVolumeClaim>, Error> {
    let keep = |mut claim: PersistentVolumeClaim| {
        claim.metadata.managed_fields = None;
        concerns(&context.tenant, &claim.metadata).then_some(claim)
    };
    pages::list(&context.api(), &ListParams::default(), keep).await.doing(|| "list PersistentVolumeClaims".into())
}

fn concerns(tenant: &Tenant, claim: &ObjectMeta) -> bool {
    let (spec, name) = (&tenant.spec, claim.name.as_deref().unwrap_or_default());
    let volumes = spec.additional_volumes.iter().chain(spec.side_cars.iter().flat_map(|it| &it.volumes));
    name.contains(&format!("-{}-", tenant.name()))
        || claim.owner_references.iter().flatten().any(|owner| owner.name == tenant.name())
        || volumes.filter_map(|volume| volume.persistent_volume_claim.as_ref()).any(|it| it.claim_name == name)
}

/// Some causes are recorded nowhere but in Events.
async fn events(context: &Context, observed: &Observed) -> Result<Vec<Event>, Error> {
    let mut selectors = BTreeSet::new();
    let all = observed.pods.iter().chain(&observed.preflights).chain(&observed.kes_pods);
    for pod in all.clone().filter(|pod| pods::phase(pod) == "Pending") {
        selectors.insert(match pods::node(pod) {
            Some(_) => "involvedObject.kind=Pod,type=Warning",
            None => "involvedObject.kind=PersistentVolumeClaim",
        });
    }
    let lacks_pods = |set: &Child| set.number("/status/replicas") < set.number("/spec/replicas");
    if observed.children.of_kind(Kind::StatefulSet).any(lacks_pods) {
        selectors.insert("involvedObject.kind=StatefulSet");
    }
    let claims = observed.claims.iter().map(|claim| &claim.metadata);
    let sets = observed.children.of_kind(Kind::StatefulSet).map(|set| &set.metadata);
    let ours: BTreeSet<_> = all.map(|pod| &pod.metadata).chain(claims).chain(sets).map(|it| &it.uid).collect();
    let mut events = Vec::new();
    for selector in selectors {
        let keep = |event: Event| {
            ours.contains(&event.involved_object.uid).then(|| Event { metadata: ObjectMeta::default(), ..event })
        };
        let params = ListParams::default().fields(selector).limit(500);
        events.extend(pages::list(&context.api(), &params, keep).await.doing(|| "list Events".into())?);
    }
    Ok(events)
}
