//! Keys, signing requests, a certificate authority and certificate checks. No I/O.

mod certificate;
mod error;
mod identity;
mod issue;
mod pair;
#[cfg(test)]
mod tests;
mod verifier;

pub use certificate::{Certificate, bundle};
pub use error::Error;
pub use identity::client_certificate;
pub use issue::{Authority, Subject, new_key, signing_request};
pub use pair::Pair;
pub use verifier::client_config;
