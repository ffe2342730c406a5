//! A Tenant that reaches a spec through random edits, valid and invalid, ends like one that was created with that spec.

use std::{thread, time::Duration};

use fastrand::Rng;
use regex::Regex;
use tenantry_e2e::{Story, Value, images, json, manifests::undecodable_side_cars, say, wait};

use crate::{
    run::{Run, spec},
    scenarios::{each, seed},
};

const EDITS: usize = 8;
const SEQUENCES: u64 = 24;

/// Counts of restarts, a heal that one of them made due, and the generated Secrets that are kept with the volumes.
const HISTORY: &str = "/survived |/(epoch|revision|heal|healDue) |^Secret/(alice|bob|key|acme-internal-ca)/";

/// A place in the spec, and what it may hold.
type Choices = (&'static str, Vec<Value>);

/// An entry lists every setting that another does, since a setting that is left out is left alone.
fn valid() -> Vec<Choices> {
    let policy = |access| json!([{"name": "app", "buckets": [{"name": "logs", "access": access}]}]);
    let user = |name, policies: &[&str], groups: &[&str], disabled: bool, keys: Value| json!({"name": name, "generate": true, "policies": policies, "groups": groups, "disabled": disabled, "accessKeys": keys});
    let key = || json!([{"name": "key", "generate": true}]);
    let bucket = |name, quota, anonymous, tags: Value, lifecycle: Value| json!({"name": name, "quota": quota, "anonymous": anonymous, "tags": tags, "lifecycle": lifecycle, "deletionPolicy": "Delete"});
    let (precious, expiry) = (json!({"name": "precious"}), json!([{"id": "old", "expireDays": 7}]));
    vec![
        (
            "env",
            vec![
                Value::Null,
                json!([{"name": "TZ", "value": "UTC"}]),
                json!([{"name": "MINIO_SITE_NAME", "value": "north"}]),
            ],
        ),
        ("requestAutoCert", vec![false.into(), true.into()]),
        ("certConfig", vec![Value::Null, json!({"issuer": "Internal"})]),
        ("serviceName", vec![Value::Null, "s3".into()]),
        ("services", vec![Value::Null, json!({"s3": {"type": "NodePort"}, "console": {"enabled": false}})]),
        ("serviceMetadata", vec![Value::Null, json!({"minioServiceLabels": {"a": "b"}})]),
        ("poolsMetadata", vec![Value::Null, json!({"annotations": {"a": "b"}})]),
        ("logging", vec![Value::Null, json!({"json": true})]),
        ("monitoring", vec![Value::Null, json!({"annotations": true}), json!({"serviceMonitor": {"enabled": true}})]),
        ("volumeDeletionPolicy", vec![Value::Null, "Delete".into()]),
        ("policies", vec![policy("Read"), policy("ReadWrite")]),
        ("groups", [json!([]), json!(["app"])].map(|policies| json!([{"name": "team", "policies": policies}])).into()),
        (
            "users",
            vec![
                Value::Null,
                json!([user("alice", &["app"], &[], false, key()), user("bob", &[], &["team"], false, json!([]))]),
                json!([user("alice", &["readonly"], &["team"], true, json!([]))]),
                json!([user("bob", &["app"], &[], false, key())]),
            ],
        ),
        (
            "buckets",
            vec![
                json!([precious]),
                json!([precious, bucket("logs", "1Gi", "Download", json!({"a": "b"}), expiry)]),
                json!([
                    precious,
                    bucket("logs", "2Gi", "None", json!({}), json!([])),
                    bucket("tmp", "1Gi", "None", json!({}), json!([]))
                ]),
            ],
        ),
    ]
}

/// What the API server admits, and the operator or MinIO cannot serve.
fn invalid() -> Vec<Choices> {
    let variable = |name, value| json!([{"name": name, "value": value}]);
    let pools = |pools: &[(&str, u32, u32)]| spec(pools, json!({}))["pools"].take();
    let mut unplaceable = pools(&[("pool-0", 1, 2)]);
    unplaceable[0]["nodeSelector"] = json!({"no": "such-node"});
    let mut shrunk = pools(&[("pool-0", 1, 2)]);
    shrunk[0]["volumeClaimTemplate"]["spec"]["resources"]["requests"]["storage"] = "1Mi".into();
    vec![
        ("image", vec!["localhost/minio:no-such-tag".into()]),
        ("env", vec![variable("MINIO_SERVER_URL", "ftp://minio"), variable("MINIO_STORAGE_CLASS_STANDARD", "EC:9")]),
        ("configuration", vec![json!({"name": "absent"})]),
        ("externalCertSecret", vec![json!([{"name": "absent"}])]),
        ("sideCars", vec![undecodable_side_cars()]),
        ("pools", vec![unplaceable, shrunk, pools(&[("pool-0", 1, 2), ("tiny", 1, 1)])]),
        ("users", vec![json!([{"name": "absent"}, {"name": "alice", "generate": true, "policies": ["absent"]}])]),
        ("policies", vec![json!([{"name": "app", "document": {"Statement": "nonsense"}}])]),
    ]
}

fn set(spec: &mut Value, (field, values): &Choices, random: &mut Rng) {
    match random.choice(values).unwrap() {
        Value::Null => drop(spec.as_object_mut().unwrap().remove(*field)),
        value => spec[field] = value.clone(),
    }
}

fn with_every_bucket(mut spec: Value, valid: &[Choices]) -> Value {
    let (_, lists) = valid.iter().find(|(field, _)| *field == "buckets").unwrap();
    spec["buckets"] = lists.iter().max_by_key(|list| list.as_array().unwrap().len()).unwrap().clone();
    spec
}

/// The next edit comes at once, soon, or when the operator has said what it makes of this one.
fn pause(story: &Story, random: &mut Rng) {
    if random.bool() {
        wait("a report on the edit", || story.condition("Ready").is_some() && story.condition("IAMSynced").is_some());
    }
    thread::sleep(Duration::from_millis(random.choice([0, 300, 2000, 6000]).unwrap()));
}

fn sequence(seed: u64) {
    let (mut random, valid, invalid) = (Rng::with_seed(seed), valid(), invalid());
    let mut good = spec(&[("pool-0", 1, 2)], json!({"image": images::minio()}));
    valid.iter().for_each(|choices| set(&mut good, choices, &mut random));
    let first = good.clone();
    let mut edits = Vec::<Value>::new();
    for number in 1..=EDITS {
        (0..3).for_each(|_| set(&mut good, random.choice(&valid).unwrap(), &mut random));
        let mut edit = good.clone();
        if number < EDITS && random.bool() {
            set(&mut edit, random.choice(&invalid).unwrap(), &mut random);
        }
        // A generation that cannot be read retains each bucket that is not deleted yet, unless the next declares it.
        let readable = edit.get("sideCars").map(|_| with_every_bucket(good.clone(), &valid));
        edits.extend([edit].into_iter().chain(readable));
    }

    let created = {
        let mut run = Run::begin();
        run.populate(good);
        run.outcome()
    };
    let mut run = Run::begin();
    println!("{}, SEED={seed}: {first}", run.story.namespace);
    run.populate(first);
    for edit in edits {
        println!("{} {}: {edit}", run.story.namespace, jiff::Timestamp::now());
        // The API server's refusal is as good as the operator's.
        run.story.try_declare(edit).unwrap_or_else(|refusal| println!("{refusal}"));
        pause(&run.story, &mut random);
    }
    run.converges_to(&created, Some(&Regex::new(HISTORY).unwrap()));
}

#[test]
fn one_sequence_ends_as_its_last_spec_alone_does() {
    sequence(seed());
}

#[test]
#[ignore = "long"]
fn many_sequences_end_as_their_last_specs_alone_do() {
    each(&Vec::from_iter(seed()..seed() + SEQUENCES), |seed| sequence(*seed));
    say(&format!("{SEQUENCES} sequences of {EDITS} edits"));
}
