//! What becomes of a recorded item that the Tenant no longer declares.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::Timestamp;
use tenantry_minio::bucket::Contents;

use crate::{Declarations, Kind, Problem, Reason, Record, declarations::Deletion, record::Entry};

#[derive(Debug, PartialEq)]
pub struct Dropped {
    pub name: String,
    pub label: String,
    /// Whether its entry still exists, and now has another access key.
    pub replaced: bool,
    pub removal: Removal,
}

#[derive(Debug, PartialEq)]
pub enum Removal {
    /// The item stays in MinIO, and leaves the record.
    Retain,
    /// The item is deleted. The contents matter only for a bucket.
    Remove(Contents),
    /// The bucket is deleted with its objects at this time, or sooner if it is empty.
    Scheduled(Timestamp),
    Wait(Problem),
}

/// A declared entry, and the name in MinIO that it asks for.
#[derive(Clone, Copy)]
pub struct NameClaim<'a> {
    pub label: &'a str,
    pub name: Option<&'a str>,
    pub is_in_sync: bool,
}

#[derive(Clone, Copy)]
pub struct RemovalContext {
    pub has_ldap: bool,
    pub now: Timestamp,
    pub grace_period: Duration,
}

/// Maps each name in MinIO to the entry that has it or may take it. An entry that has an account claims no other.
pub fn claims<'a>(kind: Kind, record: &Record, declared: &[NameClaim<'a>]) -> BTreeMap<&'a str, &'a str> {
    let provided: BTreeSet<_> = record.entries(kind).map(|(name, entry)| entry.label(name)).collect();
    let holds = |(name, label): &(&str, &str)| {
        !provided.contains(label) || record.get(kind, name).is_some_and(|entry| entry.label(name) == *label)
    };
    declared.iter().filter_map(|it| Some((it.name?, it.label))).filter(holds).collect()
}

