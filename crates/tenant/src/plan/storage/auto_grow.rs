//! Grows a pool's volumes before they fill, and says how long they last where it cannot.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use tenantry_api::{AutoGrow, Pool, non_empty, quantity};

use super::claims::{capacity, request};
use crate::{
    claims::is_deleted,
    kinds::Kind,
    layout,
    plan::{
        stage::{Action, Inputs, Output, Target},
        workload::InForce,
    },
    pods,
    problem::{Problem, Reason},
    record::Sample,
};

const MIB: u64 = 1 << 20;
const DAY_SECONDS: i64 = 86_400;
/// A rate is taken from no less time than this.
const LEAST_SECONDS: i64 = 600;
const MOST_DAYS: i32 = 9999;

#[derive(Default)]
pub struct Space {
    /// The next [`crate::record::Record::usage`].
    pub usage: BTreeMap<String, Vec<Sample>>,
    /// By pool: the size of its volumes, and the days until a drive is full.
    pub pools: BTreeMap<String, (String, Option<i32>)>,
}

/// A pool's fullest drive, in bytes.
#[derive(Clone, Copy)]
struct Drive {
    used: u64,
    total: u64,
}

enum Step {
    Percent(u64),
    Bytes(u64),
}

struct Rule {
    threshold: u64,
    step: Step,
    max: u64,
}

pub fn auto_grow(inputs: &Inputs<'_>, InForce { record, .. }: &InForce, out: &mut Output) -> Space {
    let mut space = Space::default();
    for (pool, options) in record.pools.values().filter_map(|pool| Some((pool, pool.auto_grow.as_ref()?))) {
        let samples = space.usage.entry(pool.name.clone()).or_default();
        samples.extend(record.usage.get(&pool.name).into_iter().flatten());
        let Some(rule) = out.or_report(Rule::of(pool, options)) else { continue };
        let Some(drive) = fullest(inputs, pool) else { continue };
        let days_left = note_usage(samples, drive, inputs.seen.now);
        let Some(size) = inputs.claims_of(pool).into_iter().map(request).max() else { continue };
        space.pools.insert(pool.name.clone(), (text(size), days_left));
        if !pool.decommissions() {
            grow(inputs, pool, &rule, size, drive, days_left, out);
        }
    }
    space
}

fn grow(inputs: &Inputs<'_>, pool: &Pool, rule: &Rule, size: u64, drive: Drive, days: Option<i32>, out: &mut Output) {
    let mut claims = inputs.claims_of(pool);
    claims.retain(|claim| !is_deleted(claim) && capacity(claim).is_some());
    let percent = drive.used.saturating_mul(100).checked_div(drive.total).unwrap_or_default();
    let left = days.map(|days| format!(", with about {days} days left")).unwrap_or_default();
    let state = format!("pool {}: a drive is {percent}% full{left}", pool.name);

    // An erasure set holds only as much as its smallest drive, so a claim that is behind the others catches up first.
    let mut next = size.min(rule.max);
    if percent >= rule.threshold && claims.iter().all(|claim| request(claim) >= next) {
        let held = claims.iter().filter_map(|claim| capacity(claim)).min().unwrap_or_default();
        // A file system that has yet to follow its volume would have the same use counted twice.
        let is_resizing = held < size || drive.total < held / 100 * 85;
        let obstacle = match () {
            () if is_resizing => Some(format!("its volumes have yet to reach {}; if this lasts, read their claims' Events", text(size))),
            () if drive.total > held.saturating_mul(2) => {
                Some("its volumes share a larger file system, so growing them gains nothing; free space there, or add a pool".into())
            }
            () if held >= rule.max => Some(format!("its volumes are at autoGrow.max, {}; raise that, or add a pool", text(rule.max))),
            () => None,
        };
        if let Some(obstacle) = obstacle {
            return out.report(Reason::VolumesFilling.because(format!("{state}, and {obstacle}")));
        }
        next = rule.after(held);
    }
    for claim in claims.into_iter().filter(|claim| request(claim) < next && capacity(claim) < Some(next)) {
        let target = Target::new(Kind::CLAIM, &claim.metadata);
        let message = format!("Growing claim {} to {} by autoGrow", target.name, text(next));
        out.step(
            Action::AutoGrowClaim { target, size: text(next), state: state.clone() }
                .with_event("VolumeGrowing", message),
        );
    }
}

