//! The StatefulSet or Deployment that runs MinIO, in one form for both.

use std::{fmt, str::FromStr};

use k8s_openapi::{
    api::core::v1::{PersistentVolumeClaim, Pod, PodSpec, PodTemplateSpec},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use kube::{
    ResourceExt,
    api::ObjectMeta,
    core::{Selector, SelectorExt},
};
use serde::Deserialize;
use serde_json::Value;
use tenantry_api::{StringMap, names};

use super::object::{Kind, Object};

/// The command's argument.
#[derive(Clone, Debug, PartialEq)]
pub struct Target(pub Object);

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kind, name) = text.split_once('/').unwrap_or_default();
        let kind = match kind.to_ascii_lowercase().trim_end_matches(".apps") {
            "statefulset" | "statefulsets" | "sts" => Kind::StatefulSet,
            "deployment" | "deployments" | "deploy" => Kind::Deployment,
            _ => return Err("write statefulset/NAME or deployment/NAME".into()),
        };
        names::is_object_name(name).then(|| Self(kind.named(name))).ok_or(format!("{name:?} cannot name a {kind}"))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.0.kind.to_string().to_ascii_lowercase(), self.0.name)
    }
}

#[derive(Clone, Deserialize)]
pub struct Workload {
    pub kind: Kind,
    pub metadata: ObjectMeta,
    pub spec: Spec,
    #[serde(default)]
    pub status: Status,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Spec {
    pub replicas: i32,
    pub selector: LabelSelector,
    pub template: PodTemplateSpec,
    pub service_name: String,
    pub volume_claim_templates: Vec<PersistentVolumeClaim>,
    pub persistent_volume_claim_retention_policy: Option<Value>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Status {
    pub observed_generation: Option<i64>,
    pub updated_replicas: i32,
}

impl Workload {
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub fn object(&self) -> Object {
        self.kind.named(self.name())
    }

    pub fn pod(&self) -> PodSpec {
        self.spec.template.spec.clone().unwrap_or_default()
    }

    pub fn pod_labels(&self) -> StringMap {
        self.spec.template.metadata.as_ref().and_then(|it| it.labels.clone()).unwrap_or_default()
    }

    pub fn is_observed(&self) -> bool {
        self.status.observed_generation == self.metadata.generation
    }

    /// A Deployment's pods belong to a ReplicaSet, which is named after it and the template's hash.
    pub fn runs(&self, pod: &Pod) -> bool {
        let hash = pod.labels().get("pod-template-hash").map(String::as_str).unwrap_or_default();
        let (kind, name) = match self.kind {
            Kind::Deployment => ("ReplicaSet", format!("{}-{hash}", self.name())),
            _ => ("StatefulSet", self.name().into()),
        };
        selects(&self.spec.selector, pod.labels())
            && names::made_for(&pod.metadata).is_none()
            && pod.owner_references().iter().any(|owner| owner.kind == kind && owner.name == name)
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.object().fmt(f)
    }
}

pub fn selects(selector: &LabelSelector, labels: &StringMap) -> bool {
    Selector::try_from(selector.clone()).is_ok_and(|selector| selector.matches(labels))
}

pub fn has_ended(pod: &Pod) -> bool {
    matches!(pod.status.as_ref().and_then(|status| status.phase.as_deref()), Some("Succeeded" | "Failed"))
}

/// Whether a pod can still write to one of `claims`.
pub fn writes_to(pod: &Pod, claims: &[String]) -> bool {
    let volumes = pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
    let mut mounted = volumes.filter_map(|volume| volume.persistent_volume_claim.as_ref());
    !has_ended(pod) && mounted.any(|it| it.read_only != Some(true) && claims.contains(&it.claim_name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_written_as_for_kubectl() {
        for text in ["statefulset/minio", "sts/minio", "StatefulSet.apps/minio"] {
            assert_eq!(text.parse::<Target>().unwrap().to_string(), "statefulset/minio");
        }
        assert_eq!("deploy/a.b".parse::<Target>().unwrap().to_string(), "deployment/a.b");
        for text in ["minio", "pod/minio", "sts/", "sts/../secrets"] {
            assert!(text.parse::<Target>().is_err(), "{text}");
        }
    }
}
