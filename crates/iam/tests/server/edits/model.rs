//! A small Tenant, random edits to it, and what it allows by the manual's rules.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Value, json};

pub const BUCKETS: [&str; 3] = ["one", "two", "three"];
pub const METHODS: [&str; 2] = ["GET", "PUT"];
pub const USERS: [&str; 2] = ["alice", "bob"];
pub const KEY: &str = "reader";
const POLICIES: [&str; 3] = ["p", "q", "r"];
const GROUPS: [&str; 2] = ["g", "h"];
/// A name that nothing has, and one that nothing can have.
const MISTAKES: [&str; 2] = ["typo", "a,b"];

type Names = BTreeSet<&'static str>;
/// Each a method and a bucket.
pub type Rights = BTreeSet<(&'static str, &'static str)>;

#[derive(Clone, Debug, Default)]
struct Policy {
    allows: Rights,
    denies: Rights,
    is_torn: bool,
}

#[derive(Clone, Debug, Default)]
struct User {
    policies: Names,
    groups: Names,
    disabled: bool,
}

#[derive(Clone, Debug, Default)]
struct Bucket {
    is_public: bool,
    is_doomed: bool,
    mistake: Option<Value>,
}

#[derive(Clone, Debug, Default)]
pub struct Model {
    policies: BTreeMap<&'static str, Policy>,
    groups: BTreeMap<&'static str, Names>,
    users: BTreeMap<&'static str, User>,
    /// Its user, and its policy.
    key: Option<(&'static str, &'static str)>,
    buckets: BTreeMap<&'static str, Bucket>,
    /// How often each password has been rotated.
    rotations: BTreeMap<&'static str, u32>,
    /// The same, as far as the operator could have seen it.
    seen_rotations: BTreeMap<&'static str, u32>,
    pub missing_secrets: Names,
    /// An entry that is torn, or removed and still in use, stays in MinIO as it was.
    last_allowed: BTreeMap<&'static str, Rights>,
    ever_in_group: BTreeMap<&'static str, Names>,
    last_public: Names,
}

fn pick<T: Copy>(rng: &mut Rng, from: &[T]) -> T {
    from[rng.usize(..from.len())]
}

fn toggle<T: Ord>(set: &mut BTreeSet<T>, item: T) {
    if !set.remove(&item) {
        set.insert(item);
    }
}

impl Policy {
    fn reading(bucket: &'static str) -> Self {
        Self { allows: [("GET", bucket)].into(), ..Self::default() }
    }

    fn random(rng: &mut Rng) -> Self {
        let mut some = |share| -> Rights {
            METHODS
                .into_iter()
                .flat_map(|it| BUCKETS.map(|bucket| (it, bucket)))
                .filter(|_| rng.u8(..100) < share)
                .collect()
        };
        let (allows, denies) = (some(50), some(35));
        match rng.u8(..5) {
            0 if !denies.is_empty() => Self { denies, ..Self::default() },
            1 if !denies.is_empty() => Self { allows, denies, is_torn: false },
            _ => Self { allows: &allows | &[("GET", pick(rng, &BUCKETS))].into(), ..Self::default() },
        }
    }

    fn document(&self) -> Value {
        let statement = |effect: &str, (method, bucket): &(&str, &str)| {
            let action = if *method == "GET" { "s3:GetObject" } else { "s3:PutObject" };
            json!({"Effect": effect, "Action": action, "Resource": format!("arn:aws:s3:::{bucket}/*")})
        };
        let allows = self.allows.iter().map(|it| statement("Allow", it));
        let statements = Vec::from_iter(allows.chain(self.denies.iter().map(|it| statement("Deny", it))));
        if self.is_torn { json!("{") } else { json!({"Statement": statements}) }
    }
}

impl Model {
    /// Declares everything, and mends every mistake.
    pub fn mend(&mut self, rng: &mut Rng) {
        for name in POLICIES {
            self.policies.entry(name).or_insert_with(|| Policy::random(rng)).is_torn = false;
        }
        for name in GROUPS {
            self.groups.entry(name).or_insert_with(|| [pick(rng, &POLICIES)].into()).retain(|it| POLICIES.contains(it));
        }
        for name in USERS {
            let (policies, groups) = ([pick(rng, &POLICIES)].into(), [pick(rng, &GROUPS)].into());
            let user = self.users.entry(name).or_insert(User { policies, groups, disabled: false });
            user.policies.retain(|it| POLICIES.contains(it));
            user.groups.retain(|it| GROUPS.contains(it));
            user.disabled = false;
        }
        self.key = self.key.filter(|(_, policy)| POLICIES.contains(policy)).or(Some(("alice", pick(rng, &POLICIES))));
        BUCKETS.into_iter().for_each(|name| self.buckets.entry(name).or_default().mistake = None);
        self.missing_secrets.clear();
    }

    pub fn edit(&mut self, rng: &mut Rng) {
        let (policy, group, user, bucket) =
            (pick(rng, &POLICIES), pick(rng, &GROUPS), pick(rng, &USERS), pick(rng, &BUCKETS));
        let named = if rng.u8(..4) == 0 { pick(rng, &MISTAKES) } else { policy };
        let secret = pick(rng, &[user, KEY]);
        match rng.u8(..24) {
            0..=4 => drop(self.policies.insert(policy, Policy::random(rng))),
            5 => self.policies.entry(policy).or_insert_with(|| Policy::random(rng)).is_torn ^= true,
            6 => drop(self.policies.remove(policy)),
            7..=9 => toggle(&mut self.users.entry(user).or_default().policies, named),
            10 => self.users.entry(user).or_default().policies = [named].into(),
            11 | 12 => {
                toggle(&mut self.users.entry(user).or_default().groups, pick(rng, &[group, group, group, "typo"]))
            }
            13 => self.users.entry(user).or_default().disabled ^= true,
            14 => drop(self.users.remove(user)),
            15 | 16 => toggle(self.groups.entry(group).or_default(), named),
            17 => drop(self.groups.remove(group)),
            18 | 19 => self.key = (rng.u8(..5) > 0).then_some((user, named)),
            20 => toggle(&mut self.missing_secrets, secret),
            21 => {
                self.missing_secrets.remove(secret);
                *self.rotations.entry(secret).or_default() += 1;
            }
            22 => drop(self.buckets.remove(bucket)),
            _ => {
                let mistakes = [json!({"quota": "lots"}), json!({"lifecycle": [{"expireDays": 999_999}]})];
                let mistake = mistakes.get(rng.usize(..4)).cloned();
                self.buckets.insert(bucket, Bucket { is_public: rng.bool(), is_doomed: rng.bool(), mistake });
            }
        }
    }

