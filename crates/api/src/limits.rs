//! The most that one Tenant may ask for. All Tenants share the operator's memory, and a short spec can stand for a great
//! many objects. The schema does not hold these, so that a Tenant beyond them can still be edited.

use serde::Serialize;

use crate::{
    Pool, TenantSpec,
    invalid::{Invalid, require},
};

const MIB: usize = 1 << 20;

/// Pools.
pub const POOLS: usize = 64;
/// Servers, in all pools together.
pub const SERVERS: usize = 512;
/// Claims, of drives and of side cars, in all pools together.
pub const CLAIMS: usize = 8192;
/// KES pods.
pub const KES_REPLICAS: usize = 64;
/// Entries of `env`, and variables in the servers' environment.
pub const VARIABLES: usize = 2048;
/// Entries of every other list that the servers' objects are made from.
pub const ENTRIES: usize = 256;
/// The names and values in the servers' environment. No Secret holds more.
pub const ENVIRONMENT_BYTES: usize = MIB;
/// The authorities of all providers and targets together, as PEM. They share a variable, and Linux limits each to 128 KiB.
pub const AUTHORITY_BYTES: usize = 100 << 10;
/// The Secrets and ConfigMaps that the servers' settings come from.
pub const SOURCE_BYTES: usize = 8 * MIB;
/// What the spec puts into all StatefulSets together, as JSON.
pub const STATEFULSET_BYTES: usize = 2 * MIB;
/// What the spec puts into all pods and claims together, as JSON.
pub const POD_AND_CLAIM_BYTES: usize = 16 * MIB;

/// Refuses a spec beyond the limits. Its cost depends on the spec's length, and not on the numbers in it.
pub fn check(spec: &TenantSpec) -> Result<(), Invalid> {
    check_lists(spec)?;
    let side_car_claims = spec.side_cars.as_ref().map(|it| it.volume_claim_templates.as_slice()).unwrap_or_default();
    let total = |of: &dyn Fn(&Pool) -> usize| spec.pools.iter().map(of).fold(0, usize::saturating_add);
    let on_all_servers = |of: &dyn Fn(&Pool) -> usize| total(&|pool| count(pool.servers).saturating_mul(of(pool)));
    at_most(on_all_servers(&|_| 1), SERVERS, "spec.pools", "servers")?;
    let claims = on_all_servers(&|pool| count(pool.volumes_per_server).saturating_add(side_car_claims.len()));
    at_most(claims, CLAIMS, "spec.pools", "claims")?;

    let shared = pod_bytes(spec);
    let one_server = |pool: &Pool| {
        let drives = count(pool.volumes_per_server).saturating_mul(bytes(&pool.volume_claim_template));
        drives.saturating_add(shared).saturating_add(bytes(pool))
    };
    at_most(total(&one_server), STATEFULSET_BYTES, "spec", "bytes of pod and claim settings in all StatefulSets")?;
    at_most(on_all_servers(&one_server), POD_AND_CLAIM_BYTES, "spec", "bytes of settings in all pods and claims")
}

fn check_lists(spec: &TenantSpec) -> Result<(), Invalid> {
    at_most(spec.pools.len(), POOLS, "spec.pools", "pools")?;
    at_most(spec.env.len(), VARIABLES, "spec.env", "variables")?;
    if let Some(kes) = &spec.kes {
        at_most(kes.env.len(), VARIABLES, "spec.kes.env", "variables")?;
        at_most(kes.replicas.map_or(0, count), KES_REPLICAS, "spec.kes.replicas", "pods")?;
    }
    let side_cars = spec.side_cars.as_ref();
    let lists = [
        ("additionalVolumeMounts", spec.additional_volume_mounts.len()),
        ("additionalVolumes", spec.additional_volumes.len()),
        ("certConfig.dnsNames", spec.cert_config.as_ref().map_or(0, |it| it.dns_names.len())),
        ("externalCaCertSecret", spec.external_ca_cert_secret.len()),
        ("externalCertSecret", spec.external_cert_secret.len()),
        ("externalClientCertSecrets", spec.external_client_cert_secrets.len()),
        ("features.domains.minio", spec.features.as_ref().map_or(0, |it| it.domains.minio.len())),
        ("identity.openID", spec.identity.as_ref().map_or(0, |it| it.open_id.len())),
        ("maintenanceWindows", spec.maintenance_windows.len()),
        ("notificationTargets", spec.notification_targets.len()),
        ("imagePullSecrets", spec.image_pull_secrets.len()),
        ("initContainers", spec.init_containers.len()),
        ("prometheusOperatorScrapeMetricsPaths", spec.prometheus_operator_scrape_metrics_paths.len()),
        ("sideCars.containers", side_cars.map_or(0, |it| it.containers.len())),
        ("sideCars.volumeClaimTemplates", side_cars.map_or(0, |it| it.volume_claim_templates.len())),
        ("sideCars.volumes", side_cars.map_or(0, |it| it.volumes.len())),
    ];
    lists.into_iter().try_for_each(|(field, length)| at_most(length, ENTRIES, &format!("spec.{field}"), "entries"))
}

