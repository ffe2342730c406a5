//! What applying a manifest makes of the stored object.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tenantry_api::{Tenant, non_empty};
use tenantry_tenant::preview::Finding;

const LAST_APPLIED: &str = "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration";

/// Merges as `kubectl apply` does, so a field that the manifest never had stays. If another tool wrote the Tenant, such
/// as Helm or Flux, the manifest is taken for the whole spec.
pub fn applied(stored: &Value, written: &Value) -> Value {
    let last = stored.pointer(LAST_APPLIED).and_then(|text| serde_json::from_str(text.as_str()?).ok());
    let mut last: Value =
        last.unwrap_or_else(|| json!({"spec": stored.get("spec"), "scheduler": stored.get("scheduler")}));
    // The Tenant's name, namespace and UID stay, whatever either manifest says.
    let editable = |object: &Value| {
        let field = |pointer| object.pointer(pointer).cloned();
        let metadata = json!({"annotations": field("/metadata/annotations").unwrap_or(json!({}))});
        json!({"metadata": metadata, "spec": field("/spec"), "scheduler": field("/scheduler")})
    };
    last = editable(&last);
    merge(stored, &last, &editable(written))
}

fn merge(stored: &Value, last: &Value, written: &Value) -> Value {
    let (Some(stored), Some(written)) = (stored.as_object(), written.as_object()) else { return written.clone() };
    let mut merged = stored.clone();
    merged.retain(|key, _| last.get(key).is_none_or(Value::is_null));
    for (key, value) in written.iter().filter(|(_, value)| !value.is_null()) {
        merged
            .insert(key.clone(), merge(stored.get(key).unwrap_or_default(), last.get(key).unwrap_or_default(), value));
    }
    merged.into()
}

/// Returns only the paths that change, as a value could be a credential.
pub fn changed_fields(old: &Value, new: &Value) -> Vec<String> {
    let mut paths = Vec::new();
    for field in ["scheduler", "spec"] {
        compare(field, old.get(field).unwrap_or_default(), new.get(field).unwrap_or_default(), &mut paths);
    }
    paths
}

fn compare(path: &str, old: &Value, new: &Value, paths: &mut Vec<String>) {
    match (old, new) {
        _ if old == new => {}
        (Value::Object(old), Value::Object(new)) => {
            for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                let (old, new) = (old.get(key).unwrap_or_default(), new.get(key).unwrap_or_default());
                compare(&format!("{path}.{key}"), old, new, paths);
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                compare(&format!("{path}[{index}]"), old, new, paths);
            }
        }
        _ => paths.push(path.into()),
    }
}

/// The edits that the CRD's rules refuse.
pub fn refusals(old: &Tenant, new: &Tenant) -> Vec<Finding> {
    let is_unchanged = |old: &Option<String>, new: &Option<String>| old.is_none() || new.is_none() || old == new;
    let mut fixed = vec![
        ("spec.mountPath".to_owned(), old.spec.mount_path() == new.spec.mount_path()),
        ("spec.subPath".to_owned(), non_empty(&old.spec.sub_path) == non_empty(&new.spec.sub_path)),
        (
            "spec.headlessServiceName".to_owned(),
            is_unchanged(&old.spec.headless_service_name, &new.spec.headless_service_name),
        ),
    ];
    for (index, new) in new.spec.pools.iter().enumerate() {
        let Some(old) = old.spec.pools.iter().find(|old| old.name == new.name) else { continue };
        let fields = [
            ("servers", old.servers == new.servers),
            ("volumesPerServer", old.volumes_per_server == new.volumes_per_server),
            ("volumeClaimTemplate.metadata.name", old.volume_claim_template.name() == new.volume_claim_template.name()),
            ("selectorLabels", old.selector_labels == new.selector_labels),
            (
                "existingClaims",
                old.existing_claims.is_empty()
                    || new.existing_claims.is_empty()
                    || old.existing_claims == new.existing_claims,
            ),
            ("statefulSetName", is_unchanged(&old.stateful_set_name, &new.stateful_set_name)),
        ];
        fixed.extend(fields.map(|(field, is_same)| (format!("spec.pools[{index}].{field}"), is_same)));
    }
    let refusal = |(path, _)| Finding {
        reason: "Immutable".into(),
        message: format!(
            "{path} cannot change, so the API server refuses this Tenant; restore it, and add a pool to grow"
        ),
    };
    fixed.into_iter().filter(|(_, is_same)| !is_same).map(refusal).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_set_by_hand_outlasts_kubectl_apply_and_a_dropped_one_does_not() {
        let last = json!({"spec": {"image": "1", "logging": {"json": true, "quiet": true}}}).to_string();
        let metadata = json!({"uid": "u", "annotations": {"kubectl.kubernetes.io/last-applied-configuration": last}});
        let spec = json!({"image": "1", "hibernate": true, "logging": {"json": true, "quiet": true}});
        let written = json!({"metadata": {"uid": "other"}, "spec": {"logging": {"json": false}}});

        let stored = json!({"metadata": metadata, "spec": spec});
        let after = applied(&stored, &written);
        assert_eq!(after, json!({"metadata": metadata, "spec": {"hibernate": true, "logging": {"json": false}}}));
        assert_eq!(changed_fields(&stored, &after), ["spec.image", "spec.logging.json", "spec.logging.quiet"]);
        assert_eq!(applied(&json!({"metadata": {}, "spec": spec}), &written)["spec"], written["spec"]);
    }

    #[test]
    fn pools_are_known_by_name() {
        let tenant = |pools| serde_json::from_value::<Tenant>(json!({"spec": {"pools": pools}})).unwrap();
        let old = tenant(json!([{"name": "a", "servers": 4}]));
        let refused = refusals(&old, &tenant(json!([{"name": "b", "servers": 2}, {"name": "a", "servers": 8}])));
        assert!(matches!(&refused[..], [only] if only.message.starts_with("spec.pools[1].servers ")), "{refused:?}");
    }
}
