//! The one step that cannot be taken back without a restart.

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::api::DeleteParams;
use serde_json::json;

use super::Switch;
use crate::{
    commands::adopt::{object::Kind, survey::Survey, workload::Workload},
    exit::Failure,
    output,
};

impl Switch<'_> {
    pub(super) async fn stop(&self, Survey { found, proposal, .. }: &Survey) -> Result<(), Failure> {
        for name in &proposal.services.taken {
            self.hand_over(name, &proposal.tenant).await?;
        }
        for (name, ports) in &proposal.services.others {
            Kind::Service.named(name).patch(self.cluster, &json!({"spec": {"ports": ports}})).await?;
        }

        let workload = found.workload.object();
        let live: Option<Workload> = workload.get(self.cluster).await?;
        let is_same = |live: &Workload| {
            (&live.metadata.uid, live.spec.replicas, &live.spec.template)
                == (&found.workload.metadata.uid, found.workload.spec.replicas, &found.workload.spec.template)
        };
        if !live.as_ref().is_some_and(is_same) {
            return Err(Failure::Problem(format!("{workload} changed during the switch; run this again")));
        }
        for claim in proposal.claims.iter().map(|name| Kind::PersistentVolumeClaim.named(name)) {
            let metadata = claim.get::<PersistentVolumeClaim>(self.cluster).await?.map(|it| it.metadata);
            if !metadata.is_some_and(|it| {
                it.deletion_timestamp.is_none() && it.owner_references.iter().flatten().next().is_none()
            }) {
                return Err(Failure::Problem(format!("{claim} is being deleted, or has an owner again; find out why")));
            }
        }
        output::tell(format_args!("deleting {workload}"));
        workload.delete(self.cluster, found.workload.metadata.uid.clone(), DeleteParams::background()).await
    }
}
