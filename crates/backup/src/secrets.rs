//! Reads the Secrets that lead to a target and to the servers.

use tenantry_api::{
    NameRef,
    backup::{BackupTarget, PASSPHRASE},
    names::{self, CA_KEY},
    non_empty,
};
use tenantry_backup_job::{Failure, Server, Target};
use tenantry_minio::{Credentials, Secret};
use tenantry_runtime::{Context, Source, text};

use crate::{
    Servers,
    failure::{because, of_api},
    validate::check_target,
};

async fn read(cx: &Context, name: &str) -> Result<std::sync::Arc<Source>, Failure> {
    let missing = || {
        because("SecretNotFound", format!("Secret {name} not found; create it in namespace {}", cx.tenant.namespace()))
    };
    cx.secret(name).await.map_err(of_api)?.ok_or_else(missing)
}

/// A value as it is meant, though it was saved as a file.
async fn value(cx: &Context, name: &str, key: &str) -> Result<String, Failure> {
    let secret = read(cx, name).await?;
    let value = secret.data.get(key).and_then(|bytes| Some(text::trim(&text::decode(bytes)?).to_owned()));
    let lacking = || because("InvalidSecret", format!("Secret {name} has no text under key {key}; add it"));
    value.filter(|value| !value.is_empty()).ok_or_else(lacking)
}

pub async fn passphrase(cx: &Context, secret: &NameRef) -> Result<Secret, Failure> {
    value(cx, secret.get().unwrap_or_default(), PASSPHRASE).await.map(Secret::new)
}

pub async fn target(cx: &Context, target: &BackupTarget) -> Result<Target, Failure> {
    let (endpoint, prefix) = check_target(target, "target")?;
    let name = target.credentials_secret.get().unwrap_or_default();
    let credentials = tenantry_iam::account_credentials(name, &*read(cx, name).await?)
        .map_err(|problem| because("InvalidSecret", problem.message))?;
    let ca = match target.ca_secret.as_ref().and_then(NameRef::get) {
        Some(name) => Some(value(cx, name, CA_KEY).await?.into_bytes()),
        None => None,
    };
    let region = non_empty(&target.region).unwrap_or_default().into();
    Ok(Target {
        server: Server { url: endpoint.to_string(), region, ca, credentials },
        bucket: target.bucket.clone(),
        prefix,
    })
}

pub(crate) async fn servers(cx: &Context, servers: &Servers) -> Result<Server, Failure> {
    let changed =
        || because("SourceUnavailable", "the servers' settings have changed since the run began; start another");
    let environment = cx.secret(&servers.environment).await.map_err(of_api)?.ok_or_else(changed)?;
    let (user, password) =
        environment.text(names::ROOT_USER).zip(environment.text(names::ROOT_PASSWORD)).ok_or_else(changed)?;
    let ca = match &servers.certificates {
        Some(name) => Some(value(cx, name, CA_KEY).await?.into_bytes()),
        None => None,
    };
    let url = format!("{}://{}:{}", names::scheme(ca.is_some()), servers.host, servers.port);
    let region =
        ["MINIO_SITE_REGION", "MINIO_REGION_NAME", "MINIO_REGION"].iter().find_map(|name| environment.text(name));
    Ok(Server { url, region: region.unwrap_or_default().into(), ca, credentials: Credentials::new(user, password) })
}
