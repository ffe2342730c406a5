//! The KES stage. MinIO does not start without its key server, so KES runs before any server depends on it, and until
//! none does. Its certificates are in `tls/kes.rs`.

mod objects;

use objects::KeyServer;
use serde_json::json;
use tenantry_api::{Kes, non_empty};
use tenantry_runtime::digest;

use super::{
    diagnosis,
    restarts::{Progress, Restart},
    stage::{Action, Inputs, Output, Step, Target},
    tls,
    workload::InForce,
};
use crate::{
    keys::KES_CONFIGURATION,
    kinds::Kind,
    pods,
    problem::{Problem, Reason},
    record::{Record, Takeover},
    render::{manifest::secret, security::Defaults},
};

const DEFAULT_IMAGE: &str = "docker.io/pgsty/kes:RELEASE.2026-10-25T00-00-00Z";

pub fn plan(inputs: &Inputs<'_>, InForce { record, certificates, .. }: &InForce, servers: Progress, out: &mut Output) {
    let Inputs { spec, names, seen, .. } = *inputs;
    if spec.kes.is_some() || tls::depends_on_kes(inputs, record) {
        out.retain(Kind::STATEFUL_SET, &names.kes());
        out.retain(Kind::SERVICE, &names.kes_service());
        out.retain(Kind::SECRET, &names.kes_certificates_copy());
        out.retain(Kind::SECRET, &names.kes_tls_secret());
    }
    let Some(kes) = &spec.kes else { return };
    out.want(objects::service(&inputs.tenant));
    let configuration = out.or_report(configuration_digest(inputs, record, kes));
    if let (Some(configuration), Some(client), Some(own)) =
        (configuration, certificates.clients.get(""), &certificates.kes)
    {
        let running = seen.children.get(Kind::STATEFUL_SET, &names.kes()).and_then(|set| set.image("kes"));
        let image = non_empty(&kes.image).or(running).unwrap_or(DEFAULT_IMAGE);
        let (identity, anchors) = (&client.pair.leaf.identity(), &own.anchors);
        let is_from_first_release =
            record.settings.as_ref().is_some_and(|it| it.pools.iter().any(|pool| it.completes_ids(pool)));
        let default_ids = if is_from_first_release { Defaults::OfEveryField } else { Defaults::OfMissingContexts };
        let server = KeyServer { tenant: &inputs.tenant, kes, image, identity, configuration, anchors, default_ids };
        out.want_before_record(secret(&names.kes_certificates_copy(), "certificates", &own.copy));
        out.want(server.statefulset());
        replace_pods(inputs, record, &server, servers, out);
    }
    if !spec.hibernates() && !seen.kes_pods.iter().any(pods::is_ready) {
        let cause = seen.kes_pods.iter().find_map(|pod| diagnosis::of_pod(inputs, pod));
        let detail = cause.as_ref().map(|cause| format!(": {}", cause.message)).unwrap_or_default();
        let reason = cause.filter(Problem::stalls).map_or(Reason::KesNotReady, |cause| cause.reason);
        out.report(
            reason.because(format!("no KES pod is ready, and MinIO cannot start or encrypt without one{detail}")),
        );
    }
}

fn configuration_digest(inputs: &Inputs<'_>, record: &Record, kes: &Kes) -> Result<String, Problem> {
    let name = kes.kes_secret.get().unwrap_or_default();
    let secret = inputs.seen.sources.need_secret(name, "spec.kes.kesSecret")?;
    let missing =
        || Reason::InvalidSpec.because(format!("Secret {name} has keys {secret:?}; add key {KES_CONFIGURATION}"));
    Ok(digest(&(&record.salt, secret.data.get(KES_CONFIGURATION).ok_or_else(missing)?)))
}

fn replace_pods(inputs: &Inputs<'_>, record: &Record, server: &KeyServer<'_>, servers: Progress, out: &mut Output) {
    let (all, revision) = (&inputs.seen.kes_pods, server.revision());
    let is_inherited = |pod: &&_| record.takeover == Some(Takeover::Adopting) && pods::has_revision(pod, "");
    let (inherited, ours): (Vec<_>, Vec<_>) = all.iter().partition(is_inherited);
    for pod in inherited {
        let change = json!({"metadata": {"annotations": server.state_annotations()}});
        out.step(Action::Patch { target: Target::new(Kind::POD, &pod.metadata), change });
    }
    let outdated = ours.into_iter().filter(|pod| !pods::has_revision(pod, &revision) && !pods::is_stopping(pod));
    let (serving, mut next): (Vec<_>, Vec<_>) = outdated.partition(|pod| pods::is_ready(pod));
    // KES waits for the servers, since one that is starting needs it, and status offers one approval at a time.
    if !serving.is_empty()
        && servers == Progress::Idle
        && Restart::rolling(revision, "KES's pod settings", false).seek_approval(inputs, record, out)
    {
        let are_all_ready = all.len() >= server.replicas().unsigned_abs() as usize && all.iter().all(pods::is_ready);
        next.extend(serving.first().filter(|_| are_all_ready));
        all.iter().find_map(|pod| diagnosis::of_pod(inputs, pod)).into_iter().for_each(|cause| out.report(cause));
        out.report(
            Reason::RollingRestart.because(format!("replacing KES's pods one at a time, {} to go", serving.len())),
        );
    }
    if inputs.seen.children.current(&server.statefulset()).is_some() {
        next.into_iter().for_each(|pod| out.replace(Step::replace_pod(pod, false, "its settings have changed")));
    }
}
