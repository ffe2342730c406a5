//! Turns the objects that are wanted into the writes that are needed.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde_json::{Value, json};
use tenantry_api::{names, non_empty};

use super::{Action, Planner, Step, action::Target, drift, ownership};
use crate::{
    kinds::Kind,
    observe::Child,
    pods,
    problem::Reason,
    render::{merged, statefulset::SHAPE},
};

/// Annotation: a digest of the object as it was applied, which shows when a field is no longer wanted.
const APPLIED: &str = "tenantry.dev/applied";
/// No watch says when a right is granted.
const LOOK_FOR_RIGHTS: Duration = Duration::from_secs(20);

impl<'a> Planner<'a> {
    pub(super) fn want(&mut self, kind: Kind, object: Value) {
        let step = self.write(kind, object);
        self.plan.steps.extend(step);
    }

    /// Keeps a child as it is.
    pub(super) fn retain(&mut self, kind: Kind, name: &str) {
        self.wanted.insert((kind, name.into()));
    }

    /// The write that makes a child what is wanted, if it needs one.
    pub(super) fn write(&mut self, kind: Kind, object: Value) -> Option<Step> {
        let (name, mut object) = self.complete(kind, object);
        self.retain(kind, &name);
        self.rendered.insert((kind, name.clone()));
        if self.seen.children.forbidden_kinds.contains(&kind) {
            return None;
        }
        let Some(live) = self.seen.children.get(kind, &name) else {
            return Some(Action::Create { kind, name, object }.into());
        };
        if live.metadata.deletion_timestamp.is_some() {
            return None;
        }
        if kind == Kind::StatefulSet {
            self.keep_inherited_shape(live, &mut object);
        }
        if live.inherited {
            return Some(Action::Adopt { target: Target::exact(kind, &live.metadata), object }.into());
        }
        if live.annotation(SHAPE) != annotation(&object, SHAPE) {
            let message = format!("Replacing StatefulSet {name}, to change an immutable field; its pods keep running");
            return Some(
                Action::Vacate { target: Target::new(kind, &live.metadata), object }
                    .announced("StatefulSetReplaced", message),
            );
        }
        let is_applied = live.annotation(APPLIED) == annotation(&object, APPLIED);
        // What an earlier apply of ours added, this one removes by itself.
        let repairs =
            if is_applied || kind == Kind::Service { drift::repairs(kind, &live.body, &object) } else { Vec::new() };
        let types =
            json!({"apiVersion": object.get("apiVersion"), "kind": object.get("kind"), "metadata": live.metadata});
        let is_as_wanted = repairs.is_empty() && drift::contains(&merged([live.body.clone(), types]), &object);
        if is_as_wanted || (is_applied && self.seen.unchanged_by_apply.contains(&live.digest())) {
            return None;
        }
        Some(
            Action::Update {
                target: Target::exact(kind, &live.metadata),
                object,
                repairs,
                generation: live.metadata.generation,
                is_repair: is_applied,
            }
            .into(),
        )
    }

