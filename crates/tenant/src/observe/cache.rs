//! The lists that earlier passes have read, for as long as no watch says that they have changed.
//!
//! It holds only one Tenant's objects, as JSON, and only while that Tenant is unsettled. The controller's own writes go
//! into it, so the watch's news of them changes nothing.

use std::{collections::BTreeMap, time::Instant};

use kube::api::ObjectMeta;
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use tenantry_api::names::{self, Names};
use tenantry_runtime::{Changed, Error, Owner, Stored};

use crate::{kinds::Kind, record::Record};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum List {
    Children(Kind),
    /// The metadata of the Secrets that are kept with the volumes.
    Kept,
    Servers,
    Preflights,
    Claims,
}

/// An object that a list can hold.
pub trait Listed: Serialize + DeserializeOwned {
    fn metadata(&self) -> &ObjectMeta;
}

impl Listed for ObjectMeta {
    fn metadata(&self) -> &ObjectMeta {
        self
    }
}

macro_rules! listed {
    ($($kind:ty),+) => {$(
        impl Listed for $kind {
            fn metadata(&self) -> &ObjectMeta {
                &self.metadata
            }
        }
    )+};
}
listed!(kube::api::DynamicObject, k8s_openapi::api::core::v1::Pod, k8s_openapi::api::core::v1::PersistentVolumeClaim);

/// By name: the resource version, and the object. `None` if the kind's CRD is not installed.
type Objects = Option<BTreeMap<String, (u64, Box<str>)>>;

pub struct Cache {
    /// When it was empty.
    pub since: Instant,
    /// Whether all that it holds has been read in this pass.
    is_fresh: bool,
    lists: Mutex<BTreeMap<List, Objects>>,
    pub record: Option<Stored<Record>>,
    /// Whether [`crate::observed::Children::taken`] was empty.
    pub has_free_names: bool,
}

/// The API server counts its writes. A version that is no number counts as newer than all.
fn version(metadata: &ObjectMeta) -> Option<u64> {
    metadata.resource_version.as_deref()?.parse().ok()
}

fn entry(object: &impl Listed) -> Option<(String, (u64, Box<str>))> {
    let metadata = object.metadata();
    Some((metadata.name.clone()?, (version(metadata)?, serde_json::to_string(object).ok()?.into())))
}

impl Cache {
    pub fn empty() -> Self {
        Self { since: Instant::now(), is_fresh: true, lists: Mutex::default(), record: None, has_free_names: false }
    }

    pub fn is_fresh(&self) -> bool {
        self.is_fresh
    }

    /// Takes lists for empty without reading them. A write finds an object that is there after all, since it may only
    /// create, and the controller then drops this cache.
    pub fn presume_empty(&mut self, lists: impl Iterator<Item = List>) {
        self.is_fresh = false;
        self.lists.get_mut().extend(lists.map(|list| (list, Some(BTreeMap::new()))));
    }

    /// Drops what `changes` outdate, before a pass reads from it.
    pub fn refresh(&mut self, names: Names<'_>, changes: &[Changed]) {
        self.is_fresh = false;
        for Changed { kind, metadata, is_deleted } in changes {
            let (name, has) = (metadata.name.clone().unwrap_or_default(), |label| {
                metadata.labels.as_ref().is_some_and(|labels| labels.contains_key(label))
            });
            let is_known = |known: Option<u64>| version(metadata).is_some_and(|it| Some(it) <= known);
            if kind == "Secret" && name == names.record(Owner::Tenant.name()) {
                self.record
                    .take_if(|it| *is_deleted || !is_known(it.resource_version().and_then(|it| it.parse().ok())));
            }
            self.lists.get_mut().retain(|list, objects| {
                let belongs = match list {
                    List::Children(of) => of.name() == kind && !has(names::KEPT_WITH_VOLUMES),
                    List::Kept => kind == "Secret" && has(names::KEPT_WITH_VOLUMES),
                    List::Servers => kind == "Pod" && !has(names::PREFLIGHT),
                    List::Preflights => kind == "Pod" && has(names::PREFLIGHT),
                    List::Claims => kind == "PersistentVolumeClaim",
                };
                let is_secrets = matches!(list, List::Kept | List::Children(Kind::SECRET)) && kind == "Secret";
                let known = objects.as_ref().and_then(|all| all.get(&name)).map(|(version, _)| *version);
                match (belongs, objects) {
                    // A Secret moves from one list to the other when its label changes.
                    (false, _) => !is_secrets || known.is_none(),
                    (true, _) if *is_deleted => known.is_none(),
                    (true, _) if is_known(known) => true,
                    // The watch has delivered all that this list holds.
                    (true, Some(all)) if *list == List::Kept => entry(metadata).map(|it| all.extend([it])).is_some(),
                    (true, _) => false,
                }
            });
        }
    }

