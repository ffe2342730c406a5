//! What Kubernetes holds of a workload and around it.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::{
    autoscaling::v2::HorizontalPodAutoscaler,
    core::v1::{ConfigMap, PersistentVolumeClaim, Pod, PodSpec, Secret, Service},
};
use kube::{ResourceExt, api::DynamicObject};
use serde_json::{Value, json};
use tenantry_api::names;

use super::{
    object::{Kind, Object},
    workload::{Workload, has_ended},
};
use crate::{cluster::Cluster, exit::Failure};

/// The content of a Secret or a ConfigMap.
pub type Data = BTreeMap<String, Vec<u8>>;

#[derive(Clone)]
pub struct Found {
    pub workload: Workload,
    /// The Secrets and ConfigMaps that the pods name, as far as they exist.
    pub sources: BTreeMap<Object, Data>,
    /// All of the namespace, as are the lists below.
    pub pods: Vec<Pod>,
    pub claims: Vec<PersistentVolumeClaim>,
    pub services: Vec<Service>,
    pub ingresses: Vec<DynamicObject>,
    pub network_policies: Vec<DynamicObject>,
    pub budgets: Vec<DynamicObject>,
    pub autoscalers: Vec<HorizontalPodAutoscaler>,
}

impl Found {
    pub async fn read(cluster: &Cluster, workload: Workload) -> Result<Self, Failure> {
        let mut sources = BTreeMap::new();
        for object in named_by(&workload.pod()) {
            let data = match object.kind {
                Kind::Secret => object.get(cluster).await?.map(secret_data),
                Kind::ConfigMap => object.get(cluster).await?.map(config_map_data),
                _ => None,
            };
            sources.extend(data.map(|data| (object, data)));
        }
        let autoscalers = cluster.look_up_all(Some(&cluster.namespace)).await?.permitted()?;
        Ok(Self {
            workload,
            sources,
            pods: Kind::Pod.list(cluster, "").await?,
            claims: Kind::PersistentVolumeClaim.list(cluster, "").await?,
            services: Kind::Service.list(cluster, "").await?,
            ingresses: Kind::Ingress.list(cluster, "").await?,
            network_policies: Kind::NetworkPolicy.list(cluster, "").await?,
            budgets: Kind::PodDisruptionBudget.list(cluster, "").await?,
            autoscalers: autoscalers.unwrap_or_default(),
        })
    }

    /// The workload's pods, in the order of their ordinals.
    pub fn servers(&self) -> Vec<&Pod> {
        let mut pods = Vec::from_iter(self.pods.iter().filter(|pod| self.workload.runs(pod) && !has_ended(pod)));
        pods.sort_by_key(|pod| (pod.name_any().len(), pod.name_any()));
        pods
    }
}

pub fn secret_data(secret: Secret) -> Data {
    secret.data.into_iter().flatten().map(|(key, value)| (key, value.0)).collect()
}

fn config_map_data(map: ConfigMap) -> Data {
    let text = map.data.into_iter().flatten().map(|(key, value)| (key, value.into_bytes()));
    text.chain(map.binary_data.into_iter().flatten().map(|(key, value)| (key, value.0))).collect()
}

/// The Secrets, ConfigMaps, claims and ServiceAccount without which such a pod does not start.
pub fn named_by(pod: &PodSpec) -> BTreeSet<Object> {
    fn gather(value: &Value, objects: &mut BTreeSet<Object>) {
        for (key, inner) in value.as_object().into_iter().flatten() {
            let kind = match key.as_str() {
                "secret" | "secretRef" | "secretKeyRef" => Some(Kind::Secret),
                "configMap" | "configMapRef" | "configMapKeyRef" => Some(Kind::ConfigMap),
                "persistentVolumeClaim" => Some(Kind::PersistentVolumeClaim),
                _ => None,
            };
            let name = ["name", "secretName", "claimName"].iter().find_map(|key| inner.get(key)?.as_str());
            objects.extend(kind.zip(name).map(|(kind, name)| kind.named(name)));
            gather(inner, objects);
        }
        value.as_array().into_iter().flatten().for_each(|item| gather(item, objects));
    }
    let mut objects = BTreeSet::new();
    gather(&json!(pod), &mut objects);
    objects.extend(pod.image_pull_secrets.iter().flatten().map(|it| Kind::Secret.named(&it.name)));
    objects.extend(pod.service_account_name.iter().map(|name| Kind::ServiceAccount.named(name)));
    // Kubernetes makes these two in every namespace.
    let built_in = [Kind::ServiceAccount.named("default"), Kind::ConfigMap.named("kube-root-ca.crt")];
    objects.retain(|it| names::is_object_name(&it.name) && !built_in.contains(it));
    objects
}
