//! An ExternalTenant, which a controller sees as a Tenant with no pools and with the address of a server.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use tenantry_api::{
    TenantStatus, conditions,
    external::{ExternalServer, ExternalTenant, ExternalTenantStatus},
};

/// What the view as a Tenant lacks.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct External {
    pub(crate) server: ExternalServer,
    /// As status has it.
    pub(crate) deployment_id: Option<String>,
}

impl External {
    pub(crate) fn of(object: &ExternalTenant) -> Arc<Self> {
        let deployment_id = object.status.as_ref().and_then(|status| status.deployment_id.clone());
        Arc::new(Self { server: object.server(), deployment_id })
    }
}

/// The whole status of an ExternalTenant, from the IAM controller's part of a Tenant's. GitOps tools wait for `Ready`.
pub(crate) fn status(part: TenantStatus, deployment_id: Option<String>) -> ExternalTenantStatus {
    let ready = part.condition(conditions::IAM_SYNCED).cloned();
    let ready = ready.map(|synced| Condition { type_: conditions::READY.into(), ..synced });
    ExternalTenantStatus {
        observed_generation: ready.as_ref().and_then(|it| it.observed_generation),
        conditions: ready.into_iter().chain(part.conditions).collect(),
        deployment_id,
        iam: part.iam,
        provisioned_users: part.provisioned_users,
        provisioned_buckets: part.provisioned_buckets,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn ready_says_what_iam_synced_does_and_of_the_same_generation() {
        let condition = |kind| {
            json!({"type": kind, "status": "False", "reason": "NotMinIO", "message": "m", "observedGeneration": 3,
                "lastTransitionTime": "2026-01-01T00:00:00Z"})
        };
        let part = serde_json::from_value(json!({"conditions": [condition("IAMSynced")]})).unwrap();
        let conditions = ["Ready", "IAMSynced"].map(condition);
        let expected = json!({"observedGeneration": 3, "deploymentID": "d", "conditions": conditions});
        assert_eq!(json!(status(part, Some("d".into()))), expected);
    }
}
