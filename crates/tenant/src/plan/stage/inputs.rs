//! What every stage may read, and none may change.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use tenantry_api::{
    Pool, StringMap, Tenant, TenantSpec,
    names::{Names, POOL},
    non_empty,
    validate::{Valid, validate},
};

use super::output::Output;
use crate::{
    kinds::Kind,
    layout,
    observed::{Child, Observed},
    options::Options,
    problem::Problem,
    record::Settings,
};

pub struct Inputs<'a> {
    pub tenant: Valid<'a>,
    pub spec: &'a TenantSpec,
    pub names: Names<'a>,
    pub options: &'a Options,
    pub seen: &'a Observed,
    /// [`Observed::claims`], by name.
    claims: BTreeMap<&'a str, &'a PersistentVolumeClaim>,
}

impl<'a> Inputs<'a> {
    /// Fails if the spec is invalid, or if not all of its sources were read.
    pub fn new(tenant: &'a Tenant, options: &'a Options, seen: &'a Observed) -> Result<Self, Problem> {
        let (spec, names, tenant) = (&tenant.spec, Names::of(tenant), validate(tenant)?);
        seen.sources.need_all()?;
        let claims = seen.claims.iter().filter_map(|claim| Some((claim.metadata.name.as_deref()?, claim))).collect();
        Ok(Self { tenant, spec, names, options, seen, claims })
    }

    pub fn claim(&self, name: &str) -> Option<&'a PersistentVolumeClaim> {
        self.claims.get(name).copied()
    }

    /// The claims of the pool's drives, as far as they exist.
    pub fn claims_of(&self, pool: &Pool) -> Vec<&'a PersistentVolumeClaim> {
        layout::claims(self.names, pool).iter().filter_map(|name| self.claim(name)).collect()
    }

    /// The pool's entry in the spec.
    pub fn listed_pool(&self, name: &str) -> Option<&'a Pool> {
        self.spec.pools.iter().find(|pool| pool.name == name)
    }

    /// The pool's live StatefulSet.
    pub fn set_of(&self, pool: &str) -> Option<&'a Child> {
        let labelled = self.seen.children.pool_sets().find(|set| set.label(POOL) == Some(pool));
        labelled.or_else(|| self.seen.children.get(Kind::STATEFUL_SET, &self.names.pool(pool)))
    }

    /// The content of a Secret that is one of the Tenant's children. It is empty if there is no such child.
    pub fn own_secret(&self, name: &str) -> StringMap {
        self.seen.children.secret(name).unwrap_or_default()
    }

    /// Settings that hold only the domains that the spec asks for.
    pub fn wanted_domains(&self) -> Settings {
        Settings {
            cluster_domain: non_empty(&self.spec.cluster_domain).unwrap_or(&self.options.cluster_domain).into(),
            peer_domain: non_empty(&self.spec.peer_domain).map(Into::into),
            headless_service: Some(self.tenant.headless_service()).filter(|it| *it != self.names.headless_service()),
            ..Settings::default()
        }
    }

    /// Whether servers with these settings, or with the spec's, take a Service's name for a bucket's.
    pub fn has_bucket_dns(&self, settings: &Settings) -> bool {
        let in_force = self.own_secret(&settings.environment).remove("MINIO_DOMAIN");
        let domain = self.names.service_domain(&settings.cluster_domain);
        self.spec.bucket_dns() || in_force.is_some_and(|domains| domains.split(',').any(|it| it == domain))
    }

    pub fn after(&self, time: Duration) -> Timestamp {
        self.seen.now.checked_add(time).unwrap_or(self.seen.now)
    }

    /// If the servers are healthy and `time` has yet to pass, this asks for another pass once it has.
    pub fn has_been_healthy_for(&self, time: Duration, out: &mut Output) -> bool {
        let Some(left) = self.seen.healthy_for.map(|so_far| time.saturating_sub(so_far)) else { return false };
        out.revisit_at(self.after(left));
        left.is_zero()
    }
}
