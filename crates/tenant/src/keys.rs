//! The keys in the Secrets that the controller writes, and the paths at which pods find them.

/// The ConfigMap in which Kubernetes gives every namespace the cluster's CA.
pub const CLUSTER_AUTHORITY: &str = "kube-root-ca.crt";

pub const PUBLIC_CERTIFICATE: &str = "public.crt";
pub const PRIVATE_KEY: &str = "private.key";
/// The authorities that came with a certificate.
pub const ISSUERS: &str = "issuers.crt";
/// A digest of what the issuer was asked for. The issued Secret and the request's Secret both have it.
pub const ORDER: &str = "order";

pub const METRICS_TOKEN: &str = "token";
pub const METRICS_ACCESS_KEY: &str = "accessKey";
pub const METRICS_SECRET_KEY: &str = "secretKey";

pub const KES_CONFIGURATION: &str = "server-config.yaml";
pub const KES_CERTIFICATE: &str = "server.crt";
pub const KES_KEY: &str = "server.key";
/// The variable from which KES's configuration learns the servers' identity.
pub const KES_IDENTITY: &str = "MINIO_KES_IDENTITY";

pub const CERTIFICATES_DIRECTORY: &str = "/tmp/certs";
/// The path, under the certificates directory, of the authorities that signed KES's certificate.
pub const KES_AUTHORITY: &str = "CAs/kes.crt";
/// The path, under the certificates directory, of the SFTP host key. A pod that has it serves SFTP.
pub const SFTP_KEY: &str = "sftp.key";

/// The key, in the certificates copy, of a file under the certificates directory.
pub fn certificate_key(path: &str) -> String {
    path.replace('/', "_")
}
