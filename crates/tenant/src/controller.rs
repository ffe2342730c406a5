//! One pass, and when to make the next.

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use tenantry_api::{Tenant, names::Names};
use tenantry_minio::Services;
use tenantry_runtime::{Context, Controller, Error, MinioOperator, Next, Owner, Stored, random_text};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::{
    apply::{Applied, Applier, Failure},
    healer::Healer,
    observe::{self, Cache, Clients, Probes},
    observed::{Child, Cluster, Observed, Servers},
    options::Options,
    plan::{self, Heal, Plan},
    pods,
    problem::{Reason, Urgency},
    record::Record,
    reporter::Reporter,
    status, takeover,
};

/// The longest time between two calls to the servers. MinIO has to be polled, since it cannot be watched.
const TICK: Duration = Duration::from_secs(10);
const QUICKEST_TICK: Duration = Duration::from_millis(400);
/// The longest time between two passes while no server runs. Only Events and the clock then change without a watch.
const IDLE_TICK: Duration = Duration::from_secs(120);
const QUICKEST_IDLE_TICK: Duration = Duration::from_secs(2);
/// How long a settled Tenant goes without a look at Kubernetes.
const RESYNC: Duration = Duration::from_secs(300);
/// The same for a Tenant whose pods fit no node. The scheduler writes to a pod when that changes.
const NODE_RESYNC: Duration = Duration::from_secs(3600);

/// How long cached lists are used, in case a watch is broken: while servers run, and while none does.
const ACTIVE_RESYNC: Duration = Duration::from_secs(30);
const IDLE_RESYNC: Duration = Duration::from_secs(900);
/// How long a new Tenant may be without a status while it waits for its certificate.
const FIRST_STATUS: Duration = Duration::from_secs(3);

/// Bounds the memory of passes when many Tenants are new at once. A pass gives its permit back before it calls a server, so
/// one that hangs keeps no other Tenant waiting.
static IDLE_PASSES: Semaphore = Semaphore::const_new(32);

type Permit = Option<SemaphorePermit<'static>>;

/// Gives the namespaces that have claims or accesses for a Tenant, once that is known.
pub type ClaimNamespaces = Arc<dyn Fn(&Tenant) -> Option<BTreeSet<String>> + Send + Sync>;

/// Runs one Tenant's servers.
pub struct TenantController {
    options: Arc<Options>,
    minio_operator: Arc<MinioOperator>,
    probes: Probes,
    healer: Healer,
    /// While the Tenant is settled: the clients for its servers, and until when only they are asked.
    settled: Option<(Clients, Instant)>,
    claim_namespaces: ClaimNamespaces,
    /// What the last pass went by, and no watch reports a change of.
    polled: Polled,
    applied: Applied,
    cache: Option<Cached>,
    /// Whether no pass has begun yet.
    is_first: bool,
    /// Whether the last pass found a server to call.
    has_servers: bool,
    began_at: Instant,
    /// When something last changed. Passes come less often the longer ago that is.
    changed_at: Instant,
    reporter: Reporter,
}

struct Cached {
    cache: Cache,
    /// The spec decides which objects concern the Tenant.
    generation: Option<i64>,
    until: Instant,
}

struct Planned {
    observed: Observed,
    stored: Stored<Record>,
    clients: Option<Clients>,
    plan: Plan,
}

#[derive(Default, PartialEq)]
struct Polled {
    /// With `bucketDNS`.
    buckets: Option<BTreeSet<String>>,
    services: Option<Services>,
    /// With `networkPolicy`.
    claim_namespaces: Option<BTreeSet<String>>,
}

impl Controller for TenantController {
    const OWNER: Owner = Owner::Tenant;

    async fn reconcile(&mut self, context: &Context) -> Next {
        if !context.is_tick {
            self.changed_at = Instant::now();
        } else if let Some(wait) = self.poll_if_settled(context).await {
            return Next::After(wait);
        }
        self.settled = None;
        let permit = if self.has_servers { None } else { IDLE_PASSES.acquire().await.ok() };
        // It is boxed, so that it takes no memory while it waits for the permit.
        match Box::pin(self.pass(context, permit)).await {
            Ok(next) => next,
            Err(error) => {
                tracing::warn!("{error}");
                if error.needs_a_person() {
                    Box::pin(self.reporter.report_refusal(context, error.into())).await;
                }
                Next::Retry
            }
        }
    }
}

