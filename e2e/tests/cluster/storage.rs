//! Growing volumes, and adding and draining pools.

use tenantry_e2e::{
    Story, Value, holds_for, json,
    manifests::{pool, spec},
    wait,
};

fn size(spec: &mut Value) -> &mut Value {
    &mut spec["pools"][0]["volumeClaimTemplate"]["spec"]["resources"]["requests"]["storage"]
}

fn drain_state(story: &Story, index: usize) -> Value {
    story.status()["pools"][index]["decommission"]["state"].take()
}

#[test]
fn volumes_grow_with_no_restart_and_never_shrink() {
    let story = Story::running(spec(1, 2, json!({})));
    let root = story.root();
    let (load, before) = (root.start_load(), story.processes());

    story.edit(|spec| *size(spec) = "2048Mi".into());
    story.ready();
    let template_size = || {
        story
            .find("StatefulSet", "acme-pool-0")
            .map(|mut set| set["spec"]["volumeClaimTemplates"][1]["spec"]["resources"].take())
    };
    wait("the template to follow", || template_size() == Some(json!({"requests": {"storage": "2Gi"}})));
    assert!(
        story.list("PersistentVolumeClaim", "").iter().all(|claim| claim["status"]["capacity"]["storage"] == "2Gi")
    );

    story.edit(|spec| *size(spec) = "1Gi".into());
    story.says("Stalled", "VolumeCannotShrink", "restore the size");
    story.edit(|spec| *size(spec) = "2Gi".into());
    story.ready();
    assert_eq!((story.processes(), load.finish().failures), (before, String::new()));
    assert_eq!(
        story.pods()[0]["metadata"]["ownerReferences"][0]["uid"],
        story.get("StatefulSet", "acme-pool-0")["metadata"]["uid"]
    );
}

#[test]
fn a_class_that_cannot_expand_is_explained() {
    let mut fixed = spec(1, 1, json!({}));
    fixed["pools"][0]["volumeClaimTemplate"]["spec"]["storageClassName"] = "fixed-size".into();
    let story = Story::running(fixed);
    let root = story.root();
    let (load, before) = (root.start_load(), story.processes());
    story.edit(|spec| *size(spec) = "2Gi".into());
    story.says("Stalled", "VolumeCannotGrow", "allowVolumeExpansion");
    story.edit(|spec| *size(spec) = "1Gi".into());
    story.ready();
    assert_eq!((story.processes(), load.finish().failures), (before, String::new()));
}

#[test]
fn a_new_pool_costs_no_outage_until_it_can_run() {
    let story = Story::running(spec(1, 4, json!({})));
    let root = story.root();
    let (load, before) = (root.start_load(), story.processes());
    let first = &story.get("Tenant", "acme")["spec"]["pools"][0];
    let is_untouched = || story.processes()["acme-pool-0-0"] == before["acme-pool-0-0"];

    story.edit(|spec| spec["pools"] = json!([first, pool("small", 1, 2)]));
    story.says("Stalled", "InvalidParity", "pool small has erasure sets of 2 drives");

    let mut misspelt = pool("more", 2, 2);
    misspelt["volumeClaimTemplate"]["spec"]["storageClassName"] = "fats".into();
    story.edit(|spec| spec["pools"] = json!([first, misspelt]));
    story.says("Stalled", "StorageClassNotFound", "pool more cannot join yet");
    story.edit(|spec| spec["pools"] = json!([first]));
    story.ready();
    wait("the withdrawn pools to go", || {
        story.names("StatefulSet") == ["acme-pool-0"] && story.names("PersistentVolumeClaim").len() == 4
    });

    story.edit(|spec| spec["pools"] = json!([misspelt, first]));
    story.reports("Stalled", "StorageClassNotFound");
    assert!(is_untouched());
    assert_eq!(load.stop(), "");

    // The new pool is first in the spec, but MinIO gets it as the last pool.
    let load = root.resume_load();
    story.edit(|spec| spec["pools"] = json!([pool("more", 2, 2), first]));
    story.restarted(&before);
    let status = story.status();
    assert_eq!([&status["pools"][0]["ssName"], &status["pools"][1]["ssName"]], ["acme-pool-0", "acme-more"]);
    assert_eq!(status["drivesOnline"], 8);

    let joined = story.processes();
    story.edit(|spec| spec["pools"].as_array_mut().unwrap().reverse());
    story.ready();
    assert_eq!(story.processes(), joined);
    assert!(load.finish().objects > 20);
}

