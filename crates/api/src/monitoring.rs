//! How Prometheus finds a Tenant's metrics.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{StringMap, duration};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Monitoring {
    /// A ServiceMonitor for the Prometheus Operator, with a token that can only read metrics.
    pub service_monitor: ServiceMonitor,
    /// Sets prometheus.io/* annotations. Annotations carry no token, so this makes metrics public, which restarts all
    /// servers together.
    pub annotations: bool,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ServiceMonitor {
    /// Whether the ServiceMonitor exists. Defaults to `prometheusOperator`.
    pub enabled: Option<bool>,
    /// How often Prometheus scrapes, such as 30s. Defaults to Prometheus' own setting.
    #[schemars(pattern(duration::PATTERN))]
    pub interval: Option<String>,
    /// Labels by which your Prometheus selects the ServiceMonitor.
    pub labels: StringMap,
}
