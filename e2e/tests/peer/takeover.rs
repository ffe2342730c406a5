//! From MinIO's operator to ours, and back.

use tenantry_e2e::{json, wait};

use crate::operators::{Operators, served_by_theirs, spec, story};

#[test]
#[ignore = "needs PEER"]
fn a_tenant_is_taken_over_under_load_and_handed_back() {
    let mut operators = Operators::theirs();
    let story = story();
    story.declare(spec(4, json!({"requestAutoCert": true, "subPath": "/data"})));
    let root = served_by_theirs(&story, 4);
    wait("every drive", || root.try_sh("mc --json admin info s3").is_ok_and(|it| it.contains(r#""onlineDisks":4,"#)));
    let (load, servers) = (root.start_load(), story.processes());

    operators.run_ours();
    story.says("Ready", "Serving", "pods with the sidecar of MinIO's operator remain (4)");
    assert_eq!(story.processes(), servers);
    story.delete_and_wait("pod acme-pool-0-2");
    story.says("Ready", "Serving", "remain (3)");
    wait("the new pod to join", || story.status()["servers"] == "4/4" && story.status()["drivesOnline"] == 4);
    assert_eq!(load.finish().failures, "");

    // The steps of "The way back" in docs/migration.md.
    operators.stop_ours();
    story.kubectl("delete secret acme-tenant-record acme-iam-record acme-takeover --ignore-not-found");
    story.kubectl("delete poddisruptionbudget -l v1.min.io/tenant=acme");
    story.kubectl(r#"patch serviceaccount acme-sa -p {"automountServiceAccountToken":true}"#);
    operators.run_theirs();
    served_by_theirs(&story, 4);
    assert!(root.verify() > 20);
}

#[test]
#[ignore = "needs PEER"]
fn a_tenant_that_runs_as_root_and_is_scraped_still_writes_after_its_first_restart() {
    let mut operators = Operators::theirs();
    let story = story();
    let mut owner = story.container("owner", "chown -R 1000:1000 /v; chmod 755 /v", &[("data0", "/v")]);
    owner["securityContext"] = json!({});
    let mut spec = spec(1, json!({"requestAutoCert": true, "initContainers": [owner]}));
    spec["pools"][0]["securityContext"] = json!({"runAsUser": 0, "runAsGroup": 0, "runAsNonRoot": false});
    spec["prometheusOperator"] = true.into();
    story.declare(spec);
    let root = served_by_theirs(&story, 1);
    let servers = story.processes();

    operators.run_ours();
    story.says("Ready", "Serving", "remain (1)");
    assert_eq!(story.processes(), servers);
    story.kubectl("annotate tenant acme tenantry.dev/restart=1");
    story.restarted(&servers);
    root.sh("mc mb s3/second");
    assert!(root.can_store("first"));
}
