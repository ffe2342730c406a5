//! What can be known to be wrong from a Tenant alone. A Tenant stored under another CRD has passed none of our rules,
//! so those that the controller relies on are repeated here.

use std::{collections::BTreeSet, net::IpAddr, ops::Deref, time::Duration};

pub use crate::invalid::Invalid;
use crate::{
    Issuer, Pool, PortTarget, Tenant, TenantSpec, duration,
    erasure::Geometry,
    existing_claims,
    invalid::require,
    limits,
    names::{self, is_dns_label},
    network::host_of,
    non_empty, quantity, requested_size,
};

/// A Tenant that the operator can build.
#[derive(Clone, Copy, Debug)]
pub struct Valid<'a> {
    tenant: &'a Tenant,
    /// How long servers stay up before a heal starts, or `None` if the operator starts none.
    pub heal_after: Option<Duration>,
    /// The lifetime asked of the certificate that the operator obtains.
    pub certificate_lifetime: Option<Duration>,
}

impl Deref for Valid<'_> {
    type Target = Tenant;

    fn deref(&self) -> &Tenant {
        self.tenant
    }
}

/// Checks everything but the IAM lists, whose items fail one by one.
pub fn validate(tenant: &Tenant) -> Result<Valid<'_>, Invalid> {
    let spec = &tenant.spec;
    limits::check(spec)?;
    require(
        names::is_service_name(tenant.name()),
        "metadata.name",
        "it becomes part of Service names; start it with a letter, and use only a-z, 0-9 and '-'",
    )?;
    let derived = names::Names::of(tenant);
    require(
        ![tenant.headless_service(), derived.console_service()].iter().any(|name| name == spec.service_name()),
        "spec.serviceName",
        "the tenant's headless or console Service has that name; choose another",
    )?;
    require(
        non_empty(&spec.headless_service_name).is_none_or(|name| {
            names::is_service_name(name) && name != derived.console_service() && name != derived.kes_service()
        }),
        "spec.headlessServiceName",
        "start it with a letter, use only a-z, 0-9 and '-', and choose a name that no other Service of the tenant has",
    )?;
    require(
        spec.mount_path().starts_with('/') && spec.mount_path() != "/" && is_plain_path(spec.mount_path()),
        "spec.mountPath",
        "use an absolute path without spaces, braces or '..'",
    )?;
    require(
        non_empty(&spec.sub_path).is_none_or(is_plain_path),
        "spec.subPath",
        "use a path without spaces, braces or '..'",
    )?;
    require(
        spec.pools.iter().any(|pool| !pool.decommissions()),
        "spec.pools",
        "a Tenant needs at least one pool without decommission; add one",
    )?;

    let mut seen = BTreeSet::new();
    for (index, pool) in spec.pools.iter().enumerate() {
        let path = format!("spec.pools[{index}]");
        require(seen.insert(&pool.name), format!("{path}.name"), "another pool has this name; rename one")?;
        check_pool(tenant, pool, &path)?;
    }
    existing_claims::check(tenant)?;
    for (index, claim) in spec.side_cars.iter().flat_map(|side_cars| &side_cars.volume_claim_templates).enumerate() {
        let path = format!("spec.sideCars.volumeClaimTemplates[{index}].metadata.name");
        require(is_dns_label(claim.name()), path, "containers mount the claim by this name; use a-z, 0-9 and '-'")?;
    }
    check_network(spec)?;
    check_ports(spec)?;
    check_bucket_dns(tenant)?;
    check_kes(tenant)?;
    Ok(Valid { tenant, heal_after: heal_after(spec)?, certificate_lifetime: check_issuer(spec)? })
}

