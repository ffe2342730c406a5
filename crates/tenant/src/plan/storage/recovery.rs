//! The record, the volumes and the kept Secrets may not match, as when a backup is restored in part or out of order.
//! The Tenant then waits for the rest, since a restore skips any object that the operator has made anew meanwhile.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use serde::Serialize;
use tenantry_api::{Issuer, Pool, names};
use tenantry_runtime::digest;

use crate::{
    claims::{self, was_used},
    environment::root,
    kinds::Kind,
    layout,
    plan::stage::{Inputs, Output},
    pods::{self, SETTINGS},
    problem::{Problem, Reason, annotate_command, some_of},
    record::{Record, Settings},
};

/// A record whose volumes exist, and whose pools have yet to be reviewed.
pub struct Recovered(Record);

impl Recovered {
    /// Whether a takeover has yet to begin, or has yet to annotate some pods.
    pub fn awaits_takeover(&self, inputs: &Inputs<'_>) -> bool {
        let mut unannotated = inputs.seen.legacy.pods.iter();
        inputs.seen.awaits_takeover()
            || (self.0.inherited().is_some() && unannotated.any(|pod| self.0.pools.contains_key(pods::pool(pod))))
    }

    /// Whether no server has ever run, as far as the record, the pods and the claims tell.
    pub fn has_no_data(&self, inputs: &Inputs<'_>) -> bool {
        let is_new = |pool: &Pool| pool.existing_claims.is_empty() && !inputs.claims_of(pool).into_iter().any(was_used);
        self.0.settings.is_none()
            && inputs.seen.starts_anew()
            && inputs.spec.pools.iter().all(is_new)
            && inputs.seen.claims.iter().all(|claim| claims::pool(inputs.names, claim).is_none())
    }

    pub fn into_record(self) -> Record {
        self.0
    }
}

pub fn refuse_taken_names(inputs: &Inputs<'_>) -> Result<(), Problem> {
    // While the old servers run, their StatefulSet has the name that a pool is going to take.
    let is_old_set = |(kind, name): &(Kind, String)| {
        let mut named = inputs.spec.pools.iter().filter_map(|pool| pool.stateful_set_name.as_ref());
        *kind == Kind::STATEFUL_SET && !inputs.seen.claims_in_use.is_empty() && named.any(|set| set == name)
    };
    let Some((kind, name)) = inputs.seen.children.taken.iter().find(|it| !is_old_set(it)) else { return Ok(()) };
    Err(Reason::NameTaken.because(format!(
        "{kind:?} {name} was not made by Tenantry for this Tenant, so the Tenant is left untouched; \
             remove it, or give the Tenant or its pool another name"
    )))
}

/// The stored record, with the StatefulSets' settings if it is lost or older than they are.
pub fn recall(inputs: &Inputs<'_>, salt: &str) -> Record {
    let mut record = inputs.seen.record.clone().unwrap_or_default();
    let newest = (inputs.seen.children.pool_sets())
        .filter_map(|set| serde_json::from_str::<Settings>(set.annotation(SETTINGS)?).ok())
        .max_by_key(|it| it.epoch);
    if newest.as_ref().map(|it| it.epoch) > record.settings.as_ref().map(|it| it.epoch) {
        (record.settings, record.formatted) = (newest, true);
        (record.left_out, record.kms, record.root) = (None, None, None);
    }
    if record.salt.is_empty() {
        record.salt = salt.into();
    }
    record
}

/// Fails if a pool that held data would start on new claims. A record with nothing left to describe is dropped.
pub fn recover(inputs: &Inputs<'_>, salt: &str) -> Result<Recovered, Problem> {
    refuse_taken_names(inputs)?;
    let mut record = recall(inputs, salt);
    let serving = record.settings.as_ref().map(|settings| record.pools_of(settings)).unwrap_or_default();
    let gone: Vec<_> = serving.iter().filter(|pool| is_gone(inputs, pool)).map(|pool| pool.name.clone()).collect();
    let are_all_gone = gone.len() == serving.len();
    if let Some(deployment) = record.deployment_id.as_ref().filter(|_| !gone.is_empty()) {
        let message = format!(
            "the record describes deployment {deployment}, and the claims of pool {} are gone, so no empty ones are \
             made in their place; restore the claims, or to go on without their objects",
            some_of(&gone)
        );
        require_acceptance(inputs, Reason::DeploymentGone, &message, (deployment, &gone, claim_ids(inputs, serving)))?;
        record.deployment_id.take_if(|_| are_all_gone);
    }
    if are_all_gone && inputs.seen.starts_anew() && record.pools.values().all(|pool| is_gone(inputs, pool)) {
        record = Record { salt: record.salt, ..Record::default() };
    }
    Ok(Recovered(record))
}

