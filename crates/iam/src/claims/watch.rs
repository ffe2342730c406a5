//! The watches that feed the cache.

use std::{
    collections::BTreeSet,
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{StreamExt, future};
use k8s_openapi::api::core::v1::Namespace;
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject},
    runtime::watcher::{self, Event},
};
use tenantry_api::Tenant;
use tenantry_runtime::{
    Listener, Metrics, RETRY, Scope, SourceKind, TENANT_KINDS, WatchTarget, backoff,
    triggers::{self, Change, OnForbidden},
};
use tokio::time;

use super::{
    cache::Presence,
    metrics,
    object::{Key, Object, ObjectKind, TenantKey},
    shared::Shared,
};

/// How often a kind that is not served is looked for, and a Namespace that is not watched is read.
const POLL_EVERY: Duration = Duration::from_secs(10);
/// Pages are small, because each object may be as large as the API server allows until it is cut down.
const PAGE: u32 = 50;

/// Every BucketClaim and BucketAccess in the operator's scope. Clones are the same.
#[derive(Clone)]
pub struct SelfService {
    pub(super) shared: Arc<Shared>,
    scope: Scope,
}

impl SelfService {
    /// It knows of no object until it runs.
    pub fn new(client: Client, scope: Scope, metrics: &Metrics) -> Self {
        let kinds = ObjectKind::ALL.map(|kind| kind.resource().kind).into_iter().chain(TENANT_KINDS.map(String::from));
        let targets = scope.watch_targets();
        let unlisted = kinds.flat_map(|kind| targets.iter().map(move |it| (kind.clone(), it.0.map(String::from))));
        let unlisted = tokio::sync::watch::Sender::new(unlisted.collect());
        let shared = Arc::new(Shared { client, cache: Default::default(), unlisted });
        let described = shared.clone();
        metrics.add(move |registry| metrics::describe(registry, &described.cache.lock()));
        Self { shared, scope }
    }

    /// What the manager tells of Tenants, Secrets and ConfigMaps.
    pub fn listener(&self) -> Arc<dyn Listener> {
        self.shared.clone()
    }

    /// The namespaces that have a claim or an access for a Tenant. `None` until all of those have been listed.
    pub fn namespaces_of(&self, namespace: &str, tenant: &str) -> Option<BTreeSet<String>> {
        let (cache, tenant) = (self.shared.cache.lock(), (namespace.into(), tenant.into()));
        let live = cache.routed_to(&tenant).filter(|(_, it)| it.presence == Presence::Live);
        self.shared.unlisted.borrow().is_empty().then(|| live.map(|(key, _)| key.namespace.clone()).collect())
    }

    /// Runs until it is dropped. Only the leader may run it.
    pub async fn run(&self) {
        let (shared, targets) = (&self.shared, self.scope.watch_targets());
        let watches = targets.iter().flat_map(|target| ObjectKind::ALL.map(|kind| shared.follow(kind, *target)));
        tokio::join!(
            future::join_all(watches),
            shared.follow_labels(targets == [WatchTarget(None)]),
            shared.report_unserved()
        );
    }
}

impl Shared {
    async fn follow(&self, kind: ObjectKind, target: WatchTarget<'_>) {
        let resource = kind.resource();
        let api = target.api_with(&self.client, &resource);
        let mut events = pin!(watcher::watcher(api, watcher::Config::default().page_size(PAGE)));
        let (mut listed, mut failures) = (BTreeSet::new(), 0);
        while let Some(event) = events.next().await {
            failures = if event.is_err() {
                failures + 1
            } else if matches!(event, Ok(Event::Init)) {
                failures
            } else {
                0
            };
            match event {
                Ok(Event::Init) => listed.clear(),
                Ok(Event::InitApply(object)) => drop(listed.insert(self.write(kind, object).await)),
                Ok(Event::Apply(object)) => drop(self.write(kind, object).await),
                Ok(Event::Delete(object)) => {
                    let key = self.write(kind, object).await;
                    self.cache.lock().delete(&key, Presence::Deleted(Instant::now()));
                }
                Ok(Event::InitDone) => {
                    let (mut cache, listed) = (self.cache.lock(), std::mem::take(&mut listed));
                    let live = cache.objects.iter().filter(|(_, it)| it.presence == Presence::Live).map(|it| it.0);
                    let covered = live.filter(|key| key.kind == kind && target.covers(&key.namespace));
                    for key in Vec::from_iter(covered.filter(|key| !listed.contains(key)).cloned()) {
                        cache.delete(&key, Presence::Missing);
                    }
                    self.note_listed(&resource.kind, target.0);
                }
                Err(error) => match triggers::code(&error) {
                    // The CRD, or the right to it, is not installed, and may be later.
                    Some(code @ (403 | 404)) => {
                        if (code, failures) == (403, 1) {
                            tracing::warn!(%error, "cannot watch {kind:?}s; apply this release's RBAC to serve them");
                        }
                        self.note_listed(&resource.kind, target.0);
                        time::sleep(backoff(*RETRY.start()..=POLL_EVERY, failures)).await;
                    }
                    Some(410) => {}
                    _ => {
                        tracing::warn!(%error, "a watch of kind {kind:?} failed");
                        time::sleep(backoff(RETRY, failures)).await;
                    }
                },
            }
        }
    }

