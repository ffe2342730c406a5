//! Changes that replace pods, one at a time or all together, and changes that must not.

use tenantry_e2e::{Story, Value, holds_for, images, json, manifests::spec, wait};

/// How many of the four servers do not run, and how many are not in the Service.
fn stopped_and_not_ready(story: &Story) -> (usize, usize) {
    let pods = story.pods();
    let staying = pods.iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
    let servers = staying.map(|pod| &pod["status"]["containerStatuses"][0]);
    let running: Vec<_> = servers.filter(|server| server["state"]["running"].is_object()).collect();
    (4 - running.len(), 4 - running.iter().filter(|server| server["ready"] == true).count())
}

fn replaced(story: &Story, before: &std::collections::BTreeMap<String, String>) -> Vec<String> {
    let now = story.processes();
    before.iter().filter(|(name, process)| now.get(*name) != Some(process)).map(|(name, _)| name.clone()).collect()
}

#[test]
fn a_rolling_change_fails_no_request_and_a_bad_one_stops_after_one_pod() {
    let story = Story::running(spec(4, 1, json!({})));
    let root = story.root();
    let load = root.start_load();
    let before = story.processes();

    // The variable would restart all servers, which must wait until the pod settings have proved themselves.
    story.edit(|spec| {
        spec["pools"][0]["resources"] = json!({"requests": {"cpu": 1000}});
        spec["env"] = json!([{"name": "MINIO_SITE_NAME", "value": "one"}]);
    });
    story.says("Ready", "Unschedulable", "Insufficient cpu");
    story.edit(|spec| spec["env"] = Value::Null);
    story.reports("Ready", "Unschedulable");
    holds_for(5, "only one pod was replaced", || replaced(&story, &before) == ["acme-pool-0-0"]);
    assert!(story.is("Degraded"));

    story.edit(|spec| spec["pools"][0]["resources"] = json!({"requests": {"cpu": "10m"}}));
    wait("the roll to end", || {
        let (stopped, not_ready) = stopped_and_not_ready(&story);
        assert!(stopped <= 1, "two servers are down at once");
        assert!(not_ready <= 2, "fewer than half of the servers are in the Service");
        story.is("Ready")
    });
    assert!(story.pods().iter().all(|pod| pod["spec"]["containers"][0]["resources"]["requests"]["cpu"] == "10m"));
    assert_eq!(story.status()["revision"], 0);
    assert_eq!(load.finish().failures, "");
}

#[test]
fn a_layout_that_cannot_lose_a_server_still_rolls_and_a_setting_that_crashes_it_is_taken_back() {
    let story = Story::running(spec(2, 1, json!({})));
    let root = story.root();
    let (load, before) = (root.start_load(), story.processes());
    story.edit(|spec| spec["env"] = json!([{"name": "TZ", "value": "UTC"}]));
    story.says("Ready", "RollingRestart", "interrupts service");
    story.restarted(&before);
    let objects = load.finish().objects;
    assert!(objects > 20);

    let (load, before) = (root.resume_load(), story.processes());
    let working = story.get("Tenant", "acme")["spec"]["env"].take();
    let add = |variable: Value| story.edit(|spec| spec["env"] = json!([working[0], variable]));
    add(json!({"name": "MINIO_STORAGE_CLASS_STANDARD", "value": "EC:3"}));
    story.says("Stalled", "InvalidParity", "EC:1");
    add(json!({"name": "MINIO_SERVER_URL", "value": "ftp://minio"}));
    story.says("Stalled", "PreflightFailed", "FATAL Invalid MINIO_SERVER_URL");
    assert_eq!(story.processes(), before);

    // It would describe the drives, so only the real servers can try it.
    add(json!({"name": "MINIO_CONFIG", "value": "/absent.yaml"}));
    story.says("Stalled", "SettingsRolledBack", "FATAL");
    wait("the servers to take writes again", || story.status()["healthStatus"] == "green");
    story.edit(|spec| spec["env"] = working.clone());
    story.ready();
    assert!(load.finish().objects > objects);
}

#[test]
fn an_upgrade_is_tried_first_and_then_restarts_all_servers_together() {
    let story = Story::running(spec(4, 1, json!({"image": images::old_minio(), "requestAutoCert": true})));
    let root = story.root();
    let versions = || {
        root.json("admin info s3")["info"]["servers"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["version"].to_string())
            .collect::<Vec<_>>()
    };
    let (old, before, load) = (versions(), story.processes(), root.start_load());

    story.edit(|spec| spec["image"] = "localhost/minio:no-such-tag".into());
    story.says("Stalled", "PreflightFailed", "cannot pull image localhost/minio:no-such-tag");
    story.edit(|spec| spec["image"] = images::old_minio().into());
    story.ready();
    wait("the preflight pods to go", || story.list("Pod", "tenantry.dev/preflight").is_empty());
    assert_eq!(story.processes(), before);
    assert_eq!(load.stop(), "");

    let load = root.resume_load();
    story.edit(|spec| spec["image"] = images::minio().into());
    story.restarted(&before);
    assert!(load.finish().objects > 20);
    let new = versions();
    assert!(new.len() == 4 && new.iter().all(|version| *version == new[0] && *version != old[0]), "{old:?} {new:?}");
    assert_eq!((story.count_events("Restarting"), story.count_events("PodReplaced")), (1, 0));
}

