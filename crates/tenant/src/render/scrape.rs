//! Where the servers' metrics are.

use tenantry_api::{StringMap, names};

use super::manifest::map;

pub const BUCKET_PATH: &str = "/minio/v2/metrics/bucket";
pub const CLUSTER_PATH: &str = "/minio/v2/metrics/cluster";
pub const NODE_PATH: &str = "/minio/v2/metrics/node";

/// The annotations by which a Prometheus without the Prometheus Operator finds `path`.
pub fn annotations(path: &str, tls: bool) -> StringMap {
    map([
        ("prometheus.io/scrape", "true"),
        ("prometheus.io/scheme", names::scheme(tls)),
        ("prometheus.io/port", &names::SERVER_PORT.to_string()),
        ("prometheus.io/path", path),
    ])
}
