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
    job::Site,
    object::ObjectKind,
    parts::Parts,
    record::Records,
    service,
    shared::Shared,
    terms::{Terms, tenant_key},
};
use crate::{Interrupted, Problem, Reason, Report, declarations::Deletion, sources::unreadable};

pub struct TenantClaims {
    shared: Arc<Shared>,
    state: State,
}

enum State {
    Unloaded,
    /// The Tenant has neither `selfService` nor records.
    Unused,
    /// The records cannot be read, so no claim is served.
    Stopped(String),
    Running(Arc<Site>, Task),
}

impl TenantClaims {
    pub fn new(self_service: &SelfService) -> Self {
        Self { shared: self_service.shared.clone(), state: State::Unloaded }
    }

    /// Reads the records, unless that is done, and says whether claims need the servers. Records that cannot be read do
    /// not hold up the Tenant's own entries.
    pub async fn load(&mut self, cx: &Context) -> Result<bool, Error> {
        let has_consent = cx.tenant.spec.self_service.is_some();
        match &self.state {
            State::Unused if !has_consent => return Ok(false),
            State::Running(_, task) if !task.is_finished() => return Ok(true),
            _ => {}
        }
        self.state = match Parts::load(cx).await {
            Ok(parts) if !has_consent && parts.records.lock().all().next().is_none() => State::Unused,
            Ok(parts) => {
                let site = Arc::new(Site::new(self.shared.clone(), tenant_key(cx), parts));
                State::Running(site.clone(), cx.spawn(service::run(site)))
            }
            Err(error) if error.needs_a_person() => State::Stopped(error.to_string()),
            Err(error) => return Err(error),
        };
        Ok(!matches!(self.state, State::Unused))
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
        let State::Running(site, _) = &self.state else { return BTreeMap::new() };
        let ca = cx.config_map(&Names::of(&cx.tenant).ca_config_map()).await.map_err(unreadable);
        let is_own = |made_for: &Option<String>| made_for.as_deref() == Some(cx.tenant.name());
        let ca = ca.map(|map| map.filter(|it| is_own(&it.made_for)).and_then(|it| it.text(CA_KEY).map(String::from)));
        let mut records = site.parts.records.lock();
        records.bind(&connection.info.deployment_id);
        site.terms.send_replace(Some(Arc::new(Terms::new(cx, connection, ca, interval, grace_period))));
        held(&records, &cx.tenant.spec)
    }

    /// Stops the jobs if the servers are away, or if the pass could not hand them an edit of the Tenant.
    pub fn interrupted(&self, cx: &Context, cause: &Interrupted) {
        if let State::Running(site, _) = &self.state {
            let is_away = matches!(cause, Interrupted::Kubernetes(Error::NoServer(_)));
            let is_stale =
                |terms: &mut Arc<Terms>| terms.cx.tenant.metadata.generation != cx.tenant.metadata.generation;
            site.terms.send_if_modified(|terms| terms.take_if(|terms| is_away || is_stale(terms)).is_some());
        }
    }

    /// Counts the objects, and adds the buckets that wait to be deleted to the Tenant's report.
    pub fn report(&self, report: &mut Report) -> Option<SelfServiceStatus> {
        let (site, mut status) = match &self.state {
            State::Unloaded | State::Unused => return None,
            State::Stopped(why) => return Some(SelfServiceStatus { message: Some(why.clone()), ..Default::default() }),
            State::Running(site, _) => (site, SelfServiceStatus::default()),
        };
        for (key, cached) in
            self.shared.cache.lock().routed_to(&site.tenant).filter(|it| it.1.presence == Presence::Live)
        {
            let Count { declared, synced } = match key.kind {
                ObjectKind::BucketClaim => &mut status.claims,
                ObjectKind::BucketAccess => &mut status.accesses,
            };
            *declared += 1;
            *synced += i32::from(cached.status.is_ready());
        }
        let grace_period = site.terms.borrow().as_ref().map(|terms| terms.grace_period);
        for bucket in site.parts.records.lock().all().flat_map(|it| &it.retained).filter(|it| it.holds_data) {
            status.retained_buckets += 1;
            let at = grace_period.and_then(|wait| bucket.removed_at.checked_add(wait).ok());
            report
                .deletions
                .extend(at.filter(|_| bucket.deletion == Some(Deletion::Delete)).map(|at| (at, bucket.name.clone())));
        }
        Some(status)
    }
}

/// The buckets that `spec` declares and that claims have, by the stored records.
pub async fn taken(cx: &Context, info: &Info, spec: &TenantSpec) -> Result<BTreeMap<String, Problem>, Error> {
    let mut records = match Parts::load(cx).await {
        // Whoever previews a Tenant may have no right to list Secrets.
        Err(error) if error.needs_a_person() => return Ok(BTreeMap::new()),
        parts => parts?.records.into_inner(),
    };
    records.bind(&info.deployment_id);
    Ok(held(&records, spec))
}

fn held(records: &Records, spec: &TenantSpec) -> BTreeMap<String, Problem> {
    let problem = |claim| {
        Reason::BucketTaken.because(format!(
            "it belongs to {claim}; choose another name, or have that claim deleted under Retain to take the bucket over"
        ))
    };
    spec.buckets.iter().filter_map(|it| Some((it.name.clone(), problem(records.holder(&it.name)?)))).collect()
}
