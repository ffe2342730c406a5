//! Which parts of a Secret are secret.

use std::sync::LazyLock;

use base64::{Engine, prelude::BASE64_STANDARD};
use regex::Regex;
use tenantry_e2e::Value;

/// Shorter values are refused as passwords, and turn up in any text by chance.
const SHORTEST: usize = 8;

static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new("(?i)pass|secret|token|account.?key").unwrap());
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(?m)(\w+)[=:] *["']?([^"'\r\n]+)"#).unwrap());
/// The first line of a key is mostly the same in every key, and the last is the public part.
static PRIVATE_KEY: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"PRIVATE KEY-----\s+\S+\s+(\S{32})").unwrap());

/// Returns each credential's key in the Secret, paired with each encoding in which a log could show its value.
pub fn in_secret(secret: &Value) -> Vec<(String, String)> {
    let mut found = Vec::new();
    for (key, encoded) in secret["data"].as_object().into_iter().flatten() {
        let bytes = BASE64_STANDARD.decode(encoded.as_str().unwrap_or_default()).unwrap();
        let text = String::from_utf8_lossy(&bytes);
        let mut values: Vec<&str> = PRIVATE_KEY.captures_iter(&text).map(|it| it.extract::<1>().1[0]).collect();
        let assignments = ASSIGNMENT.captures_iter(&text).map(|it| it.extract().1);
        values.extend(assignments.filter(|[name, _]| SECRET_NAME.is_match(name)).map(|[_, value]| value));
        values.extend(SECRET_NAME.is_match(key).then(|| text.trim()));
        for value in values.into_iter().filter(|value| value.len() >= SHORTEST) {
            // Rust's `Debug` prints bytes as a list of numbers.
            let bytes = format!("{:?}", value.as_bytes());
            let spellings = [value, &BASE64_STANDARD.encode(value), bytes.trim_matches(['[', ']'])];
            found.extend(spellings.map(|spelling| (key.clone(), spelling.to_owned())));
        }
    }
    found
}
