//! The stage that chooses the settings in force. MinIO refuses peers that differ in them, so a change is first checked,
//! then recorded, and then reaches all servers at once.

use tenantry_api::{Pool, StringMap, names::ROOT_USER};

use super::{
    approval::note_request,
    change::{Change, find_change},
    decision::{Rollout, SETTINGS, decide},
    first_boot,
    kms::{self, KeptKeys},
    preflight,
};
use crate::{
    kinds::Kind,
    plan::{
        environment::Environment,
        stage::{Inputs, Output},
        storage::{self, Pools},
        tls::{self, Certificates},
        workload::{InForce, Workload},
    },
    problem::{Reason, some_of},
    record::Record,
};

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
    let is_settled = environment.variables.is_some() && found.is_ok();
    let certificate_problem = found.as_ref().err().filter(|it| it.reason == Reason::CertificateInvalid).cloned();
    let decision = match (&running, out.or_report(found).flatten()) {
        (None, Some(first)) if certificates.problems.is_empty() => Ok((first, Rollout::Allowed)),
        (None, _) => Err(Rollout::Allowed),
        // Waiting for a pool that is about to be ready spares the servers a second restart.
        (_, Some(_)) if is_pool_close && !inputs.seen.is_stopped() => Err(Rollout::Held),
        (Some(running), change) => {
            // An edit that takes failed settings back also ends what is known of them.
            if change.is_none() && is_settled {
                record.preflights.remove(SETTINGS);
            }
            decide(inputs, &mut record, running, change, &keys, out).map(|change| (change, Rollout::Held))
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

    record.previous.iter().for_each(|name| out.retain(Kind::SECRET, name));
    if let Some(workload) = &workload {
        record.requested = is_requested.then(|| workload.digest()).or(record.requested);
        workload.put_in_force(inputs, &mut record, out);
    }
    let holds_templates = workload.as_ref().is_some_and(|it| kms::key_file_changes(inputs, &record, it));
    let rollout = if holds_templates && matches!(rollout, Rollout::Allowed) { Rollout::Held } else { rollout };
    (InForce { record, workload, certificates, certificate_problem, holds_templates }, rollout)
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
    let before =
        std::mem::replace(&mut record.pools, pools.into_iter().map(|it| (it.name.clone(), it.into())).collect());
    record.drained.extend(before.into_keys().filter(|name| !settings.pools.contains(name)));
    record.draining.take_if(|name| !settings.pools.contains(name));
    record.warm = false;
    let copy = tls::next_copy(inputs, record, &settings, certificates, true);
    Workload::new(inputs, record, settings, Some(environment), joining, copy)
}
