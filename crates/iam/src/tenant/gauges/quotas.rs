//! Warnings about the buckets that have reached their quotas.

use tenantry_api::{
    TenantSpec,
    iam::{IamStatus, ItemNote},
};
use tenantry_minio::{Client, Error};
use tenantry_runtime::Severity;

use crate::{Event, Kind, Reason, buckets, claims::over_quota, concurrent::each, report::MAX_NOTES};

/// The rest of `warnings` is kept for other causes, however many teams fill their buckets.
const MAX_BUCKETS: usize = 20;

/// Checks the quotas that the Tenant declares, and then those of claims. With none, it makes no call.
pub async fn measure(spec: &TenantSpec, claimed: &[(String, u64)], client: &Client) -> Result<Vec<ItemNote>, Error> {
    let declared = spec.buckets.iter().filter_map(|it| Some((&it.name, buckets::quota(it.quota.as_ref()?).ok()?)));
    let mut quotas = Vec::from_iter(declared.chain(claimed.iter().map(|(bucket, quota)| (bucket, *quota))));
    quotas.retain(|(_, quota)| *quota > 0);
    if quotas.is_empty() {
        return Ok(Vec::new());
    }
    let usage = client.bucket_usage().await?;
    let mut full = Vec::new();
    for (bucket, quota) in quotas {
        let used = usage.get(bucket).copied().unwrap_or_default();
        if used.exceeds(quota) && full.len() < MAX_BUCKETS && !full.contains(&(bucket, used)) {
            full.push((bucket, used));
        }
    }
    // The quota of an entry that is pending may not be in force, and the last scan may show a bucket that is gone.
    let in_force = each(&full, async |(bucket, _)| match client.bucket_quota(bucket).await {
        Err(error) if error.code() == Some("NoSuchBucket") => Ok(0),
        answer => answer,
    });
    let in_force = in_force.await?;
    let confirmed = full.into_iter().zip(in_force).filter(|((_, used), quota)| used.exceeds(*quota));
    Ok(confirmed.map(|((bucket, _), quota)| note(bucket, quota)).collect())
}

fn note(bucket: &str, quota: u64) -> ItemNote {
    let problem = over_quota(quota);
    let (kind, reason) = (Kind::Bucket.to_string(), problem.reason.to_string());
    ItemNote { kind, name: bucket.into(), reason, message: problem.message }
}

fn exceeded(status: &IamStatus) -> impl Iterator<Item = &ItemNote> {
    status.warnings.iter().flatten().filter(|it| it.reason == Reason::QuotaExceeded.to_string())
}

/// The warnings about quotas as they were last `measured`, and then those that a pass has about its `items`.
pub fn merge(measured: &IamStatus, items: &IamStatus) -> Option<Vec<ItemNote>> {
    let all = exceeded(measured).chain(items.warnings.iter().flatten());
    Some(Vec::from_iter(all.take(MAX_NOTES).cloned())).filter(|all| !all.is_empty())
}

pub fn events(before: &IamStatus, now: &IamStatus) -> Vec<Event> {
    let new = exceeded(now).filter(|it| exceeded(before).all(|earlier| earlier.name != it.name));
    let message = |it: &ItemNote| format!("Bucket {}: {}", it.name, it.message);
    new.map(|it| Event { severity: Severity::Warning, reason: "QuotaExceeded", message: message(it) }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(warnings: Vec<ItemNote>) -> IamStatus {
        IamStatus { warnings: Some(warnings), ..IamStatus::default() }
    }

    fn expired(name: &str) -> ItemNote {
        ItemNote { name: name.into(), reason: "Expired".into(), ..ItemNote::default() }
    }

    #[test]
    fn a_pass_that_measures_nothing_keeps_only_the_warnings_about_quotas() {
        let (stored, items) = (with(vec![note("logs", 1), expired("old")]), with(vec![expired("new")]));
        let merged = merge(&stored, &items);
        assert_eq!(merged, Some(vec![note("logs", 1), expired("new")]));
        assert_eq!(merge(&with(merged.clone().unwrap()), &items), merged);
        assert_eq!(merge(&items, &IamStatus::default()), None);
        assert_eq!(merge(&stored, &with(vec![expired("a"); MAX_NOTES])).unwrap().len(), MAX_NOTES);
    }

    #[test]
    fn only_a_bucket_that_has_just_reached_its_quota_gets_an_event() {
        let events = events(&with(vec![note("a", 1)]), &with(vec![note("a", 2), note("b", 1), expired("c")]));
        assert!(matches!(&events[..], [only] if only.message.starts_with("Bucket b: ")), "{events:?}");
    }
}
