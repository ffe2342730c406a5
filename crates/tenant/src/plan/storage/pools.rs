//! The pools stage: which pools serve, which are joining, and which are gone. The record decides, since a pool that
//! holds objects can drop out of the spec, and MinIO would boot without those objects and say nothing.

use std::collections::BTreeSet;

use tenantry_api::Pool;
use tenantry_minio::{Info, OLDEST_RELEASE};

use super::{
    claims::grow,
    decommission::is_drained,
    existing,
    recovery::{Recovered, note_deployment, require_kept_secrets},
    unknown_claims::{has_claims, refuse_others_claims, refuse_unlisted_claims, review_left_out},
};
use crate::{
    claims::is_bound,
    layout,
    plan::stage::{Inputs, Output},
    problem::{Problem, Reason, some_of},
    record::Record,
};

pub struct Pools {
    /// Its pools are up to date, and its settings are still those that were stored.
    pub record: Record,
    /// The pools that wait to join.
    pub joining: Vec<Pool>,
}

pub fn review_pools(inputs: &Inputs<'_>, recovered: Recovered, out: &mut Output) -> Result<Pools, Problem> {
    let mut record = recovered.into_record();
    if let Some(cluster) = &inputs.seen.servers.cluster {
        note_deployment(inputs, &mut record, &cluster.info.deployment_id, out);
        record.parity = u32::try_from(cluster.info.backend.parity).ok().or(record.parity);
        record.formatted = true;
        report_old_release(&cluster.info, out);
    }
    refuse_others_claims(inputs)?;
    let serving = record.settings.as_ref().map(|settings| settings.pools.clone());
    if let Some(serving) = &serving {
        let mut claims = record.pools.values().flat_map(|pool| layout::claims(inputs.names, pool));
        record.formatted |= claims.all(|name| inputs.claim(&name).is_some_and(is_bound));
        record.drained.retain(|name| !serving.contains(name));
        record.left_out = Some(review_left_out(inputs, &record, serving, out)?);
    } else {
        refuse_unlisted_claims(inputs)?;
        record.left_out = Some(BTreeSet::new());
    }

    let joining = if let Some(serving) = serving.filter(|_| record.formatted) {
        review_serving(inputs, &mut record, &serving, out)?
    } else {
        existing::require_first(inputs)?;
        // While nothing can have been written, the pools are whatever the spec says.
        let may_hold_data = |pool: &Pool| has_claims(inputs, &pool.name) && record.settings.is_none();
        let pools = inputs.spec.pools.iter().filter(|pool| !pool.decommissions() || may_hold_data(pool));
        record.pools = pools.map(|pool| (pool.name.clone(), pool.clone().into())).collect();
        Vec::new()
    };
    require_kept_secrets(inputs, &mut record)?;
    Ok(Pools { record, joining })
}

pub fn report_old_release(info: &Info, out: &mut Output) {
    if let Some(release) = info.oldest_release().filter(|release| *release < OLDEST_RELEASE) {
        out.report(Reason::ServerTooOld.because(format!(
            "a server runs MinIO of {release}, which lacks calls that the operator uses; \
             set spec.image to a release of {OLDEST_RELEASE} or later"
        )));
    }
}

/// Brings [`Record::pools`] up to date for a tenant that may hold data, and returns the pools that wait to join.
fn review_serving(
    inputs: &Inputs<'_>,
    record: &mut Record,
    serving: &[String],
    out: &mut Output,
) -> Result<Vec<Pool>, Problem> {
    record.pools.retain(|name, _| serving.contains(name));
    let mut is_one_missing = false;
    for name in serving {
        let accepted = match (inputs.listed_pool(name), record.pools.get(name).map(Box::as_ref)) {
            (Some(listed), None) => listed.clone(),
            (Some(listed), Some(recorded)) => accept_edit(inputs, listed, recorded, out),
            (None, Some(recorded)) if recorded.decommissions() => continue,
            // Someone drained it and removed its entry, which still counts while the drain is repeated.
            (None, Some(recorded)) if is_drained(inputs, record, name) => {
                Pool { decommission: Some(true), ..recorded.clone() }
            }
            (None, Some(_)) => {
                is_one_missing = true;
                out.report(Reason::PoolMissing.because(format!(
                    "pool {name} is not in spec.pools but has not been drained, so it keeps serving and no pool \
                     joins; add it back under that name, with decommission: true if it is to go"
                )));
                continue;
            }
            (None, None) => {
                return Err(Reason::PoolMissing.because(format!(
                    "pool {name} serves, and neither spec.pools nor the record describes it, so the Tenant is left untouched; \
                     add it back"
                )));
            }
        };
        record.pools.insert(name.clone(), accepted.into());
    }
    record.drained.retain(|name| stays_out(inputs, name, out));

    let is_new = |pool: &&Pool| !serving.contains(&pool.name) && !record.drained.contains(&pool.name);
    let new = inputs.spec.pools.iter().filter(is_new).filter(|it| !it.decommissions());
    let joining: Vec<_> = new.filter(|pool| existing::may_join(inputs, pool, out)).cloned().collect();
    // A missing pool and a new one may be one pool that was renamed by mistake, and joining could not be undone.
    if is_one_missing || joining.is_empty() {
        return Ok(Vec::new());
    }
    if record.pools.values().any(|pool| pool.servers * pool.volumes_per_server == 1) {
        out.report(Reason::PoolChanged.because(
            "the data is on a single drive, which MinIO cannot combine with other pools; \
             restore that pool, and copy the data to a new Tenant to grow",
        ));
        return Ok(Vec::new());
    }
    Ok(joining)
}

/// The spec that a serving pool runs with. An edit of a field that says where its data is does not count.
fn accept_edit(inputs: &Inputs<'_>, listed: &Pool, recorded: &Pool, out: &mut Output) -> Pool {
    fn fixed(pool: &Pool) -> (i32, i32, &str, &tenantry_api::StringMap, &[String]) {
        let claims = (pool.volume_claim_template.name(), &pool.existing_claims);
        (pool.servers, pool.volumes_per_server, claims.0, &pool.selector_labels, claims.1)
    }
    let set = recorded.stateful_set(inputs.names);
    if fixed(listed) == fixed(recorded) && listed.stateful_set(inputs.names) == set {
        return grow(inputs, listed.clone(), recorded, out);
    }
    let (name, (servers, drives, claim, labels, existing)) = (&listed.name, fixed(recorded));
    let existing = match existing {
        [] => String::new(),
        claims => format!(", statefulSetName {set}, existingClaims {}", some_of(claims)),
    };
    out.report(Reason::PoolChanged.because(format!(
        "pool {name} holds data as {servers} servers with {drives} drives each, claim template name {claim:?}{existing} \
         and selectorLabels {labels:?}, and keeps serving so; remove the entry and add it back with those values"
    )));
    recorded.clone()
}

/// A drained pool's drives still carry its old identity, so its name is free again only once they are gone.
fn stays_out(inputs: &Inputs<'_>, name: &str, out: &mut Output) -> bool {
    let is_left = has_claims(inputs, name) || inputs.set_of(name).is_some();
    out.report(match inputs.listed_pool(name).map(Pool::decommissions) {
        Some(true) => Reason::PoolRemovable.because(format!("pool {name} is drained; remove its entry")),
        Some(false) if is_left => Reason::PoolDrained.because(format!(
            "pool {name} was drained and stays out; remove its entry, or delete its claims to have it join anew"
        )),
        _ => return is_left,
    });
    true
}
