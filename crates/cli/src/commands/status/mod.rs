//! `status`: what the operator last saw, beside the pods and volumes as they are. It reads no Secret.

mod claims;
mod claims_text;
mod external;
mod summary;
mod text;

use claims::{AccessSummary, ClaimSummary};
use clap::Args;
use external::ExternalSummary;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::{
    Api, ResourceExt,
    api::{DynamicObject, ListParams},
};
use serde::{Serialize, de::DeserializeOwned};
use summary::Summary;
use tenantry_api::{
    Tenant,
    external::ExternalTenant,
    self_service::{BucketAccess, BucketClaim},
};
use tenantry_runtime::{Doing, pages};

use crate::{
    cluster::Cluster,
    exit::{Exit, Failure},
    flags::{Access, Format},
    lookup::{Kind, Seen, leniently, name_under},
    output,
    target::Target,
};

#[derive(Args)]
pub struct Flags {
    /// A Tenant, externaltenant/NAME, bucketclaim/NAME or bucketaccess/NAME [default: all in the namespace]
    #[arg(value_name = "NAME")]
    tenant: Option<String>,
    /// Show those of every namespace
    #[arg(short = 'A', long, conflicts_with = "tenant")]
    all_namespaces: bool,
}

#[derive(Default, Serialize)]
struct Summaries {
    tenants: Vec<Summary>,
    #[serde(rename = "externalTenants")]
    external_tenants: Vec<ExternalSummary>,
    claims: Vec<ClaimSummary>,
    accesses: Vec<AccessSummary>,
}

pub async fn run(flags: &Flags, access: &Access, format: Option<Format>) -> Result<Exit, Failure> {
    let cluster = Cluster::connect(access).await?;
    let all = match &flags.tenant {
        Some(name) => named(&cluster, name).await?,
        None => everything(&cluster, flags.all_namespaces).await?,
    };
    let is_well = all.tenants.iter().all(|it| it.problems.is_empty())
        && all.external_tenants.iter().all(|it| it.problems.is_empty())
        && all.claims.iter().all(|it| it.ready)
        && all.accesses.iter().all(|it| it.ready);
    output::report(&all, format).map(|()| Exit::problem_if(!is_well))
}

async fn named(cluster: &Cluster, given: &str) -> Result<Summaries, Failure> {
    let mut one = Summaries::default();
    if let Some(name) = name_under::<BucketClaim>(given) {
        one.claims.push(leniently::<BucketClaim>(cluster.require::<BucketClaim>(name).await?).into());
    } else if let Some(name) = name_under::<BucketAccess>(given) {
        one.accesses.push(leniently::<BucketAccess>(cluster.require::<BucketAccess>(name).await?).into());
    } else {
        match cluster.target(Some(given)).await? {
            Target::Tenant(stored) => one.tenants.push(summarise(cluster, *stored).await?),
            Target::External(stored) => one.external_tenants.push(leniently::<ExternalTenant>(stored).into()),
        }
    }
    Ok(one)
}

/// A kind that the user may not list is left out, unless nothing is left.
async fn everything(cluster: &Cluster, everywhere: bool) -> Result<Summaries, Failure> {
    let namespace = (!everywhere).then_some(cluster.namespace.as_str());
    let mut all = Summaries {
        tenants: Vec::new(),
        external_tenants: list::<ExternalTenant, _>(cluster, namespace).await?,
        claims: list::<BucketClaim, _>(cluster, namespace).await?,
        accesses: list::<BucketAccess, _>(cluster, namespace).await?,
    };
    let has_others = !all.external_tenants.is_empty() || !all.claims.is_empty() || !all.accesses.is_empty();
    let tenants = match cluster.list(namespace).await {
        Err(Failure::Cluster(error)) if has_others && error.code() == Some(403) => {
            output::tell("note: you may not list tenants, so none is shown");
            Vec::new()
        }
        other => other?,
    };
    if tenants.is_empty() && !has_others {
        let place = namespace.map_or("this cluster".into(), |it| format!("namespace {it}"));
        let message = format!(
            "{place} has no Tenant, ExternalTenant, BucketClaim or BucketAccess; check --namespace and --context"
        );
        return Err(Failure::NoAnswer(message));
    }
    for stored in tenants {
        all.tenants.push(summarise(cluster, stored).await?);
    }
    Ok(all)
}

async fn list<K, Summary>(cluster: &Cluster, namespace: Option<&str>) -> Result<Vec<Summary>, Failure>
where
    K: Kind + DeserializeOwned + Default + Into<Summary>,
{
    let seen = cluster.look_up_all::<K>(namespace).await?;
    if matches!(seen, Seen::Forbidden(_)) {
        output::tell(format_args!("note: you may not list {}, so none is shown", K::plural(&())));
    }
    Ok(seen.found().into_iter().flatten().map(Into::into).collect())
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
