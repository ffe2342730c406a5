//! What status says about certificates.

use jiff::SignedDuration;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::json;
use tenantry_api::{CertificateStatus, CertificatesStatus, CustomCertificates, non_empty};
use tenantry_pki::Certificate;
use tenantry_runtime::digest;

use super::{
    Planner,
    certificates::Deployment,
    material::{Material, OWN},
    workload::Workload,
};
use crate::{
    problem::{Problem, Reason, some_of},
    render::trimmed,
};

impl Planner<'_> {
    /// Compares what the servers serve with what they should.
    pub(super) fn judge_certificates(&mut self, workload: &Workload, material: &Material) {
        let Deployment { leaves, is_final, problem, .. } = &workload.certificates;
        let mut problems = Vec::new();
        // A pending change to TLS or to the servers' names explains it, and is reported in its own right.
        let (settings, wanted) = (&workload.settings, self.wanted_domains());
        let is_leaving = !self.tenant.spec.tls()
            || (&wanted.peer_domain, &wanted.cluster_domain) != (&settings.peer_domain, &settings.cluster_domain);
        problems.extend(problem.clone().filter(|_| material.problems.is_empty() && !is_leaving));
        let behind = if settings.tls { self.pods_serving_another(leaves) } else { Vec::new() };
        if let Some(first) = behind.first() {
            let error =
                self.seen.servers.served.get(first).and_then(|it| it.clone().err()).map(|error| format!(" ({error})"));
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
        // Only ready servers are asked, and one that is starting may have mounted the certificate of an earlier spec.
        let were_asked = self.record.settled == Some(workload.digest()) && !self.seen.servers.served.is_empty();
        let is_known = were_asked || !settings.tls || self.tenant.spec.hibernates();
        if is_known && problems.is_empty() && material.problems.is_empty() && self.plan.certificate_problems.is_empty()
        {
            self.record.mounted.fulfilled = Some(self.certificate_fields());
        }
        for problem in problems {
            self.report_certificate_problem(problem);
        }
        let first_expiry = leaves.iter().map(|leaf| leaf.not_after).min();
        first_expiry.into_iter().for_each(|expiry| self.revisit_at(expiry));
        self.plan.certificates =
            Some(CertificatesStatus { not_after: first_expiry.map(Time), ..CertificatesStatus::default() });
    }

    fn certificate_fields(&self) -> String {
        let spec = &self.tenant.spec;
        let external = [&spec.external_cert_secret, &spec.external_ca_cert_secret, &spec.external_client_cert_secrets];
        let config = trimmed(json!(spec.cert_config));
        let names = json!([spec.service_name(), non_empty(&spec.peer_domain), non_empty(&spec.cluster_domain)]);
        digest(&json!([spec.issuer(), config, external, spec.external_client_cert_secret, names]))
    }

    /// Trouble with a renewal leaves the Tenant ready, as the servers still run what this spec asks for.
    fn report_certificate_problem(&mut self, mut problem: Problem) {
        problem.blocks &= self.record.mounted.fulfilled != Some(self.certificate_fields());
        self.plan.certificate_problems.push(problem.clone());
        self.report(problem);
    }

    pub(super) fn report_certificates(&mut self, material: Material) {
        self.remove_finished_request();
        for problem in material.problems {
            self.report_certificate_problem(problem);
        }
        let serving = material
            .serving
            .iter()
            .filter(|(directory, _)| directory != OWN)
            .map(|(_, it)| (&it.secret, &it.pair.leaf));
        let clients = material.clients.values().map(|it| (&it.secret, &it.pair.leaf));
        let authorities = material
            .authorities
            .iter()
            .filter_map(|(secret, found)| Some((secret, found.iter().min_by_key(|it| it.not_after)?)));
        let custom = CustomCertificates {
            minio: self.describe(serving),
            client: self.describe(clients),
            minio_cas: self.describe(authorities),
        };
        let status = self.plan.certificates.get_or_insert_default();
        status.auto_cert_enabled = Some(self.tenant.spec.issuer().is_some());
        status.custom_certificates = Some(custom).filter(|custom| *custom != CustomCertificates::default());
    }

    /// The user's own certificates, with a warning for each that is close to its end.
    fn describe<'c>(
        &mut self,
        certificates: impl Iterator<Item = (&'c String, &'c Certificate)>,
    ) -> Option<Vec<CertificateStatus>> {
        let days = |count: i32| SignedDuration::from_hours(i64::from(count) * 24);
        let mut described = Vec::new();
        for (secret, certificate) in certificates {
            let (expiry, left) = (certificate.not_after, certificate.not_after.duration_since(self.seen.now));
            let usual = days(30).min(expiry.duration_since(certificate.not_before) / 4);
            if left < self.tenant.spec.cert_expiry_alert_threshold.map_or(usual, days) {
                self.report(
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
}
