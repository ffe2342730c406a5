//! Which Tenant a claim means, and what that Tenant and other claims let a namespace have. No I/O.

use std::fmt;

use tenantry_api::{
    StringMap, Tenant, external, non_empty,
    self_service::{BucketClaim, ClaimGrant, TenantRef},
};
pub use tenantry_iam::preview::{admits, lends, shares};

/// The label that Kubernetes gives every Namespace.
const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// A namespaced object's full name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub namespace: String,
    pub name: String,
}

impl Place {
    pub fn of(object: &impl kube::Resource) -> Self {
        let metadata = object.meta();
        Self {
            namespace: metadata.namespace.clone().unwrap_or_default(),
            name: metadata.name.clone().unwrap_or_default(),
        }
    }

    /// The claim that an access in namespace `from` refers to.
    pub fn of_claim(grant: &ClaimGrant, from: &str) -> Self {
        Self { namespace: non_empty(&grant.namespace).unwrap_or(from).into(), name: grant.claim.clone() }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// A Tenant or an ExternalTenant, which may have the same name. It is displayed with its kind.
#[derive(Clone, Debug, PartialEq)]
pub struct TenantPlace {
    pub is_external: bool,
    pub place: Place,
}

impl TenantPlace {
    pub fn of(tenant: &Tenant) -> Self {
        Self { is_external: tenant.is_external(), place: Place::of(tenant) }
    }

    /// The one that an object in namespace `from` refers to.
    pub fn named(reference: &TenantRef, from: &str) -> Self {
        let namespace = non_empty(&reference.namespace).unwrap_or(from).into();
        let is_external = reference.kind.as_deref() == Some(external::KIND);
        Self { is_external, place: Place { namespace, name: reference.name.clone() } }
    }

    pub fn kind(&self) -> &'static str {
        if self.is_external { external::KIND } else { "Tenant" }
    }
}

impl fmt::Display for TenantPlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind(), self.place)
    }
}

/// The Tenant that a claim is bound to, and the bucket.
pub fn binding(claim: &BucketClaim) -> Option<(TenantPlace, &str)> {
    let status = claim.status.as_ref()?;
    Some((
        TenantPlace::named(status.tenant_ref.as_ref()?, &Place::of(claim).namespace),
        non_empty(&status.bucket_name)?,
    ))
}

/// The Tenant that a claim names, or else is bound to.
pub fn named_tenant(claim: &BucketClaim) -> Option<TenantPlace> {
    let named = claim.spec.tenant_ref.as_ref().map(|it| TenantPlace::named(it, &Place::of(claim).namespace));
    named.or_else(|| Some(binding(claim)?.0))
}

/// The labels of a Namespace that has no others.
pub fn own_labels(namespace: &str) -> StringMap {
    [(NAME_LABEL.into(), namespace.into())].into()
}
