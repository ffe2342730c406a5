//! Typed settings of the servers: identity providers, audit logs, notification targets and the built-in KMS.

mod identity;
mod kms;
mod status;
mod targets;

use std::collections::BTreeSet;

pub use identity::{Identity, Keycloak, Ldap, LdapSearch, LdapTls, OpenId};
pub use kms::{BuiltInKms, Kms};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
pub use status::{Purpose, TargetStatus};
pub use targets::{
    Amqp, Audit, EventFormat, Kafka, Nats, NotificationTarget, PostgreSql, Redis, Sasl, SaslMechanism, Webhook,
};

use crate::TenantSpec;

/// The schema's pattern for the name of a provider or a target.
pub(crate) const NAME_PATTERN: &str = "^[A-Za-z0-9][-_A-Za-z0-9]*$";

/// What MinIO calls the provider or target of this name. It becomes part of variables' names, which have no '-'.
pub fn minio_name(name: &str) -> String {
    name.replace('-', "_")
}

/// One value of a Secret in the Tenant's namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SecretKey {
    /// The Secret's name.
    #[schemars(length(min = 1))]
    pub name: String,
    /// The key in it.
    #[schemars(length(min = 1))]
    pub key: String,
}

impl TenantSpec {
    /// The Secrets that the typed settings name, each with its key. Those with no key hold authorities.
    pub fn setting_secrets(&self) -> BTreeSet<(String, Option<String>)> {
        fn search(value: &Value, found: &mut BTreeSet<(String, Option<String>)>) {
            value.as_array().into_iter().flatten().for_each(|item| search(item, found));
            for (field, value) in value.as_object().into_iter().flatten() {
                let text = |key: &str| value.get(key)?.as_str().filter(|it| !it.is_empty()).map(String::from);
                found.extend(text("name").filter(|_| field.ends_with("Secret")).map(|name| (name, text("key"))));
                search(value, found);
            }
        }
        let mut found = BTreeSet::new();
        search(&json!([self.identity, self.notification_targets, self.audit, self.kms]), &mut found);
        found
    }

    /// The built-in KMS, if it is turned on.
    pub fn built_in_kms(&self) -> Option<&BuiltInKms> {
        self.kms.as_ref()?.built_in.as_ref()
    }
}
