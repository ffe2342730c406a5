//! The safe steps, which depend on how MinIO's operator was installed. None of them can delete a CRD.

use std::fmt;

use kube::api::ObjectMeta;
use serde::Serialize;

pub const WARNING: &str =
    "Do not uninstall MinIO's operator: that can delete the Tenant CRD, and with it every Tenant.";
const USUAL_NAMESPACE: &str = "minio-operator";

#[derive(Debug, PartialEq, Serialize)]
pub struct Install {
    pub namespace: String,
    pub running: bool,
    #[serde(flatten)]
    pub method: Method,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "method")]
pub enum Method {
    Helm {
        release: String,
    },
    #[serde(rename = "OLM")]
    Olm {
        csv: String,
    },
    /// kustomize, or anything else that leaves no mark.
    Manifests,
}

#[derive(Serialize)]
pub struct Step {
    pub text: String,
    pub commands: Vec<String>,
}

impl Install {
    pub fn of(deployment: &ObjectMeta, running: bool) -> Self {
        let mut owners = deployment.owner_references.iter().flatten();
        let csv = owners.find(|owner| owner.kind == "ClusterServiceVersion").map(|owner| owner.name.clone());
        let release = deployment.annotations.as_ref().and_then(|all| all.get("meta.helm.sh/release-name")).cloned();
        let method = match (csv, release) {
            (Some(csv), _) => Method::Olm { csv },
            (None, Some(release)) => Method::Helm { release },
            (None, None) => Method::Manifests,
        };
        Self { namespace: deployment.namespace.clone().unwrap_or_default(), running, method }
    }

    fn stop(&self) -> Option<Step> {
        let kubectl = format!("kubectl -n {}", self.namespace);
        match &self.method {
            // OLM undoes scaling, so an operator that is only scaled down would start again.
            Method::Olm { csv } => Some(step(
                "Stop MinIO's operator, by removing its Subscription and then its version. OLM leaves the CRDs",
                &[
                    format!("{kubectl} get subscriptions.operators.coreos.com"),
                    format!("{kubectl} delete subscriptions.operators.coreos.com <the one for MinIO>"),
                    format!("{kubectl} delete clusterserviceversion {csv}"),
                ],
            )),
            _ if self.running => Some(step(
                "Stop MinIO's operator",
                &[format!("{kubectl} scale deployment minio-operator --replicas 0")],
            )),
            _ => None,
        }
    }

    fn remove(&self) -> Option<Step> {
        let kubectl = format!("kubectl -n {}", self.namespace);
        let mut commands = vec![
            format!("{kubectl} delete deployment,serviceaccount minio-operator"),
            "kubectl delete clusterrolebinding minio-operator-binding".into(),
            "kubectl delete clusterrole minio-operator-role".into(),
        ];
        match &self.method {
            Method::Olm { .. } => return None,
            Method::Helm { release } => commands.push(format!("{kubectl} delete secret -l owner=helm,name={release}")),
            Method::Manifests => {}
        }
        Some(step("Once you will not go back, remove the rest of it by kind, so that no CRD is among it", &commands))
    }
}

fn step(text: &str, commands: &[String]) -> Step {
    Step { text: text.into(), commands: commands.into() }
}

pub fn steps(installs: &[Install], is_obstructed: bool) -> Vec<Step> {
    let namespace = installs.first().map_or(USUAL_NAMESPACE, |install| &install.namespace);
    let mut steps = Vec::from_iter(
        is_obstructed.then(|| step("Clear what would stop or stall a takeover, and run this again", &[])),
    );
    steps.push(step(
        "Keep a copy of the Tenants",
        &["kubectl get tenants,policybindings -A -o yaml >tenants-backup.yaml".into()],
    ));
    steps.push(step("Suspend whatever would start MinIO's operator again or prune it, such as Argo CD or Flux", &[]));
    steps.extend(installs.iter().filter_map(Install::stop));
    if installs.is_empty() {
        steps.push(step(
            "Make sure that MinIO's operator is stopped: docs/migration.md says how, for each kind of install",
            &[],
        ));
    }
    let install = [
        "make push REGISTRY=<registry>",
        "kubectl apply -f dist/install.yaml",
        "kubectl -n tenantry-system rollout status deployment/tenantry",
        "kubectl tenantry status -A",
    ];
    steps.push(step("Install Tenantry, and see each tenant become ready", &install.map(String::from)));
    steps.push(step(
        &format!("If applications call sts.{namespace}.svc, point that name at Tenantry. Those written for MinIO's operator up to \
             v7.0.1 send their default token, which needs the flag --sts-default-audience=true: see docs/sts.md"),
        &[],
    ));
    let restart = ["kubectl tenantry restart <tenant> -n <namespace> --wait".into()];
    steps
        .push(step("Replace the pods that have a sidecar. Until then, edit neither pools nor configuration", &restart));
    steps.extend(installs.iter().filter_map(Install::remove));
    steps
}

impl fmt::Display for Install {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in namespace {}, from ", if self.running { "running" } else { "stopped" }, self.namespace)?;
        match &self.method {
            Method::Helm { release } => write!(f, "Helm release {release}"),
            Method::Olm { csv } => write!(f, "OLM's {csv}"),
            Method::Manifests => f.write_str("manifests"),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn commands(mut metadata: Value, running: bool) -> String {
        metadata["namespace"] = json!("theirs");
        let install = Install::of(&serde_json::from_value(metadata).unwrap(), running);
        let all = Vec::from_iter(steps(&[install], false).into_iter().flat_map(|step| step.commands)).join("\n");
        assert!(["uninstall", "crd", "delete -", "delete namespace"].iter().all(|harm| !all.contains(harm)), "{all}");
        all
    }

    #[test]
    fn each_kind_of_install_is_stopped_in_its_own_way() {
        let scale = "kubectl -n theirs scale deployment minio-operator --replicas 0";
        let helm = commands(json!({"annotations": {"meta.helm.sh/release-name": "op"}}), true);
        assert!(helm.contains(scale) && helm.ends_with("delete secret -l owner=helm,name=op"), "{helm}");
        assert!(commands(json!({}), true).contains(scale) && !commands(json!({}), false).contains(scale));

        let owner = json!({"apiVersion": "v1", "kind": "ClusterServiceVersion", "name": "minio.v7", "uid": "1"});
        let olm = commands(json!({"ownerReferences": [owner]}), false);
        assert!(olm.contains("delete clusterserviceversion minio.v7") && !olm.contains("scale"), "{olm}");
    }
}
