//! Goes through everyone whom the server knows, and keeps those who have some of the access. No I/O.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use jiff::Timestamp;
use kube::ResourceExt;
use serde::Serialize;
use serde_json::{Value, json};
use tenantry_api::binding::{PARENT_PREFIX, PolicyBinding};
use tenantry_minio::iam::{Holder, Identities, KeyIdentity, Names};
use tenantry_runtime::{digest, text::some_of};

use super::rights::{Right, Subject, Use};
use crate::{
    claims::{Key, ObjectKind},
    dn,
    policy::evaluation::{Caller, has_statements},
    preview::owners::Owners,
};

static EVERYTHING: LazyLock<Value> = LazyLock::new(|| json!({"Statement": {"Effect": "Allow", "Action": "*"}}));
const MEMBERS_SHOWN: usize = 5;

pub struct Question<'a> {
    pub wanted: Use,
    pub bucket: &'a str,
    /// Root's name, which is not known of an ExternalTenant's server.
    pub root: Option<&'a str>,
    pub owners: &'a Owners,
    /// The PolicyBindings that may be for this server.
    pub bindings: &'a [PolicyBinding],
}

#[derive(Debug, Serialize)]
pub struct Answer {
    pub grantees: Vec<Grantee>,
    /// The policies that give some of the access to whoever has them, such as a login whose token names them.
    pub policies: Names,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum GranteeKind {
    Anonymous,
    Root,
    User,
    Group,
    AccessKey,
    BucketClaim,
    BucketAccess,
    PolicyBinding,
    #[serde(rename = "LDAPUser")]
    LdapUser,
    #[serde(rename = "LDAPGroup")]
    LdapGroup,
    /// Someone who has logged in through OpenID or with a certificate.
    #[serde(rename = "STSUser")]
    StsUser,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Grantee {
    pub kind: GranteeKind,
    /// `secret/NAME` if it has a Secret, `NAMESPACE/NAME` for a claim or an access, and else its name in MinIO.
    pub name: String,
    pub made_by_hand: bool,
    pub rights: Vec<Right>,
    /// The actions by which it could get more than its rights.
    pub indirect: Vec<&'static str>,
    /// Those of its policies that give it any of this.
    pub policies: Names,
    pub notes: Vec<String>,
}

pub struct Server<'a> {
    pub identities: &'a Identities,
    pub bucket_policy: Option<&'a Value>,
    pub has_ldap: bool,
    pub now: Timestamp,
}

/// Someone whose rights are yet to be worked out.
struct Candidate<'a> {
    kind: GranteeKind,
    name: String,
    is_managed: bool,
    caller: Caller<'a>,
    policies: Names,
    /// A document that has no name.
    document: Option<&'a Value>,
    limit: Option<&'a Value>,
    notes: Vec<String>,
}

impl<'a> Candidate<'a> {
    fn new(kind: GranteeKind, name: impl Into<String>, caller: Caller<'a>) -> Self {
        let (policies, document, limit, notes) = Default::default();
        Self { kind, name: name.into(), is_managed: true, caller, policies, document, limit, notes }
    }

    fn of_team(key: &Key, caller: Caller<'a>) -> Self {
        let kind = match key.kind {
            ObjectKind::BucketClaim => GranteeKind::BucketClaim,
            ObjectKind::BucketAccess => GranteeKind::BucketAccess,
        };
        Self::new(kind, format!("{}/{}", key.namespace, key.name), caller)
    }

    fn of_login(kind: GranteeKind, access_key: &str, caller: Caller<'a>, owners: &Owners) -> Self {
        let name = owners.secret(access_key).map(|secret| format!("secret/{secret}"));
        Self { is_managed: name.is_some(), ..Self::new(kind, name.unwrap_or_else(|| access_key.into()), caller) }
    }
}

impl<'a> Server<'a> {
    pub fn answer(&self, question: &Question<'_>) -> Answer {
        let users = self.users(question);
        let keys = self.identities.access_keys.iter().filter_map(|(name, key)| self.key(name, key, &users, question));
        let unnamed = |kind, name, caller, document| Candidate { document, ..Candidate::new(kind, name, caller) };
        let mut others = vec![
            unnamed(GranteeKind::Anonymous, "anyone", Caller::Anonymous, self.bucket_policy),
            unnamed(GranteeKind::Root, "root", Caller::Unnamed, Some(&*EVERYTHING)),
        ];
        others.extend(keys.chain(self.groups(&users, question)).chain(self.directory(question)));
        others.extend(accounts(question.bindings).into_iter().map(|bindings| of_bindings(&bindings)));
        // With LDAP an access has no user, and its sessions derive from root.
        for (key, account, policy) in question.owners.accounts_of_teams().filter(|_| self.has_ldap) {
            let notes = vec![format!("for ServiceAccount {}/{account}", key.namespace)];
            others.push(Candidate { policies: [policy].into(), notes, ..Candidate::of_team(key, Caller::Unnamed) });
        }

        let all = others.iter().chain(users.values());
        let mut grantees = Vec::from_iter(all.filter_map(|it| self.judge(it, question)));
        // One Secret has two users while their keys overlap, and a binding has a user for its sessions.
        grantees.sort_by(|a, b| (a.kind, &a.name).cmp(&(b.kind, &b.name)));
        grantees.dedup_by(|a, b| {
            (a.kind, &a.name, a.made_by_hand, &a.rights, &a.indirect)
                == (b.kind, &b.name, b.made_by_hand, &b.rights, &b.indirect)
        });
        let gives = |document| {
            let subject = Subject { caller: Caller::Unnamed, documents: &[document], limit: None };
            !subject.rights(question.wanted, question.bucket).is_empty()
        };
        let policies = self.identities.policies.iter().filter(|(_, document)| gives(document));
        Answer { grantees, policies: policies.map(|(name, _)| name.clone()).collect() }
    }

