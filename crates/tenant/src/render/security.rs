//! Security contexts: what the user wrote, with defaults that take nothing from it.

use k8s_openapi::api::core::v1::{PodSecurityContext, SecurityContext};
use serde_json::{Map, Value, json};
use tenantry_api::{Pool, TenantSpec};

use super::{merged, trimmed};
use crate::record::{Ids, Settings};

const ID: i64 = 1000;
/// The fields of a security context that decide whose the files on a drive are.
const ID_FIELDS: [&str; 5] = ["runAsUser", "runAsGroup", "runAsNonRoot", "fsGroup", "fsGroupChangePolicy"];

/// Where the IDs come from that the user left out.
#[derive(Clone, Copy)]
pub enum Defaults<'a> {
    /// As with MinIO's operator: only a context that is not written at all has any.
    OfMissingContexts,
    /// Each one is 1000. Release 0.1.0 made pools so, and their files belong to those IDs.
    OfEveryField,
    /// From the pods that MinIO's operator made.
    Inherited(&'a Ids),
}

pub struct Contexts {
    pub pod: Value,
    pub container: Value,
}

/// `securityContext: {}` leaves the IDs to the cluster, as OpenShift needs.
pub fn sets_no_ids(pool: &Pool) -> bool {
    pool.security_context.as_ref().is_some_and(|context| *context == PodSecurityContext::default())
}

/// Those of a pool's servers.
pub fn of_servers(spec: &TenantSpec, pool: &Pool, settings: &Settings) -> Contexts {
    let inherited = settings.inherited.as_ref().and_then(|it| it.ids.get(&pool.name));
    let defaults = match inherited.filter(|ids| ids.chosen == chosen_ids(pool)) {
        Some(ids) => Defaults::Inherited(ids),
        None if settings.completes_ids(&pool.name) => Defaults::OfEveryField,
        None => Defaults::OfMissingContexts,
    };
    let mut others = spec.init_containers.iter().chain(spec.side_cars.iter().flat_map(|it| &it.containers));
    let has_root_container = others.any(|it| it.security_context.as_ref().is_some_and(|it| it.run_as_user == Some(0)));
    contexts(pool, defaults, has_root_container)
}

/// `has_root_container` says that another container of the pod asks to be root.
pub fn contexts(pool: &Pool, defaults: Defaults<'_>, has_root_container: bool) -> Contexts {
    let given = pool.container_security_context.clone().unwrap_or_default();
    let (pod, container) = (json!(pool.security_context), json!(given));
    let (pod, container) = match defaults {
        Defaults::Inherited(ids) => (with_ids(pod, &ids.pod), with_ids(container, &ids.container)),
        _ if sets_no_ids(pool) => (pod, container),
        Defaults::OfMissingContexts if pool.security_context.is_some() => {
            let (for_pod, for_container) = beside_written_ids(pool, has_root_container);
            (merged([for_pod, pod]), merged([for_container, container]))
        }
        _ => (merged([every_id(pool), pod]), container),
    };

    let field = |name: &str| container.get(name).or(pod.get(name));
    let may_be_root = match field("runAsUser") {
        Some(user) => user == 0,
        None if field("runAsNonRoot").is_some_and(|it| it == true) => false,
        // Such a pool's files are all its own, so not even root needs a capability to reach them.
        None => !sets_no_ids(pool) || matches!(defaults, Defaults::Inherited(_)),
    };
    if may_be_root || escalates(&given) {
        return Contexts { pod, container };
    }
    let confined =
        json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}, "readOnlyRootFilesystem": true});
    Contexts {
        pod: merged([json!({"seccompProfile": {"type": "RuntimeDefault"}}), pod]),
        container: merged([confined, container]),
    }
}

fn user(pool: &Pool) -> Option<i64> {
    let of_container = pool.container_security_context.as_ref().and_then(|context| context.run_as_user);
    of_container.or(pool.security_context.as_ref().and_then(|context| context.run_as_user))
}

fn every_id(pool: &Pool) -> Value {
    json!({
        "runAsUser": ID,
        "runAsGroup": ID,
        "fsGroup": ID,
        "fsGroupChangePolicy": "OnRootMismatch",
        "runAsNonRoot": user(pool) != Some(0),
    })
}

/// For the pod, and for the server's container. The pod's reach the user's own containers too.
fn beside_written_ids(pool: &Pool, has_root_container: bool) -> (Value, Value) {
    let written = pool.security_context.clone().unwrap_or_default();
    let is_root = user(pool) == Some(0);
    let all_are_non_root = written.run_as_user.is_some_and(|user| user != 0) && !is_root && !has_root_container;
    let pod = json!({"fsGroupChangePolicy": "OnRootMismatch", "runAsNonRoot": all_are_non_root.then_some(true)});

    let gets_ids = pool.container_security_context.is_none() && !is_root;
    let is_non_root = gets_ids || user(pool).is_some_and(|user| user != 0);
    let container = json!({
        "runAsUser": (gets_ids && written.run_as_user.is_none()).then_some(ID),
        "runAsGroup": (gets_ids && written.run_as_group.is_none()).then_some(ID),
        "runAsNonRoot": (is_non_root && !all_are_non_root && written.run_as_non_root.is_none()).then_some(true),
    });
    (trimmed(pod), trimmed(container))
}

