//! A crash at any write of a claim's life ends as the undisturbed run does.
//!
//! The operator serves one namespace, so the team works in the Tenant's.

use tenantry_api::self_service::names;
use tenantry_e2e::{Cluster, S3, Story, Team, json, wait};

use crate::{
    crashes::crash,
    run::{Run, spec},
    scenarios::{Scenario, scenarios},
};

scenarios!(binding rotation deletion);

fn team(story: &Story) -> Team {
    story.team_in(story.clone())
}

fn admit(run: &mut Run) {
    // An operator that is confined to namespaces reads their labels seldom, so the label comes first.
    team(&run.story);
    run.populate(spec(&[("pool-0", 1, 1)], json!({"selfService": run.story.self_service(json!({}))})));
}

fn client(story: &Story, secret: &str) -> Option<S3> {
    story.s3(story.credentials(secret)?)
}

fn object(story: &Story) -> String {
    format!("{}/object", names::bucket(&story.namespace, "data"))
}

fn users(story: &Story) -> Option<usize> {
    let root = client(story, "acme-root")?.admin();
    Cluster::get().runtime.block_on(root.inventory()).ok().map(|inventory| inventory.users.len())
}

/// Whether the Tenant's status has this many claims and this many accesses, all of them ready.
fn counts(story: &Story, each: u32) -> bool {
    let (status, all) = (story.status()["iam"]["selfService"].take(), json!({"declared": each, "synced": each}));
    status["claims"] == all && status["accesses"] == all
}

/// The objects come one after the other, so that their writes have the same order in every run.
fn apply(story: &Story) {
    let team = team(story);
    team.bound("data", json!({"quota": "1Gi", "versioning": "Enabled"}));
    team.access("app", json!({"buckets": [{"claim": "data", "access": "ReadWrite"}], "rotation": {"overlap": "1s"}}));
}

fn is_bound(story: &Story) -> bool {
    counts(story, 1) && client(story, "app").is_some_and(|app| app.put(&object(story), b"precious").is_ok())
}

fn bind(run: &mut Run) {
    admit(run);
    apply(&run.story);
    wait("the claim to be bound", || is_bound(&run.story));
    run.outcome();
}

fn has_object(story: &Story, secret: &str) -> bool {
    client(story, secret).is_some_and(|client| client.get(&object(story)).is_ok_and(|body| body == b"precious"))
}

fn binding() -> Scenario {
    Scenario { is_made: is_bound, ..crash(admit, apply) }
}

/// One request makes exactly one new key.
fn rotation() -> Scenario {
    let is_made = |story: &Story| {
        let credentials = story.get("BucketAccess", "app")["status"]["credentials"].take();
        let has_ended = credentials["serial"].as_u64() > Some(1) && credentials["overlapEnds"].is_null();
        has_ended && users(story) == Some(1) && has_object(story, "app")
    };
    Scenario { is_made, ..crash(bind, |story| team(story).rotate("BucketAccess", "app", "now")) }
}

/// The bucket is retained. Under another policy, a crash that hides the deletion rightly changes the outcome.
fn deletion() -> Scenario {
    let delete = |story: &Story| {
        let team = team(story);
        team.delete("BucketAccess", "app");
        wait("the key to end", || users(story) == Some(0));
        team.delete("BucketClaim", "data");
    };
    let is_made = |story: &Story| {
        let is_retained = story.status()["iam"]["selfService"]["retainedBuckets"] == 1;
        is_retained && counts(story, 0) && story.find("Secret", "app").is_none() && has_object(story, "acme-root")
    };
    Scenario { is_made, ..crash(bind, delete) }
}
