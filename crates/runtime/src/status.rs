//! Each controller's part of the Tenant's status.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::Api;
use kube::api::{ApiResource, DynamicObject, Patch, PatchParams};
use serde_json::json;
use tenantry_api::{Tenant, TenantStatus, external::ExternalTenant};

use crate::{Context, Doing, Error, Owner, external, text::clip};

const MAX_MESSAGE_BYTES: usize = 2048;

impl Context {
    /// This controller's part of the status, as it last wrote it.
    pub fn status(&self) -> TenantStatus {
        self.worker.written.lock().clone().unwrap_or_else(|| self.worker.owner.part(&self.tenant))
    }

    /// A condition at the Tenant's generation. [`Self::report`] sets its time.
    pub fn condition(&self, kind: &str, holds: bool, reason: &str, message: &str) -> Condition {
        Condition {
            type_: kind.into(),
            status: if holds { "True" } else { "False" }.into(),
            reason: reason.into(),
            message: clip(message, MAX_MESSAGE_BYTES),
            observed_generation: self.tenant.metadata.generation,
            last_transition_time: Time(jiff::Timestamp::UNIX_EPOCH),
        }
    }

    /// The deployment that an ExternalTenant's status names.
    pub fn deployment_id(&self) -> Option<String> {
        self.worker.deployment_id.lock().clone()
    }

    /// Has the next report name this deployment.
    pub fn set_deployment_id(&self, id: &str) {
        *self.worker.deployment_id.lock() = Some(id.into());
    }

    /// Replaces this controller's part of the status, unless it is the same already.
    pub async fn report(&self, mut status: TenantStatus) -> Result<(), Error> {
        let previous = self.status();
        stamp(&mut status, &previous, jiff::Timestamp::now());
        // The watch may lag behind our last write, and someone may have changed the status since.
        let seen = self.worker.cached.lock().clone();
        if same(&status, &previous)
            && same(&status, &self.worker.owner.part(&seen.tenant))
            && seen.external.is_none_or(|it| it.deployment_id == self.deployment_id())
        {
            return Ok(());
        }
        let (resource, written) = match self.external {
            Some(_) => (
                ApiResource::erase::<ExternalTenant>(&()),
                json!(external::status(status.clone(), self.deployment_id())),
            ),
            None => (ApiResource::erase::<Tenant>(&()), json!(status)),
        };
        let patch = json!({
            "apiVersion": resource.api_version,
            "kind": resource.kind,
            "metadata": {"uid": self.tenant.metadata.uid},
            "status": written,
        });
        let params = PatchParams::apply(self.field_manager()).force();
        let api = Api::<DynamicObject>::namespaced_with(self.client(), self.tenant.namespace(), &resource);
        api.patch_status(self.tenant.name(), &params, &Patch::Apply(patch)).await.doing(|| "write status".into())?;
        *self.worker.written.lock() = Some(status);
        Ok(())
    }

    /// Replaces this controller's part of the status with the reason why it did not run. Returns whether the write
    /// worked.
    pub(crate) async fn report_stalled(&self, reason: &str, message: &str) -> bool {
        let (owner, mut status) = (self.worker.owner, TenantStatus::default());
        let condition = |&(kind, holds)| self.condition(kind, holds, reason, message);
        status.conditions.extend(owner.stalled_conditions().iter().map(condition));
        if owner == Owner::Tenant {
            (status.observed_generation, status.current_state) = (self.tenant.metadata.generation, Some(reason.into()));
        }
        self.report(status).await.inspect_err(|error| tracing::warn!(reason, "{error}")).is_ok()
    }
}

/// Dates each condition from when its status last changed. The API server keeps whole seconds.
fn stamp(status: &mut TenantStatus, previous: &TenantStatus, now: jiff::Timestamp) {
    let now = Time(jiff::Timestamp::from_second(now.as_second()).unwrap_or(now));
    for condition in &mut status.conditions {
        let unchanged = previous.condition(&condition.type_).filter(|before| before.status == condition.status);
        condition.last_transition_time = unchanged.map_or(&now, |before| &before.last_transition_time).clone();
    }
}

/// Compares statuses regardless of the order of conditions, which the API server decides for a list with two managers.
fn same(left: &TenantStatus, right: &TenantStatus) -> bool {
    let sorted = |status: &TenantStatus| {
        let mut status = status.clone();
        status.conditions.sort_by(|a, b| a.type_.cmp(&b.type_));
        status
    };
    sorted(left) == sorted(right)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status(conditions: &[(&str, &str, &str)]) -> TenantStatus {
        let conditions: Vec<_> = conditions
            .iter()
            .map(|(kind, holds, at)| json!({"type": kind, "status": holds, "lastTransitionTime": at}))
            .collect();
        serde_json::from_value(json!({"conditions": conditions, "provisionedUsers": true, "servers": "4/4"})).unwrap()
    }

    const THEN: &str = "2026-01-01T00:00:00Z";
    const NOW: &str = "2026-02-02T00:00:00Z";

    #[test]
    fn a_condition_keeps_its_time_until_its_status_changes() {
        let previous = status(&[("Ready", "True", THEN), ("Degraded", "False", THEN)]);
        let mut next = status(&[("Degraded", "True", THEN), ("Ready", "True", NOW)]);
        stamp(&mut next, &previous, "2026-02-02T00:00:00.5Z".parse().unwrap());
        assert!(same(&next, &status(&[("Ready", "True", THEN), ("Degraded", "True", NOW)])));
    }

    #[test]
    fn the_controllers_parts_are_apart_and_leave_out_other_writers_conditions() {
        let all = status(&[("Ready", "True", THEN), ("IAMSynced", "True", THEN), ("Theirs", "True", THEN)]);
        let tenant = Tenant { status: Some(all), ..Tenant::default() };
        let (servers, iam) = (Owner::Tenant.part(&tenant), Owner::Iam.part(&tenant));
        assert_eq!((servers.conditions.len(), servers.provisioned_users), (1, None));
        assert_eq!((iam.conditions[0].type_.as_str(), iam.servers), ("IAMSynced", None));
    }
}