pub fn dropped(
    kind: Kind,
    record: &Record,
    declarations: &Declarations<'_>,
    declared: &[NameClaim<'_>],
    at: RemovalContext,
) -> Vec<Dropped> {
    let RemovalContext { has_ldap, now, grace_period } = at;
    let claimed = claims(kind, record, declared);
    let in_sync: BTreeSet<_> = declared.iter().filter(|it| it.is_in_sync).map(|it| it.label).collect();
    let deadline = |bucket: &Entry| {
        let deadline = bucket.removed_at.unwrap_or(now).checked_add(grace_period).unwrap_or(Timestamp::MAX);
        Some(deadline).filter(|deadline| *deadline > now)
    };
    let decide = |(name, entry): (&str, &Entry)| {
        let label = entry.label(name);
        // An entry that now has another access key keeps the old one until the new one works, or for its overlap.
        let replaced = declarations.declares(kind, label);
        let overlap = declarations.overlaps.get(label).filter(|_| kind == Kind::User);
        let is_kept = match overlap {
            Some(overlap) => entry.overlap_end(*overlap).is_none_or(|end| end > now),
            None => !in_sync.contains(label),
        };
        if claimed.contains_key(name) || (replaced && is_kept) {
            return None;
        }
        // Omitted replication stays, like any setting. It goes with a deleted bucket, as MinIO would refuse otherwise.
        let is_to_delete =
            |it: &&Entry| !declarations.declares(Kind::Bucket, name) && it.deletion == Some(Deletion::Delete);
        let to_delete = record.get(Kind::Bucket, name).filter(is_to_delete);
        let stays = match kind {
            Kind::Bucket => true,
            Kind::Replication if to_delete.and_then(deadline).is_some() => return None,
            Kind::Replication => to_delete.is_none(),
            Kind::LdapBinding => entry.adopted || entry.administrator,
            _ => entry.adopted || (entry.administrator && !replaced),
        };
        // A rotation asks for the end of the old key, whatever removing the entry would do.
        let stated = overlap.map(|_| Deletion::Delete).or(entry.deletion);
        let removal = match stated.unwrap_or(if stays { Deletion::Retain } else { Deletion::Delete }) {
            Deletion::Retain => Removal::Retain,
            _ if declarations.refers_to(kind, name) => Removal::Wait(still_named(kind)),
            // With LDAP on, MinIO says that a local user is gone, and brings it back once LDAP is off.
            _ if has_ldap && matches!(kind, Kind::User | Kind::Group) => Removal::Wait(blocked_by_ldap(has_ldap)),
            _ if !has_ldap && kind == Kind::LdapBinding => Removal::Wait(blocked_by_ldap(has_ldap)),
            Deletion::DeleteIfEmpty => Removal::Remove(Contents::Keep),
            Deletion::Delete
                if kind == Kind::Bucket
                    && let Some(at) = deadline(entry) =>
            {
                Removal::Scheduled(at)
            }
            Deletion::Delete => Removal::Remove(Contents::Destroy),
        };
        Some(Dropped { name: name.into(), label: label.into(), replaced, removal })
    };
    record.entries(kind).filter_map(decide).collect()
}

fn still_named(kind: Kind) -> Problem {
    let reason = match kind {
        Kind::Group => Reason::GroupInUse,
        Kind::Tier => Reason::TierInUse,
        _ => Reason::PolicyInUse,
    };
    reason.because("its entry was removed, but other entries of the Tenant still name it; it is deleted once none does")
}

fn blocked_by_ldap(has_ldap: bool) -> Problem {
    let (reason, state) = if has_ldap { (Reason::LdapEnabled, "on") } else { (Reason::LdapNotEnabled, "off") };
    reason.because(format!(
        "its entry was removed, but MinIO cannot delete it while LDAP is {state}; to leave it there, add the entry with \
         deletionPolicy: Retain, then remove it again"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::spec;

    const AT: RemovalContext =
        RemovalContext { has_ldap: false, now: Timestamp::UNIX_EPOCH, grace_period: Duration::ZERO };

    fn removal(kind: Kind, entry: Entry, yaml: &str, declared: &[NameClaim<'_>]) -> Option<Removal> {
        let mut record = Record::default();
        record.insert(kind, "old", entry);
        dropped(kind, &record, &Declarations::of(&spec(yaml)), declared, AT).pop().map(|it| it.removal)
    }

    const REMOVE: Option<Removal> = Some(Removal::Remove(Contents::Destroy));

    #[test]
    fn a_replaced_user_stays_for_its_overlap_whatever_becomes_of_the_next() {
        let spec = spec("users: [{name: app}]");
        let mut declarations = Declarations::of(&spec);
        declarations.overlaps.insert("app".into(), Duration::from_secs(60));
        let is_removed = |replaced_at: Option<i64>, is_in_sync| {
            let replaced_at = replaced_at.map(|second| Timestamp::from_second(second).unwrap());
            let entry =
                Entry { secret: Some("app".into()), deletion: Some(Deletion::Retain), replaced_at, ..Entry::default() };
            let record = Record::with_items("d", [(Kind::User, "old".into(), entry)]);
            let next = NameClaim { label: "app", name: Some("next"), is_in_sync };
            dropped(Kind::User, &record, &declarations, &[next], AT).pop().map(|it| it.removal) == REMOVE
        };
        assert_eq!(
            [is_removed(None, true), is_removed(Some(-59), true), is_removed(Some(-60), false)],
            [false, false, true]
        );
    }

    #[test]
    fn only_what_was_made_is_deleted_by_default_and_never_a_bucket() {
        let made = Entry::default;
        assert_eq!(removal(Kind::User, made(), "{}", &[]), REMOVE);
        for (kind, entry) in [
            (Kind::Bucket, made()),
            (Kind::Policy, Entry { adopted: true, ..made() }),
            (Kind::User, Entry { administrator: true, ..made() }),
            (Kind::Group, Entry { deletion: Some(Deletion::Retain), ..made() }),
        ] {
            assert_eq!(removal(kind, entry, "{}", &[]), Some(Removal::Retain), "{kind}");
        }
        let told = Entry { adopted: true, deletion: Some(Deletion::Delete), ..made() };
        assert_eq!(removal(Kind::Bucket, told, "{}", &[]), REMOVE);
    }

    #[test]
    fn an_old_access_key_goes_only_once_the_new_one_works() {
        let old = || Entry { secret: Some("s".into()), administrator: true, ..Entry::default() };
        let claim = |label, name, is_in_sync| [NameClaim { label, name: Some(name), is_in_sync }];
        assert_eq!(removal(Kind::User, old(), "users: [{name: s}]", &claim("s", "new", false)), None);
        assert_eq!(removal(Kind::User, old(), "users: [{name: s}]", &claim("s", "new", true)), REMOVE);
        assert_eq!(removal(Kind::User, old(), "users: [{name: t}]", &claim("t", "old", false)), None, "renamed");
    }

    #[test]
    fn a_claim_that_is_refused_holds_up_no_removal() {
        let mut record = Record::default();
        for (name, secret) in [("alice", "ua"), ("bob", "ub")] {
            record.insert(Kind::User, name, Entry { secret: Some(secret.into()), ..Entry::default() });
        }
        let claim = NameClaim { label: "ub", name: Some("alice"), is_in_sync: false };
        let found = dropped(Kind::User, &record, &Declarations::of(&spec("users: [{name: ub}]")), &[claim], AT);
        assert_eq!(Vec::from_iter(found.iter().map(|it| &it.name)), ["alice"]);
    }

    #[test]
    fn a_bucket_and_its_replication_wait_out_the_grace_period() {
        let mut record = Record::default();
        let bucket = Entry { deletion: Some(Deletion::Delete), removed_at: Some(AT.now), ..Entry::default() };
        record.insert(Kind::Bucket, "logs", bucket);
        record.insert(Kind::Replication, "logs", Entry::default());
        let second = |second| Timestamp::from_second(second).unwrap();
        let removals = |now| {
            let at = RemovalContext { now: second(now), grace_period: Duration::from_secs(60), ..AT };
            [Kind::Bucket, Kind::Replication]
                .map(|kind| dropped(kind, &record, &Declarations::default(), &[], at).pop().map(|it| it.removal))
        };
        assert_eq!([removals(59), removals(60)], [[Some(Removal::Scheduled(second(60))), None], [REMOVE, REMOVE]]);
    }

    #[test]
    fn a_binding_waits_while_ldap_is_off() {
        let waits = Some(Removal::Wait(blocked_by_ldap(false)));
        assert_eq!(removal(Kind::LdapBinding, Entry::default(), "{}", &[]), waits);
    }

    #[test]
    fn a_policy_that_only_a_key_names_is_in_use() {
        let yaml = "users: [{name: s, accessKeys: [{name: k, policy: old}]}]";
        assert_eq!(removal(Kind::Policy, Entry::default(), yaml, &[]), Some(Removal::Wait(still_named(Kind::Policy))));
    }
}
