//! The StatefulSets for one set of settings, and the Secrets that they refer to.

use k8s_openapi::api::core::v1::Pod;
use serde_json::json;
use tenantry_api::{Pool, StringMap, erasure::Geometry};
use tenantry_runtime::digest;

use super::{
    environment::{Environment, copy_name, overlay},
    stage::{Inputs, Output},
    tls::{self, Certificates, CertificatesCopy},
};
use crate::{
    environment::{is_shared, was_misread},
    json::{merge_at, merged},
    layout,
    pods::{self, INHERITED},
    problem::Problem,
    record::{Record, Settings},
    render::{
        manifest::{Manifest, immutable_secret},
        server::Server,
        statefulset,
    },
};

/// What the servers run from now on. Every stage after the choice of settings works from this.
pub struct InForce {
    /// It holds the workload's settings.
    pub record: Record,
    /// `None` if there has never been enough to start a server.
    pub workload: Option<Workload>,
    pub certificates: Certificates,
    /// Why no certificate suits the settings that the spec asks for.
    pub certificate_problem: Option<Problem>,
    /// Whether the StatefulSets stay as they are, since a new template would mount another KMS key.
    pub holds_templates: bool,
}

pub struct Workload {
    pub settings: Settings,
    /// The content of the environment copy, or `None` if it is lost and cannot be made again.
    pub environment: Option<StringMap>,
    pub certificates: CertificatesCopy,
    pub pools: Vec<PoolSet>,
}

/// A pool and its StatefulSet.
pub struct PoolSet {
    pub pool: Pool,
    /// Whether the pool has yet to join, so that its pods only show that they can run.
    pub joining: bool,
    pub revision: String,
    pub set: Manifest,
    /// The annotations that say what its pods run.
    pub annotations: StringMap,
    /// Whether its template lacks settings that the spec asks for, since it has to keep the sidecar.
    pub is_held_back: bool,
}

impl Workload {
    /// The settings in force, with every change that can reach one pod at a time.
    pub fn running(
        inputs: &Inputs<'_>,
        record: &Record,
        mut settings: Settings,
        Environment { copy, variables }: &Environment,
        joining: &[Pool],
        certificates: &Certificates,
    ) -> Self {
        let remade = variables.as_ref().map(|variables| overlay(&settings.generated, variables));
        let mut environment =
            copy.clone().or(remade.filter(|it| copy_name(inputs, record, it) == settings.environment));
        if let Some((in_force, variables)) = environment.as_mut().zip(variables.as_ref()) {
            let shared = in_force.iter().filter(|(name, _)| is_shared(name));
            // A value that release 0.1.0 misread is corrected along with the shared ones, which takes an approval.
            let others = (variables.iter().filter(|(name, _)| !is_shared(name)))
                .map(|(name, new)| (name, in_force.get(name).filter(|old| was_misread(old, new)).unwrap_or(new)));
            let updated = shared.chain(others).map(|(name, value)| (name.clone(), value.clone())).collect();
            if *in_force != updated {
                settings.environment = copy_name(inputs, record, &updated);
                *in_force = updated;
            }
        }
        let copy = tls::next_copy(inputs, record, &settings, certificates, inputs.seen.pods.is_empty());
        Self::new(inputs, record, settings, environment, joining, copy)
    }

    pub fn new(
        inputs: &Inputs<'_>,
        record: &Record,
        settings: Settings,
        environment: Option<StringMap>,
        joining: &[Pool],
        certificates: CertificatesCopy,
    ) -> Self {
        let copied = &environment.clone().unwrap_or_default();
        let (among_peers, restart) = (record.warm && record.has_peers(), record.restart.as_deref());
        let render = |pool: &Pool| {
            let (tenant, settings, mounted) = (&*inputs.tenant, &settings, &certificates.mounted);
            let joining = !settings.pools.contains(&pool.name);
            let server = Server { tenant, pool, settings, mounted, copied, joining, among_peers, restart };
            let (revision, annotations) = (server.revision(), server.state_annotations());
            let set = statefulset::of_pool(&server);
            let rendered = PoolSet { pool: pool.clone(), joining, revision, set, annotations, is_held_back: false };
            if settings.keeps_sidecar() && !joining { rendered.with_live_template(inputs) } else { rendered }
        };
        let joining = joining.iter().filter(|pool| !record.pools.contains_key(&pool.name));
        let pools = record.pools_of(&settings).into_iter().chain(joining).map(render).collect();
        Self { settings, environment, certificates, pools }
    }

