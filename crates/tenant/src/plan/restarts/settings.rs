//! The stage that chooses the settings in force. MinIO refuses peers that differ in them, so a change is first checked,
//! then recorded, and then reaches all servers at once.

use tenantry_api::{Pool, StringMap, names::ROOT_USER};
use tenantry_runtime::digest;

use super::{
    approval::{Restart, note_request},
    change::{Change, find_change, misread_warning},
    first_boot,
    kms::{self, KeptKeys},
    preflight, root,
};
use crate::{
    environment::uses_own_kes,
    plan::{
        diagnosis,
        environment::Environment,
        stage::{Inputs, Output},
        storage::{self, Pools},
        tls::{self, Certificates},
        workload::{InForce, PoolSet, Workload},
    },
    pods,
    problem::{Reason, some_of},
    record::Record,
};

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

pub fn choose_settings(
    inputs: &Inputs<'_>,
    pools: Pools,
    environment: Environment,
    certificates: Certificates,
    out: &mut Output,
) -> (InForce, Rollout) {
    let Pools { mut record, joining } = pools;
    let is_requested = note_request(inputs, &mut record);
    first_boot::note_whether_warm(inputs, &mut record, out);
    let joining = storage::fit_to_join(inputs, &record, joining, &environment, out);
    let running =
        record.settings.clone().map(|it| Workload::running(inputs, &record, it, &environment, &joining, &certificates));
    let mut keys = KeptKeys::of(inputs);
    if let Some(in_force) = running.as_ref().and_then(|it| it.environment.as_ref()) {
        note_environment(inputs, &mut record, in_force, &mut keys, out);
    }

    let (ready, is_pool_close) =
        running.as_ref().map(|it| preflight::check_joining(inputs, it, out)).unwrap_or_default();
    let find = |variables| find_change(inputs, &record, running.as_ref(), variables, &ready, &certificates, out);
    let found = environment.variables.as_ref().map_or(Ok(None), find);
    let certificate_problem = found.as_ref().err().filter(|it| it.reason == Reason::CertificateInvalid).cloned();
    let decision = match (&running, out.or_report(found).flatten()) {
        (None, Some(first)) if certificates.problems.is_empty() => Ok((first, Rollout::Allowed)),
        (None, _) | (_, None) => Err(Rollout::Allowed),
        // Waiting for a pool that is about to be ready spares the servers a second restart.
        _ if is_pool_close && !inputs.seen.is_stopped() => Err(Rollout::Held),
        (Some(running), Some(change)) => {
            check(inputs, &record, running, &change, &keys, out).map(|()| (change, Rollout::Held))
        }
    };
    let (workload, rollout) = match decision {
        Ok((change, rollout)) => {
            if running.is_some() && !inputs.seen.is_stopped() {
                out.event("Restarting", format!("Restarting all servers: {}", some_of(&change.summary)));
            }
            record.kms = None;
            note_environment(inputs, &mut record, &change.environment, &mut keys, out);
            (Some(commit(inputs, &mut record, change, &joining, &certificates)), rollout)
        }
        Err(rollout) => (running, rollout),
    };

    if let Some(workload) = &workload {
        record.requested = is_requested.then(|| workload.digest()).or(record.requested);
        workload.put_in_force(inputs, &mut record, out);
    }
    let holds_templates = workload.as_ref().is_some_and(|it| kms::key_file_changes(inputs, &record, it));
    let rollout = if holds_templates && matches!(rollout, Rollout::Allowed) { Rollout::Held } else { rollout };
    (InForce { record, workload, certificates, certificate_problem, holds_templates }, rollout)
}

/// Succeeds once `change` may restart all servers. Until then it says what single pods may do.
fn check(
    inputs: &Inputs<'_>,
    record: &Record,
    running: &Workload,
    change: &Change,
    keys: &KeptKeys,
    out: &mut Output,
) -> Result<(), Rollout> {
    let seen = inputs.seen;
    let any_ready = seen.server_pods().any(pods::is_ready);
    // A lone server that is being replaced needs the same protection as one that serves.
    let is_returning = !any_ready
        && record.deployment_id.is_some()
        && !seen.is_stopped()
        && running.serving().all(|it| diagnosis::of_pool(inputs, &it.pool).is_none());
    if any_ready || is_returning {
        if let Err(problem) = preflight::try_image(inputs, running, &change.settings.image, is_returning, out) {
            let rollout = if problem.stalls() { Rollout::Allowed } else { Rollout::Held };
            out.report(problem);
            return Err(rollout);
        }
        // MinIO does not start without its KES. The KES stage reports why none is ready.
        if uses_own_kes(inputs.names, &change.environment) && !seen.kes_pods.iter().any(pods::is_ready) {
            return Err(Rollout::Allowed);
        }
    }
    if to_approve(inputs, record, running, change, keys).is_some_and(|it| !it.seek_approval(inputs, record, out)) {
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
    (can_wait || warning.is_some()).then(|| Restart { id, is_rolling: false, changes: change.summary.clone(), warning })
}

/// Records what must be known of the environment in force once its copy is gone.
fn note_environment(
    inputs: &Inputs<'_>,
    record: &mut Record,
    environment: &StringMap,
    keys: &mut KeptKeys,
    out: &mut Output,
) {
    record.kms = Some(kms::in_force(inputs, record, environment, keys, out));
    record.root = environment.get(ROOT_USER).map(|name| record.fingerprint(name));
}

fn commit(
    inputs: &Inputs<'_>,
    record: &mut Record,
    change: Change,
    joining: &[Pool],
    certificates: &Certificates,
) -> Workload {
    let Change { settings, pools, environment, .. } = change;
    let before = std::mem::replace(&mut record.pools, pools.into_iter().map(|it| (it.name.clone(), it)).collect());
    record.drained.extend(before.into_keys().filter(|name| !settings.pools.contains(name)));
    record.draining.take_if(|name| !settings.pools.contains(name));
    record.warm = false;
    let copy = tls::next_copy(inputs, record, &settings, certificates, true);
    Workload::new(inputs, record, settings, Some(environment), joining, copy)
}
