//! The readiness probe of a Tenant that has none of its own.

use std::time::Duration;

use k8s_openapi::{
    api::core::v1::{HTTPGetAction, Probe},
    apimachinery::pkg::util::intstr::IntOrString,
};
use tenantry_api::{duration, names};

use super::server::Server;
use crate::environment::DNS_CACHE_TTL;

const PERIOD_SECONDS: u8 = 2;
/// A server passes as soon as it has found half of the drives, and looks for the rest 15 seconds later. Until then it
/// fails writes, and answers 404 for objects that it missed. Its peers take longer still to use its drives again, and a
/// disruption budget must not count on it sooner. All of that begins once the peers have learnt its address.
const REJOINS_WITHIN: Duration = Duration::from_secs(23);
/// The least and the most that the probe waits for that address. The most is MinIO's default in Kubernetes, which the
/// servers of MinIO's operator keep until they restart together.
const ADDRESS_IS_LEARNT: (Duration, Duration) = (Duration::from_secs(5), Duration::from_secs(30));

/// The probe asks for read quorum, since `live` answers 200 on a server that is stuck in boot. Under OrderedReady it
/// has to ask `live`, since the first pod has no quorum until the others start.
pub fn default_probe(server: &Server<'_>) -> Probe {
    let request = HTTPGetAction {
        path: Some(if server.is_ordered() { "/minio/health/live" } else { "/minio/health/cluster/read" }.into()),
        port: IntOrString::Int(names::SERVER_PORT.into()),
        scheme: Some(names::scheme(server.settings.tls).to_uppercase()),
        ..Default::default()
    };
    let dns_cache_ttl = server.copied.get(DNS_CACHE_TTL).or(server.settings.generated.get(DNS_CACHE_TTL));
    Probe {
        http_get: Some(request),
        period_seconds: Some(PERIOD_SECONDS.into()),
        success_threshold: Some(if server.among_peers {
            passes_to_rejoin(dns_cache_ttl.map(String::as_str))
        } else {
            1
        }),
        timeout_seconds: Some(15),
        failure_threshold: Some(3),
        ..Default::default()
    }
}

/// How often a server that starts among its peers must pass, so that it stays unready while they serve in its place.
fn passes_to_rejoin(dns_cache_ttl: Option<&str>) -> i32 {
    let (least, most) = ADDRESS_IS_LEARNT;
    let address = dns_cache_ttl.and_then(duration::parse).filter(|it| !it.is_zero()).unwrap_or(most);
    let periods = (address.clamp(least, most) + REJOINS_WITHIN).as_secs().div_ceil(PERIOD_SECONDS.into());
    i32::try_from(periods + 1).unwrap_or(i32::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_stays_unready_longer_when_its_peers_keep_its_old_address_longer() {
        assert_eq!(["1s", "5s", "15s", "30s", "10m"].map(|it| passes_to_rejoin(Some(it))), [15, 15, 20, 28, 28]);
        assert_eq!([None, Some("0s"), Some("0"), Some("")].map(passes_to_rejoin), [28; 4]);
    }
}
