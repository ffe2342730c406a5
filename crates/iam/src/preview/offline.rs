//! What can be said of a Tenant's entries with no server to ask.

use jiff::Timestamp;
use tenantry_api::{StringMap, TenantSpec};
use tenantry_minio::Credentials;
use tenantry_runtime::digest;

use super::Supplied;
use crate::{
    Change, Declarations, Kind, Outcome, Problem, Reason, Record, Report, Sources, Verb,
    declarations::Entries,
    server::Server,
    validate::{AWS_KEYS, BUILT_IN, Declared, Desired, Replication, directory_login, secret_references, validate},
};

/// Something wrong or doubtful in one entry.
#[derive(Debug, PartialEq)]
pub struct Remark {
    /// The field's path in the Tenant.
    pub path: String,
    pub message: String,
    /// Whether the entry cannot work, whatever the cluster holds.
    pub is_error: bool,
}

struct Entry {
    kind: Kind,
    path: String,
    label: String,
    problem: Option<Problem>,
}

/// Checks every entry. A Secret or ConfigMap that is not supplied is taken to exist and to be right.
pub fn check(spec: &TenantSpec, secrets: &Supplied, config_maps: &Supplied) -> Vec<Remark> {
    let mut sources = Sources::default();
    for name in secret_references(Entries::of(spec)).iter().map(|reference| reference.name) {
        let stand_in = || secret_data(&Credentials::new(digest(&name), "stand-in")).into();
        sources.add_secret(name, secrets.get(name).cloned().unwrap_or_else(stand_in));
    }
    secrets.iter().for_each(|(name, secret)| sources.add_secret(name, secret.clone()));
    config_maps.iter().for_each(|(name, map)| sources.add_config_map(name, map.clone()));

    let undecided = [Reason::SecretNotFound, Reason::ConfigMapNotFound, Reason::DependencyPending];
    let error = |Entry { path, problem, .. }| {
        let problem: Problem = problem.filter(|it: &Problem| !undecided.contains(&it.reason))?;
        Some(Remark { path, message: problem.message, is_error: true })
    };
    entries(spec, &sources).into_iter().filter_map(error).chain(undeclared(spec)).collect()
}

/// Predicts the first pass, over servers that hold nothing yet.
pub(super) fn first_pass(spec: &TenantSpec, sources: &Sources) -> Report {
    let mut report = Report::default();
    for Entry { kind, label, problem, .. } in entries(spec, sources) {
        report.changes.extend(problem.is_none().then(|| Change::whole(Verb::Created, kind, &label)));
        report.outcomes.push(Outcome { kind, label, name: None, problem, warning: None });
    }
    report
}

/// Validates each entry as if the servers had whatever it needs, such as LDAP or a KMS.
fn entries(spec: &TenantSpec, sources: &Sources) -> Vec<Entry> {
    let on = |has_ldap| {
        let server = Server { has_ldap, has_kms: true, ..Server::default() };
        validate(&Declarations::of(spec), sources, &server, &Record::default(), Timestamp::now())
    };
    let Desired { policies, groups, users, keys, tiers, buckets, replication, .. } = on(false);
    let list = |field: &'static str| (0_usize..).map(move |index| format!("spec.{field}[{index}]"));
    let key_paths = spec.users.iter().zip(list("users")).flat_map(|(user, path)| {
        user.access_keys.iter().flatten().enumerate().map(move |(index, _)| format!("{path}.accessKeys[{index}]"))
    });
    let user_paths = |in_directory: bool| {
        let all = spec.users.iter().zip(list("users"));
        all.filter(move |(user, _)| directory_login(user, sources).is_some() == in_directory).map(|(_, path)| path)
    };
    let binding_paths = list("ldapBindings").take(spec.ldap_bindings.len()).chain(user_paths(true));
    (placed(Kind::Policy, policies, list("policies")))
        .chain(placed(Kind::Group, groups, list("groups")))
        .chain(placed(Kind::User, users, user_paths(false)))
        .chain(placed(Kind::AccessKey, keys, key_paths))
        .chain(placed(Kind::LdapBinding, on(true).bindings, binding_paths))
        .chain(placed(Kind::Tier, tiers, list("tiers")))
        .chain(placed(Kind::Bucket, buckets, list("buckets")))
        .chain(replication.into_iter().flat_map(|it| rules(spec, it)))
        .collect()
}

