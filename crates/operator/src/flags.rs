use std::net::SocketAddr;

use clap::{Parser, ValueEnum};

/// A Kubernetes operator for MinIO tenants.
#[derive(Debug, Parser)]
#[command(version)]
pub struct Flags {
    /// The image of a new Tenant that names none. A Tenant that runs keeps the image it has
    #[arg(long, env = "TENANTRY_DEFAULT_IMAGE", default_value = "docker.io/pgsty/silo:RELEASE.2026-11-12T00-00-00Z")]
    pub default_image: String,

    /// The cluster's DNS domain [default: found in /etc/resolv.conf]
    #[arg(long, env = "TENANTRY_CLUSTER_DOMAIN")]
    pub cluster_domain: Option<String>,

    /// The signer of CertificateSigningRequests [default: kubernetes.io/kubelet-serving, or the one that EKS has]
    #[arg(long, env = "TENANTRY_CSR_SIGNER")]
    pub csr_signer: Option<String>,

    /// Names for which any Tenant's request is approved. *.example.com allows every name below example.com
    #[arg(long, env = "TENANTRY_CSR_ALLOWED_NAMES", value_delimiter = ',')]
    pub csr_allowed_names: Vec<String>,

    /// Where /metrics, /healthz and /readyz are served
    #[arg(long, env = "TENANTRY_LISTEN", default_value = "[::]:8080")]
    pub listen: SocketAddr,

    /// The least important messages to log: error, warn, info or debug
    #[arg(long, env = "TENANTRY_LOG_LEVEL", default_value = "info")]
    pub log_level: tracing::Level,

    /// How messages are written
    #[arg(long, env = "TENANTRY_LOG_FORMAT", value_enum, default_value = "json")]
    pub log_format: LogFormat,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum LogFormat {
    Json,
    Text,
}
