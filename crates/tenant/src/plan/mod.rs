//! Every decision of the controller. It reads only [`Observed`], and does no I/O.

mod action;
mod adoption;
mod bucket_dns;
mod certificate_report;
mod certificates;
mod children;
mod decommission;
mod diagnosis;
pub mod drift;
mod first_boot;
mod healing;
mod ignored;
pub mod issuance;
mod kes;
mod kms;
mod material;
pub mod monitoring;
mod ownership;
mod parity;
mod pools;
mod preflight;
mod readiness;
mod replacement;
mod restore;
mod root_credentials;
mod root_name;
mod settings;
mod sftp;
pub mod takeover;
#[cfg(test)]
mod tests;
mod together;
mod volumes;
mod workload;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

pub use action::{Action, Step, Target};
pub use healing::Heal;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use tenantry_api::{
    CertificatesStatus, PendingRestart, PoolStatus, Tenant,
    names::{self, Names},
    validate::{Valid, validate},
};
use tenantry_minio::Info;

use crate::{
    Options,
    kinds::Kind,
    observe::Observed,
    problem::{Problem, Reason},
    record::Record,
    render,
};

/// The day of the oldest release of MinIO that is supported.
const OLDEST_RELEASE: &str = "2024-04-18";

/// What to do, in the order of the fields, and what to report.
#[derive(Debug, Default)]
pub struct Plan {
    /// Writes that the record is about to refer to. If one fails, nothing else is done.
    pub groundwork: Vec<Step>,
    pub record: Option<Record>,
    /// What storing the record sets in motion, for an Event.
    pub announcement: Option<(&'static str, String)>,
    /// Independent of each other: one that fails holds up no other.
    pub steps: Vec<Step>,
    /// Pods to replace, if every StatefulSet proves to be as it was seen.
    pub replacements: Vec<Step>,
    pub heal: Heal,

    pub problems: Vec<Problem>,
    /// Why the certificates are not in order. These are among `problems` too.
    pub certificate_problems: Vec<Problem>,
    /// Why servers are missing from a tenant that goes on serving.
    pub outage: Option<Problem>,
    pub pending_restart: Option<PendingRestart>,
    pub pools: Vec<PoolStatus>,
    pub certificates: Option<CertificatesStatus>,
    /// When something falls due that no watch will announce.
    pub revisit_at: Option<Timestamp>,
}

impl Plan {
    /// Whether storing its record cannot be undone: it puts new settings in force, or forgets a deployment.
    pub fn commits(&self, stored: Option<&Record>) -> bool {
        let Some((new, old)) = self.record.as_ref().zip(stored) else { return false };
        let epoch = |record: &Record| record.settings.as_ref().map(|settings| settings.epoch);
        (epoch(old).is_some() && epoch(new) != epoch(old))
            || (old.deployment_id.is_some() && new.deployment_id != old.deployment_id)
    }

    /// Whether carrying it out changes anything.
    pub fn writes(&self, stored: Option<&Record>) -> bool {
        let steps = [&self.groundwork, &self.steps, &self.replacements];
        steps.iter().any(|steps| !steps.is_empty()) || self.record.as_ref().is_some_and(|record| Some(record) != stored)
    }
}

struct Planner<'a> {
    tenant: Valid<'a>,
    names: Names<'a>,
    options: &'a Options,
    seen: &'a Observed,
    /// [`Observed::claims`], by name.
    claims: BTreeMap<&'a str, &'a PersistentVolumeClaim>,
    record: Record,
    /// The children that stay. All others are deleted.
    wanted: BTreeSet<(Kind, String)>,
    /// Those of them that this plan writes in full, if they differ.
    rendered: BTreeSet<(Kind, String)>,
    plan: Plan,
}

/// `salt` is used if the Tenant has none yet.
pub fn plan(tenant: &Tenant, options: &Options, seen: &Observed, salt: &str) -> Plan {
    let refusal = match Planner::new(tenant, options, seen, salt).and_then(Planner::run) {
        Ok(plan) => return plan,
        Err(problem) => problem,
    };
    // Whatever else is wrong, a Tenant that asks to keep its volumes must not take them along when it is deleted.
    let steps = if tenant.spec.deletes_volumes() { Vec::new() } else { ownership::steps(tenant, seen, None) };
    Plan { steps, problems: vec![refusal], ..Plan::default() }
}

impl<'a> Planner<'a> {
    fn new(tenant: &'a Tenant, options: &'a Options, seen: &'a Observed, salt: &str) -> Result<Self, Problem> {
        let (names, (wanted, rendered, plan)) = (Names::of(tenant), Default::default());
        let tenant = validate(tenant)?;
        seen.sources.need_all()?;
        let claims = seen.claims.iter().filter_map(|claim| Some((claim.metadata.name.as_deref()?, claim))).collect();
        Ok(Self { tenant, names, options, seen, claims, record: pools::recall(seen, salt), wanted, rendered, plan })
    }

