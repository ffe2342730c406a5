//! Finds the credentials of users and access keys in their Secrets. The two kinds share one space of names.

use std::collections::{BTreeMap, BTreeSet};

use tenantry_api::{
    iam::{MAX_ACCESS_KEYS, RemoteCredentials, SecretKeys},
    names,
};
use tenantry_minio::Credentials;
use tenantry_runtime::{Source, text::trim};

use super::Declared;
use crate::{
    Kind, Problem, Reason, Record, Sources,
    declarations::Entries,
    item::require,
    server::{Server, require_local},
    sources::list_keys,
};

pub const AWS_KEYS: [&str; 2] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"];
const CONSOLE_KEYS: [&str; 2] = ["CONSOLE_ACCESS_KEY", "CONSOLE_SECRET_KEY"];
/// Root's keys in the Secrets of MinIO's chart, of Bitnami's, and of a container's environment.
const ROOT_KEYS: [[&str; 2]; 3] =
    [["rootUser", "rootPassword"], ["root-user", "root-password"], [names::ROOT_USER, names::ROOT_PASSWORD]];
/// Many entries can name one Secret, and each holds a copy.
const MAX_VALUE_BYTES: usize = 2048;
/// MinIO names a file after the access key, and adds `.json`.
const MAX_ACCESS_KEY_BYTES: usize = 250;
/// The longest that MinIO allows for a user's access key.
pub const ACCESS_KEY_LENGTH: usize = 20;

/// The Secret of a user, of an access key, or for another site.
#[derive(Clone, Copy)]
pub struct Reference<'a> {
    pub kind: Kind,
    pub name: &'a str,
    pub keys: Option<&'a SecretKeys>,
    pub generate: bool,
}

pub struct Login {
    pub credentials: Credentials,
    /// Whether the Secret has them under the keys that MinIO's own operator reads.
    pub under_console_keys: bool,
    pub generated: bool,
}

/// The Secrets of all users, followed by those of the access keys that are within the limit.
pub fn secret_references(entries: Entries<'_>) -> Vec<Reference<'_>> {
    let reference = |kind, name, keys, generate| Reference { kind, name, keys, generate: generate == Some(true) };
    let users = entries.users.iter().map(|it| reference(Kind::User, &it.name, it.keys.as_ref(), it.generate));
    let keys = entries.users.iter().flat_map(|user| user.access_keys.iter().flatten()).take(MAX_ACCESS_KEYS);
    users.chain(keys.map(|it| reference(Kind::AccessKey, &it.name, it.keys.as_ref(), it.generate))).collect()
}

/// The Secrets of all tiers and replication rules.
pub fn remote_references(entries: Entries<'_>) -> impl Iterator<Item = Reference<'_>> {
    let tiers = entries.tiers.iter().map(|tier| remote_reference(Kind::Tier, &tier.credentials));
    let rules = entries.buckets.iter().flat_map(|bucket| bucket.replication.iter().flatten());
    tiers.chain(rules.map(|rule| remote_reference(Kind::Replication, &rule.credentials)))
}

fn remote_reference(kind: Kind, entry: &RemoteCredentials) -> Reference<'_> {
    Reference { kind, name: &entry.name, keys: entry.keys.as_ref(), generate: false }
}

pub fn remote_secret<'a>(name: &str, sources: &'a Sources) -> Result<&'a Source, Problem> {
    sources.secret(name).map_err(|problem| match problem.reason {
        Reason::SecretNotFound => {
            problem.reason.because(format!("Secret {name} not found; create it in the Tenant's namespace"))
        }
        _ => problem,
    })
}

/// Reads the credentials for another site. They are barely checked, because that site has its own rules for keys.
pub fn remote_credentials(entry: &RemoteCredentials, sources: &Sources) -> Result<Credentials, Problem> {
    let Login { credentials, .. } = read(&remote_reference(Kind::Tier, entry), remote_secret(&entry.name, sources)?)?;
    usable(&entry.name, credentials)
}

fn usable(name: &str, credentials: Credentials) -> Result<Credentials, Problem> {
    let is_usable = |key: &str| !key.is_empty() && !key.contains(char::is_control);
    let message = format!("a key in Secret {name} is empty or holds a control character; correct it");
    let usable = is_usable(&credentials.access_key) && is_usable(credentials.secret_key.expose());
    require(usable, Reason::InvalidCredentials, message).map(|()| credentials)
}

/// Reads the account that the operator signs as on an ExternalTenant's server. A chart's Secret for root will do.
pub fn account_credentials(name: &str, secret: &Source) -> Result<Credentials, Problem> {
    let is_there = |pair: &[&str; 2]| pair.iter().all(|key| secret.data.contains_key(*key));
    let keys = ROOT_KEYS.into_iter().find(is_there);
    let keys = keys.map(|[user, password]| SecretKeys { access_key: user.into(), secret_key: password.into() });
    let [access_key, secret_key] = AWS_KEYS;
    let Login { credentials, .. } = read_pair(
        &Reference { kind: Kind::User, name, keys: keys.as_ref(), generate: false },
        secret,
    )
    .ok_or_else(|| {
        let keys = list_keys(secret);
        Reason::InvalidSecret.because(format!("Secret {name} has {keys}; it needs {access_key} and {secret_key}"))
    })??;
    usable(name, credentials)
}

