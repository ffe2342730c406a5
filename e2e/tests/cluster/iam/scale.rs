//! Long lists.

use std::time::Instant;

use tenantry_api::iam::MAX_ITEMS;
use tenantry_e2e::{Story, Value, json, manifests::spec};

use super::declare;

fn entries(count: u32, more: &Value) -> Value {
    let entry = |number| {
        let mut entry = more.clone();
        entry["name"] = format!("app-{number}").into();
        entry
    };
    (0..count).map(entry).collect()
}

#[test]
fn lists_are_admitted_up_to_their_limit_and_no_further() {
    let story = Story::begin();
    for list in ["policies", "groups", "users", "buckets"] {
        let with = |count| story.try_declare(spec(1, 1, json!({"hibernate": true, list: entries(count, &json!({}))})));
        assert_eq!(with(MAX_ITEMS), Ok(()));
        let refusal = with(MAX_ITEMS + 1).unwrap_err();
        assert!(refusal.contains(&format!("spec.{list}")) && refusal.contains("at most 2000"), "{refusal}");
    }
}

#[test]
#[ignore = "long"]
fn a_thousand_users_and_buckets_come_and_go() {
    let story = Story::begin();
    declare(&story, "30s", json!({"iam": {"deletionGracePeriod": "0s"}}));
    story.ready();
    let timed = |what: &str, users: Value, buckets: Value| {
        let began = Instant::now();
        story.edit(|spec| (spec["users"], spec["buckets"]) = (users.clone(), buckets.clone()));
        story.synced();
        println!("{what}: {:.2?}", began.elapsed());
    };
    let root = story.root();
    let count = || root.sh("mc admin user list s3; mc ls s3").lines().count();

    let users = entries(1000, &json!({"generate": true, "policies": ["readwrite"]}));
    timed("creation, with generated Secrets", users, entries(1000, &json!({"deletionPolicy": "Delete"})));
    assert_eq!(count(), 2000);
    assert!(story.user("app-999").can_store("app-0"));
    timed("removal", json!([]), json!([]));
    assert_eq!(count(), 0);
    assert!(story.events().len() < 30, "{:?}", story.events());
}