    /// The live StatefulSet, if it was last written from `object` and Kubernetes has acted on that.
    pub(super) fn current_set(&self, object: &Value) -> Option<&'a Child> {
        let (name, object) = self.complete(Kind::StatefulSet, object.clone());
        self.seen.children.get(Kind::StatefulSet, &name).filter(|live| {
            live.annotation(APPLIED) == annotation(&object, APPLIED)
                && live.metadata.deletion_timestamp.is_none()
                && live.metadata.generation == Some(live.number("/status/observedGeneration"))
        })
    }

    /// Adds the type, our labels, the owner and the digest.
    fn complete(&self, kind: Kind, object: Value) -> (String, Value) {
        let field = |pointer: &str| object.pointer(pointer).cloned().unwrap_or_default();
        let name = field("/metadata/name").as_str().unwrap_or_default().to_owned();
        let metadata = json!({
            "name": name,
            "labels": merged([field("/metadata/labels"), json!(self.names.labels())]),
            "annotations": merged([field("/metadata/annotations"), json!({APPLIED: tenantry_runtime::digest(&object)})]),
            "ownerReferences": [self.owner()],
        });
        let resource = kind.resource();
        (
            name,
            merged([object, json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata})]),
        )
    }

    /// It is created before the StatefulSets, whose pods are refused without it.
    pub(super) fn want_service_account(&mut self) {
        let name = self.names.service_account();
        if non_empty(&self.tenant.spec.service_account_name).is_none_or(|chosen| chosen == name) {
            let token = self.record.keeps_sidecar();
            self.want(Kind::ServiceAccount, json!({"metadata": {"name": name}, "automountServiceAccountToken": token}));
        }
    }

    /// Deletes the children that are not wanted, and that no pod or template refers to.
    pub(super) fn prune(&mut self) {
        let (pods, children) = (&self.seen.pods, &self.seen.children);
        let is_in_use = |child: &Child| match child.kind {
            Kind::Secret => {
                let is_named = [names::ENVIRONMENT, names::CERTIFICATES, pods::TRUST].iter().any(|key| {
                    pods.iter().any(|pod| pods::annotation(pod, key) == child.name())
                        || children.pool_sets().any(|set| set.pod_annotation(key) == Some(child.name()))
                });
                is_named
                    || pods
                        .iter()
                        .chain(&self.seen.kes_pods)
                        .flat_map(pods::projected_secrets)
                        .any(|it| it == child.name())
            }
            Kind::ServiceAccount => pods
                .iter()
                .filter_map(|pod| pod.spec.as_ref()?.service_account_name.as_deref())
                .any(|it| it == child.name()),
            // Only `want_workload` knows which servers may go.
            Kind::StatefulSet => children.pool_sets().any(|set| set.name() == child.name()),
            _ => false,
        };
        for child in
            children.ours.iter().filter(|child| child.metadata.deletion_timestamp.is_none() && !child.inherited)
        {
            let name = (child.kind, child.name().to_owned());
            if !self.wanted.contains(&name) && !is_in_use(child) {
                self.step(Action::Delete(Target::new(child.kind, &child.metadata)));
            } else if !self.rendered.contains(&name) {
                // One that is only kept may have been orphaned or restored too.
                self.plan.steps.extend(ownership::own(&self.tenant, child.kind, &child.metadata, Some(self.owner())));
            }
        }
    }

    /// Names the kinds that this Tenant needs, and the operator may not list.
    pub(super) fn report_forbidden(&mut self) {
        let is_needed = |kind: &&Kind| self.rendered.iter().any(|(rendered, _)| rendered == *kind);
        let (dispensable, others): (Vec<Kind>, Vec<Kind>) =
            self.seen.children.forbidden_kinds.iter().filter(is_needed).partition(|kind| kind.is_dispensable());
        let plural = |kind: Kind| format!("{kind:?}s");
        let events = self.seen.events_forbidden.then(|| "Events".to_owned());
        for (reason, kinds) in [
            (Reason::ObjectRefused, Vec::from_iter(dispensable.into_iter().map(plural).chain(events))),
            (Reason::ApiRefused, Vec::from_iter(others.into_iter().map(plural))),
        ] {
            if !kinds.is_empty() {
                self.revisit_at(self.seen.now.checked_add(LOOK_FOR_RIGHTS).unwrap_or(self.seen.now));
                self.report(reason.because(format!(
                    "the operator may not list {} in this namespace, and goes on without them; grant it the rules of \
                     ClusterRole tenantry",
                    kinds.join(" or ")
                )));
            }
        }
    }

    fn owner(&self) -> OwnerReference {
        OwnerReference { controller: Some(true), ..self.tenant.owner_reference() }
    }
}

pub(super) fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object.pointer("/metadata/annotations")?.get(key)?.as_str()
}
