//! The environment of a server that MinIO's operator started. Its sidecar writes a file that the server reads at boot.
//! A new pod joins such servers only if every `MINIO_*` variable is the same, oddities included.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::EnvVar;
use tenantry_api::{
    NameRef, StringMap, Tenant, host_of,
    names::{self, Names},
    non_empty,
};

use super::{
    config_env::{self, FILE, rename_legacy},
    variables::{DOMAIN, implied, is_shared, value_of},
};
use crate::{problem::Problem, sources::Sources};

/// Where MinIO reports new buckets. Only the sidecar listens there.
pub const WEBHOOK: &str = "MINIO_DNS_WEBHOOK_ENDPOINT";
const JOB: &str = "MINIO_PROMETHEUS_JOB_ID";
const RELEASE_KEY_VARIABLE: &str = "MINIO_UPDATE_MINISIGN_PUBKEY";
/// The public key with which MinIO signs its releases.
const RELEASE_KEY: &str = "RWTx5Zr1tiHQLwG9keckT0c45M3AGeHD6IvimQHpyRywVWGbP1aVSGav";
/// What the official images set `MINIO_*_FILE` to. A pod of the same image has them too.
const IMAGE_DEFAULTS: [&str; 3] = ["access_key", "secret_key", "kms_master_key"];

/// A server's variables, as far as the Tenant, its Secret and the container's own `env` tell.
#[derive(Debug)]
pub struct Computed {
    pub all: StringMap,
    /// Those that no field, variable or Secret of the user's asks for.
    pub generated: StringMap,
}

pub fn compute(
    tenant: &Tenant,
    sources: &Sources,
    container: &[EnvVar],
    cluster_domain: &str,
    arguments: String,
) -> Result<Computed, Problem> {
    if container.iter().any(|it| [JOB, RELEASE_KEY_VARIABLE].contains(&it.name.as_str())) {
        return compute_from_container(tenant, sources, container, cluster_domain, arguments);
    }
    let (spec, names) = (&tenant.spec, Names::of(tenant));
    let public = spec.features.as_ref().map(|it| it.domains.minio.as_slice()).unwrap_or_default();
    let server_url = match public.first() {
        Some(url) if url.starts_with("http") => url.clone(),
        Some(host) => format!("{}://{host}", names::scheme(spec.tls())),
        None => format!("{}:{}", names.url("minio", cluster_domain, spec.tls()), names::service_port(spec.tls())),
    };
    // The sidecar does not resolve `valueFrom`, and writes an empty value.
    let literal =
        |variable: &EnvVar| (variable.name.clone(), non_empty(&variable.value).unwrap_or_default().to_owned());
    let job =
        if spec.prometheus_operator == Some(true) { format!("{}-minio-job", names.tenant) } else { "minio-job".into() };
    let mut generated: StringMap = container.iter().map(literal).collect();
    generated.extend([
        ("MINIO_ARGS".into(), arguments),
        (JOB.into(), job),
        ("MINIO_SERVER_URL".into(), server_url),
        ("MINIO_UPDATE".into(), "on".into()),
        (RELEASE_KEY_VARIABLE.into(), RELEASE_KEY.into()),
    ]);
    if spec.bucket_dns() {
        let url = format!("http://127.0.0.1:4222/webhook/v1/bucketsrv/{}/{}", names.namespace, names.tenant);
        generated.insert(WEBHOOK.into(), url);
    }

    let mut chosen = implied(tenant, cluster_domain);
    chosen.remove("MINIO_PROMETHEUS_AUTH_TYPE");
    if let Some(hosts) = chosen.get_mut(DOMAIN) {
        let inside = spec.bucket_dns().then(|| names.service_domain(cluster_domain));
        *hosts = inside.into_iter().chain(public.iter().map(|it| host_of(it).into())).collect::<Vec<_>>().join(",");
    }
    chosen.extend(spec.env.iter().map(literal));
    if let Some(name) = spec.configuration.as_ref().and_then(NameRef::get) {
        let file = sources.need_secret(name, "spec.configuration")?.data.get(FILE);
        chosen.extend(parse(&String::from_utf8_lossy(file.map(Vec::as_slice).unwrap_or_default())));
    }
    rename_legacy(&mut chosen);
    generated.retain(|name, _| is_shared(name) && !chosen.contains_key(name));
    chosen.retain(|name, _| is_shared(name) && config_env::is_name(name));
    Ok(Computed { all: generated.clone().into_iter().chain(chosen).collect(), generated })
}

