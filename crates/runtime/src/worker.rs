//! What the watches share with the task that runs one controller for one Tenant.

use std::{
    sync::{Arc, Weak, atomic::AtomicBool},
    time::Instant,
};

use kube::{ResourceExt, core::DeserializeGuard};
use parking_lot::Mutex;
use tenantry_api::{Tenant, TenantStatus, external::ExternalTenant};
use tokio::sync::Notify;

use crate::{Leadership, Owner, changes::Changes, external::External, sources::Sources};

/// How many edits can arrive during one pass, and still each be seen. Each holds a whole spec.
const MAX_SUPERSEDED: usize = 8;

/// A Tenant or an ExternalTenant, as the watch delivered it.
#[derive(Clone)]
pub(crate) struct CachedTenant {
    /// The Tenant. It has only its metadata if the rest did not decode.
    pub(crate) tenant: Arc<Tenant>,
    pub(crate) external: Option<Arc<External>>,
    pub(crate) undecodable: Option<String>,
}

impl CachedTenant {
    pub(crate) fn of_tenant(object: DeserializeGuard<Tenant>) -> Self {
        match object.0 {
            Ok(tenant) => Self::new(tenant, None, None),
            Err(it) => Self::new(Tenant { metadata: it.metadata, ..Tenant::default() }, None, Some(it.error)),
        }
    }

    pub(crate) fn of_external(object: DeserializeGuard<ExternalTenant>) -> Self {
        let (object, undecodable) = match object.0 {
            Ok(object) => (object, None),
            Err(it) => (ExternalTenant { metadata: it.metadata, ..ExternalTenant::default() }, Some(it.error)),
        };
        Self::new(object.as_tenant(), Some(External::of(&object)), undecodable)
    }

    fn new(mut tenant: Tenant, external: Option<Arc<External>>, undecodable: Option<String>) -> Self {
        tenant.metadata.managed_fields = None;
        tenant.annotations_mut().remove("kubectl.kubernetes.io/last-applied-configuration");
        Self { tenant: Arc::new(tenant), external, undecodable }
    }
}

/// A Tenant with no status yet, as a dry run has found it under our CRD, and when. Its controllers share this, and check the
/// spec in turn, so that the second finds the work done.
pub(crate) type Probed = Arc<tokio::sync::Mutex<Option<(Weak<Tenant>, Instant)>>>;

pub(crate) struct Worker {
    pub(crate) owner: Owner,
    pub(crate) client: kube::Client,
    /// `None` outside the operator.
    pub(crate) leadership: Option<Leadership>,
    pub(crate) sources: Sources,
    pub(crate) probed: Probed,
    pub(crate) changes: Mutex<Changes>,
    /// The name and resource version of a record that the controller keeps between passes.
    pub(crate) kept_record: Mutex<Option<(String, Option<String>)>>,
    pub(crate) written: Mutex<Option<TenantStatus>>,
    /// The deployment that an ExternalTenant's status is to name.
    pub(crate) deployment_id: Mutex<Option<String>>,
    /// The Tenant as it was before each recent edit, oldest first.
    pub(crate) superseded: Mutex<Vec<Arc<Tenant>>>,
    pub(crate) terminating: AtomicBool,
    pub(crate) changed: Notify,
    pub(crate) cached: Mutex<CachedTenant>,
}

impl Worker {
    pub(crate) fn new(owner: Owner, client: kube::Client, cached: CachedTenant) -> Self {
        let (sources, written, superseded, terminating, changed) = Default::default();
        Self {
            owner,
            client,
            leadership: None,
            sources,
            probed: Probed::default(),
            changes: Mutex::default(),
            kept_record: Mutex::default(),
            written,
            deployment_id: Mutex::new(cached.external.as_ref().and_then(|it| it.deployment_id.clone())),
            superseded,
            terminating,
            changed,
            cached: Mutex::new(cached),
        }
    }

    pub(crate) fn tenant(&self) -> Arc<Tenant> {
        self.cached.lock().tenant.clone()
    }

    pub(crate) fn wake(&self) {
        self.changed.notify_one();
    }

    pub(crate) fn update(&self, cached: CachedTenant) {
        let before = std::mem::replace(&mut *self.cached.lock(), cached.clone());
        if concerns(self.owner, &before.tenant, &cached.tenant) {
            self.wake();
        }
        let is_edit = before.tenant.metadata.generation != cached.tenant.metadata.generation;
        if is_edit && self.owner == Owner::Iam && before.undecodable.is_none() {
            let mut superseded = self.superseded.lock();
            let excess = (superseded.len() + 1).saturating_sub(MAX_SUPERSEDED);
            superseded.drain(..excess);
            superseded.push(before.tenant);
        }
    }
}

/// Whether a change to the Tenant should start a pass. A controller's own status writes must not.
fn concerns(owner: Owner, before: &Tenant, after: &Tenant) -> bool {
    let reported = |tenant: &Tenant| !owner.part(tenant).conditions.is_empty();
    let serving = |tenant: &Tenant| tenant.status.as_ref().map(|it| (it.available_replicas, it.health_status.clone()));
    before.metadata.generation != after.metadata.generation
        // Another CRD changes a spec with no new generation.
        || before.spec != after.spec
        || before.metadata.annotations != after.metadata.annotations
        || (reported(before) && !reported(after))
        || (owner != Owner::Tenant && serving(before).unwrap_or_default() != serving(after).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn only_news_from_others_starts_a_pass() {
        let tenant = |generation: i64, status: Value| -> Tenant {
            serde_json::from_value(json!({"metadata": {"generation": generation}, "spec": {}, "status": status}))
                .unwrap()
        };
        let ready = json!([{"type": "Ready", "lastTransitionTime": "2026-01-01T00:00:00Z"}]);
        let red = tenant(1, json!({"conditions": ready, "healthStatus": "red"}));
        let green = tenant(1, json!({"conditions": ready, "healthStatus": "green"}));
        assert!(!concerns(Owner::Tenant, &red, &green));
        assert!(concerns(Owner::Iam, &red, &green));
        assert!(concerns(Owner::Tenant, &green, &tenant(1, Value::Null)), "lost status is written again");
        assert!(concerns(Owner::Tenant, &tenant(1, Value::Null), &tenant(2, Value::Null)));
    }
}
