//! Settings that MinIO would accept, but that would make objects unreadable or lock root out.

use tenantry_e2e::{Story, Value, json, manifests::spec, wait};

const OLD_KEY: &str = "main:b2xkLWtleS1vbGQta2V5LW9sZC1rZXktb2xkLWtleS0=";
const NEW_KEY: &str = "main:bmV3LWtleS1uZXcta2V5LW5ldy1rZXktbmV3LWtleS0=";
const HELD: &str = "nothing that it encrypted can be read";

#[test]
fn a_replaced_kms_key_waits_for_approval_and_the_old_one_outlives_the_tenant() {
    let story = Story::begin();
    story.put_secret("kms", &[("key", OLD_KEY)]);
    let env = json!([{"name": "MINIO_KMS_SECRET_KEY", "valueFrom": {"secretKeyRef": {"name": "kms", "key": "key"}}}]);
    let encrypted =
        spec(1, 1, json!({"env": env, "buckets": [{"name": "load", "encryption": {"algorithm": "AES256"}}]}));
    story.declare(encrypted.clone());
    story.ready();
    story.synced();
    let (root, before) = (story.root(), story.processes());
    root.fill(3);

    story.put_secret("kms", &[("key", NEW_KEY)]);
    story.says("Stalled", "RestartPending", HELD);
    assert_eq!((story.processes(), root.verify()), (before, 3));

    super::delete_tenant(&story);
    story.declare(encrypted);
    story.says("Stalled", "RestartPending", HELD);
    assert_eq!(story.names("StatefulSet"), [""; 0]);
    let [kept] = &story.list("Secret", "tenantry.dev/role=kms")[..] else { panic!("one key has been in force") };
    let kept = story.secret(kept["metadata"]["name"].as_str().unwrap());
    story.put_secret("kms", &[("key", &kept["MINIO_KMS_SECRET_KEY"])]);
    story.ready();
    assert_eq!(root.verify(), 3);
}

#[test]
fn a_key_file_is_watched_and_an_approved_change_keeps_both_keys() {
    let story = Story::begin();
    story.put_secret("kms", &[("key", OLD_KEY)]);
    let more = json!({
        "env": [{"name": "MINIO_KMS_SECRET_KEY_FILE", "value": "/kms/key"}],
        "additionalVolumes": [{"name": "kms", "secret": {"secretName": "kms"}}],
        "additionalVolumeMounts": [{"name": "kms", "mountPath": "/kms"}],
    });
    story.declare(spec(1, 1, more));
    story.ready();
    story.put_secret("kms", &[("key", NEW_KEY)]);
    assert!(story.approve()["warning"].as_str().unwrap().contains(HELD));
    wait("the new key to be in force", || story.status()["revision"] == 1);
    let kept = story.list("Secret", "tenantry.dev/role=kms");
    let key = |it: &Value| story.secret(it["metadata"]["name"].as_str().unwrap())["key-file"].clone();
    let keys = Vec::from_iter(kept.iter().map(key));
    assert!(keys.len() == 2 && [OLD_KEY, NEW_KEY].iter().all(|key| keys.iter().any(|it| it == key)));
}

#[test]
fn root_is_not_named_like_a_user_or_an_access_key() {
    let story = Story::begin();
    let name_root = |name| story.put_secret("root", &[("username", name), ("password", "the-password-of-root")]);
    name_root("first");
    story.put_secret("ops", &[("username", "ops"), ("password", "the-password-of-ops")]);
    story.declare(spec(1, 1, json!({"rootCredentials": {"name": "root"}, "users": [{"name": "ops"}]})));
    story.ready();
    story.synced();
    story.mc("first", "the-password-of-root").sh("mc admin user add s3 by-hand made-by-hand-1
         mc admin user svcacct add s3 by-hand --access-key its-key --secret-key made-by-hand-2");
    let before = story.processes();

    for (name, holder) in [("by-hand", "in MinIO"), ("ops", "in Secret ops"), ("its-key", "in MinIO")] {
        name_root(name);
        story.says("Stalled", "InvalidRootCredentials", holder);
    }
    name_root("first");
    story.ready();
    assert_eq!(story.processes(), before);
}
