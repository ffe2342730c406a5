//! What the API server, with its admission, would store.

use kube::api::{Patch, PatchParams, PostParams};
use serde_json::{Map, Value, json};
use tenantry_runtime::Doing;

use super::{ObjectPlan, edit};
use crate::{cluster::Cluster, exit::Failure, lookup::Kind};

/// Returns the object as it would be stored. If the API server does not say, `plan` gets the reason, and the object is
/// merged here.
pub async fn send<K: Kind>(
    cluster: &Cluster,
    stored: Option<&Value>,
    written: &Value,
    plan: &mut ObjectPlan,
) -> Result<Value, Failure> {
    let (api, kind) = (cluster.objects::<K>(Some(&plan.namespace)), K::kind(&()));
    let mut merged = stored.map_or_else(|| written.clone(), |stored| edit::applied(stored, written));
    let answer = if let Some(stored) = stored {
        let labels = written.pointer("/metadata/labels").and_then(Value::as_object).cloned().unwrap_or_default();
        let mut patch = difference(stored, &merged);
        if let Some(Value::Object(metadata)) = patch.as_object_mut().map(|it| it.entry("metadata").or_insert(json!({})))
        {
            metadata.insert("labels".into(), labels.into());
        }
        api.patch(&plan.name, &PatchParams::default().dry_run(), &Patch::Merge(patch)).await
    } else {
        // A manifest that was exported has one, and the API server takes none for a new object.
        merged.get_mut("metadata").and_then(Value::as_object_mut).map(|it| it.remove("resourceVersion"));
        let object = serde_json::from_value(merged.clone())
            .map_err(|_| Failure::Problem(format!("{kind} {} has metadata that is malformed", plan.name)))?;
        api.create(&PostParams { dry_run: true, ..PostParams::default() }, &object).await
    };
    let status = match answer {
        Err(kube::Error::Api(status)) if [400, 403, 404, 422].contains(&status.code) => status,
        other => return Ok(json!(other.doing(|| format!("try {kind} {} as a dry run", plan.name))?)),
    };
    // An admission policy answers 403 too, and only the words tell it from RBAC.
    let lacks_right =
        ["create", "patch"].iter().any(|verb| status.message.contains(&format!("cannot {verb} resource")));
    match status.code {
        403 if lacks_right => plan.warn("NotTried", "you may not write it, so the API server was not asked".into()),
        404 if status.details.as_ref().is_some_and(|it| it.kind == "namespaces") => {
            plan.warn("NotTried", format!("namespace {} does not exist yet, so create it first", plan.namespace));
        }
        404 if stored.is_none() => {
            return Err(Failure::NoAnswer(format!(
                "this cluster has no {kind} CRD; upgrade Tenantry, or check --context"
            )));
        }
        _ => plan.refuse("ApiRefused", status.message),
    }
    Ok(merged)
}

/// The JSON merge patch that makes `new` of `old`.
fn difference(old: &Value, new: &Value) -> Value {
    let (Some(old), Some(new)) = (old.as_object(), new.as_object()) else { return new.clone() };
    let mut patch: Map<_, _> =
        old.keys().filter(|key| !new.contains_key(*key)).map(|key| (key.clone(), Value::Null)).collect();
    for (key, value) in new.iter().filter(|(key, value)| old.get(*key) != Some(value)) {
        patch.insert(key.clone(), difference(old.get(key).unwrap_or_default(), value));
    }
    patch.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_has_what_changes_and_a_null_for_what_goes() {
        let old = json!({"status": {"a": 1}, "spec": {"quota": "1Gi", "tags": {"a": "1", "b": "2"}, "list": [1]}});
        let new = json!({"status": {"a": 1}, "spec": {"tags": {"b": "2", "c": "3"}, "list": [1, 2]}});
        let patch = json!({"spec": {"quota": null, "tags": {"a": null, "c": "3"}, "list": [1, 2]}});
        assert_eq!(difference(&old, &new), patch);
    }
}
