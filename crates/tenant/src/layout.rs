//! Where a pool's servers and drives are. MinIO knows its data by these names, so they can never change.

use tenantry_api::{
    Pool, StringMap, TenantSpec,
    erasure::Geometry,
    names::{self, Names},
    non_empty,
};

use crate::record::Settings;

pub fn headless_service(names: Names<'_>, settings: &Settings) -> String {
    settings.headless_service.clone().unwrap_or_else(|| names.headless_service())
}

/// What follows a pod's name in its host name.
pub fn peer_domain(names: Names<'_>, settings: &Settings) -> String {
    let headless = || names.service_host(&headless_service(names, settings), &settings.cluster_domain);
    settings.peer_domain.clone().unwrap_or_else(headless)
}

/// `subPath` as it goes into a server's arguments.
pub fn sub_path(spec: &TenantSpec) -> Option<String> {
    non_empty(&spec.sub_path).map(|path| path.trim_matches('/').to_owned()).filter(|path| !path.is_empty())
}

pub fn pods(names: Names<'_>, pool: &Pool) -> impl Iterator<Item = String> + use<> {
    let set = pool.stateful_set(names);
    (0..pool.servers).map(move |ordinal| format!("{set}-{ordinal}"))
}

/// Each drive's volume name and mount point. A volume is named after its claim template, if it has one.
pub fn drives(names: Names<'_>, pool: &Pool, mount_path: &str) -> Vec<(String, String)> {
    let numbered = || (0..pool.volumes_per_server).map(|index| format!("tenantry-drive-{index}")).collect();
    let volumes = pool.claim_templates(names).unwrap_or_else(numbered).into_iter().enumerate();
    volumes.map(|(index, volume)| (volume, drive_path(pool, mount_path, &index.to_string()))).collect()
}

/// MinIO's operator keeps a slash at the end of `mountPath` only where an index follows it.
fn drive_path(pool: &Pool, mount_path: &str, index: &str) -> String {
    if pool.volumes_per_server == 1 { mount_path.trim_end_matches('/').into() } else { format!("{mount_path}{index}") }
}

/// The claims of all the pool's drives.
pub fn claims(names: Names<'_>, pool: &Pool) -> Vec<String> {
    if !pool.existing_claims.is_empty() {
        return pool.existing_claims.clone();
    }
    let drives = drives(names, pool, "");
    pods(names, pool).flat_map(|pod| drives.iter().map(move |(template, _)| format!("{template}-{pod}"))).collect()
}

/// The erasure sets that MinIO makes of a pool under `variables`.
pub fn geometry(pool: &Pool, variables: &StringMap) -> Option<Geometry> {
    let forced = variables.get("MINIO_ERASURE_SET_DRIVE_COUNT").and_then(|count| count.trim().parse().ok());
    Geometry::of(pool.servers, pool.volumes_per_server, forced)
}

/// Whether the tenant is one server, which has no peers and so no host name.
pub fn is_alone(pools: &[&Pool]) -> bool {
    matches!(pools, [only] if only.servers == 1)
}

/// The server argument for each of `pools`.
pub fn arguments(names: Names<'_>, settings: &Settings, pools: &[&Pool]) -> Vec<String> {
    let range = |count: i32| format!("{{0...{}}}", count - 1);
    let argument = |pool: &&Pool| {
        let drives = drive_path(pool, &settings.mount_path, &range(pool.volumes_per_server));
        let below = settings.sub_path.as_ref().map(|path| format!("/{path}")).unwrap_or_default();
        let path = format!("{drives}{below}");
        if is_alone(pools) {
            return path;
        }
        let servers = if pool.servers == 1 { "0".into() } else { range(pool.servers) };
        format!(
            "{}://{}-{servers}.{}{path}",
            names::scheme(settings.tls),
            pool.stateful_set(names),
            peer_domain(names, settings)
        )
    };
    pools.iter().map(argument).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAMES: Names<'_> = Names { tenant: "acme", namespace: "ns" };

    fn pool(name: &str, servers: i32, volumes_per_server: i32) -> Pool {
        Pool { name: name.into(), servers, volumes_per_server, ..Pool::default() }
    }

    #[test]
    fn arguments_are_those_of_minios_own_operator() {
        let mut settings = Settings {
            tls: true,
            cluster_domain: "cluster.local".into(),
            mount_path: "/export".into(),
            ..Settings::default()
        };
        assert_eq!(arguments(NAMES, &settings, &[&pool("a", 1, 1)]), ["/export"]);
        assert_eq!(arguments(NAMES, &settings, &[&pool("a", 1, 4)]), ["/export{0...3}"]);
        assert_eq!(
            arguments(NAMES, &settings, &[&pool("a", 4, 1), &pool("b", 1, 2)]),
            [
                "https://acme-a-{0...3}.acme-hl.ns.svc.cluster.local/export",
                "https://acme-b-0.acme-hl.ns.svc.cluster.local/export{0...1}"
            ]
        );
        settings =
            Settings { tls: false, peer_domain: Some("s3.example".into()), sub_path: Some("d".into()), ..settings };
        assert_eq!(
            arguments(NAMES, &settings, &[&pool("a", 2, 2)]),
            ["http://acme-a-{0...1}.s3.example/export{0...1}/d"]
        );
    }

    #[test]
    fn a_claim_template_may_have_no_name() {
        assert_eq!(claims(NAMES, &pool("a", 2, 2)), ["0-acme-a-0", "1-acme-a-0", "0-acme-a-1", "1-acme-a-1"]);
    }
}
