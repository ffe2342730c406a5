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

/// Decrypts chunks that MinIO has sealed with `key` and a nonce of zeros.
pub(crate) fn open_stream(key: &[u8; 32], stream: &[u8]) -> Result<Vec<u8>, Unspecified> {
    let key = LessSafeKey::new(UnboundKey::new(&AES_256_GCM, key)?);
    let nonce = |number: u32| Nonce::try_assume_unique_for_key(&[&[0; 8][..], &number.to_le_bytes()].concat());
    let stream_tag = key.seal_in_place_separate_tag(nonce(0)?, Aad::empty(), &mut [])?;
    let (mut chunks, mut plaintext) =
        ((1..).zip(stream.chunks(CHUNK_BYTES + AES_256_GCM.tag_len())).peekable(), Vec::new());
    while let Some((number, chunk)) = chunks.next() {
        let flag = if chunks.peek().is_none() { LAST_CHUNK } else { 0 };
        let associated = Aad::from([&[flag], stream_tag.as_ref()].concat());
        plaintext.extend_from_slice(key.open_in_place(nonce(number)?, associated, &mut chunk.to_vec())?);
    }
    Ok(plaintext)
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
    use proptest::{prelude::*, sample::Index};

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
    fn a_stream_opens_only_whole() {
        let sealer = Sealer { salt: [0; 32], key: LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &[7; 32]).unwrap()) };
        let stream = sealer.seal_with_nonce(&[1; 2 * CHUNK_BYTES], [0; 8]).unwrap().split_off(HEADER_BYTES);
        assert_eq!(open_stream(&[7; 32], &stream).unwrap(), [1; 2 * CHUNK_BYTES]);
        assert!(open_stream(&[7; 32], &stream[..CHUNK_BYTES + TAG_BYTES]).is_err());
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

    /// Opens an envelope as MinIO does. It shares no constant with the sealer, so that a wrong one shows.
    fn open(password: &str, envelope: &[u8]) -> Option<Vec<u8>> {
        let (salt, [2, rest @ ..]) = envelope.split_at_checked(32)? else { return None };
        let (nonce, chunks) = rest.split_at_checked(8).filter(|(_, chunks)| !chunks.is_empty())?;
        let mut key = [0; 32];
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, NonZeroU32::new(8192)?, salt, password.as_bytes(), &mut key);
        let key = LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &key).unwrap());
        let nonce = |number: u32| Nonce::try_assume_unique_for_key(&[nonce, &number.to_le_bytes()].concat()).unwrap();
        let tag = key.seal_in_place_separate_tag(nonce(0), Aad::empty(), &mut []).unwrap();
        let chunks: Vec<_> = chunks.chunks(16384 + 16).collect();
        let mut plaintext = Vec::new();
        for (chunk, number) in chunks.iter().zip(1..) {
            let flag = if number as usize == chunks.len() { 0x80 } else { 0 };
            let associated = Aad::from([&[flag], tag.as_ref()].concat());
            plaintext.extend_from_slice(key.open_in_place(nonce(number), associated, &mut chunk.to_vec()).ok()?);
        }
        Some(plaintext)
    }

    /// Most lengths are within a byte of a whole number of chunks.
    fn plaintext() -> impl Strategy<Value = Vec<u8>> {
        let edge = (0..4usize, 0..3usize).prop_map(|(chunks, over)| (chunks * CHUNK_BYTES + over).saturating_sub(1));
        (prop_oneof![3 => edge, 1 => 0..3 * CHUNK_BYTES], any::<[u8; 31]>())
            .prop_map(|(length, pattern)| pattern.into_iter().cycle().take(length).collect())
    }

    proptest! {
        // Every opening derives a key.
        #![proptest_config(ProptestConfig::with_cases(32))]

        #[test]
        fn only_the_password_opens_it(password in "\\PC{0,80}", plaintext in plaintext()) {
            let envelope = Sealer::new(&Secret::new(&password)).unwrap().seal(&plaintext).unwrap();
            prop_assert!(open(&password, &envelope) == Some(plaintext));
            prop_assert!(open(&(password + " "), &envelope).is_none());
        }

        #[test]
        fn a_damaged_envelope_stays_shut(plaintext in plaintext(), place: Index, bits in 1..=u8::MAX) {
            let envelope = sealer().seal(&plaintext).unwrap();
            for place in [place.index(HEADER_BYTES), place.index(envelope.len())] {
                let mut flipped = envelope.clone();
                flipped[place] ^= bits;
                prop_assert!(open("rootpass123", &flipped).is_none(), "flipped at {place}");
            }
            let between_chunks = (HEADER_BYTES..envelope.len()).step_by(CHUNK_BYTES + TAG_BYTES);
            for end in between_chunks.chain([place.index(envelope.len())]) {
                prop_assert!(open("rootpass123", &envelope[..end]).is_none(), "cut at {end}");
            }
        }
    }
}
