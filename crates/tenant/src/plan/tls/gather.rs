//! The certificates stage. It reads and checks certificates from every source. If one is missing or bad, the servers
//! keep the version in their copy, so that a bad one reaches no pod and holds up no other.

use tenantry_api::{CertificateSecret, names};
use tenantry_pki::Certificate;

use super::{
    certificates::{Certificates, OWN},
    issuance::Issuance,
    kes, sftp,
    sources::{
        CLIENT, SERVING, authority_key, from_copy, inherited_authorities, read_authorities, read_pair, read_serving,
    },
};
use crate::{
    keys::CLUSTER_AUTHORITY,
    plan::stage::{Inputs, Output},
    record::Record,
};

pub fn gather(inputs: &Inputs<'_>, record: &Record, out: &mut Output) -> Certificates {
    let (spec, sources, now) = (inputs.spec, &inputs.seen.sources, inputs.seen.now);
    let copy = inputs.own_secret(&inputs.names.certificates_copy());
    let cluster = sources.config_maps.get(CLUSTER_AUTHORITY).and_then(|map| map.data.get(names::CA_KEY));
    let cluster = cluster.and_then(|pem| Certificate::parse_all(pem).ok()).unwrap_or_default();
    let mut found = Certificates { cluster, inherited: inherited_authorities(inputs), ..Certificates::default() };
    let mut issuance = Issuance::default();
    // The signer is asked for one certificate at a time. KES's goes first, since its names need no outside approver.
    let for_kes = kes::serving(inputs, &mut issuance, &mut found, out);

    for (index, name) in listed(&spec.external_cert_secret) {
        let directory = format!("hostname-{}", index + 1);
        let read = sources.need_secret(name, "spec.externalCertSecret").and_then(|it| read_serving(name, it, now));
        let secret = found.or_report(read).or_else(|| from_copy(&copy, name, &format!("{directory}/"), SERVING));
        found.serving.extend(secret.map(|secret| (directory, secret)));
    }
    if let Some(issuer) = spec.issuer() {
        let secret = issuance.for_servers(inputs, record, issuer, &mut found, out);
        let secret = secret.or_else(|| from_copy(&copy, &inputs.names.tls_secret(), &format!("{OWN}/"), SERVING));
        found.serving.extend(secret.map(|secret| (OWN.into(), secret)));
    }

    let identity = listed(spec.external_client_cert_secret.as_slice()).map(|(_, name)| (String::new(), name));
    let others = listed(&spec.external_client_cert_secrets).map(|(index, name)| (format!("client-{index}/"), name));
    for (prefix, name) in identity.chain(others) {
        let read = sources.need_secret(name, "spec.externalClientCertSecrets").and_then(|it| read_pair(name, it, now));
        let secret = found.or_report(read).or_else(|| from_copy(&copy, name, &prefix, CLIENT));
        found.clients.extend(secret.map(|secret| (prefix, secret)));
    }

    for (_, name) in listed(&spec.external_ca_cert_secret) {
        let read = sources.need_secret(name, "spec.externalCaCertSecret").and_then(|it| read_authorities(name, it));
        let copied = || Certificate::parse_all(copy.get(&authority_key(name))?.as_bytes()).ok();
        let authorities = found.or_report(read).or_else(copied);
        found.authorities.extend(authorities.map(|it| (name.clone(), it)));
    }
    if spec.kes.is_some() || kes::depends_on_kes(inputs, record) {
        kes::add_files(inputs, for_kes, &copy, &mut found, out);
    }
    if spec.sftp() {
        sftp::add_host_key(inputs, record, &copy, &mut found, out);
    }
    found
}

/// The names in a list of Secrets, each with its place in the list.
fn listed(secrets: &[CertificateSecret]) -> impl Iterator<Item = (usize, &String)> {
    secrets.iter().map(|it| &it.name).enumerate().filter(|(_, name)| !name.is_empty())
}
