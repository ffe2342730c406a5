//! Secrets with generated credentials, which hold all that an AWS SDK reads from its environment.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::api::core::v1::Secret;
use kube::api::{Patch, PatchParams};
use serde_json::json;
use tenantry_runtime::{Connection, Context, Doing, Error, Source, random_text};

use crate::{
    Record,
    validate::{AWS_KEYS, Reference},
};

const ENDPOINT: &str = "AWS_ENDPOINT_URL";
const REGION: &str = "AWS_REGION";
/// The longest that MinIO allows for a user's access key.
const KEY_LENGTHS: [usize; 2] = [20, 40];

/// Reads a Secret that has `generate: true`, after making it if it is missing.
pub async fn secret(
    cx: &Context,
    reference: &Reference<'_>,
    connection: &Connection,
    record: &Record,
) -> Result<Option<Arc<Source>>, Error> {
    let name = reference.name;
    let written = match cx.secret(name).await? {
        None => create(cx, reference, connection, record).await,
        Some(secret) if is_outdated(cx, &secret, connection) => redirect(cx, name, &secret, connection).await,
        current => return Ok(current),
    };
    match written {
        Err(error) if !error.is_conflict() => Err(error),
        _ => cx.secret(name).await,
    }
}

async fn create(
    cx: &Context,
    reference: &Reference<'_>,
    connection: &Connection,
    record: &Record,
) -> Result<(), Error> {
    let [access_key, secret_key] = KEY_LENGTHS.map(random_text);
    // Deleting the Secret rotates the password. The account stays, and with it any keys that its owner made.
    let known = record.entries(reference.kind).find(|(name, entry)| entry.label(name) == reference.name);
    let pair = [known.map_or(access_key?.to_ascii_uppercase(), |(name, _)| name.into()), secret_key?];

    let custom = reference.keys.map(|keys| [keys.access_key.as_str(), keys.secret_key.as_str()]);
    let credentials = [AWS_KEYS].into_iter().chain(custom).flat_map(|keys| keys.into_iter().zip(&pair));
    let mut data = location(connection);
    data.extend(credentials.map(|(key, value)| (key, value.as_str())));
    let data = data.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
    cx.create_kept_secret(reference.name, "credentials", data).await.map(drop)
}

fn location(connection: &Connection) -> BTreeMap<&str, &str> {
    [(ENDPOINT, connection.url.as_str()), (REGION, connection.client.region())].into()
}

/// Whether a Secret of ours points to where the Tenant was. An address outside the cluster is someone's choice.
fn is_outdated(cx: &Context, secret: &Source, connection: &Connection) -> bool {
    secret.made_for.as_deref() == Some(cx.tenant.name())
        && location(connection).iter().any(|(key, value)| secret.text(key) != Some(value))
        && secret.text(ENDPOINT).is_some_and(|url| url.contains(&format!(".{}.svc.", cx.tenant.namespace())))
}

async fn redirect(cx: &Context, name: &str, secret: &Source, connection: &Connection) -> Result<(), Error> {
    let patch = json!({"metadata": {"resourceVersion": secret.resource_version}, "stringData": location(connection)});
    let params = PatchParams { field_manager: Some(cx.field_manager().into()), ..PatchParams::default() };
    let written = cx.api::<Secret>().patch_metadata(name, &params, &Patch::Merge(patch)).await;
    cx.forget_secret(name);
    written.doing(|| format!("update the endpoint in Secret {name}")).map(drop)
}
