//! Turns entries into what MinIO should hold. Each entry fails alone.

mod access;
mod credentials;
mod declared;
mod policies;
mod replication;
mod tiers;

use std::collections::{BTreeMap, BTreeSet};

pub use access::{Binding, Group, Key, User, directory_login, expiry};
pub use credentials::{
    ACCESS_KEY_LENGTH, AWS_KEYS, Reference, account_credentials, console_credentials, looks_generated,
    remote_references, secret_references, stored_credentials,
};
pub use declared::Declared;
use declared::named;
use jiff::Timestamp;
pub use policies::{BUILT_IN, Policy, appended};
#[cfg(test)]
pub use replication::replication;
pub use replication::{Replication, Route, Rule, rule_ids};
use tenantry_api::iam::{Anonymous, MAX_ACCESS_KEYS};
use tenantry_minio::Credentials;
pub use tiers::Tier;

use crate::{
    Declarations, Kind, Reason, Record, Sources,
    buckets::{self, Bucket},
    declarations::Entries,
    server::Server,
};

pub struct Desired {
    pub policies: Vec<Declared<Policy>>,
    pub groups: Vec<Declared<Group>>,
    pub users: Vec<Declared<User>>,
    pub keys: Vec<Declared<Key>>,
    pub bindings: Vec<Declared<Binding>>,
    pub buckets: Vec<Declared<Bucket>>,
    pub tiers: Vec<Declared<Tier>>,
    pub replication: Vec<Declared<Replication>>,
    /// The valid credentials by Secret, including those whose entries have another fault.
    logins: BTreeMap<String, Credentials>,
}

impl Desired {
    /// What Secret `label` holds for the account `name`.
    pub fn login(&self, label: &str, name: &str) -> Option<&Credentials> {
        self.logins.get(label).filter(|login| login.access_key == name)
    }
}

pub fn validate(
    declarations: &Declarations<'_>,
    sources: &Sources,
    server: &Server,
    record: &Record,
    now: Timestamp,
) -> Desired {
    let (entries, origin, mut bytes_read) = (declarations.entries, declarations.origin, 0);
    let policies = named(Kind::Policy, entries.policies, |it| {
        (it.name.clone(), policies::policy(it, origin, sources, &mut bytes_read))
    });
    let own = &declarations.own_account;
    let policies = own.refuse(Kind::Policy, policies);
    let (disabled, closed) = (disabled_users(entries), closed_buckets(entries));
    let appended = BTreeSet::from_iter(appended(entries.policies.iter().flat_map(|it| it.buckets.iter().flatten())));
    let logins = own.refuse(Kind::User, credentials::resolve(entries, sources, server, record));
    let valid = logins.iter().filter_map(|it| Some((it.label.clone(), it.wanted.as_ref().ok()?.credentials.clone())));
    let (valid, mut logins) = (valid.collect(), logins.into_iter());
    let users: Vec<_> = entries
        .users
        .iter()
        .zip(&mut logins)
        .map(|(user, login)| login.and_then(|it| access::user(user, it, origin, !disabled.contains(&user.name))))
        .collect();
    let keys = (entries.users.iter().zip(&users))
        .flat_map(|(entry, user)| entry.access_keys.iter().flatten().map(move |key| (key, user)))
        .map(|(key, user)| match logins.next() {
            Some(login) => login.and_then(|it| access::key(key, it, user, &policies, now)),
            None => {
                let message = format!("a Tenant takes {MAX_ACCESS_KEYS} access keys; remove some, or use STS");
                Declared { label: key.name.clone(), name: None, wanted: Err(Reason::LimitExceeded.because(message)) }
            }
        })
        .collect();
    let mut bindings = named(Kind::LdapBinding, entries.ldap_bindings, |it| access::binding(it, server));
    let mut local = Vec::new();
    for (entry, user) in entries.users.iter().zip(users) {
        match directory_login(entry, sources) {
            Some(login) => bindings.push(access::directory_user(&entry.name, login, server, &bindings)),
            None => local.push(user),
        }
    }
    let mut buckets = named(Kind::Bucket, entries.buckets, |it| {
        (it.name.clone(), buckets::validate(it, server, appended.contains(&it.name), closed.contains(&it.name)))
    });
    for bucket in &mut buckets {
        if let Some(problem) = declarations.taken.get(&bucket.label) {
            (bucket.name, bucket.wanted) = (None, Err(problem.clone()));
        }
    }
    let replication = (entries.buckets.iter().zip(&buckets))
        .filter_map(|(entry, bucket)| {
            let (name, rules) = (bucket.name.clone()?, entry.replication.as_ref()?);
            let wanted = Ok(replication::replication(rules, sources));
            Some(Declared { label: name.clone(), name: Some(name), wanted })
        })
        .collect();
    let groups = named(Kind::Group, entries.groups, |it| (it.name.clone(), access::group(it, server)));
    Desired {
        groups: own.refuse(Kind::Group, groups),
        bindings: own.refuse(Kind::LdapBinding, bindings),
        tiers: named(Kind::Tier, entries.tiers, |it| (it.name.clone(), tiers::tier(it, sources))),
        buckets,
        replication,
        policies,
        users: local,
        logins: valid,
        keys,
    }
}

/// The Secrets of the users that some entry disables. This applies even if that entry is invalid or a duplicate.
pub fn disabled_users(entries: Entries<'_>) -> BTreeSet<&String> {
    entries.users.iter().filter(|user| user.disabled == Some(true)).map(|user| &user.name).collect()
}

/// The buckets that some entry gives `anonymous: None`. This too applies even if that entry is invalid or a duplicate.
pub fn closed_buckets(entries: Entries<'_>) -> BTreeSet<&String> {
    entries
        .buckets
        .iter()
        .filter(|bucket| bucket.anonymous == Some(Anonymous::None))
        .map(|bucket| &bucket.name)
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn entries_past_a_limit_fail_alone() {
        let from = json!({"configMapKeyRef": {"name": "big", "key": "p"}});
        let policies = Vec::from_iter((0..6).map(|n| json!({"name": format!("p{n}"), "documentFrom": from})));
        let keys = Vec::from_iter((0..=MAX_ACCESS_KEYS).map(|n| json!({"name": format!("k{n}")})));
        let spec = json!({"policies": policies, "users": [{"name": "u", "accessKeys": keys}]});
        let document = r#"{"Statement": {"Effect": "Allow", "Action": "s3:*", "Resource": "*"}}"#;
        let mut sources = crate::fixtures::sources("u", &[("username", "alice"), ("password", &"x".repeat(3000))]);
        let padded = tenantry_api::StringMap::from([("p".into(), document.to_owned() + &" ".repeat(1_000_000))]);
        sources.add_config_map("big", padded.into());

        let (spec, server) = (serde_json::from_value(spec).unwrap(), Server::default());
        let desired = validate(&Declarations::of(&spec), &sources, &server, &Record::default(), Timestamp::UNIX_EPOCH);
        fn over<T>(all: &[Declared<T>]) -> usize {
            all.iter().filter(|it| it.wanted.as_ref().is_err_and(|it| it.reason == Reason::LimitExceeded)).count()
        }
        assert_eq!((over(&desired.policies), over(&desired.keys)), (2, 1));
        assert!(desired.users[0].wanted.as_ref().is_err_and(|it| it.message.contains("over 2048 bytes")));
    }
}
