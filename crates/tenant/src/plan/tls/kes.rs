//! KES's certificate, and the client certificate by which KES knows the servers.

use std::time::Duration;

use k8s_openapi::ByteString;
use serde_json::json;
use tenantry_api::{Issuer, StringMap, names};
use tenantry_pki::{Pair, Subject, bundle, client_certificate};
use tenantry_runtime::csr;

use super::{
    certificates::{Certificates, KesCertificates, TlsSecret},
    issuance::Issuance,
    order::Order,
    sources::{CLIENT, certificates_in, fingerprints, from_copy, read_pair, read_serving},
};
use crate::{
    environment::uses_own_kes,
    keys::{ISSUERS, KES_AUTHORITY, KES_CERTIFICATE, KES_KEY, PRIVATE_KEY, PUBLIC_CERTIFICATE, certificate_key},
    kinds::Kind,
    plan::stage::{Action, Inputs, Output, Target},
    pods,
    problem::{Problem, Reason},
    record::Record,
    render::manifest::{map, union},
};

const IDENTITY_LIFETIME: Duration = Duration::from_hours(365 * 24);
const IDENTITY_ROLE: &str = "kes-identity";

/// Whether a server that runs, or one that would start now, depends on the Tenant's KES.
pub fn depends_on_kes(inputs: &Inputs<'_>, record: &Record) -> bool {
    let in_force = record.settings.iter().map(|settings| settings.environment.as_str());
    let mut copies = in_force.chain(inputs.seen.pods.iter().map(|pod| pods::annotation(pod, names::ENVIRONMENT)));
    copies.any(|name| uses_own_kes(inputs.names, &inputs.own_secret(name)))
}

/// The certificate that KES should serve, if there is a good one.
pub fn serving(
    inputs: &Inputs<'_>,
    issuance: &mut Issuance,
    found: &mut Certificates,
    out: &mut Output,
) -> Option<TlsSecret> {
    let Inputs { spec, names, seen, .. } = *inputs;
    let host = names.service_host(&names.kes_service(), &inputs.wanted_domains().cluster_domain);
    if let Some(name) = spec.kes.as_ref()?.external_cert_secret.as_ref().map(|it| &it.name).filter(|it| !it.is_empty())
    {
        let source = seen.sources.need_secret(name, "spec.kes.externalCertSecret");
        let read = source.and_then(|it| read_serving(name, it, seen.now)).and_then(|it| {
            let lacks = format!("Secret {name}: the certificate lacks KES's name {host}; reissue it with that");
            if it.pair.leaf.covers(&host) { Ok(it) } else { Err(Reason::CertificateInvalid.because(lacks)) }
        });
        return found.or_report(read);
    }
    let issuer = spec.cert_config.as_ref().and_then(|config| config.issuer).unwrap_or_default();
    let hosts = vec![format!("*.{host}"), host.clone()];
    let subject = match issuer {
        Issuer::Kubernetes => csr::subject(hosts),
        _ => Subject { common_name: names.kes(), organisation: None, names: hosts },
    };
    let order = Order { secret: names.kes_tls_secret(), lasting: subject.clone(), subject, needed: vec![host] };
    issuance.fulfil(inputs, issuer, order, found, out)
}

/// Adds what the servers need to reach KES. Whatever is missing is taken from `copy`, their certificates copy.
pub fn add_files(
    inputs: &Inputs<'_>,
    wanted: Option<TlsSecret>,
    copy: &StringMap,
    found: &mut Certificates,
    out: &mut Output,
) {
    if inputs.spec.external_client_cert_secret.as_ref().is_none_or(|it| it.name.is_empty()) {
        let in_force = from_copy(copy, &inputs.names.kes_identity_secret(), "", CLIENT);
        let own = inputs.spec.kes.as_ref().and_then(|_| found.or_report(identity(inputs, in_force.as_ref(), out)));
        found.clients.extend(own.or(in_force).map(|secret| (String::new(), secret)));
    }
    found.kes = next_copy(inputs, wanted, found);
    let trusted = found.kes.as_ref().map(|kes| bundle(&kes.trusted));
    let trusted = trusted.or_else(|| copy.get(&certificate_key(KES_AUTHORITY)).cloned());
    found.files.extend(trusted.map(|pem| (KES_AUTHORITY.into(), pem)));
}

