//! The operator's flags that bear on what it makes of a Tenant.

use clap::Args;
use k8s_openapi::api::{apps::v1::Deployment, core::v1::Container};
use kube::{Api, ResourceExt, api::ListParams};
use tenantry_api::{Tenant, external::AllowedHosts, names, non_empty};
use tenantry_runtime::{csr::signer_of, pages};
use tenantry_tenant::Options;

use crate::{cluster::Cluster, exit::Failure};

const DEFAULT_IMAGE: &str = "docker.io/pgsty/silo:RELEASE.2026-11-12T00-00-00Z";

#[derive(Args, Clone, Debug, Default, PartialEq)]
#[command(next_help_heading = "The operator's flags, where they are not its defaults")]
pub struct Overrides {
    /// The image of a new Tenant that names none
    #[arg(long, value_name = "IMAGE")]
    pub default_image: Option<String>,
    /// The cluster's DNS domain
    #[arg(long, value_name = "DOMAIN")]
    pub cluster_domain: Option<String>,
    /// The signer of CertificateSigningRequests
    #[arg(long, value_name = "NAME")]
    pub csr_signer: Option<String>,
    /// Names for which any Tenant's request is approved
    #[arg(long, value_name = "NAME,...")]
    pub csr_allowed_names: Option<String>,
    /// The hosts that an ExternalTenant may name
    #[arg(long, value_name = "HOST,...")]
    pub external_endpoints: Option<AllowedHosts>,
    /// The namespace that the operator runs in, which NetworkPolicies admit it from
    #[arg(long, value_name = "NAME")]
    pub operator_namespace: Option<String>,
}

impl Overrides {
    pub fn options(&self) -> Options {
        let or = |value: &Option<String>, default: &str| value.clone().unwrap_or_else(|| default.into());
        let allowed = self.csr_allowed_names.iter().flat_map(|names| names.split(','));
        Options {
            namespace: or(&self.operator_namespace, "tenantry-system"),
            default_image: or(&self.default_image, DEFAULT_IMAGE),
            cluster_domain: or(&self.cluster_domain, "cluster.local"),
            signer: or(&self.csr_signer, "kubernetes.io/kubelet-serving"),
            allowed_names: allowed.filter(|name| !name.is_empty()).map(String::from).collect(),
        }
    }

    pub fn or(self, other: Self) -> Self {
        Self {
            default_image: self.default_image.or(other.default_image),
            cluster_domain: self.cluster_domain.or(other.cluster_domain),
            csr_signer: self.csr_signer.or(other.csr_signer),
            csr_allowed_names: self.csr_allowed_names.or(other.csr_allowed_names),
            external_endpoints: self.external_endpoints.or(other.external_endpoints),
            operator_namespace: self.operator_namespace.or(other.operator_namespace),
        }
    }

    /// Reads the running operator's flags, as far as the caller may see them.
    pub async fn in_force(cluster: &Cluster) -> Self {
        let params = ListParams::default().labels(&format!("app.kubernetes.io/name={}", names::OPERATOR));
        let found = pages::list(&Api::<Deployment>::all(cluster.client.clone()), &params, Some).await;
        let (container, operator_namespace) = match found.as_deref() {
            Ok([only]) => {
                (only.spec.template.spec.as_ref().and_then(|it| it.containers.first().cloned()), only.namespace())
            }
            _ => (None, None),
        };
        let csr_signer = cluster.client.apiserver_version().await.ok().map(|it| signer_of(&it.git_version).into());
        Self::of(&container.unwrap_or_default()).or(Self { csr_signer, operator_namespace, ..Self::default() })
    }

    /// Takes the cluster domain that the operator detected from the pods of `live`, unless a flag or the Tenant sets
    /// one.
    pub async fn with_domain_of(mut self, cluster: &Cluster, live: &Tenant) -> Result<Self, Failure> {
        if self.cluster_domain.is_none() && non_empty(&live.spec.cluster_domain).is_none() {
            self.cluster_domain = cluster.servers(live).await?.iter().find_map(|pod| {
                // MinIO's operator passes the domain to its sidecar in this variable.
                let mut variables =
                    pod.spec.iter().flat_map(|it| &it.containers).flat_map(|it| it.env.iter().flatten());
                let told = variables.find(|it| it.name == "CLUSTER_DOMAIN").and_then(|it| non_empty(&it.value));
                pod.annotations().get(names::CLUSTER_DOMAIN).cloned().or(told.map(String::from))
            });
        }
        Ok(self)
    }

    fn of(container: &Container) -> Self {
        let words: Vec<_> = container.args.iter().flatten().flat_map(|argument| argument.splitn(2, '=')).collect();
        let value = |flag: &str| {
            let variable = format!("TENANTRY_{}", flag.replace('-', "_").to_ascii_uppercase());
            let given = words.iter().skip_while(|word| word.strip_prefix("--") != Some(flag)).nth(1);
            let set = || container.env.iter().flatten().find(|it| it.name == variable)?.value.clone();
            given.map(ToString::to_string).or_else(set)
        };
        // With no such flag the operator allows no host, but a variable that comes from elsewhere cannot be seen.
        let shows_all = !container.name.is_empty()
            && container.env_from.is_none()
            && container
                .env
                .iter()
                .flatten()
                .all(|it| it.name != "TENANTRY_EXTERNAL_ENDPOINTS" || it.value_from.is_none());
        Self {
            operator_namespace: None,
            default_image: value("default-image"),
            cluster_domain: value("cluster-domain"),
            csr_signer: value("csr-signer"),
            csr_allowed_names: value("csr-allowed-names"),
            external_endpoints: value("external-endpoints")
                .or_else(|| shows_all.then(String::new))
                .and_then(|it| it.parse().ok()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_default_image_is_the_operators() {
        assert!(include_str!("../../operator/src/flags.rs").contains(DEFAULT_IMAGE));
    }

    #[test]
    fn flags_win_over_variables_in_either_spelling() {
        let env =
            json!([{"name": "TENANTRY_CSR_SIGNER", "value": "no"}, {"name": "TENANTRY_DEFAULT_IMAGE", "value": "i"}]);
        let container = json!({"args": ["--csr-signer", "s", "--csr-allowed-names=a,b"], "env": env});
        let options = Overrides::of(&serde_json::from_value(container).unwrap()).options();
        assert_eq!([options.signer, options.default_image, options.allowed_names.join(" ")], ["s", "i", "a b"]);
    }

    #[test]
    fn the_allowed_hosts_are_known_only_if_the_deployment_shows_them() {
        let name = "TENANTRY_EXTERNAL_ENDPOINTS";
        for (container, expected) in [
            (json!({"name": "c", "env": [{"name": name, "value": "nas"}]}), Some("nas")),
            (json!({"name": "c"}), Some("")),
            (json!({"name": "c", "env": [{"name": name, "valueFrom": {}}]}), None),
            (json!({"name": "c", "envFrom": [{}]}), None),
            (json!({}), None),
        ] {
            let found = Overrides::of(&serde_json::from_value(container).unwrap()).external_endpoints;
            assert_eq!(found, expected.map(|it| it.parse().unwrap()));
        }
    }
}
