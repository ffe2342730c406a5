//! Reads that the user may have no right to, since a team sees only its own namespace.

use kube::{
    Api, Resource,
    api::{ApiResource, DynamicObject, ListParams},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tenantry_api::names;
use tenantry_runtime::{Doing, Error, WatchTarget, pages};

use crate::{
    cluster::{Cluster, check_name},
    exit::Failure,
};

pub enum Seen<T> {
    Found(T),
    /// There is no such object, or no such kind.
    Absent,
    /// With the API server's refusal.
    Forbidden(Error),
}

impl<T> Seen<T> {
    fn of(answer: Result<T, Error>) -> Result<Self, Failure> {
        match answer {
            Err(error) if error.code() == Some(404) => Ok(Self::Absent),
            Err(error) if error.code() == Some(403) => Ok(Self::Forbidden(error)),
            other => Ok(Self::Found(other?)),
        }
    }

    pub fn found(self) -> Option<T> {
        if let Self::Found(found) = self { Some(found) } else { None }
    }

    /// For what a command cannot do without.
    pub fn permitted(self) -> Result<Option<T>, Failure> {
        if let Self::Forbidden(refusal) = self { Err(refusal.into()) } else { Ok(self.found()) }
    }
}

/// A kind that is known when compiling.
pub trait Kind: Resource<DynamicType = ()> {}
impl<K: Resource<DynamicType = ()>> Kind for K {}

/// The name in `given`, if that starts with this kind in one of the ways that kubectl takes or prints it.
pub fn name_under<K: Kind>(given: &str) -> Option<&str> {
    let (word, name) = given.split_once('/')?;
    let word = word.strip_suffix(&format!(".{}", K::group(&()))).unwrap_or(word);
    (word.eq_ignore_ascii_case(&K::kind(&())) || word.eq_ignore_ascii_case(&K::plural(&()))).then_some(name)
}

impl Cluster {
    pub fn objects<K: Kind>(&self, namespace: Option<&str>) -> Api<DynamicObject> {
        WatchTarget(namespace).api_with(&self.client, &ApiResource::erase::<K>(&()))
    }

    /// An object as it is stored. The names may come from a spec, and one that no object can have is not sent.
    pub async fn look_up<K: Kind>(&self, namespace: Option<&str>, name: &str) -> Result<Seen<Value>, Failure> {
        if !namespace.into_iter().chain([name]).all(names::is_object_name) {
            return Ok(Seen::Absent);
        }
        let answer = self.objects::<K>(namespace).get(name).await.map(|it| json!(it));
        Seen::of(answer.doing(|| format!("read {} {name}", K::kind(&()))))
    }

    /// An object that the command line names.
    pub async fn require<K: Kind>(&self, name: &str) -> Result<Value, Failure> {
        let (kind, plural, namespace) = (K::kind(&()), K::plural(&()), &self.namespace);
        check_name(&kind, name)?;
        self.look_up::<K>(Some(namespace), name).await?.permitted()?.ok_or_else(|| {
            Failure::NoAnswer(format!(
                "namespace {namespace} has no {kind} {name}; `kubectl get {plural} -n {namespace}` lists those that it has"
            ))
        })
    }

    /// The objects of a namespace, or of all, with what this version can read of each.
    pub async fn look_up_all<K: Kind + DeserializeOwned + Default>(
        &self,
        namespace: Option<&str>,
    ) -> Result<Seen<Vec<K>>, Failure> {
        let keep = |it| Some(leniently(json!(it)));
        let answer = pages::list(&self.objects::<K>(namespace), &ListParams::default(), keep).await;
        Seen::of(answer.doing(|| format!("list {}", K::plural(&()))))
    }
}

/// Leaves out a spec that does not decode, since status says what is wrong with it.
pub fn leniently<K: Kind + DeserializeOwned + Default>(mut stored: Value) -> K {
    if let Ok(whole) = K::deserialize(&stored) {
        return whole;
    }
    if let Some(spec) = stored.get_mut("spec") {
        *spec = json!({"buckets": [], "endpoint": "", "credentialsSecret": {"name": ""}});
    }
    K::deserialize(&stored).unwrap_or_else(|_| {
        let mut bare = K::default();
        *bare.meta_mut() =
            stored.get("metadata").and_then(|it| serde_json::from_value(it.clone()).ok()).unwrap_or_default();
        bare
    })
}
