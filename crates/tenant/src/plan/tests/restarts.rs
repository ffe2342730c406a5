use std::time::Duration;

use jiff::SignedDuration;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::{Value, json};

use super::world::{World, pool, stops};
use crate::{
    kinds::Kind,
    plan::{Heal, ends_first_boot},
    pods,
    problem::Reason,
};

const ONE_BY_ONE: [&str; 4] = ["Pod acme-a-0", "Pod acme-a-1", "Pod acme-a-2", "Pod acme-a-3"];

fn variable(name: &str) -> Value {
    json!([{"name": name, "value": "1"}])
}

#[test]
fn each_change_has_its_class() {
    let none: &[&str] = &[];
    for (field, value, expected) in [
        ("buckets", json!([{"name": "b"}]), none),
        ("services", json!({"s3": {"type": "NodePort"}}), none),
        ("restartPolicy", json!("Manual"), none),
        ("image", Value::Null, none),
        ("priorityClassName", json!(""), none),
        ("priorityClassName", json!("high"), &ONE_BY_ONE),
        ("env", variable("TZ"), &ONE_BY_ONE),
        ("poolsMetadata", json!({"labels": {"a": "b"}}), &ONE_BY_ONE),
        ("podManagementPolicy", json!("OrderedReady"), &ONE_BY_ONE),
        ("env", variable("MINIO_SITE_NAME"), &["4 pods"]),
        ("image", json!("minio:2"), &["4 pods"]),
        ("peerDomain", json!("s3.example.com"), &["4 pods"]),
    ] {
        let mut world = World::settled(json!({}));
        world.spec()[field] = value;
        let (reasons, log) = world.settle();
        assert_eq!((reasons, &*stops(&log)), (vec![], expected), "{field}");
    }
}

#[test]
fn a_newer_operator_finds_every_pod_current() {
    let mut world = World::settled(json!({"image": null}));
    // As an operator that rendered other pods, and added other variables, would have left things.
    world.options.default_image = "minio:newer".into();
    for child in world.seen.children.ours.iter_mut().filter(|child| child.kind == Kind::STATEFUL_SET) {
        child.metadata.annotations.as_mut().unwrap().insert("tenantry.dev/applied".into(), "older".into());
    }
    let seen = &mut world.seen;
    let settings = seen.record.as_mut().unwrap().settings.as_mut().unwrap();
    settings.generated.insert("MINIO_OLDER".into(), "1".into());
    let copy = seen.children.ours.iter_mut().find(|child| child.name() == settings.environment).unwrap();
    copy.body["data"]["MINIO_OLDER"] = "MQ==".into();
    let (reasons, log) = world.settle();
    assert!(
        reasons.is_empty() && stops(&log).is_empty() && log.contains(&"update StatefulSet acme-a".into()),
        "{log:?}"
    );
}

#[test]
fn a_crash_at_any_write_still_converges() {
    let change = |world: &mut World| {
        world.spec()["image"] = "minio:2".into();
        world.spec()["env"] = variable("MINIO_SITE_NAME");
        world.spec()["pools"] = json!([pool("a", 4, 1), pool("b", 2, 2)]);
        world.spec()["pools"][0]["resources"] = json!({"limits": {"cpu": "2"}});
    };
    let mut undisturbed = World::settled(json!({}));
    change(&mut undisturbed);
    let (_, writes) = undisturbed.settle();
    assert_eq!(
        stops(&writes),
        ["Pod acme-a-0", "6 pods"],
        "one pod tries its settings, and one restart serves all changes"
    );

    for count in 0..writes.len() {
        let mut world = World::settled(json!({}));
        change(&mut world);
        world.writes_left = count;
        world.settle();
        // A template may lag behind the record, and must never run ahead of it.
        let epoch = world.seen.record.as_ref().unwrap().settings.as_ref().unwrap().epoch;
        let epochs = world
            .seen
            .children
            .of_kind(Kind::STATEFUL_SET)
            .filter_map(|set| set.pod_annotation(pods::EPOCH)?.parse::<u32>().ok());
        assert!(epochs.max() <= Some(epoch));
        world.writes_left = usize::MAX;
        assert_eq!((world.settle().0, world.outcome()), (vec![], undisturbed.outcome()), "after {count} writes");
    }
}

