//! What can be read off a server pod, and the annotations that the controller puts on pods and their StatefulSets.

use k8s_openapi::api::core::v1::{ContainerStatus, Pod};
use kube::ResourceExt;
use tenantry_api::names;
pub use tenantry_runtime::is_ready;

/// Annotation: [`crate::record::Settings::epoch`], or [`JOINING`].
pub const EPOCH: &str = "tenantry.dev/epoch";
/// The epoch of a new pool's pods. They run `--version` and exit, which shows that the pool can run.
pub const JOINING: &str = "joining";
/// Annotation: a digest of everything that the pod was rendered from.
pub const REVISION: &str = "tenantry.dev/revision";
/// Annotation: the Secret with the authorities that the server trusts.
pub const TRUST: &str = "tenantry.dev/trust";
/// Annotation: [`crate::record::Mounted::anchors`], joined by commas.
pub const ANCHORS: &str = "tenantry.dev/anchors";
/// Annotation: MinIO's operator made this pod's template, or this StatefulSet's immutable fields.
pub const INHERITED: &str = "tenantry.dev/inherited";
/// Annotation on a StatefulSet: the settings in force, from which a lost record is recovered.
pub const SETTINGS: &str = "tenantry.dev/settings";
/// Annotation on a StatefulSet: a digest of its immutable fields. On a claim: a digest of its template's spec.
pub const SHAPE: &str = "tenantry.dev/shape";

pub fn has_sidecar(pod: &Pod) -> bool {
    pod.annotations().contains_key(INHERITED)
}

/// The Secrets in the pod's projected volumes.
pub fn projected_secrets(pod: &Pod) -> impl Iterator<Item = &str> {
    let volumes = pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
    let sources = volumes.filter_map(|volume| volume.projected.as_ref()?.sources.as_ref()).flatten();
    sources.filter_map(|source| Some(source.secret.as_ref()?.name.as_str()))
}

pub fn annotation<'a>(pod: &'a Pod, key: &str) -> &'a str {
    pod.annotations().get(key).map(String::as_str).unwrap_or_default()
}

pub fn name(pod: &Pod) -> &str {
    pod.metadata.name.as_deref().unwrap_or_default()
}

pub fn pool(pod: &Pod) -> &str {
    pod.labels().get(names::POOL).map(String::as_str).unwrap_or_default()
}

pub fn node(pod: &Pod) -> Option<&str> {
    pod.spec.as_ref()?.node_name.as_deref()
}

pub fn phase(pod: &Pod) -> &str {
    pod.status.as_ref().and_then(|status| status.phase.as_deref()).unwrap_or_default()
}

pub fn is_joining(pod: &Pod) -> bool {
    annotation(pod, EPOCH) == JOINING
}

pub fn has_epoch(pod: &Pod, epoch: u32) -> bool {
    annotation(pod, EPOCH) == epoch.to_string()
}

pub fn has_revision(pod: &Pod, revision: &str) -> bool {
    annotation(pod, REVISION) == revision
}

pub fn is_stopping(pod: &Pod) -> bool {
    pod.metadata.deletion_timestamp.is_some()
}

/// For how many seconds the server goes on after its pod is deleted. A hook of another kind may end at once.
pub fn pre_stop_seconds(pod: &Pod) -> i64 {
    let server = pod.spec.iter().flat_map(|spec| &spec.containers).find(|it| it.name == names::CONTAINER);
    server.and_then(|it| it.lifecycle.as_ref()?.pre_stop.as_ref()?.sleep.as_ref()).map_or(0, |sleep| sleep.seconds)
}

/// Whether there is a server process, which may hold up quorum even while the pod is not ready.
pub fn is_running(pod: &Pod) -> bool {
    server(pod).and_then(|status| status.state.as_ref()).is_some_and(|state| state.running.is_some())
}

/// For how many seconds the server process has run, if there is one.
pub fn running_for(pod: &Pod, now: jiff::Timestamp) -> Option<i64> {
    let started = server(pod)?.state.as_ref()?.running.as_ref()?.started_at.as_ref()?;
    Some(now.duration_since(started.0).as_secs())
}

/// Whether the server container has run to a clean end, as it does with `--version`.
pub fn has_run(pod: &Pod) -> bool {
    let states = server(pod).into_iter().flat_map(|status| [&status.state, &status.last_state]).flatten();
    states.filter_map(|state| state.terminated.as_ref()).any(|end| end.exit_code == 0)
}

pub fn server(pod: &Pod) -> Option<&ContainerStatus> {
    pod.status.as_ref()?.container_statuses.as_ref()?.iter().find(|status| status.name == names::CONTAINER)
}

pub fn claims(pod: &Pod) -> impl Iterator<Item = &str> {
    let volumes = pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
    volumes.filter_map(|volume| Some(volume.persistent_volume_claim.as_ref()?.claim_name.as_str()))
}

/// The claims that the pod may still write to.
pub fn writable_claims(pod: &Pod) -> impl Iterator<Item = &str> {
    let spec = pod.spec.iter().filter(|_| !matches!(phase(pod), "Succeeded" | "Failed"));
    spec.flat_map(|spec| {
        let containers = spec.containers.iter().chain(spec.init_containers.iter().flatten());
        let mounts = containers.flat_map(|it| it.volume_mounts.iter().flatten());
        spec.volumes.iter().flatten().filter_map(move |volume| {
            let source = volume.persistent_volume_claim.as_ref().filter(|it| it.read_only != Some(true))?;
            let is_written = mounts.clone().any(|it| it.name == volume.name && it.read_only != Some(true));
            is_written.then_some(source.claim_name.as_str())
        })
    })
}

/// The name of a server's pod, which is the first label of its host name.
pub fn of_server(server: &tenantry_minio::Server) -> &str {
    server.endpoint.split(['.', ':']).next().unwrap_or_default()
}
