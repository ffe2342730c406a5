//! Whom the NetworkPolicies admit.

use k8s_openapi::api::networking::v1::{NetworkPolicy, NetworkPolicyPeer, NetworkPolicySpec};
use kube::core::{Selector, SelectorExt};
use serde_json::{Value, from_value, json};
use tenantry_api::StringMap;

use super::world::World;
use crate::kinds::Kind;

/// Whether a pod with one label may reach a server's port, by the rules that Kubernetes documents. A namespace whose
/// name starts with `team` has label `storage`.
fn admits(world: &World, namespace: &str, (key, value): (&str, &str), port: i32) -> bool {
    let policy = world.seen.children.get(Kind::of::<NetworkPolicy>(), "acme-servers").unwrap();
    let spec: NetworkPolicySpec = from_value(policy.body["spec"].clone()).unwrap();
    let mut of_namespace = StringMap::from([("kubernetes.io/metadata.name".into(), namespace.into())]);
    of_namespace.extend(namespace.starts_with("team").then(|| ("storage".into(), "yes".into())));
    let of_pod = StringMap::from([(key.into(), value.into())]);
    let selects = |peer: &NetworkPolicyPeer| {
        let matches = |selector: &_, labels| Selector::try_from(Clone::clone(selector)).unwrap().matches(labels);
        peer.namespace_selector.as_ref().map_or(namespace == "ns", |it| matches(it, &of_namespace))
            && peer.pod_selector.as_ref().is_none_or(|it| matches(it, &of_pod))
    };
    spec.ingress.unwrap().iter().any(|rule| {
        rule.ports.as_ref().is_none_or(|all| all.iter().any(|it| json!(it.port) == port))
            && rule.from.as_ref().is_none_or(|all| all.is_empty() || all.iter().any(selects))
    })
}

#[test]
fn only_those_who_need_the_servers_are_admitted() {
    let (name, any) = ("app.kubernetes.io/name", ("app", "any"));
    let self_service = json!({"namespaceSelector": {"matchLabels": {"storage": "yes"}}});
    let mut world =
        World::settled(json!({"networkPolicy": {}, "selfService": self_service, "monitoring": {"annotations": true}}));
    assert!(
        !admits(&world, "ns", any, 9000) && !admits(&world, "team-a", any, 9000) && !admits(&world, "web", any, 9090)
    );

    world.seen.claim_namespaces = Some(["team-a".into(), "expelled".into()].into());
    world.spec()["networkPolicy"]["clients"] =
        json!([{"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "web"}}}]);
    assert_eq!(world.settle().1, ["update NetworkPolicy acme-servers"]);
    for (namespace, label, port, expected) in [
        ("ns", ("v1.min.io/tenant", "acme"), 9000, true),
        ("ns", (tenantry_api::backup::JOB_FOR, "acme"), 9000, true),
        ("other", ("v1.min.io/tenant", "acme"), 9000, false),
        ("tenantry-system", (name, "tenantry"), 9000, true),
        ("other", (name, "tenantry"), 9000, false),
        ("monitoring", (name, "prometheus"), 9000, true),
        ("other", (name, "prometheus"), 9000, false),
        ("team-a", any, 9000, true),
        ("team-a", any, 9090, false),
        ("team-b", any, 9000, false),
        ("expelled", any, 9000, false),
        ("web", any, 9090, true),
    ] {
        assert_eq!(admits(&world, namespace, label, port), expected, "{namespace} {label:?} {port}");
    }

    // An operator that has just started does not know the claims yet.
    world.seen.claim_namespaces = None;
    assert_eq!(world.settle().1, [""; 0]);
    world.spec()["networkPolicy"] = Value::Null;
    world.settle();
    assert_eq!(world.seen.children.of_kind(Kind::of::<NetworkPolicy>()).count(), 0);
}
