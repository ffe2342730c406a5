//! Which pools serve, which are joining, and which are gone. The record decides, since the spec can lose a pool that
//! holds objects, and MinIO would boot without them and say nothing.

use std::collections::BTreeSet;

use kube::ResourceExt;
use tenantry_api::{DecommissionStatus, Pool, PoolStatus, names};

use super::{Planner, ownership::pool_of, volumes::is_bound};
use crate::{
    kinds::Kind,
    observe::Observed,
    pods,
    problem::{Problem, Reason},
    record::{Record, Settings},
    render::{layout, statefulset::SETTINGS},
};

/// The record to plan from: the StatefulSets' word counts over one that is lost or older.
pub(super) fn recall(seen: &Observed, salt: &str) -> Record {
    let mut record = seen.record.clone().unwrap_or_default();
    let newest = (seen.children.pool_sets())
        .filter_map(|set| serde_json::from_str::<Settings>(set.annotation(SETTINGS)?).ok())
        .max_by_key(|it| it.epoch);
    if newest.as_ref().map(|it| it.epoch) > record.settings.as_ref().map(|it| it.epoch) {
        (record.settings, record.formatted) = (newest, true);
        (record.left_out, record.kms, record.root) = (None, None, None);
    }
    if record.salt.is_empty() {
        record.salt = salt.into();
    }
    record
}

