use k8s_openapi::api::core::v1::Event;
use serde_json::{from_value, json};

use super::world::World;
use crate::{plan::awaits_only_nodes, problem::Reason};

/// Every pod has been turned down by the scheduler, and every claim's last Event has this reason.
fn turned_down(claim_event: Option<&str>) -> World {
    let mut world = World::settled(json!({}));
    let long_ago = from_value(json!("2026-01-01T00:00:00Z")).unwrap();
    let refusal = json!({"type": "PodScheduled", "status": "False", "message": "0/4 nodes are available"});
    let seen = &mut world.seen;
    seen.servers = Default::default();
    for pod in &mut seen.pods {
        pod.metadata.creation_timestamp.clone_from(&long_ago);
        pod.spec.as_mut().unwrap().node_name = None;
        pod.status = from_value(json!({"phase": "Pending", "conditions": [refusal]})).unwrap();
    }
    for claim in &mut seen.claims {
        (claim.spec, claim.status) = (None, None);
        let event = |reason| json!({"metadata": {}, "involvedObject": {"uid": claim.metadata.uid}, "reason": reason});
        seen.events.extend(claim_event.map(|it| from_value::<Event>(event(it)).unwrap()));
    }
    world
}

fn rests(world: &World) -> bool {
    awaits_only_nodes(&world.seen, &world.plan())
}

#[test]
fn a_tenant_that_lacks_only_nodes_needs_no_further_look() {
    let world = turned_down(Some("WaitForFirstConsumer"));
    assert_eq!(world.plan().problems[0].reason, Reason::Unschedulable);
    assert!(rests(&world));
}

#[test]
fn a_tenant_is_looked_at_again_while_an_event_may_name_another_cause() {
    assert!(!rests(&turned_down(None)) && !rests(&turned_down(Some("ProvisioningFailed"))));
    let mut world = turned_down(Some("WaitForFirstConsumer"));
    world.seen.pods[1].spec.as_mut().unwrap().node_name = Some("node".into());
    assert!(!rests(&world));
    assert!(!rests(&World::settled(json!({}))));
}