    /// An error leaves the Tenant untouched.
    fn run(mut self) -> Result<Plan, Problem> {
        self.refuse_foreign_workload()?;
        self.require_recorded_volumes()?;
        let is_asked_to_restart = self.note_restart_request();
        if self.seen.awaits_takeover() || self.has_unmarked_pods() {
            return self.take_over();
        }
        self.note_what_the_servers_say();
        let joining = self.review_pools()?;
        self.require_kept_secrets()?;
        self.note_warmth();
        self.want_service_account();
        let material = self.gather_certificates();
        let (workload, gate) = self.choose_workload(&joining, &material);

        let tls = workload.as_ref().map_or(self.tenant.spec.tls(), |workload| workload.settings.tls);
        for service in render::services::services(&self.tenant, tls) {
            self.want(Kind::Service, self.with_inherited_exposure(service));
        }
        if let Some(workload) = &workload {
            self.record.requested = is_asked_to_restart.then(|| workload.digest()).or(self.record.requested.take());
            self.want_workload(workload);
            self.replace_pods(workload, &gate);
            self.name_buckets(workload);
            self.tend_claims(workload);
            self.drain_pools(workload);
            self.monitor(workload);
            self.report_ignored(workload);
            self.judge_readiness(workload);
            self.judge_certificates(workload, &material);
        }
        self.run_kes(&material);
        self.report_certificates(material);
        self.heal();
        self.finish_takeover();
        self.prune();
        self.report_forbidden();
        self.forget_unused_secrets();
        self.plan.steps.extend(ownership::steps(&self.tenant, self.seen, Some(&self.record)));
        self.plan.pools = self.pool_statuses();
        self.plan.record = Some(self.record);
        Ok(self.plan)
    }

    fn refuse_foreign_workload(&self) -> Result<(), Problem> {
        let Some((kind, name)) = self.seen.children.taken.first() else { return Ok(()) };
        Err(Reason::NameTaken.because(format!(
            "{kind:?} {name} was not made by Tenantry for this Tenant, so the Tenant is left untouched; \
             remove it, or give the Tenant or its pool another name"
        )))
    }

    /// Whether the request is new.
    fn note_restart_request(&mut self) -> bool {
        let request = self.tenant.annotation(names::RESTART).filter(|request| !request.is_empty());
        request.is_some_and(|request| self.record.restart.replace(request.into()).as_deref() != Some(request))
    }

    fn note_what_the_servers_say(&mut self) {
        if let Some(cluster) = &self.seen.servers.cluster {
            self.note_deployment(&cluster.info.deployment_id);
            self.record.parity = u32::try_from(cluster.info.backend.parity).ok().or(self.record.parity);
            self.record.formatted = true;
            self.note_release(&cluster.info);
        }
    }

    fn note_release(&mut self, info: &Info) {
        if let Some(release) = info.oldest_release().filter(|release| *release < OLDEST_RELEASE) {
            self.report(Reason::ServerTooOld.because(format!(
                "a server runs MinIO of {release}, which lacks calls that the operator uses; \
                 set spec.image to a release of {OLDEST_RELEASE} or later"
            )));
        }
    }

    fn claim(&self, name: &str) -> Option<&'a PersistentVolumeClaim> {
        self.claims.get(name).copied()
    }

    fn report(&mut self, problem: Problem) {
        self.plan.problems.push(problem);
    }

    fn or_report<T>(&mut self, result: Result<T, Problem>) -> Option<T> {
        result.map_err(|problem| self.report(problem)).ok()
    }

    fn step(&mut self, step: impl Into<Step>) {
        self.plan.steps.push(step.into());
    }

    fn revisit_at(&mut self, time: Timestamp) {
        if time > self.seen.now {
            self.plan.revisit_at = Some(self.plan.revisit_at.map_or(time, |earlier| earlier.min(time)));
        }
    }

    /// If it is only a matter of time, a pass is made when that time comes.
    fn has_been_whole_for(&mut self, time: Duration) -> bool {
        let Some(left) = self.seen.whole_for.map(|so_far| time.saturating_sub(so_far)) else { return false };
        self.revisit_at(self.seen.now.checked_add(left).unwrap_or(self.seen.now));
        left.is_zero()
    }

    /// How many seconds ago an object was created.
    fn age(&self, metadata: &kube::api::ObjectMeta) -> i64 {
        metadata.creation_timestamp.as_ref().map_or(0, |created| self.seen.now.duration_since(created.0).as_secs())
    }
}
