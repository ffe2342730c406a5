//! Takes over a tenant that MinIO's operator built, with no pod restarted.
//!
//! One pass freezes the settings that the servers run, records them as in force, and marks the pods as running them.
//! From then on it is a tenant like any other, whose objects are adopted as they come to be written.

mod freeze;

use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};
use tenantry_api::{Tenant, names};
use tenantry_minio::Credentials;
use tenantry_pki::{Certificate, bundle};
use tenantry_runtime::{Deployments, Trust};

use super::{Action, Plan, Planner, Step, Target, drift, workload::Member};
use crate::{
    Options,
    kinds::Kind,
    observe::{Child, Observed},
    pods::{self, INHERITED},
    preview::Finding,
    problem::{Problem, Reason},
    record::Takeover,
    render::merged,
};

/// The epoch or revision of a pod that is not known to run what the spec asks for.
const UNKNOWN: &str = "inherited";

/// What a takeover would find.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    /// The reason and message with which it would stop.
    pub obstacle: Option<(&'static str, String)>,
    /// Whether running servers confirmed the settings. If none runs, they all start anew.
    pub verified: bool,
    /// Whether the pods keep their sidecar until all restart together.
    pub keeps_sidecar: bool,
    /// What the spec asks for and the servers do not run, which would wait for an approved restart.
    pub pending: Vec<String>,
    /// What would keep the Tenant from being Ready once it is taken over.
    pub stalls: Vec<Finding>,
    /// What else status would report, and images that may no longer pull.
    pub problems: Vec<String>,
}

pub fn findings(tenant: &Tenant, options: &Options, seen: &Observed) -> Findings {
    let examine = |mut planner: Planner<'_>| {
        planner.refuse_foreign_workload()?;
        let Some(copy) = planner.freeze()? else { return Ok(Findings::default()) };
        let (material, variables) = (planner.gather_certificates(), planner.variables(Some(&copy)));
        let settings = planner.record.settings.clone().unwrap_or_default();
        let inherited = settings.inherited.clone().unwrap_or_default();
        let running = planner.running_workload(settings, Some(copy), variables.as_ref(), &[], &material);
        let change = variables.and_then(|variables| planner.change(Some(&running), &variables, &[], &material));
        planner.report_ignored(&running);
        let problems = planner.plan.problems.iter().chain(&material.problems);
        let (stalls, notes): (Vec<_>, Vec<_>) =
            problems.filter(|it| it.reason != Reason::CertificatePending).partition(|it| it.blocks);
        let kes = seen.children.get(Kind::StatefulSet, &planner.names.kes());
        let kes = kes.and_then(|set| set.image("kes"));
        let images = [running.settings.image.as_str()].into_iter().chain(kes).filter_map(image_warning);
        Ok(Findings {
            obstacle: None,
            verified: inherited.verified,
            keeps_sidecar: inherited.keeps_sidecar,
            pending: change.map(|change| change.summary).unwrap_or_default(),
            stalls: stalls.into_iter().map(Finding::from).collect(),
            problems: notes.into_iter().map(|it| it.message.clone()).chain(images).collect(),
        })
    };
    Planner::new(tenant, options, seen, "survey").and_then(examine).unwrap_or_else(|problem: Problem| Findings {
        obstacle: Some((problem.reason.name(), problem.message)),
        ..Findings::default()
    })
}

fn image_warning(image: &str) -> Option<String> {
    let path = ["docker.io/", "quay.io/"].iter().find_map(|registry| image.strip_prefix(registry)).unwrap_or(image);
    path.starts_with("minio/").then(|| {
        format!(
            "image {image} may no longer pull, so a pod may not start on another node; copy it to your own registry"
        )
    })
}

/// How to call the servers that MinIO's operator started. If there is no way, the plan says why.
pub fn access(tenant: &Tenant, options: &Options, seen: &Observed) -> Option<(Credentials, Option<Trust>)> {
    let mut planner = Planner::new(tenant, options, seen, "access").ok()?;
    let (settings, computed) = planner.settings_as_found().ok()??;
    let value = |name| computed.all.get(name).cloned();
    let credentials = Credentials::new(value(names::ROOT_USER)?, value(names::ROOT_PASSWORD)?);
    Some((credentials, planner.trust_as_found(&settings).ok()?))
}

