//! Decides when a pass checks every item, when it checks only changed ones, and when it retries. No I/O.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use tenantry_runtime::{RETRY, backoff};

use crate::{Depth, Kind, Report};

#[derive(Default)]
pub struct Schedule {
    /// When the last sweep began and which generation it saw, unless a pass was interrupted since.
    swept: Option<(Instant, Option<i64>)>,
    pending: BTreeSet<(Kind, String)>,
    /// Passes in a row that left something to try again.
    retries: u32,
}

impl Schedule {
    /// An edit of the Tenant gets a sweep, since its condition vouches for every item at that generation.
    pub fn depth(&self, generation: Option<i64>, interval: Duration, now: Instant) -> Depth<'_> {
        match self.swept {
            Some((began, seen)) if seen == generation && now.duration_since(began) < interval => {
                Depth::Changes(&self.pending)
            }
            _ => Depth::Sweep,
        }
    }

    /// Notes a finished pass, and says how long to wait for the next.
    pub fn finished(
        &mut self,
        report: &Report,
        generation: Option<i64>,
        interval: Duration,
        began: Instant,
    ) -> Duration {
        if matches!(self.depth(generation, interval, began), Depth::Sweep) {
            self.swept = Some((began, generation));
        }
        self.pending = report.pending().map(|(item, _)| (item.kind, item.label.clone())).collect();
        // A sweep that takes longer than the interval still leaves the servers some rest.
        let elapsed = self.swept.map_or(interval, |(began, _)| began.elapsed());
        let next_sweep = interval.saturating_sub(elapsed).max(began.elapsed().min(interval) / 2);
        let until = |at: &Timestamp| at.duration_since(Timestamp::now()).try_into().unwrap_or(Duration::ZERO);
        let next_sweep = report
            .deletions
            .iter()
            .map(|(at, _)| at)
            .chain(&report.next_key_change)
            .map(until)
            .fold(next_sweep, Duration::min);
        self.retries = if report.is_worth_retrying() { self.retries.saturating_add(1) } else { 0 };
        match self.retries {
            0 if report.pending().any(|(_, problem)| problem.reason.is_remote()) => next_sweep.min(*RETRY.end()),
            0 => next_sweep,
            retries => backoff(RETRY, retries).min(next_sweep),
        }
    }

    pub fn interrupted(&mut self) {
        self.swept = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Reason, report::Outcome};

    const MINUTE: Duration = Duration::from_secs(60);

    #[test]
    fn frequent_wakes_neither_sweep_nor_put_the_sweep_off() {
        let (mut schedule, start) = (Schedule::default(), Instant::now());
        let sweeps =
            |schedule: &Schedule, generation, at| matches!(schedule.depth(generation, MINUTE, at), Depth::Sweep);
        assert!(sweeps(&schedule, Some(1), start));
        for second in [0, 59] {
            schedule.finished(&Report::default(), Some(1), MINUTE, start + Duration::from_secs(second));
            assert!(!sweeps(&schedule, Some(1), start + Duration::from_secs(second)));
        }
        assert!(sweeps(&schedule, Some(1), start + MINUTE) && sweeps(&schedule, Some(2), start));
        schedule.interrupted();
        assert!(sweeps(&schedule, Some(1), start));
    }

    #[test]
    fn only_what_may_pass_by_itself_is_retried_early() {
        let waits = |reason: Reason| {
            let outcomes = vec![Outcome::undeclared(Kind::User, String::new(), reason.because(""))];
            let (mut schedule, report) = (Schedule::default(), Report { outcomes, ..Report::default() });
            [(); 2].map(|()| schedule.finished(&report, None, MINUTE, Instant::now()))
        };
        assert_eq!(waits(Reason::ServerError), [250, 500].map(Duration::from_millis));
        assert_eq!(waits(Reason::TargetUnreachable), [*RETRY.end(); 2]);
        assert!(waits(Reason::SecretNotFound).iter().all(|wait| *wait > *RETRY.end()));
    }
}
