//! The variables that the spec sets, by `env`, by `configuration` or by what another field implies.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{EnvVar, EnvVarSource};
use tenantry_api::{
    StringMap, Tenant, limits,
    names::{self, Names},
    non_empty,
};

use super::{config_env, targets::switch, typed::CONSOLE_URL};
use crate::{
    keys::{CERTIFICATES_DIRECTORY, KES_AUTHORITY},
    problem::{Problem, Reason},
    sources::Sources,
};

const KES_ENDPOINT: &str = "MINIO_KMS_KES_ENDPOINT";
const ROOT_ACCESS: &str = "MINIO_API_ROOT_ACCESS";
pub const DOMAIN: &str = "MINIO_DOMAIN";
/// The authorities of the typed providers and targets, as PEM. MinIO does not read the variable: pods mount it as a file.
/// As part of the environment, the authorities are tried, held back and rolled back with the settings that need them.
pub const AUTHORITIES: &str = "TENANTRY_TRUSTED_CAS";
/// How often a server looks up its peers' addresses again.
pub const DNS_CACHE_TTL: &str = "MINIO_DNS_CACHE_TTL";
/// The switches for which MinIO exits if it cannot read them.
const SWITCHES: [&str; 2] = ["MINIO_BROWSER", "MINIO_FS_OSYNC"];
const NOT_TEXT: &str = "its value is not text; use UTF-8";
/// Variables through which a server would read settings that its peers may lack.
const REFUSED: [(&str, &str); 6] = [
    ("MINIO_ARGS", "the operator derives it from spec.pools"),
    ("MINIO_CONFIG_ENV_FILE", "name that file's Secret in spec.configuration"),
    ("MINIO_ROOT_USER_FILE", "use spec.rootCredentials"),
    ("MINIO_ROOT_PASSWORD_FILE", "use spec.rootCredentials"),
    ("MINIO_ACCESS_KEY_FILE", "use spec.rootCredentials"),
    ("MINIO_SECRET_KEY_FILE", "use spec.rootCredentials"),
];

/// Whether all servers get this variable at once. MinIO refuses a peer that differs in one of its own.
pub fn is_shared(name: &str) -> bool {
    name.starts_with("MINIO_") || name == AUTHORITIES
}

/// Whether two values of a variable mean the same.
pub fn means_the_same(name: &str, left: Option<&String>, right: Option<&String>) -> bool {
    let hosts = |list: &String| list.split(',').map(str::to_ascii_lowercase).collect::<BTreeSet<_>>();
    left == right || (name == DOMAIN && left.map(hosts) == right.map(hosts))
}

/// Whether a variable goes into the environment copy. The others stay in the pod's own `env`.
pub fn is_copied(variable: &EnvVar) -> bool {
    let from = variable.value_from.as_ref();
    is_shared(&variable.name)
        || from.is_some_and(|from| from.secret_key_ref.is_some() || from.config_map_key_ref.is_some())
}

/// Whether servers with this environment need the Tenant's own KES.
pub fn uses_own_kes(names: Names<'_>, environment: &StringMap) -> bool {
    environment.get(KES_ENDPOINT).is_some_and(|url| url.starts_with(&format!("https://{}.", names.kes_service())))
}

/// The user's variables for the environment copy, before the root credentials are added. `config.env` overrides
/// `spec.env`, which overrides what other fields imply.
pub fn resolve(tenant: &Tenant, sources: &Sources, cluster_domain: &str) -> Result<StringMap, Problem> {
    let file = config_env::read(tenant, sources)?.variables;
    let mut variables = implied(tenant, cluster_domain);
    // One value can be named many times, so the sum is checked as it grows.
    let mut bytes = size(&file) + size(&variables);
    for variable in tenant.spec.env.iter().filter(|it| is_copied(it) && !file.contains_key(&it.name)) {
        let invalid = |problem: &str| invalid(variable, problem);
        if !config_env::is_name(&variable.name) {
            return Err(invalid("use only letters, digits and '_' in the name"));
        }
        if let Some(text) = value_of(tenant, variable, sources)? {
            if text.contains('\0') {
                return Err(invalid(NOT_TEXT));
            }
            bytes += variable.name.len() + text.len();
            bytes -= variables.insert(variable.name.clone(), text).map_or(0, |old| variable.name.len() + old.len());
            if bytes > limits::ENVIRONMENT_BYTES {
                return Err(invalid(&format!(
                    "with it the environment is larger than the {} bytes that a Secret holds; mount large values as files",
                    limits::ENVIRONMENT_BYTES
                )));
            }
        }
    }
    config_env::rename_legacy(&mut variables);
    variables.extend(file);
    if variables.len() > limits::VARIABLES {
        let (count, limit) = (variables.len(), limits::VARIABLES);
        return Err(Reason::InvalidEnvironment
            .because(format!("{count} variables are more than the {limit} that a Tenant may have; use fewer")));
    }
    require_root_access(&variables)?;
    let is_unreadable =
        |value: &String| !value.trim().is_empty() && !value.starts_with("env") && switch(value.trim()).is_none();
    if let Some(name) = SWITCHES.iter().find(|name| variables.get(**name).is_some_and(is_unreadable)) {
        return Err(Reason::InvalidEnvironment
            .because(format!("MinIO does not start with this value of {name}; set it to on or off")));
    }
    match REFUSED.iter().find(|(name, _)| variables.contains_key(*name)) {
        Some((name, instead)) => Err(Reason::InvalidEnvironment.because(format!("remove variable {name}: {instead}"))),
        None => Ok(variables),
    }
}

