//! The operator's memory when it has nothing to do, and the size of its image.

use std::{thread, time::Duration};

use tenantry_e2e::{Story, operator};

use crate::{
    bare,
    meter::Meter,
    start::four_servers,
    table::{Row, Table, Unit},
};

const SETTLE: Duration = Duration::from_secs(30);
const SECRET_BYTES: usize = 900 * 1024;

pub fn memory(table: &mut Table) {
    let leader = Meter::fresh();
    let story = Story::running(four_servers());
    story.synced();
    thread::sleep(SETTLE);
    let (case, settled) = ("Memory with one settled four-server tenant", leader.resident());
    let replicas = operator::pods().into_iter().map(|pod| Meter::of(pod["metadata"]["name"].as_str().unwrap()));
    let all = replicas.map(|replica| replica.resident()).sum();
    // Nothing but MinIO runs in the servers' pods, or it would count here.
    assert!(story.pods().iter().all(|pod| pod["spec"]["containers"].as_array().unwrap().len() == 1));
    table.add(Row::new(format!("{case}: the leader"), settled, Unit::Mebibytes).target(20.0).floor(bare::mebibytes()));
    table.add(Row::new(format!("{case}: all that is not MinIO"), all, Unit::Mebibytes).target(35.0));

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
