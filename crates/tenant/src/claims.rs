//! What can be read off a PersistentVolumeClaim.

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::{ResourceExt, api::ObjectMeta};
use tenantry_api::{
    Pool,
    names::{self, Names},
};

pub fn is_bound(claim: &PersistentVolumeClaim) -> bool {
    claim.status.as_ref().and_then(|status| status.phase.as_deref()) == Some("Bound")
        || claim.spec.as_ref().and_then(|spec| spec.volume_name.as_deref()).is_some_and(|name| !name.is_empty())
}

pub fn is_deleted(claim: &PersistentVolumeClaim) -> bool {
    claim.metadata.deletion_timestamp.is_some()
}

/// Whether one of our StatefulSets made the claim, or it was filled from a snapshot. The user may have made any other
/// claim in advance, so that it is still empty.
pub fn was_used(claim: &PersistentVolumeClaim) -> bool {
    let is_filled = claim.spec.as_ref().is_some_and(|it| it.data_source.is_some() || it.data_source_ref.is_some());
    !is_deleted(claim) && (is_filled || (is_bound(claim) && names::made_for(&claim.metadata).is_some()))
}

/// The annotation for the claims of a pool with `existingClaims`, whose names do not tell their pool.
pub fn existing_mark(pool: &Pool) -> Option<(String, String)> {
    (!pool.existing_claims.is_empty()).then(|| (names::EXISTING_CLAIM.into(), "true".into()))
}

pub fn has_existing_mark(claim: &ObjectMeta) -> bool {
    claim.annotations.as_ref().is_some_and(|annotations| annotations.contains_key(names::EXISTING_CLAIM))
}

/// The pool whose StatefulSet made the claim, or that has taken it as one of its `existingClaims`.
pub fn pool<'a>(names: Names<'_>, claim: &'a PersistentVolumeClaim) -> Option<&'a str> {
    let labels = claim.labels();
    let pool = labels.get(names::POOL).filter(|_| labels.get(names::TENANT).is_some_and(|it| it == names.tenant))?;
    if has_existing_mark(&claim.metadata) {
        return Some(pool);
    }
    let (rest, ordinal) = claim.metadata.name.as_ref()?.rsplit_once('-')?;
    (ordinal.parse::<u32>().is_ok() && rest.ends_with(&format!("-{}", names.pool(pool)))).then_some(pool)
}
