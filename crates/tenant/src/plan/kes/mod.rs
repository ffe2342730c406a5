//! The KES key server. MinIO does not start without it, so it runs before any server depends on it, and until none does.

mod material;

pub(super) use material::KesMaterial;
use serde_json::json;
use tenantry_api::{Kes, StringMap, names, non_empty};
use tenantry_runtime::digest;

use super::{Action, Planner, Target, material::Material, settings::Change};
use crate::{
    environment::KES_ENDPOINT,
    kinds::Kind,
    pods,
    problem::{Problem, Reason},
    record::Takeover,
    render::{
        self,
        kes::{CONFIGURATION, DEFAULT_IMAGE, KeyServer},
        security::Defaults,
    },
};

impl<'a> Planner<'a> {
    fn names_our_kes(&self, environment: &StringMap) -> bool {
        let start = format!("https://{}.", self.names.kes_service());
        environment.get(KES_ENDPOINT).is_some_and(|url| url.starts_with(&start))
    }

    /// Whether a server that runs, or one that would start now, depends on the Tenant's KES.
    fn depends_on_kes(&self) -> bool {
        let in_force = self.record.settings.iter().map(|settings| settings.environment.as_str());
        let mut copies = in_force.chain(self.seen.pods.iter().map(|pod| pods::annotation(pod, names::ENVIRONMENT)));
        copies.any(|name| self.seen.children.secret(name).is_some_and(|copy| self.names_our_kes(&copy)))
    }

    /// Whether servers that restarted for `change` would find no KES. [`Self::run_kes`] reports why.
    pub(super) fn waits_for_kes(&self, change: &Change) -> bool {
        self.names_our_kes(&change.environment) && !self.seen.kes_pods.iter().any(pods::is_ready)
    }

    pub(super) fn run_kes(&mut self, material: &Material) {
        let tenant = self.tenant;
        if tenant.spec.kes.is_some() || self.depends_on_kes() {
            self.retain(Kind::StatefulSet, &self.names.kes());
            self.retain(Kind::Service, &self.names.kes_service());
            self.retain(Kind::Secret, &self.names.kes_certificates_copy());
            self.retain(Kind::Secret, &self.names.kes_tls_secret());
        }
        let Some(kes) = &tenant.spec.kes else { return };
        self.want(Kind::Service, render::kes::service(&tenant));
        let configuration = self.kes_configuration(kes);
        let (configuration, identity) = (self.or_report(configuration), material.clients.get(""));
        if let (Some(configuration), Some(identity), Some(staged)) = (configuration, identity, &material.kes) {
            let live = self.seen.children.get(Kind::StatefulSet, &self.names.kes());
            let running = live.and_then(|set| set.image("kes"));
            let image = non_empty(&kes.image).or(running).unwrap_or(DEFAULT_IMAGE);
            let (identity, anchors) = (&identity.pair.leaf.identity(), staged.anchors.clone());
            let is_from_first_release =
                self.record.settings.as_ref().is_some_and(|it| it.pools.iter().any(|pool| it.completes_ids(pool)));
            let default_ids = if is_from_first_release { Defaults::OfEveryField } else { Defaults::OfMissingContexts };
            let server = KeyServer { tenant: &tenant, kes, image, identity, configuration, anchors, default_ids };
            let copy = render::secret(&self.names.kes_certificates_copy(), "certificates", &staged.copy);
            let step = self.write(Kind::Secret, copy);
            self.plan.groundwork.extend(step);
            self.want(Kind::StatefulSet, server.statefulset());
            self.replace_kes_pods(&server);
        }
        if !tenant.spec.hibernates() && !self.seen.kes_pods.iter().any(pods::is_ready) {
            let cause = self.seen.kes_pods.iter().find_map(|pod| self.trouble_with(pod));
            let detail = cause.as_ref().map(|cause| format!(": {}", cause.message)).unwrap_or_default();
            let reason = cause.filter(Problem::stalls).map_or(Reason::KesNotReady, |cause| cause.reason);
            self.report(
                reason.because(format!("no KES pod is ready, and MinIO cannot start or encrypt without one{detail}")),
            );
        }
    }

    fn kes_configuration(&self, kes: &Kes) -> Result<String, Problem> {
        let name = kes.kes_secret.get().unwrap_or_default();
        let secret = self.seen.sources.need_secret(name, "spec.kes.kesSecret")?;
        let missing =
            || Reason::InvalidSpec.because(format!("Secret {name} has keys {secret:?}; add key {CONFIGURATION}"));
        Ok(digest(&(&self.record.salt, secret.data.get(CONFIGURATION).ok_or_else(missing)?)))
    }

    fn replace_kes_pods(&mut self, server: &KeyServer<'_>) {
        let (all, revision) = (&self.seen.kes_pods, server.revision());
        let (found, known): (Vec<_>, Vec<_>) = all.iter().partition(|pod| {
            self.record.takeover == Some(Takeover::Adopting) && pods::annotation(pod, pods::REVISION).is_empty()
        });
        for pod in found {
            let change = json!({"metadata": {"annotations": server.marks()}});
            self.step(Action::Amend { target: Target::new(Kind::Pod, &pod.metadata), change });
        }
        let outdated = known.into_iter().filter(|pod| pods::annotation(pod, pods::REVISION) != revision);
        let (serving, mut next): (Vec<_>, Vec<_>) =
            outdated.filter(|pod| !pods::is_stopping(pod)).partition(|pod| pods::is_ready(pod));
        // There is one approval at a time, and a server that is starting needs KES.
        let busy = [Reason::RollingRestart, Reason::Restarting];
        let is_our_turn =
            self.plan.pending_restart.is_none() && !self.plan.problems.iter().any(|it| busy.contains(&it.reason));
        if !serving.is_empty() && is_our_turn && self.is_approved(revision, "Rolling", &["KES's pod settings".into()]) {
            let are_all_ready =
                all.len() >= server.replicas().unsigned_abs() as usize && all.iter().all(pods::is_ready);
            next.extend(serving.first().filter(|_| are_all_ready));
            let cause = all.iter().find_map(|pod| self.trouble_with(pod));
            self.plan.problems.extend(cause);
            self.report(
                Reason::RollingRestart.because(format!("replacing KES's pods one at a time, {} to go", serving.len())),
            );
        }
        if self.current_set(&server.statefulset()).is_some() {
            next.into_iter().for_each(|pod| self.stop(pod, false, "its settings have changed"));
        }
    }
}
