//! The Tenant object. It is written out, not derived, because `scheduler` sits beside `spec`.

use std::borrow::Cow;

use k8s_openapi::{NamespaceResourceScope, apimachinery::pkg::apis::meta::v1::OwnerReference};
use kube::{Resource, api::ObjectMeta};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{TenantSpec, TenantStatus, names, non_empty, rules};

/// A MinIO cluster with its users, policies and buckets.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::tenant()))]
pub struct Tenant {
    /// Always minio.min.io/v2.
    pub api_version: Option<String>,
    /// Always Tenant.
    pub kind: Option<String>,
    #[serde(default)]
    #[schemars(schema_with = "rules::metadata")]
    pub metadata: ObjectMeta,
    /// The scheduler for every pool that names none of its own.
    pub scheduler: Option<Scheduler>,
    /// What the tenant should be.
    pub spec: TenantSpec,
    /// What the operator last saw. Output only: a Tenant with no status converges the same.
    pub status: Option<TenantStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Scheduler {
    /// The scheduler's name.
    pub name: String,
}

impl Tenant {
    /// The Tenant's name.
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    /// The namespace in which every reference of the Tenant resolves.
    pub fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    /// The value of one of the Tenant's annotations.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.as_ref()?.get(key).map(String::as_str)
    }

    /// The name of the Service that gives each server its host name.
    pub fn headless_service(&self) -> String {
        non_empty(&self.spec.headless_service_name)
            .map_or_else(|| names::Names::of(self).headless_service(), Into::into)
    }

    /// The S3 URL inside the cluster.
    pub fn url(&self, cluster_domain: &str, tls: bool) -> String {
        let url = names::Names::of(self).url(self.spec.service_name(), cluster_domain, tls);
        match self.spec.service_port(tls) {
            port if port == names::service_port(tls) => url,
            port => format!("{url}:{port}"),
        }
    }

    /// The reference by which the Tenant's deletion collects an object.
    pub fn owner_reference(&self) -> OwnerReference {
        let stated = |value: &Option<String>| value.clone().filter(|_| self.is_external());
        OwnerReference {
            api_version: stated(&self.api_version).unwrap_or_else(|| Self::api_version(&()).into()),
            kind: stated(&self.kind).unwrap_or_else(|| Self::kind(&()).into()),
            name: self.name().into(),
            uid: self.metadata.uid.clone().unwrap_or_default(),
            ..OwnerReference::default()
        }
    }

    /// Whether the operator must leave this Tenant alone.
    pub fn is_paused(&self) -> bool {
        self.annotation(names::PAUSED).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }
}

impl<'a> names::Names<'a> {
    /// The names of `tenant`.
    pub fn of(tenant: &'a Tenant) -> Self {
        Self { tenant: tenant.name(), namespace: tenant.namespace() }
    }
}

impl Resource for Tenant {
    type DynamicType = ();
    type Scope = NamespaceResourceScope;

    fn kind(_: &()) -> Cow<'_, str> {
        "Tenant".into()
    }

    fn group(_: &()) -> Cow<'_, str> {
        "minio.min.io".into()
    }

    fn version(_: &()) -> Cow<'_, str> {
        "v2".into()
    }

    fn plural(_: &()) -> Cow<'_, str> {
        "tenants".into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
