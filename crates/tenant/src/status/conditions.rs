//! From problems to conditions.

use tenantry_api::{
    Tenant,
    conditions::{CERTIFICATES_READY, DEGRADED, READY, RECONCILING, SPACE_AVAILABLE, STALLED, TARGETS_ONLINE},
};

use super::health::impairment;
use crate::{
    observed::Observed,
    plan::Plan,
    problem::{Problem, Reason, Urgency},
};

/// A condition, before it has a time and a generation.
#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    pub kind: &'static str,
    pub holds: bool,
    pub reason: &'static str,
    pub message: String,
}

fn condition(kind: &'static str, holds: bool, reason: &'static str, message: impl Into<String>) -> Condition {
    Condition { kind, holds, reason, message: message.into() }
}

/// The most urgent of `problems` gives the reason. The message has them all, so that one never hides another.
fn summary<'a>(kind: &'static str, holds: bool, problems: impl Iterator<Item = &'a Problem>) -> Option<Condition> {
    let mut problems: Vec<_> = problems.collect();
    problems.sort_by_key(|problem| (problem.reason.urgency(), problem.reason));
    problems.dedup_by_key(|problem| problem.reason);
    let messages: Vec<_> = problems.iter().map(|problem| problem.message.as_str()).collect();
    Some(condition(kind, holds, problems.first()?.reason.name(), messages.join(". Also: ")))
}

pub fn conditions(tenant: &Tenant, observed: &Observed, plan: &Plan) -> Vec<Condition> {
    let problems = || plan.problems.iter();
    let has_started = plan.record.as_ref().is_some_and(|record| record.settings.is_some());
    // If the Tenant is not ready, a right that the operator lacks may be the cause, so that note is shown too.
    let is_blocked = problems().any(|problem| problem.blocks);
    let obstacles = problems().filter(|it| it.blocks || (is_blocked && it.reason == Reason::ObjectRefused));
    let ready = summary(READY, false, obstacles).unwrap_or_else(|| {
        let notes: String = problems()
            .filter(|it| it.reason.urgency() == Urgency::Note)
            .map(|it| format!(". Note: {}", it.message))
            .collect();
        match () {
            () if tenant.spec.hibernates() => {
                condition(READY, false, "Hibernated", "the servers are stopped; set hibernate to false to start them")
            }
            () if !has_started => {
                condition(READY, false, Reason::ServersStarting.name(), "preparing the servers' settings")
            }
            () => condition(
                READY,
                true,
                "Serving",
                format!("the servers run the current settings and take writes{notes}"),
            ),
        }
    });

    let stalled = summary(STALLED, true, problems().filter(|problem| problem.stalls()));
    let at_work = stalled.is_none() && !ready.holds && ready.reason != "Hibernated";
    let reconciling = match &stalled {
        _ if at_work => condition(RECONCILING, true, ready.reason, ready.message.clone()),
        Some(stalled) => condition(RECONCILING, false, stalled.reason, "see the Stalled condition"),
        None => condition(RECONCILING, false, "Settled", "there is nothing to do"),
    };
    let stalled = stalled.unwrap_or_else(|| condition(STALLED, false, "NotStalled", "nothing needs a person"));
    let always = [ready, certificates(tenant, observed, plan), degraded(observed, plan), reconciling, stalled];
    let unless = |kind, reason, applies: bool, fine: (&'static str, &str)| {
        let found = summary(kind, false, problems().filter(|it| it.reason == reason));
        found.or_else(|| applies.then(|| condition(kind, true, fine.0, fine.1)))
    };
    let has_targets = plan.targets.iter().any(|it| it.online.is_some());
    let targets = unless(
        TARGETS_ONLINE,
        Reason::TargetOffline,
        has_targets,
        ("Online", "the servers reach every provider and target"),
    );
    let grows = plan.pools.iter().any(|it| it.volume_size.is_some());
    let space = unless(
        SPACE_AVAILABLE,
        Reason::VolumesFilling,
        grows,
        ("BelowThreshold", "every pool with autoGrow has room, or is growing"),
    );
    always.into_iter().chain(targets).chain(space).collect()
}

fn certificates(tenant: &Tenant, observed: &Observed, plan: &Plan) -> Condition {
    // A renewal that is merely under way leaves every server with a valid certificate.
    let matters = |problem: &&Problem| problem.blocks || problem.reason.urgency() < Urgency::Working;
    let served = &observed.servers.served;
    let unverified = served.iter().find_map(|(pod, leaf)| Some(format!("server {pod}: {}", leaf.as_ref().err()?)));
    summary(CERTIFICATES_READY, false, plan.certificate_problems.iter().filter(matters)).unwrap_or_else(|| {
        match unverified {
            Some(why) => condition(CERTIFICATES_READY, false, "CertificateUnverified", why),
            None if !served.is_empty() => {
                condition(CERTIFICATES_READY, true, "Verified", "every ready server serves a valid certificate")
            }
            None if !tenant.spec.tls() => condition(CERTIFICATES_READY, true, "TlsOff", "TLS is off"),
            None => condition(
                CERTIFICATES_READY,
                false,
                "CertificateUnverified",
                "no server that speaks TLS is ready; see the Ready condition",
            ),
        }
    })
}

fn degraded(observed: &Observed, plan: &Plan) -> Condition {
    let Some(cluster) = &observed.servers.cluster else {
        return condition(DEGRADED, false, "NotServing", "no server answers; see the Ready condition");
    };
    let cause = plan.outage.as_ref().map(|problem| format!("; {}", problem.message)).unwrap_or_default();
    match impairment(cluster) {
        Some((reason, message)) => condition(DEGRADED, true, reason, message + &cause),
        None if observed.healthy_processes().is_none() => {
            condition(DEGRADED, true, "ServersNotReady", format!("a server is not ready{cause}"))
        }
        None => condition(DEGRADED, false, "Whole", "every server and drive is online"),
    }
}
