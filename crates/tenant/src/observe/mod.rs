//! Reads what a plan is made from.

mod cache;
mod children;
mod drains;
mod legacy;
mod root_name;
mod servers;
mod targets;

use std::collections::BTreeSet;

pub use cache::{Cache, List};
pub use children::{is_child, may_need, watched_kinds};
use futures::future;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, PersistentVolumeClaim, Pod, Secret};
use kube::api::{ListParams, ObjectMeta};
pub use servers::{Clients, Probes, reach_all_drives, without_iam};
use tenantry_api::{
    Tenant, limits,
    names::{self, Names},
};
use tenantry_runtime::{Context, Doing, Error, Stored, csr, pages};
use tokio::sync::Semaphore;

use crate::{
    claims,
    environment::{self, kms},
    keys::PRIVATE_KEY,
    kinds::Kind,
    observed::{Child, Observed},
    plan, pods,
    record::Record,
    signing,
    sources::Sources,
};

/// Bounds memory when many Tenants change at once. A pass makes up to ten calls at once, so six keep every connection to the
/// API server busy. No call to MinIO is made with a permit, so a server that hangs keeps no other Tenant waiting.
static READERS: Semaphore = Semaphore::const_new(6);

/// Reads Kubernetes. [`Probes::servers`] then asks MinIO.
pub async fn kubernetes(context: &Context) -> Result<(Observed, Stored<Record>), Error> {
    through(context, &mut Cache::empty()).await
}

/// [`kubernetes`], for what `cache` lacks.
pub async fn through(context: &Context, cache: &mut Cache) -> Result<(Observed, Stored<Record>), Error> {
    let _permit = READERS.acquire().await;
    Box::pin(read(context, cache)).await
}

/// Begins a cache for a Tenant that may be new. If it has no Secret and no StatefulSet, the lists that decide nothing about
/// its data are presumed empty.
pub async fn begin(context: &Context) -> Result<Cache, Error> {
    let (_permit, mut cache) = (READERS.acquire().await, Cache::empty());
    let essential = children::list(context, &cache, children::ESSENTIAL.into_iter());
    let (children, kept) = future::try_join(essential, cache.list(List::Kept, kept(context))).await?;
    if children.ours.is_empty() && kept.is_some_and(|kept| kept.is_empty()) {
        cache.presume_empty(children::presumable(&context.tenant));
    }
    Ok(cache)
}

async fn read(context: &Context, cache: &mut Cache) -> Result<(Observed, Stored<Record>), Error> {
    let (spec, names) = (&context.tenant.spec, Names::of(&context.tenant));
    // StatefulSets are listed before pods, so any pod that a current StatefulSet makes later has the current template.
    let known = cache.record.take();
    let record = async { if let Some(stored) = known { Ok(stored) } else { context.load_record::<Record>().await } };
    let (stored, children, kept) = future::try_join3(
        record,
        children::list(context, cache, plan::child_kinds()),
        cache.list(List::Kept, kept(context)),
    )
    .await?;
    let (pods, preflights, claims) = future::try_join3(
        cache.list(List::Servers, context.server_pods()),
        cache.list(List::Preflights, labelled_pods(context, names::PREFLIGHT, names.tenant)),
        cache.list(List::Claims, claims(context)),
    )
    .await?;
    let (kept, pods) = (kept.unwrap_or_default(), pods.unwrap_or_default());
    let (preflights, claims) = (preflights.unwrap_or_default(), claims.unwrap_or_default());
    let (now, record) = (Timestamp::now(), stored.get().cloned());
    let mut observed = Observed { now, record, children, kept, pods, preflights, claims, ..Observed::default() };
    // The plan refuses a spec beyond the limits, so nothing that it names is read.
    if limits::check(spec).is_err() {
        return Ok((observed, stored));
    }

    // A name that is taken later is found when the object is created.
    if !std::mem::take(&mut cache.has_free_names) {
        children::find_taken(context, &mut observed.children).await?;
    }
    cache.has_free_names = observed.children.taken.is_empty();
    if let Some(key) = observed.children.secret(&names.request_secret()).and_then(|mut data| data.remove(PRIVATE_KEY)) {
        observed.request = csr::find(context.client(), &signing::name(names, &key)).await?;
    }
    observed.sources = Sources::read(context).await?;
    if !spec.additional_volume_mounts.is_empty() {
        let wanted = environment::resolve(&context.tenant, &observed.sources, "").ok();
        let environments = wanted.into_iter().chain(observed.environment());
        let secrets: BTreeSet<_> = environments.flat_map(|it| kms::key_file_secrets(spec, &it)).collect();
        observed.sources.read_secrets(context, Vec::from_iter(secrets)).await?;
    }
    legacy::find(context, &mut observed).await?;
    observed.claims_in_use = claims_in_use(context, observed.record.as_ref()).await?;
    if observed.children.get(Kind::STATEFUL_SET, &names.kes()).is_some() {
        observed.kes_pods = labelled_pods(context, names::KES, &names.kes()).await?;
    }
    match events(context, &observed).await {
        Err(error) if error.code() == Some(403) => observed.events_forbidden = true,
        events => observed.events = events?,
    }
    Ok((observed, stored))
}