fn check_pool(tenant: &Tenant, pool: &Pool, path: &str) -> Result<(), Invalid> {
    require(
        is_dns_label(&pool.name),
        format!("{path}.name"),
        "it becomes part of host names; use only a-z, 0-9 and '-'",
    )?;
    let set = names::Names::of(tenant).pool(&pool.name);
    require(
        non_empty(&pool.stateful_set_name).is_some() || set.len() <= names::MAX_STATEFULSET_NAME,
        format!("{path}.name"),
        format!("StatefulSet name {set} has over {} characters; shorten the pool's name", names::MAX_STATEFULSET_NAME),
    )?;
    let drives = format!("{} servers with {} drives each", pool.servers, pool.volumes_per_server);
    require(pool.volumes_per_server <= 1024, path, format!("{drives} are too many; a server has 1024 at most"))?;
    require(
        Geometry::of(pool.servers, pool.volumes_per_server, None).is_some(),
        path,
        format!("no erasure set of 2 to 16 drives fits {drives}; choose other counts"),
    )?;
    require(
        tenant.spec.pools.len() == 1 || (pool.servers, pool.volumes_per_server) != (1, 1),
        path,
        "MinIO cannot combine a pool of one drive with other pools; give it two drives or more",
    )?;
    for reserved in [names::TENANT, names::POOL, names::CONSOLE, names::MANAGED_BY] {
        require(
            !pool.selector_labels.contains_key(reserved),
            format!("{path}.selectorLabels"),
            format!("the operator sets {reserved}; use another label"),
        )?;
    }

    let claim = &pool.volume_claim_template;
    let path = format!("{path}.volumeClaimTemplate");
    require(
        is_dns_label(&format!("{}{}", claim.name(), pool.volumes_per_server)),
        format!("{path}.metadata.name"),
        "it names a volume; use at most 59 of a-z, 0-9 and '-'",
    )?;
    require(
        claim.spec.access_modes.as_ref().is_some_and(|modes| !modes.is_empty()),
        format!("{path}.spec.accessModes"),
        "it is missing; set it to [ReadWriteOnce]",
    )?;
    require(
        claim.spec.volume_mode.as_deref() != Some("Block"),
        format!("{path}.spec.volumeMode"),
        "MinIO needs a filesystem; remove it",
    )?;
    require(
        requested_size(&claim.spec).and_then(quantity::bytes).is_some_and(|size| size > 0),
        format!("{path}.spec.resources.requests.storage"),
        "set it to each drive's size, such as 100Gi",
    )
}

fn check_network(spec: &TenantSpec) -> Result<(), Invalid> {
    let domains = spec.features.clone().unwrap_or_default().domains;
    let hosts = domains.s3_hosts();
    for host in &hosts {
        let path = "spec.features.domains.minio";
        require(host.split('.').all(is_dns_label), path, format!("{host:?} is not a host name; write s3.example.com"))?;
        require(
            !hosts.iter().any(|other| other.ends_with(&format!(".{host}"))),
            path,
            format!("MinIO refuses a name under another, as it could be a bucket of {host}; remove one"),
        )?;
        require(
            non_empty(&spec.peer_domain).is_none_or(|peers| !format!(".{peers}").ends_with(&format!(".{host}"))),
            "spec.peerDomain",
            format!("MinIO would take each server's name for a bucket of {host}; choose a domain outside that one"),
        )?;
    }
    require(
        non_empty(&domains.console).is_none_or(|url| {
            host_of(url).to_ascii_lowercase().split('.').all(is_dns_label)
                && !url.contains(|c: char| c.is_whitespace() || "?#@".contains(c))
        }),
        "spec.features.domains.console",
        "write a host or a URL, such as https://console.example.com",
    )?;
    require(
        spec.prometheus_operator_scrape_metrics_paths.iter().all(|path| path.starts_with('/')),
        "spec.prometheusOperatorScrapeMetricsPaths",
        "start each path with '/', as in /minio/v2/metrics/cluster",
    )
}

fn check_ports(spec: &TenantSpec) -> Result<(), Invalid> {
    let Some(services) = &spec.services else { return Ok(()) };
    for (service, options) in [("s3", &services.s3), ("console", &services.console.options)] {
        let (mut names, mut numbers) = (BTreeSet::new(), BTreeSet::new());
        for (index, port) in options.ports.iter().enumerate() {
            let path = format!("spec.services.{service}.ports[{index}]");
            let is_named = is_dns_label(&port.name) || (port.name.is_empty() && options.ports.len() == 1);
            require(
                is_named && names.insert(&port.name),
                format!("{path}.name"),
                "give each port a name of its own, of a-z, 0-9 and '-'",
            )?;
            require(
                port.port > 0 && numbers.insert(port.port),
                format!("{path}.port"),
                "give each port a number of its own, from 1 to 65535",
            )?;
        }
        require(
            options.ports.is_empty() || options.node_port.is_none_or(|port| port == 0),
            format!("spec.services.{service}.nodePort"),
            "it belongs to the default port, which `ports` replaces; move it into an entry of `ports`",
        )?;
    }
    require(
        services.s3.ports.is_empty() || services.s3.ports.iter().any(|it| it.target != Some(PortTarget::Console)),
        "spec.services.s3.ports",
        "no port leads to the S3 API; add one with target S3",
    )
}

