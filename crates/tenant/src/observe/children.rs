//! Lists a Tenant's children.

use futures::future;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::{ApiResource, DynamicObject, ListParams, ObjectMeta};
use tenantry_api::{
    Issuer, Tenant,
    names::{self, Names},
};
use tenantry_runtime::{Context, Doing, Error, pages};

use super::cache::{Cache, List};
use crate::{
    kinds::Kind,
    observed::{Child, Children},
    plan,
};

/// The kinds whose changes start a pass, beside Secrets and ConfigMaps.
pub fn watched_kinds() -> Vec<ApiResource> {
    let children = plan::child_kinds().filter(|kind| ![Kind::SECRET, Kind::CONFIG_MAP].contains(kind));
    children.chain([Kind::POD, Kind::CLAIM, Kind::SIGNING_REQUEST]).map(Kind::resource).collect()
}

/// Whether a Tenant may have objects of the kind with this name. Only the kinds that a CRD defines are ruled out.
pub fn may_need(tenant: &Tenant, kind: &str) -> bool {
    (kind != Kind::CERTIFICATE.name() || tenant.spec.issuer() == Some(Issuer::CertManager))
        && (kind != Kind::SERVICE_MONITOR.name() || tenant.spec.service_monitor())
}

/// The lists that can be presumed empty for a new Tenant. Only its list tells whether a kind's CRD is installed.
pub fn presumable(tenant: &Tenant) -> impl Iterator<Item = List> {
    let is_read = |kind: &Kind| {
        ESSENTIAL.contains(kind)
            || ([Kind::CERTIFICATE, Kind::SERVICE_MONITOR].contains(kind) && may_need(tenant, kind.name()))
    };
    plan::child_kinds().filter(move |kind| !is_read(kind)).map(List::Children).chain([List::Preflights])
}

/// These hold the settings in force, so a pass cannot go on without them.
pub const ESSENTIAL: [Kind; 2] = [Kind::SECRET, Kind::STATEFUL_SET];

pub async fn list(context: &Context, cache: &Cache, kinds: impl Iterator<Item = Kind>) -> Result<Children, Error> {
    let names = Names::of(&context.tenant);
    let params = &ListParams::default().labels(&format!("{},!{}", names.own_selector(), names::KEPT_WITH_VOLUMES));
    let lists = kinds.map(async |kind| {
        let keep = |mut object: DynamicObject| {
            object.metadata.managed_fields = None;
            is_child(&object.metadata).then_some(object)
        };
        let read = async { pages::list(&kind.api(context), params, keep).await.doing(|| format!("list {kind:?}s")) };
        (kind, cache.list(List::Children(kind), read).await)
    });
    let mut children = Children::default();
    for (kind, list) in future::join_all(lists).await {
        match list {
            Ok(Some(list)) => children.ours.extend(list.into_iter().map(|object| Child::new(kind, object))),
            Ok(None) => drop(children.unknown_kinds.insert(kind)),
            Err(error) if error.code() == Some(403) && !ESSENTIAL.contains(&kind) => {
                children.forbidden_kinds.push(kind)
            }
            Err(error) => return Err(error),
        }
    }
    Ok(children)
}

/// Fills in [`Children::taken`].
pub async fn find_taken(context: &Context, children: &mut Children) -> Result<(), Error> {
    let names = Names::of(&context.tenant);
    let sets = context.tenant.spec.pools.iter().map(|pool| (Kind::STATEFUL_SET, pool.stateful_set(names)));
    for (kind, name) in sets.chain([(Kind::SERVICE, context.tenant.headless_service())]) {
        if children.get(kind, &name).is_none()
            && !children.forbidden_kinds.contains(&kind)
            && names::is_object_name(&name)
        {
            let found = kind.api(context).get_metadata_opt(&name).await.doing(|| format!("read {kind:?} {name}"))?;
            children.taken.extend(found.map(|_| (kind, name)));
        }
    }
    Ok(())
}

/// Whether an object with our labels is a child. Kept Secrets are not, nor is what another controller derives from a
/// child and gives the same labels.
pub fn is_child(metadata: &ObjectMeta) -> bool {
    let is_another = |owner: &OwnerReference| owner.controller == Some(true) && owner.kind != "Tenant";
    let is_kept = metadata.labels.as_ref().is_some_and(|labels| labels.contains_key(names::KEPT_WITH_VOLUMES));
    !is_kept && !metadata.owner_references.iter().flatten().any(is_another)
}
