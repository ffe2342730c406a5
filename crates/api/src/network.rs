//! How a Tenant is reached.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{StringMap, non_empty};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Services {
    /// The S3 Service.
    pub s3: ServiceOptions,
    /// The console's Service.
    pub console: ConsoleService,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ConsoleService {
    /// Whether the Service exists. Defaults to true.
    pub enabled: Option<bool>,
    /// The same options as for S3.
    #[serde(flatten)]
    pub options: ServiceOptions,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ServiceOptions {
    /// The Service's type. It overrides `exposeServices`, and defaults to ClusterIP.
    #[schemars(extend("enum" = ["", "ClusterIP", "NodePort", "LoadBalancer"]))]
    pub r#type: Option<String>,
    /// The port on every node, for NodePort and LoadBalancer. Kubernetes picks one by default.
    #[schemars(range(min = 0, max = 65535))]
    pub node_port: Option<i32>,
    /// Ports that take the place of the default one, for clients that know the servers by other ports.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub ports: Vec<ServicePortOptions>,
    /// The implementation of a LoadBalancer.
    pub load_balancer_class: Option<String>,
    /// The CIDR ranges that may reach a LoadBalancer.
    pub load_balancer_source_ranges: Vec<String>,
    /// Whether traffic from outside may go to another node, for NodePort and LoadBalancer.
    #[schemars(extend("enum" = ["", "Cluster", "Local"]))]
    pub external_traffic_policy: Option<String>,
    /// IPv4, IPv6 or both, in order. The headless Service follows the S3 Service.
    #[schemars(length(max = 2), inner(pattern("^IPv[46]$")))]
    pub ip_families: Vec<String>,
    /// Whether the Service has one address or two. The headless Service follows the S3 Service.
    #[schemars(extend("enum" = ["", "SingleStack", "PreferDualStack", "RequireDualStack"]))]
    pub ip_family_policy: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServicePortOptions {
    /// The port's name. Only a Service with one port may leave it out.
    #[serde(default)]
    #[schemars(length(max = 63))]
    pub name: String,
    /// The port's number.
    #[schemars(range(min = 1, max = 65535))]
    pub port: u16,
    /// The port on every node, for NodePort and LoadBalancer. Kubernetes picks one by default.
    #[schemars(range(min = 0, max = 65535))]
    pub node_port: Option<i32>,
    /// What the port leads to. Defaults to S3 on the S3 Service, and to Console on the console's.
    pub target: Option<PortTarget>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum PortTarget {
    /// The S3 and admin APIs.
    S3,
    /// The console.
    Console,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ExposeServices {
    /// Expose the S3 Service.
    pub minio: bool,
    /// Expose the console Service.
    pub console: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ServiceMetadata {
    /// Labels for the S3 Service.
    pub minio_service_labels: StringMap,
    /// Annotations for the S3 Service.
    pub minio_service_annotations: StringMap,
    /// Labels for the console Service.
    pub console_service_labels: StringMap,
    /// Annotations for the console Service.
    pub console_service_annotations: StringMap,
    /// Labels for the KES Service.
    pub kes_service_labels: StringMap,
    /// Annotations for the KES Service.
    pub kes_service_annotations: StringMap,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Features {
    /// A Service for each bucket, so that `<bucket>.<namespace>.svc.<domain>` addresses it inside the cluster. Changing
    /// it restarts all servers together.
    #[serde(rename = "bucketDNS")]
    pub bucket_dns: bool,
    /// Serve SFTP on port 8022 of the headless Service.
    #[serde(rename = "enableSFTP")]
    pub enable_sftp: bool,
    /// The names by which the tenant is reached from outside the cluster. Changing them restarts all servers together.
    pub domains: Domains,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Domains {
    /// Public names of the S3 API, as hosts or URLs. `<bucket>.<name>` then addresses a bucket.
    pub minio: Vec<String>,
    /// The public name of the console, as a host or a URL.
    pub console: Option<String>,
}

impl Domains {
    /// The S3 API's public host names, each once.
    pub fn s3_hosts(&self) -> Vec<String> {
        let mut hosts: Vec<_> =
            self.minio.iter().filter(|it| !it.is_empty()).map(|it| host_of(it).to_ascii_lowercase()).collect();
        hosts.sort();
        hosts.dedup();
        hosts
    }

    /// The console's public URL. A bare host takes `scheme`.
    pub fn console_url(&self, scheme: &str) -> Option<String> {
        non_empty(&self.console).map(|it| if it.contains("://") { it.into() } else { format!("{scheme}://{it}") })
    }
}

/// The host in a URL, or in a host with a port.
pub fn host_of(address: &str) -> &str {
    let rest = address.split_once("://").map_or(address, |(_, rest)| rest);
    rest.split([':', '/']).next().unwrap_or_default()
}
