//! Encryption at rest with no key server.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::SecretKey;

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Kms {
    /// MinIO's built-in KMS, which has one key. {} turns it on with a generated key.
    pub built_in: Option<BuiltInKms>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BuiltInKms {
    /// The key: 32 bytes in base64, with or without `<name>:` before them. Without this, the operator generates Secret
    /// `<tenant>-encryption-key`.
    pub key_secret: Option<SecretKey>,
    /// Whether every new object is encrypted, whatever its bucket and its client say. Defaults to true.
    pub auto_encryption: Option<bool>,
}
