//! The certificate that a replica serves: the administrator's, or else the one that the leader obtained.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use tenantry_pki::Pair;
use tenantry_runtime::Error;
use tokio::time;

use crate::{
    State,
    secrets::{ADMIN_SECRET, ISSUED_SECRET},
};

pub const POLL_EVERY: Duration = Duration::from_secs(10);

impl State {
    pub async fn follow_certificate(&self, on_loaded: impl Fn()) {
        let (mut served, mut given, mut last_warning) = (None, None, None);
        let mut pause = Duration::from_millis(500);
        loop {
            match self.choose(&mut given).await {
                Ok((chosen, fault)) => {
                    if let Some(fault) = fault.as_ref().filter(|_| fault != last_warning) {
                        tracing::warn!("Secret {ADMIN_SECRET} is not used for STS: {fault}; correct it, or delete it");
                    }
                    last_warning = fault;
                    if let Some(pair) = chosen.filter(|pair| served.as_ref() != Some(pair)) {
                        self.present(&pair);
                        served = Some(pair);
                    }
                    // While there is no certificate, each binding's status says what is wrong.
                    if served.take_if(|pair| !pair.leaf.is_current(Timestamp::now())).is_some() {
                        *self.tls.lock() = None;
                    }
                    on_loaded();
                }
                Err(error) => tracing::warn!("{error}"),
            }
            // A first certificate is usually moments away.
            pause = if served.is_some() { POLL_EVERY } else { (pause * 5 / 4).min(POLL_EVERY) };
            time::timeout(pause, self.issued.notified()).await.ok();
        }
    }

    /// Returns the pair to serve, and any fault in the administrator's. After a bad renewal, `given` keeps the last
    /// good one.
    async fn choose(&self, given: &mut Option<Pair>) -> Result<(Option<Pair>, Option<String>), Error> {
        let now = Timestamp::now();
        let (pair, fault) = match self.secret(ADMIN_SECRET).await?.map(|secret| usable_pair(&secret, now)) {
            None => (None, None),
            Some(Ok(pair)) => (Some(pair), None),
            Some(Err(fault)) => (given.take().filter(|pair| pair.leaf.is_current(now)), Some(fault)),
        };
        given.clone_from(&pair);
        Ok(match pair {
            Some(pair) => (Some(pair), fault),
            None => (self.secret(ISSUED_SECRET).await?.and_then(|secret| usable_pair(&secret, now).ok()), fault),
        })
    }

    fn present(&self, pair: &Pair) {
        match pair.server_config() {
            Ok(config) => {
                tracing::info!(names = ?pair.leaf.names, until = %pair.leaf.not_after, "STS serves a new certificate");
                *self.tls.lock() = Some(Arc::new(config));
            }
            Err(error) => tracing::warn!(%error, "STS cannot serve its certificate"),
        }
    }
}

pub fn usable_pair(secret: &Secret, now: Timestamp) -> Result<Pair, String> {
    let value = |key: &str| secret.data.as_ref()?.get(key).map(|value| value.0.as_slice());
    let found = value("tls.crt").zip(value("tls.key")).or(value("public.crt").zip(value("private.key")));
    let (chain, key) = found.ok_or("it has neither tls.crt and tls.key, nor public.crt and private.key")?;
    let pair = Pair::parse(chain, key).map_err(|error| error.to_string())?;
    match &pair.leaf {
        leaf if !leaf.is_current(now) => Err(format!("it is valid from {} to {}", leaf.not_before, leaf.not_after)),
        leaf if !leaf.may_serve => Err("it is not for use by a server".into()),
        _ => Ok(pair),
    }
}
