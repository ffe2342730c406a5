//! The StatefulSets for one set of settings, and the Secrets that they refer to.

use serde_json::{Value, json};
use tenantry_api::{Pool, StringMap, erasure::Geometry, names};

use super::{Action, Planner, action::Target, certificates::Deployment, material::Material, parity::geometry};
use crate::{
    kinds::Kind,
    pods,
    record::Settings,
    render::{self, pod::Server, statefulset},
};

pub(super) struct Workload {
    pub settings: Settings,
    /// The content of the environment copy, or `None` if it is lost and cannot be made again.
    pub environment: Option<StringMap>,
    pub certificates: Deployment,
    pub members: Vec<Member>,
}

pub(super) struct Member {
    pub pool: Pool,
    /// Whether its pods only show that they can run.
    pub joining: bool,
    pub revision: String,
    pub set: Value,
    /// The annotations by which the operator knows what its pods run.
    pub marks: Value,
    /// Whether its template lacks settings that the spec asks for, since it has to keep the sidecar.
    pub is_held_back: bool,
}

impl Workload {
    pub fn serving(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| !member.joining)
    }

    pub fn member(&self, pool: &str) -> Option<&Member> {
        self.members.iter().find(|member| member.pool.name == pool)
    }

    /// Changes whenever a server pod would.
    pub fn digest(&self) -> String {
        tenantry_runtime::digest(&(self.settings.epoch, self.serving().map(|it| &it.revision).collect::<Vec<_>>()))
    }
}

impl Planner<'_> {
    pub(super) fn workload(
        &self,
        settings: Settings,
        environment: Option<StringMap>,
        joining: &[Pool],
        material: &Material,
        fresh: bool,
    ) -> Workload {
        let certificates = self.deployment(&settings, material, fresh);
        let copied = environment.clone().unwrap_or_default();
        let among_peers = self.record.warm && self.record.has_peers();
        let newcomers = joining.iter().map(|pool| (pool, !settings.pools.contains(&pool.name)));
        let pools = self.pools_of(&settings).into_iter().map(|pool| (pool, false));
        let member = |(pool, joining): (&Pool, bool)| {
            let (tenant, settings, mounted) = (&*self.tenant, &settings, &certificates.mounted);
            let restart = self.record.restart.as_deref();
            let server = Server { tenant, pool, settings, mounted, copied: &copied, joining, among_peers, restart };
            let (revision, set, marks) = (server.revision(), statefulset::statefulset(&server), server.marks());
            let member = Member { pool: pool.clone(), joining, revision, set, marks, is_held_back: false };
            if settings.keeps_sidecar() && !joining { self.with_sidecar(member) } else { member }
        };
        let members = pools
            .chain(newcomers.filter(|(pool, _)| !self.record.pools.contains_key(&pool.name)))
            .map(member)
            .collect();
        Workload { settings, environment, certificates, members }
    }

    /// Records the settings, once the Secrets that they refer to exist.
    pub(super) fn put_in_force(&mut self, workload: &Workload) {
        let Workload { settings, environment, certificates, .. } = workload;
        self.record.settings = Some(settings.clone());
        self.record.mounted = certificates.mounted.clone();

        let copy = environment.iter().map(|data| render::immutable_secret(&settings.environment, "environment", data));
        for secret in copy.chain(certificates.secrets(self.names)) {
            let step = self.write(Kind::Secret, secret);
            self.plan.groundwork.extend(step);
        }
    }

    pub(super) fn want_workload(&mut self, workload: &Workload) {
        let Workload { settings, environment, certificates, members } = workload;
        self.put_in_force(workload);
        certificates.mounted.trust.iter().for_each(|name| self.retain(Kind::Secret, name));
        if let Some(bundle) = certificates.files.get(names::CA_KEY).filter(|_| settings.tls) {
            self.want(
                Kind::ConfigMap,
                json!({"metadata": {"name": self.names.ca_config_map()}, "data": {names::CA_KEY: bundle}}),
            );
        }

        let budgets = self.tenant.spec.disruption_budget.as_ref().and_then(|it| it.enabled) != Some(false);
        // A stopped tenant is not started on Secrets that do not exist yet.
        let can_start = !self.is_stopped() || (environment.is_some() && certificates.problem.is_none());
        // The key file is mounted as the spec says, so a new template could bring a new key with it.
        let may_write = !self.key_file_changes(workload);
        for member in members.iter().filter(|_| can_start) {
            if may_write {
                self.want(Kind::StatefulSet, member.set.clone());
            }
            let spare = self.servers_to_spare(workload, &member.pool);
            if budgets && !member.joining && spare > 0 {
                self.want(Kind::PodDisruptionBudget, statefulset::budget(self.names, &member.pool.name, spare));
            }
        }
        self.remove_other_sets(workload);
    }

    /// How many of a pool's servers can be down while it takes writes.
    pub(super) fn servers_to_spare(&self, workload: &Workload, pool: &Pool) -> u32 {
        let variables = workload.environment.clone().unwrap_or_default();
        let default = || geometry(&workload.serving().next()?.pool, &variables).map(Geometry::default_parity);
        let parity = self.record.parity.or_else(default);
        geometry(pool, &variables).zip(parity).map_or(0, |(geometry, parity)| geometry.servers_to_spare(parity))
    }

    /// Only servers that are known to hold nothing are stopped.
    fn remove_other_sets(&mut self, workload: &Workload) {
        let epoch = workload.settings.epoch.to_string();
        // Until then, the other servers still count on a drained pool.
        let others_moved_on = self.seen.server_pods().all(|pod| {
            workload.member(pods::pool(pod)).is_none()
                || pods::is_stopping(pod)
                || pods::annotation(pod, pods::EPOCH) == epoch
        });
        for set in self.seen.children.pool_sets().filter(|set| set.metadata.deletion_timestamp.is_none()) {
            let pool = set.label(names::POOL).unwrap_or_default();
            let never_joined = !self.record.formatted || set.pod_annotation(pods::EPOCH) == Some(pods::JOINING);
            if workload.member(pool).is_none()
                && (never_joined || (self.record.drained.contains(pool) && others_moved_on))
            {
                let why = if never_joined { "never joined" } else { "is drained" };
                let message = format!("Stopped the servers of pool {pool}, which {why}");
                self.step(
                    Action::Delete(Target::new(Kind::StatefulSet, &set.metadata)).announced("PoolStopped", message),
                );
            }
        }
    }
}
