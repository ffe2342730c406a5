//! Turns measurements into figures for status, which change only when the difference matters. No I/O.

use std::{cmp::Reverse, collections::BTreeMap};

use jiff::{SignedDuration, Timestamp};
use tenantry_api::iam::{IamStatus, ReplicationStatus, TierStatus};
use tenantry_minio::{
    TierKind, TierUsage,
    bucket::{Backlog, ReplicationCounts, ReplicationRule, Target, Unreplicated},
};

/// A figure that is off by less than one part in this many is not worth a write of status.
const NOISE: u64 = 20;
/// A version that is younger than this does not count as backlog, unless it has failed.
const LATE: SignedDuration = SignedDuration::from_mins(1);
/// A busy bucket always has a few versions in its queue.
const LONG_QUEUE: u64 = 100;
const MAX_RULES: usize = 200;

fn keep_if_close(now: u64, before: Option<i64>) -> i64 {
    let now = i64::try_from(now).unwrap_or(i64::MAX);
    before.filter(|before| before.abs_diff(now) <= before.unsigned_abs() / NOISE).unwrap_or(now)
}

/// Builds a tier's status, and carries over the outcome of its last check.
pub fn tier(name: &str, kind: TierKind, usage: TierUsage, before: Option<&TierStatus>) -> TierStatus {
    TierStatus {
        name: name.into(),
        kind: kind.name().into(),
        bytes: keep_if_close(usage.bytes, before.map(|it| it.bytes)),
        versions: keep_if_close(usage.versions, before.map(|it| it.versions)),
        ..before.cloned().unwrap_or_default()
    }
}

/// What MinIO said of one bucket.
pub struct Measurement<'a> {
    pub bucket: &'a str,
    pub targets: Vec<Target>,
    pub counts: ReplicationCounts,
    pub backlog: Backlog,
    pub now: Timestamp,
}

impl Measurement<'_> {
    /// MinIO must scan the whole bucket to count its backlog, so it is asked only when there is a sign of one.
    pub fn may_have_backlog(&self, before: &[ReplicationStatus]) -> bool {
        self.counts.queued >= LONG_QUEUE
            || self.counts.failures.values().any(|count| *count > 0)
            || self.targets.iter().any(|target| target.online == Some(false))
            || before.iter().any(|rule| rule.backlog > 0)
    }

    pub fn rule(&self, rule: &ReplicationRule, before: Option<&ReplicationStatus>) -> ReplicationStatus {
        let is_late = |it: &&Unreplicated| it.has_failed() || self.now.duration_since(it.last_modified) > LATE;
        let is_its = |it: &&Unreplicated| it.is_owed_to(&rule.arn) && it.object.starts_with(&rule.selection.prefix);
        let counted = self.backlog.versions.iter().filter(is_its).filter(is_late).count() as u64;
        // If the scan was cut short, the queue may show versions that it did not reach.
        let queued = Some(self.counts.queued).filter(|count| self.backlog.is_partial && *count >= LONG_QUEUE);
        let failures = self.counts.failures.get(&rule.arn).copied().unwrap_or_default();
        ReplicationStatus {
            bucket: self.bucket.into(),
            id: rule.id.clone(),
            reachable: self.targets.iter().find(|target| target.arn == rule.arn).and_then(|target| target.online),
            backlog: keep_if_close(counted.max(queued.unwrap_or_default()), before.map(|it| it.backlog)),
            backlog_is_partial: self.backlog.is_partial.then_some(true),
            failures: keep_if_close(failures, before.map(|it| it.failures)),
        }
    }
}

/// Keeps as many rules as status has room for, sorted by name. Rules in trouble are the last to be left out.
pub fn worst(mut rules: Vec<ReplicationStatus>) -> Vec<ReplicationStatus> {
    rules.sort_by_key(|it| Reverse((it.reachable == Some(false), it.backlog > 0, it.failures > 0)));
    rules.truncate(MAX_RULES);
    rules.sort_by(|a, b| (&a.bucket, &a.id).cmp(&(&b.bucket, &b.id)));
    rules
}

/// Whether each tier or rule can reach its target, keyed by the name that Events use for it.
pub fn reachability(status: &IamStatus) -> BTreeMap<String, bool> {
    let tiers = status.tier_usage.iter().flatten().map(|it| (format!("Tier {}", it.name), it.reachable));
    let rules = status.replication_rules.iter().flatten();
    let rules = rules.map(|it| (format!("Replication {} (rule {})", it.bucket, it.id), it.reachable));
    tiers.chain(rules).filter_map(|(subject, reachable)| Some((subject, reachable?))).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tenantry_minio::bucket::Selection;

    use super::*;

    #[test]
    fn a_figure_moves_when_it_is_far_off_or_meets_zero() {
        let moved =
            [(1040, 1000), (1060, 1000), (0, 1), (1, 0), (0, 1000)].map(|(now, was)| keep_if_close(now, Some(was)));
        assert_eq!(moved, [1000, 1060, 0, 1, 0]);
    }

    #[test]
    fn a_backlog_is_what_is_late_for_this_rule() {
        let versions = [
            ("a/failed", "arn", "FAILED", "00:10:00"),
            ("a/late", "arn", "PENDING", "00:08:00"),
            ("a/on-its-way", "arn", "PENDING", "00:09:30"),
            ("a/elsewhere", "other", "FAILED", "00:00:00"),
            ("b/other-rule", "arn", "FAILED", "00:00:00"),
        ];
        let versions = versions.map(|(object, arn, status, time)| {
            let at = format!("2026-01-01T{time}Z");
            serde_json::from_value(
                json!({"object": object, "targets": {arn: {}}, "rStatus": status, "lastModified": at}),
            )
        });
        let mut measurement = Measurement {
            bucket: "logs",
            targets: Vec::new(),
            counts: ReplicationCounts { queued: 500, ..Default::default() },
            backlog: Backlog { versions: versions.map(Result::unwrap).into(), is_partial: false },
            now: "2026-01-01T00:10:00Z".parse().unwrap(),
        };
        let selection = Selection { prefix: "a/".into(), ..Selection::default() };
        let rule = ReplicationRule { arn: "arn".into(), selection, ..ReplicationRule::default() };
        assert_eq!(measurement.rule(&rule, None).backlog, 2);
        measurement.backlog.is_partial = true;
        assert_eq!(measurement.rule(&rule, None).backlog, 500);
    }

    #[test]
    fn a_rule_in_trouble_is_never_left_out() {
        let rule = |n: i64| ReplicationStatus { id: format!("{n:03}"), backlog: n / 999, ..Default::default() };
        let kept = worst((0..1000).map(rule).collect());
        assert_eq!((kept.len(), kept.last()), (MAX_RULES, Some(&rule(999))));
    }
}
