//! Drives, space and the colour of a tenant's health.

use tenantry_api::{TenantStatus, Usage};
use tenantry_minio::Info;

use crate::{observed::Cluster, pods, problem::some_of};

/// Space is rewritten when it has moved by one part in this many.
const NOISE: i64 = 100;

/// Why a tenant that serves is degraded.
pub fn impairment(cluster: &Cluster) -> Option<(&'static str, String)> {
    let backend = &cluster.info.backend;
    let all = backend.online_drives.saturating_add(backend.offline_drives);
    match (backend.offline_drives, cluster.healing_drives()) {
        (0, 0) => None,
        (0, healing) => Some(("DrivesHealing", format!("{healing} of {all} drives are healing"))),
        (offline, _) => {
            let mut silent: Vec<_> = cluster.info.offline_servers().map(|it| pods::of_server(it).to_owned()).collect();
            silent.sort();
            let whose =
                if silent.is_empty() { String::new() } else { format!(", with no answer from {}", some_of(&silent)) };
            Some(("DrivesOffline", format!("{offline} of {all} drives are offline{whose}")))
        }
    }
}

/// Sets the fields that come from MinIO. `status.usage` is kept unless it is off by more than noise.
pub fn with_health(status: TenantStatus, cluster: Option<&Cluster>, error: &str) -> TenantStatus {
    let (colour, message) = match cluster {
        None => ("red", Some(error.to_owned())),
        Some(cluster) if !cluster.health.ok => ("red", Some("there is no write quorum".into())),
        Some(cluster) => impairment(cluster).map_or(("green", None), |(_, message)| ("yellow", Some(message))),
    };
    let count = |of: fn(&Cluster) -> Option<u32>| cluster.and_then(of).and_then(|count| i32::try_from(count).ok());
    // A drive that is offline reports no size.
    let usage = cluster.filter(|cluster| cluster.info.backend.offline_drives == 0).map(|cluster| usage(&cluster.info));
    TenantStatus {
        health_status: Some(colour.into()),
        health_message: message,
        drives_online: count(|it| Some(it.info.backend.online_drives)),
        drives_offline: count(|it| Some(it.info.backend.offline_drives)),
        drives_healing: count(|it| Some(it.healing_drives())),
        write_quorum: count(|it| it.health.write_quorum),
        usage: usage
            .filter(|now| status.usage.as_ref().is_none_or(|before| has_moved(before, now)))
            .or(status.usage.clone()),
        ..status
    }
}

fn usage(info: &Info) -> Usage {
    let parity = u128::try_from(info.backend.parity).unwrap_or_default();
    let (mut capacity, mut raw_capacity, mut raw_usage) = (0, 0, 0);
    for drive in info.servers.iter().flat_map(|server| &server.drives) {
        let set = usize::try_from(drive.pool_index).ok().and_then(|pool| info.backend.drives_per_set.get(pool));
        let set = u128::from(set.copied().unwrap_or_default().max(1));
        capacity += u128::from(drive.total_space) * set.saturating_sub(parity) / set;
        raw_capacity += u128::from(drive.total_space);
        raw_usage += u128::from(drive.used_space);
    }
    let bytes = |count: u128| Some(i64::try_from(count).unwrap_or(i64::MAX));
    Usage {
        capacity: bytes(capacity),
        raw_capacity: bytes(raw_capacity),
        usage: bytes(info.usage_bytes.into()),
        raw_usage: bytes(raw_usage),
        tiers: None,
    }
}

fn has_moved(before: &Usage, now: &Usage) -> bool {
    let differs = |of: fn(&Usage) -> Option<i64>, scale: Option<i64>| {
        of(before).unwrap_or_default().abs_diff(of(now).unwrap_or_default())
            > (scale.unwrap_or_default() / NOISE).unsigned_abs()
    };
    differs(|it| it.capacity, before.capacity)
        || differs(|it| it.usage, before.usage)
        || differs(|it| it.raw_usage, before.raw_capacity)
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tenantry_minio::Health;

    use super::*;

    fn cluster(offline: u32, used: u64, objects: u64) -> Cluster {
        let drive = json!({"drives": [{"totalspace": 10_000, "usedspace": used}]});
        let backend = json!({"onlineDisks": 4 - offline, "offlineDisks": offline, "standardSCParity": 1, "totalDrivesPerSet": [4]});
        let info = json!({"backend": backend, "servers": [drive, drive, drive, drive], "usage": {"size": objects}});
        Cluster {
            info: serde_json::from_value(info).unwrap(),
            health: Health { ok: true, ..Health::default() },
            service_fault: None,
            buckets: None,
        }
    }

    #[test]
    fn space_is_rewritten_for_change_and_not_for_noise() {
        let first = with_health(TenantStatus::default(), Some(&cluster(0, 500, 1000)), "");
        assert_eq!(
            json!(first.usage),
            json!({"capacity": 30_000, "rawCapacity": 40_000, "usage": 1000, "rawUsage": 2000})
        );
        assert_eq!(with_health(first.clone(), Some(&cluster(0, 590, 1005)), ""), first);
        assert_ne!(with_health(first.clone(), Some(&cluster(0, 500, 1020)), ""), first);
        assert_ne!(with_health(first.clone(), Some(&cluster(0, 700, 1000)), ""), first);

        let degraded = with_health(first.clone(), Some(&cluster(1, 0, 0)), "");
        assert_eq!((degraded.health_status.as_deref(), degraded.usage), (Some("yellow"), first.usage));
    }
}
