//! What the servers run when new settings fail: those that they had, less any access that the spec has taken away.

use tenantry_api::{
    StringMap,
    names::{ROOT_PASSWORD, ROOT_USER},
};

use super::change::Change;
use crate::{
    environment::{
        is_shared,
        targets::{self, TargetId},
    },
    plan::{
        diagnosis,
        environment::{copy_name, overlay},
        stage::Inputs,
        workload::Workload,
    },
    pods,
    problem::Reason,
    record::{Inherited, Record, Settings},
};

/// Servers that run and take no writes for this long after their start are stuck.
const BOOT_SECONDS: i64 = 300;

/// Whether going from `old` to `new` ends someone's access.
pub fn takes_access_away(old: &StringMap, new: &StringMap) -> bool {
    without_lost_access(old, new) != *old
}

/// `old`, with root's new credentials and without the OpenID providers that are gone. A provider that another takes
/// the place of stays, since nobody could log in otherwise.
fn without_lost_access(old: &StringMap, new: &StringMap) -> StringMap {
    let providers = |it| Vec::from_iter(targets::of(it).into_iter().filter(TargetId::is_open_id));
    let (had, has, mut kept) = (providers(old), providers(new), old.clone());
    for gone in had.iter().filter(|id| !has.contains(id) && has.iter().all(|it| had.contains(it))) {
        gone.settings(old).into_iter().for_each(|(name, _)| drop(kept.remove(name)));
    }
    kept.extend([ROOT_USER, ROOT_PASSWORD].into_iter().filter_map(|name| Some((name.into(), new.get(name)?.clone()))));
    kept
}

/// The part of `held` that must not wait for the rest.
pub fn urgent_part(inputs: &Inputs<'_>, record: &Record, running: &Workload, held: &Change) -> Option<Change> {
    let in_force = running.environment.as_ref().filter(|it| takes_access_away(it, &held.environment))?;
    let environment = without_lost_access(in_force, &held.environment);
    Some(with_environment(inputs, record, running, environment, "the removal of access"))
}

/// Brings [`Record::previous`] up to date. If the servers fail on their new settings, this gives the change that takes
/// those back, and why they fail.
pub fn rollback(inputs: &Inputs<'_>, record: &mut Record, running: &Workload) -> Option<(Change, String)> {
    let seen = inputs.seen;
    let has_restarted = running.runs_everywhere(inputs);
    let has_booted = |pod| pods::running_for(pod, seen.now).is_some_and(|it| it > BOOT_SECONDS);
    let is_up = seen.server_pods().all(pods::is_ready) || seen.server_pods().any(has_booted);
    record.previous.take_if(|_| has_restarted && seen.is_writable() && is_up);
    let name = record.previous.as_ref()?;
    if !has_restarted || seen.is_writable() {
        return None;
    }
    // One exit may be chance.
    let crashes = |pod: &&_| !pods::is_running(pod) && pods::server(pod).is_some_and(|it| it.restart_count > 0);
    let mut causes = seen.server_pods().filter(crashes).filter_map(|pod| diagnosis::of_pod(inputs, pod));
    let is_stuck = |pod| !pods::is_ready(pod) && has_booted(pod);
    let stuck = || seen.server_pods().all(is_stuck).then(|| format!("none was ready after {BOOT_SECONDS} seconds"));
    let cause = causes.find(|it| it.reason == Reason::ServerCrashed).map(|it| it.message).or_else(stuck)?;

    let (in_force, previous) = (running.environment.as_ref()?, seen.children.secret(name)?);
    let shared = without_lost_access(&previous, in_force).into_iter().filter(|(name, _)| is_shared(name));
    let others = in_force.clone().into_iter().filter(|(name, _)| !is_shared(name));
    let environment = overlay(&running.settings.generated, &shared.chain(others).collect());
    (environment != *in_force)
        .then(|| (with_environment(inputs, record, running, environment, "the last settings that worked"), cause))
}

/// The next [`Record::previous`]. Only variables are taken back: MinIO cannot be downgraded, and a pool cannot unjoin.
pub fn previous(inputs: &Inputs<'_>, record: &Record, running: &Workload, change: &Change) -> Option<String> {
    let fixed = |it: &'_ Settings| (it.image.clone(), it.tls, Vec::from_iter(it.arguments().map(String::from)));
    let works = inputs.seen.is_writable().then(|| running.settings.environment.clone());
    record.previous.clone().or(works).filter(|_| fixed(&running.settings) == fixed(&change.settings))
}

fn with_environment(
    inputs: &Inputs<'_>,
    record: &Record,
    running: &Workload,
    environment: StringMap,
    why: &str,
) -> Change {
    let old = &running.settings;
    let settings = Settings {
        epoch: old.epoch.saturating_add(1),
        environment: copy_name(inputs, record, &environment),
        inherited: old.inherited.clone().map(|it| Inherited { keeps_sidecar: false, ..it }),
        ..old.clone()
    };
    let pools = record.pools_of(&settings).into_iter().cloned().collect();
    Change { settings, pools, environment, summary: vec![why.into()] }
}
