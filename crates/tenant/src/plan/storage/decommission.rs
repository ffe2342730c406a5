//! Draining pools. A pool's servers are stopped only if MinIO reports in this very pass that it is drained.

use std::time::Duration;

use tenantry_api::Pool;
use tenantry_minio::{DrainState, PoolDrain};

use crate::{
    plan::{
        restarts::PEERS_FIND_EACH_OTHER,
        stage::{Action, Inputs, Output},
        workload::InForce,
    },
    pods,
    problem::{Problem, Reason},
    record::Record,
};

/// Longer than the three minutes that a restarted server waits before it resumes a drain.
const MOVES_WITHIN: Duration = Duration::from_mins(5);

/// What MinIO reports of a pool, which it knows by its server argument. `None` while a server runs other settings.
pub fn drain_of<'a>(inputs: &Inputs<'a>, record: &Record, pool: &str) -> Option<&'a PoolDrain> {
    let settings = record.settings.as_ref()?;
    let mut serving = inputs.seen.server_pods().filter(|pod| settings.pools.iter().any(|it| it == pods::pool(pod)));
    if serving.any(|pod| !pods::has_epoch(pod, settings.epoch)) {
        return None;
    }
    let (_, argument) = settings.pools.iter().zip(settings.arguments()).find(|(name, _)| *name == pool)?;
    inputs.seen.servers.drains.as_ref()?.iter().find(|drain| drain.argument == argument)
}

pub fn is_drained(inputs: &Inputs<'_>, record: &Record, pool: &str) -> bool {
    drain_of(inputs, record, pool).is_some_and(|drain| drain.state == DrainState::Complete)
}

/// The time left until a drain runs again, if an upload may have outlasted it.
fn repeats_in(inputs: &Inputs<'_>, drain: &PoolDrain) -> Option<Duration> {
    inputs.seen.servers.drains_to_repeat.get(&drain.argument).copied()
}

/// Whether the spec wants the pool gone, and it holds nothing.
pub fn may_leave(inputs: &Inputs<'_>, record: &Record, pool: &Pool) -> bool {
    let is_empty = |drain: &PoolDrain| drain.state == DrainState::Complete && repeats_in(inputs, drain).is_none();
    pool.decommissions() && drain_of(inputs, record, &pool.name).is_some_and(is_empty)
}

/// Starts and cancels drains, one at a time. It returns the next [`Record::draining`].
pub fn drain_pools(
    inputs: &Inputs<'_>,
    InForce { record, workload, .. }: &InForce,
    out: &mut Output,
) -> Option<String> {
    let mut draining = record.draining.clone();
    let Some(workload) = workload else { return draining };
    let state = |pool: &Pool| drain_of(inputs, record, &pool.name).map(|drain| drain.state);
    let mut may_start = workload.serving().all(|it| state(&it.pool) != Some(DrainState::Draining))
        && workload.serving().any(|it| !it.pool.decommissions() && state(&it.pool) != Some(DrainState::Complete))
        // Objects should move only once, so a new pool joins first.
        && workload.pools.iter().all(|it| !it.joining);
    for pool in workload.serving().map(|it| &it.pool) {
        let name = &pool.name;
        let is_ours = draining.as_ref() == Some(name);
        let drain = drain_of(inputs, record, name).map(|drain| (drain.state, drain));
        match (pool.decommissions(), drain) {
            (true, Some((_, drain))) if let Some(left) = repeats_in(inputs, drain) => {
                out.report(Reason::Decommissioning.because(format!(
                    "uploads that were under way may have reached pool {name} after its drain, so it is drained again; \
                     that waits up to a minute, and until every drive is online, no pool is joining and no other drain runs"
                )));
                let event = ("DecommissionRepeated", format!("Draining pool {name} again, for late uploads"));
                if !left.is_zero() {
                    out.revisit_at(inputs.after(left));
                } else if may_start && start(inputs, drain, event, out) {
                    draining = Some(name.clone());
                }
                may_start = false;
            }
            (false, Some((DrainState::Draining, drain))) if is_ours => {
                let cancel = Action::CancelDrain(drain.argument.clone());
                out.step(cancel.with_event("DecommissionCanceled", format!("Stopped draining pool {name}")));
                out.report(Reason::Decommissioning.because(format!("cancelling the drain of pool {name}")));
            }
            (false, Some((state, _))) => {
                draining.take_if(|_| is_ours);
                report_closed_pool(inputs, name, state, out);
            }
            (false, None) | (true, Some((DrainState::Complete, _))) => {}
            (true, Some((DrainState::Draining, _))) => {
                draining = Some(name.clone());
                out.report(progress(inputs, pool));
            }
            (true, Some((DrainState::Failed, drain))) if is_ours => {
                may_start = false;
                out.report(Reason::DecommissionFailed.because(format!(
                    "MinIO could not drain pool {name} ({} objects failed), and it keeps serving; check the other pools' \
                     free space and the servers' logs, then set decommission to false and to true again",
                    drain.objects_failed
                )));
            }
            (true, Some((_, drain)))
                if may_start && start(inputs, drain, ("DecommissionStarted", format!("Draining pool {name}")), out) =>
            {
                may_start = false;
                draining = Some(name.clone());
                out.report(Reason::Decommissioning.because(format!("starting to drain pool {name}")));
            }
            (true, _) => out.report(Reason::Decommissioning.because(format!(
                "pool {name} is drained once every drive has been online for a while, another pool can take its \
                 objects, and no other drain runs"
            ))),
        }
    }
    draining
}

/// Returns whether the drain starts now. A server that cannot yet write to every pool refuses the start, and then
/// reports a drain that never runs.
fn start(inputs: &Inputs<'_>, drain: &PoolDrain, (reason, message): (&'static str, String), out: &mut Output) -> bool {
    let starts = inputs.has_been_healthy_for(PEERS_FIND_EACH_OTHER, out);
    if starts {
        out.step(Action::StartDrain(drain.argument.clone()).with_event(reason, message));
    }
    starts
}

/// MinIO can neither start nor cancel a drain that it reports and does not run, until the pool's first server restarts.
/// A large object looks the same from outside, so the restart is left to a person.
fn progress(inputs: &Inputs<'_>, pool: &Pool) -> Problem {
    let name = &pool.name;
    if inputs.seen.servers.drain_idle_for < MOVES_WITHIN {
        return Reason::Decommissioning.because(format!("MinIO is draining pool {name}; status.pools shows how far"));
    }
    Reason::DecommissionFailed.because(format!(
        "MinIO says that it is draining pool {name}, but has moved no object in {} minutes; unless the objects are \
         very large, delete pod {}-0, and the drain starts again",
        MOVES_WITHIN.as_secs() / 60,
        pool.stateful_set(inputs.names)
    ))
}

/// MinIO gives no new object to a pool that it has once begun to drain.
fn report_closed_pool(inputs: &Inputs<'_>, name: &str, state: DrainState, out: &mut Output) {
    match state {
        _ if inputs.listed_pool(name).is_none() => {}
        DrainState::Complete => out.report(Reason::PoolDrained.because(format!(
            "pool {name} is drained and takes no objects, which cannot be undone; set its decommission to true, or \
                 remove its entry"
        ))),
        DrainState::Canceled | DrainState::Failed => out.report(Reason::PoolSuspended.because(format!(
            "pool {name} was partly drained, so it serves the objects that it has and takes no new ones; set its \
                 decommission to true to finish"
        ))),
        _ => {}
    }
}
