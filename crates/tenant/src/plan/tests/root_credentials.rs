use serde_json::json;
use tenantry_api::names;

use super::world::{World, pool, stops};
use crate::{kinds::Kind, observed::RootName, pods, problem::Reason, render::manifest::secret};

const DEFAULTS: &str = "export MINIO_ROOT_USER=minioadmin\nexport MINIO_ROOT_PASSWORD=minioadmin";

fn declared(file: &str) -> World {
    let spec = json!({"requestAutoCert": false, "configuration": {"name": "env"}, "pools": [pool("a", 4, 1)]});
    let mut world = World::empty(json!({"metadata": {"name": "acme", "namespace": "ns", "uid": "1"}, "spec": spec}));
    world.give_secret("env", &[("config.env", file)]);
    world
}

#[test]
fn the_built_in_credentials_need_an_opt_in_unless_they_were_taken_over() {
    let mut world = declared(DEFAULTS);
    assert!(world.settle().0.contains(&Reason::InvalidRootCredentials) && world.seen.pods.is_empty());
    world.spec()["allowDefaultRootCredentials"] = true.into();
    assert_eq!(world.settle().0, [Reason::DefaultRootCredentials]);

    let mut world = World::inherited_with(json!({}), DEFAULTS);
    let (reasons, log) = world.settle();
    assert_eq!((reasons, stops(&log)), (vec![Reason::SidecarsRemain, Reason::DefaultRootCredentials], vec![]));

    let mut world = World::inherited(json!({}));
    world.settle();
    world.give_secret("acme-env", &[("config.env", DEFAULTS)]);
    assert!(world.settle().0.contains(&Reason::InvalidRootCredentials));
}

#[test]
fn creds_secret_replaces_a_generated_root_only_once_that_is_approved() {
    let mut world = World::settled(json!({}));
    world.give_secret("old", &[("accesskey", "admin"), ("secretkey", "long enough")]);
    world.spec()["credsSecret"] = json!({"name": "old"});
    world.seen.servers.root_name = RootName::Free;
    assert!(world.plan().pending_restart.unwrap().warning.unwrap().contains("Secret acme-root stop working"));
    world.approve();
    world.carry_out(world.plan());
    assert_eq!(world.settle().0, [Reason::FieldDeprecated]);

    world.spec()["credsSecret"] = json!(null);
    world.spec()["rootCredentials"] = json!({"name": "old", "userKey": "accesskey", "passwordKey": "secretkey"});
    assert_eq!(world.settle(), (vec![], vec![]));
}

#[test]
fn a_new_name_waits_for_approval_if_it_ends_roots_keys() {
    let mut world = World::settled(json!({}));
    world.give_secret("acme-root", &[("MINIO_ROOT_USER", "other"), ("MINIO_ROOT_PASSWORD", "long enough")]);
    world.seen.servers.root_name = RootName::EndsKeys(2);
    assert!(world.plan().pending_restart.unwrap().warning.unwrap().contains("(2) stop working"));
    assert!(world.plan().problems.iter().any(|it| it.message.starts_with("a restart that stops all servers together")));
}

#[test]
fn a_value_that_the_first_release_misread_is_corrected_only_once_that_is_approved() {
    for (name, misread) in [("MINIO_ROOT_PASSWORD", "\u{feff}long-enough"), ("MINIO_SITE_NAME", " \"x\""), ("B", " y")]
    {
        let mut world =
            declared("MINIO_ROOT_USER=admin\nMINIO_ROOT_PASSWORD=long-enough\nMINIO_SITE_NAME= \"x\"\nB= y");
        assert_eq!(world.settle().0, []);
        let copy = pods::annotation(&world.seen.pods[0], names::ENVIRONMENT).to_owned();
        let mut variables = world.seen.children.secret(&copy).unwrap();
        variables.insert(name.into(), misread.into());
        let stored = world.seen.children.ours.iter_mut().find(|it| (it.kind, it.name()) == (Kind::SECRET, &copy));
        stored.unwrap().body["data"] = json!(secret("", "", &variables).data);

        let (reasons, log) = world.settle();
        assert_eq!((reasons, stops(&log)), (vec![Reason::RestartPending], vec![]), "{name}");
        assert!(world.plan().pending_restart.unwrap().warning.unwrap().contains(name));
        world.approve();
        assert_eq!(stops(&world.settle().1), ["4 pods"]);
    }
}

#[test]
fn a_line_that_sets_nothing_is_named_by_its_number() {
    let mut world = declared("set -a\nMINIO_ROOT_USER = admin\nMINIO_ROOT_PASSWORD=long-enough\nhunter2");
    assert_eq!(world.settle().0, [Reason::SettingIgnored]);
    let message = world.plan().problems.remove(0).message;
    assert!(message.contains("line 1, line 4") && !message.contains("hunter2"), "{message}");
}