/// Kubernetes refuses to forbid escalation beside `privileged` or `CAP_SYS_ADMIN`.
fn escalates(context: &SecurityContext) -> bool {
    let mut added = context.capabilities.iter().flat_map(|it| it.add.iter().flatten());
    context.privileged == Some(true)
        || context.allow_privilege_escalation == Some(true)
        || added.any(|capability| capability.ends_with("SYS_ADMIN"))
}

pub fn ids_in(context: Option<&Value>) -> Map<String, Value> {
    ID_FIELDS.iter().filter_map(|&field| Some((field.into(), context?.get(field)?.clone()))).collect()
}

/// Changes when the user changes a pool's IDs.
pub fn chosen_ids(pool: &Pool) -> String {
    let contexts = [json!(pool.security_context), json!(pool.container_security_context)];
    tenantry_runtime::digest(&(contexts.map(|context| ids_in(Some(&context))), sets_no_ids(pool)))
}

/// `context` with exactly `ids`.
fn with_ids(context: Value, ids: &Map<String, Value>) -> Value {
    let mut fields = context.as_object().cloned().unwrap_or_default();
    fields.retain(|field, _| !ID_FIELDS.contains(&field.as_str()));
    fields.extend(ids.clone());
    fields.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn made(pod: Value, container: Value, defaults: Defaults<'_>, has_root_container: bool) -> [Value; 2] {
        let pool = json!({"securityContext": pod, "containerSecurityContext": container});
        let Contexts { pod, container } =
            contexts(&serde_json::from_value(pool).unwrap(), defaults, has_root_container);
        [pod, container]
    }

    fn new(pod: Value, container: Value) -> [Value; 2] {
        made(pod, container, Defaults::OfMissingContexts, false)
    }

    fn ids(contexts: [Value; 2]) -> Value {
        json!(contexts.map(|it| ids_in(Some(&it)).into_iter().filter(|(_, id)| id.is_number()).collect::<Value>()))
    }

    #[test]
    fn only_a_context_that_is_not_written_gets_ids() {
        let (partial, none) = (|| json!({"runAsNonRoot": true}), || Value::Null);
        let all = json!({"runAsUser": ID, "runAsGroup": ID, "fsGroup": ID});
        assert_eq!(ids(new(none(), partial())), json!([all, {}]));
        assert_eq!(ids(new(partial(), none())), json!([{}, {"runAsUser": ID, "runAsGroup": ID}]));
        assert_eq!(ids(new(json!({"runAsUser": 7}), none())), json!([{"runAsUser": 7}, {"runAsGroup": ID}]));
        assert_eq!(ids(new(partial(), partial())), json!([{}, {}]));
        assert_eq!(ids(new(json!({}), none())), json!([{}, {}]));
        assert_eq!(ids(made(partial(), partial(), Defaults::OfEveryField, false)), json!([all, {}]));
    }

    #[test]
    fn a_server_that_may_be_root_or_asks_for_privileges_is_not_confined() {
        for (pod, container) in [
            (json!({"runAsUser": 0, "runAsGroup": 0, "runAsNonRoot": false}), Value::Null),
            (json!({"runAsUser": 7}), json!({"runAsUser": 0})),
            (json!({"fsGroup": 7}), json!({})),
            (json!({"runAsUser": 7, "runAsNonRoot": true}), json!({"privileged": true})),
            (json!({"runAsUser": 7, "runAsNonRoot": true}), json!({"capabilities": {"add": ["CAP_SYS_ADMIN"]}})),
        ] {
            let expected =
                [merged([pod.clone(), json!({"fsGroupChangePolicy": "OnRootMismatch"})]), merged([container.clone()])];
            assert_eq!(new(pod, container), expected);
        }
        let found = Ids::default();
        assert_eq!(made(json!({}), json!({}), Defaults::Inherited(&found), false), [json!({}), json!({})]);
        let [pod, container] = made(json!({"runAsUser": 0}), Value::Null, Defaults::OfEveryField, false);
        assert_eq!((&pod["fsGroup"], container), (&json!(ID), json!({})));
    }

    #[test]
    fn any_other_server_meets_the_restricted_standard_and_leaves_root_to_other_containers() {
        for has_root_container in [false, true] {
            let [pod, container] =
                made(json!({"runAsUser": 7}), json!({}), Defaults::OfMissingContexts, has_root_container);
            assert_eq!(
                [&pod, &container].map(|it| it["runAsNonRoot"] == true),
                [!has_root_container, has_root_container]
            );
            assert_eq!(container["capabilities"], json!({"drop": ["ALL"]}));
            assert_eq!(pod["seccompProfile"]["type"], "RuntimeDefault");
        }
    }
}
