//! Reads from MinIO only what the declared items need. Nothing here writes, or costs a key derivation.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use tenantry_minio::{
    Client, Credentials, Error, Secret, StoredTier,
    bucket::Versioning,
    iam::{self, AccessKey, Login},
};
use tokio::sync::OnceCell;

use crate::{
    Kind,
    buckets::{self, Bucket},
    concurrent::each,
    dn,
    plan::{Item, Mapping, Situation, StoredKey, StoredPolicy, StoredReplication, StoredUser},
    validate::{Binding, Group, Key, Policy, Replication, Tier, User, appended},
};

/// Reads from one server. Data that many items share is fetched once, when the first of them needs it.
pub struct Observer<'a> {
    client: &'a Client,
    /// Whether all buckets are listed once, which costs as much as the server has buckets, or each one is asked for.
    lists_buckets: bool,
    /// Whether users that should be as they were are looked up in the export, which spares a request for each.
    exports_users: bool,
    export: OnceCell<Result<Export, Error>>,
    buckets: OnceCell<Result<BTreeSet<String>, Error>>,
    tiers: OnceCell<Result<BTreeMap<String, StoredTier>, Error>>,
}

struct Export {
    keys: BTreeMap<String, AccessKey>,
    /// The keys are the labels that `dn::label` gives.
    mappings: BTreeMap<String, Mapping>,
    users: BTreeMap<String, (iam::User, Secret)>,
}

impl<'a> Observer<'a> {
    pub fn new(client: &'a Client, lists_buckets: bool) -> Self {
        let (export, buckets, tiers) = Default::default();
        Self { client, lists_buckets, exports_users: false, export, buckets, tiers }
    }

    pub fn exporting_users(self, exports_users: bool) -> Self {
        Self { exports_users, ..self }
    }

    /// A user that the export shows to be enabled, with this password.
    async fn exported_user(&self, Credentials { access_key, secret_key }: &Credentials) -> Option<iam::User> {
        let (user, stored) = self.export().await.ok()?.users.get(access_key)?;
        (user.enabled && stored == secret_key).then(|| user.clone())
    }

    /// Whether a policy or group exists, with the document if it is a policy.
    pub async fn reference(&self, kind: Kind, name: &str) -> Result<Option<Option<Value>>, Error> {
        Ok(match kind {
            Kind::Group => self.client.group(name).await?.map(|_| None),
            _ => self.client.policy(name).await?.map(Some),
        })
    }

    /// The policies of LDAP users and groups, by the label that a binding of that name has.
    pub async fn mappings(&self) -> Result<&BTreeMap<String, Mapping>, Error> {
        Ok(&self.export().await?.mappings)
    }

    pub async fn keys(&self) -> Result<&BTreeMap<String, AccessKey>, Error> {
        Ok(&self.export().await?.keys)
    }

    async fn export(&self) -> Result<&Export, Error> {
        let fetch = || async {
            let (export, users) = match self.exports_users {
                true => self.client.export_iam_with_users().await?,
                false => (self.client.export_iam().await?, BTreeMap::new()),
            };
            let held = export.mappings.into_iter().filter(|(_, policies)| !policies.is_empty());
            let mappings =
                held.map(|((holder, dn), policies)| (dn::label(holder, &dn), Mapping { holder, dn, policies }));
            Ok(Export { keys: export.access_keys, mappings: mappings.collect(), users })
        };
        self.export.get_or_init(fetch).await.as_ref().map_err(Error::clone)
    }

    pub async fn tier(&self, name: &str) -> Result<Option<&StoredTier>, Error> {
        Ok(self.tiers.get_or_init(|| self.client.tiers()).await.as_ref().map_err(Error::clone)?.get(name))
    }

    /// A bucket, declared or not, with a lifecycle rule that names `tier`.
    pub async fn user_of_tier(&self, tier: &str) -> Result<Option<&String>, Error> {
        let buckets = Vec::from_iter(self.buckets().await?);
        let named = each(&buckets, |bucket| self.client.bucket_tiers(bucket)).await?;
        Ok(buckets.into_iter().zip(named).find(|(_, tiers)| tiers.contains(tier)).map(|(bucket, _)| bucket))
    }

    pub async fn has_bucket(&self, name: &str) -> Result<bool, Error> {
        if self.lists_buckets { Ok(self.buckets().await?.contains(name)) } else { self.client.has_bucket(name).await }
    }

    async fn buckets(&self) -> Result<&BTreeSet<String>, Error> {
        self.buckets.get_or_init(|| self.client.buckets()).await.as_ref().map_err(Error::clone)
    }
}

type Observed<T> = Result<Option<<T as Item>::Found>, Error>;

