//! What a pass found and did, and how that reads in status and in Events. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use tenantry_api::iam::{BucketDeletion, Count, IamStatus, ItemNote};
use tenantry_runtime::{
    Severity,
    text::{clip, some_of},
};

use crate::{Kind, Problem};

pub(crate) const MAX_NOTES: usize = 50;
/// More similar changes than this share one Event, so that a thousand users do not cost a thousand writes.
const MAX_SIMILAR_EVENTS: usize = 10;

#[derive(Default)]
pub struct Report {
    /// One for each entry of the Tenant.
    pub outcomes: Vec<Outcome>,
    /// The removals that could not finish.
    pub removals: Vec<Outcome>,
    /// Warnings about things that belong to no entry.
    pub unmanaged: Vec<Outcome>,
    /// The buckets that wait out their grace period, by when it ends.
    pub deletions: BTreeSet<(Timestamp, String)>,
    pub changes: Vec<Change>,
    /// When a key is next due to be rotated or to end.
    pub next_key_change: Option<Timestamp>,
}

pub struct Outcome {
    pub kind: Kind,
    /// What the Tenant calls it.
    pub label: String,
    /// Its name in MinIO, which may be an access key and so is never shown.
    pub(crate) name: Option<String>,
    pub problem: Option<Problem>,
    pub warning: Option<Problem>,
}

#[derive(Debug)]
pub struct Change {
    pub verb: Verb,
    pub kind: Kind,
    pub label: String,
    /// What was set. Empty if the change is to the item as a whole.
    pub parts: BTreeSet<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verb {
    Adopted,
    Created,
    Updated,
    Repaired,
    Rotated,
    /// Access was taken away for an entry that is pending.
    Revoked,
    Removed,
    Retained,
}

#[derive(Debug, PartialEq)]
pub struct Event {
    pub severity: Severity,
    pub reason: &'static str,
    pub message: String,
}

impl Report {
    /// The items that are not as declared, or not yet removed.
    pub fn pending(&self) -> impl Iterator<Item = (&Outcome, &Problem)> {
        self.outcomes.iter().chain(&self.removals).filter_map(|it| Some((it, it.problem.as_ref()?)))
    }

    /// Whether trying again soon could clear something. A removal may have freed a name that an entry waits for.
    pub fn is_worth_retrying(&self) -> bool {
        let removed = self.changes.iter().any(|change| change.verb == Verb::Removed);
        self.pending().any(|(_, problem)| removed || problem.reason.is_transient())
    }

    pub fn all_in_sync(&self, kind: Kind) -> bool {
        self.count(kind).is_none_or(|count| count.synced == count.declared)
    }

    pub fn status(&self) -> IamStatus {
        let mut warnings: Vec<_> =
            self.unmanaged.iter().chain(&self.outcomes).filter_map(|it| Some((it, it.warning.as_ref()?))).collect();
        // Every user from MinIO's operator has this one, which must not crowd out the rest.
        warnings.sort_by_key(|(_, warning)| warning.reason == crate::Reason::Administrator);
        let deletion =
            |(at, bucket): &(Timestamp, String)| BucketDeletion { bucket: bucket.clone(), delete_at: Some(Time(*at)) };
        let deletions = Vec::from_iter(self.deletions.iter().take(MAX_NOTES).map(deletion));
        IamStatus {
            policies: self.count(Kind::Policy),
            groups: self.count(Kind::Group),
            users: self.count(Kind::User),
            access_keys: self.count(Kind::AccessKey),
            ldap_bindings: self.count(Kind::LdapBinding),
            buckets: self.count(Kind::Bucket),
            tiers: self.count(Kind::Tier),
            replication: self.count(Kind::Replication),
            tier_usage: None,
            replication_rules: None,
            self_service: None,
            bucket_deletions: Some(deletions).filter(|all| !all.is_empty()),
            pending_count: Some(number(self.pending().count())),
            pending: notes(self.pending()),
            warnings: notes(warnings.into_iter()),
        }
    }

    /// Why the Tenant is not in sync, as a condition's reason and message.
    pub fn cause(&self) -> Option<(String, String)> {
        // An item that only waits for another is not the cause, so it is chosen last.
        let (item, problem) = self.pending().min_by_key(|(_, it)| it.reason == crate::Reason::DependencyPending)?;
        let others = match self.pending().count() - 1 {
            0 => String::new(),
            count => format!(" ({count} more in status.iam.pending)"),
        };
        Some((problem.reason.to_string(), format!("{} {}: {}{others}", item.kind, item.label, problem.message)))
    }

    pub fn events(&self) -> Vec<Event> {
        let mut sorts = BTreeMap::<_, Vec<_>>::new();
        for change in &self.changes {
            sorts.entry((change.verb, change.kind)).or_default().push(change);
        }
        let mut events = Vec::new();
        for ((verb, kind), changes) in sorts {
            let (severity, reason, what) = verb.wording();
            let is_kept_bucket = (verb, kind) == (Verb::Retained, Kind::Bucket);
            let more =
                if is_kept_bucket { ", where any lifecycle rules that it has go on expiring objects" } else { "" };
            let event =
                |subject: String| Event { severity, reason, message: format!("{kind} {subject}: {what}{more}") };
            let subjects = Vec::from_iter(changes.iter().map(|change| change.subject()));
            if subjects.len() > MAX_SIMILAR_EVENTS {
                events.push(event(some_of(&subjects, MAX_SIMILAR_EVENTS)));
            } else {
                events.extend(subjects.into_iter().map(event));
            }
        }
        events
    }

