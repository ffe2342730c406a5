//! One Tenant with an operator of its own, and the objects that were stored in it.

use std::{
    collections::BTreeSet,
    sync::OnceLock,
    thread,
    time::{Duration, Instant},
};

use regex::Regex;
use tenantry_e2e::{Cluster, S3, Story, Value, json, manifests, patience, wait};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::{
    operator::Operator,
    scenarios::jobs,
    snapshot::{self, Snapshot},
};

/// An operator that has not written for this long has no work left.
const QUIET_SECONDS: u64 = 2;
const OBJECTS: u64 = 12;
pub const BUCKET: &str = "precious";

pub struct Run {
    pub operator: Operator,
    pub story: Story,
    /// The UIDs of the Kubernetes objects that existed when the objects were stored.
    earlier: BTreeSet<String>,
    _turn: SemaphorePermit<'static>,
}

/// A spec with [`BUCKET`], whose servers have one second to stop.
pub fn spec(pools: &[(&str, u32, u32)], more: Value) -> Value {
    let mut spec = manifests::spec(1, 1, more);
    let pool = |&(name, servers, drives)| {
        let mut pool = manifests::pool(name, servers, drives);
        pool["terminationGracePeriodSeconds"] = 1.into();
        pool
    };
    spec["pools"] = pools.iter().map(pool).collect();
    let buckets = spec["buckets"].as_array().into_iter().flatten().cloned();
    spec["buckets"] = [json!({"name": BUCKET})].into_iter().chain(buckets).collect();
    spec
}

fn object(number: u64) -> (String, Vec<u8>) {
    // Up to 128 KiB an object is stored with its metadata, and beyond that in files of its own.
    let mut body = vec![0; usize::try_from(number * 30_011).unwrap()];
    fastrand::Rng::with_seed(number).fill(&mut body);
    (format!("{BUCKET}/{number}"), body)
}

impl Run {
    /// Waits until fewer than `JOBS` runs are under way.
    pub fn begin() -> Self {
        static TURNS: OnceLock<Semaphore> = OnceLock::new();
        let turn = Cluster::get().runtime.block_on(TURNS.get_or_init(|| Semaphore::new(jobs())).acquire()).unwrap();
        let story = Story::begin();
        Self { operator: Operator::start(&story.namespace), story, earlier: BTreeSet::new(), _turn: turn }
    }

    /// Declares the Tenant, and stores objects in it once it has settled.
    pub fn populate(&mut self, spec: Value) {
        self.story.declare(spec);
        wait("the Tenant to settle", || self.is_settled());
        let root = self.root().unwrap();
        (0..OBJECTS).map(object).for_each(|(path, body)| root.put(&path, &body).unwrap());
        self.earlier = snapshot::uids(&self.story);
    }

    pub fn root(&self) -> Option<S3> {
        self.story.s3(self.story.credentials("root").or_else(|| self.story.credentials("acme-root"))?)
    }

    fn is_settled(&self) -> bool {
        let story = &self.story;
        self.operator.gate().is_quiet_for(QUIET_SECONDS)
            && story.find("Tenant", &story.name).is_some()
            && (story.is("Ready") && story.is("IAMSynced") && !story.is("Degraded") && !story.is("Reconciling"))
            && story.list("Pod", "").iter().all(|pod| pod["metadata"]["deletionTimestamp"].is_null())
    }

    fn look(&self) -> Option<Snapshot> {
        let root = self.is_settled().then(|| self.root())??;
        Snapshot::take(&self.story, &root, &self.earlier).ok().filter(|_| self.is_settled())
    }

    /// Waits until the Tenant has settled and two snapshots in a row are equal, and returns that snapshot.
    pub fn outcome(&self) -> Snapshot {
        let mut last = None;
        let outcome = wait("the Tenant to come to rest", || {
            thread::sleep(Duration::from_secs(1));
            let before = std::mem::replace(&mut last, self.look());
            before.filter(|before| last.as_ref() == Some(before))
        });
        self.verify();
        outcome
    }

    /// Waits until the Tenant's snapshot equals `expected`, except for the lines that `ignored` matches.
    pub fn converges_to(&self, expected: &Snapshot, ignored: Option<&Regex>) {
        let cut = |snapshot: Snapshot| ignored.into_iter().fold(snapshot, Snapshot::without);
        let (expected, deadline) = (cut(expected.clone()), Instant::now() + Duration::from_secs(patience()));
        loop {
            let difference = cut(wait("the Tenant to settle", || self.look())).difference(&expected);
            if difference.is_empty() {
                return self.verify();
            }
            assert!(Instant::now() < deadline, "the Tenant lacks (-) and has too (+):\n{difference}");
            thread::sleep(Duration::from_secs(QUIET_SECONDS));
        }
    }

    fn verify(&self) {
        let root = self.root().unwrap();
        for (path, body) in (0..OBJECTS).map(object).filter(|_| !self.earlier.is_empty()) {
            assert!(root.get(&path).unwrap() == body, "{path} has changed");
        }
    }
}
