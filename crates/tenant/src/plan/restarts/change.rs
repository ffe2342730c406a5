//! The settings that the spec asks for, and how they differ from those in force.

use std::collections::BTreeSet;

use tenantry_api::{Pool, StringMap, erasure::Geometry, non_empty};

use super::{kms, root};
use crate::{
    environment::{DNS_CACHE_TTL, means_the_same, was_misread},
    layout::{self, geometry},
    plan::{
        environment::{copy_name, overlay},
        stage::{Inputs, Output},
        storage::{self, PARITY},
        tls::Certificates,
        workload::Workload,
    },
    problem::{Problem, Reason, some_of},
    record::{Inherited, Record, Settings},
    render::manifest::map,
};

/// What every tenant gets unless the user sets otherwise.
const GENERATED: [(&str, &str); 2] = [
    // A binary that replaced itself would differ from that of the next pod to start.
    ("MINIO_UPDATE", "off"),
    // A replaced pod has a new address, and by default its peers dial the old one for 30 seconds.
    (DNS_CACHE_TTL, "5s"),
];

/// Settings that differ from those in force.
pub struct Change {
    pub settings: Settings,
    /// The specs of `settings.pools`.
    pub pools: Vec<Pool>,
    pub environment: StringMap,
    /// What differs, for people. It names variables, and never their values.
    pub summary: Vec<String>,
}

/// The settings that the spec asks for, if they differ from those in force. It fails if they cannot work. `ready` are
/// the new pools that may join.
pub fn find_change(
    inputs: &Inputs<'_>,
    record: &Record,
    running: Option<&Workload>,
    variables: &StringMap,
    ready: &[Pool],
    certificates: &Certificates,
    out: &mut Output,
) -> Result<Option<Change>, Problem> {
    let old = running.map(|running| &running.settings);
    let mut pools: Vec<&Pool> = match old.filter(|_| record.formatted) {
        Some(old) => {
            record.pools_of(old).into_iter().filter(|pool| !storage::may_leave(inputs, record, pool)).collect()
        }
        None => inputs.spec.pools.iter().filter_map(|pool| record.pools.get(&pool.name)).map(Box::as_ref).collect(),
    };
    pools.extend(ready);
    let settings = wanted_settings(inputs, record, old, &pools, variables, out);
    let environment = overlay(&settings.generated, variables);
    let mut summary = Vec::new();
    if let Some(running) = running {
        summary = differences(running, &settings, variables);
        summary.extend(kms::key_file_changes(inputs, record, running).then(|| "the KMS's key file".into()));
        if summary.is_empty() {
            return Ok(None);
        }
    }
    root::refuse_taken_name(inputs, record, variables)?;
    storage::check_parity(inputs, record, &pools, &environment)?;
    if settings.tls
        && let Err(problem) = certificates.default_pair(inputs, &settings, &pools)
    {
        // A certificate that is missing or still on its way is reported already.
        return if certificates.problems.is_empty() { Err(problem) } else { Ok(None) };
    }
    let settings = Settings { environment: copy_name(inputs, record, &environment), ..settings };
    Ok(Some(Change { settings, pools: pools.into_iter().cloned().collect(), environment, summary }))
}

