//! Generated credentials.

use tenantry_e2e::{Story, images, json, manifests::example, wait};

use super::{NEVER, await_pending, declare};

#[test]
fn the_example_onboards_an_application() {
    let story = Story::begin();
    let mut objects = example("application.yaml");
    let job = objects.iter_mut().find(|object| object["kind"] == "Job").unwrap();
    job["spec"]["template"]["spec"]["containers"][0]["image"] = images::client().into();
    story.apply_all(objects);
    story.synced();
    wait("the Job to succeed", || story.get("Job", "reporter")["status"]["succeeded"] == 1);

    let dashboard = story.user("dashboard-credentials");
    assert_eq!(dashboard.sh("mc cat s3/reports/published/today.txt"), "all is well\n");
    assert!(!dashboard.can_store("reports/published"));
    let status = story.status();
    let one = json!({"declared": 1, "synced": 1});
    let counts = json!({"policies": {"declared": 2, "synced": 2}, "users": one, "accessKeys": one, "buckets": one, "pendingCount": 0});
    assert_eq!(status["iam"], counts);
    assert_eq!([&status["provisionedUsers"], &status["provisionedBuckets"]], [true, true]);
}

#[test]
fn a_generated_secret_outlives_its_tenant_follows_its_endpoint_and_rotates_when_deleted() {
    let story = Story::begin();
    let user = json!({"name": "app", "generate": true, "policies": ["readwrite"], "keys": {"accessKey": "id", "secretKey": "token"}});
    let bucket = json!({"name": "logs", "deletionPolicy": "Delete"});
    declare(&story, NEVER, json!({"users": [user], "buckets": [bucket, {"name": "work"}]}));
    story.synced();
    story.ready();
    let first = story.secret("app");
    assert_eq!([&first["id"], &first["token"]], [&first["AWS_ACCESS_KEY_ID"], &first["AWS_SECRET_ACCESS_KEY"]]);
    assert_eq!(story.status()["endpoint"], first["AWS_ENDPOINT_URL"]);
    assert!(story.user("app").can_store("logs"));

    story.kubectl("delete tenant acme --cascade=foreground");
    declare(&story, NEVER, json!({"users": [user], "buckets": [{"name": "work"}], "serviceName": "moved"}));
    story.synced();
    story.ready();
    let second = story.secret("app");
    assert_eq!(second["token"], first["token"]);
    assert!(second["AWS_ENDPOINT_URL"].starts_with("http://moved."), "{}", second["AWS_ENDPOINT_URL"]);
    let before = story.user("app");
    assert_eq!(before.sh("mc cat s3/logs/hello"), "hello\n", "the new Tenant never asked to delete that bucket");

    story.kubectl("delete secret app");
    wait("a new Secret", || story.find("Secret", "app").is_some());
    assert_eq!(story.secret("app")["id"], first["id"]);
    let after = story.user("app");
    wait("the new password to work", || after.can_store("work"));
    assert!(!before.can_store("work"));
}

#[test]
fn a_generated_user_is_found_without_the_record_and_is_no_other_tenants() {
    let story = Story::begin();
    let user = |name: &str| json!({"name": name, "generate": true, "policies": ["readwrite"]});
    declare(&story, NEVER, json!({"users": [user("app")], "buckets": [{"name": "work"}]}));
    story.ready();
    story.synced();
    let (first, before) = (story.secret("app"), story.user("app"));
    assert!(before.can_store("work"));

    let other = story.named("other");
    declare(&other, NEVER, json!({"users": [user("app"), user("own")]}));
    await_pending(&other, &["User app: SecretTaken", "User own: DependencyPending"]);
    assert_eq!(story.find("Secret", "own"), None, "it would point at the first Tenant's Service");

    story.kubectl("delete tenant other --cascade=foreground");
    story.kubectl("delete secret acme-iam-record app");
    wait("a new Secret", || story.find("Secret", "app").is_some());
    assert_eq!(story.secret("app")["AWS_ACCESS_KEY_ID"], first["AWS_ACCESS_KEY_ID"]);
    let after = story.user("app");
    wait("the new password to work", || after.can_store("work"));
    assert!(!before.can_store("work"));
    story.edit(|spec| spec["users"] = json!([]));
    story.synced();
    assert_eq!(story.root().sh("mc admin user list s3").trim(), "");
}
