//! The settings that decide which keys the servers encrypt with.

use std::path::{Path, PathBuf};

use k8s_openapi::api::core::v1::{KeyToPath, Volume};
use serde_json::json;
use tenantry_api::{StringMap, TenantSpec};

use crate::sources::Sources;

/// Among the [`settings`]: what the key file holds, if it comes from a Secret.
pub const KEY_FILE: &str = "key-file";
/// Among the [`settings`]: the volume that has the key file, if the operator cannot read that.
pub const KEY_VOLUME: &str = "key-volume";
const PATH: &str = "MINIO_KMS_SECRET_KEY_FILE";
/// What the official images set [`PATH`] to.
const DEFAULT_PATH: &str = "kms_master_key";

/// The KMS variables in `environment`, and the key file that they lead to. Empty if there is no KMS.
pub fn settings(spec: &TenantSpec, sources: &Sources, environment: &StringMap) -> StringMap {
    // Automatic encryption chooses which new objects are encrypted, and not with what.
    let counts = |name: &str| name.starts_with("MINIO_KMS_") && name != "MINIO_KMS_AUTO_ENCRYPTION";
    let variables = environment.iter().filter(|(name, value)| counts(name) && !value.is_empty());
    let mut settings: StringMap = variables.map(|(name, value)| (name.clone(), value.clone())).collect();
    let Some((volume, path)) = key_file(spec, environment) else { return settings };
    match secret_keys(volume, &path).into_iter().find_map(|(secret, key)| sources.secret(secret)?.text(key)) {
        Some(key) => settings.extend([(KEY_FILE.into(), key.trim().into())]),
        None if settings.contains_key(PATH) && volume.secret.is_none() => {
            settings.extend([(KEY_VOLUME.into(), json!([volume, path]).to_string())]);
        }
        None => {}
    }
    settings
}

/// The Secrets that may hold the key file.
pub fn key_file_secrets(spec: &TenantSpec, environment: &StringMap) -> Vec<String> {
    let Some((volume, path)) = key_file(spec, environment) else { return Vec::new() };
    secret_keys(volume, &path).into_iter().map(|(secret, _)| secret.into()).collect()
}

/// The volume that has the key file, and the file's path in it.
fn key_file<'a>(spec: &'a TenantSpec, environment: &StringMap) -> Option<(&'a Volume, PathBuf)> {
    // MinIO looks for a relative path where Docker mounts secrets.
    let path = Path::new("/run/secrets").join(environment.get(PATH).map_or(DEFAULT_PATH, String::as_str));
    let mounts = spec.additional_volume_mounts.iter();
    let (mount, below) = mounts
        .filter_map(|mount| Some((mount, path.strip_prefix(&mount.mount_path).ok()?)))
        .min_by_key(|(_, below)| below.components().count())?;
    let mut volumes = spec.additional_volumes.iter().chain(spec.side_cars.iter().flat_map(|it| &it.volumes));
    let inside = Path::new(mount.sub_path.as_deref().unwrap_or_default()).components().chain(below.components());
    Some((volumes.find(|volume| volume.name == mount.name)?, inside.collect()))
}

/// Each Secret, with its key, that `volume` would show at `path`.
fn secret_keys<'a>(volume: &'a Volume, path: &'a Path) -> Vec<(&'a str, &'a str)> {
    let plain = volume.secret.iter().filter_map(|it| Some((it.secret_name.as_deref()?, &it.items)));
    let projections = volume.projected.iter().flat_map(|it| it.sources.iter().flatten());
    let projected = projections.filter_map(|it| it.secret.as_ref()).map(|it| (it.name.as_str(), &it.items));
    let key = |items: &'a Option<Vec<KeyToPath>>| match items.as_deref() {
        None | Some([]) => path.to_str(),
        Some(items) => items.iter().find(|item| Path::new(&item.path) == path).map(|item| item.key.as_str()),
    };
    plain.chain(projected).filter_map(|(secret, items)| Some((secret, key(items)?))).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::json::merged;

    fn found(path: Option<&str>, mount: Value, volume: Value) -> StringMap {
        let named = |object| [merged([json!({"name": "v"}), object])];
        let spec = json!({"additionalVolumeMounts": named(mount), "additionalVolumes": named(volume)});
        let sources = Sources::of(&[("s", &[("k", "main:key\n"), (DEFAULT_PATH, "main:key")])]);
        let environment = path.into_iter().map(|path| (PATH.into(), path.into())).collect();
        settings(&serde_json::from_value(spec).unwrap(), &sources, &environment)
    }

    #[test]
    fn the_key_file_is_found_however_it_is_mounted() {
        let plain = json!({"secret": {"secretName": "s"}});
        let renamed =
            json!({"projected": {"sources": [{"secret": {"name": "s", "items": [{"key": "k", "path": "a/b"}]}}]}});
        for (path, mount, volume) in [
            (Some("/kms/k"), json!({"mountPath": "/kms/"}), &plain),
            (Some("/etc/key"), json!({"mountPath": "/etc/key", "subPath": "k"}), &plain),
            (Some("/kms/a/b"), json!({"mountPath": "/kms"}), &renamed),
            (Some("k"), json!({"mountPath": "/run/secrets"}), &plain),
            (None, json!({"mountPath": "/run/secrets"}), &plain),
        ] {
            assert_eq!(found(path, mount, volume.clone())[KEY_FILE], "main:key", "{path:?}");
        }
    }

    #[test]
    fn a_volume_that_cannot_be_read_counts_only_where_the_variable_names_it() {
        let (mount, volume) = (json!({"mountPath": "/run/secrets"}), json!({"csi": {"driver": "vault"}}));
        assert!(found(Some("k"), mount.clone(), volume.clone())[KEY_VOLUME].contains("vault"));
        assert_eq!(found(None, mount, volume), StringMap::new());
    }
}
