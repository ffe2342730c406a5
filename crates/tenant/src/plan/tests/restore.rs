use serde_json::{from_value, json};
use tenantry_api::names;

use super::world::{World, pool, stops};
use crate::{pods, problem::Reason, record::Record};

fn with_own_ca() -> World {
    World::settled(json!({"requestAutoCert": true, "certConfig": {"issuer": "Internal"}}))
}

/// A Tenant that gained pool b, and its record from before that.
fn grown() -> (World, Option<Record>) {
    let mut world = World::settled(json!({}));
    let backup = world.seen.record.clone();
    world.spec()["pools"] = json!([pool("a", 4, 1), pool("b", 4, 2)]);
    assert_eq!(world.settle().0, []);
    (world, backup)
}

#[test]
fn an_old_record_hides_no_pool() {
    let mut draining = pool("b", 4, 2);
    draining["decommission"] = true.into();
    for (pools, is_version_1) in [(json!([pool("a", 4, 1)]), true), (json!([pool("a", 4, 1), draining]), false)] {
        let (mut world, backup) = grown();
        world.delete_tenant();
        world.seen.record = backup;
        world.seen.record.as_mut().unwrap().left_out.take_if(|_| is_version_1);
        world.spec()["pools"] = pools;
        assert_eq!(world.settle(), (vec![Reason::UnknownVolumes], vec![]));
        world.spec()["pools"] = json!([pool("a", 4, 1), pool("b", 4, 2)]);
        world.spec()["restartPolicy"] = "Manual".into();
        let (reasons, log) = world.settle();
        assert_eq!((reasons, stops(&log), world.seen.pods.len()), (vec![], vec![], 8), "none starts without pool b");
    }
}

#[test]
fn claims_that_are_restored_under_running_servers_are_reported_until_accepted() {
    let mut world = World::settled(json!({}));
    world.seen.claims = grown().0.seen.claims.clone();
    assert_eq!(world.settle(), (vec![Reason::UnknownVolumes], vec![]));
    world.accept();
    assert_eq!(world.settle().0, []);
}

#[test]
fn the_claims_of_a_pool_that_never_joined_raise_no_alarm() {
    let mut world = World::settled(json!({}));
    world.is_stuck = pods::is_joining;
    world.spec()["pools"] = json!([pool("a", 4, 1), pool("b", 4, 2)]);
    world.settle();
    world.spec()["pools"] = json!([pool("a", 4, 1)]);
    assert_eq!((world.settle().0, world.seen.claims.len()), (vec![], 12));

    // A record of version 1 does not know of them, and the running servers do without.
    world.seen.record.as_mut().unwrap().left_out = None;
    assert_eq!(world.settle().0, []);
    world.delete_tenant();
    assert_eq!(world.settle().0, []);
}

#[test]
fn an_old_record_deletes_no_claim_of_a_pool_that_is_wanted_again() {
    let (mut world, backup) = grown();
    world.delete_tenant();
    world.seen.record = backup;
    world.seen.record.as_mut().unwrap().drained.insert("b".into());
    assert_eq!(world.settle().0, [Reason::PoolDrained]);
    world.spec()["volumeDeletionPolicy"] = "Delete".into();
    assert!(world.plan().steps.iter().all(|step| !format!("{:?}", step.action).starts_with("delete")));
}

#[test]
fn used_volumes_wait_for_their_secrets_in_any_order() {
    let mut world = with_own_ca();
    world.delete_tenant();
    let (record, secrets) = (world.seen.record.take(), std::mem::take(&mut world.seen.sources.secrets));
    assert_eq!(world.settle(), (vec![Reason::KeptSecretsMissing], vec![]));
    world.seen.record = record;
    for (name, secret) in secrets {
        assert_eq!(world.settle(), (vec![Reason::KeptSecretsMissing], vec![]));
        assert!(world.plan().problems[0].message.contains(&name));
        world.seen.sources.secrets.insert(name, secret);
    }
    assert_eq!(world.settle().0, []);
}

#[test]
fn lost_secrets_are_made_anew_once_that_is_accepted() {
    for keeps_record in [true, false] {
        let mut world = with_own_ca();
        world.delete_tenant();
        world.seen.sources.secrets.clear();
        world.seen.record.take_if(|_| !keeps_record);
        world.accept();
        assert_eq!(world.settle().0, []);
    }
}

#[test]
fn a_secret_that_the_tenant_never_had_is_not_waited_for() {
    let mut world = World::settled(json!({}));
    world.delete_tenant();
    *world.spec() = with_own_ca().spec().take();
    assert_eq!(world.settle().0, []);
}

#[test]
fn a_claim_made_in_advance_is_used_unless_it_comes_from_a_snapshot() {
    let snapshot = json!({"dataSource": {"kind": "VolumeSnapshot", "name": "monday"}});
    for (spec, expected) in [(json!({}), vec![]), (snapshot, vec![Reason::KeptSecretsMissing])] {
        let mut world = World::empty(World::settled(json!({})).tenant);
        let claim = json!({"metadata": {"name": "0-acme-a-0"}, "spec": spec, "status": {"phase": "Bound"}});
        world.seen.claims.push(from_value(claim).unwrap());
        assert_eq!(world.settle().0, expected);
    }
}

#[test]
fn a_record_whose_volumes_are_gone_says_so_and_binds_nobody_once_that_is_accepted() {
    let (mut world, _) = grown();
    world.delete_tenant();
    world.seen.claims.clear();
    world.spec()["pools"] = json!([pool("c", 1, 4)]);
    assert_eq!(world.settle(), (vec![Reason::DeploymentGone], vec![]));
    world.accept();
    world.deployment = "second";
    assert_eq!((world.settle().0, &world.environment()["MINIO_ARGS"]), (vec![], &json!("/export{0...3}")));

    // That acceptance does not cover the next loss.
    world.delete_tenant();
    world.seen.claims.clear();
    assert_eq!(world.settle().0, [Reason::DeploymentGone]);
    world.annotate(names::ACCEPT_VOLUMES, "always");
    assert_eq!(world.settle().0, []);
}

#[test]
fn one_pool_that_was_not_restored_gets_no_empty_claims() {
    let (mut world, _) = grown();
    world.delete_tenant();
    world.seen.claims.retain(|claim| claim.metadata.name.as_ref().unwrap().contains("-acme-a-"));
    assert_eq!(world.settle(), (vec![Reason::DeploymentGone], vec![]));
    assert!(world.plan().problems[0].message.contains("pool b are gone"));
}

#[test]
fn servers_on_other_volumes_are_reported_until_that_is_accepted() {
    let mut world = World::settled(json!({}));
    world.deployment = "second";
    world.react();
    assert_eq!(world.settle(), (vec![Reason::DeploymentGone], vec![]));
    world.accept();
    assert_eq!(world.settle().0, []);
    assert_eq!(world.seen.record.clone().unwrap().deployment_id.unwrap(), "second");
}
