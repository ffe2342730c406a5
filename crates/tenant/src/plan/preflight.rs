//! Proof that new pods can run, obtained before any server stops.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Pod;
use serde_json::json;
use tenantry_api::{Pool, names};
use tenantry_runtime::digest;

use super::{Action, Planner, action::Target, workload::Workload};
use crate::{
    kinds::Kind,
    pods,
    problem::{Problem, Reason},
    render::{self, layout},
};

/// How long other changes wait for a new pool, so as to share its restart.
const PATIENCE_SECONDS: i64 = 120;

impl Planner<'_> {
    /// The new pools whose pods have all run or whose volumes are back, and whether another is likely to follow soon.
    pub(super) fn check_joining(&mut self, running: &Workload) -> (Vec<Pool>, bool) {
        let (mut ready, mut awaited) = (Vec::new(), false);
        for member in running.members.iter().filter(|member| member.joining) {
            let is_current =
                |pod: &&Pod| !pods::is_stopping(pod) && pods::annotation(pod, pods::REVISION) == member.revision;
            let has_run = |name: &String| self.pod(name).filter(is_current).is_some_and(pods::has_run);
            let set = self.current_set(&member.set);
            let is_proven = set.is_some() && layout::pods(self.names, &member.pool).all(|name| has_run(&name));
            if is_proven || self.returns(&member.pool) {
                ready.push(member.pool.clone());
                continue;
            }
            let name = &member.pool.name;
            let problem = match self.trouble_in(&member.pool) {
                Some(cause) => cause.reason.because(format!("pool {name} cannot join yet: {}", cause.message)),
                None => Reason::PoolJoining
                    .because(format!("pool {name} joins once all its pods have shown that they can run")),
            };
            awaited |= !problem.stalls() && set.is_none_or(|set| self.age(&set.metadata) < PATIENCE_SECONDS);
            self.report(problem);
        }
        (ready, awaited)
    }

    /// Runs `image` once on each node that would have to, unless the servers show already that it runs there.
    pub(super) fn try_image(&mut self, running: &Workload, image: &str, is_returning: bool) -> Result<(), Problem> {
        if image == running.settings.image && self.tenant.spec.image_pull_policy.as_deref() != Some("Always") {
            return Ok(());
        }
        let is_alive =
            |pod: &&Pod| is_returning || pods::is_ready(pod) || (pods::is_joining(pod) && pods::has_run(pod));
        let alive = self.seen.pods.iter().filter(is_alive);
        let nodes: BTreeMap<_, _> =
            alive.filter_map(|pod| Some((pods::node(pod)?, running.member(pods::pool(pod))?))).collect();
        let waiting =
            || Reason::Preflight.because(format!("trying image {image} on the tenant's nodes before any server stops"));
        let mut problems = Vec::from_iter(nodes.is_empty().then(waiting));
        for (node, member) in nodes {
            let spec = render::pod::preflight(&self.tenant, &member.pool, &running.settings, image, node);
            let name = self.names.child(&format!("preflight-{}", digest(&(&spec, running.settings.epoch))));
            self.retain(Kind::Pod, &name);
            match self.seen.preflights.iter().find(|pod| pods::name(pod) == name) {
                Some(pod) if pods::has_run(pod) => {}
                Some(pod) => {
                    problems.push(self.trouble_with(pod).filter(Problem::stalls).map_or_else(waiting, |cause| {
                        Reason::PreflightFailed.because(format!(
                            "image {image} does not run on node {node}, so the servers keep their settings: {}",
                            cause.message
                        ))
                    }))
                }
                None => {
                    let labels = json!({names::PREFLIGHT: self.names.tenant, names::MANAGED_BY: names::OPERATOR});
                    // An injected proxy would outlive the trial, and has nothing to do in it.
                    let annotations = json!({"sidecar.istio.io/inject": "false", "linkerd.io/inject": "disabled"});
                    let owners = [self.tenant.owner_reference()];
                    let metadata =
                        json!({"name": name, "labels": labels, "annotations": annotations, "ownerReferences": owners});
                    let object = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec});
                    self.step(Action::Create { kind: Kind::Pod, name, object });
                    problems.push(waiting());
                }
            }
        }
        problems.into_iter().min_by_key(|problem| problem.reason.weight()).map_or(Ok(()), Err)
    }

    pub(super) fn remove_finished_preflights(&mut self) {
        for pod in self.seen.preflights.iter().filter(|pod| !pods::is_stopping(pod)) {
            if !self.wanted.contains(&(Kind::Pod, pods::name(pod).into())) {
                self.step(Action::Delete(Target::new(Kind::Pod, &pod.metadata)));
            }
        }
    }
}
