//! The root credentials.

use tenantry_api::{
    NameRef, RootCredentials, StringMap, Tenant, TenantSpec,
    names::{Names, ROOT_PASSWORD, ROOT_USER},
    non_empty,
};
use tenantry_runtime::text;

use super::config_env::skipped_lines;
use crate::{
    problem::{Problem, Reason},
    sources::Sources,
};

pub const DEFAULT: &str = "minioadmin";

#[derive(Debug, PartialEq)]
pub enum Root {
    /// The variables now hold usable credentials.
    Present,
    /// The spec names no source, and the operator has not generated one yet.
    ToGenerate,
}

/// Whether the spec names no source of the credentials.
pub fn is_generated(spec: &TenantSpec) -> bool {
    let variables = [ROOT_USER, ROOT_PASSWORD, "MINIO_ACCESS_KEY", "MINIO_SECRET_KEY"];
    spec.root_credentials.is_none()
        && [&spec.configuration, &spec.creds_secret].iter().all(|it| it.as_ref().and_then(NameRef::get).is_none())
        && !spec.env.iter().any(|it| variables.contains(&&*it.name))
}

/// `spec.credsSecret`, unless another source counts. MinIO's operator let the variables override it.
pub fn creds_secret(spec: &TenantSpec, variables: &StringMap) -> Option<RootCredentials> {
    let is_overridden = spec.root_credentials.is_some() || variables.contains_key(ROOT_USER);
    let name = spec.creds_secret.as_ref()?.get().filter(|_| !is_overridden)?.into();
    Some(RootCredentials { name, user_key: Some("accesskey".into()), password_key: Some("secretkey".into()) })
}

/// Whether these are the credentials that MinIO has built in.
pub fn is_default(variables: &StringMap) -> bool {
    [ROOT_USER, ROOT_PASSWORD].iter().all(|name| variables.get(*name).is_some_and(|value| value == DEFAULT))
}

/// Puts the credentials that count into `variables`, and checks them as MinIO would.
pub fn add_credentials(tenant: &Tenant, sources: &Sources, variables: &mut StringMap) -> Result<Root, Problem> {
    let spec = &tenant.spec;
    let generated = RootCredentials { name: Names::of(tenant).root_secret(), ..RootCredentials::default() };
    let origin = match (&spec.root_credentials, spec.configuration.as_ref().and_then(NameRef::get)) {
        (Some(reference), _) => read(reference, "spec.rootCredentials", sources, variables)?,
        _ if let Some(reference) = creds_secret(spec, variables) => {
            read(&reference, "spec.credsSecret", sources, variables)?
        }
        (None, Some(name)) => match skipped_lines(tenant, sources).first() {
            Some(line) => format!("config.env in Secret {name}, whose line {line} is not NAME=value"),
            None => format!("config.env in Secret {name}"),
        },
        (None, None) if !is_generated(spec) => "spec.env".into(),
        (None, None) if sources.secret(&generated.name).is_none() => return Ok(Root::ToGenerate),
        (None, None) => read(&generated, "spec.rootCredentials", sources, variables)?,
    };

    let invalid = |problem: String| Reason::InvalidRootCredentials.because(format!("{origin}: {problem}"));
    for (name, least) in [(ROOT_USER, 3), (ROOT_PASSWORD, 8)] {
        let missing = || invalid(format!("{name} is missing; add it, or set spec.rootCredentials"));
        let value = variables.get_mut(name).ok_or_else(missing)?;
        *value = text::trim(value).into();
        if value.len() < least {
            return Err(invalid(format!("MinIO needs a {name} of {least} characters or more; lengthen it")));
        }
        // MinIO takes such a value for an env:// URL, fails to fetch it, and falls back to its built-in credentials.
        if value.starts_with("env") {
            return Err(invalid(format!("MinIO ignores a {name} that starts with \"env\"; choose another")));
        }
        if value.contains(char::is_control) || (name == ROOT_USER && value.contains(['=', ',', ' '])) {
            return Err(invalid(format!("{name} holds a character that cannot sign a request; remove it")));
        }
    }
    Ok(Root::Present)
}

