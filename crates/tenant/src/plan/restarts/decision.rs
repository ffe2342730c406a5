//! Whether a change restarts all servers now: it is tried, then approved, and then waits for its window.

use tenantry_api::{Pool, StringMap, names};
use tenantry_runtime::digest;

use super::{
    approval::{Priority, Restart},
    change::{Change, misread_warning},
    fallback,
    kms::{self, KeptKeys},
    preflight, root,
    trial::{self, Candidate, Verdict, try_settings},
};
use crate::{
    environment::{AUTHORITIES, is_shared, targets, typed, uses_own_kes},
    plan::{
        diagnosis,
        stage::{Inputs, Output},
        storage,
        workload::{PoolSet, Workload},
    },
    pods,
    problem::{Reason, some_of},
    record::{Preflight, Record},
    render::trial::is_tried,
};

/// The key in [`Record::preflights`] of the settings that restart all servers.
pub const SETTINGS: &str = "settings";
/// Settings that have waited for longer than this since they passed are tried again.
const PASS_SECONDS: i64 = 600;
const SHARE_SECONDS: i64 = 20;

/// Whether running pods may be replaced one at a time.
pub enum Rollout {
    /// They may, as far as `restartPolicy` allows.
    Allowed,
    /// They may not, since all are about to restart anyway.
    Held,
    /// They may not, since a restart of all waits for its approval.
    AwaitsApproval,
    /// One pod of each of these pools is replaced, to try new pod settings before they reach all pods at once.
    Canary(Vec<String>),
}

/// Gives the change that comes into force now: `wanted`, or what takes its place if it fails.
pub fn decide(
    inputs: &Inputs<'_>,
    record: &mut Record,
    running: &Workload,
    wanted: Option<Change>,
    keys: &KeptKeys,
    out: &mut Output,
) -> Result<Change, Rollout> {
    let rollback = fallback::rollback(inputs, record, running);
    let Some(change) = wanted else {
        let ((change, cause), failed) = rollback.zip(running.environment.as_ref()).ok_or(Rollout::Allowed)?;
        check(inputs, record, running, &change, Priority::Rollback, keys, out)?;
        let (id, at) = (trial::id(record, &running.settings.image, failed), inputs.seen.now);
        record
            .preflights
            .insert(SETTINGS.into(), Preflight { id, at, failure: Some(cause), attempts: 0, rolled_back: true });
        record.previous = None;
        return Ok(change);
    };
    let in_force = &running.environment.clone().unwrap_or_default();
    match try_change(inputs, record, running, &change, in_force, out) {
        Verdict::Passed => {}
        Verdict::Pending if is_try_young(inputs) => return Err(Rollout::Held),
        verdict => {
            let otherwise = if verdict == Verdict::Pending { Rollout::Held } else { Rollout::Allowed };
            let part = fallback::urgent_part(inputs, record, running, &change).ok_or(otherwise)?;
            return check(inputs, record, running, &part, Priority::Urgent, keys, out).map(|()| part);
        }
    }

    let mends = |id: targets::TargetId| {
        !inputs.seen.servers.targets.is_online(&id) && id.settings(in_force) != id.settings(&change.environment)
    };
    let is_urgent =
        fallback::takes_access_away(in_force, &change.environment) || targets::of(in_force).into_iter().any(mends);
    check(inputs, record, running, &change, if is_urgent { Priority::Urgent } else { Priority::Routine }, keys, out)?;
    let passed = record.preflights.remove(SETTINGS).filter(|it| it.failure.is_none());
    if passed.is_some_and(|it| inputs.seen.now.duration_since(it.at).as_secs() > PASS_SECONDS) {
        out.report(Reason::Preflight.because("trying the new settings again, since they have waited"));
        return Err(Rollout::Held);
    }
    record.previous = fallback::previous(inputs, record, running, &change);
    Ok(change)
}

fn try_change(
    inputs: &Inputs<'_>,
    record: &mut Record,
    running: &Workload,
    change: &Change,
    in_force: &StringMap,
    out: &mut Output,
) -> Verdict {
    let mut environment = change.environment.clone();
    let has_new = change.summary.iter().any(|name| is_shared(name) && is_tried(name));
    let id = trial::id(record, &change.settings.image, &environment);
    let is_rolled_back = record.preflights.get(SETTINGS).is_some_and(|it| it.rolled_back && it.id == id);
    // A restart that is only for an audit target's authority is worth nothing if that target does not work.
    if !is_rolled_back && environment.get(AUTHORITIES) != in_force.get(AUTHORITIES) {
        let audit = typed::audit(inputs.spec, &inputs.seen.sources).into_iter().filter_map(|it| it.1.ok());
        environment.extend(audit.flat_map(|it| it.variables()));
    }
    let candidate = Candidate {
        purpose: SETTINGS,
        what: &format!("the new settings ({})", some_of(&change.summary)),
        image: &change.settings.image,
        environment: &environment,
        in_force,
    };
    let can_try = has_new && has_servers_to_lose(inputs, record, running);
    try_settings(inputs, record, running, &candidate, can_try, out)
}

