//! Checks that new pods can run, before any server stops.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Pod;
use kube::api::ObjectMeta;
use serde_json::json;
use tenantry_api::{Pool, names};
use tenantry_runtime::digest;

use crate::{
    json::merge_at,
    kinds::Kind,
    layout,
    plan::{
        diagnosis,
        stage::{Action, Inputs, Output},
        storage,
        workload::Workload,
    },
    pods,
    problem::{Problem, Reason},
    render::{
        self,
        manifest::{Manifest, map},
    },
};

/// How long other changes wait for a new pool, so that they share its restart.
const WAIT_FOR_POOL_SECONDS: i64 = 120;

/// The new pools whose pods have all run or whose volumes are back, and whether another is likely to follow soon.
pub fn check_joining(inputs: &Inputs<'_>, running: &Workload, out: &mut Output) -> (Vec<Pool>, bool) {
    let (mut ready, mut is_close) = (Vec::new(), false);
    for new in running.pools.iter().filter(|new| new.joining) {
        let is_current = |pod: &&Pod| !pods::is_stopping(pod) && pods::has_revision(pod, &new.revision);
        let has_run = |name: &String| inputs.seen.pod(name).filter(is_current).is_some_and(pods::has_run);
        let set = inputs.seen.children.current(&new.set);
        let is_proven = set.is_some() && layout::pods(inputs.names, &new.pool).all(|name| has_run(&name));
        if is_proven || storage::returns(inputs, &new.pool) {
            ready.push(new.pool.clone());
            continue;
        }
        let name = &new.pool.name;
        let problem = match diagnosis::of_pool(inputs, &new.pool) {
            Some(cause) => cause.reason.because(format!("pool {name} cannot join yet: {}", cause.message)),
            None => {
                Reason::PoolJoining.because(format!("pool {name} joins once all its pods have shown that they can run"))
            }
        };
        is_close |= !problem.stalls() && set.is_none_or(|set| inputs.seen.age(&set.metadata) < WAIT_FOR_POOL_SECONDS);
        out.report(problem);
    }
    (ready, is_close)
}

/// Runs `image` once on each node that would have to, unless the servers show already that it runs there.
pub fn try_image(
    inputs: &Inputs<'_>,
    running: &Workload,
    image: &str,
    is_returning: bool,
    out: &mut Output,
) -> Result<(), Problem> {
    if image == running.settings.image && inputs.spec.image_pull_policy.as_deref() != Some("Always") {
        return Ok(());
    }
    let is_alive = |pod: &&Pod| is_returning || pods::is_ready(pod) || (pods::is_joining(pod) && pods::has_run(pod));
    let alive = inputs.seen.pods.iter().filter(is_alive);
    let nodes: BTreeMap<_, _> =
        alive.filter_map(|pod| Some((pods::node(pod)?, running.pool(pods::pool(pod))?))).collect();
    let waiting =
        || Reason::Preflight.because(format!("trying image {image} on the tenant's nodes before any server stops"));
    let mut problems = Vec::from_iter(nodes.is_empty().then(waiting));
    for (node, set) in nodes {
        let mut pod = preflight_pod(inputs, running, &set.pool, image, node);
        let name =
            inputs.names.child(&format!("preflight-{}", digest(&(pod.object.get("spec"), running.settings.epoch))));
        out.retain(Kind::POD, &name);
        match inputs.seen.preflights.iter().find(|pod| pods::name(pod) == name) {
            Some(pod) if pods::has_run(pod) => {}
            Some(pod) => {
                problems.push(diagnosis::of_pod(inputs, pod).filter(Problem::stalls).map_or_else(waiting, |cause| {
                    Reason::PreflightFailed.because(format!(
                        "image {image} does not run on node {node}, so the servers keep their settings: {}",
                        cause.message
                    ))
                }))
            }
            None => {
                merge_at(&mut pod.object, "/metadata", json!({"name": name}));
                out.step(Action::Create { kind: Kind::POD, name, object: pod.with_type() });
                problems.push(waiting());
            }
        }
    }
    problems.into_iter().min_by_key(|problem| problem.reason.urgency()).map_or(Ok(()), Err)
}

/// It has no name yet, since that is a digest of its spec.
fn preflight_pod(inputs: &Inputs<'_>, running: &Workload, pool: &Pool, image: &str, node: &str) -> Manifest {
    let metadata = ObjectMeta {
        labels: Some(map([(names::PREFLIGHT, inputs.names.tenant), (names::MANAGED_BY, names::OPERATOR)])),
        // An injected proxy would keep the pod running after MinIO has exited.
        annotations: Some(map([("sidecar.istio.io/inject", "false"), ("linkerd.io/inject", "disabled")])),
        owner_references: Some(vec![inputs.tenant.owner_reference()]),
        ..ObjectMeta::default()
    };
    let spec = render::pod::preflight(&inputs.tenant, pool, &running.settings, image, node);
    Pod { metadata, spec: Some(spec), status: None }.into()
}
