//! A bucket in MinIO, as an entry of a Tenant. A setting that the entry cannot state is omitted, and so left alone.

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use tenantry_api::iam;
use tenantry_minio::{
    Client, Error,
    bucket::{Encryption, LifecycleRule, Notification, Period, Retention, RetentionMode, Versioning},
};

use crate::policy::{Document, Scope};

/// The entry, and the names of the settings that it leaves out.
pub async fn describe(client: &Client, name: &str) -> Result<(iam::Bucket, Vec<&'static str>), Error> {
    let mut entry = iam::Bucket { name: name.into(), ..iam::Bucket::default() };
    let mut omitted = Vec::new();

    let lock = client.bucket_object_lock(name).await?;
    entry.object_lock = lock.enabled.then_some(true);
    entry.retention = lock.retention.and_then(retention);
    omitted.extend((lock.retention.is_some() && entry.retention.is_none()).then_some("retention"));
    match client.bucket_versioning(name).await? {
        Versioning::Off => {}
        Versioning::Enabled => entry.versioning = Some(iam::Versioning::Enabled),
        Versioning::Suspended => entry.versioning = Some(iam::Versioning::Suspended),
        Versioning::Partial => omitted.push("versioning"),
    }
    entry.quota = Some(client.bucket_quota(name).await?).filter(|bytes| *bytes > 0).map(size);
    match client.bucket_lifecycle(name).await?.into_iter().map(rule).collect::<Option<Vec<_>>>() {
        Some(rules) => entry.lifecycle = Some(rules).filter(|rules| !rules.is_empty()),
        None => omitted.push("lifecycle"),
    }
    entry.tags = Some(client.bucket_tags(name).await?).filter(|tags| !tags.is_empty());
    entry.encryption = encryption(client.bucket_encryption(name).await?);
    let notifications: Vec<_> = client.bucket_notifications(name).await?.into_iter().map(notification).collect();
    entry.notifications = Some(notifications).filter(|all| !all.is_empty());
    match client.bucket_policy(name).await? {
        None => {}
        Some(stored) if Document::download(name).matches(&stored, Scope::Bucket(name)) => {
            entry.anonymous = Some(iam::Anonymous::Download);
        }
        Some(stored) if Document::parse(&stored, Scope::Bucket(name)).is_ok() => {
            entry.policy = Some(iam::PolicyDocument(stored));
        }
        Some(_) => omitted.push("policy"),
    }
    Ok((entry, omitted))
}

/// In the largest unit that is exact.
fn size(bytes: u64) -> Quantity {
    let units = [(50, "Pi"), (40, "Ti"), (30, "Gi"), (20, "Mi"), (10, "Ki")];
    let (bits, unit) = units.into_iter().find(|(bits, _)| bytes.trailing_zeros() >= *bits).unwrap_or((0, ""));
    Quantity(format!("{}{unit}", bytes >> bits))
}

fn retention(Retention { mode, period }: Retention) -> Option<iam::Retention> {
    let Period::Days(days) = period else { return None };
    let mode = match mode {
        RetentionMode::Governance => iam::RetentionMode::Governance,
        RetentionMode::Compliance => iam::RetentionMode::Compliance,
    };
    Some(iam::Retention { mode: Some(mode), days: Some(days.try_into().ok()?) })
}

fn text(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}

fn rule(rule: LifecycleRule) -> Option<iam::LifecycleRule> {
    let days = |count: Option<u32>| count.map(i32::try_from).transpose().ok();
    let transition = match rule.transition {
        Some((count, tier)) => Some(iam::Transition { days: count.try_into().ok()?, tier }),
        None => None,
    };
    let entry = iam::LifecycleRule {
        id: Some(text(rule.id)?),
        prefix: text(rule.prefix),
        tags: Some(rule.tags).filter(|tags| !tags.is_empty()),
        expire_days: days(rule.expire_days)?,
        noncurrent_expire_days: days(rule.noncurrent_expire_days)?,
        expire_delete_markers: rule.expire_delete_markers.then_some(true),
        transition,
    };
    (!rule.foreign).then_some(entry)
}

fn encryption(encryption: Encryption) -> Option<iam::Encryption> {
    let (algorithm, key_id) = match encryption {
        Encryption::None => return None,
        Encryption::Aes256 => (iam::EncryptionAlgorithm::Aes256, None),
        Encryption::Kms { key } => (iam::EncryptionAlgorithm::Kms, Some(key)),
    };
    Some(iam::Encryption { algorithm: Some(algorithm), key_id })
}

fn notification(Notification { arn, events, prefix, suffix }: Notification) -> iam::Notification {
    iam::Notification { arn, events: events.into_iter().collect(), prefix: text(prefix), suffix: text(suffix) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quota_is_never_rounded() {
        assert_eq!([5 << 30, 1536 << 20, 1000].map(|bytes| size(bytes).0), ["5Gi", "1536Mi", "1000"]);
    }

    #[test]
    fn what_an_entry_would_state_differently_is_left_out() {
        let plain = LifecycleRule { id: "a".into(), expire_days: Some(1), ..LifecycleRule::default() };
        assert!(rule(plain.clone()).is_some());
        assert_eq!(rule(LifecycleRule { foreign: true, ..plain }), None);
        assert_eq!(retention(Retention { mode: RetentionMode::Compliance, period: Period::Years(1) }), None);
    }
}