/// One result for each of [`secret_references`].
pub fn resolve(entries: Entries<'_>, sources: &Sources, server: &Server, record: &Record) -> Vec<Declared<Login>> {
    let references = secret_references(entries);
    let logins: Vec<_> = (references.iter())
        .map(|it| require_local(server, "users and their keys").and_then(|()| read(it, sources.secret(it.name)?)))
        .collect();

    // An access key stays with the entry that has it, even while that entry's Secret is missing.
    let mut claims = BTreeMap::new();
    for (index, (reference, login)) in references.iter().zip(&logins).enumerate() {
        let access_key = login.as_ref().ok().map(|it| it.credentials.access_key.as_str());
        claims.entry((reference.kind, reference.name)).or_insert((index, access_key));
    }
    let mut owners = BTreeMap::new();
    for kind in [Kind::User, Kind::AccessKey] {
        for (name, entry) in record.entries(kind) {
            let claim = claims.get(&(kind, entry.label(name))).filter(|(_, key)| key.is_none_or(|key| key == name));
            owners.extend(claim.map(|(index, _)| (name.to_owned(), *index)));
        }
    }

    let mut secrets = BTreeSet::new();
    let declare = |(index, (reference, login)): (usize, (&Reference<'_>, Result<Login, Problem>))| {
        let label = reference.name.to_owned();
        let is_first = secrets.insert(label.clone());
        let login = login.and_then(|login| {
            require(is_first, Reason::Duplicate, format!("an earlier entry uses Secret {label}; remove one of them"))?;
            let owner = *owners.entry(login.credentials.access_key.clone()).or_insert(index);
            let other = references.get(owner).map_or("", |it| it.name);
            let message = format!("Secret {label} has the same access key as Secret {other}; give each its own");
            require(owner == index, Reason::Duplicate, message).map(|()| login)
        });
        let name = login.as_ref().ok().map(|it| it.credentials.access_key.clone());
        let wanted = login.and_then(|login| check(reference, &login.credentials, server).map(|()| login));
        Declared { label, name, wanted }
    };
    references.iter().zip(logins).enumerate().map(declare).collect()
}

/// What MinIO's own operator would read from a user's Secret.
pub fn console_credentials(name: &str, sources: &Sources) -> Option<Credentials> {
    let reference = Reference { kind: Kind::User, name, keys: None, generate: false };
    let login = read(&reference, sources.secret(name).ok()?).ok()?;
    login.under_console_keys.then_some(login.credentials)
}

/// The credentials that a Secret holds, if it holds any.
pub fn stored_credentials(reference: &Reference<'_>, secret: &Source) -> Option<Credentials> {
    read(reference, secret).ok().map(|login| login.credentials)
}

/// Whether an access key has the form that generated ones have in every release.
pub fn looks_generated(access_key: &str) -> bool {
    access_key.len() == ACCESS_KEY_LENGTH && access_key.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit())
}

fn read(reference: &Reference<'_>, secret: &Source) -> Result<Login, Problem> {
    read_pair(reference, secret).ok_or_else(|| {
        let [access, secret_key] = reference.keys.map_or(AWS_KEYS, |it| [&it.access_key, &it.secret_key]);
        Reason::InvalidSecret.because(format!(
            "Secret {} has {}; it needs {access} and {secret_key}, or name the pair that it uses under keys",
            reference.name,
            list_keys(secret)
        ))
    })?
}

/// `None` if the Secret has no pair of keys that is known.
fn read_pair(reference: &Reference<'_>, secret: &Source) -> Option<Result<Login, Problem>> {
    let any_case = |wanted| secret.data.keys().find(|key| key.eq_ignore_ascii_case(wanted)).map_or("", String::as_str);
    let custom = reference.keys.map(|keys| [keys.access_key.as_str(), keys.secret_key.as_str()]);
    let usual = [CONSOLE_KEYS, AWS_KEYS, ["accessKey", "secretKey"].map(any_case), ["username", "password"]];
    let pair = custom.into_iter().chain(usual).find(|pair| pair.iter().all(|key| secret.data.contains_key(*key)));
    Some(read_values(reference, secret, pair?))
}

fn read_values(reference: &Reference<'_>, secret: &Source, pair: [&str; 2]) -> Result<Login, Problem> {
    let name = reference.name;
    let [access_key, secret_key] = pair.map(|key| {
        let text = secret.text(key).map(trim);
        let fault = match text {
            Some(text) if text.len() <= MAX_VALUE_BYTES => return Ok(text),
            Some(_) => format!("has over {MAX_VALUE_BYTES} bytes; store only the key there"),
            None => "is not UTF-8 text; store it as such".into(),
        };
        Err(Reason::InvalidSecret.because(format!("key {key} of Secret {name} {fault}")))
    });
    let credentials = Credentials::new(access_key?, secret_key?);
    let generated = reference.generate && secret.made_for.is_some() && looks_generated(&credentials.access_key);
    Ok(Login { credentials, under_console_keys: pair == CONSOLE_KEYS, generated })
}

