//! Secrets with generated credentials, which hold all that an AWS SDK reads from its environment.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::api::core::v1::{Secret, Service};
use kube::api::{Patch, PatchParams};
use serde_json::json;
use tenantry_api::{StringMap, external, names};
use tenantry_minio::Credentials;
use tenantry_runtime::{Connection, Context, Doing, Error, Source, digest, random_text};

use crate::{
    Problem, Reason, Record,
    item::require,
    sources::unreadable,
    validate::{ACCESS_KEY_LENGTH, AWS_KEYS, Reference},
};

const ENDPOINT: &str = "AWS_ENDPOINT_URL";
const REGION: &str = "AWS_REGION";
pub const SECRET_KEY_LENGTH: usize = 40;

/// Reads a Secret that has `generate: true`, after making it if it is missing.
pub async fn secret(
    cx: &Context,
    reference: &Reference<'_>,
    connection: &Connection,
    record: &Record,
) -> Result<Option<Arc<Source>>, Problem> {
    let name = reference.name;
    let current = cx.secret(name).await.map_err(unreadable)?;
    current.iter().try_for_each(|secret| check_owner(cx, name, secret))?;
    if current.as_ref().is_some_and(|secret| !is_outdated(cx, secret, connection)) {
        return Ok(current);
    }
    let written = match (&current, check_service(cx).await) {
        (None, checked) => {
            checked?;
            create(cx, reference, connection, record).await
        }
        (Some(secret), Ok(())) => redirect(cx, name, secret, connection).await,
        (Some(_), Err(_)) => return Ok(current),
    };
    if let Err(error) = written
        && !error.is_conflict()
    {
        return Err(unreadable(error));
    }
    // Another Tenant may have been first to make it.
    let stored = cx.secret(name).await.map_err(unreadable)?;
    stored.iter().try_for_each(|secret| check_owner(cx, name, secret)).map(|()| stored.clone())
}

/// Refuses a Secret that was generated for another Tenant. One credential opens two Tenants only if a user asks for it.
pub fn check_owner(cx: &Context, name: &str, secret: &Source) -> Result<(), Problem> {
    secret.made_for.iter().filter(|other| **other != cx.tenant.qualified_name()).try_for_each(|other| {
        Err(Reason::SecretTaken.because(format!(
            "Secret {name} was generated for {}; choose another name, or remove generate to give its \
             credentials access to both Tenants",
            external::describe(other)
        )))
    })
}

/// Fails if the S3 Service belongs to someone else, because the Secret's endpoint would lead to their servers.
async fn check_service(cx: &Context) -> Result<(), Problem> {
    if cx.tenant.is_external() {
        return Ok(());
    }
    let name = cx.tenant.spec.service_name();
    let service = cx.api::<Service>().get_metadata_opt(name).await.doing(|| format!("read Service {name}"));
    let is_own = service.map_err(unreadable)?.is_none_or(|it| names::made_for(&it.metadata) == Some(cx.tenant.name()));
    let message = format!("Service {name} is not this Tenant's, so its Secret would point elsewhere; set serviceName");
    require(is_own, Reason::DependencyPending, message)
}

/// Chooses the access key for a missing Secret. Deleting the Secret rotates the password and keeps the account. A new
/// key derives from the deployment ID and the entry, so that it is found with no record too. Never change the method.
pub fn access_key(reference: &Reference<'_>, record: &Record) -> String {
    let known = record.entries(reference.kind).filter(|(name, entry)| entry.label(name) == reference.name);
    let present = known.min_by_key(|(_, entry)| entry.replaced_at.is_some());
    let derived =
        || access_key_of([1, 2].map(|half| digest(&(record.deployment_id(), reference.kind, reference.name, half))));
    present.map_or_else(derived, |(name, _)| name.into())
}

/// The access key that follows `present` in a rotation.
pub fn derived_access_key(record: &Record, reference: &Reference<'_>, present: &str) -> String {
    access_key_of([1, 2].map(|half| digest(&(record.deployment_id(), reference.name, present, half))))
}

fn access_key_of(digests: [String; 2]) -> String {
    digests.concat().to_ascii_uppercase().chars().take(ACCESS_KEY_LENGTH).collect()
}

/// The keys and values under which a generated Secret holds its credentials.
pub fn entries(reference: &Reference<'_>, credentials: &Credentials) -> StringMap {
    let pair = [credentials.access_key.as_str(), credentials.secret_key.expose()];
    let custom = reference.keys.map(|keys| [keys.access_key.as_str(), keys.secret_key.as_str()]);
    let all = [AWS_KEYS].into_iter().chain(custom).flat_map(|keys| keys.into_iter().zip(pair));
    all.map(|(key, value)| (key.into(), value.into())).collect()
}

async fn create(
    cx: &Context,
    reference: &Reference<'_>,
    connection: &Connection,
    record: &Record,
) -> Result<(), Error> {
    let credentials = Credentials::new(access_key(reference, record), random_text(SECRET_KEY_LENGTH)?);
    let location = location(connection).into_iter().map(|(key, value)| (key.into(), value.into()));
    let data = location.chain(entries(reference, &credentials)).map(|(key, value)| (key, value.into())).collect();
    cx.create_kept_secret(reference.name, "credentials", data).await.map(drop)
}

fn location(connection: &Connection) -> BTreeMap<&str, &str> {
    [(ENDPOINT, connection.url.as_str()), (REGION, connection.client.region())].into()
}

/// Whether a generated Secret has an old endpoint or region. In a Tenant's, an endpoint outside the cluster was set
/// by hand, and stays.
fn is_outdated(cx: &Context, secret: &Source, connection: &Connection) -> bool {
    let is_inside = |url: &str| url.contains(&format!(".{}.svc.", cx.tenant.namespace()));
    secret.made_for == Some(cx.tenant.qualified_name())
        && location(connection).iter().any(|(key, value)| secret.text(key) != Some(value))
        && (cx.tenant.is_external() || secret.text(ENDPOINT).is_some_and(is_inside))
}

async fn redirect(cx: &Context, name: &str, secret: &Source, connection: &Connection) -> Result<(), Error> {
    let patch = json!({"metadata": {"resourceVersion": secret.resource_version}, "stringData": location(connection)});
    let params = PatchParams { field_manager: Some(cx.field_manager().into()), ..PatchParams::default() };
    let written = cx.api::<Secret>().patch_metadata(name, &params, &Patch::Merge(patch)).await;
    cx.forget_secret(name);
    written.doing(|| format!("update the endpoint in Secret {name}")).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Kind, record::Entry, validate::looks_generated};

    #[test]
    fn an_account_is_found_again_with_or_without_the_record() {
        let (reference, mut record) =
            (Reference { kind: Kind::User, name: "app", keys: None, generate: true }, Record::default());
        record.bind("d");
        // for half in 1 2; do printf '["d","User","app",%s]' $half | sha256sum; done
        assert_eq!(access_key(&reference, &record), "5407281E24A8338A84EE");
        assert!(looks_generated(&access_key(&reference, &record)));
        record.insert(Kind::User, "EARLIER", Entry { secret: Some("app".into()), ..Entry::default() });
        assert_eq!(access_key(&reference, &record), "EARLIER");
    }
}
