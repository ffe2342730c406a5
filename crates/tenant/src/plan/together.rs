//! The settings in force, and when new ones take their place. MinIO refuses peers that differ in these, so such a
//! change is checked first, recorded, and then reaches all servers at once.

use std::collections::BTreeSet;

use tenantry_api::{PendingRestart, Pool, RestartPolicy, StringMap, erasure::Geometry, names, non_empty};
use tenantry_runtime::digest;

use super::{
    Action, Planner,
    material::Material,
    workload::{Workload, geometry},
};
use crate::{
    environment::{
        self, is_shared,
        root::{self, Root},
    },
    kinds::Kind,
    pods,
    problem::{Problem, Reason, some_of},
    record::Settings,
    render::layout,
};

const PARITY: &str = "MINIO_STORAGE_CLASS_STANDARD";
/// What every tenant gets unless the user sets otherwise.
const GENERATED: [(&str, &str); 2] = [
    // A binary that replaced itself would differ from that of the next pod to start.
    ("MINIO_UPDATE", "off"),
    // A replaced pod has a new address, and by default its peers dial the old one for 30 seconds.
    ("MINIO_DNS_CACHE_TTL", "5s"),
];

/// Whether running pods may be replaced one at a time.
#[derive(Debug, PartialEq)]
pub(super) enum Gate {
    /// As `restartPolicy` allows.
    Open,
    /// No: all are about to restart anyway.
    Closed,
    /// One pod of each of these pools, so that new pod settings prove themselves before they reach all at once.
    Trial(Vec<String>),
}

/// Settings that differ from those in force.
struct Change {
    settings: Settings,
    /// The specs of `settings.pools`.
    pools: Vec<Pool>,
    environment: StringMap,
    /// What differs, for people. It names variables, and never their values.
    summary: Vec<String>,
}

