//! A bad entry fails alone, and says why.

use serde_json::json;
use tenantry_minio::{Credentials, iam::Login};

use crate::support::{Minio, PASSWORD, Tenant, synced};

const SPEC: &str = r#"
policies:
- {name: good, buckets: [{name: good, access: ReadWrite}]}
- {name: good, buckets: [{name: other, access: Read}]}
- {name: torn, document: '{"Statement": ['}
- {name: not-action, document: {Statement: [{Effect: Allow, NotAction: ["s3:PutObject"], Resource: "*"}]}}
- {name: foreign, document: {Statement: [{Effect: Allow, Action: "ec2:RunInstances", Resource: "*"}]}}
- {name: misspelt, document: {Statement: [{Effect: Allow, Action: "s3:GetObjekt", Resource: "*"}]}}
- {name: readwrite, buckets: [{name: good, access: Read}]}
- {name: no-map, documentFrom: {configMapKeyRef: {name: absent, key: a.json}}}
- {name: no-key, documentFrom: {configMapKeyRef: {name: policies, key: b.json}}}
- {name: from-file, documentFrom: {configMapKeyRef: {name: policies, key: a.json}}}
- {name: nothing}
- {name: "a,b", buckets: [{name: good, access: Read}]}
groups: [{name: lost, policies: [typo]}]
users:
- {name: alice, policies: [good, from-file], accessKeys: [{name: long-key}, {name: users-name}]}
- {name: bob, policies: [typo], accessKeys: [{name: reader}]}
- {name: carol, groups: [typo]}
- {name: twin}
- {name: short}
- {name: equals}
- {name: rooted}
- {name: odd-keys}
- {name: absent}
- {name: redefined, policies: [readwrite]}
- {name: keys-name}
ldapBindings: [{user: "uid=ada,dc=example", policies: [good]}]
buckets:
- {name: Not_Valid}
- {name: good}
- {name: good, quota: 1}
- {name: existing, objectLock: true}
- {name: no-kms, encryption: {algorithm: AES256}}
- {name: no-lock, retention: {mode: Compliance, days: 1}}
- {name: no-tier, lifecycle: [{transition: {days: 1, tier: COLD}}], tags: {still: set}}
- {name: no-target, notifications: [{arn: "arn:minio:sqs::absent:webhook", events: ["s3:ObjectCreated:*"]}]}
- {name: stray, policy: {Statement: {Effect: Allow, Principal: "*", Action: "s3:GetObject", Resource: "arn:aws:s3:::good/*"}}}
"#;

/// Each pending item's kind, name and reason, and a part of its message.
const EXPECTED: &[(&str, &str)] = &[
    ("Bucket Not_Valid InvalidName", "use 3 to 63 of a-z"),
    ("Bucket good Duplicate", "an earlier entry"),
    ("Bucket existing ObjectLockMismatch", "only at creation"),
    ("Bucket no-kms KMSNotConfigured", "needs a KMS"),
    ("Bucket no-lock ObjectLockMismatch", "set objectLock: true"),
    ("Bucket no-tier InvalidSetting", "declare the tier"),
    ("Bucket no-target InvalidSetting", "MINIO_NOTIFY_"),
    ("Bucket stray InvalidPolicy", "bucket name does not match"),
    ("Policy good Duplicate", "an earlier entry"),
    ("Policy torn InvalidPolicy", "not valid JSON"),
    ("Policy not-action InvalidPolicy", "NotAction"),
    ("Policy foreign InvalidPolicy", "ec2:RunInstances"),
    ("Policy misspelt InvalidPolicy", "s3:GetObjekt"),
    ("Policy readwrite InvalidName", "built in"),
    ("Policy no-map ConfigMapNotFound", "ConfigMap absent not found"),
    ("Policy no-key InvalidPolicy", "no key b.json; it has keys a.json"),
    ("Policy nothing InvalidPolicy", "exactly one of"),
    ("Policy a,b InvalidName", "no comma"),
    ("Group lost UnknownPolicy", "no policy typo"),
    ("User bob UnknownPolicy", "no policy typo"),
    ("User carol UnknownGroup", "no group typo"),
    ("User twin Duplicate", "same access key as Secret alice"),
    ("User short InvalidCredentials", "at least 8"),
    ("User equals InvalidCredentials", "holds ="),
    ("User rooted InvalidCredentials", "root user's name"),
    ("User odd-keys InvalidSecret", "has keys id, token"),
    ("User absent SecretNotFound", "Secret absent not found"),
    ("User redefined DependencyPending", "Policy readwrite is pending"),
    ("User keys-name AccessKeyTaken", "another account"),
    ("AccessKey long-key InvalidCredentials", "at most 20"),
    ("AccessKey users-name AccessKeyTaken", "another account"),
    ("AccessKey reader DependencyPending", "its user is pending"),
    ("LDAPBinding user:uid=ada,dc=example LDAPNotEnabled", "spec.identity.ldap"),
];

