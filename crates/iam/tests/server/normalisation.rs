//! Whatever MinIO makes of a document, it compares equal to what was written, and unequal to anything else.

use proptest::{prelude::*, sample, test_runner::TestRunner};
use serde_json::{Value, json};
use tenantry_iam::{Document, Scope};
use tokio::runtime::Builder;

use crate::support::{Minio, Tenant, synced};

/// Runs `check` on values of `strategy`, with one server for all. `PROPTEST_CASES` sets how many.
fn for_all<S: Strategy>(strategy: S, check: impl AsyncFn(&Minio, S::Value)) {
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    let minio = runtime.block_on(Minio::start());
    runtime.block_on(Minio::client(minio.address).create_bucket("logs", false)).unwrap();
    let mut runner = TestRunner::new(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() });
    let result = runner.run(&strategy, |value| {
        runtime.block_on(check(&minio, value));
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("{failure}"));
}

/// One of `choices` bare, or a list of them in any order and with repeats.
fn some_of(choices: Value) -> impl Strategy<Value = Value> {
    let one = sample::select(choices.as_array().unwrap().clone());
    prop_oneof![one.clone(), prop::collection::vec(one, 1..4).prop_map(Value::from)]
}

fn condition() -> impl Strategy<Value = Value> {
    let one = |choices: Value| sample::select(choices.as_array().unwrap().clone()).boxed();
    let addresses =
        || some_of(json!(["1.2.3.4", "10.1.2.3/8", "10.0.0.0/8", "2001:DB8::1", "2001:db8:0::/48"])).boxed();
    let texts = || some_of(json!(["a", "A", "a*", "<&>\"é", "${aws:username}", "", " ", 7, true])).boxed();
    let terms = [
        ("IpAddress", "aws:SourceIp", addresses()),
        ("NotIpAddress", "aws:SourceIp", addresses()),
        ("StringEquals", "aws:Referer", texts()),
        ("StringNotEqualsIgnoreCase", "aws:UserAgent", texts()),
        ("StringLike", "aws:Referer", texts()),
        ("ForAnyValue:StringEquals", "aws:username", texts()),
        ("Bool", "aws:SecureTransport", one(json!([true, "true", "False", [false]]))),
        ("Null", "aws:Referer", one(json!([true, "false"]))),
        ("NumericLessThan", "aws:EpochTime", one(json!([10, "10", "010", ["-3"]]))),
        ("DateLessThan", "aws:CurrentTime", one(json!(["2030-01-01T00:00:00Z", "2030-01-01T01:00:00.5+01:00"]))),
    ];
    let terms = terms.map(|(operator, key, values)| values.prop_map(move |values| (operator, json!({key: values}))));
    prop::collection::vec(prop::strategy::Union::new(terms), 0..3).prop_map(Value::from_iter)
}

fn statements() -> impl Strategy<Value = Vec<Value>> {
    let actions = some_of(json!(["s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:*"]));
    let resources =
        some_of(json!(["arn:aws:s3:::logs/*", "arn:aws:s3:::logs/é <&>/*", "arn:aws:s3:::logs/${aws:username}"]));
    let statement = ("|One|Two", "Allow|Deny", actions, "Resource|Resource|NotResource", resources, condition()).prop_map(
        |(sid, effect, actions, key, resources, condition)| {
            json!({"Sid": sid, "Effect": effect, "Action": actions, key: resources, "Condition": condition})
        },
    );
    // MinIO drops a statement that it takes for a repeat, so near repeats matter most.
    (prop::collection::vec(statement, 1..4), prop::option::of(0..CHANGES)).prop_map(|(mut statements, repeat)| {
        statements.extend(repeat.map(|change| changed(&statements[0], change, "twin")));
        statements
    })
}

const CHANGES: usize = 6;

