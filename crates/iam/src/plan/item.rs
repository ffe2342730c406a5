//! What the plan of every kind of item starts from, and what it returns.

use std::{collections::BTreeMap, hash::Hash};

use jiff::Timestamp;
use serde_json::Value;
use tenantry_minio::iam::Names;

use super::Step;
use crate::{Kind, Problem, Reason, Record, record::Entry};

/// Something that a Tenant wants in MinIO.
pub trait Item: Hash + Sync {
    const KIND: Kind;
    /// What MinIO holds under its name.
    type Found: Send;

    /// The policies and groups that it names.
    fn references(&self) -> Vec<(Kind, &String)> {
        Vec::new()
    }

    /// Whether the item itself is there.
    fn exists(found: Option<&Self::Found>) -> bool {
        found.is_some()
    }

    /// Plans the steps. If this fails, the item is neither touched nor recorded.
    fn plan(&self, found: Option<&Self::Found>, situation: &Situation<'_>) -> Result<Plan, Problem>;

    /// A warning for status, about an item that is in sync.
    fn warning(&self, _: &Entry) -> Option<Problem> {
        None
    }
}

/// What a plan knows besides the declaration and what MinIO holds.
#[derive(Clone, Copy)]
pub struct Situation<'a> {
    pub label: &'a str,
    pub entry: Option<&'a Entry>,
    /// The name and entry of the user or key that this one's Secret held before.
    pub predecessor: Option<(&'a str, &'a Entry)>,
    /// Whether the same declaration was carried out before.
    pub unchanged: bool,
    /// Whether this pass has just made the item.
    pub is_new: bool,
    pub references: &'a References,
    pub record: &'a Record,
    pub now: Timestamp,
}

#[derive(Debug, PartialEq)]
pub struct Plan {
    /// What to record before the first step.
    pub entry: Entry,
    pub steps: Vec<Step>,
    /// Why the steps leave part of the declaration undone.
    pub obstacle: Option<Problem>,
}

/// The policies, groups and declared tiers that items may name. Each is ready, or has the reason why not. A policy that
/// the Tenant does not declare comes with its document. The buckets here are those that are known to have versioning.
#[derive(Default)]
pub struct References(pub BTreeMap<(Kind, String), Result<Option<Value>, Problem>>);

impl References {
    pub(super) fn get(&self, kind: Kind, name: &str) -> Result<Option<&Value>, Problem> {
        match self.0.get(&(kind, name.into())) {
            Some(known) => known.as_ref().map(Option::as_ref).map_err(Problem::clone),
            None => Err(Self::unknown(kind, name)),
        }
    }

    pub fn unknown(kind: Kind, name: &str) -> Problem {
        let (reason, noun, list) = match kind {
            Kind::Group => (Reason::UnknownGroup, "group", "groups"),
            _ => (Reason::UnknownPolicy, "policy", "policies"),
        };
        reason.because(format!("MinIO has no {noun} {name}; declare it under {list}, or correct the name"))
    }

    /// Fails unless everything in `wanted` is ready. Granting only a part could leave out the policy that denies.
    pub(super) fn require(&self, kind: Kind, wanted: &Names) -> Result<(), Problem> {
        wanted.iter().try_for_each(|name| self.get(kind, name).map(drop))
    }
}

impl Situation<'_> {
    /// Starts a plan that records the item as managed, and has no steps yet.
    pub(super) fn claim(&self, kind: Kind, exists: bool) -> Plan {
        let mut entry = self.entry.cloned().unwrap_or(Entry { adopted: exists, ..Entry::default() });
        entry.replaced_at = None;
        entry.secret = kind.has_credentials().then(|| self.label.into());
        Plan { entry, steps: Vec::new(), obstacle: None }
    }

    /// A failed check fails the whole item, unless that exists and is managed. Then the rest of it is still kept in
    /// sync.
    pub(super) fn tolerate(&self, check: Result<(), Problem>, exists: bool) -> Result<Option<Problem>, Problem> {
        match check {
            Err(problem) if exists && self.entry.is_some() => Ok(Some(problem)),
            other => other.map(|()| None),
        }
    }

    /// Whoever may edit a Secret must not gain an account by writing its name there.
    pub(super) fn refuse_takeover(&self, exists: bool) -> Result<(), Problem> {
        let is_ours = self.entry.is_some_and(|entry| entry.secret.as_deref() == Some(self.label));
        if exists && self.predecessor.is_some() && !is_ours { Err(self.access_key_taken()) } else { Ok(()) }
    }

    pub(super) fn access_key_taken(&self) -> Problem {
        Reason::AccessKeyTaken.because(format!(
            "the access key in Secret {} belongs to another account in MinIO, which is left alone; choose another",
            self.label
        ))
    }
}
