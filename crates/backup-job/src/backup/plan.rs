//! Decides what a backup copies, where to, and whether a copy counts.

use tenantry_minio::object::Object;

use crate::{
    index::{self, Entry, is_md5_shaped},
    layout,
};

/// `*` stands for any text, and nothing else is special.
pub fn matches(pattern: &str, name: &str) -> bool {
    let Some((head, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = name.strip_prefix(head).and_then(|name| name.strip_suffix(tail));
    inner.and_then(|inner| middle.split('*').try_fold(inner, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

pub fn is_chosen(bucket: &str, include: &[String], exclude: &[String]) -> bool {
    let is_in = |patterns: &[String]| patterns.iter().any(|pattern| matches(pattern, bucket));
    (include.is_empty() || is_in(include)) && !is_in(exclude)
}

pub fn needs_copy(entry: &Entry) -> bool {
    !entry.is_folder() && entry.stored_etag.is_empty()
}

/// Points an object at an earlier backup's copy, if it has not changed since. The copy has yet to be found.
pub fn inherit(entries: &mut [Entry], earlier: Entry) {
    if let Some(entry) = index::find(entries, &earlier.key).filter(|entry| earlier.is_same_version(entry)) {
        *entry = Entry { tags: std::mem::take(&mut entry.tags), ..earlier };
    }
}

/// Gives each object that needs a copy its place in the run `id`, where a key may have `room` bytes.
pub fn place(entries: &mut [Entry], id: &str, room: usize) {
    for position in 0..entries.len() {
        let Some((entry, later)) = entries.get_mut(position..).and_then(<[_]>::split_first_mut) else { break };
        if !needs_copy(entry) {
            continue;
        }
        // MinIO does not list `a/b` if one pool also holds `a`, and no file system can hold both.
        let directory = format!("{}/", entry.key);
        let next = later.get(later.partition_point(|it| it.key < directory));
        let hides_others = next.is_some_and(|it| it.key.starts_with(&directory));
        let is_renamed = entry.key.len() > room || entry.key.ends_with('/') || hides_others;
        entry.stored_as = if is_renamed { layout::sha256(entry.key.as_bytes()) } else { String::new() };
        entry.run = id.into();
    }
}

/// What the target's listing says of a copy.
#[derive(Clone, Debug, PartialEq)]
pub struct Stored {
    size: u64,
    etag: String,
    md5: String,
}

impl Stored {
    pub fn new(copy: &Object, etags_are_md5: bool) -> Self {
        let md5 = if etags_are_md5 && is_md5_shaped(&copy.etag) { copy.etag.clone() } else { String::new() };
        Self { size: copy.size, etag: copy.etag.clone(), md5 }
    }

    /// Records the copy in the entry if it matches, and says whether it did.
    pub fn confirm(&self, entry: &mut Entry) -> bool {
        let is_match = entry.agrees_with(self.size, &self.md5) && !self.etag.is_empty();
        if is_match {
            entry.stored_etag.clone_from(&self.etag);
            if entry.md5.is_empty() {
                entry.md5.clone_from(&self.md5);
            }
        }
        is_match
    }
}

/// Follows an object that was replaced at the source before its copy was confirmed.
pub fn follow(entry: &mut Entry, newer: Entry, copy: Option<&Stored>) {
    let (run, stored_as) = (std::mem::take(&mut entry.run), std::mem::take(&mut entry.stored_as));
    *entry = Entry { run, stored_as, ..newer };
    // A copy is whole, and is of a version that was current during the run. That is all that a busy object allows.
    if let Some(copy) = copy {
        if copy.md5.is_empty() || copy.md5 != entry.md5 {
            // With no ETag, the next run copies it again.
            (entry.size, entry.etag, entry.md5) = (copy.size, String::new(), String::new());
        }
        copy.confirm(entry);
    }
}

#[cfg(test)]
mod tests {
    use tenantry_minio::object::Headers;

    use super::*;
    use crate::index::tests::{RUN, entry};

    fn stored(size: u64, etag: &str, etags_are_md5: bool) -> Stored {
        Stored::new(&Object { size, etag: etag.into(), ..Object::default() }, etags_are_md5)
    }

    #[test]
    fn only_a_star_is_special_and_exclusion_wins() {
        assert!(matches("*", "a") && matches("a*b*c", "a-b-b-c") && matches("a**", "a") && matches("*-1", "a-1-1"));
        assert!(!matches("a*a", "a") && !matches("a.c", "abc") && !matches("a", "ab") && !matches("a*c*b*", "abc"));
        assert!(is_chosen("a", &[], &["b".into()]));
        assert!(!is_chosen("ab", &["a*".into()], &["*b".into()]) && !is_chosen("c", &["a*".into()], &[]));
    }

    #[test]
    fn any_change_but_of_tags_needs_a_copy() {
        let earlier = Entry { run: RUN.into(), stored_etag: "e".into(), ..entry("a", "1") };
        let after = |now: Entry| {
            let mut entries = [now];
            inherit(&mut entries, earlier.clone());
            entries[0].clone()
        };
        let pairs = || Headers::from([("a".into(), "b".into())]).into();
        assert_eq!(after(Entry { tags: pairs(), ..entry("a", "1") }), Entry { tags: pairs(), ..earlier.clone() });
        assert!(needs_copy(&after(entry("a", "2"))));
        assert!(needs_copy(&after(Entry { headers: pairs(), ..entry("a", "1") })));
        assert!(needs_copy(&after(Entry { modified: jiff::Timestamp::MAX, ..entry("a", "1") })));
    }

    #[test]
    fn a_key_that_the_target_could_not_hold_or_list_is_renamed() {
        let mut entries = ["a", "a-", "a/b", "c/", "long"].map(|key| entry(key, "1"));
        place(&mut entries, RUN, 3);
        assert_eq!(entries.map(|entry| !entry.stored_as.is_empty()), [true, false, false, true, true]);
    }

    #[test]
    fn a_copy_must_match_in_size_and_in_any_digest() {
        let confirms = |copy: Stored| copy.confirm(&mut entry("a", "1"));
        assert!(confirms(stored(1, &"1".repeat(32), true)));
        assert!(!confirms(stored(1, &"2".repeat(32), true)));
        assert!(confirms(stored(1, &"2".repeat(32), false)) && confirms(stored(1, "2-2", true)));
        assert!(!confirms(stored(2, "2-2", true)));
    }

    #[test]
    fn a_busy_object_keeps_the_version_that_was_copied_and_is_copied_again_next_time() {
        let mut busy = entry("a", "1");
        follow(&mut busy, entry("a", "3"), Some(&stored(7, &"2".repeat(32), true)));
        assert_eq!((busy.size, &busy.md5, needs_copy(&busy)), (7, &"2".repeat(32), false));
        assert!(!busy.is_same_version(&entry("a", "3")));

        follow(&mut busy, entry("a", "4"), Some(&stored(1, &"4".repeat(32), true)));
        assert!(busy.is_same_version(&entry("a", "4")) && !needs_copy(&busy));
        follow(&mut busy, entry("a", "5"), None);
        assert!(needs_copy(&busy));
    }
}
