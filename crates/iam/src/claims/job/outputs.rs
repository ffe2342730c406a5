//! The Secret and the ConfigMap that an object gets. They are output only: nothing in them is trusted.

use k8s_openapi::{
    ByteString,
    api::core::v1::{ConfigMap, Secret},
};
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DeleteParams, DynamicObject, ObjectMeta, Patch, PatchParams, PostParams, Preconditions},
};
use serde_json::{Map, Value, json};
use tenantry_api::{
    StringMap,
    names::{MANAGED_BY, OPERATOR},
    self_service::{BucketAccessSpec, names::MADE_FOR},
};
use tenantry_runtime::{Doing, Error, Owner, SourceKind, digest};

use super::context::Job;
use crate::{
    Problem, Reason,
    claims::{
        grants::Grants,
        object::Object,
        queue::Check,
        record::{IssuedKey, Output},
    },
    formats::{self, Rendered, Values},
};

impl Job<'_> {
    /// Lets the application get `key`. Returns why it cannot.
    pub async fn deliver(
        &self,
        object: &Object,
        spec: &BucketAccessSpec,
        key: &IssuedKey,
        grants: &Grants,
    ) -> Result<Option<Problem>, Error> {
        let mut output = None;
        if let Some(name) = object.secret_name(self.key) {
            let kept = key.output.as_ref().filter(|_| grants.problem.is_some()).map(|it| it.buckets.clone());
            let buckets = kept.unwrap_or_else(|| grants.buckets());
            let Rendered { secret, config_map } = match self.render(spec, key, &buckets) {
                Ok(rendered) => rendered,
                Err(problem) => return Ok(Some(problem)),
            };
            let digest = digest(&(&name, &secret, &config_map));
            let wanted = Output { name, config_map: config_map.is_some(), buckets, digest };
            let is_unchanged = key.output.as_ref() == Some(&wanted);
            // The Secret comes last, so that its ConfigMap is there by then.
            for (kind, data) in
                config_map.map(|it| (SourceKind::ConfigMap, it)).into_iter().chain([(SourceKind::Secret, secret)])
            {
                let is_new = key.output.is_none() && key.serial == 1;
                let is_current = is_unchanged && self.is_verified(kind);
                if !is_current && !self.write(object, kind, &wanted.name, data, is_new).await? {
                    return Ok(Some(Reason::SecretTaken.because(format!(
                        "{kind:?} {} was not made for this {:?}, and is left alone; delete it, or choose another secretName",
                        wanted.name, self.key.kind
                    ))));
                }
            }
            output = Some(wanted);
        }
        self.remove_outputs(object, key.output.as_ref(), output.as_ref()).await?;
        self.update(|record| record.key.iter_mut().for_each(|key| key.output.clone_from(&output)));
        Ok(None)
    }

    /// Deletes what was `written` and is no longer `wanted`, if it is still the object's own.
    pub async fn remove_outputs(
        &self,
        object: &Object,
        written: Option<&Output>,
        wanted: Option<&Output>,
    ) -> Result<(), Error> {
        let Some(Output { name, config_map, .. }) = written else { return Ok(()) };
        let kept = wanted.filter(|it| it.name == *name);
        let stale = [
            (SourceKind::Secret, kept.is_none()),
            (SourceKind::ConfigMap, *config_map && !kept.is_some_and(|it| it.config_map)),
        ];
        for (kind, _) in stale.into_iter().filter(|it| it.1) {
            let api = self.api(kind);
            let found = api.get_metadata_opt(name).await.doing(|| format!("read {kind:?} {name}"))?;
            if let Some(found) = found.filter(|it| self.owns(object, &it.metadata)) {
                let preconditions = Preconditions { uid: found.uid(), resource_version: found.resource_version() };
                let params = DeleteParams::default().preconditions(preconditions);
                api.delete_opt(name, &params).await.doing(|| format!("delete {kind:?} {name}"))?;
            }
        }
        Ok(())
    }

    fn render(&self, spec: &BucketAccessSpec, key: &IssuedKey, buckets: &[String]) -> Result<Rendered, Problem> {
        let (ca, credentials) = (self.terms.ca.as_ref().map_err(Problem::clone)?.as_deref(), &self.credentials(key));
        let values =
            Values { url: &self.terms.connection.url, region: self.client().region(), buckets, credentials, ca };
        let rendered =
            formats::render(spec.format.unwrap_or_default(), &spec.template.clone().unwrap_or_default(), &values);
        rendered.map_err(|fault| Reason::InvalidTemplate.because(fault))
    }

    /// Whether the watch has reported no other version. One that was written before the operator started is read once,
    /// by the drift check.
    fn is_verified(&self, kind: SourceKind) -> bool {
        let mut cache = self.state.shared.cache.lock();
        cache.objects.get_mut(self.key).map(|it| it.versions(kind)).is_some_and(|it| match &it.seen {
            Some(_) => it.seen == it.verified,
            None => it.verified.is_some() || self.check == Check::Changes,
        })
    }

    fn api(&self, kind: SourceKind) -> Api<DynamicObject> {
        Api::namespaced_with(self.state.shared.client.clone(), &self.key.namespace, &resource(kind))
    }

    fn made_for(&self) -> String {
        format!("{:?}/{}", self.key.kind, self.key.name)
    }

    /// The annotation counts too, since a restore loses owner references.
    fn owns(&self, object: &Object, metadata: &ObjectMeta) -> bool {
        metadata.owner_references.iter().flatten().any(|owner| owner.uid == object.uid)
            || metadata.annotations.as_ref().and_then(|all| all.get(MADE_FOR)) == Some(&self.made_for())
    }

    /// Gives a Secret or ConfigMap exactly these keys. Returns false, and writes nothing, if it is someone else's.
    async fn write(
        &self,
        object: &Object,
        kind: SourceKind,
        name: &str,
        data: StringMap,
        is_new: bool,
    ) -> Result<bool, Error> {
        let (api, owner) = (self.api(kind), self.key.reference(&object.uid));
        let encode =
            |value: String| if kind == SourceKind::Secret { json!(ByteString(value.into())) } else { json!(value) };
        let mut data = Map::from_iter(data.into_iter().map(|(key, value)| (key, encode(value))));
        let mut metadata = json!({
            "name": name,
            "labels": {MANAGED_BY: OPERATOR},
            "annotations": {MADE_FOR: self.made_for()},
            "ownerReferences": [
                {"apiVersion": owner.api_version, "kind": owner.kind, "name": owner.name, "uid": owner.uid, "controller": true},
            ],
        });
        let field_manager = Some(Owner::Iam.field_manager().to_owned());
        let create = async || {
            let wanted = DynamicObject {
                metadata: serde_json::from_value(metadata.clone()).unwrap_or_default(),
                ..DynamicObject::new(name, &resource(kind))
            };
            let params = PostParams { field_manager: field_manager.clone(), ..PostParams::default() };
            api.create(&params, &wanted.data(json!({"data": data}))).await.doing(|| format!("create {kind:?} {name}"))
        };
        let found = match is_new.then(create) {
            Some(created) => match created.await {
                Err(error) if error.is_conflict() => None,
                created => Some(created?),
            },
            None => None,
        };
        let mut found = match found {
            Some(created) => created,
            None => match api.get_opt(name).await.doing(|| format!("read {kind:?} {name}"))? {
                Some(found) => found,
                None => create().await?,
            },
        };
        if !self.owns(object, &found.metadata) {
            return Ok(false);
        }
        let stored = found.data.get("data").and_then(Value::as_object).cloned().unwrap_or_default();
        let is_owned = found.owner_references().iter().any(|owner| owner.uid == object.uid);
        if stored != data || !is_owned {
            data.extend(Vec::from_iter(
                stored.into_iter().filter(|it| !data.contains_key(&it.0)).map(|it| (it.0, Value::Null)),
            ));
            metadata
                .as_object_mut()
                .map(|fields| fields.insert("resourceVersion".into(), json!(found.resource_version())));
            let (params, patch) =
                (PatchParams { field_manager, ..PatchParams::default() }, json!({"metadata": metadata, "data": data}));
            found = api.patch(name, &params, &Patch::Merge(patch)).await.doing(|| format!("write {kind:?} {name}"))?;
        }
        if let Some(cached) = self.state.shared.cache.lock().objects.get_mut(self.key) {
            cached.versions(kind).verified = found.resource_version();
        }
        Ok(true)
    }
}

fn resource(kind: SourceKind) -> ApiResource {
    match kind {
        SourceKind::Secret => ApiResource::erase::<Secret>(&()),
        SourceKind::ConfigMap => ApiResource::erase::<ConfigMap>(&()),
    }
}
