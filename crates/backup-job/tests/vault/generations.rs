//! Each backup restores as it was, whatever happened at the source or to other backups.

use std::{fs, os::unix::fs::PermissionsExt};

use tenantry_backup_job::{NewBackup, Run, Selection, back_up, list, reason, restore_all, restore_some};

use crate::support::{KMS, Minio, VAULT, assert_fails, backup, id, pairs, programs, selection};

/// Each stored object, as `run/key`.
async fn stored(vault: &Minio) -> Vec<String> {
    let keys = vault.keys(VAULT, "backups/").await;
    let parts = keys.iter().filter_map(|key| key.split_once("Z-")?.1.split_once("/objects/data/"));
    parts.map(|(run, key)| format!("{run}/{key}")).collect()
}

#[tokio::test]
async fn runs_copy_only_changes_and_retention_removes_only_what_none_needs() {
    let (source, vault) = (Minio::start().await, Minio::vault().await);
    let (run, client) = (source.run(&vault, ""), &source.client);
    client.create_bucket("data", false).await.unwrap();
    for key in ["changed", "deleted", "lost", "same", "tagged", "typed"] {
        source.put("data", key, "one").await;
    }
    let first = source.contents("data").await;
    back_up(&run, &backup(1)).await.unwrap();
    restore_some(&run, None, &selection("data", "first")).await.unwrap();

    source.put("data", "changed", "two").await;
    client.remove_object("data", "deleted").await.unwrap();
    client.set_object_tags("data", "tagged", &pairs(&[("a", "b")])).await.unwrap();
    source.put_with("data", "typed", &[("content-type", "text/csv")], b"one").await;
    vault.client.remove_object(VAULT, &format!("backups/{}/objects/data/lost", id(1))).await.unwrap();
    let second = source.contents("data").await;
    back_up(&run, &backup(2)).await.unwrap();
    assert_eq!(stored(&vault).await[5..], ["run2/changed", "run2/lost", "run2/typed"]);
    assert_eq!(source.contents("first").await, first);
    assert_fails(
        restore_some(&run, Some("run1"), &selection("data", "rest")).await,
        reason::BACKUP_DAMAGED,
        "data/lost",
    );
    assert_eq!(source.contents("rest").await, first.into_iter().filter(|it| it.0 != "lost").collect());

    // The source is emptied. An abandoned run has left something, and another Tenant keeps backups close by.
    for key in second.keys() {
        client.remove_object("data", key).await.unwrap();
    }
    vault.put(VAULT, &format!("backups/{}/objects/data/left", id(0)), "").await;
    vault.put(VAULT, "backups/other/owner.json", "").await;
    let keeping_one = |number| NewBackup { keep_count: Some(1), include: vec!["data".into()], ..backup(number) };
    let third = back_up(&run, &keeping_one(3)).await.unwrap();
    assert_eq!(third.retained, [id(2), id(3)]);
    assert!(third.summary.warnings[0].contains("the last that has objects"), "{third:?}");
    assert_eq!(stored(&vault).await, ["run1/same", "run1/tagged", "run2/changed", "run2/lost", "run2/typed"]);
    assert_fails(back_up(&run, &backup(1)).await, reason::INVALID_REQUEST, "later backups use its objects");

    // Only what is missing comes back, until overwriting is asked for.
    source.put("data", "changed", "mine").await;
    source.put("data", "extra", "mine").await;
    let some = restore_some(&run, Some("run2"), &selection("data", "data")).await.unwrap();
    assert_eq!((some.objects, some.skipped, source.get("data", "changed").await), (4, 1, b"mine".into()));
    let chosen = |prefix: &str| Selection { prefix: prefix.into(), overwrite: true, ..selection("data", "data") };
    assert_fails(restore_some(&run, Some("run2"), &chosen("ch*")).await, reason::BACKUP_NOT_FOUND, "data/ch*");
    assert_eq!(restore_some(&run, Some("run2"), &chosen("ch")).await.unwrap().objects, 1);
    let mut now = source.contents("data").await;
    assert!(now.remove("extra").is_some());
    assert_eq!(now, second);

    // With a retained index unreadable, nobody can tell what is still needed.
    vault.put(VAULT, &format!("backups/{}/index/data.jsonl.gz", id(3)), "junk").await;
    let fourth = back_up(&run, &NewBackup { keep_count: Some(2), ..keeping_one(4) }).await.unwrap();
    assert_eq!(fourth.retained, [id(2), id(3), id(4)]);
    assert!(fourth.summary.warnings[0].contains("Retention stopped"), "{fourth:?}");
    assert_eq!(back_up(&run, &keeping_one(5)).await.unwrap().retained, [id(5)]);
    assert!(stored(&vault).await.iter().all(|it| it.starts_with("run4/")));
    assert_eq!(vault.keys(VAULT, "backups/other/").await.len(), 1);
}

