//! New keys, signing requests and certificates.

use std::time::Duration;

use jiff::Timestamp;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use time::OffsetDateTime;

use crate::{Certificate, Error, Pair};

const AUTHORITY_LIFETIME: Duration = Duration::from_secs(30 * 365 * 86_400);
/// Clocks differ between nodes, so a certificate is valid from a little before it was made.
const MAX_BACKDATING: Duration = Duration::from_secs(300);

/// Whom a certificate is for.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Subject {
    /// The subject's common name.
    pub common_name: String,
    /// The subject's organisation.
    pub organisation: Option<String>,
    /// DNS names and IP addresses.
    pub names: Vec<String>,
}

impl Subject {
    pub(crate) fn params(&self) -> Result<CertificateParams, Error> {
        let mut params = CertificateParams::new(self.names.clone())?;
        params.distinguished_name = DistinguishedName::new();
        if let Some(organisation) = &self.organisation {
            params.distinguished_name.push(DnType::OrganizationName, organisation);
        }
        params.distinguished_name.push(DnType::CommonName, &self.common_name);
        Ok(params)
    }
}

/// A P-256 key, as PKCS#8 PEM.
pub fn new_key() -> Result<String, Error> {
    Ok(KeyPair::generate()?.serialize_pem())
}

/// A PKCS#10 request, as PEM.
pub fn signing_request(key: &str, subject: &Subject) -> Result<String, Error> {
    let key = KeyPair::from_pem(key).map_err(|_| Error::NoKey)?;
    Ok(subject.params()?.serialize_request(&key)?.pem()?)
}

/// A certificate authority.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Authority(pub Pair);

impl Authority {
    /// A new authority, which can sign servers' certificates and no other authority's.
    pub fn generate(name: &str, now: Timestamp) -> Result<Self, Error> {
        let mut params = Subject { common_name: name.into(), ..Subject::default() }.params()?;
        set_validity(&mut params, now, AUTHORITY_LIFETIME)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let key = KeyPair::generate()?;
        Pair::parse(params.self_signed(&key)?.pem().as_bytes(), key.serialize_pem().as_bytes()).map(Self)
    }

    /// The certificate that clients trust.
    pub fn certificate(&self) -> &Certificate {
        &self.0.leaf
    }

    /// A server's certificate, with a new key.
    pub fn issue(&self, subject: &Subject, now: Timestamp, lifetime: Duration) -> Result<Pair, Error> {
        let own_key = KeyPair::from_pem(self.0.key_pem()).map_err(|_| Error::NoKey)?;
        let issuer = Issuer::from_ca_cert_der(&self.certificate().der, own_key)?;
        let mut params = subject.params()?;
        set_validity(&mut params, now, lifetime)?;
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        Pair::parse(params.signed_by(&key, &issuer)?.pem().as_bytes(), key.serialize_pem().as_bytes())
    }
}

pub(crate) fn set_validity(params: &mut CertificateParams, now: Timestamp, lifetime: Duration) -> Result<(), Error> {
    let date = |at: Result<Timestamp, jiff::Error>| {
        let date = at.ok().and_then(|at| OffsetDateTime::from_unix_timestamp(at.as_second()).ok());
        date.ok_or_else(|| Error::Generate("its lifetime is too long".into()))
    };
    params.not_before = date(now.checked_sub(MAX_BACKDATING.min(lifetime / 10)))?;
    params.not_after = date(now.checked_add(lifetime))?;
    Ok(())
}
