//! A server pod's volumes, and where its containers mount them.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{
    ConfigMapProjection, Container, KeyToPath, PersistentVolumeClaimVolumeSource, ProjectedVolumeSource,
    SecretProjection, Volume, VolumeMount, VolumeProjection,
};
use tenantry_api::{
    NameRef, TenantSpec,
    names::{self, Names},
};

use super::server::Server;
use crate::{
    environment::AUTHORITIES,
    keys::{CERTIFICATES_DIRECTORY, CLUSTER_AUTHORITY, PRIVATE_KEY, PUBLIC_CERTIFICATE, certificate_key},
    layout,
};

pub const SCRATCH: &str = "tenantry-tmp";
const CERTIFICATES: &str = "tenantry-certificates";
/// With MinIO's operator, the volume in which its sidecar writes the servers' variables.
pub const SIDECARS_OUTPUT: &str = "cfg-vol";

/// The volumes that the user's containers mount, and that the spec does not define.
pub fn undefined(spec: &TenantSpec) -> BTreeSet<&str> {
    let side_cars = || spec.side_cars.iter();
    let containers = spec.init_containers.iter().chain(side_cars().flat_map(|it| &it.containers));
    let mounts = containers.flat_map(|it| it.volume_mounts.iter().flatten()).chain(&spec.additional_volume_mounts);
    let volumes = side_cars().flat_map(|it| &it.volumes).chain(&spec.additional_volumes).map(|it| it.name.as_str());
    let claims = side_cars().flat_map(|it| &it.volume_claim_templates).map(|it| it.name());
    let defined: BTreeSet<_> = volumes.chain(claims).collect();
    mounts.map(|mount| mount.name.as_str()).filter(|name| !defined.contains(name)).collect()
}

pub fn of_pod(server: &Server<'_>) -> Vec<Volume> {
    let spec = &server.tenant.spec;
    let scratch = Volume { name: SCRATCH.into(), empty_dir: Some(Default::default()), ..Default::default() };
    let mut volumes = vec![scratch, projected(CERTIFICATES, certificates(server))];
    volumes.extend(existing_claims(server));
    volumes.extend(spec.side_cars.iter().flat_map(|it| &it.volumes).chain(&spec.additional_volumes).cloned());

    // Containers that were written for MinIO's operator mount the volumes that its pods have.
    let configuration = spec.configuration.as_ref().and_then(NameRef::get);
    for name in undefined(spec) {
        if name == Names::of(server.tenant).tls_secret() {
            volumes.push(projected(name, certificates(server)));
        } else if let Some(secret) = configuration.filter(|_| ["configuration", SIDECARS_OUTPUT].contains(&name)) {
            volumes.push(projected(name, vec![secret_files(secret, Vec::new(), None)]));
        }
    }
    volumes
}

/// The drives of a lone server whose claims no template leads to.
fn existing_claims(server: &Server<'_>) -> Vec<Volume> {
    let (names, pool) = (Names::of(server.tenant), server.pool);
    if pool.claim_templates(names).is_some() {
        return Vec::new();
    }
    let volume = |((name, _), claim): (_, &String)| {
        let source = PersistentVolumeClaimVolumeSource { claim_name: claim.clone(), read_only: None };
        Volume { name, persistent_volume_claim: Some(source), ..Default::default() }
    };
    layout::drives(names, pool, "").into_iter().zip(&pool.existing_claims).map(volume).collect()
}

fn certificates(server: &Server<'_>) -> Vec<VolumeProjection> {
    let authority = |name: &str| vec![file(names::CA_KEY, &format!("CAs/{name}.crt"))];
    let cluster =
        ConfigMapProjection { name: CLUSTER_AUTHORITY.into(), items: Some(authority("cluster")), optional: None };
    let mut sources = vec![VolumeProjection { config_map: Some(cluster), ..Default::default() }];
    sources.extend(server.mounted.trust.iter().map(|name| secret_files(name, authority("tenant"), None)));
    let of_settings = || secret_files(&server.settings.environment, vec![file(AUTHORITIES, "CAs/settings.crt")], None);
    sources.extend(server.copied.contains_key(AUTHORITIES).then(of_settings));
    // Without its default pair a server would fall back to plain HTTP. The other files may go while a pod still runs.
    let files = server.mounted.files.iter().map(|path| file(&certificate_key(path), path));
    let (default, others): (Vec<_>, _) = files.partition(|it| [PUBLIC_CERTIFICATE, PRIVATE_KEY].contains(&&*it.path));
    let copy = Names::of(server.tenant).certificates_copy();
    let groups = [(default, false), (others, true)].into_iter().filter(|(files, _)| !files.is_empty());
    sources.extend(groups.map(|(files, optional)| secret_files(&copy, files, Some(optional))));
    sources
}

/// A mount of the user's takes the place of one that the server can do without.
pub fn server_mounts(server: &Server<'_>) -> Vec<VolumeMount> {
    let is_free = |path| server.tenant.spec.additional_volume_mounts.iter().all(|mount| mount.mount_path != path);
    let has_certificates =
        !server.mounted.files.is_empty() || server.mounted.trust.is_some() || server.copied.contains_key(AUTHORITIES);
    let scratch = is_free("/tmp").then(|| mount(SCRATCH, "/tmp"));
    let certificates = (has_certificates || is_free(CERTIFICATES_DIRECTORY))
        .then(|| VolumeMount { read_only: Some(true), ..mount(CERTIFICATES, CERTIFICATES_DIRECTORY) });
    let drives = layout::drives(Names::of(server.tenant), server.pool, &server.settings.mount_path);
    scratch.into_iter().chain(certificates).chain(drives.iter().map(|(name, path)| mount(name, path))).collect()
}

/// Kubernetes refuses two mounts at one path, so the container's own mount stays.
pub fn with_additional_mounts(spec: &TenantSpec, mut container: Container) -> Container {
    let mounts = container.volume_mounts.get_or_insert_default();
    for extra in &spec.additional_volume_mounts {
        if mounts.iter().all(|mount| mount.mount_path != extra.mount_path) {
            mounts.push(extra.clone());
        }
    }
    container
}

pub fn mount(volume: &str, path: &str) -> VolumeMount {
    VolumeMount { name: volume.into(), mount_path: path.into(), ..Default::default() }
}

pub fn file(key: &str, path: &str) -> KeyToPath {
    KeyToPath { key: key.into(), path: path.into(), ..Default::default() }
}

/// With no `files`, every key of the Secret becomes one.
pub fn secret_files(name: &str, files: Vec<KeyToPath>, optional: Option<bool>) -> VolumeProjection {
    let secret = SecretProjection { name: name.into(), items: Some(files).filter(|it| !it.is_empty()), optional };
    VolumeProjection { secret: Some(secret), ..Default::default() }
}

pub fn projected(name: &str, sources: Vec<VolumeProjection>) -> Volume {
    let projected = ProjectedVolumeSource { sources: Some(sources), ..Default::default() };
    Volume { name: name.into(), projected: Some(projected), ..Default::default() }
}
