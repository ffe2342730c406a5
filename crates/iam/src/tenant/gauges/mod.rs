//! Measures tiers, replication and quotas for status. It changes nothing in MinIO, and a figure that cannot be had
//! keeps its last value.

mod figures;
pub mod quotas;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use jiff::Timestamp;
use tenantry_api::{
    TenantSpec,
    iam::{IamStatus, ReplicationStatus, TierStatus},
};
use tenantry_minio::{Client, Error};
use tenantry_runtime::Severity;

use crate::{
    Event, Kind, Record, concurrent::all, explain::sites::failure, tenant::declarations::sync_interval,
    validate::rule_ids,
};

/// A check writes to the tier, which may be billed, so a working tier is checked only once in this many sweeps.
const SWEEPS_PER_TIER_CHECK: u32 = 10;
/// How long MinIO may scan a bucket for its backlog.
const BACKLOG_SCAN_TIME: Duration = Duration::from_secs(3);

/// Remembers what earlier sweeps measured, only to spare the servers work.
#[derive(Default)]
pub struct Gauges {
    /// When each tier was last checked.
    checked: BTreeMap<String, Instant>,
    /// The buckets that have been scanned for a backlog. The servers' own counters miss what failed before they
    /// started.
    walked: BTreeSet<String>,
}

impl Gauges {
    /// Updates `tier_usage`, `replication_rules` and the warnings about quotas. Returns an Event for each target that
    /// went down or came back, and for each bucket that reached its quota. `claimed` has the quotas of claims' buckets.
    pub async fn read(
        &mut self,
        spec: &TenantSpec,
        record: &Record,
        claimed: &[(String, u64)],
        client: &Client,
        status: &mut IamStatus,
    ) -> Vec<Event> {
        let before = status.clone();
        let (tiers, rules) = (before.tier_usage.as_deref(), before.replication_rules.as_deref());
        match self.tiers(spec, record, client, tiers.unwrap_or_default()).await {
            Ok(tiers) => status.tier_usage = Some(tiers).filter(|it| !it.is_empty()),
            Err(error) => tracing::debug!(%error, "cannot measure the tiers"),
        }
        let rules = self.rules(spec, client, rules.unwrap_or_default()).await;
        status.replication_rules = Some(figures::worst(rules)).filter(|it| !it.is_empty());
        match quotas::measure(spec, claimed, client).await {
            Ok(exceeded) => status.warnings = Some(exceeded).filter(|it| !it.is_empty()),
            Err(error) => tracing::debug!(%error, "cannot compare usage with quotas"),
        }

        let was = figures::reachability(&before);
        let event = |(subject, reachable): (String, bool)| {
            let (severity, reason, what) = match (was.get(&subject), reachable) {
                (Some(false), true) => (Severity::Normal, "TargetReachable", "can use its target again"),
                (None | Some(true), false) => (Severity::Warning, "TargetUnreachable", "cannot use its target"),
                _ => return None,
            };
            Some(Event { severity, reason, message: format!("{subject}: MinIO {what}") })
        };
        figures::reachability(status).into_iter().filter_map(event).chain(quotas::events(&before, status)).collect()
    }

    /// Measures the managed tiers, including those that wait to be removed.
    async fn tiers(
        &mut self,
        spec: &TenantSpec,
        record: &Record,
        client: &Client,
        before: &[TierStatus],
    ) -> Result<Vec<TierStatus>, Error> {
        self.checked.retain(|name, _| record.get(Kind::Tier, name).is_some());
        if record.entries(Kind::Tier).next().is_none() {
            return Ok(Vec::new());
        }
        let (stored, usage) = (client.tiers().await?, client.tier_usage().await?);
        let managed: Vec<_> = stored.iter().filter(|(name, _)| record.get(Kind::Tier, name).is_some()).collect();
        let earlier = |name: &str| before.iter().find(|it| it.name == name);
        let pause = sync_interval(spec).saturating_mul(SWEEPS_PER_TIER_CHECK);
        let checks = all(&managed, |(name, _)| {
            let can_skip = earlier(name).is_some_and(|it| it.reachable == Some(true))
                && self.checked.get(*name).is_some_and(|at| at.elapsed() < pause);
            async move { if can_skip { None } else { Some(client.check_tier(name).await) } }
        })
        .await;

        let mut tiers = Vec::new();
        for ((name, stored), check) in managed.into_iter().zip(checks) {
            let usage = usage.get(name).copied().unwrap_or_default();
            let mut tier = figures::tier(name, stored.tier.place.kind, usage, earlier(name));
            if let Some(check) = check {
                self.checked.insert(name.clone(), Instant::now());
                let access_key = Some(stored.access_key.as_str()).filter(|key| !key.is_empty());
                let problem = check.as_ref().err().map(|error| failure(error, access_key));
                // The first message of an outage is kept, because later ones differ in the ports that they quote.
                let message =
                    problem.map(|it| it.map_or_else(|| "MinIO's check failed; see its log".into(), |it| it.message));
                tier.message = message.map(|message| tier.message.take().unwrap_or(message));
                tier.reachable = Some(check.is_ok());
            }
            tiers.push(tier);
        }
        Ok(tiers)
    }

    async fn rules(
        &mut self,
        spec: &TenantSpec,
        client: &Client,
        before: &[ReplicationStatus],
    ) -> Vec<ReplicationStatus> {
        let mut declared = BTreeMap::new();
        for bucket in &spec.buckets {
            let ids = || rule_ids(bucket.replication.as_deref().unwrap_or_default()).collect::<BTreeSet<_>>();
            declared.entry(bucket.name.as_str()).or_insert_with(ids);
        }
        let declared: Vec<_> = declared.into_iter().filter(|(_, ids)| !ids.is_empty()).collect();
        let measured = all(&declared, |(bucket, ids)| {
            let before: Vec<_> =
                before.iter().filter(|it| it.bucket == *bucket && ids.contains(&it.id)).cloned().collect();
            let is_new = !self.walked.contains(*bucket);
            async move {
                let measured = measure(client, bucket, ids, &before, is_new).await;
                measured
                    .inspect_err(|error| tracing::debug!(%error, bucket, "cannot measure replication"))
                    .map_err(|_| before)
            }
        })
        .await;
        let is_counted = |rules: &Result<Vec<_>, _>| rules.as_ref().is_ok_and(|rules| !rules.is_empty());
        let counted = declared.iter().zip(&measured).filter(|(_, rules)| is_counted(rules));
        self.walked = counted.map(|((bucket, _), _)| (*bucket).to_owned()).collect();
        measured.into_iter().flat_map(|rules| rules.unwrap_or_else(|before| before)).collect()
    }
}

async fn measure(
    client: &Client,
    bucket: &str,
    ids: &BTreeSet<String>,
    before: &[ReplicationStatus],
    is_new: bool,
) -> Result<Vec<ReplicationStatus>, Error> {
    let mut rules = client.replication_rules(bucket).await?;
    rules.retain(|rule| ids.contains(&rule.id));
    if rules.is_empty() {
        return Ok(Vec::new());
    }
    let (targets, counts) = (client.targets(bucket).await?, client.replication_counts(bucket).await?);
    let mut measurement =
        figures::Measurement { bucket, targets, counts, backlog: Default::default(), now: Timestamp::now() };
    if is_new || measurement.may_have_backlog(before) {
        measurement.backlog = client.replication_backlog(bucket, BACKLOG_SCAN_TIME).await?;
    }
    Ok(rules.iter().map(|rule| measurement.rule(rule, before.iter().find(|it| it.id == rule.id))).collect())
}
