//! The cluster's signer: a key, then a request, then the certificate, each in a pass of its own.

use jiff::SignedDuration;
use tenantry_api::StringMap;
use tenantry_pki::Pair;
use tenantry_runtime::digest;

use super::{KEY, ORDER, Order, failed};
use crate::{
    kinds::Kind,
    plan::{Action, Planner, Target, material::Supplied},
    problem::{Problem, Reason, some_of},
    render,
    signing::{self, Verdict},
};

/// How long a signer may take before it is thought absent.
const SIGNING_SECONDS: i64 = 30;
/// The cluster's signer backdates by five minutes. One that cuts lifetimes short must not cause a storm of requests.
const LEAST_AGE_AT_RENEWAL: SignedDuration = SignedDuration::from_mins(6);

impl Planner<'_> {
    pub(super) fn ask_the_cluster(
        &mut self,
        Order { secret: target, subject, lasting, needed }: Order,
        supplied: Option<&Supplied>,
        stored: &StringMap,
    ) -> Result<(), Problem> {
        let (lifetime, signer) = (self.tenant.certificate_lifetime, &self.options.signer);
        let order = digest(&(lasting, lifetime.map(|it| it.as_secs()), signer));
        // One that MinIO's operator obtained has no order, and clients trust it already.
        let will_do = |it: &&Supplied| match stored.get(ORDER) {
            Some(ordered) => *ordered == order,
            None => needed.iter().all(|name| it.pair.leaf.covers(name)),
        };
        if self.is_fulfilled(supplied.filter(will_do), LEAST_AGE_AT_RENEWAL) {
            return Ok(());
        }
        let pending = |message: String| Reason::CertificatePending.because(message);
        let secret = self.names.request_secret();
        if self.wanted.contains(&(Kind::Secret, secret.clone())) {
            return Err(pending(format!("the certificate for Secret {target} is next")));
        }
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
            Verdict::Signed(chain) => self.store(&target, &Pair::parse(chain, key.as_bytes()).map_err(failed)?, None, &order),
            Verdict::Forbidden => Reason::CertificateNotIssued.because(format!(
                "the cluster's signer needs CertificateSigningRequests, to which this operator has no right; \
                 {otherwise}; or have an administrator bind ClusterRole tenantry-cluster to the operator"
            )),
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
    pub(in crate::plan) fn remove_finished_request(&mut self) {
        let Some(request) = self.seen.request.as_ref().filter(|it| !matches!(it.verdict, Verdict::Forbidden)) else {
            return;
        };
        let target = Target::new(Kind::CertificateSigningRequest, &request.metadata);
        if !self.wanted.contains(&(target.kind, target.name.clone())) {
            self.plan.steps.insert(0, Action::Delete(target).into());
        }
    }
}