fn invalid(variable: &EnvVar, problem: &str) -> Problem {
    Reason::InvalidEnvironment.because(format!("spec.env {}: {problem}", variable.name))
}

/// `None` if its source is optional, and missing.
pub fn value_of(tenant: &Tenant, variable: &EnvVar, sources: &Sources) -> Result<Option<String>, Problem> {
    let Some(from) = variable.value_from.as_ref().filter(|from| **from != EnvVarSource::default()) else {
        return Ok(Some(variable.value.clone().unwrap_or_default()));
    };
    let text = |value| String::from_utf8(value).map_err(|_| invalid(variable, NOT_TEXT));
    look_up(tenant, from, sources, |problem| invalid(variable, problem))?.map(text).transpose()
}

fn size(variables: &StringMap) -> usize {
    variables.iter().map(|(name, value)| name.len() + value.len()).sum()
}

/// MinIO takes any value but `on` for off, and an empty one for none.
pub fn require_root_access(variables: &StringMap) -> Result<(), Problem> {
    match variables.get(ROOT_ACCESS).map(|value| value.trim()) {
        None | Some("" | "on") => Ok(()),
        Some(_) => Err(Reason::InvalidEnvironment.because(format!(
            "remove variable {ROOT_ACCESS}, or set it to on: the operator signs its calls as root, and would be locked out"
        ))),
    }
}

/// MINIO_SERVER_URL is left unset: the console would log in through it, and pods often cannot resolve a public name.
pub fn implied(tenant: &Tenant, cluster_domain: &str) -> StringMap {
    let (spec, names) = (&tenant.spec, Names::of(tenant));
    let domains = spec.features.clone().unwrap_or_default().domains;
    let inside = spec.bucket_dns().then(|| names.service_domain(cluster_domain));
    let hosts: Vec<_> = inside.into_iter().chain(domains.s3_hosts()).collect();
    let plain = [
        (DOMAIN, Some(hosts.join(",")).filter(|hosts| !hosts.is_empty())),
        (CONSOLE_URL, domains.console_url(names::scheme(spec.tls()))),
        ("MINIO_PROMETHEUS_AUTH_TYPE", spec.public_metrics().then(|| "public".into())),
    ];
    let file = |path: &str| format!("{CERTIFICATES_DIRECTORY}/{path}");
    let kes = spec.kes.iter().flat_map(|kes| {
        [
            (KES_ENDPOINT, names.kes_url(cluster_domain)),
            ("MINIO_KMS_KES_KEY_NAME", non_empty(&kes.key_name).unwrap_or("my-minio-key").into()),
            ("MINIO_KMS_KES_CERT_FILE", file("client.crt")),
            ("MINIO_KMS_KES_KEY_FILE", file("client.key")),
            // Releases differ in which of the two they read.
            ("MINIO_KMS_KES_CAPATH", file(KES_AUTHORITY)),
            ("MINIO_KMS_KES_CA_PATH", file(KES_AUTHORITY)),
        ]
    });
    let set = plain.into_iter().filter_map(|(name, value)| Some((name, value?)));
    set.chain(kes).map(|(name, value)| (name.into(), value)).collect()
}

