//! A server pod's volumes, and where its containers mount them.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::VolumeMount;
use serde_json::{Value, json};
use tenantry_api::{
    NameRef, TenantSpec,
    names::{self, Names},
};

use super::{
    layout, merged,
    pod::{CERTIFICATES_DIRECTORY, Server, certificate_key},
    trimmed,
};
use crate::observe::CLUSTER_AUTHORITY;

const SCRATCH: &str = "tenantry-tmp";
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

/// The user's `mounts` whose paths the container has taken already, each with what is mounted there.
pub fn displaced<'a>(container: &Value, mounts: &'a [VolumeMount]) -> Vec<(&'a VolumeMount, String)> {
    let mounted = container.get("volumeMounts").and_then(Value::as_array).map(Vec::as_slice).unwrap_or_default();
    let holder = |mount: &'a VolumeMount| {
        let holder = mounted.iter().find(|it| is_at(it, &mount.mount_path))?.get("name")?.as_str()?;
        (holder != mount.name).then(|| (mount, holder.to_owned()))
    };
    mounts.iter().filter_map(holder).collect()
}

fn is_at(mount: &Value, path: &str) -> bool {
    mount.get("mountPath").is_some_and(|it| it == path)
}

impl Server<'_> {
    pub(super) fn volumes(&self) -> Vec<Value> {
        let spec = &self.tenant.spec;
        let projected = |name: &str, sources: Vec<Value>| json!({"name": name, "projected": {"sources": sources}});
        let mut volumes = vec![json!({"name": SCRATCH, "emptyDir": {}}), projected(CERTIFICATES, self.certificates())];
        let own = spec.side_cars.iter().flat_map(|it| &it.volumes).chain(&spec.additional_volumes);
        volumes.extend(own.map(|it| json!(it)));

        // Containers that were written for MinIO's operator mount the volumes that its pods have.
        let configuration = spec.configuration.as_ref().and_then(NameRef::get);
        for name in undefined(spec) {
            if name == Names::of(self.tenant).tls_secret() {
                volumes.push(projected(name, self.certificates()));
            } else if let Some(secret) = configuration.filter(|_| ["configuration", SIDECARS_OUTPUT].contains(&name)) {
                volumes.push(projected(name, vec![json!({"secret": {"name": secret}})]));
            }
        }
        volumes
    }

    fn certificates(&self) -> Vec<Value> {
        let authority = |path: &str| json!([{"key": names::CA_KEY, "path": format!("CAs/{path}.crt")}]);
        let mut sources = vec![json!({"configMap": {"name": CLUSTER_AUTHORITY, "items": authority("cluster")}})];
        sources.extend(
            self.mounted.trust.iter().map(|name| json!({"secret": {"name": name, "items": authority("tenant")}})),
        );
        // Without its first pair a server would fall back to plain HTTP. The others may go while a pod still runs.
        let (first, others): (Vec<_>, Vec<_>) =
            self.mounted.files.iter().partition(|path| ["public.crt", "private.key"].contains(&path.as_str()));
        for (paths, optional) in [(first, false), (others, true)] {
            let items: Vec<_> = paths.iter().map(|path| json!({"key": certificate_key(path), "path": path})).collect();
            if !items.is_empty() {
                let name = Names::of(self.tenant).certificates_copy();
                sources.push(json!({"secret": {"name": name, "items": items, "optional": optional}}));
            }
        }
        sources
    }

    /// A mount of the user's takes the place of one that the server can do without.
    pub(super) fn server_mounts(&self) -> Vec<Value> {
        let is_free = |path| self.tenant.spec.additional_volume_mounts.iter().all(|mount| mount.mount_path != path);
        let has_certificates = !self.mounted.files.is_empty() || self.mounted.trust.is_some();
        let scratch = is_free("/tmp").then(|| json!({"name": SCRATCH, "mountPath": "/tmp"}));
        let certificates = (has_certificates || is_free(CERTIFICATES_DIRECTORY))
            .then(|| json!({"name": CERTIFICATES, "mountPath": CERTIFICATES_DIRECTORY, "readOnly": true}));
        let drives = layout::drives(self.pool, &self.settings.mount_path);
        let drives = drives.iter().map(|(name, path)| json!({"name": name, "mountPath": path}));
        scratch.into_iter().chain(certificates).chain(drives).collect()
    }

    /// Kubernetes refuses two mounts at one path, so the container's own stays.
    pub(super) fn with_additional_mounts(&self, container: Value) -> Value {
        let mut mounts = container.get("volumeMounts").and_then(Value::as_array).cloned().unwrap_or_default();
        for extra in &self.tenant.spec.additional_volume_mounts {
            if !mounts.iter().any(|mount| is_at(mount, &extra.mount_path)) {
                mounts.push(json!(extra));
            }
        }
        trimmed(merged([container, json!({"volumeMounts": mounts})]))
    }
}
