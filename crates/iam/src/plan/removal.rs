//! What becomes of a recorded item that the Tenant no longer declares.

use std::collections::BTreeSet;

use tenantry_minio::bucket::Contents;

use crate::{
    Kind, Problem, Reason, Record, Roster,
    record::{Deletion, Entry},
    report::Outcome,
};

#[derive(Debug, PartialEq)]
pub struct Dropped {
    pub name: String,
    pub label: String,
    /// Its entry is still there, with another access key.
    pub replaced: bool,
    pub fate: Fate,
}

#[derive(Debug, PartialEq)]
pub enum Fate {
    /// It stays in MinIO, and leaves the record.
    Release,
    /// The contents matter for a bucket only.
    Remove(Contents),
    Wait(Problem),
}

/// `outcomes` are those of the declared entries.
pub fn dropped(kind: Kind, record: &Record, roster: &Roster, outcomes: &[Outcome], has_ldap: bool) -> Vec<Dropped> {
    let declared = || outcomes.iter().filter(|it| it.kind == kind);
    let claimed: BTreeSet<_> = declared().filter_map(|it| it.name.as_deref()).collect();
    let in_sync: BTreeSet<_> = declared().filter(|it| it.problem.is_none()).map(|it| it.label.as_str()).collect();
    let judge = |(name, entry): (&str, &Entry)| {
        let label = entry.label(name);
        // An entry that now has another access key keeps the old one until the new one works.
        let replaced = roster.declares(kind, label);
        if claimed.contains(name) || (replaced && !in_sync.contains(label)) {
            return None;
        }
        // Replication is a setting, which stays when it is omitted. But MinIO destroys no bucket that has any.
        let is_in_the_way = !roster.declares(Kind::Bucket, name)
            && record.get(Kind::Bucket, name).is_some_and(|bucket| bucket.deletion == Some(Deletion::Delete));
        let stays = match kind {
            Kind::Bucket => true,
            Kind::Replication => !is_in_the_way,
            Kind::LdapBinding => entry.adopted || entry.administrator,
            _ => entry.adopted || (entry.administrator && !replaced),
        };
        let fate = match entry.deletion.unwrap_or(if stays { Deletion::Retain } else { Deletion::Delete }) {
            Deletion::Retain => Fate::Release,
            _ if roster.refers_to(kind, name) => Fate::Wait(still_named(kind)),
            // With LDAP on, MinIO says that a local user is gone, and brings it back once LDAP is off.
            _ if has_ldap && matches!(kind, Kind::User | Kind::Group) => Fate::Wait(out_of_reach(has_ldap)),
            _ if !has_ldap && kind == Kind::LdapBinding => Fate::Wait(out_of_reach(has_ldap)),
            Deletion::DeleteIfEmpty => Fate::Remove(Contents::Keep),
            Deletion::Delete => Fate::Remove(Contents::Destroy),
        };
        Some(Dropped { name: name.into(), label: label.into(), replaced, fate })
    };
    record.entries(kind).filter_map(judge).collect()
}

fn still_named(kind: Kind) -> Problem {
    let reason = match kind {
        Kind::Group => Reason::GroupInUse,
        Kind::Tier => Reason::TierInUse,
        _ => Reason::PolicyInUse,
    };
    reason.because("its entry was removed, but other entries of the Tenant still name it; it is deleted once none does")
}

fn out_of_reach(has_ldap: bool) -> Problem {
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

    fn fate(kind: Kind, entry: Entry, yaml: &str, outcomes: &[Outcome]) -> Option<Fate> {
        let mut record = Record::default();
        record.insert(kind, "old", entry);
        dropped(kind, &record, &Roster::of(&spec(yaml)), outcomes, false).pop().map(|it| it.fate)
    }

    const REMOVE: Option<Fate> = Some(Fate::Remove(Contents::Destroy));

    #[test]
    fn only_what_was_made_is_deleted_by_default_and_never_a_bucket() {
        let made = Entry::default;
        assert_eq!(fate(Kind::User, made(), "{}", &[]), REMOVE);
        for (kind, entry) in [
            (Kind::Bucket, made()),
            (Kind::Policy, Entry { adopted: true, ..made() }),
            (Kind::User, Entry { administrator: true, ..made() }),
            (Kind::Group, Entry { deletion: Some(Deletion::Retain), ..made() }),
        ] {
            assert_eq!(fate(kind, entry, "{}", &[]), Some(Fate::Release), "{kind}");
        }
        let told = Entry { adopted: true, deletion: Some(Deletion::Delete), ..made() };
        assert_eq!(fate(Kind::Bucket, told, "{}", &[]), REMOVE);
    }

    #[test]
    fn an_old_access_key_goes_only_once_the_new_one_works() {
        let old = || Entry { secret: Some("s".into()), administrator: true, ..Entry::default() };
        let outcome = |label: &str, name: &str, problem| {
            [Outcome { kind: Kind::User, label: label.into(), name: Some(name.into()), problem, warning: None }]
        };
        let failed = || Some(Reason::InvalidCredentials.because("too short"));
        assert_eq!(fate(Kind::User, old(), "users: [{name: s}]", &outcome("s", "new", failed())), None);
        assert_eq!(fate(Kind::User, old(), "users: [{name: s}]", &outcome("s", "new", None)), REMOVE);
        assert_eq!(fate(Kind::User, old(), "users: [{name: t}]", &outcome("t", "old", failed())), None, "renamed");
    }

    #[test]
    fn a_binding_waits_while_ldap_is_off() {
        assert_eq!(fate(Kind::LdapBinding, Entry::default(), "{}", &[]), Some(Fate::Wait(out_of_reach(false))));
    }

    #[test]
    fn a_policy_that_only_a_key_names_is_in_use() {
        let yaml = "users: [{name: s, accessKeys: [{name: k, policy: old}]}]";
        assert_eq!(fate(Kind::Policy, Entry::default(), yaml, &[]), Some(Fate::Wait(still_named(Kind::Policy))));
    }
}
