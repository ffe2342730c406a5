//! The controller's part of the Tenant's status. Earlier status is read only to avoid rewriting it for noise.

mod conditions;
mod health;

pub use conditions::{Condition, conditions};
pub use health::with_health;
use tenantry_api::{Tenant, TenantStatus, conditions::READY};

use crate::{
    observed::Observed,
    plan::{Heal, Plan},
    pods,
};

/// Everything but the conditions, which the caller makes from `conditions`.
pub fn fields(
    tenant: &Tenant,
    observed: &Observed,
    plan: &Plan,
    conditions: &[Condition],
    previous: &TenantStatus,
) -> TenantStatus {
    let record = plan.record.as_ref().or(observed.record.as_ref());
    let settings = record.and_then(|record| record.settings.as_ref());
    let all: i64 = match record.filter(|record| !record.pools.is_empty()) {
        Some(record) => record.pools.values().map(|pool| i64::from(pool.servers)).sum(),
        None => tenant.spec.pools.iter().map(|pool| i64::from(pool.servers)).sum(),
    };
    let ready = observed.server_pods().filter(|pod| pods::is_ready(pod)).count();
    let not_ready = conditions.iter().find(|condition| condition.kind == READY && !condition.holds);
    let since = || jiff::Timestamp::from_second(observed.now.as_second()).unwrap_or(observed.now);
    let status = TenantStatus {
        observed_generation: tenant.metadata.generation,
        endpoint: settings.map(|it| tenant.url(&it.cluster_domain, it.tls)),
        current_state: Some(not_ready.map_or("Initialized", |condition| condition.reason).into()),
        waiting_on_ready: not_ready.map(|_| previous.waiting_on_ready.clone().unwrap_or_else(|| since().into())),
        servers: Some(format!("{ready}/{all}")),
        available_replicas: ready.try_into().ok(),
        pools: Some(plan.pools.clone()).filter(|pools| !pools.is_empty()).or_else(|| previous.pools.clone()),
        certificates: plan.certificates.clone().or_else(|| previous.certificates.clone()),
        targets: Some(plan.targets.clone()).filter(|targets| !targets.is_empty()),
        pending_restart: plan.pending_restart.clone(),
        heal: (plan.heal != Heal::NotDue).then(|| format!("{:?}", plan.heal)),
        revision: settings.map_or(0, |settings| settings.epoch).try_into().ok(),
        sync_version: Some("v6.0.0".into()),
        usage: previous.usage.clone(),
        ..TenantStatus::default()
    };
    let mut status = with_health(status, observed.servers.cluster.as_ref(), &observed.servers.error);
    // The IAM controller measures tiers, but this controller owns `status.usage`, so it copies the figures.
    if let Some(usage) = &mut status.usage {
        usage.tiers = tenant.status.as_ref().and_then(TenantStatus::tier_usage);
    }
    status
}