    /// A list, which `read` fetches unless it is known. `None` if its kind is not installed.
    pub async fn list<T: Listed>(
        &self,
        list: List,
        read: impl Future<Output = Result<Vec<T>, Error>>,
    ) -> Result<Option<Vec<T>>, Error> {
        let parse =
            |all: &BTreeMap<_, (u64, Box<str>)>| all.values().map(|(_, json)| serde_json::from_str(json)).collect();
        let known = self.lists.lock().get(&list).map(|objects| objects.as_ref().map(parse).transpose());
        if let Some(Ok::<_, serde_json::Error>(objects)) = known {
            return Ok(objects);
        }
        let found = match read.await {
            Err(error) if error.code() == Some(404) && matches!(list, List::Children(_)) => None,
            other => Some(other?),
        };
        let entries = found.as_ref().map(|all| all.iter().map(entry).collect::<Option<_>>());
        if entries != Some(None) {
            self.lists.lock().insert(list, entries.flatten());
        }
        Ok(found)
    }

    /// Notes an object as the API server returned it for a write.
    pub fn written(&self, list: List, object: &impl Listed) {
        let mut lists = self.lists.lock();
        match (lists.get_mut(&list), entry(object)) {
            (Some(Some(all)), Some(entry)) => all.extend([entry]),
            _ => drop(lists.remove(&list)),
        }
    }

    /// Notes a deletion. If a finalizer holds the object, the watch reports a change, and the list is read again.
    pub fn deleted(&self, list: List, name: &str) {
        if let Some(Some(all)) = self.lists.lock().get_mut(&list) {
            all.remove(name);
        }
    }

    /// Has the next pass read a list again.
    pub fn forget(&self, list: List) {
        self.lists.lock().remove(&list);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use serde_json::{from_value, json};

    use super::*;

    const NAMES: Names<'static> = Names { tenant: "acme", namespace: "ns" };
    const SECRETS: List = List::Children(Kind::SECRET);

    fn secret(name: &str, version: u32, is_kept: bool) -> ObjectMeta {
        let labels = if is_kept { json!({names::KEPT_WITH_VOLUMES: "acme"}) } else { json!({}) };
        from_value(json!({"name": name, "resourceVersion": version.to_string(), "labels": labels})).unwrap()
    }

    /// The names in a list, where the API server would answer `live`.
    fn names(cache: &Cache, list: List) -> String {
        let found = cache.list(list, async { Ok(vec![secret("live", 9, false)]) }).now_or_never().unwrap().unwrap();
        found.unwrap().into_iter().filter_map(|it| it.name).collect()
    }

    fn after(metadata: ObjectMeta, is_deleted: bool) -> [String; 2] {
        let mut cache = Cache::empty();
        for list in [SECRETS, List::Kept] {
            cache.list(list, async { Ok(Vec::<ObjectMeta>::new()) }).now_or_never().unwrap().unwrap();
        }
        cache.written(SECRETS, &secret("a", 5, false));
        cache.written(List::Kept, &secret("k", 5, true));
        cache.refresh(NAMES, &[Changed { kind: "Secret".into(), metadata, is_deleted }]);
        [names(&cache, SECRETS), names(&cache, List::Kept)]
    }

    #[test]
    fn news_of_the_controllers_own_writes_costs_no_read() {
        assert_eq!(after(secret("a", 5, false), false), ["a", "k"]);
        assert_eq!(after(secret("a", 4, false), false), ["a", "k"]);
        assert_eq!(after(secret("gone", 6, false), true), ["a", "k"]);
        assert_eq!(after(secret("l", 6, true), false), ["a", "kl"]);
    }

    #[test]
    fn a_list_that_is_presumed_empty_is_no_fresh_read_and_ends_at_the_first_news() {
        let mut cache = Cache::empty();
        assert!(cache.is_fresh());
        cache.presume_empty([SECRETS].into_iter());
        assert_eq!((cache.is_fresh(), names(&cache, SECRETS)), (false, String::new()));
        cache.refresh(NAMES, &[Changed { kind: "Secret".into(), metadata: secret("a", 1, false), is_deleted: false }]);
        assert_eq!(names(&cache, SECRETS), "live");
    }

    #[test]
    fn any_other_change_has_its_list_read_again() {
        assert_eq!(after(secret("a", 6, false), false), ["live", "k"]);
        assert_eq!(after(secret("b", 1, false), false), ["live", "k"]);
        assert_eq!(after(secret("a", 5, false), true), ["live", "k"]);
        assert_eq!(after(secret("k", 6, true), true), ["a", "live"]);
        assert_eq!(after(secret("a", 6, true), false), ["live", "ak"]);
    }
}
