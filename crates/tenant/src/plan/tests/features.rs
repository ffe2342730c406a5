use serde_json::json;
use tenantry_api::names;

use super::world::{World, stops};
use crate::{kinds::Kind, observed::Child, problem::Reason};

#[test]
fn a_requested_restart_needs_no_approval_and_happens_once() {
    let mut world = World::settled(json!({"restartPolicy": "Manual"}));
    world.annotate(names::RESTART, "1");
    assert_eq!(stops(&world.settle().1).len(), 4);
    world.tenant["metadata"]["annotations"] = json!({});
    assert_eq!(world.settle(), (vec![], vec![]));

    world.spec()["logging"] = json!({"json": true});
    assert!(world.settle().0.contains(&Reason::RestartPending), "the request approves no later change");
}

#[test]
fn the_sftp_host_key_outlives_its_secret_and_the_tenant() {
    let mut world = World::settled(json!({"features": {"enableSFTP": true}}));
    let key = |world: &World| world.seen.children.secret("acme-certs").unwrap().remove("sftp.key").unwrap();
    let first = key(&world);
    world.seen.sources.secrets.remove("acme-sftp-host-key");
    assert_eq!(world.settle().1, ["create Secret acme-sftp-host-key"]);
    world.delete_tenant();
    world.settle();
    assert_eq!(key(&world), first);
}

#[test]
fn services_follow_the_buckets_and_take_no_one_elses_name() {
    let mut world = World::settled(json!({"features": {"bucketDNS": true}, "buckets": [{"name": "declared"}]}));
    assert_eq!(world.environment()["MINIO_DOMAIN"], "ns.svc.cluster.local");
    let aliases = |world: &World| -> Vec<String> {
        let is_alias = |it: &&Child| it.body["spec"]["externalName"] == "minio.ns.svc.cluster.local";
        world.seen.children.of_kind(Kind::SERVICE).filter(is_alias).map(|it| it.name().into()).collect()
    };
    world.buckets = ["by-hand", "a.b", "1st", "acme-console", "theirs"].map(Into::into).into();
    world.seen.others_services.insert("theirs".into());
    world.react();
    assert_eq!(world.settle().0, [Reason::BucketWithoutService]);
    assert_eq!(aliases(&world), ["declared", "by-hand"]);

    world.seen.servers.cluster.as_mut().unwrap().buckets = None;
    assert_eq!(world.plan().steps, []);
    world.buckets.clear();
    world.react();
    assert_eq!(world.settle(), (vec![], vec!["delete Service by-hand".into()]));

    world.spec()["features"]["bucketDNS"] = false.into();
    assert_eq!(stops(&world.settle().1), ["4 pods"]);
    assert_eq!(aliases(&world), [""; 0]);
}