/// Up to v5.0.16, the container had every variable but `MINIO_ARGS`, so Kubernetes resolved `valueFrom`. The sidecar
/// copied `config.env` as it was, for MinIO to read.
fn compute_from_container(
    tenant: &Tenant,
    sources: &Sources,
    container: &[EnvVar],
    cluster_domain: &str,
    arguments: String,
) -> Result<Computed, Problem> {
    let mut all = StringMap::new();
    for variable in container.iter().filter(|it| is_shared(&it.name) && config_env::is_name(&it.name)) {
        all.extend(value_of(tenant, variable, sources)?.map(|value| (variable.name.clone(), value)));
    }
    rename_legacy(&mut all);
    let file = config_env::read(tenant, sources)?.variables;
    let mut chosen: BTreeSet<_> = implied(tenant, cluster_domain).into_keys().chain(file.keys().cloned()).collect();
    chosen.extend(tenant.spec.env.iter().map(|it| it.name.clone()));
    chosen.extend([names::ROOT_USER, names::ROOT_PASSWORD].map(String::from));
    all.extend(file.into_iter().filter(|(name, _)| is_shared(name)));
    all.insert("MINIO_ARGS".into(), arguments);
    let mut generated = all.clone();
    generated.retain(|name, _| !chosen.contains(name));
    Ok(Computed { all, generated })
}

/// Reads `config.env` as the sidecar does: only lines with `export` count, and single quotes are part of the value.
fn parse(file: &str) -> impl Iterator<Item = (String, String)> {
    let assignments = file.lines().filter_map(|line| line.trim().strip_prefix("export ")?.split_once('='));
    assignments.map(|(name, value)| (name.trim().into(), value.trim().trim_matches('"').into()))
}

impl Computed {
    /// Adds the variables that only running servers can report, and returns the names in which the servers still
    /// differ. `ours` is the environment as this operator reads the Tenant, since some releases of the sidecar read it
    /// so too.
    pub fn compare(&mut self, servers: &[&StringMap], ours: &StringMap) -> BTreeSet<String> {
        let mut differing = BTreeSet::new();
        for (index, reported) in servers.iter().enumerate() {
            let mut running: StringMap = (*reported).clone();
            rename_legacy(&mut running);
            running
                .retain(|name, value| is_shared(name) && (self.all.contains_key(name) || !is_from_image(name, value)));
            for (name, value) in running.iter().filter(|(_, value)| index == 0 && !is_hidden(value)) {
                if ours.get(name) == Some(value) {
                    self.all.insert(name.clone(), value.clone());
                } else if is_link(name, &running) && !self.all.contains_key(name) {
                    self.all.insert(name.clone(), value.clone());
                    self.generated.insert(name.clone(), value.clone());
                }
            }
            let agrees = |name: &&String| match (self.all.get(*name), running.get(*name)) {
                (Some(computed), Some(running)) => computed == running || is_hidden(running),
                _ => false,
            };
            differing.extend(self.all.keys().chain(running.keys()).filter(|name| !agrees(name)).cloned());
        }
        differing
    }
}

fn is_hidden(value: &str) -> bool {
    value.starts_with("***") && value.contains("REDACTED")
}

fn is_from_image(name: &str, value: &str) -> bool {
    name.ends_with("_FILE") && (IMAGE_DEFAULTS.contains(&value) || is_hidden(value))
}

