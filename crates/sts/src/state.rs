//! What the requests and the loops of one replica share.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use tenantry_runtime::{Metrics, Scope};
use tokio::sync::{Notify, Semaphore};

use crate::secrets::Secrets;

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

pub struct State {
    pub client: kube::Client,
    pub metrics: Metrics,
    pub settings: Settings,
    /// The certificate in use, as TLS settings.
    pub tls: Mutex<Option<Arc<rustls::ServerConfig>>>,
    /// Why the last attempt to obtain a certificate failed.
    pub issuance_failure: Mutex<Option<String>>,
    /// This is notified when the leader has stored a certificate.
    pub issued: Notify,
    pub secrets: Mutex<Secrets>,
    pub permits: Semaphores,
}

#[derive(Default)]
pub struct Semaphores(Mutex<BTreeMap<String, Weak<Semaphore>>>);

impl Semaphores {
    pub fn of(&self, key: &str, at_once: usize) -> Arc<Semaphore> {
        let mut all = self.0.lock();
        all.retain(|_, permits| permits.strong_count() > 0);
        let permits = all.get(key).and_then(Weak::upgrade).unwrap_or_else(|| Arc::new(Semaphore::new(at_once)));
        all.insert(key.into(), Arc::downgrade(&permits));
        permits
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_namespace_takes_no_permit_from_another_and_an_idle_one_is_forgotten() {
        let permits = Semaphores::default();
        let busy = permits.of("a", 4).try_acquire_many_owned(4).unwrap();
        assert_eq!(["a", "b"].map(|key| permits.of(key, 4).available_permits()), [0, 4]);
        drop(busy);
        permits.of("c", 4);
        assert_eq!(permits.0.lock().len(), 1);
    }
}
