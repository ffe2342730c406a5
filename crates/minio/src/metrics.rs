//! The token with which Prometheus scrapes a server.

use aws_lc_rs::hmac;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use http::{Method, StatusCode};
use serde_json::json;

use crate::{Client, Credentials, Error, Secret};

impl Credentials {
    /// A bearer token that is good for as long as these credentials are.
    pub fn metrics_token(&self) -> Secret {
        let part = |value: serde_json::Value| URL_SAFE_NO_PAD.encode(value.to_string());
        let header = part(json!({"alg": "HS512", "typ": "JWT"}));
        let signed = format!("{header}.{}", part(json!({"iss": "prometheus", "sub": self.access_key})));
        let key = hmac::Key::new(hmac::HMAC_SHA512, self.secret_key.expose().as_bytes());
        Secret::new(format!("{signed}.{}", URL_SAFE_NO_PAD.encode(hmac::sign(&key, signed.as_bytes()))))
    }
}

impl Client {
    /// Whether the server gives its metrics to the holder of `token`.
    pub async fn accepts_metrics_token(&self, token: &Secret) -> Result<bool, Error> {
        let request = self.request(Method::GET, "/minio/metrics/v3/system/memory");
        let response = request.header("authorization", format!("Bearer {}", token.expose())).send_unsigned().await?;
        match response.status {
            StatusCode::OK => Ok(true),
            StatusCode::FORBIDDEN => Ok(false),
            other => Err(Error::refusal(other, &response.body)),
        }
    }
}