impl Planner<'_> {
    /// The workload to run from now on, or `None` if there has never been enough to start one.
    pub(super) fn choose_workload(&mut self, joining: &[Pool], material: &Material) -> (Option<Workload>, Gate) {
        let copy = self.record.settings.as_ref().and_then(|it| self.seen.children.secret(&it.environment));
        let variables = self.variables(copy.as_ref());
        let Some(settings) = self.record.settings.clone() else {
            let first = variables.and_then(|variables| self.change(None, &variables, &[], material));
            let first = first.filter(|_| material.problems.is_empty());
            return (first.map(|change| self.commit(change, &[], material)), Gate::Open);
        };

        let joining = &self.fit_to_join(joining, &settings, variables.as_ref().or(copy.as_ref()));
        let running = self.running_workload(settings, copy, variables.as_ref(), joining, material);
        let (ready, awaited) = self.check_joining(&running);
        let change = variables.and_then(|variables| self.change(Some(&running), &variables, &ready, material));
        let Some(change) = change else { return (Some(running), Gate::Open) };
        // A pool that is about to be ready spares the servers a second restart.
        if awaited && !self.is_stopped() {
            return (Some(running), Gate::Closed);
        }
        match self.obstacle(&running, &change) {
            Some(gate) => (Some(running), gate),
            None => {
                if !self.is_stopped() {
                    self.plan.announcement =
                        Some(("Restarting", format!("Restarting all servers: {}", some_of(&change.summary))));
                }
                (Some(self.commit(change, joining, material)), Gate::Closed)
            }
        }
    }

    /// The user's variables, with the root credentials.
    fn variables(&mut self, copy: Option<&StringMap>) -> Option<StringMap> {
        let mut variables = self.or_report(environment::resolve(&self.tenant, &self.seen.sources))?;
        if self.or_report(root::settle(&self.tenant, &self.seen.sources, &mut variables))? == Root::Settled {
            return Some(variables);
        }
        let data = self.or_report(root::generate(copy))?;
        let name = self.names.root_secret();
        let message = format!("Stored the root credentials in Secret {name}");
        self.step(Action::Keep { name, role: "root", data }.announced("RootCredentialsGenerated", message));
        None
    }

    /// A pool that cannot hold the parity is refused before it gets any volume.
    fn fit_to_join(&mut self, joining: &[Pool], settings: &Settings, variables: Option<&StringMap>) -> Vec<Pool> {
        let variables = overlay(&settings.generated, variables.unwrap_or(&StringMap::new()));
        let serving: Vec<_> = self.pools_of(settings).into_iter().cloned().collect();
        let fits = |pool: &&Pool| {
            let verdict =
                self.check_parity(&[&serving[..], std::slice::from_ref(*pool)].concat(), &variables, Some(settings));
            self.or_report(verdict).is_some()
        };
        joining.iter().filter(fits).cloned().collect()
    }

    /// The settings in force, with every change that can reach one pod at a time.
    fn running_workload(
        &self,
        mut settings: Settings,
        copy: Option<StringMap>,
        variables: Option<&StringMap>,
        joining: &[Pool],
        material: &Material,
    ) -> Workload {
        let remade = variables.map(|variables| overlay(&settings.generated, variables));
        let in_force = copy.or(remade.filter(|remade| self.copy_name(remade) == settings.environment));
        let environment = in_force.map(|in_force| {
            let Some(variables) = variables else { return in_force };
            let shared = in_force.iter().filter(|(name, _)| is_shared(name));
            let others = variables.iter().filter(|(name, _)| !is_shared(name));
            let environment = shared.chain(others).map(|(name, value)| (name.clone(), value.clone())).collect();
            if environment != in_force {
                settings.environment = self.copy_name(&environment);
            }
            environment
        });
        self.workload(settings, environment, joining, material, self.seen.pods.is_empty())
    }

    fn copy_name(&self, environment: &StringMap) -> String {
        self.names.child(&format!("env-{}", digest(&(&self.record.salt, environment))))
    }

    /// The settings that the spec asks for, if they differ from those in force and can work.
    fn change(
        &mut self,
        running: Option<&Workload>,
        variables: &StringMap,
        ready: &[Pool],
        material: &Material,
    ) -> Option<Change> {
        let old = running.map(|running| &running.settings);
        let mut pools: Vec<Pool> = match old.filter(|_| self.record.formatted) {
            Some(old) => self.pools_of(old).into_iter().filter(|pool| !self.may_leave(pool)).cloned().collect(),
            None => {
                self.tenant.spec.pools.iter().filter_map(|pool| self.record.pools.get(&pool.name)).cloned().collect()
            }
        };
        pools.extend_from_slice(ready);
        let settings = self.wanted_settings(old, &pools, variables);
        let environment = overlay(&settings.generated, variables);
        let summary = running.map(|running| differences(running, &settings, variables)).unwrap_or_default();
        if running.is_some() && summary.is_empty() {
            return None;
        }
        self.or_report(self.check_parity(&pools, &environment, old))?;
        if settings.tls
            && let Err(problem) =
                material.lead(&self.hosts(&settings, &pools.iter().collect::<Vec<_>>()), self.seen.now)
        {
            // A certificate that is still on its way has been reported already.
            if material.problems.is_empty() {
                self.plan.certificate_problems.push(problem.clone());
                self.report(problem);
            }
            return None;
        }
        let settings = Settings { environment: self.copy_name(&environment), ..settings };
        Some(Change { settings, pools, environment, summary })
    }

    fn wanted_settings(&mut self, old: Option<&Settings>, pools: &[Pool], variables: &StringMap) -> Settings {
        let spec = &self.tenant.spec;
        let image = non_empty(&spec.image).or(old.map(|old| old.image.as_str())).unwrap_or(&self.options.default_image);
        let mut settings = Settings {
            epoch: old.map_or(0, |old| old.epoch.saturating_add(1)),
            image: image.into(),
            tls: spec.tls(),
            mount_path: spec.mount_path().trim_end_matches('/').into(),
            sub_path: non_empty(&spec.sub_path)
                .map(|path| path.trim_matches('/').to_owned())
                .filter(|path| !path.is_empty()),
            pools: pools.iter().map(|pool| pool.name.clone()).collect(),
            ..self.wanted_domains()
        };
        let old = old.filter(|_| self.record.formatted);
        if let Some(old) =
            old.filter(|old| (&old.mount_path, &old.sub_path) != (&settings.mount_path, &settings.sub_path))
        {
            (settings.mount_path, settings.sub_path) = (old.mount_path.clone(), old.sub_path.clone());
            self.report(Reason::PoolChanged.because(format!(
                "the data is under mountPath {:?} and subPath {:?}, which stay in force; \
                 with volumeDeletionPolicy Retain, delete the Tenant and apply it with those values",
                old.mount_path,
                old.sub_path.as_deref().unwrap_or_default()
            )));
        }

        let arguments = layout::arguments(self.names, &settings, &pools.iter().collect::<Vec<_>>());
        settings.generated = GENERATED.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        settings.generated.insert("MINIO_ARGS".into(), arguments.join(" "));
        // The default parity follows the first pool, so it is pinned when that pool leaves.
        let default = pools.first().and_then(|first| geometry(first, variables)).map(Geometry::default_parity);
        let first_leaves = old.is_some_and(|old| old.pools.first() != settings.pools.first());
        let pinned =
            self.record.parity.filter(|&parity| first_leaves && Some(parity) != default).map(|it| format!("EC:{it}"));
        let pinned = pinned.or_else(|| old?.generated.get(PARITY).cloned());
        settings.generated.extend(pinned.map(|value| (PARITY.into(), value)));
        settings
    }

    /// Settings with only the domains filled in.
    pub(super) fn wanted_domains(&self) -> Settings {
        let spec = &self.tenant.spec;
        Settings {
            cluster_domain: non_empty(&spec.cluster_domain).unwrap_or(&self.options.cluster_domain).into(),
            peer_domain: non_empty(&spec.peer_domain).map(Into::into),
            ..Settings::default()
        }
    }

    /// Each of these would be fatal when the servers start.
    fn check_parity(&self, pools: &[Pool], variables: &StringMap, old: Option<&Settings>) -> Result<(), Problem> {
        let invalid = |message: String| Reason::InvalidParity.because(message);
        let chosen = variables.get(PARITY).map(|value| value.trim()).filter(|value| !value.is_empty());
        let chosen = chosen.map(|value| value.strip_prefix("EC:").and_then(|count| count.parse::<u32>().ok()));
        let mut parity = chosen
            .map(|it| it.ok_or_else(|| invalid(format!("write {PARITY} as EC:<drives>, such as EC:2"))))
            .transpose()?;
        // Parity can also have been set with `mc admin config`.
        let was_chosen =
            old.and_then(|old| self.seen.children.secret(&old.environment)).is_none_or(|it| it.contains_key(PARITY));
        parity = parity.or(self.record.parity.filter(|_| !was_chosen));
        for pool in pools {
            let geometry = geometry(pool, variables).ok_or_else(|| {
                invalid(format!(
                    "MINIO_ERASURE_SET_DRIVE_COUNT does not divide the drives of pool {}; change or remove it",
                    pool.name
                ))
            })?;
            let (parity, most) = (*parity.get_or_insert(geometry.default_parity()), geometry.max_parity());
            if parity > most {
                return Err(invalid(format!(
                    "pool {} has erasure sets of {} drives, which hold a parity of {most} at most, and the tenant's is {parity}; \
                     use a larger pool, or set {PARITY}=EC:{most}",
                    pool.name,
                    geometry.set_size()
                )));
            }
        }
        Ok(())
    }

    /// Whether no server runs or is about to, so that a change restarts nothing.
    fn is_stopped(&self) -> bool {
        self.seen.pods.is_empty()
            && self.seen.children.of_kind(Kind::StatefulSet).all(|set| set.number("/spec/replicas") == 0)
    }

    /// What the change still waits for.
    fn obstacle(&mut self, running: &Workload, change: &Change) -> Option<Gate> {
        let any_ready = self.seen.server_pods().any(pods::is_ready);
        if any_ready && let Err(problem) = self.try_image(running, &change.settings.image) {
            let gate = if problem.stalls() { Gate::Open } else { Gate::Closed };
            self.report(problem);
            return Some(gate);
        }
        let can_wait = running.environment.is_some() || !self.is_stopped();
        let id = digest(&(&change.settings, running.digest()));
        if can_wait && !self.is_approved(id, "Together", &change.summary) {
            return Some(Gate::Closed);
        }
        if !self.is_writable() {
            return None;
        }
        let unproven = |pool: &str, revision: &str| {
            !self.seen.server_pods().any(|pod| {
                pods::pool(pod) == pool && pods::is_ready(pod) && pods::annotation(pod, pods::REVISION) == revision
            })
        };
        let trial: Vec<_> = running
            .serving()
            .filter(|it| change.settings.pools.contains(&it.pool.name) && self.servers_to_spare(running, &it.pool) > 0)
            .filter(|it| unproven(&it.pool.name, &it.revision))
            .map(|it| it.pool.name.clone())
            .collect();
        if trial.is_empty() && running.serving().all(|member| self.current_set(&member.set).is_some()) {
            return None;
        }
        self.report(Reason::Preflight.because(format!(
            "one pod of each pool must be ready with the new pod settings before all servers restart for: {}",
            some_of(&change.summary)
        )));
        Some(Gate::Trial(trial))
    }

    /// Reports a restart that `restartPolicy: Manual` holds back.
    pub(super) fn is_approved(&mut self, id: String, class: &str, changes: &[String]) -> bool {
        let has_served = self.record.deployment_id.is_some() || self.seen.server_pods().any(pods::is_ready);
        let is_manual = self.tenant.spec.restart_policy == Some(RestartPolicy::Manual);
        if !is_manual || !has_served || self.tenant.annotation(names::APPROVE_RESTART) == Some(&id) {
            return true;
        }
        self.report(Reason::RestartPending.because(format!(
            "a restart waits for approval ({}); run: kubectl -n {} annotate --overwrite tenant {} {}={id}",
            some_of(changes),
            self.names.namespace,
            self.names.tenant,
            names::APPROVE_RESTART
        )));
        self.plan.pending_restart =
            Some(PendingRestart { id: Some(id), class: Some(class.into()), changes: Some(changes.into()) });
        false
    }

    fn commit(&mut self, change: Change, joining: &[Pool], material: &Material) -> Workload {
        let Change { settings, pools, environment, .. } = change;
        let before =
            std::mem::replace(&mut self.record.pools, pools.into_iter().map(|it| (it.name.clone(), it)).collect());
        self.record.drained.extend(before.into_keys().filter(|name| !settings.pools.contains(name)));
        self.record.draining.take_if(|name| !settings.pools.contains(name));
        self.workload(settings, Some(environment), joining, material, true)
    }
}