#[tokio::test]
async fn each_bad_entry_fails_alone_and_names_its_cause() {
    let minio = Minio::start().await;
    let (mut tenant, mc) = (Tenant::new(&minio), minio.root());
    mc.run("mb m/existing");
    mc.run("admin user add m dave dave-password");
    mc.run("admin user svcacct add m dave --access-key daves-key --secret-key dave-password");
    for (secret, access_key, secret_key) in [
        ("twin", "alice", PASSWORD),
        ("short", "shorty", "seven77"),
        ("equals", "a=b=c", PASSWORD),
        ("rooted", "root", PASSWORD),
        ("redefined", "erin", PASSWORD),
        ("keys-name", "daves-key", PASSWORD),
        ("users-name", "dave", PASSWORD),
        ("long-key", "more-than-twenty-bytes", PASSWORD),
    ] {
        tenant.login(secret, access_key, secret_key);
    }
    tenant.secret("odd-keys", &[("id", "frank"), ("token", PASSWORD)]);
    let pasted = r#"{"Statement": {"Effect": "Allow", "Action": "s3:GetObject", "Resource": "*"}}"#;
    let file: std::collections::BTreeMap<_, _> = [("a.json".to_owned(), pasted.to_owned())].into();
    tenant.sources.add_config_map("policies", file.into());

    let status = tenant.apply(SPEC).await.status();
    let notes = status.pending.as_deref().unwrap();
    let items: Vec<_> = notes.iter().map(|note| format!("{} {} {}", note.kind, note.name, note.reason)).collect();
    assert_eq!(items, Vec::from_iter(EXPECTED.iter().map(|(item, _)| *item)), "{notes:#?}");
    for (note, (_, part)) in notes.iter().zip(EXPECTED) {
        assert!(note.message.contains(part), "{note:?}");
        assert!(
            [PASSWORD, "seven77", "a=b=c", "dave", "frank"].iter().all(|it| !note.message.contains(it)),
            "{note:?}"
        );
    }
    assert_eq!(tenant.sweep().await.status(), status, "a second pass says the same");

    assert!(mc.can_write("existing/a") && mc.run("tag list m/no-tier").contains("still"));
    let alice = minio.login("alice", PASSWORD);
    assert!(alice.can_write("good/a") && alice.can_read("existing/a"));
    assert!(mc.can("admin policy list m") && !mc.can("stat m/no-kms"));

    synced(tenant.apply("{}").await);
    assert!(mc.can("admin user info m dave") && mc.can("admin user svcacct info m daves-key"));
}

#[tokio::test]
async fn credentials_survive_byte_for_byte() {
    let minio = Minio::start().await;
    let mut tenant = Tenant::new(&minio);
    let spec = "buckets: [{name: logs}]\nusers: [{name: alice, policies: [readwrite], accessKeys: [{name: reader}]}]";
    for (user, password) in [
        ("a+b@example.com", r#"it's "quoted" \n \"#),
        ("with space & %20", "$HOME ${x} `id` $(id) %s"),
        ("zoë", "pässwörd 密码 🔑 <&>"),
        ("team/app", "two\nlines\tand a tab"),
    ] {
        tenant.login("alice", user, password);
        tenant.login("reader", "reader", password);
        synced(tenant.apply(spec).await);
        assert!(minio.login(user, password).can_write("logs/a"), "{user}");
        assert!(minio.login("reader", password).can_read("logs/a"), "{user}");
        assert_eq!(synced(tenant.sweep().await), [""; 0]);
    }
}

#[tokio::test]
async fn minio_opens_an_envelope_of_several_chunks() {
    let minio = Minio::start().await;
    let client = Minio::client(minio.address);
    let overhead = json!({"secretKey": "", "status": "enabled"}).to_string().len();
    for size in [16_383, 16_384, 16_385, 3 * 16_384] {
        let credentials = Credentials::new("alice", "x".repeat(size - overhead));
        client.put_user(&credentials, true).await.unwrap();
        assert!(matches!(client.try_login(&credentials).await, Ok(Login::Accepted(_))), "{size}");
    }
}

#[tokio::test]
async fn a_policy_for_a_missing_bucket_is_warned_of_and_a_group_that_minio_refuses_is_not_sent() {
    let minio = Minio::start().await;
    let mut tenant = Tenant::new(&minio);
    let spec = r#"
buckets: [{name: logs}]
groups: [{name: "a=b"}]
policies:
- {name: right, buckets: [{name: logs, access: Read}]}
- {name: any, document: {Statement: {Effect: Allow, Action: "s3:*", Resource: "arn:aws:s3:::team-*"}}}
- {name: misspelt, document: {Statement: {Effect: Deny, Action: "s3:*", Resource: "arn:aws:s3:::lgos/*"}}}
"#;
    let status = tenant.apply(spec).await.status();
    let notes = [status.pending, status.warnings].into_iter().flatten().flatten();
    let notes = Vec::from_iter(notes.map(|it| format!("{} {}", it.name, it.reason)));
    assert_eq!(notes, ["a=b InvalidName", "misspelt UnknownBucket"]);

    Minio::client(minio.address).create_bucket("lgos", false).await.unwrap();
    assert_eq!(tenant.sweep().await.status().warnings, None);
}
