//! A cluster as plain data, with just enough of Kubernetes and MinIO for one plan to lead to the next. The plugin's
//! `plan` and `render` run on it, and so do the planner's tests. The end-to-end tests show that the real ones behave
//! so.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use k8s_openapi::{ByteString, api::core::v1::Pod, apimachinery::pkg::api::resource::Quantity};
use kube::api::ObjectMeta;
use serde::de::DeserializeOwned;
use serde_json::{Value, from_value, json};
use tenantry_api::{
    StringMap,
    names::{self, Names},
    settings::Purpose,
};
use tenantry_minio::{Backend, DrainState, Health, Info, PoolDrain};
use tenantry_pki::Certificate;
use tenantry_runtime::Source;

use crate::{
    environment::{
        targets::{self, TargetId},
        typed::AUDIT_TARGET,
    },
    json::{merge_at, merged},
    keys::PUBLIC_CERTIFICATE,
    kinds::Kind,
    observed::{Child, Cluster, Observed, TargetStates, Trial},
    plan::{Action, Target},
    pods,
    record::Settings,
};

/// Longer than any wait in a plan.
const A_WHILE: Duration = Duration::from_hours(24 * 365);

pub struct Simulation {
    pub seen: Observed,
    /// Picks the new pods that cannot pull their image. All others start at once.
    pub is_stuck: fn(&Pod) -> bool,
    /// What a server says that tries this environment. By default, it reaches every provider and target.
    pub trial: fn(&StringMap) -> Trial,
    /// Whether the servers are no longer those that were observed. Until then, their real answer is kept.
    pub has_new_servers: bool,
    tenant: String,
    pods_made: usize,
}

impl Simulation {
    pub fn new(tenant: &str, seen: Observed) -> Self {
        let trial = |environment: &StringMap| Trial::Serving {
            targets: all_online(targets::of(environment)),
            errors: Vec::new(),
        };
        Self { seen, is_stuck: |_| false, trial, has_new_servers: false, tenant: tenant.into(), pods_made: 0 }
    }

    /// Returns the names of the pods that this stops, other than those of a joining pool.
    pub fn apply(&mut self, action: Action) -> Vec<String> {
        let seen = &mut self.seen;
        match action {
            Action::Delete(target) | Action::StopPod { target, .. } => return self.delete(target.kind, &target.name),
            Action::StopPods { targets, .. } => {
                return targets.iter().flat_map(|it| self.delete(it.kind, &it.name)).collect();
            }
            Action::Create { kind: Kind::POD, name, object } => {
                let copy = at::<StringMap>(&object, "/metadata/annotations").remove(names::ENVIRONMENT);
                let environment = copy.and_then(|name| seen.children.secret(&name));
                let pod = self.start_pod(&name, &object, environment.is_none());
                self.seen.preflights.extend(pod);
                self.seen.servers.trials.extend(environment.map(|it| (name, (self.trial)(&it))));
            }
            Action::Create { kind, object, .. }
            | Action::Update { target: Target { kind, .. }, object, .. }
            | Action::Adopt { target: Target { kind, .. }, object } => {
                from_value(object).into_iter().for_each(|object| seen.children.insert(Child::new(kind, object)));
                self.observe_generations();
            }
            Action::Replace { target, .. } => seen.children.remove(target.kind, &target.name),
            Action::Patch { target, change } => self.patch(&target, &change),
            Action::CreateKeptSecret { name, data, .. } => {
                seen.kept.retain(|kept| kept.name.as_ref() != Some(&name));
                seen.kept.push(ObjectMeta { name: Some(name.clone()), ..ObjectMeta::default() });
                seen.sources
                    .secrets
                    .insert(name, Arc::new(Source { made_for: Some(self.tenant.clone()), ..data.into() }));
            }
            Action::SetOwners { target, owners } => {
                self.metadata(&target).for_each(|it| it.owner_references = at(&owners, ""))
            }
            Action::GrowClaim { target, size } | Action::AutoGrowClaim { target, size, .. } => {
                for claim in seen.claims.iter_mut().filter(|claim| claim.metadata.name.as_ref() == Some(&target.name)) {
                    let storage = Some([("storage".to_owned(), Quantity(size.clone()))].into());
                    claim.spec.get_or_insert_default().resources.get_or_insert_default().requests.clone_from(&storage);
                    claim.status.get_or_insert_default().capacity = storage;
                }
            }
            Action::StartDrain(pool) => self.set_drain(&pool, DrainState::Draining),
            Action::CancelDrain(pool) => self.set_drain(&pool, DrainState::Canceled),
            Action::Configure(it) => {
                let kind = it.target().trim_start_matches("audit_").split(':').next().unwrap_or_default();
                seen.servers.targets.0.extend(all_online([TargetId::new(Purpose::Audit, kind, AUDIT_TARGET)]).0);
                seen.servers.configured.insert(it.target().into(), Some(it));
            }
            Action::RemoveConfiguration(target) => drop(seen.servers.configured.insert(target, None)),
            Action::GrantMetrics(_) => seen.servers.token_works = Some(true),
            Action::RevokeMetrics { secret, .. } => {
                seen.sources.secrets.remove(&secret.name);
                seen.kept.retain(|kept| kept.name.as_ref() != Some(&secret.name));
            }
            // The simulation has no status and no signer.
            Action::ClearStatus | Action::RequestCertificate { .. } => {}
        }
        Vec::new()
    }