impl TenantController {
    /// A controller for one Tenant.
    pub fn new(options: Arc<Options>) -> Self {
        let (minio_operator, probes, healer, polled, applied) = Default::default();
        Self {
            options,
            minio_operator,
            probes,
            healer,
            settled: None,
            claim_namespaces: Arc::new(|_| None),
            polled,
            applied,
            cache: None,
            is_first: true,
            has_servers: false,
            began_at: Instant::now(),
            changed_at: Instant::now(),
            reporter: Reporter::default(),
        }
    }

    /// Sets where MinIO's operator is looked for before a takeover. The default is every namespace.
    pub fn taking_over_from(self, minio_operator: Arc<MinioOperator>) -> Self {
        Self { minio_operator, ..self }
    }

    /// Sets where the namespaces come from that a Tenant's NetworkPolicy admits.
    pub fn admitting(self, claim_namespaces: ClaimNamespaces) -> Self {
        Self { claim_namespaces, ..self }
    }

    fn poll(&self, tenant: &Tenant, cluster: Option<&Cluster>) -> Polled {
        Polled {
            buckets: cluster.and_then(|it| it.buckets.clone()),
            services: cluster.map(|it| it.info.services.clone()),
            claim_namespaces: tenant.spec.network_policy.as_ref().and_then(|_| (self.claim_namespaces)(tenant)),
        }
    }

    /// Observes and plans. `cache` is empty if everything is to be read.
    async fn plan(&mut self, context: &Context, cache: &mut Cache, permit: &mut Permit) -> Result<Planned, Error> {
        let (mut observed, stored) = observe::through(context, cache).await?;
        self.has_servers = !observed.is_idle() || observed.preflights.iter().any(pods::is_running);
        permit.take_if(|_| self.has_servers);
        if observed.awaits_takeover() {
            takeover::inquire(context, &self.options, &self.minio_operator, &mut observed).await?;
        }
        let (servers, clients) = self.probes.servers(context, &observed).await;
        self.polled = self.poll(&context.tenant, servers.cluster.as_ref());
        observed.claim_namespaces.clone_from(&self.polled.claim_namespaces);
        observed.servers = Servers { configured: self.applied.configured.clone(), ..servers };
        (observed.healthy_for, observed.healed) = self.healer.observe(context, &observed).await;
        if plan::awaits_drives(&observed) || plan::awaits_returned_server(&context.tenant.spec, &observed) {
            observed.servers.reach_all_drives = observe::reach_all_drives(context, &observed).await;
        }
        if plan::ends_first_boot(&observed) {
            observed.servers.without_iam = observe::without_iam(context, &observed).await;
        }

        if !self.applied.unchanged.is_empty() {
            let present: BTreeSet<_> = observed.children.ours.iter().map(Child::digest).collect();
            self.applied.unchanged.retain(|digest| present.contains(digest));
            observed.unchanged_by_apply.clone_from(&self.applied.unchanged);
        }

        let plan = plan::plan(&context.tenant, &self.options, &observed, &random_text(32)?);
        Ok(Planned { observed, stored, clients, plan })
    }

    /// What earlier passes have read, as far as it still holds.
    async fn cache(&mut self, context: &Context) -> Result<Cache, Error> {
        let (tenant, changes) = (&context.tenant, context.take_changes());
        let kept =
            self.cache.take().filter(|it| it.generation == tenant.metadata.generation && Instant::now() < it.until);
        if let Some((Cached { mut cache, .. }, changes)) = kept.zip(changes) {
            cache.refresh(Names::of(tenant), &changes);
            return Ok(cache);
        }
        if std::mem::take(&mut self.is_first) && context.status().conditions.is_empty() {
            return observe::begin(context).await;
        }
        Ok(Cache::empty())
    }

