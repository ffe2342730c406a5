//! The CRDs, which the operator applies so that `install.yaml` need not hold them, and deleting it deletes no Tenant.
//!
//! It applies them only when it starts, so that it never fights with someone who replaces a CRD later.

use std::time::Duration;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, CustomResourceDefinitionStatus,
};
use kube::{
    Api, Client,
    api::{ApiResource, NotUsed, Object, ObjectMeta, Patch, PatchParams},
};
use semver::Version;
use serde_json::Value;
use tenantry_api::{installed, names};
use tokio::time;

use crate::cluster::retry_forever;

const CANNOT_APPLY: &str = "cannot apply a CRD; bind ClusterRole tenantry-crds to the operator, or install the CRDs \
    yourself and turn --install-crds off";
const POLL: Duration = Duration::from_millis(250);

/// A CRD without its schema, which is large.
type Crd = Object<NotUsed, CustomResourceDefinitionStatus>;

/// Applies the CRDs, and returns once those that the operator needs are established.
pub async fn install(client: &Client) {
    let api = Api::<Crd>::all_with(client.clone(), &ApiResource::erase::<CustomResourceDefinition>(&()));
    for crd in installed::own_crds() {
        let name = name_of(&crd);
        let optional = async || match apply(&api, name, crd.clone()).await {
            Err(kube::Error::Api(status)) if status.code == 403 => Ok(Some(status.message)),
            other => other.map(|()| None),
        };
        if let Some(error) = retry_forever(CANNOT_APPLY, optional).await {
            tracing::warn!(error, name, "going on without this CRD; apply this release's ClusterRole tenantry-crds");
        }
    }
    for crd in installed::crds() {
        let name = name_of(&crd);
        retry_forever(CANNOT_APPLY, async || apply(&api, name, crd.clone()).await).await;
        while !is_established(&retry_forever("cannot read a CRD", async || api.get(name).await).await) {
            time::sleep(POLL).await;
        }
    }
}

fn name_of(crd: &Value) -> &str {
    crd.pointer("/metadata/name").and_then(Value::as_str).unwrap_or_default()
}

async fn apply(api: &Api<Crd>, name: &str, mut crd: Value) -> kube::Result<()> {
    loop {
        let stored = api.get_metadata_opt(name).await?.map(|it| it.metadata).unwrap_or_default();
        if let Some(version) = later_version(&stored, env!("CARGO_PKG_VERSION")) {
            tracing::info!(name, %version, "left the CRD of a later version as it is");
            return Ok(());
        }
        // A replica of a later version may be starting too.
        if let Some(Value::Object(metadata)) = crd.get_mut("metadata") {
            metadata.insert("resourceVersion".into(), stored.resource_version.unwrap_or_default().into());
        }
        match api.patch(name, &PatchParams::apply(names::OPERATOR).force(), &Patch::Apply(&crd)).await {
            Err(kube::Error::Api(status)) if status.code == 409 => time::sleep(POLL).await,
            outcome => return outcome.map(|_| tracing::info!(name, "applied the CRD")),
        }
    }
}

/// Returns the stored CRD's version if it is later than ours. Our schema would prune the fields that it added.
fn later_version(stored: &ObjectMeta, own: &str) -> Option<Version> {
    let (stored, own) = (stored.annotations.as_ref()?.get(installed::VERSION)?, Version::parse(own).ok()?);
    Version::parse(stored).ok().filter(|stored| stored.cmp_precedence(&own).is_gt())
}

fn is_established(crd: &Crd) -> bool {
    let mut conditions = crd.status.iter().flat_map(|status| status.conditions.iter().flatten());
    conditions.any(|it| it.type_ == "Established" && it.status == "True")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_crd_of_a_later_version_is_left() {
        let is_left = |version: &str| {
            let annotations = Some([(installed::VERSION.into(), version.into())].into());
            later_version(&ObjectMeta { annotations, ..ObjectMeta::default() }, "0.9.1").is_some()
        };
        assert_eq!(["0.9.2", "0.10.0", "1.0.0-rc.1"].map(is_left), [true; 3]);
        assert_eq!(["0.9.1", "0.9.1+other", "0.9.1-rc.1", "0.1.0", "", "latest"].map(is_left), [false; 6]);
        assert_eq!(later_version(&ObjectMeta::default(), "0.9.1"), None);
    }
}
