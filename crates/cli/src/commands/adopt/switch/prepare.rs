//! The steps that come before the stop. The old servers go on serving through all of them.

use std::time::{Duration, Instant};

use kube::{ResourceExt, api::DynamicObject};
use serde_json::{Value, json};
use tenantry_api::{
    Tenant,
    conditions::READY,
    names::{MANAGED_BY, Names},
};

use super::{
    Switch,
    wait::{Poll, until},
};
use crate::{
    commands::adopt::{
        marks,
        object::{self, Kind, Object},
        record::{Phase, Record, settings},
        survey::Survey,
        workload::Workload,
    },
    exit::Failure,
    output,
};

/// How long the operator may take to look at a new Tenant, a change of leader included.
const OPERATOR_TIMEOUT: Duration = Duration::from_secs(90);
/// Another reason counts only after this long, since the operator may not have seen a new Secret yet.
const OBJECTION_TIMEOUT: Duration = Duration::from_secs(15);
const CONTROLLER_TIMEOUT: Duration = Duration::from_secs(60);
const RETENTION: &str = "persistentVolumeClaimRetentionPolicy";

impl Switch<'_> {
    /// Reads how things are before anything changes.
    pub(super) async fn record(&self, Survey { found, proposal, releases, .. }: &Survey) -> Result<Record, Failure> {
        let workload = found.workload.object();
        let stored: Option<Value> = workload.get(self.cluster).await?;
        let stored = stored.ok_or_else(|| Failure::Problem(format!("{workload} has just been deleted")))?;
        let mut record = Record {
            phase: Phase::Switching,
            workload: workload.clone(),
            manifest: object::manifest(&stored),
            tenant: proposal.tenant.name().into(),
            settings: settings(&proposal.tenant),
            deployment_id: proposal.deployment_id.clone(),
            claims: proposal.claims.clone(),
            services: Default::default(),
            edits: Vec::from_iter(
                deleting_policy(&found.workload).map(|it| (workload, json!({"spec": {RETENTION: it}}))),
            ),
            releases: releases.clone(),
            secrets: Default::default(),
        };
        for kept in &proposal.kept {
            let Some(live) = kept.get::<DynamicObject>(self.cluster).await? else { continue };
            if kept.kind == Kind::Service {
                record.services.insert(kept.name.clone(), object::manifest(&json!(live)));
            } else {
                // The operator takes that label of a claim over, and Helm knows its objects by it.
                let is_claim = kept.kind == Kind::PersistentVolumeClaim;
                let labels = Value::from_iter(is_claim.then(|| (MANAGED_BY, live.labels().get(MANAGED_BY).cloned())));
                let metadata = json!({"labels": labels, "annotations": marks::restoring(live.annotations())});
                record.edits.push((kept.clone(), json!({"metadata": metadata})));
            }
        }
        for name in proposal.secrets.keys() {
            let held: Option<Value> = Kind::Secret.named(name).get(self.cluster).await?;
            record.secrets.extend(held.is_none().then(|| name.clone()));
        }
        Ok(record)
    }

    /// Returns once the operator waits for nothing but the drives, which shows that it runs and accepts the Tenant.
    pub(super) async fn create_tenant(&self, Survey { proposal, tenant_exists, .. }: &Survey) -> Result<(), Failure> {
        let tenant = Kind::Tenant.named(proposal.tenant.name());
        output::tell(format_args!("creating {tenant}, and waiting for the operator to accept it"));
        for (name, data) in &proposal.secrets {
            let secret = Kind::Secret.named(name);
            if secret.get::<Value>(self.cluster).await?.is_none() {
                let manifest =
                    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data});
                secret.create(self.cluster, &manifest, false).await?;
            }
        }
        if !tenant_exists {
            tenant.create(self.cluster, &proposal.manifest, false).await?;
        }
        // A status from an earlier run says nothing of whether the operator runs now.
        // Without the right to clear it, an operator that is away shows only after the stop.
        if *tenant_exists {
            drop(tenant.patch_status(self.cluster, &json!({"status": {"conditions": null}})).await);
            self.nudge(&tenant).await?;
        }
        let mut objects_since = None;
        let mut headless = Some(proposal.tenant.headless_service()).filter(|it| proposal.services.taken.contains(it));
        until(OPERATOR_TIMEOUT, async || {
            let live = self.tenant(&tenant).await?;
            match readiness(&live) {
                Some(("ClaimsInUse", _)) => Ok(Poll::Done(())),
                // Only now is the Service handed over, as an operator that knew no existingClaims would delete it.
                Some(("NameTaken", message)) if let Some(name) = &headless => {
                    self.hand_over(name, &live).await?;
                    self.nudge(&tenant).await?;
                    headless = None;
                    Ok(Poll::Waiting(message.into()))
                }
                Some((reason, message))
                    if objects_since.get_or_insert(Instant::now()).elapsed() > OBJECTION_TIMEOUT =>
                {
                    Err(Failure::Problem(format!("the operator does not accept the Tenant, as {reason}: {message}")))
                }
                _ => Ok(Poll::Waiting(
                    "the operator has not looked at the Tenant; check that it runs, and watches this namespace".into(),
                )),
            }
        })
        .await
    }

    /// Afterwards neither an uninstall, nor a prune, nor the workload's deletion takes anything that the Tenant needs.
    pub(super) async fn protect(&self, survey: &Survey) -> Result<(), Failure> {
        output::tell("protecting the claims, Services and Secrets");
        for edit in survey.releases.iter().filter(|it| !it.documents.is_empty()) {
            edit.apply(self.cluster).await?;
        }
        let workload = survey.found.workload.object();
        if deleting_policy(&survey.found.workload).is_some() {
            let retain = json!({"spec": {RETENTION: {"whenDeleted": "Retain", "whenScaled": "Retain"}}});
            workload.patch(self.cluster, &retain).await?;
            // Until its controller has seen that, it would make the StatefulSet the claims' owner again.
            until(CONTROLLER_TIMEOUT, async || {
                let is_seen = workload.get::<Workload>(self.cluster).await?.is_none_or(|it| it.is_observed());
                Ok(if is_seen { Poll::Done(()) } else { Poll::Waiting(format!("{workload} may still own its claims")) })
            })
            .await?;
        }
        for kept in &survey.proposal.kept {
            // Another writer makes the patch conflict, and it is then tried again.
            until(CONTROLLER_TIMEOUT, async || self.keep(kept, survey).await.map(Poll::Done)).await?;
        }
        Ok(())
    }

    async fn keep(&self, object: &Object, Survey { found, .. }: &Survey) -> Result<(), Failure> {
        let Some(live) = object.get::<DynamicObject>(self.cluster).await? else { return Ok(()) };
        let going = Vec::from_iter(
            found.servers().iter().map(|it| it.uid()).chain([found.workload.metadata.uid.clone()]).flatten(),
        );
        let owners = Vec::from_iter(live.owner_references().iter().filter(|owner| !going.contains(&owner.uid)));
        let metadata = json!({
            "resourceVersion": live.resource_version(),
            "annotations": marks::wanted(live.annotations()),
            "ownerReferences": owners,
        });
        object.patch(self.cluster, &json!({"metadata": metadata})).await
    }

    pub(super) async fn tenant(&self, tenant: &Object) -> Result<Tenant, Failure> {
        tenant.get(self.cluster).await?.ok_or_else(|| Failure::Problem(format!("{tenant} has been deleted")))
    }

    /// With these labels a Service is the operator's, which takes it over in place once the drives are free.
    pub(super) async fn hand_over(&self, service: &str, tenant: &Tenant) -> Result<(), Failure> {
        Kind::Service
            .named(service)
            .patch(self.cluster, &json!({"metadata": {"labels": Names::of(tenant).labels()}}))
            .await
    }

    /// Starts a pass at once, since the operator watches no pods but its own.
    pub(super) async fn nudge(&self, tenant: &Object) -> Result<(), Failure> {
        let annotations = json!({"tenantry.dev/adopted-at": jiff::Timestamp::now().to_string()});
        tenant.patch(self.cluster, &json!({"metadata": {"annotations": annotations}})).await
    }
}

/// The reason and the message of the Ready condition, if that describes the present spec.
pub fn readiness(tenant: &Tenant) -> Option<(&str, &str)> {
    let ready = tenant.status.as_ref()?.condition(READY)?;
    (ready.observed_generation == tenant.metadata.generation).then_some((&ready.reason, &ready.message))
}

/// The StatefulSet's retention policy, if that lets claims go.
fn deleting_policy(workload: &Workload) -> Option<&Value> {
    let policy = workload.spec.persistent_volume_claim_retention_policy.as_ref()?;
    policy.as_object()?.values().any(|it| it == "Delete").then_some(policy)
}
