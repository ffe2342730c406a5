//! What one pool's pods are rendered from.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{EnvVar, LocalObjectReference};
use tenantry_api::{
    NameRef, Pool, StringMap, Tenant,
    names::{self, Names},
    non_empty,
};

use super::manifest::{map, union};
use crate::{
    environment,
    record::{Mounted, Settings},
};

pub struct Server<'a> {
    pub tenant: &'a Tenant,
    pub pool: &'a Pool,
    pub settings: &'a Settings,
    pub mounted: &'a Mounted,
    /// The environment copy's content, which overrides `spec.env`.
    pub copied: &'a StringMap,
    /// Whether the pool has yet to join, so that its pods only run `--version` and exit.
    pub joining: bool,
    /// Whether a pod that starts now finds its peers serving.
    pub among_peers: bool,
    /// The last request for a restart.
    pub restart: Option<&'a str>,
}

impl Server<'_> {
    pub fn is_ordered(&self) -> bool {
        !self.joining && non_empty(&self.tenant.spec.pod_management_policy) == Some("OrderedReady")
    }

    pub fn pool_labels(&self) -> StringMap {
        pool_labels(Names::of(self.tenant), self.pool)
    }

    pub fn selector(&self) -> StringMap {
        let console = map([(names::CONSOLE, &Names::of(self.tenant).console_service())]);
        union([self.pool.selector_labels.clone(), self.pool_labels(), console])
    }

    pub fn user_labels(&self) -> StringMap {
        union([self.tenant.spec.pools_metadata.clone().unwrap_or_default().labels, self.pool.labels.clone()])
    }

    pub fn user_annotations(&self) -> StringMap {
        union([self.tenant.spec.pools_metadata.clone().unwrap_or_default().annotations, self.pool.annotations.clone()])
    }

    /// Whether the pods get Prometheus's annotations, which is only once the servers answer without a token.
    pub fn is_scraped(&self) -> bool {
        self.tenant.spec.public_metrics()
            && self.copied.get("MINIO_PROMETHEUS_AUTH_TYPE").is_some_and(|it| it == "public")
    }

    /// The variables of `spec.env` that are not in the environment copy.
    pub fn env(&self) -> Vec<EnvVar> {
        let mut env = last_of_each(self.tenant.spec.env.iter().cloned());
        env.retain(|variable| !environment::is_copied(variable) && !self.copied.contains_key(&variable.name));
        env
    }

    pub fn logging_flags(&self) -> Vec<&'static str> {
        let logging = self.tenant.spec.logging.clone().unwrap_or_default();
        let flags = [("--json", logging.json), ("--anonymous", logging.anonymous), ("--quiet", logging.quiet)];
        flags.into_iter().filter(|(_, on)| *on == Some(true)).map(|(flag, _)| flag).collect()
    }

    pub fn scheduler(&self) -> Option<&str> {
        non_empty(&self.pool.scheduler_name).or(self.tenant.scheduler.as_ref().map(|scheduler| scheduler.name.as_str()))
    }
}

/// The labels that select a pool's pods.
pub fn pool_labels(names: Names<'_>, pool: &Pool) -> StringMap {
    map([(names::TENANT, names.tenant), (names::POOL, &pool.name)])
}

/// The last of several variables with one name counts, and server-side apply refuses the others.
pub fn last_of_each(variables: impl Iterator<Item = EnvVar>) -> Vec<EnvVar> {
    let mut kept: Vec<EnvVar> = Vec::new();
    for variable in variables {
        kept.retain(|earlier| earlier.name != variable.name);
        kept.push(variable);
    }
    kept
}

pub fn pull_secrets(tenant: &Tenant) -> Vec<LocalObjectReference> {
    let references = tenant.spec.image_pull_secret.iter().chain(&tenant.spec.image_pull_secrets);
    let names: BTreeSet<_> = references.filter_map(NameRef::get).collect();
    names.into_iter().map(|name| LocalObjectReference { name: name.into() }).collect()
}
