//! What a second run, and the way back, need to know. Each part is written before the change that it undoes.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::api::DeleteParams;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tenantry_api::{Tenant, names};
use tenantry_runtime::{decode_record, encode_record};

use super::{
    found::secret_data,
    helm,
    object::{Kind, Object},
};
use crate::{cluster::Cluster, exit::Failure};

const KEY: &str = "record.json";
const ROLE: &str = "adoption";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Phase {
    Switching,
    Adopted,
    Undoing,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub phase: Phase,
    pub workload: Object,
    /// The workload, ready to be created again.
    pub manifest: Value,
    pub tenant: String,
    /// The Tenant's [`settings`] at the switch.
    pub settings: Value,
    pub deployment_id: String,
    pub claims: Vec<String>,
    /// Each Service that leads to the servers, as it was.
    pub services: BTreeMap<String, Value>,
    /// The merge patch that takes back each other edit.
    pub edits: Vec<(Object, Value)>,
    pub releases: Vec<helm::Edit>,
    /// The Secrets that were made for the Tenant.
    pub secrets: BTreeSet<String>,
}

impl tenantry_runtime::Record for Record {
    const VERSION: u32 = 1;
}

/// The fields of a Tenant that decide what its servers write, and what they need in order to read it.
pub fn settings(tenant: &Tenant) -> Value {
    let spec = &tenant.spec;
    json!({
        "image": spec.image, "env": spec.env, "configuration": spec.configuration,
        "rootCredentials": spec.root_credentials, "kes": spec.kes,
    })
}

pub fn secret(workload: &Object) -> Object {
    Kind::Secret.named(format!("{}-{ROLE}", workload.name))
}

impl Record {
    pub async fn load(cluster: &Cluster, workload: &Object) -> Result<Option<Self>, Failure> {
        let place = secret(workload);
        let Some(secret) = place.get::<Secret>(cluster).await? else { return Ok(None) };
        if secret.metadata.labels.as_ref().and_then(|it| it.get(names::ROLE)).is_none_or(|it| it != ROLE) {
            return Err(Failure::Problem(format!(
                "the adoption's record needs the name of {place}; rename that Secret"
            )));
        }
        let record: Self = decode_record(&secret_data(secret).remove(KEY).unwrap_or_default()).map_err(|problem| {
            Failure::Problem(format!("the record in {place} {}", problem.replace("operator", "plugin")))
        })?;
        if record.workload != *workload {
            return Err(Failure::Problem(format!("{place} is the record of {}; name that", record.workload)));
        }
        Ok(Some(record))
    }

    /// What an interrupted run saw is how things were, and what this run sees may be its doing.
    pub fn after(mut self, earlier: Self) -> Self {
        self.services.extend(earlier.services);
        self.edits.retain(|(object, _)| earlier.edits.iter().all(|(edited, _)| edited != object));
        self.edits.extend(earlier.edits);
        self.releases.extend(earlier.releases);
        self.releases.retain(|edit| !edit.documents.is_empty());
        self.secrets.extend(earlier.secrets);
        self
    }

    pub async fn store(&self, cluster: &Cluster) -> Result<(), Failure> {
        let place = secret(&self.workload);
        let data = json!({KEY: ByteString(encode_record(&place.name, self)?)});
        let metadata = json!({"name": place.name, "labels": {names::ROLE: ROLE}});
        let manifest = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data});
        match place.get::<Secret>(cluster).await? {
            Some(_) => place.patch(cluster, &manifest).await,
            None => place.create(cluster, &manifest, false).await.map(drop),
        }
    }

    pub async fn enter(&mut self, cluster: &Cluster, phase: Phase) -> Result<(), Failure> {
        self.phase = phase;
        self.store(cluster).await
    }

    pub async fn remove(&self, cluster: &Cluster) -> Result<(), Failure> {
        secret(&self.workload).delete(cluster, None, DeleteParams::default()).await
    }

    pub fn tenant(&self) -> Object {
        Kind::Tenant.named(&self.tenant)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(annotation: Value) -> Record {
        let stored = json!({
            "version": 1, "phase": "Switching", "workload": {"kind": "Deployment", "name": "store"}, "manifest": {},
            "tenant": "store", "settings": {}, "deploymentId": "id", "claims": ["store"], "secrets": [],
            "services": {"store": annotation}, "edits": [[{"kind": "Secret", "name": "store"}, annotation]],
            "releases": [{"release": "r", "namespace": "ns", "secret": "s", "documents": {"before": "after"}}],
        });
        decode_record(stored.to_string().as_bytes()).unwrap()
    }

    #[test]
    fn a_second_run_keeps_what_the_first_one_saw() {
        let (first, mut second) = (record(json!("as it was")), record(json!("marked")));
        second.releases[0].documents.clear();
        assert!(second.after(first.clone()) == first);
    }
}
