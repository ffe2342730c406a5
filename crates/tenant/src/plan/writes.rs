//! Compares the children that are wanted with the live ones, and finds the writes that are needed.

use std::{collections::BTreeSet, time::Duration};

use k8s_openapi::{api::core::v1::Pod, apimachinery::pkg::apis::meta::v1::OwnerReference};
use serde_json::json;
use tenantry_api::names;
use tenantry_runtime::{csr::RequestState, digest};

use super::{
    children::is_dispensable,
    inherited,
    stage::{Action, Inputs, Output, Plan, Request, Requests, Step, Target},
    storage,
};
use crate::{
    drift,
    json::{merge_at, merged},
    kinds::Kind,
    observed::{APPLIED, Child, Observed},
    pods::{self, SHAPE},
    problem::Reason,
    record::Record,
    render::manifest::Manifest,
};

/// No watch says when a right is granted.
const CHECK_RIGHTS_EVERY: Duration = Duration::from_secs(20);

/// A plan that deletes no child yet.
pub struct Writes {
    pub plan: Plan,
    /// The objects that stay.
    pub wanted: BTreeSet<(Kind, String)>,
    /// Those of them that this plan writes in full, if they differ.
    rendered: BTreeSet<(Kind, String)>,
}

pub fn compare(inputs: &Inputs<'_>, record: &Record, out: Output) -> Writes {
    let Requests { prerequisites, steps, replacements, retained, problems, event, pending_restart, revisits } =
        out.into_requests();
    let mut rendered = BTreeSet::new();
    let mut to_step = |request| match request {
        Request::Step(step) => Some(step),
        Request::Child(manifest, event) => {
            rendered.insert((manifest.kind, manifest.name().to_owned()));
            write(inputs, record, manifest).map(|step| Step { event: event.or(step.event), ..step })
        }
    };
    let plan = Plan {
        prerequisites: prerequisites.into_iter().filter_map(&mut to_step).collect(),
        steps: steps.into_iter().filter_map(&mut to_step).collect(),
        replacements,
        problems,
        event,
        pending_restart,
        revisit_at: revisits.into_iter().find(|time| *time > inputs.seen.now),
        ..Plan::default()
    };
    Writes { plan, wanted: &retained | &rendered, rendered }
}

/// The write that makes a child what is wanted, if it needs one.
fn write(inputs: &Inputs<'_>, record: &Record, manifest: Manifest) -> Option<Step> {
    let (seen, kind, name) = (inputs.seen, manifest.kind, manifest.name().to_owned());
    if seen.children.forbidden_kinds.contains(&kind) {
        return None;
    }
    let mut manifest = complete(inputs, manifest);
    let Some(live) = seen.children.get(kind, &name) else {
        return Some(Action::Create { kind, name, object: manifest.with_type() }.into());
    };
    if live.is_deleted() {
        return None;
    }
    if kind == Kind::STATEFUL_SET {
        inherited::keep_immutable_fields(live, &mut manifest, record.keeps_sidecar());
    }
    let [has_shape, is_applied] = [SHAPE, APPLIED].map(|key| live.annotation(key) == manifest.annotation(key));
    let (target, object) = (Target::exact(kind, &live.metadata), manifest.with_type());
    if live.inherited {
        return Some(Action::Adopt { target, object }.into());
    }
    if !has_shape {
        let message = format!("Replacing StatefulSet {name}, to change an immutable field; its pods keep running");
        let target = Target::new(kind, &live.metadata);
        return Some(Action::Replace { target, object }.with_event("StatefulSetReplaced", message));
    }
    // An apply removes the fields that an earlier apply of ours set, so only someone else's additions need a repair.
    let repairs = if is_applied || kind == Kind::SERVICE { drift::repairs(kind, &live.body, &object) } else { vec![] };
    let live_object = merged([live.body.clone(), json!({"metadata": live.metadata})]);
    let is_as_wanted = repairs.is_empty() && drift::contains(&live_object, &manifest.object);
    if is_as_wanted || (is_applied && seen.unchanged_by_apply.contains(&live.digest())) {
        return None;
    }
    Some(Action::Update { target, object, repairs, generation: live.metadata.generation, is_repair: is_applied }.into())
}

