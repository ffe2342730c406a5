//! The objects that an adoption reads and edits, known by kind and name.

use std::fmt;

use k8s_openapi::api::{
    apps::v1::{Deployment, StatefulSet},
    core::v1::{ConfigMap, PersistentVolumeClaim, Pod, Secret, Service, ServiceAccount},
    networking::v1::{Ingress, NetworkPolicy},
    policy::v1::PodDisruptionBudget,
};
use kube::{
    Api,
    api::{DeleteParams, DynamicObject, ListParams, Patch, PatchParams, PostParams, Preconditions},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tenantry_api::{Tenant, names};
use tenantry_runtime::{Doing, pages};

use crate::{cluster::Cluster, exit::Failure};

const FIELD_MANAGER: &str = "kubectl-tenantry";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Kind {
    PersistentVolumeClaim,
    Service,
    Secret,
    ConfigMap,
    ServiceAccount,
    Ingress,
    NetworkPolicy,
    PodDisruptionBudget,
    StatefulSet,
    Deployment,
    Pod,
    Tenant,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Object {
    pub kind: Kind,
    pub name: String,
}

impl Kind {
    pub fn named(self, name: impl Into<String>) -> Object {
        Object { kind: self, name: name.into() }
    }

    fn api(self, cluster: &Cluster) -> Api<DynamicObject> {
        let namespace = Some(cluster.namespace.as_str());
        match self {
            Self::PersistentVolumeClaim => cluster.objects::<PersistentVolumeClaim>(namespace),
            Self::Service => cluster.objects::<Service>(namespace),
            Self::Secret => cluster.objects::<Secret>(namespace),
            Self::ConfigMap => cluster.objects::<ConfigMap>(namespace),
            Self::ServiceAccount => cluster.objects::<ServiceAccount>(namespace),
            Self::Ingress => cluster.objects::<Ingress>(namespace),
            Self::NetworkPolicy => cluster.objects::<NetworkPolicy>(namespace),
            Self::PodDisruptionBudget => cluster.objects::<PodDisruptionBudget>(namespace),
            Self::StatefulSet => cluster.objects::<StatefulSet>(namespace),
            Self::Deployment => cluster.objects::<Deployment>(namespace),
            Self::Pod => cluster.objects::<Pod>(namespace),
            Self::Tenant => cluster.objects::<Tenant>(namespace),
        }
    }

    /// The objects of this kind that have the labels of `selector`.
    pub async fn list<T: DeserializeOwned>(self, cluster: &Cluster, selector: &str) -> Result<Vec<T>, Failure> {
        let (api, params) = (self.api(cluster), ListParams::default().labels(selector));
        let found = pages::list(&api, &params, Some).await.doing(|| format!("list each {self}"))?;
        found.into_iter().map(|it| self.decode(it)).collect()
    }

    fn decode<T: DeserializeOwned>(self, object: DynamicObject) -> Result<T, Failure> {
        let name = self.named(object.metadata.name.clone().unwrap_or_default());
        // serde's own message quotes the offending value, which could be a credential.
        serde_json::from_value(json!(object))
            .map_err(|_| Failure::NoAnswer(format!("{name} does not fit this version's schema; upgrade the plugin")))
    }
}

impl Object {
    pub async fn get<T: DeserializeOwned>(&self, cluster: &Cluster) -> Result<Option<T>, Failure> {
        if !names::is_object_name(&self.name) {
            return Ok(None);
        }
        let found = self.kind.api(cluster).get_opt(&self.name).await.doing(|| format!("read {self}"))?;
        found.map(|it| self.kind.decode(it)).transpose()
    }

    /// Returns the object as the API server stores it, or with `dry_run` as it would.
    pub async fn create(&self, cluster: &Cluster, manifest: &Value, dry_run: bool) -> Result<Value, Failure> {
        let params = PostParams { dry_run, field_manager: Some(FIELD_MANAGER.into()) };
        let created = self.kind.api(cluster).create(&params, &self.encode(manifest)?).await;
        Ok(json!(created.doing(|| format!("create {self}"))?))
    }

    pub async fn replace(&self, cluster: &Cluster, manifest: &Value) -> Result<(), Failure> {
        let params = PostParams { dry_run: false, field_manager: Some(FIELD_MANAGER.into()) };
        let replaced = self.kind.api(cluster).replace(&self.name, &params, &self.encode(manifest)?).await;
        Ok(replaced.map(drop).doing(|| format!("write {self}"))?)
    }

    /// Applies a merge patch, unless the object is gone.
    pub async fn patch(&self, cluster: &Cluster, patch: &Value) -> Result<(), Failure> {
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
        let patched = self.kind.api(cluster).patch(&self.name, &params, &Patch::Merge(patch)).await;
        unless_gone(patched.map(drop).doing(|| format!("edit {self}")))
    }

    pub async fn patch_status(&self, cluster: &Cluster, patch: &Value) -> Result<(), Failure> {
        let patched =
            self.kind.api(cluster).patch_status(&self.name, &PatchParams::default(), &Patch::Merge(patch)).await;
        Ok(patched.map(drop).doing(|| format!("edit the status of {self}"))?)
    }

    /// With a `uid`, it spares another object that has taken the name.
    pub async fn delete(&self, cluster: &Cluster, uid: Option<String>, params: DeleteParams) -> Result<(), Failure> {
        let params = params.preconditions(Preconditions { uid, resource_version: None });
        let deleted = self.kind.api(cluster).delete(&self.name, &params).await;
        unless_gone(deleted.map(drop).doing(|| format!("delete {self}")))
    }

    fn encode(&self, manifest: &Value) -> Result<DynamicObject, Failure> {
        DynamicObject::deserialize(manifest).map_err(|_| Failure::Problem(format!("the manifest of {self} is damaged")))
    }
}

fn unless_gone(outcome: Result<(), tenantry_runtime::Error>) -> Result<(), Failure> {
    match outcome {
        Err(error) if error.code() == Some(404) => Ok(()),
        other => Ok(other?),
    }
}

/// An object without what the API server keeps for itself, so that it can be created again.
pub fn manifest(stored: &Value) -> Value {
    let field = |name: &str| stored.get(name).cloned().unwrap_or_default();
    let metadata = field("metadata");
    let kept = ["name", "namespace", "labels", "annotations"].map(|key| Some((key, metadata.get(key)?.clone())));
    let metadata = Value::from_iter(kept.into_iter().flatten());
    json!({"apiVersion": field("apiVersion"), "kind": field("kind"), "metadata": metadata, "spec": field("spec")})
}

/// A [`manifest`] without the labels and annotations that tools have left on it.
pub fn for_git(stored: &Value) -> Value {
    let mut manifest = manifest(stored);
    if let Some(metadata) = manifest.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|key, _| key == "name" || key == "namespace");
    }
    manifest
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}
