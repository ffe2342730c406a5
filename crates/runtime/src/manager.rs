//! Every Tenant's workers, and the watches that feed them.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Debug,
    pin::pin,
    sync::Arc,
};

use futures::{
    FutureExt, StreamExt,
    future::{self, BoxFuture},
};
use k8s_openapi::{
    NamespaceResourceScope, Resource,
    api::{
        certificates::v1::CertificateSigningRequest,
        core::v1::{ConfigMap, PersistentVolumeClaim, Secret},
    },
};
use kube::{
    api::{ApiResource, ObjectMeta},
    core::DeserializeGuard,
    runtime::{WatchStreamExt, watcher},
};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tenantry_api::{Tenant, external, names};
use tracing::Instrument;

use crate::{
    Changed, Controller, Leadership, Metrics, Owner, RECORD_PART, Scope, Task, WatchTarget,
    sources::{Key, Kind},
    triggers::{self, Change, OnForbidden},
    worker::{CachedTenant, Probed, Worker},
};

/// The kinds that the manager runs controllers for.
pub const TENANT_KINDS: [&str; 2] = ["Tenant", external::KIND];

type Start = Box<dyn Fn(CachedTenant, Probed) -> (Arc<Worker>, BoxFuture<'static, ()>) + Send + Sync>;

/// A worker, which stops when this is dropped.
struct Running {
    worker: Arc<Worker>,
    _task: Task,
}

/// Learns what the manager's watches report, so that it needs none of its own for these kinds.
pub trait Listener: Send + Sync {
    /// A Tenant or an ExternalTenant was written. One that does not decode has an empty spec.
    fn tenant_written(&self, tenant: &Tenant);
    /// These Tenants, by namespace and qualified name, are gone.
    fn tenants_deleted(&self, is_gone: &dyn Fn(&(String, String)) -> bool);
    /// The objects of one of [`TENANT_KINDS`] that `target` covers have all been reported, or the operator cannot have
    /// them.
    fn tenants_listed(&self, kind: &str, target: WatchTarget<'_>);
    /// A Secret or a ConfigMap has changed.
    fn source_changed(&self, kind: Kind, change: &Change<'_>);
}

/// Runs controllers for every Tenant in its scope.
pub struct Manager {
    client: kube::Client,
    metrics: Metrics,
    scope: Scope,
    leadership: Leadership,
    controllers: Vec<Start>,
    external_controllers: Vec<Start>,
    listeners: Vec<Arc<dyn Listener>>,
    /// The workers, by their Tenant's namespace and qualified name.
    tenants: Mutex<BTreeMap<(String, String), Vec<Running>>>,
}

impl Manager {
    /// A manager with no controllers yet. Each one that is added stops as soon as `leadership` ends.
    pub fn new(
        client: kube::Client,
        metrics: Metrics,
        scope: Scope,
        leadership: Leadership,
        listeners: Vec<Arc<dyn Listener>>,
    ) -> Self {
        let (controllers, external_controllers, tenants) = Default::default();
        Self { client, metrics, scope, leadership, listeners, controllers, external_controllers, tenants }
    }

    /// Adds a controller. `make` is called once for each Tenant.
    pub fn with<C: Controller>(mut self, make: impl Fn() -> C + Send + Sync + 'static) -> Self {
        self.controllers.push(self.starter(make));
        self
    }

    /// Adds a controller for each ExternalTenant.
    pub fn with_external<C: Controller>(mut self, make: impl Fn() -> C + Send + Sync + 'static) -> Self {
        self.external_controllers.push(self.starter(make));
        self
    }

    fn starter<C: Controller>(&self, make: impl Fn() -> C + Send + Sync + 'static) -> Start {
        let (client, metrics, make) = (self.client.clone(), self.metrics.clone(), Arc::new(make));
        let leadership = self.leadership.clone();
        Box::new(move |cached, probed| {
            let (namespace, tenant) = key(&cached.tenant);
            let span = tracing::info_span!("reconcile", controller = C::OWNER.name(), namespace, tenant);
            let worker = Arc::new(Worker {
                leadership: Some(leadership.clone()),
                probed,
                ..Worker::new(C::OWNER, client.clone(), cached)
            });
            (worker.clone(), worker.run(make.clone(), metrics.clone()).instrument(span).boxed())
        })
    }

    /// Runs until it is dropped. A change to one of `children` that the operator made starts a pass of the tenant
    /// controller. `needs` says whether a Tenant asks for a kind, given its name.
    pub async fn run(self, children: Vec<ApiResource>, needs: fn(&Tenant, &str) -> bool) {
        let ours = format!("{}={}", names::MANAGED_BY, names::OPERATOR);
        let sources = [
            (ApiResource::erase::<Secret>(&()), "", Some(Kind::Secret)),
            (ApiResource::erase::<ConfigMap>(&()), "", Some(Kind::ConfigMap)),
        ];
        // A claim that someone made in advance, or restored, may lack our labels.
        let selector =
            |resource: &ApiResource| if resource.kind == PersistentVolumeClaim::KIND { "" } else { ours.as_str() };
        let children = children.into_iter().map(|resource| (resource.clone(), selector(&resource), None));
        let manager = &self;
        let mut watches = Vec::new();
        for (resource, selector, kind) in sources.into_iter().chain(children) {
            let (watch_targets, forbidden) = match resource.kind == CertificateSigningRequest::KIND {
                true => (vec![WatchTarget(None)], OnForbidden::Wait),
                false => (self.scope.watch_targets(), OnForbidden::Warn),
            };
            watches.extend(watch_targets.into_iter().map(|target| {
                let api = target.api_with(&manager.client, &resource);
                let name = resource.kind.clone();
                async move {
                    let is_awaited = || manager.any_tenant(|it| target.covers(it.namespace()) && needs(it, &name));
                    let notify = |change: Change<'_>| manager.notify(target, &name, kind, &change);
                    triggers::follow(api, selector, forbidden, is_awaited, notify).await;
                }
                .boxed()
            }));
        }
        for target in self.scope.watch_targets() {
            watches.push(self.follow(target, CachedTenant::of_tenant).boxed());
            watches.push(self.follow(target, CachedTenant::of_external).boxed());
        }
        future::join_all(watches).await;
    }

    async fn follow<K>(&self, target: WatchTarget<'_>, read: fn(DeserializeGuard<K>) -> CachedTenant)
    where
        K: kube::Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
        K: Clone + Debug + DeserializeOwned + Send + 'static,
    {
        let (api, kind) = (target.api::<DeserializeGuard<K>>(&self.client), K::kind(&()));
        let is_external = kind == external::KIND;
        let mut events = pin!(watcher(api, watcher::Config::default().page_size(20)).default_backoff());
        let note_listed = || self.listeners.iter().for_each(|it| it.tenants_listed(&kind, target));
        let (mut listed, mut has_warned) = (BTreeSet::new(), false);
        while let Some(event) = events.next().await {
            match event {
                Ok(watcher::Event::Apply(object)) => self.update(read(object)),
                Ok(watcher::Event::Delete(object)) => {
                    let deleted = key(&read(object).tenant);
                    self.remove(|key| *key == deleted);
                }
                Ok(watcher::Event::Init) => listed.clear(),
                Ok(watcher::Event::InitApply(object)) => {
                    let cached = read(object);
                    listed.insert(key(&cached.tenant));
                    self.update(cached);
                }
                Ok(watcher::Event::InitDone) => {
                    let is_of_kind = |name: &str| external::unqualify(name).is_some() == is_external;
                    self.remove(|key| target.covers(&key.0) && is_of_kind(&key.1) && !listed.contains(key));
                    note_listed();
                    tracing::debug!("listed the {kind}s");
                }
                Err(error) => {
                    let code = triggers::code(&error);
                    // The operator runs without the CRD of ExternalTenant, and without the right to it.
                    let is_optional = is_external && matches!(code, Some(403 | 404));
                    if is_optional || code == Some(403) {
                        note_listed();
                    }
                    if !is_optional || (code == Some(403) && !std::mem::replace(&mut has_warned, true)) {
                        let namespace = target.0;
                        tracing::warn!(%error, namespace, "cannot watch {kind}s; check that the CRD and the RBAC are installed")
                    }
                }
            }
        }
    }

    fn any_tenant(&self, holds: impl Fn(&Tenant) -> bool) -> bool {
        self.tenants.lock().values().filter_map(|running| running.first()).any(|it| holds(&it.worker.tenant()))
    }

    fn remove(&self, is_gone: impl Fn(&(String, String)) -> bool) {
        self.tenants.lock().retain(|key, _| !is_gone(key));
        self.metrics.retain(|key| !is_gone(key));
        self.listeners.iter().for_each(|it| it.tenants_deleted(&is_gone));
    }

    fn update(&self, cached: CachedTenant) {
        let (tenant, key) = (&cached.tenant, key(&cached.tenant));
        self.metrics.update(tenant.clone());
        self.listeners.iter().for_each(|it| it.tenant_written(tenant));

        let mut tenants = self.tenants.lock();
        let running = tenants.remove(&key).unwrap_or_default();
        if tenant.is_paused() || tenant.metadata.deletion_timestamp.is_some() {
            return;
        }
        if running.first().is_some_and(|it| it.worker.tenant().metadata.uid == cached.tenant.metadata.uid) {
            running.iter().for_each(|it| it.worker.update(cached.clone()));
            tenants.insert(key, running);
        } else {
            let controllers = if tenant.is_external() { &self.external_controllers } else { &self.controllers };
            let probed = Probed::default();
            let spawn = |start| self.spawn(start, cached.clone(), probed.clone());
            tenants.insert(key, controllers.iter().map(spawn).collect());
        }
    }

    fn spawn(&self, start: &Start, cached: CachedTenant, probed: Probed) -> Running {
        let (worker, work) = start(cached, probed);
        let leadership = self.leadership.clone();
        let task = tokio::spawn(async move { leadership.while_leading(work).await });
        Running { worker, _task: Task(task) }
    }

    fn notify(&self, target: WatchTarget<'_>, kind_name: &str, kind: Option<Kind>, change: &Change<'_>) {
        kind.into_iter().for_each(|kind| self.listeners.iter().for_each(|it| it.source_changed(kind, change)));
        let tenants = self.tenants.lock();
        let (metadata, version) = match change {
            Change::Written(metadata) => (metadata, metadata.resource_version.as_deref()),
            Change::Deleted(metadata) => (metadata, None),
            Change::Unknown => {
                let covered = tenants.iter().filter(|((namespace, _), _)| target.covers(namespace));
                for Running { worker, .. } in covered.flat_map(|(_, running)| running) {
                    if kind.is_some() {
                        worker.sources.forget_all();
                    }
                    worker.changes.lock().note_unknown();
                    if kind.is_some() || worker.owner == Owner::Tenant {
                        worker.wake();
                    }
                }
                return;
            }
        };
        let label = |name: &str| metadata.labels.as_ref()?.get(name).map(String::as_str);
        // A part is written for each claim, and no pass depends on what it holds.
        if label(names::ROLE) == Some(RECORD_PART) {
            return;
        }
        let namespace = metadata.namespace.as_deref().or(label(names::NAMESPACE)).unwrap_or_default().to_owned();
        let source = kind.map(|kind| Key { kind, name: metadata.name.clone().unwrap_or_default() });
        let parent = names::made_for(metadata).or(label(names::PREFLIGHT));
        let neighbours =
            tenants.range((namespace.clone(), String::new())..).take_while(|((at, _), _)| *at == namespace);
        for ((_, name), running) in neighbours {
            for Running { worker, .. } in running {
                let was_read = source.as_ref().is_some_and(|key| worker.sources.changed(key, version));
                let is_child = worker.owner == Owner::Tenant && parent == Some(name);
                if is_child || (worker.owner == Owner::Tenant && kind_name == PersistentVolumeClaim::KIND) {
                    worker.changes.lock().note(|| {
                        // Only what is the Tenant's own may take memory.
                        let ObjectMeta { name, resource_version, .. } = (*metadata).clone();
                        let bare = ObjectMeta { name, resource_version, ..ObjectMeta::default() };
                        let metadata =
                            if is_child { ObjectMeta { managed_fields: None, ..(*metadata).clone() } } else { bare };
                        Changed { kind: kind_name.into(), metadata, is_deleted: version.is_none() }
                    });
                }
                let is_outdated = |(record, known): &(String, Option<String>)| {
                    kind == Some(Kind::Secret) && metadata.name.as_ref() == Some(record) && known.as_deref() != version
                };
                if was_read || is_child || worker.kept_record.lock().as_ref().is_some_and(is_outdated) {
                    worker.wake();
                }
            }
        }
    }
}

fn key(tenant: &Tenant) -> (String, String) {
    (tenant.namespace().into(), tenant.qualified_name())
}
