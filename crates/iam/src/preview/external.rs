//! An ExternalTenant's server, as it would be reached once a manifest is applied.

use std::net::SocketAddr;

use tenantry_api::{
    external::{ACCEPT_DEPLOYMENT, Endpoint},
    names::CA_KEY,
};
use tenantry_runtime::{Connection, Context, Error};

use super::Supplied;
use crate::{
    Record,
    external::{Refusal, Target, ca},
    validate::account_credentials,
};

/// Connects to `endpoint`, or to `via` in its place, and refuses another deployment than the one that is managed.
/// `secrets` take the place of those in the cluster.
pub async fn connect_external(
    cx: &Context,
    endpoint: Endpoint,
    via: Option<SocketAddr>,
    secrets: &Supplied,
) -> Result<Connection, Error> {
    let server = cx.external_server().cloned().unwrap_or_default();
    let name = &server.credentials_secret;
    let stored = cx.secret(name).await?;
    let secret = secrets.get(name).or(stored.as_deref()).ok_or_else(|| {
        Refusal::SecretNotFound
            .because(format!("Secret {name}, which credentialsSecret names, not found; create it in this namespace"))
    })?;
    let credentials = account_credentials(name, secret).map_err(|it| Refusal::InvalidSecret.because(it.message))?;
    let ca = match server.ca_secret.and_then(|name| secrets.get(&name)) {
        Some(secret) => Some(secret.text(CA_KEY).unwrap_or_default().into()),
        None => ca(cx).await?,
    };
    let connection = Target { endpoint, credentials, ca, via }.connect().await?;

    let record: Record = cx.load_record().await?.get().cloned().unwrap_or_default();
    let known = Some(record.deployment_id().to_owned()).filter(|id| !id.is_empty()).or_else(|| cx.deployment_id());
    let found = &connection.info.deployment_id;
    match known.filter(|known| known != found && cx.tenant.annotation(ACCEPT_DEPLOYMENT) != Some(found)) {
        Some(known) => Err(Refusal::DeploymentChanged.because(format!(
            "the endpoint leads to another deployment than {known}; correct spec.endpoint, or have everything created \
             there with annotation {ACCEPT_DEPLOYMENT}={found}"
        ))),
        None => Ok(connection),
    }
}
