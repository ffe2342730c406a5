//! A server that was away, or lost its drive, gets its share of every object back.

use tenantry_e2e::{Story, Value, json, manifests::spec, wait};

/// Three servers, each with a side car that sees its drive, and each starting only while ConfigMap `gate` is open.
fn tenant() -> Story {
    let story = Story::begin();
    let container = |name, script, volume| story.container(name, script, &[(volume, "/mnt")]);
    set_gate(&story, "open");
    let more = json!({
        "healing": {"settle": "5s"},
        "initContainers": [container("gate", "until grep -q open /mnt/state; do sleep 0.5; done", "gate")],
        "sideCars": {
            "containers": [container("drive", "trap exit TERM; sleep 3600 & wait", "data0")],
            "volumes": [{"name": "gate", "configMap": {"name": "gate"}}],
        },
    });
    story.declare(spec(3, 1, more));
    story.ready();
    story
}

fn set_gate(story: &Story, state: &str) {
    story.apply(json!({"kind": "ConfigMap", "metadata": {"name": "gate"}, "data": {"state": state}}));
}

fn objects_on_drive(story: &Story) -> usize {
    let script = ["exec", "acme-pool-0-2", "--container", "drive", "--", "sh", "-c", "ls /mnt/load/*/xl.meta || true"];
    story.try_kubectl(&script, b"").unwrap().lines().count()
}

#[test]
fn objects_written_during_an_outage_reach_the_server_and_an_empty_volume_is_rebuilt() {
    let story = tenant();
    assert_eq!(story.status()["heal"], Value::Null, "starting is no outage");
    let root = story.root();
    root.sh("mc mb s3/load");

    set_gate(&story, "shut");
    story.delete_and_wait("pod acme-pool-0-2");
    story.says("Degraded", "DrivesOffline", "1 of 3 drives are offline");
    wait("the outage to show in full", || story.is("Ready") && story.status()["heal"] == "Waiting");
    assert_eq!([&story.status()["drivesOnline"], &story.status()["healthStatus"]], [&json!(2), &json!("yellow")]);
    root.fill(30);

    // Nothing reads the objects before the drive is looked at, since a read heals too.
    set_gate(&story, "open");
    wait("the heal", || story.count_events("HealFinished") == 1 && story.status()["heal"].is_null());
    assert_eq!(objects_on_drive(&story), 30);

    let volume = story.get("PersistentVolumeClaim", "data0-acme-pool-0-2")["spec"]["volumeName"].take();
    let load = root.resume_load();
    story.delete_and_wait("persistentvolumeclaim/data0-acme-pool-0-2 pod/acme-pool-0-2");
    wait("the next heal", || story.count_events("HealFinished") >= 2 && story.status()["healthStatus"] == "green");
    assert_ne!(story.get("PersistentVolumeClaim", "data0-acme-pool-0-2")["spec"]["volumeName"], volume);
    let tally = load.finish();
    assert_eq!((objects_on_drive(&story), tally.failures), (tally.objects, String::new()));
}

#[test]
fn no_pod_is_replaced_while_a_drive_heals() {
    let story = Story::running(spec(3, 1, json!({"healing": {"afterOutage": false}})));
    let root = story.root();
    root.fill(100);
    // A healing drive pauses after each object while its server has a request to answer.
    root.sh("mc admin config set s3 heal max_io=1 max_sleep=5s drive_workers=1");
    let head = r"POST / HTTP/1.1\r\nHost: s3\r\nContent-Type: application/x-www-form-urlencoded\r\nContent-Length: 9";
    let slow_request = format!(r"(printf '{head}\r\n\r\n'; sleep 3) | nc acme-pool-0-2.acme-hl 9000");
    root.sh(&format!("(while :; do {slow_request}; done) >/dev/null 2>&1 </dev/null &"));
    story.delete_and_wait("persistentvolumeclaim/data0-acme-pool-0-2 pod/acme-pool-0-2");
    story.reports("Degraded", "DrivesHealing");

    let servers = story.processes();
    story.edit(|spec| spec["env"] = json!([{"name": "TZ", "value": "UTC"}]));
    story.says("Ready", "RollingRestart", "until no drive is healing");
    assert_eq!(story.processes(), servers);
    root.sh("mc admin config reset s3 heal");
    wait("the heal to end", || story.status()["drivesHealing"] == 0);
    wait("the roll to begin", || story.processes() != servers);
}