    /// Returns the same as [`Self::apply`].
    pub fn delete(&mut self, kind: Kind, name: &str) -> Vec<String> {
        let seen = &mut self.seen;
        seen.children.remove(kind, name);
        seen.legacy.grants.retain(|grant| (grant.kind, grant.name()) != (kind, name));
        match kind {
            Kind::POD => return self.stop_pods(|pod| pod == name),
            Kind::STATEFUL_SET => return self.stop_pods_of(name),
            Kind::CLAIM => seen.claims.retain(|claim| claim.metadata.name.as_deref() != Some(name)),
            Kind::SIGNING_REQUEST => seen.request = None,
            Kind::SECRET if seen.kept_secret(name).is_some() => {
                seen.sources.secrets.remove(name);
                seen.kept.retain(|kept| kept.name.as_deref() != Some(name));
            }
            _ => {}
        }
        Vec::new()
    }

    /// `argument` is the pool's server argument.
    pub fn set_drain(&mut self, argument: &str, state: DrainState) {
        self.seen.servers.drains_to_repeat.remove(argument);
        self.seen
            .servers
            .drains
            .iter_mut()
            .flatten()
            .filter(|it| it.argument == argument)
            .for_each(|it| it.state = state);
    }

    /// Does what Kubernetes and MinIO do between two passes, and returns the same as [`Self::apply`].
    pub fn react(&mut self) -> Vec<String> {
        self.observe_generations();
        let mut stopped = Vec::new();
        for set in self.seen.children.of_kind(Kind::STATEFUL_SET).cloned().collect::<Vec<_>>() {
            match set.number("/spec/replicas") {
                0 => stopped.extend(self.stop_pods_of(set.name())),
                replicas => {
                    (0..replicas).for_each(|ordinal| self.ensure_pod(&set, &format!("{}-{ordinal}", set.name())))
                }
            }
        }
        self.answer();
        self.seen.healthy_for = self.seen.healthy_processes().map(|_| A_WHILE);
        stopped
    }

    fn observe_generations(&mut self) {
        for set in self.seen.children.ours.iter_mut().filter(|child| child.kind == Kind::STATEFUL_SET) {
            let status = json!({"observedGeneration": 1, "replicas": set.number("/spec/replicas")});
            merge_at(&mut set.body, "", json!({"status": status}));
            set.metadata.generation = Some(1);
        }
    }

