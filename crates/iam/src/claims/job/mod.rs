//! One job, which makes MinIO and Kubernetes hold what one object asks for. Its calls do not depend on how many other
//! objects there are.

mod access;
mod bucket;
mod context;
mod gone;
mod key;
mod outputs;
mod retained;
mod state;

use std::sync::Arc;

pub use context::Again;
use context::Job;
use jiff::Timestamp;
pub use state::TenantState;
use tenantry_runtime::Error;
use tracing::Instrument;

use super::{
    cache::{Cached, Presence},
    object::{Key, Spec},
    queue::Check,
    route,
    status::{self, Status},
    terms::Terms,
};
use crate::{Interrupted, Problem, Reason, item::require, sources::unreadable};

pub async fn run(state: &TenantState, terms: Arc<Terms>, key: Key, check: Check) -> (Key, Again) {
    let cached = state.shared.cache.lock().objects.get(&key).map(|it| (**it).clone());
    let is_settled =
        cached.as_ref().is_none_or(|it| it.status.is_ready() && it.status.has_followed(it.object.generation));
    let check = if is_settled { check } else { Check::All };
    let (now, again) = (Timestamp::now(), Again::default());
    let mut job = Job { state, terms: &terms, key: &key, cached, check, now, again };
    let retained = job.record().retained;
    let span = tracing::info_span!("claim", object = %key);
    if let Err(cause) = terms.confirm_deployment().await {
        tracing::debug!(%cause, object = %key, "the job did not start");
        (job.again.has_failed, job.again.is_disconnected) = (true, true);
    } else if let Err(cause) = job.work().instrument(span).await {
        tracing::debug!(%cause, object = %key, "the job was interrupted");
        job.again.has_failed = true;
        job.again.is_disconnected = matches!(cause, Interrupted::Server(_) | Interrupted::Loading(_));
    }
    // A new object has no status, and one that has left has none here.
    let counted = |it: &Cached| {
        (it.presence == Presence::Live && it.is_for(&state.tenant)).then(|| it.status.reason().to_owned())
    };
    let before = job.cached.as_ref().and_then(counted);
    let after = state.shared.cache.lock().objects.get(&key).and_then(|it| counted(it));
    let has_left = job.cached.is_some() && before.is_none();
    let again =
        Again { concerns_tenant: before != after || has_left || job.record().retained != retained, ..job.again };
    (key, again)
}

impl Job<'_> {
    async fn work(&mut self) -> Result<(), Interrupted> {
        let Some(cached) = self.cached.clone().filter(|it| it.presence == Presence::Live) else {
            self.confirm_gone().await?;
            return self.keep_retained().await;
        };
        if !cached.is_for(&self.state.tenant) {
            self.release(None).await?;
            return self.keep_retained().await;
        }
        let mut status = (*cached.status).clone();
        let problem = match self.serve(&cached, &mut status).await {
            Err(Interrupted::Kubernetes(error)) if !matches!(error, Error::Outdated) => Some(unreadable(error)),
            outcome => outcome?,
        };
        self.again.has_failed |= problem.as_ref().is_some_and(|it| it.reason.is_transient());
        let record = self.record();
        if record.key.is_some() || record.bucket.is_some_and(|it| it.made) {
            status.fields.tenant_ref = Some(status::tenant_ref(&self.state.tenant));
        }
        status.conclude(cached.object.generation, problem.as_ref(), self.now);
        self.state.shared.report(self.key, &cached, status).await?;
        self.keep_retained().await
    }

    /// Returns why the object is not ready, and fills in the rest of its status.
    async fn serve(&mut self, cached: &Cached, status: &mut Status) -> Result<Option<Problem>, Interrupted> {
        let object = &cached.object;
        let consent = match self.consent() {
            Ok(consent) => consent,
            Err(unknown) => return Ok(Some(unknown)),
        };
        // The object was deleted and made again, so it starts afresh.
        self.release_bucket_unless(&object.uid, None).await;
        let consent = match consent {
            Ok(consent) if object.spec != Spec::Undecodable => consent,
            Ok(_) => return Ok(object.fault.clone()),
            Err(problem) => {
                let was_forgotten = self.list_forgotten_key();
                self.withdraw(Some(&object.uid)).await?;
                if was_forgotten && self.record().key.is_none() {
                    status.end_credentials();
                }
                status.bucket_names = None;
                return Ok(Some(problem));
            }
        };
        let (mut problems, mut interruption) = (vec![object.fault.clone()], None);
        if let Some(spec) = object.claim() {
            let is_same = spec
                .tenant_ref
                .iter()
                .all(|it| route::named(it, &self.key.namespace).as_ref() == Ok(&self.state.tenant));
            let message =
                "tenantRef is fixed once the claim is bound; change it back, or delete the claim and make it again";
            problems.push(require(is_same, Reason::TenantChanged, message).err());
            // Access is taken away even if the bucket has to wait.
            match self.keep_bucket(object, spec, consent).await {
                Ok(problem) => problems.push(problem),
                Err(cause) => interruption = Some(cause),
            }
            self.describe_bucket(status);
        }
        problems.push(self.keep_access(cached, consent, status).await?);
        interruption.map_or(Ok(problems.into_iter().flatten().next()), Err)
    }
}
