//! Backups of a Tenant that goes on serving.

use tenantry_e2e::{Story, Vault, json, manifests::spec, operator, wait};

use super::{await_backup, create_backup};
use crate::plugin::plugin;

#[test]
fn failures_are_explained_the_schedule_keeps_its_retention_and_a_prefix_comes_back() {
    let (vault, story) = (Vault::begin(), Story::running(spec(1, 1, json!({"buckets": [{"name": "docs"}]}))));
    story.synced();
    let (root, servers) = (story.root(), story.processes());
    root.sh("for key in a/1 a/2 b/1; do echo old | mc pipe s3/docs/$key; done");
    let metric = |name: &str| {
        let series = format!("{name}{{namespace=\"{}\",tenant=\"acme\"}} ", story.namespace);
        operator::fetch("/metrics").lines().find_map(|line| line.strip_prefix(&series)?.parse::<i64>().ok())
    };

    create_backup(&story, "early");
    await_backup(&story, "early", "Pending", "BackupNotConfigured");
    let mut wrong = vault.at("docs", json!({"retention": {"count": 2}}));
    wrong["target"]["bucket"] = "misspelt".into();
    story.edit(|spec| spec["backup"] = wrong.clone());
    await_backup(&story, "early", "Pending", "SecretNotFound");
    vault.hand_secrets_to(&story);
    await_backup(&story, "early", "Failed", "TargetRefused");
    story.says("BackedUp", "TargetRefused", "Backup early failed");
    wait("the metric", || metric("tenantry_backup_failed") == Some(1));
    assert!(plugin(&story, "status acme", "").exits(1).out.contains("TargetRefused") && story.is("Ready"));

    story.edit(|spec| spec["backup"]["target"]["bucket"] = "vault".into());
    plugin(&story, "backup --name good --wait", "").exits(0);
    story.reports("BackedUp", "Complete");
    wait("the metrics", || (metric("tenantry_backup_failed"), metric("tenantry_backup_objects")) == (Some(0), Some(3)));

    root.sh("mc rm s3/docs/a/1 s3/docs/b/1; echo new | mc pipe s3/docs/a/2");
    let read = || root.sh("for key in a/1 a/2 b/1; do mc cat s3/docs/$key 2>/dev/null || echo none; done");
    assert_eq!(plugin(&story, "restore --bucket docs --prefix a/ -o json", "").exits(0).json()["skipped"], 1);
    assert_eq!(read(), "old\nnew\nnone\n");
    story.edit(|spec| spec["restoreFrom"] = vault.at("docs", json!({})));
    story.reports("Restored", "TenantHasData");
    assert!(read() == "old\nnew\nnone\n" && story.is("Ready"));
    plugin(&story, "restore --bucket docs --overwrite", "").exits(0);
    assert_eq!(read(), "old\nold\nold\n");

    story.edit(|spec| {
        (spec["backup"]["schedule"], spec["backup"]["retention"]["count"]) = ("* * * * *".into(), 1.into())
    });
    await_backup(&story, "good", "Expired", "Expired");
    assert!(metric("tenantry_backup_late_timestamp_seconds").is_some());
    story.edit(|spec| drop(spec["backup"].as_object_mut().unwrap().remove("schedule")));
    story.reports("BackedUp", "Complete");
    wait("one scheduled Backup to be left, and only the failed run's Job", || {
        let scheduled = story.list("Backup", "tenantry.dev/scheduled-for=acme");
        scheduled.len() == 1 && scheduled[0]["status"]["phase"] == "Complete" && story.names("Job").len() == 1
    });
    assert_eq!(story.processes(), servers);
}
