//! Tries new settings on a server of their own, in the Tenant's namespace, before the real servers get them. The record
//! keeps the outcome, so the pod lasts only a few seconds.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::api::ObjectMeta;
use tenantry_api::{StringMap, names};
use tenantry_runtime::digest;

use super::faults;
use crate::{
    environment::uses_own_kes,
    kinds::Kind,
    observed::Trial,
    plan::{
        diagnosis,
        stage::{Action, Inputs, Output, Target},
        workload::Workload,
    },
    pods,
    problem::{Reason, annotate_command},
    record::{Preflight, Record, Settings},
    render::{
        self,
        manifest::{Manifest, immutable_secret, map, union},
        server::Server,
    },
};

/// The role of the Secret with the environment that is tried.
pub const ROLE: &str = "preflight";
/// MinIO goes on setting things up for a moment after it answers.
const LEAST_SECONDS: i64 = 3;
/// A target that is offline for this long is offline.
const PATIENCE_SECONDS: i64 = 10;
/// A server that has not booted after this long is stuck.
const BOOT_SECONDS: i64 = 60;
const RETRY_SECONDS: (u64, u64) = (20, 600);

pub struct Candidate<'a> {
    /// Its key in [`Record::preflights`].
    pub purpose: &'a str,
    /// What it is, for people.
    pub what: &'a str,
    pub image: &'a str,
    pub environment: &'a StringMap,
    /// What the servers have. Only what differs from it can fail.
    pub in_force: &'a StringMap,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Passed,
    Pending,
    /// The pod cannot start before KES does.
    AwaitsKes,
    Failed,
}

/// It stays the same while root's credentials change and pools join.
pub fn id(record: &Record, image: &str, environment: &StringMap) -> String {
    let counts = |name: &str| ![names::ROOT_USER, names::ROOT_PASSWORD, "MINIO_ARGS"].contains(&name);
    digest(&(&record.salt, image, Vec::from_iter(environment.iter().filter(|(name, _)| counts(name)))))
}

/// `can_try` says that servers run, which the settings could hurt. Without that, only an earlier failure counts.
pub fn try_settings(
    inputs: &Inputs<'_>,
    record: &mut Record,
    running: &Workload,
    candidate: &Candidate<'_>,
    can_try: bool,
    out: &mut Output,
) -> Verdict {
    let (id, now) = (id(record, candidate.image, candidate.environment), inputs.seen.now);
    // It covers the epoch, so that settings which were skipped and then rolled back are not put in force again.
    let skip = digest(&(&id, running.settings.epoch));
    let known = record.preflights.get(candidate.purpose).filter(|it| it.id == id).cloned();
    let passed = Preflight { id: id.clone(), at: now, failure: None, attempts: 0, rolled_back: false };
    if known.as_ref().is_some_and(|it| it.failure.is_none()) {
        return Verdict::Passed;
    }
    if inputs.tenant.annotation(names::SKIP_PREFLIGHT) == Some(&skip) {
        record.preflights.insert(candidate.purpose.into(), passed);
        return Verdict::Passed;
    }

    let has_kes = !uses_own_kes(inputs.names, candidate.environment) || inputs.seen.kes_pods.iter().any(pods::is_ready);
    let retry_at = known.as_ref().filter(|it| !it.rolled_back).map(|it| {
        let pause = RETRY_SECONDS.0.saturating_mul(2_u64.saturating_pow(it.attempts)).min(RETRY_SECONDS.1);
        it.at.checked_add(Duration::from_secs(pause)).unwrap_or(it.at)
    });
    retry_at.into_iter().for_each(|time| out.revisit_at(time));
    let is_due = can_try && has_kes && (known.is_none() || retry_at.is_some_and(|time| time <= now));
    let attempt = (&id, known.as_ref().map(|it| it.at));
    let outcome = if is_due { run(inputs, record, running, candidate, &digest(&attempt), out) } else { Err(None) };

    let (what, command) = (candidate.what, annotate_command(inputs.names, names::SKIP_PREFLIGHT, &skip));
    let failed = match (outcome, known) {
        (Ok(None), _) => {
            record.preflights.insert(candidate.purpose.into(), passed);
            return Verdict::Passed;
        }
        (Ok(failure), known) => {
            Preflight { failure, attempts: known.map_or(0, |it| it.attempts.saturating_add(1)), ..passed }
        }
        (Err(_), Some(known)) => known,
        (Err(_), None) if !can_try => return Verdict::Passed,
        (Err(_), None) if !has_kes => return Verdict::AwaitsKes,
        (Err(obstacle), None) => {
            let obstacle = obstacle.map(|it| format!(": {it}; to go on without that, run: {command}"));
            let message = format!("trying {what} on a server of their own{}", obstacle.unwrap_or_default());
            out.report(Reason::Preflight.because(message));
            return Verdict::Pending;
        }
    };
    let cause = failed.failure.as_deref().unwrap_or_default();
    out.report(match failed.rolled_back {
        true => Reason::SettingsRolledBack.because(format!(
            "the servers did not come up with {what}, and returned to the last that worked: {cause}. Correct them, \
             or to try them again, run: {command}"
        )),
        false => Reason::PreflightFailed.because(format!(
            "{what} are held back, and the servers go on as they were: {cause}. Correct them, wait for the next try, or \
             to use them as they are, run: {command}"
        )),
    });
    record.preflights.insert(candidate.purpose.into(), failed);
    Verdict::Failed
}

