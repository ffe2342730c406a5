//! Checks whether a new name for root is in use. MinIO gives root's rights to every access key whose user has that
//! name.

use tenantry_api::{
    Tenant,
    iam::SecretKeys,
    limits,
    names::{Names, ROOT_USER},
};
use tenantry_minio::Client;
use tenantry_runtime::{Context, Error, Source, text};

use crate::{
    environment::{self, root},
    keys::METRICS_ACCESS_KEY,
    observed::{Observed, RootName},
};

/// The keys under which the IAM controller looks for an access key, in lower case.
const USUAL_KEYS: [&str; 4] = ["console_access_key", "aws_access_key_id", "accesskey", "username"];

pub async fn check(context: &Context, observed: &Observed, server: Option<&Client>) -> RootName {
    let Some(name) = new_name(&context.tenant, observed) else { return RootName::Unchecked };
    match (declared(context, &name).await, server) {
        (Ok(Some(secret)), _) => RootName::Declared(secret),
        (Ok(None), Some(server)) => match server.user(&name).await {
            Ok(None) => match keys_of_root(context, observed, server).await {
                Some(0) => RootName::Free,
                Some(count) => RootName::EndsKeys(count),
                None => RootName::Unchecked,
            },
            Ok(Some(_)) => RootName::InMinio,
            Err(error) if error.code() == Some("XMinioIAMActionNotAllowed") => RootName::InMinio,
            Err(_) => RootName::Unchecked,
        },
        _ => RootName::Unchecked,
    }
}

/// How many access keys root has made. The key for metrics does not count, since the operator makes it again.
async fn keys_of_root(context: &Context, observed: &Observed, server: &Client) -> Option<usize> {
    let metrics = observed.sources.secret(&Names::of(&context.tenant).metrics_secret());
    let metrics = metrics.and_then(|secret| secret.text(METRICS_ACCESS_KEY));
    let root = &server.credentials().access_key;
    let keys = server.export_iam().await.ok()?.access_keys;
    Some(keys.iter().filter(|(name, key)| key.parent == *root && Some(name.as_str()) != metrics).count())
}

fn new_name(tenant: &Tenant, observed: &Observed) -> Option<String> {
    let record = observed.record.as_ref().filter(|_| limits::check(&tenant.spec).is_ok())?;
    let mut variables = environment::resolve(tenant, &observed.sources, "").ok()?;
    root::add_credentials(tenant, &observed.sources, &mut variables).ok()?;
    variables.remove(ROOT_USER).filter(|name| match observed.environment() {
        Some(in_force) => in_force.get(ROOT_USER) != Some(name),
        None => record.renames_root(name),
    })
}

/// The Secret of the user or access key that has `name`.
async fn declared(context: &Context, name: &str) -> Result<Option<String>, Error> {
    let users = &context.tenant.spec.users;
    let mut entries = Vec::from_iter(users.iter().map(|user| (&user.name, &user.keys)));
    entries.extend(users.iter().flat_map(|user| user.access_keys.iter().flatten()).map(|key| (&key.name, &key.keys)));
    let mut bytes = 0;
    for (entry, keys) in entries {
        let Some(secret) = context.secret(entry).await? else { continue };
        bytes += secret.data.values().map(Vec::len).sum::<usize>();
        if bytes > limits::SOURCE_BYTES {
            context.forget_secret(entry);
        }
        if holds(&secret, keys.as_ref(), name) {
            return Ok(Some(entry.clone()));
        }
    }
    Ok(None)
}

fn holds(secret: &Source, keys: Option<&SecretKeys>, name: &str) -> bool {
    let is_access_key = |key: &&String| {
        keys.is_some_and(|keys| keys.access_key == **key) || USUAL_KEYS.contains(&&*key.to_ascii_lowercase())
    };
    let mut names = secret.data.keys().filter(is_access_key).filter_map(|key| secret.text(key));
    names.any(|found| text::trim(found) == name)
}

#[cfg(test)]
mod tests {
    use tenantry_api::StringMap;

    use super::*;

    #[test]
    fn a_name_counts_under_each_key_that_can_hold_an_access_key() {
        let keys = SecretKeys { access_key: "id".into(), secret_key: "key".into() };
        let under = |key: &str| holds(&StringMap::from([(key.into(), "ops\n".into())]).into(), Some(&keys), "ops");
        assert_eq!(["id", "username", "accessKey", "AWS_ACCESS_KEY_ID", "CONSOLE_ACCESS_KEY"].map(under), [true; 5]);
        assert!(!under("team"));
    }
}
