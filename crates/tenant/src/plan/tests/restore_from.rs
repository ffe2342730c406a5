use serde_json::{Value, json};
use tenantry_api::names::Names;
use tenantry_runtime::{RestoreRecord, RestoreStep};

use super::world::{World, pool};
use crate::{plan::Action, problem::Reason};

const NAMES: Names<'_> = Names { tenant: "acme", namespace: "ns" };

fn restore_from() -> Value {
    json!({"target": {"endpoint": "https://s3", "bucket": "b", "credentialsSecret": {}}, "encryptionSecret": {}})
}

fn reach(world: &mut World, step: RestoreStep) {
    let data = [RestoreRecord { step, ..Default::default() }.encode(NAMES).unwrap()].into();
    world.apply(Action::CreateKeptSecret { name: RestoreRecord::secret(NAMES), role: "record", data });
}

#[test]
fn the_servers_wait_for_the_secrets_and_readiness_for_the_data() {
    let spec = json!({"requestAutoCert": false, "pools": [pool("a", 4, 1)], "restoreFrom": restore_from()});
    let mut world = World::empty(json!({"metadata": {"name": "acme", "namespace": "ns"}, "spec": spec}));
    let (reasons, writes) = world.settle();
    assert_eq!((reasons, writes.len(), world.seen.kept.len()), (vec![Reason::Restoring], 1, 1));

    reach(&mut world, RestoreStep::Data);
    assert_eq!((world.settle().0, world.seen.pods.len()), (vec![Reason::Restoring], 4));
    reach(&mut world, RestoreStep::Done);
    assert_eq!(world.settle().0, []);
}

#[test]
fn no_restore_begins_on_a_tenant_with_data_even_if_its_records_are_lost() {
    let mut world = World::settled(json!({}));
    world.spec()["restoreFrom"] = restore_from();
    assert_eq!(world.settle(), (vec![], vec![]));
    world.delete_tenant();
    world.seen.record = None;
    assert_eq!(world.settle(), (vec![Reason::KeptSecretsMissing], vec![]));
}

#[test]
fn a_restore_that_was_abandoned_never_resumes() {
    for step in [RestoreStep::Secrets, RestoreStep::Data] {
        let mut world = World::settled(json!({}));
        reach(&mut world, step);
        assert_eq!(world.settle().0, []);
        world.spec()["restoreFrom"] = restore_from();
        assert_eq!(world.settle(), (vec![], vec![]));
    }
}
