use std::{
    collections::BTreeMap,
    net::SocketAddr,
    sync::{Arc, atomic::Ordering},
};

use futures::future::BoxFuture;
use k8s_openapi::{
    ByteString, NamespaceResourceScope,
    api::core::v1::{ConfigMap, Secret},
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference},
};
use kube::{Api, Resource, api::PostParams, core::DeserializeGuard};
use tenantry_api::{
    StringMap, Tenant,
    external::{ExternalServer, ExternalTenant},
    names::{self, Names},
};
use tokio::task::JoinHandle;
use tracing::Instrument;

use crate::{
    Changed, Doing, Error, Metrics, Owner, Source,
    external::External,
    sources::{Key, Kind},
    worker::{CachedTenant, Worker},
};

/// Given a pod's name, opens a local address that leads to its server port.
pub type Relay = Arc<dyn Fn(String) -> BoxFuture<'static, Result<SocketAddr, String>> + Send + Sync>;

/// One controller's view of one Tenant, for one pass.
#[derive(Clone)]
pub struct Context {
    /// The Tenant, or the view of an ExternalTenant as one, as last seen by the watch.
    pub tenant: Arc<Tenant>,
    pub(crate) external: Option<Arc<External>>,
    /// Whether only the clock started this pass: nothing that the controller watches has changed since the last.
    pub is_tick: bool,
    pub(crate) worker: Arc<Worker>,
    pub(crate) metrics: Metrics,
    pub(crate) relay: Option<Relay>,
}

/// Work that goes on beside the passes. It stops when this is dropped.
pub struct Task(pub(crate) JoinHandle<()>);

impl Task {
    /// Whether the work has ended, as it does if it panics.
    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Context {
    /// A view of `tenant` outside any controller's loop. No watch updates its cache, so use it once and drop it.
    pub fn detached(client: kube::Client, tenant: Arc<Tenant>, owner: Owner, metrics: Metrics) -> Self {
        Self::around(client, CachedTenant { tenant, external: None, undecodable: None }, owner, metrics)
    }

    /// [`Self::detached`], for the IAM controller's view of an ExternalTenant.
    pub fn detached_external(client: kube::Client, object: &ExternalTenant, metrics: Metrics) -> Self {
        Self::around(client, CachedTenant::of_external(DeserializeGuard(Ok(object.clone()))), Owner::Iam, metrics)
    }

    fn around(client: kube::Client, cached: CachedTenant, owner: Owner, metrics: Metrics) -> Self {
        let CachedTenant { tenant, external, .. } = cached.clone();
        let worker = Arc::new(Worker::new(owner, client, cached));
        Self { tenant, external, is_tick: false, worker, metrics, relay: None }
    }

    /// How an ExternalTenant's server is reached. A Tenant has none.
    pub fn external_server(&self) -> Option<&ExternalServer> {
        self.external.as_ref().map(|it| &it.server)
    }

    /// Reaches the servers through `relay`, from outside the cluster's network.
    pub fn with_relay(self, relay: Relay) -> Self {
        Self { relay: Some(relay), ..self }
    }

    /// The connection to the API server.
    pub fn client(&self) -> kube::Client {
        self.worker.client.clone()
    }

    /// A kind of object, in the Tenant's namespace.
    pub fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self) -> Api<K> {
        Api::namespaced(self.client(), self.tenant.namespace())
    }

    /// Reads the Tenant from the API server, and fails with [`Error::Outdated`] unless it still asks for what this pass
    /// started from. Call it right before a step that cannot be undone.
    pub async fn confirm(&self) -> Result<(), Error> {
        let name = self.tenant.name();
        let fresh = match self.external {
            Some(_) => self.api().get_opt(name).await.map(|it| it.map(CachedTenant::of_external)),
            None => self.api().get_opt(name).await.map(|it| it.map(CachedTenant::of_tenant)),
        };
        let fresh = fresh.doing(|| "read the Tenant again".into())?.filter(|it| it.undecodable.is_none());
        let holds = fresh.is_some_and(|CachedTenant { tenant: fresh, external, .. }| {
            fresh.metadata.uid == self.tenant.metadata.uid
                && external.as_ref().map(|it| &it.server) == self.external_server()
                && fresh.spec == self.tenant.spec
                && fresh.metadata.deletion_timestamp.is_none()
                && !fresh.is_paused()
        });
        if holds { Ok(()) } else { Err(Error::Outdated) }
    }

    /// A Secret, or `None` if there is none. A new pass starts when it changes, appears or goes.
    pub async fn secret(&self, name: &str) -> Result<Option<Arc<Source>>, Error> {
        self.source(Key { kind: Kind::Secret, name: name.into() }).await
    }

    /// A ConfigMap, or `None` if there is none. A new pass starts when it changes, appears or goes.
    pub async fn config_map(&self, name: &str) -> Result<Option<Arc<Source>>, Error> {
        self.source(Key { kind: Kind::ConfigMap, name: name.into() }).await
    }

    async fn source(&self, key: Key) -> Result<Option<Arc<Source>>, Error> {
        // An invalid name would change the request's path, and no object can have it.
        if !names::is_object_name(&key.name) {
            return Ok(None);
        }
        let ticket = match self.worker.sources.get(&key) {
            Ok(value) => return Ok(value),
            Err(ticket) => ticket,
        };
        let value = self.fetch(&key).await.doing(|| format!("read {:?} {}", key.kind, key.name))?.map(Arc::new);
        let is_own = |source: &Source| source.made_for == Some(self.tenant.qualified_name());
        if value.as_ref().is_some_and(|source| !is_own(source) && !self.worker.sources.has_room_for(source)) {
            return Err(Error::TooLarge(format!("{:?} {}", key.kind, key.name)));
        }
        self.worker.sources.fetched(&key, &ticket, value.clone());
        Ok(value)
    }

