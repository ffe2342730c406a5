//! The part of a Tenant's controller that serves its claims.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use tenantry_api::{
    TenantSpec,
    iam::Count,
    names::{CA_KEY, Names},
    self_service::SelfServiceStatus,
};
use tenantry_minio::Info;
use tenantry_runtime::{Connection, Context, Error, Task};

use super::{
    SelfService,
    cache::Presence,
    job::TenantState,
    object::ObjectKind,
    parts::Parts,
    record::Records,
    service,
    shared::Shared,
    terms::{Terms, tenant_key},
};
use crate::{Interrupted, Problem, Reason, Report, declarations::Deletion, external, sources::unreadable};

pub struct TenantClaims {
    shared: Arc<Shared>,
    phase: Phase,
}

enum Phase {
    Unloaded,
    /// The Tenant has neither `selfService` nor records.
    Unused,
    /// The records cannot be read, so no claim is served.
    Stopped(String),
    Running(Arc<TenantState>, Task),
}

impl TenantClaims {
    pub fn new(self_service: &SelfService) -> Self {
        Self { shared: self_service.shared.clone(), phase: Phase::Unloaded }
    }

    /// Reads the records, unless that is done, and says whether claims need the servers. Records that cannot be read do
    /// not hold up the Tenant's own entries.
    pub async fn load(&mut self, cx: &Context) -> Result<bool, Error> {
        let has_consent = cx.tenant.spec.self_service.is_some();
        match &self.phase {
            Phase::Unused if !has_consent => return Ok(false),
            Phase::Running(_, task) if !task.is_finished() => return Ok(true),
            _ => {}
        }
        self.phase = match Parts::load(cx).await {
            Ok(parts) if !has_consent && parts.records.lock().all().next().is_none() => Phase::Unused,
            Ok(parts) => {
                let state = Arc::new(TenantState::new(self.shared.clone(), tenant_key(cx), parts));
                Phase::Running(state.clone(), cx.spawn(service::run(state)))
            }
            Err(error) if error.needs_a_person() => Phase::Stopped(error.to_string()),
            Err(error) => return Err(error),
        };
        Ok(!matches!(self.phase, Phase::Unused))
    }

    /// Hands the jobs the Tenant as it is now. Returns the buckets that it declares and that claims have. From here on,
    /// no claim binds a bucket that it declares.
    pub async fn serve(
        &self,
        cx: &Context,
        connection: &Connection,
        interval: Duration,
        grace_period: Duration,
    ) -> BTreeMap<String, Problem> {
        let Phase::Running(state, _) = &self.phase else { return BTreeMap::new() };
        let ca = ca(cx).await.map_err(unreadable);
        let mut records = state.parts.records.lock();
        records.bind(&connection.info.deployment_id);
        state.terms.send_replace(Some(Arc::new(Terms::new(cx, connection, ca, interval, grace_period))));
        held(&records, &cx.tenant.spec)
    }

    /// Stops the jobs if the servers are away, or if the pass could not hand them an edit of the Tenant.
    pub fn interrupted(&self, cx: &Context, cause: &Interrupted) {
        if let Phase::Running(state, _) = &self.phase {
            let is_away = matches!(cause, Interrupted::Kubernetes(Error::NoServer(_) | Error::External { .. }));
            let is_stale =
                |terms: &mut Arc<Terms>| terms.cx.tenant.metadata.generation != cx.tenant.metadata.generation;
            state.terms.send_if_modified(|terms| terms.take_if(|terms| is_away || is_stale(terms)).is_some());
        }
    }

    /// The buckets that claims own and that have a quota, each with that quota.
    pub fn quotas(&self) -> Vec<(String, u64)> {
        let Phase::Running(state, _) = &self.phase else { return Vec::new() };
        let records = state.parts.records.lock();
        let own = records.all().filter_map(|it| it.bucket.as_ref()).filter(|it| it.made && !it.lent && it.quota > 0);
        own.map(|it| (it.name.clone(), it.quota)).collect()
    }

    /// Counts the objects, and adds the buckets that wait to be deleted to the Tenant's report.
    pub fn report(&self, report: &mut Report) -> Option<SelfServiceStatus> {
        let (state, mut status) = match &self.phase {
            Phase::Unloaded | Phase::Unused => return None,
            Phase::Stopped(why) => return Some(SelfServiceStatus { message: Some(why.clone()), ..Default::default() }),
            Phase::Running(state, _) => (state, SelfServiceStatus::default()),
        };
        for (key, cached) in
            self.shared.cache.lock().routed_to(&state.tenant).filter(|it| it.1.presence == Presence::Live)
        {
            let Count { declared, synced } = match key.kind {
                ObjectKind::BucketClaim => &mut status.claims,
                ObjectKind::BucketAccess => &mut status.accesses,
            };
            *declared += 1;
            *synced += i32::from(cached.status.is_ready());
        }
        let grace_period = state.terms.borrow().as_ref().map(|terms| terms.grace_period);
        for bucket in state.parts.records.lock().all().flat_map(|it| &it.retained).filter(|it| it.holds_data) {
            status.retained_buckets += 1;
            let at = grace_period.and_then(|wait| bucket.removed_at.checked_add(wait).ok());
            report
                .deletions
                .extend(at.filter(|_| bucket.deletion == Some(Deletion::Delete)).map(|at| (at, bucket.name.clone())));
        }
        Some(status)
    }
}

/// The CA that applications trust.
async fn ca(cx: &Context) -> Result<Option<String>, Error> {
    if cx.tenant.is_external() {
        return external::ca(cx, &Default::default()).await;
    }
    let map = cx.config_map(&Names::of(&cx.tenant).ca_config_map()).await?;
    let own = map.filter(|it| it.made_for.as_deref() == Some(cx.tenant.name()));
    Ok(own.and_then(|it| it.text(CA_KEY).map(String::from)))
}

/// The buckets that `spec` declares and that claims have, by the stored records.
pub async fn taken(cx: &Context, info: &Info, spec: &TenantSpec) -> Result<BTreeMap<String, Problem>, Error> {
    match stored_records(cx, info).await {
        // Whoever previews a Tenant may have no right to list Secrets.
        Err(error) if error.needs_a_person() => Ok(BTreeMap::new()),
        records => Ok(held(&records?, spec)),
    }
}

/// The stored records of the claims and accesses on this deployment.
pub async fn stored_records(cx: &Context, info: &Info) -> Result<Records, Error> {
    let mut records = Parts::load(cx).await?.records.into_inner();
    records.bind(&info.deployment_id);
    Ok(records)
}

fn held(records: &Records, spec: &TenantSpec) -> BTreeMap<String, Problem> {
    let problem = |claim| {
        Reason::BucketTaken.because(format!(
            "it belongs to {claim}; choose another name, or have that claim deleted under Retain to take the bucket over"
        ))
    };
    spec.buckets.iter().filter_map(|it| Some((it.name.clone(), problem(records.holder(&it.name)?)))).collect()
}
