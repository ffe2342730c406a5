use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    Delete,
    Retain,
}

/// A named MinIO policy. Set exactly one of document, documentFrom and buckets.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Policy {
    /// The policy's name in MinIO. A built-in policy cannot be redefined.
    pub name: String,
    /// An IAM policy document, as an object or as a string of JSON.
    pub document: Option<PolicyDocument>,
    /// Where to read the policy document from.
    pub document_from: Option<DocumentSource>,
    /// Grants access to these buckets or prefixes, and to nothing else.
    #[schemars(length(max = 100))]
    pub buckets: Option<Vec<BucketGrant>>,
    /// What removing this entry does to the policy. Defaults to Delete, or to Retain if the policy existed before.
    pub deletion_policy: Option<DeletionPolicy>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DocumentSource {
    /// A key of a ConfigMap in the Tenant's namespace that holds the document as JSON.
    pub config_map_key_ref: ConfigMapKey,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ConfigMapKey {
    /// The ConfigMap's name.
    pub name: String,
    /// The key in its data.
    pub key: String,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct BucketGrant {
    /// The bucket's name. It need not be declared in this Tenant.
    pub name: String,
    /// Limits the grant to objects whose names start with this text. End it with a slash to mean a folder.
    pub prefix: Option<String>,
    /// Read lists and downloads. Write uploads, overwrites and deletes, versions too. ReadWrite does both. Append uploads
    /// and destroys nothing, which needs a bucket with versioning.
    pub access: Access,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Access {
    #[default]
    Read,
    Write,
    ReadWrite,
    Append,
}

/// A group of users. A user joins it by naming it in its own groups.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Group {
    /// The group's name in MinIO.
    pub name: String,
    /// The group has exactly these policies. If omitted, its policies are left as they are.
    #[schemars(length(max = 100))]
    pub policies: Option<Vec<String>>,
    /// What removing this entry does to the group. Defaults to Delete, or to Retain if the group existed before.
    pub deletion_policy: Option<DeletionPolicy>,
}

/// A MinIO user, whose access key and secret key come from a Secret. An entry with only a name, whose Secret has the
/// keys CONSOLE_ACCESS_KEY and CONSOLE_SECRET_KEY, is created as an administrator. Every other user has only the rights
/// listed here.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct User {
    /// The name of the Secret, in the Tenant's namespace.
    #[serde(default)]
    pub name: String,
    /// The user has exactly these policies: declared, built in or made by hand. None by default.
    #[schemars(length(max = 100))]
    pub policies: Option<Vec<String>>,
    /// The user is in exactly these groups. None by default.
    #[schemars(length(max = 100))]
    pub groups: Option<Vec<String>>,
    /// Keeps the user, but refuses its requests.
    pub disabled: Option<bool>,
    /// Which keys of the Secret hold the credentials, where it uses unusual names.
    pub keys: Option<SecretKeys>,
    /// Creates the Secret with random credentials if it is missing, ready for a pod's envFrom.
    pub generate: Option<bool>,
    /// When generated credentials are replaced, and how long the old ones go on working. Needs generate, and cannot be
    /// combined with accessKeys.
    pub rotation: Option<Rotation>,
    /// What removing this entry does to the user. Defaults to Delete, or to Retain if the user existed before.
    pub deletion_policy: Option<DeletionPolicy>,
    /// Further credentials that act as this user, with the same rights or fewer (MinIO service accounts).
    #[schemars(length(max = 100))]
    pub access_keys: Option<Vec<AccessKey>>,
    /// Deletes every access key of this user that is not listed under accessKeys, such as those that it made for itself.
    /// By default they are only reported.
    pub prune_access_keys: Option<bool>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rotation {
    /// How old a key gets before a new one is made, such as 720h. If omitted, only a new value of annotation
    /// tenantry.dev/rotate makes one.
    #[schemars(length(max = 20), pattern(crate::duration::PATTERN))]
    pub every: Option<String>,
    /// How long a key goes on working once the Secret holds the next, such as 15m or 0s. Defaults to 1h.
    #[schemars(length(max = 20), pattern(crate::duration::PATTERN))]
    pub overlap: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SecretKeys {
    /// The key of the Secret that holds the access key.
    pub access_key: String,
    /// The key of the Secret that holds the secret key.
    pub secret_key: String,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AccessKey {
    /// The name of the Secret, in the Tenant's namespace.
    pub name: String,
    /// Which keys of the Secret hold the credentials, where it uses unusual names.
    pub keys: Option<SecretKeys>,
    /// Creates the Secret with random credentials if it is missing, ready for a pod's envFrom.
    pub generate: Option<bool>,
    /// The key may do only what both this policy and its user allow. If omitted, a new key has its user's rights and an
    /// existing key keeps its limits.
    pub policy: Option<String>,
    /// When the key stops working, in RFC 3339 form. If omitted, a new key never expires and an existing key keeps its
    /// expiry.
    #[schemars(extend("format" = "date-time"))]
    pub expires_at: Option<String>,
    /// What removing this entry does to the key. Defaults to Delete, or to Retain if the key existed before.
    pub deletion_policy: Option<DeletionPolicy>,
}

/// Gives policies to a user or group of the LDAP directory that MinIO is configured with. Set one of user and group.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LdapBinding {
    /// The distinguished name of a user.
    pub user: Option<String>,
    /// The distinguished name of a group.
    pub group: Option<String>,
    /// The user or group has exactly these policies.
    #[schemars(length(max = 100))]
    pub policies: Vec<String>,
    /// What removing this entry does to the policies attached. Defaults to Delete, which detaches them, or to Retain if
    /// some were attached before.
    pub deletion_policy: Option<DeletionPolicy>,
}

/// A policy document, as an object or as a string of JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct PolicyDocument(pub serde_json::Value);

impl JsonSchema for PolicyDocument {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "PolicyDocument".into()
    }

    // A structural schema cannot say "object or string" but by leaving the type out.
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "x-kubernetes-preserve-unknown-fields": true })
    }
}
