//! From the drives that the servers report to the claims that hold them, in the order that a Tenant would give them.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use kube::ResourceExt;
use serde_json::json;
use tenantry_api::{erasure::Geometry, host_of, names, quantity, requested_size};
use tenantry_minio::{Drive, Info, OLDEST_RELEASE};
use tenantry_tenant::preview::Finding;

use super::{
    draft::{Draft, compact},
    setup::Setup,
};
use crate::commands::adopt::{found::Found, object::Kind, remarks::Refusal, workload::writes_to};

const COPY: &str = "copy the objects to a new Tenant with mc mirror";

pub struct Drives {
    /// Server by server.
    pub claims: Vec<String>,
    /// The names of the pods' volumes that hold them.
    pub volumes: BTreeSet<String>,
    /// What follows a pod's name in its host name, if the servers have peers.
    pub peer_domain: Option<String>,
    servers: usize,
    sub_path: PathBuf,
}

struct Place {
    volume: String,
    claim: String,
    below: PathBuf,
}

pub fn check_servers(info: &Info) -> Result<(), Finding> {
    if info.backend.kind == "FS" {
        let message = format!("the drive has the old fs format, which no supported server reads; {COPY}");
        return Err(Refusal::FilesystemFormat.because(message));
    }
    if let Some(release) = info.oldest_release().filter(|release| *release < OLDEST_RELEASE) {
        let message = format!("a server is of {release}; upgrade it to a release of {OLDEST_RELEASE} or later first");
        return Err(Refusal::ServerTooOld.because(message));
    }
    let drives = || info.servers.iter().flat_map(|server| &server.drives);
    let is_whole =
        info.servers.iter().all(|it| it.state == "online") && drives().all(|it| it.state == "ok" && !it.healing);
    if info.mode != "online" || info.deployment_id.is_empty() || drives().next().is_none() || !is_whole {
        let message = "a server or a drive is offline or healing; wait until mc admin info shows all of them online";
        return Err(Refusal::NotSettled.because(message));
    }
    Ok(())
}

impl Drives {
    pub fn of(found: &Found, setup: &Setup, info: &Info) -> Result<Self, Finding> {
        let (workload, pods) = (&found.workload, found.servers());
        let differs = |problem: String| Refusal::LayoutDiffers.because(format!("{problem}; {COPY}"));
        let mut drives = Vec::from_iter(info.servers.iter().flat_map(|server| &server.drives));
        drives.sort_by_key(|drive| (drive.set_index, drive.disk_index));
        if drives.iter().any(|drive| drive.pool_index > 0) {
            return Err(differs("the servers form several pools, and only one can be adopted".into()));
        }
        if pods.len() != info.servers.len() || (workload.kind == Kind::Deployment && pods.len() > 1) {
            let (pods, servers) = (pods.len(), info.servers.len());
            return Err(differs(format!(
                "{workload} has {pods} pods, and they are not the {servers} servers of one pool"
            )));
        }

        // MinIO expands `host{0...n}/path{0...m}` with the host changing fastest.
        let mut places = Vec::new();
        for (drive, (server, pod)) in drives.iter().zip(pods.iter().enumerate().cycle()) {
            let host = host_of(&drive.endpoint).split('.').next().unwrap_or_default();
            if pods.len() > 1 && host != format!("{}-{server}", workload.name()) {
                let problem = format!("drive {} is not where a Tenant would list it", drive.endpoint);
                return Err(differs(format!("{problem}, which is one drive of each pod in turn, from pod 0")));
            }
            let place = Place::of(pod, &setup.container.name, drive)?;
            places.push((server, place));
        }

        let (servers, each) = (pods.len(), drives.len() / pods.len().max(1));
        let forced = setup.variables.get("MINIO_ERASURE_SET_DRIVE_COUNT").and_then(|count| count.trim().parse().ok());
        let size = Geometry::of(servers as i32, each as i32, forced).map(|it| it.set_size() as usize);
        let actual = drives.iter().filter(|it| Some(it.set_index) == drives.first().map(|it| it.set_index)).count();
        if size != Some(actual) || servers * each != drives.len() {
            return Err(differs(format!("a Tenant would not divide these drives into erasure sets of {actual}")));
        }
        places.sort_by_key(|(server, _)| *server);
        let places = Vec::from_iter(places.into_iter().map(|(_, place)| place));
        let sub_path = places.first().map(|it| it.below.clone()).unwrap_or_default();
        let claims = Vec::from_iter(places.iter().map(|it| it.claim.clone()));
        if BTreeSet::from_iter(&claims).len() < claims.len() || places.iter().any(|it| it.below != sub_path) {
            return Err(differs("the drives are not each the same directory of a claim of their own".into()));
        }
        let first_host = drives.first().map(|drive| host_of(&drive.endpoint)).filter(|_| servers > 1);
        let peer_domain = first_host.and_then(|host| host.split_once('.')).map(|(_, domain)| domain.into());
        Ok(Self { claims, volumes: places.into_iter().map(|it| it.volume).collect(), peer_domain, servers, sub_path })
    }

