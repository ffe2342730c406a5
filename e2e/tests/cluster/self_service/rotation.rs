//! New keys, while a client is at work.

use std::{
    thread,
    time::{Duration, Instant},
};

use tenantry_api::self_service::names;
use tenantry_e2e::{Mc, Story, Team, json, wait};

use super::{ACCESS, CLAIM, access_to, amend};

/// Longer than a busy machine takes from reading a Secret to the end of a request.
const OVERLAP: Duration = Duration::from_secs(15);

fn access_key(home: &Story, secret: &str) -> String {
    home.secret(secret).remove("AWS_ACCESS_KEY_ID").unwrap()
}

/// Asks for three new keys in turn, and waits until the old ones have ended.
fn rotate_three_times(story: &Story, home: &Story, secret: &str, ask: impl Fn(&str)) {
    let rotate = |request| -> (Mc, Instant) {
        let (old, client, asked) = (access_key(home, secret), story.user_from(home, secret), Instant::now());
        ask(request);
        wait("the Secret to get a new key", || access_key(home, secret) != old);
        (client, asked)
    };
    for (client, asked) in ["first", "second", "third"].map(rotate) {
        wait("an old key to end", || client.is_unknown());
        // The operator may keep times in whole seconds.
        assert!(asked.elapsed() + Duration::from_secs(1) >= OVERLAP, "a key of {secret} ended early");
    }
}

pub fn a_client_that_rereads_its_secret_never_fails(story: &Story, team: &Team) {
    let rotation = json!({"overlap": format!("{}s", OVERLAP.as_secs())});
    let bucket = team.bound("orders", json!({}));
    team.granted("shop", access_to("orders", "ReadWrite", json!({"rotation": rotation})));
    let user = json!({"name": "app", "generate": true, "policies": ["readwrite"], "rotation": rotation});
    amend(story, |spec| spec["users"] = json!([user]));
    let request = |home: &Story, secret: &str| {
        let values = home.secret(secret);
        let keys = format!("://{}:{}@", values["AWS_ACCESS_KEY_ID"], values["AWS_SECRET_ACCESS_KEY"]);
        let alias = values["AWS_ENDPOINT_URL"].replace("://", &keys);
        story.sh(&format!("export MC_CONFIG_DIR=/tmp/shop MC_HOST_s3='{alias}'; mc -q cp /etc/hosts s3/{bucket}/"));
    };
    let annotate = |request: &str| {
        story.edit_object("Secret", "app", |secret| secret["metadata"]["annotations"][names::ROTATE] = request.into());
    };

    thread::scope(|scope| {
        let rotations = [
            scope.spawn(|| rotate_three_times(story, team, "shop", |request| team.rotate(ACCESS, "shop", request))),
            scope.spawn(|| rotate_three_times(story, story, "app", annotate)),
        ];
        wait("the rotations to end", || {
            let have_ended = rotations.iter().all(|rotation| rotation.is_finished());
            request(team, "shop");
            request(story, "app");
            have_ended
        });
    });
    team.await_event(ACCESS, "shop", "Rotated");
    wait("status to show the fourth key alone", || {
        let credentials = team.get(ACCESS, "shop")["status"]["credentials"].take();
        credentials["serial"] == 4 && credentials["overlapEnds"].is_null()
    });

    // A claim's own Secret rotates too, with the default overlap.
    let (old, client) = (access_key(team, "logs"), story.user_from(team, "logs"));
    team.rotate(CLAIM, "logs", "now");
    wait("the claim's Secret to get a new key", || access_key(team, "logs") != old);
    assert_eq!(client.buckets(), story.user_from(team, "logs").buckets());
}

pub fn a_key_is_replaced_on_schedule(story: &Story, team: &Team) {
    let bucket = team.bound("timed", json!({}));
    team.granted("timed", access_to("timed", "ReadWrite", json!({})));
    let first = story.user_from(team, "timed");
    team.granted("timed", access_to("timed", "ReadWrite", json!({"rotation": {"every": "3s", "overlap": "0s"}})));
    wait("the third key", || team.get(ACCESS, "timed")["status"]["credentials"]["serial"].as_u64() >= Some(3));
    team.granted("timed", access_to("timed", "ReadWrite", json!({})));
    wait("the first key to end", || first.is_unknown());
    assert!(story.user_from(team, "timed").can_store(&bucket));
}
