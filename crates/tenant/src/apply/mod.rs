//! Carries a plan out.

mod adoption;
mod failure;
mod objects;
mod servers;

use std::collections::{BTreeMap, BTreeSet};

pub use failure::Failure;
use kube::api::ObjectMeta;
use tenantry_api::Tenant;
use tenantry_minio::Configuration;
use tenantry_runtime::{Context, Doing, Severity, Stored, csr::Submission};

use crate::{
    kinds::Kind,
    observe::{Cache, Clients, List},
    observed::{Child, Observed},
    options::Options,
    plan::{Action, Plan, Step, is_dispensable},
    problem::Reason,
    record::Record,
    signing,
};

pub struct Applier<'a> {
    pub context: &'a Context,
    pub options: &'a Options,
    pub observed: &'a Observed,
    pub clients: Option<&'a Clients>,
    /// It learns of each write that suits it. After any other, the controller drops it.
    pub cache: &'a Cache,
}

/// What the next pass needs to know of this one's writes, and cannot observe.
#[derive(Default)]
pub struct Applied {
    /// For [`Observed::unchanged_by_apply`].
    pub unchanged: BTreeSet<String>,
    /// For [`crate::observed::Servers::configured`].
    pub configured: BTreeMap<String, Option<Configuration>>,
}

