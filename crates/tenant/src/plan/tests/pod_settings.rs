//! What the user wrote reaches the pods and their claims, or status says why not.

use serde_json::{Value, json};

use super::world::{World, pool, stops};
use crate::{json::merged, kinds::Kind, plan::Action, pods::SETTINGS, problem::Reason};

fn pod<'a>(world: &'a World, pool: &str) -> &'a Value {
    &world.seen.children.get(Kind::STATEFUL_SET, &format!("acme-{pool}")).unwrap().body["spec"]["template"]["spec"]
}

fn with_pool(more: Value) -> World {
    World::settled(json!({"pools": [merged([pool("a", 4, 1), more])]}))
}

/// The message of the only problem, which leaves the Tenant ready.
fn ignored(world: &mut World) -> String {
    assert_eq!(world.settle().0, [Reason::SettingIgnored]);
    world.plan().problems.remove(0).message
}

#[test]
fn a_pool_of_the_first_release_keeps_its_ids_and_a_new_one_gets_none() {
    let contexts = json!({"securityContext": {"runAsNonRoot": true}, "containerSecurityContext": {}});
    let mut world = with_pool(contexts.clone());
    assert_eq!(pod(&world, "a")["securityContext"]["runAsUser"], Value::Null);

    world.seen.record.as_mut().unwrap().settings.as_mut().unwrap().ids_as_written.clear();
    assert_eq!(stops(&world.settle().1), [""; 0]);
    assert!(
        !world.seen.children.get(Kind::STATEFUL_SET, "acme-a").unwrap().annotation(SETTINGS).unwrap().contains("ids")
    );
    world.spec()["pools"].as_array_mut().unwrap().push(merged([pool("b", 4, 1), contexts]));
    for _ in 0..2 {
        assert_eq!(world.settle().0, []);
        let ids = |name| ["runAsUser", "fsGroup"].map(|field| pod(&world, name)["securityContext"][field].as_i64());
        assert_eq!([ids("a"), ids("b")], [[Some(1000); 2], [None; 2]]);
        world.delete_tenant();
    }
}

#[test]
fn a_mount_takes_the_certificates_place_while_there_are_none_and_is_reported_otherwise() {
    let mounts = json!([{"name": "trust", "mountPath": "/tmp/certs"}]);
    let mut world = World::settled(
        json!({"additionalVolumes": [{"name": "trust", "emptyDir": {}}], "additionalVolumeMounts": mounts}),
    );
    let at_certs = |world: &World| {
        let mounts = pod(world, "a")["containers"][0]["volumeMounts"].as_array().unwrap();
        Value::from_iter(mounts.iter().filter(|it| it["mountPath"] == "/tmp/certs").map(|it| it["name"].clone()))
    };
    assert_eq!(at_certs(&world), json!(["trust"]));

    (world.spec()["requestAutoCert"], world.spec()["certConfig"]) = (json!(true), json!({"issuer": "Internal"}));
    assert!(ignored(&mut world).starts_with("volume trust is not mounted in container minio"));
    assert_eq!(at_certs(&world), json!(["tenantry-certificates"]));
}

#[test]
fn side_cars_find_the_volumes_of_minios_operator_unless_the_spec_has_those_names() {
    let root = [("MINIO_ROOT_USER", "admin"), ("MINIO_ROOT_PASSWORD", "long-enough")];
    let mut world = World::settled(json!({"env": root.map(|(name, value)| json!({"name": name, "value": value}))}));
    world.give_secret("env", &[("config.env", "MINIO_BROWSER=off")]);
    let mounts =
        ["acme-tls", "cfg-vol", "configuration"].map(|name| json!({"name": name, "mountPath": format!("/{name}")}));
    let own = json!({"name": "configuration", "emptyDir": {}});
    world.spec()["configuration"] = json!({"name": "env"});
    world.spec()["sideCars"] = json!({"containers": [{"name": "proxy", "volumeMounts": mounts}], "volumes": [own]});
    assert!(ignored(&mut world).starts_with("volume cfg-vol holds only"));

    let [_, certificates, others @ ..] = &pod(&world, "a")["volumes"].as_array().unwrap()[..] else {
        panic!("too few")
    };
    let file = json!({"name": "cfg-vol", "projected": {"sources": [{"secret": {"name": "env"}}]}});
    assert_eq!(others, [own, json!({"name": "acme-tls", "projected": certificates["projected"]}), file]);
}

