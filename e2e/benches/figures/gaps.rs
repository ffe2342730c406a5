//! How long a change keeps one client from writing.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use tenantry_e2e::{S3, Story, Value, images, json, wait};

use crate::{
    meter::{Meter, count, median, time, wait_for_quiet},
    start::four_servers,
    table::{Row, Table, Unit},
};

pub const ROLLING_GAP: &str = "The longest gap in one client's writes: a rolling change";
pub const ROLLING_TIME: &str = "A rolling change: the time for each server";

const PAUSE: Duration = Duration::from_millis(100);
/// Servers that have just started can fail writes for this long.
const AFTERMATH: Duration = Duration::from_secs(16);

/// Sets its flag when it is dropped, which also happens in a panic.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// The most seconds between two writes that succeeded, from before `change` until every server has been replaced.
fn longest_gap(story: &Story, client: &S3, change: impl FnOnce()) -> f64 {
    let before = story.processes();
    longest_gap_during(client, || {
        change();
        story.restarted(&before);
    })
}

/// The most seconds between two writes to bucket `first` that succeeded, during `work` and its aftermath.
pub fn longest_gap_during(client: &S3, work: impl FnOnce()) -> f64 {
    wait_for_quiet();
    let is_over = AtomicBool::new(false);
    let write = || {
        let (mut last, mut longest) = (Instant::now(), Duration::ZERO);
        while !is_over.load(Ordering::Relaxed) {
            if client.put("first/object", b"hello").is_ok() {
                longest = longest.max(std::mem::replace(&mut last, Instant::now()).elapsed());
            }
            thread::sleep(PAUSE);
        }
        longest.max(last.elapsed()).as_secs_f64()
    };
    thread::scope(|scope| {
        let (writer, stop) = (scope.spawn(write), Stop(&is_over));
        work();
        wait("a write", || client.put("first/last", b"hello").is_ok());
        thread::sleep(AFTERMATH);
        drop(stop);
        writer.join().unwrap()
    })
}

/// The longest gap of a rolling change, and its seconds for each server until all are new and ready, and `is_whole`.
pub fn roll(story: &Story, client: &S3, change: impl FnOnce(), is_whole: impl Fn() -> bool) -> [f64; 2] {
    let before = story.pods();
    let is_new_and_ready = |pod: &Value| {
        let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
        before.iter().all(|old| old["metadata"]["uid"] != pod["metadata"]["uid"])
            && conditions.any(|it| it["type"] == "Ready" && it["status"] == "True")
    };
    let is_done = || story.pods().iter().filter(|pod| is_new_and_ready(pod)).count() == before.len() && is_whole();
    let mut seconds = 0.0;
    let gap = longest_gap_during(client, || seconds = time(change, 250, is_done));
    [gap, seconds / count(before.len())]
}

pub fn changes(table: &mut Table) {
    Meter::fresh();
    let mut old = four_servers();
    old["image"] = images::old_minio().into();
    let story = Story::running(old);
    story.synced();
    let app = wait("a client", || story.s3(story.credentials("app")?));

    let upgrade =
        |image: String| longest_gap(&story, &app, || story.edit(|spec| spec["image"] = image.as_str().into()));
    let upgrades = [images::minio(), images::old_minio(), images::minio()].map(upgrade);
    let change = || story.edit(|spec| spec["env"] = json!([{"name": "TZ", "value": "UTC"}]));
    let [rolling, each_server] = roll(&story, &app, change, || story.is("Ready") && !story.is("Degraded"));

    // The floor is a plain StatefulSet's: no operator, and pods that join their Service as soon as they pass a probe.
    story.kubectl("annotate tenant acme tenantry.dev/paused=true");
    story.edit_object("StatefulSet", "acme-pool-0", |set| {
        set["spec"]["template"]["spec"]["containers"][0]["readinessProbe"]["successThreshold"] = 1.into();
    });
    let by_hand = [(); 3].map(|()| {
        longest_gap(&story, &app, || drop(story.kubectl("delete pods --selector v1.min.io/tenant=acme --wait=false")))
    });
    table.add(Row::new(ROLLING_GAP, rolling, Unit::Seconds).target(1.0).floor(PAUSE.as_secs_f64()));
    table.add(Row::new(ROLLING_TIME, each_server, Unit::Seconds).target(15.0));
    let case = "The longest gap in one client's writes: an image upgrade";
    let row = Row::new(case, median(upgrades.into()), Unit::Seconds);
    table.add(row.target(10.0).floor(median(by_hand.into())));
}
