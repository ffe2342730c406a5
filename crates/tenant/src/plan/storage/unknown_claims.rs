//! Claims that the record does not account for. They may hold objects, or be another Tenant's.

use std::collections::BTreeSet;

use kube::ResourceExt;
use tenantry_api::names;

use super::recovery::require_acceptance;
use crate::{
    claims::{self, is_bound, is_deleted},
    plan::stage::{Inputs, Output},
    pods,
    problem::{Problem, Reason},
    record::Record,
};

pub fn has_claims(inputs: &Inputs<'_>, pool: &str) -> bool {
    inputs.seen.claims.iter().any(|claim| claims::pool(inputs.names, claim) == Some(pool))
}

/// Tenant `a` with pool `b-c` derives the same names as Tenant `a-b` with pool `c`.
pub fn refuse_others_claims(inputs: &Inputs<'_>) -> Result<(), Problem> {
    for claim in inputs.spec.pools.iter().flat_map(|pool| inputs.claims_of(pool)) {
        if let Some(other) = claim.labels().get(names::TENANT).filter(|tenant| *tenant != inputs.names.tenant) {
            return Err(Reason::NameTaken.because(format!(
                "claim {} belongs to Tenant {other}, so this Tenant is left untouched; give it or its pool another name",
                claim.name_any()
            )));
        }
    }
    Ok(())
}

/// With no record, every pool that has volumes must be in the spec.
pub fn refuse_unlisted_claims(inputs: &Inputs<'_>) -> Result<(), Problem> {
    for claim in inputs.seen.claims.iter().filter(|it| claims::has_existing_mark(&it.metadata) && !is_deleted(it)) {
        let (name, pool) = (claim.name_any(), claims::pool(inputs.names, claim).and_then(|it| inputs.listed_pool(it)));
        if let Some(pool) = pool.filter(|pool| !pool.existing_claims.contains(&name)) {
            return Err(Reason::UnknownVolumes.because(format!(
                "claim {name} holds a drive of pool {}, whose existingClaims lack it; delete the Tenant and apply it \
                 with the pool's existingClaims, or delete that claim",
                pool.name
            )));
        }
    }
    let unknown = pools_with_volumes(inputs).into_iter().find(|pool| inputs.listed_pool(pool).is_none());
    unknown.map_or(Ok(()), |pool| Err(Reason::UnknownVolumes.because(describe(inputs, &pool))))
}

/// The next [`Record::left_out`]. Any other pool with volumes may have joined after the record was written.
pub fn review_left_out(
    inputs: &Inputs<'_>,
    record: &Record,
    serving: &[String],
    out: &mut Output,
) -> Result<BTreeSet<String>, Problem> {
    let is_wanted = |pool: &str| inputs.listed_pool(pool).is_some_and(|listed| !listed.decommissions());
    let mut unknown = pools_with_volumes(inputs);
    unknown.retain(|pool| !is_wanted(pool) && !serving.contains(pool) && !record.drained.contains(pool));
    // An older record has no such list. If its servers run without these pools, they are not part of the deployment.
    let found = || if inputs.seen.starts_anew() { BTreeSet::new() } else { unknown.clone() };
    let mut left_out = record.left_out.clone().unwrap_or_else(found);
    let sets = || inputs.seen.children.pool_sets();
    let never_joined = sets().filter(|set| !record.formatted || set.pod_annotation(pods::EPOCH) == Some(pods::JOINING));
    left_out.extend(never_joined.filter_map(|set| set.label(names::POOL)).filter(|it| !is_wanted(it)).map(Into::into));
    left_out.retain(|pool| {
        let has_joined = record.formatted && serving.contains(pool);
        !has_joined && (has_claims(inputs, pool) || sets().any(|set| set.label(names::POOL) == Some(pool)))
    });

    for pool in &unknown - &left_out {
        let message = format!("{}; to keep them and go on without their objects", describe(inputs, &pool));
        match require_acceptance(inputs, Reason::UnknownVolumes, &message, (&record.deployment_id, &pool)) {
            Ok(()) => drop(left_out.insert(pool)),
            Err(problem) if inputs.seen.starts_anew() => return Err(problem),
            Err(problem) => out.report(problem),
        }
    }
    Ok(left_out)
}

fn pools_with_volumes(inputs: &Inputs<'_>) -> BTreeSet<String> {
    let bound = inputs.seen.claims.iter().filter(|claim| is_bound(claim) && !is_deleted(claim));
    bound.filter_map(|claim| claims::pool(inputs.names, claim)).map(String::from).collect()
}

fn describe(inputs: &Inputs<'_>, pool: &str) -> String {
    let (state, remedy) = match inputs.listed_pool(pool) {
        Some(_) => ("has not joined", "set its decommission to false until it has"),
        None => ("is not in spec.pools", "add the pool back"),
    };
    format!(
        "there are claims of pool {pool}, which {state}, and no record says that it was drained; \
         {remedy}, or delete the claims labelled {},{}={pool}",
        inputs.names.selector(),
        names::POOL
    )
}
