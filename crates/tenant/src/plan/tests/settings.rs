//! New settings are tried first, held back if they fail, and taken back if the servers do.

use std::time::Duration;

use serde_json::{Value, from_value, json};
use tenantry_api::{StringMap, names};

use super::world::{World, stops};
use crate::{
    environment::targets,
    kinds::Kind,
    observed::{TargetStates, Trial},
    pods,
    problem::Reason,
};

fn redis() -> Value {
    json!([{"name": "cache", "redis": {"address": "redis:6379", "key": "events"}}])
}

fn provider(name: &str) -> Value {
    json!({"name": name, "configURL": "https://sso", "clientID": name, "rolePolicies": ["readonly"]})
}

fn nothing_answers(_: &StringMap) -> Trial {
    Trial::Serving { targets: TargetStates::default(), errors: Vec::new() }
}

fn everything_answers(environment: &StringMap) -> Trial {
    let targets = TargetStates(targets::of(environment).into_iter().map(|id| (id, Ok(()))).collect());
    Trial::Serving { targets, errors: Vec::new() }
}

fn skip(world: &mut World) {
    let offer = format!("{}=", names::SKIP_PREFLIGHT);
    let id = world.plan().problems.iter().find_map(|it| Some(it.message.split_once(&offer)?.1.to_owned()));
    world.annotate(names::SKIP_PREFLIGHT, id.unwrap());
}

/// Makes passes until the servers have restarted, and has the new ones exit.
fn crash_after_restart(world: &mut World) {
    while stops(&world.log).is_empty() {
        let plan = world.plan();
        assert!(plan.writes(world.seen.record.as_ref()), "{:?}", plan.problems);
        world.carry_out(plan);
        world.react();
    }
    let exited = json!({"terminated": {"exitCode": 1, "message": "FATAL no"}});
    let container = json!({"name": names::CONTAINER, "restartCount": 1, "state": exited});
    world.seen.pods.iter_mut().for_each(|pod| pod.status = from_value(json!({"containerStatuses": [container]})).ok());
    world.log.clear();
    world.react();
}

#[test]
fn a_target_that_is_down_stops_no_server_and_comes_into_force_once_it_answers() {
    let mut world = World::settled(json!({}));
    world.trial = nothing_answers;
    world.spec()["notificationTargets"] = redis();
    let (reasons, log) = world.settle();
    assert_eq!((reasons, stops(&log)), (vec![Reason::PreflightFailed], vec![]));
    assert!(world.seen.preflights.is_empty() && world.environment()["MINIO_NOTIFY_REDIS_KEY_cache"].is_null());

    world.trial = everything_answers;
    assert_eq!(world.settle(), (vec![Reason::PreflightFailed], vec![]));
    world.seen.now += Duration::from_secs(20);
    let (reasons, log) = world.settle();
    assert_eq!((reasons, stops(&log)), (vec![], vec!["4 pods"]));
    assert_eq!(json!(world.plan().targets)[0]["arn"], "arn:minio:sqs::cache:redis");
    assert_eq!(world.seen.record.as_ref().map(|it| (it.preflights.len(), it.previous.is_some())), Some((0, false)));
}

#[test]
fn a_person_can_overrule_the_try() {
    let mut world = World::settled(json!({}));
    world.trial = nothing_answers;
    world.spec()["notificationTargets"] = redis();
    world.settle();
    skip(&mut world);
    assert_eq!(stops(&world.settle().1), ["4 pods"]);
}

#[test]
fn the_pod_that_tries_settings_has_nothing_of_the_real_servers() {
    let volumes = json!([{"name": "queue", "persistentVolumeClaim": {"claimName": "queue"}}]);
    let mut world = World::settled(json!({
        "poolsMetadata": {"labels": {"app": "minio"}}, "sideCars": {"containers": [{"name": "mirror", "image": "mc"}]},
        "additionalVolumes": volumes, "additionalVolumeMounts": [{"name": "queue", "mountPath": "/queue"}],
    }));
    world.spec()["env"] =
        json!([{"name": "MINIO_ETCD_ENDPOINTS", "value": "e"}, {"name": "MINIO_SITE_NAME", "value": "s"}]);
    world.try_settings();
    let pod = &world.seen.preflights[0];
    assert_eq!((pods::claims(pod).count(), pod.spec.as_ref().unwrap().containers.len()), (0, 1));
    assert_eq!(Vec::from_iter(pod.metadata.labels.as_ref().unwrap().keys()), [names::MANAGED_BY, names::PREFLIGHT]);
    let tried = world.seen.children.secret(pods::annotation(pod, names::ENVIRONMENT)).unwrap();
    assert!(tried.contains_key("MINIO_SITE_NAME") && !tried.contains_key("MINIO_ETCD_ENDPOINTS"));
    assert_ne!(tried[names::ROOT_PASSWORD], world.seen.environment().unwrap()[names::ROOT_PASSWORD]);
}

#[test]
fn access_is_taken_away_while_another_setting_is_held_back() {
    let mut world = World::settled(json!({"identity": {"openID": [provider("a"), provider("b")]}}));
    let user = world.seen.environment().unwrap()[names::ROOT_USER].clone();
    world.trial = nothing_answers;
    world.spec()["notificationTargets"] = redis();
    world.spec()["identity"]["openID"] = json!([provider("a")]);
    world.spec()["maintenanceWindows"] = json!([{"start": "12:00", "duration": "1h"}]);
    world.give_secret("acme-root", &[(names::ROOT_USER, &user), (names::ROOT_PASSWORD, "new-password")]);
    let (reasons, log) = world.settle();
    assert_eq!((reasons, stops(&log)), (vec![Reason::PreflightFailed], vec!["4 pods"]));
    let in_force = world.seen.environment().unwrap();
    assert_eq!(Vec::from_iter(targets::of(&in_force).into_iter().map(|id| id.name)), ["a"]);
    assert_eq!(in_force[names::ROOT_PASSWORD], "new-password");
}

