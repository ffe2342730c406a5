//! The ServiceAccount of the servers' pods, unless the spec names another.

use k8s_openapi::api::core::v1::ServiceAccount;
use tenantry_api::non_empty;

use crate::{
    plan::{
        stage::{Inputs, Output},
        workload::InForce,
    },
    render::manifest::named,
};

pub fn plan(inputs: &Inputs<'_>, in_force: &InForce, out: &mut Output) {
    let name = inputs.names.service_account();
    if non_empty(&inputs.spec.service_account_name).is_none_or(|chosen| chosen == name) {
        // Only the sidecar of MinIO's operator calls Kubernetes.
        let automount_service_account_token = Some(in_force.record.keeps_sidecar());
        out.want(ServiceAccount { metadata: named(name), automount_service_account_token, ..Default::default() });
    }
}
