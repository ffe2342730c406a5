//! What is wrong gets a reason and a remedy, and harms no earlier backup.

use std::{fs, path::Path, time::Duration};

use tenantry_backup_job::{Run, back_up, list, open, reason, restore_all, restore_some};
use tenantry_minio::{Credentials, Secret};

use crate::{
    generations::wrap_rclone,
    support::{Minio, VAULT, assert_fails, backup, id, selection},
};

#[tokio::test]
async fn a_wrong_or_full_target_is_explained() {
    let (source, other, mut vault) = (Minio::start().await, Minio::start().await, Minio::with(true, &[]).await);
    for (minio, bucket) in [(&source, "data"), (&other, VAULT), (&vault, VAULT)] {
        minio.client.create_bucket(bucket, false).await.unwrap();
    }
    source.put("data", "small", "one").await;
    let run = source.run(&vault, "a/");
    assert_fails(open(&run.target, &run.passphrase, None).await, reason::BACKUP_NOT_FOUND, "no complete backup");
    back_up(&run, &backup(1)).await.unwrap();

    let with = async |change: fn(&mut Run)| {
        let mut run = source.run(&vault, "a/");
        change(&mut run);
        back_up(&run, &backup(2)).await
    };
    let refused = reason::TARGET_REFUSED;
    assert_fails(with(|it| it.target.bucket = "none".into()).await, refused, "Create the bucket");
    assert_fails(
        with(|it| it.target.server.credentials = Credentials::new("x", "y")).await,
        refused,
        "Correct the keys",
    );
    let stranger = |run: &mut Run| {
        run.target.server.ca = Some(rcgen::generate_simple_self_signed(["x".into()]).unwrap().cert.pem().into());
    };
    assert_fails(with(stranger).await, refused, "Give the CA");
    assert_fails(with(|it| it.target.prefix = "a/../".into()).await, refused, "prefix");
    assert_fails(with(|it| it.minio.credentials = Credentials::new("x", "y")).await, reason::SOURCE_UNAVAILABLE, "403");
    assert_fails(back_up(&other.run(&vault, "a/"), &backup(2)).await, reason::PREFIX_TAKEN, "Tenant acme/store");
    assert_fails(back_up(&other.run(&other, ""), &backup(2)).await, refused, "this Tenant itself");
    assert_eq!(other.keys(VAULT, "").await, [""; 0]);
    assert_fails(open(&run.target, &Secret::new("guess"), None).await, reason::WRONG_PASSPHRASE, &id(1));

    source.put_with("data", "large", &[], &vec![1; 200_000]).await;
    assert_fails(with(|it| it.rclone = it.scratch.join("none")).await, reason::MOVER_FAILED, "Cannot start");
    let mut idle = source.run(&vault, "a/");
    wrap_rclone(&mut idle, &source, "true");
    assert_fails(back_up(&idle, &backup(2)).await, reason::VERIFICATION_FAILED, "\"large\"");
    assert_fails(restore_some(&idle, None, &selection("data", "idle")).await, reason::VERIFICATION_FAILED, "\"small\"");
    vault.client.set_bucket_quota(VAULT, 100_000).await.unwrap();
    assert_fails(back_up(&run, &backup(2)).await, reason::TARGET_FULL, "Make room");
    assert_eq!(restore_all(&other.run(&vault, "a/"), &id(1)).await.unwrap().objects, 1);
    assert_eq!(list(&run.target).await.unwrap().len(), 1);

    vault.stop();
    assert_fails(back_up(&run, &backup(2)).await, reason::TARGET_UNREACHABLE, "Check its endpoint");
}

#[tokio::test]
async fn an_altered_backup_is_refused() {
    let (source, vault) = (Minio::start().await, Minio::vault().await);
    source.client.create_bucket("data", false).await.unwrap();
    source.put("data", "file", "one").await;
    let run = source.run(&vault, "");
    back_up(&run, &backup(1)).await.unwrap();
    let summary = String::from_utf8(vault.get(VAULT, &format!("backups/{}/summary.json", id(1))).await).unwrap();
    let (other_index, later) = (summary.replace("indexSha256\": \"", "indexSha256\": \"0"), r#"{"format": 2}"#);
    for (file, content, reason, text) in [
        ("objects/data/file", "two", reason::BACKUP_DAMAGED, "\"data/file\""),
        ("index/data.jsonl.gz", "", reason::BACKUP_DAMAGED, "jsonl.gz was altered"),
        ("secrets.json.age", "", reason::BACKUP_DAMAGED, "age was altered"),
        ("summary.json", &other_index, reason::BACKUP_DAMAGED, "summary was altered"),
        ("summary.json", "{", reason::BACKUP_DAMAGED, "summary cannot be read"),
        ("summary.json", later, reason::FORMAT_TOO_NEW, "Upgrade"),
    ] {
        let key = format!("backups/{}/{file}", id(1));
        let original = vault.get(VAULT, &key).await;
        vault.put(VAULT, &key, content).await;
        assert_fails(restore_some(&run, None, &selection("data", "back")).await, reason, text);
        vault.put_with(VAULT, &key, &[], &original).await;
    }
    assert_eq!(source.keys("back", "").await, [""; 0]);
}

#[tokio::test]
async fn rclone_gets_no_credential_as_an_argument_and_ends_with_its_run() {
    let (source, vault) = (Minio::start().await, Minio::vault().await);
    source.client.create_bucket("data", false).await.unwrap();
    source.put("data", "file", "one").await;
    let mut run = source.run(&vault, "");
    wrap_rclone(&mut run, &source, r#"echo $$ "$@" >note; mv note started; exec sleep 600"#);
    let started = async {
        loop {
            match fs::read_to_string(run.scratch.join("started")) {
                Ok(note) => break note,
                Err(_) => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    };
    let new = backup(1);
    let note = tokio::select! {
        note = started => note,
        outcome = back_up(&run, &new) => panic!("{outcome:?}"),
    };
    assert!(note.contains("tenant:data") && !note.contains("password-"), "{note}");
    assert!(!Path::new("/proc").join(note.split(' ').next().unwrap()).exists());
}
