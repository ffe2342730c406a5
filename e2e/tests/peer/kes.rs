//! The real key server.

use tenantry_e2e::{Mc, Story, Value, json, wait};

use crate::operators::{Operators, served_by_theirs, spec, story};

const IMAGE: &str = "minio/kes:2025-03-12T09-35-18Z";
/// Its keys are in files, which last as long as its container does.
const CONFIGURATION: &str = "version: v1
address: 0.0.0.0:7373
admin:
  identity: ${MINIO_KES_IDENTITY}
tls:
  cert: /tmp/kes/server.crt
  key: /tmp/kes/server.key
keystore:
  fs:
    path: /tmp/keys
keys:
  - name: my-minio-key
";

fn declare(story: &Story) {
    story.put_secret("kes-config", &[("server-config.yaml", CONFIGURATION)]);
    let kes = json!({"kesSecret": {"name": "kes-config"}, "replicas": 1, "image": IMAGE});
    story.declare(spec(1, json!({"requestAutoCert": true, "kes": kes})));
}

fn store_encrypted(root: &Mc) {
    root.sh("mc mb s3/load; mc encrypt set sse-kms my-minio-key s3/load");
    root.fill(3);
    assert_eq!(root.json("stat s3/load/first-1")["metadata"]["X-Amz-Server-Side-Encryption"], "aws:kms");
}

fn restart_and_read(story: &Story, root: &Mc) {
    let servers = story.processes();
    story.delete_and_wait("pod acme-pool-0-0");
    story.restarted(&servers);
    wait("the server to answer", || root.try_sh("mc ls s3/load").is_ok());
    assert_eq!(root.verify(), 3);
}

#[test]
#[ignore = "needs PEER"]
fn a_new_tenant_encrypts_with_kes() {
    let story = story();
    declare(&story);
    story.ready();
    let root = story.inherited_root();
    store_encrypted(&root);
    restart_and_read(&story, &root);
}

#[test]
#[ignore = "needs PEER"]
fn a_tenant_with_kes_is_taken_over_and_a_new_pod_reads_what_was_encrypted() {
    let mut operators = Operators::theirs();
    let story = story();
    declare(&story);
    let root = served_by_theirs(&story, 1);
    store_encrypted(&root);
    let running = || -> (_, Value) { (story.processes(), story.get("Pod", "acme-kes-0")["metadata"]["uid"].take()) };
    let before = running();

    operators.run_ours();
    story.says("Ready", "Serving", "remain (1)");
    assert_eq!(running(), before);
    restart_and_read(&story, &root);
    assert_eq!(running().1, before.1);
}
