//! Grows claims, labels them, corrects those that never bound, and deletes those of a drained pool.

use k8s_openapi::{
    api::core::v1::{PersistentVolumeClaim, PersistentVolumeClaimSpec},
    apimachinery::pkg::api::resource::Quantity,
};
use kube::ResourceExt;
use serde_json::json;
use tenantry_api::{Pool, StringMap, names, quantity, requested_size};

use super::existing;
use crate::{
    claims::{self, is_bound, is_deleted},
    json::{is_empty, trimmed},
    kinds::Kind,
    layout,
    plan::{
        stage::{Action, Inputs, Output, Target},
        workload::InForce,
    },
    pods::SHAPE,
    problem::Reason,
    render::statefulset::claim_shape,
};

fn size(spec: &PersistentVolumeClaimSpec) -> u64 {
    requested_size(spec).and_then(quantity::bytes).unwrap_or_default()
}

pub fn request(claim: &PersistentVolumeClaim) -> u64 {
    claim.spec.as_ref().map(size).unwrap_or_default()
}

pub fn capacity(claim: &PersistentVolumeClaim) -> Option<u64> {
    quantity::bytes(claim.status.as_ref()?.capacity.as_ref()?.get("storage")?)
}

/// Grows the pool's claims, and returns the pool with the size that its template may have. The template gets the new
/// size only once every claim has taken it, so that restoring the old size undoes a request that cannot be met.
pub fn grow(inputs: &Inputs<'_>, mut listed: Pool, recorded: &Pool, out: &mut Output) -> Pool {
    let (wanted, before) = (size(&listed.volume_claim_template.spec), size(&recorded.volume_claim_template.spec));
    let text = |pool: &Pool| {
        requested_size(&pool.volume_claim_template.spec).map(|Quantity(it)| it.clone()).unwrap_or_default()
    };
    let mut bound = inputs.claims_of(&listed);
    bound.retain(|claim| !is_deleted(claim) && capacity(claim).is_some());
    let mut attained = true;
    if wanted < before && bound.iter().any(|claim| request(claim) > wanted) {
        attained = false;
        out.report(Reason::VolumeCannotShrink.because(format!(
                "pool {}: volumes cannot shrink from {} to {}; restore the size, or add a smaller pool and decommission this one",
                listed.name,
                text(recorded),
                text(&listed)
            )));
    }
    for claim in bound.iter().filter(|claim| request(claim) < wanted && capacity(claim) < Some(wanted)) {
        attained = false;
        let target = Target::new(Kind::CLAIM, &claim.metadata);
        let message = format!("Growing claim {} to {}", target.name, text(&listed));
        out.step(Action::GrowClaim { target, size: text(&listed) }.with_event("VolumeGrowing", message));
    }
    if let Some(claim) = bound.iter().find(|claim| capacity(claim) < Some(wanted)) {
        let conditions = claim.status.iter().flat_map(|status| status.conditions.iter().flatten());
        let detail: String = conditions.filter_map(|it| Some(format!(": {}", it.message.as_ref()?))).collect();
        out.report(Reason::VolumesGrowing.because(format!(
            "claim {} is growing to {}{detail}",
            claim.name_any(),
            text(&listed)
        )));
    }
    if !attained {
        listed.volume_claim_template.spec.resources.clone_from(&recorded.volume_claim_template.spec.resources);
    }
    listed
}

pub fn maintain_claims(inputs: &Inputs<'_>, InForce { record, workload, .. }: &InForce, out: &mut Output) {
    let Some(workload) = workload else { return };
    // A claim with no volume holds nothing, and its StatefulSet makes it again from the corrected template.
    for pool in workload.pools.iter().filter(|it| it.is_live(inputs)).map(|it| &it.pool) {
        let shape = claim_shape(&pool.volume_claim_template);
        for claim in inputs.claims_of(pool).into_iter().filter(|claim| !is_deleted(claim) && !is_bound(claim)) {
            if claim.annotations().get(SHAPE).is_some_and(|made_from| *made_from != shape) {
                delete(claim, "it has no volume, and its template has changed", out);
            }
        }
    }
    workload.pools.iter().for_each(|it| copy_labels(inputs, &it.pool, out));
    workload.serving().for_each(|it| existing::label(inputs, &it.pool, out));

    // A record that is older than the volumes, or that describes others, may call a pool drained that holds objects.
    let mut running = inputs.seen.servers.cluster.iter().map(|cluster| &cluster.info.deployment_id);
    let is_certain =
        record.settled == Some(workload.digest()) && running.all(|id| record.deployment_id.as_ref() == Some(id));
    for claim in inputs.seen.claims.iter().filter(|claim| !is_deleted(claim)) {
        let is_unused = |pool: &&str| inputs.set_of(pool).is_none() && workload.pool(pool).is_none();
        let Some(pool) = claims::pool(inputs.names, claim).filter(is_unused) else { continue };
        if !is_bound(claim) && names::made_for(&claim.metadata).is_some() {
            delete(claim, "it has no volume, and its pool was withdrawn", out);
        } else if record.drained.contains(pool)
            && inputs.listed_pool(pool).is_none_or(Pool::decommissions)
            && inputs.spec.deletes_volumes()
            && is_certain
        {
            delete(claim, "its pool is drained, and volumeDeletionPolicy is Delete", out);
        }
    }
}

/// A StatefulSet gives its template's labels and annotations only to new claims, so this copies them to the others.
/// None is ever removed, since nothing tells who put it there.
fn copy_labels(inputs: &Inputs<'_>, pool: &Pool, out: &mut Output) {
    let mut claims: Vec<_> = inputs.claims_of(pool).into_iter().map(|it| (it, &pool.volume_claim_template)).collect();
    for template in inputs.spec.side_cars.iter().flat_map(|it| &it.volume_claim_templates) {
        let found =
            layout::pods(inputs.names, pool).filter_map(|pod| inputs.claim(&format!("{}-{pod}", template.name())));
        claims.extend(found.map(|claim| (claim, template)));
    }
    for (claim, template) in claims.into_iter().filter(|(claim, _)| !is_deleted(claim)) {
        let missing = |wanted: &StringMap, present: &StringMap| -> StringMap {
            let is_due = |(key, value): &(&String, &String)| {
                present.get(*key) != Some(value) && !is_reserved(key) && !pool.selector_labels.contains_key(*key)
            };
            wanted.iter().filter(is_due).map(|(key, value)| (key.clone(), value.clone())).collect()
        };
        let metadata = trimmed(json!({
            "labels": missing(&template.metadata.labels, claim.labels()),
            "annotations": missing(&template.metadata.annotations, claim.annotations()),
        }));
        if !is_empty(&metadata) {
            let target = Target::new(Kind::CLAIM, &claim.metadata);
            out.step(Action::Patch { target, change: json!({"metadata": metadata}) });
        }
    }
}

/// Whether the operator knows a claim by this label or annotation, or Kubernetes provisions and binds it by that.
fn is_reserved(key: &str) -> bool {
    let domains =
        ["v1.min.io/", "tenantry.dev/", "pv.kubernetes.io/", "volume.kubernetes.io/", "volume.beta.kubernetes.io/"];
    key == names::MANAGED_BY || domains.iter().any(|domain| key.starts_with(domain))
}

fn delete(claim: &PersistentVolumeClaim, why: &str, out: &mut Output) {
    let target = Target::exact(Kind::CLAIM, &claim.metadata);
    let message = format!("Deleted claim {}: {why}", target.name);
    out.step(Action::Delete(target).with_event("ClaimDeleted", message));
}
