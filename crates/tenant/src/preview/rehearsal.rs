//! Plans carried out on plain data, in a cluster where every new pod starts and every drain finishes.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use k8s_openapi::{ByteString, api::core::v1::Pod, apimachinery::pkg::api::resource::Quantity};
use kube::{ResourceExt, api::ObjectMeta};
use serde::Deserialize;
use serde_json::{Value, from_value, json};
use tenantry_api::{
    PendingRestart, StringMap, Tenant,
    names::{self, Names},
};
use tenantry_minio::{Backend, DrainState, Health, Info, PoolDrain};
use tenantry_pki::Certificate;
use tenantry_runtime::Source;

use super::{Change, Class, Finding, Restart, stand_in};
use crate::{
    Options,
    json::merged,
    kinds::Kind,
    observed::{Child, Cluster, Observed},
    plan::{Action, Plan, Target, plan},
    pods,
    problem::{Problem, Reason},
};

/// Longer than any wait in a plan.
const A_WHILE: Duration = Duration::from_hours(24 * 365);
/// The passes that everything but the replacement of pods takes, with room to spare.
const PASSES: usize = 100;
/// A new CA replaces each pod twice, and another change may come on top.
const PASSES_PER_POD: usize = 4;

pub struct Rehearsal {
    tenant: Tenant,
    pub seen: Observed,
    /// All but those to the children, which show in `seen`.
    pub changes: Vec<Change>,
    /// The StatefulSets that had to be made anew.
    pub vacated: BTreeSet<String>,
    /// The Secrets that are no longer children, and stay.
    pub spared: BTreeSet<String>,
    pub restarts: Vec<Restart>,
    /// Those of the last pass.
    pub problems: Vec<Problem>,
    pub warnings: Vec<Finding>,
    /// Why the next restart of all servers happens.
    cause: Option<String>,
    /// Whether the next restart had to be approved.
    approved: bool,
    /// Whether the servers are no longer those that were observed.
    pods_changed: bool,
    pods_made: usize,
}

impl Rehearsal {
    pub fn new(tenant: Tenant, seen: Observed) -> Self {
        let (changes, vacated, restarts, problems, warnings, cause) = Default::default();
        let (spared, approved, pods_changed, pods_made) = Default::default();
        Self {
            tenant,
            seen,
            changes,
            vacated,
            spared,
            restarts,
            problems,
            warnings,
            cause,
            approved,
            pods_changed,
            pods_made,
        }
    }

    /// Makes passes until one changes nothing.
    pub fn settle(&mut self, options: &Options) {
        self.react();
        for _ in 0..PASSES + PASSES_PER_POD * (self.seen.pods.len() + self.seen.legacy.pods.len()) {
            let plan = plan(&self.tenant, options, &self.seen, "");
            self.problems.clone_from(&plan.problems);
            if !self.carry_out(plan) {
                return;
            }
            self.react();
        }
    }

    /// Returns whether anything changed.
    fn carry_out(&mut self, plan: Plan) -> bool {
        let mut moved = plan.record.is_some() && plan.record != self.seen.record;
        self.seen.record = plan.record.or(self.seen.record.take());
        if let Some((_, message)) = plan.event {
            self.cause = Some(message.split_once(": ").map_or(message.as_str(), |(_, cause)| cause).into());
        }
        if let Some(PendingRestart { id: Some(id), warning, .. }) = plan.pending_restart {
            let finding = warning.map(|message| Finding { reason: Reason::RestartPending.name().into(), message });
            self.warnings.extend(finding.filter(|finding| !self.warnings.contains(finding)));
            self.tenant.metadata.annotations.get_or_insert_default().insert(names::APPROVE_RESTART.into(), id);
            (self.approved, moved) = (true, true);
        }
        for step in plan.prerequisites.into_iter().chain(plan.steps).chain(plan.replacements) {
            moved |= self.act(step.action);
        }
        moved | stand_in::answer_for_cert_manager(&mut self.seen)
    }