/// Once the try has ended, this gives why it failed, if it did. Until then it gives what holds the pod up, if anything.
fn run(
    inputs: &Inputs<'_>,
    record: &Record,
    running: &Workload,
    candidate: &Candidate<'_>,
    attempt: &str,
    out: &mut Output,
) -> Result<Option<String>, Option<String>> {
    let placed = inputs.seen.server_pods().filter_map(|it| Some((it, pods::node(it)?, running.pool(pods::pool(it))?)));
    let (_, node, set) = placed.min_by_key(|(pod, ..)| !pods::is_ready(pod)).ok_or(None)?;
    let environment = render::trial::environment(candidate.environment, &format!("p{}", record.fingerprint(attempt)));
    let name = inputs.names.child(&format!("preflight-{}", digest(&(attempt, &environment))));
    let settings = Settings { image: candidate.image.into(), environment: name.clone(), ..running.settings.clone() };
    let server = Server {
        tenant: &inputs.tenant,
        pool: &set.pool,
        settings: &settings,
        mounted: &running.certificates.mounted,
        copied: &environment,
        joining: false,
        among_peers: false,
        restart: None,
    };
    out.want(immutable_secret(&name, ROLE, &environment));

    // An edit that mends the pod, such as a volume that it lacked, starts the try anew.
    let name = inputs.names.child(&format!("preflight-{}", digest(&(name, server.revision()))));
    out.retain(Kind::POD, &name);
    let Some(pod) = inputs.seen.preflights.iter().find(|pod| pods::name(pod) == name) else {
        // It has none of the servers' labels, since a Service would send it clients by those.
        let metadata = ObjectMeta {
            name: Some(name.clone()),
            labels: Some(map([(names::PREFLIGHT, inputs.names.tenant), (names::MANAGED_BY, names::OPERATOR)])),
            annotations: Some(union([server.user_annotations(), server.state_annotations()])),
            owner_references: Some(vec![inputs.tenant.owner_reference()]),
            ..ObjectMeta::default()
        };
        let pod = Manifest::from(Pod { metadata, spec: Some(render::trial::pod(&server, node)), status: None });
        out.step(Action::Create { kind: Kind::POD, name, object: pod.with_type() });
        return Err(None);
    };
    if pods::is_stopping(pod) {
        return Err(None);
    }
    let obstacle = diagnosis::of_pod(inputs, pod);
    if let Some(problem) = obstacle.as_ref().filter(|it| it.stalls()) {
        return Ok(Some(problem.message.replace(&format!("pod {name}"), "the server that tried them")));
    }
    let seconds = pods::running_for(pod, inputs.seen.now).ok_or(obstacle.map(|it| it.message))?;
    out.revisit_at(inputs.after(Duration::from_secs(1)));
    let redact = |line| diagnosis::redact(line, candidate.environment);
    match inputs.seen.servers.trials.get(&name) {
        Some(Trial::Serving { targets, errors }) if seconds >= LEAST_SECONDS => {
            let found = faults::of_trial(
                candidate.environment,
                candidate.in_force,
                &inputs.seen.servers.targets,
                targets,
                errors,
            );
            if found.is_some() && seconds < PATIENCE_SECONDS { Err(None) } else { Ok(found.map(redact)) }
        }
        // A NetworkPolicy that was written for the servers may keep the operator out. That must not hold every change.
        Some(Trial::Unreachable) if seconds >= 2 * PATIENCE_SECONDS => {
            let message = format!(
                "MinIO starts with the new settings, but their targets were not tried: the operator cannot reach pods \
                 labelled {}",
                names::PREFLIGHT
            );
            out.step(Action::Delete(Target::new(Kind::POD, &pod.metadata)).with_event("PreflightIncomplete", message));
            Ok(None)
        }
        trial if seconds >= BOOT_SECONDS => {
            let last = if let Some(Trial::Starting { errors }) = trial { errors.last() } else { None };
            let logged = last.map(|line| format!(" ({line})")).unwrap_or_default();
            Ok(Some(redact(format!("the server that tried them did not finish starting{logged}"))))
        }
        _ => Err(None),
    }
}