fn overlay(generated: &StringMap, variables: &StringMap) -> StringMap {
    generated.iter().chain(variables).map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// The variables that the operator adds are compared as they were recorded, so only the user's choices count.
fn differences(running: &Workload, new: &Settings, variables: &StringMap) -> Vec<String> {
    let old = &running.settings;
    let missing_from = |pools: &'_ [String], others: &'_ [String], verb: &str| -> Vec<String> {
        pools.iter().filter(|pool| !others.contains(pool)).map(|pool| format!("pool {pool} {verb}")).collect()
    };
    let mut summary =
        [missing_from(&new.pools, &old.pools, "joins"), missing_from(&old.pools, &new.pools, "leaves")].concat();
    summary.extend((old.tls != new.tls).then(|| format!("TLS {}", if new.tls { "on" } else { "off" })));
    let addresses = |it: &'_ Settings| (it.generated.get("MINIO_ARGS").cloned(), it.cluster_domain.clone());
    summary.extend((summary.is_empty() && addresses(old) != addresses(new)).then(|| "the servers' addresses".into()));
    summary.extend((old.image != new.image).then(|| format!("image {}", new.image)));
    match &running.environment {
        None => summary.push("the environment".into()),
        Some(in_force) => {
            let wanted = overlay(&old.generated, variables);
            let names: BTreeSet<_> = in_force.keys().chain(wanted.keys()).collect();
            summary.extend(names.into_iter().filter(|name| in_force.get(*name) != wanted.get(*name)).cloned());
        }
    }
    summary
}