/// Adds our labels, the owner and the digest.
fn complete(inputs: &Inputs<'_>, mut manifest: Manifest) -> Manifest {
    let field = |pointer: &str| manifest.object.pointer(pointer).cloned().unwrap_or_default();
    let metadata = json!({
        "name": manifest.name(),
        "labels": merged([field("/metadata/labels"), json!(inputs.names.labels())]),
        "annotations": merged([field("/metadata/annotations"), json!({APPLIED: digest(&manifest.object)})]),
        "ownerReferences": [owner(inputs)],
    });
    merge_at(&mut manifest.object, "", json!({"metadata": metadata}));
    manifest
}

fn owner(inputs: &Inputs<'_>) -> OwnerReference {
    OwnerReference { controller: Some(true), ..inputs.tenant.owner_reference() }
}

/// Deletes what is not wanted, unless a pod or a template refers to it.
pub fn prune(inputs: &Inputs<'_>, Writes { mut plan, wanted, rendered }: Writes) -> Plan {
    let seen = inputs.seen;
    let delete = |kind, metadata| {
        let target = Target::new(kind, metadata);
        (!wanted.contains(&(kind, target.name.clone()))).then(|| Step::from(Action::Delete(target)))
    };
    // A request is found by its key, so it is deleted before the Secret that holds the key.
    let request = seen.request.as_ref().filter(|it| !matches!(it.state, RequestState::Forbidden));
    plan.steps.splice(..0, request.and_then(|it| delete(Kind::SIGNING_REQUEST, &it.metadata)));
    let preflights = seen.preflights.iter().filter(|pod| !pods::is_stopping(pod));
    plan.steps.extend(preflights.filter_map(|pod| delete(Kind::POD, &pod.metadata)));
    for child in seen.children.ours.iter().filter(|child| !child.is_deleted() && !child.inherited) {
        if let Some(step) = delete(child.kind, &child.metadata).filter(|_| !is_in_use(seen, child)) {
            plan.steps.push(step);
        } else if !rendered.contains(&(child.kind, child.name().into())) {
            // A child that is only retained may have lost its owner, to an orphaning delete or a restore.
            plan.steps.extend(storage::set_owner(&inputs.tenant, child.kind, &child.metadata, Some(owner(inputs))));
        }
    }
    report_forbidden(inputs, &rendered, &mut plan);
    plan
}

fn is_in_use(seen: &Observed, child: &Child) -> bool {
    let name = child.name();
    match child.kind {
        Kind::SECRET => {
            let is_named_by = |key| {
                seen.pods.iter().any(|pod| pods::annotation(pod, key) == name)
                    || seen.children.pool_sets().any(|set| set.pod_annotation(key) == Some(name))
            };
            [names::ENVIRONMENT, names::CERTIFICATES, pods::TRUST].into_iter().any(is_named_by)
                || seen.pods.iter().chain(&seen.kes_pods).flat_map(pods::projected_secrets).any(|it| it == name)
        }
        Kind::SERVICE_ACCOUNT => {
            let runs_as_it = |pod: &Pod| pod.spec.iter().any(|it| it.service_account_name.as_deref() == Some(name));
            seen.pods.iter().any(runs_as_it)
        }
        // Only `children::statefulsets` knows which servers may go.
        _ => child.is_pool_set(),
    }
}

/// Names the kinds that this Tenant needs, and that the operator may not list.
fn report_forbidden(inputs: &Inputs<'_>, rendered: &BTreeSet<(Kind, String)>, plan: &mut Plan) {
    let is_needed = |kind: &&Kind| rendered.iter().any(|(rendered, _)| rendered == *kind);
    let (dispensable, others): (Vec<Kind>, Vec<Kind>) =
        inputs.seen.children.forbidden_kinds.iter().filter(is_needed).partition(|kind| is_dispensable(**kind));
    let plural = |kind: Kind| format!("{kind:?}s");
    let events = inputs.seen.events_forbidden.then(|| "Events".to_owned());
    for (reason, kinds) in [
        (Reason::ObjectRefused, Vec::from_iter(dispensable.into_iter().map(plural).chain(events))),
        (Reason::ApiRefused, Vec::from_iter(others.into_iter().map(plural))),
    ] {
        if !kinds.is_empty() {
            plan.revisit_at = plan.revisit_at.into_iter().chain([inputs.after(CHECK_RIGHTS_EVERY)]).min();
            plan.problems.push(reason.because(format!(
                "the operator may not list {} in this namespace, and goes on without them; grant it the rules of \
                 ClusterRole tenantry",
                kinds.join(" or ")
            )));
        }
    }
}
