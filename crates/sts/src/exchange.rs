//! One exchange: who is calling, what is bound to them, and a session from MinIO.

use std::{fmt::Display, time::Duration};

use k8s_openapi::api::authentication::v1::{TokenReview, TokenReviewSpec, TokenReviewStatus};
use kube::{Api, api::PostParams};
use tenantry_api::binding::Application;
use tenantry_minio::{Secret, Session};
use tenantry_runtime::Doing;
use tokio::time::{Instant, error::Elapsed, timeout_at};

use crate::{
    State,
    grant::{self, NoSession},
    parent::Parents,
    policy::Unusable,
    request::{AUDIENCE, Refusal, Request},
};

pub const NO_REVIEWS: &str = "STS needs TokenReviews, to which this operator has no right; have an administrator bind \
    ClusterRole tenantry-cluster to it, or give the application generated credentials through the Tenant's spec.users";
/// A Tenant's owner decides how slow and how large its answers are, so each namespace has its own limit.
const AT_ONCE_PER_NAMESPACE: usize = 8;
/// This limit is lower, so that a Tenant that hangs leaves permits for the others in its namespace.
const AT_ONCE_PER_TENANT: usize = 4;
/// How long a request waits for the API server or for a permit, so that waiting requests do not use up the connections.
pub const WAIT_DEADLINE: Duration = Duration::from_secs(25);
/// One attempt creates the parent user, one uses it, and one allows for a change in between.
const ATTEMPTS: usize = 3;

enum Attempt {
    Granted { session: Session, parent: Option<String> },
    Wrote(Written),
}

/// A parent user that an attempt had to create or repair.
struct Written {
    parents: Parents,
    name: String,
    policy: String,
    outcome: Result<(), Refusal>,
}

impl State {
    pub async fn authenticate(&self, token: &Secret) -> Result<Application, Refusal> {
        match self.review_token(token, Some(AUDIENCE)).await {
            Err(Refusal::Token) if self.settings.default_audience => self.review_token(token, None).await,
            outcome => outcome,
        }
    }

    /// With no `audience`, the API server asks for its own.
    async fn review_token(&self, token: &Secret, audience: Option<&str>) -> Result<Application, Refusal> {
        let spec = TokenReviewSpec { token: token.expose().into(), audiences: audience.map(|it| vec![it.into()]) };
        let review = TokenReview { spec, ..TokenReview::default() };
        let answer = Api::all(self.client.clone()).create(&PostParams::default(), &review).await;
        match answer.doing(|| "review a token".into()) {
            Ok(review) => account_in(review.status.unwrap_or_default(), audience),
            Err(error) if error.code() == Some(403) => Err(unavailable(NO_REVIEWS)),
            Err(error) if error.code() == Some(400) => Err(Refusal::Token),
            Err(error) => Err(unavailable(error)),
        }
    }

    /// The leader may remove a parent user after this reads the bindings and before it creates that user, which would
    /// revive ended sessions. So after a write, this reads everything again, and removes a parent that is no longer
    /// granted.
    pub async fn exchange(&self, account: &Application, request: &Request) -> Result<Session, Refusal> {
        let mut written = None::<Written>;
        for _ in 0..ATTEMPTS {
            let attempt = self.attempt(account, request, written.as_ref()).await;
            if let Some(earlier) = written.take() {
                let is_granted = match &attempt {
                    Ok(Attempt::Granted { parent, .. }) => parent.as_ref() == Some(&earlier.name),
                    Ok(Attempt::Wrote(later)) => later.name == earlier.name,
                    Err(refusal) => matches!(refusal, Refusal::Unavailable(_)),
                };
                if !is_granted && let Err(error) = earlier.parents.remove(&earlier.name).await {
                    tracing::warn!(parent = earlier.name, "left to the leader to remove: {error}");
                }
            }
            match attempt? {
                Attempt::Granted { session, .. } => return Ok(session),
                Attempt::Wrote(later) => written = Some(later),
            }
        }
        written.map_or(Ok(()), |last| last.outcome)?;
        Err(unavailable("the account's bindings or policies keep changing; try again"))
    }

    async fn attempt(
        &self,
        account: &Application,
        request: &Request,
        written: Option<&Written>,
    ) -> Result<Attempt, Refusal> {
        let namespace = request.namespace.as_str();
        if !self.settings.scope.contains(namespace) {
            return Err(Refusal::Denied(format!("this operator does not serve namespace {namespace}")));
        }
        let deadline = Instant::now() + WAIT_DEADLINE;
        let mut bindings = timeout_at(deadline, self.bindings(namespace)).await?.map_err(unavailable)?;
        bindings.retain(|binding| binding.spec.application == *account);
        if bindings.is_empty() {
            return self.attempt_by_access(account, request, deadline).await;
        }
        let tenants = timeout_at(deadline, self.tenants(namespace)).await?.map_err(unavailable)?;
        let grant = grant::choose(&bindings, &tenants, request.tenant.as_deref()).map_err(Refusal::Denied)?;
        let tenant = grant.tenant;

        let (parents, _permits) = self.connect(namespace, tenant, deadline).await?;
        let failed = |error: &dyn Display| unavailable(format!("Tenant {tenant}: {error}"));
        let policy = parents.policy_for(&grant).await.map_err(|error| failed(&error))?.map_err(|why| match why {
            NoSession::TooMany | NoSession::Unusable(Unusable::TooLarge(_)) => Refusal::PolicyTooLarge(why.to_string()),
            _ => Refusal::Denied(why.to_string()),
        })?;

        let parent = parents.name_for(&grant);
        // MinIO rewrites a policy, so one that was just written need not read back the same.
        let is_written =
            |name: &str| written.is_some_and(|it| it.name == name && it.policy == policy && it.outcome.is_ok());
        if let Some(name) = &parent
            && !is_written(name)
            && !parents.is_in_place(name, &policy).await.map_err(|error| failed(&error))?
        {
            let outcome = parents.put(name, &policy).await.map_err(|error| failed(&error));
            return Ok(Attempt::Wrote(Written { parents, name: name.clone(), policy, outcome }));
        }
        let session = parents.session(parent.as_deref(), &policy, request.lifetime).await;
        let session = session.map_err(|error| failed(&error))?;
        let (policies, seconds) = (grant.policies(), request.lifetime.as_secs());
        tracing::info!(tenant, parent, ?policies, seconds, "issued temporary credentials");
        Ok(Attempt::Granted { session, parent })
    }

