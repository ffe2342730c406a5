//! `status`: what the operator last saw, beside the pods and claims as they are. It reads no Secret.

mod summary;
mod text;

use clap::Args;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::{
    Api, ResourceExt,
    api::{DynamicObject, ListParams},
};
use serde::Serialize;
use summary::Summary;
use tenantry_api::Tenant;
use tenantry_runtime::{Doing, pages};

use crate::{
    cluster::Cluster,
    exit::{Exit, Failure},
    flags::{Access, Format},
    output,
};

#[derive(Args)]
pub struct Flags {
    /// The Tenant [default: all in the namespace]
    tenant: Option<String>,
    /// Show the Tenants of every namespace
    #[arg(short = 'A', long, conflicts_with = "tenant")]
    all_namespaces: bool,
}

#[derive(Serialize)]
struct Summaries {
    tenants: Vec<Summary>,
}

pub async fn run(flags: &Flags, access: &Access, format: Option<Format>) -> Result<Exit, Failure> {
    let cluster = Cluster::connect(access).await?;
    let found = cluster.select(flags.tenant.as_deref(), flags.all_namespaces).await?;
    let mut tenants = Vec::new();
    for stored in found {
        tenants.push(summarise(&cluster, stored).await?);
    }
    let exit = Exit::problem_if(tenants.iter().any(|summary| !summary.problems.is_empty()));
    output::report(&Summaries { tenants }, format).map(|()| exit)
}

async fn summarise(cluster: &Cluster, stored: DynamicObject) -> Result<Summary, Failure> {
    // The operator says in status what is wrong with a spec that does not decode.
    let part = |name| stored.data.get(name).cloned().unwrap_or_default();
    let tenant = Tenant {
        spec: serde_json::from_value(part("spec")).unwrap_or_default(),
        status: serde_json::from_value(part("status")).ok(),
        metadata: stored.metadata.clone(),
        ..Tenant::default()
    };
    let (client, namespace) = (&cluster.client, stored.namespace().unwrap_or_default());
    let pods = cluster.servers(&tenant).await?;
    let claims = Api::<PersistentVolumeClaim>::namespaced(client.clone(), &namespace);
    let claims =
        pages::list(&claims, &ListParams::default(), Some).await.doing(|| "list PersistentVolumeClaims".into())?;
    Ok(Summary::of(&tenant, &pods, &claims))
}
