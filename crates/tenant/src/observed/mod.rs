//! Everything that a plan is made from, as plain data. `observe` fills it in, and so does a simulation.

mod children;
mod legacy;
mod servers;
mod targets;

use std::{collections::BTreeSet, time::Duration};

pub use children::{APPLIED, Child, Children};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, PersistentVolumeClaim, Pod};
use kube::api::ObjectMeta;
pub use legacy::{Inquiry, Legacy};
pub use servers::{Cluster, RootName, Servers};
pub use targets::{Providers, TargetStates, Trial, target_states};
use tenantry_api::StringMap;
use tenantry_runtime::csr::Request;

use crate::{
    pods,
    record::{Record, Takeover},
    sources::Sources,
};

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
    /// With `networkPolicy`: the namespaces that have claims or accesses, if that is known.
    pub claim_namespaces: Option<BTreeSet<String>>,
    pub legacy: Legacy,
    /// The claims that may be the Tenant's, or that its pods mount.
    pub claims: Vec<PersistentVolumeClaim>,
    /// Each pod of someone else's that may write to one of the pools' `existingClaims`, and that claim.
    pub claims_in_use: Vec<(String, String)>,
    /// Events about claims, pods and StatefulSets, while one of them is stuck.
    pub events: Vec<Event>,
    /// Whether they were needed, and the operator may not list them.
    pub events_forbidden: bool,
    pub sources: Sources,
    pub request: Option<Request>,
    pub servers: Servers,
    /// How long the same server processes have been up and in touch with each other, with no drive seen offline.
    pub healthy_for: Option<Duration>,
    /// Whether a heal has finished within that time.
    pub healed: bool,
    /// The [`Child::digest`] of each child that an apply did not change. The API server or an admission webhook drops
    /// or rewrites a field of such a child, so applying it again is of no use.
    pub unchanged_by_apply: BTreeSet<String>,
}

impl Observed {
    pub fn claim(&self, name: &str) -> Option<&PersistentVolumeClaim> {
        self.claims.iter().find(|claim| claim.metadata.name.as_deref() == Some(name))
    }

    /// The metadata of a Secret that is kept with the volumes.
    pub fn kept_secret(&self, name: &str) -> Option<&ObjectMeta> {
        self.kept.iter().find(|secret| secret.name.as_deref() == Some(name))
    }

    pub fn pod(&self, name: &str) -> Option<&Pod> {
        self.pods.iter().find(|pod| pods::name(pod) == name)
    }

    /// Whether no server runs or is about to, so that a change restarts nothing.
    pub fn is_stopped(&self) -> bool {
        self.pods.is_empty() && self.children.pool_sets().all(|set| set.number("/spec/replicas") == 0)
    }

    /// Whether there is no StatefulSet or pod to tell what ran before.
    pub fn starts_anew(&self) -> bool {
        self.children.pool_sets().next().is_none() && self.pods.is_empty()
    }

    pub fn is_writable(&self) -> bool {
        self.servers.cluster.as_ref().is_some_and(|cluster| cluster.health.ok)
    }

    /// How many seconds ago an object was created.
    pub fn age(&self, metadata: &ObjectMeta) -> i64 {
        metadata.creation_timestamp.as_ref().map_or(0, |created| self.now.duration_since(created.0).as_secs())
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

    /// A digest of the server processes, if all are ready. It changes when one restarts.
    pub fn processes(&self) -> Option<String> {
        let process =
            |pod| pods::is_ready(pod).then(|| (&pod.metadata.uid, pods::server(pod).map(|it| it.restart_count)));
        let all = self.server_pods().map(process).collect::<Option<Vec<_>>>()?;
        (!all.is_empty()).then(|| tenantry_runtime::digest(&all))
    }

    /// [`Self::processes`], if every drive is online too.
    pub fn healthy_processes(&self) -> Option<String> {
        self.processes().filter(|_| self.servers.cluster.as_ref().is_some_and(|it| it.info.backend.offline_drives == 0))
    }

    /// Whether there are objects of MinIO's operator, and no record says yet that they are being taken over.
    pub fn awaits_takeover(&self) -> bool {
        let has_begun = self.record.as_ref().is_some_and(|record| record.takeover == Some(Takeover::Adopting));
        let is_new = self.record.as_ref().is_none_or(|record| record.settings.is_none());
        let inherited = |child: &Child| child.inherited;
        let has_sets = self.children.pool_sets().any(inherited);
        (has_sets && (is_new || !has_begun)) || (is_new && !has_begun && self.children.ours.iter().any(inherited))
    }
}