#[test]
fn each_setting_that_has_no_effect_is_named() {
    let covered = "acme-a-{0...3}.acme-hl.ns.svc.cluster.local";
    let mut world =
        World::settled(json!({"requestAutoCert": true, "certConfig": {"issuer": "Internal", "dnsNames": [covered]}}));
    world.spec()["certConfig"]["dnsNames"] = json!([covered, "s3-{0...3}.example.com"]);
    world.spec()["sideCars"] = json!({"resources": {"limits": {"cpu": 1}}});
    world.spec()["poolsMetadata"] = json!({"labels": {"v1.min.io/pool": "other", "v1.min.io/tenant": "acme"}});
    let message = ignored(&mut world);
    assert_eq!(message.split("; ").count(), 3, "{message}");
    for expected in ["s3-{0...3}.example.com", "sideCars.resources", "label v1.min.io/pool"] {
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_pod_with_no_grace_period_does_not_sleep() {
    let sleep = |seconds: u32| {
        pod(&with_pool(json!({"terminationGracePeriodSeconds": seconds})), "a")["containers"][0]
            .get("lifecycle")
            .cloned()
    };
    assert_eq!([0, 2].map(sleep), [None, Some(json!({"preStop": {"sleep": {"seconds": 2}}}))]);
}

#[test]
fn a_templates_labels_reach_the_claims_that_exist_but_not_those_that_identify_one() {
    let mut world = World::settled(json!({}));
    let annotations = json!({"example.com/note": "x", "volume.beta.kubernetes.io/storage-class": "other"});
    world.spec()["pools"][0]["volumeClaimTemplate"]["metadata"] =
        json!({"labels": {"backup": "daily", "v1.min.io/tenant": "other"}, "annotations": annotations});
    let changes = world.plan().steps.into_iter().filter_map(|step| match step.action {
        Action::Patch { change, .. } => Some(change),
        _ => None,
    });
    let expected = json!({"metadata": {"labels": {"backup": "daily"}, "annotations": {"example.com/note": "x"}}});
    assert_eq!(Vec::from_iter(changes), vec![expected; 4]);
}

#[test]
fn a_child_that_applying_does_not_change_is_applied_no_more_until_it_changes() {
    let mut world = World::settled(json!({}));
    let mut rewrite = |replicas: u32| {
        let set = world.seen.children.ours.iter_mut().find(|child| child.kind == Kind::STATEFUL_SET).unwrap();
        set.body["spec"]["replicas"] = replicas.into();
        let (digest, before) = (set.digest(), world.plan().steps.len());
        world.seen.unchanged_by_apply.insert(digest);
        (before, world.plan().steps.len())
    };
    assert_eq!([rewrite(3), rewrite(2)], [(1, 0); 2]);
}

#[test]
fn a_roll_waits_for_a_drive_that_heals_and_an_old_server_is_noted() {
    let mut world = World::settled(json!({}));
    world.spec()["env"] = json!([{"name": "TZ", "value": "UTC"}]);
    while world.plan().replacements.is_empty() {
        world.carry_out(world.plan());
    }
    let server = json!([{"version": "2024-03-30T09:41:56Z", "drives": [{"healing": true}]}]);
    world.seen.servers.cluster.as_mut().unwrap().info.servers = serde_json::from_value(server).unwrap();
    let plan = world.plan();
    assert!(plan.replacements.is_empty() && plan.problems.iter().any(|it| it.message.contains("no drive is healing")));
    assert!(plan.problems.iter().any(|it| it.reason == Reason::ServerTooOld && !it.blocks));
}
