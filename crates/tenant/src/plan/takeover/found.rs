//! The settings that a tenant of MinIO's operator runs with.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{EnvVar, Pod};
use serde::Deserialize;
use serde_json::{Value, json};
use tenantry_api::{Pool, StringMap, names, non_empty};
use tenantry_minio::{Error, Info};
use tenantry_pki::bundle;
use tenantry_runtime::Trust;

use crate::{
    drift,
    environment::{
        self, is_shared,
        sidecar::{self, Computed, WEBHOOK},
    },
    layout,
    observed::Child,
    plan::{
        environment::copy_name,
        stage::{Inputs, Output},
        storage, tls,
    },
    pods,
    problem::{Problem, Reason, some_of},
    record::{IdFields, Ids, Inherited, Record, Settings, Takeover},
    render::security,
};

fn mismatch(what: impl std::fmt::Display, remedy: &str) -> Problem {
    Reason::TakeoverMismatch.because(format!("{what}, so the tenant is left untouched; {remedy}"))
}

/// Puts the settings as found into the record, and returns their environment. `None` if MinIO's operator never
/// came to start a server.
pub fn record_settings(
    inputs: &Inputs<'_>,
    record: &mut Record,
    out: &mut Output,
) -> Result<Option<StringMap>, Problem> {
    (record.takeover, record.left_out) = (Some(Takeover::Adopting), None);
    storage::refuse_others_claims(inputs)?;
    let Some((mut settings, mut computed)) = settings_as_found(inputs, record)? else { return Ok(None) };
    environment::require_root_access(&computed.all)?;
    let verified = found_pods(inputs).any(pods::is_running);
    let ours = environment::resolve(&inputs.tenant, &inputs.seen.sources, &settings.cluster_domain).unwrap_or_default();
    if verified {
        let info = verify(inputs, record, &settings, &mut computed, &ours)?;
        storage::report_old_release(info, out);
        record.deployment_id = Some(info.deployment_id.clone());
        record.parity = u32::try_from(info.backend.parity).ok();
    } else if computed.generated.remove(WEBHOOK).is_some() {
        computed.all.remove(WEBHOOK);
    }
    let Computed { mut all, generated } = computed;
    if let Some(name) =
        [names::ROOT_USER, names::ROOT_PASSWORD].into_iter().find(|name| all.get(*name).is_none_or(String::is_empty))
    {
        return Err(mismatch(format!("{name} is not set"), "export it in config.env"));
    }
    all.extend(ours.into_iter().filter(|(name, _)| !is_shared(name)));

    let keeps_sidecar = generated.contains_key(WEBHOOK);
    let ids =
        inputs.spec.pools.iter().filter_map(|pool| Some((pool.name.clone(), ids(inputs.set_of(&pool.name)?, pool))));
    settings.inherited = Some(Inherited { verified, keeps_sidecar, ids: ids.collect() });
    (settings.generated, settings.environment) = (generated, copy_name(inputs, record, &all));
    record.pools = inputs.spec.pools.iter().map(|pool| (pool.name.clone(), pool.clone().into())).collect();
    (record.settings, record.formatted, record.warm) = (Some(settings), true, verified);
    Ok(Some(all))
}

fn found_pods<'a>(inputs: &Inputs<'a>) -> impl Iterator<Item = &'a Pod> + use<'a> {
    inputs.seen.legacy.pods.iter().chain(&inputs.seen.pods)
}

/// The settings and the environment, as far as the objects in Kubernetes tell.
pub fn settings_as_found(inputs: &Inputs<'_>, record: &Record) -> Result<Option<(Settings, Computed)>, Problem> {
    let Some(first) = inputs.seen.children.pool_sets().find(|set| set.inherited) else { return Ok(None) };
    let spec = inputs.spec;
    let env = |container| first.container(container).and_then(|it| Vec::<EnvVar>::deserialize(it.get("env")?).ok());
    let domain = env("sidecar").into_iter().flatten().find(|it| it.name == "CLUSTER_DOMAIN").and_then(|it| it.value);
    let settings = Settings {
        epoch: record.settings.as_ref().map_or(0, |earlier| earlier.epoch),
        image: image_as_found(inputs, first)?,
        tls: spec.tls(),
        cluster_domain: non_empty(&domain).map_or_else(|| inputs.wanted_domains().cluster_domain, Into::into),
        mount_path: spec.mount_path().into(),
        sub_path: layout::sub_path(spec),
        pools: spec.pools.iter().map(|pool| pool.name.clone()).collect(),
        ids_as_written: spec.pools.iter().map(|pool| pool.name.clone()).collect(),
        ..Settings::default()
    };
    check_sets(inputs, &settings)?;
    let arguments = layout::arguments(inputs.names, &settings, &spec.pools.iter().collect::<Vec<_>>()).join(" ");
    let own = env(names::CONTAINER).unwrap_or_default();
    let computed = sidecar::compute(&inputs.tenant, &inputs.seen.sources, &own, &settings.cluster_domain, arguments)?;
    if !computed.generated.contains_key("MINIO_ARGS") {
        return Err(mismatch("MINIO_ARGS is set by hand", "remove it, so that spec.pools tells what the servers run"));
    }
    Ok(Some((settings, computed)))
}

/// The running pods' image counts before the template's, since MinIO refuses a peer with another binary.
fn image_as_found(inputs: &Inputs<'_>, set: &Child) -> Result<String, Problem> {
    let image = |pod: &Pod| pod.spec.as_ref()?.containers.iter().find(|it| it.name == names::CONTAINER)?.image.clone();
    let images: BTreeSet<_> = found_pods(inputs).filter(|pod| pods::is_running(pod)).filter_map(image).collect();
    if images.len() > 1 {
        let images = some_of(&Vec::from_iter(images));
        return Err(mismatch(
            format!("the servers run several images ({images})"),
            "let MinIO's operator finish its upgrade",
        ));
    }
    let in_template = set.image(names::CONTAINER).unwrap_or_default();
    Ok(images.into_iter().next().unwrap_or_else(|| in_template.into()))
}