    pub fn carry(&self, found: &Found, draft: &mut Draft<'_>) {
        let held = self.claims.iter().filter_map(|name| {
            let claim = draft.remarks.or_refuse(usable(found, name, draft.names.tenant))?;
            claim.spec.as_ref()
        });
        let specs = Vec::from_iter(held);
        let bytes = |spec: &&&_| requested_size(spec).and_then(quantity::bytes);
        let smallest = specs.iter().min_by_key(bytes);
        if smallest.as_ref().map(bytes) != specs.iter().max_by_key(bytes).as_ref().map(bytes) {
            draft.remarks.note("the claims differ in size, and the Tenant asks for the smallest, so that none grows");
        }
        if let Some(spec) = smallest {
            let spec = json!({
                "accessModes": spec.access_modes,
                "storageClassName": spec.storage_class_name,
                "resources": {"requests": {"storage": requested_size(spec)}},
            });
            draft.set_on_pool("volumeClaimTemplate", json!({"spec": compact(spec)}));
        }
        for pod in found.pods.iter().filter(|pod| !found.workload.runs(pod) && writes_to(pod, &self.claims)) {
            let message = format!("pod {} can write to a drive's claim too; stop it first", pod.name_any());
            draft.remarks.refuse(Refusal::ClaimUnsafe, message);
        }
        let templates = found.workload.spec.volume_claim_templates.iter().map(ResourceExt::name_any);
        for name in templates.filter(|name| !self.volumes.contains(name)) {
            let message = format!("the claim template {name} holds no drive, and a pool has no other; remove it first");
            draft.remarks.refuse(Refusal::SettingUnsupported, message);
        }

        draft.set_on_pool("servers", self.servers);
        draft.set_on_pool("volumesPerServer", self.claims.len() / self.servers.max(1));
        draft.set_on_pool("existingClaims", &self.claims);
        draft.set_on_pool("statefulSetName", (found.workload.kind == Kind::StatefulSet).then(|| found.workload.name()));
        draft.set("subPath", self.sub_path.to_string_lossy());
    }
}

impl Place {
    fn of(pod: &Pod, container: &str, drive: &Drive) -> Result<Self, Finding> {
        let path = match drive.endpoint.split_once("://") {
            Some((_, rest)) => Path::new("/").join(rest.split_once('/').map_or("", |(_, path)| path)),
            None => drive.endpoint.clone().into(),
        };
        let spec = pod.spec.clone().unwrap_or_default();
        let mounts =
            spec.containers.iter().filter(|it| it.name == container).flat_map(|it| &it.volume_mounts).flatten();
        let holding = mounts.filter_map(|mount| Some((mount, path.strip_prefix(&mount.mount_path).ok()?)));
        let refusal = |place: &str, remedy: &str| {
            Refusal::NotOnClaims.because(format!(
                "drive {} of pod {} is {place}; {remedy}",
                path.display(),
                pod.name_any()
            ))
        };
        let Some((mount, below)) = holding.min_by_key(|(_, below)| below.components().count()) else {
            return Err(refusal("in the container's own files, which a restart loses", COPY));
        };
        let volume = spec.volumes.iter().flatten().find(|it| it.name == mount.name).cloned().unwrap_or_default();
        match volume.persistent_volume_claim {
            _ if mount.sub_path_expr.is_some() => Err(refusal("mounted with subPathExpr", COPY)),
            Some(source) => {
                let below =
                    Path::new(mount.sub_path.as_deref().unwrap_or_default()).components().chain(below.components());
                Ok(Self { volume: volume.name, claim: source.claim_name, below: below.collect() })
            }
            None if volume.empty_dir.is_some() || volume.ephemeral.is_some() => {
                Err(refusal("an emptyDir or ephemeral volume, which a restart loses", COPY))
            }
            None => Err(refusal("on no claim", "make a PersistentVolume of it, and mount that through a claim first")),
        }
    }
}

fn usable<'a>(found: &'a Found, name: &str, tenant: &str) -> Result<&'a PersistentVolumeClaim, Finding> {
    let refusal = |problem: &str| Refusal::ClaimUnsafe.because(format!("claim {name} {problem}"));
    let claim = found.claims.iter().find(|it| it.name_any() == name);
    let claim = claim.filter(|it| it.metadata.deletion_timestamp.is_none()).ok_or_else(|| {
        refusal(
            "is being deleted, and goes when its pod stops; retain its PersistentVolume, and bind a new claim to it",
        )
    })?;
    let is_the_workloads = |uid: &String| {
        found.workload.metadata.uid.as_ref() == Some(uid)
            || found.servers().iter().any(|it| it.uid().as_ref() == Some(uid))
    };
    if let Some(owner) = claim.owner_references().iter().find(|owner| !is_the_workloads(&owner.uid)) {
        return Err(refusal(&format!("goes with {} {}; remove that owner reference", owner.kind, owner.name)));
    }
    match claim.labels().get(names::TENANT).filter(|other| *other != tenant) {
        Some(other) => {
            Err(refusal(&format!("belongs to Tenant {other}; if that is gone, remove label {}", names::TENANT)))
        }
        None => Ok(claim),
    }
}
