//! Draining pools. Only MinIO's own word, in this very pass, lets a pool's servers go.

use tenantry_api::{DecommissionStatus, Pool};
use tenantry_minio::{DrainState, PoolDrain};

use super::{Action, Planner, workload::Workload};
use crate::{pods, problem::Reason};

impl<'a> Planner<'a> {
    /// MinIO names a pool by its server argument.
    fn drain_of(&self, pool: &str) -> Option<&'a PoolDrain> {
        let settings = self.record.settings.as_ref()?;
        let epoch = settings.epoch.to_string();
        let serving = self.seen.server_pods().filter(|pod| settings.pools.iter().any(|pool| pool == pods::pool(pod)));
        if serving.into_iter().any(|pod| pods::annotation(pod, pods::EPOCH) != epoch) {
            return None;
        }
        let index = settings.pools.iter().position(|name| name == pool)?;
        let argument = settings.generated.get("MINIO_ARGS")?.split(' ').nth(index)?;
        self.seen.servers.drains.as_ref()?.iter().find(|drain| drain.argument == argument)
    }

    pub(super) fn is_drained(&self, pool: &str) -> bool {
        self.drain_of(pool).is_some_and(|drain| drain.state == DrainState::Complete)
    }

    /// Whether the spec wants the pool gone, and it holds nothing.
    pub(super) fn may_leave(&self, pool: &Pool) -> bool {
        (pool.decommissions() || self.listed_pool(&pool.name).is_none()) && self.is_drained(&pool.name)
    }

    pub(super) fn drain_status(&self, pool: &str) -> Option<DecommissionStatus> {
        let drain = self.drain_of(pool).filter(|drain| drain.state != DrainState::NotStarted)?;
        Some(DecommissionStatus {
            state: Some(format!("{:?}", drain.state)),
            objects_moved: Some(drain.objects_moved),
            objects_failed: Some(drain.objects_failed),
            bytes_moved: Some(drain.bytes_moved),
        })
    }

    /// MinIO gives no new object to a pool that it has once begun to drain.
    fn report_closed_pool(&mut self, name: &str, state: DrainState) {
        match state {
            _ if self.listed_pool(name).is_none() => {}
            DrainState::Complete => self.report(Reason::PoolDrained.because(format!(
                "pool {name} is drained and takes no objects, which cannot be undone; set its decommission to true, or \
                 remove its entry"
            ))),
            DrainState::Canceled | DrainState::Failed => self.report(Reason::PoolSuspended.because(format!(
                "pool {name} was partly drained, so it serves the objects that it has and takes no new ones; set its \
                 decommission to true to finish"
            ))),
            _ => {}
        }
    }

    pub(super) fn drain_pools(&mut self, workload: &Workload) {
        let is_busy = |pool: &Pool| self.drain_of(&pool.name).is_some_and(|drain| drain.state == DrainState::Draining);
        let mut may_start = self.seen.whole_for.is_some()
            && workload.serving().all(|member| !is_busy(&member.pool))
            && workload.serving().any(|member| !member.pool.decommissions() && !self.is_drained(&member.pool.name))
            // Objects should move once: to a new pool, and not first to one that is next to go.
            && workload.members.iter().all(|member| !member.joining);
        for pool in workload.serving().map(|member| &member.pool) {
            let name = &pool.name;
            let is_ours = self.record.draining.as_ref() == Some(name);
            let drain = self.drain_of(name).map(|drain| (drain.state, drain));
            match (pool.decommissions(), drain) {
                (false, Some((DrainState::Draining, drain))) if is_ours => {
                    let cancel = Action::CancelDrain(drain.argument.clone());
                    self.step(cancel.announced("DecommissionCanceled", format!("Stopped draining pool {name}")));
                    self.report(Reason::Decommissioning.because(format!("cancelling the drain of pool {name}")));
                }
                (false, Some((state, _))) => {
                    self.record.draining.take_if(|_| is_ours);
                    self.report_closed_pool(name, state);
                }
                (false, None) | (true, Some((DrainState::Complete, _))) => {}
                (true, Some((DrainState::Draining, _))) => {
                    self.record.draining = Some(name.clone());
                    self.report(Reason::Decommissioning.because(format!("MinIO is draining pool {name}; status.pools shows how far")));
                }
                (true, Some((DrainState::Failed, drain))) if is_ours => {
                    may_start = false;
                    self.report(Reason::DecommissionFailed.because(format!(
                        "MinIO could not drain pool {name} ({} objects failed), and it keeps serving; check the other pools' \
                         free space and the servers' logs, then set decommission to false and to true again",
                        drain.objects_failed
                    )));
                }
                (true, Some((_, drain))) if may_start => {
                    may_start = false;
                    self.record.draining = Some(name.clone());
                    let start = Action::StartDrain(drain.argument.clone());
                    self.step(start.announced("DecommissionStarted", format!("Draining pool {name}")));
                    self.report(Reason::Decommissioning.because(format!("starting to drain pool {name}")));
                }
                (true, _) => self.report(Reason::Decommissioning.because(format!(
                    "pool {name} is drained once every drive is online, another pool can take its objects, and no other drain runs"
                ))),
            }
        }
    }
}