    fn metadata(&mut self, target: &Target) -> impl Iterator<Item = &mut ObjectMeta> {
        let Observed { pods, kes_pods, claims, kept, children, .. } = &mut self.seen;
        let all = (pods.iter_mut().chain(kes_pods).map(|pod| (Kind::POD, &mut pod.metadata)))
            .chain(claims.iter_mut().map(|claim| (Kind::CLAIM, &mut claim.metadata)))
            .chain(kept.iter_mut().map(|secret| (Kind::SECRET, secret)))
            .chain(children.ours.iter_mut().map(|child| (child.kind, &mut child.metadata)));
        all.filter(|(kind, it)| *kind == target.kind && it.name.as_ref() == Some(&target.name)).map(|(_, it)| it)
    }

    fn patch(&mut self, target: &Target, change: &Value) {
        let (seen, Target { kind, name, .. }) = (&mut self.seen, target);
        if *kind == Kind::POD {
            seen.pods.extend(seen.legacy.pods.extract_if(.., |pod| pods::name(pod) == name));
        } else if let Some(secret) = seen.sources.secrets.get_mut(name).filter(|_| *kind == Kind::SECRET) {
            let data: BTreeMap<String, ByteString> = at(change, "/data");
            Arc::make_mut(secret).data.extend(data.into_iter().map(|(key, value)| (key, value.0)));
            // A Secret is patched only if it is kept with the volumes, or is about to be.
            let child = seen.children.ours.extract_if(.., |it| (it.kind, it.name()) == (*kind, name));
            seen.kept.extend(child.map(|it| it.metadata));
        }
        for metadata in self.metadata(target) {
            metadata.labels.get_or_insert_default().extend(at::<StringMap>(change, "/metadata/labels"));
            metadata.annotations.get_or_insert_default().extend(at::<StringMap>(change, "/metadata/annotations"));
        }
    }

    fn stop_pods_of(&mut self, set: &str) -> Vec<String> {
        self.stop_pods(|pod| pod.rsplit_once('-').is_some_and(|(start, _)| start == set))
    }

    fn stop_pods(&mut self, is_chosen: impl Fn(&str) -> bool) -> Vec<String> {
        let Observed { pods, kes_pods, preflights, .. } = &mut self.seen;
        let is_chosen = |pod: &mut Pod| is_chosen(pods::name(pod));
        preflights.retain_mut(|pod| !is_chosen(pod));
        let stopped = pods.extract_if(.., is_chosen).chain(kes_pods.extract_if(.., is_chosen));
        let names: Vec<_> = stopped.filter(|pod| !pods::is_joining(pod)).filter_map(|pod| pod.metadata.name).collect();
        self.has_new_servers |= !names.is_empty();
        names
    }

    /// Makes a StatefulSet's pod, with its claims, unless it exists.
    fn ensure_pod(&mut self, set: &Child, name: &str) {
        let Observed { pods, kes_pods, legacy, .. } = &self.seen;
        if pods.iter().chain(kes_pods).chain(&legacy.pods).any(|pod| pods::name(pod) == name) {
            return;
        }
        for template in at::<Vec<Value>>(&set.body, "/spec/volumeClaimTemplates") {
            let name = format!("{}-{name}", at::<String>(&template, "/metadata/name"));
            let labels = merged([at(&template, "/metadata/labels"), at(&set.body, "/spec/selector/matchLabels")]);
            let metadata = merged([at(&template, "/metadata"), json!({"name": name, "labels": labels})]);
            if self.seen.claim(&name).is_none() {
                self.seen.claims.extend(from_value(json!({"metadata": metadata, "status": {"phase": "Bound"}})));
            }
        }
        let is_joining = set.pod_annotation(pods::EPOCH) == Some(pods::JOINING);
        let pod = self.start_pod(name, &at(&set.body, "/spec/template"), is_joining);
        self.has_new_servers |= set.is_pool_set() && !is_joining;
        match (set.is_pool_set(), set.inherited) {
            (false, _) => self.seen.kes_pods.extend(pod),
            (true, true) => self.seen.legacy.pods.extend(pod),
            (true, false) => self.seen.pods.extend(pod),
        }
    }

