//! Where people log in.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{NAME_PATTERN, SecretKey};
use crate::NameRef;

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    /// OpenID providers, through which people log in to the console and get temporary credentials.
    #[serde(rename = "openID", default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub open_id: Vec<OpenId>,
    /// An LDAP directory. With one, MinIO has no local users or groups.
    pub ldap: Option<Ldap>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OpenId {
    /// The provider's name in MinIO.
    #[schemars(length(max = 63), pattern(NAME_PATTERN))]
    pub name: String,
    /// The URL of the provider's discovery document, which ends in /.well-known/openid-configuration.
    #[serde(rename = "configURL")]
    pub config_url: String,
    /// The client that is registered with the provider.
    #[serde(rename = "clientID")]
    pub client_id: String,
    /// That client's secret.
    pub client_secret: Option<SecretKey>,
    /// A Secret with the authority that signed the provider's certificate, in key ca.crt.
    pub ca_secret: Option<NameRef>,
    /// The text of the console's login button.
    pub display_name: Option<String>,
    /// The policies of everyone who logs in through this provider. Without any, the token's claim names them, which
    /// only one provider may do.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub role_policies: Vec<String>,
    /// The claim that names a person's policies. Defaults to policy.
    pub claim_name: Option<String>,
    /// Whether claims are also fetched from the provider's UserInfo endpoint.
    pub claim_userinfo: Option<bool>,
    /// The scopes to ask for. Defaults to all that the provider lists.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<String>,
    /// Where the provider sends the browser back to. Defaults to /oauth_callback under features.domains.console, or
    /// else under the address at which the console was opened.
    #[serde(rename = "redirectURL")]
    pub redirect_url: Option<String>,
    /// Lets MinIO ask Keycloak whether a person still exists, and end their access keys if not.
    pub keycloak: Option<Keycloak>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Keycloak {
    /// The realm.
    pub realm: String,
    /// The URL of Keycloak's admin API.
    #[serde(rename = "adminURL")]
    pub admin_url: String,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Ldap {
    /// The directory's host and port.
    pub address: String,
    /// How the connection is protected. Defaults to LDAPS.
    pub tls: Option<LdapTls>,
    /// A Secret with the authority that signed the directory's certificate, in key ca.crt.
    pub ca_secret: Option<NameRef>,
    /// The account with which MinIO searches the directory.
    #[serde(rename = "bindDN")]
    pub bind_dn: String,
    /// That account's password.
    pub bind_password_secret: Option<SecretKey>,
    /// Finds the person who logs in. In the filter, %s stands for their login name.
    pub user_search: LdapSearch,
    /// Finds that person's groups. In the filter, %s stands for their login name and %d for their DN.
    pub group_search: Option<LdapSearch>,
    /// Attributes of the person that become claims of their session.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub user_attributes: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum LdapTls {
    /// TLS from the start.
    #[default]
    #[serde(rename = "LDAPS")]
    Ldaps,
    /// A plain connection that changes to TLS.
    #[serde(rename = "StartTLS")]
    StartTls,
    /// No TLS, so passwords cross the network as they are.
    None,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LdapSearch {
    /// Where to search.
    #[serde(rename = "baseDNs")]
    #[schemars(length(min = 1))]
    pub base_dns: Vec<String>,
    /// An LDAP filter.
    pub filter: String,
}
