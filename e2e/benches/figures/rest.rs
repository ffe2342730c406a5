//! The operator's memory when it has nothing to do, and the size of its image.

use std::{thread, time::Duration};

use tenantry_e2e::{Story, Team, images, json, operator, wait};

use crate::{
    bare,
    external::Server,
    meter::Meter,
    start::four_servers,
    table::{Row, Table, Unit},
};

pub const LEADER: &str = "Memory with one settled four-server tenant: the leader";
pub const ALL_BUT_MINIO: &str = "Memory with one settled four-server tenant: all that is not MinIO";

const SETTLE: Duration = Duration::from_secs(30);
const SECRET_BYTES: usize = 900 * 1024;

/// Four servers, with an object of each other kind and a backup schedule.
fn with_every_kind() -> (Story, Team) {
    let (story, mut spec) = (Story::begin(), four_servers());
    story.put_secret("vault", &[("AWS_ACCESS_KEY_ID", "writer"), ("AWS_SECRET_ACCESS_KEY", "password-of-writer")]);
    story.put_secret("seal", &[("passphrase", "a long passphrase from the safe")]);
    // Only a backup's Job would call the target, and no backup is due for months.
    let month = (jiff::Timestamp::now().to_zoned(jiff::tz::TimeZone::UTC).month() + 5) % 12 + 1;
    let endpoint = format!("http://vault.{}.svc", story.namespace);
    spec["backup"] = json!({
        "schedule": format!("0 2 1 {month} *"),
        "target": {"endpoint": endpoint, "bucket": "vault", "prefix": "acme", "credentialsSecret": {"name": "vault"}},
        "encryptionSecret": {"name": "seal"},
        "job": {"image": images::rclone()},
    });
    spec["selfService"] = story.self_service(json!({}));
    story.declare(spec);
    story.ready();
    story.synced();
    wait("the schedule to be seen", || story.condition("BackedUp"));

    story.apply(json!({"kind": "ServiceAccount", "metadata": {"name": "job"}}));
    story.bind("job", &story.namespace, "job", json!({"policies": ["readwrite"]}));
    story.binding_is("job", "Ready");
    let team = story.team();
    team.bound("photos", json!({"quota": "1Gi", "secretName": "photos"}));
    team.granted("reader", json!({"buckets": [{"claim": "photos", "access": "Read"}]}));
    (story, team)
}

/// A server that the operator does not run, and its ExternalTenant.
fn external_tenant() -> Server {
    let server = Server::start();
    server.add_account();
    server.story.apply(server.manifest("nas", json!({"buckets": [{"name": "first"}]})));
    wait("the ExternalTenant to be in sync", || {
        let conditions = server.story.get("ExternalTenant", "nas")["status"]["conditions"].take();
        conditions.as_array().into_iter().flatten().any(|it| it["type"] == "Ready" && it["reason"] == "Synced")
    });
    server
}

pub fn memory(table: &mut Table) {
    let leader = Meter::fresh();
    let ((story, _team), _server) = (with_every_kind(), external_tenant());
    thread::sleep(SETTLE);
    let (settled, [anonymous, files]) = (leader.resident(), leader.resident_parts());
    let replicas = operator::pods().into_iter().map(|pod| Meter::of(pod["metadata"]["name"].as_str().unwrap()));
    let all = replicas.map(|replica| replica.resident()).sum();
    // Nothing but MinIO runs in the servers' pods, or it would count here.
    assert!(story.pods().iter().all(|pod| pod["spec"]["containers"].as_array().unwrap().len() == 1));
    table.add(Row::new(LEADER, settled, Unit::Mebibytes).target(20.0).floor(bare::mebibytes()));
    table.add(Row::new(format!("{LEADER}'s anonymous pages"), anonymous, Unit::Mebibytes));
    table.add(Row::new(format!("{LEADER}'s file pages"), files, Unit::Mebibytes));
    table.add(Row::new(ALL_BUT_MINIO, all, Unit::Mebibytes).target(35.0));

    let (filling, mut made) = ("x".repeat(SECRET_BYTES), 0);
    for count in [20, 200] {
        (made..count).for_each(|number| story.put_secret(&format!("unrelated-{number}"), &[("data", &filling)]));
        made = count;
        thread::sleep(SETTLE);
        let case = format!("{count} unrelated Secrets of 900 KiB: the leader grows by");
        table.add(Row::new(case, leader.resident() - settled, Unit::Mebibytes).target(5.0).floor(0.0));
    }
    let successor = Meter::restarted();
    thread::sleep(SETTLE);
    let case = "A leader that starts beside those 200: its peak, less the settled leader's memory";
    table.add(Row::new(case, successor.peak() - settled, Unit::Mebibytes).target(5.0).floor(0.0));
}

pub fn image(table: &mut Table) {
    let archive = std::fs::metadata(std::env::var_os("TENANTRY_TEST_IMAGE").unwrap()).unwrap();
    let bytes = f64::from(u32::try_from(archive.len()).unwrap());
    table.add(Row::new("The image, uncompressed", bytes / 1e6, Unit::Megabytes).target(25.0));
}
