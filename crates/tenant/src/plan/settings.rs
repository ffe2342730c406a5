//! The settings in force, those that the spec asks for, and how they differ.

use std::collections::BTreeSet;

use tenantry_api::{Pool, StringMap, erasure::Geometry, non_empty};
use tenantry_runtime::digest;

use super::{
    Action, Planner,
    material::Material,
    parity::{PARITY, geometry},
    workload::Workload,
};
use crate::{
    environment::{
        self, is_shared, means_the_same,
        root::{self, Root},
    },
    problem::{Reason, some_of},
    record::{Inherited, Settings},
    render::layout,
};

/// What every tenant gets unless the user sets otherwise.
const GENERATED: [(&str, &str); 2] = [
    // A binary that replaced itself would differ from that of the next pod to start.
    ("MINIO_UPDATE", "off"),
    // A replaced pod has a new address, and by default its peers dial the old one for 30 seconds.
    ("MINIO_DNS_CACHE_TTL", "5s"),
];

/// Settings that differ from those in force.
pub(super) struct Change {
    pub settings: Settings,
    /// The specs of `settings.pools`.
    pub pools: Vec<Pool>,
    pub environment: StringMap,
    /// What differs, for people. It names variables, and never their values.
    pub summary: Vec<String>,
}

impl Planner<'_> {
    /// The user's variables, with the root credentials.
    pub(super) fn variables(&mut self, copy: Option<&StringMap>) -> Option<StringMap> {
        let domain = self.wanted_domains().cluster_domain;
        let mut variables = self.or_report(environment::resolve(&self.tenant, &self.seen.sources, &domain))?;
        self.note_creds_secret(&variables);
        if self.or_report(root::settle(&self.tenant, &self.seen.sources, &mut variables))? == Root::Settled {
            let allowed = self.check_default_root(&variables, copy);
            return self.or_report(allowed).map(|()| variables);
        }
        let data = self.or_report(root::generate(copy))?;
        let name = self.names.root_secret();
        let message = format!("Stored the root credentials in Secret {name}");
        self.step(Action::Keep { name, role: "root", data }.announced("RootCredentialsGenerated", message));
        None
    }

    /// The settings in force, with every change that can reach one pod at a time.
    pub(super) fn running_workload(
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
            // Such a value changes along with the shared ones, which takes an approval.
            let others = others.map(|(name, new)| {
                (name, in_force.get(name).filter(|old| environment::was_misread(old, new)).unwrap_or(new))
            });
            let environment = shared.chain(others).map(|(name, value)| (name.clone(), value.clone())).collect();
            if environment != in_force {
                settings.environment = self.copy_name(&environment);
            }
            environment
        });
        self.workload(settings, environment, joining, material, self.seen.pods.is_empty())
    }

    pub(super) fn copy_name(&self, environment: &StringMap) -> String {
        self.names.child(&format!("env-{}", digest(&(&self.record.salt, environment))))
    }

    /// The settings that the spec asks for, if they differ from those in force and can work.
    pub(super) fn change(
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
        let mut summary = running.map(|running| differences(running, &settings, variables)).unwrap_or_default();
        summary.extend(running.filter(|running| self.key_file_changes(running)).map(|_| "the KMS's key file".into()));
        if running.is_some() && summary.is_empty() {
            return None;
        }
        self.or_report(self.refuse_taken_root_name(variables))?;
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
            sub_path: layout::sub_path(spec),
            pools: pools.iter().map(|pool| pool.name.clone()).collect(),
            inherited: old.and_then(|old| Some(Inherited { keeps_sidecar: false, ..old.inherited.clone()? })),
            ..self.wanted_domains()
        };
        let old = old.filter(|_| self.record.formatted);
        let is_as_written = |pool: &&String| old.is_none_or(|old| !old.completes_ids(pool));
        settings.ids_as_written = settings.pools.iter().filter(is_as_written).cloned().collect();
        if let Some(old) = old.filter(|old| old.mount_path.trim_end_matches('/') == settings.mount_path) {
            settings.mount_path.clone_from(&old.mount_path);
        }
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
}

/// Upgrading the operator restarts no server, not even to correct a value.
pub(super) fn misread_warning(running: &Workload, change: &Change) -> Option<String> {
    let is_corrected = |(name, old): &(&String, &String)| {
        change.environment.get(*name).is_some_and(|new| environment::was_misread(old, new))
    };
    let names: Vec<_> =
        running.environment.iter().flatten().filter(is_corrected).map(|(name, _)| name.clone()).collect();
    (!names.is_empty()).then(|| {
        format!(
            "the servers have white space or a byte order mark at the start of {}, which they would lose",
            some_of(&names)
        )
    })
}

pub(super) fn overlay(generated: &StringMap, variables: &StringMap) -> StringMap {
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
            let differs = |name: &&String| !means_the_same(name, in_force.get(*name), wanted.get(*name));
            summary.extend(names.into_iter().filter(differs).cloned());
        }
    }
    let is_held_back = running.serving().any(|member| member.is_held_back);
    summary.extend(is_held_back.then(|| "pod settings, which end the sidecar that bucketDNS uses".into()));
    summary
}