    fn judge(&self, candidate: &Candidate<'_>, question: &Question<'_>) -> Option<Grantee> {
        let Question { wanted, bucket, owners, .. } = *question;
        let named = || candidate.policies.iter().filter_map(|name| self.identities.policies.get_key_value(name));
        let documents = Vec::from_iter(named().map(|(_, document)| document).chain(candidate.document));
        let subject = Subject { caller: candidate.caller, documents: &documents, limit: candidate.limit };
        let (rights, indirect) = (subject.rights(wanted, bucket), subject.indirect(wanted, bucket));
        let contributes = |document| {
            let alone = Subject { documents: &[document], ..subject };
            !alone.rights(wanted, bucket).is_empty()
                || (!indirect.is_empty() && !alone.indirect(wanted, bucket).is_empty())
        };
        if rights.is_empty() && indirect.is_empty() {
            return None;
        }
        Some(Grantee {
            kind: candidate.kind,
            name: candidate.name.clone(),
            made_by_hand: !candidate.is_managed && owners.unread.is_empty(),
            policies: named().filter(|(_, document)| contributes(document)).map(|(name, _)| name.clone()).collect(),
            rights,
            indirect,
            notes: candidate.notes.clone(),
        })
    }

    /// The local users, by their names in MinIO. A disabled one has no policy.
    fn users(&self, question: &Question<'_>) -> BTreeMap<&'a str, Candidate<'a>> {
        let (teams, accounts) = (question.owners.users_of_teams(), accounts(question.bindings));
        let mut users = BTreeMap::new();
        for (name, user) in &self.identities.users {
            let caller = Caller::User(name);
            let mut candidate = match teams.get(name) {
                Some(key) => Candidate::of_team(key, caller),
                None if name.starts_with(PARENT_PREFIX) => match accounts.iter().find(|it| is_parent_of(name, it)) {
                    Some(bindings) => Candidate { caller, policies: Names::new(), ..of_bindings(bindings) },
                    None => Candidate {
                        notes: vec!["the parent of the sessions of a PolicyBinding".into()],
                        ..Candidate::new(GranteeKind::User, name, caller)
                    },
                },
                None => Candidate::of_login(GranteeKind::User, name, caller, question.owners),
            };
            if user.enabled {
                candidate.policies = user.policies.iter().chain(self.policies_of(&user.groups)).cloned().collect();
            }
            let is_disabled = |name: &&String| self.identities.groups.get(*name).is_some_and(|it| !it.enabled);
            let note = |group| format!("MinIO may refuse it while its group {group} is disabled");
            candidate.notes.extend(user.groups.iter().filter(is_disabled).map(note));
            candidate.notes.extend(self.has_ldap.then(|| "MinIO may refuse a local user while LDAP is on".into()));
            users.insert(name.as_str(), candidate);
        }
        users
    }

