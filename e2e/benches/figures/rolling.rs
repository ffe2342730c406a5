//! A change that replaces one pod at a time: how long it takes, and how long it keeps clients from writing.

use tenantry_e2e::{S3, Story, Value, json, wait};

use crate::{
    gaps::{NEW_OBJECTS, ONE_OBJECT, longest_gaps_during},
    meter::{Meter, count, medians, time},
    running::is_ready,
    start::four_servers,
    table::{Row, Table, Unit},
};

pub const ROWS: [&str; 3] = [
    "A rolling change: the time for each server",
    "A rolling change: the longest gap in writes of new objects",
    "A rolling change: the longest gap in writes over one object",
];
const TARGETS: [f64; 3] = [15.0, 1.0, 1.0];

fn count_new_and_ready(story: &Story, before: &[Value]) -> usize {
    let is_new = |pod: &Value| before.iter().all(|old| old["metadata"]["uid"] != pod["metadata"]["uid"]);
    story.pods().iter().filter(|pod| is_new(pod) && is_ready(pod)).count()
}

/// The figures of [`ROWS`], until all pods are new and ready, and `is_whole`.
pub fn measure(story: &Story, client: &S3, change: impl FnOnce(), is_whole: impl Fn() -> bool) -> [f64; 3] {
    let before = story.pods();
    let is_done = || count_new_and_ready(story, &before) == before.len() && is_whole();
    let mut seconds = 0.0;
    let [new, one] = longest_gaps_during(client, [NEW_OBJECTS, ONE_OBJECT], || seconds = time(change, 250, is_done));
    [seconds / count(before.len()), new, one]
}

/// Deletes each pod once the last one is ready again, as a StatefulSet's own rolling update does.
fn replace_by_hand(story: &Story) {
    let before = story.pods();
    for (replaced, pod) in before.iter().enumerate() {
        wait("the last pod to be ready", || count_new_and_ready(story, &before) == replaced);
        story.kubectl(&format!("delete pod {} --wait=false", pod["metadata"]["name"].as_str().unwrap()));
    }
}

pub fn changes(table: &mut Table) {
    Meter::fresh();
    let story = Story::running(four_servers());
    story.synced();
    let app = wait("a client", || story.s3(story.credentials("app")?));

    let ours = ["UTC", "Etc/UTC", "UTC"].map(|zone| {
        let change = || story.edit(|spec| spec["env"] = json!([{"name": "TZ", "value": zone}]));
        measure(&story, &app, change, || story.is("Ready") && !story.is("Degraded"))
    });
    story.kubectl("annotate tenant acme tenantry.dev/paused=true");
    let by_hand = [(); 3].map(|()| measure(&story, &app, || replace_by_hand(&story), || true));
    let (ours, by_hand) = (medians(&ours), medians(&by_hand));
    for (row, case) in ROWS.into_iter().enumerate() {
        table.add(Row::new(case, ours[row], Unit::Seconds).target(TARGETS[row]).floor(by_hand[row]));
    }
}
