//! What was made with `mc` comes under the Tenant with not one write to MinIO.

use tenantry_e2e::{Story, json, manifests::spec};

use super::{plugin, stored_settings, watched_drive};

const BY_HAND: &str = r#"
cat >/tmp/policy <<'END'
{"Version": "2012-10-17", "Statement": [{"Sid": "Own", "Effect": "Allow", "Action": ["s3:*"],
 "Resource": ["arn:aws:s3:::plain", "arn:aws:s3:::plain/*"], "Condition": {"IpAddress": {"aws:SourceIp": "0.0.0.0/0"}}}]}
END
mc admin policy create s3 own /tmp/policy
mc admin user add s3 Ada@example.com hunter2-ada
mc admin user add s3 bob hunter2-bob
mc admin policy attach s3 own --user Ada@example.com
mc admin group add s3 staff bob
mc admin policy attach s3 readonly --group staff
mc admin group add s3 former bob
mc admin policy attach s3 readwrite --group former
mc admin group disable s3 former
mc admin user svcacct add s3 Ada@example.com --access-key ada-key --secret-key hunter2-key --policy /tmp/policy
mc admin user svcacct add s3 bob --access-key bob-key --secret-key hunter2-off
mc admin user svcacct disable s3 bob-key
mc mb s3/plain s3/public s3/odd
mc mb --with-lock s3/locked
mc retention set --default governance 30d s3/locked
mc version enable s3/plain
mc quota set s3/plain --size 1GB
mc tag set s3/plain 'team=on&cost=010'
mc ilm rule add s3/plain --prefix tmp/ --expire-days 7
mc anonymous set download s3/public/docs
mc ilm rule add s3/odd --size-gt 1MiB --expire-days 7
"#;

#[test]
fn applying_what_is_imported_changes_nothing() {
    let story = Story::begin();
    let declared = json!({
        "sideCars": watched_drive(&story),
        "buckets": [{"name": "declared", "deletionPolicy": "Delete"}],
        "users": [{"name": "app", "generate": true}],
    });
    story.declare(spec(1, 1, declared));
    story.ready();
    story.synced();
    story.root().sh(BY_HAND);
    story.put_secret("acme-user-bob", &[("username", "another"), ("password", "long enough")]);
    let before = stored_settings(&story);

    let fields = plugin(&story, "import", "").exits(0);
    assert!(!format!("{fields:?}").contains("hunter2"));
    for omitted in ["Group former", "lifecycle of Bucket odd", "AccessKey acme-user-bob-2-key-"] {
        assert!(fields.err.contains(omitted), "{omitted}");
    }
    let secrets = plugin(&story, "import --secrets", "").exits(0).out;
    story.try_kubectl(&["create", "--filename", "-"], secrets.as_bytes()).unwrap();
    story.try_kubectl(&["patch", "tenant", "acme", "--type", "merge", "--patch", &fields.out], b"").unwrap();
    story.synced();

    let synced = |kind: &str| story.status()["iam"][kind]["synced"].take();
    assert_eq!(["policies", "groups", "users", "accessKeys", "buckets"].map(synced), [1, 1, 3, 1, 5]);
    let plain = &story.get("Tenant", "acme")["spec"]["buckets"][3];
    assert_eq!(
        (&plain["tags"], &plain["lifecycle"][0]["expireDays"]),
        (&json!({"team": "on", "cost": "010"}), &json!(7))
    );
    assert_eq!(stored_settings(&story), before);
    assert!(story.user("acme-user-ada-example-com").can_store("plain"));
    assert_eq!(plugin(&story, "import -o json", "").exits(0).json(), json!({"spec": {}}));
}