impl Planner<'_> {
    /// Brings [`Record::pools`] up to date, and returns the pools that wait to join.
    pub(super) fn review_pools(&mut self) -> Result<Vec<Pool>, Problem> {
        self.refuse_others_claims()?;
        let Some(serving) = self.record.settings.as_ref().map(|settings| settings.pools.clone()) else {
            self.refuse_unknown_claims()?;
            self.record.left_out = Some(BTreeSet::new());
            return Ok(self.take_pools_as_listed());
        };
        let mut claims = self.record.pools.values().flat_map(|pool| layout::claims(self.names, pool));
        self.record.formatted |= claims.all(|name| self.claim(&name).is_some_and(is_bound));
        self.record.drained.retain(|name| !serving.contains(name));
        self.review_left_out(&serving)?;
        if !self.record.formatted {
            return Ok(self.take_pools_as_listed());
        }

        self.record.pools.retain(|name, _| serving.contains(name));
        for name in &serving {
            self.accept_pool(name)?;
        }
        self.review_drained();
        // A pool that is missing beside one that is new may be one pool, renamed. Joining could not be undone.
        if self.plan.problems.iter().any(|problem| problem.reason == Reason::PoolMissing) {
            return Ok(Vec::new());
        }
        let is_new = |pool: &&Pool| !serving.contains(&pool.name) && !self.record.drained.contains(&pool.name);
        let joining: Vec<_> =
            self.tenant.spec.pools.iter().filter(is_new).filter(|it| !it.decommissions()).cloned().collect();
        if !joining.is_empty() && self.record.pools.values().any(|pool| pool.servers * pool.volumes_per_server == 1) {
            self.report(Reason::PoolChanged.because(
                "the data is on a single drive, which MinIO cannot combine with other pools; \
                 restore that pool, and copy the data to a new Tenant to grow",
            ));
            return Ok(Vec::new());
        }
        Ok(joining)
    }

    pub(super) fn listed_pool(&self, name: &str) -> Option<&Pool> {
        self.tenant.spec.pools.iter().find(|pool| pool.name == name)
    }

    /// The serving pools, in MinIO's order.
    pub(super) fn pools_of(&self, settings: &Settings) -> Vec<&Pool> {
        settings.pools.iter().filter_map(|name| self.record.pools.get(name)).collect()
    }

    /// While nothing can have been written, the pools are whatever the spec says.
    fn take_pools_as_listed(&mut self) -> Vec<Pool> {
        let may_hold_data = |pool: &Pool| self.has_claims(&pool.name) && self.record.settings.is_none();
        let pools = self.tenant.spec.pools.iter().filter(|pool| !pool.decommissions() || may_hold_data(pool));
        self.record.pools = pools.map(|pool| (pool.name.clone(), pool.clone())).collect();
        Vec::new()
    }

    fn accept_pool(&mut self, name: &str) -> Result<(), Problem> {
        let fixed = |pool: &Pool| {
            (
                pool.servers,
                pool.volumes_per_server,
                pool.volume_claim_template.name().to_owned(),
                pool.selector_labels.clone(),
            )
        };
        let accepted = match (self.listed_pool(name).cloned(), self.record.pools.get(name).cloned()) {
            (Some(listed), None) => listed,
            (Some(listed), Some(recorded)) if fixed(&listed) == fixed(&recorded) => {
                self.with_attainable_size(listed, &recorded)
            }
            (Some(_), Some(recorded)) => {
                let (servers, drives, claim, labels) = fixed(&recorded);
                self.report(Reason::PoolChanged.because(format!(
                    "pool {name} holds data as {servers} servers with {drives} drives each, claim template name {claim:?} \
                     and selectorLabels {labels:?}, and keeps serving so; remove the entry and add it back with those values"
                )));
                recorded
            }
            (None, Some(recorded)) => {
                if !recorded.decommissions() && !self.is_drained(name) {
                    self.report(Reason::PoolMissing.because(format!(
                        "pool {name} is not in spec.pools but has not been drained, so it keeps serving and no pool \
                         joins; add it back under that name, with decommission: true if it is to go"
                    )));
                }
                recorded
            }
            (None, None) => {
                return Err(Reason::PoolMissing.because(format!(
                    "pool {name} serves, and neither spec.pools nor the record describes it, so the Tenant is left untouched; \
                     add it back"
                )));
            }
        };
        self.record.pools.insert(name.into(), accepted);
        Ok(())
    }

    /// A drained pool's drives still carry its old identity, so its name is free again only once they are gone.
    fn review_drained(&mut self) {
        for name in self.record.drained.clone() {
            let lingers =
                self.has_claims(&name) || self.seen.children.get(Kind::StatefulSet, &self.names.pool(&name)).is_some();
            match self.listed_pool(&name).map(Pool::decommissions) {
                Some(true) => {
                    self.report(Reason::PoolRemovable.because(format!("pool {name} is drained; remove its entry")))
                }
                Some(false) if lingers => self.report(Reason::PoolDrained.because(format!(
                    "pool {name} was drained and stays out; remove its entry, or delete its claims to have it join anew"
                ))),
                None if lingers => {}
                _ => drop(self.record.drained.remove(&name)),
            }
        }
    }

    fn has_claims(&self, pool: &str) -> bool {
        self.seen.claims.iter().any(|claim| pool_of(self.names, claim) == Some(pool))
    }

    /// Tenant `a` with pool `b-c` derives the same names as Tenant `a-b` with pool `c`.
    pub(super) fn refuse_others_claims(&self) -> Result<(), Problem> {
        let needed: BTreeSet<_> =
            self.tenant.spec.pools.iter().flat_map(|pool| layout::claims(self.names, pool)).collect();
        for claim in self.seen.claims.iter().filter(|claim| needed.contains(&claim.name_any())) {
            if let Some(other) = claim.labels().get(names::TENANT).filter(|tenant| *tenant != self.names.tenant) {
                return Err(Reason::NameTaken.because(format!(
                    "claim {} belongs to Tenant {other}, so this Tenant is left untouched; give it or its pool another name",
                    claim.name_any()
                )));
            }
        }
        Ok(())
    }

    /// The pools that have claims with a volume.
    fn pools_with_volumes(&self) -> BTreeSet<String> {
        let bound =
            self.seen.claims.iter().filter(|claim| is_bound(claim) && claim.metadata.deletion_timestamp.is_none());
        bound.filter_map(|claim| pool_of(self.names, claim)).map(String::from).collect()
    }

    fn unknown_claims(&self, pool: &str) -> String {
        let (state, remedy) = match self.listed_pool(pool) {
            Some(_) => ("has not joined", "set its decommission to false until it has"),
            None => ("is not in spec.pools", "add the pool back"),
        };
        format!(
            "there are claims of pool {pool}, which {state}, and no record says that it was drained; \
             {remedy}, or delete the claims labelled {},{}={pool}",
            self.names.selector(),
            names::POOL
        )
    }

    fn refuse_unknown_claims(&self) -> Result<(), Problem> {
        let unknown = self.pools_with_volumes().into_iter().find(|pool| self.listed_pool(pool).is_none());
        unknown.map_or(Ok(()), |pool| Err(Reason::UnknownVolumes.because(self.unknown_claims(&pool))))
    }

    /// Brings [`Record::left_out`] up to date. Any other pool with volumes may have joined after the record was written.
    fn review_left_out(&mut self, serving: &[String]) -> Result<(), Problem> {
        let is_wanted = |pool: &str| self.listed_pool(pool).is_some_and(|listed| !listed.decommissions());
        let is_unknown =
            |pool: &String| !is_wanted(pool) && !serving.contains(pool) && !self.record.drained.contains(pool);
        let unknown: BTreeSet<_> = self.pools_with_volumes().into_iter().filter(is_unknown).collect();
        // Servers that run already tell which pools belong to the deployment.
        let found = || if self.starts_anew() { BTreeSet::new() } else { unknown.clone() };
        let mut left_out = self.record.left_out.clone().unwrap_or_else(found);
        let sets = || self.seen.children.pool_sets();
        let never_joined =
            sets().filter(|set| !self.record.formatted || set.pod_annotation(pods::EPOCH) == Some(pods::JOINING));
        left_out.extend(
            never_joined.filter_map(|set| set.label(names::POOL)).filter(|pool| !is_wanted(pool)).map(String::from),
        );
        left_out.retain(|pool| {
            let has_joined = self.record.formatted && serving.contains(pool);
            !has_joined && (self.has_claims(pool) || sets().any(|set| set.label(names::POOL) == Some(pool)))
        });

        for pool in unknown {
            if left_out.contains(&pool) {
                continue;
            }
            let message = format!("{}; to keep them and go on without their objects", self.unknown_claims(&pool));
            match self.accepted(Reason::UnknownVolumes, &message, (&self.record.deployment_id, &pool)) {
                Ok(()) => drop(left_out.insert(pool)),
                Err(problem) if self.starts_anew() => return Err(problem),
                Err(problem) => self.report(problem),
            }
        }
        self.record.left_out = Some(left_out);
        Ok(())
    }

    pub(super) fn pool_statuses(&self) -> Vec<PoolStatus> {
        let serving = self.record.settings.as_ref().map(|settings| settings.pools.as_slice()).unwrap_or_default();
        let others = self.tenant.spec.pools.iter().map(|pool| &pool.name).filter(|name| !serving.contains(name));
        let status = |name: &String| {
            let set = self.names.pool(name);
            let drained = self.record.drained.contains(name);
            let state = match self.seen.children.get(Kind::StatefulSet, &set) {
                _ if drained => "PoolDecommissioned",
                None => "PoolNotCreated",
                Some(_) if serving.contains(name) && self.record.deployment_id.is_some() => "PoolInitialized",
                Some(_) => "PoolCreated",
            };
            let complete = || DecommissionStatus { state: Some("Complete".into()), ..DecommissionStatus::default() };
            PoolStatus {
                ss_name: Some(set),
                state: Some(state.into()),
                legacy_security_context: Some(false),
                decommission: self.drain_status(name).or_else(|| drained.then(complete)),
            }
        };
        serving.iter().chain(others).map(status).collect()
    }
}
