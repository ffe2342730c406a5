//! A StatefulSet for each pool.

use tenantry_api::names;

use crate::{
    kinds::Kind,
    plan::{
        stage::{Action, Inputs, Output, Target},
        workload::InForce,
    },
    pods,
};

/// The Secrets that the templates name are written before the record. The trusted CAs stay even while they are not.
pub fn retain_secrets(_: &Inputs<'_>, InForce { record, .. }: &InForce, out: &mut Output) {
    record.mounted.trust.iter().for_each(|name| out.retain(Kind::SECRET, name));
}

pub fn plan(inputs: &Inputs<'_>, InForce { record, workload, holds_templates, .. }: &InForce, out: &mut Output) {
    let Some(workload) = workload else { return };
    if workload.may_run(inputs) && !holds_templates {
        workload.pools.iter().for_each(|it| out.want(it.set.clone()));
    }

    // A drained pool's servers run until the others have restarted without it, since those count on it until then.
    let others_moved_on = inputs.seen.server_pods().all(|pod| {
        workload.pool(pods::pool(pod)).is_none()
            || pods::is_stopping(pod)
            || pods::has_epoch(pod, workload.settings.epoch)
    });
    for set in inputs.seen.children.pool_sets().filter(|set| !set.is_deleted()) {
        let pool = set.label(names::POOL).unwrap_or_default();
        // Only servers that are known to hold nothing are stopped.
        let why = match () {
            () if workload.pool(pool).is_some() => continue,
            () if !record.formatted || set.pod_annotation(pods::EPOCH) == Some(pods::JOINING) => "never joined",
            () if record.drained.contains(pool) && others_moved_on => "is drained",
            () => continue,
        };
        let message = format!("Stopped the servers of pool {pool}, which {why}");
        out.step(Action::Delete(Target::new(Kind::STATEFUL_SET, &set.metadata)).with_event("PoolStopped", message));
    }
}
