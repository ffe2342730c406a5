//! What can be tried while the old servers still run. It leaves nothing behind.

use std::{collections::BTreeSet, time::Duration};

use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, LogParams},
};
use serde_json::{Value, json};
use tenantry_api::{Tenant, names};
use tenantry_runtime::Doing;
use tenantry_tenant::preview::Finding;

use super::{
    Switch,
    wait::{Poll, until},
};
use crate::{
    commands::adopt::{
        convert::image::{check_no_downgrade, release},
        object::Kind,
        remarks::{Refusal, Remarks},
        survey::Survey,
    },
    exit::Failure,
    output,
};

/// Label, with the Tenant's name. The operator would delete a pod that had its own label for this.
const TRIAL: &str = "tenantry.dev/adoption-trial";
const PULL_TIMEOUT: Duration = Duration::from_secs(600);

impl Switch<'_> {
    pub async fn rehearse(&self, survey: &Survey, remarks: &mut Remarks) -> Result<(), Failure> {
        let (proposal, old) = (&survey.proposal, &survey.setup.container);
        if !survey.tenant_exists {
            let stored =
                match Kind::Tenant.named(proposal.tenant.name()).create(self.cluster, &proposal.manifest, true).await {
                    Err(Failure::Cluster(error)) if error.code() == Some(404) => Value::Null,
                    other => other?,
                };
            // Another CRD drops the field, and its operator would start on new, empty volumes.
            if stored.pointer("/spec/pools/0/existingClaims").is_none() {
                let message = "this cluster has no Tenant CRD with existingClaims; install or upgrade Tenantry first";
                remarks.refuse(Refusal::InvalidTenant, message);
                return Ok(());
            }
        }
        let is_proven = old.image == proposal.tenant.spec.image && old.command.is_none();
        if is_proven && old.image_pull_policy.as_deref() != Some("Always") {
            return Ok(());
        }
        self.remove_trials(&proposal.tenant).await?;
        let verdict = self.try_image(survey).await;
        self.remove_trials(&proposal.tenant).await?;
        remarks.or_refuse(verdict?);
        Ok(())
    }

    /// Has the image print its version on each server's node. That also pulls it before clients have to wait for it.
    async fn try_image(&self, survey: &Survey) -> Result<Result<(), Finding>, Failure> {
        let tenant = &survey.proposal.tenant;
        let image = tenant.spec.image.as_deref().unwrap_or_default();
        let nodes =
            BTreeSet::from_iter(survey.found.servers().iter().filter_map(|it| it.spec.as_ref()?.node_name.clone()));
        output::tell(format_args!("trying image {image} on {}", output::count(nodes.len(), "node")));
        let mut pods = Vec::new();
        for node in nodes {
            let created = Kind::Pod.named("to try the image").create(self.cluster, &pod(tenant, &node), false).await?;
            pods.extend(created.pointer("/metadata/name").and_then(Value::as_str).map(String::from));
        }
        let api = Api::<Pod>::namespaced(self.cluster.client.clone(), &self.cluster.namespace);
        let unfit =
            |problem: String| Refusal::ImageUnfit.because(format!("image {image} {problem}; give --image another"));
        for name in pods {
            let ended =
                until(PULL_TIMEOUT, async || Ok(progress(&api.get(&name).await.doing(|| format!("read pod {name}"))?)));
            if let Err(problem) = ended.await? {
                return Ok(Err(unfit(problem)));
            }
            let params =
                LogParams { container: Some(names::CONTAINER.into()), limit_bytes: Some(4096), ..Default::default() };
            let printed = api.logs(&name, &params).await.doing(|| format!("read the log of pod {name}"))?;
            // A development build has no release, and is fit only if it is what runs already.
            if release(&printed).is_none() && tenant.spec.image != survey.setup.container.image {
                return Ok(Err(unfit("names no release of MinIO when it is given --version".into())));
            }
            if let Err(refusal) = check_no_downgrade(image, &printed, survey.proposal.release.as_deref()) {
                return Ok(Err(refusal));
            }
        }
        Ok(Ok(()))
    }

    async fn remove_trials(&self, tenant: &Tenant) -> Result<(), Failure> {
        for pod in Kind::Pod.list::<Pod>(self.cluster, &format!("{TRIAL}={}", tenant.name())).await? {
            Kind::Pod.named(pod.name_any()).delete(self.cluster, pod.uid(), DeleteParams::default()).await?;
        }
        Ok(())
    }
}

/// It has no drive, no credential, and no label that a Service selects.
fn pod(tenant: &Tenant, node: &str) -> Value {
    let (spec, pool) = (&tenant.spec, tenant.spec.pools.first().cloned().unwrap_or_default());
    let container = json!({
        "name": names::CONTAINER, "image": spec.image, "args": ["--version"],
        "imagePullPolicy": spec.image_pull_policy.as_deref().unwrap_or("IfNotPresent"),
        "securityContext": pool.container_security_context,
        // A namespace with a quota admits no pod without these.
        "resources": {"requests": {"cpu": "0", "memory": "0"}, "limits": {"cpu": "1", "memory": "512Mi"}},
    });
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"generateName": format!("{}-trial-", tenant.name()), "labels": {TRIAL: tenant.name()}},
        "spec": {
            "containers": [container], "nodeName": node, "restartPolicy": "Never", "terminationGracePeriodSeconds": 1,
            "serviceAccountName": spec.service_account_name, "automountServiceAccountToken": false,
            "enableServiceLinks": false, "imagePullSecrets": spec.image_pull_secrets, "tolerations": pool.tolerations,
            "securityContext": pool.security_context, "runtimeClassName": pool.runtime_class_name,
        },
    })
}

fn progress(pod: &Pod) -> Poll<Result<(), String>> {
    let status = pod.status.clone().unwrap_or_default();
    let own = status.container_statuses.into_iter().flatten().find(|it| it.name == names::CONTAINER);
    let state = own.and_then(|it| it.state).unwrap_or_default();
    let waiting = state.waiting.and_then(|it| it.reason).unwrap_or_default();
    match state.terminated {
        Some(ended) if ended.exit_code == 0 => Poll::Done(Ok(())),
        Some(ended) => Poll::Done(Err(format!("exits with {} when it is given --version", ended.exit_code))),
        None if ["Err", "BackOff", "Invalid"].iter().any(|word| waiting.contains(word)) => {
            Poll::Done(Err(format!("does not start: {waiting}")))
        }
        None if status.phase.as_deref() == Some("Failed") => {
            Poll::Done(Err(format!("does not start: {}", status.reason.unwrap_or_default())))
        }
        None => Poll::Waiting(format!("pod {} has not printed its version", pod.name_any())),
    }
}