fn rules(spec: &TenantSpec, Declared { label, wanted, .. }: Declared<Replication>) -> impl Iterator<Item = Entry> {
    let bucket = spec.buckets.iter().position(|bucket| bucket.name == label).unwrap_or_default();
    wanted.into_iter().flat_map(|it| it.rules).enumerate().map(move |(index, rule)| Entry {
        kind: Kind::Replication,
        path: format!("spec.buckets[{bucket}].replication[{index}]"),
        label: format!("{label}/{}", rule.id),
        problem: rule.route.and_then(|route| route.credentials).err(),
    })
}

fn placed<T>(kind: Kind, all: Vec<Declared<T>>, paths: impl Iterator<Item = String>) -> impl Iterator<Item = Entry> {
    all.into_iter().zip(paths).map(move |(it, path)| Entry { kind, path, label: it.label, problem: it.wanted.err() })
}

/// Warns of references to names that the Tenant does not declare. Most are typos, but some name things made by hand.
fn undeclared(spec: &TenantSpec) -> Vec<Remark> {
    let mut remarks = Vec::new();
    let mut look_up = |kind: Kind, path: String, names: &[String]| {
        let is_known = |name: &&String| match kind {
            Kind::Group => spec.groups.iter().any(|group| group.name == **name),
            _ => BUILT_IN.contains(&name.as_str()) || spec.policies.iter().any(|policy| policy.name == **name),
        };
        remarks.extend(names.iter().filter(|name| !is_known(name)).map(|name| Remark {
            path: path.clone(),
            message: format!("{kind} {name} is not declared in this Tenant, so it must exist in MinIO already"),
            is_error: false,
        }));
    };
    for (index, group) in spec.groups.iter().enumerate() {
        look_up(Kind::Policy, format!("spec.groups[{index}].policies"), group.policies.as_deref().unwrap_or_default());
    }
    for (index, user) in spec.users.iter().enumerate() {
        look_up(Kind::Policy, format!("spec.users[{index}].policies"), user.policies.as_deref().unwrap_or_default());
        look_up(Kind::Group, format!("spec.users[{index}].groups"), user.groups.as_deref().unwrap_or_default());
        for (number, key) in user.access_keys.iter().flatten().enumerate() {
            look_up(Kind::Policy, format!("spec.users[{index}].accessKeys[{number}].policy"), key.policy.as_slice());
        }
    }
    for (index, binding) in spec.ldap_bindings.iter().enumerate() {
        look_up(Kind::Policy, format!("spec.ldapBindings[{index}].policies"), &binding.policies);
    }
    remarks
}

pub fn secret_data(credentials: &Credentials) -> StringMap {
    let values = [credentials.access_key.as_str(), credentials.secret_key.expose()];
    AWS_KEYS.into_iter().zip(values).map(|(key, value)| (key.into(), value.into())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::spec;

    fn remarks(yaml: &str) -> Vec<(String, bool)> {
        check(&spec(yaml), &Supplied::new(), &Supplied::new()).into_iter().map(|it| (it.path, it.is_error)).collect()
    }

    #[test]
    fn what_only_a_cluster_could_tell_is_no_error() {
        let yaml = "
            policies: [{name: p, documentFrom: {configMapKeyRef: {name: m, key: k}}}]
            users: [{name: a, policies: [p, readonly], keys: {accessKey: x, secretKey: z}}, {name: b}]
            ldapBindings: [{group: 'cn=ops,dc=example', policies: [p]}]
            buckets: [{name: logs, encryption: {algorithm: AES256}}]";
        assert_eq!(remarks(yaml), []);
    }

    #[test]
    fn each_remark_has_its_entrys_path() {
        let yaml = "
            users: [{name: a, groups: [typo]}, {name: b, accessKeys: [{name: k}, {name: k}]}]
            tiers: [{name: cold, type: GCS, bucket: b, credentials: {name: c}}]
            buckets: [{name: logs, replication: [{endpoint: nowhere, bucket: logs, credentials: {name: c}}]}, {name: No}]";
        let expected = [
            ("spec.users[1].accessKeys[1]", true),
            ("spec.tiers[0]", true),
            ("spec.buckets[1]", true),
            ("spec.buckets[0].replication[0]", true),
            ("spec.users[0].groups", false),
        ];
        assert_eq!(remarks(yaml), expected.map(|(path, is_error)| (path.to_owned(), is_error)));
    }
}
