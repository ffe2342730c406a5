//! Reads the Secrets that a Tenant names or owns: for the values to scrub, the names of their keys, and the records.

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ApiResource, ListParams};
use serde_json::Value;
use tenantry_api::{
    Tenant,
    backup::JOB_FOR,
    names::{self, Names},
};
use tenantry_runtime::{RECORD_KEY, RECORD_PART, text::decode};

use super::{
    gathered::{Content, Gathered, label, list, text},
    records,
};
use crate::cluster::Cluster;

/// Returns whether they could be read.
pub async fn gather(cluster: &Cluster, tenant: &Tenant, mentioned: &BTreeSet<String>, out: &mut Gathered) -> bool {
    let (owner, from_cert_manager) = (tenant.qualified_name(), Names::of(tenant).cert_manager_secret());
    let is_owned = |secret: &Value| [names::TENANT, JOB_FOR].into_iter().any(|key| label(secret, key) == Some(&owner));
    let keep = |secret: &Value| {
        let name = text(secret, "/metadata/name");
        is_owned(secret) || mentioned.contains(name) || name == from_cert_manager
    };
    let (resource, all) = (ApiResource::erase::<Secret>(&()), ListParams::default());
    let listed = list(cluster, &resource, Some(tenant.namespace()), &all, keep).await.map_err(|why| {
        format!("{why}. The logs and Events are left out too, since they could not be searched for those values")
    });
    let Some(secrets) = out.unless_failed("secrets and records", listed) else { return false };
    for secret in &secrets {
        let mut parts = Vec::new();
        for (key, value) in secret.get("data").and_then(Value::as_object).into_iter().flatten() {
            let bytes = BASE64_STANDARD.decode(value.as_str().unwrap_or_default()).unwrap_or_default();
            let is_record = is_owned(secret) && (key == RECORD_KEY || label(secret, names::ROLE) == Some(RECORD_PART));
            match is_record.then(|| serde_json::from_slice(&bytes)) {
                Some(Ok(record)) => parts.push(records::redact(record, &mut out.credentials)),
                other => {
                    if other.is_some() {
                        out.note(format!("a record in Secret {}", text(secret, "/metadata/name")), "it is not JSON");
                    }
                    out.credentials.add(key, &decode(&bytes).unwrap_or_else(|| String::from_utf8_lossy(&bytes)));
                }
            }
        }
        let record = match <[Value; 1]>::try_from(parts) {
            Ok([whole]) if label(secret, names::ROLE) != Some(RECORD_PART) => whole,
            Ok(one) => one.into(),
            Err(none) if none.is_empty() => continue,
            Err(several) => several.into(),
        };
        out.files.insert(format!("records/{}.json", text(secret, "/metadata/name")), Content::Json(record));
    }
    out.add_objects("objects/secrets.yaml", secrets, None);
    true
}
