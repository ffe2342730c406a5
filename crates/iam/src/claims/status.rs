//! The status of both kinds.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use tenantry_api::{
    conditions::READY,
    external,
    self_service::{BucketClaimStatus, BucketQuota, BucketUsage, CredentialsStatus, QUOTA_EXCEEDED, TenantRef},
};
use tenantry_minio::bucket::Usage;
use tenantry_runtime::text::clip;

use super::object::TenantKey;
use crate::{Problem, Reason, rotation::whole_seconds};

const MAX_MESSAGE_BYTES: usize = 1024;

/// The fields of a BucketClaim's status, and the one that only a BucketAccess has.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    #[serde(flatten)]
    pub fields: BucketClaimStatus,
    pub bucket_names: Option<Vec<String>>,
}

impl Status {
    pub fn ready(&self) -> Option<&Condition> {
        self.fields.conditions.iter().find(|it| it.type_ == READY)
    }

    pub fn quota_exceeded(&self) -> Option<&Condition> {
        self.fields.conditions.iter().find(|it| it.type_ == QUOTA_EXCEEDED)
    }

    pub fn is_ready(&self) -> bool {
        self.ready().is_some_and(|it| it.status == "True")
    }

    /// Whether it reports on `generation` or the one before. Any other edit may have reached MinIO and not the record.
    pub fn has_followed(&self, generation: Option<i64>) -> bool {
        generation.zip(self.fields.observed_generation).is_none_or(|(now, seen)| now.saturating_sub(seen) <= 1)
    }

    pub fn reason(&self) -> &str {
        self.ready().map_or("", |it| &it.reason)
    }

    /// The Tenant that the object is bound to.
    pub fn tenant(&self) -> Option<TenantKey> {
        let TenantRef { kind, namespace, name } = self.fields.tenant_ref.clone()?;
        Some((namespace?, if kind.as_deref() == Some(external::KIND) { external::qualify(&name) } else { name }))
    }

    /// The number of the last key that was reported, or 0.
    pub fn serial(&self) -> u32 {
        self.fields.credentials.as_ref().map_or(0, |it| it.serial)
    }

    /// Keeps only the serial, so that no later key has the name of one whose sessions MinIO still stores.
    pub fn end_credentials(&mut self) {
        let ended = |it: CredentialsStatus| CredentialsStatus { serial: it.serial, ..CredentialsStatus::default() };
        self.fields.credentials = self.fields.credentials.take().map(ended);
    }

    /// Sets the conditions, and dates each from when its status last changed.
    pub fn conclude(&mut self, generation: Option<i64>, problem: Option<&Problem>, now: Timestamp) {
        let (status, reason, message) = match problem {
            None => ("True", READY.into(), "MinIO holds everything as declared".into()),
            Some(problem) => ("False", problem.reason.to_string(), clip(&problem.message, MAX_MESSAGE_BYTES)),
        };
        let unchanged = self.ready().filter(|it| it.status == status).map(|it| it.last_transition_time.clone());
        let exceeded = self.exceeded_quota().map(over_quota).map(|Problem { reason, message }| Condition {
            type_: QUOTA_EXCEEDED.into(),
            status: "True".into(),
            reason: reason.to_string(),
            message,
            observed_generation: generation,
            last_transition_time: self.quota_exceeded().map_or_else(|| time(now), |it| it.last_transition_time.clone()),
        });
        self.fields.observed_generation = generation;
        self.fields.conditions = vec![Condition {
            type_: READY.into(),
            status: status.into(),
            reason,
            message,
            observed_generation: generation,
            last_transition_time: unchanged.unwrap_or_else(|| time(now)),
        }];
        self.fields.conditions.extend(exceeded);
    }

    fn exceeded_quota(&self) -> Option<u64> {
        let (used, quota) = (self.fields.usage.as_ref()?.bytes, self.fields.quota.as_ref()?.bytes.unsigned_abs());
        Usage { bytes: used.unsigned_abs(), objects: 0 }.exceeds(quota).then_some(quota)
    }
}

/// The message leaves the usage out, so that it stays the same from scan to scan.
pub fn over_quota(quota: u64) -> Problem {
    Reason::QuotaExceeded.because(format!(
        "the bucket has reached its quota of {}, so MinIO refuses uploads; raise the quota, or delete objects and \
         their old versions",
        size(quota)
    ))
}

pub fn time(at: Timestamp) -> Time {
    Time(whole_seconds(at))
}

pub fn tenant_ref((namespace, name): &TenantKey) -> TenantRef {
    let (kind, name) = external::unqualify(name).map_or(("Tenant", name.as_str()), |name| (external::KIND, name));
    TenantRef { kind: Some(kind.into()), namespace: Some(namespace.clone()), name: name.into() }
}

pub fn usage(Usage { bytes, objects }: Usage) -> BucketUsage {
    BucketUsage { bytes: number(bytes), objects: number(objects), size: size(bytes) }
}

/// `None` for 0, which means no limit.
pub fn quota(bytes: u64) -> Option<BucketQuota> {
    (bytes > 0).then(|| BucketQuota { bytes: number(bytes), size: size(bytes) })
}

fn number(count: u64) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

/// Bytes as Kubernetes writes them, to one decimal.
pub fn size(bytes: u64) -> String {
    let units = [(50, "Pi"), (40, "Ti"), (30, "Gi"), (20, "Mi"), (10, "Ki")];
    let (bits, unit) = units.into_iter().find(|(bits, _)| bytes >> bits > 0).unwrap_or((0, ""));
    format!("{}{unit}", format!("{:.1}", bytes as f64 / (1_u64 << bits) as f64).trim_end_matches(".0"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn status_keeps_the_kind_of_its_tenant() {
        for name in ["nas", "nas.external"] {
            let (key, mut status) = (("storage".into(), name.into()), Status::default());
            status.fields.tenant_ref = Some(tenant_ref(&key));
            assert_eq!((tenant_ref(&key).name.as_str(), status.tenant()), ("nas", Some(key)));
        }
    }

    #[test]
    fn an_edit_that_was_never_reported_on_is_noticed() {
        let mut status = Status::default();
        status.conclude(Some(3), None, Timestamp::UNIX_EPOCH);
        assert_eq!([3, 4, 5].map(|generation| status.has_followed(Some(generation))), [true, true, false]);
    }

    #[test]
    fn a_claim_over_its_quota_says_so_once_and_stays_ready() {
        let mut status = Status::default();
        let mut measure = |bytes, limit, second| {
            (status.fields.usage, status.fields.quota) = (Some(usage(Usage { bytes, objects: 1 })), quota(limit));
            status.conclude(Some(1), None, Timestamp::from_second(second).unwrap());
            assert!(status.is_ready());
            status.quota_exceeded().cloned()
        };
        assert_eq!([measure(1023, 1024, 1), measure(5000, 0, 2)], [None, None]);
        let first = measure(1024, 1024, 3).unwrap();
        assert!(first.message.contains("quota of 1Ki"), "{first:?}");
        assert_eq!([measure(5000, 1024, 4), measure(5000, 8192, 5)], [Some(first), None]);
    }

    #[test]
    fn sizes_read_as_quantities() {
        assert_eq!([0, 100, 1536, 50 << 30].map(size), ["0", "100", "1.5Ki", "50Gi"]);
    }
}
