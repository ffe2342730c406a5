//! BucketClaims with a Secret each, on one server with one drive.

use std::{collections::BTreeSet, ops::Range, thread, time::Duration};

use futures::StreamExt;
use kube::{
    ResourceExt,
    api::{DynamicObject, Patch, PatchParams, PostParams},
    runtime::{WatchStreamExt, watcher},
};
use tenantry_api::self_service::names;
use tenantry_e2e::{Cluster, S3, Story, Team, json, manifests::spec, operator, patience};
use tenantry_minio::{Client, Credentials, iam::Holder};

use crate::{
    audit::api_calls,
    iam::trace,
    meter::{Meter, median, time, time_calls, wait_for_quiet},
    table::{Row, Table, Unit},
};

const CLAIM: &str = "BucketClaim";
const NAMESPACES: usize = 10;
const AT_ONCE: usize = 1000;
const MOST: usize = 10_000;
/// A label that tells the claims of one batch from the others.
const BATCH: &str = "tenantry.dev/bench";

/// A Tenant that makes no drift pass, and its teams.
struct Site {
    story: Story,
    root: S3,
    teams: Vec<Team>,
    /// It has no part in the batches.
    bystander: Team,
}

async fn create(team: &Team, name: &str, batch: &str) -> DynamicObject {
    let claim = json!({
        "apiVersion": "tenantry.dev/v1",
        "kind": CLAIM,
        "metadata": {"name": name, "labels": {BATCH: batch}},
        "spec": {"tenantRef": team.tenant, "quota": "1Gi", "secretName": name},
    });
    team.api(CLAIM).create(&PostParams::default(), &serde_json::from_value(claim).unwrap()).await.unwrap()
}

/// Creates a claim, and makes the calls that serving it takes.
async fn serve_directly(root: &Client, team: &Team, name: &str) {
    let uid = create(team, name, "direct").await.uid().unwrap();
    let (bucket, policy) = (names::bucket(&team.namespace, name), names::policy(&uid));
    let key = Credentials::new(names::user(&uid, 1), format!("key-of-{uid}"));
    root.create_bucket(&bucket, false).await.unwrap();
    root.set_bucket_quota(&bucket, 1 << 30).await.unwrap();
    let tags = [(names::NAMESPACE_TAG.into(), team.namespace.clone()), (names::CLAIM_TAG.into(), name.into())];
    root.set_bucket_tags(&bucket, &tags.into()).await.unwrap();
    let statement = json!({"Effect": "Allow", "Action": ["s3:*"], "Resource": [format!("arn:aws:s3:::{bucket}/*")]});
    root.put_policy(&policy, &json!({"Version": "2012-10-17", "Statement": [statement]})).await.unwrap();
    root.put_user(&key, true).await.unwrap();
    root.set_policies(Holder::User, &key.access_key, &[policy].into()).await.unwrap();

    let api = |kind| Cluster::get().api(&team.namespace, kind);
    let owner = json!({"apiVersion": "tenantry.dev/v1", "kind": CLAIM, "name": name, "uid": uid});
    let values = json!({"AWS_ACCESS_KEY_ID": key.access_key, "AWS_SECRET_ACCESS_KEY": key.secret_key.expose()});
    let metadata = json!({"name": name, "ownerReferences": [owner]});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": values});
    api("Secret").create(&PostParams::default(), &serde_json::from_value(secret).unwrap()).await.unwrap();
    let time = "2030-01-01T00:00:00Z";
    let status = Patch::Merge(json!({"status": {
        "observedGeneration": 1,
        "conditions": [{"type": "Ready", "status": "True", "reason": "Ready", "message": "", "lastTransitionTime": time}],
        "tenantRef": team.tenant,
        "bucketName": bucket,
        "usage": {"bytes": 0, "objects": 0, "size": "0"},
        "quota": {"bytes": 1 << 30, "size": "1Gi"},
        "credentials": {"serial": 1, "secretName": name, "createdAt": time},
    }}));
    api(CLAIM).patch_status(name, &PatchParams::default(), &status).await.unwrap();
}

/// Waits until `count` claims of a batch are ready. Polling so many would load the API server, so a watch is used.
fn await_ready(batch: &str, count: usize) {
    let (cluster, selection) = (Cluster::get(), watcher::Config::default().labels(&format!("{BATCH}={batch}")));
    cluster.runtime.block_on(async {
        let mut claims = watcher(cluster.api("", CLAIM), selection).default_backoff().applied_objects().boxed();
        let mut ready = BTreeSet::new();
        while ready.len() < count {
            let next = tokio::time::timeout(Duration::from_secs(patience()), claims.next()).await;
            let next = next.unwrap_or_else(|_| panic!("only {} of {count} claims became ready", ready.len()));
            let is_ready = |claim: &DynamicObject| claim.data["status"]["conditions"][0]["status"] == "True";
            ready.extend(next.and_then(Result::ok).filter(is_ready).map(|claim| claim.name_any()));
        }
    });
}

