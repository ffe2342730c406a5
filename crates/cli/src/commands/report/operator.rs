//! Gathers the operator's own Deployment and pods.

use std::collections::BTreeSet;

use k8s_openapi::api::{apps::v1::Deployment, core::v1::Pod};
use kube::api::{ApiResource, ListParams};
use serde_json::Value;
use tenantry_api::{Tenant, names};

use super::gathered::{Gathered, label, list, text};
use crate::cluster::Cluster;

const DEFAULT_NAMESPACE: &str = "tenantry-system";
const NAME_LABEL: &str = "app.kubernetes.io/name";

/// Returns the pods. For a user who may not look everywhere, it tries the usual namespace and the Tenant's.
pub async fn gather(cluster: &Cluster, tenant: &Tenant, namespace: Option<&str>, out: &mut Gathered) -> Vec<Value> {
    let params = ListParams::default().labels(&format!("{NAME_LABEL}={}", names::OPERATOR));
    let is_own = |object: &Value| label(object, NAME_LABEL) == Some(names::OPERATOR);
    let fallbacks = [DEFAULT_NAMESPACE, tenant.namespace()].map(Some).into_iter().filter(|_| namespace.is_none());
    let mut refusal = None;
    for namespace in [namespace].into_iter().chain(fallbacks) {
        match list(cluster, &ApiResource::erase::<Pod>(&()), namespace, &params, is_own).await {
            Ok(pods) if pods.is_empty() && refusal.is_some() => {}
            Ok(pods) => {
                if pods.is_empty() {
                    out.note(
                        "the operator's pods and logs",
                        "it has no pod; check that Tenantry is installed and runs",
                    );
                }
                let deployments =
                    list(cluster, &ApiResource::erase::<Deployment>(&()), namespace, &params, is_own).await;
                let deployments = out.unless_failed("the operator's Deployment", deployments).unwrap_or_default();
                out.add_objects("operator/deployments.yaml", deployments, Some(names::OPERATOR));
                out.add_objects("operator/pods.yaml", pods.clone(), Some(names::OPERATOR));
                return pods;
            }
            Err(why) => refusal = refusal.or(Some(why)),
        }
    }
    let remedy = "give --operator-namespace, or ask someone who may read there";
    refusal.into_iter().for_each(|why| out.note("the operator's pods and logs", format!("{why}; {remedy}")));
    Vec::new()
}

pub fn images(pods: &[Value]) -> BTreeSet<&str> {
    let containers = pods.iter().filter_map(|pod| pod.pointer("/spec/containers")?.as_array()).flatten();
    containers.filter(|it| text(it, "/name") == names::OPERATOR).map(|it| text(it, "/image")).collect()
}
