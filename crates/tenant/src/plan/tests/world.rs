//! A Tenant in the simulated cluster, with a log of the writes, and servers whose answers a test can set.

use std::{
    collections::BTreeSet,
    ops::{Deref, DerefMut},
    time::Duration,
};

use k8s_openapi::api::{core::v1::Pod, policy::v1::PodDisruptionBudget};
use serde_json::{Value, from_value, json};
use tenantry_api::{Tenant, names};

use crate::{
    json::merged,
    kinds::Kind,
    observed::Observed,
    options::Options,
    plan::{Plan, Step, plan},
    pods,
    problem::Reason,
    simulation::Simulation,
    sources::Sources,
};

pub const BUDGET: Kind = Kind::of::<PodDisruptionBudget>();

pub fn pool(name: &str, servers: u32, drives: u32) -> Value {
    let claim = json!({"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}});
    json!({"name": name, "servers": servers, "volumesPerServer": drives, "volumeClaimTemplate": claim})
}

pub struct World {
    pub tenant: Value,
    pub options: Options,
    /// Every write so far.
    pub log: Vec<String>,
    /// The operator stops after this many more writes.
    pub writes_left: usize,
    pub buckets: BTreeSet<String>,
    /// The deployment ID that the servers report.
    pub deployment: &'static str,
    cluster: Simulation,
}

impl Deref for World {
    type Target = Simulation;

    fn deref(&self) -> &Simulation {
        &self.cluster
    }
}

impl DerefMut for World {
    fn deref_mut(&mut self) -> &mut Simulation {
        &mut self.cluster
    }
}

impl World {
    /// A Tenant of four servers that has settled. `more` overrides fields of its spec.
    pub fn settled(more: Value) -> Self {
        let spec = merged([json!({"image": "minio:1", "requestAutoCert": false, "pools": [pool("a", 4, 1)]}), more]);
        let mut world =
            Self::empty(json!({"metadata": {"name": "acme", "namespace": "ns", "uid": "tenant-1"}, "spec": spec}));
        assert_eq!(world.settle().0, []);
        world
    }

    pub fn empty(tenant: Value) -> Self {
        let seen = Observed { now: "2026-06-01T00:00:00Z".parse().unwrap(), ..Observed::default() };
        let (cluster, options, (log, buckets)) =
            (Simulation::new("acme", seen), Options::example(), Default::default());
        Self { tenant, options, log, writes_left: usize::MAX, buckets, deployment: "id", cluster }
    }

    pub fn give_secret(&mut self, name: &str, values: &[(&str, &str)]) {
        self.seen.sources.secrets.extend(Sources::of(&[(name, values)]).secrets);
    }

    pub fn annotate(&mut self, key: &str, value: impl Into<Value>) {
        self.tenant["metadata"]["annotations"][key] = value.into();
    }

    pub fn approve(&mut self) {
        self.annotate(names::APPROVE_RESTART, self.plan().pending_restart.unwrap().id);
    }

    /// Runs the command with which status offers to go on with the volumes as they are.
    pub fn accept(&mut self) {
        let offer = format!("{}=", names::ACCEPT_VOLUMES);
        let id = self.plan().problems.iter().find_map(|it| Some(it.message.split_once(&offer)?.1.to_owned()));
        self.annotate(names::ACCEPT_VOLUMES, id.unwrap());
    }

    pub fn spec(&mut self) -> &mut Value {
        &mut self.tenant["spec"]
    }

    pub fn plan(&self) -> Plan {
        plan(&from_value::<Tenant>(self.tenant.clone()).unwrap(), &self.options, &self.seen, "salt")
    }

    /// Makes passes until one writes nothing. Returns that pass's reasons, and the writes before it.
    pub fn settle(&mut self) -> (Vec<Reason>, Vec<String>) {
        for _ in 0..100 {
            let plan = self.plan();
            if !plan.writes(self.seen.record.as_ref()) || self.writes_left == 0 {
                let reasons: BTreeSet<_> = plan.problems.iter().map(|problem| problem.reason).collect();
                return (reasons.into_iter().collect(), std::mem::take(&mut self.log));
            }
            self.carry_out(plan);
            self.react();
        }
        panic!("no end to: {:#?}", self.log);
    }

    /// Makes the pass that starts to try new settings, so that the next one can go on with them.
    pub fn try_settings(&mut self) {
        self.carry_out(self.plan());
        assert_eq!(self.seen.preflights.len(), 1);
    }

    /// [`Self::settle`], without the writes by which new settings are tried.
    pub fn settle_after_try(&mut self) -> (Vec<Reason>, Vec<String>) {
        let (reasons, mut log) = self.settle();
        log.retain(|write| !write.contains("-preflight-") && write != "record");
        (reasons, log)
    }

    pub fn carry_out(&mut self, plan: Plan) {
        self.seen.servers.configured.clear();
        plan.prerequisites.into_iter().for_each(|step| self.take(step));
        if plan.record.is_some() && plan.record != self.seen.record && self.may_write("record".into()) {
            self.seen.record = plan.record;
        }
        plan.steps.into_iter().chain(plan.replacements).for_each(|step| self.take(step));
    }

    fn may_write(&mut self, what: String) -> bool {
        let Some(left) = self.writes_left.checked_sub(1) else { return false };
        self.writes_left = left;
        self.log.push(what);
        true
    }

    fn take(&mut self, Step { action, .. }: Step) {
        if self.may_write(format!("{action:?}")) {
            self.apply(action);
        }
    }

    /// What deleting the Tenant collects.
    pub fn delete_tenant(&mut self) {
        self.seen.children.ours.clear();
        self.seen.pods.clear();
        self.react();
    }

    /// StatefulSets make their missing pods, and the servers answer. They have a parity of 2, and have run for a
    /// minute.
    pub fn react(&mut self) {
        self.cluster.has_new_servers = true;
        self.cluster.react();
        if let Some(cluster) = &mut self.cluster.seen.servers.cluster {
            (cluster.info.deployment_id, cluster.info.backend.parity) = (self.deployment.into(), 2);
            (cluster.health.ok, cluster.buckets) =
                (cluster.info.backend.offline_drives < 2, Some(self.buckets.clone()));
        }
        self.seen.healthy_for = self.seen.healthy_for.map(|_| Duration::from_secs(60));
    }

    /// The variables of the first server, but for those that every tenant has.
    pub fn environment(&self) -> Value {
        let mut variables =
            self.seen.children.secret(pods::annotation(&self.seen.pods[0], names::ENVIRONMENT)).unwrap();
        variables.retain(|name, _| {
            !["MINIO_ROOT_", "MINIO_UPDATE", "MINIO_DNS_"].iter().any(|start| name.starts_with(start))
        });
        json!(variables)
    }

    /// What runs: each pod's name, image and resources, and the environment.
    pub fn outcome(&self) -> (BTreeSet<String>, Value) {
        let describe = |pod: &Pod| {
            let server = &pod.spec.as_ref().unwrap().containers[0];
            format!("{} {:?} {:?} {:?}", pods::name(pod), server.image, server.resources, server.args)
        };
        (self.seen.pods.iter().map(describe).collect(), self.environment())
    }
}

/// The writes in `log` that stop pods.
pub fn stops(log: &[String]) -> Vec<&str> {
    log.iter().filter_map(|write| write.strip_prefix("stop ")).collect()
}
