//! Everything that a deployment has comes back in a new one.

use std::{
    collections::BTreeMap,
    fs,
    io::{BufRead, BufReader, Write},
    process::Stdio,
};

use flate2::{Compression, write::GzEncoder};
use tenantry_backup_job::{NewBackup, back_up, list, open, restore_all};
use tenantry_minio::{Credentials, Error, Files, bucket::Encryption};

use crate::support::{KMS, Minio, PASSPHRASE, VAULT, backup, id};

const ODD_KEYS: &[&str] = &[
    " lead",
    "trail ",
    " /both / ",
    "#hash",
    ";semi",
    "a+b",
    "100%",
    "%2F%0A",
    "what?x=1&y",
    "*",
    "[a]{b}",
    "back\\slash",
    "-dash",
    "a:b,c'\"",
    "line\nbreak\n",
    "cr\r",
    "tab\t\x01\x1f\x7f",
    "caf\u{e9}",
    "cafe\u{301}",
    "😀/\u{feff}\u{2028}",
    "／",
    "a／b",
    "‛",
    "‛‛␊",
    "‛\n",
    "line␊break␊",
    "␀␡␠",
    "．",
    "．．/x",
    "‛．",
    "a．",
    "...",
    "full/",
    "．．．/",
];

const IAM: &str = r#"
policy() { echo '{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":["'$1'"],"Resource":["arn:aws:s3:::*"]}]}'; }
policy s3:GetObject >get.json
policy s3:PutObject >put.json
mc admin policy create m get get.json
for user in ann off member barred; do mc admin user add m $user $user-secret-key; done
mc admin policy attach m readwrite --user ann
mc admin policy attach m readwrite --user off
mc admin group add m readers member
mc admin group add m writers barred
mc admin policy attach m get --group readers
mc admin policy attach m writeonly --group writers
mc admin group disable m writers
mc admin user disable m off
key() { mc admin user svcacct add m ann --access-key $1 --secret-key $1-secret-key "${@:2}"; }
key whole
key narrow --policy put.json --expiry "$(date -u -d '+2 days' +%FT%TZ)"
key stopped --policy get.json
"#;

const SETTINGS: &str = r#"
mc mb --with-lock m/locked
mc retention set --default governance 1d m/locked
mc ilm rule add --expire-days 30 m/data
mc tag set m/data team=a
mc anonymous set download m/data/public
mc version enable m/data
mc event add m/empty arn:minio:sqs::hook:webhook --event put
head -c 6000000 /dev/urandom | mc pipe --part-size 5MiB --tags big=yes m/data/parts
"#;

async fn fill(source: &Minio) {
    for bucket in ["data", "empty", "sealed", "scratch"] {
        source.client.create_bucket(bucket, false).await.unwrap();
    }
    source.sh(&format!("{IAM}{SETTINGS}"));
    let stopped = source.client.export_iam().await.unwrap().access_keys["stopped"].clone();
    source.client.disable_access_key("stopped", stopped.limits.policy.as_ref()).await.unwrap();
    source.client.set_bucket_encryption("sealed", &Encryption::kms("key")).await.unwrap();

    for key in ODD_KEYS {
        source.put("data", key, key).await;
    }
    let long = vec!["é".repeat(100); 5].join("/") + "/ ‛\n";
    source.put_with("data", &long, &[("x-amz-tagging", "long=1")], b"long").await;
    source.put("data", "nothing", "").await;
    source.put_with("data", "folder/", &[("x-amz-meta-mode", "755"), ("x-amz-tagging", "a=b")], b"").await;
    source.put("data", "folder/file", "older").await;
    source.put("data", "folder/file", "in a folder").await;
    let mut gzip = GzEncoder::new(Vec::new(), Compression::best());
    gzip.write_all(&[b'a'; 1000]).unwrap();
    let headers = [
        ("content-type", "text/x-odd; charset=utf-8"),
        ("content-encoding", "gzip"),
        ("content-language", "de"),
        ("content-disposition", "attachment; filename=\"a b\""),
        ("cache-control", "max-age=60"),
        ("x-amz-meta-owner", "Ann <a&b>"),
        ("x-amz-tagging", "a%20b=c%2Bd%2F%3D&empty="),
    ];
    source.put_with("data", "page.html", &headers, &gzip.finish().unwrap()).await;
    let special = [("x-amz-meta-mtime", "yesterday"), ("x-amz-meta-tier", "gold"), ("x-amz-meta-name", "Zoë")];
    source.put_with("data", "special #1", &special, b"x").await;
    source.put_with("sealed", "special", &special, b"x").await;
    source.put_with("data", "sse-s3", &[("x-amz-server-side-encryption", "AES256")], b"x").await;
    for bucket in ["sealed", "locked", "scratch"] {
        source.put(bucket, "file", bucket).await;
    }
    source.client.set_bucket_quota("data", 1000).await.unwrap();
}