/// Records MinIO's deployment ID. Servers with another ID run on other volumes than the record describes.
pub(super) fn note_deployment(inputs: &Inputs<'_>, record: &mut Record, running: &str, out: &mut Output) {
    if let Some(recorded) = record.deployment_id.as_ref().filter(|recorded| *recorded != running) {
        let message = format!(
            "the record describes deployment {recorded}, and the servers run {running}, which has none of its objects; \
             hibernate and restore its claims, or to go on with these volumes"
        );
        if let Err(problem) = require_acceptance(inputs, Reason::DeploymentGone, &message, (recorded, running)) {
            return out.report(problem);
        }
    }
    record.deployment_id = Some(running.into());
}

/// Fails if servers would start on used volumes without the Secrets that were kept with them.
pub(super) fn require_kept_secrets(inputs: &Inputs<'_>, record: &mut Record) -> Result<(), Problem> {
    let Inputs { names, seen, .. } = *inputs;
    let (present, absent): (BTreeSet<_>, BTreeSet<_>) =
        generated_secrets(inputs).into_iter().partition(|name| seen.sources.secret(name).is_some());
    // Existing claims hold data by design, and had kept Secrets only if a Tenant has run on them before.
    let had_secrets = |pool: &Pool| {
        let is_new = |claim: &PersistentVolumeClaim| {
            !pool.existing_claims.is_empty() && names::made_for(&claim.metadata).is_none()
        };
        inputs.claims_of(pool).into_iter().any(|claim| was_used(claim) && !is_new(claim))
    };
    let missing: Vec<_> = match record.settings {
        None if record.pools.values().map(Box::as_ref).any(had_secrets) => {
            [names.record("tenant")].into_iter().chain(absent).collect()
        }
        Some(_) if seen.starts_anew() => absent.intersection(&record.kept).cloned().collect(),
        _ => Vec::new(),
    };
    if !missing.is_empty() {
        let message = format!(
            "the volumes hold data from before, and Secrets that were kept with them are missing ({}), so nothing is \
             started; restore the Secrets labelled {}={}, or to have new ones made, which no client knows",
            some_of(&missing),
            names::KEPT_WITH_VOLUMES,
            names.tenant
        );
        require_acceptance(
            inputs,
            Reason::KeptSecretsMissing,
            &message,
            claim_ids(inputs, record.pools.values().map(Box::as_ref)),
        )?;
        // Root's new name will be random, so it needs no check against the users' names.
        record.root.take_if(|_| missing.contains(&names.root_secret()));
    }
    record.kept.retain(|name| !missing.contains(name));
    record.kept.extend(present);
    Ok(())
}

/// The next [`Record::kept`]. Until the spec is in force, the servers may use a Secret that the spec no longer needs.
pub fn secrets_in_use(inputs: &Inputs<'_>, record: &Record, problems: &[Problem]) -> BTreeSet<String> {
    if problems.iter().any(|it| it.blocks) { record.kept.clone() } else { &record.kept & &generated_secrets(inputs) }
}

/// Whether a pool that the record lacks may hold objects, so that servers must not start without it.
pub fn returns(inputs: &Inputs<'_>, pool: &Pool) -> bool {
    inputs.seen.starts_anew()
        && layout::claims(inputs.names, pool).iter().all(|it| inputs.claim(it).is_some_and(was_used))
}

/// Fails unless the user has accepted exactly these `facts`. `message` ends with what accepting them is for.
pub(super) fn require_acceptance(
    inputs: &Inputs<'_>,
    reason: Reason,
    message: &str,
    facts: impl Serialize,
) -> Result<(), Problem> {
    let id = digest(&(reason.name(), facts));
    if inputs.tenant.annotation(names::ACCEPT_VOLUMES).is_some_and(|given| given == id || given == "always") {
        return Ok(());
    }
    Err(reason.because(format!("{message}, run: {}", annotate_command(inputs.names, names::ACCEPT_VOLUMES, &id))))
}

fn is_gone(inputs: &Inputs<'_>, pool: &Pool) -> bool {
    inputs.set_of(&pool.name).is_none_or(|set| set.number("/spec/replicas") == 0)
        && inputs.seen.pods.iter().all(|pod| pods::pool(pod) != pool.name)
        && inputs.claims_of(pool).is_empty()
}

fn claim_ids<'p>(inputs: &Inputs<'_>, pools: impl IntoIterator<Item = &'p Pool>) -> Vec<Option<String>> {
    pools.into_iter().flat_map(|pool| inputs.claims_of(pool)).map(|claim| claim.metadata.uid.clone()).collect()
}

/// The kept Secrets that this spec uses, and that the controller would generate.
fn generated_secrets(&Inputs { spec, names, .. }: &Inputs<'_>) -> BTreeSet<String> {
    let has_own_identity = spec.external_client_cert_secret.as_ref().is_some_and(|it| !it.name.is_empty());
    let secrets = [
        root::is_generated(spec).then(|| names.root_secret()),
        (spec.issuer() == Some(Issuer::Internal)).then(|| names.authority_secret()),
        (spec.kes.is_some() && !has_own_identity).then(|| names.kes_identity_secret()),
        spec.sftp().then(|| names.sftp_secret()),
        spec.built_in_kms().filter(|kms| kms.key_secret.is_none()).map(|_| names.encryption_key_secret()),
    ];
    secrets.into_iter().flatten().collect()
}
