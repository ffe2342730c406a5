//! Digests that name things by their content, and random text for credentials.

use aws_lc_rs::{digest as sha, rand};
use serde::Serialize;

use crate::Error;

/// 16 hex digits of the SHA-256 of a value's JSON, with object keys in order.
///
/// Digests are stored on pods and in records, so the method must never change.
pub fn digest(value: &impl Serialize) -> String {
    let mut value = serde_json::to_value(value).unwrap_or_default();
    value.sort_all_objects();
    let sum = sha::digest(&sha::SHA256, value.to_string().as_bytes());
    hex::encode(sum.as_ref().get(..8).unwrap_or_default())
}

/// Bytes for a key.
pub fn random_bytes<const N: usize>() -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    rand::fill(&mut bytes).map(|()| bytes).map_err(|_| Error::Random)
}

/// Letters and digits, which no shell, URL or YAML file needs to quote.
pub fn random_text(length: usize) -> Result<String, Error> {
    let mut text = String::with_capacity(length);
    while text.len() < length {
        let usable = random_bytes::<64>()?.into_iter().filter(u8::is_ascii_alphanumeric).map(char::from);
        text.extend(usable.take(length - text.len()));
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_is_that_of_sorted_compact_json() {
        // printf '{"a":[1],"b":"x"}' | sha256sum
        assert_eq!(digest(&serde_json::json!({"b": "x", "a": [1]})), "9fae53c0de2a098f");
    }

    #[test]
    fn random_text_is_plain_and_differs() {
        let (first, second) = (random_text(40).unwrap(), random_text(40).unwrap());
        assert!(first.len() == 40 && first.chars().all(|c| c.is_ascii_alphanumeric()));
        assert_ne!(first, second);
    }
}
