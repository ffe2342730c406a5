//! `restart`: asks the operator for a restart, or approves the one that waits. The operator replaces the pods.

use std::{
    fmt,
    time::{Duration, Instant},
};

use clap::Args;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    ResourceExt,
    api::{Patch, PatchParams},
};
use serde::Serialize;
use serde_json::json;
use tenantry_api::{
    Tenant,
    conditions::{READY, STALLED},
    names,
};
use tenantry_runtime::{Doing, is_ready};

use crate::{
    cluster::Cluster,
    exit::{Exit, Failure},
    flags::{Access, Format, duration},
    output,
};

const POLL: Duration = Duration::from_secs(1);
/// How long the operator may take to look at an edit, a change of leader included.
const OPERATOR_TIMEOUT: Duration = Duration::from_secs(90);
/// A stall counts only after this long, because status can still show one that the restart is about to clear.
const STALL_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Args)]
pub struct Flags {
    /// The Tenant [default: the only one in the namespace]
    tenant: Option<String>,
    /// Show progress, and return once the servers are ready again
    #[arg(long)]
    wait: bool,
    /// Stop waiting after this long, or 0 for never. The restart goes on
    #[arg(long, value_parser = duration, default_value = "0", requires = "wait", value_name = "DURATION")]
    timeout: Duration,
    /// Approve a pending restart that has a warning, such as one that changes the KMS
    #[arg(long)]
    force: bool,
}

#[derive(Debug, PartialEq, Serialize)]
struct Request {
    tenant: String,
    /// Whether this approves a restart that was pending.
    approved: bool,
    /// The annotation's value.
    id: String,
    class: String,
    changes: Vec<String>,
    finished: bool,
}

#[derive(Debug, PartialEq)]
enum Progress {
    Going(String),
    Stalled(String),
    Done,
}

pub async fn run(flags: &Flags, access: &Access, format: Option<Format>) -> Result<Exit, Failure> {
    let cluster = Cluster::connect(access).await?;
    let tenant = observed(&cluster, cluster.tenant(flags.tenant.as_deref()).await?).await?;
    check_warning(&tenant, flags.force)?;
    let before = cluster.servers(&tenant).await?;
    let mut request = Request::of(&tenant, jiff::Timestamp::now().to_string());
    let annotation = if request.approved { names::APPROVE_RESTART } else { names::RESTART };
    let patch =
        Patch::Merge(json!({"metadata": {"uid": tenant.metadata.uid, "annotations": {annotation: request.id}}}));
    let params = PatchParams { field_manager: Some("kubectl-tenantry".into()), ..PatchParams::default() };
    let tenants = cluster.tenants(Some(tenant.namespace()));
    tenants.patch(tenant.name(), &params, &patch).await.doing(|| format!("annotate Tenant {}", tenant.name()))?;

    if flags.wait {
        output::tell(request.to_string().trim_end());
        wait(&cluster, &request, &before, flags.timeout).await?;
        request.finished = true;
    }
    output::report(&request, format).map(|()| Exit::Fine)
}

/// Waits until status describes the Tenant's spec. Until then, a pending restart may not be there to approve.
async fn observed(cluster: &Cluster, mut tenant: Tenant) -> Result<Tenant, Failure> {
    let began = Instant::now();
    loop {
        if let Some(why) = obstacle(&tenant) {
            return Err(Failure::Problem(why));
        }
        if tenant.status.as_ref().and_then(|status| status.observed_generation) == tenant.metadata.generation {
            return Ok(tenant);
        }
        if began.elapsed() > OPERATOR_TIMEOUT {
            let message =
                "the operator has not looked at this Tenant's spec; check that it runs, and watches this namespace";
            return Err(Failure::TimedOut(message.into()));
        }
        tokio::time::sleep(POLL).await;
        tenant = cluster.tenant(Some(tenant.name())).await?;
    }
}

fn check_warning(tenant: &Tenant, force: bool) -> Result<(), Failure> {
    match tenant.status.as_ref().and_then(|status| status.pending_restart.as_ref()?.warning.as_ref()) {
        Some(warning) if !force => {
            Err(Failure::Problem(format!("the pending restart has a warning: {warning}; add --force to approve it")))
        }
        _ => Ok(()),
    }
}

fn obstacle(tenant: &Tenant) -> Option<String> {
    if tenant.is_paused() {
        return Some(format!("the Tenant is paused; remove annotation {} first", names::PAUSED));
    }
    tenant.spec.hibernates().then(|| "the Tenant hibernates, and has no servers; set hibernate to false".into())
}

