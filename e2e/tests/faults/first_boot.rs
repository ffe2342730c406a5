//! A server that loses the race for the first IAM file never lists groups. The race is rare, so the proxy simulates it.

use tenantry_e2e::{json, wait};

use crate::run::{Run, spec};

#[test]
fn a_server_that_does_not_load_iam_at_its_first_start_is_replaced() {
    let run = Run::begin();
    let story = &run.story;
    story.declare(spec(&[("a", 1, 2), ("b", 1, 2)], json!({})));
    let started = |name| wait("an address", || story.find("Pod", name).filter(|it| it["status"]["podIP"].is_string()));
    let stuck = started("acme-a-0");
    run.operator.gets_no_answer(stuck["status"]["podIP"].as_str().unwrap().parse().unwrap(), "/minio/admin/v3/groups");
    let sound = started("acme-b-0");

    run.outcome();
    let is_same = |pod: &tenantry_e2e::Value, name| story.get("Pod", name)["metadata"]["uid"] == pod["metadata"]["uid"];
    assert!(!is_same(&stuck, "acme-a-0") && is_same(&sound, "acme-b-0"));
    assert_eq!(story.count_events("PodReplaced"), 1);
}
