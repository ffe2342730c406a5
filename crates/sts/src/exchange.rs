//! One exchange: who is calling, what is bound to them, and a session from MinIO.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
    sync::{Arc, Weak},
};

use k8s_openapi::api::authentication::v1::{TokenReview, TokenReviewSpec, TokenReviewStatus};
use kube::{
    Api,
    api::{ListParams, PostParams},
    core::DeserializeGuard,
};
use parking_lot::Mutex;
use serde_json::Value;
use tenantry_api::{
    Tenant,
    binding::{Application, PolicyBinding},
};
use tenantry_minio::{Client, Secret, Session};
use tenantry_runtime::{Context, Doing, Error, Owner, Reach};
use tokio::sync::Semaphore;

use crate::{
    State,
    answer::Refusal,
    grant,
    policy::{self, Unusable},
    request::Request,
};

pub const AUDIENCE: &str = "sts.min.io";
pub const NO_REVIEWS: &str = "STS needs TokenReviews, to which this operator has no right; have an administrator bind \
    ClusterRole tenantry-cluster to it, or give the application generated credentials through the Tenant's spec.users";
/// A Tenant's owner decides how slow and how large its answers are, so each namespace has turns of its own.
const AT_ONCE_PER_NAMESPACE: usize = 4;

#[derive(Default)]
pub struct Turns(Mutex<BTreeMap<String, Weak<Semaphore>>>);

impl Turns {
    fn of(&self, namespace: &str) -> Arc<Semaphore> {
        let mut all = self.0.lock();
        all.retain(|_, turns| turns.strong_count() > 0);
        let turns = all.get(namespace).and_then(Weak::upgrade);
        let turns = turns.unwrap_or_else(|| Arc::new(Semaphore::new(AT_ONCE_PER_NAMESPACE)));
        all.insert(namespace.into(), Arc::downgrade(&turns));
        turns
    }
}

impl State {
    pub async fn authenticate(&self, token: &Secret) -> Result<Application, Refusal> {
        let spec = TokenReviewSpec { token: token.expose().into(), audiences: Some(vec![AUDIENCE.into()]) };
        let review = TokenReview { spec, ..TokenReview::default() };
        match Api::all(self.client.clone())
            .create(&PostParams::default(), &review)
            .await
            .doing(|| "review a token".into())
        {
            Ok(review) => account_in(review.status.unwrap_or_default()),
            Err(error) if error.code() == Some(403) => Err(unavailable(NO_REVIEWS)),
            Err(error) if error.code() == Some(400) => Err(Refusal::Token),
            Err(error) => Err(unavailable(error)),
        }
    }

    pub async fn exchange(&self, account: &Application, request: &Request) -> Result<Session, Refusal> {
        let namespace = request.namespace.as_str();
        if !self.settings.scope.contains(namespace) {
            return Err(Refusal::Denied(format!("this operator does not serve namespace {namespace}")));
        }
        let bindings = self.bindings(Reach(Some(namespace))).await.map_err(unavailable)?;
        let bindings: Vec<_> = bindings.into_iter().map(|it| it.spec).filter(|it| it.application == *account).collect();
        // An account with no binding learns nothing more about the namespace.
        if bindings.is_empty() {
            let Application { namespace: home, serviceaccount } = account;
            return Err(Refusal::Denied(format!(
                "no PolicyBinding in namespace {namespace} names ServiceAccount {home}/{serviceaccount}"
            )));
        }
        let tenants = self.tenants(namespace).await.map_err(unavailable)?;
        let names: Vec<_> = tenants.keys().map(String::as_str).collect();
        let (tenant, policies) =
            grant::choose(&bindings, &names, request.tenant.as_deref()).map_err(Refusal::Denied)?;

        let turns = self.turns.of(namespace);
        let _turn = turns.acquire().await;
        let (root, documents) = self.read_policies(tenants.get(tenant), &policies).await.map_err(unavailable)?;
        let policy = policy::merge(documents.values()).map_err(|why| match why {
            Unusable::Empty => Refusal::Denied(why.to_string()),
            Unusable::TooLarge(_) => Refusal::PolicyTooLarge(why.to_string()),
        })?;
        let session = root.assume_role(&policy, request.lifetime).await.map_err(unavailable)?;
        let (policies, seconds) = (documents.keys(), request.lifetime.as_secs());
        tracing::info!(tenant, ?policies, seconds, "issued temporary credentials");
        Ok(session)
    }

