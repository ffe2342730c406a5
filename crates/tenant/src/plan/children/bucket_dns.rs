//! A Service for each bucket. MinIO is asked for its buckets, so no pod needs a sidecar or any right in Kubernetes.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{Service, ServiceSpec};
use tenantry_api::names;

use crate::{
    kinds::Kind,
    layout,
    plan::{
        stage::{Inputs, Output},
        workload::InForce,
    },
    problem::{Reason, some_of},
    render::manifest::{labelled, map},
};

/// The [`names::ROLE`] of a bucket's Service.
const BUCKET: &str = "bucket";
/// Whoever may create buckets must not be able to fill the cluster with Services.
const MAX_SERVICES: usize = 2000;

pub fn plan(inputs: &Inputs<'_>, InForce { workload, .. }: &InForce, out: &mut Output) {
    let (spec, settings) = (inputs.spec, workload.as_ref().map(|workload| &workload.settings));
    let Some(settings) = settings.filter(|it| inputs.has_bucket_dns(it) && !it.keeps_sidecar()) else { return };
    let existing = inputs.seen.children.of_kind(Kind::SERVICE).filter(|it| it.is_external_name());
    let existing = existing.filter(|it| it.inherited || it.label(names::ROLE) == Some(BUCKET));
    let existing: BTreeSet<String> = existing.map(|service| service.name().into()).collect();
    // While the buckets cannot be listed, every name stays.
    let listed = inputs.seen.servers.cluster.as_ref().and_then(|cluster| cluster.buckets.as_ref());
    let declared = spec.buckets.iter().map(|bucket| &bucket.name);
    let mut buckets =
        Vec::from_iter(listed.unwrap_or(&existing).iter().chain(declared).cloned().collect::<BTreeSet<_>>());
    buckets.sort_by_key(|bucket| !existing.contains(bucket));

    let own =
        [layout::headless_service(inputs.names, settings), inputs.names.console_service(), inputs.names.kes_service()];
    let is_free = |name: &String| {
        names::is_service_name(name)
            && name != spec.service_name()
            && !own.contains(name)
            && !inputs.seen.others_services.contains(name)
    };
    let (mut named, mut nameless): (Vec<_>, Vec<_>) = buckets.into_iter().partition(is_free);
    nameless.extend(named.drain(MAX_SERVICES.min(named.len())..));
    let target = inputs.names.service_host(spec.service_name(), &settings.cluster_domain);
    for name in named {
        let spec = ServiceSpec {
            type_: Some("ExternalName".into()),
            external_name: Some(target.clone()),
            ..Default::default()
        };
        out.want(Service { metadata: labelled(name, map([(names::ROLE, BUCKET)])), spec: Some(spec), status: None });
    }
    if !nameless.is_empty() {
        out.report(Reason::BucketWithoutService.because(format!(
            "no Service can be made for {}: the name is taken, holds a dot or starts with a digit, or there are \
                 {MAX_SERVICES} already; address such a bucket by path",
            some_of(&nameless)
        )));
    }
}
