//! The objects of a new Tenant, with no cluster to look at.

use jiff::Timestamp;
use serde_json::{Value, json};
use tenantry_api::{
    NameRef, Tenant,
    names::{Names, ROOT_PASSWORD, ROOT_USER},
    non_empty,
};

use super::{placeholder, summary, supplied::Supplied};
use crate::{
    json::merged,
    keys::{KES_CONFIGURATION, KES_IDENTITY},
    kinds::Kind,
    observed::{APPLIED, Child, Observed},
    options::Options,
    plan::child_kinds,
    pods,
    problem::{Finding, Reason},
};

const TEXT: &str = "stand-in";
/// It suits every typed setting, since only the KMS asks for a form.
const KMS_KEY: &str = "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=";
/// Takes the place of a digest of credentials or certificates.
const NO_DIGEST: &str = "0000000000000000";
const DIGESTS: [&str; 3] = [APPLIED, pods::REVISION, pods::ANCHORS];

#[derive(Debug, PartialEq)]
pub struct Rendered {
    pub objects: Vec<Value>,
    /// What status would note of the spec.
    pub warnings: Vec<Finding>,
}

/// The objects that the controller would make, or what would stop it. A Secret or ConfigMap that is not `supplied` is
/// taken to exist and to be right. What holds or derives from credentials and certificates is left out, so the same
/// input gives the same output.
pub fn render(tenant: &Tenant, options: &Options, supplied: &Supplied) -> Result<Rendered, Vec<Finding>> {
    let mut seen = Observed { now: Timestamp::now(), ..Observed::default() };
    supplied.add_to(&mut seen);
    let tenant = with_placeholders(tenant.clone(), options, &mut seen);
    let (forecast, seen) = summary::forecast(&tenant, options, seen);
    if !forecast.problems.is_empty() {
        return Err(forecast.problems);
    }
    let mut children: Vec<_> = seen.children.ours.iter().collect();
    children.sort_by_key(|child| (child_kinds().position(|kind| kind == child.kind), child.name()));
    let digests: Vec<_> = children.iter().filter_map(|it| it.name().strip_prefix(summary::stem(it)?)).collect();
    let is_shown = |child: &&Child| !matches!(child.kind, Kind::SECRET | Kind::CONFIG_MAP);
    let objects = children.into_iter().filter(is_shown).map(|child| manifest(child, tenant.namespace(), &digests));
    // The other notes are about the cluster, which is not at hand.
    let of_the_spec = [
        Reason::SettingIgnored,
        Reason::DefaultRootCredentials,
        Reason::FieldDeprecated,
        Reason::UnknownVariable,
        Reason::RedirectUnset,
    ]
    .map(Reason::name);
    let warnings = forecast.warnings.into_iter().filter(|it| of_the_spec.contains(&it.reason.as_str()));
    Ok(Rendered { objects: objects.collect(), warnings: warnings.collect() })
}

fn manifest(child: &Child, namespace: &str, digests: &[&str]) -> Value {
    let (resource, metadata) = (child.kind.resource(), &child.metadata);
    let metadata = json!({
        "name": metadata.name, "namespace": namespace, "labels": metadata.labels, "annotations": metadata.annotations,
    });
    let head = json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, "status": null});
    let mut object = merged([child.body.clone(), head]);
    scrub(&mut object, digests);
    object
}

fn scrub(value: &mut Value, digests: &[&str]) {
    match value {
        Value::String(text) => digests.iter().for_each(|digest| *text = text.replace(digest, NO_DIGEST)),
        Value::Array(items) => items.iter_mut().for_each(|item| scrub(item, digests)),
        Value::Object(fields) => {
            fields.retain(|key, value| !value.is_null() && !DIGESTS.contains(&key.as_str()));
            if fields.get("name").is_some_and(|name| name == KES_IDENTITY) {
                fields.insert("value".into(), NO_DIGEST.into());
            }
            fields.values_mut().for_each(|value| scrub(value, digests));
        }
        _ => {}
    }
}

