//! Runs beside the other suites, and fails if a credential appears in any log, Event or status.
//!
//! Tests delete their namespaces, so everything is collected as it comes. The search begins when standard input ends.

#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic, reason = "tests")]

mod credentials;
mod logs;

use std::{
    collections::{BTreeMap, BTreeSet},
    process::ExitCode,
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use aho_corasick::AhoCorasick;
use futures::StreamExt;
use kube::runtime::{WatchStreamExt, watcher};
use tenantry_e2e::{Cluster, Story, Value, json, wait};

/// Planted in a Secret, an Event and a log, to show that the search finds what is there.
const CANARY: &str = "canary-7f3k9q2m";

#[derive(Default)]
struct Seen {
    /// Each credential, and where it is kept.
    credentials: BTreeMap<String, String>,
    /// Where a text was, and the text.
    texts: BTreeSet<(String, String)>,
}

fn follow(kind: &'static str, seen: &Arc<Mutex<Seen>>, note: fn(&mut Seen, String, &Value)) {
    let (cluster, seen) = (Cluster::get(), seen.clone());
    let mut objects = watcher(cluster.api("", kind), watcher::Config::default()).touched_objects().boxed();
    cluster.runtime.spawn(async move {
        while let Some(object) = objects.next().await {
            match object {
                Ok(object) => {
                    let (namespace, name) = (object.metadata.namespace, object.metadata.name);
                    let place = format!("{kind} {}/{}", namespace.unwrap_or_default(), name.unwrap_or_default());
                    note(&mut seen.lock().unwrap(), place, &object.data);
                }
                // Some tests take the API server or a CRD away.
                Err(_) => tokio::time::sleep(Duration::from_secs(1)).await,
            }
        }
    });
}

/// Each credential that is in a text, as where it is kept and where it was found.
fn search(seen: &Seen) -> BTreeSet<(&str, &str)> {
    let (finder, sources) =
        (AhoCorasick::new(seen.credentials.keys()).unwrap(), Vec::from_iter(seen.credentials.values()));
    let mut found = BTreeSet::new();
    for (place, text) in &seen.texts {
        found.extend(finder.find_overlapping_iter(text).map(|hit| (sources[hit.pattern()].as_str(), place.as_str())));
    }
    found
}

fn plant_canary(seen: &Mutex<Seen>) -> Story {
    let story = Story::begin();
    story.put_secret("canary", &[("password", CANARY)]);
    let about = json!({"kind": "Secret", "namespace": story.namespace, "name": "canary"});
    story.apply(json!({"kind": "Event", "metadata": {"name": "canary"}, "involvedObject": about, "message": CANARY}));
    wait("the default ServiceAccount", || story.find("ServiceAccount", "default").is_some());
    let mut pod = story.plain_pod("canary", &tenantry_e2e::images::client(), &["echo", CANARY]);
    pod["spec"]["restartPolicy"] = "Never".into();
    story.apply(pod);
    wait("the canary's pod", || story.get("Pod", "canary")["status"]["phase"] == "Succeeded");
    let is_own_event = |at: &str| at.starts_with("Event") && at.contains(&story.namespace);
    wait("the canary's Event", || search(&seen.lock().unwrap()).iter().any(|(_, at)| is_own_event(at)));
    story
}

fn main() -> ExitCode {
    let seen = Arc::<Mutex<Seen>>::default();
    follow("Secret", &seen, |seen, place, secret| {
        for (key, value) in credentials::in_secret(secret) {
            seen.credentials.entry(value).or_insert_with(|| format!("{key} of {place}"));
        }
    });
    follow("Event", &seen, |seen, place, event| _ = seen.texts.insert((place, event["message"].to_string())));
    for kind in ["Tenant", "ExternalTenant", "PolicyBinding", "BucketClaim", "BucketAccess"] {
        follow(kind, &seen, |seen, place, object| _ = seen.texts.insert((place, object["status"].to_string())));
    }
    let mut logs = logs::Logs::default();
    let story = plant_canary(&seen);
    logs.collect();
    let namespace = story.namespace.clone();
    drop(story);
    println!("watching");

    let input = thread::spawn(|| std::io::copy(&mut std::io::stdin(), &mut std::io::sink()));
    while !input.is_finished() {
        logs.collect();
        thread::sleep(Duration::from_secs(1));
    }
    let mut seen = seen.lock().unwrap();
    let (objects, logs) = (seen.texts.len(), logs.finish());
    let summary = format!("{} logs, and {objects} Events and statuses", logs.len());
    seen.texts.extend(logs);

    // A cluster that is kept may still have the canary of the last run.
    let (mut planted, leaks): (Vec<_>, Vec<_>) = search(&seen).into_iter().partition(|it| it.0.ends_with("/canary"));
    planted.retain(|(_, found)| found.contains(&namespace));
    assert_eq!(planted.len(), 2, "the canary is in an Event and a log: {planted:?}");
    for (kept, found) in &leaks {
        eprintln!("{kept} appears in {found}");
    }
    eprintln!("looked for {} spellings of credentials in {summary}: found {}", seen.credentials.len(), leaks.len());
    if leaks.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
