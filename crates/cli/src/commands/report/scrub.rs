//! Removes credentials from text: those that are known, in each spelling, and whatever looks like one. No I/O.

use std::collections::BTreeSet;

use aho_corasick::AhoCorasick;
use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;
use serde_json::{Value, json};

use super::{
    credentials::{Credentials, SHORTEST},
    variables::REDACTED,
};
use crate::exit::Failure;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// In each, the first group that matches is the credential.
const SHAPES: [&str; 7] = [
    // The login of a URL, and of a DSN. An image's digest also follows an `@`.
    r#"://([^\s"]*:[^\s"]*|[^\s"/]+)@(?:[^s]|s[^h]|sh[^a]|sha[^2])"#,
    r#"([^\s"=]+:[^\s"]+)@(?:tcp|unix)\("#,
    r#"://[^\s"?]*\?([^\s"\\]+)"#,
    r#"(?i)(?:pass(?:word|phrase|wd)?|(?:secret|access|api)[_-]?key|client[_-]?secret|token|signature|credential)\\?"?(?:=|: ?)(?:\\?"((?:[^"\\\n]|\\[^"\n])+)|'([^'\n]+)|([^\s"',&\\{\[]+))"#,
    r"\b(?:Bearer|Basic) ([A-Za-z0-9._~+/=-]{16,})",
    r"\b(eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*)",
    r"(?s)PRIVATE KEY-----(.*?)-----END",
];

pub struct Scrubber {
    known: AhoCorasick,
    shapes: Vec<Regex>,
}

impl Scrubber {
    pub fn new(credentials: &Credentials) -> Result<Self, Failure> {
        let failed = |error: &dyn std::error::Error| {
            Failure::NoAnswer(format!("cannot search for credentials, so no report is written: {error}"))
        };
        let known =
            AhoCorasick::new(BTreeSet::from_iter(credentials.all().flat_map(spellings))).map_err(|it| failed(&it))?;
        let shapes = SHAPES.into_iter().map(Regex::new).collect::<Result<_, _>>().map_err(|it| failed(&it))?;
        Ok(Self { known, shapes })
    }

    pub fn text(&self, text: &str) -> String {
        let is_inside_word = |start: usize, end: usize| {
            let neighbours = [start.checked_sub(1), Some(end)].into_iter().flatten();
            neighbours.filter_map(|at| text.as_bytes().get(at)).any(u8::is_ascii_alphanumeric)
        };
        // One credential may hold or overlap another, so all are found before any is replaced.
        let known = self.known.find_overlapping_iter(text).map(|hit| (hit.start(), hit.end()));
        let known = known.filter(|&(start, end)| end - start >= SHORTEST || !is_inside_word(start, end));
        let shaped = self.shapes.iter().flat_map(|shape| shape.captures_iter(text));
        let shaped =
            shaped.filter_map(|groups| groups.iter().skip(1).flatten().next()).map(|it| (it.start(), it.end()));
        let (mut clean, mut done) = (String::new(), None);
        for (start, end) in BTreeSet::from_iter(known.chain(shaped)) {
            if done.is_none_or(|done| start > done) {
                clean.extend([text.get(done.unwrap_or(0)..start).unwrap_or_default(), REDACTED]);
            }
            done = done.max(Some(end));
        }
        clean + text.get(done.unwrap_or(0)..).unwrap_or_default()
    }

    /// Scrubs each text before it is encoded, which could hide a credential from the search.
    pub fn value(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.text(text).into(),
            Value::Array(items) => items.iter().map(|item| self.value(item)).collect(),
            Value::Object(fields) => fields.iter().map(|(key, value)| (self.text(key), self.value(value))).collect(),
            other => other.clone(),
        }
    }
}

fn spellings(value: &str) -> [String; 6] {
    let quoted = json!(value).to_string();
    let escaped = quoted.strip_prefix('"').and_then(|it| it.strip_suffix('"')).unwrap_or(value);
    // Go's JSON escapes these too.
    let by_go = escaped.replace('&', r"\u0026").replace('<', r"\u003c").replace('>', r"\u003e");
    let in_url = utf8_percent_encode(value, RESERVED).to_string();
    [value.into(), escaped.into(), by_go, in_url.replace("%20", "+"), in_url, BASE64_STANDARD_NO_PAD.encode(value)]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scrubbed(known: &[&str], text: &str) -> String {
        let mut credentials = Credentials::default();
        known.iter().for_each(|value| credentials.add("password", value));
        Scrubber::new(&credentials).unwrap().text(text).replace(REDACTED, "#")
    }

    #[test]
    fn a_known_value_goes_in_each_spelling() {
        let text =
            r#"xa "b&cé/dx a \"b&cé/d a \"b\u0026cé/d a%20%22b%26c%C3%A9%2Fd a+%22b%26c%C3%A9%2Fd YSAiYiZjw6kvZA=="#;
        assert_eq!(scrubbed(&["a \"b&cé/d"], text), "x#x # # # # #==");
    }

    #[test]
    fn values_that_overlap_leave_nothing_behind_and_a_short_one_goes_only_as_a_word() {
        assert_eq!(scrubbed(&["abcdefgh", "efghijkl", "bcd"], "abcdefghijkl bcd, abcde"), "# #, abcde");
    }

    #[test]
    fn what_looks_like_a_credential_goes_though_it_is_not_known() {
        for (text, expected) in [
            ("dial amqp://u:p@s/s@host:5672/v failed", "dial amqp://#@host:5672/v failed"),
            ("https://token@git/x and redis://:p@shard", "https://#@git/x and redis://#@shard"),
            ("u:p@tcp(db)/x", "#@tcp(db)/x"),
            ("Post \"https://h/p?sig=1&b=2\": EOF", "Post \"https://h/p?#\": EOF"),
            ("RootPass: abc MINIO_SECRET_KEY='a b' x", "RootPass: # MINIO_SECRET_KEY='#' x"),
            (r#"{"accessKey":"a b","m":"{\"token\":\"t\"}"}"#, r##"{"accessKey":"#","m":"{\"token\":\"#\"}"}"##),
            ("Authorization: Bearer abcdefghijklmnop", "Authorization: Bearer #"),
            ("got eyJhbGciOiJIUzUxMiJ9.eyJzdWIiOiJhIn0.c2ln.", "got #."),
            ("-----BEGIN EC PRIVATE KEY-----\nabc\n-----END", "-----BEGIN EC PRIVATE KEY-----#-----END"),
        ] {
            assert_eq!(scrubbed(&[], text), expected);
        }
        for harmless in
            ["docker-pullable://r:5000/minio@sha256:ab", "cannot read Secret a-root: forbidden", "https://a:9000/b"]
        {
            assert_eq!(scrubbed(&[], harmless), harmless);
        }
    }
}