/// What every pool's pods have in common. Each container gets every additional mount.
fn pod_bytes(spec: &TenantSpec) -> usize {
    let containers = 1 + spec.init_containers.len() + spec.side_cars.as_ref().map_or(0, |it| it.containers.len());
    let variables = Vec::from_iter(spec.env.iter().filter(|variable| !variable.name.starts_with("MINIO_")));
    let parts = (&spec.side_cars, &spec.init_containers, &spec.additional_volumes, &spec.pools_metadata, variables);
    let hooks = (&spec.liveness, &spec.readiness, &spec.startup, &spec.lifecycle);
    let names = (&spec.image, &spec.image_pull_secrets, &spec.service_account_name, &spec.priority_class_name);
    bytes(&(parts, hooks, names)).saturating_add(containers.saturating_mul(bytes(&spec.additional_volume_mounts)))
}

fn at_most(actual: usize, limit: usize, path: &str, what: &str) -> Result<(), Invalid> {
    require(
        actual <= limit,
        path,
        format!("{actual} {what} are more than the {limit} that a Tenant may have; use fewer"),
    )
}

fn count(number: i32) -> usize {
    usize::try_from(number).unwrap_or_default()
}

fn bytes(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(usize::MAX, |json| json.len())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn pools(count: usize, servers: i32, drives: i32) -> Value {
        let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "16Ti"}}});
        vec![json!({"servers": servers, "volumesPerServer": drives, "volumeClaimTemplate": {"spec": claim}}); count]
            .into()
    }

    fn checked(spec: Value) -> Result<(), String> {
        check(&serde_json::from_value(spec).unwrap()).map_err(|error| error.to_string())
    }

    #[test]
    fn a_very_large_tenant_is_within_the_limits() {
        let side_car = json!({"name": "c", "args": ["x".repeat(10_000)]});
        assert_eq!(checked(json!({"pools": pools(16, 32, 16), "sideCars": {"containers": [side_car]}})), Ok(()));
    }

    #[test]
    fn whatever_multiplies_is_refused() {
        let entries = |count: usize| Value::from(vec![json!({"name": "n".repeat(60), "mountPath": "/m"}); count]);
        let padding = json!({"annotations": {"a": "x".repeat(100_000)}});
        let mut padded = pools(1, 1, 1024);
        padded[0]["volumeClaimTemplate"]["metadata"] = padding.clone();
        for (spec, expected) in [
            (json!({"pools": pools(1, 4096, 1024)}), "spec.pools: 4096 servers"),
            (json!({"pools": pools(64, i32::MAX, i32::MAX)}), "servers"),
            (json!({"pools": pools(2, 256, 1024)}), "spec.pools: 524288 claims"),
            (json!({"pools": pools(65, 1, 2)}), "65 pools"),
            (json!({"pools": pools(1, 512, 1), "sideCars": {"volumeClaimTemplates": entries(16)}}), "8704 claims"),
            (json!({"env": entries(VARIABLES + 1)}), "spec.env:"),
            (json!({"externalCaCertSecret": entries(ENTRIES + 1)}), "spec.externalCaCertSecret:"),
            (json!({"kes": {"replicas": 1_000_000}}), "spec.kes.replicas:"),
            (json!({"pools": padded}), "all StatefulSets"),
            (json!({"pools": pools(64, 1, 2), "poolsMetadata": padding}), "all StatefulSets"),
            (json!({"pools": pools(1, 512, 1), "poolsMetadata": padding}), "all pods and claims"),
            (
                json!({"pools": pools(1, 1, 1), "initContainers": entries(200), "additionalVolumeMounts": entries(200)}),
                "all StatefulSets",
            ),
        ] {
            let error = checked(spec).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }
}
