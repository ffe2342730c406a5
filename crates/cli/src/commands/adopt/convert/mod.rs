//! From a workload and what its servers report to a Tenant. No I/O.

mod certificates;
mod command;
mod draft;
mod drives;
mod environment;
mod files;
pub mod image;
mod neighbours;
mod pod;
mod services;
mod setup;
#[cfg(test)]
mod tests;
mod variables;

use std::collections::{BTreeMap, BTreeSet};

use draft::Draft;
use drives::Drives;
pub use neighbours::{check_controllers, synced_by};
use serde::Deserialize;
use serde_json::{Map, Value, json};
pub use services::Services;
pub use setup::Setup;
use tenantry_api::{StringMap, Tenant, names::Names, validate::validate};
use tenantry_minio::Info;

use super::{
    found::{Found, named_by},
    object::{Kind, Object},
    remarks::{Refusal, Remarks},
};

const POOL: &str = "pool-0";

/// What the workload does not decide.
pub struct Choices<'a> {
    pub tenant: &'a str,
    pub image: Option<&'a str>,
    pub cluster_domain: &'a str,
}

pub struct Proposal {
    /// The Tenant, with no credential in it.
    pub manifest: Value,
    pub tenant: Tenant,
    /// The Secrets to make for it.
    pub secrets: BTreeMap<String, StringMap>,
    pub claims: Vec<String>,
    pub services: Services,
    /// What the Tenant or the way back needs, and no uninstall or prune may delete.
    pub kept: BTreeSet<Object>,
    pub deployment_id: String,
    /// When the newest of the servers was released.
    pub release: Option<String>,
}

/// `None` if `remarks` has a refusal.
pub fn propose(
    found: &Found,
    setup: &Setup,
    info: &Info,
    choices: &Choices<'_>,
    remarks: &mut Remarks,
) -> Option<Proposal> {
    remarks.or_refuse(drives::check_servers(info))?;
    let drives = remarks.or_refuse(Drives::of(found, setup, info))?;
    let release = info.servers.iter().filter_map(|server| image::release(&server.version)).max();
    let names = Names { tenant: choices.tenant, namespace: found.workload.namespace() };
    let mut draft = Draft { names, spec: Map::new(), pool: Map::new(), secrets: BTreeMap::new(), remarks };

    draft.set_on_pool("name", POOL);
    drives.carry(found, &mut draft);
    image::carry(setup, choices.image, release.as_deref(), &mut draft);
    environment::compare(setup, info, draft.remarks);
    environment::carry(setup, &mut draft);
    setup.certificates.carry(found, &mut draft);
    pod::carry(found, setup, &drives, &mut draft);
    let services = services::carry(found, setup, &drives, choices.cluster_domain, &mut draft);
    let mut kept = neighbours::carry(found, setup, &services, &mut draft);
    kept.extend(named_by(&found.workload.pod()));
    kept.extend(drives.claims.iter().map(|name| Kind::PersistentVolumeClaim.named(name)));

    let Draft { mut spec, pool, secrets, .. } = draft;
    spec.insert("pools".into(), json!([pool]));
    let metadata = json!({"name": names.tenant, "namespace": names.namespace});
    let manifest = json!({"apiVersion": "minio.min.io/v2", "kind": "Tenant", "metadata": metadata, "spec": spec});
    let tenant = remarks.refusals.is_empty().then(|| checked(&manifest, remarks))??;
    let (claims, deployment_id) = (drives.claims, info.deployment_id.clone());
    Some(Proposal { manifest, tenant, secrets, claims, services, kept, deployment_id, release })
}

fn checked(manifest: &Value, remarks: &mut Remarks) -> Option<Tenant> {
    let tenant = Tenant::deserialize(manifest).map_err(|_| "a setting does not fit the Tenant's schema".to_owned());
    let valid = tenant.and_then(|tenant| validate(&tenant).map(drop).map_err(|it| it.to_string()).map(|()| tenant));
    let hint = |problem: &str| if problem.starts_with("metadata.name") { ", with --name" } else { "" };
    remarks.or_refuse(valid.map_err(|it| Refusal::InvalidTenant.because(format!("{it}{}", hint(&it)))))
}

/// Where a Tenant that exists would not take the place of the workload as the proposed one does.
pub fn differences(proposed: &Tenant, existing: &Tenant) -> Vec<&'static str> {
    let facts = |tenant: &Tenant| {
        let (spec, pools) = (&tenant.spec, tenant.spec.pools.iter());
        let console = spec.services.as_ref().and_then(|it| it.console.enabled);
        [
            (
                "pools",
                json!(Vec::from_iter(pools.map(|it| json!([it.servers, it.existing_claims, it.stateful_set_name])))),
            ),
            ("subPath", json!(spec.sub_path)),
            ("image", json!(spec.image)),
            ("TLS", json!(spec.tls())),
            ("serviceName", json!(spec.service_name())),
            ("headlessServiceName", json!(tenant.headless_service())),
            ("services.console.enabled", json!(console != Some(false))),
            ("volumeDeletionPolicy", json!(spec.deletes_volumes())),
        ]
    };
    facts(proposed)
        .into_iter()
        .zip(facts(existing))
        .filter(|(new, old)| new != old)
        .map(|((field, _), _)| field)
        .collect()
}
