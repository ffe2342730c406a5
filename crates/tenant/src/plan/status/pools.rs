//! `status.pools`.

use std::collections::BTreeMap;

use tenantry_api::{DecommissionStatus, PoolStatus};
use tenantry_minio::DrainState;

use crate::{
    plan::{stage::Inputs, storage},
    record::Record,
};

/// `space` has the size of the volumes, and the days left, of each pool with `autoGrow`.
pub fn pools(inputs: &Inputs<'_>, record: &Record, space: &BTreeMap<String, (String, Option<i32>)>) -> Vec<PoolStatus> {
    let serving = record.settings.as_ref().map(|settings| settings.pools.as_slice()).unwrap_or_default();
    let others = inputs.spec.pools.iter().map(|pool| &pool.name).filter(|name| !serving.contains(name));
    let status = |name: &String| {
        let drained = record.drained.contains(name);
        let state = match inputs.set_of(name) {
            _ if drained => "PoolDecommissioned",
            None => "PoolNotCreated",
            Some(_) if serving.contains(name) && record.deployment_id.is_some() => "PoolInitialized",
            Some(_) => "PoolCreated",
        };
        let described = record.pools.get(name).map(Box::as_ref).or(inputs.listed_pool(name));
        let complete = || DecommissionStatus { state: Some("Complete".into()), ..DecommissionStatus::default() };
        PoolStatus {
            ss_name: Some(described.map_or_else(|| inputs.names.pool(name), |pool| pool.stateful_set(inputs.names))),
            state: Some(state.into()),
            volume_size: space.get(name).map(|it| it.0.clone()),
            days_left: space.get(name).and_then(|it| it.1),
            legacy_security_context: Some(false),
            decommission: drain_status(inputs, record, name).or_else(|| drained.then(complete)),
        }
    };
    serving.iter().chain(others).map(status).collect()
}

fn drain_status(inputs: &Inputs<'_>, record: &Record, pool: &str) -> Option<DecommissionStatus> {
    let drain = storage::drain_of(inputs, record, pool).filter(|drain| drain.state != DrainState::NotStarted)?;
    Some(DecommissionStatus {
        state: Some(format!("{:?}", drain.state)),
        objects_moved: Some(drain.objects_moved),
        objects_failed: Some(drain.objects_failed),
        bytes_moved: Some(drain.bytes_moved),
    })
}
