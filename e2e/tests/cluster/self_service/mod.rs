//! BucketClaims and BucketAccesses, as teams use them. A Tenant is costly, so each story shows several promises.

mod application;
mod binding;
mod consent;
mod deletion;
mod isolation;
mod limits;
mod record;
mod rotation;
mod secrets;
mod settings;
mod sts;

use tenantry_e2e::{Story, Value, json, manifests::spec, wait};

const CLAIM: &str = "BucketClaim";
const ACCESS: &str = "BucketAccess";
/// For stories that show that the operator does not wait for its next drift pass.
const NEVER: &str = "9000h";

/// A running Tenant of one server, which admits its story's teams on these `terms`.
fn tenant(sync_interval: &str, terms: Value, mut more: Value) -> Story {
    let story = Story::begin();
    (more["iam"]["syncInterval"], more["selfService"]) = (sync_interval.into(), story.self_service(terms));
    story.declare(spec(1, 1, more));
    story.ready();
    story.synced();
    story
}

/// Changes the Tenant, and waits until the operator has acted on that.
#[track_caller]
fn amend(story: &Story, change: impl Fn(&mut Value)) {
    story.edit(change);
    story.synced();
}

/// The spec of a BucketAccess for one of its namespace's own claims. `more` has the other fields.
fn access_to(claim: &str, access: &str, mut more: Value) -> Value {
    more["buckets"] = json!([{"claim": claim, "access": access}]);
    more
}

#[track_caller]
fn await_bucket_event(story: &Story, reason: &str, bucket: &str) {
    let matches = |event: &String| event.starts_with(&format!("{reason}: ")) && event.contains(bucket);
    wait(&format!("the Tenant's Event {reason} for {bucket}"), || story.events().iter().any(matches));
}

#[test]
fn an_application_gets_a_bucket_and_credentials_from_one_claim() {
    let defaults = json!({"quota": "1Gi", "versioning": "Enabled"});
    let scanner = json!([{"name": "MINIO_SCANNER_SPEED", "value": "fastest"}]);
    let story = tenant("2s", json!({"defaults": defaults}), json!({"requestAutoCert": true, "env": scanner}));
    let team = story.team();

    let bucket = application::one_object_gives_a_bucket_and_a_secret(&story, &team);
    application::an_sdk_stores_an_object_over_verified_tls(&team, &bucket);
    settings::an_omitted_setting_returns_to_the_default(&story, &team);
    settings::drift_is_undone(&story, &team, &bucket);
    secrets::a_deleted_or_edited_secret_returns(&team);
    secrets::a_format_and_a_template_carry_working_credentials(&story, &team, &bucket);
    sts::an_account_gets_sessions_that_end_with_its_access(&story, &team, &bucket);
    application::kubectl_shows_the_usage_and_the_quota(&team, &bucket);
    secrets::a_secret_follows_the_tenants_ca(&story, &team);
}

#[test]
fn teams_reach_only_their_own_buckets_and_keep_to_their_limits() {
    let story = tenant(NEVER, json!({}), json!({"buckets": [{"name": "declared"}]}));
    let synced = story.condition("IAMSynced").unwrap();
    let teams = isolation::Neighbours::whose_names_collide(&story);

    teams.cannot_use_or_reconfigure_each_others_buckets();
    teams.cannot_make_buckets_keys_or_users();
    teams.cannot_grant_themselves_consent();
    teams.get_nothing_through_a_prefix();
    teams.get_nothing_through_a_template();
    teams.get_nothing_through_a_secrets_name();
    teams.learn_nothing_from_status();
    teams.are_not_held_up_by_each_others_mistakes();
    assert_eq!(story.condition("IAMSynced").unwrap(), synced, "a team's mistake changed the Tenant's condition");

    teams.get_nothing_through_a_buckets_name();
    teams.cannot_pass_a_bucket_off_as_the_others();
    binding::a_bucket_that_was_made_by_hand_is_never_adopted(&story, &teams.owner);
    teams.have_lost_nothing();
    limits::the_newest_is_refused_and_nothing_is_taken_away(&story);
}

#[test]
fn credentials_follow_consent_and_rotate_without_a_failed_request() {
    let story = tenant(NEVER, json!({}), json!({}));
    let (owner, guest) = (story.team(), story.team());

    consent::the_label_and_the_selector_switch_credentials_off_and_on(&story, &owner);
    consent::a_share_is_the_most_that_another_namespace_gets(&story, &owner, &guest);
    consent::a_lent_bucket_stays_the_tenants(&story, &owner, &guest);
    rotation::a_client_that_rereads_its_secret_never_fails(&story, &owner);
    rotation::a_key_is_replaced_on_schedule(&story, &guest);
    secrets::a_secret_follows_the_tenants_endpoint(&story, &owner);
}

#[test]
fn data_outlives_its_claim_unless_the_claim_says_otherwise() {
    let story = tenant("2s", json!({}), json!({"iam": {"deletionGracePeriod": "1h"}}));
    let team = story.team();

    settings::some_requests_need_the_administrators_permission(&story, &team);
    deletion::a_bucket_follows_its_policy_after_the_grace_period(&story, &team);
    binding::a_claim_stays_with_its_tenant_and_its_bucket(&story, &team);
    record::a_record_from_a_backup_deletes_no_bucket_that_was_claimed_again(&story, &team);
    deletion::a_claim_finds_its_objects_after_its_namespace_was_deleted(&story, &team);
    record::a_lost_record_loses_no_bucket_and_leaves_no_key_behind(&story, &story.team());
}