/// The content of a new root Secret. With `in_force`, losing the Secret changes no password under running clients.
pub fn generate(in_force: Option<&StringMap>) -> Result<StringMap, Problem> {
    let entry = |(name, length): (&str, usize)| {
        let value = match in_force.and_then(|variables| variables.get(name)) {
            Some(value) => value.clone(),
            // The first letter is fixed, since MinIO ignores a value that starts with "env".
            None => format!("r{}", tenantry_runtime::random_text(length - 1)?),
        };
        Ok((name.into(), value))
    };
    [(ROOT_USER, 20), (ROOT_PASSWORD, 40)].into_iter().map(entry).collect()
}

/// Adds the credentials in a Secret to `variables`, and returns how a message names that Secret.
fn read(
    reference: &RootCredentials,
    field: &str,
    sources: &Sources,
    variables: &mut StringMap,
) -> Result<String, Problem> {
    let secret = sources.need_secret(&reference.name, field)?;
    let origin = format!("Secret {}", reference.name);
    for (name, chosen, usual) in [
        (ROOT_USER, &reference.user_key, ["username", ROOT_USER, "rootUser"]),
        (ROOT_PASSWORD, &reference.password_key, ["password", ROOT_PASSWORD, "rootPassword"]),
    ] {
        let keys = non_empty(chosen).map_or(usual.to_vec(), |key| vec![key]);
        let value = keys.iter().find_map(|key| secret.text(key)).ok_or_else(|| {
            let wanted = keys.join(" or ");
            Reason::InvalidRootCredentials.because(format!("{origin} has keys {secret:?}; add {wanted}, as UTF-8 text"))
        })?;
        variables.insert(name.into(), value.into());
    }
    Ok(origin)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn root(spec: Value, secrets: &[(&str, &[(&str, &str)])]) -> Result<Option<String>, Problem> {
        let tenant = serde_json::from_value(json!({"metadata": {"name": "acme"}, "spec": spec})).unwrap();
        let sources = Sources::of(secrets);
        let mut variables = super::super::resolve(&tenant, &sources, "cluster.local")?;
        let is_present = add_credentials(&tenant, &sources, &mut variables)? == Root::Present;
        Ok(is_present.then(|| format!("{}:{}", variables[ROOT_USER], variables[ROOT_PASSWORD])))
    }

    #[test]
    fn sources_count_in_order() {
        let secrets: &[(&str, &[(&str, &str)])] = &[
            ("plain", &[("username", "\u{feff}plain\r\n"), ("pw", "\u{feff}plain-password\n")]),
            ("old", &[("accesskey", "old"), ("secretkey", "old-password")]),
            ("file", &[("config.env", "MINIO_ACCESS_KEY=file\nMINIO_SECRET_KEY=file-password")]),
            ("acme-root", &[(ROOT_USER, "made"), (ROOT_PASSWORD, "made-password")]),
        ];
        let mut spec = json!({
            "rootCredentials": {"name": "plain", "passwordKey": "pw"},
            "configuration": {"name": "file"},
            "credsSecret": {"name": "old"},
            "env": [{"name": ROOT_USER, "value": "var"}, {"name": ROOT_PASSWORD, "value": "var-password"}],
        });
        for (expected, field) in [
            ("plain", "rootCredentials"),
            ("file", "configuration"),
            ("var", "env"),
            ("old", "credsSecret"),
            ("made", ""),
        ] {
            assert_eq!(root(spec.clone(), secrets), Ok(Some(format!("{expected}:{expected}-password"))));
            spec.as_object_mut().unwrap().remove(field);
        }
        assert_eq!(root(spec, &[]), Ok(None));
    }

    #[test]
    fn no_server_starts_with_missing_or_unusable_credentials() {
        for file in [
            "MINIO_BROWSER=off",
            "MINIO_ROOT_USER=admin",
            "MINIO_ROOT_USER=admin\nMINIO_ROOT_PASSWORD=short",
            "MINIO_ROOT_USER=a=b\nMINIO_ROOT_PASSWORD=long-enough",
            "MINIO_ROOT_USER=envoy\nMINIO_ROOT_PASSWORD=envelope",
        ] {
            let problem = root(json!({"configuration": {"name": "c"}}), &[("c", &[("config.env", file)])]).unwrap_err();
            assert_eq!(problem.reason, Reason::InvalidRootCredentials, "{file}");
        }
    }
}