fn look_up(
    tenant: &Tenant,
    from: &EnvVarSource,
    sources: &Sources,
    invalid: impl Fn(&str) -> Problem,
) -> Result<Option<Vec<u8>>, Problem> {
    let (kind, name, key, optional, source) = match (&from.secret_key_ref, &from.config_map_key_ref, &from.field_ref) {
        (Some(it), ..) => ("Secret", &it.name, &it.key, it.optional, sources.need_secret(&it.name, "spec.env")),
        (_, Some(it), _) => {
            ("ConfigMap", &it.name, &it.key, it.optional, sources.need_config_map(&it.name, "spec.env"))
        }
        (.., Some(field)) if field.field_path == "metadata.namespace" => return Ok(Some(tenant.namespace().into())),
        _ => return Err(invalid("MinIO refuses peers whose MINIO_* variables differ; give all pods one value")),
    };
    let value = source.and_then(|source| {
        let missing = || invalid(&format!("{kind} {name} has keys {source:?}; add key {key}"));
        source.data.get(key).cloned().ok_or_else(missing)
    });
    if optional == Some(true) { Ok(value.ok()) } else { value.map(Some) }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn resolved(spec: Value, secrets: &[(&str, &[(&str, &str)])]) -> Result<StringMap, Problem> {
        resolve(&serde_json::from_value(json!({"spec": spec})).unwrap(), &Sources::of(secrets), "cluster.local")
    }

    fn from_secret(name: &str, optional: bool) -> Value {
        json!({"name": name, "valueFrom": {"secretKeyRef": {"name": "s", "key": "k", "optional": optional}}})
    }

    #[test]
    fn the_file_overrides_env_which_overrides_fields() {
        let spec = json!({
            "configuration": {"name": "c"},
            "features": {"domains": {"minio": ["https://S3.example.com:9000"], "console": "ui.example.com"}},
            "env": [
                {"name": "MINIO_A", "value": "env"}, {"name": "MINIO_DOMAIN", "value": "env.example"},
                {"name": "TZ", "value": "UTC"}, from_secret("TOKEN", false),
            ],
        });
        let variables = resolved(spec, &[("c", &[("config.env", "MINIO_A=file")]), ("s", &[("k", "t")])]).unwrap();
        let expected = json!({
            "MINIO_A": "file", "MINIO_DOMAIN": "env.example", "TOKEN": "t",
            "MINIO_BROWSER_REDIRECT_URL": "https://ui.example.com",
        });
        assert_eq!(json!(variables), expected);
    }

    #[test]
    fn a_missing_source_is_waited_for_unless_optional() {
        let missing = resolved(json!({"env": [from_secret("MINIO_A", false)]}), &[]).unwrap_err();
        assert_eq!(missing.reason, Reason::SecretNotFound);
        assert_eq!(resolved(json!({"env": [from_secret("MINIO_A", true)]}), &[]), Ok(StringMap::new()));
        let keyless = resolved(json!({"configuration": {"name": "c"}}), &[("c", &[("env", "hunter2")])]).unwrap_err();
        assert!(keyless.message.contains(r#"{"env"}"#) && !keyless.message.contains("hunter2"), "{keyless:?}");
    }

    #[test]
    fn what_would_make_peers_differ_is_refused() {
        let per_pod = json!({"name": "MINIO_A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}});
        for variable in [per_pod, json!({"name": "MINIO_ROOT_USER_FILE", "value": "/x"})] {
            assert_eq!(resolved(json!({"env": [variable]}), &[]).unwrap_err().reason, Reason::InvalidEnvironment);
        }
    }

    #[test]
    fn an_environment_that_no_secret_could_hold_is_refused() {
        let large = "x".repeat(1_000_000);
        let with = |names: [&str; 2]| {
            resolved(json!({"env": names.map(|name| from_secret(name, false))}), &[("s", &[("k", &large)])])
        };
        assert_eq!(with(["V1", "V1"]).unwrap().len(), 1);
        let problem = with(["V1", "V2"]).unwrap_err();
        assert!(problem.reason == Reason::InvalidEnvironment && problem.message.starts_with("spec.env V2:"));

        let file: String = (0..=limits::VARIABLES).map(|number| format!("V{number}=\n")).collect();
        let problem = resolved(json!({"configuration": {"name": "c"}}), &[("c", &[("config.env", &file)])]);
        assert!(problem.unwrap_err().message.contains("2049 variables"));
    }

    #[test]
    fn a_switch_that_would_stop_every_server_is_refused() {
        let with = |value| resolved(json!({"env": [{"name": "MINIO_BROWSER", "value": value}]}), &[]).is_ok();
        assert_eq!(["off", "False", "Disabled", "", "of"].map(with), [true, true, true, true, false]);
    }

    #[test]
    fn root_access_cannot_be_turned_off() {
        let with = |value| resolved(json!({"env": [{"name": ROOT_ACCESS, "value": value}]}), &[]);
        assert_eq!(["on", "", "off", "true"].map(|value| with(value).is_ok()), [true, true, false, false]);
        assert!(with("off").unwrap_err().message.contains(ROOT_ACCESS));
    }
}
