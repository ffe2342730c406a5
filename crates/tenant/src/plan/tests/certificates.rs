use std::time::Duration;

use jiff::SignedDuration;
use serde_json::json;
use tenantry_pki::{Authority, Certificate, Subject};
use tenantry_runtime::csr::{self, Request, RequestState};

use super::world::{World, stops};
use crate::{kinds::Kind, plan::Action, pods, problem::Reason, sources::Sources};

fn internal() -> World {
    World::settled(json!({"requestAutoCert": true, "certConfig": {"issuer": "Internal", "duration": "300h"}}))
}

fn leaf(world: &World) -> String {
    world.seen.children.secret("acme-certs").unwrap().remove("public.crt").unwrap()
}

#[test]
fn renewal_comes_at_two_thirds_and_restarts_nothing() {
    let mut world = internal();
    let first = leaf(&world);
    world.seen.now += SignedDuration::from_hours(199);
    assert_eq!(world.settle(), (vec![], vec![]));
    assert_eq!(world.plan().revisit_at.unwrap().duration_since(world.seen.now).as_mins(), 58);
    world.seen.now += SignedDuration::from_hours(1);
    assert_eq!(world.settle(), (vec![], vec!["update Secret acme-tls".into(), "update Secret acme-certs".into()]));
    assert_ne!(leaf(&world), first);
}

#[test]
fn a_server_that_starts_with_the_names_of_an_earlier_spec_is_not_ready() {
    let mut world = World::empty(internal().tenant);
    world.is_stuck = |_| true;
    world.settle();
    let mounted = Certificate::parse_all(leaf(&world).as_bytes()).unwrap().remove(0);
    world.spec()["serviceName"] = "s3".into();
    world.settle();

    world.is_stuck = |_| false;
    world.seen.pods.clear();
    world.react();
    world.seen.servers.served.values_mut().for_each(|it| *it = Ok(mounted.clone()));
    let problems = world.plan().problems;
    assert!(problems.iter().any(|it| it.reason == Reason::CertificateReloading && it.blocks), "{problems:?}");
    world.react();
    assert_eq!(world.settle().0, []);
}

#[test]
fn through_a_change_of_ca_every_pod_trusts_whatever_any_pod_may_serve() {
    let mut world = internal();
    let (old_leaf, old_authority) = (leaf(&world), world.seen.record.as_ref().unwrap().mounted.anchors[0].clone());
    world.seen.sources.secrets.remove("acme-internal-ca");
    world.seen.now += SignedDuration::from_secs(1);

    while world.plan().writes(world.seen.record.as_ref()) {
        let lagging = world.seen.servers.served.clone();
        world.carry_out(world.plan());
        world.react();
        if lagging != world.seen.servers.served {
            // Until the kubelet delivers the new leaf, the old CA stays.
            let served = std::mem::replace(&mut world.seen.servers.served, lagging);
            assert!(!world.plan().writes(world.seen.record.as_ref()));
            world.seen.servers.served = served;
        }
        let issuer = world.seen.children.secret("acme-certs").unwrap().remove("hostname-0_issuers.crt").unwrap();
        let issuer = Certificate::parse_all(issuer.as_bytes()).unwrap()[0].fingerprint();
        assert!(world.seen.pods.iter().all(|pod| pods::annotation(pod, pods::ANCHORS).contains(&issuer)));
    }
    assert_ne!(leaf(&world), old_leaf);
    assert!(world.seen.pods.iter().all(|pod| !pods::annotation(pod, pods::ANCHORS).contains(&old_authority)));
    assert_eq!(stops(&world.log).len(), 8);
}

#[test]
fn renewing_a_leaf_whose_issuer_is_not_given_is_a_change_of_ca() {
    let mut world = internal();
    let authority = Authority::generate("elsewhere", world.seen.now).unwrap();
    let supply = |world: &mut World, secret: &str, name: &str| {
        let subject = Subject { names: vec![name.into()], ..Subject::default() };
        let pair = authority.issue(&subject, world.seen.now, Duration::from_hours(9000)).unwrap();
        let values = [("tls.crt", &*pair.chain_pem()), ("tls.key", pair.key_pem())];
        world.seen.sources.secrets.extend(Sources::of(&[(secret, &values)]).secrets);
        let (reasons, log) = world.settle();
        (reasons, stops(&log).len())
    };
    // No peer is ever offered a certificate that has only public names.
    world.spec()["externalCertSecret"] = json!([{"name": "public"}]);
    assert_eq!(supply(&mut world, "public", "s3.example.com"), (vec![], 4));
    assert_eq!(supply(&mut world, "public", "s3.example.com"), (vec![], 0));

    world.spec()["requestAutoCert"] = false.into();
    world.spec()["externalCertSecret"] = json!([{"name": "pinned"}]);
    for _ in 0..2 {
        assert_eq!(supply(&mut world, "pinned", "*.acme-hl.ns.svc.cluster.local"), (vec![], 8));
    }
}

#[test]
fn a_request_is_approved_only_as_it_is_written_and_only_for_the_namespaces_names() {
    let requested = |spec: serde_json::Value| {
        let mut world = World::settled(json!({}));
        world.spec().as_object_mut().unwrap().extend(spec.as_object().unwrap().clone());
        world.spec()["requestAutoCert"] = true.into();
        world.carry_out(world.plan());
        let Action::RequestCertificate { name, approve, subject, .. } = world.plan().steps.remove(0).action else {
            panic!()
        };
        assert_eq!(subject, csr::subject(subject.names.clone()));
        let created = Some(world.seen.now.into());
        let metadata = kube::api::ObjectMeta { name: Some(name), creation_timestamp: created, ..Default::default() };
        world.seen.request = Some(Request { metadata, state: RequestState::Undecided });
        (world, approve)
    };
    for outside in [
        json!({"certConfig": {"dnsNames": ["a.other.svc"]}}),
        json!({"clusterDomain": "example.com"}),
        json!({"peerDomain": "example.com"}),
    ] {
        let (mut world, approve) = requested(outside);
        assert_eq!((approve, world.settle().0), (false, vec![Reason::CertificateNotApproved]));
    }

    let (mut world, approve) = requested(json!({"certConfig": {"commonName": "system:node:node1"}}));
    assert!(approve);
    assert!(matches!(&world.plan().steps[0].action, Action::Delete(target) if target.kind == Kind::SIGNING_REQUEST));

    world.seen.request.as_mut().unwrap().state = RequestState::Approved;
    assert_eq!(world.settle().0, [Reason::CertificatePending]);
    world.seen.now += SignedDuration::from_mins(1);
    let problem = world.plan().problems.remove(0);
    assert!(
        problem.reason == Reason::CertificateNotIssued && problem.message.contains("Internal or CertManager"),
        "{problem:?}"
    );
}
