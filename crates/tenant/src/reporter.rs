//! Writes the status, and an Event for what is new in it.

use std::collections::BTreeSet;

use tenantry_api::{
    TenantStatus,
    conditions::{DEGRADED, READY, RECONCILING, STALLED},
};
use tenantry_runtime::{Context, Error, Severity};

use crate::{
    problem::{Problem, Reason, Urgency},
    status::Condition,
};

/// The problems for which there is an Event, or `None` before the first report.
#[derive(Default)]
pub struct Reporter(Option<BTreeSet<Reason>>);

impl Reporter {
    pub async fn report(
        &mut self,
        context: &Context,
        fields: TenantStatus,
        conditions: &[Condition],
        problems: &[Problem],
    ) -> Result<(), Error> {
        let previous = context.status();
        let all = conditions.iter().map(|it| context.condition(it.kind, it.holds, it.reason, &it.message)).collect();
        context.report(TenantStatus { conditions: all, ..fields }).await?;
        self.record_events(context, problems, conditions, &previous).await;
        Ok(())
    }

    /// An Event for each problem that has just appeared, and for the changes of Ready and Degraded.
    async fn record_events(
        &mut self,
        context: &Context,
        problems: &[Problem],
        conditions: &[Condition],
        previous: &TenantStatus,
    ) {
        let was_reported =
            |problem: &Problem| previous.conditions.iter().any(|it| it.message.contains(&problem.message));
        let mut reported = BTreeSet::new();
        for problem in problems.iter().filter(|problem| problem.reason.urgency() != Urgency::Working) {
            let is_old =
                self.0.as_ref().map_or_else(|| was_reported(problem), |reported| reported.contains(&problem.reason));
            if reported.insert(problem.reason) && !is_old {
                let severity =
                    if problem.reason == Reason::PoolRemovable { Severity::Normal } else { Severity::Warning };
                context.event(severity, problem.reason.name(), &problem.message).await;
            }
        }
        self.0 = Some(reported);

        let held = |kind| previous.condition(kind).is_some_and(|condition| condition.status == "True");
        for condition in conditions.iter().filter(|condition| condition.holds && !held(condition.kind)) {
            match condition.kind {
                READY => context.event(Severity::Normal, READY, &condition.message).await,
                DEGRADED if held(READY) => context.event(Severity::Warning, DEGRADED, &condition.message).await,
                _ => {}
            }
        }
    }

    /// Reports that the API server refuses to let the controller read what it needs.
    pub async fn report_refusal(&mut self, context: &Context, problem: Problem) {
        let (reason, message) = (problem.reason.name(), &problem.message);
        let conditions = [(READY, false), (RECONCILING, false), (STALLED, true)].map(|(kind, holds)| Condition {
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
        if let Err(error) = self.report(context, fields, &conditions, &[problem]).await {
            tracing::warn!("{error}");
        }
    }
}
