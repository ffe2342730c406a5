//! Whose each item in MinIO is, by the controller's records.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use tenantry_api::{
    names::Names,
    self_service::names::{self, CLAIM_TAG, NAMESPACE_TAG},
};
use tenantry_minio::{bucket::Tags, iam::Holder};
use tenantry_runtime::{Connection, Context};

use super::forecast::load_record;
use crate::{
    Kind, Record,
    claims::{self, Key, Records},
    dn,
};

#[derive(Default)]
pub struct Owners {
    record: Record,
    claims: Records,
    /// The buckets that have an entry in the Tenant.
    declared: BTreeSet<String>,
    /// The Secret of each access key that is in no record.
    secrets: BTreeMap<String, String>,
    /// Why some records could not be read.
    pub unread: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind")]
pub enum BucketOwner {
    /// An entry of the Tenant or ExternalTenant.
    Tenant,
    BucketClaim {
        namespace: String,
        name: String,
        /// The claim is gone, and has left the bucket behind.
        retained: bool,
    },
    /// It was made by hand, or retained when its entry was removed.
    None,
}

impl Owners {
    /// A record that cannot be read costs only the names in it.
    pub async fn load(cx: &Context, connection: &Connection) -> Self {
        let declared = cx.tenant.spec.buckets.iter().map(|it| it.name.clone()).collect();
        let mut owners = Self { declared, ..Self::default() };
        match load_record(cx, connection).await {
            Ok(record) => owners.record = record,
            Err(error) => owners.unread.push(error.to_string()),
        }
        match claims::stored_records(cx, &connection.info).await {
            Ok(records) => owners.claims = records,
            Err(error) => owners.unread.push(error.to_string()),
        }
        if let Some(server) = cx.external_server() {
            let account = connection.client.credentials().access_key.clone();
            owners.secrets.insert(account, server.credentials_secret.clone());
            return owners;
        }
        let name = Names::of(&cx.tenant).metrics_secret();
        match cx.secret(&name).await {
            Ok(secret) => owners.secrets.extend(secret.and_then(|it| Some((it.text("accessKey")?.into(), name)))),
            Err(error) => owners.unread.push(error.to_string()),
        }
        owners
    }

    /// With a Tenant's own items, and no claims.
    pub fn of(record: Record) -> Self {
        Self { record, ..Self::default() }
    }

    /// A claim that holds a bucket keeps it though the Tenant declares it, and one that has left it behind does not.
    pub(super) fn bucket(&self, name: &str) -> Option<BucketOwner> {
        let claim = |key: &Key, retained| BucketOwner::BucketClaim {
            namespace: key.namespace.clone(),
            name: key.name.clone(),
            retained,
        };
        let is_tenants = self.declared.contains(name) || self.record.get(Kind::Bucket, name).is_some();
        (self.claims.holder(name).map(|key| claim(key, false)))
            .or(is_tenants.then_some(BucketOwner::Tenant))
            .or_else(|| self.claims.owner(name).map(|key| claim(key, true)))
    }

    /// The owner of a bucket that is in no record. A claim's bucket is then retained, if all records were read.
    pub(super) fn bucket_by_tags(&self, mut tags: Tags) -> BucketOwner {
        let (claim, retained) = (tags.remove(NAMESPACE_TAG).zip(tags.remove(CLAIM_TAG)), self.unread.is_empty());
        claim.map_or(BucketOwner::None, |(namespace, name)| BucketOwner::BucketClaim { namespace, name, retained })
    }

    /// The Secret that a user or an access key came from.
    pub(super) fn secret(&self, access_key: &str) -> Option<&str> {
        let entry = [Kind::User, Kind::AccessKey].into_iter().find_map(|kind| self.record.get(kind, access_key));
        entry.and_then(|it| it.secret.as_deref()).or(self.secrets.get(access_key).map(String::as_str))
    }

    /// The claim or access that each user was made for.
    pub(super) fn users_of_teams(&self) -> BTreeMap<String, &Key> {
        let mut users = BTreeMap::new();
        for record in self.claims.all() {
            let listed = record.items.iter().filter(|it| it.0 == Kind::User).map(|it| it.1.clone());
            users.extend(listed.chain(record.key.iter().map(|key| key.user())).map(|user| (user, &record.origin)));
        }
        users
    }

    /// Each access that names a ServiceAccount, with that account and its policy.
    pub(super) fn accounts_of_teams(&self) -> impl Iterator<Item = (&Key, &str, String)> {
        self.claims.all().filter_map(|record| {
            let key = record.key.as_ref()?;
            Some((&record.origin, key.service_account.as_deref()?, names::policy(&key.uid)))
        })
    }

    pub(super) fn has_group(&self, name: &str) -> bool {
        self.record.get(Kind::Group, name).is_some()
    }

    pub(super) fn has_ldap_binding(&self, holder: Holder, name: &str) -> bool {
        self.record.get(Kind::LdapBinding, &dn::label(holder, name)).is_some()
    }
}

#[cfg(test)]
impl Owners {
    /// With one access or claim in namespace `team` for each of these records.
    pub(super) fn with_teams(mut self, records: Vec<(&str, &str, serde_json::Value)>) -> Self {
        for (kind, name, mut record) in records {
            record["origin"] = serde_json::json!({"namespace": "team", "kind": kind, "name": name});
            record["deploymentId"] = "".into();
            self.claims.load(1, serde_json::from_value(record).unwrap());
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_bucket_belongs_to_the_claim_that_holds_it_and_else_to_the_tenant() {
        let owners = Owners { declared: ["held", "lent", "taken-over"].map(String::from).into(), ..Owners::default() };
        let retained = json!([{"name": "left"}, {"name": "taken-over"}]);
        let owners = owners.with_teams(vec![
            ("BucketClaim", "a", json!({"bucket": {"name": "held"}, "retained": retained})),
            ("BucketClaim", "b", json!({"bucket": {"name": "lent", "lent": true}})),
        ]);
        let claim = |retained| BucketOwner::BucketClaim { namespace: "team".into(), name: "a".into(), retained };
        assert_eq!(
            ["held", "left", "lent", "taken-over", "other"].map(|name| owners.bucket(name)),
            [Some(claim(false)), Some(claim(true)), Some(BucketOwner::Tenant), Some(BucketOwner::Tenant), None]
        );
        let tags = Tags::from([(NAMESPACE_TAG.into(), "team".into()), (CLAIM_TAG.into(), "a".into())]);
        assert_eq!([tags, Tags::new()].map(|tags| owners.bucket_by_tags(tags)), [claim(true), BucketOwner::None]);
    }
}
