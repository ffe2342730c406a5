//! What a Tenant's lists do, an ExternalTenant's do too. Between them these stories need most of the manual's policy.

use tenantry_e2e::{Value, json, manifests::example, operator, wait};

use super::{KIND, Server, edit, reports, server::ACCOUNT};

fn add(spec: &mut Value, list: &str, entry: Value) {
    spec[list] = spec[list].as_array().into_iter().flatten().cloned().chain([entry]).collect();
}

pub fn entries_are_kept_repaired_and_removed(server: &Server) {
    let (story, root) = (&server.story, server.root());
    let documented = example("external-tenant.yaml").into_iter().find(|it| it["kind"] == KIND).unwrap()["spec"].take();
    edit(story, |spec| {
        spec["iam"] = json!({"syncInterval": "2s", "deletionGracePeriod": "0s"});
        for list in ["buckets", "policies", "users"] {
            spec[list] = documented[list].clone();
        }
        let settings = json!({
            "name": "full", "deletionPolicy": "Delete", "quota": "1Gi", "tags": {"a": "b"}, "anonymous": "Download",
            "encryption": {"algorithm": "AES256"}, "notifications": [],
        });
        add(spec, "buckets", settings);
        add(
            spec,
            "buckets",
            json!({"name": "locked", "objectLock": true, "retention": {"mode": "Governance", "days": 1}}),
        );
        add(spec, "policies", json!({"name": "full-rw", "buckets": [{"name": "full", "access": "ReadWrite"}]}));
        add(spec, "groups", json!({"name": "staff", "policies": ["full-rw"]}));
        let keys = json!([{"name": "bob-key", "generate": true, "policy": "full-rw"}]);
        add(spec, "users", json!({"name": "bob", "generate": true, "groups": ["staff"], "accessKeys": keys}));
        add(spec, "users", json!({"name": "idle", "generate": true, "disabled": true, "policies": ["readonly"]}));
    });
    reports(story, "Synced");
    let [backup, bob, key] = ["backup-credentials", "bob", "bob-key"].map(|secret| server.user(story, secret));
    assert!(backup.can_store("backups") && backup.is_denied("mc ls s3/full") && key.can_store("full"));
    assert!(server.login(ACCOUNT).is_denied("mc cat s3/full/hello"));
    let series = format!(r#"{{condition="IAMSynced",namespace="{}",tenant="nas.external"}} 1"#, story.namespace);
    wait("the series that its alert selects", || operator::fetch("/metrics").contains(&series));

    let [user, key_name] = ["backup-credentials", "bob-key"].map(|it| story.secret(it)["AWS_ACCESS_KEY_ID"].clone());
    root.sh(&format!(
        "mc admin user rm s3 {user}; mc admin user svcacct disable s3 {key_name}; mc admin group disable s3 staff
        mc version suspend s3/backups"
    ));
    wait("the drift to be repaired", || {
        backup.can_store("backups")
            && key.can_store("full")
            && root.json("version info s3/backups")["versioning"]["status"] == "Enabled"
    });

    edit(story, |spec| {
        (spec["users"][1]["accessKeys"], spec["users"][1]["disabled"]) = (Value::Null, true.into());
        (spec["users"][2]["policies"], spec["buckets"][1]["anonymous"]) = (json!(["writeonly"]), "None".into());
    });
    reports(story, "Synced");
    assert!(key.is_unknown() && bob.is_disabled());
    edit(story, |spec| {
        ["buckets", "policies", "users"].iter().for_each(|list| spec[*list] = documented[*list].clone());
        spec["groups"] = Value::Null;
    });
    reports(story, "Synced");
    assert!(bob.is_unknown() && root.try_sh("mc admin policy info s3 full-rw").is_err());
    assert_eq!(root.buckets(), ["backups", "locked", "old"]);
    assert!(server.login(("ada", "ada-password")).can_store("old"), "what was adopted stays");
}

pub fn a_claim_gets_a_secret_that_works(server: &Server) {
    let story = &server.story;
    edit(story, |spec| spec["selfService"] = story.self_service(json!({"defaults": {"quota": "1Gi"}})));
    let mut team = story.team();
    team.tenant["kind"] = KIND.into();
    let bucket = team.bound("uploads", json!({"secretName": "uploads-s3"}));
    let user = server.user(&team, "uploads-s3");
    assert!(user.can_store(&bucket) && user.is_denied("mc ls s3/backups"));
    assert_eq!(team.secret("uploads-s3")["ca.crt"].trim(), server.ca.trim());
    team.delete("BucketClaim", "uploads");
    wait("the claim's key to end", || user.is_unknown());
}