fn check_issuer(spec: &TenantSpec) -> Result<Option<Duration>, Invalid> {
    let (Some(issuer), Some(config)) = (spec.issuer(), &spec.cert_config) else { return Ok(None) };
    require(
        issuer != Issuer::CertManager || config.issuer_ref.as_ref().is_some_and(|it| !it.name.is_empty()),
        "spec.certConfig.issuerRef",
        "issuer CertManager needs it; name your Issuer or ClusterIssuer",
    )?;
    for name in config.names() {
        let host = name.strip_prefix("*.").unwrap_or(name).to_ascii_lowercase();
        require(
            host.split('.').all(is_dns_label) || name.parse::<IpAddr>().is_ok(),
            "spec.certConfig.dnsNames",
            format!("{name:?} is neither a DNS name nor an IP address; write it as s3.example.com or *.example.com"),
        )?;
    }
    let Some(text) = non_empty(&config.duration) else { return Ok(None) };
    let least_minutes = match issuer {
        Issuer::Internal => 1,
        Issuer::Kubernetes => 10,
        Issuer::CertManager => 60,
    };
    let allowed = Duration::from_mins(least_minutes)..=Duration::from_hours(87_600);
    let lifetime = duration::parse(text).filter(|lifetime| allowed.contains(lifetime));
    require(lifetime.is_some(), "spec.certConfig.duration", format!("this issuer takes {least_minutes}m to 87600h"))?;
    Ok(lifetime)
}

fn heal_after(spec: &TenantSpec) -> Result<Option<Duration>, Invalid> {
    let healing = spec.healing.clone().unwrap_or_default();
    let settle = duration::parse(non_empty(&healing.settle).unwrap_or("2m"));
    require(settle.is_some(), "spec.healing.settle", "write a duration, such as 90s or 1h")?;
    Ok(settle.filter(|_| healing.after_outage != Some(false)))
}

fn check_kes(tenant: &Tenant) -> Result<(), Invalid> {
    let Some(kes) = &tenant.spec.kes else { return Ok(()) };
    let set = names::Names::of(tenant).kes();
    require(kes.kes_secret.get().is_some(), "spec.kes.kesSecret.name", "name the Secret with KES's configuration")?;
    require(kes.replicas.is_none_or(|count| count >= 0), "spec.kes.replicas", "it is negative; set it to 1 or more")?;
    require(
        set.len() <= names::MAX_STATEFULSET_NAME,
        "spec.kes",
        format!(
            "StatefulSet name {set} has over {} characters; use a shorter Tenant name",
            names::MAX_STATEFULSET_NAME
        ),
    )?;
    require(
        tenant.spec.pools.iter().all(|pool| pool.name != "kes"),
        "spec.kes",
        format!("pool kes needs StatefulSet name {set} too; give the pool another name"),
    )?;
    require(
        non_empty(&kes.gcp_credential_secret_name).is_none() || non_empty(&kes.gcp_workload_identity_pool).is_some(),
        "spec.kes.gcpWorkloadIdentityPool",
        "gcpCredentialSecretName needs it; set it, or remove that",
    )
}

/// MinIO takes every name in the namespace's domain for a bucket's, except `minio`.
fn check_bucket_dns(tenant: &Tenant) -> Result<(), Invalid> {
    let spec = &tenant.spec;
    let Some(features) = spec.features.as_ref().filter(|features| features.bucket_dns) else { return Ok(()) };
    require(
        spec.service_name() == "minio",
        "spec.features.bucketDNS",
        format!("MinIO would take Service {} for a bucket; remove serviceName or bucketDNS", spec.service_name()),
    )?;
    let inside = format!(".{}.svc.", tenant.namespace());
    require(
        !features.domains.s3_hosts().iter().any(|host| format!(".{host}").contains(&inside)),
        "spec.features.domains.minio",
        "bucketDNS adds the namespace's domain, and MinIO refuses another name in it; list only outside names",
    )
}

