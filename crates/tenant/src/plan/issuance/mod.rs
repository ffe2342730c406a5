//! The certificate that the operator obtains: from its own CA, the cluster's signer or cert-manager.

mod cert_manager;
mod cluster;

use std::time::Duration;

use jiff::SignedDuration;
use tenantry_api::{Issuer, StringMap, names, non_empty};
use tenantry_pki::{Authority, Pair, Subject};
use tenantry_runtime::{Source, digest};

use super::{
    Action, Planner, Step,
    material::{Supplied, read_pair, read_serving},
};
use crate::{
    kinds::Kind,
    problem::{Problem, Reason},
    record::Settings,
    render::{self, layout},
    signing,
};

const DEFAULT_LIFETIME: Duration = Duration::from_hours(365 * 24);
/// The key, in the issued Secret and in the request's, of a digest of what was asked for.
pub const ORDER: &str = "order";
/// The key of the private key, in both Secrets.
pub const KEY: &str = "private.key";

impl Planner<'_> {
    /// The certificate at hand, which may be one that is about to be replaced.
    pub(super) fn obtain_certificate(&mut self, issuer: Issuer, problems: &mut Vec<Problem>) -> Option<Supplied> {
        let subject = self.subject(issuer, self.record.settings.as_ref());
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
    /// An order leaves out those in force, or that restart would call for another certificate, and another approval.
    fn subject(&self, issuer: Issuer, in_force: Option<&Settings>) -> Subject {
        let (spec, namespace) = (&self.tenant.spec, self.names.namespace);
        let config = spec.cert_config.clone().unwrap_or_default();
        let wanted = self.wanted_domains();
        let mut names = Vec::new();
        for settings in std::iter::once(&wanted).chain(in_force) {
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
        let wanted = self.subject(Issuer::Internal, None);
        let order = digest(&(wanted, lifetime.as_secs(), authority.certificate().fingerprint()));
        if self.is_fulfilled(&order, supplied, stored, SignedDuration::ZERO) {
            return Ok(());
        }
        let pair = authority.issue(subject, now, lifetime).map_err(failed)?;
        Err(self.store(&pair, Some(&authority), &order))
    }
}

fn failed(error: tenantry_pki::Error) -> Problem {
    Reason::CertificateNotIssued.because(format!("{error}; check spec.certConfig"))
}
