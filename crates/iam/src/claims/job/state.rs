//! What all jobs of one Tenant share.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use tenantry_minio::bucket::Usage;
use tokio::sync::watch;

use crate::claims::{
    cache::oldest_first,
    object::{Key, TenantKey},
    parts::Parts,
    queue::Queue,
    shared::Shared,
    terms::Terms,
};

pub struct TenantState {
    pub shared: Arc<Shared>,
    pub tenant: TenantKey,
    pub parts: Parts,
    /// `None` while the servers are away.
    pub terms: watch::Sender<Option<Arc<Terms>>>,
    pub usage: Mutex<BTreeMap<String, Usage>>,
    /// Under limits, claims are bound one at a time, so that the oldest get the room.
    pub binding: tokio::sync::Mutex<()>,
}

impl TenantState {
    pub fn new(shared: Arc<Shared>, tenant: TenantKey, parts: Parts) -> Self {
        let (terms, usage, binding) = Default::default();
        Self { shared, tenant, parts, terms, usage, binding }
    }

    /// The objects that only the records have, and then those that are for this Tenant.
    pub fn keys(&self) -> Vec<Key> {
        let (cache, records) = (self.shared.cache.lock(), self.parts.records.lock());
        let is_routed = |key: &&Key| cache.objects.get(*key).is_some_and(|it| it.is_for(&self.tenant));
        let recorded = records.all().map(|it| &it.origin).filter(|key| !is_routed(key)).cloned();
        recorded.chain(oldest_first(cache.routed_to(&self.tenant))).collect()
    }

    pub fn with_queue(&self, work: impl FnOnce(&mut Queue)) {
        self.shared.cache.lock().queues.get_mut(&self.tenant).map(work);
    }

    /// Reads the usage of all buckets, which MinIO tells only together. If that fails, the last figures stay.
    pub async fn measure(&self, terms: Arc<Terms>) {
        match terms.connection.client.bucket_usage().await {
            Ok(usage) => *self.usage.lock() = usage,
            Err(error) => tracing::debug!(%error, "cannot read the usage of buckets"),
        }
    }
}
