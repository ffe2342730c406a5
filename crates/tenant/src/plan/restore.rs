//! Volumes and kept Secrets that do not match, as when a backup is restored in part or out of order. The Tenant waits
//! for the rest, since whatever the operator made in its place would take its name, and a restore skips what exists.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use serde::Serialize;
use tenantry_api::{Issuer, Pool, names};
use tenantry_runtime::digest;

use super::{Planner, volumes::is_bound};
use crate::{
    environment::root,
    kinds::Kind,
    pods,
    problem::{Problem, Reason, some_of},
    record::Record,
    render::layout,
};

impl<'a> Planner<'a> {
    /// Fails if a pool that held data would start on new claims. A record with nothing left to describe is dropped.
    pub(super) fn require_recorded_volumes(&mut self) -> Result<(), Problem> {
        let serving = self.record.settings.as_ref().map(|settings| self.pools_of(settings)).unwrap_or_default();
        let gone: Vec<_> = serving.iter().filter(|pool| self.is_gone(pool)).map(|pool| pool.name.clone()).collect();
        let are_all_gone = gone.len() == serving.len();
        if let Some(deployment) = self.record.deployment_id.as_ref().filter(|_| !gone.is_empty()) {
            let message = format!(
                "the record describes deployment {deployment}, and the claims of pool {} are gone, so no empty ones are \
                 made in their place; restore the claims, or to go on without their objects",
                some_of(&gone)
            );
            self.accepted(Reason::DeploymentGone, &message, (deployment, &gone, self.claim_ids(serving)))?;
            self.record.deployment_id.take_if(|_| are_all_gone);
        }
        if are_all_gone && self.starts_anew() && self.record.pools.values().all(|pool| self.is_gone(pool)) {
            self.record = Record { salt: std::mem::take(&mut self.record.salt), ..Record::default() };
        }
        Ok(())
    }

    /// Servers that answer as another deployment run on other volumes than the record describes.
    pub(super) fn note_deployment(&mut self, running: &str) {
        if let Some(recorded) = self.record.deployment_id.as_ref().filter(|recorded| *recorded != running) {
            let message = format!(
                "the record describes deployment {recorded}, and the servers run {running}, which has none of its objects; \
                 hibernate and restore its claims, or to go on with these volumes"
            );
            if let Err(problem) = self.accepted(Reason::DeploymentGone, &message, (recorded, running)) {
                return self.report(problem);
            }
        }
        self.record.deployment_id = Some(running.into());
    }

    /// Fails if servers would start on used volumes, without the Secrets that were kept with them.
    pub(super) fn require_kept_secrets(&mut self) -> Result<(), Problem> {
        let (present, absent): (BTreeSet<_>, BTreeSet<_>) =
            self.generated_secrets().partition(|name| self.seen.sources.secret(name).is_some());
        let missing: Vec<_> = match self.record.settings {
            None if self.record.pools.values().flat_map(|pool| self.claims_of(pool)).any(was_used) => {
                [self.names.record("tenant")].into_iter().chain(absent).collect()
            }
            Some(_) if self.starts_anew() => absent.intersection(&self.record.kept).cloned().collect(),
            _ => Vec::new(),
        };
        if !missing.is_empty() {
            let message = format!(
                "the volumes hold data from before, and Secrets that were kept with them are missing ({}), so nothing is \
                 started; restore the Secrets labelled {}={}, or to have new ones made, which no client knows",
                some_of(&missing),
                names::KEPT_WITH_VOLUMES,
                self.names.tenant
            );
            self.accepted(Reason::KeptSecretsMissing, &message, self.claim_ids(self.record.pools.values()))?;
            // A generated name is nobody else's.
            self.record.root.take_if(|_| missing.contains(&self.names.root_secret()));
        }
        self.record.kept.retain(|name| !missing.contains(name));
        self.record.kept.extend(present);
        Ok(())
    }

    /// Until the spec is in force, the servers may still use a Secret that it does not.
    pub(super) fn forget_unused_secrets(&mut self) {
        if !self.plan.problems.iter().any(|problem| problem.blocks) {
            let used: BTreeSet<_> = self.generated_secrets().collect();
            self.record.kept.retain(|name| used.contains(name));
        }
    }

    /// Whether a pool that the record lacks may hold objects, so that servers must not start without it.
    pub(super) fn returns(&self, pool: &Pool) -> bool {
        let mut claims = layout::claims(self.names, pool).into_iter();
        self.starts_anew() && claims.all(|name| self.claim(&name).is_some_and(was_used))
    }

    /// Fails unless the user has accepted exactly these `facts`. `message` ends with what accepting is for.
    pub(super) fn accepted(&self, reason: Reason, message: &str, facts: impl Serialize) -> Result<(), Problem> {
        let id = digest(&(reason.name(), facts));
        if self.tenant.annotation(names::ACCEPT_VOLUMES).is_some_and(|given| given == id || given == "always") {
            return Ok(());
        }
        Err(reason.because(format!(
            "{message}, run: kubectl -n {} annotate --overwrite tenant {} {}={id}",
            self.names.namespace,
            self.names.tenant,
            names::ACCEPT_VOLUMES
        )))
    }

    /// Whether there is no StatefulSet or pod to tell what ran before.
    pub(super) fn starts_anew(&self) -> bool {
        self.seen.children.pool_sets().next().is_none() && self.seen.pods.is_empty()
    }

    fn is_gone(&self, pool: &Pool) -> bool {
        let set = self.seen.children.get(Kind::StatefulSet, &self.names.pool(&pool.name));
        set.is_none_or(|set| set.number("/spec/replicas") == 0)
            && self.seen.pods.iter().all(|pod| pods::pool(pod) != pool.name)
            && self.claims_of(pool).is_empty()
    }

    fn claims_of(&self, pool: &Pool) -> Vec<&'a PersistentVolumeClaim> {
        layout::claims(self.names, pool).iter().filter_map(|name| self.claim(name)).collect()
    }

    fn claim_ids<'p>(&self, pools: impl IntoIterator<Item = &'p Pool>) -> Vec<&'a Option<String>> {
        pools.into_iter().flat_map(|pool| self.claims_of(pool)).map(|claim| &claim.metadata.uid).collect()
    }

    /// The kept Secrets that this spec uses, and that the controller would generate.
    fn generated_secrets(&self) -> impl Iterator<Item = String> + use<> {
        let (spec, names) = (&self.tenant.spec, self.names);
        let has_own_identity = spec.external_client_cert_secret.as_ref().is_some_and(|it| !it.name.is_empty());
        let secrets = [
            root::is_generated(spec).then(|| names.root_secret()),
            (spec.issuer() == Some(Issuer::Internal)).then(|| names.authority_secret()),
            (spec.kes.is_some() && !has_own_identity).then(|| names.kes_identity_secret()),
            spec.sftp().then(|| names.sftp_secret()),
        ];
        secrets.into_iter().flatten()
    }
}

/// Whether one of our StatefulSets made the claim, or it was filled from a snapshot. Any other may simply have been made
/// ahead of the pods.
fn was_used(claim: &PersistentVolumeClaim) -> bool {
    let is_filled = claim.spec.as_ref().is_some_and(|it| it.data_source.is_some() || it.data_source_ref.is_some());
    claim.metadata.deletion_timestamp.is_none()
        && (is_filled || (is_bound(claim) && names::made_for(&claim.metadata).is_some()))
}
