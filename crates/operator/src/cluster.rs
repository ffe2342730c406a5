//! The connection to Kubernetes, and what can be found out about the cluster.

use std::{error::Error, time::Duration};

use kube::{Client, Config, client::ClientBuilder};
use tower::{limit::ConcurrencyLimitLayer, timeout::TimeoutLayer};

/// Each call in flight holds a connection, with its buffers.
const CALLS_AT_ONCE: usize = 16;
const CALL_DEADLINE: Duration = Duration::from_secs(30);

pub async fn connect() -> Result<Client, Box<dyn Error>> {
    let builder = ClientBuilder::try_from(Config::infer().await?)?;
    Ok(builder
        .with_layer(&TimeoutLayer::new(CALL_DEADLINE))
        .with_layer(&ConcurrencyLimitLayer::new(CALLS_AT_ONCE))
        .build())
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

pub async fn find_signer(client: &Client) -> Result<String, Box<dyn Error>> {
    let version = client.apiserver_version().await.map_err(|error| format!("cannot reach the API server: {error}"))?;
    Ok(signer_of(&version.git_version).into())
}

/// EKS approves requests to the usual signer, and signs only its nodes' own.
fn signer_of(version: &str) -> &'static str {
    if version.contains("-eks") { "beta.eks.amazonaws.com/app-serving" } else { "kubernetes.io/kubelet-serving" }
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
