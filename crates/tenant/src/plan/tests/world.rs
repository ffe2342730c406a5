//! Plans applied to plain data, with just enough of Kubernetes and MinIO for one decision to lead to the next.
//! Whether the real ones behave so is for the end-to-end tests to show.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, from_value, json};
use tenantry_api::{Tenant, names};
use tenantry_minio::{DrainState, Health, PoolDrain};
use tenantry_pki::Certificate;
use tenantry_runtime::Source;

use crate::{
    Options,
    json::merged,
    kinds::Kind,
    observed::{Child, Cluster, Observed, Servers},
    plan::{Action, Plan, Target, plan},
    pods,
    problem::Reason,
    sources::Sources,
};

pub const BUDGET: Kind = Kind::of::<k8s_openapi::api::policy::v1::PodDisruptionBudget>();

pub fn pool(name: &str, servers: u32, drives: u32) -> Value {
    let claim = json!({"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}});
    json!({"name": name, "servers": servers, "volumesPerServer": drives, "volumeClaimTemplate": claim})
}

pub struct World {
    pub tenant: Value,
    pub options: Options,
    pub seen: Observed,
    /// Every write so far.
    pub log: Vec<String>,
    /// The operator stops after this many more writes.
    pub writes_left: usize,
    pub drains: Vec<(String, DrainState)>,
    pub buckets: BTreeSet<String>,
    /// Pods that do not become ready.
    pub is_stuck: fn(&Pod) -> bool,
    /// What the servers call the data on their volumes.
    pub deployment: &'static str,
    serial: u32,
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
        Self {
            tenant,
            options: Options {
                default_image: "minio:default".into(),
                cluster_domain: "cluster.local".into(),
                signer: "example.com/signer".into(),
                allowed_names: Vec::new(),
            },
            seen: Observed { now: "2026-06-01T00:00:00Z".parse().unwrap(), ..Observed::default() },
            log: Vec::new(),
            writes_left: usize::MAX,
            drains: Vec::new(),
            buckets: BTreeSet::new(),
            is_stuck: |_| false,
            deployment: "id",
            serial: 0,
        }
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

    pub fn carry_out(&mut self, plan: Plan) {
        plan.prerequisites.into_iter().for_each(|step| self.act(step.action));
        if plan.record.is_some() && plan.record != self.seen.record && self.may_write("record".into()) {
            self.seen.record = plan.record;
        }
        plan.steps.into_iter().chain(plan.replacements).for_each(|step| self.act(step.action));
    }

    fn may_write(&mut self, what: String) -> bool {
        let Some(left) = self.writes_left.checked_sub(1) else { return false };
        self.writes_left = left;
        self.log.push(what);
        true
    }

    fn act(&mut self, action: Action) {
        if !self.may_write(format!("{action:?}")) {
            return;
        }
        match action {
            Action::Create { kind: Kind::POD, object, .. } => {
                let pod = self.pod(&object["metadata"]["name"], &object, true);
                self.seen.preflights.push(pod);
            }
            Action::Create { kind, object, .. }
            | Action::Update { target: Target { kind, .. }, object, .. }
            | Action::Adopt { target: Target { kind, .. }, object } => {
                let child = Child::new(
                    kind,
                    from_value(merged([object, json!({"status": {"observedGeneration": 1}})])).unwrap(),
                );
                self.seen.children.ours.retain(|it| (it.kind, it.name()) != (kind, child.name()));
                self.seen
                    .children
                    .ours
                    .push(Child { metadata: kube::api::ObjectMeta { generation: Some(1), ..child.metadata }, ..child });
            }
            Action::CreateKeptSecret { name, role, data } => {
                if ["kes-identity", "kms"].contains(&role) {
                    self.seen.kept.push(from_value(json!({"name": name})).unwrap());
                }
                self.seen.sources.secrets.insert(name, Arc::new(Source::from(data)));
            }
            Action::ClearStatus => {}
            Action::Patch { target, change } => self.amend(&target, &change),
            Action::Replace { target, .. } | Action::StopPod { target, .. } => self.remove(target.kind, &target.name),
            Action::Delete(target) => {
                self.remove(target.kind, &target.name);
                for list in [&mut self.seen.pods, &mut self.seen.kes_pods] {
                    list.retain(|pod| target.kind != Kind::STATEFUL_SET || !pods::name(pod).starts_with(&target.name));
                }
            }
            Action::StopPods { targets, .. } => {
                targets.iter().for_each(|target| self.remove(target.kind, &target.name))
            }
            Action::StartDrain(pool) => self.drains = vec![(pool, DrainState::Draining)],
            Action::CancelDrain(pool) => self.drains = vec![(pool, DrainState::Canceled)],
            other => panic!("nothing here models: {other:?}"),
        }
    }

    fn amend(&mut self, Target { kind, name, .. }: &Target, change: &Value) {
        let seen = &mut self.seen;
        seen.pods.extend(seen.legacy.pods.extract_if(.., |pod| pods::name(pod) == name));
        for pod in seen.pods.iter_mut().chain(&mut seen.kes_pods).filter(|pod| pods::name(pod) == name) {
            let annotations = merged([json!(pod.metadata.annotations), change["metadata"]["annotations"].clone()]);
            pod.metadata.annotations = from_value(annotations).unwrap();
        }
        if *kind == Kind::SECRET {
            let changed = Child::new(*kind, from_value(merged([json!({"metadata": {}}), change.clone()])).unwrap());
            let source = Arc::make_mut(seen.sources.secrets.get_mut(name).unwrap());
            source.data.extend(Source::from(changed.secret_data()).data);
            seen.kept.extend(seen.children.ours.extract_if(.., |it| it.name() == name).map(|it| it.metadata));
        }
    }

    pub fn remove(&mut self, kind: Kind, name: &str) {
        self.seen.children.ours.retain(|child| (child.kind, child.name()) != (kind, name));
        self.seen.legacy.grants.retain(|grant| (grant.kind, grant.name()) != (kind, name));
        for list in [&mut self.seen.pods, &mut self.seen.preflights, &mut self.seen.kes_pods] {
            list.retain(|pod| (Kind::POD, pods::name(pod)) != (kind, name));
        }
        self.seen.claims.retain(|claim| kind != Kind::CLAIM || claim.metadata.name.as_deref() != Some(name));
    }

    /// What deleting the Tenant collects.
    pub fn delete_tenant(&mut self) {
        self.seen.children.ours.clear();
        self.seen.pods.clear();
        self.react();
    }

    fn pod(&mut self, name: &Value, template: &Value, exits: bool) -> Pod {
        self.serial += 1;
        let metadata = merged([template["metadata"].clone(), json!({"name": name, "uid": self.serial.to_string()})]);
        let spec = merged([json!({"nodeName": name}), template["spec"].clone()]);
        let mut pod: Pod = from_value(json!({"metadata": metadata, "spec": spec})).unwrap();
        let (state, is_ready) = match (self.is_stuck)(&pod) {
            true => (json!({"waiting": {"reason": "ErrImagePull"}}), false),
            false if exits => (json!({"terminated": {"exitCode": 0}}), false),
            false => (json!({"running": {}}), true),
        };
        let conditions = json!([{"type": "Ready", "status": if is_ready { "True" } else { "False" }}]);
        pod.status =
            from_value(json!({"conditions": conditions, "containerStatuses": [{"name": "minio", "state": state}]}))
                .unwrap();
        pod
    }

    /// StatefulSets make their missing pods and claims, and the servers answer.
    pub fn react(&mut self) {
        for set in self.seen.children.of_kind(Kind::STATEFUL_SET).cloned().collect::<Vec<_>>() {
            let spec = &set.body["spec"];
            for name in (0..set.number("/spec/replicas")).map(|ordinal| format!("{}-{ordinal}", set.name())) {
                for claim in spec["volumeClaimTemplates"].as_array().into_iter().flatten() {
                    let name = format!("{}-{name}", claim["metadata"]["name"].as_str().unwrap());
                    let labels = merged([claim["metadata"]["labels"].clone(), spec["selector"]["matchLabels"].clone()]);
                    let metadata = json!({"name": name, "labels": labels});
                    if self.seen.claim(&name).is_none() {
                        self.seen
                            .claims
                            .push(from_value(json!({"metadata": metadata, "status": {"phase": "Bound"}})).unwrap());
                    }
                }
                let Observed { pods: marked, kes_pods, legacy, .. } = &self.seen;
                if marked.iter().chain(kes_pods).chain(&legacy.pods).all(|pod| pods::name(pod) != name) {
                    let pod = self.pod(
                        &json!(name),
                        &spec["template"],
                        set.pod_annotation(pods::EPOCH) == Some(pods::JOINING),
                    );
                    match () {
                        () if set.container("kes").is_some() => self.seen.kes_pods.push(pod),
                        () if set.inherited => self.seen.legacy.pods.push(pod),
                        () => self.seen.pods.push(pod),
                    }
                }
            }
        }
        self.seen.servers = self.servers();
        self.seen.healthy_for = self.seen.healthy_processes().map(|_| Duration::from_secs(60));
    }

    fn servers(&self) -> Servers {
        let Some(first) = self.seen.server_pods().find(|pod| pods::is_ready(pod)) else { return Servers::default() };
        let environment =
            |pod| self.seen.children.secret(pods::annotation(pod, names::ENVIRONMENT)).unwrap_or_default();
        let offline = self.seen.server_pods().filter(|pod| !pods::is_ready(pod)).count();
        let info =
            json!({"deploymentID": self.deployment, "backend": {"offlineDisks": offline, "standardSCParity": 2}});
        let drain = |argument: &str| {
            let state =
                self.drains.iter().find(|(pool, _)| pool == argument).map(|(_, state)| *state).unwrap_or_default();
            PoolDrain { argument: argument.into(), state, ..PoolDrain::default() }
        };
        let leaf = self
            .seen
            .children
            .secret("acme-certs")
            .and_then(|copy| Certificate::parse_all(copy.get("public.crt")?.as_bytes()).ok());
        Servers {
            cluster: Some(Cluster {
                info: from_value(info).unwrap(),
                health: Health { ok: offline < 2, ..Health::default() },
                service_fault: None,
                buckets: Some(self.buckets.clone()),
            }),
            drains: environment(first).get("MINIO_ARGS").map(|arguments| arguments.split(' ').map(drain).collect()),
            served: self
                .seen
                .pods
                .iter()
                .filter_map(|pod| Some((pods::name(pod).into(), Ok(leaf.as_ref()?[0].clone()))))
                .collect(),
            ..Servers::default()
        }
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