    /// Alice has a policy, and her key has a limit. Policy `p` allows reading bucket `one`, and `q` reading bucket `two`.
    pub fn with_key(of_alice: &'static str, of_key: &'static str) -> Self {
        let mut model = Self {
            policies: [("p", Policy::reading("one")), ("q", Policy::reading("two"))].into(),
            users: [("alice", User { policies: [of_alice].into(), ..User::default() })].into(),
            key: Some(("alice", of_key)),
            buckets: BUCKETS.map(|name| (name, Bucket::default())).into(),
            ..Self::default()
        };
        model.commit();
        model
    }

    /// Makes a policy allow reading one bucket.
    pub fn with_policy(mut self, name: &'static str, bucket: &'static str) -> Self {
        self.policies.insert(name, Policy::reading(bucket));
        self.commit();
        self
    }

    /// Notes what outlasts an entry. Call it once the edits are made, before the spec is applied.
    pub fn commit(&mut self) {
        self.key.take_if(|(user, _)| !self.users.contains_key(user));
        self.seen_rotations.extend(self.rotations.iter().filter(|(name, _)| !self.missing_secrets.contains(*name)));
        let whole = self.policies.iter().filter(|(_, policy)| !policy.is_torn);
        self.last_allowed.extend(whole.map(|(name, policy)| (*name, policy.allows.clone())));
        self.groups.iter().for_each(|(name, policies)| self.ever_in_group.entry(name).or_default().extend(policies));
        self.last_public.retain(|name| !self.buckets.contains_key(name));
        self.last_public.extend(self.buckets.iter().filter(|(_, it)| it.is_public).map(|(name, _)| *name));
    }

    pub fn spec(&self) -> Value {
        let policies = self.policies.iter().map(|(name, it)| json!({"name": name, "document": it.document()}));
        let groups = self.groups.iter().map(|(name, policies)| json!({"name": name, "policies": policies}));
        let users = self.users.iter().map(|(name, User { policies, groups, disabled })| {
            let keys = self.key.iter().filter(|(user, _)| user == name).map(|(_, it)| json!({"name": KEY, "policy": it}));
            json!({"name": name, "policies": policies, "groups": groups, "disabled": disabled, "accessKeys": Vec::from_iter(keys)})
        });
        let buckets = self.buckets.iter().map(|(name, it)| {
            let mut entry = it.mistake.clone().unwrap_or(json!({}));
            entry["name"] = json!(name);
            entry["anonymous"] = json!(if it.is_public { "Download" } else { "None" });
            entry["deletionPolicy"] = json!(if it.is_doomed { "Delete" } else { "Retain" });
            entry
        });
        json!({
            "iam": {"deletionGracePeriod": "0s"},
            "policies": Vec::from_iter(policies),
            "groups": Vec::from_iter(groups),
            "users": Vec::from_iter(users),
            "buckets": Vec::from_iter(buckets),
        })
    }

    pub fn password(&self, name: &str) -> String {
        format!("password-{}", self.seen_rotations.get(name).copied().unwrap_or_default())
    }

    /// Whether going on to `next` asks for the deletion of a bucket.
    pub fn deletes(&self, next: &Self, bucket: &str) -> bool {
        self.buckets.get(bucket).is_some_and(|it| it.is_doomed) && !next.buckets.contains_key(bucket)
    }

    /// The most that some credentials may do. An empty name is a stranger.
    pub fn allows(&self, name: &str, password: &str) -> Rights {
        match (name, self.key) {
            ("", _) => self.last_public.iter().map(|bucket| ("GET", *bucket)).collect(),
            _ if password != self.password(name) => Rights::new(),
            (KEY, Some((user, policy))) => &self.of_user(user) & &self.of_policies(&[policy].into()),
            _ => self.of_user(name),
        }
    }

    fn of_user(&self, name: &str) -> Rights {
        let Some(user) = self.users.get(name).filter(|user| !user.disabled) else { return Rights::new() };
        let of_groups =
            user.groups.iter().filter_map(|it| self.groups.get(it).or(self.ever_in_group.get(it))).flatten();
        let listed = user.groups.iter().filter_map(|it| self.groups.get(it)).flatten();
        let denied = self.denied(&user.policies.iter().chain(listed).copied().collect());
        &self.allowed(&user.policies.iter().chain(of_groups).copied().collect()) - &denied
    }

    fn of_policies(&self, names: &Names) -> Rights {
        &self.allowed(names) - &self.denied(names)
    }

    fn allowed(&self, names: &Names) -> Rights {
        names.iter().filter_map(|name| self.last_allowed.get(name)).flatten().copied().collect()
    }

    fn denied(&self, names: &Names) -> Rights {
        let whole = names.iter().filter_map(|name| self.policies.get(name)).filter(|policy| !policy.is_torn);
        whole.flat_map(|policy| policy.denies.clone()).collect()
    }
}
