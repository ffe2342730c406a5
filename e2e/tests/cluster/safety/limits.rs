//! A Tenant that asks for too much is refused, and the operator goes on.

use tenantry_e2e::{Story, Value, json, manifests::spec};

#[test]
fn what_would_exhaust_the_operator_is_refused_on_that_tenant() {
    let story = Story::begin();
    let big = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "big"}, "data": {"v": "x".repeat(1_000_000)}});
    story.try_kubectl(&["create", "--filename", "-"], big.to_string().as_bytes()).unwrap();
    let variable = |n| json!({"name": format!("V{n}"), "valueFrom": {"configMapKeyRef": {"name": "big", "key": "v"}}});
    story.declare(spec(1, 1, json!({"env": (1..=400).map(variable).collect::<Value>()})));
    story.says("Stalled", "InvalidEnvironment", "spec.env V2");

    let wide = story.named("wide");
    wide.declare(spec(4096, 1024, json!({"serviceName": "wide"})));
    wide.says("Stalled", "InvalidSpec", "4096 servers");
    assert_eq!(story.names("StatefulSet"), [""; 0]);
}