    /// Merges all changes to an item into one. `revocations` are those made before the item was converged.
    pub(crate) fn merge_changes(&mut self, revocations: Vec<Change>) {
        let pending = BTreeSet::from_iter(self.pending().map(|(item, _)| (item.kind, item.label.clone())));
        let revocations =
            revocations.into_iter().map(|change| match pending.contains(&(change.kind, change.label.clone())) {
                true => Change { verb: Verb::Revoked, ..change },
                false => change,
            });
        let mut places = BTreeMap::new();
        for change in std::mem::take(&mut self.changes).into_iter().chain(revocations) {
            let key = (change.kind, change.label.clone(), change.verb == Verb::Revoked);
            let earlier = places.get(&key).and_then(|place| self.changes.get_mut(*place));
            match earlier.filter(|_| matches!(change.verb, Verb::Updated | Verb::Revoked)) {
                Some(Change { verb: Verb::Created | Verb::Removed, .. }) => {}
                Some(Change { parts, .. }) => parts.extend(change.parts),
                None => {
                    if !matches!(change.verb, Verb::Adopted | Verb::Retained) {
                        places.entry(key).or_insert(self.changes.len());
                    }
                    self.changes.push(change);
                }
            }
        }
    }

    fn count(&self, kind: Kind) -> Option<Count> {
        let declared = || self.outcomes.iter().filter(|it| it.kind == kind);
        let synced = number(declared().filter(|it| it.problem.is_none()).count());
        Some(Count { declared: number(declared().count()), synced }).filter(|count| count.declared > 0)
    }
}

impl Outcome {
    /// The outcome for an item that has no entry.
    pub(crate) fn undeclared(kind: Kind, label: String, problem: Problem) -> Self {
        Self { kind, label, name: None, problem: Some(problem), warning: None }
    }
}

impl Change {
    pub(crate) fn whole(verb: Verb, kind: Kind, label: &str) -> Self {
        Self { verb, kind, label: label.into(), parts: BTreeSet::new() }
    }

    fn subject(&self) -> String {
        match (Vec::from_iter(self.parts.iter().copied()).join(", "), self.verb) {
            (parts, Verb::Repaired) if parts.is_empty() => format!("{} (missing)", self.label),
            (parts, _) if parts.is_empty() => self.label.clone(),
            (parts, _) => format!("{} ({parts})", self.label),
        }
    }
}

impl Verb {
    fn wording(self) -> (Severity, &'static str, &'static str) {
        match self {
            Self::Adopted => (Severity::Normal, "Adopted", "existed already, and is now managed by the Tenant"),
            Self::Created => (Severity::Normal, "Created", "created"),
            Self::Updated => (Severity::Normal, "Updated", "updated"),
            Self::Repaired => (Severity::Warning, "DriftRepaired", "changed outside the Tenant, and repaired"),
            Self::Rotated => {
                (Severity::Normal, "Rotated", "its Secret has a new key, and the old one ends after the overlap")
            }
            Self::Revoked => {
                (Severity::Warning, "Revoked", "its entry is pending, so access that it may not give was taken away")
            }
            Self::Removed => (Severity::Normal, "Removed", "no longer declared, and deleted from MinIO"),
            Self::Retained => (Severity::Normal, "Retained", "no longer declared, and left in MinIO"),
        }
    }
}

fn number(count: usize) -> i32 {
    count.try_into().unwrap_or(i32::MAX)
}

fn notes<'a>(items: impl Iterator<Item = (&'a Outcome, &'a Problem)>) -> Option<Vec<ItemNote>> {
    // Names and messages quote the Tenant's own text, which has no limit.
    let note = |(item, problem): (&Outcome, &Problem)| ItemNote {
        kind: item.kind.to_string(),
        name: clip(&item.label, 300),
        reason: problem.reason.to_string(),
        message: clip(&problem.message, 800),
    };
    Some(items.take(MAX_NOTES).map(note).collect::<Vec<_>>()).filter(|notes| !notes.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Reason;

    #[test]
    fn only_a_retained_bucket_is_said_to_go_on_expiring() {
        let changes = [Kind::User, Kind::Bucket].map(|kind| Change::whole(Verb::Retained, kind, "a")).into();
        let events = Report { changes, ..Report::default() }.events();
        assert!(events.iter().map(|event| event.message.contains("go on expiring")).eq([false, true]));
    }

    #[test]
    fn status_and_events_stay_small_however_many_items_there_are() {
        let mut report = Report::default();
        for index in 0..1000 {
            let (kind, label) = (Kind::User, format!("user-{index}"));
            let reason = if index < 999 { Reason::DependencyPending } else { Reason::SecretNotFound };
            report.changes.push(Change::whole(Verb::Created, kind, &label));
            report.outcomes.push(Outcome::undeclared(kind, label, reason.because("why")));
        }
        let status = report.status();
        assert_eq!((status.pending.unwrap().len(), status.pending_count), (50, Some(1000)));
        assert_eq!((status.users, status.buckets), (Some(Count { declared: 1000, synced: 0 }), None));
        assert_eq!(report.cause().unwrap().1, "User user-999: why (999 more in status.iam.pending)");
        let [event] = &report.events()[..] else { panic!("more than one Event") };
        assert!(event.message.ends_with("user-9 and 990 more: created"), "{event:?}");
    }
}