fn with_placeholders(mut tenant: Tenant, options: &Options, seen: &mut Observed) -> Tenant {
    // A restore makes the same objects, only later.
    tenant.spec.restore_from = None;
    let (spec, names) = (&tenant.spec, Names::of(&tenant));
    let domain = non_empty(&spec.cluster_domain).unwrap_or(&options.cluster_domain);
    let headless = names.service_host(&tenant.headless_service(), domain);
    let hosts = vec![format!("*.{}", non_empty(&spec.peer_domain).unwrap_or(&headless))];
    let lists = [&spec.external_cert_secret, &spec.external_ca_cert_secret, &spec.external_client_cert_secrets];
    let mut missing = Vec::new();
    for secret in lists.into_iter().flatten().chain(&spec.external_client_cert_secret) {
        missing.extend(placeholder::certificate(hosts.clone(), seen).map(|it| (secret.name.clone(), it)));
    }
    if let Some(kes) = &spec.kes {
        let configuration = placeholder::source(&[(KES_CONFIGURATION, TEXT)]);
        missing.extend(kes.kes_secret.get().map(|name| (name.into(), configuration)));
        if let Some(secret) = &kes.external_cert_secret {
            let hosts = [hosts, vec![names.service_host(&names.kes_service(), domain)]].concat();
            missing.extend(placeholder::certificate(hosts, seen).map(|it| (secret.name.clone(), it)));
        }
    }
    if let Some(name) = spec.configuration.as_ref().and_then(NameRef::get) {
        let file = format!("export {ROOT_USER}={TEXT}\nexport {ROOT_PASSWORD}={TEXT}\n");
        missing.push((name.into(), placeholder::source(&[("config.env", &file)])));
    }
    if let Some(root) = &spec.root_credentials {
        let keys =
            [non_empty(&root.user_key).unwrap_or("username"), non_empty(&root.password_key).unwrap_or("password")];
        missing.push((root.name.clone(), placeholder::source(&keys.map(|key| (key, TEXT)))));
    }
    if let Some(name) = spec.creds_secret.as_ref().and_then(NameRef::get) {
        missing.push((name.into(), placeholder::source(&[("accesskey", TEXT), ("secretkey", TEXT)])));
    }
    for (name, key) in spec.setting_secrets() {
        let source = match key {
            Some(key) => Some(placeholder::source(&[(&key, KMS_KEY)])),
            None => placeholder::certificate(vec![TEXT.into()], seen),
        };
        missing.extend(source.map(|it| (name, it)));
    }
    seen.claims.extend(spec.pools.iter().flat_map(|pool| &pool.existing_claims).map(|name| placeholder::claim(name)));
    // One Secret may serve several fields.
    let supplied: Vec<_> = seen.sources.secrets.keys().cloned().collect();
    for (name, source) in missing.into_iter().filter(|(name, _)| !supplied.contains(name)) {
        let held = seen.sources.secrets.entry(name).or_default();
        std::sync::Arc::make_mut(held).data.extend(source.data.clone());
    }

    for variable in &mut tenant.spec.env {
        let Some(from) = &mut variable.value_from else { continue };
        let optional = match (&mut from.secret_key_ref, &mut from.config_map_key_ref) {
            (Some(it), _) if !supplied.contains(&it.name) => &mut it.optional,
            (_, Some(it)) if !seen.sources.config_maps.contains_key(&it.name) => &mut it.optional,
            _ => continue,
        };
        // No placeholder is valid for every variable, so the variable is left out. Only the credentials need a value.
        *optional = Some(true);
        if [ROOT_USER, ROOT_PASSWORD, "MINIO_ACCESS_KEY", "MINIO_SECRET_KEY"].contains(&variable.name.as_str()) {
            (variable.value, variable.value_from) = (Some(TEXT.into()), None);
        }
    }
    tenant
}
