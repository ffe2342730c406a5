//! The texts that must not be in a report. A log may show only part of a Secret's value, so the parts count too. No I/O.

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use tenantry_runtime::text::trim;

use super::variables::{is_harmless, is_sensitive};

/// MinIO takes no shorter password. A shorter value, such as `on` or `admin`, is in any text by chance.
pub const SHORTEST: usize = 8;
const SHORTEST_SENSITIVE: usize = 3;
/// Files nest their formats only so far, and a value that is made to must not exhaust the stack.
const MAX_DEPTH: usize = 8;

#[derive(Default)]
pub struct Credentials(BTreeSet<String>);

impl Credentials {
    /// Adds the value of a variable or of a Secret's key, unless its `name` says that it is harmless.
    pub fn add(&mut self, name: &str, value: &str) {
        self.search(name, value, MAX_DEPTH);
    }

    pub fn all(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    fn keep(&mut self, name: &str, value: &str) {
        if value.len() >= if is_sensitive(name) { SHORTEST_SENSITIVE } else { SHORTEST } {
            self.0.insert(value.into());
        }
    }

    fn search(&mut self, name: &str, value: &str, depth: usize) {
        let value = trim(value);
        self.search_url(value, !is_harmless(name));
        if is_harmless(name) {
            return;
        }
        self.keep(name, value);
        let Some(depth) = depth.checked_sub(1) else { return };
        if let Ok(json @ (Value::Object(_) | Value::Array(_))) = serde_json::from_str(value) {
            return self.search_json(name, &json, depth);
        }
        if value.contains('\n') {
            let lines = value.lines().map(str::trim).filter(|line| !line.starts_with("-----"));
            return lines.for_each(|line| self.search_line(line, depth));
        }
        if !value.contains("://") {
            // This finds the value of a file with one line, and the key in a KMS's `name:key`.
            assignment(value).into_iter().for_each(|(name, value)| self.search(name, value, depth));
            // A connection string has several.
            let pairs = value.split([' ', ';']).filter_map(|word| word.split_once('='));
            pairs.filter(|(name, _)| is_sensitive(name)).for_each(|(name, value)| self.keep(name, unquote(value)));
        }
        if let Some((name, value)) = assignment(value).filter(|(_, value)| value.contains("://")) {
            self.search(name, value, depth);
        }
    }

    fn search_line(&mut self, line: &str, depth: usize) {
        match assignment(line) {
            Some((name, value)) => {
                self.search(name, value, depth);
                value.split_once(" #").into_iter().for_each(|(bare, _)| self.search(name, unquote(bare), depth));
            }
            None if line.ends_with(':') => {}
            None => self.search("", unquote(line.trim_start_matches("- ")), depth),
        }
    }

    fn search_json(&mut self, name: &str, json: &Value, depth: usize) {
        match json {
            Value::Object(fields) => fields.iter().for_each(|(name, value)| self.search_json(name, value, depth)),
            Value::Array(items) => items.iter().for_each(|item| self.search_json(name, item, depth)),
            Value::String(text) => {
                self.search(name, text, depth);
                // A registry's login is `user:password` in base64.
                let login = BASE64_STANDARD.decode(text).ok().filter(|_| name == "auth").unwrap_or_default();
                String::from_utf8_lossy(&login).split_once(':').into_iter().for_each(|it| self.keep("password", it.1));
            }
            _ => {}
        }
    }

    /// Keeps the password of a URL or a DSN, and with `whole` also what a webhook may have in its path and query.
    fn search_url(&mut self, value: &str, whole: bool) {
        if value.contains(char::is_whitespace) {
            return;
        }
        let after_scheme = value.split_once("://").map(|(_, rest)| rest);
        let login = after_scheme.unwrap_or(value).rsplit_once('@').and_then(|(login, _)| login.split_once(':'));
        let mut parts = Vec::from_iter(login.map(|(_, password)| ("password", password)));
        if let Some((_, rest)) = after_scheme.filter(|_| whole).and_then(|it| it.split_once(['/', '?'])) {
            let (path, query) = rest.split_once('?').unwrap_or((rest, rest));
            parts.push(("", path));
            parts.extend(query.split('&').filter_map(|pair| pair.split_once('=')));
        }
        for (name, part) in parts {
            self.keep(name, part);
            self.keep(name, &percent_decode_str(part).decode_utf8_lossy());
        }
    }
}

/// The name and the value of a line of a shell script, of YAML or of an INI file.
fn assignment(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.trim_start_matches("export ").trim_start_matches("- ").split_once(['=', ':'])?;
    let (name, value) = (unquote(name), unquote(value));
    let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    // The padding of base64 and the scheme of a URL assign nothing.
    (is_name && !value.trim_matches('=').is_empty() && !value.starts_with("//")).then_some((name, value))
}

fn unquote(text: &str) -> &str {
    let text = text.trim();
    ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(name: &str, value: &str) -> BTreeSet<String> {
        let mut credentials = Credentials::default();
        credentials.add(name, value);
        credentials.0
    }

    #[test]
    fn the_credential_inside_a_value_is_found() {
        for (name, value, expected) in [
            ("anything", "\u{feff}hunter2hunter2\r\n", "hunter2hunter2"),
            ("password", "abc", "abc"),
            ("config.env", "export MINIO_ROOT_PASSWORD=\"hunter2 hunter2\"", "hunter2 hunter2"),
            ("config.env", "export A=1\r\nexport MINIO_KMS_SECRET_KEY='key:AAAABBBBCCCC='\r\n", "AAAABBBBCCCC="),
            ("config.env", "export URL=amqp://u:p%40ss@host", "p@ss"),
            ("server-config.yaml", "vault:\n  approle:\n    secret: \"s3cr3t\" # rotated\n", "s3cr3t"),
            (
                "tls.key",
                "-----BEGIN PRIVATE KEY-----\nMIGHAgEAMBMG\nqwertyuiop==\n-----END PRIVATE KEY-----",
                "qwertyuiop==",
            ),
            (".dockerconfigjson", r#"{"auths": {"r": {"auth": "dXNlcjpodW50ZXIy"}}}"#, "hunter2"),
            ("dsn", "host=db user=u password=hunter2 dbname=x", "hunter2"),
            ("dsn", "u:hunter2@tcp(db:3306)/x", "hunter2"),
            ("url", "https://hooks.example/T000/XXXXXXXX?a=b", "T000/XXXXXXXX"),
            ("url", "https://hooks.example?token=abcd", "abcd"),
            ("MINIO_SERVER_URL", "https://u:hunter2@s3.example", "hunter2"),
        ] {
            assert!(found(name, value).contains(expected), "{value}: {:?}", found(name, value));
        }
    }

    #[test]
    fn what_would_only_garble_the_report_is_not() {
        assert_eq!(
            [found("username", "admin"), found("MINIO_ARGS", "https://a-{0...3}.hl/export")],
            [[].into(), [].into()]
        );
        let file = "export MINIO_BROWSER=on\nexport MINIO_SITE_REGION=eu-central-1\nkeystore:";
        assert_eq!(found("config.env", file), [file.into()].into());
        assert!(!found("deep", &"a=".repeat(100_000)).is_empty());
    }
}
