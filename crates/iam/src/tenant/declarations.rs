//! What a Tenant's spec declares.

use std::time::Duration;

use tenantry_api::{TenantSpec, duration};

use crate::declarations::{Declarations, Entries, Origin};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(30);
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
const DEFAULT_GRACE_PERIOD: Duration = Duration::from_hours(24);

impl<'a> Declarations<'a> {
    pub fn of(spec: &'a TenantSpec) -> Self {
        Self::new(Origin::Administrator, Entries::of(spec), grace_period(spec))
    }
}

impl<'a> Entries<'a> {
    pub fn of(TenantSpec { policies, groups, users, ldap_bindings, buckets, tiers, .. }: &'a TenantSpec) -> Self {
        Self { policies, groups, users, ldap_bindings, buckets, tiers }
    }
}

pub fn sync_interval(spec: &TenantSpec) -> Duration {
    let declared = spec.iam.as_ref().and_then(|iam| duration::parse(iam.sync_interval.as_deref()?));
    declared.unwrap_or(DEFAULT_INTERVAL).max(SHORTEST_INTERVAL)
}

pub fn grace_period(spec: &TenantSpec) -> Duration {
    let declared = spec.iam.as_ref().and_then(|iam| duration::parse(iam.deletion_grace_period.as_deref()?));
    declared.unwrap_or(DEFAULT_GRACE_PERIOD)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::spec;

    #[test]
    fn the_interval_has_a_default_and_a_floor() {
        for (yaml, seconds) in [("{}", 30), ("iam: {syncInterval: ''}", 30), ("iam: {syncInterval: 0s}", 1)] {
            assert_eq!(sync_interval(&spec(yaml)).as_secs(), seconds);
        }
    }
}
