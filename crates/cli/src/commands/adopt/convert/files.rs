//! The files that a container gets from Secrets and ConfigMaps.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use k8s_openapi::api::core::v1::{Container, KeyToPath, Volume};

use crate::commands::adopt::{
    found::Found,
    object::{Kind, Object},
};

#[derive(Clone)]
pub struct File {
    pub source: Object,
    pub key: String,
    pub content: Vec<u8>,
}

pub type Files = BTreeMap<PathBuf, File>;

pub fn of(found: &Found, container: &Container) -> Files {
    let volumes = found.workload.pod().volumes.unwrap_or_default();
    let mut mounts = container.volume_mounts.clone().unwrap_or_default();
    mounts.sort_by_key(|mount| Path::new(&mount.mount_path).components().count());
    let mut files = Files::new();
    for mount in mounts {
        let point = Path::new(&mount.mount_path);
        files.retain(|path, _| !path.starts_with(point));
        for (source, items) in volumes.iter().filter(|it| it.name == mount.name).flat_map(sources) {
            for (key, content) in found.sources.get(&source).into_iter().flatten() {
                let listed = items.iter().filter(|item| item.key == *key).map(|item| &item.path);
                for path in listed.chain(items.is_empty().then_some(key)) {
                    let below = Path::new(path).strip_prefix(mount.sub_path.as_deref().unwrap_or_default());
                    let file = File { source: source.clone(), key: key.clone(), content: content.clone() };
                    files
                        .extend(below.ok().map(|below| (point.components().chain(below.components()).collect(), file)));
                }
            }
        }
    }
    files
}

fn sources(volume: &Volume) -> Vec<(Object, Vec<KeyToPath>)> {
    let entry = |kind: Kind, name: &str, items: &Option<_>| (kind.named(name), items.clone().unwrap_or_default());
    let projected = || volume.projected.iter().flat_map(|it| it.sources.iter().flatten());
    let secret = volume.secret.iter().map(|it| entry(Kind::Secret, it.secret_name.as_deref().unwrap_or(""), &it.items));
    secret
        .chain(volume.config_map.iter().map(|it| entry(Kind::ConfigMap, &it.name, &it.items)))
        .chain(projected().flat_map(|it| &it.secret).map(|it| entry(Kind::Secret, &it.name, &it.items)))
        .chain(projected().flat_map(|it| &it.config_map).map(|it| entry(Kind::ConfigMap, &it.name, &it.items)))
        .collect()
}
