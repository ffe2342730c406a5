//! Security contexts. Defaults fill in what the user left out, and never override what the user wrote.

use k8s_openapi::api::core::v1::{Capabilities, PodSecurityContext, SeccompProfile, SecurityContext};
use tenantry_api::{Pool, TenantSpec};

use crate::record::{IdFields, Ids, Settings};

const ID: i64 = 1000;
/// Changing the owner of every file at each start would take hours on a full drive.
const CHANGE_POLICY: &str = "OnRootMismatch";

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
    pub pod: PodSecurityContext,
    pub container: SecurityContext,
}

/// `securityContext: {}` leaves the IDs to the cluster, as OpenShift needs.
pub fn sets_no_ids(pool: &Pool) -> bool {
    pool.security_context.as_ref().is_some_and(|context| *context == PodSecurityContext::default())
}

/// The contexts of a pool's server pods.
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
    let mut pod = pool.security_context.clone().unwrap_or_default();
    let mut container = pool.container_security_context.clone().unwrap_or_default();
    let user = container.run_as_user.or(pod.run_as_user);
    match defaults {
        Defaults::Inherited(ids) => {
            let IdFields { run_as_user, run_as_group, run_as_non_root, fs_group, fs_group_change_policy } =
                ids.pod.clone();
            pod = PodSecurityContext {
                run_as_user,
                run_as_group,
                run_as_non_root,
                fs_group,
                fs_group_change_policy,
                ..pod
            };
            let IdFields { run_as_user, run_as_group, run_as_non_root, .. } = ids.container;
            container = SecurityContext { run_as_user, run_as_group, run_as_non_root, ..container };
        }
        _ if sets_no_ids(pool) => {}
        Defaults::OfMissingContexts if pool.security_context.is_some() => {
            let gets_ids = pool.container_security_context.is_none() && user != Some(0);
            if gets_ids {
                container.run_as_user = pod.run_as_user.is_none().then_some(ID);
                container.run_as_group = pod.run_as_group.is_none().then_some(ID);
            }
            // The pod's context also reaches the user's own containers, which may need root.
            if pod.run_as_user.is_some_and(|id| id != 0) && user != Some(0) && !has_root_container {
                pod.run_as_non_root.get_or_insert(true);
            } else if pod.run_as_non_root.is_none() && (gets_ids || user.is_some_and(|id| id != 0)) {
                container.run_as_non_root.get_or_insert(true);
            }
            pod.fs_group_change_policy.get_or_insert(CHANGE_POLICY.into());
        }
        _ => {
            for id in [&mut pod.run_as_user, &mut pod.run_as_group, &mut pod.fs_group] {
                id.get_or_insert(ID);
            }
            pod.run_as_non_root.get_or_insert(user != Some(0));
            pod.fs_group_change_policy.get_or_insert(CHANGE_POLICY.into());
        }
    }

    let may_be_root = match container.run_as_user.or(pod.run_as_user) {
        Some(user) => user == 0,
        None if container.run_as_non_root.or(pod.run_as_non_root) == Some(true) => false,
        // A new pool with no IDs owns all of its files, so even root needs no capability to reach them.
        None => !sets_no_ids(pool) || matches!(defaults, Defaults::Inherited(_)),
    };
    if !may_be_root && !escalates(&container) {
        pod.seccomp_profile.get_or_insert(SeccompProfile { type_: "RuntimeDefault".into(), localhost_profile: None });
        container.allow_privilege_escalation.get_or_insert(false);
        container.capabilities.get_or_insert(Capabilities { add: None, drop: Some(vec!["ALL".into()]) });
        container.read_only_root_filesystem.get_or_insert(true);
    }
    Contexts { pod, container }
}

/// Kubernetes refuses to forbid escalation beside `privileged` or `CAP_SYS_ADMIN`.
fn escalates(context: &SecurityContext) -> bool {
    let mut added = context.capabilities.iter().flat_map(|it| it.add.iter().flatten());
    context.privileged == Some(true)
        || context.allow_privilege_escalation == Some(true)
        || added.any(|capability| capability.ends_with("SYS_ADMIN"))
}

/// A digest that changes when the user changes a pool's IDs.
pub fn chosen_ids(pool: &Pool) -> String {
    let ids = [IdFields::of(&pool.security_context), IdFields::of(&pool.container_security_context)];
    tenantry_runtime::digest(&(ids, sets_no_ids(pool)))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::json::merged;

    fn made(pod: Value, container: Value, defaults: Defaults<'_>, has_root_container: bool) -> [Value; 2] {
        let pool = json!({"securityContext": pod, "containerSecurityContext": container});
        let Contexts { pod, container } =
            contexts(&serde_json::from_value(pool).unwrap(), defaults, has_root_container);
        [json!(pod), json!(container)]
    }

    fn new(pod: Value, container: Value) -> [Value; 2] {
        made(pod, container, Defaults::OfMissingContexts, false)
    }

    fn ids(contexts: [Value; 2]) -> Value {
        json!(contexts.map(|it| IdFields { run_as_non_root: None, fs_group_change_policy: None, ..IdFields::of(&it) }))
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
