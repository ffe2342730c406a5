//! Finds what MinIO's operator left behind. Its objects carry no label of ours, so they are found by name and owner.

use k8s_openapi::api::core::v1::Pod;
use kube::{
    ResourceExt,
    api::{DynamicObject, ListParams, ObjectMeta},
};
use serde_json::json;
use tenantry_api::names::{self, Names};
use tenantry_runtime::{Context, Doing, Error, pages};

use crate::{
    kinds::Kind,
    observed::{Child, Observed},
    pods,
    record::Takeover,
};

/// An annotation of every pod template that MinIO's operator writes.
const THEIR_REVISION: &str = "min.io/revision";

pub(super) async fn find(context: &Context, seen: &mut Observed) -> Result<(), Error> {
    let (spec, names) = (&context.tenant.spec, Names::of(&context.tenant));
    let stage = seen.record.as_ref().and_then(|record| record.takeover);
    let rewritten = seen.children.pool_sets().any(|set| is_their_pool(names, set));
    let params = ListParams::default().labels(&names.selector());
    let is_adopting = !seen.children.taken.is_empty() || rewritten || stage == Some(Takeover::Adopting);
    if is_adopting {
        let keep = |set| Some(Child::new(Kind::STATEFUL_SET, set)).filter(|set| is_their_pool(names, set));
        let sets = pages::list(&Kind::STATEFUL_SET.api(context), &params, keep).await;
        sets.doing(|| "list StatefulSets".into())?.into_iter().for_each(|set| inherit(seen, set));

        let services =
            [names.headless_service(), spec.service_name().into(), names.console_service(), names.kes_service()];
        let secrets = [names.tls_secret(), names.kes_tls_secret(), names.kes_identity_secret()];
        let named = (services.map(|name| (Kind::SERVICE, name)).into_iter())
            .chain(secrets.map(|name| (Kind::SECRET, name)))
            .chain([(Kind::SERVICE_ACCOUNT, names.service_account()), (Kind::STATEFUL_SET, names.kes())]);
        let has_pools = stage.is_some() || seen.children.pool_sets().any(|set| set.inherited);
        for (kind, name) in named {
            let found = read(context, kind, &name).await?.filter(|it| names::made_for(&it.metadata).is_none());
            let is_theirs = |it: &Child| is_owned(names, &it.metadata) || (has_pools && is_orphan(names, it));
            found.filter(is_theirs).into_iter().for_each(|child| inherit(seen, child));
        }
    }
    // A StatefulSet may make one more pod from its old template just after it was adopted.
    if is_adopting || stage.is_some() {
        let is_server = |pod: &Pod| {
            let set = names.pool(pods::pool(pod));
            pod.owner_references().iter().any(|owner| owner.kind == "StatefulSet" && owner.name == set)
        };
        let is_unmarked = |pod: &Pod| pods::annotation(pod, pods::EPOCH).is_empty() && is_server(pod);
        let keep = |pod| Some(pod).filter(is_unmarked);
        seen.legacy.pods = pages::list(&context.api(), &params, keep).await.doing(|| "list pods".into())?;
        seen.pods.retain(|pod| !is_unmarked(pod));
    }
    if stage.is_some() {
        let is_theirs = |it: &Child| is_owned(names, &it.metadata) || is_orphan(names, it);
        let role = read(context, Kind::ROLE, &names.child("role")).await?;
        // A binding to a Role of the user's own is the user's too.
        if role.as_ref().is_none_or(is_theirs) {
            let binding = read(context, Kind::ROLE_BINDING, &names.child("binding")).await?;
            seen.legacy.grants = binding.filter(is_theirs).into_iter().chain(role).collect();
        }
    }
    if spec.bucket_dns() && !seen.children.forbidden_kinds.contains(&Kind::SERVICE) {
        let keep = |service: DynamicObject| {
            let service = Child::new(Kind::SERVICE, service);
            match seen.children.get(Kind::SERVICE, service.name()) {
                Some(_) => {}
                None if service.is_external_name() && is_owned(names, &service.metadata) => return Some(service),
                None => drop(seen.others_services.insert(service.name().into())),
            }
            None
        };
        let aliases = pages::list(&Kind::SERVICE.api(context), &ListParams::default(), keep).await;
        aliases.doing(|| "list Services".into())?.into_iter().for_each(|alias| inherit(seen, alias));
    }
    Ok(())
}

async fn read(context: &Context, kind: Kind, name: &str) -> Result<Option<Child>, Error> {
    let found = kind.api(context).get_opt(name).await.doing(|| format!("read {kind:?} {name}"))?;
    Ok(found.map(|object| Child::new(kind, object)))
}

fn inherit(seen: &mut Observed, child: Child) {
    seen.children.taken.remove(&(child.kind, child.name().into()));
    seen.children.insert(Child { inherited: true, ..child });
}

/// Whether MinIO's operator made a pool's StatefulSet. Its template tells, since one that went back to that operator
/// may keep our labels.
fn is_their_pool(names: Names<'_>, set: &Child) -> bool {
    let selector = |label| set.body.pointer("/spec/selector/matchLabels")?.get(label)?.as_str();
    let is_theirs = set.pod_annotation(THEIR_REVISION).is_some()
        || (is_owned(names, &set.metadata) && names::made_for(&set.metadata).is_none());
    is_theirs
        && set.pod_annotation(pods::EPOCH).is_none()
        && set.container(names::CONTAINER).is_some()
        && selector(names::TENANT) == Some(names.tenant)
        && selector(names::POOL).is_some()
}

/// Owners are compared by name, since a restore from backup gives the Tenant another UID.
fn is_owned(names: Names<'_>, object: &ObjectMeta) -> bool {
    object.owner_references.iter().flatten().any(|owner| owner.kind == "Tenant" && owner.name == names.tenant)
}

/// Whether an object has lost its owner, and is otherwise as MinIO's operator makes it.
fn is_orphan(names: Names<'_>, child: &Child) -> bool {
    let selectors = [json!({names::TENANT: names.tenant}), json!({names::KES: names.kes()})];
    let is_selector = |pointer| child.body.pointer(pointer).is_some_and(|it| selectors.contains(it));
    let about_tenants = |rule: &serde_json::Value| rule.get("resources") == Some(&json!(["tenants"]));
    child.metadata.owner_references.as_ref().is_none_or(Vec::is_empty)
        && match child.kind {
            Kind::SERVICE => is_selector("/spec/selector"),
            Kind::STATEFUL_SET => is_selector("/spec/selector/matchLabels"),
            Kind::SECRET => child.label(names::TENANT) == Some(names.tenant) || child.label(names::KES).is_some(),
            Kind::ROLE => {
                child.body.get("rules").and_then(|it| it.as_array()).is_some_and(|it| it.iter().any(about_tenants))
            }
            Kind::ROLE_BINDING => child.body.pointer("/roleRef/name").is_some_and(|it| *it == names.child("role")),
            _ => false,
        }
}
