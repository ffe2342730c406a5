//! Writes to Kubernetes.

use kube::api::{DeleteParams, DynamicObject, Patch, PatchParams, PostParams, Preconditions, PropagationPolicy};
use serde_json::{Value, json};
use tenantry_api::names;
use tenantry_runtime::{Context, Doing, Error};

use super::failure::Failure;
use crate::{
    json::{merged, trimmed},
    kinds::Kind,
    observe::is_child,
    plan::Target,
    problem::{Problem, Reason},
};

/// A resource version that lets an apply only create. The API server ignores it for a new object, and no existing one
/// has it.
const MUST_NOT_EXIST: &str = "1";

/// Returns the object as it is afterwards, if it is ours.
pub async fn create(
    context: &Context,
    kind: Kind,
    name: &str,
    object: &Value,
) -> Result<Option<DynamicObject>, Failure> {
    let error = match apply(context, kind, name, object, Some(MUST_NOT_EXIST)).await {
        Err(error) if error.is_conflict() => error,
        other => return Ok(Some(other?)),
    };
    let found = kind.api(context).get_metadata_opt(name).await.doing(|| format!("read {kind:?} {name}"))?;
    let holder = found.as_ref().map(|found| names::made_for(&found.metadata).filter(|_| is_child(&found.metadata)));
    match (kind, holder) {
        (_, None) | (Kind::POD, _) => Err(error.into()),
        (_, Some(Some(tenant))) if tenant == context.tenant.name() => Err(error.into()),
        // The user may have made the ServiceAccount, for example for a cloud identity, and the pods can use that one.
        (Kind::SERVICE_ACCOUNT, _) => Ok(None),
        (Kind::SERVICE, _) if name == context.tenant.spec.service_name() => {
            Err(Failure::Problem(Reason::NameTaken.because(format!(
                "Service {name} belongs to {}, and is left alone; set spec.serviceName to another name",
                holder.flatten().map_or("someone else".into(), |tenant| format!("Tenant {tenant}"))
            ))))
        }
        _ => Err(Error::Foreign { kind: format!("{kind:?}"), name: name.into() }.into()),
    }
}

/// Returns the object as it is afterwards.
pub async fn update(
    context: &Context,
    target: &Target,
    object: &Value,
    repairs: &[Value],
) -> Result<DynamicObject, Error> {
    let Target { kind, name, .. } = target;
    let mut version = target.resource_version.clone();
    if !repairs.is_empty() {
        let guard = json!({"op": "replace", "path": "/metadata/resourceVersion", "value": version});
        let operations = serde_json::from_value([&[guard], repairs].concat().into()).unwrap_or_default();
        version = patch(context, target, &Patch::Json(operations)).await?.resource_version;
    }
    apply(context, *kind, name, object, version.as_deref()).await
}

async fn apply(
    context: &Context,
    kind: Kind,
    name: &str,
    object: &Value,
    version: Option<&str>,
) -> Result<DynamicObject, Error> {
    let metadata = merged([object.get("metadata").cloned().unwrap_or_default(), json!({"resourceVersion": version})]);
    let object = merged([object.clone(), json!({"metadata": metadata})]);
    let params = PatchParams::apply(context.field_manager()).force().validation_strict();
    let applied = kind.api(context).patch(name, &params, &Patch::Apply(object)).await;
    if kind == Kind::SECRET {
        context.forget_secret(name);
    }
    let mut applied = applied.doing(|| format!("apply {kind:?} {name}"))?;
    applied.metadata.managed_fields = None;
    Ok(applied)
}

/// Deletes an object and orphans its pods, if a dry run accepts `successor`. The API server validates a new object
/// before it checks the name, so a conflict means that it is valid.
pub async fn delete_for_replacement(context: &Context, target: &Target, successor: &Value) -> Result<(), Error> {
    let action = || format!("replace {:?} {}", target.kind, target.name);
    let successor: DynamicObject =
        serde_json::from_value(successor.clone()).map_err(kube::Error::SerdeError).doing(action)?;
    let dry_run = PostParams { dry_run: true, ..PostParams::default() };
    let orphan = DeleteParams { propagation_policy: Some(PropagationPolicy::Orphan), ..DeleteParams::default() };
    match target.kind.api(context).create(&dry_run, &successor).await.doing(action) {
        Err(error) if !error.is_conflict() => Err(error),
        _ => remove(context, target, orphan).await,
    }
}

pub async fn delete(context: &Context, target: &Target, grace_period_seconds: Option<u32>) -> Result<(), Error> {
    remove(context, target, DeleteParams { grace_period_seconds, ..DeleteParams::background() }).await
}

async fn remove(context: &Context, target: &Target, params: DeleteParams) -> Result<(), Error> {
    let Target { kind, name, uid, resource_version } = target.clone();
    let params = params.preconditions(Preconditions { uid, resource_version });
    kind.api(context).delete_opt(&name, &params).await.doing(|| format!("delete {kind:?} {name}")).map(drop)
}

pub async fn set_owners(context: &Context, target: &Target, owners: &Value) -> Result<(), Error> {
    let metadata = merged([preconditions(target), json!({"ownerReferences": owners})]);
    patch(context, target, &Patch::Merge(json!({"metadata": metadata}))).await.map(drop)
}

pub async fn merge(context: &Context, target: &Target, change: &Value) -> Result<(), Error> {
    let metadata = merged([change.get("metadata").cloned().unwrap_or_default(), preconditions(target)]);
    patch(context, target, &Patch::Merge(merged([change.clone(), json!({"metadata": metadata})]))).await?;
    if target.kind == Kind::SECRET {
        context.forget_secret(&target.name);
    }
    Ok(())
}

pub async fn grow(context: &Context, target: &Target, size: &str) -> Result<(), Failure> {
    let remedy = "set allowVolumeExpansion on the storage class, or restore the size and add a pool";
    request_size(context, target, size, |error| Reason::VolumeCannotGrow.because(format!("{error}; {remedy}"))).await
}

pub async fn auto_grow(context: &Context, target: &Target, size: &str, state: &str) -> Result<(), Failure> {
    let remedy = "set allowVolumeExpansion on the storage class, or add a pool";
    let refusal =
        |error| Reason::VolumesFilling.because(format!("{state}, and its volumes cannot grow: {error}; {remedy}"));
    request_size(context, target, size, refusal).await
}

async fn request_size(
    context: &Context,
    target: &Target,
    size: &str,
    refusal: impl FnOnce(Error) -> Problem,
) -> Result<(), Failure> {
    let change = json!({"metadata": preconditions(target), "spec": {"resources": {"requests": {"storage": size}}}});
    match patch(context, target, &Patch::Merge(change)).await {
        Err(error) if error.needs_a_person() => Err(Failure::Problem(refusal(error))),
        other => Ok(other.map(drop)?),
    }
}

fn preconditions(target: &Target) -> Value {
    trimmed(json!({"uid": target.uid, "resourceVersion": target.resource_version}))
}

async fn patch(context: &Context, target: &Target, patch: &Patch<Value>) -> Result<kube::api::ObjectMeta, Error> {
    let Target { kind, name, .. } = target;
    let params = PatchParams { field_manager: Some(context.field_manager().into()), ..PatchParams::default() };
    let patched = kind.api(context).patch_metadata(name, &params, patch).await;
    Ok(patched.doing(|| format!("change {kind:?} {name}"))?.metadata)
}