impl Site {
    fn begin() -> Self {
        let story = Story::begin();
        let more = json!({"iam": {"syncInterval": "9000h"}, "selfService": story.self_service(json!({}))});
        story.declare(spec(1, 1, more));
        let (teams, bystander) = ((0..NAMESPACES).map(|_| story.team()).collect(), story.team());
        story.ready();
        story.synced();
        Self { root: story.s3(story.credentials("acme-root").unwrap()).unwrap(), story, teams, bystander }
    }

    /// The team and the name of each claim in a batch.
    fn spread(&self, numbers: Range<usize>) -> impl Iterator<Item = (&Team, String)> {
        numbers.map(|number| (&self.teams[number % NAMESPACES], format!("app-{number}")))
    }

    fn create_all(&self, numbers: Range<usize>, batch: &str) {
        time_calls(self.spread(numbers).map(async |(team, name)| drop(create(team, &name, batch).await)));
    }

    /// The median of the seconds from before `make` until the key in the new Secret has written an object.
    fn time_one(&self, series: &str, make: impl AsyncFn(&Team, &str)) -> f64 {
        let team = &self.bystander;
        let one_run = |run| {
            let name = format!("{series}-{run}");
            let path = format!("{}/object", names::bucket(&team.namespace, &name));
            let client = |key| S3::new(self.root.endpoint().clone(), key);
            let works = || team.credentials(&name).is_some_and(|key| client(key).put(&path, b"hello").is_ok());
            thread::sleep(Duration::from_secs(1));
            time(|| Cluster::get().runtime.block_on(make(team, &name)), 10, works)
        };
        median((0..5).map(one_run).collect())
    }

    fn time_claim(&self, series: &str) -> f64 {
        self.time_one(series, async |team, name| drop(create(team, name, series).await))
    }

    /// The calls to the API server and to MinIO for a new quota. Of three runs, at least one misses the health checks.
    fn calls_for_an_edit(&self) -> [f64; 2] {
        let (team, root) = (&self.bystander, self.story.credentials("acme-root").unwrap());
        let one_run = |quota: &str| {
            let edit = || {
                team.edit_object(CLAIM, "first", |claim| claim["spec"]["quota"] = quota.into());
                team.reports(CLAIM, "first", "Ready");
                thread::sleep(Duration::from_millis(1500));
            };
            let (to_api, to_minio) = trace(&self.root, &root, || api_calls(edit));
            assert!(to_api > 0 && !to_minio.is_empty(), "the audit log or the trace does not show the edit");
            [to_api, to_minio.len()]
        };
        let runs = ["2Gi", "3Gi", "1Gi"].map(one_run);
        [0, 1].map(|server| u32::try_from(runs.iter().map(|run| run[server]).min().unwrap()).unwrap().into())
    }
}

/// The seconds for one claim, and for a batch, with the operator stopped.
fn floors() -> (f64, f64) {
    let site = Site::begin();
    let (root, _stopped) = (site.root.admin(), operator::stop());
    wait_for_quiet();
    let one = site.time_one("direct", async |team, name| serve_directly(&root, team, name).await);
    let batch = time_calls(site.spread(0..AT_ONCE).map(async |(team, name)| serve_directly(&root, team, &name).await));
    // The operator must not return before the namespaces are being deleted.
    drop(site);
    (one, batch)
}

pub fn many_claims(table: &mut Table) {
    Meter::fresh();
    let (direct_one, direct_batch) = floors();
    let (leader, site) = (Meter::fresh(), Site::begin());
    let latency = |case: &str, seconds| {
        Row::new(format!("From a claim to a working Secret, {case}"), seconds, Unit::Seconds).floor(direct_one)
    };
    site.bystander.bound("first", json!({"quota": "1Gi", "secretName": "first"}));
    wait_for_quiet();
    let few = site.calls_for_an_edit();
    table.add(latency("with 1 claim bound", site.time_claim("early")).target(0.5));

    let batch = || {
        site.create_all(0..AT_ONCE, "some");
        await_ready("some", AT_ONCE);
    };
    let row = Row::new(format!("{AT_ONCE} claims at once"), time(batch, 0, || true), Unit::Seconds);
    table.add(row.floor(direct_batch).target_ratio(1.5));

    site.create_all(AT_ONCE..MOST, "rest");
    table.add(latency("during other namespaces' flood of claims", site.time_claim("meanwhile")));
    await_ready("rest", MOST - AT_ONCE);
    wait_for_quiet();
    for ((server, few), many) in ["the API server", "MinIO"].into_iter().zip(few).zip(site.calls_for_an_edit()) {
        let row =
            |bound, calls| Row::new(format!("Calls to {server} for one edit, with {bound} bound"), calls, Unit::Count);
        table.add(row(1, few));
        table.add(row(MOST, many).target(few));
    }

    site.story.edit(|spec| spec["iam"] = json!({}));
    site.story.synced();
    table.add(latency(&format!("with {MOST} claims bound"), site.time_claim("late")).target(0.5));
    table.add(Row::new(format!("{MOST} claims: drift passes"), leader.load_over(30), Unit::PercentOfCore));
    table.add(Row::new(format!("{MOST} claims: peak memory"), leader.peak(), Unit::Mebibytes).target(100.0));
}
