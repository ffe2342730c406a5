//! Each PolicyBinding's status, which says whether it would work. It is output only: no exchange reads it.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures::{StreamExt, stream};
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SelfSubjectAccessReview};
use kube::{
    Api, ResourceExt,
    api::{ApiResource, Patch, PatchParams, PostParams},
};
use serde_json::{Value, json};
use tenantry_api::binding::{PolicyBinding, PolicyBindingSpec, PolicyBindingStatus};
use tenantry_runtime::{Doing, Error};
use tokio::{sync::Notify, time};

use crate::{
    State,
    exchange::NO_REVIEWS,
    grant::{self, Unplaced},
    policy::{self, Unusable},
};

const READY: &str = "Ready";
/// Policies live in MinIO, which cannot be watched.
const SETTLED: Duration = Duration::from_secs(60);
const UNSETTLED: Duration = Duration::from_secs(10);
/// Gathers a burst of changes, this loop's own writes among them, into one look.
const PAUSE: Duration = Duration::from_secs(1);
const NAMESPACES_AT_ONCE: usize = 4;
const TENANT_DEADLINE: Duration = Duration::from_secs(10);
const MAX_MESSAGE_CHARS: usize = 1024;

/// A state, and its message.
type Finding = (&'static str, String);

impl State {
    pub async fn report_on_bindings(&self) {
        let (changed, resource) = (Notify::new(), ApiResource::erase::<PolicyBinding>(&()));
        let report = async {
            loop {
                let is_settled = self.report_once().await;
                time::sleep(PAUSE).await;
                time::timeout(if is_settled { SETTLED } else { UNSETTLED }, changed.notified()).await.ok();
            }
        };
        tokio::join!(report, self.settings.scope.watch(&self.client, &resource, || changed.notify_one()));
    }

    /// Returns whether every binding is ready.
    async fn report_once(&self) -> bool {
        let complain = |error: Error| {
            tracing::warn!("{error}");
            false
        };
        let (mut by_namespace, mut is_settled) = (BTreeMap::<_, Vec<_>>::new(), true);
        for reach in self.settings.scope.reaches() {
            match self.bindings(reach).await {
                Ok(all) => all.into_iter().for_each(|it| by_namespace.entry(it.namespace()).or_default().push(it)),
                Err(error) => is_settled = complain(error),
            }
        }
        if by_namespace.is_empty() {
            return is_settled;
        }
        let obstacle = match self.obstacle().await {
            Ok(obstacle) => obstacle,
            Err(error) => return complain(error),
        };
        let reports = stream::iter(&by_namespace).map(async |(namespace, bindings)| {
            let namespace = namespace.as_deref().unwrap_or_default();
            self.report_namespace(namespace, bindings, obstacle.as_deref()).await.unwrap_or_else(complain)
        });
        reports.buffer_unordered(NAMESPACES_AT_ONCE).fold(is_settled, async |all, one| all && one).await
    }

    /// What keeps STS as a whole from working.
    async fn obstacle(&self) -> Result<Option<String>, Error> {
        let mut review = SelfSubjectAccessReview::default();
        review.spec.resource_attributes = Some(ResourceAttributes {
            group: Some("authentication.k8s.io".into()),
            resource: Some("tokenreviews".into()),
            verb: Some("create".into()),
            ..ResourceAttributes::default()
        });
        let review = Api::all(self.client.clone()).create(&PostParams::default(), &review).await;
        if !review.doing(|| "ask for the operator's own rights".into())?.status.is_some_and(|status| status.allowed) {
            return Ok(Some(NO_REVIEWS.into()));
        }
        let why = self.issuance_failure.lock().clone().unwrap_or("it is being obtained".into());
        Ok(self.tls.lock().is_none().then(|| format!("STS has no certificate: {why}")))
    }

    async fn report_namespace(
        &self,
        namespace: &str,
        bindings: &[PolicyBinding],
        obstacle: Option<&str>,
    ) -> Result<bool, Error> {
        let tenants = self.tenants(namespace).await?;
        let names: Vec<_> = tenants.keys().map(String::as_str).collect();
        let mut read = BTreeMap::new();
        for (name, tenant) in tenants.iter().filter(|_| obstacle.is_none()) {
            let own = bindings.iter().filter(|binding| grant::tenant_of(&binding.spec, &names) == Ok(name));
            let policies: BTreeSet<_> = own.flat_map(|binding| &binding.spec.policies).map(String::as_str).collect();
            if !policies.is_empty() {
                let outcome = time::timeout(TENANT_DEADLINE, self.read_policies(Some(tenant), &policies)).await;
                let outcome = outcome.unwrap_or_else(|_| Err(format!("Tenant {name} did not answer in time")));
                read.insert(name.as_str(), outcome.map(|(_, documents)| documents));
            }
        }
        let mut are_ready = true;
        for binding in bindings {
            let (state, message) = match (obstacle, grant::tenant_of(&binding.spec, &names)) {
                (Some(obstacle), _) => ("STSUnavailable", obstacle.into()),
                (None, Err(why @ Unplaced::Ambiguous)) => ("TenantAmbiguous", why.to_string()),
                (None, Err(why)) => ("TenantNotFound", why.to_string()),
                (None, Ok(tenant)) => match read.get(tenant).unwrap_or(&Ok(BTreeMap::new())) {
                    Ok(documents) => judge(&binding.spec, tenant, documents),
                    Err(why) => ("TenantUnavailable", why.clone()),
                },
            };
            are_ready &= state == READY;
            if let Err(error) = self.write_status(namespace, binding, (state, message)).await {
                tracing::warn!(namespace, "{error}");
                are_ready = false;
            }
        }
        Ok(are_ready)
    }

    async fn write_status(
        &self,
        namespace: &str,
        binding: &PolicyBinding,
        (state, message): Finding,
    ) -> Result<(), Error> {
        let status = PolicyBindingStatus {
            current_state: state.into(),
            message: message.chars().take(MAX_MESSAGE_CHARS).collect(),
            observed_generation: binding.metadata.generation.unwrap_or_default(),
        };
        if binding.status.as_ref() == Some(&status) {
            return Ok(());
        }
        let (api, name) = (Api::<PolicyBinding>::namespaced(self.client.clone(), namespace), binding.name_any());
        let patch =
            Patch::Merge(json!({"metadata": {"resourceVersion": binding.resource_version()}, "status": status}));
        match api
            .patch_status(&name, &PatchParams::default(), &patch)
            .await
            .doing(|| format!("report on PolicyBinding {name}"))
        {
            // The watch brings the change that came first.
            Err(error) if matches!(error.code(), Some(404 | 409)) => Ok(()),
            outcome => outcome.map(drop),
        }
    }
}

fn judge(binding: &PolicyBindingSpec, tenant: &str, documents: &BTreeMap<&str, Value>) -> Finding {
    let names = || binding.policies.iter().map(String::as_str);
    let missing: Vec<_> = names().filter(|name| !documents.contains_key(name)).collect();
    match policy::merge(names().filter_map(|name| documents.get(name))) {
        Err(why @ Unusable::Empty) => ("NoUsablePolicy", why.to_string()),
        Err(why @ Unusable::TooLarge(_)) => ("PolicyTooLarge", why.to_string()),
        Ok(_) if missing.is_empty() => (READY, format!("the account gets its policies on Tenant {tenant}")),
        Ok(_) => (
            "PolicyMissing",
            format!(
                "Tenant {tenant} lacks {}, so only the other policies apply; declare or remove it",
                missing.join(", ")
            ),
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_binding_is_ready_only_with_all_of_its_policies() {
        let documents = [("read", json!({"Statement": [{"Effect": "Allow", "Action": ["s3:GetObject"]}]}))].into();
        let finding = |policies: &[&str]| {
            let policies = policies.iter().map(|name| name.to_string()).collect();
            judge(&PolicyBindingSpec { policies, ..Default::default() }, "acme", &documents)
        };
        assert_eq!(
            [&["read"][..], &["typo"], &[]].map(|it| finding(it).0),
            [READY, "NoUsablePolicy", "NoUsablePolicy"]
        );
        assert!(finding(&["read", "typo"]).1.contains("lacks typo"));
    }
}
