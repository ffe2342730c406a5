use jiff::SignedDuration;
use serde_json::{Value, json};
use tenantry_api::names;
use tenantry_runtime::Deployments;

use super::world::{World, pool, stops};
use crate::{kinds::Kind, plan::Action, pods, problem::Reason};

fn taken_over(more: Value) -> World {
    let mut world = World::inherited(more);
    let (reasons, log) = world.settle();
    assert_eq!((reasons, stops(&log)), (vec![Reason::SidecarsRemain], vec![]));
    world
}

fn template(world: &World) -> &Value {
    &world.seen.children.get(Kind::STATEFUL_SET, "acme-a").unwrap().body["spec"]["template"]["spec"]
}

fn containers(world: &World) -> usize {
    template(world)["containers"].as_array().unwrap().len()
}

#[test]
fn what_runs_is_kept() {
    let world = taken_over(json!({}));
    assert_eq!((containers(&world), &template(&world)["containers"][0]["image"]), (1, &json!("minio:theirs")));
    assert_eq!(
        template(&world)["securityContext"],
        json!({"runAsUser": 7, "seccompProfile": {"type": "RuntimeDefault"}})
    );
    assert_eq!(world.environment()["MINIO_SERVICE_HOST"], "10.0.0.1");
    assert_eq!(world.seen.children.get(Kind::SERVICE, "minio").unwrap().body["spec"]["type"], "NodePort");
}

#[test]
fn a_new_pod_stays_unready_longer_while_its_peers_have_minios_own_dns_cache() {
    let threshold = |world: &World| template(world)["containers"][0]["readinessProbe"]["successThreshold"].clone();
    let mut world = taken_over(json!({}));
    assert_eq!(threshold(&world), 28);

    world.spec()["image"] = "minio:2".into();
    world.settle();
    world.approve();
    world.settle();
    assert_eq!(threshold(&world), 15);
}

#[test]
fn a_survey_foresees_what_would_stall_and_images_that_may_not_pull() {
    let mut world = World::inherited(json!({"rootCredentials": {"name": "absent"}}));
    world.seen.legacy.pods.iter_mut().for_each(|pod| {
        pod.spec.as_mut().unwrap().containers[0].image = Some("quay.io/minio/minio:1".into());
    });
    let tenant = serde_json::from_value(world.tenant.clone()).unwrap();
    let findings = crate::plan::takeover::findings(&tenant, &world.options, &world.seen);
    assert_eq!((findings.obstacle, &*findings.stalls[0].reason), (None, "SecretNotFound"));
    assert!(findings.problems[0].starts_with("image quay.io/minio/minio:1 may no longer pull"));
}

#[test]
fn a_crash_at_any_write_ends_the_same_with_no_restart() {
    let mut whole = World::inherited(json!({"requestAutoCert": true}));
    let writes = whole.settle().1;
    assert_eq!(writes[0], "create Secret acme-takeover");
    for allowed in 0..writes.len() {
        let mut world = World::inherited(json!({"requestAutoCert": true}));
        world.writes_left = allowed;
        let before = world.settle().1;
        world.writes_left = usize::MAX;
        let (reasons, after) = world.settle();
        assert_eq!((reasons, stops(&[before, after].concat())), (vec![Reason::SidecarsRemain], vec![]));
        assert_eq!(world.outcome(), whole.outcome());
    }
}

#[test]
fn a_tenant_that_differs_from_what_runs_is_left_untouched() {
    let refusal = |edit: fn(&mut Value)| {
        let mut world = World::inherited(json!({}));
        edit(world.spec());
        assert_eq!(world.settle(), (vec![Reason::TakeoverMismatch], vec![]));
        world.plan().problems.remove(0).message
    };
    let message = refusal(|spec| spec["env"] = json!([{"name": "MINIO_BROWSER", "value": "hunter2"}]));
    assert!(message.contains("in MINIO_BROWSER,") && !message.contains("hunter2"), "{message}");
    assert!(refusal(|spec| spec["subPath"] = "below".into()).contains("MINIO_ARGS"));
    assert!(refusal(|spec| spec["mountPath"] = "/data".into()).contains("mounted"));
    assert!(refusal(|spec| spec["requestAutoCert"] = true.into()).contains("TLS"));
    assert!(refusal(|spec| spec["pools"][0]["name"] = "b".into()).contains("acme-a belongs to no pool"));
    assert!(refusal(|spec| spec["pools"] = json!([pool("a", 4, 1), pool("b", 4, 1)])).contains("pool b"));
    assert!(
        refusal(|spec| spec["pools"][0]["volumeClaimTemplate"]["metadata"] = json!({"name": "data"}))
            .contains("claims")
    );
}

