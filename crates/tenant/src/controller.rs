//! One pass, and when to make the next.

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use tenantry_api::{
    TenantStatus,
    conditions::{DEGRADED, READY, RECONCILING, STALLED},
};
use tenantry_runtime::{Context, Controller, Error, Next, Owner, Predecessor, Severity, random_text};

use crate::{
    Options,
    apply::{Applier, Setback},
    healer::Healer,
    observe::{self, Child, Line, Observed, Probes},
    plan::{self, Heal, Plan},
    problem::{Problem, Reason, Weight},
    status::{self, Verdict},
    takeover,
};

/// How often the servers are asked, at the least. Kubernetes is watched, and MinIO cannot be.
const TICK: Duration = Duration::from_secs(10);
const QUICKEST_TICK: Duration = Duration::from_millis(400);
/// The same while no server runs. Then only Events and the clock can bring news that no watch announces.
const IDLE_TICK: Duration = Duration::from_secs(120);
const QUICKEST_IDLE_TICK: Duration = Duration::from_secs(2);
/// How long a settled Tenant goes without a look at Kubernetes.
const REST: Duration = Duration::from_secs(300);

/// Runs one Tenant's servers.
pub struct TenantController {
    options: Arc<Options>,
    predecessor: Arc<Predecessor>,
    probes: Probes,
    healer: Healer,
    /// While the Tenant is settled: how to ask its servers, and until when that is enough.
    resting: Option<(Line, Instant)>,
    /// The buckets as of the last pass, with `bucketDNS`.
    buckets: Option<BTreeSet<String>>,
    unchanged_by_apply: BTreeSet<String>,
    /// When something last changed. Passes come less often the longer ago that is.
    stirred: Instant,
    /// The problems for which there is an Event, or `None` before the first pass.
    told: Option<BTreeSet<Reason>>,
}

impl Controller for TenantController {
    const OWNER: Owner = Owner::Tenant;

    async fn reconcile(&mut self, context: &Context) -> Next {
        if !context.is_tick {
            self.stirred = Instant::now();
        } else if let Some(wait) = self.still_resting(context).await {
            return Next::After(wait);
        }
        self.resting = None;
        match self.pass(context).await {
            Ok(next) => next,
            Err(error) => {
                tracing::warn!("{error}");
                if error.needs_a_person() {
                    self.report_refusal(context, error.into()).await;
                }
                Next::Retry
            }
        }
    }
}

impl TenantController {
    /// A controller for one Tenant.
    pub fn new(options: Arc<Options>) -> Self {
        let (predecessor, probes, healer, unchanged_by_apply) = Default::default();
        Self {
            options,
            predecessor,
            probes,
            healer,
            resting: None,
            buckets: None,
            unchanged_by_apply,
            stirred: Instant::now(),
            told: None,
        }
    }

    /// Sets where MinIO's operator is looked for before a takeover. The default is every namespace.
    pub fn after(self, predecessor: Arc<Predecessor>) -> Self {
        Self { predecessor, ..self }
    }

    async fn pass(&mut self, context: &Context) -> Result<Next, Error> {
        let (mut observed, mut stored) = observe::kubernetes(context).await?;
        if observed.awaits_takeover() {
            takeover::inquire(context, &self.options, &self.predecessor, &mut observed).await?;
        }
        let (servers, line) = self.probes.servers(context, &observed).await;
        self.buckets = servers.cluster.as_ref().and_then(|cluster| cluster.buckets.clone());
        observed.servers = servers;
        (observed.whole_for, observed.healed) = self.healer.observe(context, &observed).await;
        if observed.ends_first_boot() {
            observed.servers.without_iam = observe::without_iam(context, &observed).await;
        }

        if !self.unchanged_by_apply.is_empty() {
            let present: BTreeSet<_> = observed.children.ours.iter().map(Child::digest).collect();
            self.unchanged_by_apply.retain(|digest| present.contains(digest));
            observed.unchanged_by_apply.clone_from(&self.unchanged_by_apply);
        }

        let mut plan = plan::plan(&context.tenant, &self.options, &observed, &random_text(32)?);
        let wrote = plan.writes(stored.get());

        let applier = Applier { context, options: &self.options, observed: &observed, line: line.as_ref() };
        let setbacks = applier.apply(&plan, &mut stored, &mut self.unchanged_by_apply).await;
        let failed = !setbacks.is_empty();
        for setback in setbacks {
            match setback {
                Setback::Outdated => return Ok(Next::After(patience(self.stirred.elapsed(), true))),
                Setback::Failed(problem) => plan.problems.insert(0, problem),
            }
        }
        self.healer.follow(context, plan.heal, line.as_ref()).await;

        let (verdicts, previous) = (status::verdicts(&context.tenant, &observed, &plan), context.status());
        let fields = status::fields(&context.tenant, &observed, &plan, &verdicts, &previous);
        context.report(with_conditions(context, fields, &verdicts)).await?;
        self.announce(context, &plan.problems, &verdicts, &previous).await;

        Ok(if failed { Next::Retry } else { Next::After(self.schedule(&observed, &plan, wrote, line)) })
    }

