//! What an issuer is asked for, and what it delivers.

use jiff::SignedDuration;
use tenantry_pki::{Pair, Subject};

use super::certificates::TlsSecret;
use crate::plan::stage::{Inputs, Output};

/// A certificate to obtain.
pub struct Order {
    /// The Secret in which it is stored.
    pub secret: String,
    pub subject: Subject,
    /// The part of `subject` whose change calls for another certificate.
    pub lasting: Subject,
    /// The names that a certificate from MinIO's operator must have to stay in use.
    pub needed: Vec<String>,
}

/// A new certificate, which has yet to be stored.
pub struct Issued {
    pub pair: Pair,
    /// The CA's certificate as PEM, if the issuer gives it.
    pub authority: Option<String>,
    /// A digest of what was asked for.
    pub order: String,
}

/// Whether a certificate has more than a third of its life left, or is younger than `least_age`.
pub fn is_fresh(inputs: &Inputs<'_>, secret: &TlsSecret, least_age: SignedDuration, out: &mut Output) -> bool {
    let leaf = &secret.pair.leaf;
    let renew_at = leaf.renew_at().max(leaf.not_before.checked_add(least_age).unwrap_or(leaf.not_before));
    out.revisit_at(renew_at);
    inputs.seen.now < renew_at
}