    fn act(&mut self, action: Action) -> bool {
        match action {
            Action::Create { kind: Kind::POD, name, object } => {
                let pod = self.pod(&name, &object, true);
                self.seen.preflights.extend(pod);
            }
            Action::Create { kind, object, .. }
            | Action::Update { target: Target { kind, .. }, object, .. }
            | Action::Adopt { target: Target { kind, .. }, object } => {
                let Ok(child) = from_value(object).map(|object| Child::new(kind, object)) else { return false };
                self.remove(kind, child.name());
                self.seen.children.ours.push(child);
            }
            Action::Replace { target, .. } => {
                self.remove(target.kind, &target.name);
                self.vacated.insert(target.name);
            }
            Action::Delete(target) => self.delete(&target),
            Action::Patch { target, change } => self.amend(&target, &change),
            Action::ClearStatus => return false,
            Action::CreateKeptSecret { name, data, .. } => {
                let source = Source { made_for: Some(self.tenant.name().into()), ..Source::from(data) };
                self.seen.sources.secrets.insert(name.clone(), Arc::new(source));
                self.seen.kept.push(ObjectMeta { name: Some(name.clone()), ..ObjectMeta::default() });
                self.note("create", "Secret", &name, None);
            }
            Action::SetOwners { target, owners } => self.set_owners(&target, owners),
            Action::GrowClaim { target, size } => self.grow(&target.name, size),
            Action::StopPod { target, .. } => self.stop(Class::Rolling, vec![target.name]),
            Action::StopPods { targets, .. } => {
                self.stop(Class::Together, targets.into_iter().map(|target| target.name).collect());
            }
            Action::RequestCertificate { subject, approve, .. } => {
                if !approve {
                    let message = "the new certificate has names outside this namespace's Services, so an \
                                   administrator must approve its CertificateSigningRequest";
                    self.warnings.push(Finding { reason: "CertificateNotApproved".into(), message: message.into() });
                }
                return stand_in::sign(&self.tenant, &subject, &mut self.seen).is_some();
            }
            Action::StartDrain(pool) => self.drain(&pool, DrainState::Complete, "drain"),
            Action::CancelDrain(pool) => self.drain(&pool, DrainState::Canceled, "keep"),
            Action::GrantMetrics(_) => return self.note("create", "AccessKey", "for metrics", None),
            Action::RevokeMetrics { secret, .. } => {
                self.seen.sources.secrets.remove(&secret.name);
                self.seen.kept.retain(|kept| kept.name.as_ref() != Some(&secret.name));
                self.note("delete", "AccessKey", "for metrics", None);
                self.note("delete", "Secret", &secret.name, None);
            }
        }
        true
    }

    /// Returns whether the change is news.
    fn note(&mut self, action: &str, kind: &str, name: &str, detail: Option<String>) -> bool {
        let details = detail.into_iter().collect();
        let change = Change { action: action.into(), kind: kind.into(), name: name.into(), details };
        let is_new = !self.changes.contains(&change);
        self.changes.extend(is_new.then_some(change));
        is_new
    }

    fn remove(&mut self, kind: Kind, name: &str) {
        self.seen.children.ours.retain(|child| (child.kind, child.name()) != (kind, name));
    }

    fn delete(&mut self, Target { kind, name, .. }: &Target) {
        match *kind {
            Kind::POD => self.seen.preflights.retain(|pod| pods::name(pod) != name),
            Kind::SIGNING_REQUEST => self.seen.request = None,
            Kind::ROLE | Kind::ROLE_BINDING => {
                self.seen.legacy.grants.retain(|grant| grant.kind != *kind);
                self.note("delete", &format!("{kind:?}"), name, None);
            }
            Kind::CLAIM => {
                self.seen.claims.retain(|claim| claim.metadata.name.as_ref() != Some(name));
                self.note("delete", "PersistentVolumeClaim", name, None);
            }
            Kind::STATEFUL_SET => self.stop(Class::Stop, self.pods_of(name)),
            _ => {}
        }
        self.remove(*kind, name);
    }

    fn amend(&mut self, Target { kind, name, .. }: &Target, change: &Value) {
        let added =
            |pointer| change.pointer(pointer).and_then(|it| StringMap::deserialize(it).ok()).unwrap_or_default();
        if *kind == Kind::POD {
            let seen = &mut self.seen;
            seen.pods.extend(seen.legacy.pods.extract_if(.., |pod| pods::name(pod) == name));
            for pod in seen.pods.iter_mut().chain(&mut seen.kes_pods).filter(|pod| pods::name(pod) == name) {
                pod.labels_mut().extend(added("/metadata/labels"));
                pod.annotations_mut().extend(added("/metadata/annotations"));
            }
            return;
        }
        if let Some(secret) = self.seen.sources.secrets.get_mut(name) {
            let data = change.get("data").and_then(|it| BTreeMap::<String, ByteString>::deserialize(it).ok());
            Arc::make_mut(secret).data.extend(data.into_iter().flatten().map(|(key, value)| (key, value.0)));
        }
        // What is amended and not rendered is kept with the volumes from then on.
        self.remove(*kind, name);
        self.spared.insert(name.clone());
        self.note("update", &format!("{kind:?}"), name, None);
    }

