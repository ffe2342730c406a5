//! The servers need no operator to run, and an operator that stops half-way goes on where it was.

use tenantry_e2e::{
    Cluster, Story, json,
    manifests::{pool, spec, undecodable_side_cars},
    operator, wait,
};

#[test]
fn servers_outlive_the_operator_and_a_namespace_goes_without_it() {
    let story = Story::running(spec(3, 1, json!({"requestAutoCert": true})));
    let root = story.root();
    let load = root.start_load();

    let stopped = operator::stop();
    story.delete_and_wait("pod acme-pool-0-1");
    wait("the server to rejoin", || root.json("admin info s3")["info"]["backend"]["onlineDisks"] == 3);
    story.kubectl("wait pod/acme-pool-0-1 --for condition=Ready --timeout 120s");
    let before = story.processes();
    drop(stopped);
    story.edit(|spec| spec["healing"] = json!({"settle": "0s"}));
    wait("the outage that it missed to be healed", || story.count_events("HealFinished") == 1);
    story.ready();
    assert_eq!((story.processes(), load.finish().failures), (before, String::new()));

    let _stopped = operator::stop();
    story.kubectl(&format!("delete namespace {} --wait=false", story.namespace));
    wait("the namespace to go", || Cluster::get().find("", "Namespace", &story.namespace).is_none());
}

#[test]
fn a_drain_goes_on_across_restarts_of_the_operator() {
    let story = Story::running(spec(1, 1, json!({"pools": [pool("old", 1, 2), pool("new", 2, 1)]})));
    let root = story.root();
    let load = root.start_load();

    story.edit(|spec| spec["pools"][0]["decommission"] = true.into());
    wait("the drain to start", || story.count_events("DecommissionStarted") == 1);
    let stopped = operator::stop();
    // An upload that was under way can fail the drain, which the operator then repeats.
    wait("MinIO to finish alone", || {
        let status = root.sh("mc admin decommission status s3");
        status.contains("Complete") || status.contains("Failed")
    });
    drop(stopped);
    wait("the restart to be recorded", || story.count_events("Restarting") == 1);
    operator::restart();

    story.ready();
    wait("the drained pool's servers to go", || story.names("StatefulSet") == ["acme-new"]);
    assert_eq!((story.count_events("DecommissionStarted"), story.count_events("Restarting")), (1, 1));
    assert!(load.finish().objects > 20);
}

#[test]
fn a_stored_tenant_that_cannot_be_decoded_keeps_its_servers_and_holds_up_no_other() {
    let broken = Story::running(spec(1, 1, json!({"buckets": [{"name": "logs", "deletionPolicy": "Delete"}]})));
    broken.synced();
    let (root, servers) = (broken.root(), broken.processes());
    assert!(root.can_store("logs"));

    // The operator's first list of Tenants has the broken one between two good ones.
    let stopped = operator::stop();
    broken.edit(|spec| spec["sideCars"] = undecodable_side_cars());
    let good = ["aa", "zz"].map(|name| broken.named(name));
    good.iter().for_each(|it| it.declare(spec(1, 1, json!({"serviceName": it.name, "buckets": [{"name": "new"}]}))));
    drop(stopped);
    broken.says("Stalled", "Undecodable", "offset");
    broken.reports("IAMSynced", "Undecodable");
    good.iter().for_each(Story::synced);

    broken.edit(|spec| spec["sideCars"] = json!(null));
    broken.ready();
    broken.synced();
    assert_eq!((root.sh("mc cat s3/logs/hello"), broken.processes()), ("hello\n".into(), servers));
}