    /// Those that are not being deleted. With no CRD there are none.
    pub async fn bindings(&self, reach: Reach<'_>) -> Result<Vec<PolicyBinding>, Error> {
        let list = reach.api::<PolicyBinding>(&self.client).list(&ListParams::default()).await;
        match list.doing(|| "list PolicyBindings".into()) {
            Err(error) if error.code() == Some(404) => Ok(Vec::new()),
            list => Ok(list?.into_iter().filter(|binding| binding.metadata.deletion_timestamp.is_none()).collect()),
        }
    }

    /// By name. One that does not decode counts too, as its servers still run.
    pub async fn tenants(&self, namespace: &str) -> Result<BTreeMap<String, Arc<Tenant>>, Error> {
        let api = Api::<DeserializeGuard<Tenant>>::namespaced(self.client.clone(), namespace);
        let list = api.list(&ListParams::default()).await.doing(|| "list Tenants".into())?;
        let tenants = list.items.into_iter().map(|object| {
            object.0.unwrap_or_else(|invalid| Tenant { metadata: invalid.metadata, ..Tenant::default() })
        });
        Ok(tenants.map(|tenant| (tenant.name().into(), Arc::new(tenant))).collect())
    }

    /// A root client, and those of the policies that exist. One that cannot be read may hold a denial, so that fails.
    pub async fn read_policies<'a>(
        &self,
        tenant: Option<&Arc<Tenant>>,
        names: &BTreeSet<&'a str>,
    ) -> Result<(Client, BTreeMap<&'a str, Value>), String> {
        let tenant = tenant.ok_or("the Tenant is gone")?;
        let failed = |error: &dyn Display| format!("Tenant {}: {error}", tenant.name());
        let context = Context::detached(self.client.clone(), tenant.clone(), Owner::Iam, self.metrics.clone());
        let root = context.connect().await.map_err(|error| failed(&error))?.client;
        let mut documents = BTreeMap::new();
        // MinIO reads a name as a list, and no policy can have one of these.
        for name in names.iter().filter(|name| !name.trim().is_empty() && !name.contains(',')) {
            documents.extend(root.policy(name).await.map_err(|error| failed(&error))?.map(|it| (*name, it)));
        }
        Ok((root, documents))
    }
}

fn account_in(review: TokenReviewStatus) -> Result<Application, Refusal> {
    if review.authenticated != Some(true) {
        let is_expired = review.error.is_some_and(|error| error.contains("expired"));
        return Err(if is_expired { Refusal::Expired } else { Refusal::Token });
    }
    // An authenticator that knows nothing of audiences says yes, and lists none or the API server's.
    let is_for_us = review.audiences.iter().flatten().any(|audience| audience == AUDIENCE);
    let user = review.user.and_then(|user| user.username).filter(|_| is_for_us).unwrap_or_default();
    let account = user.strip_prefix("system:serviceaccount:").and_then(|rest| rest.split_once(':'));
    let (namespace, name) = account.ok_or(Refusal::Token)?;
    Ok(Application { namespace: namespace.into(), serviceaccount: name.into() })
}

fn unavailable(why: impl Display) -> Refusal {
    Refusal::Unavailable(why.to_string())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_service_account_with_our_audience_is_believed() {
        let account = |authenticated: bool, user: &str, audiences: Value| {
            let review = json!({"authenticated": authenticated, "user": {"username": user}, "audiences": audiences});
            account_in(serde_json::from_value(review).unwrap())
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

    #[test]
    fn a_busy_namespace_takes_no_turn_from_another_and_an_idle_one_is_forgotten() {
        let turns = Turns::default();
        let busy = turns.of("a").try_acquire_many_owned(AT_ONCE_PER_NAMESPACE as u32).unwrap();
        assert_eq!([turns.of("a").available_permits(), turns.of("b").available_permits()], [0, AT_ONCE_PER_NAMESPACE]);
        drop(busy);
        turns.of("c");
        assert_eq!(turns.0.lock().len(), 1);
    }
}
