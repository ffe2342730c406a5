//! The cluster's signer. One pass makes a key, the next a request, and a later one stores the certificate.

use jiff::SignedDuration;
use tenantry_pki::Pair;
use tenantry_runtime::{csr::RequestState, digest};

use super::{
    certificates::TlsSecret,
    order::{Issued, Order, is_fresh},
};
use crate::{
    keys::{ORDER, PRIVATE_KEY},
    kinds::Kind,
    plan::stage::{Action, Inputs, Output, Target},
    problem::{Problem, Reason, some_of},
    render::manifest::{self, map},
    signing,
};

/// After this long, status says that the signer may not exist.
const SIGNING_SECONDS: i64 = 30;
/// The cluster's signer backdates by five minutes. If it cuts lifetimes short, that must not cause a storm of requests.
const LEAST_AGE_AT_RENEWAL: SignedDuration = SignedDuration::from_mins(6);

/// `None` if the `present` certificate will do. `is_busy` says that another order uses the Tenant's one request.
pub fn issue(
    inputs: &Inputs<'_>,
    Order { secret: target, subject, lasting, needed }: &Order,
    present: Option<&TlsSecret>,
    is_busy: &mut bool,
    out: &mut Output,
) -> Result<Option<Issued>, Problem> {
    let (lifetime, signer, stored) =
        (inputs.tenant.certificate_lifetime, &inputs.options.signer, inputs.own_secret(target));
    let order = digest(&(lasting, lifetime.map(|it| it.as_secs()), signer));
    // A certificate from MinIO's operator has no order. It stays if it has the names, since clients trust it already.
    let is_as_ordered = |it: &TlsSecret| match stored.get(ORDER) {
        Some(ordered) => *ordered == order,
        None => needed.iter().all(|name| it.pair.leaf.covers(name)),
    };
    if present.is_some_and(|it| is_as_ordered(it) && is_fresh(inputs, it, LEAST_AGE_AT_RENEWAL, out)) {
        return Ok(None);
    }
    let pending = |message: String| Reason::CertificatePending.because(message);
    let secret = inputs.names.request_secret();
    if std::mem::replace(is_busy, true) {
        return Err(pending(format!("the certificate for Secret {target} is next")));
    }
    let kept = inputs.seen.children.secret(&secret).filter(|kept| kept.get(ORDER) == Some(&order));
    let Some(key) =
        kept.and_then(|mut kept| kept.remove(PRIVATE_KEY)).filter(|key| stored.get(PRIVATE_KEY) != Some(key))
    else {
        let data = map([(PRIVATE_KEY, &tenantry_pki::new_key()?), (ORDER, &order)]);
        out.want(manifest::secret(&secret, "request", &data));
        return Err(pending("making a key for a new certificate".into()));
    };
    out.retain(Kind::SECRET, &secret);

    let name = signing::name(inputs.names, &key);
    out.retain(Kind::SIGNING_REQUEST, &name);
    let outside: Vec<_> = subject
        .names
        .iter()
        .filter(|it| !signing::is_approvable(it, inputs.names.namespace, inputs.options))
        .cloned()
        .collect();
    let otherwise = "set certConfig.issuer to Internal or CertManager, or use externalCertSecret";
    let Some(request) = inputs.seen.request.as_ref().filter(|request| request.metadata.name.as_ref() == Some(&name))
    else {
        let (subject, approve) = (subject.clone(), outside.is_empty());
        out.step(Action::RequestCertificate { name: name.clone(), key, subject, lifetime, approve });
        return Err(pending(format!("submitting CertificateSigningRequest {name}")));
    };
    Err(match &request.state {
            RequestState::Signed(chain) => return Ok(Some(Issued { pair: Pair::parse(chain, key.as_bytes())?, authority: None, order })),
            RequestState::Forbidden => Reason::CertificateNotIssued.because(format!(
                "the cluster's signer needs CertificateSigningRequests, to which this operator has no right; \
                 {otherwise}; or have an administrator bind ClusterRole tenantry-cluster to the operator"
            )),
            RequestState::Refused(why) => Reason::CertificateNotIssued.because(format!(
                "CertificateSigningRequest {name} was refused ({why}); delete it to ask again, or {otherwise}"
            )),
            RequestState::Approved if inputs.seen.age(&request.metadata) > SIGNING_SECONDS => Reason::CertificateNotIssued.because(format!(
                "CertificateSigningRequest {name} is approved, and signer {signer} has not signed it; \
                 give the operator a --csr-signer that this cluster has, or {otherwise}"
            )),
            RequestState::Approved => pending(format!("waiting for signer {signer} to sign CertificateSigningRequest {name}")),
            // The operator approves a request only as it writes it, since someone may have replaced one that it finds.
            RequestState::Undecided if outside.is_empty() => {
                out.step(Action::Delete(Target::exact(Kind::SIGNING_REQUEST, &request.metadata)));
                pending(format!("submitting CertificateSigningRequest {name}"))
            }
            RequestState::Undecided => Reason::CertificateNotApproved.because(format!(
                "CertificateSigningRequest {name} has names outside this namespace's Services ({}), so an administrator must \
                 run `kubectl certificate approve {name}` or allow them with --csr-allowed-names; or {otherwise}",
                some_of(&outside)
            )),
        })
}
