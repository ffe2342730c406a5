//! The certificate that the operator obtains: from its own CA, the cluster's signer or cert-manager.

use std::{net::IpAddr, time::Duration};

use jiff::SignedDuration;
use serde_json::json;
use tenantry_api::{Issuer, StringMap, names, non_empty};
use tenantry_pki::{Authority, Pair, Subject};
use tenantry_runtime::{Source, digest};

use super::{
    Action, Planner, Step,
    action::Target,
    material::{Supplied, read_pair, read_serving},
};
use crate::{
    kinds::Kind,
    problem::{Problem, Reason, some_of},
    record::Settings,
    render::{self, layout, trimmed},
    signing::{self, Verdict},
};

const DEFAULT_LIFETIME: Duration = Duration::from_hours(365 * 24);
/// The key, in the issued Secret and in the request's, of a digest of what was asked for.
pub const ORDER: &str = "order";
/// The key of the private key, in both Secrets.
pub const KEY: &str = "private.key";
/// How long a signer may take before it is thought absent.
const SIGNING_SECONDS: i64 = 30;
/// The cluster's signer backdates by five minutes. One that cuts lifetimes short must not cause a storm of requests.
const LEAST_AGE_AT_RENEWAL: SignedDuration = SignedDuration::from_mins(6);

impl Planner<'_> {
    /// The certificate at hand, which may be one that is about to be replaced.
    pub(super) fn obtain_certificate(&mut self, issuer: Issuer, problems: &mut Vec<Problem>) -> Option<Supplied> {
        let subject = self.subject(issuer);
        let name = self.names.tls_secret();
        let stored = self.seen.children.secret(&name).unwrap_or_default();
        let (supplied, outcome) = if issuer == Issuer::CertManager {
            self.ask_cert_manager(&subject)
        } else {
            self.retain(Kind::Secret, &name);
            let supplied = read_serving(&name, &Source::from(stored.clone()), self.seen.now).ok();
            let outcome = match issuer {
                Issuer::Internal => self.issue_internally(&subject, supplied.as_ref(), &stored),
                _ => self.ask_the_cluster(subject, supplied.as_ref(), &stored),
            };
            (supplied, outcome)
        };
        problems.extend(outcome.err());
        supplied
    }

    /// The names cover the settings in force and those that are wanted, so one certificate serves across a restart.
    fn subject(&self, issuer: Issuer) -> Subject {
        let (spec, namespace) = (&self.tenant.spec, self.names.namespace);
        let config = spec.cert_config.clone().unwrap_or_default();
        let wanted = self.wanted_domains();
        let mut names = Vec::new();
        for settings in std::iter::once(&wanted).chain(&self.record.settings) {
            names.push(format!("*.{}", layout::peer_domain(self.names, settings)));
            // A public CA refuses a whole request for one name inside the cluster.
            if issuer != Issuer::CertManager || wanted.peer_domain.is_none() {
                names.extend(self.service_names(settings));
            }
        }
        // `<service>.<namespace>` is a public name if a top-level domain is called like the namespace.
        let short = [spec.service_name().to_owned(), format!("{}.{namespace}", spec.service_name())];
        let may_ask = |name: &String| match issuer {
            Issuer::Internal => true,
            Issuer::Kubernetes => signing::is_approvable(name, namespace, self.options),
            Issuer::CertManager => wanted.peer_domain.is_none(),
        };
        names.extend(short.into_iter().filter(may_ask));
        names.extend(config.dns_names.iter().filter(|name| !name.is_empty()).map(|name| name.to_ascii_lowercase()));
        names.sort();
        names.dedup();
        match issuer {
            Issuer::Kubernetes => signing::subject(names),
            _ => Subject {
                common_name: non_empty(&config.common_name).unwrap_or(self.names.tenant).into(),
                organisation: config.organization_name.first().cloned(),
                names,
            },
        }
    }

    pub(super) fn service_names(&self, settings: &Settings) -> Vec<String> {
        let services =
            [self.tenant.spec.service_name().into(), self.names.console_service(), self.names.headless_service()];
        let forms = |service: String| {
            [
                self.names.service_host(&service, &settings.cluster_domain),
                format!("{service}.{}.svc", self.names.namespace),
            ]
        };
        services.into_iter().flat_map(forms).collect()
    }

    /// Whether the stored certificate is what `order` asks for, and has more than a third of its life left.
    fn is_fulfilled(
        &mut self,
        order: &str,
        supplied: Option<&Supplied>,
        stored: &StringMap,
        least_age: SignedDuration,
    ) -> bool {
        let Some(leaf) = supplied.map(|it| &it.pair.leaf).filter(|_| stored.get(ORDER).is_some_and(|it| it == order))
        else {
            return false;
        };
        let renew_at = leaf.renew_at().max(leaf.not_before.checked_add(least_age).unwrap_or(leaf.not_before));
        self.revisit_at(renew_at);
        self.seen.now < renew_at
    }

    fn store(&mut self, pair: &Pair, authority: Option<&Authority>, order: &str) -> Problem {
        let mut data = StringMap::from([
            ("public.crt".into(), pair.chain_pem()),
            (KEY.into(), pair.key_pem().into()),
            (ORDER.into(), order.into()),
        ]);
        data.extend(authority.map(|it| (names::CA_KEY.into(), it.certificate().pem())));
        let name = self.names.tls_secret();
        let event = Some((
            "CertificateIssued",
            format!("Secret {name} holds a new certificate, valid until {}", pair.leaf.not_after),
        ));
        let step = self.write(Kind::Secret, render::secret(&name, "certificate", &data));
        self.plan.steps.extend(step.map(|step| Step { event, ..step }));
        Reason::CertificatePending.because(format!("storing a new certificate in Secret {name}"))
    }

    fn issue_internally(
        &mut self,
        subject: &Subject,
        supplied: Option<&Supplied>,
        stored: &StringMap,
    ) -> Result<(), Problem> {
        let (name, now) = (self.names.authority_secret(), self.seen.now);
        let Some(secret) = self.seen.sources.secret(&name) else {
            // Two authorities of one name would make clients try the wrong one's key.
            let own_name = format!("{} {}", self.names.tenant, now.strftime("CA %F %T"));
            let Authority(pair) = Authority::generate(&own_name, now).map_err(failed)?;
            let data = [("tls.crt".into(), pair.chain_pem()), ("tls.key".into(), pair.key_pem().into())].into();
            let message = format!("Made a certificate authority, in Secret {name}");
            self.step(Action::Keep { name, role: "authority", data }.announced("AuthorityCreated", message));
            return Err(Reason::CertificatePending.because("making a certificate authority"));
        };
        let authority = Authority(read_pair(&name, secret, now)?.pair);
        let lifetime = self.tenant.certificate_lifetime.unwrap_or(DEFAULT_LIFETIME);
        let order = digest(&(subject, lifetime.as_secs(), authority.certificate().fingerprint()));
        if self.is_fulfilled(&order, supplied, stored, SignedDuration::ZERO) {
            return Ok(());
        }
        let pair = authority.issue(subject, now, lifetime).map_err(failed)?;
        Err(self.store(&pair, Some(&authority), &order))
    }

    fn ask_the_cluster(
        &mut self,
        subject: Subject,
        supplied: Option<&Supplied>,
        stored: &StringMap,
    ) -> Result<(), Problem> {
        let (lifetime, signer) = (self.tenant.certificate_lifetime, &self.options.signer);
        let order = digest(&(&subject, lifetime.map(|it| it.as_secs()), signer));
        if self.is_fulfilled(&order, supplied, stored, LEAST_AGE_AT_RENEWAL) {
            return Ok(());
        }
        let pending = |message: String| Reason::CertificatePending.because(message);
        let secret = self.names.request_secret();
        let kept = self.seen.children.secret(&secret).filter(|kept| kept.get(ORDER) == Some(&order));
        let Some(key) = kept.and_then(|mut kept| kept.remove(KEY)).filter(|key| stored.get(KEY) != Some(key)) else {
            let data = [(KEY.into(), tenantry_pki::new_key().map_err(failed)?), (ORDER.into(), order)].into();
            self.want(Kind::Secret, render::secret(&secret, "request", &data));
            return Err(pending("making a key for a new certificate".into()));
        };
        self.retain(Kind::Secret, &secret);

        let name = signing::name(self.names, &key);
        self.retain(Kind::CertificateSigningRequest, &name);
        let outside: Vec<_> = subject
            .names
            .iter()
            .filter(|it| !signing::is_approvable(it, self.names.namespace, self.options))
            .cloned()
            .collect();
        let otherwise = "set certConfig.issuer to Internal or CertManager, or use externalCertSecret";
        let Some(request) = self.seen.request.as_ref().filter(|request| request.metadata.name.as_ref() == Some(&name))
        else {
            self.step(Action::RequestCertificate {
                name: name.clone(),
                key,
                subject,
                lifetime,
                approve: outside.is_empty(),
            });
            return Err(pending(format!("submitting CertificateSigningRequest {name}")));
        };
        Err(match &request.verdict {
            Verdict::Signed(chain) => self.store(&Pair::parse(chain, key.as_bytes()).map_err(failed)?, None, &order),
            Verdict::Refused(why) => Reason::CertificateNotIssued.because(format!(
                "CertificateSigningRequest {name} was refused ({why}); delete it to ask again, or {otherwise}"
            )),
            Verdict::Approved if self.age(&request.metadata) > SIGNING_SECONDS => Reason::CertificateNotIssued.because(format!(
                "CertificateSigningRequest {name} is approved, and signer {signer} has not signed it; \
                 give the operator a --csr-signer that this cluster has, or {otherwise}"
            )),
            Verdict::Approved => pending(format!("waiting for signer {signer} to sign CertificateSigningRequest {name}")),
            // Only a request that this process has just written is known to hold what it seems to.
            Verdict::Undecided if outside.is_empty() => {
                self.step(Action::Delete(Target::exact(Kind::CertificateSigningRequest, &request.metadata)));
                pending(format!("submitting CertificateSigningRequest {name}"))
            }
            Verdict::Undecided => Reason::CertificateNotApproved.because(format!(
                "CertificateSigningRequest {name} has names outside this namespace's Services ({}), so an administrator must \
                 run `kubectl certificate approve {name}` or allow them with --csr-allowed-names; or {otherwise}",
                some_of(&outside)
            )),
        })
    }

    /// A request whose key is no longer wanted goes before that key's Secret, by which it is found.
    pub(super) fn remove_finished_request(&mut self) {
        let Some(request) = &self.seen.request else { return };
        let target = Target::new(Kind::CertificateSigningRequest, &request.metadata);
        if !self.wanted.contains(&(target.kind, target.name.clone())) {
            self.plan.steps.insert(0, Action::Delete(target).into());
        }
    }

    fn ask_cert_manager(&mut self, subject: &Subject) -> (Option<Supplied>, Result<(), Problem>) {
        let (name, secret) = (self.names.tls_secret(), self.names.cert_manager_secret());
        let read = self.seen.sources.secret(&secret).map(|source| read_serving(&secret, source, self.seen.now));
        let supplied = read.clone().and_then(Result::ok);
        if self.seen.children.unknown_kinds.contains(&Kind::Certificate) {
            let message = "cert-manager's Certificate CRD is not installed; install cert-manager, or choose another certConfig.issuer";
            return (supplied, Err(Reason::CrdMissing.because(message)));
        }
        let config = self.tenant.spec.cert_config.clone().unwrap_or_default();
        let (addresses, hosts): (Vec<_>, Vec<_>) =
            subject.names.iter().partition(|name| name.parse::<IpAddr>().is_ok());
        let spec = json!({
            "secretName": secret,
            "issuerRef": config.issuer_ref,
            "commonName": config.common_name,
            "subject": trimmed(json!({"organizations": config.organization_name})),
            "dnsNames": hosts,
            "ipAddresses": addresses,
            "duration": config.duration,
            "privateKey": {"algorithm": "ECDSA", "size": 256, "rotationPolicy": "Always"},
            "usages": ["digital signature", "server auth"],
        });
        self.want(Kind::Certificate, json!({"metadata": {"name": name}, "spec": trimmed(spec)}));

        let conditions = self
            .seen
            .children
            .get(Kind::Certificate, &name)
            .and_then(|it| it.body.pointer("/status/conditions")?.as_array());
        let not_ready =
            conditions.into_iter().flatten().filter(|it| it.get("status").is_some_and(|status| status == "False"));
        let detail: String = not_ready.filter_map(|it| Some(format!(": {}", it.get("message")?.as_str()?))).collect();
        let outcome = match read {
            Some(Err(problem)) => Err(problem),
            Some(Ok(it)) if subject.names.iter().all(|name| it.pair.leaf.covers(name)) => Ok(()),
            _ => Err(Reason::CertificatePending
                .because(format!("waiting for cert-manager to issue Certificate {name} into Secret {secret}{detail}"))),
        };
        (supplied, outcome)
    }
}

fn failed(error: tenantry_pki::Error) -> Problem {
    Reason::CertificateNotIssued.because(format!("{error}; check spec.certConfig"))
}
