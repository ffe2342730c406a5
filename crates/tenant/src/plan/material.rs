//! Reads and checks certificates from every source. One that is missing or bad is reported, and the copy that the
//! servers have of it stands in, so it reaches no pod and holds up no other.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tenantry_api::{CertificateSecret, StringMap, names};
use tenantry_pki::{Certificate, Pair};
use tenantry_runtime::Source;

use super::{Planner, kes::KesMaterial};
use crate::{
    observe::CLUSTER_AUTHORITY,
    problem::{Problem, Reason, some_of},
    render::pod::certificate_key,
};

/// The keys of a certificate and its private key, in each layout that is in use.
const LAYOUTS: [(&str, &str); 2] = [("tls.crt", "tls.key"), ("public.crt", "private.key")];

/// A pair, and the authorities that came with it.
#[derive(Clone, Debug)]
pub(super) struct Supplied {
    /// The Secret that it came from.
    pub secret: String,
    pub pair: Pair,
    pub authorities: Vec<Certificate>,
}

#[derive(Debug, Default)]
pub(super) struct Material {
    /// By directory. The user's come first, and the operator's own is last.
    pub serving: Vec<(String, Supplied)>,
    /// By the start of their paths.
    pub clients: BTreeMap<String, Supplied>,
    /// By Secret, in the spec's order.
    pub authorities: Vec<(String, Vec<Certificate>)>,
    /// The cluster's CA, which every server trusts.
    pub cluster: Vec<Certificate>,
    /// What MinIO's operator was given to trust. One counts only where it vouches for a certificate of the tenant's.
    pub inherited: Vec<Certificate>,
    /// Further files for the certificates directory, by path.
    pub files: StringMap,
    pub kes: Option<KesMaterial>,
    pub problems: Vec<Problem>,
}

/// The host names of a tenant's servers.
pub(super) struct Hosts {
    pub all: Vec<String>,
    /// A lone server is never dialled by its host name, so any name will do for it.
    pub is_alone: bool,
}

/// The directory of the certificate that the operator obtained.
pub(super) const OWN: &str = "hostname-0";

impl Material {
    /// Whether one of the serving certificates covers `host`.
    pub fn serves(&self, host: &str) -> bool {
        self.serving.iter().any(|(_, supplied)| supplied.pair.leaf.covers(host))
    }

    /// What a client must trust to accept `supplied`.
    pub fn anchors(&self, supplied: &Supplied, now: Timestamp) -> Vec<Certificate> {
        let listed = self.authorities.iter().flat_map(|(_, found)| found);
        let known = supplied.authorities.iter().chain(listed).chain(&self.cluster).chain(&self.inherited);
        supplied.pair.anchors(&known.cloned().collect::<Vec<_>>(), now)
    }

    /// The pair with which servers greet each other and the operator, and a name in it.
    pub fn lead(&self, hosts: &Hosts, now: Timestamp) -> Result<(&Supplied, String), Problem> {
        let current = || self.serving.iter().map(|(_, supplied)| supplied).filter(|it| it.pair.leaf.is_current(now));
        let missing =
            |it: &Supplied| -> Vec<_> { hosts.all.iter().filter(|host| !it.pair.leaf.covers(host)).cloned().collect() };
        let Some(best) = current().min_by_key(|it| missing(it).len()) else {
            return Err(Reason::CertificateInvalid.because("there is no current serving certificate; supply one"));
        };
        let name = match hosts.all.first() {
            Some(host) if missing(best).is_empty() => Some(host.clone()),
            _ if hosts.is_alone => best.pair.leaf.names.first().map(|name| name.replace('*', "minio")),
            _ => None,
        };
        name.map(|name| (best, name)).ok_or_else(|| {
            Reason::CertificateInvalid.because(format!(
                "Secret {}: the certificate lacks the servers' names {}; reissue it with those or a wildcard, \
                 or set requestAutoCert to true",
                best.secret,
                some_of(&missing(best))
            ))
        })
    }
}

