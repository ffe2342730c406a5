//! Carries a plan out.

mod adoption;
mod objects;
mod servers;

use std::collections::BTreeSet;

use tenantry_api::Tenant;
use tenantry_runtime::{Context, Doing, Severity, Stored};

use crate::{
    Options,
    kinds::Kind,
    observe::{Child, Line, Observed},
    plan::{Action, Plan, Step},
    problem::{Problem, Reason},
    record::Record,
    signing::{self, Submission},
};

/// How an action, or a whole plan, fell short.
#[derive(Debug)]
pub enum Setback {
    /// Something changed since it was observed. Looking again is all that is needed.
    Outdated,
    Failed(Problem),
}

impl From<tenantry_runtime::Error> for Setback {
    fn from(error: tenantry_runtime::Error) -> Self {
        if error.is_conflict() { Self::Outdated } else { Self::Failed(error.into()) }
    }
}

pub struct Applier<'a> {
    pub context: &'a Context,
    pub options: &'a Options,
    pub observed: &'a Observed,
    pub line: Option<&'a Line>,
}

impl Applier<'_> {
    /// Adds to `unchanged` what belongs in [`Observed::unchanged_by_apply`].
    pub async fn apply(
        &self,
        plan: &Plan,
        stored: &mut Stored<Record>,
        unchanged: &mut BTreeSet<String>,
    ) -> Vec<Setback> {
        if let Err(setback) = self.prepare(plan, stored).await {
            return vec![setback];
        }
        let mut setbacks = Vec::new();
        let mut templates_held = true;
        for step in &plan.steps {
            if let Err(setback) = self.confirm(step).await {
                return vec![setback];
            }
            let outcome = self.take(step).await;
            if let Action::Update { target, .. } = &step.action {
                templates_held &=
                    target.kind != Kind::StatefulSet || matches!(outcome, Ok(Effect::None(_) | Effect::SameGeneration));
            }
            if let Ok(Effect::None(digest)) = &outcome {
                unchanged.insert(digest.clone());
            }
            setbacks.extend(outcome.err());
        }
        for step in plan.replacements.iter().filter(|_| templates_held) {
            if let Err(setback) = self.confirm(step).await {
                return vec![setback];
            }
            setbacks.extend(self.take(step).await.err());
        }
        setbacks
    }

    async fn prepare(&self, plan: &Plan, stored: &mut Stored<Record>) -> Result<(), Setback> {
        if plan.writes(stored.get()) {
            self.confirm_tenant().await?;
        }
        for step in &plan.groundwork {
            self.take(step).await?;
        }
        if plan.commits(stored.get()) {
            self.context.confirm().await?;
        }
        if let Some(record) = &plan.record {
            self.context.store_record(stored, record).await?;
        }
        if let Some((reason, message)) = &plan.announcement {
            self.context.event(Severity::Normal, reason, message).await;
        }
        Ok(())
    }

    /// The watch can lag. Acting for a Tenant that is being deleted would give its orphans an owner again.
    async fn confirm_tenant(&self) -> Result<(), Setback> {
        let known = &self.context.tenant;
        let live =
            self.context.api::<Tenant>().get_metadata_opt(known.name()).await.doing(|| "read the Tenant".into())?;
        let live = Tenant { metadata: live.map(|live| live.metadata).unwrap_or_default(), ..Tenant::default() };
        let is_same =
            (&live.metadata.uid, live.metadata.generation) == (&known.metadata.uid, known.metadata.generation);
        if is_same && live.metadata.deletion_timestamp.is_none() && !live.is_paused() {
            Ok(())
        } else {
            Err(Setback::Outdated)
        }
    }

    async fn confirm(&self, step: &Step) -> Result<(), Setback> {
        if step.action.is_irreversible() {
            self.context.confirm().await?;
        }
        Ok(())
    }

    async fn take(&self, step: &Step) -> Result<Effect, Setback> {
        tracing::debug!("{:?}", step.action);
        let effect = self.act(&step.action).await.map_err(|setback| match setback {
            // The servers are no less ready for it.
            Setback::Failed(problem) if step.action.is_for_monitoring() => {
                Setback::Failed(Reason::MonitorUnavailable.because(problem.message))
            }
            Setback::Failed(problem) if problem.reason == Reason::ApiRefused && step.action.is_dispensable() => {
                Setback::Failed(Reason::ObjectRefused.because(problem.message))
            }
            other => other,
        })?;
        if let Some((reason, message)) = &step.event {
            self.context.event(Severity::Normal, reason, message).await;
        }
        Ok(effect)
    }

    async fn act(&self, action: &Action) -> Result<Effect, Setback> {
        let context = self.context;
        match action {
            Action::Update { target, object, repairs, generation, is_repair } => {
                let after = objects::update(context, target, object, repairs).await?;
                let before = self.observed.children.get(target.kind, &target.name).map(Child::digest);
                if let Some(digest) = before.filter(|before| *before == after.digest()) {
                    return Ok(Effect::None(digest));
                }
                context.count_repairs((*is_repair).into());
                return Ok(if after.metadata.generation == *generation {
                    Effect::SameGeneration
                } else {
                    Effect::Changed
                });
            }
            Action::Create { kind, name, object } => objects::create(context, *kind, name, object).await?,
            Action::Adopt { target, object } => adoption::adopt(context, target, object).await?,
            Action::ClearStatus => adoption::clear_status(context).await?,
            Action::Amend { target, change } => objects::amend(context, target, change).await?,
            Action::Vacate { target, object } => objects::vacate(context, target, object).await?,
            Action::Delete(target) => objects::delete(context, target, None).await?,
            Action::SetOwners { target, owners } => objects::set_owners(context, target, owners).await?,
            Action::GrowClaim { target, size } => objects::grow(context, target, size).await?,
            Action::Keep { name, role, data } => {
                let data = data.iter().map(|(key, value)| (key.clone(), value.clone().into())).collect();
                context.create_kept_secret(name, role, data).await?;
            }
            Action::RequestCertificate { name, key, subject, lifetime, approve } => {
                let pem = tenantry_pki::signing_request(key, subject).map_err(|error| {
                    Setback::Failed(Reason::CertificateNotIssued.because(format!("{error}; check spec.certConfig")))
                })?;
                let (signer, lifetime, approve) = (&self.options.signer, *lifetime, *approve);
                signing::submit(context, Submission { name, pem, signer, lifetime, approve }).await?;
            }
            Action::StopPod { target, ask } => self.stop_pod(target, *ask).await?,
            Action::StopPods { targets, grace_seconds } => {
                let deletions = targets.iter().map(|target| objects::delete(context, target, *grace_seconds));
                futures::future::join_all(deletions).await.into_iter().collect::<Result<(), _>>()?;
            }
            Action::StartDrain(pool) => self.call(action, async |server| server.start_drain(pool).await).await?,
            Action::CancelDrain(pool) => self.call(action, async |server| server.cancel_drain(pool).await).await?,
            Action::GrantMetrics(identity) => {
                self.call(action, async |server| servers::grant_metrics(server, identity).await).await?
            }
            Action::RevokeMetrics { access_key, secret } => {
                self.call(action, async |server| server.remove_access_key(access_key).await).await?;
                objects::delete(context, secret, None).await?;
            }
        }
        Ok(Effect::Changed)
    }
}

enum Effect {
    /// The API server or an admission webhook rewrites what we apply, and the child with this digest stays as it is.
    None(String),
    SameGeneration,
    Changed,
}