#[test]
fn reaching_a_spec_by_way_of_another_ends_as_starting_with_it() {
    let last = json!({"image": "minio:3", "env": variable("MINIO_SITE_REGION")});
    let mut world = World::settled(json!({"env": variable("MINIO_SITE_NAME"), "logging": {"quiet": true}}));
    *world.spec() = World::settled(last.clone()).spec().take();
    assert_eq!((world.settle().0, world.outcome()), (vec![], World::settled(last).outcome()));
}

#[test]
fn an_image_that_does_not_run_stops_no_server() {
    let mut world = World::settled(json!({}));
    world.is_stuck = |pod| pod.spec.as_ref().unwrap().containers[0].image.as_deref() == Some("minio:typo");
    world.spec()["image"] = "minio:typo".into();
    let (reasons, log) = world.settle();
    assert!(
        reasons == [Reason::PreflightFailed] && log.iter().all(|write| write.starts_with("create Pod acme-preflight-")),
        "{log:?}"
    );

    // Another change is not held up meanwhile.
    world.spec()["env"] = variable("TZ");
    assert_eq!(stops(&world.settle().1), ONE_BY_ONE);
    world.spec()["image"] = "minio:1".into();
    assert!(world.settle().0.is_empty() && world.seen.preflights.is_empty());
}

#[test]
fn a_broken_pod_goes_first_and_a_bad_change_goes_no_further() {
    let mut world = World::settled(json!({}));
    world.is_stuck = |_| true;
    world.delete(Kind::POD, "acme-a-2");
    world.react();
    world.spec()["env"] = variable("TZ");
    let (reasons, log) = world.settle();
    assert_eq!(
        (reasons, stops(&log)),
        (vec![Reason::ImagePullFailed, Reason::RollingRestart, Reason::ServersStarting], vec!["Pod acme-a-2"])
    );
}

#[test]
fn a_pod_that_does_not_stop_is_named() {
    let mut world = World::settled(json!({}));
    world.seen.pods[3].metadata.deletion_timestamp = Some(world.seen.now.into());
    world.spec()["env"] = variable("MINIO_SITE_NAME");
    assert_eq!(world.settle().0, [Reason::Restarting, Reason::ServersStarting]);
    world.seen.now += Duration::from_mins(2);
    assert!(world.settle().0.contains(&Reason::PodNotStopping));
}

#[test]
fn the_tenants_scheduler_and_a_side_cars_claims_reach_the_pods() {
    let mut world = World::settled(json!({}));
    world.tenant["scheduler"] = json!({"name": "packer"});
    world.spec()["sideCars"] = json!({"volumeClaimTemplates": [{"metadata": {"name": "logs"}}]});
    let (reasons, log) = world.settle();
    assert_eq!((reasons, &*stops(&log)), (vec![], &ONE_BY_ONE[..]));
    assert!(world.seen.pods.iter().all(|pod| pod.spec.as_ref().unwrap().scheduler_name.as_deref() == Some("packer")));
    assert!(world.seen.claim("logs-acme-a-3").is_some());
}

