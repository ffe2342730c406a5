//! The settings that a deployment stores with its data. MinIO applies some of them with no restart.

use std::{fmt, time::Duration};

use http::Method;

use crate::{Client, Error};

/// MinIO answers once it has connected to a new target, or has given up.
const DEADLINE: Duration = Duration::from_secs(45);
/// The keys of the audit targets. MinIO finds a key wherever `key=` stands in a line, even between quotes.
const KEYS: &str = "auth_token batch_size brokers client_cert client_key client_tls_cert client_tls_key comment enable \
                    endpoint http_timeout max_retry proxy queue_dir queue_size retry_interval sasl sasl_mechanism \
                    sasl_password sasl_username tls tls_client_auth tls_skip_verify topic version";

/// One target's settings, in the form that MinIO reads. Keys that it leaves out keep their stored values.
#[derive(Clone, PartialEq, Eq)]
pub struct Configuration {
    target: String,
    text: String,
}

impl Configuration {
    /// `target` is such as `audit_webhook:name`. It fails for a value that MinIO would not read as it is written, and
    /// says which key that is and why.
    pub fn audit_target<'a>(
        target: &str,
        values: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, (&'a str, String)> {
        let mut text = target.to_owned();
        for (key, value) in values {
            if value.contains(char::is_control) || value.trim_matches(['"', '\'']) != value {
                return Err((
                    key,
                    "MinIO cannot store a value with a line break, or with a quote at either end".into(),
                ));
            }
            if let Some(word) = KEYS.split(' ').find(|word| value.contains(&format!("{word}="))) {
                return Err((key, format!("MinIO would take the text {word}= in it for another setting")));
            }
            text += &format!(" {key}=\"{value}\"");
        }
        Ok(Self { target: target.into(), text })
    }

    pub fn target(&self) -> &str {
        &self.target
    }
}

/// The values may be credentials.
impl fmt::Debug for Configuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.target)
    }
}

impl Client {
    pub async fn set_configuration(&self, configuration: &Configuration) -> Result<(), Error> {
        self.admin(Method::PUT, "set-config-kv").deadline(DEADLINE).sealed(&configuration.text)?.execute().await
    }

    /// It succeeds if there is no such target.
    pub async fn remove_configuration(&self, target: &str) -> Result<(), Error> {
        let request = self.admin(Method::DELETE, "del-config-kv").deadline(DEADLINE).sealed(&target)?;
        request.send_unless("XMinioConfigNotFoundError").await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_cannot_set_anything_else() {
        let with = |value| Configuration::audit_target("audit_webhook:a", [("auth_token", value)]);
        assert_eq!(with("Bearer a\"b==").unwrap().text, r#"audit_webhook:a auth_token="Bearer a"b==""#);
        for value in ["a\napi root_access=off", "a\" endpoint=\"http://elsewhere", "a?proxy=b", "'a'"] {
            assert_eq!(with(value).unwrap_err().0, "auth_token");
        }
    }
}
