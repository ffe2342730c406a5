//! Access keys, which MinIO also calls service accounts. They are read through [`Client::export_iam`].

use http::Method;
use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use super::fields::is_enabled;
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

/// The limits that give a key fewer rights than its user has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    #[serde(rename = "sessionPolicy")]
    pub policy: Option<Value>,
    #[serde(rename = "expiration", deserialize_with = "expiry")]
    pub expires: Option<Timestamp>,
}

/// MinIO lets a key do these for its own user unless they are denied, and a key made that way has all the user's
/// rights.
const SELF_SERVICE: [&str; 7] = [
    "admin:CreateServiceAccount",
    "admin:CreateUser",
    "admin:GetUser",
    "admin:ListServiceAccounts",
    "admin:ListTemporaryAccounts",
    "admin:RemoveServiceAccount",
    "admin:UpdateServiceAccount",
];

/// A policy that really limits a key: it also denies the ways around it that it does not itself allow. Its
/// `Statement` and each `Action` must be lists.
pub fn confining(mut policy: Value) -> Value {
    if let Some(Value::Array(statements)) = policy.get_mut("Statement") {
        let allowing = statements.iter().filter(|statement| statement.get("Effect").is_some_and(|it| it == "Allow"));
        let allowed: Vec<_> =
            allowing.filter_map(|it| it.get("Action")?.as_array()).flatten().filter_map(Value::as_str).collect();
        let covers = |pattern: &str, action: &str| {
            pattern.strip_suffix('*').map_or(pattern == action, |it| action.starts_with(it))
        };
        let denied: Vec<_> =
            SELF_SERVICE.into_iter().filter(|action| !allowed.iter().any(|it| covers(it, action))).collect();
        if !denied.is_empty() {
            statements.push(json!({"Effect": "Deny", "Action": denied, "Resource": ["arn:aws:s3:::*"]}));
        }
    }
    policy
}

/// A policy that leaves a key all its user's rights, but for those by which it could outlast its expiry.
pub fn unrestricted() -> Value {
    let resource = ["arn:aws:s3:::*"];
    json!({"Version": "2012-10-17", "Statement": [
        {"Effect": "Allow", "Action": ["s3:*"], "Resource": resource},
        {"Effect": "Allow", "Action": ["admin:*"]},
        {"Effect": "Allow", "Action": ["kms:*"]},
        {"Effect": "Deny", "Action": SELF_SERVICE, "Resource": resource},
    ]})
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

    /// Disables a key. `policy` must be the key's present policy, which it would otherwise lose.
    pub async fn disable_access_key(&self, access_key: &str, policy: Option<&Value>) -> Result<(), Error> {
        let body = without_nulls([("newStatus", json!("off")), ("newPolicy", json!(policy))]);
        let request = self.admin(Method::POST, "update-service-account").query("accessKey", access_key);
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
