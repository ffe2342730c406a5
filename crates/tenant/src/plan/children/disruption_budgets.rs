//! A PodDisruptionBudget for each pool that can lose a server.

use k8s_openapi::{
    api::policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec},
    apimachinery::pkg::util::intstr::IntOrString,
};

use crate::{
    plan::{
        stage::{Inputs, Output},
        workload::InForce,
    },
    render::{
        manifest::{labelled, selector},
        server::pool_labels,
    },
};

pub fn plan(inputs: &Inputs<'_>, InForce { record, workload, .. }: &InForce, out: &mut Output) {
    let is_enabled = inputs.spec.disruption_budget.as_ref().and_then(|it| it.enabled) != Some(false);
    let Some(workload) = workload.as_ref().filter(|it| is_enabled && it.may_run(inputs)) else { return };
    for pool in workload.serving().map(|it| &it.pool) {
        let Ok(spare @ 1..) = i32::try_from(workload.servers_to_spare(record, pool)) else { continue };
        let labels = pool_labels(inputs.names, pool);
        let (max_unavailable, selector) = (Some(IntOrString::Int(spare)), Some(selector(labels.clone())));
        let spec = Some(PodDisruptionBudgetSpec { max_unavailable, selector, ..Default::default() });
        out.want(PodDisruptionBudget {
            metadata: labelled(pool.stateful_set(inputs.names), labels),
            spec,
            status: None,
        });
    }
}
