//! `volumeDeletionPolicy`: whether the Tenant owns its claims, and the Secrets that unlock them.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Resource, ResourceExt, api::ObjectMeta};
use serde_json::json;
use tenantry_api::{Tenant, names::Names};

use crate::{
    claims,
    kinds::Kind,
    layout,
    observed::Observed,
    plan::stage::{Action, Step, Target},
    record::Record,
};

pub fn set_owners(tenant: &Tenant, seen: &Observed, record: Option<&Record>) -> Vec<Step> {
    let (names, deletes) = (Names::of(tenant), tenant.spec.deletes_volumes());
    let drives: BTreeSet<_> =
        record.iter().flat_map(|it| it.pools.values()).flat_map(|pool| layout::claims(names, pool)).collect();
    let claims = seen.claims.iter().map(|claim| {
        let is_ours = claims::pool(names, claim).is_some() || drives.contains(&claim.name_any());
        (Kind::CLAIM, &claim.metadata, deletes && is_ours)
    });
    let secrets = seen.kept.iter().map(|secret| (Kind::SECRET, secret, deletes));
    claims
        .chain(secrets)
        .filter_map(|(kind, metadata, owned)| {
            set_owner(tenant, kind, metadata, owned.then(|| tenant.owner_reference()))
        })
        .collect()
}

/// Makes `wanted` the object's only reference to a Tenant of this name. Its other owners stay.
pub fn set_owner(tenant: &Tenant, kind: Kind, metadata: &ObjectMeta, wanted: Option<OwnerReference>) -> Option<Step> {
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
