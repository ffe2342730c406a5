//! What status says about certificates.

use jiff::SignedDuration;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::json;
use tenantry_api::{CertificateStatus, CertificatesStatus, CustomCertificates, TenantSpec, non_empty};
use tenantry_pki::Certificate;
use tenantry_runtime::digest;

use super::readiness::Readiness;
use crate::{
    json::trimmed,
    plan::{
        stage::{Inputs, Output},
        tls::{self, Certificates, CertificatesCopy, OWN},
        workload::{InForce, Workload},
    },
    problem::{Problem, Reason, some_of},
};

pub struct TlsStatus {
    pub status: CertificatesStatus,
    pub problems: Vec<Problem>,
    /// The next [`crate::record::Mounted::fulfilled`].
    pub fulfilled: Option<String>,
}

pub fn certificates(inputs: &Inputs<'_>, in_force: &InForce, readiness: &Readiness, out: &mut Output) -> TlsStatus {
    let InForce { record, workload, certificates: found, certificate_problem, .. } = in_force;
    let asked_for = Some(certificate_fields(inputs.spec));
    let of_servers = workload.iter().flat_map(|workload| compare_with_served(inputs, workload, found));
    let mut problems: Vec<_> = of_servers.chain(found.problems.iter().cloned()).collect();
    for problem in &mut problems {
        // Trouble with a renewal leaves the Tenant ready, since the servers still run what this spec asks for.
        problem.blocks &= record.mounted.fulfilled != asked_for;
        out.report(problem.clone());
    }
    problems.splice(..0, certificate_problem.clone());
    // Only ready servers are asked, and one that is starting may have mounted the certificate of an earlier spec.
    let is_known = workload.as_ref().is_some_and(|workload| {
        let were_asked = readiness.settled == Some(workload.digest()) && !inputs.seen.servers.served.is_empty();
        were_asked || !workload.settings.tls || inputs.spec.hibernates()
    });
    let fulfilled = if is_known && problems.is_empty() { asked_for } else { record.mounted.fulfilled.clone() };

    let first_expiry = workload.iter().flat_map(|it| &it.certificates.leaves).map(|leaf| leaf.not_after).min();
    first_expiry.into_iter().for_each(|expiry| out.revisit_at(expiry));
    let serving =
        found.serving.iter().filter(|(directory, _)| directory != OWN).map(|(_, it)| (&it.name, &it.pair.leaf));
    let authorities =
        found.authorities.iter().filter_map(|(name, all)| Some((name, all.iter().min_by_key(|it| it.not_after)?)));
    let custom = CustomCertificates {
        minio: describe(inputs, serving, out),
        client: describe(inputs, found.clients.values().map(|it| (&it.name, &it.pair.leaf)), out),
        minio_cas: describe(inputs, authorities, out),
    };
    let status = CertificatesStatus {
        not_after: first_expiry.map(Time),
        auto_cert_enabled: Some(inputs.spec.issuer().is_some()),
        custom_certificates: Some(custom).filter(|custom| *custom != CustomCertificates::default()),
    };
    TlsStatus { status, problems, fulfilled }
}

/// Compares what the servers serve with what they should.
fn compare_with_served(inputs: &Inputs<'_>, workload: &Workload, found: &Certificates) -> Vec<Problem> {
    let CertificatesCopy { leaves, is_final, problem, .. } = &workload.certificates;
    let mut problems = Vec::new();
    // If a change to TLS or to the servers' names is pending, that is the cause, and it has a report of its own.
    let (settings, wanted) = (&workload.settings, inputs.wanted_domains());
    let is_leaving = !inputs.spec.tls()
        || (&wanted.peer_domain, &wanted.cluster_domain) != (&settings.peer_domain, &settings.cluster_domain);
    problems.extend(problem.clone().filter(|_| found.problems.is_empty() && !is_leaving));
    let behind = if settings.tls { tls::pods_serving_another(inputs.seen, leaves) } else { Vec::new() };
    if let Some(first) = behind.first() {
        let error =
            inputs.seen.servers.served.get(first).and_then(|it| it.clone().err()).map(|error| format!(" ({error})"));
        problems.push(Reason::CertificateReloading.because(format!(
                "{} do not serve the current certificate yet{}; the kubelet and MinIO each take up to a minute or two to load it",
                some_of(&behind),
                error.unwrap_or_default()
            )));
    } else if !is_final && problem.is_none() {
        problems.push(
            Reason::CertificateReloading
                .because("the certificate's CA is changing: every server must trust the new one first"),
        );
    }
    problems
}

/// A digest of the spec's fields that decide what the servers serve.
fn certificate_fields(spec: &TenantSpec) -> String {
    let external = [&spec.external_cert_secret, &spec.external_ca_cert_secret, &spec.external_client_cert_secrets];
    let config = trimmed(json!(spec.cert_config));
    let names = json!([spec.service_name(), non_empty(&spec.peer_domain), non_empty(&spec.cluster_domain)]);
    digest(&json!([spec.issuer(), config, external, spec.external_client_cert_secret, names]))
}

/// The user's own certificates, with a warning for each that is close to its end.
fn describe<'c>(
    inputs: &Inputs<'_>,
    certificates: impl Iterator<Item = (&'c String, &'c Certificate)>,
    out: &mut Output,
) -> Option<Vec<CertificateStatus>> {
    let days = |count: i32| SignedDuration::from_hours(i64::from(count) * 24);
    let mut described = Vec::new();
    for (secret, certificate) in certificates {
        let (expiry, left) = (certificate.not_after, certificate.not_after.duration_since(inputs.seen.now));
        let usual = days(30).min(expiry.duration_since(certificate.not_before) / 4);
        if left < inputs.spec.cert_expiry_alert_threshold.map_or(usual, days) {
            out.report(
                Reason::CertificateExpiring
                    .because(format!("the certificate in Secret {secret} expires at {expiry}; renew it")),
            );
        }
        described.push(CertificateStatus {
            cert_name: Some(secret.clone()),
            domains: Some(certificate.names.clone()),
            expiry: Some(expiry.to_string()),
            expires_in: Some(format!("{} days", left.as_hours() / 24)),
            serial_no: Some(certificate.serial.clone()),
        });
    }
    Some(described).filter(|described| !described.is_empty())
}