/// MinIO splits its arguments at spaces, expands braces, and reads the rest as a URL.
fn is_plain_path(path: &str) -> bool {
    !path.contains(|c: char| c.is_whitespace() || "{}?#%:".contains(c)) && !path.contains("..")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn check(edit: impl FnOnce(&mut Value)) -> Result<(), String> {
        let mut tenant = json!({"metadata": {"name": "acme"}, "spec": {"pools": [{
            "name": "a", "servers": 4, "volumesPerServer": 1,
            "volumeClaimTemplate": {"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}},
        }]}});
        edit(&mut tenant["spec"]);
        validate(&serde_json::from_value(tenant).unwrap()).map(drop).map_err(|error| error.to_string())
    }

    #[test]
    fn empty_values_count_as_unset() {
        let result = check(|spec| {
            spec["features"] = json!({"bucketDNS": false, "domains": {"console": ""}});
            spec["externalCertSecret"] = json!([]);
            spec["imagePullSecret"] = json!({});
            spec["mountPath"] = json!("");
            spec["pools"][0]["resources"] = json!({"requests": {"cpu": 1}});
            spec["pools"][0]["volumeClaimTemplate"]["kind"] = json!("persistentvolumeclaims");
        });
        assert_eq!(result, Ok(()));
    }

    #[test]
    fn errors_give_the_fields_path() {
        for (pointer, value, path) in [
            ("/pools/0/name", json!("Pool_0"), "spec.pools[0].name:"),
            ("/pools/0/name", json!("p".repeat(48)), "spec.pools[0].name:"),
            ("/pools/0/servers", json!(17), "spec.pools[0]:"),
            ("/pools/0/servers", json!(-4), "spec.pools[0]:"),
            ("/pools/0/volumeClaimTemplate/spec/accessModes", json!([]), "spec.accessModes:"),
            ("/pools/0/volumeClaimTemplate/spec/resources", json!({}), "requests.storage:"),
            ("/pools", json!([]), "spec.pools:"),
        ] {
            let error = check(|spec| *spec.pointer_mut(pointer).unwrap() = value).unwrap_err();
            assert!(error.contains(path), "{error}");
        }
        for (field, value, path) in [
            ("certConfig", json!({"issuer": "CertManager"}), "spec.certConfig.issuerRef:"),
            ("certConfig", json!({"duration": "5m"}), "spec.certConfig.duration:"),
            ("certConfig", json!({"dnsNames": ["https://a.example"]}), "spec.certConfig.dnsNames:"),
            (
                "features",
                json!({"domains": {"minio": ["a.example", "https://b.a.example"]}}),
                "spec.features.domains.minio:",
            ),
            ("features", json!({"domains": {"console": "a b"}}), "spec.features.domains.console:"),
            ("headlessServiceName", json!("acme-console"), "spec.headlessServiceName:"),
            ("services", json!({"s3": {"ports": [{"port": 1}, {"port": 2}]}}), "spec.services.s3.ports[0].name:"),
            ("services", json!({"s3": {"ports": [{"port": 1, "target": "Console"}]}}), "spec.services.s3.ports:"),
            ("services", json!({"s3": {"ports": [{"port": 1}], "nodePort": 30000}}), "spec.services.s3.nodePort:"),
            (
                "services",
                json!({"console": {"ports": [{"name": "a", "port": 1}, {"name": "b", "port": 1}]}}),
                "spec.services.console.ports[1].port:",
            ),
            ("kes", json!({"kesSecret": {}}), "spec.kes.kesSecret.name:"),
            ("kes", json!({"kesSecret": {"name": "k"}, "gcpCredentialSecretName": "g"}), "spec.kes.gcpWorkload"),
        ] {
            let error = check(|spec| spec[field] = value).unwrap_err();
            assert!(error.starts_with(path), "{error}");
        }
        assert!(check(|spec| spec["subPath"] = json!("a b")).unwrap_err().starts_with("spec.subPath:"));
        assert!(check(|spec| spec["serviceName"] = json!("acme-hl")).unwrap_err().starts_with("spec.serviceName:"));
        let renamed = check(|spec| (spec["serviceName"], spec["features"]) = (json!("s3"), json!({"bucketDNS": true})));
        assert!(renamed.unwrap_err().starts_with("spec.features.bucketDNS:"));
    }
}
