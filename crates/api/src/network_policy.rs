//! Who may connect to a Tenant's pods.

use k8s_openapi::api::networking::v1::NetworkPolicyPeer;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NetworkPolicyOptions {
    /// Who may reach S3, the console and SFTP, such as applications and an ingress controller.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    pub clients: Vec<NetworkPolicyPeer>,
    /// Who scrapes the metrics, which are on the S3 port. With monitoring on, it defaults to the pods labelled
    /// app.kubernetes.io/name=prometheus in this namespace, monitoring and openshift-user-workload-monitoring.
    #[schemars(length(max = 256))]
    pub prometheus: Option<Vec<NetworkPolicyPeer>>,
}
