//! ServiceAccount tokens exchanged for temporary credentials, as PolicyBindings and BucketAccesses allow.
//!
//! Every replica serves. The leader also obtains the certificate, ends the sessions that are no longer granted, and
//! reports on each binding. Nothing about access is cached: each exchange reads the bindings and the policies as they
//! are.

mod access;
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
mod secrets;
mod server;
mod state;
mod watch;

use std::sync::Arc;

pub use request::LIFETIMES;
pub use state::Settings;
use state::State;
use tenantry_runtime::Metrics;
use tokio::net::TcpListener;

/// The token service. Clones are the same service.
#[derive(Clone)]
pub struct Sts(Arc<State>);

impl Sts {
    /// A service that does nothing yet.
    pub fn new(client: kube::Client, metrics: Metrics, settings: Settings) -> Self {
        let (tls, issuance_failure, issued, secrets, permits) = Default::default();
        Self(Arc::new(State { client, metrics, settings, tls, issuance_failure, issued, secrets, permits }))
    }

    /// Answers requests, for ever. `on_loaded` is called whenever the certificate has been looked for.
    pub async fn serve(self, listener: TcpListener, on_loaded: impl Fn()) {
        tokio::join!(self.0.follow_secrets(), self.0.follow_certificate(on_loaded), server::accept(listener, &self.0));
    }

    /// Keeps the certificate, the sessions and the bindings' status current, for ever. Only the leader may run it.
    pub async fn lead(&self) {
        tokio::join!(self.0.keep_certificate(), self.0.follow_bindings());
    }
}