pub trait Observe: Item {
    /// What MinIO holds under `name`.
    fn observe(
        &self,
        name: &str,
        from: &Observer<'_>,
        at: &Situation<'_>,
    ) -> impl Future<Output = Observed<Self>> + Send;
}

impl Observe for Policy {
    async fn observe(&self, name: &str, from: &Observer<'_>, at: &Situation<'_>) -> Observed<Self> {
        let document = match from.client.policy(name).await {
            Err(Error::Refused { status: 500, .. }) if at.entry.is_some() => Some(Value::Null),
            answer => answer?,
        };
        let mut unversioned = iam::Names::new();
        for bucket in appended(&self.grants) {
            let is_versioned = at.references.0.contains_key(&(Kind::Bucket, bucket.clone()))
                || (from.has_bucket(bucket).await?
                    && from.client.bucket_versioning(bucket).await? == Versioning::Enabled);
            unversioned.extend((!is_versioned).then(|| bucket.clone()));
        }
        Ok(Some(StoredPolicy { document, unversioned }))
    }
}

impl Observe for Group {
    async fn observe(&self, name: &str, from: &Observer<'_>, _: &Situation<'_>) -> Observed<Self> {
        // No plan depends on members, and there may be thousands.
        Ok(from.client.group(name).await?.map(|group| iam::Group { members: iam::Names::new(), ..group }))
    }
}

impl Observe for User {
    async fn observe(&self, _: &str, from: &Observer<'_>, at: &Situation<'_>) -> Observed<Self> {
        // Whatever differs is read again, so nothing is written because of an export that has aged.
        if from.exports_users
            && at.unchanged
            && let Some(user) = from.exported_user(&self.credentials).await
            && let found = Some(StoredUser::User { user, password_works: Some(true) })
            && self.plan(found.as_ref(), at).is_ok_and(|plan| plan.steps.is_empty())
        {
            return Ok(found);
        }
        user(from.client, &self.credentials, self.enabled && at.entry.is_some()).await
    }
}

/// Reads a user. If its credentials `should_work` already, one request both tries the password and describes the user.
pub async fn user(client: &Client, credentials: &Credentials, should_work: bool) -> Observed<User> {
    let mut login = None;
    if should_work {
        match client.try_login(credentials).await? {
            Login::Accepted(Some(user)) => return Ok(Some(StoredUser::User { user, password_works: Some(true) })),
            other => login = Some(other),
        }
    }
    let user = match client.user(&credentials.access_key).await {
        Err(error) if error.code() == Some("XMinioIAMActionNotAllowed") => return Ok(Some(StoredUser::AccessKey)),
        answer => answer?,
    };
    let Some(user) = user else { return Ok(None) };
    if user.enabled && login.is_none() {
        login = Some(client.try_login(credentials).await?);
    }
    let password_works = user.enabled.then_some(matches!(login, Some(Login::Accepted(_))));
    Ok(Some(StoredUser::User { user, password_works }))
}

impl Observe for Key {
    async fn observe(&self, name: &str, from: &Observer<'_>, at: &Situation<'_>) -> Observed<Self> {
        let keys = from.keys().await?;
        let predecessor = || Some(StoredKey::Predecessor(keys.get(at.predecessor?.0)?.limits.clone()));
        Ok(keys.get(name).cloned().map(StoredKey::Key).or_else(predecessor))
    }
}

impl Observe for Binding {
    async fn observe(&self, name: &str, from: &Observer<'_>, _: &Situation<'_>) -> Observed<Self> {
        Ok(from.mappings().await?.get(name).cloned())
    }
}

impl Observe for Tier {
    async fn observe(&self, name: &str, from: &Observer<'_>, _: &Situation<'_>) -> Observed<Self> {
        Ok(from.tier(name).await?.cloned())
    }
}

impl Observe for Replication {
    async fn observe(&self, name: &str, from: &Observer<'_>, at: &Situation<'_>) -> Observed<Self> {
        // The bucket's own plan may have just made it and enabled its versioning, which a dry run would not find.
        let is_versioned = at.references.0.contains_key(&(Kind::Bucket, name.into()));
        if !from.has_bucket(name).await? {
            return Ok(is_versioned.then(|| StoredReplication { versioned: true, ..StoredReplication::default() }));
        }
        let rules = from.client.replication_rules(name).await?;
        // MinIO suspends no versioning under a rule.
        let versioned =
            is_versioned || !rules.is_empty() || from.client.bucket_versioning(name).await? == Versioning::Enabled;
        Ok(Some(StoredReplication { versioned, rules, targets: from.client.targets(name).await? }))
    }
}

impl Observe for Bucket {
    async fn observe(&self, name: &str, from: &Observer<'_>, at: &Situation<'_>) -> Observed<Self> {
        if !from.has_bucket(name).await? {
            return Ok(None);
        }
        buckets::read(from.client, name, self, at.is_new).await.map(Some)
    }
}