/// MinIO makes a path of an access key, and cleans it, so that `alice/` would share a file with `alice`.
fn is_clean_path(access_key: &str) -> bool {
    access_key.split('/').all(|part| !part.is_empty())
        && access_key.split(['/', '\\']).all(|part| !matches!(part.trim(), "." | ".."))
}

fn check(reference: &Reference<'_>, credentials: &Credentials, server: &Server) -> Result<(), Problem> {
    let (access_key, secret_key) = (&credentials.access_key, credentials.secret_key.expose());
    let is_key = reference.kind == Kind::AccessKey;
    let faults = [
        (access_key.len() < 3, "access key", "is too short; use at least 3 characters"),
        (access_key.contains(['=', ',']), "access key", "holds = or a comma, which MinIO forbids; choose another"),
        (access_key.contains(char::is_control), "access key", "holds a control character; choose another"),
        (
            !is_clean_path(access_key),
            "access key",
            "has a slash at an end, two in a row, or . or .. as a part; choose another",
        ),
        (access_key.len() > MAX_ACCESS_KEY_BYTES, "access key", "is too long; use at most 250 bytes"),
        (*access_key == server.root_user, "access key", "is the root user's name; choose another"),
        (is_key && access_key.len() > 20, "access key", "is too long for a user's key; use at most 20 bytes"),
        (secret_key.len() < 8, "secret key", "is too short; use a password of at least 8 characters"),
        (is_key && secret_key.len() > 40, "secret key", "is too long for a user's key; use at most 40 bytes"),
    ];
    faults.into_iter().find(|(found, ..)| *found).map_or(Ok(()), |(_, part, fault)| {
        Err(Reason::InvalidCredentials.because(format!("the {part} in Secret {} {fault}", reference.name)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{fixtures::spec, record::Entry};

    fn source(pairs: &[(&str, &str)]) -> Source {
        pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect::<BTreeMap<_, _>>().into()
    }

    #[test]
    fn the_first_complete_pair_of_keys_is_read() {
        let custom = SecretKeys { access_key: "id".into(), secret_key: "key".into() };
        let reference = Reference { kind: Kind::User, name: "s", keys: Some(&custom), generate: false };
        let pairs = [["id", "key"], CONSOLE_KEYS, AWS_KEYS, ["ACCESSKEY", "secretkey"], ["username", "password"]];
        for (skipped, [expected, _]) in pairs.iter().enumerate() {
            let mut data: Vec<_> = pairs[skipped..].iter().flat_map(|[a, s]| [(*a, *a), (*s, " a b\r\n")]).collect();
            data.extend(pairs[..skipped].iter().map(|[access, _]| (*access, "half")));
            let login = read(&reference, &source(&data)).unwrap();
            assert_eq!(login.credentials, Credentials::new(*expected, "a b"));
            assert_eq!(login.under_console_keys, skipped == 1);
        }
    }

    #[test]
    fn the_operators_account_comes_from_a_users_secret_or_a_charts() {
        for [user, password] in ROOT_KEYS.into_iter().chain([AWS_KEYS, CONSOLE_KEYS]) {
            let read = account_credentials("s", &source(&[(user, "a\n"), (password, "b")]));
            assert_eq!(read, Ok(Credentials::new("a", "b")));
        }
        assert!(account_credentials("s", &source(&[("rootUser", "a")])).is_err());
        assert!(account_credentials("s", &source(&[("rootUser", "a"), ("rootPassword", "")])).is_err());
    }

    #[test]
    fn an_access_key_stays_with_the_entry_that_has_it() {
        let mut record = Record::default();
        record.insert(Kind::User, "alice", Entry { secret: Some("old".into()), ..Entry::default() });
        let alice = || source(&[("username", "alice"), ("password", "long enough")]);
        let mut sources = Sources::default();
        sources.add_secret("new", alice());
        let reasons = |sources: &Sources| {
            let logins =
                resolve(Entries::of(&spec("users: [{name: new}, {name: old}]")), sources, &Server::default(), &record);
            logins.into_iter().map(|it| it.wanted.err().map(|problem| problem.reason)).collect::<Vec<_>>()
        };
        assert_eq!(reasons(&sources), [Some(Reason::Duplicate), Some(Reason::SecretNotFound)]);
        sources.add_secret("old", alice());
        assert_eq!(reasons(&sources), [Some(Reason::Duplicate), None]);
    }

    #[test]
    fn an_access_key_cannot_lead_to_the_file_of_another() {
        let reference = Reference { kind: Kind::User, name: "s", keys: None, generate: false };
        let is_valid = |key: &str| check(&reference, &Credentials::new(key, "long enough"), &Server::default()).is_ok();
        for key in ["alice/", "/alice", "a//b", "./bob", "a/../bob", "a/ . /b", "..\\bob", &"a".repeat(251)] {
            assert!(!is_valid(key), "{key}");
        }
        assert!(["team/app", "a.b", "DOMAIN\\ada", &"a".repeat(250)].into_iter().all(is_valid));
    }
}
