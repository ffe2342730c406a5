//! The pod that tries new settings: one server, on an empty drive, with the certificates and files that the real ones have.

use k8s_openapi::api::core::v1::{Container, HTTPGetAction, PodSpec, Probe, Volume};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use tenantry_api::{StringMap, names};

use super::{pod, server::Server, volumes};
use crate::keys::CERTIFICATES_DIRECTORY;

const DRIVE: &str = "tenantry-preflight";
/// The starts of the names of variables that describe the real drives, or that lead to state which the real servers
/// share.
const LEFT_OUT: [&str; 8] = [
    "MINIO_ARGS",
    "MINIO_VOLUMES",
    "MINIO_ENDPOINTS",
    "MINIO_ERASURE_SET_DRIVE_COUNT",
    "MINIO_STORAGE_CLASS_",
    "MINIO_ETCD_",
    "MINIO_DNS_WEBHOOK_",
    "MINIO_CALLHOME_",
];

pub fn is_tried(variable: &str) -> bool {
    ![names::ROOT_USER, names::ROOT_PASSWORD, "MINIO_CONFIG"].contains(&variable)
        && !LEFT_OUT.iter().any(|start| variable.starts_with(start))
}

/// Its root is its own, so that nobody's credentials are in use in two places.
pub fn environment(wanted: &StringMap, password: &str) -> StringMap {
    let tried = wanted.iter().filter(|(name, _)| is_tried(name)).map(|(name, value)| (name.as_str(), value.as_str()));
    let root = [(names::ROOT_USER, "preflight"), (names::ROOT_PASSWORD, password)];
    tried.chain(root).map(|(name, value)| (name.into(), value.into())).collect()
}

/// It runs none of the user's containers, which could take its empty drive for the real data.
pub fn pod(server: &Server<'_>, node: &str) -> PodSpec {
    let Server { tenant, pool, settings, .. } = *server;
    let mut real = pod::template(server).spec.unwrap_or_default();
    let mut spec = pod::preflight(tenant, pool, settings, &settings.image, node);
    let (Some(model), Some(own)) = (real.containers.first_mut(), spec.containers.first_mut()) else { return spec };

    let drive = format!("/{DRIVE}");
    let mut mounts = model.volume_mounts.take().unwrap_or_default();
    mounts.push(volumes::mount(DRIVE, &drive));
    let mut kept: Vec<Volume> = Vec::new();
    for name in mounts.iter().map(|mount| &mount.name) {
        let found = real.volumes.iter().flatten().find(|volume| volume.name == *name && is_read_only(volume));
        let empty = || Volume { name: name.clone(), empty_dir: Some(Default::default()), ..Default::default() };
        if kept.iter().all(|volume| volume.name != *name) {
            kept.push(found.cloned().unwrap_or_else(empty));
        }
    }
    let live = HTTPGetAction {
        path: Some("/minio/health/live".into()),
        port: IntOrString::Int(names::SERVER_PORT.into()),
        scheme: Some(names::scheme(settings.tls).to_uppercase()),
        ..Default::default()
    };
    *own = Container {
        args: Some(["server", "--certs-dir", CERTIFICATES_DIRECTORY, &drive].map(Into::into).into()),
        env: model.env.take(),
        env_from: model.env_from.take(),
        volume_mounts: Some(mounts),
        readiness_probe: Some(Probe { http_get: Some(live), period_seconds: Some(1), ..Default::default() }),
        ..own.clone()
    };
    PodSpec { volumes: Some(kept), restart_policy: Some("Never".into()), ..spec }
}

/// Any other volume is replaced by an empty one, so that the pod can change nothing that the servers have.
fn is_read_only(volume: &Volume) -> bool {
    volume.secret.is_some()
        || volume.config_map.is_some()
        || volume.projected.is_some()
        || volume.downward_api.is_some()
        || volume.image.is_some()
        || volume.csi.as_ref().is_some_and(|csi| csi.read_only == Some(true))
}
