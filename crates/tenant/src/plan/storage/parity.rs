//! Whether every pool can hold the tenant's parity.

use tenantry_api::{Pool, StringMap};

use crate::{
    layout::geometry,
    plan::{
        environment::{Environment, overlay},
        stage::{Inputs, Output},
    },
    problem::{Problem, Reason},
    record::Record,
};

pub const PARITY: &str = "MINIO_STORAGE_CLASS_STANDARD";

/// Those of `joining` that can hold the parity. The others are refused before they get any volume.
pub fn fit_to_join(
    inputs: &Inputs<'_>,
    record: &Record,
    mut joining: Vec<Pool>,
    environment: &Environment,
    out: &mut Output,
) -> Vec<Pool> {
    let Some(settings) = &record.settings else { return joining };
    let chosen = environment.variables.as_ref().or(environment.copy.as_ref());
    let (variables, serving) =
        (overlay(&settings.generated, chosen.unwrap_or(&StringMap::new())), record.pools_of(settings));
    joining.retain(|pool| {
        out.or_report(check_parity(inputs, record, &[&serving[..], &[pool]].concat(), &variables)).is_some()
    });
    joining
}

/// Fails where MinIO would refuse to start with these pools and variables.
pub fn check_parity(
    inputs: &Inputs<'_>,
    record: &Record,
    pools: &[&Pool],
    variables: &StringMap,
) -> Result<(), Problem> {
    let invalid = |message: String| Reason::InvalidParity.because(message);
    let chosen = variables.get(PARITY).map(|value| value.trim()).filter(|value| !value.is_empty());
    let chosen = chosen.map(|value| value.strip_prefix("EC:").and_then(|count| count.parse::<u32>().ok()));
    let mut parity = chosen
        .map(|it| it.ok_or_else(|| invalid(format!("write {PARITY} as EC:<drives>, such as EC:2"))))
        .transpose()?;
    // If no variable chose the parity that the servers report, it may come from `mc admin config`, and then it stays.
    let was_chosen = record
        .settings
        .as_ref()
        .and_then(|old| inputs.seen.children.secret(&old.environment))
        .is_none_or(|it| it.contains_key(PARITY));
    parity = parity.or(record.parity.filter(|_| !was_chosen));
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