#[test]
fn servers_that_crash_return_to_the_last_settings_that_worked_wherever_the_operator_stops() {
    for writes in 0..12 {
        let mut world = World::settled(json!({"env": [{"name": "MINIO_SITE_NAME", "value": "old"}]}));
        let before = world.outcome();
        world.spec()["env"][0]["value"] = "new".into();
        crash_after_restart(&mut world);
        world.spec()["restartPolicy"] = "Manual".into();
        world.writes_left = writes;
        world.settle();
        world.writes_left = usize::MAX;
        assert_eq!((world.settle().0, world.outcome()), (vec![Reason::SettingsRolledBack], before));

        world.seen.now += Duration::from_hours(24);
        assert_eq!(world.settle(), (vec![Reason::SettingsRolledBack], vec![]));
        world.spec()["env"][0]["value"] = "old".into();
        let (reasons, log) = world.settle();
        assert_eq!((reasons, stops(&log)), (vec![], vec![]));
    }
}

#[test]
fn settings_that_were_forced_and_crash_again_are_taken_back_again() {
    let mut world = World::settled(json!({}));
    world.spec()["env"] = json!([{"name": "MINIO_SITE_NAME", "value": "new"}]);
    for _ in 0..2 {
        crash_after_restart(&mut world);
        assert_eq!(world.settle().0, [Reason::SettingsRolledBack]);
        skip(&mut world);
    }
}

#[test]
fn a_new_image_is_never_taken_back() {
    let mut world = World::settled(json!({}));
    (world.spec()["image"], world.spec()["notificationTargets"]) = ("minio:2".into(), redis());
    crash_after_restart(&mut world);
    let (reasons, log) = world.settle();
    assert!(reasons.contains(&Reason::ServerCrashed) && stops(&log).is_empty(), "{reasons:?} {log:?}");
}

#[test]
fn an_audit_target_is_set_repaired_and_removed_with_no_restart() {
    let calls = |(reasons, log): (Vec<Reason>, Vec<String>)| {
        assert_eq!((reasons, stops(&log)), (vec![], vec![]));
        Vec::from_iter(log.into_iter().filter(|it| it.contains("audit_")))
    };
    let mut world = World::settled(json!({}));
    world.spec()["audit"] = json!({"webhook": {"endpoint": "https://log"}});
    assert_eq!(calls(world.settle()), ["set audit_webhook:tenantry"]);

    world.seen.servers.targets = TargetStates::default();
    assert_eq!(world.settle(), (vec![], vec![]));
    world.seen.now += Duration::from_secs(15);
    assert_eq!(world.settle(), (vec![Reason::TargetOffline], vec![]));
    world.seen.now += Duration::from_secs(300);
    assert_eq!(calls(world.settle()), ["set audit_webhook:tenantry"]);

    world.spec()["audit"] = Value::Null;
    assert_eq!(calls(world.settle()), ["remove audit_webhook:tenantry"]);
    assert!(world.plan().targets.is_empty());
}

#[test]
fn a_variable_that_clashes_with_a_field_changes_nothing() {
    for (name, field, value) in [
        ("MINIO_NOTIFY_REDIS_KEY_cache", "notificationTargets", redis()),
        ("MINIO_AUDIT_WEBHOOK_ENDPOINT_tenantry", "audit", json!({"webhook": {"endpoint": "https://log"}})),
        ("MINIO_KMS_SECRET_KEY", "kms", json!({"builtIn": {}})),
    ] {
        let mut world = World::settled(json!({}));
        (world.spec()["env"], world.spec()[field]) = (json!([{"name": name, "value": "x"}]), value);
        assert_eq!(world.settle(), (vec![Reason::InvalidEnvironment], vec![]), "{name}");
        assert!(world.plan().problems[0].message.contains(&format!("{name} clashes with spec.{field}")));
    }
}

#[test]
fn the_built_in_key_outlives_its_secret_and_the_tenant() {
    let mut world = World::settled(json!({"kms": {"builtIn": {}}}));
    let before = world.environment();
    assert_eq!(before["MINIO_KMS_AUTO_ENCRYPTION"], "on");
    world.delete(Kind::SECRET, "acme-encryption-key");
    assert_eq!(world.settle(), (vec![], vec!["create Secret acme-encryption-key".into()]));
    world.delete_tenant();
    assert_eq!((world.settle().0, world.environment()), (vec![], before));

    world.give_secret("mine", &[("key", &format!("{}=\n", "A".repeat(43))), ("short", "c2hvcnQ=")]);
    for (key, reason) in [("short", Reason::InvalidEnvironment), ("key", Reason::RestartPending)] {
        world.spec()["kms"]["builtIn"]["keySecret"] = json!({"name": "mine", "key": key});
        assert_eq!(world.settle().0, [reason]);
    }
    world.spec()["kms"]["builtIn"] = json!({});
    world.delete_tenant();
    world.delete(Kind::SECRET, "acme-encryption-key");
    assert_eq!(world.settle().0, [Reason::KeptSecretsMissing]);
}