    /// The policies of some groups, local or not. A disabled one gives none.
    fn policies_of(&self, groups: &Names) -> impl Iterator<Item = &'a String> {
        let of_group = |name: &String| match self.identities.groups.get(name) {
            Some(group) => group.enabled.then_some(&group.policies),
            None => self.mapping(Holder::Group, name),
        };
        groups.iter().filter_map(of_group).flatten()
    }

    fn mapping(&self, holder: Holder, name: &str) -> Option<&'a Names> {
        let mappings = &self.identities.mappings;
        mappings.get(&(holder, name.into())).or_else(|| {
            let label = dn::label(holder, name);
            mappings.iter().find(|((holder, name), _)| dn::label(*holder, name) == label).map(|(_, policies)| policies)
        })
    }

    fn key(
        &self,
        name: &str,
        KeyIdentity { key, groups, claims }: &'a KeyIdentity,
        users: &BTreeMap<&str, Candidate<'_>>,
        question: &Question<'_>,
    ) -> Option<Candidate<'a>> {
        if !key.enabled || key.limits.expires.is_some_and(|at| at <= self.now) {
            return None;
        }
        let mut candidate =
            Candidate::of_login(GranteeKind::AccessKey, name, Caller::User(&key.parent), question.owners);
        candidate.limit = key.limits.policy.as_ref().filter(|policy| has_statements(policy));
        let has = |claim| claims.contains_key(claim);
        let (user, mapped) = (users.get(key.parent.as_str()), self.mapping(Holder::User, &key.parent));
        // On an ExternalTenant's server, root is the one parent that is neither a user nor a login from elsewhere.
        let is_stranger = user.is_none() && mapped.is_none() && !has("ldapUser") && !has("sub");
        if question.root.map_or(is_stranger, |root| root == key.parent) {
            (candidate.document, candidate.notes) = (Some(&*EVERYTHING), vec!["a key of root".into()]);
        } else if has("roleArn") || (has("sub") && user.is_none() && mapped.is_none()) {
            let note = "a key of a login through OpenID, which has no more than its role or token gave";
            (candidate.document, candidate.notes) = (Some(&*EVERYTHING), vec![note.into()]);
        } else {
            let own = user.map(|it| &it.policies).or(mapped).into_iter().flatten();
            candidate.policies = own.chain(self.policies_of(groups)).cloned().collect();
            candidate.notes.push(format!("a key of {}", user.map_or(&key.parent, |it| &it.name)));
            candidate.notes.extend(user.into_iter().flat_map(|it| it.notes.clone()));
        }
        candidate.notes.extend(key.limits.expires.map(|at| format!("expires at {at}")));
        Some(candidate)
    }

    fn groups(&self, users: &BTreeMap<&str, Candidate<'_>>, question: &Question<'_>) -> Vec<Candidate<'a>> {
        let mut groups = Vec::new();
        for (name, group) in self.identities.groups.iter().filter(|(_, group)| group.enabled) {
            let members = group.members.iter().filter_map(|member| Some(users.get(member.as_str())?.name.as_str()));
            let note = match Vec::from_iter(members.collect::<BTreeSet<_>>()).as_slice() {
                [] => "no members".into(),
                members => format!("members: {}", some_of(members, MEMBERS_SHOWN)),
            };
            groups.push(Candidate {
                is_managed: question.owners.has_group(name),
                policies: group.policies.clone(),
                notes: vec![note],
                ..Candidate::new(GranteeKind::Group, name, Caller::Unnamed)
            });
        }
        groups
    }

    /// The names that have policies, and are not local.
    fn directory(&self, question: &Question<'_>) -> Vec<Candidate<'a>> {
        let candidate = |((holder, name), policies): (&'a (Holder, String), &Names)| {
            let (kind, caller) = match holder {
                Holder::Group => (GranteeKind::LdapGroup, Caller::Unnamed),
                Holder::User if dn::canonical(name).is_some() => (GranteeKind::LdapUser, Caller::User(name)),
                Holder::User => (GranteeKind::StsUser, Caller::User(name)),
            };
            let is_managed = kind == GranteeKind::StsUser || question.owners.has_ldap_binding(*holder, name);
            let is_idle = kind != GranteeKind::StsUser && !self.has_ldap;
            let notes = Vec::from_iter(is_idle.then(|| "MinIO may refuse it while LDAP is off".into()));
            Candidate { is_managed, policies: policies.clone(), notes, ..Candidate::new(kind, name, caller) }
        };
        self.identities.mappings.iter().map(candidate).collect()
    }
}

/// The bindings of each ServiceAccount, which gets their policies together.
fn accounts(bindings: &[PolicyBinding]) -> Vec<Vec<&PolicyBinding>> {
    let mut accounts = BTreeMap::<_, Vec<_>>::new();
    for binding in bindings {
        let account = &binding.spec.application;
        accounts.entry((&account.namespace, &account.serviceaccount)).or_default().push(binding);
    }
    accounts.into_values().collect()
}

fn of_bindings<'a>(bindings: &[&PolicyBinding]) -> Candidate<'a> {
    let name = Vec::from_iter(bindings.iter().map(|it| it.name_any())).join(",");
    let account = bindings.first().map(|it| &it.spec.application);
    let account = account.map(|it| format!("for ServiceAccount {}/{}", it.namespace, it.serviceaccount));
    let state = bindings.iter().filter_map(|it| it.status.as_ref()).find(|it| it.current_state != "Ready");
    Candidate {
        policies: bindings.iter().flat_map(|it| it.spec.policies.clone()).collect(),
        notes: account.into_iter().chain(state.map(|it| format!("its state is {}", it.current_state))).collect(),
        ..Candidate::new(GranteeKind::PolicyBinding, name, Caller::Unnamed)
    }
}

/// STS ends the name of an account's parent user with this digest. A parent that fits no account is listed by itself.
fn is_parent_of(user: &str, bindings: &[&PolicyBinding]) -> bool {
    user.ends_with(&digest(&BTreeSet::from_iter(bindings.iter().map(|it| (&it.metadata.uid, it.metadata.generation)))))
}
