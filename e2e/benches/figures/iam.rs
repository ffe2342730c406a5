//! Users and buckets, on one server with one drive.

use std::{
    fs::{self, File},
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use kube::api::{Patch, PatchParams};
use tenantry_api::iam::MAX_ITEMS;
use tenantry_e2e::{Cluster, S3, Story, Value, json, manifests::spec, wait};
use tenantry_minio::{Credentials, iam::Holder};

use crate::{
    meter::{Meter, idly, median, time, time_calls, wait_for_quiet},
    table::{Cost, Row, Table, Unit},
};

/// Three of the default intervals between drift passes.
const DRIFT_SECONDS: u32 = 90;

pub fn server() -> (Story, S3) {
    let story = Story::running(spec(1, 1, json!({"buckets": [{"name": "first"}]})));
    story.synced();
    let root = story.s3(story.credentials("acme-root").unwrap()).unwrap();
    (story, root)
}

fn credentials(name: &str) -> Credentials {
    Credentials::new(name, format!("password-of-{name}"))
}

pub async fn put_secret(story: &Story, name: String) {
    let values = json!({"AWS_ACCESS_KEY_ID": name, "AWS_SECRET_ACCESS_KEY": credentials(&name).secret_key.expose()});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": values});
    let secret = Patch::Apply(secret);
    Cluster::get().api(&story.namespace, "Secret").patch(&name, &PatchParams::apply("bench"), &secret).await.unwrap();
}

async fn add_user(root: &tenantry_minio::Client, name: &str) {
    root.put_user(&credentials(name), true).await.unwrap();
    root.set_policies(Holder::User, name, &["readwrite".into()].into()).await.unwrap();
}

pub fn user(name: &str) -> Value {
    json!({"name": name, "policies": ["readwrite"]})
}

pub fn late_secret(table: &mut Table) {
    Meter::fresh();
    let ((story, root), runtime) = (server(), &Cluster::get().runtime);
    let works = |name: &str| {
        let client = S3::new(root.endpoint().clone(), credentials(name));
        move || client.put("first/object", b"hello").is_ok()
    };
    let one_run = |run| {
        let (late, direct) = (format!("late-{run}"), format!("direct-{run}"));
        story.edit(|spec| spec["users"] = json!([user(&late)]));
        story.says("IAMSynced", "SecretNotFound", &late);
        wait_for_quiet();
        let operated = time(|| runtime.block_on(put_secret(&story, late.clone())), 5, works(&late));
        wait_for_quiet();
        (operated, time(|| runtime.block_on(add_user(&root.admin(), &direct)), 5, works(&direct)))
    };
    let (operated, direct) = (0..5).map(one_run).unzip();
    table.add(
        Row::new("From a late Secret to a working user", median(operated), Unit::Seconds)
            .target(1.0)
            .floor(median(direct)),
    );
}

/// Seconds from the edit until `IAMSynced`. The answer to a poll holds the whole Tenant, so a watch is used.
pub fn sync(story: &Story, lists: &Value) -> f64 {
    let (cluster, patch) = (Cluster::get(), Patch::Merge(json!({"spec": lists})));
    let tenants = cluster.api(&story.namespace, "Tenant");
    let work = async {
        let generation =
            tenants.patch_metadata(&story.name, &PatchParams::default(), &patch).await.unwrap().metadata.generation;
        let is_synced = |tenant: Option<&kube::api::DynamicObject>| {
            let conditions = tenant.and_then(|it| it.data["status"]["conditions"].as_array()).into_iter().flatten();
            let mut current = conditions.filter(|it| it["observedGeneration"].as_i64() == generation);
            current.any(|it| it["type"] == "IAMSynced" && it["status"] == "True")
        };
        let synced = kube::runtime::wait::await_condition(tenants.clone(), &story.name, is_synced);
        tokio::time::timeout(Duration::from_secs(tenantry_e2e::patience()), synced).await.unwrap().unwrap();
    };
    time_calls([work])
}

/// The requests that the operator sends MinIO while `watch` runs, as `mc admin trace` shows them.
pub fn trace<T>(root: &S3, secret: &Credentials, watch: impl FnOnce() -> T) -> (T, Vec<Value>) {
    let (home, host) = (tempfile::tempdir().unwrap(), &root.endpoint().host);
    let (trust, authorities) = (&root.endpoint().trust, home.path().join("certs/CAs"));
    if let Some(pem) = trust {
        fs::create_dir_all(&authorities).unwrap();
        fs::write(authorities.join("tenant.crt"), pem).unwrap();
    }
    let (output, scheme) = (home.path().join("trace"), if trust.is_some() { "https" } else { "http" });
    let alias = format!("{scheme}://{}:{}@{host}", secret.access_key, secret.secret_key.expose());
    let mut command = Command::new("mc");
    command.args(["--json", "admin", "trace", "--verbose", "--call=s3", "--call=internal", "s3"]);
    command.env("MC_CONFIG_DIR", home.path()).env("MC_HOST_s3", alias).stdin(Stdio::null());
    let mut tracer = command.stdout(File::create(&output).unwrap()).spawn().unwrap();
    thread::sleep(Duration::from_secs(2));
    let calls = || {
        let text = fs::read(&output).unwrap();
        Vec::from_iter(serde_json::Deserializer::from_slice(&text).into_iter::<Value>().map_while(Result::ok))
    };
    let earlier = calls().len();
    let result = watch();
    tracer.kill().unwrap();
    tracer.wait().unwrap();
    let requests = calls().into_iter().skip(earlier).map(|mut call| call["request"].take());
    (result, requests.filter(|request| request["headers"]["User-Agent"].to_string().contains("tenantry/")).collect())
}

/// Declares a user and a bucket for each name. Returns the cost, the leader, and the server.
fn at_once(names: &[String]) -> (Cost, Meter, (Story, S3)) {
    let direct = {
        Meter::fresh();
        let (_story, root) = server();
        let root = &root.admin();
        wait_for_quiet();
        time_calls(names.iter().map(async |name| root.create_bucket(name, false).await.unwrap()))
            + time_calls(names.iter().map(|name| add_user(root, name)))
    };
    let leader = Meter::fresh();
    let (story, root) = server();
    time_calls(names.iter().map(|name| put_secret(&story, name.clone())));
    wait_for_quiet();
    let buckets: Value = names.iter().map(|name| json!({"name": name})).collect();
    let lists = json!({"users": names.iter().map(|name| user(name)).collect::<Value>(), "buckets": buckets});
    let (seconds, processor_seconds) = leader.during(|| sync(&story, &lists));
    (Cost { seconds, direct_seconds: direct, processor_seconds, peak: leader.peak() }, leader, (story, root))
}

/// Adds the rows of one size. The size that has targets runs three times.
fn users_and_buckets(table: &mut Table, count: u32, has_targets: bool) -> Cost {
    let names: Vec<_> = (0..count).map(|number| format!("app-{number}")).collect();
    let earlier_runs = if has_targets { 2 } else { 0 };
    let mut runs: Vec<_> = (0..earlier_runs).map(|_| at_once(&names).0).collect();
    let (last_run, leader, (story, root)) = at_once(&names);
    runs.push(last_run);
    let cost = Cost::median(&runs);

    let target = |figure| Some(figure).filter(|_| has_targets);
    let case = format!("{count} users and {count} buckets at once");
    table.add(
        Row::new(&case, cost.seconds, Unit::Seconds)
            .floor(cost.direct_seconds)
            .target_ratio(target(1.15))
            .charted(has_targets),
    );
    table.add(Row::new(format!("{case}: peak memory"), cost.peak, Unit::Mebibytes).target(target(64.0)));

    story.ready();
    wait_for_quiet();
    let before = story.operator_writes().unwrap().len();
    let (load, calls) = trace(&root, &story.credentials("acme-root").unwrap(), || leader.load_over(DRIFT_SECONDS));
    let reads_iam = |call: &Value| ["iam", "user"].iter().any(|word| call["path"].to_string().contains(word));
    assert!(calls.iter().any(reads_iam), "the trace shows no drift pass, but {} calls", calls.len());
    let to_minio = calls.iter().filter(|call| call["method"] != "GET" && call["method"] != "HEAD").count();
    let writes = u32::try_from(story.operator_writes().unwrap().len() - before + to_minio).unwrap();
    table.add(Row::new(format!("Drift passes over those {count}"), load, Unit::PercentOfCore).target(target(5.0)));
    table.add(Row::new(format!("Drift passes over those {count}: writes"), writes.into(), Unit::Count).target(0.0));

    // This comes last, as a new object changes `status.usage`, which is a write.
    let last = names.last().unwrap();
    S3::new(root.endpoint().clone(), credentials(last)).put(&format!("{last}/object"), b"hello").unwrap();
    cost
}

pub fn many_users(table: &mut Table) {
    let (tenth, whole) = (users_and_buckets(table, 100, false), users_and_buckets(table, 1000, true));
    table.add_growth("users and buckets", &tenth, &whole);
}

/// Every list at its limit, with `padding` more bytes in each bucket's tags.
fn full_lists(padding: usize) -> Value {
    let list = |entry: &dyn Fn(u32) -> Value| (0..MAX_ITEMS).map(entry).collect::<Value>();
    let text = "x".repeat(padding);
    let tags: Value = text
        .as_bytes()
        .chunks(250)
        .enumerate()
        .map(|(n, part)| (format!("t{n}"), str::from_utf8(part).unwrap()))
        .collect();
    json!({
        "policies": list(&|n| json!({"name": format!("app-{n}"), "buckets": [{"name": format!("app-{n}"), "access": "ReadWrite"}]})),
        "groups": list(&|n| json!({"name": format!("team-{n}"), "policies": [format!("app-{n}")]})),
        "users": list(&|n| json!({"name": format!("app-{n}"), "generate": true, "groups": [format!("team-{n}")]})),
        "buckets": list(&|n| json!({"name": format!("app-{n}"), "tags": tags})),
    })
}

pub fn largest(table: &mut Table) {
    /// For status, which is stored in the same object.
    const ROOM: usize = 64 * 1024 / MAX_ITEMS as usize;
    Meter::fresh();
    let (story, _) = server();
    // A dry run does not ask etcd, so a Tenant that the operator leaves alone is really stored.
    let is_stored = |padding: &usize| {
        let metadata = json!({"name": "probe", "annotations": {"tenantry.dev/paused": "true"}});
        let tenant = json!({"apiVersion": "minio.min.io/v2", "kind": "Tenant", "metadata": metadata, "spec": spec(1, 1, full_lists(*padding))});
        let outcome = story.try_kubectl(&["create", "--filename", "-"], tenant.to_string().as_bytes());
        outcome
            .inspect(|_| drop(story.kubectl("delete tenant probe")))
            .inspect_err(|refusal| eprintln!("{refusal}"))
            .is_ok()
    };
    let lists = full_lists(Vec::from_iter(0..1024).partition_point(is_stored) - 1 - ROOM);
    let leader = Meter::restarted();
    let case = format!("The largest Tenant, with {MAX_ITEMS} each of policies, groups, users and buckets");
    let bytes = u32::try_from(lists.to_string().len()).unwrap();
    table.add(Row::new(format!("{case}: its spec as JSON"), f64::from(bytes) / 1e6, Unit::Megabytes));
    table.add(Row::new("The largest Tenant: until it is in sync", sync(&story, &lists), Unit::Seconds));
    idly("the Tenant to be ready", || story.is("Ready"));
    let app = wait("a user", || story.s3(story.credentials("app-7")?));
    assert!(app.put("app-7/object", b"hello").is_ok() && app.put("app-8/object", b"hello").is_err());
    table.add(Row::new("The largest Tenant: drift passes", leader.load_over(DRIFT_SECONDS), Unit::PercentOfCore));
    table.add(Row::new("The largest Tenant: peak memory", leader.peak(), Unit::Mebibytes));
}
