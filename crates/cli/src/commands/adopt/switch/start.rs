//! From the old workload's deletion until the new servers have shown that they are the same deployment.

use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::{Pod, Service};
use kube::{ResourceExt, api::DeleteParams};
use tenantry_api::{Tenant, conditions::READY, names};
use tenantry_runtime::{Owner, is_ready};

use super::{
    Switch,
    prepare::readiness,
    wait::{Poll, until},
};
use crate::{
    commands::adopt::{object::Kind, record::Record, workload::writes_to},
    exit::Failure,
    output,
};

/// What a server that is told to stop gets to finish its requests. Under a shell it never hears of that, and clients
/// would wait out the whole grace period.
const GRACE_SECONDS: u32 = 5;
/// How long status may lag behind servers that answer.
const STATUS_TIMEOUT: Duration = Duration::from_secs(30);

pub enum Start {
    /// With a note if the Tenant is not ready all the same.
    Serving(Option<String>),
    /// The operator finds the servers well, and this command cannot reach them.
    Unverified(String),
}

impl Switch<'_> {
    pub(super) async fn start(&self, record: &Record) -> Result<Start, Failure> {
        let (began, tenant) = (Instant::now(), record.tenant());
        let mut is_free = false;
        let serving = until(self.timeout, async || {
            if !is_free {
                if let Some(pod) = self.hasten_old_pods(record).await? {
                    return Ok(Poll::Waiting(format!("pod {pod} has not stopped")));
                }
                self.nudge(&tenant).await?;
                is_free = true;
                output::tell("the old servers have stopped, and the new ones start");
            }
            self.check_servers(&self.tenant(&tenant).await?, record).await
        });
        match serving.await {
            Err(Failure::TimedOut(why)) if self.tenant(&tenant).await.is_ok_and(|it| is_serving(&it)) => {
                return Ok(Start::Unverified(why));
            }
            other => other?,
        }
        output::tell(format_args!("the new servers answer, after {:.1}s", began.elapsed().as_secs_f32()));
        let ready = until(STATUS_TIMEOUT, async || {
            let live = self.tenant(&tenant).await?;
            Ok(if is_serving(&live) { Poll::Done(()) } else { Poll::Waiting(state(&live)) })
        });
        Ok(Start::Serving(
            ready.await.err().map(|why| format!("the servers answer, but the Tenant is not ready: {why}")),
        ))
    }

    /// Returns the name of a pod that still has a drive.
    async fn hasten_old_pods(&self, record: &Record) -> Result<Option<String>, Failure> {
        let mut pods: Vec<Pod> = Kind::Pod.list(self.cluster, "").await?;
        pods.retain(|pod| names::made_for(&pod.metadata) != Some(&record.tenant) && writes_to(pod, &record.claims));
        for pod in pods.iter().filter(|pod| may_hasten(pod)) {
            let params = DeleteParams::default().grace_period(GRACE_SECONDS);
            // The pod stops without this too.
            drop(Kind::Pod.named(pod.name_any()).delete(self.cluster, pod.uid(), params).await);
        }
        Ok(pods.first().map(ResourceExt::name_any))
    }

    async fn check_servers(&self, tenant: &Tenant, record: &Record) -> Result<Poll<()>, Failure> {
        let pods = self.cluster.servers(tenant).await?;
        let service: Option<Service> = Kind::Service.named(tenant.spec.service_name()).get(self.cluster).await?;
        let is_switched = service.and_then(|it| it.spec?.selector).is_some_and(|it| it.contains_key(names::TENANT));
        if pods.is_empty() || !pods.iter().all(is_ready) || !is_switched {
            return Ok(Poll::Waiting(state(tenant)));
        }
        let info = self.cluster.context(tenant, Owner::Tenant)?.connect_among(&pods).await?.info;
        if info.deployment_id != record.deployment_id {
            let (new, old) = (&info.deployment_id, &record.deployment_id);
            return Err(Failure::Problem(format!("the new servers are deployment {new}, and the old ones were {old}")));
        }
        let online = info.servers.iter().flat_map(|it| &it.drives).filter(|it| it.state == "ok").count();
        let all = record.claims.len();
        Ok(if online >= all { Poll::Done(()) } else { Poll::Waiting(format!("{online} of {all} drives are online")) })
    }
}

/// Only a pod that is stopping already, and whose owner has asked for no hook.
fn may_hasten(pod: &Pod) -> bool {
    let mut containers = pod.spec.iter().flat_map(|it| &it.containers);
    pod.metadata.deletion_grace_period_seconds.is_some_and(|it| it > GRACE_SECONDS.into())
        && containers.all(|it| it.lifecycle.as_ref().is_none_or(|it| it.pre_stop.is_none()))
}

fn is_serving(tenant: &Tenant) -> bool {
    tenant.status.as_ref().and_then(|it| it.condition(READY)).is_some_and(|it| it.status == "True")
}

fn state(tenant: &Tenant) -> String {
    let (reason, message) = readiness(tenant).unwrap_or(("Unknown", "the operator has not looked at it"));
    format!("the Tenant is at {reason}: {message}")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn only_a_pod_that_is_stopping_without_a_hook_is_hastened() {
        let may = |grace: Option<u32>, lifecycle: Value| {
            let spec = json!({"containers": [{"name": "minio", "lifecycle": lifecycle}]});
            may_hasten(
                &serde_json::from_value(json!({"metadata": {"deletionGracePeriodSeconds": grace}, "spec": spec}))
                    .unwrap(),
            )
        };
        assert!(may(Some(30), Value::Null));
        assert!(!may(None, Value::Null) && !may(Some(5), Value::Null) && !may(Some(30), json!({"preStop": {}})));
    }
}