/// Only MinIO's own refusal counts as one. A call that got no answer is repeated.
async fn is_allowed<T>(call: impl AsyncFn() -> Result<T, Error>) -> bool {
    for _ in 0..5 {
        match call().await {
            Ok(_) => return true,
            Err(Error::Refused { status: 403, .. }) => return false,
            Err(error) => eprintln!("{error}"),
        }
    }
    panic!("MinIO neither allowed nor refused the call");
}

/// Whether each identity can read, and can write.
async fn rights(minio: &Minio) -> Vec<(&'static str, bool, bool)> {
    let mut rights = Vec::new();
    for name in ["ann", "off", "member", "barred", "whole", "narrow", "stopped"] {
        let client = minio.client.signing_as(Credentials::new(name, format!("{name}-secret-key")));
        let can_read = is_allowed(async || client.get_object("locked", "file", 1 << 20).await).await;
        let can_write = is_allowed(async || client.put_object("sealed", name, &[].into(), Vec::new()).await).await;
        rights.push((name, can_read, can_write));
    }
    rights
}

/// MinIO writes the time of the last change into a lifecycle, and a policy's actions in any order.
async fn settings(minio: &Minio, bucket: &str) -> Files {
    let mut files = minio.client.export_bucket_files(bucket).await.unwrap();
    files.remove("notification.xml");
    if let Some(text) = files.get_mut("lifecycle.xml") {
        *text = format!("{:?}", minio.client.bucket_lifecycle(bucket).await.unwrap());
    }
    if let Some(text) = files.get_mut("policy.json") {
        let mut words: Vec<_> = text.split(['"', ',', '[', ']']).collect();
        words.sort_unstable();
        *text = words.concat();
    }
    files
}

