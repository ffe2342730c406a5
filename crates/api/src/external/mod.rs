//! ExternalTenant: the users, policies and buckets of a MinIO that the operator does not run.

mod endpoint;
mod object;

pub use endpoint::{AllowedHost, AllowedHosts, Endpoint};
pub use object::{ExternalServer, ExternalTenant, ExternalTenantSpec, ExternalTenantStatus, SecretRef};
use serde_json::{Value, json};

use crate::{Tenant, self_service::crds};

/// The kind, as `tenantRef.kind` and manifests spell it.
pub const KIND: &str = "ExternalTenant";
/// Annotation on an ExternalTenant: the ID of the deployment that it may manage in place of the one that it had.
pub const ACCEPT_DEPLOYMENT: &str = "tenantry.dev/accept-deployment";

/// No Tenant's name has a dot.
const SUFFIX: &str = ".external";
/// A label's value has 63 characters at most.
const MAX_NAME: usize = 63 - SUFFIX.len();

/// What stands for an ExternalTenant wherever a Tenant's name would: in labels, Secrets' names and metrics.
pub fn qualify(name: &str) -> String {
    format!("{name}{SUFFIX}")
}

/// The ExternalTenant that a qualified name stands for, or `None` if it is a Tenant's.
pub fn unqualify(qualified_name: &str) -> Option<&str> {
    qualified_name.strip_suffix(SUFFIX)
}

/// The kind and the name that a qualified name stands for, such as `ExternalTenant nas`.
pub fn describe(qualified_name: &str) -> String {
    unqualify(qualified_name).map_or_else(|| format!("Tenant {qualified_name}"), |name| format!("{KIND} {name}"))
}

impl Tenant {
    /// Whether this is the view of an ExternalTenant that [`ExternalTenant::as_tenant`] gives.
    pub fn is_external(&self) -> bool {
        self.kind.as_deref() == Some(KIND)
    }

    /// A name that no object of the other kind has: a Tenant's own, or `<name>.external`.
    pub fn qualified_name(&self) -> String {
        if self.is_external() { qualify(self.name()) } else { self.name().into() }
    }
}

/// The ExternalTenant CRD.
pub fn crd() -> Value {
    let columns = [("Endpoint", ".spec.endpoint"), ("Deployment", ".status.deploymentID")];
    let description = "The users, policies and buckets of a MinIO that the operator does not run.";
    let mut crd = crds::crd::<ExternalTenant, ExternalTenantSpec, ExternalTenantStatus>(description, &columns);
    if let Some(metadata) = crd.pointer_mut("/spec/versions/0/schema/openAPIV3Schema/properties/metadata") {
        *metadata = json!({"type": "object", "properties": {"name": {"type": "string", "maxLength": MAX_NAME}}});
    }
    crd
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nas() -> ExternalTenant {
        serde_saphyr::from_str(
            "{apiVersion: tenantry.dev/v1, kind: ExternalTenant, metadata: {name: nas, uid: u}, spec: {
              endpoint: 'https://nas', credentialsSecret: {name: admin}, iam: {syncInterval: 1m},
              policies: [{name: p}], groups: [{name: g}], users: [{name: u}], ldapBindings: [{user: a, policies: []}],
              buckets: [{name: b}], selfService: {namespaceSelector: {}}}}",
        )
        .unwrap()
    }

    #[test]
    fn the_view_has_every_list_and_a_name_of_its_own() {
        let (external, view) = (nas(), nas().as_tenant());
        let (spec, viewed) = (json!(external.spec), json!(view.spec));
        let lists = spec
            .as_object()
            .unwrap()
            .iter()
            .filter(|(key, _)| !["endpoint", "credentialsSecret"].contains(&key.as_str()));
        assert_eq!(lists.inspect(|(key, value)| assert_eq!(&&viewed[key], value, "{key}")).count(), 7);
        assert_eq!((view.name(), view.qualified_name().as_str()), ("nas", "nas.external"));
        let owner = view.owner_reference();
        assert_eq!((owner.api_version.as_str(), owner.kind.as_str()), ("tenantry.dev/v1", KIND));
        assert_eq!(["nas", "nas.external"].map(describe), ["Tenant nas", "ExternalTenant nas"]);
    }

    #[test]
    fn the_lists_have_the_tenants_schemas() {
        let spec = |crd: Value| crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"].clone();
        let (ours, tenants) = (spec(crd()), spec(crate::crd::tenant()));
        assert_eq!(ours["required"], json!(["endpoint", "credentialsSecret"]));
        for field in ["iam", "policies", "groups", "users", "ldapBindings", "buckets", "tiers", "selfService"] {
            assert_eq!(ours["properties"][field], tenants["properties"][field], "{field}");
        }
    }
}