    async fn fetch(&self, key: &Key) -> kube::Result<Option<Source>> {
        Ok(match key.kind {
            Kind::Secret => self.api::<Secret>().get_opt(&key.name).await?.map(Source::of_secret),
            Kind::ConfigMap => self.api::<ConfigMap>().get_opt(&key.name).await?.map(|map| {
                let text = map.data.into_iter().flatten().map(|(key, value)| (key, value.into_bytes()));
                let binary = map.binary_data.into_iter().flatten().map(|(key, value)| (key, value.0));
                Source::new(map.metadata, text.chain(binary))
            }),
        })
    }

    /// The Tenant's objects that have changed since the last call. `None` if anything may have. Only the tenant
    /// controller is told of them.
    pub fn take_changes(&self) -> Option<Vec<Changed>> {
        self.worker.changes.lock().take()
    }

    /// Makes the next read of a Secret go to the API server. Call it after writing one.
    pub fn forget_secret(&self, name: &str) {
        self.worker.sources.forget(&Key { kind: Kind::Secret, name: name.into() });
    }

    /// Creates a Secret that lives as long as the volumes do. It fails with a conflict if the name is taken.
    pub async fn create_kept_secret(
        &self,
        name: &str,
        role: &str,
        data: BTreeMap<String, Vec<u8>>,
    ) -> Result<ObjectMeta, Error> {
        let mut labels = self.labels();
        labels.insert(names::ROLE.into(), role.into());
        labels.insert(names::KEPT_WITH_VOLUMES.into(), self.tenant.qualified_name());
        let secret = Secret {
            metadata: ObjectMeta {
                name: Some(name.into()),
                labels: Some(labels),
                owner_references: self.tenant.spec.deletes_volumes().then(|| vec![self.owner_reference()]),
                ..ObjectMeta::default()
            },
            data: Some(data.into_iter().map(|(key, value)| (key, ByteString(value))).collect()),
            ..Secret::default()
        };
        let params = PostParams { field_manager: Some(self.field_manager().into()), ..PostParams::default() };
        let created = self.write_secret(name, self.api().create(&params, &secret)).await;
        self.note_terminating(created.doing(|| format!("create Secret {name}")))
    }

    /// Awaits a write. If this controller has read that Secret, the answer takes the place of its next read.
    pub(crate) async fn write_secret(
        &self,
        name: &str,
        write: impl Future<Output = kube::Result<Secret>>,
    ) -> kube::Result<ObjectMeta> {
        let key = Key { kind: Kind::Secret, name: name.into() };
        let ticket = self.worker.sources.writing(&key);
        let secret = write.await.inspect_err(|_| self.forget_secret(name))?;
        let metadata = secret.metadata.clone();
        self.worker.sources.written(&key, ticket, Source::of_secret(secret));
        Ok(metadata)
    }

    /// Makes this pass the last if `outcome` shows that the namespace is being deleted.
    pub(crate) fn note_terminating<T>(&self, outcome: Result<T, Error>) -> Result<T, Error> {
        self.worker.terminating.fetch_or(outcome.as_ref().is_err_and(Error::is_terminating), Ordering::Relaxed);
        outcome
    }

    /// Counts items or objects that someone changed outside the Tenant, and that this pass restored.
    pub fn count_repairs(&self, count: usize) {
        self.metrics.count_repairs(&self.tenant, self.worker.owner, count as u64);
    }

    /// The labels of everything that the operator makes for this Tenant.
    pub fn labels(&self) -> StringMap {
        Names { tenant: &self.tenant.qualified_name(), ..Names::of(&self.tenant) }.labels()
    }

    /// The reference by which the Tenant's deletion collects an object.
    pub fn owner_reference(&self) -> OwnerReference {
        self.tenant.owner_reference()
    }

    /// This controller's name in `managedFields`.
    pub fn field_manager(&self) -> &'static str {
        self.worker.owner.field_manager()
    }

    /// The Tenant as it was at the last few generations after `generation` that no pass started from, oldest first.
    /// Only the IAM controller is told of them.
    pub fn superseded(&self, generation: Option<i64>) -> Vec<Arc<Tenant>> {
        let mut all = self.worker.superseded.lock();
        all.retain(|it| generation.is_some() && it.metadata.generation > generation);
        all.iter().filter(|it| it.metadata.generation < self.tenant.metadata.generation).cloned().collect()
    }

    /// Whether the watch has delivered a later generation than this pass has.
    pub fn is_superseded(&self) -> bool {
        self.worker.tenant().metadata.generation != self.tenant.metadata.generation
    }

    /// Resolves once a change waits for the next pass, so that slow work can stop early.
    pub fn changed(&self) -> impl Future<Output = ()> + Send + use<> {
        let worker = self.worker.clone();
        async move {
            worker.changed.notified().await;
            worker.wake();
        }
    }

    /// Starts work that outlasts this pass. Like a pass, it stops as soon as this replica no longer leads.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) -> Task {
        let (leadership, work) = (self.worker.leadership.clone(), work.in_current_span());
        Task(tokio::spawn(async move {
            match leadership {
                Some(leadership) => leadership.while_leading(work).await,
                None => work.await,
            }
        }))
    }

    /// A handle that starts a new pass, for work that goes on between passes. It says whether the controller still runs.
    pub fn waker(&self) -> impl Fn() -> bool + Send + 'static + use<> {
        let worker = Arc::downgrade(&self.worker);
        move || worker.upgrade().inspect(|worker| worker.wake()).is_some()
    }
}
