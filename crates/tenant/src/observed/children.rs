//! The objects that the controller renders, as the API server holds them.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::ByteString;
use kube::api::{DynamicObject, ObjectMeta};
use serde::Deserialize;
use serde_json::Value;
use tenantry_api::{StringMap, names};

use crate::{kinds::Kind, render::manifest::Manifest};

/// Annotation: a digest of the manifest that was last applied. It shows when a field is no longer wanted.
pub const APPLIED: &str = "tenantry.dev/applied";

#[derive(Clone, Debug)]
pub struct Child {
    pub kind: Kind,
    pub metadata: ObjectMeta,
    /// Everything but the type and the metadata.
    pub body: Value,
    /// Whether it is still as MinIO's operator left it.
    pub inherited: bool,
}

impl Child {
    pub fn new(kind: Kind, object: DynamicObject) -> Self {
        Self {
            kind,
            metadata: ObjectMeta { managed_fields: None, ..object.metadata },
            body: object.data,
            inherited: false,
        }
    }

    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.metadata.labels.as_ref()?.get(key).map(String::as_str)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.as_ref()?.get(key).map(String::as_str)
    }

    /// An annotation of a StatefulSet's pod template.
    pub fn pod_annotation(&self, key: &str) -> Option<&str> {
        self.body.pointer("/spec/template/metadata/annotations")?.get(key)?.as_str()
    }

    /// A StatefulSet's container of this name.
    pub fn container(&self, name: &str) -> Option<&Value> {
        let containers = self.body.pointer("/spec/template/spec/containers")?.as_array()?;
        containers.iter().find(|container| container.get("name").is_some_and(|it| it == name))
    }

    /// The image of a StatefulSet's container of this name.
    pub fn image(&self, container: &str) -> Option<&str> {
        self.container(container)?.get("image")?.as_str()
    }

    /// Changes when anything but its status does.
    pub fn digest(&self) -> String {
        let ObjectMeta { uid, labels, annotations, owner_references, .. } = &self.metadata;
        let fields = self.body.as_object().into_iter().flatten().filter(|(field, _)| *field != "status");
        tenantry_runtime::digest(&(uid, labels, annotations, owner_references, Vec::from_iter(fields)))
    }

    pub fn is_deleted(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    /// Whether it is a Service that is only another name for a host.
    pub fn is_external_name(&self) -> bool {
        self.body.pointer("/spec/type").is_some_and(|it| it == "ExternalName")
    }

    /// Whether it is the StatefulSet of a pool's servers.
    pub fn is_pool_set(&self) -> bool {
        self.kind == Kind::STATEFUL_SET
            && self.body.pointer("/spec/selector/matchLabels").is_some_and(|it| it.get(names::POOL).is_some())
    }

    pub fn number(&self, pointer: &str) -> i64 {
        self.body.pointer(pointer).and_then(Value::as_i64).unwrap_or_default()
    }

    /// A Secret's values. The operator writes only text.
    pub fn secret_data(&self) -> StringMap {
        let data = self.body.get("data").and_then(|data| BTreeMap::<String, ByteString>::deserialize(data).ok());
        data.into_iter().flatten().filter_map(|(key, value)| Some((key, String::from_utf8(value.0).ok()?))).collect()
    }
}

#[derive(Default)]
pub struct Children {
    /// What the operator made for this Tenant, or is taking over.
    pub ours: Vec<Child>,
    /// StatefulSets and Services of someone else's, under names that the Tenant needs.
    pub taken: BTreeSet<(Kind, String)>,
    /// Kinds whose CRD is not installed.
    pub unknown_kinds: BTreeSet<Kind>,
    /// Kinds that the operator may not list, and so leaves alone.
    pub forbidden_kinds: Vec<Kind>,
}

impl Children {
    pub fn get(&self, kind: Kind, name: &str) -> Option<&Child> {
        self.of_kind(kind).find(|child| child.name() == name)
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Child> {
        self.ours.iter().filter(move |child| child.kind == kind)
    }

    /// The StatefulSets of servers.
    pub fn pool_sets(&self) -> impl Iterator<Item = &Child> {
        self.ours.iter().filter(|child| child.is_pool_set())
    }

    /// The live StatefulSet, if it was last applied from `manifest` and Kubernetes has acted on that.
    pub fn current(&self, manifest: &Manifest) -> Option<&Child> {
        self.get(manifest.kind, manifest.name()).filter(|live| {
            live.annotation(APPLIED) == Some(&tenantry_runtime::digest(&manifest.object))
                && !live.is_deleted()
                && live.metadata.generation == Some(live.number("/status/observedGeneration"))
        })
    }

    pub fn remove(&mut self, kind: Kind, name: &str) {
        self.ours.retain(|child| (child.kind, child.name()) != (kind, name));
    }

    /// Adds a child, in place of any with its kind and name.
    pub fn insert(&mut self, child: Child) {
        self.remove(child.kind, child.name());
        self.ours.push(child);
    }

    pub fn secret(&self, name: &str) -> Option<StringMap> {
        self.get(Kind::SECRET, name).map(Child::secret_data)
    }
}
