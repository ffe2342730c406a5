//! Where certificates come from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::duration;

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct CertConfig {
    /// Who signs the certificate. Defaults to Kubernetes. Changing it replaces each pod twice, one at a time.
    pub issuer: Option<Issuer>,
    /// The cert-manager issuer, with `issuer: CertManager`.
    pub issuer_ref: Option<IssuerRef>,
    /// The certificate's lifetime, such as 2160h. It is renewed after two thirds of it. Defaults to a year for Internal,
    /// and otherwise to the signer's choice.
    #[schemars(pattern(duration::PATTERN))]
    pub duration: Option<String>,
    /// The certificate's common name. The Kubernetes issuer ignores it, as its signer needs a fixed subject.
    pub common_name: Option<String>,
    /// The certificate's organisation. The Kubernetes issuer ignores it, and the Internal one takes the first.
    pub organization_name: Vec<String>,
    /// More DNS names or IP addresses for the certificate. With the Kubernetes issuer, a name outside this namespace's
    /// Services waits for an administrator's approval.
    pub dns_names: Vec<String>,
}

impl CertConfig {
    /// The entries of `dnsNames` that go into the certificate.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.dns_names.iter().filter(|name| !name.is_empty() && !is_range(name))
    }

    /// The entries of `dnsNames` in MinIO's notation for a pool's hosts, such as `acme-pool-0-{0...3}.acme-hl`. MinIO's
    /// operator writes them by default, and no client matches a host against one.
    pub fn ranges(&self) -> impl Iterator<Item = &String> {
        self.dns_names.iter().filter(|name| is_range(name))
    }
}

fn is_range(name: &str) -> bool {
    let bounds = name.split_once('{').and_then(|(_, rest)| rest.split_once('}')?.0.split_once("..."));
    bounds.is_some_and(|(first, last)| [first, last].iter().all(|bound| bound.parse::<u32>().is_ok()))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Issuer {
    /// The cluster's signer, through a CertificateSigningRequest.
    #[default]
    Kubernetes,
    /// A certificate authority that the operator makes for this Tenant.
    Internal,
    /// cert-manager, through a Certificate that the operator writes.
    CertManager,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct IssuerRef {
    /// The issuer's name.
    pub name: String,
    /// Issuer (the default), ClusterIssuer, or an external issuer's kind.
    pub kind: Option<String>,
    /// An external issuer's API group.
    pub group: Option<String>,
}

/// A Secret that holds a certificate.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CertificateSecret {
    /// The Secret's name.
    pub name: String,
    /// Ignored: the layout is told from the keys that are present.
    pub r#type: Option<String>,
}
