//! The kinds of object that the controller writes.

use kube::{
    Api,
    api::{ApiResource, DynamicObject, GroupVersionKind},
};
use tenantry_runtime::Context;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    ServiceAccount,
    Secret,
    ConfigMap,
    Service,
    StatefulSet,
    PodDisruptionBudget,
    Certificate,
    ServiceMonitor,
    Pod,
    PersistentVolumeClaim,
    CertificateSigningRequest,
    Role,
    RoleBinding,
}

impl Kind {
    /// The kinds that are rendered from the spec, and go when the Tenant does.
    pub const CHILDREN: [Self; 8] = [
        Self::ServiceAccount,
        Self::Secret,
        Self::ConfigMap,
        Self::Service,
        Self::StatefulSet,
        Self::PodDisruptionBudget,
        Self::Certificate,
        Self::ServiceMonitor,
    ];

    /// Whether servers can serve while the operator cannot write this kind. If a pod does lack its ServiceAccount, the
    /// StatefulSet says so.
    pub fn is_dispensable(self) -> bool {
        matches!(self, Self::PodDisruptionBudget | Self::ServiceMonitor | Self::ServiceAccount | Self::ConfigMap)
    }

    pub fn resource(self) -> ApiResource {
        let group = match self {
            Self::StatefulSet => "apps",
            Self::PodDisruptionBudget => "policy",
            Self::Certificate => "cert-manager.io",
            Self::ServiceMonitor => "monitoring.coreos.com",
            Self::CertificateSigningRequest => "certificates.k8s.io",
            Self::Role | Self::RoleBinding => "rbac.authorization.k8s.io",
            _ => "",
        };
        ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", &format!("{self:?}")))
    }

    pub fn api(self, context: &Context) -> Api<DynamicObject> {
        match self {
            Self::CertificateSigningRequest => Api::all_with(context.client(), &self.resource()),
            _ => Api::namespaced_with(context.client(), context.tenant.namespace(), &self.resource()),
        }
    }
}

/// The kinds whose changes start a pass, beside Secrets and ConfigMaps.
pub fn watched_kinds() -> Vec<ApiResource> {
    let children = Kind::CHILDREN.into_iter().filter(|kind| !matches!(kind, Kind::Secret | Kind::ConfigMap));
    children
        .chain([Kind::Pod, Kind::PersistentVolumeClaim, Kind::CertificateSigningRequest])
        .map(Kind::resource)
        .collect()
}
