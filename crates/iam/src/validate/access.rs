//! Groups, users, access keys and LDAP bindings.

use jiff::Timestamp;
use tenantry_api::{iam, non_empty};
use tenantry_minio::{
    Credentials,
    iam::{Holder, Names},
};

use super::{
    Declared, Policy,
    credentials::{Login, console_credentials},
    declared::{check_name, check_unreserved},
};
use crate::{
    Problem, Reason, Sources,
    declarations::{Origin, has_only_a_name},
    dn,
    item::require,
    policy::Document,
    server::{Server, require_ldap, require_local},
};

#[derive(Clone, Default, Hash)]
pub struct Group {
    /// `None` leaves the group's policies as they are.
    pub policies: Option<Names>,
}

#[derive(Clone, Hash)]
pub struct User {
    pub credentials: Credentials,
    pub enabled: bool,
    pub policies: Names,
    pub groups: Names,
    /// The entry has the form that MinIO's own operator reads, and that operator makes such a user an administrator.
    pub by_name_alone: bool,
    /// The operator generated the credentials, so the user counts as created and not adopted, even with no record.
    pub generated: bool,
    pub prunes_keys: bool,
}

#[derive(Clone, Hash)]
pub struct Key {
    pub credentials: Credentials,
    /// The access key of its user.
    pub parent: String,
    pub parent_enabled: bool,
    /// The name of the policy that limits it.
    pub policy: Option<String>,
    /// That policy's document, if the Tenant declares it.
    pub document: Option<Document>,
    pub expires: Option<Timestamp>,
    pub expired: bool,
    /// The operator generated the credentials, so the key counts as created and not adopted.
    pub generated: bool,
}

#[derive(Clone, Hash)]
pub struct Binding {
    pub holder: Holder,
    /// The distinguished name, as the Tenant spells it.
    pub dn: String,
    pub policies: Names,
    /// What the Secret holds, if the binding comes from an entry of `users`, as MinIO's own operator reads one under
    /// LDAP.
    pub from_secret: Option<Credentials>,
}

fn names(what: &str, listed: &[String]) -> Result<Names, Problem> {
    listed.iter().map(|name| check_name(what, name).map(|()| name.clone())).collect()
}

pub fn group(entry: &iam::Group, server: &Server) -> Result<Group, Problem> {
    require_local(server, "groups")?;
    check_name("group", &entry.name)?;
    let message = format!("MinIO refuses '=' in a group's name, as in {:?}; choose another", entry.name);
    require(!entry.name.contains('='), Reason::InvalidName, message)?;
    Ok(Group { policies: entry.policies.as_deref().map(|listed| names("policy", listed)).transpose()? })
}

pub fn user(entry: &iam::User, login: Login, origin: Origin, enabled: bool) -> Result<User, Problem> {
    check_unreserved("its access key", &login.credentials.access_key, origin)?;
    let can_rotate = entry.generate == Some(true) && entry.access_keys.iter().all(Vec::is_empty);
    let message = "rotation replaces the user, so it needs generate: true and no accessKeys; correct the entry";
    require(entry.rotation.is_none() || can_rotate, Reason::InvalidSetting, message)?;
    Ok(User {
        credentials: login.credentials,
        enabled,
        generated: login.generated,
        prunes_keys: entry.prune_access_keys == Some(true),
        policies: names("policy", entry.policies.as_deref().unwrap_or_default())?,
        groups: names("group", entry.groups.as_deref().unwrap_or_default())?,
        by_name_alone: login.under_console_keys && has_only_a_name(entry),
    })
}

/// What the Secret holds, if the entry is in the form of MinIO's own operator and the access key is a distinguished
/// name.
pub fn directory_login(entry: &iam::User, sources: &Sources) -> Option<Credentials> {
    let login = has_only_a_name(entry).then(|| console_credentials(&entry.name, sources)).flatten();
    login.filter(|login| dn::canonical(&login.access_key).is_some())
}

/// Turns a [`directory_login`] into a binding. That is a duplicate if one of `others` has the same name.
pub fn directory_user(
    secret: &str,
    login: Credentials,
    server: &Server,
    others: &[Declared<Binding>],
) -> Declared<Binding> {
    let (holder, dn) = (Holder::User, login.access_key.clone());
    let name = Some(dn::label(holder, &dn)).filter(|name| others.iter().all(|it| it.name.as_ref() != Some(name)));
    let message =
        format!("another entry is about the name in Secret {secret}, and that one holds; remove this one from users");
    let wanted = require(name.is_some(), Reason::Duplicate, message).and_then(|()| require_ldap(server));
    let binding = Binding { holder, dn, policies: Names::new(), from_secret: Some(login) };
    Declared { label: secret.into(), name, wanted: wanted.map(|()| binding) }
}

pub fn key(
    entry: &iam::AccessKey,
    login: Login,
    user: &Declared<User>,
    policies: &[Declared<Policy>],
    now: Timestamp,
) -> Result<Key, Problem> {
    let parent = user.wanted.as_ref().map_err(|_| {
        Reason::DependencyPending.because(format!("its user, {}, is pending; see that entry's reason", user.label))
    })?;
    // An empty name, as a template leaves it, must not pass for "no limit".
    entry.policy.iter().try_for_each(|name| check_name("policy", name))?;
    let declared = entry.policy.as_ref().and_then(|name| policies.iter().find(|policy| policy.label == *name));
    let expires = non_empty(&entry.expires_at).map(expiry).transpose()?;
    Ok(Key {
        credentials: login.credentials,
        generated: login.generated,
        parent: parent.credentials.access_key.clone(),
        parent_enabled: parent.enabled,
        policy: entry.policy.clone(),
        document: declared.and_then(|policy| Some(policy.wanted.as_ref().ok()?.document.clone())),
        expires,
        expired: expires.is_some_and(|expires| expires <= now),
    })
}

/// MinIO keeps whole seconds.
pub fn expiry(text: &str) -> Result<Timestamp, Problem> {
    text.parse().and_then(|time: Timestamp| Timestamp::from_second(time.as_second())).map_err(|_| {
        Reason::InvalidSetting.because(format!("expiresAt {text:?} is not a time; write it as 2030-01-31T00:00:00Z"))
    })
}

/// The binding's label, and what it wants.
pub fn binding(entry: &iam::LdapBinding, server: &Server) -> (String, Result<Binding, Problem>) {
    let subjects: Vec<_> = dn::subjects(entry).collect();
    let label = subjects.iter().map(|(holder, name)| dn::label(*holder, name)).collect::<Vec<_>>().join(" ");
    let check = || {
        let [(holder, name)] = subjects[..] else {
            return Err(Reason::InvalidSetting.because("set exactly one of user and group"));
        };
        require(
            dn::canonical(name).is_some(),
            Reason::InvalidName,
            format!("{name:?} is not a distinguished name; write it in full, as uid=ada,ou=people,dc=example,dc=com"),
        )?;
        require_ldap(server)?;
        Ok(Binding { holder, dn: name.trim().into(), policies: names("policy", &entry.policies)?, from_secret: None })
    };
    (label, check())
}
