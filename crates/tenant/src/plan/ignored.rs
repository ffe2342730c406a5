//! What the user wrote and the servers do not get. None of it may go unreported.

use serde_json::Value;
use tenantry_api::{NameRef, names};

use super::{Planner, workload::Workload};
use crate::{
    environment,
    problem::{Reason, some_of},
    render::{is_empty, layout, trimmed, volumes},
};

const SHOWN: usize = 5;

impl Planner<'_> {
    pub(super) fn report_ignored(&mut self, workload: &Workload) {
        let spec = &self.tenant.spec;
        let mut ignored = Vec::new();
        for member in workload.serving().filter(|_| !workload.settings.keeps_sidecar()) {
            let list = |field| member.set.pointer(&format!("/spec/template/spec/{field}")).and_then(Value::as_array);
            for container in ["containers", "initContainers"].into_iter().filter_map(list).flatten() {
                let name = container.get("name").and_then(Value::as_str).unwrap_or_default();
                let displaced = volumes::displaced(container, &spec.additional_volume_mounts);
                ignored.extend(displaced.into_iter().map(|(mount, holder)| {
                    format!(
                        "volume {} is not mounted in container {name}, which has {holder} at {}, so choose another mountPath",
                        mount.name, mount.mount_path
                    )
                }));
            }
            let labels = spec.pools_metadata.iter().flat_map(|it| &it.labels).chain(&member.pool.labels);
            let actual = member.set.pointer("/spec/template/metadata/labels");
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
        if spec.side_cars.as_ref().is_some_and(|it| !is_empty(&trimmed(serde_json::json!(it.resources)))) {
            ignored.push("sideCars.resources sizes a sidecar that these pods do not have, so remove it".into());
        }
        if let Some(config) = spec.cert_config.as_ref().filter(|_| spec.issuer().is_some()) {
            let peers = layout::peer_domain(self.names, &workload.settings);
            let is_covered = |name: &&String| name.rsplit_once("}.").is_some_and(|(_, domain)| domain == peers);
            ignored.extend(config.ranges().filter(|name| !is_covered(name)).map(|name| {
                format!(
                    "no certificate can hold the range {name} of certConfig.dnsNames, so list each name, or remove it"
                )
            }));
        }
        let lines = environment::skipped_lines(&self.tenant, &self.seen.sources);
        if let Some(secret) = spec.configuration.as_ref().and_then(NameRef::get).filter(|_| !lines.is_empty()) {
            let lines = some_of(&Vec::from_iter(lines.iter().map(|number| format!("line {number}"))));
            ignored.push(format!(
                "config.env in Secret {secret} sets nothing in {lines}, so write NAME=value or a comment"
            ));
        }
        ignored.sort();
        ignored.dedup();
        let more = ignored.len().checked_sub(SHOWN).filter(|more| *more > 0).map(|more| format!("and {more} more"));
        ignored.truncate(SHOWN);
        ignored.extend(more);
        if !ignored.is_empty() {
            self.report(Reason::SettingIgnored.because(ignored.join("; ")));
        }
    }
}
