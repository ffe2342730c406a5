//! The users in MinIO from which sessions derive: one for each set of bindings, with a policy of the same name.
//!
//! A session can do what both its own policy and its parent's allow, so removing the parent ends it. MinIO goes on
//! storing the session, which would work again under a parent of the same name, so names follow the bindings' versions.
//! The policy is made first and removed last, which makes the list of policies a record of every parent with rights.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::Pod;
use kube::api::ObjectMeta;
use serde_json::{Value, json};
use tenantry_api::{Tenant, binding::PARENT_PREFIX};
use tenantry_minio::{
    Client, Credentials, Error, Session,
    iam::{Holder, Login, Names},
};
use tenantry_runtime::{Context, Owner, digest};

use crate::{
    State,
    grant::{Grant, NoSession},
    policy,
};

/// The parent users of one Tenant.
pub struct Parents {
    root: Client,
    /// The prefix names the deployment. Site replication copies users and policies, and each operator removes only its
    /// own.
    prefix: String,
    /// With LDAP, MinIO makes no users, and sessions derive from root.
    pub has_ldap: bool,
}

impl State {
    /// A context that can reach a Tenant's servers. That needs only the Tenant's name.
    pub fn context(&self, namespace: &str, tenant: &str) -> Context {
        let metadata =
            ObjectMeta { namespace: Some(namespace.into()), name: Some(tenant.into()), ..Default::default() };
        let tenant = Arc::new(Tenant { metadata, ..Tenant::default() });
        Context::detached(self.client.clone(), tenant, Owner::Iam, self.metrics.clone())
    }
}

impl Parents {
    pub async fn connect(context: &Context, pods: &[Pod]) -> Result<Self, tenantry_runtime::Error> {
        let connection = context.connect_among(pods).await?;
        let prefix = format!("{PARENT_PREFIX}v1-{}-", digest(&connection.info.deployment_id));
        Ok(Self { root: connection.client, prefix, has_ldap: connection.info.services.has_ldap() })
    }

    /// The name of a grant's parent user, or `None` if sessions derive from root.
    pub fn name_for(&self, grant: &Grant<'_>) -> Option<String> {
        (!self.has_ldap).then(|| format!("{}{}", self.prefix, grant.digest()))
    }

    pub async fn list(&self) -> Result<Names, Error> {
        self.root.await_iam().await?;
        Ok(self.root.policy_names().await?.into_iter().filter(|name| name.starts_with(&self.prefix)).collect())
    }

    pub async fn policy(&self, name: &str) -> Result<Option<Value>, Error> {
        self.root.policy(name).await
    }

    /// Builds a grant's session policy from the policies as they are now.
    pub async fn policy_for(&self, grant: &Grant<'_>) -> Result<Result<String, NoSession>, Error> {
        let names = match grant.to_read() {
            Ok(names) => names,
            Err(why) => return Ok(Err(why)),
        };
        let (mut documents, mut is_loaded) = (BTreeMap::new(), false);
        for name in names {
            let mut document = self.root.policy(name).await?;
            // A server that has just started reports a policy as missing until it has loaded it.
            if document.is_none() && !is_loaded {
                self.root.await_iam().await?;
                (document, is_loaded) = (self.root.policy(name).await?, true);
            }
            documents.extend(document.map(|document| (name, document)));
        }
        Ok(grant.policy(&documents))
    }

    /// Whether a session can derive from the parent as it is.
    pub async fn is_in_place(&self, name: &str, policy: &str) -> Result<bool, Error> {
        Ok(self.has_policy(name, policy).await?
            && self.root.user(name).await?.is_some_and(|user| user.enabled && user.policies.contains(name))
            && !self.has_other_password(name).await?)
    }

    pub async fn put(&self, name: &str, policy: &str) -> Result<(), Error> {
        self.put_policy(name, policy).await?;
        self.root.put_user(&self.credentials(name), true).await?;
        self.root.set_policies(Holder::User, name, &[name.into()].into()).await
    }

    /// Updates a parent's policy, which also limits its sessions. Resets its password if the root password has changed.
    pub async fn update(&self, name: &str, policy: &str) -> Result<(), Error> {
        if !self.has_policy(name, policy).await? {
            self.put_policy(name, policy).await?;
        }
        if self.has_other_password(name).await? {
            self.root.put_user(&self.credentials(name), true).await?;
        }
        Ok(())
    }

    /// Removes a parent. That ends its sessions, and the access keys that they made for it.
    pub async fn remove(&self, name: &str) -> Result<(), Error> {
        self.root.remove_user(name).await?;
        match self.root.remove_policy(name).await {
            // With LDAP on the user stays, and anyone may have attached the policy elsewhere.
            Err(error) if error.code() == Some("XMinioIAMPolicyInUse") => self.allow_nothing(name).await,
            outcome => outcome.inspect(|()| tracing::info!(parent = name, "ended temporary credentials")),
        }
    }

    pub async fn session(&self, name: Option<&str>, policy: &str, lifetime: Duration) -> Result<Session, Error> {
        let parent = name.map_or_else(|| self.root.clone(), |name| self.root.signing_as(self.credentials(name)));
        parent.assume_role(policy, lifetime).await
    }

    /// Derives a parent's credentials from root's, so that all replicas agree on them and nothing has to store them.
    fn credentials(&self, name: &str) -> Credentials {
        self.root.credentials().derive(name)
    }

    async fn has_other_password(&self, name: &str) -> Result<bool, Error> {
        Ok(self.root.try_login(&self.credentials(name)).await? == Login::WrongSecret)
    }

    async fn has_policy(&self, name: &str, policy: &str) -> Result<bool, Error> {
        Ok(self.root.policy(name).await?.is_some_and(|stored| policy::merge([&stored]).as_deref() == Ok(policy)))
    }

    async fn put_policy(&self, name: &str, policy: &str) -> Result<(), Error> {
        let document: Value = serde_json::from_str(policy).map_err(|error| Error::Request(error.to_string()))?;
        self.root.put_policy(name, &document).await
    }

    async fn allow_nothing(&self, name: &str) -> Result<(), Error> {
        if self.root.policy(name).await?.is_none_or(|stored| policy::merge([&stored]) == Err(policy::Unusable::Empty)) {
            return Ok(());
        }
        // What a policy does not allow is denied, apart from these actions.
        let statement = json!({"Effect": "Deny", "Action": policy::OWN_KEYS});
        self.root.put_policy(name, &json!({"Version": "2012-10-17", "Statement": [statement]})).await
    }
}