#[test]
fn ready_waits_until_peers_can_have_found_each_others_drives() {
    let mut world = World::settled(json!({}));
    let threshold = |world: &World| {
        let set = world.seen.children.get(Kind::STATEFUL_SET, "acme-a").unwrap();
        set.number("/spec/template/spec/containers/0/readinessProbe/successThreshold")
    };
    assert_eq!(threshold(&world), 15, "a pod that starts among peers stays out of the Service until it has");
    assert_eq!(threshold(&World::settled(json!({"env": [{"name": "MINIO_DNS_CACHE_TTL", "value": "15s"}]}))), 20);

    world.delete_tenant();
    world.carry_out(world.plan());
    world.react();
    assert_eq!(threshold(&world), 1, "with no peer serving, that would only lengthen the outage");
    world.seen.healthy_for = Some(Duration::from_secs(10));
    let plan = world.plan();
    assert_eq!(plan.problems[0].reason, Reason::ServersStarting);
    assert_eq!(plan.revisit_at.unwrap().duration_since(world.seen.now).as_secs(), 6);
}

#[test]
fn no_pod_is_replaced_while_a_drive_heals_or_has_only_just_returned() {
    let mut world = World::settled(json!({}));
    world.spec()["env"] = variable("TZ");
    world.carry_out(world.plan());
    world.react();
    assert_eq!(world.plan().replacements.len(), 1);
    world.seen.healthy_for = Some(Duration::from_secs(1));
    assert_eq!(world.plan().replacements, []);
    world.react();
    let server =
        serde_json::from_value(json!({"endpoint": "acme-a-0.acme-hl:9000", "drives": [{"healing": true}]})).unwrap();
    world.seen.servers.cluster.as_mut().unwrap().info.servers.push(server);
    assert_eq!(world.plan().replacements, []);
    let healing = world.seen.pods.iter_mut().find(|pod| pods::name(pod) == "acme-a-0").unwrap();
    healing.status.as_mut().unwrap().conditions = None;
    assert_eq!(world.plan().replacements, []);
}

#[test]
fn under_manual_the_template_keeps_the_settings_in_force() {
    let mut world = World::settled(json!({"restartPolicy": "Manual"}));
    world.spec()["env"] = json!([{"name": "MINIO_SITE_NAME", "value": "1"}, {"name": "TZ", "value": "1"}]);
    let (reasons, log) = world.settle();
    assert!(reasons.contains(&Reason::RestartPending) && stops(&log).is_empty());
    world.seen.pods.clear();
    world.react();
    assert_eq!(world.environment().get("MINIO_SITE_NAME"), None);

    let id = world.plan().pending_restart.unwrap().id;
    world.tenant["metadata"]["annotations"] = json!({"tenantry.dev/approve-restart": id});
    assert_eq!((world.settle().0, &world.environment()["MINIO_SITE_NAME"]), (vec![], &json!("1")));

    // An approval is good for one restart.
    world.spec()["env"] = variable("MINIO_SITE_REGION");
    assert!(world.settle().0.contains(&Reason::RestartPending));
}

#[test]
fn a_secret_that_goes_missing_leaves_the_servers_as_they_are() {
    let mut world = World::settled(json!({}));
    world.spec()["configuration"] = json!({"name": "absent"});
    assert_eq!(world.settle(), (vec![Reason::SecretNotFound], vec![]));
}

#[test]
fn a_heal_follows_an_outage_once_the_servers_have_stayed() {
    let mut world = World::settled(json!({"healing": {"settle": "2m"}}));
    assert_eq!(world.plan().heal, Heal::NotDue);
    world.delete(Kind::POD, "acme-a-1");
    world.react();
    world.settle();
    assert_eq!(world.plan().heal, Heal::Waiting);
    world.spec()["healing"]["settle"] = "1m".into();
    assert_eq!(world.plan().heal, Heal::Running);
    world.seen.healed = true;
    assert_eq!(world.plan().heal, Heal::NotDue);
    world.seen.healed = false;
    world.spec()["healing"]["afterOutage"] = false.into();
    assert_eq!(world.plan().heal, Heal::NotDue);
}

