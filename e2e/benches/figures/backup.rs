//! Backups and restores, beside the bare mover and `mc mirror`.

use tenantry_e2e::{Story, Value, Vault, images, json, manifests::spec, wait};

use crate::{
    meter::{Meter, time, wait_for_quiet},
    table::{Row, Table, Unit},
};

const SMALL_OBJECTS: u32 = 20_000;
const LARGE_OBJECTS: u32 = 4;
/// What the Job passes to rclone, apart from the list of objects.
const FLAGS: [&str; 5] = ["--metadata", "--transfers", "16", "--checkers", "16"];
const POLL_MILLIS: u64 = 250;

fn fill(story: &Story, folder: &str, small: u32, large: u32) {
    story.root().sh(&format!(
        "mkdir /tmp/{folder}; cd /tmp/{folder}
         for n in $(seq {small}); do head -c 32768 /dev/urandom >small-$n; done
         for n in $(seq {large}); do head -c 134217728 /dev/urandom >large-$n; done
         mc -q mirror . s3/data/{folder} >/dev/null; rm -r /tmp/{folder}"
    ));
}

/// The seconds from a Backup's creation until it is complete, and its status.
fn back_up(story: &Story, name: &str) -> (f64, Value) {
    wait_for_quiet();
    let create =
        || story.apply(json!({"kind": "Backup", "metadata": {"name": name}, "spec": {"tenantRef": {"name": "acme"}}}));
    let status = || story.get("Backup", name)["status"].take();
    (time(create, POLL_MILLIS, || status()["phase"] == "Complete"), status())
}

/// The seconds for a pod that runs `command`, with each of `servers` set up for rclone and `mc`.
fn bare(home: &Story, name: &str, image: &str, command: &[&str], servers: [(&str, &Story); 2]) -> f64 {
    let mut env = vec![json!({"name": "HOME", "value": "/tmp"})];
    for (alias, story) in servers {
        let (root, url) = (story.secret("acme-root"), story.status()["endpoint"].as_str().unwrap().to_owned());
        let (user, password) = (root["MINIO_ROOT_USER"].as_str(), root["MINIO_ROOT_PASSWORD"].as_str());
        let settings = [
            ("TYPE", "s3"),
            ("PROVIDER", "Minio"),
            ("ENDPOINT", &url),
            ("ACCESS_KEY_ID", user),
            ("SECRET_ACCESS_KEY", password),
        ];
        env.extend(settings.map(
            |(key, value)| json!({"name": format!("RCLONE_CONFIG_{}_{key}", alias.to_uppercase()), "value": value}),
        ));
        env.push(
            json!({"name": format!("MC_HOST_{alias}"), "value": url.replace("://", &format!("://{user}:{password}@"))}),
        );
    }
    let mut pod = home.plain_pod(name, image, command);
    (pod["spec"]["restartPolicy"], pod["spec"]["containers"][0]["env"]) = ("Never".into(), env.into());
    wait_for_quiet();
    time(
        || home.apply(pod),
        POLL_MILLIS,
        || {
            let phase = home.get("Pod", name)["status"]["phase"].take();
            assert_ne!(phase, "Failed", "{}", home.kubectl(&format!("logs {name}")));
            phase == "Succeeded"
        },
    )
}

/// The bare mover's seconds for a copy, and those of `mc mirror`.
fn floors(home: &Story, name: &str, (from, source): (&Story, &str), (to, bucket): (&Story, &str)) -> [f64; 2] {
    let servers = [("from", from), ("to", to)];
    let paths =
        [format!("from:{source}"), format!("to:{bucket}/rclone"), format!("from/{source}"), format!("to/{bucket}/mc")];
    let rclone = [&["rclone", "copy", &paths[0], &paths[1]][..], &FLAGS].concat();
    [
        bare(home, &format!("{name}-rclone"), &images::rclone(), &rclone, servers),
        bare(
            home,
            &format!("{name}-mc"),
            &images::client(),
            &["sh", "-c", &format!("mc -q mirror {} {} >/dev/null", paths[2], paths[3])],
            servers,
        ),
    ]
}

pub fn copies(table: &mut Table) {
    let meter = Meter::fresh();
    let (vault, story) = (Vault::begin(), Story::begin());
    vault.hand_secrets_to(&story);
    story.declare(spec(1, 1, json!({"buckets": [{"name": "data"}], "backup": vault.at("tenth", json!({}))})));
    story.ready();
    story.synced();
    fill(&story, "first", SMALL_OBJECTS / 10, 0);
    back_up(&story, "tenth");
    let peak_at_a_tenth = meter.peak();
    fill(&story, "rest", SMALL_OBJECTS - SMALL_OBJECTS / 10, LARGE_OBJECTS);
    story.edit(|spec| spec["backup"] = vault.at("whole", json!({})));
    story.ready();

    let mut add = |case: &str, seconds: f64, [rclone, mc]: [f64; 2]| {
        table.add(
            Row::new(format!("{case} of 20,004 objects and 1.1 GiB"), seconds, Unit::Seconds)
                .floor(rclone)
                .target_ratio(1.2),
        );
        table.add(Row::new("The same copy with `mc mirror`", mc, Unit::Seconds).floor(rclone).charted(false));
    };
    let (full, status) = back_up(&story, "full");
    assert_eq!(status["objects"], SMALL_OBJECTS + LARGE_OBJECTS);
    add("A full backup", full, floors(&story, "out", (&story, "data"), (&vault.story, "vault")));
    let (unchanged, status) = back_up(&story, "unchanged");
    let growth = meter.peak() - peak_at_a_tenth;

    let copy = Story::begin();
    vault.hand_secrets_to(&copy);
    wait_for_quiet();
    copy.declare(spec(1, 1, json!({"restoreFrom": vault.at("whole", json!({}))})));
    wait("the new server", || copy.status()["availableReplicas"] == 1);
    let restore = time(|| (), POLL_MILLIS, || copy.is("Restored"));
    add("A restore", restore, floors(&copy, "back", (&vault.story, "vault/rclone"), (&copy, "data")));

    table.add(Row::new("A backup with nothing changed", unchanged, Unit::Seconds));
    table.add(
        Row::new("The same: objects copied", status["progress"]["objectsCopied"].as_f64().unwrap(), Unit::Count)
            .target(0.0),
    );
    table.add(
        Row::new("Growth of the operator's peak memory, from 2,000 objects to 20,004", growth, Unit::Mebibytes)
            .target(1.0),
    );
}
