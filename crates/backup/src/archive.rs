//! The part of a backup that comes from Kubernetes: the Tenant's manifest, and its Secrets and ConfigMaps. No I/O.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{ResourceExt, api::ObjectMeta};
use serde::{Deserialize, Serialize};
use tenantry_api::{
    Tenant,
    names::{self, Names},
};
use tenantry_backup_job::Failure;
use tenantry_iam::restore::{object_record, own_record};
use tenantry_runtime::{Owner, Record, decode_record, encode_record};

use crate::failure::{because, of_api};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Archive {
    pub tenant: Tenant,
    pub secrets: Vec<Secret>,
    pub config_maps: Vec<ConfigMap>,
}

impl Record for Archive {
    const VERSION: u32 = 1;
}

fn damaged(problem: String) -> Failure {
    because("BackupDamaged", format!("the backup's record of Kubernetes objects {problem}"))
}

/// Whether a Secret that is kept with the volumes means anything without them.
pub(crate) fn outlasts_volumes(names: Names<'_>, secret: &str) -> bool {
    let of_volumes = [names.record(Owner::Tenant.name()), names.record(Owner::Backup.name()), names.takeover_secret()];
    !of_volumes.iter().any(|it| it == secret) && !secret.starts_with(&names.child("kms-"))
}

/// What identifies an object, without what ties it to one cluster, or to a tool that would prune it.
fn portable(metadata: &ObjectMeta) -> ObjectMeta {
    let own = |values: &Option<tenantry_api::StringMap>| {
        let mut values = values.clone()?;
        values.retain(|key, value| {
            key.starts_with("tenantry.dev/")
                || key == names::TENANT
                || (key == names::MANAGED_BY && value == names::OPERATOR)
        });
        Some(values).filter(|values| !values.is_empty())
    };
    ObjectMeta {
        name: metadata.name.clone(),
        labels: own(&metadata.labels),
        annotations: own(&metadata.annotations),
        ..ObjectMeta::default()
    }
}

impl Archive {
    pub(crate) fn new(tenant: Tenant, mut secrets: Vec<Secret>, mut config_maps: Vec<ConfigMap>) -> Self {
        secrets.retain(|secret| secret.type_.as_deref() != Some("kubernetes.io/service-account-token"));
        secrets.iter_mut().for_each(|secret| secret.metadata = portable(&secret.metadata));
        config_maps.iter_mut().for_each(|map| map.metadata = portable(&map.metadata));
        let metadata = ObjectMeta { name: tenant.metadata.name.clone(), ..ObjectMeta::default() };
        Self { tenant: Tenant { metadata, status: None, ..tenant }, secrets, config_maps }
    }

    pub(crate) fn encode(&self) -> Result<Vec<u8>, Failure> {
        encode_record("", self).map_err(of_api)
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Failure> {
        decode_record(bytes).map_err(damaged)
    }

    /// The Secrets that the servers of Tenant `name` start from.
    pub(crate) fn secrets_for<'a>(&'a self, name: &'a str) -> impl Iterator<Item = Secret> + 'a {
        self.secrets.iter().filter(|it| self.record_suffix(it).is_none()).map(move |it| self.renamed(it, name))
    }

    /// The IAM controller's records, for the deployment that `tenant` has filled.
    pub(crate) fn records_for(
        &self,
        tenant: &Tenant,
        deployment_id: &str,
        now: Timestamp,
    ) -> Result<Vec<Secret>, Failure> {
        let mut records = Vec::new();
        for (secret, suffix) in self.secrets.iter().filter_map(|it| Some((it, self.record_suffix(it)?))) {
            let mut secret = self.renamed(secret, tenant.name());
            for stored in secret.data.iter_mut().flat_map(|data| data.values_mut()) {
                let restored = match suffix.is_empty() {
                    true => own_record(&stored.0, deployment_id, &tenant.spec),
                    false => object_record(&stored.0, deployment_id, now),
                };
                stored.0 = restored.map_err(damaged)?;
            }
            records.push(secret);
        }
        Ok(records)
    }

    /// What follows `<tenant>-iam-record` in the name of one of that controller's records.
    fn record_suffix<'a>(&self, secret: &'a Secret) -> Option<&'a str> {
        let is_record = secret.labels().get(names::ROLE).is_some_and(|role| role.starts_with("record"));
        secret
            .metadata
            .name
            .as_deref()?
            .strip_prefix(&Names::of(&self.tenant).record(Owner::Iam.name()))
            .filter(|_| is_record)
    }

    /// A Secret that the operator made becomes the new Tenant's. It keeps its name if the spec chose that.
    fn renamed(&self, secret: &Secret, name: &str) -> Secret {
        let (old, mut secret) = (Names::of(&self.tenant), secret.clone());
        if names::made_for(&secret.metadata) != Some(old.tenant) {
            return secret;
        }
        let derived = [
            old.root_secret(),
            old.authority_secret(),
            old.sftp_secret(),
            old.kes_identity_secret(),
            old.metrics_secret(),
            old.encryption_key_secret(),
        ];
        if derived.contains(&secret.name_any()) || self.record_suffix(&secret).is_some() {
            secret.metadata.name = Some(secret.name_any().replacen(old.tenant, name, 1));
        }
        let labels = secret
            .labels_mut()
            .iter_mut()
            .filter(|(key, _)| [names::TENANT, names::KEPT_WITH_VOLUMES].contains(&key.as_str()));
        labels.for_each(|(_, value)| *value = name.into());
        secret
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn secret(name: &str, labels: Value) -> Secret {
        let annotations = json!({"kubectl.kubernetes.io/last-applied-configuration": "{}"});
        from_value(json!({"metadata": {"name": name, "uid": "u", "labels": labels, "annotations": annotations}}))
            .unwrap()
    }

    #[test]
    fn a_tenant_of_another_name_gets_the_generated_secrets_as_its_own() {
        let own = |tenant: &str, role: &str| json!({names::TENANT: tenant, names::MANAGED_BY: "tenantry", names::KEPT_WITH_VOLUMES: tenant, names::ROLE: role});
        let secrets = vec![
            secret("acme-root", own("acme", "root")),
            secret("acme-app", own("acme", "user")),
            secret("acme-env", json!({names::MANAGED_BY: "Helm"})),
            secret("acme-iam-record-0", own("acme", "record-part")),
        ];
        let tenant = |name| from_value(json!({"metadata": {"name": name, "uid": "u"}, "spec": {}})).unwrap();
        let archive = Archive::decode(&Archive::new(tenant("acme"), secrets, vec![]).encode().unwrap()).ok().unwrap();
        let expected = json!([
            {"name": "copy-root", "labels": own("copy", "root")}, {"name": "acme-app", "labels": own("copy", "user")},
            {"name": "acme-env"},
        ]);
        assert_eq!(json!(Vec::from_iter(archive.secrets_for("copy").map(|it| it.metadata))), expected);
        let records = archive.records_for(&tenant("copy"), "new", Timestamp::UNIX_EPOCH).unwrap();
        assert_eq!(Vec::from_iter(records.iter().map(ResourceExt::name_any)), ["copy-iam-record-0"]);
    }
}
