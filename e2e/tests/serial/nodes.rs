//! Draining nodes.

use tenantry_e2e::{Cluster, Story, json, manifests::spec};

/// Uncordons its node when the test ends, however it ends.
struct Node(String);

impl Drop for Node {
    fn drop(&mut self) {
        drop(Cluster::get().kubectl(&["uncordon", &self.0], b""));
    }
}

#[test]
fn draining_a_second_node_waits_while_quorum_is_at_risk() {
    let story = Story::begin().named("drained");
    story.declare(spec(4, 1, json!({})));
    story.ready();
    let root = story.root();
    let load = root.start_load();
    let node = |index: usize| Node(story.pods()[index]["spec"]["nodeName"].as_str().unwrap().into());
    let selector = "--pod-selector=v1.min.io/tenant=drained";
    let drain = |node: &Node, timeout: &str| {
        story.try_kubectl(&["drain", &node.0, "--delete-emptydir-data", selector, "--timeout", timeout], b"")
    };
    let (first, second) = (node(0), node(1));

    // Its volume is on that node, so the evicted server cannot start elsewhere.
    drain(&first, "120s").unwrap();
    assert!(drain(&second, "6s").unwrap_err().contains("violate the pod's disruption budget"));
    story.says("Degraded", "DrivesOffline", "has no node");
    assert!(story.is("Ready"));

    drop(first);
    drain(&second, "240s").unwrap();
    drop(second);
    story.ready();
    assert_eq!(load.finish().failures, "");

    story.edit(|spec| spec["disruptionBudget"] = json!({"enabled": false}));
    story.ready();
    assert_eq!(story.names("PodDisruptionBudget"), [""; 0]);
}
