//! The passes that come before the usual stages.

use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};
use tenantry_api::names;
use tenantry_pki::bundle;
use tenantry_runtime::Deployments;

use super::found::record_settings;
use crate::{
    drift,
    kinds::Kind,
    plan::{
        environment, restarts,
        stage::{Action, Inputs, Output, Plan, Step, Target},
        tls,
        workload::{PoolSet, Workload},
        writes,
    },
    pods::{self, INHERITED},
    problem::{Problem, Reason},
    record::Record,
    render::manifest::map,
};

/// The epoch or revision of a pod that is not known to run what the spec asks for.
const UNKNOWN: &str = "inherited";

pub fn begin(inputs: &Inputs<'_>, mut record: Record) -> Result<Plan, Problem> {
    let (seen, mut out) = (inputs.seen, Output::default());
    restarts::note_request(inputs, &mut record);
    let mut copy = record.settings.as_ref().and_then(|it| seen.children.secret(&it.environment));
    if seen.awaits_takeover() {
        require_other_operator_gone(inputs)?;
        copy = record_settings(inputs, &mut record, &mut out)?;
        // This Secret tells the IAM controller to leave users as they are, so it comes before anything that lets it
        // connect.
        let name = inputs.names.takeover_secret();
        if record.inherited().is_some() && seen.sources.secret(&name).is_none() {
            let data = map([("version", "1"), (names::CA_KEY, &bundle(&tls::inherited_authorities(inputs)))]);
            out.step_before_record(Action::CreateKeptSecret { name, role: "takeover", data });
        }
    }
    let mut steps = Vec::new();
    if let Some(settings) = record.settings.clone() {
        let certificates = tls::gather(inputs, &record, &mut out);
        let environment = environment::resolve_from(inputs, &record, copy, &mut out);
        let workload = Workload::running(inputs, &record, settings, &environment, &[], &certificates);
        workload.put_in_force(inputs, &mut record, &mut out);
        let annotate = |pod| Some(annotate(inputs, &record, pod, workload.pool(pods::pool(pod))?));
        steps.extend(seen.legacy.pods.iter().filter_map(annotate));
    }
    if seen.awaits_takeover() {
        out.step_before_record(Action::ClearStatus);
        out.event("TakenOver", "Took the tenant over from MinIO's operator");
    }
    // Whatever else the stages asked for or reported waits for the next pass.
    let plan = writes::compare(inputs, &record, out).plan;
    let problems = vec![Reason::TakingOver.because("adopting what MinIO's operator made")];
    Ok(Plan { record: Some(record), steps, problems, ..plan })
}

fn require_other_operator_gone(inputs: &Inputs<'_>) -> Result<(), Problem> {
    let deployments =
        inputs.seen.legacy.inquiry.as_ref().map_or(&Deployments::Forbidden, |inquiry| &inquiry.deployments);
    if let Some(objection) = deployments.objection() {
        return Err(Reason::OtherOperatorRunning.because(objection));
    }
    if *deployments != Deployments::Forbidden || inputs.tenant.annotation(names::TAKE_OVER) == Some("true") {
        return Ok(());
    }
    Err(Reason::TakeoverNotApproved.because(format!(
        "MinIO's operator built this tenant, and this install cannot see whether it still runs; \
             once it is stopped, run: kubectl -n {} annotate tenant {} {}=true",
        inputs.names.namespace,
        inputs.names.tenant,
        names::TAKE_OVER
    )))
}

/// Changing a pod's labels and annotations restarts nothing.
fn annotate(inputs: &Inputs<'_>, record: &Record, pod: &Pod, set: &PoolSet) -> Step {
    let inherited = record.inherited().cloned().unwrap_or_default();
    let is_current = inherited.keeps_sidecar || (pods::is_running(pod) && runs_as_asked(pod, &set.set.object));
    let mut annotations = set.annotations.clone();
    annotations.insert(INHERITED.into(), "true".into());
    annotations.extend((!inherited.verified).then(|| (pods::EPOCH.into(), UNKNOWN.into())));
    annotations.extend((!is_current).then(|| (pods::REVISION.into(), UNKNOWN.into())));
    let change = json!({"metadata": {"labels": inputs.names.labels(), "annotations": annotations}});
    Action::Patch { target: Target::new(Kind::POD, &pod.metadata), change }.into()
}

/// Whether a pod has what the spec asks for, which may have been edited since MinIO's operator last acted on it.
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
