//! What MinIO's reports of a drain show over time.
//!
//! An upload chooses its pool when it begins. If it ends after a drain has listed its bucket, the drain fails with no
//! failed object. If it ends after the drain, MinIO acknowledges an object in a pool that it reports as drained.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use tenantry_minio::{DrainState, DrainTimes, PoolDrain};

/// MinIO does not say which uploads are under way. Clients send a large object in parts, and those fail once their pool
/// is being drained, so the wait only has to cover a single request.
const UPLOADS_END_WITHIN: Duration = Duration::from_mins(1);

/// None of this is stored. After a restart of the operator, a drain is at worst repeated once more.
#[derive(Default)]
pub struct Drains {
    /// Since when a drain has handled no object, and with which server processes.
    idle: Option<(Instant, Option<String>)>,
    /// By server argument.
    suspended: BTreeMap<String, Suspended>,
}

/// A pool that takes no new uploads, which holds from the start of its first drain on.
struct Suspended {
    /// By MinIO's clock. The true time may be earlier.
    since: Timestamp,
    first_seen: Instant,
    /// The end of the first drain that failed with no failed object.
    first_failure: Option<Timestamp>,
}

impl Drains {
    /// How long the same server processes have reported a drain that has yet to handle its first object.
    pub fn idle_for(&mut self, pools: &[(PoolDrain, DrainTimes)], processes: Option<String>, now: Instant) -> Duration {
        let is_idle = |(it, _): &(PoolDrain, _)| {
            it.state == DrainState::Draining && it.objects_moved == 0 && it.objects_failed == 0
        };
        let known = self.idle.take().filter(|(_, by)| *by == processes);
        self.idle = pools.iter().any(is_idle).then(|| known.unwrap_or((now, processes)));
        self.idle.as_ref().map_or(Duration::ZERO, |(since, _)| now.duration_since(*since))
    }

    /// By server argument: the drains that an upload may have outlasted, and the time left until they may run again.
    pub fn due_again(&mut self, pools: &[(PoolDrain, DrainTimes)], now: Instant) -> BTreeMap<String, Duration> {
        let (mut known, mut due) = (std::mem::take(&mut self.suspended), BTreeMap::new());
        for (drain, times) in pools.iter().filter(|(drain, _)| drain.state != DrainState::NotStarted) {
            let since = times.started.unwrap_or(times.updated);
            let mut pool =
                known.remove(&drain.argument).unwrap_or(Suspended { since, first_seen: now, first_failure: None });
            let is_due = match drain.state {
                DrainState::Complete => {
                    times.updated.duration_since(pool.since).as_secs_f64() < UPLOADS_END_WITHIN.as_secs_f64()
                }
                DrainState::Failed if drain.objects_failed == 0 => {
                    *pool.first_failure.get_or_insert(times.updated) == times.updated
                }
                _ => false,
            };
            if is_due {
                let left = UPLOADS_END_WITHIN.saturating_sub(now.duration_since(pool.first_seen));
                due.insert(drain.argument.clone(), left);
            }
            self.suspended.insert(drain.argument.clone(), pool);
        }
        due
    }
}

#[cfg(test)]
mod tests {
    use DrainState::{Complete, Draining, Failed, NotStarted};

    use super::*;

    /// Gives the seconds left until a drain is repeated. MinIO's clock is far from the operator's.
    fn watcher() -> impl FnMut(u64, DrainState, i64, (Option<i64>, i64)) -> Option<u64> {
        let (mut drains, start) = (Drains::default(), Instant::now());
        let time = |second| Timestamp::from_second(1_000_000 + second).unwrap();
        move |second, state, objects_failed, (started, updated)| {
            let drain = PoolDrain { argument: "pool".into(), state, objects_failed, ..PoolDrain::default() };
            let times = DrainTimes { started: started.map(time), updated: time(updated) };
            drains.due_again(&[(drain, times)], start + Duration::from_secs(second)).get("pool").map(Duration::as_secs)
        }
    }

    #[test]
    fn a_drain_counts_only_if_it_ends_a_minute_after_the_first_one_began() {
        let mut left = watcher();
        assert_eq!(left(0, NotStarted, 0, (None, -500)), None);
        assert_eq!(left(10, Draining, 0, (Some(9), 9)), None);
        assert_eq!(left(20, Complete, 0, (Some(9), 12)), Some(50));
        assert_eq!(left(30, Complete, 0, (Some(25), 26)), Some(40), "someone repeated it too soon");
        assert_eq!(left(900, Complete, 0, (Some(25), 26)), Some(0), "waiting is not enough");
        assert_eq!(left(910, Complete, 0, (Some(900), 901)), None);

        assert_eq!(left(1000, NotStarted, 0, (None, 990)), None, "a new pool has the same name");
        assert_eq!(left(1010, Complete, 0, (Some(1001), 1002)), Some(60));
    }

    #[test]
    fn an_operator_that_saw_no_start_repeats_only_a_short_drain() {
        assert_eq!(watcher()(0, Complete, 0, (Some(-500), -441)), Some(60));
        assert_eq!(watcher()(0, Complete, 0, (Some(-500), -440)), None);
    }

    #[test]
    fn a_drain_that_fails_is_repeated_once_unless_an_object_failed() {
        let mut left = watcher();
        assert_eq!(left(0, Draining, 0, (Some(0), 0)), None);
        assert_eq!(left(3600, Failed, 0, (None, 3595)), Some(0));
        assert_eq!(left(3610, Failed, 0, (None, 3595)), Some(0));
        assert_eq!(left(3620, Failed, 0, (None, 3611)), None);
        assert_eq!(watcher()(0, Failed, 1, (None, 0)), None);
    }

    #[test]
    fn a_drain_is_idle_until_it_handles_an_object_or_a_server_restarts() {
        let (mut drains, start) = (Drains::default(), Instant::now());
        let mut idle = |second, state, objects_moved, processes: &str| {
            let pools = [PoolDrain::default(), PoolDrain { state, objects_moved, ..PoolDrain::default() }];
            let pools = pools.map(|drain| (drain, DrainTimes::default()));
            drains.idle_for(&pools, Some(processes.into()), start + Duration::from_secs(second)).as_secs()
        };
        assert_eq!(idle(0, NotStarted, 0, "first"), 0);
        assert_eq!(idle(10, Draining, 0, "first"), 0);
        assert_eq!(idle(30, Draining, 0, "first"), 20);
        assert_eq!(idle(40, Draining, 0, "second"), 0);
        assert_eq!(idle(50, Draining, 0, "second"), 10);
        assert_eq!(idle(60, Draining, 1, "second"), 0);
    }
}
