//! What status says of a provider or a target.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Purpose {
    /// People log in through it.
    #[default]
    Identity,
    /// It receives the audit log.
    Audit,
    /// It receives buckets' events.
    Notification,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TargetStatus {
    /// What the servers use it for.
    pub purpose: Purpose,
    /// MinIO's name for its type, such as openid, ldap, webhook or kafka.
    #[serde(rename = "type")]
    pub kind: String,
    /// Its name in MinIO. One that variables set up without a name is called _.
    pub name: String,
    /// Whether the server that the operator asked can reach it. Absent while the servers start, or none answers.
    pub online: Option<bool>,
    /// Why it is not online.
    pub message: Option<String>,
    /// A notification target's ARN, or the role to assume with a provider's token.
    pub arn: Option<String>,
    /// The address to register with an OpenID provider. A bare path follows the address at which the console is opened.
    #[serde(rename = "redirectURL")]
    pub redirect_url: Option<String>,
}
