//! Where certificates come from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct CertConfig {
    /// Who signs the certificate. Defaults to Kubernetes. Changing it restarts all servers together.
    pub issuer: Option<Issuer>,
    /// The certificate's common name, with the Internal issuer. The cluster's signer needs a fixed subject.
    pub common_name: Option<String>,
    /// The certificate's organisations, with the Internal issuer.
    pub organization_name: Vec<String>,
    /// More names for the certificate. With the Kubernetes issuer, a name outside this namespace's Services
    /// waits for an administrator's approval.
    pub dns_names: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Issuer {
    /// The cluster's signer, through a CertificateSigningRequest.
    #[default]
    Kubernetes,
    /// A certificate authority that the operator makes for this Tenant.
    Internal,
}

/// A Secret that holds a certificate.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CertificateSecret {
    /// The Secret's name.
    pub name: String,
    /// The Secret's layout, such as kubernetes.io/tls.
    pub r#type: Option<String>,
}
