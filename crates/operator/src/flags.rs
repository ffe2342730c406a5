use std::{net::SocketAddr, path::PathBuf, time::Duration};

use clap::{ArgAction, Parser, Subcommand, ValueEnum};
use tenantry_api::external::AllowedHosts;
use tenantry_runtime::Scope;

/// A Kubernetes operator for MinIO tenants.
#[derive(Debug, Parser)]
#[command(version)]
pub struct Flags {
    /// The namespaces to serve, with commas between them. Empty means all
    #[arg(long, env = "TENANTRY_NAMESPACES", default_value = "")]
    pub namespaces: Scope,

    /// Whether the CRDs are applied at start, unless those of a later version are there
    #[arg(long, env = "TENANTRY_INSTALL_CRDS", default_value_t = false, action = ArgAction::Set)]
    pub install_crds: bool,

    /// The image of a new Tenant that names none. A Tenant that runs keeps the image it has
    #[arg(long, env = "TENANTRY_DEFAULT_IMAGE", default_value = "docker.io/pgsty/silo:RELEASE.2026-11-12T00-00-00Z")]
    pub default_image: String,

    /// The image in which backups and restores run, unless the Tenant names one. It has rclone on its PATH
    #[arg(long, env = "TENANTRY_MOVER_IMAGE", default_value = "docker.io/rclone/rclone:1.73.3")]
    pub mover_image: String,

    /// The image from which their Jobs take this program [default: that of the operator's own pod]
    #[arg(long, env = "TENANTRY_JOB_IMAGE")]
    pub job_image: Option<String>,

    /// The cluster's DNS domain [default: found in /etc/resolv.conf]
    #[arg(long, env = "TENANTRY_CLUSTER_DOMAIN")]
    pub cluster_domain: Option<String>,

    /// The signer of CertificateSigningRequests [default: kubernetes.io/kubelet-serving, or the one that EKS has]
    #[arg(long, env = "TENANTRY_CSR_SIGNER")]
    pub csr_signer: Option<String>,

    /// Names for which any Tenant's request is approved. *.example.com allows every name below example.com
    #[arg(long, env = "TENANTRY_CSR_ALLOWED_NAMES", value_delimiter = ',')]
    pub csr_allowed_names: Vec<String>,

    /// Where to look for MinIO's own operator. A Tenant is not touched while that runs with rights to it [default: all namespaces]
    #[arg(long, env = "TENANTRY_MINIO_OPERATOR_NAMESPACE")]
    pub minio_operator_namespace: Option<String>,

    /// The hosts that ExternalTenants may name, as host, host:port or *.example.com, with commas between them. Empty means none
    #[arg(long, env = "TENANTRY_EXTERNAL_ENDPOINTS", default_value = "")]
    pub external_endpoints: AllowedHosts,

    /// Whether ServiceAccount tokens are exchanged for temporary credentials
    #[arg(long, env = "TENANTRY_STS", default_value_t = true, action = ArgAction::Set)]
    pub sts: bool,

    /// Where STS is served
    #[arg(long, env = "TENANTRY_STS_LISTEN", default_value = "[::]:4223")]
    pub sts_listen: SocketAddr,

    /// More names for the certificate that the operator obtains for STS
    #[arg(long, env = "TENANTRY_STS_NAMES", value_delimiter = ',')]
    pub sts_names: Vec<String>,

    /// How long temporary credentials may last, from 15m to 8760h. A request for longer gets this
    #[arg(long, env = "TENANTRY_STS_MAX_DURATION", default_value = "12h", value_parser = session_length)]
    pub sts_max_duration: Duration,

    /// Whether STS also takes tokens that were issued for the API server, as MinIO's operator did up to v7.0.1
    #[arg(long, env = "TENANTRY_STS_DEFAULT_AUDIENCE", default_value_t = false, action = ArgAction::Set)]
    pub sts_default_audience: bool,

    /// The name by which this replica holds the Lease [default: the host's name]
    #[arg(long, env = "TENANTRY_POD_NAME")]
    pub pod_name: Option<String>,

    /// The pod's UID, with which a restarted container takes its Lease back at once
    #[arg(long, env = "TENANTRY_POD_UID")]
    pub pod_uid: Option<String>,

    /// Where /metrics, /healthz and /readyz are served
    #[arg(long, env = "TENANTRY_LISTEN", default_value = "[::]:8080")]
    pub listen: SocketAddr,

    /// The least important messages to log: error, warn, info or debug
    #[arg(long, env = "TENANTRY_LOG_LEVEL", default_value = "info")]
    pub log_level: tracing::Level,

    /// How messages are written
    #[arg(long, env = "TENANTRY_LOG_FORMAT", value_enum, default_value = "json")]
    pub log_format: LogFormat,

    #[command(subcommand)]
    pub job: Option<JobCommand>,
}

/// What the containers of a backup's or a restore's Job run.
#[derive(Debug, Subcommand)]
pub enum JobCommand {
    /// Copy this program to a path
    #[command(hide = true)]
    InstallJob { path: PathBuf },
    /// Carry out the request in a Secret
    #[command(hide = true)]
    RunJob { secret: String },
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum LogFormat {
    Json,
    Text,
}

fn session_length(text: &str) -> Result<Duration, &'static str> {
    let length = tenantry_api::duration::parse(text).filter(|it| tenantry_sts::LIFETIMES.contains(it));
    length.ok_or("give a duration from 15m to 8760h, such as 12h or 1h30m")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_session_is_one_that_minio_grants() {
        assert_eq!(["15m", "8760h"].map(|text| session_length(text).unwrap().as_secs()), [900, 31_536_000]);
        assert!(["14m", "8761h", "0s", "", "12", "1d"].into_iter().all(|text| session_length(text).is_err()));
    }
}
