//! Restarts that can wait do so until a maintenance window opens.

use std::time::Duration;

use serde_json::{Value, json};
use tenantry_api::names;

use super::world::{World, stops};
use crate::problem::Reason;

/// The window opens in two hours.
fn closed(mut more: Value) -> World {
    more["maintenanceWindows"] = json!([{"start": "02:00", "duration": "1h"}]);
    World::settled(more)
}

fn waits(world: &mut World) -> bool {
    let (reasons, log) = world.settle();
    assert_eq!(reasons.contains(&Reason::RestartScheduled), stops(&log).is_empty(), "{reasons:?} {log:?}");
    stops(&log).is_empty()
}

#[test]
fn both_kinds_of_restart_wait_and_settings_are_tried_again_when_the_window_opens() {
    for (name, tries) in [("TZ", 0), ("MINIO_SITE_NAME", 1)] {
        let mut world = closed(json!({}));
        world.spec()["env"] = json!([{"name": name, "value": "x"}]);
        assert!(waits(&mut world));
        let (plan, opening) = (world.plan(), world.seen.now + Duration::from_hours(2));
        assert_eq!((plan.pending_restart.unwrap().waits_until, plan.revisit_at), (Some(opening.into()), Some(opening)));

        world.seen.now = opening;
        let (reasons, log) = world.settle();
        assert_eq!((reasons, log.iter().filter(|it| it.starts_with("create Pod")).count()), (vec![], tries));
        assert!(!stops(&log).is_empty());
    }
}

#[test]
fn an_approval_waits_for_the_window_and_a_second_one_does_not() {
    let mut world = closed(json!({"restartPolicy": "Manual"}));
    world.spec()["image"] = "minio:2".into();
    assert_eq!(world.settle().0, [Reason::RestartPending]);
    world.approve();
    assert!(waits(&mut world));
    world.approve();
    assert!(!waits(&mut world));
}

#[test]
fn a_request_a_repair_and_a_new_root_password_do_not_wait() {
    let mut world = closed(json!({}));
    world.annotate(names::RESTART, "now");
    assert!(!waits(&mut world));

    let user = world.seen.environment().unwrap()[names::ROOT_USER].clone();
    world.give_secret("acme-root", &[(names::ROOT_USER, &user), (names::ROOT_PASSWORD, "new-password")]);
    assert!(!waits(&mut world));

    world.spec()["priorityClassName"] = "high".into();
    assert!(waits(&mut world));
    world.seen.pods[2].status.as_mut().unwrap().conditions = None;
    assert_eq!(stops(&world.settle().1), ["Pod acme-a-2"]);
}

#[test]
fn a_new_authority_does_not_wait_if_the_certificate_would_expire_first() {
    for (lifetime, expected) in [("2160h", true), ("48h", false)] {
        let mut world =
            closed(json!({"requestAutoCert": true, "certConfig": {"issuer": "Internal", "duration": lifetime}}));
        world.spec()["requestAutoCert"] = false.into();
        let host = "*.acme-hl.ns.svc.cluster.local".into();
        let own = crate::preview::placeholder::certificate(vec![host], &mut world.seen).unwrap();
        world.seen.sources.secrets.insert("own".into(), own);
        world.spec()["externalCertSecret"] = json!([{"name": "own"}]);
        let (reasons, log) = world.settle();
        assert_eq!(stops(&log).is_empty(), expected, "{reasons:?}");
    }
}

#[test]
fn a_window_that_names_no_time_is_reported_and_restarts_nothing() {
    let mut world = closed(json!({}));
    (world.spec()["maintenanceWindows"][0]["timeZone"], world.spec()["image"]) = ("Mars".into(), "minio:2".into());
    let (reasons, log) = world.settle();
    assert_eq!((reasons, stops(&log)), (vec![Reason::InvalidSpec], vec![]));
}
