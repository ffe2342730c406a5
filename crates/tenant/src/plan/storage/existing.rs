//! Pools with `existingClaims`, whose drives come from a MinIO that ran without the operator.

use kube::ResourceExt;
use serde_json::json;
use tenantry_api::{Pool, names};

use super::recovery::returns;
use crate::{
    claims::{self, is_bound, is_deleted},
    kinds::Kind,
    plan::stage::{Action, Inputs, Output, Plan, Target},
    problem::{Problem, Reason, Urgency, some_of},
    record::Record,
};

/// MinIO takes the deployment's ID from the first pool, and does not start if a later pool has another.
pub fn require_first(inputs: &Inputs<'_>) -> Result<(), Problem> {
    let mut later = inputs.spec.pools.iter().skip(1);
    later.find(|pool| !pool.existing_claims.is_empty() && !returns(inputs, pool)).map_or(Ok(()), |pool| {
        Err(Reason::InvalidSpec.because(format!(
            "spec.pools: pool {} has existingClaims, and MinIO knows its data by the first pool; list it first, and \
             give no other pool existingClaims",
            pool.name
        )))
    })
}

/// Drives from another deployment would keep every server from starting.
pub fn may_join(inputs: &Inputs<'_>, pool: &Pool, out: &mut Output) -> bool {
    let may_join = pool.existing_claims.is_empty() || returns(inputs, pool);
    if !may_join {
        out.report(Reason::PoolChanged.because(format!(
            "pool {} has existingClaims, and MinIO cannot merge two deployments, so it stays out; remove the entry, \
             and adopt those claims with a Tenant of their own",
            pool.name
        )));
    }
    may_join
}

/// Why no server may start. If the servers run already, a pod that shares their drives is only reported.
pub fn check_existing_claims(inputs: &Inputs<'_>, record: &Record, out: &mut Output) -> Option<Problem> {
    let seen = inputs.seen;
    let has_begun = seen.record.as_ref().is_some_and(|stored| stored.settings.is_some()) && record.formatted;
    let is_usable = |name: &str| inputs.claim(name).is_some_and(|claim| is_bound(claim) && !is_deleted(claim));
    let listed = record.pools.values().flat_map(|pool| &pool.existing_claims);
    let missing: Vec<_> = listed.filter(|name| !is_usable(name)).cloned().collect();
    if !has_begun && !missing.is_empty() {
        return Some(Reason::ClaimsMissing.because(format!(
            "existingClaims {} do not exist, have no volume or are being deleted, so nothing is started; restore \
             them, or delete the Tenant and apply it with the right names",
            some_of(&missing)
        )));
    }

    let users = Vec::from_iter(seen.claims_in_use.iter().map(|(pod, claim)| format!("pod {pod} has claim {claim}")));
    if users.is_empty() || (has_begun && inputs.spec.hibernates()) {
        return None;
    }
    let mounted = format!("{} mounted for writing", some_of(&users));
    if seen.is_stopped() {
        return Some(Reason::ClaimsInUse.because(format!(
            "{mounted}, so nothing is started; delete the workload that runs it, as kubectl tenantry adopt --apply does"
        )));
    }
    out.report(Reason::ClaimsInUse.because(format!(
        "{mounted} beside the servers, and two servers on one drive can damage it; delete the workload that runs it, \
         and stop whatever brings that back"
    )));
    None
}

/// A plan that writes nothing, since the old servers still need their Services. It keeps what else would stop the new
/// servers, so that the user can mend that before the old ones stop.
pub fn wait_for_claims(out: Output, obstacle: Problem) -> Plan {
    let found = out.into_requests().problems.into_iter().filter(|it| it.reason.urgency() <= Urgency::Waiting);
    Plan { problems: found.chain([obstacle]).collect(), ..Plan::default() }
}

/// Gives the claims what a StatefulSet of ours would have, so that they are known as the pool's without its entry.
pub fn label(inputs: &Inputs<'_>, pool: &Pool, out: &mut Output) {
    let Some((mark, value)) = claims::existing_mark(pool) else { return };
    let mut labels = inputs.names.labels();
    labels.insert(names::POOL.into(), pool.name.clone());
    for claim in inputs.claims_of(pool).into_iter().filter(|claim| !is_deleted(claim)) {
        let has_labels = labels.iter().all(|(key, value)| claim.labels().get(key) == Some(value));
        if !has_labels || !claims::has_existing_mark(&claim.metadata) {
            let change = json!({"metadata": {"labels": labels, "annotations": {&mark: value}}});
            out.step(Action::Patch { target: Target::new(Kind::CLAIM, &claim.metadata), change });
        }
    }
}
