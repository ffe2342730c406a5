//! Policies, users and buckets, when the operator is killed.

use tenantry_e2e::{Cluster, Story, Value, json, manifests::spec, operator, wait};

const USERS: usize = 5;

#[test]
fn a_removal_that_was_cut_short_is_finished_by_the_next_operator() {
    let user = |number| {
        let key = json!({"name": format!("key-{number}"), "generate": true, "policy": "rw"});
        json!({"name": format!("app-{number}"), "generate": true, "groups": ["team"], "accessKeys": [key]})
    };
    let declared = json!({
        "iam": {"deletionGracePeriod": "0s"},
        "policies": [{"name": "rw", "buckets": [{"name": "logs", "access": "ReadWrite"}]}],
        "groups": [{"name": "team", "policies": ["rw"]}],
        "users": (0..USERS).map(user).collect::<Value>(),
        "buckets": [{"name": "logs"}, {"name": "doomed", "deletionPolicy": "Delete"}],
    });
    let story = Story::running(spec(1, 1, declared));
    story.synced();
    let (root, key) = (story.root(), story.user("key-0"));
    assert!(key.can_store("logs") && root.can_store("doomed"));

    // A frozen MinIO answers admin calls and holds S3 calls. With no bucket declared, the pass gets as far as the
    // buckets' removal, and hangs there.
    root.sh("mc admin service freeze s3");
    story.edit(|spec| ["policies", "groups", "users", "buckets"].into_iter().for_each(|list| spec[list] = json!([])));
    wait("the policy to go", || root.try_sh("mc admin policy info s3 rw").is_err());
    let kill = ["--namespace", operator::NAMESPACE, "delete", "pods", "--all", "--grace-period=0", "--force"];
    Cluster::get().kubectl(&kill, b"").unwrap();
    let stopped = operator::stop();
    assert!(!story.is("IAMSynced"));
    story.delete_and_wait("pod acme-pool-0-0 --grace-period=1");
    wait("the bucket, still there", || root.try_sh("timeout 5 mc cat s3/doomed/hello").is_ok());
    drop(stopped);

    story.synced();
    assert_eq!(root.sh("mc admin user list s3; mc admin group list s3").trim(), "");
    assert!(key.try_sh("mc ls s3/logs").is_err());
    assert_eq!(root.sh("mc find s3"), "s3/logs\ns3/logs/hello\n");
}
