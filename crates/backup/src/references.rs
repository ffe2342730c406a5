//! The Secrets and ConfigMaps that a spec names. No I/O.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tenantry_api::{TenantSpec, names};

/// Beside these, every field that ends in `Secret`, `Secrets` or `SecretName` names Secrets.
const SECRET_FIELDS: [&str; 9] = [
    "accessKeys",
    "configuration",
    "credentials",
    "rootCredentials",
    "secret",
    "secretKeyRef",
    "secretName",
    "secretRef",
    "users",
];
const CONFIG_MAP_FIELDS: [&str; 3] = ["configMap", "configMapKeyRef", "configMapRef"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct References {
    pub secrets: BTreeSet<String>,
    pub config_maps: BTreeSet<String>,
}

impl References {
    /// Goes by the fields' names, since the spec embeds containers and volumes that name them in many places.
    pub fn of(spec: &TenantSpec) -> Self {
        let mut found = Self::default();
        found.search(&json!(spec));
        found
    }

    fn search(&mut self, value: &Value) {
        value.as_array().into_iter().flatten().for_each(|item| self.search(item));
        for (field, value) in value.as_object().into_iter().flatten() {
            let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            let named = items.iter().filter_map(|item| item.get("name").unwrap_or(item).as_str());
            let named = named.filter(|name| names::is_object_name(name)).map(String::from);
            if SECRET_FIELDS.contains(&field.as_str())
                || ["Secret", "Secrets", "SecretName"].iter().any(|it| field.ends_with(it))
            {
                self.secrets.extend(named);
            } else if CONFIG_MAP_FIELDS.contains(&field.as_str()) {
                self.config_maps.extend(named);
            }
            self.search(value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_reference_is_found() {
        let spec = json!({
            "configuration": {"name": "a"}, "rootCredentials": {"name": "b"}, "imagePullSecrets": [{"name": "c"}],
            "externalCertSecret": [{"name": "d"}], "kes": {"kesSecret": {"name": "e"}, "gcpCredentialSecretName": "f"},
            "env": [{"name": "no", "valueFrom": {"secretKeyRef": {"name": "g", "key": "no"}}}],
            "additionalVolumes": [{"name": "no", "secret": {"secretName": "h"}}, {"name": "no", "configMap": {"name": "x"}}],
            "initContainers": [{"name": "no", "envFrom": [{"secretRef": {"name": "i"}}, {"configMapRef": {"name": "y"}}]}],
            "users": [{"name": "j", "policies": ["no"], "accessKeys": [{"name": "k"}]}],
            "tiers": [{"name": "no", "type": "S3", "bucket": "no", "credentials": {"name": "l"}}],
            "policies": [{"name": "no", "documentFrom": {"configMapKeyRef": {"name": "z", "key": "no"}}}],
            "imagePullSecret": {"name": ""},
        });
        let References { secrets, config_maps } = References::of(&serde_json::from_value(spec).unwrap());
        assert_eq!([String::from_iter(secrets), String::from_iter(config_maps)], ["abcdefghijkl", "xyz"]);
    }
}
