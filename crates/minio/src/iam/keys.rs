//! Access keys, which MinIO also calls service accounts. They are read through [`Client::export_iam`].

use http::Method;
use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use super::is_enabled;
use crate::{Client, Credentials, Error, Secret};

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct AccessKey {
    /// The user that the key acts as.
    pub parent: String,
    #[serde(rename = "secretKey")]
    pub secret_key: Secret,
    #[serde(rename = "status", deserialize_with = "is_enabled")]
    pub enabled: bool,
    #[serde(flatten)]
    pub limits: Limits,
}

/// How a key's rights fall short of its user's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    #[serde(rename = "sessionPolicy")]
    pub policy: Option<Value>,
    #[serde(rename = "expiration", deserialize_with = "expiry")]
    pub expires: Option<Timestamp>,
}

/// MinIO writes "never" as the year 1970 or the year 1.
fn expiry<'de, D: Deserializer<'de>>(d: D) -> Result<Option<Timestamp>, D::Error> {
    Ok(Option::<Timestamp>::deserialize(d)?.filter(|time| *time > Timestamp::UNIX_EPOCH))
}

impl Client {
    /// The expiry must lie between 15 minutes and 365 days ahead, and the user must be enabled.
    pub async fn create_access_key(&self, user: &str, key: &Credentials, limits: &Limits) -> Result<(), Error> {
        let body = without_nulls([
            ("targetUser", json!(user)),
            ("accessKey", json!(key.access_key)),
            ("secretKey", json!(key.secret_key.expose())),
            ("policy", json!(limits.policy)),
            ("expiration", json!(limits.expires)),
        ]);
        self.admin(Method::PUT, "add-service-account").sealed(&body)?.execute().await
    }

    /// Sets the secret key and enables the key. With no expiry it keeps the one it has, but **with no policy it loses
    /// the one it has**, and gains all its user's rights.
    pub async fn update_access_key(&self, key: &Credentials, limits: &Limits) -> Result<(), Error> {
        let body = without_nulls([
            ("newSecretKey", json!(key.secret_key.expose())),
            ("newStatus", json!("on")),
            ("newPolicy", json!(limits.policy)),
            ("newExpiration", json!(limits.expires)),
        ]);
        let request = self.admin(Method::POST, "update-service-account").query("accessKey", &key.access_key);
        request.sealed(&body)?.execute().await
    }

    pub async fn remove_access_key(&self, access_key: &str) -> Result<(), Error> {
        let request = self.admin(Method::DELETE, "delete-service-account").query("accessKey", access_key);
        request.send_unless("XMinioInvalidIAMCredentials").await.map(drop)
    }
}

/// MinIO reads a `null` policy as a document, not as the lack of one.
fn without_nulls<const N: usize>(fields: [(&str, Value); N]) -> Value {
    fields.into_iter().filter(|(_, value)| !value.is_null()).collect()
}
