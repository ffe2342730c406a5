//! CertificateSigningRequests. The signer's certificates are trusted across the cluster, so the operator approves only
//! names within a Tenant's own namespace, or those that the administrator allows.

use std::time::Duration;

use futures::future;
use k8s_openapi::api::core::v1::Secret;
use kube::{
    Api,
    api::{DeleteParams, ListParams},
};
use tenantry_api::names::{self, Names};
use tenantry_runtime::{
    Context, Error,
    csr::{self, Submission, api},
    digest, pages,
    triggers::{self, OnForbidden},
};
use tokio::sync::Notify;

use crate::{keys::PRIVATE_KEY, kinds::Kind, options::Options};

const SWEEP_INTERVAL: Duration = Duration::from_secs(30);

/// The name of a key's request. It holds a digest of the key, so nobody can take it in advance.
pub fn name(names: Names<'_>, key: &str) -> String {
    format!("tenantry-{}-{}-{}", names.namespace, names.tenant, digest(&key))
}

/// Whether a name is under one of the namespace's Services, or on the administrator's list.
pub fn is_approvable(name: &str, namespace: &str, options: &Options) -> bool {
    let is_listed = |allowed: &String| {
        name == allowed || allowed.strip_prefix("*.").is_some_and(|it| name.ends_with(&format!(".{it}")))
    };
    let short = name.strip_suffix(&format!(".{}", options.cluster_domain)).unwrap_or(name);
    let service = short.strip_suffix(&format!(".{namespace}.svc")).and_then(|rest| rest.rsplit('.').next());
    let is_api_server = |service: &str| namespace == "default" && ["kubernetes", "*"].contains(&service);
    let is_own = service.is_some_and(|service| !service.is_empty() && !is_api_server(service));
    // Clients of MinIO's own operator use this short form.
    is_own || name == format!("minio.{namespace}") || options.allowed_names.iter().any(is_listed)
}

pub async fn submit(context: &Context, submission: Submission<'_>) -> Result<(), Error> {
    let mut labels = context.labels();
    labels.insert(names::NAMESPACE.into(), context.tenant.namespace().into());
    csr::submit(context.client(), labels, submission).await
}

/// Keeps deleting requests whose key is gone. A request has no namespace, so it cannot be collected with its Tenant.
pub async fn sweep_requests(client: kube::Client) {
    let (ours, changed) = (format!("{}={}", names::MANAGED_BY, names::OPERATOR), Notify::new());
    let requests = Api::all_with(client.clone(), &Kind::SIGNING_REQUEST.resource());
    let watch = triggers::follow(requests, &ours, OnForbidden::Wait, || false, |_| changed.notify_one());
    let sweeps = async {
        loop {
            match sweep(&client, &ours).await {
                Ok(0) => changed.notified().await,
                Ok(_) => {}
                Err(error) if is_forbidden(&error) => changed.notified().await,
                Err(error) => tracing::warn!(%error, "cannot remove abandoned CertificateSigningRequests"),
            }
            tokio::time::sleep(SWEEP_INTERVAL).await;
        }
    };
    future::join(watch, sweeps).await;
}

/// Returns how many requests it found.
async fn sweep(client: &kube::Client, ours: &str) -> kube::Result<usize> {
    let requests = pages::list_metadata(&api(client.clone()), &ListParams::default().labels(ours), Some).await?;
    for request in &requests {
        let namespace = request.labels.as_ref().and_then(|labels| labels.get(names::NAMESPACE));
        let (Some(tenant), Some(namespace), Some(found)) = (names::made_for(request), namespace, &request.name) else {
            continue;
        };
        let names = Names { tenant, namespace };
        let secret = match Api::<Secret>::namespaced(client.clone(), namespace).get_opt(&names.request_secret()).await {
            Err(error) if is_forbidden(&error) => continue,
            secret => secret?,
        };
        let key = secret.and_then(|secret| String::from_utf8(secret.data?.remove(PRIVATE_KEY)?.0).ok());
        if key.is_none_or(|key| name(names, &key) != *found) {
            api(client.clone()).delete_opt(found, &DeleteParams::default()).await?;
        }
    }
    Ok(requests.len())
}

/// A scoped install may have no right to requests, and has none in the namespaces that another install serves.
fn is_forbidden(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == 403)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_namespaces_own_names_and_listed_ones_are_approved() {
        let options = Options {
            allowed_names: vec!["*.s3.example.com".into(), "files.example.com".into()],
            ..Options::example()
        };
        for name in [
            "*.acme-hl.team.svc.cluster.local",
            "*.team.svc.cluster.local",
            "minio.team.svc",
            "minio.team",
            "a.b.s3.example.com",
            "*.s3.example.com",
            "files.example.com",
        ] {
            assert!(is_approvable(name, "team", &options), "{name}");
        }
        for name in [
            "minio.other.svc.cluster.local",
            "minio.my-team.svc",
            "*.svc.cluster.local",
            "minio.team.svc.example.org",
            "bank.team",
            "minio",
            "node1",
            "10.0.0.1",
            "s3.example.com",
            "evils3.example.com",
            "a.files.example.com",
        ] {
            assert!(!is_approvable(name, "team", &options), "{name}");
        }
        assert!(!is_approvable("kubernetes.default.svc", "default", &options));
        assert!(!is_approvable("*.default.svc.cluster.local", "default", &options));
    }
}
