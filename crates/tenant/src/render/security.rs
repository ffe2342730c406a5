//! Security contexts: what the user set, completed to the restricted Pod Security Standard.

use k8s_openapi::api::core::v1::PodSecurityContext;
use serde_json::{Map, Value, json};
use tenantry_api::Pool;

use super::{merged, trimmed};

const ID: i64 = 1000;
/// The fields of a security context that decide whose the files on a drive are.
const ID_FIELDS: [&str; 5] = ["runAsUser", "runAsGroup", "runAsNonRoot", "fsGroup", "fsGroupChangePolicy"];

/// `securityContext: {}` leaves the IDs to the cluster, as OpenShift needs.
pub fn sets_no_ids(pool: &Pool) -> bool {
    pool.security_context.as_ref().is_some_and(|context| *context == PodSecurityContext::default())
}

pub fn pod(pool: &Pool) -> Value {
    let container_user = pool.container_security_context.as_ref().and_then(|context| context.run_as_user);
    let user = container_user.or(pool.security_context.as_ref().and_then(|context| context.run_as_user));
    let ids = json!({
        "runAsUser": ID,
        "runAsGroup": ID,
        "fsGroup": ID,
        "fsGroupChangePolicy": "OnRootMismatch",
        "runAsNonRoot": user != Some(0),
    });
    let always = json!({"seccompProfile": {"type": "RuntimeDefault"}});
    merged([always, if sets_no_ids(pool) { Value::Null } else { ids }, json!(pool.security_context)])
}

pub fn container(pool: &Pool) -> Value {
    let given = pool.container_security_context.clone().unwrap_or_default();
    // Kubernetes refuses a privileged container that forbids escalation.
    let escalation = (given.privileged != Some(true)).then_some(false);
    let defaults = json!({"allowPrivilegeEscalation": escalation, "capabilities": {"drop": ["ALL"]}, "readOnlyRootFilesystem": true});
    merged([trimmed(defaults), json!(given)])
}

pub fn ids_in(context: Option<&Value>) -> Map<String, Value> {
    ID_FIELDS.iter().filter_map(|&field| Some((field.into(), context?.get(field)?.clone()))).collect()
}

/// Changes when the user changes a pool's IDs.
pub fn chosen_ids(pool: &Pool) -> String {
    let contexts = [json!(pool.security_context), json!(pool.container_security_context)];
    tenantry_runtime::digest(&(contexts.map(|context| ids_in(Some(&context))), sets_no_ids(pool)))
}

/// `context` with exactly `ids`, if there are any to keep to.
pub fn with_ids(mut context: Value, ids: Option<&Map<String, Value>>) -> Value {
    if let (Some(fields), Some(ids)) = (context.as_object_mut(), ids) {
        fields.retain(|field, _| !ID_FIELDS.contains(&field.as_str()));
        fields.extend(ids.clone());
    }
    context
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pool(fields: Value) -> Pool {
        serde_json::from_value(fields).unwrap()
    }

    #[test]
    fn an_empty_context_sets_no_ids_and_a_partial_one_is_completed() {
        assert_eq!(pod(&pool(json!({"securityContext": {}}))), json!({"seccompProfile": {"type": "RuntimeDefault"}}));
        let partial = pod(&pool(json!({"securityContext": {"runAsUser": 7}})));
        assert_eq!(
            [&partial["runAsUser"], &partial["fsGroup"], &partial["runAsNonRoot"]],
            [&json!(7), &json!(ID), &json!(true)]
        );
    }

    #[test]
    fn defaults_never_contradict_the_user() {
        let root = pool(json!({"containerSecurityContext": {"runAsUser": 0, "privileged": true}}));
        assert_eq!(pod(&root)["runAsNonRoot"], false);
        assert_eq!(container(&root).get("allowPrivilegeEscalation"), None);
    }
}
