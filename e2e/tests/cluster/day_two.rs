//! Volumes that grow, maintenance windows and NetworkPolicies.

use tenantry_e2e::{Story, Value, holds_for, json, manifests::spec, wait};

#[test]
fn volumes_grow_up_to_their_limit_and_a_restart_waits_for_its_window() {
    let story = Story::begin();
    let mut declared = spec(1, 1, json!({"networkPolicy": {}, "selfService": story.self_service(json!({}))}));
    declared["pools"][0]["autoGrow"] = json!({"threshold": 30, "step": "100%", "max": "128Mi"});
    let claim = &mut declared["pools"][0]["volumeClaimTemplate"]["spec"];
    (claim["storageClassName"], claim["resources"]["requests"]["storage"]) = ("sized".into(), "64Mi".into());
    story.declare(declared);
    story.ready();
    story.reports("SpaceAvailable", "BelowThreshold");
    let (root, before) = (story.root(), story.processes());
    let store = |name| {
        root.sh(&format!(
            "head -c 22000000 /dev/urandom >/tmp/part; mc mb -p s3/data; mc -q cp /tmp/part s3/data/{name}"
        ))
    };

    store("first");
    wait("the drive to grow", || story.status()["usage"]["rawCapacity"] == 128 << 20);
    assert_eq!(story.status()["pools"][0]["volumeSize"], "128Mi");
    store("second");
    story.says("SpaceAvailable", "VolumesFilling", "at autoGrow.max, 128Mi");
    assert!(story.is("Ready") && story.count_events("VolumeGrowing") == 1);

    let team = story.team();
    let admits_team = || story.get("NetworkPolicy", "acme-servers")["spec"].to_string().contains(&team.namespace);
    assert!(!admits_team());
    team.bound("data", json!({}));
    wait("the team's namespace to be admitted", admits_team);

    let window = |hours_away| {
        let start = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(hours_away);
        json!([{"start": start.strftime("%H:%M").to_string(), "duration": "1h", "timeZone": "Etc/UTC"}])
    };
    story.edit(|spec| {
        (spec["maintenanceWindows"], spec["env"]) =
            (window(12), json!([{"name": "MINIO_SITE_NAME", "value": "north"}]));
        spec["networkPolicy"] = Value::Null;
    });
    story.reports("Ready", "RestartScheduled");
    assert!(story.status()["pendingRestart"]["waitsUntil"].is_string() && !story.is("Stalled"));
    holds_for(2, "the server runs on", || story.processes() == before);
    story.edit(|spec| spec["maintenanceWindows"] = window(0));
    story.restarted(&before);
    assert_eq!(story.names("NetworkPolicy"), [""; 0]);
}
