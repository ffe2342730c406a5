//! Checks the pools that run on claims from before the Tenant.

use std::collections::BTreeSet;

use crate::{
    Pool, Tenant,
    invalid::{Invalid, require},
    names::{self, Names},
    non_empty,
};

pub(crate) fn check(tenant: &Tenant) -> Result<(), Invalid> {
    let names = Names::of(tenant);
    let mut sets: BTreeSet<_> = tenant.spec.kes.iter().map(|_| names.kes()).collect();
    sets.extend(tenant.spec.pools.iter().filter(|it| is_named_by_default(it)).map(|it| it.stateful_set(names)));
    let mut claims = BTreeSet::new();
    for (index, pool) in tenant.spec.pools.iter().enumerate() {
        let path = |field: &str| format!("spec.pools[{index}].{field}");
        if let Some(set) = non_empty(&pool.stateful_set_name) {
            let rule = format!("use at most {} of a-z, 0-9 and '-'", names::MAX_STATEFULSET_NAME);
            let is_valid = names::is_dns_label(set) && set.len() <= names::MAX_STATEFULSET_NAME;
            require(is_valid, path("statefulSetName"), rule)?;
            require(!pool.existing_claims.is_empty(), path("statefulSetName"), "it needs existingClaims; remove it")?;
            require(sets.insert(set.into()), path("statefulSetName"), "another StatefulSet has it; rename that pool")?;
        }
        if pool.existing_claims.is_empty() {
            continue;
        }
        let (listed, drives) =
            (pool.existing_claims.len(), i64::from(pool.servers) * i64::from(pool.volumes_per_server));
        require(
            i64::try_from(listed) == Ok(drives),
            path("existingClaims"),
            format!("it lists {listed} claims for {drives} drives; list one for each drive of each server"),
        )?;
        for claim in &pool.existing_claims {
            let problem = format!("{claim:?} is not a claim's name, or is listed twice; list each drive's claim once");
            require(names::is_object_name(claim) && claims.insert(claim), path("existingClaims"), problem)?;
        }
        require(
            pool.servers == 1 || pool.claim_templates(names).is_some(),
            path("existingClaims"),
            format!(
                "StatefulSet {0} only finds claims called <prefix>-{0}-<server>; list them server by server, and set \
                 statefulSetName to the StatefulSet that made them",
                pool.stateful_set(names)
            ),
        )?;
    }
    Ok(())
}

fn is_named_by_default(pool: &Pool) -> bool {
    non_empty(&pool.stateful_set_name).is_none()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn checked(servers: u32, drives: u32, set: &str, claims: Value) -> Result<Option<Vec<String>>, String> {
        let pool = json!({
            "name": "a", "servers": servers, "volumesPerServer": drives, "statefulSetName": set, "existingClaims": claims,
        });
        let tenant = json!({"metadata": {"name": "acme"}, "spec": {"pools": [pool, {"name": "b"}]}});
        let tenant: Tenant = serde_json::from_value(tenant).unwrap();
        check(&tenant).map_err(|error| error.to_string())?;
        Ok(tenant.spec.pools[0].claim_templates(Names::of(&tenant)))
    }

    #[test]
    fn the_claims_of_a_statefulset_lead_to_its_templates() {
        let claims = json!(["data-0-f-0", "data-1-f-0", "data-0-f-1", "data-1-f-1"]);
        assert_eq!(checked(2, 2, "f", claims), Ok(Some(vec!["data-0".into(), "data-1".into()])));
        assert_eq!(checked(1, 2, "", json!(["any", "other"])), Ok(None));
    }

    #[test]
    fn claims_that_a_server_would_not_find_are_refused() {
        for (result, cause) in [
            (checked(2, 1, "f", json!(["data-f-1", "data-f-0"])), "server by server"),
            (checked(2, 1, "", json!(["data-f-0", "data-f-1"])), "set statefulSetName"),
            (checked(2, 1, "f", json!(["data-f-0", "other-f-1"])), "server by server"),
            (checked(2, 1, "f", json!(["data-f-0"])), "1 claims for 2 drives"),
            (checked(1, 2, "", json!(["a", "a"])), "listed twice"),
            (checked(1, 1, "", json!(["../a"])), "not a claim's name"),
            (checked(1, 1, "f", json!([])), "needs existingClaims"),
            (checked(1, 1, "acme-b", json!(["a"])), "another StatefulSet"),
            (checked(1, 1, "F", json!(["a"])), "a-z"),
        ] {
            assert!(result.as_ref().is_err_and(|error| error.contains(cause)), "{cause}: {result:?}");
        }
    }
}