#[test]
fn the_first_pool_drains_and_a_drain_can_be_cancelled() {
    // One worker, and many objects, make the drain slow enough to interrupt.
    let more = json!({
        "pools": [pool("old", 1, 2), pool("new", 1, 4)],
        "env": [{"name": "_MINIO_DECOMMISSION_WORKERS", "value": "1"}],
        "volumeDeletionPolicy": "Delete",
    });
    let story = Story::running(spec(1, 1, more));
    let root = story.root();
    root.sh("mkdir /tmp/many; cd /tmp/many; for n in $(seq 1500); do echo $n >$n; done; mc -q mb s3/many; mc -q mirror . s3/many >/dev/null");
    let load = root.start_load();

    story.edit(|spec| spec["pools"][0]["decommission"] = true.into());
    wait("the drain to start", || drain_state(&story, 0) == "Draining");
    story.edit(|spec| spec["pools"][0]["decommission"] = false.into());
    story.ready();
    assert_eq!(drain_state(&story, 0), "Canceled");

    story.edit(|spec| spec["pools"][0]["decommission"] = true.into());
    story.ready();
    assert!(
        story.condition("Ready").unwrap()["message"]
            .as_str()
            .unwrap()
            .contains("pool old is drained; remove its entry")
    );
    wait("its servers and claims to go", || {
        story.names("StatefulSet") == ["acme-new"] && story.names("PersistentVolumeClaim").len() == 4
    });
    assert_eq!(
        root.json("admin info s3")["info"]["backend"]["standardSCParity"],
        1,
        "parity stays that of the first pool"
    );

    let remaining = story.processes();
    story.edit(|spec| drop(spec["pools"].as_array_mut().unwrap().remove(0)));
    story.ready();
    assert_eq!(story.processes(), remaining);
    assert!(load.finish().objects > 20);
    assert_eq!(root.sh("mc ls s3/many | wc -l"), "1500\n");
}

/// Keeps 16 uploads of 20 seconds each under way, so that some have chosen each pool whenever a drain starts.
const SLOW_UPLOADS: &str = r#"
export MC_REGION=us-east-1
cd /tmp/load; head -c 200000 /dev/urandom >slow
for client in $(seq 16); do
  (
    sleep $client; count=0
    until [ -e stop ]; do
      count=$((count + 1)); name=slow-$client-$count
      mc -q cp --limit-upload 10KB slow s3/load/$name && echo "$(sha256sum <slow | cut -d' ' -f1)  $name" >>acknowledged
    done
    touch stopped-$client
  ) >/dev/null 2>&1 &
done
until grep -q slow acknowledged; do sleep 0.5; done
"#;

#[test]
fn an_upload_that_outlasts_a_drain_is_not_left_behind() {
    let story = Story::running(spec(1, 1, json!({"pools": [pool("a", 1, 2), pool("b", 1, 2)]})));
    let root = story.root();
    root.fill(20);
    root.sh(SLOW_UPLOADS);

    story.edit(|spec| spec["pools"][1]["decommission"] = true.into());
    wait("the drain to end", || ["Complete", "Failed"].iter().any(|state| drain_state(&story, 1) == *state));
    root.sh("cd /tmp/load; touch stop; until [ $(ls stopped-* | wc -l) = 16 ]; do sleep 0.5; done");

    wait("the pool's servers to go", || story.names("StatefulSet") == ["acme-a"]);
    story.ready();
    assert!(root.verify() > 36);
    assert!(story.count_events("DecommissionRepeated") > 0);
}

#[test]
fn a_pool_that_is_removed_keeps_serving_until_it_is_drained() {
    let story = Story::running(spec(1, 1, json!({"pools": [pool("a", 1, 2), pool("b", 1, 2)]})));
    let root = story.root();
    let (load, before) = (root.start_load(), story.processes());
    let without = spec(1, 1, json!({"pools": [pool("a", 1, 2)]}));

    story.declare(without.clone());
    story.says("Stalled", "PoolMissing", "add it back");
    holds_for(2, "both pools serve", || story.processes() == before);

    story.kubectl("delete tenant acme --cascade=foreground");
    wait("the servers to stop", || story.pods().is_empty());
    story.declare(without);
    story.reports("Stalled", "PoolMissing");
    wait("both pools to serve again", || {
        story.status()["healthStatus"] == "green" && story.status()["servers"] == "2/2"
    });
    load.makes_progress();

    // The test does by hand what the operator does: it lets the servers find each other, and repeats a drain that an
    // upload has failed.
    holds_for(16, "both pools serve", || story.status()["servers"] == "2/2");
    let argument = root.sh("mc admin decommission status s3 --json | grep -o 'http://acme-b[^\"]*' | head -n 1");
    let start = format!("mc admin decommission start s3 '{}'", argument.trim());
    root.sh(&start);
    wait("the drain to be complete", || {
        let status = root.sh("mc admin decommission status s3 --json");
        if status.contains(r#""failed":true"#) {
            root.sh(&start);
        }
        status.contains(r#""complete":true"#)
    });
    story.ready();
    wait("its servers to go", || story.names("StatefulSet") == ["acme-a"]);
    assert!(load.finish().objects > 20);
    assert_eq!(story.names("PersistentVolumeClaim").len(), 4, "Retain keeps a drained pool's claims");
}
