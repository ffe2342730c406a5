//! Sessions for an account that a BucketAccess names.
//!
//! They derive from a user that the IAM controller keeps for that access, so they lose their rights as soon as it does.

use kube::{Api, api::ListParams, core::DeserializeGuard};
use serde_json::json;
use tenantry_api::{
    binding::Application,
    external,
    self_service::{BucketAccess, names},
};
use tenantry_minio::Session;
use tenantry_runtime::{Doing, Error, pages};

use crate::{
    State,
    parent::Parents,
    policy::{self, Unusable},
    request::{Refusal, Request},
};

/// Pages are small, because each access may be as large as the API server allows until it is cut down.
const PAGE: u32 = 25;

/// The names in MinIO that an access has.
#[derive(Debug, PartialEq)]
pub struct Granted {
    pub tenant: String,
    policy: String,
    user: String,
}

/// Goes by the status, which only the operator writes.
fn granted(access: BucketAccess, account: &str, namespace: &str) -> Option<Granted> {
    let (uid, status) = (access.metadata.uid?, access.status?);
    let (tenant, credentials) = (status.tenant_ref?, status.credentials?);
    let is_granted = [&access.spec.service_account_name, &credentials.service_account_name].map(Option::as_deref)
        == [Some(account); 2]
        && tenant.namespace.as_deref() == Some(namespace)
        && tenant.kind.as_deref() != Some(external::KIND)
        && status.bucket_names.is_some();
    is_granted.then(|| Granted {
        tenant: tenant.name,
        policy: names::policy(&uid),
        user: names::user(&uid, credentials.serial),
    })
}

impl State {
    /// The account's accesses to the Tenants that a request is for.
    pub async fn accesses(&self, account: &Application, request: &Request) -> Result<Vec<Granted>, Error> {
        if !self.settings.scope.contains(&account.namespace) {
            return Ok(Vec::new());
        }
        let api = Api::<DeserializeGuard<BucketAccess>>::namespaced(self.client.clone(), &account.namespace);
        let keep = |it: DeserializeGuard<BucketAccess>| {
            let granted = granted(it.0.ok()?, &account.serviceaccount, &request.namespace)?;
            request.tenant.iter().all(|asked| *asked == granted.tenant).then_some(granted)
        };
        match pages::list(&api, &ListParams::default().limit(PAGE), keep).await.doing(|| "list BucketAccesses".into()) {
            // The CRD, or the right to it, is not installed.
            Err(error) if matches!(error.code(), Some(403 | 404)) => Ok(Vec::new()),
            list => list,
        }
    }
}

impl Granted {
    /// The outer error is the server's, and the inner one is for the caller.
    pub async fn session(
        &self,
        parents: &Parents,
        request: &Request,
    ) -> Result<Result<Session, Refusal>, tenantry_minio::Error> {
        let denied = || Refusal::Denied("the account's BucketAccess gives no rights at present; see its status".into());
        let Some(stored) = parents.policy(&self.policy).await? else { return Ok(Err(denied())) };
        // With LDAP the parent is root, so the session carries the rights itself.
        let all = json!({"Statement": {"Effect": "Allow", "Action": ["s3:*"], "Resource": ["arn:aws:s3:::*"]}});
        let policy = match (policy::merge([&stored]), parents.has_ldap) {
            (Err(Unusable::Empty), _) => return Ok(Err(denied())),
            (own, true) => own,
            (_, false) => policy::merge([&all]),
        };
        match policy {
            Ok(policy) => {
                parents.session((!parents.has_ldap).then_some(&self.user), &policy, request.lifetime).await.map(Ok)
            }
            Err(why) => Ok(Err(Refusal::PolicyTooLarge(why.to_string()))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_account_that_the_operator_has_served_is_granted() {
        let is_granted = |wanted: &str, served: &str, buckets: Option<[&str; 1]>, namespace: &str| {
            let access = json!({"metadata": {"uid": "u"}, "spec": {"buckets": [], "serviceAccountName": wanted}, "status": {
                "tenantRef": {"namespace": "storage", "name": "acme"},
                "credentials": {"serial": 1, "serviceAccountName": served},
                "bucketNames": buckets,
            }});
            granted(serde_json::from_value(access).unwrap(), "app", namespace).is_some()
        };
        assert!(is_granted("app", "app", Some(["b"]), "storage"));
        assert!(
            !is_granted("app", "other", Some(["b"]), "storage") && !is_granted("other", "app", Some(["b"]), "storage")
        );
        assert!(!is_granted("app", "app", None, "storage") && !is_granted("app", "app", Some(["b"]), "elsewhere"));
    }
}
