//! A client that is known by its key, as KES knows MinIO.

use std::time::Duration;

use jiff::Timestamp;
use rcgen::{ExtendedKeyUsagePurpose, IsCa, KeyPair, KeyUsagePurpose};

use crate::{Certificate, Error, Pair, Subject, issue::set_validity};

/// A self-signed client certificate for `key`, which is PEM.
pub fn client_certificate(key: &str, name: &str, now: Timestamp, lifetime: Duration) -> Result<Pair, Error> {
    let signer = KeyPair::from_pem(key).map_err(|_| Error::NoKey)?;
    let mut params = Subject { common_name: name.into(), ..Subject::default() }.params()?;
    set_validity(&mut params, now, lifetime)?;
    params.is_ca = IsCa::ExplicitNoCa;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
    // By default the serial number derives from the key, which stays the same at each renewal.
    params.serial_number = Some(now.as_microsecond().unsigned_abs().into());
    Pair::parse(params.self_signed(&signer)?.pem().as_bytes(), key.as_bytes())
}

impl Certificate {
    /// The SHA-256 of its public key info, in hex.
    pub fn identity(&self) -> String {
        hex::encode(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, &self.public_key))
    }
}
