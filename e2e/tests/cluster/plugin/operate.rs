//! `status`, `restart` and `heal`.

use tenantry_e2e::{Story, json, manifests::spec, wait};

use super::{plugin, watched_drive};

#[test]
fn status_names_the_remedy_and_restart_carries_it_out() {
    let story = Story::running(spec(1, 1, json!({"restartPolicy": "Manual"})));
    let screen = plugin(&story, "status", "").exits(0).out;
    assert!(screen.contains(": ready, health green") && screen.contains("acme-pool-0-0  Ready"), "{screen}");
    plugin(&story, "status absent", "").exits(3);
    assert!(plugin(&story, "heal", "").exits(1).err.contains("one drive"));
    assert!(plugin(&story, "import --as stranger", "").exits(3).err.contains("forbidden"));

    let before = story.processes();
    story.edit(|spec| {
        spec["env"] = json!([{"name": "MINIO_SITE_NAME", "value": "east"}]);
        spec["users"] = json!([{"name": "absent"}]);
    });
    story.reports("Ready", "RestartPending");
    story.reports("IAMSynced", "SecretNotFound");
    let problems = plugin(&story, "status acme -o json", "").exits(1).json()["tenants"][0]["problems"].take();
    assert!(problems[0]["message"].as_str().unwrap().contains("kubectl tenantry restart acme"));
    assert_eq!([&problems[0]["reason"], &problems[1]["reason"]], ["RestartPending", "SecretNotFound"]);

    let approved = plugin(&story, "restart --wait -o json", "").exits(0).json();
    assert_eq!((&approved["class"], &approved["changes"]), (&json!("Together"), &json!(["MINIO_SITE_NAME"])));
    let approved = story.processes();
    assert!(story.is("Ready") && approved != before);

    assert!(plugin(&story, "restart --wait", "").exits(0).err.contains("of 1 replaced"));
    assert!(story.is("Ready") && story.processes() != approved);

    story.kubectl("annotate tenant acme tenantry.dev/paused=true");
    assert!(plugin(&story, "restart", "").exits(1).err.contains("paused"));
}

#[test]
fn heal_gives_a_drive_back_what_it_lost() {
    let story = Story::begin();
    story.declare(spec(1, 4, json!({"sideCars": watched_drive(&story), "buckets": [{"name": "load"}]})));
    story.ready();
    story.synced();
    story.root().fill(10);
    let on_drive = |script: &str| {
        story.try_kubectl(&["exec", "acme-pool-0-0", "--container", "drive", "--", "sh", "-c", script], b"").unwrap()
    };
    let objects = || on_drive("ls /mnt/load/*/xl.meta || true").lines().count();
    wait("every object to be on the drive", || objects() == 10);
    on_drive("rm -r /mnt/load/*");

    let tally = plugin(&story, "heal -o json", "").exits(0).json();
    assert!(tally["checked"].as_u64().unwrap() >= 10, "{tally}");
    assert_eq!(objects(), 10);
}
