//! Bucket settings that need something outside MinIO.

use tenantry_e2e::{Story, images, json, wait};

use super::{NEVER, declare, environment};

/// Appends the body of each request to `/tmp/received`.
const RECEIVER: &str = r#"
mkdir -p /tmp/www/cgi-bin
cat >/tmp/www/cgi-bin/hook <<'END'
#!/bin/sh
head -c "${CONTENT_LENGTH:-0}" >>/tmp/received
printf 'Content-Type: text/plain\r\n\r\n'
END
chmod +x /tmp/www/cgi-bin/hook
touch /tmp/received
exec httpd -f -p 8080 -h /tmp/www"#;

#[test]
fn objects_are_encrypted_retained_and_announced_as_declared() {
    let story = Story::begin();
    story.serve("receiver", &images::client(), 8080, RECEIVER);
    let env = environment(&[
        ("MINIO_KMS_SECRET_KEY", "main:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="),
        ("MINIO_SITE_REGION", "north-1"),
        ("MINIO_NOTIFY_WEBHOOK_ENABLE_hook", "on"),
        ("MINIO_NOTIFY_WEBHOOK_ENDPOINT_hook", "http://receiver:8080/cgi-bin/hook"),
    ]);
    let notification = json!({"arn": "arn:minio:sqs::hook:webhook", "events": ["s3:ObjectCreated:*"], "prefix": "in/"});
    let buckets = json!([
        {"name": "uploads", "notifications": [notification], "encryption": {"algorithm": "aws:kms", "keyId": "main"}},
        {"name": "vault", "objectLock": true, "retention": {"mode": "Compliance", "days": 1}, "encryption": {"algorithm": "AES256"}},
    ]);
    declare(&story, NEVER, json!({"env": env, "buckets": buckets, "users": [{"name": "app", "generate": true}]}));
    story.ready();
    story.synced();
    assert_eq!(story.secret("app")["AWS_REGION"], "north-1");

    let root = story.root();
    assert!(root.can_store("uploads/other") && root.can_store("uploads/in") && root.can_store("vault"));
    let received = wait("the notification", || {
        Some(story.kubectl("exec receiver -- cat /tmp/received")).filter(|text| text.contains("uploads/in/hello"))
    });
    assert!(received.contains("s3:ObjectCreated:Put") && !received.contains("other"), "{received}");

    let encryption =
        |object: &str| root.json(&format!("stat s3/{object}"))["metadata"]["X-Amz-Server-Side-Encryption"].take();
    assert_eq!([encryption("uploads/in/hello"), encryption("vault/hello")], ["aws:kms", "AES256"]);
    assert!(root.try_sh("mc rm --versions --force --bypass s3/vault/hello").is_err());
    assert_eq!(root.sh("mc cat s3/vault/hello"), "hello\n");
}
