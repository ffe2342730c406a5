//! What stays as MinIO's operator made it, in objects that are rendered from the spec.

use serde_json::{Value, json};
use tenantry_api::non_empty;

use super::{Planner, children::annotation, drift, workload::Member};
use crate::{
    kinds::Kind,
    observe::Child,
    pods::{self, INHERITED},
    render::{merged, statefulset::SHAPE},
};

const IMMUTABLE: [&str; 4] = ["serviceName", "selector", "podManagementPolicy", "volumeClaimTemplates"];

impl Planner<'_> {
    /// An inherited StatefulSet keeps its immutable fields for as long as they mean what the spec says. One that does
    /// not fit is replaced like any other, but only after it is adopted, and not while its template has to stay.
    pub(super) fn keep_inherited_shape(&self, live: &Child, object: &mut Value) {
        let must_stay = live.inherited || self.record.keeps_sidecar();
        let fits =
            if live.inherited { fits(live, object) } else { live.annotation(SHAPE) == annotation(object, SHAPE) };
        if !(live.inherited || live.annotation(INHERITED).is_some()) || !(fits || must_stay) {
            return;
        }
        let shape =
            (!fits).then(|| json!({SHAPE: live.annotation(SHAPE).filter(|_| !live.inherited).unwrap_or("inherited")}));
        let kept = IMMUTABLE.iter().filter_map(|&field| Some(json!({field: live.body.get("spec")?.get(field)?})));
        let selector = live.body.pointer("/spec/selector/matchLabels").cloned().unwrap_or_default();
        add(object, "/metadata/annotations", merged([json!({INHERITED: "true"}), json!(shape)]));
        add(object, "/spec/template/metadata/labels", selector);
        add(object, "/spec", merged(kept));
    }

    /// The member with the template that its StatefulSet has, marked as the operator's pods are.
    pub(super) fn with_sidecar(&self, mut member: Member) -> Member {
        let live = self.seen.children.get(Kind::StatefulSet, &self.names.pool(&member.pool.name));
        let Some((live, mut template)) = live.and_then(|it| Some((it, it.body.pointer("/spec/template")?.clone())))
        else {
            return Member { is_held_back: true, ..member };
        };
        match live.pod_annotation(pods::REVISION) {
            Some(revision) => {
                member.is_held_back = revision != member.revision || live.pod_annotation(INHERITED).is_none();
                member.revision = revision.into();
            }
            None => {
                let old =
                    |field: &str| template.get("metadata").and_then(|it| it.get(field)).cloned().unwrap_or_default();
                let metadata = json!({
                    "labels": merged([old("labels"), json!(self.names.labels())]),
                    "annotations": merged([old("annotations"), member.marks.clone(), json!({INHERITED: "true"})]),
                });
                add(&mut template, "", json!({"metadata": metadata}));
            }
        }
        add(&mut member.set, "/spec", json!({"template": template}));
        member
    }

    /// MinIO's operator leaves a Service's type alone, so one may have been exposed by hand. It keeps its address until
    /// the spec says what it should be.
    pub(super) fn with_inherited_exposure(&self, mut service: Value) -> Value {
        let name = service.pointer("/metadata/name").and_then(Value::as_str).unwrap_or_default();
        let options = self.tenant.spec.services.clone().unwrap_or_default();
        let chosen = if name == self.tenant.spec.service_name() { options.s3 } else { options.console.options };
        let is_left_open =
            non_empty(&chosen.r#type).is_none() && service.pointer("/spec/type") == Some(&json!("ClusterIP"));
        let found = self.seen.children.get(Kind::Service, name).and_then(|live| match live.inherited {
            true => live.body.pointer("/spec/type")?.as_str().filter(|kind| *kind != "ClusterIP"),
            false => live.annotation(INHERITED),
        });
        if let Some(kind) = found.filter(|_| is_left_open) {
            add(&mut service, "/metadata/annotations", json!({INHERITED: kind}));
            add(&mut service, "/spec", json!({"type": kind}));
        }
        service
    }
}

/// Labels of ours on a claim are no reason to replace a StatefulSet.
fn fits(live: &Child, object: &Value) -> bool {
    let mut wanted =
        merged(IMMUTABLE.iter().map(|&field| json!({field: object.get("spec").and_then(|it| it.get(field))})));
    for claim in wanted.get_mut("volumeClaimTemplates").and_then(Value::as_array_mut).into_iter().flatten() {
        *claim = json!({"metadata": {"name": claim.pointer("/metadata/name")}, "spec": claim.get("spec")});
    }
    drift::contains(&live.body, &json!({"spec": wanted}))
}

fn add(object: &mut Value, pointer: &str, fields: Value) {
    if let Some(target) = object.pointer_mut(pointer) {
        *target = merged([target.take(), fields]);
    }
}
