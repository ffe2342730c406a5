//! The Secrets and ConfigMaps that a controller has read. Each is fetched on demand, and kept until a watch on
//! metadata says that it changed, so reading one is what subscribes to it.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use parking_lot::Mutex;
use tenantry_api::{StringMap, names};

use crate::error::MAX_SOURCE_BYTES;

/// How long an unused object stays cached. A pass that ends early reads little, and must not empty the cache.
const KEEP_UNUSED: Duration = Duration::from_secs(600);

/// Objects up to this size, such as credentials, are exempt from the limit, so that no large object keeps a user out.
const SMALL_BYTES: usize = 2048;

/// The content of a Secret or a ConfigMap.
#[derive(Clone, Default, PartialEq)]
pub struct Source {
    /// The values by key.
    pub data: BTreeMap<String, Vec<u8>>,
    /// The Tenant for which the operator made it, if it did.
    pub made_for: Option<String>,
    /// Changes whenever the object does.
    pub resource_version: String,
    /// When it was made.
    pub created_at: Option<jiff::Timestamp>,
    /// Its annotations under `tenantry.dev/`.
    pub annotations: StringMap,
}

impl Source {
    /// A value that is there and is UTF-8.
    pub fn text(&self, key: &str) -> Option<&str> {
        str::from_utf8(self.data.get(key)?).ok()
    }

    fn size(&self) -> usize {
        self.data.iter().map(|(key, value)| key.len() + value.len() + size_of::<(String, Vec<u8>)>()).sum()
    }

    pub(crate) fn new(metadata: ObjectMeta, data: impl Iterator<Item = (String, Vec<u8>)>) -> Self {
        let is_own = |(key, value): &(String, String)| key.starts_with("tenantry.dev/") && value.len() <= SMALL_BYTES;
        Self {
            data: data.collect(),
            made_for: names::made_for(&metadata).map(Into::into),
            resource_version: metadata.resource_version.unwrap_or_default(),
            created_at: metadata.creation_timestamp.map(|time| time.0),
            annotations: metadata.annotations.into_iter().flatten().filter(is_own).collect(),
        }
    }
}

impl From<StringMap> for Source {
    fn from(values: StringMap) -> Self {
        Self::new(ObjectMeta::default(), values.into_iter().map(|(key, value)| (key, value.into_bytes())))
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.data.keys()).finish()
    }
}

/// What a source is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Secret,
    ConfigMap,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub(crate) kind: Kind,
    pub(crate) name: String,
}

enum Entry {
    /// A fetch is under way. If the object changes meanwhile, this entry goes, and the answer is not kept.
    Fetching(Arc<()>),
    Known {
        value: Option<Arc<Source>>,
        used: Instant,
    },
}

#[derive(Default)]
pub(crate) struct Sources(Mutex<HashMap<Key, Entry>>);

impl Sources {
    /// The value, or else a ticket to hand to [`Self::fetched`].
    pub(crate) fn get(&self, key: &Key) -> Result<Option<Arc<Source>>, Arc<()>> {
        match self.0.lock().entry(key.clone()).or_insert_with(|| Entry::Fetching(Arc::default())) {
            Entry::Fetching(ticket) => Err(ticket.clone()),
            Entry::Known { value, used } => {
                *used = Instant::now();
                Ok(value.clone())
            }
        }
    }

    pub(crate) fn fetched(&self, key: &Key, ticket: &Arc<()>, value: Option<Arc<Source>>) {
        if let Some(entry) = self.0.lock().get_mut(key)
            && matches!(entry, Entry::Fetching(current) if Arc::ptr_eq(current, ticket))
        {
            *entry = Entry::Known { value, used: Instant::now() };
        }
    }

    pub(crate) fn has_room_for(&self, source: &Source) -> bool {
        let size = |entry: &Entry| if let Entry::Known { value: Some(it), .. } = entry { it.size() } else { 0 };
        source.size() <= SMALL_BYTES
            || self.0.lock().values().map(size).sum::<usize>() + source.size() <= MAX_SOURCE_BYTES
    }

    /// Notes that an object is now at `version`, or is gone. Returns whether that outdates something that was read.
    pub(crate) fn changed(&self, key: &Key, version: Option<&str>) -> bool {
        let mut entries = self.0.lock();
        match entries.get(key) {
            Some(Entry::Known { value, .. }) if value.as_ref().map(|it| it.resource_version.as_str()) == version => {
                false
            }
            _ => entries.remove(key).is_some(),
        }
    }

    pub(crate) fn forget(&self, key: &Key) {
        self.0.lock().insert(key.clone(), Entry::Fetching(Arc::default()));
    }

    pub(crate) fn forget_all(&self) {
        self.0.lock().clear();
    }

    pub(crate) fn drop_unused(&self, pass_started: Instant) {
        self.0.lock().retain(|_, entry| match entry {
            Entry::Fetching(_) => true,
            Entry::Known { used, .. } => pass_started.saturating_duration_since(*used) < KEEP_UNUSED,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key() -> Key {
        Key { kind: Kind::Secret, name: "a".into() }
    }

    fn at(version: &str) -> Option<Arc<Source>> {
        Some(Arc::new(Source { resource_version: version.into(), ..Source::default() }))
    }

    #[test]
    fn a_missing_secret_is_remembered_until_it_appears() {
        let sources = Sources::default();
        assert!(!sources.changed(&key(), Some("1")), "nobody has read it");
        sources.fetched(&key(), &sources.get(&key()).unwrap_err(), None);
        assert_eq!(sources.get(&key()), Ok(None));
        assert!(sources.changed(&key(), Some("2")));
        assert!(sources.get(&key()).is_err());
    }

    #[test]
    fn news_of_the_version_that_was_read_changes_nothing() {
        let sources = Sources::default();
        sources.fetched(&key(), &sources.get(&key()).unwrap_err(), at("7"));
        assert!(!sources.changed(&key(), Some("7")));
        assert!(sources.changed(&key(), None));
    }

    #[test]
    fn an_answer_that_a_change_overtook_is_not_kept() {
        let sources = Sources::default();
        let slow = sources.get(&key()).unwrap_err();
        assert!(sources.changed(&key(), Some("2")));
        let fresh = sources.get(&key()).unwrap_err();
        sources.fetched(&key(), &slow, at("1"));
        sources.fetched(&key(), &fresh, at("2"));
        assert_eq!(sources.get(&key()), Ok(at("2")));
    }

    #[test]
    fn large_objects_share_a_limit_that_keeps_no_small_one_out() {
        let of = |bytes| Source { data: [("a".into(), vec![0; bytes])].into(), ..Source::default() };
        let sources = Sources::default();
        assert!(sources.has_room_for(&of(1 << 20)));
        sources.fetched(&key(), &sources.get(&key()).unwrap_err(), Some(Arc::new(of(MAX_SOURCE_BYTES))));
        assert!(!sources.has_room_for(&of(1 << 20)) && sources.has_room_for(&of(100)));
    }
}
