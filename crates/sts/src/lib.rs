//! ServiceAccount tokens exchanged for temporary credentials, as PolicyBindings allow.
//!
//! Every replica serves. The leader also obtains the certificate, ends the sessions that are no longer granted, and
//! reports on each binding. Nothing about access is cached: each exchange reads the bindings and the policies as they are.

mod answer;
mod bindings;
mod certificate;
mod exchange;
mod grant;
mod issuance;
mod parent;
mod policy;
mod report;
mod request;
mod review;
mod server;
mod watch;

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
pub use request::LIFETIMES;
use tenantry_runtime::{Metrics, Scope};
use tokio::{net::TcpListener, sync::Notify};

/// What the administrator decides.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The operator's own namespace, which has Service `sts` and the certificate.
    pub namespace: String,
    /// The namespaces whose Tenants are served.
    pub scope: Scope,
    /// The cluster's DNS domain.
    pub cluster_domain: String,
    /// The signer of CertificateSigningRequests.
    pub signer: String,
    /// More names for the certificate that the operator obtains.
    pub more_names: Vec<String>,
    /// A request for a longer session gets one of this length.
    pub max_duration: Duration,
    /// Whether a token for the API server counts too, as with MinIO's operator up to v7.0.1.
    pub default_audience: bool,
}

/// The token service. Clones are the same service.
#[derive(Clone)]
pub struct Sts(Arc<State>);

struct State {
    client: kube::Client,
    metrics: Metrics,
    settings: Settings,
    /// The certificate in use, as TLS settings.
    tls: Mutex<Option<Arc<rustls::ServerConfig>>>,
    /// Why the last attempt to obtain a certificate failed.
    issuance_failure: Mutex<Option<String>>,
    /// Told when the leader has stored a certificate.
    issued: Notify,
    turns: exchange::Turns,
}

impl Sts {
    /// A service that does nothing yet.
    pub fn new(client: kube::Client, metrics: Metrics, settings: Settings) -> Self {
        let (tls, issuance_failure, issued, turns) = Default::default();
        Self(Arc::new(State { client, metrics, settings, tls, issuance_failure, issued, turns }))
    }

    /// Answers requests, for ever. `on_loaded` is called whenever the certificate has been looked for.
    pub async fn serve(self, listener: TcpListener, on_loaded: impl Fn()) {
        tokio::join!(self.0.follow_certificate(on_loaded), server::accept(listener, &self.0));
    }

    /// Keeps the certificate, the sessions and the bindings' status current, for ever. Only the leader may run it.
    pub async fn lead(&self) {
        tokio::join!(self.0.keep_certificate(), self.0.follow_bindings());
    }
}
