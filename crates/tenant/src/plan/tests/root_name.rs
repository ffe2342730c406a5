use serde_json::json;

use super::world::World;
use crate::{observed::RootName, problem::Reason};

fn name_root(world: &mut World, name: &str, password: &str) {
    world.give_secret("acme-root", &[("MINIO_ROOT_USER", name), ("MINIO_ROOT_PASSWORD", password)]);
}

#[test]
fn root_takes_no_name_that_is_someone_elses() {
    for holder in [RootName::InMinio, RootName::Declared("user".into())] {
        let mut world = World::settled(json!({}));
        name_root(&mut world, "operations", "long enough");
        world.seen.servers.root_name = holder;
        assert_eq!(world.settle(), (vec![Reason::InvalidRootCredentials], vec![]));
        assert!(!world.plan().problems[0].message.contains("operations"));
        world.seen.servers.root_name = RootName::Free;
        assert!(world.plan().commits(world.seen.record.as_ref()));
    }
}

#[test]
fn a_name_that_cannot_be_checked_needs_approval_and_a_password_does_not() {
    let mut world = World::settled(json!({}));
    world.delete_tenant();
    name_root(&mut world, "operations", "long enough");
    assert!(world.settle().0.contains(&Reason::RestartPending) && world.seen.pods.is_empty());
    world.approve();
    assert_eq!(world.settle().0, []);

    world.delete_tenant();
    name_root(&mut world, "operations", "another password");
    assert_eq!(world.settle().0, []);
}
