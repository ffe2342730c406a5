//! A Service for each bucket. MinIO is asked for its buckets, so no pod needs a sidecar or any right in Kubernetes.

use std::collections::BTreeSet;

use tenantry_api::names;

use super::{Planner, workload::Workload};
use crate::{
    kinds::Kind,
    observe::Child,
    problem::{Reason, some_of},
    record::Settings,
    render::services::{self, BUCKET},
};

/// Whoever may create buckets must not be able to fill the cluster with Services.
const MAX_SERVICES: usize = 2000;

impl Planner<'_> {
    /// Whether servers with these settings, or with the spec's, take names in the namespace for buckets.
    pub(super) fn has_bucket_names(&self, settings: &Settings) -> bool {
        let in_force = self.seen.children.secret(&settings.environment).and_then(|mut it| it.remove("MINIO_DOMAIN"));
        let domain = self.names.service_domain(&settings.cluster_domain);
        self.tenant.spec.bucket_dns() || in_force.is_some_and(|domains| domains.split(',').any(|it| it == domain))
    }

    pub(super) fn name_buckets(&mut self, workload: &Workload) {
        let (spec, settings) = (&self.tenant.spec, &workload.settings);
        if !self.has_bucket_names(settings) || settings.keeps_sidecar() {
            return;
        }
        let is_alias = |service: &&Child| service.body.pointer("/spec/type").is_some_and(|it| it == "ExternalName");
        let existing = self.seen.children.of_kind(Kind::Service).filter(is_alias);
        let existing = existing.filter(|it| it.inherited || it.label(names::ROLE) == Some(BUCKET));
        let existing: BTreeSet<String> = existing.map(|service| service.name().into()).collect();
        // While the buckets cannot be listed, every name stays.
        let listed = self.seen.servers.cluster.as_ref().and_then(|cluster| cluster.buckets.as_ref());
        let declared = spec.buckets.iter().map(|bucket| &bucket.name);
        let mut buckets =
            Vec::from_iter(listed.unwrap_or(&existing).iter().chain(declared).cloned().collect::<BTreeSet<_>>());
        buckets.sort_by_key(|bucket| !existing.contains(bucket));

        let own = [self.names.headless_service(), self.names.console_service(), self.names.kes_service()];
        let is_free = |name: &String| {
            names::is_service_name(name)
                && name != spec.service_name()
                && !own.contains(name)
                && !self.seen.others_services.contains(name)
        };
        let (mut named, mut nameless): (Vec<_>, Vec<_>) = buckets.into_iter().partition(is_free);
        nameless.extend(named.drain(MAX_SERVICES.min(named.len())..));
        let target = self.names.service_host(spec.service_name(), &settings.cluster_domain);
        for name in named {
            self.want(Kind::Service, services::bucket(&name, &target));
        }
        if !nameless.is_empty() {
            self.report(Reason::BucketWithoutService.because(format!(
                "no Service can be made for {}: the name is taken, holds a dot or starts with a digit, or there are \
                 {MAX_SERVICES} already; address such a bucket by path",
                some_of(&nameless)
            )));
        }
    }
}
