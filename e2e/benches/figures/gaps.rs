//! How long a change keeps one client from writing.

use std::{
    sync::atomic::{AtomicBool, AtomicU64, Ordering},
    thread,
    time::{Duration, Instant},
};

use tenantry_e2e::{S3, Story, images, wait};

use crate::{
    meter::{Meter, median, wait_for_quiet},
    start::four_servers,
    table::{Row, Table, Unit},
};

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

/// The object that a client writes, by the number of its write.
pub type Key = fn(u64) -> String;
pub const ONE_OBJECT: Key = |_| "first/object".into();
pub const NEW_OBJECTS: Key = |number| format!("first/{number}");

/// The most seconds between two writes to bucket `first` that succeeded, during `work` and its aftermath.
pub fn longest_gap_during(client: &S3, work: impl FnOnce()) -> f64 {
    longest_gaps_during(client, [ONE_OBJECT], work)[0]
}

/// The same for several clients at once.
pub fn longest_gaps_during<const N: usize>(client: &S3, keys: [Key; N], work: impl FnOnce()) -> [f64; N] {
    static WRITES: AtomicU64 = AtomicU64::new(0);
    wait_for_quiet();
    let is_over = AtomicBool::new(false);
    let write = |key: Key| {
        let (mut last, mut longest) = (Instant::now(), Duration::ZERO);
        while !is_over.load(Ordering::Relaxed) {
            if client.put(&key(WRITES.fetch_add(1, Ordering::Relaxed)), b"hello").is_ok() {
                longest = longest.max(std::mem::replace(&mut last, Instant::now()).elapsed());
            }
            thread::sleep(PAUSE);
        }
        longest.max(last.elapsed()).as_secs_f64()
    };
    thread::scope(|scope| {
        let (writers, stop) = (keys.map(|key| scope.spawn(move || write(key))), Stop(&is_over));
        work();
        wait("a write", || client.put("first/last", b"hello").is_ok());
        thread::sleep(AFTERMATH);
        drop(stop);
        writers.map(|writer| writer.join().unwrap())
    })
}

pub fn upgrades(table: &mut Table) {
    Meter::fresh();
    let mut old = four_servers();
    old["image"] = images::old_minio().into();
    let story = Story::running(old);
    story.synced();
    let app = wait("a client", || story.s3(story.credentials("app")?));

    let upgrade =
        |image: String| longest_gap(&story, &app, || story.edit(|spec| spec["image"] = image.as_str().into()));
    let upgrades = [images::minio(), images::old_minio(), images::minio()].map(upgrade);

    // The floor is a plain StatefulSet's: no operator, and pods that join their Service as soon as they pass a probe.
    story.kubectl("annotate tenant acme tenantry.dev/paused=true");
    story.edit_object("StatefulSet", "acme-pool-0", |set| {
        set["spec"]["template"]["spec"]["containers"][0]["readinessProbe"]["successThreshold"] = 1.into();
    });
    let by_hand = [(); 3].map(|()| {
        longest_gap(&story, &app, || drop(story.kubectl("delete pods --selector v1.min.io/tenant=acme --wait=false")))
    });
    let case = "The longest gap in one client's writes: an image upgrade";
    let row = Row::new(case, median(upgrades.into()), Unit::Seconds);
    table.add(row.target(10.0).floor(median(by_hand.into())));
}
