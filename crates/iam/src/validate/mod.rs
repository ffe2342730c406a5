//! Turns a Tenant's entries into what MinIO should hold. Each entry fails alone.

mod access;
mod buckets;
mod credentials;
mod policies;
mod replication;
mod tiers;

use std::collections::BTreeSet;

pub use access::{Binding, Group, Key, User, directory_login, has_only_a_name};
pub use buckets::{Bucket, Setting};
pub use credentials::{AWS_KEYS, Reference, console_credentials, remote_references, secret_references};
use jiff::Timestamp;
pub use policies::{BUILT_IN, Policy};
#[cfg(test)]
pub use replication::replication;
pub use replication::{Replication, Route, Rule, rule_ids};
use tenantry_api::TenantSpec;
pub use tiers::Tier;

use crate::{Kind, Problem, Reason, Record, Sources, item::require};

/// What validation needs to know of the servers.
#[derive(Clone, Default)]
pub struct Server {
    pub root_user: String,
    /// Empty unless one is configured.
    pub region: String,
    pub has_ldap: bool,
    pub has_kms: bool,
}

/// One entry of the Tenant.
pub struct Declared<T> {
    /// What status calls it.
    pub label: String,
    /// Its name in MinIO, unless that is unknown or belongs to another entry.
    pub name: Option<String>,
    pub wanted: Result<T, Problem>,
}

pub struct Desired {
    pub policies: Vec<Declared<Policy>>,
    pub groups: Vec<Declared<Group>>,
    pub users: Vec<Declared<User>>,
    pub keys: Vec<Declared<Key>>,
    pub bindings: Vec<Declared<Binding>>,
    pub buckets: Vec<Declared<Bucket>>,
    pub tiers: Vec<Declared<Tier>>,
    pub replication: Vec<Declared<Replication>>,
}

pub fn validate(spec: &TenantSpec, sources: &Sources, server: &Server, record: &Record, now: Timestamp) -> Desired {
    let policies = named(Kind::Policy, &spec.policies, |it| (it.name.clone(), policies::policy(it, sources)));
    let mut logins = credentials::resolve(spec, sources, server, record).into_iter();
    let users: Vec<_> =
        spec.users.iter().zip(&mut logins).map(|(user, login)| login.and_then(|it| access::user(user, it))).collect();
    let keys = (spec.users.iter().zip(&users))
        .flat_map(|(entry, user)| entry.access_keys.iter().flatten().map(move |key| (key, user)))
        .zip(logins)
        .map(|((key, user), login)| login.and_then(|it| access::key(key, it.credentials, user, &policies, now)))
        .collect();
    let mut bindings = named(Kind::LdapBinding, &spec.ldap_bindings, |it| access::binding(it, server));
    let mut local = Vec::new();
    for (entry, user) in spec.users.iter().zip(users) {
        match directory_login(entry, sources) {
            Some(login) => bindings.push(access::directory_user(&entry.name, login, server, &bindings)),
            None => local.push(user),
        }
    }
    let buckets = named(Kind::Bucket, &spec.buckets, |it| (it.name.clone(), buckets::bucket(it, server)));
    let replication = (spec.buckets.iter().zip(&buckets))
        .filter_map(|(entry, bucket)| {
            let (name, rules) = (bucket.name.clone()?, entry.replication.as_ref()?);
            Some(Declared {
                label: name.clone(),
                name: Some(name),
                wanted: Ok(replication::replication(rules, sources)),
            })
        })
        .collect();
    Desired {
        groups: named(Kind::Group, &spec.groups, |it| (it.name.clone(), access::group(it, server))),
        bindings,
        tiers: named(Kind::Tier, &spec.tiers, |it| (it.name.clone(), tiers::tier(it, sources))),
        buckets,
        replication,
        policies,
        users: local,
        keys,
    }
}

impl<T> Declared<T> {
    fn and_then<U>(self, check: impl FnOnce(T) -> Result<U, Problem>) -> Declared<U> {
        Declared { label: self.label, name: self.name, wanted: self.wanted.and_then(check) }
    }
}

/// Checks entries that state their own name. Of two with one name, the first holds.
fn named<E, T>(kind: Kind, entries: &[E], check: impl Fn(&E) -> (String, Result<T, Problem>)) -> Vec<Declared<T>> {
    let mut seen = BTreeSet::new();
    let declare = |(label, wanted): (String, _)| {
        if seen.insert(label.clone()) {
            return Declared { name: Some(label.clone()), label, wanted };
        }
        let message = format!("an earlier entry declares {kind} {label} too, and that one holds; remove one of them");
        Declared { label, name: None, wanted: Err(Reason::Duplicate.because(message)) }
    };
    entries.iter().map(check).map(declare).collect()
}

/// MinIO joins the names of policies with commas, trims them, and makes paths of them.
fn check_name(what: &str, name: &str) -> Result<(), Problem> {
    let plain = !name.contains(|c: char| c.is_control() || ",/\\".contains(c)) && name.trim() == name;
    require(
        plain && !matches!(name, "" | "." | "..") && name.len() <= 255,
        Reason::InvalidName,
        format!("{name:?} cannot name a {what}; use 1 to 255 bytes with no comma, slash or surrounding space"),
    )
}