/// Polls a run until its progress has come so far, and drops it there.
async fn interrupt<T>(run: &Run, phase: &str, work: impl Future<Output = T>) {
    let mut progress = run.progress.subscribe();
    run.progress.send_modify(|it| it.phase.clear());
    tokio::select! {
        biased;
        _ = progress.wait_for(|it| it.phase == phase) => {}
        _ = work => panic!("the run ended before {phase}"),
    }
}

#[tokio::test]
async fn a_dropped_run_resumes() {
    // This target's ETags are no digests, so only the plan can tell that a copy is out of date.
    let (source, new) = (Minio::start().await, Minio::start().await);
    let vault = Minio::with(false, &[KMS, ("MINIO_KMS_AUTO_ENCRYPTION", "on")]).await;
    vault.client.create_bucket(VAULT, false).await.unwrap();
    source.client.create_bucket("data", false).await.unwrap();
    for number in 0..20 {
        source.put_with("data", &format!("{number}"), &[("x-amz-tagging", &format!("n={number}"))], b"one").await;
    }
    let run = source.run(&vault, "");
    for phase in ["Listing", "Copying", "Verifying"] {
        interrupt(&run, phase, back_up(&run, &backup(1))).await;
        assert_eq!(list(&run.target).await.unwrap(), []);
    }
    source.put("data", "0", "two").await;
    source.client.remove_object("data", "1").await.unwrap();
    let made = back_up(&run, &backup(1)).await.unwrap();
    assert_eq!((made.summary.objects, run.progress.borrow().objects_to_copy), (19, 1));
    assert_eq!(stored(&vault).await.len(), 19);
    assert_eq!(back_up(&run, &backup(1)).await.unwrap(), made);

    let (run, some) = (new.run(&vault, ""), selection("data", "some"));
    for phase in ["Copying", "Verifying"] {
        interrupt(&run, phase, restore_all(&run, &id(1))).await;
    }
    restore_all(&run, &id(1)).await.unwrap();
    assert_eq!(run.progress.borrow().objects_to_copy, 0);
    interrupt(&run, "Verifying", restore_some(&run, None, &some)).await;
    restore_some(&run, None, &some).await.unwrap();
    let contents = source.contents("data").await;
    assert_eq!((new.contents("data").await, new.contents("some").await), (contents.clone(), contents));
}

/// Has a run call a script in place of rclone, in which `rclone` is the real one and `m` is the Tenant.
pub fn wrap_rclone(run: &mut Run, tenant: &Minio, script: &str) {
    let host = tenant.server.url.replace("://", &format!("://root:{}@", tenant.server.credentials.secret_key.expose()));
    run.rclone = run.scratch.join("wrapper");
    let head =
        format!("#!/bin/bash\nexport PATH='{}':/usr/bin:/bin MC_HOST_m={host}\ncd \"$HOME\"", programs().display());
    // Another test's child would inherit a file that this process had open, and running it would then fail.
    let mut writer = tenant.shell(r#"printf '%s\n' "$TEXT" >"$FILE""#);
    assert!(writer.env("TEXT", format!("{head}\n{script}")).env("FILE", &run.rclone).status().unwrap().success());
    fs::set_permissions(&run.rclone, fs::Permissions::from_mode(0o755)).unwrap();
}

#[tokio::test]
async fn a_busy_bucket_completes() {
    let (source, vault) = (Minio::start().await, Minio::vault().await);
    source.client.create_bucket("data", false).await.unwrap();
    for key in ["busy", "deleted", "quiet"] {
        source.put("data", key, "listed").await;
    }
    let mut run = source.run(&vault, "");
    let script = r#"
        { printf 'copied!' | mc pipe m/data/busy; mc rm m/data/deleted; } >/dev/null 2>&1
        rclone "$@"
        printf 'later' | mc pipe m/data/busy >/dev/null"#;
    wrap_rclone(&mut run, &source, script);
    assert_eq!(back_up(&run, &backup(1)).await.unwrap().summary.objects, 2);

    let run = source.run(&vault, "");
    restore_some(&run, None, &selection("data", "back")).await.unwrap();
    assert_eq!(source.get("back", "busy").await, b"copied!");
    back_up(&run, &NewBackup { include: vec!["data".into()], ..backup(2) }).await.unwrap();
    assert_eq!(stored(&vault).await, ["run1/busy", "run1/quiet", "run2/busy"]);

    // A client that writes during a restore keeps what it wrote.
    let mut run = source.run(&vault, "");
    wrap_rclone(&mut run, &source, "printf mine | mc pipe m/raced/quiet >/dev/null; exec rclone \"$@\"");
    let raced = restore_some(&run, None, &selection("data", "raced")).await.unwrap();
    assert_eq!((raced.objects, raced.skipped, source.get("raced", "quiet").await), (1, 1, b"mine".into()));
}
