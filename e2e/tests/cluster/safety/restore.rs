//! Backups that come back in part, out of order, or out of date.

use tenantry_e2e::{
    Story, Value, json,
    manifests::{pool, spec},
    wait,
};

use super::delete_tenant;

/// The Secrets that are kept with the volumes, as a backup tool would create them again.
fn backup(story: &Story) -> Vec<Value> {
    let essence = |secret: Value| {
        let metadata = json!({"name": secret["metadata"]["name"], "labels": secret["metadata"]["labels"]});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": secret["data"]})
    };
    story.list("Secret", "tenantry.dev/kept-with-volumes").into_iter().map(essence).collect()
}

/// As a backup tool does, it skips a Secret that exists.
fn restore(story: &Story, secret: &Value) {
    if let Err(error) = story.try_kubectl(&["create", "--filename", "-"], secret.to_string().as_bytes()) {
        assert!(error.contains("AlreadyExists"), "{error}");
    }
}

#[test]
fn volumes_and_their_secrets_wait_for_each_other() {
    let declared = spec(1, 1, json!({"requestAutoCert": true, "certConfig": {"issuer": "Internal"}}));
    let story = Story::running(declared.clone());
    story.synced();
    let root = story.root();
    root.fill(3);
    delete_tenant(&story);
    let secrets = backup(&story);
    story.kubectl("delete secrets --selector tenantry.dev/kept-with-volumes");

    story.declare(declared.clone());
    story.says("Stalled", "KeptSecretsMissing", "acme-tenant-record");
    let (record, others): (Vec<_>, Vec<_>) =
        secrets.iter().partition(|it| it["metadata"]["name"] == "acme-tenant-record");
    restore(&story, record[0]);
    story.says("Stalled", "KeptSecretsMissing", "(acme-internal-ca, acme-root)");
    others.into_iter().for_each(|secret| restore(&story, secret));
    story.ready();
    wait("the client to see the CA again", || root.try_sh("mc ls s3").is_ok());
    assert_eq!(root.verify(), 3);

    delete_tenant(&story);
    story.delete_and_wait("persistentvolumeclaims --all");
    story.declare(declared);
    let message = story.reports("Stalled", "DeploymentGone");
    assert_eq!(story.names("PersistentVolumeClaim"), [""; 0]);
    story.kubectl(message.split_once("run: kubectl ").unwrap().1);
    story.ready();
}

#[test]
fn neither_a_renamed_pool_nor_an_old_record_changes_which_pools_serve() {
    let with =
        |pools: &[&str]| spec(1, 2, json!({"pools": pools.iter().map(|name| pool(name, 1, 2)).collect::<Value>()}));
    let story = Story::running(with(&["p0"]));
    story.declare(with(&["p-0"]));
    story.says("Stalled", "PoolMissing", "no pool joins");
    assert_eq!(story.names("StatefulSet"), ["acme-p0"]);
    let record = backup(&story).into_iter().find(|it| it["metadata"]["name"] == "acme-tenant-record").unwrap();

    story.declare(with(&["p0", "p1"]));
    story.ready();
    let root = story.root();
    root.fill(20);
    delete_tenant(&story);
    story.kubectl("delete secret acme-tenant-record");
    restore(&story, &record);
    story.declare(with(&["p0"]));
    story.says("Stalled", "UnknownVolumes", "claims of pool p1");
    assert_eq!(story.names("StatefulSet"), [""; 0]);

    story.declare(with(&["p0", "p1"]));
    story.ready();
    assert_eq!(root.verify(), 20);
}
