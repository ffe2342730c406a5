//! Which Tenant a claim means, and what that Tenant and other claims let a namespace have. No I/O.

use std::fmt;

use kube::core::{Selector, SelectorExt};
use tenantry_api::{
    StringMap, Tenant, TenantSpec,
    iam::Access,
    non_empty,
    self_service::{BucketClaim, ClaimGrant, TenantRef},
};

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

    /// The Tenant that an object in namespace `from` refers to.
    pub fn of_tenant(reference: &TenantRef, from: &str) -> Self {
        Self { namespace: non_empty(&reference.namespace).unwrap_or(from).into(), name: reference.name.clone() }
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

/// The Tenant that a claim is bound to, and the bucket.
pub fn binding(claim: &BucketClaim) -> Option<(Place, &str)> {
    let status = claim.status.as_ref()?;
    Some((Place::of_tenant(status.tenant_ref.as_ref()?, &Place::of(claim).namespace), non_empty(&status.bucket_name)?))
}

/// The Tenant that a claim names, or else is bound to.
pub fn named_tenant(claim: &BucketClaim) -> Option<Place> {
    let named = claim.spec.tenant_ref.as_ref().map(|it| Place::of_tenant(it, &Place::of(claim).namespace));
    named.or_else(|| Some(binding(claim)?.0))
}

/// The labels of a Namespace that has no others.
pub fn own_labels(namespace: &str) -> StringMap {
    [(NAME_LABEL.into(), namespace.into())].into()
}

/// A selector that Kubernetes would refuse admits nobody.
pub fn admits(tenant: &Tenant, labels: &StringMap) -> bool {
    let selector = tenant.spec.self_service.as_ref().map(|it| Selector::try_from(it.namespace_selector.clone()));
    selector.is_some_and(|it| it.is_ok_and(|it| it.matches(labels)))
}

pub fn lends(tenant: &TenantSpec, bucket: &str, namespace: &str) -> bool {
    let mut borrowers =
        tenant.buckets.iter().filter(|it| it.name == bucket).flat_map(|it| it.claimable_by.iter().flatten());
    borrowers.any(|it| it == namespace)
}

/// Whether a BucketAccess in `namespace` may have this much of the claim's bucket.
pub fn shares(claim: &BucketClaim, namespace: &str, wanted: Access) -> bool {
    let covers =
        |most| most == wanted || most == Access::ReadWrite || (most, wanted) == (Access::Write, Access::Append);
    Place::of(claim).namespace == namespace
        || claim.spec.shared_with.iter().flatten().any(|it| it.namespace == namespace && covers(it.access))
}
