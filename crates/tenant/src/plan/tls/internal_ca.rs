//! The Tenant's own CA, which is made when it is first needed.

use std::time::Duration;

use jiff::SignedDuration;
use tenantry_pki::Authority;
use tenantry_runtime::digest;

use super::{
    certificates::TlsSecret,
    order::{Issued, Order, is_fresh},
    sources::read_pair,
};
use crate::{
    keys::ORDER,
    plan::stage::{Action, Inputs, Output},
    problem::{Problem, Reason},
    render::manifest::map,
};

const DEFAULT_LIFETIME: Duration = Duration::from_hours(365 * 24);

/// `None` if the `present` certificate will do. `is_busy` says that this pass already creates the CA.
pub fn issue(
    inputs: &Inputs<'_>,
    order: &Order,
    present: Option<&TlsSecret>,
    is_busy: &mut bool,
    out: &mut Output,
) -> Result<Option<Issued>, Problem> {
    let (name, now) = (inputs.names.authority_secret(), inputs.seen.now);
    let Some(secret) = inputs.seen.sources.secret(&name) else {
        if !std::mem::replace(is_busy, true) {
            // The name holds the time, since with two authorities of one name a client may try the wrong one's key.
            let Authority(pair) =
                Authority::generate(&format!("{} {}", inputs.names.tenant, now.strftime("CA %F %T")), now)?;
            let data = map([("tls.crt", &pair.chain_pem()), ("tls.key", pair.key_pem())]);
            let message = format!("Made a certificate authority, in Secret {name}");
            out.step(
                Action::CreateKeptSecret { name, role: "authority", data }.with_event("AuthorityCreated", message),
            );
        }
        return Err(Reason::CertificatePending.because("making a certificate authority"));
    };
    let authority = Authority(read_pair(&name, secret, now)?.pair);
    let lifetime = inputs.tenant.certificate_lifetime.unwrap_or(DEFAULT_LIFETIME);
    let wanted = digest(&(&order.lasting, lifetime.as_secs(), authority.certificate().fingerprint()));
    let is_as_ordered = inputs.own_secret(&order.secret).get(ORDER) == Some(&wanted);
    if present.is_some_and(|it| is_as_ordered && is_fresh(inputs, it, SignedDuration::ZERO, out)) {
        return Ok(None);
    }
    let pair = authority.issue(&order.subject, now, lifetime)?;
    Ok(Some(Issued { pair, authority: Some(authority.certificate().pem()), order: wanted }))
}