    fn schedule(&mut self, observed: &Observed, plan: &Plan, wrote: bool, line: Option<Line>) -> Duration {
        let due =
            plan.revisit_at.map(|at| at.duration_since(jiff::Timestamp::now()).try_into().unwrap_or(Duration::ZERO));
        let due = due.unwrap_or(REST).clamp(QUICKEST_TICK, REST);
        let is_settled = !wrote && plan.problems.iter().all(|problem| problem.reason.weight() == Weight::Note);
        match line.filter(|_| is_settled && observed.whole_for.is_some() && plan.heal != Heal::Running) {
            Some(line) => {
                self.resting = Some((line, Instant::now() + due));
                due.min(TICK)
            }
            None => patience(self.stirred.elapsed(), !observed.is_idle()).min(due),
        }
    }

    /// Asks only MinIO, and returns how long to wait if it says what status does.
    async fn still_resting(&self, context: &Context) -> Option<Duration> {
        let (line, until) = self.resting.as_ref().filter(|(_, until)| Instant::now() < *until)?;
        let cluster = line.again().await.filter(|cluster| cluster.service_fault.is_none())?;
        let status = context.status();
        let is_same =
            status::with_health(status.clone(), Some(&cluster), "") == status && cluster.buckets == self.buckets;
        is_same.then(|| until.saturating_duration_since(Instant::now()).min(TICK))
    }

    /// An Event for each problem that has just appeared, and for the changes of Ready and Degraded.
    async fn announce(
        &mut self,
        context: &Context,
        problems: &[Problem],
        verdicts: &[Verdict],
        previous: &TenantStatus,
    ) {
        let was_reported =
            |problem: &Problem| previous.conditions.iter().any(|it| it.message.contains(&problem.message));
        let mut told = BTreeSet::new();
        for problem in problems.iter().filter(|problem| problem.reason.weight() != Weight::Working) {
            let is_old =
                self.told.as_ref().map_or_else(|| was_reported(problem), |told| told.contains(&problem.reason));
            if told.insert(problem.reason) && !is_old {
                let severity =
                    if problem.reason == Reason::PoolRemovable { Severity::Normal } else { Severity::Warning };
                context.event(severity, problem.reason.name(), &problem.message).await;
            }
        }
        self.told = Some(told);

        let held = |kind| previous.condition(kind).is_some_and(|condition| condition.status == "True");
        for verdict in verdicts.iter().filter(|verdict| verdict.holds && !held(verdict.kind)) {
            match verdict.kind {
                READY => context.event(Severity::Normal, READY, &verdict.message).await,
                DEGRADED if held(READY) => context.event(Severity::Warning, DEGRADED, &verdict.message).await,
                _ => {}
            }
        }
    }

    /// For when the Tenant cannot even be observed.
    async fn report_refusal(&mut self, context: &Context, problem: Problem) {
        let previous = context.status();
        let (reason, message) = (problem.reason.name(), &problem.message);
        let verdicts = [(READY, false), (RECONCILING, false), (STALLED, true)].map(|(kind, holds)| Verdict {
            kind,
            holds,
            reason,
            message: message.clone(),
        });
        let fields = TenantStatus {
            observed_generation: context.tenant.metadata.generation,
            current_state: Some(reason.into()),
            ..TenantStatus::default()
        };
        match context.report(with_conditions(context, fields, &verdicts)).await {
            Ok(()) => self.announce(context, &[problem], &verdicts, &previous).await,
            Err(error) => tracing::warn!("{error}"),
        }
    }
}

/// How long an unsettled Tenant waits for its next pass, after nothing has changed for `quiet`.
fn patience(quiet: Duration, is_active: bool) -> Duration {
    if is_active { (quiet / 4).clamp(QUICKEST_TICK, TICK) } else { (quiet / 2).clamp(QUICKEST_IDLE_TICK, IDLE_TICK) }
}

fn with_conditions(context: &Context, fields: TenantStatus, verdicts: &[Verdict]) -> TenantStatus {
    let conditions = verdicts.iter().map(|it| context.condition(it.kind, it.holds, it.reason, &it.message)).collect();
    TenantStatus { conditions, ..fields }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tenant_with_no_server_to_ask_is_looked_at_far_less_often() {
        let passes_in_an_hour = |is_active| {
            let times = std::iter::successors(Some(Duration::ZERO), |at| Some(*at + patience(*at, is_active)));
            times.take_while(|at| at.as_secs() < 3600).count()
        };
        assert!(passes_in_an_hour(true) >= 360 && passes_in_an_hour(false) < 45);
    }
}
