//! ExternalTenants. One deployment has one owner, so the stories take turns on one server.

mod plugin;
mod refusals;
mod server;
mod sync;

use server::Server;
use tenantry_e2e::{Story, Value, wait};

const KIND: &str = "ExternalTenant";

#[test]
fn a_server_that_runs_elsewhere_is_kept_as_declared_by_an_account_with_the_least_policy() {
    let server = Server::start();
    server.add_account();
    plugin::what_was_made_by_hand_is_imported_planned_and_shown(&server);
    sync::entries_are_kept_repaired_and_removed(&server);
    sync::a_claim_gets_a_secret_that_works(&server);
    refusals::a_host_that_is_not_listed_is_not_called(&server);
    refusals::a_second_object_writes_nothing(&server);
    refusals::another_deployment_has_nothing_removed(&server);
}

/// Changes the spec of the story's ExternalTenant.
#[track_caller]
fn edit(story: &Story, change: impl Fn(&mut Value)) {
    story.edit_object(KIND, &story.name, |object| change(&mut object["spec"]));
}

/// Waits for `Ready` to have a reason at the current generation, and returns the ExternalTenant.
#[track_caller]
fn reports(story: &Story, reason: &str) -> Value {
    wait(&format!("{KIND} {} to report {reason}", story.name), || {
        let object = story.get(KIND, &story.name);
        let is_meant = |it: &Value| {
            it["type"] == "Ready"
                && it["reason"] == reason
                && it["observedGeneration"] == object["metadata"]["generation"]
        };
        object["status"]["conditions"].as_array()?.iter().any(is_meant).then(|| object.clone())
    })
}
