//! From problems to conditions.

use tenantry_api::{
    Tenant,
    conditions::{CERTIFICATES_READY, DEGRADED, READY, RECONCILING, STALLED},
};

use super::health::impairment;
use crate::{
    observe::Observed,
    plan::Plan,
    problem::{Problem, Reason, Weight},
};

/// A condition, before it has a time and a generation.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub kind: &'static str,
    pub holds: bool,
    pub reason: &'static str,
    pub message: String,
}

fn verdict(kind: &'static str, holds: bool, reason: &'static str, message: impl Into<String>) -> Verdict {
    Verdict { kind, holds, reason, message: message.into() }
}

/// The gravest of `problems` gives the reason. The message has them all, so that one never hides another.
fn summary<'a>(kind: &'static str, holds: bool, problems: impl Iterator<Item = &'a Problem>) -> Option<Verdict> {
    let mut problems: Vec<_> = problems.collect();
    problems.sort_by_key(|problem| (problem.reason.weight(), problem.reason));
    problems.dedup_by_key(|problem| problem.reason);
    let messages: Vec<_> = problems.iter().map(|problem| problem.message.as_str()).collect();
    Some(verdict(kind, holds, problems.first()?.reason.name(), messages.join(". Also: ")))
}

pub fn verdicts(tenant: &Tenant, observed: &Observed, plan: &Plan) -> Vec<Verdict> {
    let problems = || plan.problems.iter();
    let has_started = plan.record.as_ref().is_some_and(|record| record.settings.is_some());
    // What the operator may not see or write can be why the servers are not ready.
    let is_blocked = problems().any(|problem| problem.blocks);
    let obstacles = problems().filter(|it| it.blocks || (is_blocked && it.reason == Reason::ObjectRefused));
    let ready = summary(READY, false, obstacles).unwrap_or_else(|| {
        let notes: String = problems()
            .filter(|it| it.reason.weight() == Weight::Note)
            .map(|it| format!(". Note: {}", it.message))
            .collect();
        match () {
            () if tenant.spec.hibernates() => {
                verdict(READY, false, "Hibernated", "the servers are stopped; set hibernate to false to start them")
            }
            () if !has_started => {
                verdict(READY, false, Reason::ServersStarting.name(), "preparing the servers' settings")
            }
            () => {
                verdict(READY, true, "Serving", format!("the servers run the current settings and take writes{notes}"))
            }
        }
    });

    let stalled = summary(STALLED, true, problems().filter(|problem| problem.stalls()));
    let at_work = stalled.is_none() && !ready.holds && ready.reason != "Hibernated";
    let reconciling = match &stalled {
        _ if at_work => verdict(RECONCILING, true, ready.reason, ready.message.clone()),
        Some(stalled) => verdict(RECONCILING, false, stalled.reason, "see the Stalled condition"),
        None => verdict(RECONCILING, false, "Settled", "there is nothing to do"),
    };
    let stalled = stalled.unwrap_or_else(|| verdict(STALLED, false, "NotStalled", "nothing needs a person"));
    vec![ready, certificates(tenant, observed, plan), degraded(observed, plan), reconciling, stalled]
}

fn certificates(tenant: &Tenant, observed: &Observed, plan: &Plan) -> Verdict {
    // A renewal that is merely under way leaves every server with a valid certificate.
    let matters = |problem: &&Problem| problem.blocks || problem.reason.weight() < Weight::Working;
    let served = &observed.servers.served;
    let unverified = served.iter().find_map(|(pod, leaf)| Some(format!("server {pod}: {}", leaf.as_ref().err()?)));
    summary(CERTIFICATES_READY, false, plan.certificate_problems.iter().filter(matters)).unwrap_or_else(|| {
        match unverified {
            Some(why) => verdict(CERTIFICATES_READY, false, "CertificateUnverified", why),
            None if !served.is_empty() => {
                verdict(CERTIFICATES_READY, true, "Verified", "every ready server serves a valid certificate")
            }
            None if !tenant.spec.tls() => verdict(CERTIFICATES_READY, true, "TlsOff", "TLS is off"),
            None => verdict(
                CERTIFICATES_READY,
                false,
                "CertificateUnverified",
                "no server that speaks TLS is ready; see the Ready condition",
            ),
        }
    })
}

fn degraded(observed: &Observed, plan: &Plan) -> Verdict {
    let Some(cluster) = &observed.servers.cluster else {
        return verdict(DEGRADED, false, "NotServing", "no server answers; see the Ready condition");
    };
    let cause = plan.outage.as_ref().map(|problem| format!("; {}", problem.message)).unwrap_or_default();
    match impairment(cluster) {
        Some((reason, message)) => verdict(DEGRADED, true, reason, message + &cause),
        None if observed.whole().is_none() => {
            verdict(DEGRADED, true, "ServersNotReady", format!("a server is not ready{cause}"))
        }
        None => verdict(DEGRADED, false, "Whole", "every server and drive is online"),
    }
}
