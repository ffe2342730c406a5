use std::time::Duration;

use serde_json::{Value, json};
use tenantry_minio::DrainState;

use super::world::{BUDGET, World, pool, stops};
use crate::problem::Reason;

const A: &str = "http://acme-a-{0...3}.acme-hl.ns.svc.cluster.local/export";
const B: &str = "http://acme-b-{0...3}.acme-hl.ns.svc.cluster.local/export{0...1}";

fn two_pools() -> World {
    World::settled(json!({"pools": [pool("a", 4, 1), pool("b", 4, 2)]}))
}

fn both() -> Value {
    format!("{A} {B}").into()
}

#[test]
fn reordering_changes_nothing() {
    let mut world = two_pools();
    world.spec()["pools"].as_array_mut().unwrap().reverse();
    assert_eq!(world.settle(), (vec![], vec![]));
}

#[test]
fn a_pool_leaves_only_on_minios_word_and_parity_stays() {
    let mut world = two_pools();
    world.spec()["pools"][0]["decommission"] = true.into();
    assert_eq!(world.settle(), (vec![Reason::Decommissioning], vec!["record".into(), format!("start draining {A}")]));

    world.set_drain(A, DrainState::Failed);
    assert_eq!(world.settle(), (vec![Reason::DecommissionFailed], vec![]));

    world.set_drain(A, DrainState::Complete);
    let (reasons, log) = world.settle();
    assert_eq!((reasons, stops(&log)), (vec![Reason::PoolRemovable], vec!["4 pods"]));
    assert!(log.iter().all(|write| !write.contains("draining") && !write.contains("PersistentVolumeClaim")), "{log:?}");
    assert_eq!(world.environment(), json!({"MINIO_ARGS": B, "MINIO_STORAGE_CLASS_STANDARD": "EC:2"}));

    // Its drives still carry its old identity.
    world.spec()["pools"][0]["decommission"] = false.into();
    assert_eq!(world.settle(), (vec![Reason::PoolDrained], vec![]));
}

#[test]
fn a_drain_that_an_upload_may_have_outlasted_is_repeated_before_the_pool_leaves() {
    for (state, is_listed) in [(DrainState::Complete, true), (DrainState::Failed, true), (DrainState::Complete, false)]
    {
        let mut world = two_pools();
        if is_listed {
            world.spec()["pools"][0]["decommission"] = true.into();
            world.settle();
        } else {
            world.spec()["pools"] = json!([pool("b", 4, 2)]);
        }
        world.set_drain(A, state);
        world.seen.servers.drains_to_repeat.insert(A.into(), Duration::from_secs(40));
        let (reasons, log) = world.settle();
        assert_eq!(reasons, [Reason::Decommissioning]);
        assert!(log.iter().all(|write| write == "record"), "{log:?}");
        assert_eq!(world.plan().revisit_at.unwrap().duration_since(world.seen.now).as_secs(), 40);

        world.seen.servers.drains_to_repeat.insert(A.into(), Duration::ZERO);
        let (reasons, log) = world.settle();
        assert_eq!((reasons, log.last()), (vec![Reason::Decommissioning], Some(&format!("start draining {A}"))));
        assert_eq!(world.environment()["MINIO_ARGS"], both());

        world.set_drain(A, DrainState::Complete);
        world.settle();
        assert_eq!(world.environment()["MINIO_ARGS"], B);
    }
}

#[test]
fn no_drain_is_repeated_for_a_pool_that_is_to_stay() {
    let mut world = two_pools();
    world.set_drain(A, DrainState::Failed);
    world.seen.servers.drains_to_repeat.insert(A.into(), Duration::ZERO);
    assert_eq!(world.settle(), (vec![Reason::PoolSuspended], vec![]));
    world.spec()["pools"] = json!([pool("b", 4, 2)]);
    assert_eq!(world.settle(), (vec![Reason::PoolMissing], vec![]));
}

#[test]
fn a_drain_waits_until_the_servers_have_found_each_other() {
    let mut world = two_pools();
    world.spec()["pools"][0]["decommission"] = true.into();
    world.seen.healthy_for = Some(Duration::from_secs(1));
    let plan = world.plan();
    assert_eq!((plan.steps, plan.problems[0].reason), (vec![], Reason::Decommissioning));
    assert_eq!(plan.revisit_at.unwrap().duration_since(world.seen.now).as_secs(), 15);
}

#[test]
fn a_drain_that_moves_nothing_names_the_pod_to_restart() {
    let mut world = two_pools();
    world.spec()["pools"][0]["decommission"] = true.into();
    world.settle();
    world.seen.servers.drain_idle_for = Duration::from_mins(4);
    assert_eq!(world.plan().problems[0].reason, Reason::Decommissioning);
    world.seen.servers.drain_idle_for = Duration::from_mins(5);
    let plan = world.plan();
    assert_eq!((plan.steps, plan.replacements, plan.problems[0].reason), (vec![], vec![], Reason::DecommissionFailed));
    assert!(plan.problems[0].message.contains("delete pod acme-a-0,"), "{}", plan.problems[0].message);
}

#[test]
fn only_the_operators_own_drain_is_cancelled() {
    let mut world = two_pools();
    world.set_drain(B, DrainState::Draining);
    assert_eq!(world.settle(), (vec![], vec![]));
}

