use std::{
    fmt,
    net::{IpAddr, Ipv6Addr, SocketAddr},
    sync::{Arc, OnceLock},
    time::Duration,
};

use crate::{Credentials, Error, envelope::Sealer, error::root_cause};

const DEADLINE: Duration = Duration::from_secs(15);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// This is long enough to span one burst of calls, and short enough that an idle Tenant holds no buffers.
const IDLE_TIMEOUT: Duration = Duration::from_secs(5);
/// What MinIO calls its region when none is configured.
const DEFAULT_REGION: &str = "us-east-1";

/// Where a server is, and how it proves who it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    /// The name that requests carry and that the certificate must hold.
    pub host: String,
    pub port: u16,
    /// The address to dial in place of resolving `host`.
    pub address: Option<IpAddr>,
    /// The only roots trusted, as PEM. `None` means plain HTTP.
    pub trust: Option<Vec<u8>>,
}

/// Calls one server as one identity. Clones share their connections.
#[derive(Clone)]
pub struct Client {
    pub(crate) http: reqwest::Client,
    /// Scheme, host and port.
    pub(crate) origin: Arc<str>,
    pub(crate) region: Arc<str>,
    pub(crate) signer: Arc<Signer>,
    /// The deadline for a call that has none of its own.
    pub(crate) deadline: Duration,
    pub(crate) expects_only_minio: bool,
}

pub(crate) struct Signer {
    pub(crate) credentials: Credentials,
    /// The key is derived on first use, because most identities never send an encrypted request.
    pub(crate) sealer: OnceLock<Result<Sealer, Error>>,
}

impl Signer {
    fn new(credentials: Credentials) -> Arc<Self> {
        Arc::new(Self { credentials, sealer: OnceLock::new() })
    }
}

impl Client {
    pub fn new(endpoint: &Endpoint, credentials: Credentials) -> Result<Self, Error> {
        let trusted = endpoint.trust.as_deref().map_or(Ok(Vec::new()), tenantry_pki::Certificate::parse_all);
        let tls = trusted
            .and_then(tenantry_pki::client_config)
            .map_err(|error| Error::Request(format!("the trusted roots are unusable: {error}")))?;
        let builder = reqwest::Client::builder().tls_backend_preconfigured(tls);
        Self::build(builder, endpoint, endpoint.trust.is_some(), credentials)
    }

    /// A client that speaks TLS and trusts the system's roots, whatever `endpoint.trust` says.
    pub fn with_system_roots(endpoint: &Endpoint, credentials: Credentials) -> Result<Self, Error> {
        Self::build(reqwest::Client::builder(), endpoint, true, credentials)
    }

    fn build(
        builder: reqwest::ClientBuilder,
        Endpoint { host, port, address, .. }: &Endpoint,
        tls: bool,
        credentials: Credentials,
    ) -> Result<Self, Error> {
        let mut builder = builder
            .user_agent(concat!("tenantry/", env!("CARGO_PKG_VERSION")))
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(IDLE_TIMEOUT)
            .tls_info(true);
        if let Some(address) = address {
            builder = builder.resolve(host, SocketAddr::new(*address, *port));
        }
        let http = builder.build().map_err(|error| Error::Request(root_cause(&error)))?;

        let scheme = if tls { "https" } else { "http" };
        let origin = match host.parse::<Ipv6Addr>() {
            Ok(_) => format!("{scheme}://[{host}]:{port}"),
            Err(_) => format!("{scheme}://{host}:{port}"),
        };
        Ok(Self {
            http,
            origin: origin.into(),
            region: DEFAULT_REGION.into(),
            signer: Signer::new(credentials),
            deadline: DEADLINE,
            expects_only_minio: false,
        })
    }

    /// A client that shares these connections, and signs with other credentials.
    pub fn signing_as(&self, credentials: Credentials) -> Self {
        Self { signer: Signer::new(credentials), ..self.clone() }
    }

    /// Signs for a region. A server that has one configured refuses S3 calls signed for another.
    pub fn in_region(&self, region: &str) -> Self {
        Self { region: if region.is_empty() { DEFAULT_REGION } else { region }.into(), ..self.clone() }
    }

    /// Waits this long for the answer to an ordinary call, and not 15 seconds.
    pub fn with_deadline(&self, deadline: Duration) -> Self {
        Self { deadline, ..self.clone() }
    }

    /// The region that requests are signed for.
    pub fn region(&self) -> &str {
        &self.region
    }

    /// The identity that requests are signed with.
    pub fn credentials(&self) -> &Credentials {
        &self.signer.credentials
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("origin", &self.origin).finish_non_exhaustive()
    }
}