impl Planner<'_> {
    pub(super) fn has_unmarked_pods(&self) -> bool {
        self.record.inherited().is_some()
            && self.seen.legacy.pods.iter().any(|pod| self.record.pools.contains_key(pods::pool(pod)))
    }

    pub(super) fn take_over(mut self) -> Result<Plan, Problem> {
        let mut copy = self.record.settings.as_ref().and_then(|it| self.seen.children.secret(&it.environment));
        let begins = self.seen.awaits_takeover();
        if begins {
            self.require_predecessor_gone()?;
            copy = self.freeze()?;
            self.keep_takeover_secret();
        }
        if let Some(settings) = self.record.settings.clone() {
            let (material, variables) = (self.gather_certificates(), self.variables(copy.as_ref()));
            let workload = self.running_workload(settings, copy, variables.as_ref(), &[], &material);
            self.put_in_force(&workload);
            let marks = |pod| Some(self.mark(pod, workload.member(pods::pool(pod))?));
            self.plan.steps = self.seen.legacy.pods.iter().filter_map(marks).collect();
        }
        if begins {
            self.plan.groundwork.push(Action::ClearStatus.into());
            self.plan.announcement = Some(("TakenOver", "Took the tenant over from MinIO's operator".into()));
        }
        self.plan.problems = vec![Reason::TakingOver.because("adopting what MinIO's operator made")];
        Ok(Plan { record: Some(self.record), ..self.plan })
    }

    fn require_predecessor_gone(&self) -> Result<(), Problem> {
        let deployments =
            self.seen.legacy.inquiry.as_ref().map_or(&Deployments::Forbidden, |inquiry| &inquiry.deployments);
        if let Some(objection) = deployments.objection() {
            return Err(Reason::OtherOperatorRunning.because(objection));
        }
        if *deployments != Deployments::Forbidden || self.tenant.annotation(names::TAKE_OVER) == Some("true") {
            return Ok(());
        }
        Err(Reason::TakeoverNotApproved.because(format!(
            "MinIO's operator built this tenant, and this install cannot see whether it still runs; \
             once it is stopped, run: kubectl -n {} annotate tenant {} {}=true",
            self.names.namespace,
            self.names.tenant,
            names::TAKE_OVER
        )))
    }

    /// It tells the IAM controller to leave users as they are, so it comes before anything that lets it connect.
    fn keep_takeover_secret(&mut self) {
        let name = self.names.takeover_secret();
        if self.record.inherited().is_some() && self.seen.sources.secret(&name).is_none() {
            let data = [("version".into(), "1".into()), (names::CA_KEY.into(), bundle(&self.inherited_authorities()))];
            self.plan.groundwork.insert(0, Action::Keep { name, role: "takeover", data: data.into() }.into());
        }
    }

    pub(super) fn inherited_authorities(&self) -> Vec<Certificate> {
        match self.seen.sources.secret(&self.names.takeover_secret()) {
            Some(secret) => secret.data.get(names::CA_KEY).and_then(|pem| Certificate::parse_all(pem).ok()),
            None => self.seen.legacy.inquiry.as_ref().map(|inquiry| inquiry.authorities.clone()),
        }
        .unwrap_or_default()
    }

    /// Changing a pod's labels and annotations restarts nothing.
    fn mark(&self, pod: &Pod, member: &Member) -> Step {
        let inherited = self.record.inherited().cloned().unwrap_or_default();
        let is_current = inherited.keeps_sidecar || (pods::is_running(pod) && runs_as_asked(pod, &member.set));
        let doubts = [(pods::EPOCH, inherited.verified), (pods::REVISION, is_current)];
        let doubts = doubts.into_iter().filter(|(_, is_known)| !is_known).map(|(key, _)| json!({key: UNKNOWN}));
        let annotations = merged([member.marks.clone(), json!({INHERITED: "true"})].into_iter().chain(doubts));
        let change = json!({"metadata": {"labels": self.names.labels(), "annotations": annotations}});
        Action::Amend { target: Target::new(Kind::Pod, &pod.metadata), change }.into()
    }

    pub(super) fn finish_takeover(&mut self) {
        let Some(stage) = self.record.takeover else { return };
        let children = &self.seen.children;
        let is_wanted = |child: &&Child| self.wanted.contains(&(child.kind, child.name().into()));
        let mut writes = self.plan.groundwork.iter().chain(&self.plan.steps);
        let is_adopting =
            children.ours.iter().filter(is_wanted).chain(children.pool_sets()).any(|child| child.inherited)
                || writes.any(|step| matches!(step.action, Action::Amend { .. }));
        if !is_adopting {
            self.record.takeover = Some(Takeover::Sidecars);
        }
        let sidecars = self.seen.pods.iter().filter(|pod| pods::has_sidecar(pod)).count();
        let is_needed = self.record.keeps_sidecar();
        if sidecars > 0 || is_needed {
            let how = if is_needed { "together, as bucketDNS uses the sidecar" } else { "one at a time" };
            self.report(Reason::SidecarsRemain.because(format!(
                "pods with the sidecar of MinIO's operator remain ({sidecars}), and one that restarts reads the Tenant anew, so \
                 edit neither pools nor configuration yet; `kubectl tenantry restart` replaces them {how}"
            )));
        } else if stage == Takeover::Sidecars {
            for grant in &self.seen.legacy.grants {
                let message = format!("Deleted {:?} {}, which only the sidecars needed", grant.kind, grant.name());
                self.step(Action::Delete(Target::new(grant.kind, &grant.metadata)).announced("SidecarsGone", message));
            }
            self.record.takeover = Some(stage).filter(|_| !self.seen.legacy.grants.is_empty());
        }
    }
}

/// The spec may have been edited since MinIO's operator last acted on it.
fn runs_as_asked(pod: &Pod, set: &Value) -> bool {
    let (live, wanted) = (json!(pod.spec), set.pointer("/spec/template/spec").cloned().unwrap_or_default());
    let fields = [
        "/containers/0/resources",
        "/nodeSelector",
        "/tolerations",
        "/affinity",
        "/priorityClassName",
        "/serviceAccountName",
    ];
    let field = |spec: &Value, pointer| spec.pointer(pointer).cloned().unwrap_or_default();
    let has_flag = |flag: &Value| field(&live, "/containers/0/args").as_array().is_some_and(|all| all.contains(flag));
    let arguments = field(&wanted, "/containers/0/args");
    let mut flags =
        arguments.as_array().into_iter().flatten().filter(|it| it.as_str().is_some_and(|it| it.starts_with("--")));
    flags.all(has_flag)
        && fields.iter().all(|pointer| drift::contains(&field(&live, pointer), &field(&wanted, pointer)))
}
