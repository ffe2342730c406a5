//! The Secrets and ConfigMaps that a controller has read. Each is fetched on demand, and kept until a watch on
//! metadata says that it changed, so reading one is what subscribes to it.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::{api::core::v1::Secret, apimachinery::pkg::apis::meta::v1::ObjectMeta};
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

    pub(crate) fn of_secret(secret: Secret) -> Self {
        Self::new(secret.metadata, secret.data.into_iter().flatten().map(|(key, value)| (key, value.0)))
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
    /// A fetch or a write is under way.
    Fetching(Arc<()>),
    /// The watch has reported this version meanwhile, so an answer with any other is not kept.
    Overtaken(Arc<()>, Option<String>),
    Known {
        value: Option<Arc<Source>>,
        used: Instant,
    },
}

fn version(value: &Option<Arc<Source>>) -> Option<&str> {
    value.as_ref().map(|it| it.resource_version.as_str())
}

#[derive(Default)]
pub(crate) struct Sources(Mutex<HashMap<Key, Entry>>);

impl Sources {
    /// The value, or else a ticket to hand to [`Self::fetched`].
    pub(crate) fn get(&self, key: &Key) -> Result<Option<Arc<Source>>, Arc<()>> {
        let mut entries = self.0.lock();
        match entries.get_mut(key) {
            Some(Entry::Fetching(ticket)) => Err(ticket.clone()),
            Some(Entry::Known { value, used }) => {
                *used = Instant::now();
                Ok(value.clone())
            }
            Some(Entry::Overtaken(..)) | None => {
                let ticket = Arc::<()>::default();
                entries.insert(key.clone(), Entry::Fetching(ticket.clone()));
                Err(ticket)
            }
        }
    }

    /// Returns whether the value is kept.
    pub(crate) fn fetched(&self, key: &Key, ticket: &Arc<()>, value: Option<Arc<Source>>) -> bool {
        let mut entries = self.0.lock();
        let is_awaited = |entry: &&mut Entry| match entry {
            Entry::Fetching(it) => Arc::ptr_eq(it, ticket),
            Entry::Overtaken(it, reported) => Arc::ptr_eq(it, ticket) && reported.as_deref() == version(&value),
            Entry::Known { .. } => false,
        };
        let entry = entries.get_mut(key).filter(is_awaited);
        entry.map(|entry| *entry = Entry::Known { value, used: Instant::now() }).is_some()
    }

    /// A ticket to hand to [`Self::written`], if the object has been read.
    pub(crate) fn writing(&self, key: &Key) -> Option<Arc<()>> {
        let (mut entries, ticket) = (self.0.lock(), Arc::<()>::default());
        let entry = entries.get_mut(key).filter(|entry| matches!(entry, Entry::Known { .. }))?;
        *entry = Entry::Fetching(ticket.clone());
        Some(ticket)
    }

    /// Keeps the answer to a write, unless another change or a read has come between, since either may be the later one.
    pub(crate) fn written(&self, key: &Key, ticket: Option<Arc<()>>, value: Source) {
        if !ticket.is_some_and(|ticket| self.fetched(key, &ticket, Some(Arc::new(value)))) {
            self.forget(key);
        }
    }

    pub(crate) fn has_room_for(&self, source: &Source) -> bool {
        let size = |entry: &Entry| if let Entry::Known { value: Some(it), .. } = entry { it.size() } else { 0 };
        source.size() <= SMALL_BYTES
            || self.0.lock().values().map(size).sum::<usize>() + source.size() <= MAX_SOURCE_BYTES
    }

    /// Notes that an object is now at version `reported`, or is gone. Returns whether that outdates something that was read.
    pub(crate) fn changed(&self, key: &Key, reported: Option<&str>) -> bool {
        let mut entries = self.0.lock();
        match entries.get(key) {
            Some(Entry::Known { value, .. }) if version(value) == reported => false,
            Some(Entry::Fetching(ticket)) => {
                let overtaken = Entry::Overtaken(ticket.clone(), reported.map(Into::into));
                entries.insert(key.clone(), overtaken).is_some()
            }
            _ => matches!(entries.remove(key), Some(Entry::Known { .. })),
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
            Entry::Overtaken(..) => false,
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
    fn the_answer_to_a_write_is_kept_only_if_nothing_came_between() {
        let after = |between: fn(&Sources)| {
            let sources = Sources::default();
            sources.fetched(&key(), &sources.get(&key()).unwrap_err(), None);
            let ticket = sources.writing(&key());
            between(&sources);
            sources.written(&key(), ticket, Source { resource_version: "2".into(), ..Source::default() });
            sources.get(&key()).ok()
        };
        assert_eq!(after(|_| ()), Some(at("2")));
        assert_eq!(after(|it| assert!(it.changed(&key(), Some("2")))), Some(at("2")), "the watch was quicker");
        assert_eq!(after(|it| assert!(it.changed(&key(), Some("3")))), None);
        assert_eq!(after(|it| assert!(it.changed(&key(), Some("2")) && !it.changed(&key(), None))), None);
        assert_eq!(after(|it| assert!(it.fetched(&key(), &it.get(&key()).unwrap_err(), None))), None);
        assert_eq!(Sources::default().writing(&key()), None, "what nobody reads takes no memory");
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
