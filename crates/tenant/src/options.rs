/// What the cluster's administrator decides for all Tenants.
#[derive(Clone, Debug)]
pub struct Options {
    /// The operator's own namespace.
    pub namespace: String,
    /// The image of a new Tenant that names none.
    pub default_image: String,
    /// The cluster's DNS domain.
    pub cluster_domain: String,
    /// The signer of CertificateSigningRequests.
    pub signer: String,
    /// Names for which any Tenant's request is approved. `*.example.com` allows every name below example.com.
    pub allowed_names: Vec<String>,
}

#[cfg(test)]
impl Options {
    pub(crate) fn example() -> Self {
        Self {
            namespace: "tenantry-system".into(),
            default_image: "minio:default".into(),
            cluster_domain: "cluster.local".into(),
            signer: "example.com/signer".into(),
            allowed_names: Vec::new(),
        }
    }
}