    fn set_owners(&mut self, target: &Target, owners: Value) {
        let seen = &mut self.seen;
        let claims = seen.claims.iter_mut().map(|claim| (Kind::CLAIM, &mut claim.metadata));
        let kept = seen.kept.iter_mut().map(|secret| (Kind::SECRET, secret));
        let children = seen.children.ours.iter_mut().map(|child| (child.kind, &mut child.metadata));
        for (kind, metadata) in claims.chain(kept).chain(children) {
            if kind == target.kind && metadata.name.as_ref() == Some(&target.name) {
                metadata.owner_references = from_value(owners.clone()).ok();
            }
        }
        let is_owned =
            owners.as_array().into_iter().flatten().any(|it| it.get("kind").is_some_and(|it| it == "Tenant"));
        let fate = if is_owned { "is deleted with the Tenant" } else { "outlives the Tenant" };
        // One with no UID was made in this rehearsal, and shows as created.
        if target.uid.is_some() {
            self.note("update", &format!("{:?}", target.kind), &target.name, Some(fate.into()));
        }
    }

    fn grow(&mut self, name: &str, size: String) {
        for claim in self.seen.claims.iter_mut().filter(|claim| claim.metadata.name.as_deref() == Some(name)) {
            let storage = Some([("storage".to_owned(), Quantity(size.clone()))].into());
            claim.spec.get_or_insert_default().resources.get_or_insert_default().requests.clone_from(&storage);
            claim.status.get_or_insert_default().capacity = storage;
        }
        self.note("grow", "PersistentVolumeClaim", name, Some(format!("to {size}")));
    }

    fn drain(&mut self, argument: &str, state: DrainState, verb: &str) {
        for drain in self.seen.servers.drains.iter_mut().flatten().filter(|drain| drain.argument == argument) {
            drain.state = state;
        }
        let settings = self.seen.record.as_ref().and_then(|record| record.settings.as_ref());
        let mut pools = settings.into_iter().flat_map(|it| &it.pools).zip(self.arguments());
        let pool = pools.find(|(_, it)| it == argument).map_or(argument, |(pool, _)| pool).to_owned();
        self.note(verb, "Pool", &pool, None);
    }

    /// The servers' arguments, one for each pool.
    fn arguments(&self) -> Vec<String> {
        let all = self.seen.record.as_ref().and_then(|record| record.settings.as_ref()?.generated.get("MINIO_ARGS"));
        all.into_iter().flat_map(|all| all.split(' ')).map(String::from).collect()
    }

    fn pods_of(&self, set: &str) -> Vec<String> {
        if set == Names::of(&self.tenant).kes() && self.seen.children.pool_sets().all(|it| it.name() != set) {
            return self.seen.kes_pods.iter().map(|pod| pods::name(pod).into()).collect();
        }
        let all = self.seen.pods.iter().chain(&self.seen.legacy.pods);
        let of_set = all.filter(|pod| Names::of(&self.tenant).pool(pods::pool(pod)) == set);
        of_set.map(|pod| pods::name(pod).into()).collect()
    }

    fn stop(&mut self, class: Class, names: Vec<String>) {
        let is_named = |pod: &mut Pod| names.iter().any(|name| name == pods::name(pod));
        let stopped = self.seen.pods.extract_if(.., is_named).chain(self.seen.kes_pods.extract_if(.., is_named));
        let servers: Vec<String> =
            stopped.filter(|pod| !pods::is_joining(pod)).map(|it| pods::name(&it).into()).collect();
        if servers.is_empty() {
            return;
        }
        self.pods_changed = true;
        let needs_approval = std::mem::take(&mut self.approved);
        let goes_on = |last: &&mut Restart| {
            last.class == class && !needs_approval && !servers.iter().any(|pod| last.pods.contains(pod))
        };
        match self.restarts.last_mut().filter(goes_on) {
            Some(last) => last.pods.extend(servers),
            None => {
                let cause = self.cause.take_if(|_| class == Class::Together);
                self.restarts.push(Restart { class, pods: servers, cause, needs_approval });
            }
        }
    }

