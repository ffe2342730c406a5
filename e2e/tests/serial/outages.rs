//! The API server, a node or a MinIO is away, and comes back.

use std::time::{Duration, Instant};

use tenantry_e2e::{Cluster, Fault, Process, Story, Value, holds_for, json, manifests::spec, operator, wait};

#[test]
fn the_api_server_is_away_for_two_minutes_in_the_middle_of_a_change() {
    let user = json!({"name": "app", "generate": true, "policies": ["readwrite"]});
    let serving = Story::running(spec(1, 1, json!({"users": [user]})));
    let changing = serving.named("changing");
    changing.declare(spec(1, 1, json!({"serviceName": "changing"})));
    changing.ready();
    serving.synced();
    let (app, root) = (serving.user("app"), changing.root());
    root.fill(5);
    let (load, servers, old) = (app.start_load(), serving.processes(), changing.processes());
    changing.edit(|spec| spec["env"] = json!([{"name": "MINIO_SITE_NAME", "value": "new"}]));
    wait("the restart to begin", || changing.count_events("Restarting") == 1);

    // It hangs for one minute, is refused for another, and then starts with none of its watches or caches.
    let (server, rule) = (Process::api_server().id, "INPUT -p tcp --dport 6443 -j REJECT --reject-with tcp-reset");
    let is_away = || Cluster::get().kubectl(&["get", "--raw", "/readyz", "--request-timeout", "2s"], b"").is_err();
    let hung = Fault::begin(&format!("kill -STOP {server}"), &format!("kill -KILL {server}"));
    holds_for(60, "the API server hangs", is_away);
    let refused = Fault::begin(&format!("iptables -A {rule}"), &format!("iptables -D {rule}"));
    drop(hung);
    // A controller manager with leader election would have exited by now. The local one has none.
    Process::controller_manager().signal("KILL");
    holds_for(60, "the API server refuses", is_away);
    drop(refused);
    wait("the API server", || !is_away());

    serving.sync_bucket("afterwards");
    changing.restarted(&old);
    assert_eq!((root.verify(), changing.count_events("Restarting")), (5, 1));
    assert!(serving.list("Event", "").iter().all(|it| it["reason"] != "NodeNotReady"), "the cluster gave up a node");
    assert_eq!((load.finish().failures, serving.processes()), (String::new(), servers));
    operator::all_ready();
}

#[test]
fn a_node_is_cut_off_and_its_server_rejoins_and_is_healed() {
    let story = Story::running(spec(4, 1, json!({"healing": {"settle": "0s"}})));
    let root = story.root();
    root.fill(5);
    // The nodes of the client and the leader stay connected. Of the other nodes, the test cuts off the one whose server
    // the operator calls first.
    let node = |pod: Value| pod["spec"]["nodeName"].as_str().unwrap().to_owned();
    let leader = Cluster::get().find(operator::NAMESPACE, "Pod", &operator::leader()).unwrap();
    let spared = [node(story.get("Pod", "acme-client")), node(leader)];
    let lost = story.pods().into_iter().map(node).find(|node| !spared.contains(node)).unwrap();
    let (load, servers) = (root.resume_load(), story.processes());

    let cut = Fault::begin(&format!("ip link set {lost} nomaster"), &format!("ip link set {lost} master lan"));
    story.reports("Degraded", "DrivesOffline");
    story.sync_bucket("meanwhile");
    load.makes_progress();
    // Replacing a pod now would cost the quorum. The lost one still counts as ready, or the operator would replace it.
    story.edit(|spec| spec["env"] = json!([{"name": "TZ", "value": "UTC"}]));
    story.reports("Ready", "RollingRestart");
    holds_for(10, "no server is replaced", || story.processes() == servers);
    story.edit(|spec| spec["env"] = Value::Null);

    drop(cut);
    wait("the heal", || story.count_events("HealFinished") == 1);
    story.ready();
    assert!(load.finish().objects > 5 && root.can_store("meanwhile"));
    assert_eq!(story.processes(), servers);
    operator::all_ready();
}

#[test]
fn servers_that_accept_connections_and_never_answer_slow_no_other_tenant() {
    /// A third of the deadline of a call to MinIO. Waiting behind one such call would take longer.
    const UNHINDERED: Duration = Duration::from_secs(5);
    // With this probe the pod stays ready, and the operator goes on calling it.
    let users: Value = (0..40).map(|number| json!({"name": format!("app-{number}"), "generate": true})).collect();
    let more = json!({"readiness": {"tcpSocket": {"port": 9000}}, "users": users, "iam": {"syncInterval": "1s"}});
    let (hung, other) = (Story::running(spec(1, 1, more)), Story::running(spec(1, 1, json!({}))));
    hung.synced();
    let (server, before) = (Process::of(&hung.namespace, "acme-pool-0-0"), hung.processes());

    let frozen = Fault::freeze(&server);
    let is_reported = |kind, reason| hung.condition(kind).is_some_and(|it| it["reason"] == reason);
    let mut edits = 0;
    wait("status to say so", || {
        let (began, name) = (Instant::now(), format!("bucket-{edits}"));
        edits += 1;
        other.edit(|spec| {
            (spec["buckets"], spec["serviceMetadata"]) =
                (json!([{"name": name}]), json!({"minioServiceLabels": {"a": name}}));
        });
        wait("both controllers", || other.is("Ready") && other.is("IAMSynced"));
        assert!(began.elapsed() < UNHINDERED, "an edit of another Tenant took {:?}", began.elapsed());
        is_reported("Ready", "NotWritable") && is_reported("IAMSynced", "ServersNotReady")
    });

    drop(frozen);
    hung.ready();
    hung.synced();
    assert_eq!(hung.processes(), before);
}
