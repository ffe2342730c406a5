//! The result of the certificates stage.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tenantry_api::{Pool, StringMap};
use tenantry_pki::{Certificate, Pair, Subject};

use super::hosts;
use crate::{
    layout,
    plan::stage::Inputs,
    problem::{Problem, Reason, some_of},
    record::Settings,
};

/// The directory of the certificate that the operator obtained.
pub const OWN: &str = "hostname-0";

/// A certificate and its key, with the authorities that came with them.
#[derive(Clone, Debug)]
pub struct TlsSecret {
    pub name: String,
    pub pair: Pair,
    pub authorities: Vec<Certificate>,
}

#[derive(Debug, Default)]
pub struct Certificates {
    /// By directory. The user's come first, and the operator's own is last.
    pub serving: Vec<(String, TlsSecret)>,
    /// By the start of their paths.
    pub clients: BTreeMap<String, TlsSecret>,
    /// By Secret, in the spec's order.
    pub authorities: Vec<(String, Vec<Certificate>)>,
    /// The cluster's CA, which every server trusts.
    pub cluster: Vec<Certificate>,
    /// What MinIO's operator was given to trust. One of these counts only if it signed a certificate of the tenant's.
    pub inherited: Vec<Certificate>,
    /// Further files for the certificates directory, by path.
    pub files: StringMap,
    pub kes: Option<KesCertificates>,
    /// What cert-manager is to issue.
    pub for_cert_manager: Option<Subject>,
    /// The status stage reports these, since it knows whether they keep the Tenant from being Ready.
    pub problems: Vec<Problem>,
}

#[derive(Debug)]
pub struct KesCertificates {
    /// What KES mounts.
    pub copy: StringMap,
    /// Fingerprints of the trust anchors of the certificate in it.
    pub anchors: String,
    /// What the servers must trust.
    pub trusted: Vec<Certificate>,
}

impl Certificates {
    pub fn or_report<T>(&mut self, result: Result<T, Problem>) -> Option<T> {
        result.map_err(|problem| self.problems.push(problem)).ok()
    }

    /// Whether one of the serving certificates covers `host`.
    pub fn serves(&self, host: &str) -> bool {
        self.serving.iter().any(|(_, secret)| secret.pair.leaf.covers(host))
    }

    /// What a client must trust to accept `secret`.
    pub fn anchors(&self, secret: &TlsSecret, now: Timestamp) -> Vec<Certificate> {
        let listed = self.authorities.iter().flat_map(|(_, found)| found);
        let known = secret.authorities.iter().chain(listed).chain(&self.cluster).chain(&self.inherited);
        secret.pair.anchors(&known.cloned().collect::<Vec<_>>(), now)
    }

    /// The pair that the servers of `pools` show to each other and to the operator, and a name in it.
    pub fn default_pair(
        &self,
        inputs: &Inputs<'_>,
        settings: &Settings,
        pools: &[&Pool],
    ) -> Result<(&TlsSecret, String), Problem> {
        let hosts = hosts::of_servers(inputs, settings, pools);
        let missing = |it: &TlsSecret| Vec::from_iter(hosts.iter().filter(|host| !it.pair.leaf.covers(host)).cloned());
        let current = self.serving.iter().map(|(_, it)| it).filter(|it| it.pair.leaf.is_current(inputs.seen.now));
        let Some(best) = current.min_by_key(|it| missing(it).len()) else {
            return Err(Reason::CertificateInvalid.because("there is no current serving certificate; supply one"));
        };
        let name = match hosts.first() {
            Some(host) if missing(best).is_empty() => Some(host.clone()),
            // A lone server is never dialled by its host name, so any name will do for it.
            _ if layout::is_alone(pools) => best.pair.leaf.names.first().map(|name| name.replace('*', "minio")),
            _ => None,
        };
        name.map(|name| (best, name)).ok_or_else(|| {
            Reason::CertificateInvalid.because(format!(
                "Secret {}: the certificate lacks the servers' names {}; reissue it with those or a wildcard, \
                 or set requestAutoCert to true",
                best.name,
                some_of(&missing(best))
            ))
        })
    }
}
