//! The envelope in which the admin API takes requests that hold secrets: `salt | cipher | nonce | chunks`.
//!
//! MinIO accepts envelopes keyed with PBKDF2, but keys its own with Argon2, at 64 MiB each. So this client only seals,
//! and learns what it needs from calls whose answers are plain.

use std::num::NonZeroU32;

use aws_lc_rs::{
    aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey},
    error::Unspecified,
    pbkdf2, rand,
};

use crate::{Error, Secret};

const PBKDF2_AES_GCM: u8 = 2;
const ROUNDS: NonZeroU32 = NonZeroU32::MIN.saturating_add(8191);
const CHUNK_BYTES: usize = 16384;
const LAST_CHUNK: u8 = 0x80;

/// One derived key, which serves any number of envelopes.
pub(crate) struct Sealer {
    salt: [u8; 32],
    key: LessSafeKey,
}

impl Sealer {
    pub(crate) fn new(password: &Secret) -> Result<Self, Error> {
        random().and_then(|salt| Self::with_salt(password, salt)).map_err(failed)
    }

    pub(crate) fn seal(&self, plaintext: &[u8]) -> Result<Vec<u8>, Error> {
        random().and_then(|nonce| self.seal_with_nonce(plaintext, nonce)).map_err(failed)
    }

    fn with_salt(password: &Secret, salt: [u8; 32]) -> Result<Self, Unspecified> {
        let mut key = [0; 32];
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ROUNDS, &salt, password.expose().as_bytes(), &mut key);
        Ok(Self { salt, key: LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &key)?) })
    }

    fn seal_with_nonce(&self, plaintext: &[u8], nonce: [u8; 8]) -> Result<Vec<u8>, Unspecified> {
        let seal_chunk = |number: u32, associated: &[u8], chunk: &[u8]| {
            let nonce = Nonce::try_assume_unique_for_key(&[&nonce[..], &number.to_le_bytes()].concat())?;
            let mut sealed = chunk.to_vec();
            self.key.seal_in_place_append_tag(nonce, Aad::from(associated), &mut sealed).map(|()| sealed)
        };
        let stream_tag = seal_chunk(0, &[], &[])?;
        let mut envelope = [&self.salt[..], &[PBKDF2_AES_GCM], &nonce].concat();
        let mut rest = plaintext;
        for number in 1..=u32::MAX {
            let (chunk, after) = rest.split_at(rest.len().min(CHUNK_BYTES));
            let flag = if after.is_empty() { LAST_CHUNK } else { 0 };
            envelope.extend(seal_chunk(number, &[&[flag], stream_tag.as_slice()].concat(), chunk)?);
            if after.is_empty() {
                return Ok(envelope);
            }
            rest = after;
        }
        Err(Unspecified)
    }
}

fn random<const N: usize>() -> Result<[u8; N], Unspecified> {
    let mut bytes = [0; N];
    rand::fill(&mut bytes).map(|()| bytes)
}

fn failed(_: Unspecified) -> Error {
    Error::Request("encrypting it failed".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER_BYTES: usize = 41;
    const TAG_BYTES: usize = 16;

    fn sealer() -> Sealer {
        Sealer::with_salt(&Secret::new("rootpass123"), [0; 32]).unwrap()
    }

    #[test]
    fn matches_an_envelope_that_minio_opened() {
        let envelope = sealer().seal_with_nonce(br#"{"secretKey":"secret123","status":"enabled"}"#, [0; 8]).unwrap();
        assert_eq!(envelope[32], PBKDF2_AES_GCM);
        assert_eq!(
            hex::encode(&envelope[HEADER_BYTES..]),
            "8eda56a1b7295b399c63facbaed21b1842ae0a123c0723604dfdb67ae8104bbdc0edd678260b027b475c9779ff40487f\
             cba4d0d5d06b1336c85b8303"
        );
    }

    #[test]
    fn a_full_last_chunk_has_no_empty_one_after_it() {
        for (length, chunks) in [(0, 1), (CHUNK_BYTES, 1), (CHUNK_BYTES + 1, 2), (3 * CHUNK_BYTES, 3)] {
            assert_eq!(sealer().seal(&vec![7; length]).unwrap().len(), HEADER_BYTES + length + chunks * TAG_BYTES);
        }
    }

    #[test]
    fn no_nonce_is_used_twice() {
        let sealer = sealer();
        assert_ne!(sealer.seal(b"same").unwrap(), sealer.seal(b"same").unwrap());
    }
}
