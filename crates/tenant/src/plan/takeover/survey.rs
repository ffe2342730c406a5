//! What can be told of a takeover before it begins.

use tenantry_api::{Tenant, names};
use tenantry_minio::Credentials;
use tenantry_runtime::Trust;

use super::found::{record_settings, settings_as_found, trust_as_found};
use crate::{
    kinds::Kind,
    observed::Observed,
    options::Options,
    plan::{
        environment, restarts,
        stage::{Inputs, Output},
        status, storage, tls,
        workload::Workload,
    },
    problem::{Finding, Problem, Reason},
};

/// What a takeover would find.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    /// The reason and message with which it would stop.
    pub obstacle: Option<(&'static str, String)>,
    /// Whether running servers confirmed the settings. If none runs, they all start anew.
    pub verified: bool,
    /// Whether the pods keep their sidecar until all restart together.
    pub keeps_sidecar: bool,
    /// What the spec asks for and the servers do not run, which would wait for an approved restart.
    pub pending: Vec<String>,
    /// What would keep the Tenant from being Ready once it is taken over.
    pub stalls: Vec<Finding>,
    /// What else status would report, and images that may no longer pull.
    pub problems: Vec<String>,
}

pub fn findings(tenant: &Tenant, options: &Options, seen: &Observed) -> Findings {
    let found = Inputs::new(tenant, options, seen).and_then(|inputs| examine(&inputs));
    found.unwrap_or_else(|it| Findings { obstacle: Some((it.reason.name(), it.message)), ..Findings::default() })
}

fn examine(inputs: &Inputs<'_>) -> Result<Findings, Problem> {
    storage::refuse_taken_names(inputs)?;
    let (mut record, mut out) = (storage::recall(inputs, "survey"), Output::default());
    let Some(copy) = record_settings(inputs, &mut record, &mut out)? else { return Ok(Findings::default()) };
    let certificates = tls::gather(inputs, &record, &mut out);
    let environment = environment::resolve_from(inputs, &record, Some(copy), &mut out);
    let settings = record.settings.clone().unwrap_or_default();
    let running = Workload::running(inputs, &record, settings, &environment, &[], &certificates);
    let find =
        |variables| restarts::find_change(inputs, &record, Some(&running), variables, &[], &certificates, &mut out);
    let change = environment.variables.as_ref().map_or(Ok(None), find);
    let pending = out.or_report(change).flatten().map(|change| change.summary).unwrap_or_default();
    status::report_ignored(inputs, &running, &mut out);

    let problems = out.into_requests().problems.into_iter().chain(certificates.problems);
    let (stalls, notes): (Vec<_>, Vec<_>) =
        problems.filter(|it| it.reason != Reason::CertificatePending).partition(|it| it.blocks);
    let kes = inputs.seen.children.get(Kind::STATEFUL_SET, &inputs.names.kes()).and_then(|set| set.image("kes"));
    let images = [running.settings.image.as_str()].into_iter().chain(kes).filter_map(image_warning);
    Ok(Findings {
        obstacle: None,
        verified: record.inherited().is_some_and(|it| it.verified),
        keeps_sidecar: record.keeps_sidecar(),
        pending,
        stalls: stalls.iter().map(Finding::from).collect(),
        problems: notes.into_iter().map(|it| it.message).chain(images).collect(),
    })
}

fn image_warning(image: &str) -> Option<String> {
    let path = ["docker.io/", "quay.io/"].iter().find_map(|registry| image.strip_prefix(registry)).unwrap_or(image);
    path.starts_with("minio/").then(|| {
        format!(
            "image {image} may no longer pull, so a pod may not start on another node; copy it to your own registry"
        )
    })
}

/// How to call the servers that MinIO's operator started. If there is no way, the plan says why.
pub fn access(tenant: &Tenant, options: &Options, seen: &Observed) -> Option<(Credentials, Option<Trust>)> {
    let inputs = Inputs::new(tenant, options, seen).ok()?;
    let record = storage::recall(&inputs, "access");
    let (settings, computed) = settings_as_found(&inputs, &record).ok()??;
    let value = |name| computed.all.get(name).cloned();
    let credentials = Credentials::new(value(names::ROOT_USER)?, value(names::ROOT_PASSWORD)?);
    Some((credentials, trust_as_found(&inputs, &record, &settings).ok()?))
}
