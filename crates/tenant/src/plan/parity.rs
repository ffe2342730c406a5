//! Whether every pool can hold the tenant's parity.

use tenantry_api::{Pool, StringMap, erasure::Geometry};

use super::{Planner, settings::overlay};
use crate::{
    problem::{Problem, Reason},
    record::Settings,
};

pub(super) const PARITY: &str = "MINIO_STORAGE_CLASS_STANDARD";

/// The erasure sets that MinIO makes of a pool under `variables`.
pub(super) fn geometry(pool: &Pool, variables: &StringMap) -> Option<Geometry> {
    let forced = variables.get("MINIO_ERASURE_SET_DRIVE_COUNT").and_then(|count| count.trim().parse().ok());
    Geometry::of(pool.servers, pool.volumes_per_server, forced)
}

impl Planner<'_> {
    /// A pool that cannot hold the parity is refused before it gets any volume.
    pub(super) fn fit_to_join(
        &mut self,
        joining: &[Pool],
        settings: &Settings,
        variables: Option<&StringMap>,
    ) -> Vec<Pool> {
        let variables = overlay(&settings.generated, variables.unwrap_or(&StringMap::new()));
        let serving: Vec<_> = self.pools_of(settings).into_iter().cloned().collect();
        let fits = |pool: &&Pool| {
            let verdict =
                self.check_parity(&[&serving[..], std::slice::from_ref(*pool)].concat(), &variables, Some(settings));
            self.or_report(verdict).is_some()
        };
        joining.iter().filter(fits).cloned().collect()
    }

    /// Each of these would be fatal when the servers start.
    pub(super) fn check_parity(
        &self,
        pools: &[Pool],
        variables: &StringMap,
        old: Option<&Settings>,
    ) -> Result<(), Problem> {
        let invalid = |message: String| Reason::InvalidParity.because(message);
        let chosen = variables.get(PARITY).map(|value| value.trim()).filter(|value| !value.is_empty());
        let chosen = chosen.map(|value| value.strip_prefix("EC:").and_then(|count| count.parse::<u32>().ok()));
        let mut parity = chosen
            .map(|it| it.ok_or_else(|| invalid(format!("write {PARITY} as EC:<drives>, such as EC:2"))))
            .transpose()?;
        // Parity can also have been set with `mc admin config`.
        let was_chosen =
            old.and_then(|old| self.seen.children.secret(&old.environment)).is_none_or(|it| it.contains_key(PARITY));
        parity = parity.or(self.record.parity.filter(|_| !was_chosen));
        for pool in pools {
            let geometry = geometry(pool, variables).ok_or_else(|| {
                invalid(format!(
                    "MINIO_ERASURE_SET_DRIVE_COUNT does not divide the drives of pool {}; change or remove it",
                    pool.name
                ))
            })?;
            let (parity, most) = (*parity.get_or_insert(geometry.default_parity()), geometry.max_parity());
            if parity > most {
                return Err(invalid(format!(
                    "pool {} has erasure sets of {} drives, which hold a parity of {most} at most, and the tenant's is {parity}; \
                     use a larger pool, or set {PARITY}=EC:{most}",
                    pool.name,
                    geometry.set_size()
                )));
            }
        }
        Ok(())
    }
}
