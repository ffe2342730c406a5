//! Claims, when the operator or their CRDs are away.

use tenantry_e2e::{Cluster, Mc, Story, Team, Value, holds_for, json, manifests::spec, operator, wait};

const CRDS: [&str; 2] = ["bucketclaims.tenantry.dev", "bucketaccesses.tenantry.dev"];

/// Both CRDs are absent until this is dropped.
struct DeletedCrds([Value; 2]);

impl DeletedCrds {
    fn delete() -> Self {
        let saved = Self(CRDS.map(|name| {
            let crd = Cluster::get().kubectl(&["get", "crd", name, "--output=json", "--show-managed-fields"], b"");
            let mut crd: Value = serde_json::from_str(&crd.unwrap()).unwrap();
            crd["metadata"]["resourceVersion"].take();
            crd
        }));
        Cluster::get().kubectl(&["delete", "crd", CRDS[0], CRDS[1]], b"").unwrap();
        saved
    }
}

impl Drop for DeletedCrds {
    fn drop(&mut self) {
        for crd in &self.0 {
            let outcome = Cluster::get().kubectl(&["create", "--filename", "-"], crd.to_string().as_bytes());
            assert!(outcome.is_ok() || std::thread::panicking(), "{outcome:?}");
        }
    }
}

/// Applies a claim that asks for deletion and an access to it, and returns the bucket and their two keys.
fn onboard(story: &Story, team: &Team) -> (String, [Mc; 2]) {
    let bucket = team.bound("data", json!({"quota": "1Gi", "secretName": "writer", "deletionPolicy": "Delete"}));
    team.granted("reader", json!({"buckets": [{"claim": "data", "access": "Read"}]}));
    (bucket, ["writer", "reader"].map(|secret| story.user_from(team, secret)))
}

fn reads(key: &Mc, bucket: &str) -> bool {
    key.try_sh(&format!("mc cat s3/{bucket}/hello")).is_ok_and(|text| text == "hello\n")
}

#[test]
fn claims_have_metrics_and_lose_no_data_while_the_operator_or_their_crds_are_away() {
    let story = Story::begin();
    let more = json!({
        "env": [{"name": "MINIO_SCANNER_SPEED", "value": "fastest"}],
        "iam": {"syncInterval": "2s", "deletionGracePeriod": "0s"},
        "selfService": story.self_service(json!({"allow": ["Delete"]})),
    });
    story.declare(spec(1, 1, more));
    story.ready();
    let team = story.team();
    let (bucket, keys) = onboard(&story, &team);
    assert!(keys[0].can_store(&bucket));
    metrics_give_usage_by_namespace_and_claim(&story, &team);

    // The operator did not see this deletion, and so cannot know that the policy was still `Delete`.
    let stopped = operator::stop();
    team.delete_namespace();
    drop(stopped);
    wait("the keys to end", || keys.iter().all(Mc::is_unknown));
    wait("the bucket to be retained", || story.status()["iam"]["selfService"]["retainedBuckets"] == 1);
    let team = story.team_in(Story::begin_in(team.namespace.clone()));
    let (_, keys) = onboard(&story, &team);
    assert!(keys.iter().all(|key| reads(key, &bucket)));

    deleted_crds_delete_nothing(&story, &team, &bucket, &keys);
}

fn metrics_give_usage_by_namespace_and_claim(story: &Story, team: &Team) {
    team.bound("unlimited", json!({}));
    team.claim("refused", json!({"anonymous": "Download"}));
    let value = |metrics: &str, metric: &str, object: &str| {
        let (home, tenant) = (&team.namespace, &story.namespace);
        let labels = format!(r#"{{{object},namespace="{home}",tenant="acme",tenant_namespace="{tenant}"}}"#);
        let series = format!("tenantry_bucket_{metric}{labels} ");
        metrics.lines().find_map(|line| line.strip_prefix(&series)).map(|value| value.parse::<u64>().unwrap())
    };
    let expected = [
        ("claim_ready", r#"claim="data""#, Some(1)),
        ("claim_quota_bytes", r#"claim="data""#, Some(1 << 30)),
        ("claim_objects", r#"claim="data""#, Some(1)),
        ("claim_used_bytes", r#"claim="data""#, Some(6)),
        ("claim_ready", r#"claim="unlimited""#, Some(1)),
        ("claim_quota_bytes", r#"claim="unlimited""#, None),
        ("claim_ready", r#"claim="refused""#, Some(0)),
        ("access_ready", r#"access="reader""#, Some(1)),
    ];
    for (metric, object, figure) in expected {
        wait(&format!("{metric} of {object} to be {figure:?}"), || {
            value(&operator::fetch("/metrics"), metric, object) == figure
        });
    }
    team.delete("BucketClaim", "unlimited");
    wait("a deleted claim's series to go", || !operator::fetch("/metrics").contains(r#"claim="unlimited""#));
}

fn deleted_crds_delete_nothing(story: &Story, team: &Team, bucket: &str, keys: &[Mc; 2]) {
    let deleted = DeletedCrds::delete();
    story.sync_bucket("without-the-crds");
    // The operator acts on a deletion after about a second, and this spans two of its drift passes.
    holds_for(5, "the keys and the data are untouched", || keys.iter().all(|key| reads(key, bucket)));

    drop(deleted);
    wait("the keys of the objects that did not return to end", || keys.iter().all(Mc::is_unknown));
    wait("both kinds to be served", || team.try_kubectl(&["get", &CRDS.join(",")], b"").is_ok());
    // A Secret that is still there would be collected later, with its deleted owner.
    wait("the old Secrets to be collected", || team.names("Secret").is_empty());
    let (_, keys) = onboard(story, team);
    assert!(keys.iter().all(|key| reads(key, bucket)));
}
