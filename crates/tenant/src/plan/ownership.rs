//! `volumeDeletionPolicy`: whether the Tenant owns its claims, and the Secrets that unlock them.

use std::collections::BTreeSet;

use k8s_openapi::{api::core::v1::PersistentVolumeClaim, apimachinery::pkg::apis::meta::v1::OwnerReference};
use kube::{Resource, ResourceExt, api::ObjectMeta};
use serde_json::json;
use tenantry_api::{
    Tenant,
    names::{self, Names},
};

use super::{Action, Step, action::Target};
use crate::{kinds::Kind, observe::Observed, record::Record, render::layout};

/// The pool whose StatefulSet made a claim.
pub(super) fn pool_of<'a>(names: Names<'_>, claim: &'a PersistentVolumeClaim) -> Option<&'a str> {
    let pool = claim
        .labels()
        .get(names::POOL)
        .filter(|_| claim.labels().get(names::TENANT).is_some_and(|it| it == names.tenant))?;
    let (rest, ordinal) = claim.metadata.name.as_ref()?.rsplit_once('-')?;
    (ordinal.parse::<u32>().is_ok() && rest.ends_with(&format!("-{}", names.pool(pool)))).then_some(pool)
}

pub(super) fn steps(tenant: &Tenant, seen: &Observed, record: Option<&Record>) -> Vec<Step> {
    let (names, deletes) = (Names::of(tenant), tenant.spec.deletes_volumes());
    let drives: BTreeSet<_> =
        record.iter().flat_map(|it| it.pools.values()).flat_map(|pool| layout::claims(names, pool)).collect();
    let claims = seen.claims.iter().map(|claim| {
        let is_ours = pool_of(names, claim).is_some() || drives.contains(&claim.name_any());
        (Kind::PersistentVolumeClaim, &claim.metadata, deletes && is_ours)
    });
    let secrets = seen.kept.iter().map(|secret| (Kind::Secret, secret, deletes));
    claims
        .chain(secrets)
        .filter_map(|(kind, metadata, owned)| own(tenant, kind, metadata, owned.then(|| tenant.owner_reference())))
        .collect()
}

/// Owners other than a Tenant of this name are left as they are.
pub(super) fn own(tenant: &Tenant, kind: Kind, metadata: &ObjectMeta, wanted: Option<OwnerReference>) -> Option<Step> {
    let (now, mut owners): (Vec<_>, Vec<_>) = metadata
        .owner_references
        .iter()
        .flatten()
        .cloned()
        .partition(|owner| owner.kind == Tenant::kind(&()) && owner.name == tenant.name());
    if now == wanted.as_slice() || metadata.deletion_timestamp.is_some() {
        return None;
    }
    owners.extend(wanted);
    Some(Action::SetOwners { target: Target::exact(kind, metadata), owners: json!(owners) }.into())
}
