//! The objects that the controller renders, as the API server holds them.

use std::collections::{BTreeMap, BTreeSet};

use futures::future;
use k8s_openapi::{ByteString, apimachinery::pkg::apis::meta::v1::OwnerReference};
use kube::api::{DynamicObject, ListParams, ObjectMeta};
use serde::Deserialize;
use serde_json::Value;
use tenantry_api::{
    StringMap,
    names::{self, Names},
};
use tenantry_runtime::{Context, Doing, Error, pages};

use crate::kinds::Kind;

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
    pub forbidden_kinds: BTreeSet<Kind>,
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
        let selects_a_pool = |set: &&Child| set.body.pointer("/spec/selector/matchLabels")?.get(names::POOL).map(drop);
        self.of_kind(Kind::StatefulSet).filter(move |set| selects_a_pool(set).is_some())
    }

    pub fn secret(&self, name: &str) -> Option<StringMap> {
        self.get(Kind::Secret, name).map(Child::secret_data)
    }

    pub(super) async fn list(context: &Context) -> Result<Self, Error> {
        let names = Names::of(&context.tenant);
        let params = &ListParams::default().labels(&format!("{},!{}", names.own_selector(), names::KEPT_WITH_VOLUMES));
        let lists = Kind::CHILDREN.map(async |kind| {
            let keep = |object: DynamicObject| is_child(&object.metadata).then(|| Child::new(kind, object));
            (kind, pages::list(&kind.api(context), params, keep).await)
        });
        let mut children = Self::default();
        for (kind, list) in future::join_all(lists).await {
            // Without these two, nothing can be known of the settings in force.
            let is_essential = matches!(kind, Kind::Secret | Kind::StatefulSet);
            match list.doing(|| format!("list {kind:?}s")) {
                Ok(list) => children.ours.extend(list),
                Err(error) if error.code() == Some(404) => drop(children.unknown_kinds.insert(kind)),
                Err(error) if error.code() == Some(403) && !is_essential => drop(children.forbidden_kinds.insert(kind)),
                Err(error) => return Err(error),
            }
        }
        Ok(children)
    }

    pub(super) async fn find_taken(&mut self, context: &Context) -> Result<(), Error> {
        let names = Names::of(&context.tenant);
        let sets = context.tenant.spec.pools.iter().map(|pool| (Kind::StatefulSet, names.pool(&pool.name)));
        for (kind, name) in sets.chain([(Kind::Service, names.headless_service())]) {
            if self.get(kind, &name).is_none() && !self.forbidden_kinds.contains(&kind) && names::is_object_name(&name)
            {
                let found =
                    kind.api(context).get_metadata_opt(&name).await.doing(|| format!("read {kind:?} {name}"))?;
                self.taken.extend(found.map(|_| (kind, name)));
            }
        }
        Ok(())
    }
}

/// Whether an object with our labels is one to render. Other controllers copy labels onto what they derive from ours.
pub fn is_child(metadata: &ObjectMeta) -> bool {
    let is_another = |owner: &OwnerReference| owner.controller == Some(true) && owner.kind != "Tenant";
    let is_kept = metadata.labels.as_ref().is_some_and(|labels| labels.contains_key(names::KEPT_WITH_VOLUMES));
    !is_kept && !metadata.owner_references.iter().flatten().any(is_another)
}
