//! Reads certificates from Secrets, and from the copy that the servers have.

use std::collections::BTreeSet;

use jiff::Timestamp;
use tenantry_api::{StringMap, names};
use tenantry_pki::{Certificate, Pair};
use tenantry_runtime::Source;

use super::certificates::TlsSecret;
use crate::{
    keys::{ISSUERS, PRIVATE_KEY, PUBLIC_CERTIFICATE, certificate_key},
    plan::stage::Inputs,
    problem::{Problem, Reason},
};

/// The names of a certificate's file and of its private key's.
pub type FileNames = [&'static str; 2];
pub const SERVING: FileNames = [PUBLIC_CERTIFICATE, PRIVATE_KEY];
pub const CLIENT: FileNames = ["client.crt", "client.key"];
/// The layouts of Secret that are in use.
const LAYOUTS: [FileNames; 2] = [["tls.crt", "tls.key"], SERVING];

/// The key, in the certificates copy, of the authorities from one Secret.
pub fn authority_key(secret: &str) -> String {
    format!("authority-{}", tenantry_runtime::digest(&secret))
}

/// The certificates under one key of a copy. There are none if the key is missing or holds anything else.
pub fn certificates_in(copy: &StringMap, key: &str) -> Vec<Certificate> {
    copy.get(key).and_then(|pem| Certificate::parse_all(pem.as_bytes()).ok()).unwrap_or_default()
}

pub fn fingerprints(certificates: &[Certificate]) -> Vec<String> {
    Vec::from_iter(certificates.iter().map(Certificate::fingerprint).collect::<BTreeSet<_>>())
}

/// The last good content of Secret `name`, which is in `copy` under paths that start with `prefix`.
pub fn from_copy(copy: &StringMap, name: &str, prefix: &str, [chain, key]: FileNames) -> Option<TlsSecret> {
    let key_of = |file: &str| certificate_key(&format!("{prefix}{file}"));
    let pair = Pair::parse(copy.get(&key_of(chain))?.as_bytes(), copy.get(&key_of(key))?.as_bytes()).ok()?;
    Some(TlsSecret { name: name.into(), pair, authorities: certificates_in(copy, &key_of(ISSUERS)) })
}

/// What MinIO's operator was given to trust. The takeover's Secret keeps that.
pub fn inherited_authorities(inputs: &Inputs<'_>) -> Vec<Certificate> {
    match inputs.seen.sources.secret(&inputs.names.takeover_secret()) {
        Some(secret) => secret.data.get(names::CA_KEY).and_then(|pem| Certificate::parse_all(pem).ok()),
        None => inputs.seen.legacy.inquiry.as_ref().map(|inquiry| inquiry.authorities.clone()),
    }
    .unwrap_or_default()
}

fn invalid(secret: &str, problem: impl std::fmt::Display) -> Problem {
    Reason::CertificateInvalid.because(format!("Secret {secret}: {problem}; correct or replace it"))
}

/// The keys that are present tell the layout, whatever the Secret's type says.
pub fn read_pair(name: &str, source: &Source, now: Timestamp) -> Result<TlsSecret, Problem> {
    let value = |key: &str| source.data.get(key).filter(|value| !value.trim_ascii().is_empty());
    let (chain, key) = LAYOUTS.iter().find_map(|[chain, key]| value(chain).zip(value(key))).ok_or_else(|| {
        invalid(name, format!("it has keys {source:?}, and needs tls.crt and tls.key, or public.crt and private.key"))
    })?;
    let pair = Pair::parse(chain, key).map_err(|error| invalid(name, error))?;
    if !pair.leaf.is_current(now) {
        return Err(invalid(
            name,
            format!("its certificate is valid only from {} to {}", pair.leaf.not_before, pair.leaf.not_after),
        ));
    }
    let authorities = value(names::CA_KEY).map(|pem| Certificate::parse_all(pem)).transpose();
    let authorities = authorities.map_err(|error| invalid(name, format!("{}: {error}", names::CA_KEY)))?;
    Ok(TlsSecret { name: name.into(), pair, authorities: authorities.unwrap_or_default() })
}

pub fn read_serving(name: &str, source: &Source, now: Timestamp) -> Result<TlsSecret, Problem> {
    match read_pair(name, source, now)? {
        TlsSecret { pair, .. } if !pair.leaf.may_serve => {
            Err(invalid(name, "its certificate's usages lack server auth"))
        }
        TlsSecret { pair, .. } if pair.leaf.names.is_empty() => {
            Err(invalid(name, "its certificate has no subject alternative name"))
        }
        secret => Ok(secret),
    }
}

/// If there is a `ca.crt`, only that counts, since the `tls.crt` beside it is a leaf that is renewed often.
pub fn read_authorities(name: &str, source: &Source) -> Result<Vec<Certificate>, Problem> {
    let present = |key: &&str| source.data.get(*key).is_some_and(|value| !value.trim_ascii().is_empty());
    let parse = |key: &str| Certificate::parse_all(source.data.get(key).map(Vec::as_slice).unwrap_or_default());
    if let Some(key) = [names::CA_KEY, "public.crt", "tls.crt"].into_iter().find(present) {
        return parse(key).map_err(|error| invalid(name, format!("{key}: {error}")));
    }
    let found: Vec<_> = source.data.keys().filter_map(|key| parse(key).ok()).flatten().collect();
    if found.is_empty() {
        Err(invalid(name, format!("none of its keys {source:?} holds a PEM certificate")))
    } else {
        Ok(found)
    }
}