impl Rule {
    fn of(pool: &Pool, options: &AutoGrow) -> Result<Self, Problem> {
        let invalid = |problem: &str| Reason::InvalidSpec.because(format!("pool {}: autoGrow.{problem}", pool.name));
        let step = non_empty(&options.step).unwrap_or("25%");
        let step = match step.strip_suffix('%') {
            Some(share) => share.parse().ok().filter(|it| (1..=1000).contains(it)).map(Step::Percent),
            None => quantity::bytes(&Quantity(step.into())).filter(|it| *it >= MIB).map(Step::Bytes),
        };
        let threshold = u64::try_from(options.threshold.unwrap_or(80)).ok().filter(|it| (1..100).contains(it));
        Ok(Self {
            threshold: threshold.ok_or_else(|| invalid("threshold: write a number from 1 to 99"))?,
            step: step
                .ok_or_else(|| invalid("step: write a size of 1Mi or more, such as 100Gi, or a share such as 25%"))?,
            max: quantity::bytes(&options.max)
                .filter(|it| *it > 0)
                .ok_or_else(|| invalid("max: write a size such as 2Ti"))?,
        })
    }

    fn after(&self, size: u64) -> u64 {
        let step = match self.step {
            Step::Percent(share) => (size / 100).saturating_mul(share),
            Step::Bytes(bytes) => bytes,
        };
        // Cloud disks come in whole gibibytes.
        let unit = if size >= 1024 * MIB { 1024 * MIB } else { MIB };
        size.saturating_add(step.max(1)).checked_next_multiple_of(unit).unwrap_or(u64::MAX).min(self.max)
    }
}

fn fullest(inputs: &Inputs<'_>, pool: &Pool) -> Option<Drive> {
    let servers = &inputs.seen.servers.cluster.as_ref()?.info.servers;
    // A lone server goes by its address.
    let is_own =
        |it: &&_| servers.len() == 1 || layout::pods(inputs.names, pool).any(|name| name == pods::of_server(it));
    let drives = servers.iter().filter(is_own).flat_map(|server| &server.drives).filter(|it| it.total_space > 0);
    let drives = drives.map(|it| Drive { used: it.used_space, total: it.total_space });
    drives.max_by_key(|it| u128::from(it.used) * 10_000 / u128::from(it.total))
}

/// Keeps a sample a day, for the last two days, and returns the days that are left at the rate since the older one.
fn note_usage(samples: &mut Vec<Sample>, Drive { used, total }: Drive, now: Timestamp) -> Option<i32> {
    let age = |sample: &Sample| now.duration_since(sample.at).as_secs();
    if samples.last().is_none_or(|last| age(last) >= DAY_SECONDS) {
        *samples = samples.last().copied().into_iter().chain([Sample { at: now, used }]).collect();
    }
    let first = samples.first().filter(|first| age(first) >= LEAST_SECONDS)?;
    let seconds = (u128::from(total.saturating_sub(used)) * u128::from(age(first).unsigned_abs()))
        .checked_div(used.saturating_sub(first.used).into())?;
    Some(i32::try_from(seconds / u128::from(DAY_SECONDS.unsigned_abs())).unwrap_or(MOST_DAYS).min(MOST_DAYS))
}

fn text(bytes: u64) -> String {
    let mut units = [(40, "Ti"), (30, "Gi"), (20, "Mi")].into_iter();
    let (shift, unit) = units.find(|(shift, _)| bytes.trailing_zeros() >= *shift).unwrap_or((0, ""));
    format!("{}{unit}", bytes >> shift)
}