#[test]
fn a_lone_server_that_is_being_replaced_takes_no_untried_change() {
    for (field, value) in [("image", json!("minio:typo")), ("kes", json!({"kesSecret": {"name": "missing"}}))] {
        let mut world = World::settled(json!({"pools": [pool("a", 1, 1)], "certConfig": {"issuer": "Internal"}}));
        world.is_stuck = |pod| pod.spec.as_ref().unwrap().containers[0].image.as_deref() == Some("minio:typo");
        world.spec()[field] = value;
        world.settle();
        let epoch = |world: &World| world.plan().record.unwrap().settings.unwrap().epoch;
        world.seen.servers = Default::default();
        world.seen.pods[0].status = Some(Default::default());
        assert_eq!(epoch(&world), 0, "{field}, while the pod starts");
        world.seen.pods.clear();
        assert_eq!(epoch(&world), 0, "{field}, while there is no pod");
    }
}

#[test]
fn only_a_first_pod_is_replaced_for_not_loading_iam() {
    let mut world = World::settled(json!({}));
    let time = |seconds: i64| Some(Time(world.seen.now - SignedDuration::from_secs(seconds)));
    let (first, later) = (time(90), time(30));
    let seen = &mut world.seen;
    for (pod, claim) in seen.pods.iter_mut().zip(&mut seen.claims) {
        let volume = json!({"name": "data", "persistentVolumeClaim": {"claimName": claim.metadata.name}});
        pod.spec.as_mut().unwrap().volumes = Some(vec![serde_json::from_value(volume).unwrap()]);
        (pod.metadata.creation_timestamp, claim.metadata.creation_timestamp) = (first.clone(), first.clone());
    }
    assert!(!ends_first_boot(&world.seen), "it has been ready");
    world.seen.record.as_mut().unwrap().warm = false;
    assert!(ends_first_boot(&world.seen));

    world.seen.servers.without_iam = world.seen.pods.iter().map(|pod| pods::name(pod).into()).collect();
    assert!(world.plan().replacements.is_empty(), "what all lack, no restart brings");
    world.seen.servers.without_iam = ["acme-a-2".into()].into();
    let plan = world.plan();
    assert_eq!(format!("{:?}", Vec::from_iter(plan.replacements.iter().map(|it| &it.action))), "[stop Pod acme-a-2]");
    assert!(!plan.record.unwrap().warm);

    world.seen.pods[2].metadata.creation_timestamp = later;
    assert!(!ends_first_boot(&world.seen));
}

/// Makes one pass of a rolling change, and returns how many pods it stopped. A new pod runs, but is not ready.
fn stopped(world: &mut World, reach_all_drives: bool) -> usize {
    let before = world.seen.pods.clone();
    world.seen.servers.reach_all_drives = reach_all_drives;
    world.carry_out(world.plan());
    let cluster = world.seen.servers.cluster.clone();
    world.react();
    for pod in world.seen.pods.iter_mut().filter(|pod| !before.contains(pod)) {
        pod.status.as_mut().unwrap().conditions = None;
    }
    world.seen.servers.cluster = cluster;
    stops(&std::mem::take(&mut world.log)).len()
}

#[test]
fn the_next_pod_goes_before_the_last_is_ready_only_if_all_use_every_drive_and_half_stay_in_the_service() {
    let mut world = World::settled(json!({}));
    world.spec()["priorityClassName"] = "high".into();
    assert_eq!([false, false, false, true, true].map(|it| stopped(&mut world, it)), [0, 1, 0, 1, 0]);
}

#[test]
fn a_pod_that_may_stop_at_once_waits_until_the_last_is_ready() {
    let mut hasty = pool("a", 4, 1);
    hasty["terminationGracePeriodSeconds"] = 1.into();
    for more in [json!({"pools": [hasty]}), json!({"lifecycle": {"preStop": {"exec": {"command": ["true"]}}}})] {
        // What counts is the pod that stops, and not the spec, which now has the defaults.
        let mut world = World::settled(more);
        (world.spec()["pools"], world.spec()["lifecycle"]) = (json!([pool("a", 4, 1)]), json!({}));
        assert_eq!([false, false, true, true].map(|it| stopped(&mut world, it)), [0, 1, 0, 0]);
    }
}
