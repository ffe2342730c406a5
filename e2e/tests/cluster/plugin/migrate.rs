//! `migrate` foresees a takeover, and writes nothing.

use tenantry_e2e::{
    Story, json,
    predecessor::{CONFIGURATION, spec},
};

use super::{as_reader, manifest, plugin};

#[test]
fn migrate_finds_what_the_takeover_then_does() {
    let spec = spec(1, json!({"users": [{"name": "dismissed"}, {"name": "rotated"}]}));
    let story = Story::inherited(spec.clone());
    for user in ["dismissed", "rotated"] {
        story.put_secret(user, &[("CONSOLE_ACCESS_KEY", user), ("CONSOLE_SECRET_KEY", "hunter2-first")]);
    }
    let root = story.inherited_root();
    root.sh("mc admin user add s3 rotated hunter2-second; mc admin policy attach s3 consoleAdmin --user rotated");
    let users = || root.sh("mc --json admin user list s3; mc --json admin user info s3 rotated");
    let (before, servers) = (users(), story.processes());
    let flags = as_reader(&story);
    let migrate = |more: &str, code| plugin(&story, &format!("migrate {flags}{more}"), "").exits(code);

    story.put_secret("acme-env", &[("config.env", &CONFIGURATION.replace("off", "on"))]);
    let stopped = migrate(" -o json", 1).json()["tenants"][0]["obstacle"].take();
    assert!(stopped["reason"] == "TakeoverMismatch" && stopped["message"].as_str().unwrap().contains("MINIO_BROWSER"));

    story.put_secret("acme-env", &[("config.env", CONFIGURATION)]);
    let report = migrate("", 0).out;
    for expected in ["with no restart", "dismissed does not exist", "rotated has another password", "Do not uninstall"]
    {
        assert!(report.contains(expected) && !report.contains("hunter2"), "{expected}");
    }
    let plan = plugin(&story, &format!("plan -f - -o json {flags}"), &manifest(&spec)).exits(0).json();
    assert_eq!(plan["tenants"][0]["restarts"], json!([]));
    assert_eq!(users(), before);

    story.hand_over();
    story.ready();
    assert_eq!(story.processes(), servers);
    assert_eq!(migrate(" -o json", 0).json()["tenants"][0]["awaitsTakeover"], false);
}
