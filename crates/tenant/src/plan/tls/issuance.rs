//! The certificates that the operator obtains: from its own CA, the cluster's signer or cert-manager.

use tenantry_api::{Issuer, StringMap, names};
use tenantry_runtime::Source;

use super::{
    cert_manager,
    certificates::{Certificates, TlsSecret},
    cluster_signer, hosts, internal_ca,
    order::{Issued, Order},
    sources::read_serving,
};
use crate::{
    keys::{ORDER, PRIVATE_KEY, PUBLIC_CERTIFICATE},
    kinds::Kind,
    plan::stage::{Inputs, Output},
    problem::Reason,
    record::Record,
    render::manifest::{map, secret},
};

/// The orders of one pass.
#[derive(Default)]
pub struct Issuance {
    /// Whether an earlier order uses the Tenant's one signing request, or creates its CA.
    is_issuer_busy: bool,
}

impl Issuance {
    /// The servers' present certificate, which may be about to be replaced.
    pub fn for_servers(
        &mut self,
        inputs: &Inputs<'_>,
        record: &Record,
        issuer: Issuer,
        found: &mut Certificates,
        out: &mut Output,
    ) -> Option<TlsSecret> {
        let subject = hosts::subject(inputs, record, issuer, record.settings.as_ref());
        if issuer == Issuer::CertManager {
            return cert_manager::read(inputs, subject, found);
        }
        let (spec, wanted) = (inputs.spec, inputs.wanted_domains());
        let mut needed = hosts::of_servers(inputs, &wanted, &Vec::from_iter(&spec.pools));
        needed.push(inputs.names.service_host(spec.service_name(), &wanted.cluster_domain));
        needed.extend(spec.cert_config.iter().flat_map(|it| it.names()).cloned());
        let lasting = hosts::subject(inputs, record, issuer, None);
        self.fulfil(inputs, issuer, Order { secret: inputs.names.tls_secret(), subject, lasting, needed }, found, out)
    }

    /// Asks the cluster's signer, or for any other `issuer` the Tenant's own CA. It returns the present certificate.
    pub fn fulfil(
        &mut self,
        inputs: &Inputs<'_>,
        issuer: Issuer,
        order: Order,
        found: &mut Certificates,
        out: &mut Output,
    ) -> Option<TlsSecret> {
        let name = &order.secret;
        let stored = inputs.own_secret(name);
        let present = read_serving(name, &Source::from(stored.clone()), inputs.seen.now).ok();
        let issue = if issuer == Issuer::Kubernetes { cluster_signer::issue } else { internal_ca::issue };
        let issued = issue(inputs, &order, present.as_ref(), &mut self.is_issuer_busy, out);
        if let Some(Issued { pair, authority, order }) = found.or_report(issued).flatten() {
            let mut data: StringMap =
                map([(PUBLIC_CERTIFICATE, &pair.chain_pem()), (PRIVATE_KEY, pair.key_pem()), (ORDER, &order)]);
            data.extend(authority.map(|pem| (names::CA_KEY.into(), pem)));
            let message = format!("Secret {name} holds a new certificate, valid until {}", pair.leaf.not_after);
            out.want_with_event(secret(name, "certificate", &data), "CertificateIssued", message);
            found
                .problems
                .push(Reason::CertificatePending.because(format!("storing a new certificate in Secret {name}")));
        } else if inputs.seen.children.get(Kind::SECRET, name).is_some_and(|secret| secret.inherited) {
            out.want(secret(name, "certificate", &stored));
        }
        out.retain(Kind::SECRET, name);
        present
    }
}