/// A statement that differs in one respect. Only change 0 keeps the meaning.
fn changed(statement: &Value, change: usize, mark: &str) -> Value {
    let mut statement = statement.clone();
    let resources = if statement.get("Resource").is_some() { "Resource" } else { "NotResource" };
    match change {
        0 => statement["Sid"] = json!(mark),
        1 => statement["Effect"] = json!(if statement["Effect"] == "Allow" { "Deny" } else { "Allow" }),
        2 => statement["Action"] = json!(if mark == "twin" { "s3:GetObjectTagging" } else { "s3:PutObjectTagging" }),
        3 => statement[resources] = json!(format!("arn:aws:s3:::logs/{mark}")),
        4 => statement["Condition"]["StringNotLike"] = json!({"aws:Referer": mark}),
        _ => {
            let moved = statement.as_object_mut().unwrap().remove(resources).unwrap();
            statement[if resources == "Resource" { "NotResource" } else { "Resource" }] = moved;
        }
    }
    statement
}

#[test]
fn a_policy_reads_back_equal_and_a_different_one_does_not() {
    for_all((statements(), 2..5usize, any::<bool>()), async |minio, (mut statements, change, on_bucket)| {
        let client = Minio::client(minio.address);
        let scope = if on_bucket { Scope::Bucket("logs") } else { Scope::Identity };
        if on_bucket {
            statements.iter_mut().for_each(|statement| statement["Principal"] = json!("*"));
        }
        let parse = |statements: &[Value]| Document::parse(&json!({"Statement": statements}), scope).unwrap();
        let written = parse(&statements).to_json();
        let stored = if on_bucket {
            client.set_bucket_policy("logs", Some(&written)).await.unwrap();
            client.bucket_policy("logs").await.unwrap().unwrap()
        } else {
            client.put_policy("p", &written).await.unwrap();
            client.policy("p").await.unwrap().unwrap()
        };
        statements.reverse();
        assert!(parse(&statements).matches(&stored, scope), "{written} came back as {stored}");

        let all = |change| Vec::from_iter(statements.iter().map(|statement| changed(statement, change, "other")));
        assert!(parse(&all(0)).matches(&stored, scope));
        // With a single statement, no change can turn it into its neighbour.
        for change in if statements.len() == 1 { 1..CHANGES } else { change..change + 1 } {
            assert!(!parse(&all(change)).matches(&stored, scope), "change {change} of {stored} went unseen");
        }
    });
}

fn rule() -> impl Strategy<Value = Value> {
    let days = || prop::option::of(prop_oneof![1..4, Just(36_500)]);
    let tags = prop::collection::btree_map("[a-c]", "[xy ]{0,2}", 0..3);
    ("[ a/<&>\"'é*]{0,4}", tags, days(), days()).prop_map(|(prefix, tags, current, noncurrent)| {
        match (current, noncurrent) {
            (None, None) => json!({"prefix": prefix, "expireDeleteMarkers": true}),
            _ => json!({"prefix": prefix, "tags": tags, "expireDays": current, "noncurrentExpireDays": noncurrent}),
        }
    })
}

#[test]
fn lifecycle_rules_read_back_equal_and_different_ones_do_not() {
    for_all((prop::collection::vec(rule(), 1..4), 0..3), async |minio, (mut rules, change)| {
        let mut tenant = Tenant::new(minio);
        let mut apply = async |rules: &[Value]| {
            tenant.spec = serde_json::from_value(json!({"buckets": [{"name": "logs", "lifecycle": rules}]})).unwrap();
            synced(tenant.sweep().await)
        };
        rules.iter_mut().zip(0..).for_each(|(rule, number)| rule["id"] = json!(format!("<{number}> ")));
        apply(&rules).await;
        rules.reverse();
        assert_eq!(apply(&rules).await, [""; 0]);

        match change {
            0 => rules[0]["prefix"] = json!(format!("{} ", rules[0]["prefix"].as_str().unwrap())),
            1 => rules[0]["noncurrentExpireDays"] = json!(9),
            _ => drop(rules.pop()),
        }
        assert_eq!(apply(&rules).await, ["Updated Bucket logs (lifecycle)"]);
    });
}
