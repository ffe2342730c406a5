use http::Method;
use serde::Deserialize;
use serde_json::Value;

use crate::{Client, Error};

const MISSING: &str = "XMinioAdminNoSuchPolicy";

impl Client {
    /// A policy's document, as MinIO rewrote it.
    pub async fn policy(&self, name: &str) -> Result<Option<Value>, Error> {
        #[derive(Deserialize)]
        struct Answer {
            #[serde(rename = "Policy")]
            document: Value,
        }
        let request = self.admin(Method::GET, "info-canned-policy").query("name", name).query("v", "2");
        request.send_unless(MISSING).await?.map(|answer| Ok(answer.json::<Answer>()?.document)).transpose()
    }

    /// Creates or replaces a policy.
    pub async fn put_policy(&self, name: &str, document: &Value) -> Result<(), Error> {
        self.admin(Method::PUT, "add-canned-policy").query("name", name).body(document.to_string()).execute().await
    }

    /// Refused with `XMinioIAMPolicyInUse` while a local user or any group has it. LDAP users do not count.
    pub async fn remove_policy(&self, name: &str) -> Result<(), Error> {
        self.admin(Method::DELETE, "remove-canned-policy").query("name", name).send_unless(MISSING).await.map(drop)
    }
}