    /// Each pod gets a node of its own.
    fn start_pod(&mut self, name: &str, template: &Value, exits: bool) -> Option<Pod> {
        self.pods_made += 1;
        let metadata = merged([at(template, "/metadata"), json!({"name": name, "uid": self.pods_made.to_string()})]);
        let spec = merged([json!({"nodeName": name}), at(template, "/spec")]);
        let pod = from_value(json!({"metadata": metadata, "spec": spec})).ok()?;
        let (state, ready) = match (self.is_stuck)(&pod) {
            true => (json!({"waiting": {"reason": "ErrImagePull"}}), "False"),
            false if exits => (json!({"terminated": {"exitCode": 0}}), "False"),
            false => (json!({"running": {"startedAt": self.seen.now.checked_sub(A_WHILE).ok()}}), "True"),
        };
        let (condition, container) =
            (json!({"type": "Ready", "status": ready}), json!({"name": names::CONTAINER, "state": state}));
        Some(Pod {
            status: from_value(json!({"conditions": [condition], "containerStatuses": [container]})).ok(),
            ..pod
        })
    }

    /// Fills in what the servers would say. They serve the certificate in their copy, and agree with the record.
    fn answer(&mut self) {
        let (seen, names) = (&mut self.seen, Names { tenant: &self.tenant, namespace: "" });
        let record = seen.record.clone().unwrap_or_default();
        let (ready, unready): (Vec<_>, Vec<_>) = seen.server_pods().partition(|pod| pods::is_ready(pod));
        let chain =
            seen.children.secret(&names.certificates_copy()).and_then(|mut copy| copy.remove(PUBLIC_CERTIFICATE));
        let leaf = chain.and_then(|pem| Certificate::parse_all(pem.as_bytes()).ok()?.into_iter().next());
        let served = ready.iter().filter_map(|pod| Some((pods::name(pod).to_owned(), Ok(leaf.clone()?)))).collect();
        let backend = Backend {
            parity: record.parity.and_then(|parity| parity.try_into().ok()).unwrap_or(-1),
            offline_drives: unready.len().try_into().unwrap_or(u32::MAX),
            ..Backend::default()
        };
        let info = Info { deployment_id: record.deployment_id.unwrap_or_default(), backend, ..Info::default() };
        let simulated =
            Cluster { info, health: Health { ok: true, ..Health::default() }, service_fault: None, buckets: None };
        // The S3 Service may only exist in the simulation, so a real fault of it does not count.
        let real = seen.servers.cluster.clone().filter(|_| !self.has_new_servers);
        seen.servers.cluster =
            (!ready.is_empty()).then(|| Cluster { service_fault: None, ..real.unwrap_or(simulated) });
        if self.has_new_servers {
            let audit = record.audit.keys().map(|kind| TargetId::new(Purpose::Audit, kind, AUDIT_TARGET));
            seen.servers.targets =
                all_online(targets::of(&seen.environment().unwrap_or_default()).into_iter().chain(audit));
        }
        seen.servers.served = served;
        seen.servers.token_works.get_or_insert(false);

        let known = seen.servers.drains.take().unwrap_or_default();
        let drain = |argument: &str| {
            let state = known.iter().find(|it| it.argument == argument).map(|it| it.state).unwrap_or_default();
            PoolDrain { argument: argument.into(), state, ..PoolDrain::default() }
        };
        seen.servers.drains = Some(record.settings.iter().flat_map(Settings::arguments).map(drain).collect());
    }
}

fn all_online(targets: impl IntoIterator<Item = TargetId>) -> TargetStates {
    TargetStates(targets.into_iter().map(|id| (TargetStates::as_reported(&id), Ok(()))).collect())
}

/// The value at `pointer`, or the default if there is none of that type.
pub fn at<T: DeserializeOwned + Default>(object: &Value, pointer: &str) -> T {
    object.pointer(pointer).and_then(|value| T::deserialize(value).ok()).unwrap_or_default()
}
