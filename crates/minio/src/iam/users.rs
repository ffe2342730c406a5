use http::Method;
use serde::Deserialize;
use serde_json::json;

use super::{
    Names,
    fields::{comma_separated, is_enabled},
};
use crate::{Client, Credentials, Error, request::null_as_default};

const MISSING: &str = "XMinioAdminNoSuchUser";

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct User {
    #[serde(rename = "status", deserialize_with = "is_enabled")]
    pub enabled: bool,
    /// Those attached to the user itself, not to its groups.
    #[serde(rename = "policyName", deserialize_with = "comma_separated")]
    pub policies: Names,
    #[serde(rename = "memberOf", deserialize_with = "null_as_default")]
    pub groups: Names,
}

/// What became of a request that was signed with some credentials.
#[derive(Clone, Debug, PartialEq)]
pub enum Login {
    /// The secret key is right. MinIO describes the user too, if the user's policies let it.
    Accepted(Option<User>),
    WrongSecret,
    /// The access key is missing or disabled, and the secret key was not looked at.
    Unknown,
}

impl Client {
    /// Refused with `XMinioIAMActionNotAllowed` if the name is an access key's.
    pub async fn user(&self, access_key: &str) -> Result<Option<User>, Error> {
        let request = self.admin(Method::GET, "user-info").query("accessKey", access_key);
        request.send_unless(MISSING).await?.map(|answer| answer.json()).transpose()
    }

    /// Tries some credentials, with a request that changes nothing.
    pub async fn try_login(&self, credentials: &Credentials) -> Result<Login, Error> {
        match self.signing_as(credentials.clone()).user(&credentials.access_key).await {
            Ok(user) => Ok(Login::Accepted(user)),
            Err(error) => match error.code() {
                Some("AccessDenied" | "XMinioIAMActionNotAllowed") => Ok(Login::Accepted(None)),
                Some("SignatureDoesNotMatch") => Ok(Login::WrongSecret),
                Some("InvalidAccessKeyId" | "XMinioAccessKeyDisabled") => Ok(Login::Unknown),
                _ => Err(error),
            },
        }
    }

    /// Creates a user, or sets its secret key and status. Its policies and groups stay.
    pub async fn put_user(&self, credentials: &Credentials, enabled: bool) -> Result<(), Error> {
        let status = if enabled { "enabled" } else { "disabled" };
        let body = json!({"secretKey": credentials.secret_key.expose(), "status": status});
        self.admin(Method::PUT, "add-user").query("accessKey", &credentials.access_key).sealed(&body)?.execute().await
    }

    /// Disables a user, and with it its access keys. This succeeds if there is no such user.
    pub async fn disable_user(&self, access_key: &str) -> Result<(), Error> {
        let request = self.admin(Method::PUT, "set-user-status").query("accessKey", access_key);
        request.query("status", "disabled").send_unless(MISSING).await.map(drop)
    }

    /// Removes a user with its memberships and access keys. With LDAP on, this succeeds and removes nothing.
    pub async fn remove_user(&self, access_key: &str) -> Result<(), Error> {
        self.admin(Method::DELETE, "remove-user").query("accessKey", access_key).send_unless(MISSING).await.map(drop)
    }
}