async fn kept(context: &Context) -> Result<Vec<ObjectMeta>, Error> {
    let params = ListParams::default().labels(&format!("{}={}", names::KEPT_WITH_VOLUMES, context.tenant.name()));
    let keep = |metadata| Some(ObjectMeta { managed_fields: None, ..metadata });
    pages::list_metadata(&context.api::<Secret>(), &params, keep).await.doing(|| "list Secrets".into())
}

async fn labelled_pods(context: &Context, label: &str, value: &str) -> Result<Vec<Pod>, Error> {
    let params = ListParams::default().labels(&format!("{label}={value}"));
    pages::list(&context.api(), &params, Some).await.doing(|| "list pods".into())
}

/// It lists every claim in the namespace, since one that the user made in advance has no label of ours.
async fn claims(context: &Context) -> Result<Vec<PersistentVolumeClaim>, Error> {
    let keep = |mut claim: PersistentVolumeClaim| {
        claim.metadata.managed_fields = None;
        concerns(&context.tenant, &claim.metadata).then_some(claim)
    };
    pages::list(&context.api(), &ListParams::default(), keep).await.doing(|| "list PersistentVolumeClaims".into())
}

fn concerns(tenant: &Tenant, claim: &ObjectMeta) -> bool {
    let (spec, name) = (&tenant.spec, claim.name.as_deref().unwrap_or_default());
    let volumes = spec.additional_volumes.iter().chain(spec.side_cars.iter().flat_map(|it| &it.volumes));
    name.contains(&format!("-{}-", tenant.name()))
        || spec.pools.iter().any(|pool| pool.existing_claims.iter().any(|it| it == name))
        || (claims::has_existing_mark(claim) && names::made_for(claim) == Some(tenant.name()))
        || claim.owner_references.iter().flatten().any(|owner| owner.name == tenant.name())
        || volumes.filter_map(|volume| volume.persistent_volume_claim.as_ref()).any(|it| it.claim_name == name)
}

/// Fills in [`Observed::claims_in_use`]. No watch reports the pods of others, so only a pass finds them.
async fn claims_in_use(context: &Context, record: Option<&Record>) -> Result<Vec<(String, String)>, Error> {
    let pools =
        context.tenant.spec.pools.iter().chain(record.into_iter().flat_map(|it| it.pools.values().map(Box::as_ref)));
    let existing: BTreeSet<_> = pools.flat_map(|pool| &pool.existing_claims).map(String::as_str).collect();
    if existing.is_empty() {
        return Ok(Vec::new());
    }
    let keep = |pod: Pod| {
        let is_ours = names::made_for(&pod.metadata) == Some(context.tenant.name());
        let claim = pods::writable_claims(&pod).find(|claim| !is_ours && existing.contains(claim))?;
        Some((pods::name(&pod).to_owned(), claim.to_owned()))
    };
    pages::list(&context.api(), &ListParams::default(), keep).await.doing(|| "list pods".into())
}

/// Some causes are recorded nowhere but in Events. They are read once a wait is no longer routine.
async fn events(context: &Context, observed: &Observed) -> Result<Vec<Event>, Error> {
    let mut selectors = BTreeSet::new();
    let all = observed.pods.iter().chain(&observed.preflights).chain(&observed.kes_pods);
    let is_overdue = |metadata| observed.age(metadata) > plan::ROUTINE_SECONDS;
    for pod in all.clone().filter(|pod| pods::phase(pod) == "Pending" && is_overdue(&pod.metadata)) {
        selectors.insert(match pods::node(pod) {
            Some(_) => "involvedObject.kind=Pod,type=Warning",
            None => "involvedObject.kind=PersistentVolumeClaim",
        });
    }
    let lacks_pods = |set: &Child| set.number("/status/replicas") < set.number("/spec/replicas");
    if observed.children.of_kind(Kind::STATEFUL_SET).any(|set| lacks_pods(set) && is_overdue(&set.metadata)) {
        selectors.insert("involvedObject.kind=StatefulSet");
    }
    let claims = observed.claims.iter().map(|claim| &claim.metadata);
    let sets = observed.children.of_kind(Kind::STATEFUL_SET).map(|set| &set.metadata);
    let ours: BTreeSet<_> = all.map(|pod| &pod.metadata).chain(claims).chain(sets).map(|it| &it.uid).collect();
    let mut events = Vec::new();
    for selector in selectors {
        let keep = |event: Event| {
            ours.contains(&event.involved_object.uid).then(|| Event { metadata: ObjectMeta::default(), ..event })
        };
        let params = ListParams::default().fields(selector).limit(500);
        events.extend(pages::list(&context.api(), &params, keep).await.doing(|| "list Events".into())?);
    }
    Ok(events)
}
