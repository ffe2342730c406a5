//! A namespace's PolicyBindings and Tenants, cut down to what decides an exchange.

use kube::{
    Api,
    api::{ListParams, ObjectMeta},
    core::DeserializeGuard,
};
use tenantry_api::{Tenant, binding::PolicyBinding};
use tenantry_runtime::{Doing, Error, pages};

use crate::{
    State,
    grant::{MAX_NAME_CHARS, MAX_POLICIES},
};

/// Pages are small, because each binding may be as large as the API server allows until it is truncated.
const PAGE: u32 = 25;

impl State {
    /// Lists the bindings that are not being deleted. With no CRD there are none, and one with no spec names no
    /// account.
    pub async fn bindings(&self, namespace: &str) -> Result<Vec<PolicyBinding>, Error> {
        let api = Api::<DeserializeGuard<PolicyBinding>>::namespaced(self.client.clone(), namespace);
        let keep = |it: DeserializeGuard<PolicyBinding>| {
            it.0.ok().filter(|binding| binding.metadata.deletion_timestamp.is_none()).map(truncated)
        };
        match pages::list(&api, &ListParams::default().limit(PAGE), keep).await.doing(|| "list PolicyBindings".into()) {
            Err(error) if error.code() == Some(404) => Ok(Vec::new()),
            list => list,
        }
    }

    /// Lists the Tenants' names. A Tenant that does not decode counts too, as its servers still run.
    pub async fn tenants(&self, namespace: &str) -> Result<Vec<String>, Error> {
        let api = Api::<Tenant>::namespaced(self.client.clone(), namespace);
        pages::list_metadata(&api, &ListParams::default(), |it| it.name).await.doing(|| "list Tenants".into())
    }
}

/// Bounds a binding's size. A value over its limit stays one over, so that it is refused and never taken for another.
fn truncated(mut binding: PolicyBinding) -> PolicyBinding {
    let ObjectMeta { name, uid, generation, resource_version, .. } = binding.metadata;
    binding.metadata = ObjectMeta { name, uid, generation, resource_version, ..ObjectMeta::default() };
    let spec = &mut binding.spec;
    spec.policies.truncate(MAX_POLICIES + 1);
    spec.policies.shrink_to_fit();
    let account = [&mut spec.application.namespace, &mut spec.application.serviceaccount];
    for name in spec.policies.iter_mut().chain(&mut spec.tenant).chain(account) {
        *name = name.chars().take(MAX_NAME_CHARS + 1).collect();
    }
    binding
}

#[cfg(test)]
mod tests {
    use tenantry_api::binding::PolicyBindingSpec;

    use super::*;

    #[test]
    fn a_huge_binding_is_held_small_and_still_beyond_the_limits() {
        let spec = PolicyBindingSpec { policies: vec!["é".repeat(1000); 1000], ..Default::default() };
        let policies = truncated(PolicyBinding::new("huge", spec)).spec.policies;
        assert_eq!(policies, vec!["é".repeat(MAX_NAME_CHARS + 1); MAX_POLICIES + 1]);
    }
}
