//! The connection to Kubernetes, and what can be found out about the cluster.

use std::{
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};

use futures::{FutureExt, future};
use kube::{Client, Config, api::ListParams, client::ClientBuilder};
use tenantry_api::Tenant;
use tenantry_runtime::{Scope, WatchTarget, csr::signer_of};
use tokio::{net::TcpListener, time};
use tower::{limit::ConcurrencyLimitLayer, timeout::TimeoutLayer};

/// Each call in flight holds a connection, with its buffers.
const CALLS_AT_ONCE: usize = 16;
const CALL_DEADLINE: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_secs(2);

pub fn connect(config: &Config) -> kube::Result<Client> {
    let builder = ClientBuilder::try_from(config.clone())?;
    Ok(builder
        .with_layer(&TimeoutLayer::new(CALL_DEADLINE))
        .with_layer(&ConcurrencyLimitLayer::new(CALLS_AT_ONCE))
        .build())
}

pub async fn listen(address: SocketAddr, flag: &str) -> Result<TcpListener, String> {
    let listener = match TcpListener::bind(address).await {
        // A node may have no IPv6.
        Err(_) if address.ip().is_unspecified() => TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port())).await,
        bound => bound,
    };
    listener.map_err(|error| format!("cannot listen on {address}: {error}; choose another {flag}"))
}

/// Waits until Tenants can be listed somewhere in the scope. One namespace that lacks its Role holds up no other.
pub async fn wait_for_tenants(client: &Client, scope: &Scope) {
    let list = |target: WatchTarget<'_>| {
        let api = target.api::<Tenant>(client);
        let warning = "cannot list Tenants; check that the CRD and the RBAC are installed, and --namespaces";
        async move { retry_forever(warning, async || api.list_metadata(&ListParams::default().limit(1)).await).await }
            .boxed_local()
    };
    future::select_all(scope.watch_targets().into_iter().map(list)).await;
}

/// Retries `call` until it works. Exiting would leave the pod in backoff for minutes after the API server is back.
pub async fn retry_forever<T>(warning: &str, call: impl AsyncFn() -> kube::Result<T>) -> T {
    loop {
        match call().await {
            Ok(value) => return value,
            Err(error) => tracing::warn!(%error, "{warning}"),
        }
        time::sleep(RETRY).await;
    }
}

pub fn find_domain() -> String {
    let resolver = std::fs::read_to_string("/etc/resolv.conf").unwrap_or_default();
    domain_in(&resolver).unwrap_or("cluster.local").into()
}

/// The kubelet gives every pod `svc.<domain>` to search.
fn domain_in(resolver: &str) -> Option<&str> {
    let searched: Vec<_> =
        resolver.lines().filter_map(|line| line.strip_prefix("search")).flat_map(str::split_whitespace).collect();
    let follows_namespace =
        |pair: &'_ [&str]| matches!(pair, [own, next] if own.split_once('.').is_some_and(|(_, rest)| rest == *next));
    let candidates = searched.windows(2).filter(|pair| follows_namespace(pair)).filter_map(|pair| pair.last().copied());
    candidates.filter_map(|domain| domain.strip_prefix("svc.")).map(|domain| domain.trim_end_matches('.')).next()
}

pub async fn find_signer(client: &Client) -> String {
    let version = retry_forever("cannot reach the API server", async || client.apiserver_version().await).await;
    signer_of(&version.git_version).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_domain_comes_from_a_pods_search_list() {
        assert_eq!(
            domain_in("nameserver 10.0.0.10\nsearch ns.svc.k8s.example svc.k8s.example k8s.example\n"),
            Some("k8s.example")
        );
        assert_eq!(domain_in("search svc.svc.a.b. svc.a.b. a.b."), Some("a.b"));
        assert_eq!(domain_in("search svc.corp.example corp.example"), None);
    }

    #[test]
    fn eks_has_a_signer_of_its_own() {
        assert_eq!(signer_of("v1.33.1-eks-595af52"), "beta.eks.amazonaws.com/app-serving");
        assert_eq!(signer_of("v1.34.3"), "kubernetes.io/kubelet-serving");
    }
}
