//! Volumes grow before they fill, and no further than they may.

use std::time::Duration;

use serde_json::{Value, from_value, json};

use super::world::{World, pool};
use crate::{plan::Action, problem::Reason};

const GIB: u64 = 1 << 30;

fn resize(world: &mut World, claim: usize, request: &str, capacity: &str) {
    let claim = &mut world.seen.claims[claim];
    claim.spec = from_value(json!({"resources": {"requests": {"storage": request}}})).ok();
    claim.status = from_value(json!({"phase": "Bound", "capacity": {"storage": capacity}})).ok();
}

/// Four volumes of 10Gi.
fn growing(rule: Value) -> World {
    let mut pool = pool("a", 4, 1);
    pool["autoGrow"] = rule;
    let mut world = World::settled(json!({"pools": [pool]}));
    (0..4).for_each(|claim| resize(&mut world, claim, "10Gi", "10Gi"));
    world
}

/// The sizes that one pass asks for, and its messages, while one drive is as given and the others are empty.
fn pass(world: &mut World, used: u64, total: u64) -> (Vec<String>, String) {
    let server = |(index, used)| json!({"endpoint": format!("acme-a-{index}.hl:9000"), "drives": [{"totalspace": total * GIB, "usedspace": used * GIB}]});
    let servers = Value::from_iter([0, used, 0, 0].into_iter().enumerate().map(server));
    world.seen.servers.cluster.as_mut().unwrap().info.servers = from_value(servers).unwrap();
    let plan = world.plan();
    let size =
        |action: &Action| if let Action::AutoGrowClaim { size, .. } = action { Some(size.clone()) } else { None };
    let sizes = plan.steps.iter().filter_map(|step| size(&step.action)).collect();
    let messages = plan.problems.iter().map(|it| it.message.as_str()).collect();
    world.carry_out(plan);
    (sizes, messages)
}

#[test]
fn all_volumes_grow_by_a_step_when_one_passes_the_threshold_and_stop_at_the_limit() {
    let mut world = growing(json!({"max": "15Gi"}));
    assert_eq!(pass(&mut world, 7, 10), (vec![], String::new()));
    assert_eq!(pass(&mut world, 8, 10).0, ["13Gi"; 4]);
    // The file system has yet to follow.
    assert_eq!(pass(&mut world, 8, 10).0, [""; 0]);
    assert_eq!(pass(&mut world, 8, 13), (vec![], String::new()));
    assert_eq!(pass(&mut world, 11, 13).0, ["15Gi"; 4]);

    world.seen.now += Duration::from_hours(24 * 12);
    let (sizes, message) = pass(&mut world, 13, 15);
    assert!(
        sizes.is_empty() && message.contains("86% full, with about 4 days left, and its volumes are at"),
        "{message}"
    );
    let plan = world.plan();
    assert_eq!((plan.problems[0].reason, plan.problems[0].blocks), (Reason::VolumesFilling, false));
    assert_eq!((plan.pools[0].days_left, plan.pools[0].volume_size.as_deref()), (Some(4), Some("15Gi")));
}

#[test]
fn a_claim_that_is_behind_catches_up_and_none_is_asked_twice() {
    let mut world = growing(json!({"max": "1Ti", "step": "5Gi"}));
    resize(&mut world, 0, "15Gi", "10Gi");
    assert_eq!(pass(&mut world, 9, 10).0, ["15Gi"; 3]);
    let (sizes, message) = pass(&mut world, 9, 10);
    assert!(sizes.is_empty() && message.contains("have yet to reach 15Gi"), "{message}");
}

#[test]
fn a_volume_on_a_shared_file_system_and_a_rule_that_cannot_be_read_grow_nothing() {
    let mut world = growing(json!({"max": "1Ti"}));
    let (sizes, message) = pass(&mut world, 450, 500);
    assert!(sizes.is_empty() && message.contains("share a larger file system"), "{message}");
    world.spec()["pools"][0]["autoGrow"]["step"] = "10 GB".into();
    let (sizes, message) = pass(&mut world, 9, 10);
    assert!(sizes.is_empty() && message.contains("autoGrow.step"), "{message}");
}
