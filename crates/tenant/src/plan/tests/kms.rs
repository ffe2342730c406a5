use serde_json::{Value, json};

use super::world::{BUDGET, World, stops};
use crate::{plan::Action, problem::Reason};

const KEY: &str = "MINIO_KMS_SECRET_KEY";

fn key(value: &str) -> Value {
    json!([{"name": KEY, "value": value}])
}

fn encrypted() -> World {
    World::settled(json!({"env": key("main:old")}))
}

fn with_key_file() -> World {
    let mut world = World::settled(json!({}));
    world.give_secret("old", &[("key", "main:old")]);
    world.spec()["env"] = json!([{"name": "MINIO_KMS_SECRET_KEY_FILE", "value": "/kms/key"}]);
    world.spec()["additionalVolumes"] = json!([{"name": "kms", "secret": {"secretName": "old"}}]);
    world.spec()["additionalVolumeMounts"] = json!([{"name": "kms", "mountPath": "/kms"}]);
    assert_eq!(world.settle().0, []);
    world
}

fn warning(world: &World) -> String {
    world.plan().pending_restart.unwrap().warning.unwrap()
}

/// What each Secret that keeps a KMS has under `key`, oldest first.
fn kept<'a>(world: &'a World, key: &str) -> Vec<&'a str> {
    let secrets = world.seen.kept.iter().filter_map(|it| world.seen.sources.secret(it.name.as_ref()?));
    secrets.filter(|it| it.text("version") == Some("1")).filter_map(|it| it.text(key)).collect()
}

#[test]
fn a_first_kms_needs_no_approval_and_its_key_is_kept_before_the_record_names_it() {
    let mut world = World::settled(json!({}));
    world.spec()["env"] = key("main:old");
    world.try_settings();
    assert!(
        world
            .plan()
            .prerequisites
            .iter()
            .any(|step| matches!(step.action, Action::CreateKeptSecret { role: "kms", .. }))
    );
    assert_eq!((world.settle().0, kept(&world, KEY)), (vec![], vec!["main:old"]));

    let automatic = json!({"name": "MINIO_KMS_AUTO_ENCRYPTION", "value": "on"});
    world.spec()["env"].as_array_mut().unwrap().push(automatic);
    assert_eq!((world.settle().0, kept(&world, KEY)), (vec![], vec!["main:old"]));
}

#[test]
fn a_change_or_removal_waits_for_approval_and_the_old_key_stays() {
    for (env, cost) in
        [(key("main:new"), "changes in MINIO_KMS_SECRET_KEY,"), (key(""), "removed"), (json!([]), "removed")]
    {
        let mut world = encrypted();
        world.spec()["env"] = env;
        assert_eq!(world.settle_after_try(), (vec![Reason::RestartPending], vec![]));
        let warning = warning(&world);
        assert!(
            warning.contains(cost) && warning.contains("Secret acme-kms-") && !warning.contains("main:"),
            "{warning}"
        );
        world.approve();
        let (reasons, log) = world.settle();
        assert_eq!((reasons, stops(&log), kept(&world, KEY)[0]), (vec![], vec!["4 pods"], "main:old"));
    }
}

#[test]
fn neither_a_request_for_a_restart_nor_an_approval_of_another_key_counts() {
    let mut world = encrypted();
    world.spec()["env"] = key("main:new");
    world.try_settings();
    world.approve();
    world.spec()["env"] = key("main:typo");
    world.annotate(tenantry_api::names::RESTART, "now");
    let (reasons, log) = world.settle();
    assert!(reasons.contains(&Reason::RestartPending) && stops(&log).is_empty(), "{log:?}");
}

#[test]
fn a_change_is_held_while_the_tenant_hibernates() {
    let mut world = encrypted();
    world.spec()["hibernate"] = true.into();
    world.settle();
    world.seen.pods.clear();
    world.react();
    world.spec()["env"] = key("main:new");
    assert_eq!(world.settle().0, [Reason::RestartPending]);
    world.spec()["hibernate"] = false.into();
    assert_eq!((world.settle().0, &world.environment()[KEY]), (vec![Reason::RestartPending], &json!("main:old")));
}

#[test]
fn a_tenant_applied_again_starts_only_with_the_key_that_it_had() {
    let mut world = encrypted();
    world.delete_tenant();
    world.spec()["env"] = key("main:new");
    assert!(world.settle().0.contains(&Reason::RestartPending) && world.seen.pods.is_empty());
    world.spec()["env"] = json!([key("main:old")[0], {"name": "MINIO_SITE_NAME", "value": "1"}]);
    assert_eq!(world.settle().0, []);
}

#[test]
fn under_a_version_1_record_the_key_is_kept_with_no_restart_and_a_lost_environment_is_doubted() {
    let mut world = encrypted();
    let forget = |world: &mut World| world.seen.record.as_mut().unwrap().kms = None;
    forget(&mut world);
    world.seen.kept.clear();
    let (reasons, log) = world.settle();
    assert_eq!((reasons, log.len(), kept(&world, KEY)), (vec![], 2, vec!["main:old"]));

    forget(&mut world);
    world.delete_tenant();
    world.spec()["env"] = json!([]);
    assert!(warning(&world).contains("is lost"));
}

#[test]
fn another_key_in_the_file_reaches_no_template_until_it_is_approved() {
    for secret in ["old", "new"] {
        let mut world = with_key_file();
        world.give_secret(secret, &[("key", "main:new")]);
        world.spec()["additionalVolumes"][0]["secret"]["secretName"] = secret.into();
        world.spec()["priorityClassName"] = "high".into();
        let (reasons, log) = world.settle();
        assert!(reasons.contains(&Reason::RestartPending) && log.is_empty(), "{reasons:?} {log:?}");
        assert!(world.seen.children.get(BUDGET, "acme-a").is_some());
        world.approve();
        let (reasons, log) = world.settle();
        assert_eq!((reasons, stops(&log)), (vec![], vec!["4 pods"]));
        assert_eq!(kept(&world, "key-file"), ["main:old", "main:new"]);
    }
}

#[test]
fn the_same_key_may_move_to_another_secret() {
    let mut world = with_key_file();
    world.give_secret("new", &[("key", "main:old\n")]);
    world.spec()["additionalVolumes"][0]["secret"]["secretName"] = "new".into();
    assert_eq!(world.settle().0, []);
}