    async fn write(&self, kind: ObjectKind, object: DynamicObject) -> Key {
        let (key, object, status) = Object::read(kind, object);
        if !self.cache.lock().labels.contains_key(&key.namespace) {
            self.read_labels(&key.namespace).await;
        }
        self.cache.lock().write(key.clone(), object, status);
        key
    }

    /// No Role can allow a watch on Namespaces, so an operator that is confined to some reads them again and again.
    async fn follow_labels(&self, may_watch: bool) {
        let (api, unknown) =
            (Api::all_with(self.client.clone(), &ApiResource::erase::<Namespace>(&())), tokio::sync::Notify::new());
        let is_watched = std::sync::atomic::AtomicBool::new(false);
        let notify = |change: Change<'_>| match change {
            Change::Written(metadata) => {
                let (mut cache, name) = (self.cache.lock(), metadata.name.as_deref().unwrap_or_default());
                if cache.labels.contains_key(name) {
                    cache.set_labels(name, Some(metadata.labels.clone().unwrap_or_default()));
                }
            }
            Change::Deleted(_) => {}
            Change::Unknown => {
                is_watched.store(true, std::sync::atomic::Ordering::Relaxed);
                unknown.notify_one();
            }
        };
        let poll = async {
            loop {
                let is_stale = time::timeout(POLL_EVERY, unknown.notified()).await.is_ok()
                    || !is_watched.load(std::sync::atomic::Ordering::Relaxed);
                let is_due =
                    |(name, labels): (&String, &Option<_>)| (is_stale || labels.is_none()).then(|| name.clone());
                let names = Vec::from_iter(self.cache.lock().labels.iter().filter_map(is_due));
                for name in names {
                    self.read_labels(&name).await;
                }
            }
        };
        let watch = may_watch.then(|| triggers::follow(api, "", OnForbidden::Wait, || true, notify));
        tokio::join!(future::OptionFuture::from(watch), poll);
    }
}

impl Listener for Shared {
    fn tenant_written(&self, tenant: &Tenant) {
        let selector = tenant.spec.self_service.as_ref().map(|it| &it.namespace_selector);
        self.cache.lock().set_tenant((tenant.namespace().into(), tenant.qualified_name()), selector);
    }

    fn tenants_deleted(&self, is_gone: &dyn Fn(&TenantKey) -> bool) {
        self.cache.lock().remove_tenants(is_gone);
    }

    fn tenants_listed(&self, kind: &str, target: WatchTarget<'_>) {
        self.note_listed(kind, target.0);
    }

    fn source_changed(&self, kind: SourceKind, change: &Change<'_>) {
        let mut cache = self.cache.lock();
        let (metadata, version) = match change {
            Change::Written(metadata) => (metadata, metadata.resource_version.as_deref()),
            Change::Deleted(metadata) => (metadata, None),
            Change::Unknown => {
                return cache.objects.values_mut().for_each(|it| *it.versions(kind) = Default::default());
            }
        };
        let [namespace, name] = [&metadata.namespace, &metadata.name].map(|it| it.as_deref().unwrap_or_default());
        cache.source_changed(kind, namespace, name, version.unwrap_or_default());
    }
}
