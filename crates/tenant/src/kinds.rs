//! Kinds of Kubernetes object.

use std::fmt;

use k8s_openapi::api::{
    apps::v1::StatefulSet,
    certificates::v1::CertificateSigningRequest,
    core::v1::{ConfigMap, PersistentVolumeClaim, Pod, Secret, Service, ServiceAccount},
    rbac::v1::{Role, RoleBinding},
};
use kube::{
    Api,
    api::{ApiResource, DynamicObject, GroupVersionKind},
};
use tenantry_runtime::Context;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind {
    name: &'static str,
    group: &'static str,
    version: &'static str,
}

/// The constants are for kinds that the controller also reads. One that it only writes needs none.
impl Kind {
    pub const CERTIFICATE: Self = Self::custom("cert-manager.io", "Certificate");
    pub const CLAIM: Self = Self::of::<PersistentVolumeClaim>();
    pub const CONFIG_MAP: Self = Self::of::<ConfigMap>();
    pub const POD: Self = Self::of::<Pod>();
    pub const ROLE: Self = Self::of::<Role>();
    pub const ROLE_BINDING: Self = Self::of::<RoleBinding>();
    pub const SECRET: Self = Self::of::<Secret>();
    pub const SERVICE: Self = Self::of::<Service>();
    pub const SERVICE_ACCOUNT: Self = Self::of::<ServiceAccount>();
    pub const SERVICE_MONITOR: Self = Self::custom("monitoring.coreos.com", "ServiceMonitor");
    pub const SIGNING_REQUEST: Self = Self::of::<CertificateSigningRequest>();
    pub const STATEFUL_SET: Self = Self::of::<StatefulSet>();

    pub const fn of<K: k8s_openapi::Resource>() -> Self {
        Self { name: K::KIND, group: K::GROUP, version: K::VERSION }
    }

    /// A kind of version v1 that a CRD defines.
    pub const fn custom(group: &'static str, name: &'static str) -> Self {
        Self { name, group, version: "v1" }
    }

    pub fn name(self) -> &'static str {
        self.name
    }

    pub fn resource(self) -> ApiResource {
        ApiResource::from_gvk(&GroupVersionKind::gvk(self.group, self.version, self.name))
    }

    pub fn api(self, context: &Context) -> Api<DynamicObject> {
        match self {
            Self::SIGNING_REQUEST => Api::all_with(context.client(), &self.resource()),
            _ => Api::namespaced_with(context.client(), context.tenant.namespace(), &self.resource()),
        }
    }
}

/// Messages name a kind as `kubectl` does.
impl fmt::Debug for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}
