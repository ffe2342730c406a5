//! What a certificate says.

use std::net::IpAddr;

use jiff::Timestamp;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use x509_parser::{certificate::X509Certificate, extensions::GeneralName, prelude::FromDer};

use crate::Error;

/// An X.509 certificate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Certificate {
    pub(crate) der: CertificateDer<'static>,
    pub(crate) public_key: Vec<u8>,
    /// The start of its validity.
    pub not_before: Timestamp,
    /// The end of its validity.
    pub not_after: Timestamp,
    /// Its DNS names and IP addresses. The common name is not among them, as no current client reads it.
    pub names: Vec<String>,
    /// Its serial number, in decimal.
    pub serial: String,
    /// Whether its extended key usage lets a server present it.
    pub may_serve: bool,
}

impl Certificate {
    /// Every certificate in PEM text, in order. There is at least one.
    pub fn parse_all(pem: &[u8]) -> Result<Vec<Self>, Error> {
        let parse = |der: Result<_, _>| Self::from_der(der.map_err(|_| Error::Damaged)?);
        let all: Vec<_> = CertificateDer::pem_slice_iter(without_bom(pem)).map(parse).collect::<Result<_, _>>()?;
        if all.is_empty() { Err(Error::NoCertificate) } else { Ok(all) }
    }

    /// A certificate as a server presents it.
    pub fn from_der(der: CertificateDer<'static>) -> Result<Self, Error> {
        let (_, parsed) = X509Certificate::from_der(&der).map_err(|_| Error::Damaged)?;
        // 9999-12-31, which means "never expires", is a little beyond what a Timestamp holds.
        let time = |at: x509_parser::time::ASN1Time| Timestamp::from_second(at.timestamp()).unwrap_or(Timestamp::MAX);
        let alternatives = parsed.subject_alternative_name().map_err(|_| Error::Damaged)?;
        let usage = parsed.extended_key_usage().map_err(|_| Error::Damaged)?;
        Ok(Self {
            public_key: parsed.public_key().raw.to_vec(),
            not_before: time(parsed.validity().not_before),
            not_after: time(parsed.validity().not_after),
            names: alternatives.iter().flat_map(|it| &it.value.general_names).filter_map(host).collect(),
            serial: parsed.serial.to_string(),
            may_serve: usage.is_none_or(|usage| usage.value.any || usage.value.server_auth),
            der: der.clone(),
        })
    }

    /// Whether a client that dials `host` would accept the certificate's names.
    pub fn covers(&self, host: &str) -> bool {
        let parent = host.split_once('.').map(|(_, parent)| parent);
        self.names.iter().any(|name| {
            name.eq_ignore_ascii_case(host)
                || name.strip_prefix("*.").zip(parent).is_some_and(|(wild, parent)| wild.eq_ignore_ascii_case(parent))
        })
    }

    /// Whether it is valid at `now`.
    pub fn is_current(&self, now: Timestamp) -> bool {
        (self.not_before..=self.not_after).contains(&now)
    }

    /// When two thirds of its lifetime are over.
    pub fn renew_at(&self) -> Timestamp {
        let lifetime = self.not_after.duration_since(self.not_before);
        self.not_after.checked_sub(lifetime / 3).unwrap_or(self.not_after)
    }

    /// The first 16 hex digits of its SHA-256.
    pub fn fingerprint(&self) -> String {
        let sum = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, &self.der);
        hex::encode(sum.as_ref().get(..8).unwrap_or_default())
    }

    /// The certificate as PEM.
    pub fn pem(&self) -> String {
        encode("CERTIFICATE", &self.der)
    }
}

/// Certificates as PEM, each once and in a fixed order, so that equal sets give equal text.
pub fn bundle<'a>(certificates: impl IntoIterator<Item = &'a Certificate>) -> String {
    certificates.into_iter().map(Certificate::pem).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

pub(crate) fn encode(label: &str, der: &[u8]) -> String {
    pem::encode_config(&pem::Pem::new(label, der), pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF))
}

/// Some Windows editors start a file with a byte-order mark.
pub(crate) fn without_bom(pem: &[u8]) -> &[u8] {
    pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem)
}

fn host(name: &GeneralName<'_>) -> Option<String> {
    match *name {
        GeneralName::DNSName(name) => Some(name.into()),
        GeneralName::IPAddress(bytes) => {
            let v4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
            v4.or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok().map(|address| address.to_string())
        }
        _ => None,
    }
}
