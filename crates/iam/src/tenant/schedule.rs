//! Decides when a pass checks every item, when it checks only changed ones, and when it retries. No I/O.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use tenantry_api::TenantSpec;
use tenantry_runtime::{RETRY, backoff, digest};

use crate::{Depth, Kind, Report};

#[derive(Default)]
pub struct Schedule {
    /// When the last sweep began, and the [`Shared`] of the last pass, unless a pass was interrupted since.
    swept: Option<(Instant, Shared)>,
    pending: BTreeSet<(Kind, String)>,
    /// Passes in a row that left something to try again.
    retries: u32,
}

/// The parts of a spec that can affect an entry which is not edited itself. A user or a bucket affects no other entry,
/// and neither does a new policy or group, but for entries that are pending.
#[derive(Clone, Default)]
pub struct Shared(BTreeSet<String>, String);

impl Shared {
    pub fn of(spec: &TenantSpec) -> Self {
        let entries = spec.policies.iter().map(digest).chain(spec.groups.iter().map(digest));
        // Undeclared keys are looked for only in a sweep.
        let pruning = Vec::from_iter(spec.users.iter().filter(|user| user.prune_access_keys == Some(true)));
        let rest = (&spec.iam, &spec.ldap_bindings, &spec.tiers, &spec.self_service, pruning);
        Self(entries.collect(), digest(&rest))
    }

    fn is_kept_by(&self, later: &Self) -> bool {
        self.1 == later.1 && self.0.is_subset(&later.0)
    }
}

impl Schedule {
    /// An edit gets a sweep only if it changes what entries share.
    pub fn depth(&self, shared: &Shared, interval: Duration, now: Instant) -> Depth<'_> {
        match &self.swept {
            Some((began, seen)) if seen.is_kept_by(shared) && now.duration_since(*began) < interval => {
                Depth::Changes(&self.pending)
            }
            Some(_) => Depth::Sweep,
            None => Depth::Resume,
        }
    }

    /// Notes a finished pass, and says how long to wait for the next.
    pub fn finished(&mut self, report: &Report, shared: Shared, interval: Duration, began: Instant) -> Duration {
        let is_sweep = self.depth(&shared, interval, began).is_sweep();
        let swept_at = self.swept.take().filter(|_| !is_sweep).map_or(began, |(at, _)| at);
        self.swept = Some((swept_at, shared));
        self.pending = report.pending().map(|(item, _)| (item.kind, item.label.clone())).collect();
        // A sweep that takes longer than the interval still leaves the servers some rest.
        let elapsed = swept_at.elapsed();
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
        let sweeps = |schedule: &Schedule, at| schedule.depth(&Shared::default(), MINUTE, at).is_sweep();
        assert!(sweeps(&schedule, start));
        for second in [0, 59] {
            schedule.finished(&Report::default(), Shared::default(), MINUTE, start + Duration::from_secs(second));
            assert!(!sweeps(&schedule, start + Duration::from_secs(second)));
        }
        assert!(sweeps(&schedule, start + MINUTE));
        schedule.interrupted();
        assert!(sweeps(&schedule, start));
    }

    #[test]
    fn only_the_first_pass_and_one_after_an_interruption_take_every_entry_as_edited() {
        let (mut schedule, start) = (Schedule::default(), Instant::now());
        let resumes = |it: &Schedule| matches!(it.depth(&Shared::default(), MINUTE, start + MINUTE), Depth::Resume);
        assert!(resumes(&schedule));
        schedule.finished(&Report::default(), Shared::default(), MINUTE, start);
        assert!(!resumes(&schedule));
        schedule.interrupted();
        assert!(resumes(&schedule));
    }

    #[test]
    fn an_edit_gets_a_sweep_only_if_it_can_affect_other_entries() {
        let shared = |yaml: &str| Shared::of(&serde_saphyr::from_str(yaml).unwrap());
        let (mut schedule, start) = (Schedule::default(), Instant::now());
        schedule.finished(&Report::default(), shared("{policies: [{name: p}], users: [{name: a}]}"), MINUTE, start);
        for (edit, expected) in [
            ("{policies: [{name: p}, {name: q}], users: [{name: b, policies: [q]}], buckets: [{name: b}]}", false),
            ("{users: [{name: a}]}", true),
            ("{policies: [{name: p, buckets: []}], users: [{name: a}]}", true),
            ("{policies: [{name: p}], users: [{name: a, pruneAccessKeys: true}]}", true),
        ] {
            assert_eq!(matches!(schedule.depth(&shared(edit), MINUTE, start), Depth::Sweep), expected, "{edit}");
        }
    }

    #[test]
    fn only_what_may_pass_by_itself_is_retried_early() {
        let waits = |reason: Reason| {
            let outcomes = vec![Outcome::undeclared(Kind::User, String::new(), reason.because(""))];
            let (mut schedule, report) = (Schedule::default(), Report { outcomes, ..Report::default() });
            [(); 2].map(|()| schedule.finished(&report, Shared::default(), MINUTE, Instant::now()))
        };
        assert_eq!(waits(Reason::ServerError), [250, 500].map(Duration::from_millis));
        assert_eq!(waits(Reason::TargetUnreachable), [*RETRY.end(); 2]);
        assert!(waits(Reason::SecretNotFound).iter().all(|wait| *wait > *RETRY.end()));
    }
}