impl Planner<'_> {
    pub(super) fn gather_certificates(&mut self) -> Material {
        let (tenant, sources, now) = (self.tenant, &self.seen.sources, self.seen.now);
        let spec = &tenant.spec;
        let copy = self.seen.children.secret(&self.names.certificates_copy()).unwrap_or_default();
        let cluster = sources
            .config_maps
            .get(CLUSTER_AUTHORITY)
            .and_then(|map| Certificate::parse_all(map.data.get(names::CA_KEY)?).ok());
        let inherited = self.inherited_authorities();
        let mut material = Material { cluster: cluster.unwrap_or_default(), inherited, ..Material::default() };
        // It comes first, as its names need no outside approver, and the signer is asked for one certificate at a time.
        let for_kes = self.kes_certificate(&mut material.problems);
        let listed = |secrets: &[CertificateSecret]| -> Vec<_> {
            secrets.iter().map(|it| it.name.clone()).enumerate().filter(|(_, name)| !name.is_empty()).collect()
        };

        for (index, name) in listed(&spec.external_cert_secret) {
            let directory = format!("hostname-{}", index + 1);
            let read =
                sources.need_secret(&name, "spec.externalCertSecret").and_then(|it| read_serving(&name, it, now));
            let supplied = read.map_err(|problem| material.problems.push(problem)).ok();
            let supplied =
                supplied.or_else(|| held(&copy, &name, &format!("{directory}/"), ("public.crt", "private.key")));
            material.serving.extend(supplied.map(|supplied| (directory, supplied)));
        }
        if let Some(issuer) = spec.issuer() {
            let supplied = self.obtain_certificate(issuer, &mut material.problems);
            let supplied = supplied
                .or_else(|| held(&copy, &self.names.tls_secret(), &format!("{OWN}/"), ("public.crt", "private.key")));
            material.serving.extend(supplied.map(|supplied| (OWN.into(), supplied)));
        }

        let identity =
            listed(spec.external_client_cert_secret.as_slice()).into_iter().map(|(_, name)| (String::new(), name));
        let others = listed(&spec.external_client_cert_secrets)
            .into_iter()
            .map(|(index, name)| (format!("client-{index}/"), name));
        for (prefix, name) in identity.chain(others) {
            let read =
                sources.need_secret(&name, "spec.externalClientCertSecrets").and_then(|it| read_pair(&name, it, now));
            let supplied = read.map_err(|problem| material.problems.push(problem)).ok();
            let supplied = supplied.or_else(|| held(&copy, &name, &prefix, ("client.crt", "client.key")));
            material.clients.extend(supplied.map(|supplied| (prefix, supplied)));
        }

        for (_, name) in listed(&spec.external_ca_cert_secret) {
            let read =
                sources.need_secret(&name, "spec.externalCaCertSecret").and_then(|it| read_authorities(&name, it));
            let found = read.map_err(|problem| material.problems.push(problem)).ok();
            let found = found.or_else(|| Certificate::parse_all(copy.get(&authority_key(&name))?.as_bytes()).ok());
            material.authorities.extend(found.map(|found| (name, found)));
        }
        self.gather_for_kes(for_kes, &copy, &mut material);
        self.gather_for_sftp(&copy, &mut material);
        material
    }
}

/// The key, in the certificates copy, of the authorities from one Secret.
pub(super) fn authority_key(secret: &str) -> String {
    format!("authority-{}", tenantry_runtime::digest(&secret))
}

pub(super) fn held(copy: &StringMap, secret: &str, prefix: &str, (chain, key): (&str, &str)) -> Option<Supplied> {
    let file = |name: &str| copy.get(&certificate_key(&format!("{prefix}{name}"))).map(String::as_bytes);
    let authorities = file("issuers.crt").and_then(|pem| Certificate::parse_all(pem).ok()).unwrap_or_default();
    Some(Supplied { secret: secret.into(), pair: Pair::parse(file(chain)?, file(key)?).ok()?, authorities })
}

fn invalid(secret: &str, problem: impl std::fmt::Display) -> Problem {
    Reason::CertificateInvalid.because(format!("Secret {secret}: {problem}; correct or replace it"))
}

/// The layout is told from the keys that are present, whatever the Secret's type says.
pub(super) fn read_pair(name: &str, source: &Source, now: Timestamp) -> Result<Supplied, Problem> {
    let value = |key: &str| source.data.get(key).filter(|value| !value.trim_ascii().is_empty());
    let (chain, key) = LAYOUTS.iter().find_map(|(chain, key)| value(chain).zip(value(key))).ok_or_else(|| {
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
    Ok(Supplied { secret: name.into(), pair, authorities: authorities.unwrap_or_default() })
}

pub(super) fn read_serving(name: &str, source: &Source, now: Timestamp) -> Result<Supplied, Problem> {
    match read_pair(name, source, now)? {
        Supplied { pair, .. } if !pair.leaf.may_serve => {
            Err(invalid(name, "its certificate's usages lack server auth"))
        }
        Supplied { pair, .. } if pair.leaf.names.is_empty() => {
            Err(invalid(name, "its certificate has no subject alternative name"))
        }
        supplied => Ok(supplied),
    }
}

/// `ca.crt` counts alone where there is one, as the `tls.crt` beside it is a leaf that is renewed often.
fn read_authorities(name: &str, source: &Source) -> Result<Vec<Certificate>, Problem> {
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
