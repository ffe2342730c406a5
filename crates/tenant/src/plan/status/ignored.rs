//! Settings that the user wrote and that the servers do not get. Status names each of them.

use k8s_openapi::api::core::v1::VolumeMount;
use serde_json::{Value, json};
use tenantry_api::{NameRef, TenantSpec, names};

use crate::{
    environment,
    json::{is_empty, trimmed},
    layout,
    plan::{
        stage::{Inputs, Output},
        workload::Workload,
    },
    problem::{Reason, some_of},
    render::volumes,
};

const SHOWN: usize = 5;

pub fn report_ignored(inputs: &Inputs<'_>, workload: &Workload, out: &mut Output) {
    let spec = inputs.spec;
    let mut ignored = Vec::new();
    for set in workload.serving().filter(|_| !workload.settings.keeps_sidecar()) {
        ignored.extend(displaced_mounts(spec, &set.set.object));
        let labels = spec.pools_metadata.iter().flat_map(|it| &it.labels).chain(&set.pool.labels);
        let actual = set.set.object.pointer("/spec/template/metadata/labels");
        for (key, value) in labels {
            let is_ours = [names::TENANT, names::POOL, names::CONSOLE, names::MANAGED_BY].contains(&key.as_str());
            if is_ours && actual.and_then(|it| it.get(key)).is_some_and(|it| it != value) {
                ignored.push(format!("the operator sets the pods' label {key} itself, so remove it"));
            }
        }
    }
    if volumes::undefined(spec).contains(volumes::SIDECARS_OUTPUT) {
        ignored.push(format!(
            "volume {} holds only spec.configuration's Secret, and the servers do not read it, so mount \
                 configuration instead",
            volumes::SIDECARS_OUTPUT
        ));
    }
    if spec.side_cars.as_ref().is_some_and(|it| !is_empty(&trimmed(json!(it.resources)))) {
        ignored.push("sideCars.resources sizes a sidecar that these pods do not have, so remove it".into());
    }
    if let Some(config) = spec.cert_config.as_ref().filter(|_| spec.issuer().is_some()) {
        let peers = layout::peer_domain(inputs.names, &workload.settings);
        let is_covered = |name: &&String| name.rsplit_once("}.").is_some_and(|(_, domain)| domain == peers);
        ignored.extend(config.ranges().filter(|name| !is_covered(name)).map(|name| {
            format!("no certificate can hold the range {name} of certConfig.dnsNames, so list each name, or remove it")
        }));
    }
    let lines = environment::skipped_lines(&inputs.tenant, &inputs.seen.sources);
    if let Some(secret) = spec.configuration.as_ref().and_then(NameRef::get).filter(|_| !lines.is_empty()) {
        let lines = some_of(&Vec::from_iter(lines.iter().map(|number| format!("line {number}"))));
        ignored
            .push(format!("config.env in Secret {secret} sets nothing in {lines}, so write NAME=value or a comment"));
    }
    ignored.sort();
    ignored.dedup();
    let more = ignored.len().checked_sub(SHOWN).filter(|more| *more > 0).map(|more| format!("and {more} more"));
    ignored.truncate(SHOWN);
    ignored.extend(more);
    if !ignored.is_empty() {
        out.report(Reason::SettingIgnored.because(ignored.join("; ")));
    }
}

/// The additional mounts whose paths a container of the StatefulSet has taken already.
fn displaced_mounts(spec: &TenantSpec, set: &Value) -> Vec<String> {
    let list = |field| set.pointer(&format!("/spec/template/spec/{field}"))?.as_array();
    let displaced = |container: &Value, mount: &VolumeMount| {
        let (name, VolumeMount { name: volume, mount_path: path, .. }) = (container.get("name")?.as_str()?, mount);
        let mut mounted = container.get("volumeMounts")?.as_array()?.iter();
        let holder = mounted.find(|it| it.get("mountPath").is_some_and(|it| it == path))?.get("name")?.as_str()?;
        (holder != volume).then(|| {
            format!("volume {volume} is not mounted in container {name}, which has {holder} at {path}, so choose another mountPath")
        })
    };
    let containers = ["containers", "initContainers"].into_iter().filter_map(list).flatten();
    containers.flat_map(|it| spec.additional_volume_mounts.iter().filter_map(|mount| displaced(it, mount))).collect()
}