fn wanted_settings(
    inputs: &Inputs<'_>,
    record: &Record,
    old: Option<&Settings>,
    pools: &[&Pool],
    variables: &StringMap,
    out: &mut Output,
) -> Settings {
    let spec = inputs.spec;
    let image = non_empty(&spec.image).or(old.map(|old| old.image.as_str())).unwrap_or(&inputs.options.default_image);
    let mut settings = Settings {
        epoch: old.map_or(0, |old| old.epoch.saturating_add(1)),
        image: image.into(),
        tls: spec.tls(),
        mount_path: spec.mount_path().trim_end_matches('/').into(),
        sub_path: layout::sub_path(spec),
        pools: pools.iter().map(|pool| pool.name.clone()).collect(),
        inherited: old.and_then(|old| Some(Inherited { keeps_sidecar: false, ..old.inherited.clone()? })),
        ..inputs.wanted_domains()
    };
    let old = old.filter(|_| record.formatted);
    let is_as_written = |pool: &&String| old.is_none_or(|old| !old.completes_ids(pool));
    settings.ids_as_written = settings.pools.iter().filter(is_as_written).cloned().collect();
    if let Some(old) = old.filter(|old| old.mount_path.trim_end_matches('/') == settings.mount_path) {
        settings.mount_path.clone_from(&old.mount_path);
    }
    if let Some(old) = old.filter(|old| (&old.mount_path, &old.sub_path) != (&settings.mount_path, &settings.sub_path))
    {
        (settings.mount_path, settings.sub_path) = (old.mount_path.clone(), old.sub_path.clone());
        out.report(Reason::PoolChanged.because(format!(
            "the data is under mountPath {:?} and subPath {:?}, which stay in force; \
                 with volumeDeletionPolicy Retain, delete the Tenant and apply it with those values",
            old.mount_path,
            old.sub_path.as_deref().unwrap_or_default()
        )));
    }
    if let Some(old) = old.filter(|old| old.headless_service != settings.headless_service) {
        settings.headless_service.clone_from(&old.headless_service);
        out.report(Reason::PoolChanged.because(format!(
            "the servers find each other through Service {}, which stays in force; \
             with volumeDeletionPolicy Retain, delete the Tenant and apply it with that headlessServiceName",
            layout::headless_service(inputs.names, old)
        )));
    }

    let arguments = layout::arguments(inputs.names, &settings, pools);
    settings.generated = map(GENERATED);
    settings.generated.insert("MINIO_ARGS".into(), arguments.join(" "));
    // The default parity follows the first pool, so it is pinned when that pool leaves.
    let default = pools.first().and_then(|first| geometry(first, variables)).map(Geometry::default_parity);
    let first_leaves = old.is_some_and(|old| old.pools.first() != settings.pools.first());
    let pinned = record.parity.filter(|&parity| first_leaves && Some(parity) != default).map(|it| format!("EC:{it}"));
    let pinned = pinned.or_else(|| old?.generated.get(PARITY).cloned());
    settings.generated.extend(pinned.map(|value| (PARITY.into(), value)));
    settings
}

/// Correcting a value that release 0.1.0 misread takes an approval, since upgrading the operator restarts no server.
pub fn misread_warning(running: &Workload, change: &Change) -> Option<String> {
    let is_corrected =
        |(name, old): &(&String, &String)| change.environment.get(*name).is_some_and(|new| was_misread(old, new));
    let names: Vec<_> =
        running.environment.iter().flatten().filter(is_corrected).map(|(name, _)| name.clone()).collect();
    (!names.is_empty()).then(|| {
        format!(
            "the servers have white space or a byte order mark at the start of {}, which they would lose",
            some_of(&names)
        )
    })
}

/// The variables that the operator adds are compared as they were recorded, so only the user's choices count.
fn differences(running: &Workload, new: &Settings, variables: &StringMap) -> Vec<String> {
    let old = &running.settings;
    let missing_from = |pools: &'_ [String], others: &'_ [String], verb: &str| -> Vec<String> {
        pools.iter().filter(|pool| !others.contains(pool)).map(|pool| format!("pool {pool} {verb}")).collect()
    };
    let mut summary =
        [missing_from(&new.pools, &old.pools, "joins"), missing_from(&old.pools, &new.pools, "leaves")].concat();
    summary.extend((old.tls != new.tls).then(|| format!("TLS {}", if new.tls { "on" } else { "off" })));
    let addresses = |it: &'_ Settings| (it.generated.get("MINIO_ARGS").cloned(), it.cluster_domain.clone());
    summary.extend((summary.is_empty() && addresses(old) != addresses(new)).then(|| "the servers' addresses".into()));
    summary.extend((old.image != new.image).then(|| format!("image {}", new.image)));
    match &running.environment {
        None => summary.push("the environment".into()),
        Some(in_force) => {
            let wanted = overlay(&old.generated, variables);
            let names: BTreeSet<_> = in_force.keys().chain(wanted.keys()).collect();
            let differs = |name: &&String| !means_the_same(name, in_force.get(*name), wanted.get(*name));
            summary.extend(names.into_iter().filter(differs).cloned());
        }
    }
    let is_held_back = running.serving().any(|it| it.is_held_back);
    summary.extend(is_held_back.then(|| "pod settings, which end the sidecar that bucketDNS uses".into()));
    summary
}
