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

/// A certificate to obtain.
pub(super) struct Order {
    /// Where it is stored.
    pub secret: String,
    pub subject: Subject,
    /// The part of `subject` whose change calls for another certificate.
    pub lasting: Subject,
    /// The names without which a certificate from MinIO's operator will not do.
    pub needed: Vec<String>,
}

impl Planner<'_> {
    /// The servers' certificate at hand, which may be one that is about to be replaced.
    pub(super) fn obtain_certificate(&mut self, issuer: Issuer, problems: &mut Vec<Problem>) -> Option<Supplied> {
        let subject = self.subject(issuer, self.record.settings.as_ref());
        if issuer == Issuer::CertManager {
            let (supplied, outcome) = self.ask_cert_manager(&subject);
            problems.extend(outcome.err());
            return supplied;
        }
        let (spec, wanted) = (&self.tenant.spec, self.wanted_domains());
        let mut needed = self.hosts(&wanted, &spec.pools.iter().collect::<Vec<_>>()).all;
        needed.push(self.names.service_host(spec.service_name(), &wanted.cluster_domain));
        needed.extend(spec.cert_config.iter().flat_map(|it| it.names()).cloned());
        let order = Order { secret: self.names.tls_secret(), subject, lasting: self.subject(issuer, None), needed };
        self.fulfil(issuer, order, problems)
    }

    /// From the cluster's signer, or for any other `issuer` from the Tenant's own CA.
    pub(super) fn fulfil(&mut self, issuer: Issuer, order: Order, problems: &mut Vec<Problem>) -> Option<Supplied> {
        let name = order.secret.clone();
        let stored = self.seen.children.secret(&name).unwrap_or_default();
        let supplied = read_serving(&name, &Source::from(stored.clone()), self.seen.now).ok();
        let outcome = match issuer {
            Issuer::Kubernetes => self.ask_the_cluster(order, supplied.as_ref(), &stored),
            _ => self.issue_internally(&order, supplied.as_ref(), &stored),
        };
        problems.extend(outcome.err());
        let is_inherited = self.seen.children.get(Kind::Secret, &name).is_some_and(|secret| secret.inherited);
        if is_inherited && !self.rendered.contains(&(Kind::Secret, name.clone())) {
            self.want(Kind::Secret, render::secret(&name, "certificate", &stored));
        }
        self.retain(Kind::Secret, &name);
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
        // Clients of MinIO's operator may use any Service of the namespace, as its certificates cover them all.
        let any_service = format!("*.{}", self.names.service_domain(&wanted.cluster_domain));
        // `<service>.<namespace>` is a public name if a top-level domain is called like the namespace.
        let short = [spec.service_name().to_owned(), format!("{}.{namespace}", spec.service_name())];
        let may_ask = |name: &String| match issuer {
            Issuer::Internal => true,
            Issuer::Kubernetes => signing::is_approvable(name, namespace, self.options),
            Issuer::CertManager => wanted.peer_domain.is_none(),
        };
        names.extend(short.into_iter().filter(may_ask));
        let has_aliases = spec.bucket_dns() || (self.record.inherited().is_some() && may_ask(&any_service));
        names.extend(has_aliases.then_some(any_service));
        names.extend(config.names().map(|name| name.to_ascii_lowercase()));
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

    /// Whether there is a certificate as ordered, with more than a third of its life left.
    fn is_fulfilled(&mut self, as_ordered: Option<&Supplied>, least_age: SignedDuration) -> bool {
        let Some(leaf) = as_ordered.map(|it| &it.pair.leaf) else { return false };
        let renew_at = leaf.renew_at().max(leaf.not_before.checked_add(least_age).unwrap_or(leaf.not_before));
        self.revisit_at(renew_at);
        self.seen.now < renew_at
    }

    fn store(&mut self, name: &str, pair: &Pair, authority: Option<&Authority>, order: &str) -> Problem {
        let mut data = StringMap::from([
            ("public.crt".into(), pair.chain_pem()),
            (KEY.into(), pair.key_pem().into()),
            (ORDER.into(), order.into()),
        ]);
        data.extend(authority.map(|it| (names::CA_KEY.into(), it.certificate().pem())));
        let event = Some((
            "CertificateIssued",
            format!("Secret {name} holds a new certificate, valid until {}", pair.leaf.not_after),
        ));
        let step = self.write(Kind::Secret, render::secret(name, "certificate", &data));
        self.plan.steps.extend(step.map(|step| Step { event, ..step }));
        Reason::CertificatePending.because(format!("storing a new certificate in Secret {name}"))
    }

    fn issue_internally(
        &mut self,
        Order { secret: target, subject, lasting, .. }: &Order,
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
            if !self.plan.steps.iter().any(|step| matches!(step.action, Action::Keep { role: "authority", .. })) {
                self.step(Action::Keep { name, role: "authority", data }.announced("AuthorityCreated", message));
            }
            return Err(Reason::CertificatePending.because("making a certificate authority"));
        };
        let authority = Authority(read_pair(&name, secret, now)?.pair);
        let lifetime = self.tenant.certificate_lifetime.unwrap_or(DEFAULT_LIFETIME);
        let order = digest(&(lasting, lifetime.as_secs(), authority.certificate().fingerprint()));
        if self.is_fulfilled(supplied.filter(|_| stored.get(ORDER) == Some(&order)), SignedDuration::ZERO) {
            return Ok(());
        }
        let pair = authority.issue(subject, now, lifetime).map_err(failed)?;
        Err(self.store(target, &pair, Some(&authority), &order))
    }
}

pub(super) fn failed(error: tenantry_pki::Error) -> Problem {
    Reason::CertificateNotIssued.because(format!("{error}; check spec.certConfig"))
}
