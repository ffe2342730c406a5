use serde_json::{Value, from_value, json};
use tenantry_minio::DrainState;

use super::world::{World, pool};
use crate::{json::merged, kinds::Kind, problem::Reason};

const CLAIMS: [&str; 4] = ["export-old-0", "export-old-1", "export-old-2", "export-old-3"];
const OLD: &str = "http://old-{0...3}.old-svc.ns.svc.cluster.local/export";

fn adopted() -> Value {
    merged([pool("a", 4, 1), json!({"statefulSetName": "old", "existingClaims": CLAIMS})])
}

fn world(pool: Value, claims: &[&str]) -> World {
    let spec = json!({"image": "minio:1", "requestAutoCert": false, "headlessServiceName": "old-svc", "pools": [pool]});
    let mut world = World::empty(json!({"metadata": {"name": "acme", "namespace": "ns", "uid": "1"}, "spec": spec}));
    let claim = |name| from_value(json!({"metadata": {"name": name}, "status": {"phase": "Bound"}})).unwrap();
    world.seen.claims.extend(claims.iter().map(claim));
    world
}

fn running() -> World {
    let mut world = world(adopted(), &CLAIMS);
    assert_eq!(world.settle().0, []);
    world
}

fn claims(world: &World) -> Vec<&str> {
    world.seen.claims.iter().filter_map(|claim| claim.metadata.name.as_deref()).collect()
}

#[test]
fn nothing_is_written_until_the_claims_exist_and_are_free() {
    assert_eq!(world(adopted(), &CLAIMS[1..]).settle(), (vec![Reason::ClaimsMissing], vec![]));

    let mut world = world(adopted(), &CLAIMS);
    world.seen.claims_in_use.push(("old-0".into(), CLAIMS[0].into()));
    world.seen.children.taken.insert((Kind::STATEFUL_SET, "old".into()));
    assert_eq!(world.settle(), (vec![Reason::ClaimsInUse], vec![]));
    world.spec()["rootCredentials"] = json!({"name": "root"});
    assert_eq!(world.settle(), (vec![Reason::SecretNotFound, Reason::ClaimsInUse], vec![]));

    world.seen.claims_in_use.clear();
    assert_eq!(world.settle(), (vec![Reason::NameTaken], vec![]));
}

#[test]
fn the_servers_keep_their_names_and_claims_whenever_the_operator_stops() {
    for writes in 1.. {
        let mut world = world(adopted(), &CLAIMS);
        world.writes_left = writes;
        world.settle();
        let has_finished = world.writes_left > 0;
        world.writes_left = usize::MAX;
        assert_eq!(world.settle().0, []);
        assert_eq!((claims(&world), world.environment()), (CLAIMS.into(), json!({"MINIO_ARGS": OLD})));
        assert_eq!(world.seen.children.get(Kind::STATEFUL_SET, "old").unwrap().body["spec"]["serviceName"], "old-svc");
        assert!(world.seen.children.get(Kind::SERVICE, "old-svc").is_some());
        if has_finished {
            break;
        }
    }
}

#[test]
fn a_lone_server_mounts_claims_of_any_name_in_their_order() {
    let mut world =
        world(merged([pool("a", 1, 2), json!({"existingClaims": ["second", "first"]})]), &["first", "second"]);
    assert_eq!((world.settle().0, claims(&world)), (vec![], vec!["first", "second"]));
    let pod = world.seen.pods[0].spec.clone().unwrap();
    let claim_at = |path: &str| {
        let mount = pod.containers[0].volume_mounts.iter().flatten().find(|it| it.mount_path == path).unwrap();
        let volume = pod.volumes.iter().flatten().find(|it| it.name == mount.name).unwrap();
        volume.persistent_volume_claim.clone().unwrap().claim_name
    };
    assert_eq!([claim_at("/export0"), claim_at("/export1")], ["second", "first"]);
}

#[test]
fn a_pod_that_comes_back_on_the_drives_is_reported_and_keeps_stopped_servers_from_starting() {
    let mut world = running();
    world.seen.claims_in_use.push(("other".into(), CLAIMS[0].into()));
    assert_eq!(world.settle(), (vec![Reason::ClaimsInUse], vec![]));
    world.spec()["hibernate"] = true.into();
    assert!(!world.settle().0.contains(&Reason::ClaimsInUse) && world.seen.pods.is_empty());
    world.spec()["hibernate"] = false.into();
    assert_eq!(world.settle(), (vec![Reason::ClaimsInUse], vec![]));
}

#[test]
fn the_record_outlasts_a_spec_that_forgets_where_the_data_is() {
    let mut world = running();
    world.delete_tenant();
    (world.spec()["pools"], world.spec()["headlessServiceName"]) = (json!([pool("a", 4, 1)]), Value::Null);
    assert_eq!(world.settle().0, [Reason::PoolChanged]);
    assert_eq!((claims(&world), world.environment()), (CLAIMS.into(), json!({"MINIO_ARGS": OLD})));

    world.delete_tenant();
    (world.seen.record, world.spec()["pools"]) = (None, json!([pool("b", 4, 1)]));
    assert_eq!(world.settle(), (vec![Reason::UnknownVolumes], vec![]));
    world.spec()["pools"] = json!([pool("a", 4, 1)]);
    assert_eq!(world.settle(), (vec![Reason::UnknownVolumes], vec![]));
}

#[test]
fn an_adopted_pool_is_drained_into_a_new_one() {
    let mut world = running();
    world.spec()["pools"] = json!([merged([adopted(), json!({"decommission": true})]), pool("b", 4, 1)]);
    assert_eq!(world.settle().0, [Reason::Decommissioning]);
    world.set_drain(OLD, DrainState::Complete);
    assert_eq!(world.settle().0, [Reason::PoolRemovable]);
    world.spec()["pools"] = json!([pool("b", 4, 1)]);
    assert_eq!(world.settle().0, []);
    assert!(world.seen.children.get(Kind::STATEFUL_SET, "old").is_none());
    assert_eq!(claims(&world)[..4], CLAIMS);
}

#[test]
fn the_drives_of_another_deployment_never_join() {
    let mut new = world(adopted(), &CLAIMS);
    new.spec()["pools"] = json!([pool("b", 4, 1), adopted()]);
    assert_eq!(new.settle(), (vec![Reason::InvalidSpec], vec![]));

    new.spec()["pools"] = json!([pool("b", 4, 1)]);
    assert_eq!(new.settle().0, []);
    new.spec()["pools"] = json!([pool("b", 4, 1), adopted()]);
    assert_eq!(new.settle(), (vec![Reason::PoolChanged], vec![]));
}