/// KES knows the servers by their key, so a renewal makes a new certificate for the same key.
fn identity(inputs: &Inputs<'_>, in_force: Option<&TlsSecret>, out: &mut Output) -> Result<TlsSecret, Problem> {
    let Inputs { names, seen, .. } = *inputs;
    let name = names.kes_identity_secret();
    let certify = |key: &str| client_certificate(key, names.tenant, seen.now, IDENTITY_LIFETIME);
    let Some(source) = seen.sources.secret(&name) else {
        let pair = certify(&in_force.map_or_else(tenantry_pki::new_key, |it| Ok(it.pair.key_pem().into()))?)?;
        let data = map([(PUBLIC_CERTIFICATE, &pair.chain_pem()), (PRIVATE_KEY, pair.key_pem())]);
        let create = Action::CreateKeptSecret { name: name.clone(), role: IDENTITY_ROLE, data };
        let message = format!("Stored the servers' identity at KES in Secret {name}");
        out.step_before_record(create.with_event("IdentityCreated", message));
        return Ok(TlsSecret { name, pair, authorities: Vec::new() });
    };
    let inherited = seen.children.get(Kind::SECRET, &name).filter(|secret| secret.inherited);
    let metadata = inherited.map(|it| &it.metadata).or(seen.kept_secret(&name));
    let file = |key: &str| source.data.get(key).map(Vec::as_slice).unwrap_or_default();
    let (Some(metadata), Ok(mut pair)) = (metadata, Pair::parse(file(PUBLIC_CERTIFICATE), file(PRIVATE_KEY))) else {
        return read_pair(&name, source, seen.now);
    };
    let target = Target::exact(Kind::SECRET, metadata);
    if inherited.is_some() {
        // With these labels it loses its owner, and lives as long as the data that it unlocks.
        let labels =
            union([names.labels(), map([(names::KEPT_WITH_VOLUMES, names.tenant), (names::ROLE, IDENTITY_ROLE)])]);
        out.step_before_record(Action::Patch { target, change: json!({"metadata": {"labels": labels}}) });
    } else if seen.now >= pair.leaf.renew_at() {
        pair = certify(pair.key_pem())?;
        let change = json!({"data": {PUBLIC_CERTIFICATE: ByteString(pair.chain_pem().into())}});
        let message =
            format!("Secret {name} holds a new certificate for the same key, valid until {}", pair.leaf.not_after);
        out.step_before_record(Action::Patch { target, change }.with_event("CertificateIssued", message));
    }
    out.revisit_at(pair.leaf.renew_at());
    Ok(TlsSecret { name, pair, authorities: Vec::new() })
}

/// KES gets a certificate from a new CA once every server trusts that CA. The old CA stays trusted until no KES pod can
/// serve what it signed.
fn next_copy(inputs: &Inputs<'_>, wanted: Option<TlsSecret>, found: &Certificates) -> Option<KesCertificates> {
    let seen = inputs.seen;
    let mut copy = inputs.own_secret(&inputs.names.kes_certificates_copy());
    let before = certificates_in(&copy, names::CA_KEY);
    let incoming = wanted.as_ref().map(|it| found.anchors(it, seen.now)).unwrap_or_default();
    let trusts_them = |pod| {
        let trust = inputs.own_secret(pods::annotation(pod, pods::TRUST));
        incoming.iter().all(|it| trust.get(names::CA_KEY).is_some_and(|pem| pem.contains(&it.pem())))
    };
    let is_usable = certificates_in(&copy, KES_CERTIFICATE).first().is_some_and(|it| it.is_current(seen.now));
    if let Some(TlsSecret { pair, .. }) = wanted.filter(|_| !is_usable || seen.server_pods().all(trusts_them)) {
        copy.extend(map([
            (KES_CERTIFICATE, &pair.chain_pem()),
            (KES_KEY, pair.key_pem()),
            (ISSUERS, &bundle(&incoming)),
        ]));
    }
    let mut trusted = Some(certificates_in(&copy, ISSUERS)).filter(|it| !it.is_empty())?;
    let anchors = fingerprints(&trusted).join(",");
    if seen.kes_pods.iter().any(|pod| pods::annotation(pod, pods::ANCHORS) != anchors) {
        trusted.extend(before);
    }
    copy.insert(names::CA_KEY.into(), bundle(&trusted));
    trusted.extend(incoming);
    Some(KesCertificates { copy, anchors, trusted })
}
