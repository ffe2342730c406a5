//! `status`: what the operator last saw, beside the pods and volumes as they are. It reads no Secret.

mod claims;
mod claims_text;
mod summary;
mod text;

use claims::{AccessSummary, ClaimSummary};
use clap::Args;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::{
    Api, ResourceExt,
    api::{DynamicObject, ListParams},
};
use serde::{Serialize, de::DeserializeOwned};
use summary::Summary;
use tenantry_api::{
    Tenant,
    self_service::{BucketAccess, BucketClaim},
};
use tenantry_runtime::{Doing, pages};

use crate::{
    cluster::{Cluster, check_name},
    exit::{Exit, Failure},
    flags::{Access, Format},
    lookup::{Kind, Seen, leniently},
    output,
};

#[derive(Args)]
pub struct Flags {
    /// A Tenant, bucketclaim/NAME or bucketaccess/NAME [default: all in the namespace]
    #[arg(value_name = "NAME")]
    tenant: Option<String>,
    /// Show those of every namespace
    #[arg(short = 'A', long, conflicts_with = "tenant")]
    all_namespaces: bool,
}

#[derive(Default, Serialize)]
struct Summaries {
    tenants: Vec<Summary>,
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
        && all.claims.iter().all(|it| it.ready)
        && all.accesses.iter().all(|it| it.ready);
    output::report(&all, format).map(|()| Exit::problem_if(!is_well))
}

async fn named(cluster: &Cluster, given: &str) -> Result<Summaries, Failure> {
    let mut one = Summaries::default();
    if let Some(claim) = find::<BucketClaim>(cluster, given).await? {
        one.claims.push(claim.into());
    } else if let Some(access) = find::<BucketAccess>(cluster, given).await? {
        one.accesses.push(access.into());
    } else {
        one.tenants.push(summarise(cluster, cluster.choose(Some(given)).await?).await?);
    }
    Ok(one)
}

/// None unless `given` starts with this kind, in one of the ways that kubectl takes or prints it.
async fn find<K: Kind + DeserializeOwned + Default>(cluster: &Cluster, given: &str) -> Result<Option<K>, Failure> {
    let (kind, plural, namespace) = (K::kind(&()), K::plural(&()), &cluster.namespace);
    let is_kind = |word: &str| {
        let word = word.strip_suffix(&format!(".{}", K::group(&()))).unwrap_or(word);
        word.eq_ignore_ascii_case(&kind) || word.eq_ignore_ascii_case(&plural)
    };
    let Some((_, name)) = given.split_once('/').filter(|(word, _)| is_kind(word)) else { return Ok(None) };
    check_name(&kind, name)?;
    match cluster.look_up::<K>(Some(namespace), name).await?.permitted()? {
        Some(stored) => Ok(Some(leniently(stored))),
        None => Err(Failure::NoAnswer(format!(
            "namespace {namespace} has no {kind} {name}; `kubectl get {plural} -n {namespace}` lists those that it has"
        ))),
    }
}

/// A kind that the user may not list is left out, unless nothing is left.
async fn everything(cluster: &Cluster, everywhere: bool) -> Result<Summaries, Failure> {
    let namespace = (!everywhere).then_some(cluster.namespace.as_str());
    let mut all = Summaries {
        tenants: Vec::new(),
        claims: list::<BucketClaim, _>(cluster, namespace).await?,
        accesses: list::<BucketAccess, _>(cluster, namespace).await?,
    };
    let has_others = !all.claims.is_empty() || !all.accesses.is_empty();
    let tenants = match cluster.list(namespace).await {
        Err(Failure::Cluster(error)) if has_others && error.code() == Some(403) => {
            output::tell("note: you may not list tenants, so none is shown");
            Vec::new()
        }
        other => other?,
    };
    if tenants.is_empty() && !has_others {
        let place = namespace.map_or("this cluster".into(), |it| format!("namespace {it}"));
        let message = format!("{place} has no Tenant, BucketClaim or BucketAccess; check --namespace and --context");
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
