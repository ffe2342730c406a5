//! What the servers serve and trust, and how that changes with no failed request.
//!
//! MinIO reloads a serving certificate while it runs, and reads authorities only when it starts. So a new CA takes
//! three stages, each found again from what the pods are: every pod comes to trust both, the leaf is swapped, and once
//! every pod is seen to serve it, the old CA is dropped.

use jiff::SignedDuration;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::{Value, json};
use tenantry_api::{
    CertificateStatus, CertificatesStatus, CustomCertificates, Pool, StringMap,
    names::{self, Names},
    non_empty,
};
use tenantry_pki::{Certificate, bundle};
use tenantry_runtime::digest;

use super::{
    Planner,
    material::{Hosts, Material, OWN, Supplied, authority_key},
    workload::Workload,
};
use crate::{
    pods,
    problem::{Problem, Reason, some_of},
    record::{Mounted, Settings},
    render::{self, layout, pod::certificate_key, trimmed},
};

#[derive(Debug, Default)]
pub(super) struct Deployment {
    pub mounted: Mounted,
    /// The certificates copy.
    pub files: StringMap,
    /// The content of [`Mounted::trust`], unless that stays as it is.
    trust: Option<String>,
    /// The leaves in the copy that a server may greet the operator with.
    leaves: Vec<Certificate>,
    /// Whether the copy holds what the sources do, and no earlier CA is trusted any more.
    is_final: bool,
    /// Why the sources cannot be used.
    problem: Option<Problem>,
}

impl Deployment {
    pub fn secrets(&self, names: Names<'_>) -> impl Iterator<Item = Value> + use<> {
        let copy =
            (!self.files.is_empty()).then(|| render::secret(&names.certificates_copy(), "certificates", &self.files));
        let trust = self.mounted.trust.as_ref().zip(self.trust.clone());
        let trust =
            trust.map(|(name, pem)| render::immutable_secret(name, "trust", &[(names::CA_KEY.into(), pem)].into()));
        trust.into_iter().chain(copy)
    }
}

fn leaves(files: &StringMap) -> Vec<Certificate> {
    let chains = files.iter().filter(|(key, _)| key.ends_with("public.crt"));
    chains.filter_map(|(_, pem)| Certificate::parse_all(pem.as_bytes()).ok()?.into_iter().next()).collect()
}

fn is_serving_file(key: &str) -> bool {
    key.starts_with("hostname-") || ["public.crt", "private.key", names::SERVER_NAME_KEY].contains(&key)
}

/// A pair's files by path, with the authorities that came with it for when its source goes missing.
fn files_of(prefix: &str, (chain, key): (&str, &str), supplied: &Supplied) -> [(String, String); 3] {
    let Supplied { pair, authorities, .. } = supplied;
    [(chain, pair.chain_pem()), (key, pair.key_pem().into()), ("issuers.crt", bundle(authorities))]
        .map(|(name, content)| (certificate_key(&format!("{prefix}{name}")), content))
}