#[test]
fn rotating_root_restarts_the_servers_once_and_users_stay_in_sync() {
    let story = Story::begin();
    story.put_secret("root", &[("username", "first"), ("password", "first-password")]);
    let app = json!({"name": "app", "generate": true, "policies": ["readwrite"]});
    story.declare(spec(2, 1, json!({"rootCredentials": {"name": "root"}, "users": [app]})));
    story.ready();
    story.synced();
    let app = story.user("app");
    let (load, before) = (app.start_load(), story.processes());

    story.put_secret("root", &[("username", "second"), ("password", "short")]);
    story.says("Stalled", "InvalidRootCredentials", "8 characters");
    assert_eq!(story.processes(), before);
    story.put_secret("root", &[("username", "second"), ("password", "second-password")]);
    story.restarted(&before);

    story.sync_bucket("later");
    assert!(story.mc("second", "second-password").can_store("later"));
    assert!(story.mc("first", "first-password").try_sh("mc ls s3").is_err());
    assert_eq!(story.count_events("Restarting"), 1);
    assert!(load.finish().objects > 20);
    wait("the old password's copy to go", || story.list("Secret", "tenantry.dev/role=environment").len() == 1);
}

#[test]
fn a_manual_restart_waits_and_a_pod_deleted_meanwhile_rejoins() {
    let story = Story::running(spec(3, 1, json!({"restartPolicy": "Manual"})));
    let root = story.root();
    let (load, before) = (root.start_load(), story.processes());
    let region = || root.json("admin info s3")["info"]["region"].take();

    story.edit(|spec| spec["env"] = json!([{"name": "MINIO_SITE_REGION", "value": "us-east-1"}]));
    let message = story.reports("Ready", "RestartPending");
    assert_eq!(story.status()["pendingRestart"]["changes"], json!(["MINIO_SITE_REGION"]));
    story.delete_and_wait("pod acme-pool-0-1");
    wait("the server to rejoin", || story.status()["servers"] == "3/3" && story.status()["healthStatus"] == "green");
    assert_eq!((replaced(&story, &before), region()), (vec!["acme-pool-0-1".into()], Value::Null));

    let before = story.processes();
    story.kubectl(message.split_once("run: kubectl ").unwrap().1);
    story.restarted(&before);
    assert_eq!((region(), &story.status()["pendingRestart"]), ("us-east-1".into(), &Value::Null));
    assert!(load.finish().objects > 20);
}

#[test]
fn edits_that_need_no_restart_cause_none() {
    let declared = spec(1, 1, json!({"requestAutoCert": true, "certConfig": {"issuer": "Internal"}}));
    let story = Story::running(declared.clone());
    let root = story.root();
    let (load, before) = (root.start_load(), story.processes());

    story.declare(declared);
    story.kubectl("label tenant acme team=storage");
    story.edit(|spec| {
        spec["buckets"] = json!([{"name": "logs"}]);
        spec["users"] = json!([{"name": "app", "generate": true}]);
        spec["services"] = json!({"s3": {"type": "NodePort"}, "console": {"enabled": false}});
        spec["serviceMetadata"] = json!({"minioServiceLabels": {"a": "b"}});
        spec["healing"] = json!({"settle": "1h"});
        spec["imagePullPolicy"] = "IfNotPresent".into();
        // A Tenant that runs keeps the image it has.
        spec["image"] = Value::Null;
    });
    story.ready();
    story.synced();

    // What the operator made is made again as it was.
    let (password, copy) = (
        story.secret("acme-root"),
        story.list("Secret", "tenantry.dev/role=environment")[0]["metadata"]["name"].take(),
    );
    for lost in [copy.as_str().unwrap(), "acme-root", "acme-certs", "acme-tenant-record"] {
        story.kubectl(&format!("delete secret {lost}"));
        wait("the Secret to return", || story.find("Secret", lost).is_some());
    }
    story.kubectl(r#"patch tenant acme --subresource status --type merge --patch {"status":null}"#);
    story.ready();
    assert_eq!((story.secret("acme-root"), story.processes()), (password, before));
    assert_eq!(load.finish().failures, "");
}
