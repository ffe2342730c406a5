//! Each PolicyBinding's status, which says whether it would work. It is output only: no exchange reads it.

use k8s_openapi::api::{
    authorization::v1::{ResourceAttributes, SelfSubjectAccessReview},
    core::v1::ServiceAccount,
};
use kube::{
    Api, ResourceExt,
    api::{Patch, PatchParams, PostParams},
};
use serde_json::json;
use tenantry_api::{
    binding::{Application, PolicyBinding, PolicyBindingStatus},
    names::is_object_name,
};
use tenantry_runtime::{Doing, Error, text::clip};

use crate::{
    State,
    exchange::NO_REVIEWS,
    grant::{NoSession, Unmatched},
    policy::Unusable,
};

const READY: &str = "Ready";
const MAX_MESSAGE_BYTES: usize = 1024;

/// A state, and its message.
pub type Finding = (&'static str, String);

impl State {
    /// Returns whether every binding is ready.
    pub async fn report(&self, namespace: &str, findings: Vec<(&PolicyBinding, Finding)>) -> Result<bool, Error> {
        if findings.is_empty() {
            return Ok(true);
        }
        let (obstacle, mut are_ready) = (self.obstacle().await?, true);
        for (binding, finding) in findings {
            let mut finding = obstacle.clone().map_or(finding, |why| ("STSUnavailable", why));
            if finding.0 == READY && self.lacks_account(&binding.spec.application).await {
                let Application { namespace, serviceaccount } = &binding.spec.application;
                finding.1 = format!(
                    "ServiceAccount {serviceaccount} or its namespace {namespace} does not exist, and whoever creates them \
                     gets this access; correct spec.application, or create them. Then {}",
                    finding.1
                );
            }
            are_ready &= finding.0 == READY;
            if let Err(error) = self.write_status(namespace, binding, finding).await {
                tracing::warn!("{error}");
                are_ready = false;
            }
        }
        Ok(are_ready)
    }

    /// Whether the ServiceAccount is known to be missing. This is false where the operator may not read it.
    async fn lacks_account(&self, Application { namespace, serviceaccount }: &Application) -> bool {
        // The names go into a URL's path as they are.
        if !is_object_name(namespace) || !is_object_name(serviceaccount) {
            return true;
        }
        let accounts = Api::<ServiceAccount>::namespaced(self.client.clone(), namespace);
        self.settings.scope.contains(namespace) && matches!(accounts.get_metadata_opt(serviceaccount).await, Ok(None))
    }

    /// What keeps STS as a whole from working.
    async fn obstacle(&self) -> Result<Option<String>, Error> {
        let mut review = SelfSubjectAccessReview::default();
        review.spec.resource_attributes = Some(ResourceAttributes {
            group: Some("authentication.k8s.io".into()),
            resource: Some("tokenreviews".into()),
            verb: Some("create".into()),
            ..ResourceAttributes::default()
        });
        let review = Api::all(self.client.clone()).create(&PostParams::default(), &review).await;
        if !review.doing(|| "ask for the operator's own rights".into())?.status.is_some_and(|status| status.allowed) {
            return Ok(Some(NO_REVIEWS.into()));
        }
        let why = self.issuance_failure.lock().clone().unwrap_or("it is being obtained".into());
        Ok(self.tls.lock().is_none().then(|| format!("STS has no certificate: {why}")))
    }

    async fn write_status(
        &self,
        namespace: &str,
        binding: &PolicyBinding,
        (state, message): Finding,
    ) -> Result<(), Error> {
        let status = PolicyBindingStatus {
            current_state: state.into(),
            message: clip(&message, MAX_MESSAGE_BYTES),
            observed_generation: binding.metadata.generation.unwrap_or_default(),
        };
        if binding.status.as_ref() == Some(&status) {
            return Ok(());
        }
        let (api, name) = (Api::<PolicyBinding>::namespaced(self.client.clone(), namespace), binding.name_any());
        let patch =
            Patch::Merge(json!({"metadata": {"resourceVersion": binding.resource_version()}, "status": status}));
        let written = api.patch_status(&name, &PatchParams::default(), &patch).await;
        match written.doing(|| format!("report on PolicyBinding {name}")) {
            // The binding was changed or deleted first, and the watch will report that.
            Err(error) if matches!(error.code(), Some(404 | 409)) => Ok(()),
            outcome => outcome.map(drop),
        }
    }
}

pub fn ready(tenant: &str, has_ldap: bool) -> Finding {
    let limit =
        "; it has LDAP, so sessions derive from root, and last until they expire whatever becomes of the binding";
    (READY, format!("the account gets its policies on Tenant {tenant}{}", if has_ldap { limit } else { "" }))
}

pub fn unavailable(tenant: &str, why: &str) -> Finding {
    ("TenantUnavailable", format!("Tenant {tenant}: {why}"))
}

pub fn unmatched(why: &Unmatched) -> Finding {
    (if *why == Unmatched::Ambiguous { "TenantAmbiguous" } else { "TenantNotFound" }, why.to_string())
}

pub fn no_session(why: &NoSession) -> Finding {
    let state = match why {
        NoSession::Unusable(Unusable::Empty) => "NoUsablePolicy",
        NoSession::Unusable(Unusable::TooLarge(_)) | NoSession::TooMany => "PolicyTooLarge",
        NoSession::Missing { .. } => "PolicyMissing",
        NoSession::Unmatched(_, cause) => unmatched(cause).0,
    };
    (state, why.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_binding_that_another_holds_up_names_it() {
        let (state, message) = no_session(&NoSession::Unmatched("no-deletes".into(), Unmatched::Ambiguous));
        assert!(state == "TenantAmbiguous" && message.contains("PolicyBinding no-deletes"), "{state}: {message}");
    }

    #[test]
    fn a_ready_binding_says_when_its_sessions_cannot_be_ended() {
        assert_eq!(
            [false, true].map(|has_ldap| ready("acme", has_ldap).1.contains("until they expire")),
            [false, true]
        );
    }
}