#[test]
fn the_other_operator_must_be_known_to_be_gone() {
    let mut world = World::inherited(json!({}));
    world.seen.legacy.inquiry.as_mut().unwrap().deployments = Deployments::Forbidden;
    assert_eq!(world.settle(), (vec![Reason::TakeoverNotApproved], vec![]));
    world.annotate(names::TAKE_OVER, "true");
    assert!(world.plan().record.is_some());
    let running = vec![Default::default()];
    world.seen.legacy.inquiry.as_mut().unwrap().deployments = Deployments::Listed { running, stopped: Vec::new() };
    assert_eq!(world.settle(), (vec![Reason::OtherOperatorRunning], vec![]));
}

#[test]
fn restarts_wait_for_approval_and_the_role_goes_with_the_last_sidecar() {
    let mut world = World::inherited(json!({}));
    world.spec()["pools"][0]["resources"] = json!({"limits": {"cpu": "2"}});
    assert!(world.settle().0.contains(&Reason::RestartPending), "an edit that MinIO's operator never acted on");
    world.approve();
    let (reasons, log) = world.settle();
    assert_eq!((reasons, stops(&log).len()), (vec![], 4));
    let position = |start: &str| log.iter().rposition(|write| write.starts_with(start)).unwrap();
    assert!(position("stop") < position("delete Role acme-role"));
    assert_eq!(world.environment()["MINIO_SERVICE_HOST"], "10.0.0.1");

    world.spec()["image"] = "minio:2".into();
    assert_eq!(world.settle().0, [Reason::RestartPending]);
    world.approve();
    assert_eq!(stops(&world.settle().1), ["4 pods"]);
    assert_eq!(world.environment().get("MINIO_SERVICE_HOST"), None);
    assert_eq!(template(&world)["securityContext"].get("fsGroup"), None, "the files keep their owner");
}

#[test]
fn with_bucket_dns_the_sidecar_stays_until_all_pods_restart() {
    let mut world =
        taken_over(json!({"features": {"bucketDNS": true, "domains": {"minio": ["z.example", "a.example"]}}}));
    world.delete(Kind::POD, "acme-a-1");
    world.react();
    assert_eq!((world.settle().0, containers(&world)), (vec![Reason::SidecarsRemain], 2));
    assert!(world.seen.pods.iter().all(pods::has_sidecar));

    world.annotate(names::RESTART, "1");
    assert_eq!((world.settle().0, containers(&world)), (vec![Reason::RestartPending, Reason::SidecarsRemain], 2));
    world.approve();
    let (reasons, log) = world.settle();
    assert_eq!((reasons, stops(&log), containers(&world)), (vec![], vec!["4 pods"], 1));
}

#[test]
fn with_no_server_running_all_pods_start_anew() {
    let mut world = World::inherited(json!({"features": {"bucketDNS": true}}));
    world.is_stuck = |pod| pod.spec.as_ref().unwrap().containers.len() > 1;
    world.seen.legacy.pods.clear();
    world.seen.legacy.inquiry.as_mut().unwrap().answer = None;
    world.react();
    let (reasons, log) = world.settle();
    assert_eq!((reasons, stops(&log)), (vec![], vec!["4 pods"]));
}

#[test]
fn their_certificate_serves_until_it_is_due_or_lacks_a_name() {
    let asks = |world: &World| {
        let is_request = |action: &Action| matches!(action, Action::Create { name, .. } if name == "acme-tls-request");
        world.plan().steps.iter().any(|step| is_request(&step.action))
    };
    let mut world = taken_over(json!({"requestAutoCert": true}));
    assert!(!asks(&world));
    world.seen.now += SignedDuration::from_hours(250 * 24);
    assert!(asks(&world));

    let mut world = taken_over(json!({"requestAutoCert": true, "pools": [pool("a", 1, 1)]}));
    assert!(!asks(&world));
    world.spec()["certConfig"] = json!({"dnsNames": ["s3.example.com"]});
    assert!(asks(&world));
}

#[test]
fn a_claim_template_that_lags_behind_is_replaced_with_no_restart() {
    let mut world = World::inherited(json!({}));
    world.spec()["pools"][0]["volumeClaimTemplate"]["spec"]["resources"]["requests"]["storage"] = "2Gi".into();
    let (reasons, log) = world.settle();
    assert_eq!((reasons, stops(&log)), (vec![Reason::SidecarsRemain], vec![]));
    assert!(log.contains(&"replace StatefulSet acme-a".into()), "{log:#?}");
}