    async fn attempt_by_access(
        &self,
        account: &Application,
        request: &Request,
        deadline: Instant,
    ) -> Result<Attempt, Refusal> {
        let (Application { namespace: home, serviceaccount }, namespace) = (account, &request.namespace);
        let accesses = timeout_at(deadline, self.accesses(account, request)).await?.map_err(unavailable)?;
        let granted = match accesses.as_slice() {
            [granted] => granted,
            // Such an account learns nothing more about the namespace.
            [] => {
                return Err(Refusal::Denied(format!(
                    "no PolicyBinding in namespace {namespace} names ServiceAccount {home}/{serviceaccount}, and no \
                     BucketAccess gives it rights there"
                )));
            }
            _ => {
                let message =
                    "the account has access to several Tenants; send the request to /sts/<namespace>/<tenant>";
                return Err(Refusal::Denied(message.into()));
            }
        };
        let tenant = granted.tenant.as_str();
        let (parents, _permits) = self.connect(namespace, tenant, deadline).await?;
        let session = granted.session(&parents, request).await;
        let session = session.map_err(|error| unavailable(format!("Tenant {tenant}: {error}")))??;
        tracing::info!(tenant, seconds = request.lifetime.as_secs(), "issued temporary credentials for a BucketAccess");
        Ok(Attempt::Granted { session, parent: None })
    }

    /// Waits for a turn at a Tenant, which lasts as long as the permits are held.
    async fn connect(
        &self,
        namespace: &str,
        tenant: &str,
        deadline: Instant,
    ) -> Result<(Parents, impl Sized + use<>), Refusal> {
        let own = self.permits.of(&format!("{namespace}/{tenant}"), AT_ONCE_PER_TENANT);
        let shared = self.permits.of(namespace, AT_ONCE_PER_NAMESPACE);
        let permits = timeout_at(deadline, async { (own.acquire_owned().await, shared.acquire_owned().await) }).await?;
        let failed = |error| unavailable(format!("Tenant {tenant}: {error}"));
        let context = self.context(namespace, tenant);
        let pods = context.server_pods().await.map_err(failed)?;
        Ok((Parents::connect(&context, &pods).await.map_err(failed)?, permits))
    }
}

fn account_in(review: TokenReviewStatus, audience: Option<&str>) -> Result<Application, Refusal> {
    if review.authenticated != Some(true) {
        let is_expired = review.error.is_some_and(|error| error.contains("expired"));
        return Err(if is_expired { Refusal::Expired } else { Refusal::Token });
    }
    // An authenticator that knows nothing of audiences says yes, and lists none or the API server's.
    let is_for_us = audience.is_none_or(|asked| review.audiences.iter().flatten().any(|it| it == asked));
    let user = review.user.and_then(|user| user.username).filter(|_| is_for_us).unwrap_or_default();
    let account = user.strip_prefix("system:serviceaccount:").and_then(|rest| rest.split_once(':'));
    let (namespace, name) = account.ok_or(Refusal::Token)?;
    Ok(Application { namespace: namespace.into(), serviceaccount: name.into() })
}

impl From<Elapsed> for Refusal {
    fn from(_: Elapsed) -> Self {
        unavailable("Kubernetes or the Tenant did not answer in time")
    }
}

fn unavailable(why: impl Display) -> Refusal {
    Refusal::Unavailable(why.to_string())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn only_a_service_account_with_our_audience_is_believed() {
        let account = |authenticated: bool, user: &str, audiences: Value| {
            let review = json!({"authenticated": authenticated, "user": {"username": user}, "audiences": audiences});
            account_in(serde_json::from_value(review).unwrap(), Some(AUDIENCE))
        };
        let (app, ours) = ("system:serviceaccount:team:app", || json!([AUDIENCE]));
        assert_eq!(
            account(true, app, ours()),
            Ok(Application { namespace: "team".into(), serviceaccount: "app".into() })
        );
        for refused in [
            account(false, app, ours()),
            account(true, app, Value::Null),
            account(true, app, json!(["https://kubernetes.default.svc"])),
            account(true, "team:app", ours()),
        ] {
            assert_eq!(refused, Err(Refusal::Token));
        }
    }
}
