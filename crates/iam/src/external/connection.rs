//! Reaches an ExternalTenant's server. Until that has told its deployment ID, nothing that it says is quoted.

use std::{net::SocketAddr, sync::Arc};

use tenantry_api::{
    external::{Endpoint, ExternalServer},
    names::CA_KEY,
};
use tenantry_minio::{Client, Credentials, Info};
use tenantry_pki::{Certificate, bundle};
use tenantry_runtime::{Connection, Context, Error, Source};

use super::refusal::Refusal;
use crate::{
    sources::{Supplied, list_keys},
    validate::account_credentials,
};

/// All that it takes to call a server.
pub struct Target {
    pub endpoint: Endpoint,
    pub credentials: Credentials,
    /// The only authorities to trust, as PEM, in place of the system's.
    pub ca: Option<String>,
    /// The address to dial in place of the endpoint's, whose host must then be a name.
    pub via: Option<SocketAddr>,
}

/// Connects to the context's server, whether or not the operator may. A Tenant's is found among its pods.
pub async fn connect(cx: &Context) -> Result<Connection, Error> {
    connect_via(cx, None, &Supplied::new()).await
}

/// [`connect`], through an address that leads to an ExternalTenant's endpoint, and with Secrets that take the place
/// of the cluster's.
pub async fn connect_via(cx: &Context, via: Option<SocketAddr>, secrets: &Supplied) -> Result<Connection, Error> {
    let Some(server) = cx.external_server() else { return cx.connect().await };
    let endpoint = endpoint(server)?;
    let name = &server.credentials_secret;
    let credentials = account_credentials(name, &*secret(cx, secrets, "credentialsSecret", name).await?)
        .map_err(|problem| Refusal::InvalidSecret.because(problem.message))?;
    Target { endpoint, credentials, ca: ca(cx, secrets).await?, via }.connect().await
}

pub(super) fn endpoint(server: &ExternalServer) -> Result<Endpoint, Error> {
    let invalid = |fault| Refusal::InvalidEndpoint.because(format!("spec.endpoint {fault}"));
    match Endpoint::parse(&server.endpoint).map_err(invalid)? {
        Endpoint { tls: false, .. } if server.ca_secret.is_some() => {
            Err(invalid("is plain http, which caSecret cannot protect; use https, or remove caSecret"))
        }
        endpoint => Ok(endpoint),
    }
}

/// The certificates in `caSecret`. Teams get them, so whatever else the key holds is left out.
pub async fn ca(cx: &Context, secrets: &Supplied) -> Result<Option<String>, Error> {
    let Some(name) = cx.external_server().and_then(|it| it.ca_secret.as_ref()) else { return Ok(None) };
    let secret = secret(cx, secrets, "caSecret", name).await?;
    let certificates = secret.data.get(CA_KEY).and_then(|pem| Certificate::parse_all(pem).ok()).ok_or_else(|| {
        let keys = list_keys(&secret);
        Refusal::InvalidSecret.because(format!("Secret {name} has {keys}; it needs certificates in PEM under {CA_KEY}"))
    })?;
    Ok(Some(bundle(&certificates)))
}

async fn secret(cx: &Context, secrets: &Supplied, field: &str, name: &str) -> Result<Arc<Source>, Error> {
    if let Some(secret) = secrets.get(name) {
        return Ok(Arc::new(secret.clone()));
    }
    cx.secret(name).await?.ok_or_else(|| {
        Refusal::SecretNotFound
            .because(format!("Secret {name}, which {field} names, not found; create it in this namespace"))
    })
}

/// Fails if an ExternalTenant's endpoint has come to lead to another deployment than `connection` found there.
pub async fn confirm_deployment(cx: &Context, connection: &Connection) -> Result<(), Error> {
    let is_same = cx.external_server().is_none()
        || identify(&connection.client).await?.deployment_id == connection.info.deployment_id;
    if is_same { Ok(()) } else { Err(Error::Outdated) }
}

impl Target {
    /// Makes one call, which changes nothing.
    pub async fn connect(self) -> Result<Connection, Error> {
        let Self { endpoint, credentials, ca, via } = self;
        let address = tenantry_minio::Endpoint {
            host: endpoint.host.clone(),
            port: via.map_or(endpoint.port, |it| it.port()),
            address: via.map(|it| it.ip()),
            trust: ca.map(String::into_bytes).filter(|_| endpoint.tls),
        };
        let client = match endpoint.tls && address.trust.is_none() {
            true => Client::with_system_roots(&address, credentials),
            false => Client::new(&address, credentials),
        };
        let client = client.map_err(|error| refusal(&error))?.expecting_only_minio();
        let info = identify(&client).await?;
        Ok(Connection::new(&client, info, endpoint.to_string(), endpoint.authority()))
    }
}

async fn identify(client: &Client) -> Result<Info, Error> {
    let info = client.info().await.map_err(|error| refusal(&error))?;
    let is_plain = |text: &str| text.len() <= 64 && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    let is_uuid = |id: &str| id.len() == 36 && id.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    match info.mode.as_str() {
        "online" if is_uuid(&info.deployment_id) && is_plain(&info.region) => Ok(info),
        "initializing" | "offline" => Err(starting()),
        _ => Err(not_minio("it has no deployment ID")),
    }
}

/// Another S3 server refuses in the form that MinIO does, so only codes that are known here are told.
fn refusal(error: &tenantry_minio::Error) -> Error {
    use tenantry_minio::Error::{Malformed, Refused, Request, Unreachable};
    let refused = |cause| Refusal::CredentialsRefused.because(format!("the server refuses credentialsSecret: {cause}"));
    match error {
        Request(cause) | Unreachable(cause) => {
            let remedy = match cause.contains("certificate") {
                true => "name the server's CA in caSecret, and use a host that its certificate has",
                false => "check spec.endpoint, its scheme, and that the network lets this call through",
            };
            Refusal::EndpointUnreachable.because(format!("cannot reach the endpoint: {cause}; {remedy}"))
        }
        Malformed(cause) => not_minio(cause),
        Refused { status, code, .. } => match code.as_str() {
            "InvalidAccessKeyId" | "XMinioAccessKeyDisabled" => {
                refused("the access key is unknown, disabled or expired; correct the Secret, or enable the account")
            }
            "SignatureDoesNotMatch" => {
                refused("the secret key is wrong, or a proxy changes the Host header; correct that")
            }
            "AccessDenied" => refused("the account may not ask for server information; allow it admin:ServerInfo"),
            "RequestTimeTooSkewed" => refused("the server's clock is over 15 minutes off; set it"),
            _ if error.is_outage() => starting(),
            _ => not_minio(&format!("it is HTTP {status}")),
        },
    }
}

fn starting() -> Error {
    Refusal::EndpointUnreachable.because("the server is starting, or lacks quorum; if this lasts, see its log")
}

fn not_minio(cause: &str) -> Error {
    Refusal::NotMinio.because(format!(
        "the endpoint's reply is not that of MinIO's admin API: {cause}; give the scheme and port of the S3 API and \
         not of the console, and let any proxy pass /minio/admin/ on unchanged"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ca_with_plain_http_is_a_mistake() {
        let reason = |url: &str, ca: Option<&str>| {
            let server = ExternalServer { endpoint: url.into(), ca_secret: ca.map(Into::into), ..Default::default() };
            endpoint(&server).err().map(|it| it.reason())
        };
        assert_eq!([reason("http://nas", None), reason("https://nas", Some("ca"))], [None; 2]);
        assert_eq!([reason("http://nas", Some("ca")), reason("nas", None)], [Some("InvalidEndpoint"); 2]);
    }
}
