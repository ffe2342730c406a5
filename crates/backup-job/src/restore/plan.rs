//! Decides what a restore does with each object.

use tenantry_minio::object::{Headers, Object};

use crate::{
    index::{Entry, USER_METADATA, is_md5_shaped},
    mover::unfinished_tags,
};

/// rclone adds these to every object that it writes, and changes them where the object has its own.
const ADDED_BY_MOVER: [&str; 2] = ["x-amz-meta-btime", "x-amz-meta-mtime"];
/// rclone drops these, or takes them for something else.
const SPECIAL_TO_MOVER: [&str; 7] = ["btime", "mtime", "tier", "md5chksum", "content-", "cache-control", "x-amz-"];

/// Whether rclone alone cannot bring the object back as it was.
pub fn needs_finishing(entry: &Entry) -> bool {
    let is_lost = |(name, value): (&String, &String)| match name.strip_prefix(USER_METADATA) {
        _ if !value.is_ascii() || value.is_empty() || value.contains("=?") => true,
        Some(name) => SPECIAL_TO_MOVER.iter().any(|special| name.starts_with(special)),
        None => false,
    };
    !entry.tags.is_empty() || entry.headers.to_map().iter().any(is_lost)
}

pub fn has_headers(entry: &Entry, found: &Entry) -> bool {
    let (wanted, mut found): (Headers, Headers) = (entry.headers.to_map(), found.headers.to_map());
    found.retain(|name, _| wanted.contains_key(name) || !ADDED_BY_MOVER.contains(&name.as_str()));
    wanted == found
}

/// What the target's listing says of an entry's copy.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Condition {
    Intact,
    /// Its size is right, and its ETag proves nothing. A target that was moved to another server has such objects.
    Unproven,
    Damaged,
}

pub fn condition(entry: &Entry, copy: &Object) -> Condition {
    if copy.size != entry.size {
        Condition::Damaged
    } else if copy.etag == entry.stored_etag || copy.etag == entry.md5 {
        Condition::Intact
    } else if is_md5_shaped(&copy.etag) && entry.stored_etag == entry.md5 {
        Condition::Damaged
    } else {
        Condition::Unproven
    }
}

/// What to do about an object that the Tenant has already.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Existing {
    /// It is somebody's, and is left as it is.
    Skip,
    Overwrite,
    /// The deployment is new, so only an earlier try can have written it.
    Resume,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Copy,
    /// Its content is there. Its tags or headers are not.
    Finish,
    Done,
    Skipped,
    /// Something else has its key, and may not be overwritten.
    Conflict,
}

/// The step for an object that the Tenant had before this try wrote anything.
pub fn before_copy(entry: &Entry, found: &Entry, existing: Existing) -> Step {
    let agrees = entry.agrees_with(found.size, &found.md5);
    let is_proven = agrees && !entry.md5.is_empty() && !found.md5.is_empty();
    match existing {
        _ if agrees && found.tags.to_map() == unfinished_tags() && existing != Existing::Overwrite => Step::Finish,
        Existing::Skip => Step::Skipped,
        Existing::Overwrite if is_proven && is_finished(entry, found) => Step::Done,
        Existing::Overwrite => Step::Copy,
        Existing::Resume => after_copy(entry, found, existing),
    }
}

/// The step for an object that this try has asked rclone for.
pub fn after_copy(entry: &Entry, found: &Entry, existing: Existing) -> Step {
    let is_marked = found.tags.to_map() == unfinished_tags();
    let is_movers = is_marked || ADDED_BY_MOVER.iter().all(|name| found.headers.to_map().contains_key(*name));
    match (entry.agrees_with(found.size, &found.md5), existing) {
        (true, _) if is_finished(entry, found) => Step::Done,
        // A client wrote it in the meantime.
        (_, Existing::Skip) if !is_movers => Step::Skipped,
        (true, _) if is_movers || existing == Existing::Resume => Step::Finish,
        (_, Existing::Overwrite) => Step::Copy,
        _ => Step::Conflict,
    }
}

fn is_finished(entry: &Entry, found: &Entry) -> bool {
    entry.tags == found.tags && has_headers(entry, found)
}

#[cfg(test)]
mod tests {
    use tenantry_minio::bucket::Tags;

    use super::*;
    use crate::index::tests::entry;

    fn with(names: &[&str], entry: Entry) -> Entry {
        Entry { headers: names.iter().map(|&name| (name.into(), "1".into())).collect::<Headers>().into(), ..entry }
    }

    #[test]
    fn only_what_a_restore_left_unfinished_is_touched_without_overwrite() {
        let wanted = Entry { tags: Tags::from([("a".into(), "b".into())]).into(), ..entry("a", "1") };
        let marked = |digit| Entry { tags: unfinished_tags().into(), ..entry("a", digit) };
        assert_eq!(before_copy(&wanted, &entry("a", "1"), Existing::Skip), Step::Skipped);
        assert_eq!(before_copy(&wanted, &marked("2"), Existing::Skip), Step::Skipped);
        assert_eq!(before_copy(&wanted, &marked("1"), Existing::Skip), Step::Finish);
        assert_eq!(after_copy(&wanted, &entry("a", "1"), Existing::Skip), Step::Skipped);
        assert_eq!(before_copy(&wanted, &entry("a", "2"), Existing::Resume), Step::Conflict);
    }

    #[test]
    fn overwriting_passes_over_only_what_is_proven_the_same() {
        let in_parts = Entry { md5: String::new(), ..entry("a", "1") };
        assert_eq!(before_copy(&entry("a", "1"), &entry("a", "1"), Existing::Overwrite), Step::Done);
        assert_eq!(before_copy(&entry("a", "1"), &in_parts, Existing::Overwrite), Step::Copy);
        assert_eq!(
            before_copy(&entry("a", "1"), &with(&["x-amz-meta-tier"], entry("a", "1")), Existing::Overwrite),
            Step::Copy
        );
    }

    #[test]
    fn a_copy_is_done_when_content_and_headers_match() {
        let copied = |digit| with(&ADDED_BY_MOVER, entry("a", digit));
        assert_eq!(after_copy(&entry("a", "1"), &copied("1"), Existing::Skip), Step::Done);
        assert_eq!(after_copy(&entry("a", "1"), &copied("2"), Existing::Skip), Step::Conflict);
        let special = with(&["x-amz-meta-tier"], entry("a", "1"));
        assert_eq!(after_copy(&special, &copied("1"), Existing::Resume), Step::Finish);
        assert!(needs_finishing(&special) && !needs_finishing(&with(&["content-type"], entry("a", "1"))));
    }

    #[test]
    fn a_stored_copy_is_damaged_if_its_size_or_digest_changed() {
        let stored = Entry { stored_etag: "1".repeat(32), ..entry("a", "1") };
        let judge = |size, etag: &str| condition(&stored, &Object { size, etag: etag.into(), ..Object::default() });
        assert_eq!(judge(1, &"1".repeat(32)), Condition::Intact);
        assert_eq!(judge(2, &"1".repeat(32)), Condition::Damaged);
        assert_eq!(judge(1, &"2".repeat(32)), Condition::Damaged);
        assert_eq!(judge(1, "2-2"), Condition::Unproven);
    }
}
