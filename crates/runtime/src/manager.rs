//! Every Tenant's workers, and the watches that feed them.

use std::{
    collections::{BTreeMap, BTreeSet},
    pin::pin,
    sync::Arc,
};

use futures::{
    FutureExt, StreamExt,
    future::{self, BoxFuture},
};
use k8s_openapi::{
    Resource,
    api::{
        certificates::v1::CertificateSigningRequest,
        core::v1::{ConfigMap, Secret},
    },
};
use kube::{
    ResourceExt,
    api::ApiResource,
    core::DeserializeGuard,
    runtime::{WatchStreamExt, watcher},
};
use parking_lot::Mutex;
use tenantry_api::{Tenant, names};
use tracing::Instrument;

use crate::{
    Controller, Leadership, Metrics, Owner, RECORD_PART, Scope, Task, WatchTarget,
    sources::{Key, Kind},
    triggers::{self, Change, OnForbidden},
    worker::{CachedTenant, Worker},
};

type Start = Box<dyn Fn(CachedTenant) -> (Arc<Worker>, BoxFuture<'static, ()>) + Send + Sync>;

/// A worker, which stops when this is dropped.
struct Running {
    worker: Arc<Worker>,
    _task: Task,
}

/// Learns what the manager's watches report, so that it needs none of its own for these kinds.
pub trait Listener: Send + Sync {
    /// A Tenant was written. One that does not decode has an empty spec.
    fn tenant_written(&self, tenant: &Tenant);
    /// These Tenants, by namespace and name, are gone.
    fn tenants_deleted(&self, is_gone: &dyn Fn(&(String, String)) -> bool);
    /// The Tenants that `target` covers have all been reported, or the operator has no right to them.
    fn tenants_listed(&self, target: WatchTarget<'_>);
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
    listener: Arc<dyn Listener>,
    /// The workers, by their Tenant's namespace and name.
    tenants: Mutex<BTreeMap<(String, String), Vec<Running>>>,
}

impl Manager {
    /// A manager with no controllers yet. Each one that is added stops as soon as `leadership` ends.
    pub fn new(
        client: kube::Client,
        metrics: Metrics,
        scope: Scope,
        leadership: Leadership,
        listener: Arc<dyn Listener>,
    ) -> Self {
        Self { client, metrics, scope, leadership, listener, controllers: Vec::new(), tenants: Mutex::default() }
    }

    /// Adds a controller. `make` is called once for each Tenant.
    pub fn with<C: Controller>(mut self, make: impl Fn() -> C + Send + Sync + 'static) -> Self {
        let (client, metrics, make) = (self.client.clone(), self.metrics.clone(), Arc::new(make));
        let leadership = self.leadership.clone();
        self.controllers.push(Box::new(move |cached| {
            let (namespace, tenant) = (cached.tenant.as_ref().namespace(), cached.tenant.name());
            let span = tracing::info_span!("reconcile", controller = C::OWNER.name(), namespace, tenant);
            let worker = Arc::new(Worker {
                leadership: Some(leadership.clone()),
                ..Worker::new(C::OWNER, client.clone(), cached)
            });
            (worker.clone(), worker.run(make.clone(), metrics.clone()).instrument(span).boxed())
        }));
        self
    }

    /// Runs until it is dropped. A change to one of `children` that the operator made starts a pass of the tenant
    /// controller.
    pub async fn run(self, children: Vec<ApiResource>) {
        let ours = format!("{}={}", names::MANAGED_BY, names::OPERATOR);
        let sources = [
            (ApiResource::erase::<Secret>(&()), "", Some(Kind::Secret)),
            (ApiResource::erase::<ConfigMap>(&()), "", Some(Kind::ConfigMap)),
        ];
        let children = children.into_iter().map(|resource| (resource, ours.as_str(), None));
        let manager = &self;
        let mut watches = Vec::new();
        for (resource, selector, kind) in sources.into_iter().chain(children) {
            let (watch_targets, forbidden) = match resource.kind == CertificateSigningRequest::KIND {
                true => (vec![WatchTarget(None)], OnForbidden::Wait),
                false => (self.scope.watch_targets(), OnForbidden::Warn),
            };
            watches.extend(watch_targets.into_iter().map(|target| {
                let api = target.api_with(&manager.client, &resource);
                triggers::follow(api, selector, forbidden, move |change| manager.notify(target, kind, &change)).boxed()
            }));
        }
        watches.extend(self.scope.watch_targets().into_iter().map(|target| self.follow_tenants(target).boxed()));
        future::join_all(watches).await;
    }

    async fn follow_tenants(&self, target: WatchTarget<'_>) {
        let api = target.api::<DeserializeGuard<Tenant>>(&self.client);
        let mut events = pin!(watcher(api, watcher::Config::default().page_size(20)).default_backoff());
        let mut listed = BTreeSet::new();
        while let Some(event) = events.next().await {
            match event {
                Ok(watcher::Event::Apply(tenant)) => self.update(tenant),
                Ok(watcher::Event::Delete(tenant)) => {
                    self.tenants.lock().remove(&key(&tenant));
                    self.metrics.forget(&key(&tenant));
                    let deleted = key(&tenant);
                    self.listener.tenants_deleted(&|key| *key == deleted);
                }
                Ok(watcher::Event::Init) => listed.clear(),
                Ok(watcher::Event::InitApply(tenant)) => {
                    listed.insert(key(&tenant));
                    self.update(tenant);
                }
                Ok(watcher::Event::InitDone) => {
                    let exists = |key: &(String, String)| !target.covers(&key.0) || listed.contains(key);
                    self.tenants.lock().retain(|key, _| exists(key));
                    self.metrics.retain(exists);
                    self.listener.tenants_deleted(&|key| !exists(key));
                    self.listener.tenants_listed(target);
                    tracing::debug!("listed the Tenants");
                }
                Err(error) => {
                    if matches!(&error, watcher::Error::InitialListFailed(kube::Error::Api(status)) if status.code == 403)
                    {
                        self.listener.tenants_listed(target);
                    }
                    let namespace = target.0;
                    tracing::warn!(%error, namespace, "cannot watch Tenants; check that the CRD and the RBAC are installed")
                }
            }
        }
    }

    fn update(&self, object: DeserializeGuard<Tenant>) {
        let key = key(&object);
        let (mut tenant, undecodable) = match object.0 {
            Ok(tenant) => (tenant, None),
            Err(invalid) => (Tenant { metadata: invalid.metadata, ..Tenant::default() }, Some(invalid.error)),
        };
        tenant.metadata.managed_fields = None;
        tenant.annotations_mut().remove("kubectl.kubernetes.io/last-applied-configuration");
        let tenant = Arc::new(tenant);
        self.metrics.update(tenant.clone());
        self.listener.tenant_written(&tenant);

        let mut tenants = self.tenants.lock();
        let running = tenants.remove(&key).unwrap_or_default();
        if tenant.is_paused() || tenant.metadata.deletion_timestamp.is_some() {
            return;
        }
        let cached = CachedTenant { tenant, undecodable };
        if running.first().is_some_and(|it| it.worker.tenant().metadata.uid == cached.tenant.metadata.uid) {
            running.iter().for_each(|it| it.worker.update(cached.clone()));
            tenants.insert(key, running);
        } else {
            tenants.insert(key, self.controllers.iter().map(|start| self.spawn(start, cached.clone())).collect());
        }
    }

    fn spawn(&self, start: &Start, cached: CachedTenant) -> Running {
        let (worker, work) = start(cached);
        let leadership = self.leadership.clone();
        let task = tokio::spawn(async move { leadership.while_leading(work).await });
        Running { worker, _task: Task(task) }
    }

    fn notify(&self, target: WatchTarget<'_>, kind: Option<Kind>, change: &Change<'_>) {
        kind.into_iter().for_each(|kind| self.listener.source_changed(kind, change));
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
                if was_read || (worker.owner == Owner::Tenant && parent == Some(name)) {
                    worker.wake();
                }
            }
        }
    }
}

fn key(tenant: &DeserializeGuard<Tenant>) -> (String, String) {
    (tenant.namespace().unwrap_or_default(), tenant.name_any())
}