/// Checks that the spec describes the StatefulSets. A server on other claims or paths would take its drives for empty.
fn check_sets(inputs: &Inputs<'_>, settings: &Settings) -> Result<(), Problem> {
    let (pools, restore) = (&inputs.spec.pools, "make spec.pools describe what runs");
    let is_listed = |set: &&Child| pools.iter().any(|pool| inputs.names.pool(&pool.name) == set.name());
    if let Some(set) = inputs.seen.children.pool_sets().find(|set| !is_listed(set)) {
        return Err(mismatch(format!("StatefulSet {} belongs to no pool in the spec", set.name()), restore));
    }
    for pool in pools {
        let Some(set) = inputs.set_of(&pool.name) else {
            return Err(mismatch(format!("pool {} has no StatefulSet", pool.name), "add that pool after the takeover"));
        };
        let (server, drives) =
            (json!(set.container(names::CONTAINER)), layout::drives(inputs.names, pool, &settings.mount_path));
        let claims: Value = drives.iter().map(|(name, _)| json!({"metadata": {"name": name}})).collect();
        let mounts: Value = drives.iter().map(|(name, path)| json!({"name": name, "mountPath": path})).collect();
        let console = json!({"args": [format!(":{}", names::console_port(settings.tls))]});
        let selector = json!({"spec": {"selector": {"matchLabels": pool.selector_labels}}});
        let checks = [
            ([0, pool.servers.into()].contains(&set.number("/spec/replicas")), "its number of servers"),
            (drift::contains(&set.body, &json!({"spec": {"volumeClaimTemplates": claims}})), "its claims' names"),
            (drift::contains(&server, &json!({"volumeMounts": mounts})), "where its drives are mounted"),
            (drift::contains(&set.body, &selector), "its selector"),
            (drift::contains(&server, &console), "whether TLS is on"),
        ];
        if let Some((_, what)) = checks.iter().find(|(agrees, _)| !agrees) {
            return Err(mismatch(format!("StatefulSet {} differs from the spec in {what}", set.name()), restore));
        }
    }
    Ok(())
}

pub fn trust_as_found(inputs: &Inputs<'_>, record: &Record, settings: &Settings) -> Result<Option<Trust>, Problem> {
    if !settings.tls {
        return Ok(None);
    }
    // Only the certificates are needed here, so the writes that the stage asks for are dropped.
    let (found, now) = (tls::gather(inputs, record, &mut Output::default()), inputs.seen.now);
    let pools = Vec::from_iter(&inputs.spec.pools);
    let cause = found.problems.iter().find(|it| it.reason != Reason::CertificatePending);
    let (_, name) =
        found.default_pair(inputs, settings, &pools).map_err(|problem| cause.cloned().unwrap_or(problem))?;
    let service = inputs.names.service_host("minio", &settings.cluster_domain);
    let is_served = found.serves(&service);
    let anchors: Vec<_> = found.serving.iter().flat_map(|(_, it)| found.anchors(it, now)).collect();
    Ok(Some(Trust { name: if is_served { service } else { name }, roots: bundle(&anchors) }))
}

/// Checks `computed` against what every server that is online says of itinputs.
fn verify<'a>(
    inputs: &Inputs<'a>,
    record: &Record,
    settings: &Settings,
    computed: &mut Computed,
    ours: &StringMap,
) -> Result<&'a Info, Problem> {
    trust_as_found(inputs, record, settings)?;
    let stop_all = "or scale every pool's StatefulSet to 0, to have the servers start anew from the spec";
    let unverified = |why: &dyn std::fmt::Display| {
        Reason::TakeoverUnverified.because(format!(
            "the settings cannot be checked against the running servers ({why}); bring them up, {stop_all}"
        ))
    };
    let info = match inputs.seen.legacy.inquiry.as_ref().and_then(|inquiry| inquiry.answer.as_ref()) {
        Some(Ok(info)) if info.mode == "online" => info,
        Some(Ok(_)) => return Err(unverified(&"they are still starting")),
        Some(Err(Error::Refused { status: 403, .. })) => {
            let what =
                format!("the servers refuse the {} and {} of config.env", names::ROOT_USER, names::ROOT_PASSWORD);
            return Err(mismatch(what, &format!("restore those that they started with, {stop_all}")));
        }
        Some(Err(error)) => return Err(unverified(error)),
        None => return Err(unverified(&"config.env exports no root credentials, or no pod has an address")),
    };
    let reports: Vec<_> = info.servers.iter().map(|server| &server.variables).filter(|it| !it.is_empty()).collect();
    if reports.is_empty() {
        return Err(unverified(&"this release of MinIO does not list its variables"));
    }
    let differing = Vec::from_iter(computed.compare(&reports, ours));
    if differing.is_empty() {
        return Ok(info);
    }
    Err(mismatch(
        format!("the running servers differ from the Tenant and its Secret in {}", differing.join(", ")),
        &format!("restore what they started with and change it after the takeover, {stop_all}"),
    ))
}

fn ids(set: &Child, pool: &Pool) -> Ids {
    Ids {
        chosen: security::chosen_ids(pool),
        pod: IdFields::of(&set.body.pointer("/spec/template/spec/securityContext")),
        container: IdFields::of(&set.container(names::CONTAINER).and_then(|it| it.get("securityContext"))),
    }
}
