//! SFTP, bucket DNS and KES.

use tenantry_e2e::{Story, images, json, manifests::spec, openssl, wait};

#[test]
fn sftp_serves_a_declared_user_with_or_without_tls() {
    let story = Story::running(spec(
        1,
        1,
        json!({
            "features": {"enableSFTP": true},
            "buckets": [{"name": "inbox"}, {"name": "private"}],
            "policies": [{"name": "inbox", "buckets": [{"name": "inbox", "access": "ReadWrite"}]}],
            "users": [{"name": "app", "policies": ["inbox"]}],
        }),
    ));
    let user = ("app", "app-password");
    story.put_secret("app", &[("username", user.0), ("password", user.1)]);
    story.synced();
    assert_eq!(story.sftp(user, "put hello inbox/\nget inbox/hello back", "cat back").unwrap(), "hello\n");
    assert_eq!(story.root().sh("mc cat s3/inbox/hello"), "hello\n");
    assert!(story.sftp((user.0, "wrong-password"), "pwd", "").unwrap_err().contains("Permission denied"));
    drop(story.sftp(user, "put hello private/", ""));
    assert_eq!(story.root().sh("mc ls s3/private"), "");

    let (host_key, before) = (story.sftp_host_key(user), story.processes());
    story.edit(|spec| spec["requestAutoCert"] = true.into());
    story.restarted(&before);
    assert_eq!(story.sftp_host_key(user), host_key);
}

#[test]
fn a_bucket_is_reached_by_its_host_name_with_no_sidecar() {
    let more = json!({"requestAutoCert": true, "features": {"bucketDNS": true}, "buckets": [{"name": "photos", "versioning": "Enabled"}]});
    let story = Story::running(spec(2, 1, more));
    story.synced();
    assert!(story.pods().iter().all(|pod| pod["spec"]["containers"][1].is_null()));
    let (root, secret) = (story.root(), story.secret("acme-root"));
    let url = format!("https://{}.svc.{}", story.namespace, story.cluster_domain());
    let by_host = story.mc_at(&url, (&secret["MINIO_ROOT_USER"], &secret["MINIO_ROOT_PASSWORD"]), "off");
    wait("a write by host name", || by_host.can_store("photos"));
    assert_eq!(root.sh("mc cat s3/photos/hello"), "hello\n");

    root.sh("mc mb s3/by-hand s3/with.dot");
    wait("a write to a bucket made by hand", || by_host.can_store("by-hand"));
    story.says("Ready", "Serving", "no Service can be made for with.dot");
    root.sh("mc rb --force s3/by-hand");
    wait("its Service to go", || story.find("Service", "by-hand").is_none());
}

/// There is no image of KES to test with. MinIO's stands in, and exits at KES's arguments.
#[test]
fn kes_gets_its_objects_and_servers_do_not_depend_on_one_that_is_down() {
    let story = Story::running(spec(1, 1, json!({})));
    story.edit(|spec| spec["kes"] = json!({"kesSecret": {"name": "kes"}, "replicas": 1, "image": images::minio()}));
    story.says("Ready", "SecretNotFound", "spec.kes.kesSecret");
    // As MinIO's operator makes the key.
    let own = openssl::certificate("minio", openssl::Key::Ed25519, &["minio"], None);
    story.edit_object("Secret", "acme-client-tls", |secret| {
        secret["stringData"] = json!({"public.crt": own.certificate, "private.key": own.key});
    });
    story.put_secret("kes", &[("server-config.yaml", "version: v1")]);
    story.says("Stalled", "ServerCrashed", "no KES pod is ready");

    let variable =
        || story.get("StatefulSet", "acme-kes")["spec"]["template"]["spec"]["containers"][0]["env"][0].take();
    let identity = json!({"name": "MINIO_KES_IDENTITY", "value": openssl::identity(&own.certificate)});
    wait("KES to know the servers' key", || variable() == identity);
    let served = openssl::describe(&story.secret("acme-kes-certs")["server.crt"]);
    assert!(served.contains(&format!("DNS:acme-kes-hl-svc.{}.svc.", story.namespace)), "{served}");
    assert_eq!(story.secret("acme-certs")["CAs_kes.crt"], story.get("ConfigMap", "kube-root-ca.crt")["data"]["ca.crt"]);
    assert!(story.get("Secret", "acme-client-tls")["metadata"]["ownerReferences"].is_null());
    assert_eq!(story.pods().len(), 1, "the S3 Service must select no pod of KES");
    let root = story.root();
    wait("the server to go on serving", || root.try_sh("mc mb --ignore-existing s3/plain").is_ok());

    story.edit(|spec| spec["kes"] = json!(null));
    story.ready();
    wait("KES to go", || story.find("StatefulSet", "acme-kes").is_none());
}
