//! Claims: growing them, correcting those that never bound, and deleting a drained pool's.

use k8s_openapi::{
    api::core::v1::{PersistentVolumeClaim, PersistentVolumeClaimSpec},
    apimachinery::pkg::api::resource::Quantity,
};
use kube::ResourceExt;
use serde_json::json;
use tenantry_api::{Pool, StringMap, names, quantity, requested_size};

use super::{Action, Planner, action::Target, ownership::pool_of, workload::Workload};
use crate::{
    kinds::Kind,
    problem::Reason,
    render::{
        is_empty, layout,
        statefulset::{SHAPE, claim_shape},
        trimmed,
    },
};

pub(super) fn is_bound(claim: &PersistentVolumeClaim) -> bool {
    claim.status.as_ref().and_then(|status| status.phase.as_deref()) == Some("Bound") || has_volume(claim)
}

/// Whether the operator knows a claim by this label or annotation, or Kubernetes provisions and binds it by that.
fn is_reserved(key: &str) -> bool {
    let domains =
        ["v1.min.io/", "tenantry.dev/", "pv.kubernetes.io/", "volume.kubernetes.io/", "volume.beta.kubernetes.io/"];
    key == names::MANAGED_BY || domains.iter().any(|domain| key.starts_with(domain))
}

fn has_volume(claim: &PersistentVolumeClaim) -> bool {
    claim.spec.as_ref().and_then(|spec| spec.volume_name.as_deref()).is_some_and(|name| !name.is_empty())
}

fn size(spec: &PersistentVolumeClaimSpec) -> u64 {
    requested_size(spec).and_then(quantity::bytes).unwrap_or_default()
}

fn request(claim: &PersistentVolumeClaim) -> u64 {
    claim.spec.as_ref().map(size).unwrap_or_default()
}

fn capacity(claim: &PersistentVolumeClaim) -> Option<u64> {
    quantity::bytes(claim.status.as_ref()?.capacity.as_ref()?.get("storage")?)
}

impl<'a> Planner<'a> {
    fn drives_of(&self, pool: &Pool) -> Vec<&'a PersistentVolumeClaim> {
        let claims = layout::claims(self.names, pool).into_iter().filter_map(|name| self.claim(&name));
        claims.filter(|claim| claim.metadata.deletion_timestamp.is_none()).collect()
    }

    /// Grows the pool's claims, and returns it with the size that its template may have: the new one only once every
    /// claim has taken it, so that a size which cannot be had is undone by restoring the old one.
    pub(super) fn with_attainable_size(&mut self, mut listed: Pool, recorded: &Pool) -> Pool {
        let (wanted, before) = (size(&listed.volume_claim_template.spec), size(&recorded.volume_claim_template.spec));
        let text = |pool: &Pool| {
            requested_size(&pool.volume_claim_template.spec).map(|Quantity(it)| it.clone()).unwrap_or_default()
        };
        let bound: Vec<_> = self.drives_of(&listed).into_iter().filter(|claim| capacity(claim).is_some()).collect();
        let mut attained = true;
        if wanted < before && bound.iter().any(|claim| request(claim) > wanted) {
            attained = false;
            self.report(Reason::VolumeCannotShrink.because(format!(
                "pool {}: volumes cannot shrink from {} to {}; restore the size, or add a smaller pool and decommission this one",
                listed.name,
                text(recorded),
                text(&listed)
            )));
        }
        for claim in bound.iter().filter(|claim| request(claim) < wanted && capacity(claim) < Some(wanted)) {
            attained = false;
            let target = Target::new(Kind::PersistentVolumeClaim, &claim.metadata);
            let message = format!("Growing claim {} to {}", target.name, text(&listed));
            self.step(Action::GrowClaim { target, size: text(&listed) }.announced("VolumeGrowing", message));
        }
        if let Some(claim) = bound.iter().find(|claim| capacity(claim) < Some(wanted)) {
            let conditions = claim.status.iter().flat_map(|status| status.conditions.iter().flatten());
            let detail: String = conditions.filter_map(|it| Some(format!(": {}", it.message.as_ref()?))).collect();
            self.report(Reason::VolumesGrowing.because(format!(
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

    pub(super) fn tend_claims(&mut self, workload: &Workload) {
        // A claim with no volume holds nothing, and its StatefulSet makes it again from the corrected template.
        for member in
            workload.members.iter().filter(|member| self.current_set(&member.set).is_some()).collect::<Vec<_>>()
        {
            let shape = claim_shape(&member.pool.volume_claim_template);
            for claim in self.drives_of(&member.pool) {
                if !is_bound(claim) && claim.annotations().get(SHAPE).is_some_and(|made_from| *made_from != shape) {
                    self.delete_claim(claim, "it has no volume, and its template has changed");
                }
            }
        }
        workload.members.iter().for_each(|member| self.label_claims(&member.pool));
        let is_settled = self.record.settled.as_ref() == Some(&workload.digest());
        // A record that is older than the volumes, or of others, may call a pool drained that holds objects again.
        let is_certain =
            is_settled && self.plan.problems.iter().all(|problem| problem.reason != Reason::DeploymentGone);
        for claim in self.seen.claims.iter().filter(|claim| claim.metadata.deletion_timestamp.is_none()) {
            let Some(pool) = pool_of(self.names, claim) else { continue };
            let has_servers = self.seen.children.get(Kind::StatefulSet, &self.names.pool(pool)).is_some();
            if has_servers || workload.members.iter().any(|member| member.pool.name == pool) {
                continue;
            }
            if !is_bound(claim) && names::made_for(&claim.metadata).is_some() {
                self.delete_claim(claim, "it has no volume, and its pool was withdrawn");
            } else if self.record.drained.contains(pool)
                && self.listed_pool(pool).is_none_or(Pool::decommissions)
                && self.tenant.spec.deletes_volumes()
                && is_certain
            {
                self.delete_claim(claim, "its pool is drained, and volumeDeletionPolicy is Delete");
            }
        }
    }

    /// A StatefulSet gives its template's labels and annotations only to new claims. None is ever removed, since
    /// nothing tells who put it there.
    fn label_claims(&mut self, pool: &Pool) {
        let tenant = self.tenant;
        let mut claims: Vec<_> = self.drives_of(pool).into_iter().map(|it| (it, &pool.volume_claim_template)).collect();
        for template in tenant.spec.side_cars.iter().flat_map(|it| &it.volume_claim_templates) {
            let found =
                layout::pods(self.names, pool).filter_map(|pod| self.claim(&format!("{}-{pod}", template.name())));
            claims.extend(found.map(|claim| (claim, template)));
        }
        for (claim, template) in claims.into_iter().filter(|(claim, _)| claim.metadata.deletion_timestamp.is_none()) {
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
                let target = Target::new(Kind::PersistentVolumeClaim, &claim.metadata);
                self.step(Action::Amend { target, change: json!({"metadata": metadata}) });
            }
        }
    }

    fn delete_claim(&mut self, claim: &PersistentVolumeClaim, why: &str) {
        let target = Target::exact(Kind::PersistentVolumeClaim, &claim.metadata);
        let message = format!("Deleted claim {}: {why}", target.name);
        self.step(Action::Delete(target).announced("ClaimDeleted", message));
    }
}