    async fn pass(&mut self, context: &Context, mut permit: Permit) -> Result<Next, Error> {
        let (names, mut cache) = (Names::of(&context.tenant), self.cache(context).await?);
        let mut planned = self.plan(context, &mut cache, &mut permit).await?;
        if !cache.is_fresh() && !planned.plan.suits_cached_reads(names, planned.stored.get()) {
            cache = Cache::empty();
            planned = self.plan(context, &mut cache, &mut permit).await?;
        }
        let Planned { observed, mut stored, clients, mut plan } = planned;
        self.applied.configured.clear();
        let keeps_cache = plan.suits_cached_reads(names, stored.get()) && plan.waits_for_watches();
        let wrote = plan.writes(stored.get());

        let applier =
            Applier { context, options: &self.options, observed: &observed, clients: clients.as_ref(), cache: &cache };
        let failures = applier.apply(&plan, &mut stored, &mut self.applied).await;
        let failed = !failures.is_empty();
        for failure in failures {
            match failure {
                Failure::Outdated => return Ok(Next::After(pause(self.changed_at.elapsed(), true))),
                Failure::Problem(problem) => plan.problems.insert(0, problem),
            }
        }
        self.healer.follow(context, plan.heal, clients.as_ref()).await;

        let (conditions, previous) = (status::conditions(&context.tenant, &observed, &plan), context.status());
        let fields = status::fields(&context.tenant, &observed, &plan, &conditions, &previous);
        // A new Tenant's first steps follow each other at once, and a write of status costs more than all of one step's.
        let is_preparing = previous.conditions.is_empty()
            && (wrote || self.began_at.elapsed() < FIRST_STATUS)
            && !failed
            && plan.record.as_ref().is_some_and(|record| record.settings.is_none())
            && plan.problems.iter().all(|problem| problem.reason == Reason::CertificatePending);
        if !is_preparing {
            self.reporter.report(context, fields, &conditions, &plan.problems).await?;
        }
        if failed {
            return Ok(Next::Retry);
        }

        if keeps_cache && !wrote && plan::awaits_only_nodes(&observed, &plan) {
            return Ok(Next::After(due(&plan, NODE_RESYNC)));
        }
        let wait = self.schedule(&observed, &plan, wrote, clients, keeps_cache);
        if keeps_cache && self.settled.is_none() {
            let until = cache.since + if observed.is_idle() { IDLE_RESYNC } else { ACTIVE_RESYNC };
            cache.record = Some(stored);
            self.cache = Some(Cached { cache, generation: context.tenant.metadata.generation, until });
        }
        Ok(Next::After(wait))
    }

    fn schedule(
        &mut self,
        observed: &Observed,
        plan: &Plan,
        wrote: bool,
        clients: Option<Clients>,
        is_watched: bool,
    ) -> Duration {
        let due = due(plan, RESYNC);
        let is_settled = !wrote && plan.problems.iter().all(|problem| problem.reason.urgency() == Urgency::Note);
        match clients.filter(|_| is_settled && observed.healthy_for.is_some() && plan.heal != Heal::Running) {
            Some(clients) => {
                self.settled = Some((clients, Instant::now() + due));
                due.min(TICK)
            }
            // Only an Event can tell more, and those come soon or not at all.
            None if is_watched && observed.is_idle() => {
                self.changed_at.elapsed().clamp(QUICKEST_IDLE_TICK, RESYNC).min(due)
            }
            None => pause(self.changed_at.elapsed(), !observed.is_idle()).min(due),
        }
    }

    /// Asks only MinIO. If its answer agrees with the Tenant's status, this returns how long to wait before asking
    /// again.
    async fn poll_if_settled(&self, context: &Context) -> Option<Duration> {
        let (clients, until) = self.settled.as_ref().filter(|(_, until)| Instant::now() < *until)?;
        let cluster = clients.observe_again().await.filter(|cluster| cluster.service_fault.is_none())?;
        let status = context.status();
        let is_same = status::with_health(status.clone(), Some(&cluster), "") == status
            && self.poll(&context.tenant, Some(&cluster)) == self.polled;
        is_same.then(|| until.saturating_duration_since(Instant::now()).min(TICK))
    }
}

/// How long until the plan wants the next pass, or else `longest`.
fn due(plan: &Plan, longest: Duration) -> Duration {
    let due = plan.revisit_at.map(|at| at.duration_since(jiff::Timestamp::now()).try_into().unwrap_or(Duration::ZERO));
    due.unwrap_or(longest).clamp(QUICKEST_TICK, longest)
}

/// How long an unsettled Tenant waits for its next pass, after nothing has changed for `quiet`.
fn pause(quiet: Duration, is_active: bool) -> Duration {
    if is_active { (quiet / 4).clamp(QUICKEST_TICK, TICK) } else { (quiet / 2).clamp(QUICKEST_IDLE_TICK, IDLE_TICK) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tenant_with_no_server_to_ask_is_looked_at_far_less_often() {
        let passes_in_an_hour = |is_active| {
            let times = std::iter::successors(Some(Duration::ZERO), |at| Some(*at + pause(*at, is_active)));
            times.take_while(|at| at.as_secs() < 3600).count()
        };
        assert!(passes_in_an_hour(true) >= 360 && passes_in_an_hour(false) < 45);
    }
}