impl Applier<'_> {
    pub async fn apply(&self, plan: &Plan, stored: &mut Stored<Record>, applied: &mut Applied) -> Vec<Failure> {
        if let Err(failure) = self.prepare(plan, stored).await {
            return vec![failure];
        }
        let mut failures = Vec::new();
        let mut are_templates_unchanged = true;
        for step in &plan.steps {
            if let Err(failure) = self.confirm(step).await {
                return vec![failure];
            }
            let outcome = self.take(step).await;
            if let Action::Update { target, .. } = &step.action {
                are_templates_unchanged &= target.kind != Kind::STATEFUL_SET
                    || matches!(outcome, Ok(Effect::None(_) | Effect::SameGeneration));
            }
            match (&outcome, &step.action) {
                (Ok(Effect::None(digest)), _) => drop(applied.unchanged.insert(digest.clone())),
                (Ok(_), Action::Configure(it)) => drop(applied.configured.insert(it.target().into(), Some(it.clone()))),
                (Ok(_), Action::RemoveConfiguration(target)) => drop(applied.configured.insert(target.clone(), None)),
                _ => {}
            }
            failures.extend(outcome.err());
        }
        for step in plan.replacements.iter().filter(|_| are_templates_unchanged) {
            if let Err(failure) = self.confirm(step).await {
                return vec![failure];
            }
            failures.extend(self.take(step).await.err());
        }
        failures
    }

    async fn prepare(&self, plan: &Plan, stored: &mut Stored<Record>) -> Result<(), Failure> {
        if plan.writes(stored.get()) {
            self.confirm_tenant().await?;
        }
        for step in &plan.prerequisites {
            self.take(step).await?;
        }
        if plan.commits(stored.get()) {
            self.context.confirm().await?;
        }
        if let Some(record) = &plan.record {
            self.context.store_record(stored, record).await?;
        }
        if let Some((reason, message)) = &plan.event {
            self.context.event(Severity::Normal, reason, message).await;
        }
        Ok(())
    }

    /// Reads the Tenant's metadata before any write, since the watch can lag. A write for a Tenant that is being
    /// deleted would give its orphaned children an owner again.
    async fn confirm_tenant(&self) -> Result<(), Failure> {
        let known = &self.context.tenant;
        let live =
            self.context.api::<Tenant>().get_metadata_opt(known.name()).await.doing(|| "read the Tenant".into())?;
        let live = Tenant { metadata: live.map(|live| live.metadata).unwrap_or_default(), ..Tenant::default() };
        let is_same =
            (&live.metadata.uid, live.metadata.generation) == (&known.metadata.uid, known.metadata.generation);
        if is_same && live.metadata.deletion_timestamp.is_none() && !live.is_paused() {
            Ok(())
        } else {
            Err(Failure::Outdated)
        }
    }

    async fn confirm(&self, step: &Step) -> Result<(), Failure> {
        if step.action.is_irreversible() {
            self.context.confirm().await?;
        }
        Ok(())
    }

    async fn take(&self, step: &Step) -> Result<Effect, Failure> {
        tracing::debug!("{:?}", step.action);
        let effect = self.act(&step.action).await.map_err(|failure| match failure {
            // Neither of these failures keeps the Tenant from being Ready.
            Failure::Problem(problem) if step.action.is_for_monitoring() => {
                Failure::Problem(Reason::MonitorUnavailable.because(problem.message))
            }
            Failure::Problem(problem)
                if problem.reason == Reason::ApiRefused && step.action.child_kind().is_some_and(is_dispensable) =>
            {
                Failure::Problem(Reason::ObjectRefused.because(problem.message))
            }
            other => other,
        })?;
        if let Some((reason, message)) = &step.event {
            self.context.event(Severity::Normal, reason, message).await;
        }
        Ok(effect)
    }

    async fn act(&self, action: &Action) -> Result<Effect, Failure> {
        let context = self.context;
        match action {
            Action::Update { target, object, repairs, generation, is_repair } => {
                let after = objects::update(context, target, object, repairs).await?;
                self.cache.written(List::Children(target.kind), &after);
                let after = Child::new(target.kind, after);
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
            Action::Create { kind, name, object } => match objects::create(context, *kind, name, object).await? {
                Some(_) if *kind == Kind::POD => self.cache.forget(List::Preflights),
                created => created.iter().for_each(|it| self.cache.written(List::Children(*kind), it)),
            },
            Action::Adopt { target, object } => adoption::adopt(context, target, object).await?,
            Action::ClearStatus => adoption::clear_status(context).await?,
            Action::Patch { target, change } => objects::merge(context, target, change).await?,
            Action::Replace { target, object } => objects::delete_for_replacement(context, target, object).await?,
            Action::Delete(target) => {
                objects::delete(context, target, None).await?;
                self.cache.deleted(List::Children(target.kind), &target.name);
            }
            Action::SetOwners { target, owners } => objects::set_owners(context, target, owners).await?,
            Action::GrowClaim { target, size } => objects::grow(context, target, size).await?,
            Action::AutoGrowClaim { target, size, state } => objects::auto_grow(context, target, size, state).await?,
            Action::Configure(it) => self.call(action, async |server| server.set_configuration(it).await).await?,
            Action::RemoveConfiguration(it) => {
                self.call(action, async |server| server.remove_configuration(it).await).await?
            }
            Action::CreateKeptSecret { name, role, data } => {
                let data = data.iter().map(|(key, value)| (key.clone(), value.clone().into())).collect();
                let created = context.create_kept_secret(name, role, data).await?;
                self.cache.written(List::Kept, &ObjectMeta { managed_fields: None, ..created });
            }
            Action::RequestCertificate { name, key, subject, lifetime, approve } => {
                let pem =
                    tenantry_pki::signing_request(key, subject).map_err(|error| Failure::Problem(error.into()))?;
                let (signer, lifetime, approve) = (&self.options.signer, *lifetime, *approve);
                signing::submit(context, Submission { name, pem, signer, lifetime, approve }).await?;
            }
            Action::StopPod { target, checks_quorum } => {
                if *checks_quorum {
                    servers::check_quorum(context, self.observed, &target.name).await?;
                }
                objects::delete(context, target, None).await?;
            }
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

    async fn call(
        &self,
        action: &Action,
        call: impl AsyncFnOnce(&tenantry_minio::Client) -> Result<(), tenantry_minio::Error>,
    ) -> Result<(), Failure> {
        let outcome = call(&self.clients.ok_or(Failure::Outdated)?.server).await;
        outcome.map_err(|error| Failure::Problem(Reason::MinioRefused.because(format!("cannot {action:?}: {error}"))))
    }
}

enum Effect {
    /// The child with this digest stayed as it was, since the API server or an admission webhook rewrites what we
    /// apply.
    None(String),
    SameGeneration,
    Changed,
}
