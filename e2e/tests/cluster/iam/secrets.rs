//! Users and policies follow their Secrets and ConfigMaps at once.

use std::time::Instant;

use tenantry_e2e::{Story, json, operator, wait};

use super::{NEVER, await_event, await_pending, declare};

const ODD_PASSWORD: &str = r#"it's "$HOME" `pässwörd`"#;

#[test]
fn a_user_follows_its_secret_from_late_arrival_to_loss() {
    let story = Story::begin();
    story.put_secret(
        "early",
        &[("CONSOLE_ACCESS_KEY", "administrator-key"), ("CONSOLE_SECRET_KEY", "early-password\n")],
    );
    let users = json!([{"name": "late", "policies": ["readwrite"]}, {"name": "early"}]);
    declare(&story, NEVER, json!({"users": users, "buckets": [{"name": "logs"}]}));
    story.ready();
    story.says("IAMSynced", "SecretNotFound", "Secret late not found");
    await_event(&story, "SecretNotFound: User late");
    story.mc("administrator-key", "early-password").sh("mc admin user list s3");
    let status = story.status();
    assert_eq!([&status["provisionedUsers"], &status["provisionedBuckets"]], [false, true]);
    assert_eq!(status["iam"]["warnings"][0]["reason"], "Administrator");
    let servers = story.processes();

    let began = Instant::now();
    story.put_secret("late", &[("username", "first-key"), ("password", ODD_PASSWORD)]);
    story.synced();
    println!("from the Secret to IAMSynced: {:.2?}", began.elapsed());
    let first = story.mc("first-key", ODD_PASSWORD);
    assert!(first.can_store("logs"));

    story.put_secret("late", &[("username", "first-key"), ("password", "second-password")]);
    await_event(&story, "Updated: User late (password)");
    let second = story.mc("first-key", "second-password");
    assert!(second.can_store("logs") && !first.can_store("logs"));

    story.put_secret("late", &[("username", "third-key"), ("password", "second-password")]);
    await_event(&story, "Removed: User late (former access key)");
    let third = story.mc("third-key", "second-password");
    assert!(third.can_store("logs") && !second.can_store("logs"));

    story.kubectl("delete secret late");
    await_pending(&story, &["User late: SecretNotFound"]);
    assert!(third.can_store("logs"));
    assert_eq!(story.processes(), servers);

    let public = story.kubectl("get tenants,events --output json") + &operator::log_about(&story.namespace);
    for credential in ["administrator-key", "first-key", "third-key", "$HOME", "early-password", "second-password"] {
        assert!(!public.contains(credential), "{credential} was shown");
    }
}

#[test]
fn a_policy_follows_its_config_map_while_bad_entries_fail_alone() {
    let story = Story::begin();
    let allowing = |action: &str| json!({"Statement": {"Effect": "Allow", "Action": action, "Resource": "*"}});
    let put_file = |text: String| {
        story.apply(json!({"kind": "ConfigMap", "metadata": {"name": "files"}, "data": {"app.json": text}}))
    };
    let policies = json!([
        {"name": "from-file", "documentFrom": {"configMapKeyRef": {"name": "files", "key": "app.json"}}},
        {"name": "object", "document": allowing("s3:GetObject")},
        {"name": "text", "document": allowing("s3:GetObject").to_string()},
    ]);
    let buckets = json!([{"name": "logs", "quota": 1_000_000_000}, {"name": "logs"}, {"name": "Not_Valid"}]);
    declare(&story, NEVER, json!({"policies": policies, "buckets": buckets}));
    let bad_buckets = ["Bucket logs: Duplicate", "Bucket Not_Valid: InvalidName"];
    await_pending(&story, &[&bad_buckets[..], &["Policy from-file: ConfigMapNotFound"]].concat());
    story.ready();

    put_file(allowing("s3:*").to_string());
    story.edit(|spec| spec["users"] = json!([{"name": "app", "generate": true, "policies": ["from-file"]}]));
    await_pending(&story, &bad_buckets);
    let app = story.user("app");
    assert!(app.can_store("logs"));

    put_file("{".into());
    await_pending(&story, &[&bad_buckets[..], &["Policy from-file: InvalidPolicy"]].concat());
    assert!(app.can_store("logs"), "the last good document stays");
    put_file(allowing("s3:Get*").to_string());
    wait("the narrower document", || !app.can_store("logs"));
    assert_eq!(app.sh("mc cat s3/logs/hello"), "hello\n");
}
