//! When a generated key is replaced. No I/O.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use tenantry_api::{duration, iam::Rotation};
use tenantry_runtime::digest;

const DEFAULT_OVERLAP: Duration = Duration::from_hours(1);
/// A further rotation waits while this many keys work, so that a short period with a long overlap piles up no users.
pub const MAX_KEYS: usize = 5;

/// When a key was made, and the request that it answers.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Issue {
    pub created_at: Timestamp,
    /// A digest of the last value of annotation `tenantry.dev/rotate`.
    pub request: Option<String>,
}

impl Issue {
    pub fn new(request: Option<&str>, now: Timestamp) -> Self {
        Self { created_at: whole_seconds(now), request: request.map(|it| digest(&it)) }
    }

    /// The issue of the next key. It remembers a request whose annotation was removed, in case that comes back.
    pub fn next(&self, request: Option<&str>, now: Timestamp) -> Self {
        let next = Self::new(request, now);
        Self { request: next.request.or_else(|| self.request.clone()), ..next }
    }

    pub fn next_rotation(&self, rotation: Option<&Rotation>) -> Option<Timestamp> {
        let every = duration::parse(rotation?.every.as_deref()?).filter(|every| !every.is_zero())?;
        self.created_at.checked_add(every).ok()
    }

    pub fn is_due(&self, rotation: Option<&Rotation>, request: Option<&str>, now: Timestamp) -> bool {
        request.is_some_and(|it| Some(digest(&it)) != self.request)
            || self.next_rotation(rotation).is_some_and(|at| at <= now)
    }
}

pub fn overlap(rotation: Option<&Rotation>) -> Duration {
    rotation.and_then(|it| duration::parse(it.overlap.as_deref()?)).unwrap_or(DEFAULT_OVERLAP)
}

/// A time as status keeps it.
pub fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    #[test]
    fn a_key_is_due_at_its_age_and_never_with_a_period_of_zero() {
        let every = |text: &str| Rotation { every: Some(text.into()), overlap: None };
        let issue = Issue::new(None, at(100));
        assert_eq!([159, 160].map(|now| issue.is_due(Some(&every("1m")), None, at(now))), [false, true]);
        assert!(![None, Some(&every("0s")), Some(&every(""))].iter().any(|it| issue.is_due(*it, None, at(999))));
    }

    #[test]
    fn each_request_is_answered_once() {
        let issue = Issue::new(Some("a"), at(0));
        assert_eq!([Some("a"), None, Some("b")].map(|it| issue.is_due(None, it, at(1))), [false, false, true]);
        assert!(!issue.next(None, at(1)).is_due(None, Some("a"), at(2)));
    }
}
