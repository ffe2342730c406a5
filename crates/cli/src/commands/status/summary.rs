//! A tenant's state, as data. No I/O.

use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use kube::ResourceExt;
use serde::Serialize;
use tenantry_api::{
    DecommissionStatus, Tenant, TenantStatus,
    backup::{BACKED_UP, RESTORED},
    conditions::{CERTIFICATES_READY, DEGRADED, IAM_SYNCED, READY},
    iam::ItemNote,
    names::{self, Names},
    requested_size,
};
use tenantry_runtime::is_ready;
use tenantry_tenant::preview::Finding;

use crate::consent::TenantPlace;

#[derive(Serialize)]
pub struct Summary {
    pub namespace: String,
    pub name: String,
    pub ready: bool,
    pub pools: Vec<Pool>,
    pub servers: Vec<Server>,
    pub problems: Vec<Finding>,
    pub warnings: Vec<Finding>,
    /// The Tenant's own status, unchanged.
    pub status: TenantStatus,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pool {
    pub name: String,
    pub servers: i32,
    pub ready: usize,
    pub drives_per_server: i32,
    pub drive_size: Option<String>,
    pub state: Option<String>,
    pub decommission: Option<DecommissionStatus>,
}

#[derive(Serialize)]
pub struct Server {
    pub name: String,
    pub pool: String,
    pub ready: bool,
    /// Ready, or what the pod is doing in its place.
    pub state: String,
    pub node: Option<String>,
    pub image: Option<String>,
    pub restarts: i32,
    pub claims: usize,
    /// How many of its claims have a volume.
    pub bound: usize,
}

impl Summary {
    pub fn of(tenant: &Tenant, pods: &[Pod], claims: &[PersistentVolumeClaim]) -> Self {
        let status = tenant.status.clone().unwrap_or_default();
        let mut servers: Vec<_> = pods.iter().filter_map(|pod| Server::of(pod, claims)).collect();
        servers.sort_by_key(|server| (server.pool.clone(), server.name.len(), server.name.clone()));
        let pool = |pool: &tenantry_api::Pool| {
            let set = pool.stateful_set(Names::of(tenant));
            let reported = status.pools.iter().flatten().find(|it| it.ss_name.as_ref() == Some(&set));
            Pool {
                name: pool.name.clone(),
                servers: pool.servers,
                ready: servers.iter().filter(|server| server.pool == pool.name && server.ready).count(),
                drives_per_server: pool.volumes_per_server,
                drive_size: reported
                    .and_then(|it| it.volume_size.clone())
                    .or_else(|| requested_size(&pool.volume_claim_template.spec).map(|size| size.0.clone())),
                state: reported.and_then(|it| it.state.clone()),
                decommission: reported.and_then(|it| it.decommission.clone()),
            }
        };
        let pools = tenant.spec.pools.iter().map(pool).collect();
        let mut problems = problems(tenant, &status);
        // Status is not updated while the operator is down, so the pods are checked too.
        if let Some(server) = servers.iter().find(|server| !server.ready).filter(|_| problems.is_empty()) {
            let message = format!("see: kubectl -n {} describe pod {}", tenant.namespace(), server.name);
            problems.push(finding("ServersNotReady", format!("server {} is not ready; {message}", server.name)));
        }
        Self {
            namespace: tenant.namespace().into(),
            name: tenant.name().into(),
            ready: status.condition(READY).is_some_and(|it| it.status == "True" && is_current(tenant, &status)),
            warnings: warnings(tenant, &status),
            pools,
            servers,
            problems,
            status,
        }
    }
}

impl Server {
    fn of(pod: &Pod, claims: &[PersistentVolumeClaim]) -> Option<Self> {
        let (spec, status) = (pod.spec.as_ref()?, pod.status.clone().unwrap_or_default());
        let container = status.container_statuses.iter().flatten().find(|it| it.name == names::CONTAINER);
        let waiting = container.and_then(|it| it.state.as_ref()?.waiting.as_ref()?.reason.clone());
        let state = match status.phase.as_deref() {
            _ if pod.metadata.deletion_timestamp.is_some() => "Terminating".into(),
            _ if is_ready(pod) => "Ready".into(),
            Some("Running") => waiting.unwrap_or_else(|| "NotReady".into()),
            phase => waiting.unwrap_or_else(|| phase.unwrap_or("Pending").into()),
        };
        let used =
            spec.volumes.iter().flatten().filter_map(|it| Some(&it.persistent_volume_claim.as_ref()?.claim_name));
        let is_bound = |name: &&String| {
            let claim = claims.iter().find(|claim| claim.metadata.name.as_ref() == Some(name));
            claim.and_then(|it| it.status.as_ref()?.phase.as_deref()) == Some("Bound")
        };
        Some(Self {
            name: pod.name_any(),
            pool: pod.labels().get(names::POOL)?.clone(),
            ready: is_ready(pod),
            state,
            node: spec.node_name.clone(),
            image: spec.containers.iter().find(|it| it.name == names::CONTAINER).and_then(|it| it.image.clone()),
            restarts: container.map_or(0, |it| it.restart_count),
            claims: used.clone().count(),
            bound: used.filter(is_bound).count(),
        })
    }
}

fn finding(reason: &str, message: impl Into<String>) -> Finding {
    Finding { reason: reason.into(), message: message.into() }
}

fn item(note: &ItemNote) -> Finding {
    finding(&note.reason, format!("{} {}: {}", note.kind, note.name, note.message))
}

pub fn is_current(tenant: &Tenant, status: &TenantStatus) -> bool {
    status.observed_generation == tenant.metadata.generation
}

/// Lists the problems, whose messages include their remedies. It omits one that repeats or only points to another.
pub fn problems(tenant: &Tenant, status: &TenantStatus) -> Vec<Finding> {
    let mut problems = Vec::new();
    if !is_current(tenant, status) && !tenant.is_paused() {
        let message = "the operator has not looked at this spec yet, so what follows may be out of date; \
                       if this lasts, check that Tenantry runs, and watches this namespace";
        problems.push(finding("NotObserved", message));
        if status.current_state.is_some() && status.conditions.is_empty() {
            let message = "status has no conditions, as under the CRD of MinIO's operator; if Tenantry ran this Tenant \
                           before, apply Tenantry's CRD again, and write nothing to the Tenant until then";
            problems.push(finding("ForeignCrd", message));
        }
    }
    let pending = status.iam.iter().flat_map(|iam| iam.pending.iter().flatten());
    for (kind, bad) in [(READY, "False"), (CERTIFICATES_READY, "False"), (DEGRADED, "True"), (IAM_SYNCED, "False")] {
        let Some(condition) = status.condition(kind).filter(|it| it.status == bad) else { continue };
        let (reason, message) = (condition.reason.as_str(), &condition.message);
        let is_down = status.condition(READY).is_some_and(|it| it.status != "True");
        // An ExternalTenant's own Secrets fail for the same reasons as its users' do.
        let is_cause = |it: &ItemNote| it.reason == reason && (!tenant.is_external() || message.contains(&it.message));
        let is_repeated = problems.iter().any(|it| it.message.contains(message))
            || message.ends_with("see the Ready condition")
            || (kind == IAM_SYNCED && ((is_down && reason == "ServersNotReady") || pending.clone().any(is_cause)));
        let remedy = match reason {
            _ if is_repeated => continue,
            "RestartPending" | "RestartScheduled" => {
                format!("; or run: kubectl tenantry restart {} -n {}", tenant.name(), tenant.namespace())
            }
            "DrivesOffline" => "; bring back the servers that are not ready, or replace their volumes".into(),
            "DrivesHealing" => "; wait, and restart no server meanwhile".into(),
            _ => String::new(),
        };
        problems.push(finding(reason, format!("{message}{remedy}")));
    }
    let backups = [BACKED_UP, RESTORED].into_iter().filter_map(|kind| status.condition(kind));
    let failed =
        backups.filter(|it| it.status == "False" && !["NoBackupYet", "Restoring"].contains(&it.reason.as_str()));
    problems.extend(failed.map(|it| finding(&it.reason, &it.message)));
    problems.extend(pending.clone().map(item));
    let all = status.iam.as_ref().and_then(|iam| usize::try_from(iam.pending_count?).ok()).unwrap_or_default();
    if let Some(more) = all.checked_sub(pending.count()).filter(|more| *more > 0) {
        problems.push(finding("Pending", format!("{more} more items are pending, and show once these are cleared")));
    }
    problems
}

pub fn warnings(tenant: &Tenant, status: &TenantStatus) -> Vec<Finding> {
    let kind = TenantPlace::of(tenant).kind();
    let paused = format!("the operator leaves this {kind} and its status alone; remove annotation {}", names::PAUSED);
    let notes = status.condition(READY).into_iter().flat_map(|ready| ready.message.split(". Note: ").skip(1));
    let unserved = status.iam.as_ref().and_then(|iam| iam.self_service.as_ref()?.message.as_ref());
    (tenant.is_paused().then(|| finding("Paused", paused)).into_iter())
        .chain(notes.map(|note| finding("Note", note)))
        .chain(unserved.map(|why| finding("SelfService", why)))
        .chain(status.iam.iter().flat_map(|iam| iam.warnings.iter().flatten()).map(item))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn reasons(mut status: Value) -> Vec<String> {
        for condition in status.get_mut("conditions").and_then(Value::as_array_mut).into_iter().flatten() {
            condition["lastTransitionTime"] = json!("2030-01-01T00:00:00Z");
        }
        let tenant = json!({"metadata": {"name": "acme", "generation": 2}, "spec": {}, "status": status});
        let summary = Summary::of(&serde_json::from_value(tenant).unwrap(), &[], &[]);
        summary.problems.into_iter().map(|problem| problem.reason).collect()
    }

    #[test]
    fn status_of_an_earlier_spec_is_not_taken_for_health() {
        let ready = json!([{"type": "Ready", "status": "True", "reason": "Serving", "message": ""}]);
        assert_eq!(reasons(json!({"observedGeneration": 2, "conditions": ready})), [""; 0]);
        assert_eq!(reasons(json!({"observedGeneration": 1, "conditions": ready})), ["NotObserved"]);
        assert_eq!(reasons(Value::Null), ["NotObserved"]);
        assert_eq!(reasons(json!({"currentState": "Initialized"})), ["NotObserved", "ForeignCrd"]);
    }

    #[test]
    fn each_problem_is_told_once() {
        let conditions = json!([
            {"type": "Ready", "status": "False", "reason": "CertificateInvalid", "message": "a. Also: b"},
            {"type": "CertificatesReady", "status": "False", "reason": "CertificateInvalid", "message": "a"},
            {"type": "IAMSynced", "status": "False", "reason": "SecretNotFound", "message": "User u: c"},
        ]);
        let iam = json!({"pendingCount": 3, "pending": [{"reason": "SecretNotFound"}]});
        let found = reasons(json!({"observedGeneration": 2, "conditions": conditions, "iam": iam}));
        assert_eq!(found, ["CertificateInvalid", "SecretNotFound", "Pending"]);
    }
}