/// Access that is taken away shares the restart of the other settings, but waits only a moment for their try.
fn is_try_young(inputs: &Inputs<'_>) -> bool {
    let mut secrets = inputs.seen.children.ours.iter().filter(|it| it.label(names::ROLE) == Some(trial::ROLE));
    secrets.all(|it| inputs.seen.age(&it.metadata) < SHARE_SECONDS)
}

/// A lone server that is being replaced needs the same protection as one that serves.
fn has_servers_to_lose(inputs: &Inputs<'_>, record: &Record, running: &Workload) -> bool {
    let is_returning = || {
        record.deployment_id.is_some()
            && !inputs.seen.is_stopped()
            && running.serving().all(|it| diagnosis::of_pool(inputs, &it.pool).is_none())
    };
    inputs.seen.server_pods().any(pods::is_ready) || is_returning()
}

/// Succeeds once `change` may restart all servers. Until then it says what single pods may do.
fn check(
    inputs: &Inputs<'_>,
    record: &Record,
    running: &Workload,
    change: &Change,
    priority: Priority,
    keys: &KeptKeys,
    out: &mut Output,
) -> Result<(), Rollout> {
    let seen = inputs.seen;
    let any_ready = seen.server_pods().any(pods::is_ready);
    if priority != Priority::Rollback && has_servers_to_lose(inputs, record, running) {
        if let Err(problem) = preflight::try_image(inputs, running, &change.settings.image, !any_ready, out) {
            let rollout = if problem.stalls() { Rollout::Allowed } else { Rollout::Held };
            out.report(problem);
            return Err(rollout);
        }
        // MinIO does not start without its KES. The KES stage reports why none is ready.
        if uses_own_kes(inputs.names, &change.environment) && !seen.kes_pods.iter().any(pods::is_ready) {
            return Err(Rollout::Allowed);
        }
    }
    if to_approve(inputs, record, running, change, priority, keys)
        .is_some_and(|it| !it.seek_approval(inputs, record, out))
    {
        return Err(Rollout::AwaitsApproval);
    }

    // No pod can try new settings while its template has to keep the old key.
    if !seen.is_writable() || kms::key_file_changes(inputs, record, running) {
        return Ok(());
    }
    let needs_canary = |it: &&PoolSet| {
        let has_tried =
            |pod| pods::pool(pod) == it.pool.name && pods::is_ready(pod) && pods::has_revision(pod, &it.revision);
        change.settings.pools.contains(&it.pool.name)
            && running.servers_to_spare(record, &it.pool) > 0
            && !seen.server_pods().any(has_tried)
    };
    let pools: Vec<_> = running.serving().filter(needs_canary).map(|it| it.pool.name.clone()).collect();
    if pools.is_empty() && running.serving().all(|it| it.is_live(inputs)) {
        return Ok(());
    }
    out.report(Reason::Preflight.because(format!(
        "one pod of each pool must be ready with the new pod settings before all servers restart for: {}",
        some_of(&change.summary)
    )));
    Err(Rollout::Canary(pools))
}

/// The restart for `change`. `None` if it risks nothing, and the stopped servers could not start without it.
fn to_approve(
    inputs: &Inputs<'_>,
    record: &Record,
    running: &Workload,
    change: &Change,
    priority: Priority,
    keys: &KeptKeys,
) -> Option<Restart> {
    let regains = |pool: &Pool| !running.settings.pools.contains(&pool.name) && storage::returns(inputs, pool);
    let can_wait = (running.environment.is_some() && !change.pools.iter().any(regains)) || !inputs.seen.is_stopped();
    let warnings = [
        kms::warning(inputs, record, &change.environment, keys),
        root::name_warning(inputs, record, &change.environment),
        root::creds_secret_warning(inputs, record, &change.environment),
        misread_warning(running, change),
    ];
    let warning = warnings.into_iter().flatten().reduce(|all, next| format!("{all}; and {next}"));
    let id = digest(&(&change.settings, running.digest()));
    // The settings do not tell what a key file holds, so the ID of a risky restart covers that too.
    let id = if warning.is_some() { digest(&(id, kms::fingerprints(inputs, record, &change.environment))) } else { id };
    (can_wait || warning.is_some()).then(|| Restart {
        id,
        is_rolling: false,
        changes: change.summary.clone(),
        warning,
        priority,
    })
}
