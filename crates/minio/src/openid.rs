//! Whether a server reaches an OpenID provider.

use aws_lc_rs::digest;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use http::Method;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{Client, Error, xml::Element};

/// What a server says of an OpenID provider.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Provider {
    /// The server has just fetched the provider's keys.
    Online,
    /// It could not fetch them, for this reason.
    Offline(String),
    /// It has no such provider. MinIO leaves all of them out if it cannot read one's discovery document when it starts.
    NotLoaded,
    /// It has yet to load users and providers.
    Starting,
}

/// The role of those who log in through the client with this ID, if its provider has a role policy.
pub fn role_arn(region: &str, client_id: &str) -> String {
    let id = URL_SAFE_NO_PAD.encode(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, client_id.as_bytes()));
    format!("arn:minio:iam:{region}::role/{id}")
}

impl Client {
    /// Asks about the provider with this role, or about the one that has none. No call of the admin API tells. But
    /// before MinIO refuses a token, it fetches the provider's keys again, and it reports if that fails.
    pub async fn openid_provider(&self, role: Option<&str>) -> Result<Provider, Error> {
        let role =
            role.map(|arn| format!("&RoleArn={}", utf8_percent_encode(arn, NON_ALPHANUMERIC))).unwrap_or_default();
        let form = format!("Action=AssumeRoleWithWebIdentity&Version=2011-06-15&WebIdentityToken=tenantry-probe{role}");
        let request = self.request(Method::POST, "/").header("content-type", "application/x-www-form-urlencoded");
        let mut answer = Element::parse(&request.body(form).send_unsigned().await?.body)?;
        let mut error = answer.take(&["Error"]).unwrap_or(answer);
        let (code, message) = (error.take_text(&["Code"]), error.take_text(&["Message"]));
        Ok(match () {
            () if code.contains("NotInitialized") => Provider::Starting,
            () if message.contains("number of segments") => Provider::Online,
            () if message.contains("arn:minio:iam:") => Provider::NotLoaded,
            () => Provider::Offline(message),
        })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_role_is_named_as_minio_names_it() {
        assert_eq!(super::role_arn("", "minio"), "arn:minio:iam:::role/MHR2BeH2-q1dHO2yx5U9Mf-tP9Q");
    }
}
