//! What one namespace may have. A limit refuses only what would grow past it. No I/O.

use tenantry_api::{quantity, self_service::NamespaceLimits};

use super::status::size;
use crate::{Problem, Reason, item::require};

/// What some objects count for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Used {
    pub buckets: u32,
    pub quota: u64,
    pub accesses: u32,
}

impl Used {
    pub fn plus(self, other: Self) -> Self {
        Self {
            buckets: self.buckets.saturating_add(other.buckets),
            quota: self.quota.saturating_add(other.quota),
            accesses: self.accesses.saturating_add(other.accesses),
        }
    }

    pub fn is_below(self, before: Self) -> bool {
        self.buckets < before.buckets || self.quota < before.quota || self.accesses < before.accesses
    }
}

/// Whether a quota allows more than the one `before`. 0 means no limit.
pub fn is_raised(before: u64, quota: u64) -> bool {
    before != 0 && (quota == 0 || quota > before)
}

/// Checks a bucket with `quota`. `before` is its quota in `used`, if it counts already.
pub fn check_bucket(limits: &NamespaceLimits, used: Used, before: Option<u64>, quota: u64) -> Result<(), Problem> {
    if let Some(most) = limits.buckets.filter(|most| before.is_none() && used.buckets >= *most) {
        return Err(Reason::LimitExceeded.because(format!(
            "the namespace may have {most} buckets, including retained ones that hold data; delete one, or ask the \
             administrator for more"
        )));
    }
    let Some(most) = limits.quota.as_ref().filter(|_| before.is_none_or(|it| is_raised(it, quota))) else {
        return Ok(());
    };
    let message = "the Tenant limits the sum of this namespace's quotas, so each bucket needs one; set quota";
    require(quota > 0, Reason::QuotaRequired, message)?;
    let others = used.quota.saturating_sub(before.unwrap_or_default());
    let left = quantity::bytes(most).unwrap_or_default().saturating_sub(others);
    let message = format!(
        "the namespace's quotas may add up to {}, of which {} is left for this bucket; lower a quota, or ask the \
         administrator for more",
        most.0,
        size(left)
    );
    require(quota <= left, Reason::LimitExceeded, message)
}

pub fn check_access(limits: &NamespaceLimits, used: Used) -> Result<(), Problem> {
    limits.accesses.filter(|most| used.accesses >= *most).map_or(Ok(()), |most| {
        Err(Reason::LimitExceeded.because(format!(
            "the namespace may have {most} BucketAccesses, including claims with a secretName; delete one, or ask the \
             administrator for more"
        )))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_growth_past_a_limit_is_refused() {
        let limits = serde_saphyr::from_str("{buckets: 2, quota: '100'}").unwrap();
        let check = |buckets, sum, before, quota| {
            check_bucket(&limits, Used { buckets, quota: sum, accesses: 0 }, before, quota).err().map(|it| it.reason)
        };
        let (exceeded, required) = (Some(Reason::LimitExceeded), Some(Reason::QuotaRequired));
        assert_eq!([check(1, 60, None, 40), check(1, 60, None, 41), check(2, 2, None, 1)], [None, exceeded, exceeded]);
        assert_eq!([check(2, 90, Some(30), 40), check(2, 90, Some(30), 41)], [None, exceeded]);
        assert_eq!([check(0, 0, None, 0), check(1, 30, Some(30), 0)], [required; 2]);
        // The limits were lowered, or set, after these were bound.
        assert_eq!(
            [check(9, 900, Some(300), 300), check(9, 900, Some(300), 200), check(9, 900, Some(0), 0)],
            [None; 3]
        );
    }
}