#[test]
fn an_undrained_pool_serves_whatever_is_lost() {
    let mut world = two_pools();
    world.spec()["pools"] = json!([pool("a", 4, 1)]);
    assert_eq!(world.settle(), (vec![Reason::PoolMissing], vec![]));
    world.delete_tenant();
    assert_eq!((world.settle().0, &world.environment()["MINIO_ARGS"]), (vec![Reason::PoolMissing], &both()));

    // With the record gone too, the StatefulSets and then the claims still tell of the pool.
    world.seen.record = None;
    assert_eq!(world.settle(), (vec![Reason::PoolMissing], vec![]));
    world.delete_tenant();
    assert_eq!(world.settle(), (vec![Reason::UnknownVolumes], vec![]));
}

#[test]
fn a_record_from_an_older_backup_stops_no_pool() {
    let mut world = World::settled(json!({}));
    let backup = world.seen.record.clone();
    world.spec()["pools"] = json!([pool("a", 4, 1), pool("b", 4, 2)]);
    world.settle();
    world.seen.record = backup;
    let (reasons, log) = world.settle();
    assert_eq!((reasons, stops(&log), &world.environment()["MINIO_ARGS"]), (vec![], vec![], &both()));
}

#[test]
fn a_tenant_applied_again_with_another_shape_keeps_the_one_that_holds_the_data() {
    for (field, value) in [("pools", json!([pool("a", 8, 1)])), ("subPath", json!("elsewhere"))] {
        let mut world = World::settled(json!({}));
        world.delete_tenant();
        world.spec()[field] = value;
        assert_eq!((world.settle().0, &world.environment()["MINIO_ARGS"]), (vec![Reason::PoolChanged], &json!(A)));
    }
}

#[test]
fn a_renamed_pool_does_not_join_so_that_reverting_undoes_the_slip() {
    let mut world = World::settled(json!({}));
    world.spec()["pools"][0]["name"] = "b".into();
    assert_eq!(world.settle(), (vec![Reason::PoolMissing], vec![]));
    world.spec()["pools"][0]["name"] = "a".into();
    assert_eq!(world.settle(), (vec![], vec![]));
}

#[test]
fn a_drain_that_is_set_back_says_that_the_pool_takes_no_objects() {
    for (state, reason) in [(DrainState::Complete, Reason::PoolDrained), (DrainState::Draining, Reason::PoolSuspended)]
    {
        let mut world = two_pools();
        world.spec()["restartPolicy"] = "Manual".into();
        world.spec()["pools"][0]["decommission"] = true.into();
        world.settle();
        world.set_drain(A, state);
        world.spec()["pools"][0]["decommission"] = false.into();
        assert_eq!((world.settle().0, &world.environment()["MINIO_ARGS"]), (vec![reason], &both()));
    }
}

#[test]
fn the_tenant_is_read_again_before_what_cannot_be_undone_and_before_nothing_else() {
    let confirmed = |change: &dyn Fn(&mut World)| {
        let mut world = two_pools();
        change(&mut world);
        let plan = world.plan();
        let steps = plan.steps.iter().filter(|step| step.action.is_irreversible());
        (plan.commits(world.seen.record.as_ref()), steps.count())
    };
    assert_eq!(confirmed(&|world| world.spec()["priorityClassName"] = "high".into()), (false, 0));
    let tried = |world: &mut World| {
        world.spec()["env"] = json!([{"name": "MINIO_SITE_NAME", "value": "1"}]);
        world.try_settings();
    };
    assert_eq!(confirmed(&tried), (true, 0));
    assert_eq!(confirmed(&|world| world.spec()["pools"][0]["decommission"] = true.into()), (false, 1));
    assert_eq!(
        confirmed(&|world| world.spec()["volumeDeletionPolicy"] = "Delete".into()),
        (false, 13),
        "12 claims and root's Secret"
    );
    let forget = |world: &mut World| {
        world.delete_tenant();
        world.seen.claims.clear();
        world.accept();
    };
    assert_eq!(confirmed(&forget), (true, 0));
}

#[test]
fn a_pool_that_cannot_run_holds_up_no_other_change() {
    let mut world = World::settled(json!({}));
    world.is_stuck = crate::pods::is_joining;
    world.spec()["pools"] = json!([pool("a", 4, 1), pool("b", 4, 2)]);
    world.spec()["env"] = json!([{"name": "MINIO_SITE_NAME", "value": "1"}]);
    assert_eq!(world.settle().0, [Reason::ImagePullFailed]);
    assert_eq!(world.environment(), json!({"MINIO_ARGS": A, "MINIO_SITE_NAME": "1"}));
}

#[test]
fn a_budget_allows_what_parity_does() {
    let world = World::settled(json!({"pools": [pool("a", 4, 1), pool("b", 2, 2), pool("c", 8, 1)]}));
    let budgets = world.seen.children.of_kind(BUDGET);
    let budgets: Vec<_> = budgets.map(|budget| (budget.name(), budget.number("/spec/maxUnavailable"))).collect();
    assert_eq!(budgets, [("acme-a", 1), ("acme-c", 2)]);
}

#[test]
fn volumes_are_released_even_by_a_spec_that_is_refused() {
    let mut world = World::settled(json!({}));
    world.spec()["volumeDeletionPolicy"] = "Delete".into();
    assert_eq!(world.settle().1.len(), 5, "four claims and root's Secret get an owner");

    world.spec()["volumeDeletionPolicy"] = "Retain".into();
    world.spec()["mountPath"] = "relative".into();
    let plan = world.plan();
    assert_eq!((plan.steps.len(), plan.problems[0].reason), (5, Reason::InvalidSpec));
}
