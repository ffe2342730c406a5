use jiff::SignedDuration;
use serde_json::json;
use tenantry_pki::Certificate;

use super::world::{World, stops};
use crate::{kinds::Kind, pods, problem::Reason};

fn asking_for_kes() -> World {
    let mut world = World::settled(json!({"certConfig": {"issuer": "Internal"}}));
    world.give_secret("kes", &[("server-config.yaml", "version: v1")]);
    world.spec()["kes"] = json!({"kesSecret": {"name": "kes"}});
    world
}

fn encrypted() -> World {
    let mut world = asking_for_kes();
    assert_eq!(world.settle().0, []);
    world
}

fn certificate(world: &World, copy: &str, key: &str) -> Certificate {
    Certificate::parse_all(world.seen.children.secret(copy).unwrap()[key].as_bytes()).unwrap().remove(0)
}

#[test]
fn servers_come_to_depend_on_kes_only_once_it_runs() {
    let mut world = asking_for_kes();
    world.is_stuck = |pod| pods::name(pod).starts_with("acme-kes");
    assert_eq!(world.settle().0, [Reason::ImagePullFailed]);
    assert_eq!(world.environment().get("MINIO_KMS_KES_ENDPOINT"), None);

    world.is_stuck = |_| false;
    world.spec()["kes"]["image"] = "kes:2".into();
    let (reasons, log) = world.settle();
    assert_eq!((reasons, stops(&log)), (vec![], vec!["Pod acme-kes-0", "Pod acme-kes-1", "4 pods"]));
    assert_eq!(world.environment()["MINIO_KMS_KES_ENDPOINT"], "https://acme-kes-hl-svc.ns.svc.cluster.local:7373");
}

#[test]
fn both_certificates_are_renewed_with_the_same_identity_and_no_restart() {
    let mut world = encrypted();
    let both = |world: &World| {
        [certificate(world, "acme-certs", "client.crt"), certificate(world, "acme-kes-certs", "server.crt")]
    };
    for days in [250, 400] {
        let [client, server] = both(&world);
        world.seen.now += SignedDuration::from_hours(days * 24);
        let (reasons, log) = world.settle();
        assert_eq!((reasons, stops(&log)), (vec![], vec![]));
        let [new_client, new_server] = both(&world);
        assert!(new_client.not_after > client.not_after && new_server.not_after > server.not_after);
        assert_eq!(new_client.identity(), client.identity());
    }
    let identity = both(&world)[0].identity();
    world.seen.sources.secrets.remove("acme-client-tls");
    world.settle();
    assert_eq!(both(&world)[0].identity(), identity, "a deleted Secret is made again from the copy");
}

#[test]
fn through_a_change_of_ca_every_server_trusts_every_kes_pod() {
    let mut world = encrypted();
    let before = certificate(&world, "acme-kes-certs", "issuers.crt");
    world.seen.sources.secrets.remove("acme-internal-ca");
    world.seen.now += SignedDuration::from_secs(1);
    while world.plan().writes(world.seen.record.as_ref()) {
        world.carry_out(world.plan());
        world.react();
        let mounted = certificate(&world, "acme-kes-certs", "issuers.crt").fingerprint();
        let served = world.seen.kes_pods.iter().map(|pod| pods::annotation(pod, pods::ANCHORS));
        for anchor in served.chain([mounted.as_str()]) {
            for pod in &world.seen.pods {
                let trust = world.seen.children.secret(pods::annotation(pod, pods::TRUST)).unwrap();
                let trusted = Certificate::parse_all(trust["ca.crt"].as_bytes()).unwrap();
                assert!(trusted.iter().any(|it| it.fingerprint() == anchor), "{:#?}", world.log);
            }
        }
        assert!(world.log.len() < 100, "{:#?}", world.log);
    }
    assert_ne!(certificate(&world, "acme-kes-certs", "issuers.crt"), before);
    assert_eq!(world.plan().problems, []);
}

#[test]
fn removing_kes_needs_approval_whatever_the_restart_policy() {
    let mut world = encrypted();
    world.spec().as_object_mut().unwrap().remove("kes");
    assert_eq!(world.settle_after_try(), (vec![Reason::RestartPending], vec![]));
    world.approve();
    assert_eq!(world.settle().0, []);
    assert!(world.seen.children.get(Kind::STATEFUL_SET, "acme-kes").is_none());
    assert!(world.seen.sources.secret("acme-client-tls").is_some());
}

#[test]
fn another_key_name_needs_approval_whatever_the_restart_policy() {
    let mut world = encrypted();
    world.spec()["kes"]["keyName"] = "other".into();
    assert_eq!(world.settle_after_try(), (vec![Reason::RestartPending], vec![]));
    assert!(world.plan().pending_restart.unwrap().warning.unwrap().contains("MINIO_KMS_KES_KEY_NAME"));
}