#[tokio::test]
async fn objects_users_and_settings_come_back() {
    let vault = Minio::with(true, &[("MINIO_SITE_REGION", "far-1")]).await;
    vault.client.create_bucket(VAULT, false).await.unwrap();
    let new = Minio::with(false, &[KMS, ("MINIO_SITE_REGION", "eu-1")]).await;
    let url = format!("{}/minio/health/live", new.server.url);
    let source = Minio::with(
        true,
        &[KMS, ("MINIO_NOTIFY_WEBHOOK_ENABLE_hook", "on"), ("MINIO_NOTIFY_WEBHOOK_ENDPOINT_hook", &url)],
    )
    .await;
    fill(&source).await;
    let mut before = BTreeMap::new();
    for bucket in ["data", "empty", "locked", "sealed"] {
        before.insert(bucket, (source.contents(bucket).await, settings(&source, bucket).await));
    }
    assert!(ODD_KEYS.iter().all(|key| before["data"].0.contains_key(*key)));
    source.sh("echo x | mc pipe --enc-c m/empty/=MzJieXRlc2xvbmdzZWNyZXRrZXltdXN0cHJvdmlkZWQ m/empty/private");

    let prefix = " a*b #‛␊\n/．/";
    let run = source.run(&vault, prefix);
    let made = back_up(&run, &NewBackup { exclude: vec!["scr*".into()], ..backup(1) }).await.unwrap();
    assert_eq!(made.summary.objects, before.values().map(|it| it.0.len() as u64).sum::<u64>());
    let warnings = made.summary.warnings.join("\n");
    let expected =
        ["(SSE-C) are left out, in \"empty\".", "versions of objects are left out, in \"data\".", "\"locked\"."];
    assert!(expected.iter().all(|it| warnings.contains(it)) && warnings.lines().count() == 3, "{warnings}");
    assert_eq!(list(&run.target).await.unwrap(), std::slice::from_ref(&made.summary));
    assert_eq!(open(&run.target, &run.passphrase, None).await.unwrap(), (made.summary.clone(), backup(1).kubernetes));
    assert_eq!(vault.keys(VAULT, "").await, vault.keys(VAULT, prefix).await);
    for key in vault.keys(VAULT, "").await {
        assert!(!String::from_utf8_lossy(&vault.get(VAULT, &key).await).contains("secret-key"), "{key}");
    }
    back_up(&run, &NewBackup { exclude: vec!["scr*".into()], ..backup(2) }).await.unwrap();
    assert_eq!(run.progress.borrow().objects_to_copy, 0);

    let restored = restore_all(&new.run(&vault, prefix), &id(2)).await.unwrap();
    assert_eq!((restored.objects, restored.bytes), (made.summary.objects, made.summary.bytes));
    assert!(
        matches!(&restored.warnings[..], [only] if only.contains("notification setting of \"empty\"")),
        "{restored:?}"
    );
    // With the quota and the lock in place, as if the Job had been killed just before it ended.
    assert_eq!(restore_all(&new.run(&vault, prefix), &id(2)).await.unwrap(), restored);

    assert!(new.client.buckets().await.unwrap().iter().eq(before.keys()));
    for (bucket, (contents, files)) in &before {
        assert_eq!(new.contents(bucket).await, *contents, "{bucket}");
        assert_eq!(settings(&new, bucket).await, *files, "{bucket}");
    }
    assert!(new.list("sealed", "").await.iter().all(|it| it.headers["x-amz-server-side-encryption"] == "aws:kms"));
    assert!(new.client.export_iam().await.unwrap() == source.client.export_iam().await.unwrap());
    let expected = [
        ("ann", true, true),
        ("off", false, false),
        ("member", true, false),
        ("barred", false, false),
        ("whole", true, true),
        ("narrow", false, true),
        ("stopped", false, false),
    ];
    assert_eq!((rights(&source).await, rights(&new).await), (expected.into(), expected.into()));
}

#[tokio::test]
async fn the_manuals_recipe_needs_no_tenantry() {
    let (source, vault) = (Minio::start().await, Minio::vault().await);
    source.client.create_bucket("photos", false).await.unwrap();
    source.client.put_user(&Credentials::new("ann", "ann-secret-key"), true).await.unwrap();
    let long = vec!["x".repeat(200); 5].join("/");
    let mut files = vec![("a b/$(c)\n*", "odd"), (long.as_str(), "long"), ("changed", "old")];
    for (key, content) in &files {
        source.put("photos", key, content).await;
    }
    source.put("photos", "folder/", "").await;
    back_up(&source.run(&vault, "acme/"), &backup(1)).await.unwrap();
    files[2].1 = "new";
    source.put("photos", "changed", "new").await;
    let latest = NewBackup { id: "20261231T020000Z-nightly".into(), ..backup(2) };
    back_up(&source.run(&vault, "acme/"), &latest).await.unwrap();

    let page = include_str!("../../../../docs/backup-format.md");
    let recipe: String = page.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap()).collect();
    fs::write(vault.directory.path().join("recipe"), recipe).unwrap();
    // age reads a passphrase only from a terminal, which `script` gives it.
    let mut shell =
        vault.shell("MC_HOST_s3=$MC_HOST_m TERM=dumb timeout 300 script -qec 'bash -euo pipefail recipe' /dev/null");
    let mut shell = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut keyboard, mut screen) = (shell.stdin.take().unwrap(), BufReader::new(shell.stdout.take().unwrap()));
    let mut printed = Vec::new();
    while screen.read_until(b':', &mut printed).unwrap() > 0 {
        if printed.ends_with(b"Enter passphrase:") {
            writeln!(keyboard, "{PASSPHRASE}").unwrap();
        }
    }
    let printed = String::from_utf8_lossy(&printed);
    assert!(
        shell.wait().unwrap().success() && printed.contains("ann-secret-key") && printed.contains("List"),
        "{printed}"
    );
    for (key, content) in files {
        assert_eq!(fs::read_to_string(vault.directory.path().join("photos").join(key)).unwrap(), content);
    }
}
