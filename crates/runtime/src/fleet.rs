//! Every Tenant's workers, and the watches that feed them.

use std::{
    collections::{BTreeMap, BTreeSet},
    pin::pin,
    sync::Arc,
};

use futures::{FutureExt, StreamExt, future};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{
    Api, ResourceExt,
    api::ApiResource,
    core::DeserializeGuard,
    runtime::{WatchStreamExt, watcher},
};
use parking_lot::Mutex;
use tenantry_api::{Tenant, names};
use tokio::task::JoinHandle;
use tracing::Instrument;

use crate::{
    Controller, Metrics, Owner,
    sources::{Key, Kind},
    triggers::{self, Change},
    worker::{Seen, Worker},
};

type Start = Box<dyn Fn(Seen) -> Running + Send + Sync>;

/// A worker, which stops when this is dropped.
struct Running {
    worker: Arc<Worker>,
    task: JoinHandle<()>,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Runs controllers for every Tenant in the cluster.
pub struct Fleet {
    client: kube::Client,
    metrics: Metrics,
    controllers: Vec<Start>,
    /// By namespace and name.
    tenants: Mutex<BTreeMap<(String, String), Vec<Running>>>,
}

impl Fleet {
    /// A fleet with no controllers yet.
    pub fn new(client: kube::Client, metrics: Metrics) -> Self {
        Self { client, metrics, controllers: Vec::new(), tenants: Mutex::default() }
    }

    /// Adds a controller. `make` is called once for each Tenant.
    pub fn with<C: Controller>(mut self, make: impl Fn() -> C + Send + Sync + 'static) -> Self {
        let (client, metrics, make) = (self.client.clone(), self.metrics.clone(), Arc::new(make));
        self.controllers.push(Box::new(move |seen| {
            let (namespace, tenant) = (seen.tenant.as_ref().namespace(), seen.tenant.name());
            let span = tracing::info_span!("reconcile", controller = C::OWNER.name(), namespace, tenant);
            let worker = Arc::new(Worker::new(C::OWNER, client.clone(), seen));
            let task = tokio::spawn(worker.clone().run(make.clone(), metrics.clone()).instrument(span));
            Running { worker, task }
        }));
        self
    }

    /// Runs until it is dropped. A change to one of `children` that the operator made starts a pass of the tenant
    /// controller. `on_listed` is called whenever all Tenants have been listed.
    pub async fn run(self, children: Vec<ApiResource>, on_listed: impl Fn() + Send + Sync) {
        let ours = format!("{}={}", names::MANAGED_BY, names::OPERATOR);
        let sources = [
            (ApiResource::erase::<Secret>(&()), "", Some(Kind::Secret)),
            (ApiResource::erase::<ConfigMap>(&()), "", Some(Kind::ConfigMap)),
        ];
        let children = children.into_iter().map(|resource| (resource, ours.as_str(), None));
        let fleet = &self;
        let watches = sources.into_iter().chain(children).map(|(resource, selector, kind)| {
            let api = Api::all_with(fleet.client.clone(), &resource);
            triggers::follow(api, selector, move |change| fleet.notify(kind, &change)).boxed()
        });
        future::join(future::join_all(watches), self.follow_tenants(on_listed)).await;
    }

    async fn follow_tenants(&self, on_listed: impl Fn()) {
        let api = Api::<DeserializeGuard<Tenant>>::all(self.client.clone());
        let mut events = pin!(watcher(api, watcher::Config::default().page_size(20)).default_backoff());
        let mut listed = BTreeSet::new();
        while let Some(event) = events.next().await {
            match event {
                Ok(watcher::Event::Apply(tenant)) => self.see(tenant),
                Ok(watcher::Event::Delete(tenant)) => {
                    self.tenants.lock().remove(&key(&tenant));
                    self.metrics.forget(&key(&tenant));
                }
                Ok(watcher::Event::Init) => listed.clear(),
                Ok(watcher::Event::InitApply(tenant)) => {
                    listed.insert(key(&tenant));
                    self.see(tenant);
                }
                Ok(watcher::Event::InitDone) => {
                    self.tenants.lock().retain(|key, _| listed.contains(key));
                    self.metrics.retain(|key| listed.contains(key));
                    on_listed();
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot watch Tenants; check that the CRD and the RBAC are installed")
                }
            }
        }
    }

    fn see(&self, object: DeserializeGuard<Tenant>) {
        let key = key(&object);
        let (mut tenant, undecodable) = match object.0 {
            Ok(tenant) => (tenant, None),
            Err(invalid) => (Tenant { metadata: invalid.metadata, ..Tenant::default() }, Some(invalid.error)),
        };
        tenant.metadata.managed_fields = None;
        tenant.annotations_mut().remove("kubectl.kubernetes.io/last-applied-configuration");
        let tenant = Arc::new(tenant);
        self.metrics.see(tenant.clone());

        let mut tenants = self.tenants.lock();
        let running = tenants.remove(&key).unwrap_or_default();
        if tenant.is_paused() || tenant.metadata.deletion_timestamp.is_some() {
            return;
        }
        let seen = Seen { tenant, undecodable };
        if running.first().is_some_and(|it| it.worker.tenant().metadata.uid == seen.tenant.metadata.uid) {
            running.iter().for_each(|it| it.worker.see(seen.clone()));
            tenants.insert(key, running);
        } else {
            tenants.insert(key, self.controllers.iter().map(|start| start(seen.clone())).collect());
        }
    }

    fn notify(&self, kind: Option<Kind>, change: &Change<'_>) {
        let tenants = self.tenants.lock();
        let (metadata, version) = match change {
            Change::Written(metadata) => (metadata, metadata.resource_version.as_deref()),
            Change::Deleted(metadata) => (metadata, None),
            Change::Unknown => {
                for Running { worker, .. } in tenants.values().flatten() {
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
