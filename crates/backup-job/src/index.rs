//! The list of one bucket's objects in one backup, and how objects are compared.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, BufWriter, Write},
};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tenantry_minio::object::{Headers, Object};

use crate::layout;

pub const USER_METADATA: &str = "x-amz-meta-";
/// MinIO's listing does not tell `Expires`.
const CONTENT_HEADERS: [&str; 5] =
    ["cache-control", "content-disposition", "content-encoding", "content-language", "content-type"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub key: String,
    pub size: u64,
    /// The source's. It is empty if the object was changing while it was copied.
    pub etag: String,
    pub modified: Timestamp,
    /// The content's digest, or empty where no ETag tells it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub md5: String,
    #[serde(default, skip_serializing_if = "Pairs::is_empty")]
    pub headers: Pairs,
    #[serde(default, skip_serializing_if = "Pairs::is_empty")]
    pub tags: Pairs,
    /// The run that holds the bytes. A folder has none.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub run: String,
    /// Its name among the renamed objects, if it is not stored under its key.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub stored_as: String,
    /// The target's ETag. It is empty until the copy has been checked.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub stored_etag: String,
}

impl Entry {
    /// An object of a MinIO listing with details, which is stored nowhere yet.
    pub fn new(object: Object) -> Self {
        let is_content = |name: &str| name.starts_with(USER_METADATA) || CONTENT_HEADERS.contains(&name);
        let has_kms_key = object.headers.get("x-amz-server-side-encryption").is_some_and(|it| it != "AES256");
        let Object { key, size, etag, modified, mut headers, tags } = object;
        headers.retain(|name, _| is_content(name));
        let md5 = if is_md5_shaped(&etag) && !has_kms_key { etag.clone() } else { String::new() };
        Self { key, size, etag, modified, md5, headers: headers.into(), tags: tags.into(), ..Self::default() }
    }

    /// An empty object whose key ends with a slash. Most tools take it for a directory, so only the index holds it.
    pub fn is_folder(&self) -> bool {
        self.size == 0 && self.key.ends_with('/')
    }

    /// Tags do not count, since only the index holds them.
    pub fn is_same_version(&self, other: &Self) -> bool {
        !self.etag.is_empty()
            && (&self.etag, self.size, self.modified, &self.headers)
                == (&other.etag, other.size, other.modified, &other.headers)
    }

    /// Whether content of this size and digest can be this object's. The digest is empty if it is unknown.
    pub fn agrees_with(&self, size: u64, md5: &str) -> bool {
        self.size == size && (self.md5.is_empty() || md5.is_empty() || self.md5 == md5)
    }

    /// Where its bytes are, below the target's prefix.
    pub fn path(&self, bucket: &str) -> String {
        match self.stored_as.as_str() {
            "" => layout::objects(&self.run, bucket) + &self.key,
            name => layout::renamed(&self.run, bucket) + name,
        }
    }

    fn stays_in_prefix(&self) -> bool {
        layout::is_path(&self.key)
            && (self.is_folder() || layout::is_id(&self.run))
            && self.stored_as.bytes().all(|byte| byte.is_ascii_hexdigit())
    }
}

/// The ETag of an object that was uploaded in parts is not.
pub fn is_md5_shaped(etag: &str) -> bool {
    etag.len() == 32 && etag.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A small map, kept as JSON text, which takes a tenth of a tree's memory.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Headers", into = "Headers")]
pub struct Pairs(Box<str>);

impl Pairs {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn to_map(&self) -> BTreeMap<String, String> {
        serde_json::from_str(&self.0).unwrap_or_default()
    }
}

impl From<Headers> for Pairs {
    fn from(map: Headers) -> Self {
        Self(if map.is_empty() { "".into() } else { serde_json::to_string(&map).unwrap_or_default().as_str().into() })
    }
}

impl From<Pairs> for Headers {
    fn from(pairs: Pairs) -> Self {
        pairs.to_map()
    }
}

/// `entries` are in the order of their keys, here and wherever a slice of them is passed.
pub fn find<'a>(entries: &'a mut [Entry], key: &str) -> Option<&'a mut Entry> {
    entries.get_mut(position(entries, key)?)
}

pub fn position(entries: &[Entry], key: &str) -> Option<usize> {
    entries.binary_search_by(|entry| entry.key.as_str().cmp(key)).ok()
}

pub fn write(entries: &[Entry]) -> io::Result<Vec<u8>> {
    let mut lines = BufWriter::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for entry in entries {
        serde_json::to_writer(&mut lines, entry)?;
        lines.write_all(b"\n")?;
    }
    lines.into_inner()?.finish()
}

/// Gives an error for an entry that is unreadable or out of order, or that points outside the prefix.
pub fn read(file: &[u8]) -> impl Iterator<Item = io::Result<Entry>> {
    let mut last = String::new();
    BufReader::new(GzDecoder::new(file)).lines().map(move |line| {
        let entry: Entry = serde_json::from_str(&line?)?;
        if !entry.stays_in_prefix() || entry.key <= last {
            return Err(io::ErrorKind::InvalidData.into());
        }
        last.clone_from(&entry.key);
        Ok(entry)
    })
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub const RUN: &str = "20260101T000000Z-a";

    /// An object of one byte, whose digest repeats one digit.
    pub fn entry(key: &str, digit: &str) -> Entry {
        Entry::new(Object { key: key.into(), size: 1, etag: digit.repeat(32), ..Object::default() })
    }

    fn round_trip(entries: &[Entry]) -> io::Result<Vec<Entry>> {
        read(&write(entries).unwrap()).collect()
    }

    #[test]
    fn entries_read_back() {
        let tags = Headers::from([("a\"".into(), "\n".into())]).into();
        let entries = [Entry { run: RUN.into(), tags, ..entry(" a\n", "1") }, Entry { size: 0, ..entry("b/", "2") }];
        assert_eq!(round_trip(&entries).unwrap(), entries);
    }

    #[test]
    fn no_entry_can_point_outside_the_prefix() {
        let good = Entry { run: RUN.into(), ..entry("a", "1") };
        for bad in [
            Entry { key: "../../../../x".into(), ..good.clone() },
            Entry { key: "/x".into(), ..good.clone() },
            Entry { run: "../..".into(), ..good.clone() },
            Entry { run: String::new(), ..good.clone() },
            Entry { stored_as: "../x".into(), ..good.clone() },
        ] {
            assert!(round_trip(std::slice::from_ref(&bad)).is_err(), "{bad:?}");
        }
    }

    #[test]
    fn an_etag_is_a_digest_only_for_one_part_without_a_kms_key() {
        let md5 = |etag: String, encryption: &str| {
            let headers = Headers::from([("x-amz-server-side-encryption".into(), encryption.into())]);
            Entry::new(Object { etag, headers, ..Object::default() }).md5
        };
        assert_eq!(md5("a".repeat(32), "AES256"), "a".repeat(32));
        assert_eq!(md5("a".repeat(32), "aws:kms"), "");
        assert_eq!(md5("a".repeat(32) + "-2", "AES256"), "");
    }
}
