//! Reads what cert-manager has issued. It renews by itself, from the Certificate that is one of the Tenant's children.

use tenantry_pki::Subject;

use super::{
    certificates::{Certificates, TlsSecret},
    sources::read_serving,
};
use crate::{kinds::Kind, plan::stage::Inputs, problem::Reason};

pub fn read(inputs: &Inputs<'_>, subject: Subject, found: &mut Certificates) -> Option<TlsSecret> {
    let (seen, name, secret) = (inputs.seen, inputs.names.tls_secret(), inputs.names.cert_manager_secret());
    let read = seen.sources.secret(&secret).map(|source| read_serving(&secret, source, seen.now));
    if seen.children.unknown_kinds.contains(&Kind::CERTIFICATE) {
        let message = "cert-manager's Certificate CRD is not installed; install cert-manager, or choose another certConfig.issuer";
        found.problems.push(Reason::CrdMissing.because(message));
        return read?.ok();
    }
    let certificate = seen.children.get(Kind::CERTIFICATE, &name);
    let conditions = certificate.and_then(|it| it.body.pointer("/status/conditions")?.as_array()).into_iter().flatten();
    let not_ready = conditions.filter(|it| it.get("status").is_some_and(|status| status == "False"));
    let detail: String = not_ready.filter_map(|it| Some(format!(": {}", it.get("message")?.as_str()?))).collect();
    match &read {
        Some(Err(problem)) => found.problems.push(problem.clone()),
        Some(Ok(it)) if subject.names.iter().all(|name| it.pair.leaf.covers(name)) => {}
        _ => found.problems.push(
            Reason::CertificatePending
                .because(format!("waiting for cert-manager to issue Certificate {name} into Secret {secret}{detail}")),
        ),
    }
    found.for_cert_manager = Some(subject);
    read?.ok()
}