impl Planner<'_> {
    pub(super) fn hosts(&self, settings: &Settings, pools: &[&Pool]) -> Hosts {
        let domain = layout::peer_domain(self.names, settings);
        let pods = pools.iter().flat_map(|pool| layout::pods(self.names, pool));
        Hosts { all: pods.map(|pod| format!("{pod}.{domain}")).collect(), is_alone: layout::is_alone(pools) }
    }

    pub(super) fn deployment(&self, settings: &Settings, material: &Material, fresh: bool) -> Deployment {
        let copy = self.seen.children.secret(&self.names.certificates_copy()).unwrap_or_default();
        let mut deployment = Deployment { is_final: true, ..Deployment::default() };
        let mut trusted: Vec<_> = material.authorities.iter().flat_map(|(_, found)| found).cloned().collect();
        if settings.tls {
            let hosts = self.hosts(settings, &self.pools_of(settings));
            match material.lead(&hosts, self.seen.now) {
                Ok(lead) => trusted.extend(self.stage(&mut deployment, settings, material, lead, &hosts, &copy, fresh)),
                Err(problem) => {
                    let (mounted, leaves) = (self.record.mounted.clone(), leaves(&copy));
                    return Deployment {
                        mounted,
                        leaves,
                        files: copy,
                        problem: Some(problem),
                        ..Deployment::default()
                    };
                }
            }
        } else if self.seen.server_pods().any(|pod| !pods::annotation(pod, names::CERTIFICATES).is_empty()) {
            // Servers that are about to stop still need these.
            deployment.files.extend(copy.into_iter().filter(|(key, _)| is_serving_file(key) || key == names::CA_KEY));
        }
        for (prefix, supplied) in &material.clients {
            deployment.files.extend(files_of(prefix, ("client.crt", "client.key"), supplied));
            deployment.mounted.files.extend(["client.crt", "client.key"].map(|name| format!("{prefix}{name}")));
        }
        deployment
            .files
            .extend(material.authorities.iter().map(|(secret, found)| (authority_key(secret), bundle(found))));
        deployment.files.retain(|_, content| !content.is_empty());

        deployment.trust = Some(bundle(&trusted)).filter(|pem| !pem.is_empty());
        deployment.mounted.trust =
            deployment.trust.as_ref().map(|pem| self.names.child(&format!("trust-{}", digest(pem))));
        deployment.mounted.fulfilled.clone_from(&self.record.mounted.fulfilled);
        deployment
    }

    /// Fills in the serving files for the current stage, and returns the authorities that the servers need for it.
    #[expect(clippy::too_many_arguments, reason = "each is one thing that a stage depends on")]
    fn stage(
        &self,
        deployment: &mut Deployment,
        settings: &Settings,
        material: &Material,
        (lead, server_name): (&Supplied, String),
        hosts: &Hosts,
        copy: &StringMap,
        fresh: bool,
    ) -> Vec<Certificate> {
        let now = self.seen.now;
        let known: Vec<_> =
            material.authorities.iter().flat_map(|(_, found)| found).chain(&material.cluster).cloned().collect();
        // A certificate that only has public names is never seen by a peer, so its renewal must restart nothing.
        let inside = [hosts.all.clone(), self.service_names(settings)].concat();
        let is_inside = |it: &&Supplied| it.pair == lead.pair || inside.iter().any(|name| it.pair.leaf.covers(name));
        let pairs = material.serving.iter().map(|(_, supplied)| supplied).filter(is_inside);
        let mut anchors: Vec<_> =
            pairs.flat_map(|it| it.pair.anchors(&[it.authorities.clone(), known.clone()].concat(), now)).collect();

        let mut files = StringMap::from([(names::SERVER_NAME_KEY.into(), server_name)]);
        files
            .extend([("public.crt".into(), lead.pair.chain_pem()), ("private.key".into(), lead.pair.key_pem().into())]);
        for (directory, supplied) in &material.serving {
            files.extend(files_of(&format!("{directory}/"), ("public.crt", "private.key"), supplied));
        }

        let trusts_them =
            |pod| anchors.iter().all(|it| pods::annotation(pod, pods::ANCHORS).contains(&it.fingerprint()));
        let served_now =
            copy.get("public.crt").and_then(|pem| Certificate::parse_all(pem.as_bytes()).ok()?.into_iter().next());
        let nothing_to_lose = fresh || !served_now.is_some_and(|leaf| leaf.is_current(now));
        let swapped = nothing_to_lose || self.seen.server_pods().all(trusts_them);
        deployment.files = if swapped {
            files.clone()
        } else {
            copy.clone().into_iter().filter(|(key, _)| is_serving_file(key)).collect()
        };
        deployment.leaves = leaves(&deployment.files);

        let held =
            copy.get(names::CA_KEY).and_then(|pem| Certificate::parse_all(pem.as_bytes()).ok()).unwrap_or_default();
        let outgoing: Vec<_> = held.into_iter().filter(|old| !anchors.contains(old)).collect();
        let all_serve =
            swapped && self.pods_serving_another(&deployment.leaves).is_empty() && self.seen.whole_for.is_some();
        deployment.is_final = swapped && (outgoing.is_empty() || nothing_to_lose || all_serve);
        if !deployment.is_final {
            anchors.extend(outgoing);
        }
        deployment.files.insert(names::CA_KEY.into(), bundle(&anchors));
        deployment.mounted.anchors = anchors
            .iter()
            .map(Certificate::fingerprint)
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect();

        // MinIO looks for further pairs only when it starts, so the directories that are to come are mounted at once.
        let directories = material
            .serving
            .iter()
            .filter(|_| material.serving.len() > 1)
            .map(|(directory, _)| format!("{directory}/"));
        let paths = |directory: String| ["public.crt", "private.key"].map(|name| format!("{directory}{name}"));
        deployment.mounted.files = std::iter::once(String::new()).chain(directories).flat_map(paths).collect();
        for key in deployment.mounted.files.iter().map(|path| certificate_key(path)) {
            if let Some(content) = files.remove(&key) {
                deployment.files.entry(key).or_insert(content);
            }
        }
        anchors
    }

    fn pods_serving_another(&self, leaves: &[Certificate]) -> Vec<String> {
        let serves_one = |name: &String| {
            self.seen.servers.served.get(name).is_some_and(|it| it.as_ref().is_ok_and(|it| leaves.contains(it)))
        };
        self.seen
            .server_pods()
            .filter(|pod| pods::is_ready(pod))
            .map(|pod| pods::name(pod).to_owned())
            .filter(|name| !serves_one(name))
            .collect()
    }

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
        if problems.is_empty() && material.problems.is_empty() && self.plan.certificate_problems.is_empty() {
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
