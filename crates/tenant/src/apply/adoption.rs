//! Takes objects over from the field manager of MinIO's operator.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{FieldsV1, ManagedFieldsEntry};
use kube::{
    api::{Patch, PatchParams},
    core::DeserializeGuard,
};
use serde_json::{Value, json};
use tenantry_api::Tenant;
use tenantry_runtime::{Context, Doing, Error};

use super::{failure::Failure, objects};
use crate::{kinds::Kind, plan::Target};

/// The field managers of MinIO's operator, which are named after its binary.
const MANAGERS: [&str; 2] = ["minio-operator", "operator"];

/// An apply removes only the fields that its own manager has applied, and is refused if the remaining ones contradict
/// it. So the other operator's fields first become ours, and the apply then replaces them in one step.
pub async fn adopt(context: &Context, target: &Target, object: &Value) -> Result<(), Failure> {
    let Target { kind, name, .. } = target;
    let live = kind.api(context).get_metadata(name).await.doing(|| format!("read {kind:?} {name}"))?;
    if live.metadata.resource_version != target.resource_version {
        return Err(Failure::Outdated);
    }
    let entries = transferred(live.metadata.managed_fields.unwrap_or_default(), *kind, context.field_manager());
    let transfer = json!({"op": "replace", "path": "/metadata/managedFields", "value": entries});
    let first = if entries.is_empty() { &[][..] } else { &[transfer] };
    Ok(objects::update(context, target, object, first).await.map(drop)?)
}

/// A StatefulSet is wholly the operator's. On other objects, what users and their controllers added stays theirs.
fn transferred(entries: Vec<ManagedFieldsEntry>, kind: Kind, manager: &str) -> Vec<ManagedFieldsEntry> {
    let (taken, mut left): (Vec<_>, Vec<_>) = entries.into_iter().partition(|entry| {
        let name = entry.manager.as_deref().unwrap_or_default();
        entry.subresource.as_deref() != Some("status")
            && (kind == Kind::STATEFUL_SET || name == manager || MANAGERS.contains(&name))
    });
    if let Some(first) = taken.first() {
        let mut fields = json!({});
        taken.iter().filter_map(|entry| entry.fields_v1.as_ref()).for_each(|FieldsV1(more)| unite(&mut fields, more));
        left.push(ManagedFieldsEntry {
            manager: Some(manager.into()),
            operation: Some("Apply".into()),
            subresource: None,
            fields_v1: Some(FieldsV1(fields)),
            ..first.clone()
        });
    }
    left
}

fn unite(fields: &mut Value, more: &Value) {
    if let (Value::Object(fields), Value::Object(more)) = (fields, more) {
        more.iter().for_each(|(key, more)| unite(fields.entry(key).or_insert_with(|| json!({})), more));
    }
}

/// Without this, the fields of status that we do not set would stay as MinIO's operator wrote them. Both of our
/// controllers write theirs again at once.
pub async fn clear_status(context: &Context) -> Result<(), Error> {
    let change = json!({"metadata": {"uid": context.tenant.metadata.uid}, "status": null});
    let api = context.api::<DeserializeGuard<Tenant>>();
    let cleared = api.patch_status(context.tenant.name(), &PatchParams::default(), &Patch::Merge(change)).await;
    cleared.doing(|| "clear status".into()).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_statefulset_is_taken_from_every_manager() {
        let entry = |manager: &str, field: &str, subresource: Option<&str>| {
            let fields = json!({"f:spec": {field: {}}});
            json!({"manager": manager, "operation": "Update", "fieldsV1": fields, "subresource": subresource})
        };
        let entries = json!([
            entry("minio-operator", "f:a", None),
            entry("kubectl", "f:b", None),
            entry("kube", "f:c", Some("status"))
        ]);
        let after = |kind| json!(transferred(serde_json::from_value(entries.clone()).unwrap(), kind, "us"));
        let ours = |fields: Value| json!({"manager": "us", "operation": "Apply", "fieldsV1": {"f:spec": fields}});
        assert_eq!(after(Kind::STATEFUL_SET), json!([entries[2], ours(json!({"f:a": {}, "f:b": {}}))]));
        let service = after(Kind::SERVICE);
        assert_eq!([&service[0]["manager"], &service[2]], [&json!("kubectl"), &ours(json!({"f:a": {}}))]);
    }
}
