//! What is left of a takeover while the usual stages run.

use crate::{
    observed::Child,
    plan::{
        stage::{Action, Inputs, Target},
        writes::Writes,
    },
    pods,
    problem::Reason,
    record::{Record, Takeover},
};

/// Deletes the sidecars' Role once no pod needs it, and returns the next [`Record::takeover`].
pub fn finish(inputs: &Inputs<'_>, record: &Record, Writes { plan, wanted, .. }: &mut Writes) -> Option<Takeover> {
    let (stage, seen) = (record.takeover?, inputs.seen);
    let is_wanted = |child: &&Child| child.is_pool_set() || wanted.contains(&(child.kind, child.name().into()));
    let is_adopting = seen.children.ours.iter().filter(is_wanted).any(|child| child.inherited)
        || plan.prerequisites.iter().chain(&plan.steps).any(|step| matches!(step.action, Action::Patch { .. }));
    let sidecars = seen.pods.iter().filter(|pod| pods::has_sidecar(pod)).count();
    if sidecars > 0 || record.keeps_sidecar() {
        let how = if record.keeps_sidecar() { "together, as bucketDNS uses the sidecar" } else { "one at a time" };
        plan.problems.push(Reason::SidecarsRemain.because(format!(
            "pods with the sidecar of MinIO's operator remain ({sidecars}), and one that restarts reads the Tenant anew, so \
             edit neither pools nor configuration yet; `kubectl tenantry restart` replaces them {how}"
        )));
    } else if stage == Takeover::Sidecars {
        for grant in &seen.legacy.grants {
            let message = format!("Deleted {:?} {}, which only the sidecars needed", grant.kind, grant.name());
            plan.steps
                .push(Action::Delete(Target::new(grant.kind, &grant.metadata)).with_event("SidecarsGone", message));
        }
        return Some(stage).filter(|_| !seen.legacy.grants.is_empty());
    }
    Some(if is_adopting { stage } else { Takeover::Sidecars })
}