async fn wait(cluster: &Cluster, request: &Request, before: &[Pod], timeout: Duration) -> Result<(), Failure> {
    let (began, mut moving_at, mut answered_at, mut told) =
        (Instant::now(), Instant::now(), Instant::now(), String::new());
    loop {
        let look = async {
            let tenant = cluster.tenant(Some(&request.tenant)).await?;
            Ok(request.progress(&tenant, before, &cluster.servers(&tenant).await?))
        };
        match look.await.inspect(|_| answered_at = Instant::now()) {
            Ok(Progress::Done) => return Ok(()),
            Ok(Progress::Stalled(why)) if moving_at.elapsed() > STALL_TIMEOUT => {
                return Err(Failure::Problem(format!("the restart has stalled: {why}")));
            }
            Ok(Progress::Stalled(_)) => {}
            Ok(Progress::Going(line)) => {
                moving_at = Instant::now();
                if line != told {
                    output::tell(format_args!("[{:>4}s] {line}", began.elapsed().as_secs()));
                    told = line;
                }
            }
            Err(Failure::Cluster(error)) if !error.needs_a_person() && answered_at.elapsed() < OPERATOR_TIMEOUT => {}
            Err(failure) => return Err(failure),
        }
        if !timeout.is_zero() && began.elapsed() > timeout {
            return Err(Failure::TimedOut(
                "the restart is unfinished, and goes on; see `kubectl tenantry status`".into(),
            ));
        }
        tokio::time::sleep(POLL).await;
    }
}

impl Request {
    /// `fresh` is a value that the restart annotation has never had.
    fn of(tenant: &Tenant, fresh: String) -> Self {
        let pending = tenant.status.as_ref().and_then(|status| status.pending_restart.clone()).unwrap_or_default();
        Self {
            tenant: tenant.name().into(),
            approved: pending.id.is_some(),
            id: pending.id.unwrap_or(fresh),
            class: pending.class.unwrap_or_else(|| "Rolling".into()),
            changes: pending.changes.unwrap_or_default(),
            finished: false,
        }
    }

    fn progress(&self, tenant: &Tenant, before: &[Pod], now: &[Pod]) -> Progress {
        let status = tenant.status.clone().unwrap_or_default();
        let stalled = status.condition(STALLED).filter(|it| it.status == "True").map(|it| it.message.clone());
        if let Some(why) = obstacle(tenant).or(stalled) {
            return Progress::Stalled(why);
        }
        let replaced = before.iter().filter(|old| now.iter().all(|pod| pod.uid() != old.uid())).count();
        let ready = now.iter().filter(|pod| is_ready(pod)).count();
        let condition = status.condition(READY).filter(|it| it.observed_generation == tenant.metadata.generation);
        // An annotation does not raise the generation, so Ready alone could still be from before the request. It was
        // false while an approval was pending, and that restart may concern only some pools.
        let is_answered = self.approved || replaced == before.len();
        if is_answered && ready == now.len() && ready > 0 && condition.is_some_and(|it| it.status == "True") {
            return Progress::Done;
        }
        let detail =
            condition.filter(|it| it.status != "True").map(|it| format!(": {}", it.message)).unwrap_or_default();
        Progress::Going(format!("{replaced} of {} replaced, {ready} ready{detail}", before.len()))
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let how = if self.class == "Together" { "all together" } else { "one at a time" };
        match self {
            Self { finished: true, tenant, .. } => {
                writeln!(f, "The servers of {tenant} have restarted, and are ready.")
            }
            Self { approved: true, tenant, changes, .. } => {
                writeln!(f, "Approved: the servers of {tenant} restart {how}, for: {}.", changes.join(", "))
            }
            Self { tenant, .. } => writeln!(f, "The servers of {tenant} restart {how}."),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value};

    use super::*;

    fn tenant(status: Value) -> Tenant {
        from_value(json!({"metadata": {"name": "acme"}, "spec": {}, "status": status})).unwrap()
    }

    fn holding(kind: &str) -> Tenant {
        tenant(
            json!({"conditions": [{"type": kind, "status": "True", "message": "why", "reason": "", "lastTransitionTime": "2030-01-01T00:00:00Z"}]}),
        )
    }

    fn pods(uids: [&str; 2]) -> [Pod; 2] {
        let status = json!({"conditions": [{"type": "Ready", "status": "True"}]});
        uids.map(|uid| from_value(json!({"metadata": {"uid": uid}, "status": status})).unwrap())
    }

    #[test]
    fn a_restart_is_done_only_when_every_pod_is_new() {
        let (request, before) = (Request::of(&holding(READY), "now".into()), pods(["a", "b"]));
        let going = Progress::Going("1 of 2 replaced, 2 ready".into());
        assert_eq!(request.progress(&holding(READY), &before, &pods(["c", "b"])), going);
        assert_eq!(request.progress(&holding(READY), &before, &pods(["c", "d"])), Progress::Done);
        assert_eq!(request.progress(&holding(STALLED), &before, &before), Progress::Stalled("why".into()));
    }

    #[test]
    fn a_pending_restart_is_approved_by_its_id_and_may_leave_pods_alone() {
        let request = Request::of(&tenant(json!({"pendingRestart": {"id": "abc"}})), "now".into());
        assert_eq!((request.approved, request.id.as_str()), (true, "abc"));
        assert_eq!(request.progress(&holding(READY), &pods(["a", "b"]), &pods(["c", "b"])), Progress::Done);
    }

    #[test]
    fn a_restart_with_a_warning_is_approved_only_by_force() {
        let goes_on = |pending: Value, force| check_warning(&tenant(json!({"pendingRestart": pending})), force).is_ok();
        let costly = json!({"id": "abc", "warning": "the KMS is removed"});
        assert!(goes_on(json!({"id": "abc"}), false) && goes_on(costly.clone(), true) && !goes_on(costly, false));
    }
}