    /// Puts the settings into the record, which is stored once the Secrets that they name exist.
    pub fn put_in_force(&self, inputs: &Inputs<'_>, record: &mut Record, out: &mut Output) {
        (record.settings, record.mounted) = (Some(self.settings.clone()), self.certificates.mounted.clone());
        let copy =
            self.environment.iter().map(|data| immutable_secret(&self.settings.environment, "environment", data));
        copy.chain(self.certificates.secrets(inputs.names)).for_each(|secret| out.want_before_record(secret));
    }

    /// A stopped tenant is not started on Secrets that do not exist yet.
    pub fn may_run(&self, inputs: &Inputs<'_>) -> bool {
        !inputs.seen.is_stopped() || (self.environment.is_some() && self.certificates.problem.is_none())
    }

    /// Whether there are servers, and none of them is from before the last restart of all.
    pub fn runs_everywhere(&self, inputs: &Inputs<'_>) -> bool {
        let mut servers = inputs.seen.server_pods().peekable();
        servers.peek().is_some() && servers.all(|pod| pods::has_epoch(pod, self.settings.epoch))
    }

    pub fn serving(&self) -> impl Iterator<Item = &PoolSet> {
        self.pools.iter().filter(|it| !it.joining)
    }

    pub fn pool(&self, name: &str) -> Option<&PoolSet> {
        self.pools.iter().find(|it| it.pool.name == name)
    }

    /// A digest that changes whenever a server pod would.
    pub fn digest(&self) -> String {
        digest(&(self.settings.epoch, self.serving().map(|it| &it.revision).collect::<Vec<_>>()))
    }

    /// How many of a pool's servers can be down while it takes writes.
    pub fn servers_to_spare(&self, record: &Record, pool: &Pool) -> u32 {
        let variables = self.environment.clone().unwrap_or_default();
        let default = || layout::geometry(&self.serving().next()?.pool, &variables).map(Geometry::default_parity);
        let both = layout::geometry(pool, &variables).zip(record.parity.or_else(default));
        both.map_or(0, |(geometry, parity)| geometry.servers_to_spare(parity))
    }
}

impl PoolSet {
    /// Each of the pool's servers, in order, or `None` where its pod is missing.
    pub fn pods<'a>(&self, inputs: &Inputs<'a>) -> impl Iterator<Item = Option<&'a Pod>> + use<'a> {
        let seen = inputs.seen;
        layout::pods(inputs.names, &self.pool).map(move |name| seen.pod(&name))
    }

    /// Whether the live StatefulSet makes its pods from this template.
    pub fn is_live(&self, inputs: &Inputs<'_>) -> bool {
        inputs.seen.children.current(&self.set).is_some()
    }

    /// Keeps the template with the sidecar of MinIO's operator, and adds our labels and annotations to it once.
    fn with_live_template(mut self, inputs: &Inputs<'_>) -> Self {
        let live = inputs.set_of(&self.pool.name);
        let Some((live, mut template)) = live.and_then(|it| Some((it, it.body.pointer("/spec/template")?.clone())))
        else {
            return Self { is_held_back: true, ..self };
        };
        if let Some(revision) = live.pod_annotation(pods::REVISION) {
            self.is_held_back = revision != self.revision || live.pod_annotation(INHERITED).is_none();
            self.revision = revision.into();
        } else {
            let old = |pointer: &str| template.pointer(pointer).cloned().unwrap_or_default();
            let metadata = json!({
                "labels": merged([old("/metadata/labels"), json!(inputs.names.labels())]),
                "annotations": merged([old("/metadata/annotations"), json!(self.annotations), json!({INHERITED: "true"})]),
            });
            merge_at(&mut template, "", json!({"metadata": metadata}));
        }
        merge_at(&mut self.set.object, "/spec", json!({"template": template}));
        self
    }
}