/// Whether a variable is a service link. Kubernetes sets these for each Service in the namespace, so the one called
/// `minio` yields `MINIO_*` variables. They are recorded with the rest, since live links would change with each new
/// Service whose name starts with `minio`.
fn is_link(name: &str, all: &StringMap) -> bool {
    all.keys().filter_map(|key| name.strip_prefix(key.strip_suffix("_SERVICE_HOST")?)).any(|rest| {
        let of_port = rest.strip_prefix("_PORT_").is_some_and(|it| it.starts_with(|c: char| c.is_ascii_digit()));
        of_port || ["_PORT", "_SERVICE_HOST"].contains(&rest) || rest.starts_with("_SERVICE_PORT")
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn computed(spec: Value, file: &str) -> Computed {
        let mut tenant = json!({"metadata": {"name": "acme", "namespace": "ns"}, "spec": spec});
        tenant["spec"]["configuration"] = json!({"name": "c"});
        let sources = Sources::of(&[("c", &[("config.env", file)])]);
        compute(&serde_json::from_value(tenant).unwrap(), &sources, &[], "cluster.local", "/export".into()).unwrap()
    }

    #[test]
    fn the_sidecars_oddities_are_kept() {
        let from_secret = json!({"name": "MINIO_C", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}});
        let spec =
            json!({"env": [from_secret], "features": {"domains": {"minio": ["https://z.example:1", "a.example"]}}});
        let all = computed(spec, "export MINIO_A='x'\r\nMINIO_B=y\nexport MINIO_UPDATE=\"off\"").all;
        let value = |name: &str| all.get(name).map(String::as_str);
        assert_eq!(["MINIO_A", "MINIO_B", "MINIO_C"].map(value), [Some("'x'"), None, Some("")]);
        assert_eq!(
            ["MINIO_UPDATE", "MINIO_DOMAIN", "MINIO_SERVER_URL"].map(value),
            ["off", "z.example,a.example", "https://z.example:1"].map(Some)
        );
    }

    #[test]
    fn links_are_learnt_and_every_other_difference_is_named() {
        let mut ours = computed(json!({}), "export MINIO_A=new\nexport MINIO_B=1\nexport MINIO_SECRET_KEY=p");
        let mut running = ours.all.clone();
        running.retain(|name, _| !["MINIO_B", "MINIO_ROOT_PASSWORD"].contains(&&**name));
        running.extend(
            [
                ("MINIO_A", "old"),
                ("MINIO_GONE", "1"),
                ("MINIO_SECRET_KEY", "*** EXISTS, REDACTED ***"),
                ("MINIO_ROOT_USER_FILE", "access_key"),
                ("MINIO_SERVICE_HOST", "10.0.0.1"),
                ("MINIO_PORT_443_TCP_ADDR", "10.0.0.1"),
                ("MINIO_PORT_RANGE", "1"),
            ]
            .map(|(name, value)| (name.into(), value.into())),
        );
        let differing = ours.compare(&[&running], &StringMap::new());
        assert_eq!(Vec::from_iter(differing), ["MINIO_A", "MINIO_B", "MINIO_GONE", "MINIO_PORT_RANGE"]);
        assert_eq!(ours.generated["MINIO_PORT_443_TCP_ADDR"], "10.0.0.1");
        assert_eq!(ours.all["MINIO_ROOT_PASSWORD"], "p");
    }

    #[test]
    fn the_job_is_named_after_a_tenant_that_prometheus_scrapes() {
        let job = |is_scraped: bool| computed(json!({"prometheusOperator": is_scraped}), "").generated[JOB].clone();
        assert_eq!([false, true].map(job), ["minio-job", "acme-minio-job"]);
    }

    #[test]
    fn pods_of_version_5_have_their_variables_resolved_and_their_file_read_by_minio() {
        let from_secret = json!({"name": "MINIO_C_PASSWORD", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}});
        let tenant =
            json!({"metadata": {"name": "acme"}, "spec": {"configuration": {"name": "c"}, "env": [from_secret]}});
        let own = json!([from_secret, {"name": JOB, "value": "minio-job"}, {"name": "MINIO_OPERATOR_VERSION", "value": "v5"}]);
        let sources = Sources::of(&[("c", &[("config.env", "export MINIO_A='x'\nMINIO_B=y")]), ("s", &[("k", "p")])]);
        let own: Vec<EnvVar> = serde_json::from_value(own).unwrap();
        let Computed { all, generated } =
            compute(&serde_json::from_value(tenant).unwrap(), &sources, &own, "cluster.local", "/export".into())
                .unwrap();
        assert_eq!(
            json!(generated),
            json!({"MINIO_ARGS": "/export", JOB: "minio-job", "MINIO_OPERATOR_VERSION": "v5"})
        );
        assert_eq!(["MINIO_A", "MINIO_B", "MINIO_C_PASSWORD"].map(|name| all[name].as_str()), ["x", "y", "p"]);
        assert_eq!(all.len(), 6);
    }
}
