//! Temporary credentials.

use std::{collections::BTreeMap, time::Duration};

use aws_lc_rs::hmac;
use http::Method;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::IgnoredAny;

use crate::{Client, Credentials, Error, Secret, iam::Names, xml::Element};

/// Credentials that expire.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Session {
    pub credentials: Credentials,
    pub token: Secret,
    /// In RFC 3339.
    pub expiration: String,
}

impl Client {
    /// Credentials for what both this identity and `policy` allow.
    pub async fn assume_role(&self, policy: &str, lifetime: Duration) -> Result<Session, Error> {
        // MinIO takes an empty policy for no limit.
        if policy.trim().is_empty() {
            return Err(Error::Request("temporary credentials need a policy".into()));
        }
        let (seconds, policy) = (lifetime.as_secs(), utf8_percent_encode(policy, NON_ALPHANUMERIC));
        let form = format!("Action=AssumeRole&Version=2011-06-15&DurationSeconds={seconds}&Policy={policy}");
        let request = self.request(Method::POST, "/").header("content-type", "application/x-www-form-urlencoded");
        read_session(&request.service("sts").body(form).send().await?.body)
    }

    /// The name of every policy.
    pub async fn policy_names(&self) -> Result<Names, Error> {
        let answer = self.admin(Method::GET, "list-canned-policies").send().await?;
        Ok(answer.json::<BTreeMap<String, IgnoredAny>>()?.into_keys().collect())
    }
}

impl Credentials {
    /// Derives credentials for `access_key`. Everyone who has these credentials derives the same ones, and nobody else
    /// can.
    pub fn derive(&self, access_key: &str) -> Self {
        let key = hmac::Key::new(hmac::HMAC_SHA256, self.secret_key.expose().as_bytes());
        Self::new(access_key, hex::encode(hmac::sign(&key, access_key.as_bytes())))
    }
}

fn read_session(body: &[u8]) -> Result<Session, Error> {
    let mut root = Element::parse(body)?;
    let mut field = |name| {
        let text = Some(root.take_text(&["AssumeRoleResult", "Credentials", name])).filter(|text| !text.is_empty());
        text.ok_or_else(|| Error::Malformed(format!("it has no {name}")))
    };
    Ok(Session {
        credentials: Credentials::new(field("AccessKeyId")?, field("SecretAccessKey")?),
        token: Secret::new(field("SessionToken")?),
        expiration: field("Expiration")?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_needs_every_part() {
        let parts = "<AccessKeyId>a</AccessKeyId><SecretAccessKey>b</SecretAccessKey><Expiration>e</Expiration>";
        let answer = |more: &str| {
            let body = format!("<R><AssumeRoleResult><Credentials>{parts}{more}</Credentials></AssumeRoleResult></R>");
            read_session(body.as_bytes())
        };
        assert_eq!(answer("<SessionToken>t</SessionToken>").unwrap().token.expose(), "t");
        assert_eq!(answer(""), Err(Error::Malformed("it has no SessionToken".into())));
    }

    #[test]
    fn a_derived_secret_key_is_the_hmac_of_its_access_key() {
        // RFC 4231, test case 2.
        let derived = Credentials::new("root", "Jefe").derive("what do ya want for nothing?");
        assert_eq!(derived.secret_key.expose(), "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843");
    }
}