    fn pod(&mut self, name: &str, template: &Value, exits: bool) -> Option<Pod> {
        self.pods_made += 1;
        let identity = json!({"name": name, "uid": self.pods_made.to_string()});
        let state = if exits { json!({"terminated": {"exitCode": 0}}) } else { json!({"running": {}}) };
        let pod = json!({
            "metadata": merged([template.get("metadata")?.clone(), identity]),
            "spec": merged([json!({"nodeName": name}), template.get("spec")?.clone()]),
            "status": {
                "conditions": [{"type": "Ready", "status": if exits { "False" } else { "True" }}],
                "containerStatuses": [{"name": names::CONTAINER, "state": state}],
            },
        });
        from_value(pod).ok()
    }

    /// What Kubernetes and MinIO do between two passes.
    fn react(&mut self) {
        self.seen.pods.retain(|pod| !pods::is_stopping(pod));
        self.seen.kes_pods.retain(|pod| !pods::is_stopping(pod));
        for set in self.seen.children.ours.iter_mut().filter(|child| child.kind == Kind::STATEFUL_SET) {
            let status = json!({"observedGeneration": 1, "replicas": set.number("/spec/replicas")});
            set.body = merged([set.body.take(), json!({"status": status})]);
            set.metadata = ObjectMeta { generation: Some(1), ..std::mem::take(&mut set.metadata) };
        }
        for set in self.seen.children.of_kind(Kind::STATEFUL_SET).cloned().collect::<Vec<_>>() {
            let (replicas, existing) = (set.number("/spec/replicas"), self.pods_of(set.name()));
            let template = set.body.pointer("/spec/template").unwrap_or_default();
            let joins = set.pod_annotation(pods::EPOCH) == Some(pods::JOINING);
            for name in (0..replicas).map(|it| format!("{}-{it}", set.name())).filter(|it| !existing.contains(it)) {
                let pod = self.pod(&name, template, joins);
                let is_server =
                    set.body.pointer("/spec/selector/matchLabels").is_some_and(|it| it.get(names::POOL).is_some());
                if is_server { &mut self.seen.pods } else { &mut self.seen.kes_pods }.extend(pod);
                self.pods_changed |= is_server && !joins;
            }
            if replicas == 0 {
                self.stop(Class::Stop, existing);
            }
        }
        self.answer();
        self.seen.healthy_for = self.seen.healthy_processes().map(|_| A_WHILE);
    }

    fn answer(&mut self) {
        let copy = self.seen.children.secret(&Names::of(&self.tenant).certificates_copy()).unwrap_or_default();
        let leaf =
            copy.get("public.crt").and_then(|pem| Certificate::parse_all(pem.as_bytes()).ok()?.into_iter().next());
        let serves = |pod| Some((pods::name(pod).to_owned(), Ok(leaf.clone()?)));
        self.seen.servers.served = self.seen.pods.iter().filter_map(serves).collect();
        if self.seen.servers.token_works.is_none() {
            self.seen.servers.token_works = Some(false);
        }

        let known = self.seen.servers.drains.take().unwrap_or_default();
        let drain = |argument: String| {
            let state = known.iter().find(|it| it.argument == argument).map(|it| it.state).unwrap_or_default();
            PoolDrain { argument, state, ..PoolDrain::default() }
        };
        self.seen.servers.drains = Some(self.arguments().into_iter().map(drain).collect());

        if !self.seen.server_pods().any(pods::is_ready) {
            self.seen.servers.cluster = None;
        } else if self.pods_changed || self.seen.servers.cluster.is_none() {
            let record = self.seen.record.clone().unwrap_or_default();
            let offline = self.seen.server_pods().filter(|pod| !pods::is_ready(pod)).count();
            let backend = Backend {
                parity: record.parity.and_then(|parity| parity.try_into().ok()).unwrap_or(-1),
                offline_drives: offline.try_into().unwrap_or(u32::MAX),
                ..Backend::default()
            };
            self.seen.servers.cluster = Some(Cluster {
                info: Info { deployment_id: record.deployment_id.unwrap_or_default(), backend, ..Info::default() },
                health: Health { ok: true, ..Health::default() },
                service_fault: None,
                buckets: None,
            });
        }
        // Only a rehearsed Service could be in the way, and it has no address to try.
        self.seen.servers.cluster.iter_mut().for_each(|cluster| cluster.service_fault = None);
    }
}
