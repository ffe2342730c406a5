//! A certificate chain with its key.

use jiff::Timestamp;
use rustls::{
    RootCertStore, ServerConfig,
    client::verify_server_cert_signed_by_trust_anchor,
    crypto::aws_lc_rs::default_provider,
    pki_types::{PrivateKeyDer, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};

use crate::{
    Certificate, Error,
    certificate::{encode, without_bom},
};

/// A certificate, the intermediates that came with it, and the key that matches it.
#[derive(Clone, PartialEq, Eq)]
pub struct Pair {
    /// The certificate itself.
    pub leaf: Certificate,
    intermediates: Vec<Certificate>,
    key: String,
}

impl Pair {
    /// Reads PEM. The key may be PKCS#1, PKCS#8 or SEC1.
    pub fn parse(chain: &[u8], key: &[u8]) -> Result<Self, Error> {
        let mut chain = Certificate::parse_all(chain)?.into_iter();
        let leaf = chain.next().ok_or(Error::NoCertificate)?;
        let der = PrivateKeyDer::from_pem_slice(without_bom(key)).map_err(|_| Error::NoKey)?;
        let label = match der {
            PrivateKeyDer::Pkcs1(_) => "RSA PRIVATE KEY",
            PrivateKeyDer::Sec1(_) => "EC PRIVATE KEY",
            _ => "PRIVATE KEY",
        };
        let key = encode(label, der.secret_der());
        let loaded = default_provider().key_provider.load_private_key(der).map_err(|_| Error::NoKey)?;
        if loaded.public_key().is_none_or(|public| public.as_ref() != leaf.public_key) {
            return Err(Error::KeyMismatch);
        }
        Ok(Self { leaf, intermediates: chain.collect(), key })
    }

    /// The chain as PEM and nothing else. MinIO refuses a file with any other text in it.
    pub fn chain_pem(&self) -> String {
        std::iter::once(&self.leaf).chain(&self.intermediates).map(Certificate::pem).collect()
    }

    /// The key as PEM and nothing else.
    pub fn key_pem(&self) -> &str {
        &self.key
    }

    /// The TLS settings of a server that presents this pair.
    pub fn server_config(&self) -> Result<ServerConfig, Error> {
        let chain = std::iter::once(&self.leaf).chain(&self.intermediates).map(|it| it.der.clone()).collect();
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes()).map_err(|_| Error::NoKey)?;
        let builder =
            ServerConfig::builder_with_provider(default_provider().into()).with_safe_default_protocol_versions();
        builder.and_then(|it| it.with_no_client_auth().with_single_cert(chain, key)).map_err(|_| Error::Damaged)
    }

    /// What a client must trust to accept this pair: those of `authorities` that vouch for it, or else the top of its
    /// own chain, or else the certificate itself.
    pub fn anchors(&self, authorities: &[Certificate], now: Timestamp) -> Vec<Certificate> {
        let mut anchors: Vec<_> = authorities.iter().filter(|it| self.is_vouched_for_by(it, now)).cloned().collect();
        if anchors.is_empty() {
            let top = self.intermediates.iter().rev().find(|it| self.is_vouched_for_by(it, now));
            anchors.push(top.unwrap_or(&self.leaf).clone());
        }
        anchors
    }

    fn is_vouched_for_by(&self, authority: &Certificate, now: Timestamp) -> bool {
        let mut roots = RootCertStore::empty();
        let intermediates: Vec<_> = self.intermediates.iter().map(|it| it.der.clone()).collect();
        let at = UnixTime::since_unix_epoch(now.as_duration().unsigned_abs());
        let algorithms = default_provider().signature_verification_algorithms.all;
        // rustls ignores an anchor's own dates, and MinIO does not.
        authority.is_current(now)
            && roots.add(authority.der.clone()).is_ok()
            && ParsedCertificate::try_from(&self.leaf.der)
                .and_then(|leaf| {
                    verify_server_cert_signed_by_trust_anchor(&leaf, &roots, &intermediates, at, algorithms)
                })
                .is_ok()
    }
}

impl std::fmt::Debug for Pair {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Pair").field("names", &self.leaf.names).finish_non_exhaustive()
    }
}
