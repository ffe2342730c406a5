//! Where things are in the target. Every path here is relative to the target's prefix.

use aws_lc_rs::digest::{SHA256, digest};
use serde::Deserialize;

use crate::failure::{Failure, reason};

pub const FORMAT: u32 = 1;
pub const OWNER: &str = "owner.json";
pub const BACKUPS: &str = "backups/";
/// S3's limit.
pub const MAX_KEY_BYTES: usize = 1024;
/// This leaves room for the longest path that is not an object's own.
const MAX_PREFIX_BYTES: usize = 512;

pub fn run(id: &str) -> String {
    format!("{BACKUPS}{id}/")
}

pub fn summary(id: &str) -> String {
    format!("{BACKUPS}{id}/summary.json")
}

pub fn sealed(id: &str) -> String {
    format!("{BACKUPS}{id}/secrets.json.age")
}

pub fn index(id: &str, bucket: &str) -> String {
    format!("{BACKUPS}{id}/index/{bucket}.jsonl.gz")
}

/// The directory of the objects that are stored under their own keys.
pub fn objects(id: &str, bucket: &str) -> String {
    format!("{BACKUPS}{id}/objects/{bucket}/")
}

/// The directory of the objects that are stored under the digests of their keys.
pub fn renamed(id: &str, bucket: &str) -> String {
    format!("{BACKUPS}{id}/renamed/{bucket}/")
}

pub fn sha256(content: &[u8]) -> String {
    hex::encode(digest(&SHA256, content))
}

fn is_name(text: &str, longest: usize) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || matches!(c, '-' | '.');
    text.len() <= longest && text.starts_with(|c: char| c.is_ascii_alphanumeric()) && text.chars().all(is_allowed)
}

/// `20261231T020000Z-name`. Most servers keep a segment of a key in a file name, which holds 255 bytes.
pub fn is_id(text: &str) -> bool {
    let shape = |time: &str| time.replace(|c: char| c.is_ascii_digit(), "0");
    text.split_once('-').is_some_and(|(time, name)| shape(time) == "00000000T000000Z" && is_name(name, 238))
}

/// Servers once allowed capitals and underscores.
pub fn is_bucket(text: &str) -> bool {
    is_name(&text.to_ascii_lowercase().replace('_', "-"), 255)
}

/// Whether a path stays below the directory that it is joined to. It may end with a slash.
pub fn is_path(text: &str) -> bool {
    text.strip_suffix('/').unwrap_or(text).split('/').all(|segment| !matches!(segment, "" | "." | ".."))
}

/// Retention removes only what is in a run's directory. So prefixes may nest, as long as none lies in one of those.
pub fn check_prefix(prefix: &str) -> Result<(), Failure> {
    if !(prefix.is_empty() || prefix.ends_with('/') && is_path(prefix) && prefix.len() <= MAX_PREFIX_BYTES) {
        let message = format!(
            "The prefix {prefix:?} cannot be used. Give one of at most {MAX_PREFIX_BYTES} bytes that ends with a slash, \
             and has no segment that is empty, \".\" or \"..\"."
        );
        return Err(Failure::lasting(reason::TARGET_REFUSED, message));
    }
    let mut pairs = prefix.split_inclusive('/').zip(prefix.split('/').skip(1));
    if pairs.any(|(parent, child)| parent == BACKUPS && is_id(child)) {
        let message = format!("The prefix {prefix:?} lies inside a backup. Give the prefix that holds {OWNER}.");
        return Err(Failure::lasting(reason::PREFIX_TAKEN, message));
    }
    Ok(())
}

/// Looks at nothing but the version, since a later format may change all the rest.
pub fn refuse_later_format(json: &[u8]) -> Result<(), Failure> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u64,
    }
    match serde_json::from_slice(json) {
        Ok(Versioned { format }) if format > FORMAT.into() => {
            let message =
                format!("The target holds format {format}, and this release knows {FORMAT}. Upgrade Tenantry.");
            Err(Failure::lasting(reason::FORMAT_TOO_NEW, message))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_one_segment_that_begins_with_a_time() {
        assert!(is_id("20261231T020000Z-nightly.1"));
        for id in ["", "backups", "20261231T020000Z-", "20261231T020000Z-a/b", "20261231T020000Z-..", "2026-a"] {
            assert!(!is_id(id), "{id}");
        }
    }

    #[test]
    fn prefixes_may_nest_anywhere_but_in_a_run() {
        for prefix in ["", "a/", "a/backups/", "a/backups/b/", " é*\n/"] {
            assert_eq!(check_prefix(prefix), Ok(()));
        }
        for prefix in ["a", "/", "/a/", "a//", "a/../", "a/backups/20261231T020000Z-a/objects/"] {
            assert!(check_prefix(prefix).is_err(), "{prefix}");
        }
    }
}
