//! What can be known to be wrong with `backup` and `restoreFrom` from the spec alone. A mistake in `backup` never
//! holds up the servers.

use tenantry_api::{
    NameRef, TenantSpec,
    backup::{BackupOptions, BackupTarget, RestoreFrom},
    duration,
    external::Endpoint,
    names, non_empty,
};
use tenantry_backup_job::Failure;

use crate::{failure::because, schedule::Schedule};

pub fn validate(spec: &TenantSpec) -> Vec<Failure> {
    let results = spec.backup.iter().map(check_backup).chain(spec.restore_from.iter().map(check_restore));
    results.filter_map(Result::err).collect()
}

fn require(holds: bool, path: &str, problem: &str) -> Result<(), Failure> {
    if holds { Ok(()) } else { Err(because("InvalidSpec", format!("{path}: {problem}"))) }
}

pub fn check_backup(options: &BackupOptions) -> Result<(), Failure> {
    check_target(&options.target, "spec.backup.target")?;
    check_reference(&options.encryption_secret, "spec.backup.encryptionSecret")?;
    let retention = options.retention.clone().unwrap_or_default();
    let is_age = |text| duration::parse(text).is_some_and(|age| !age.is_zero());
    require(
        non_empty(&retention.age).is_none_or(is_age),
        "spec.backup.retention.age",
        "write a duration, such as 720h",
    )?;
    require(retention.count != Some(0), "spec.backup.retention.count", "keep at least 1")?;
    for (field, patterns) in
        [("includeBuckets", &options.include_buckets), ("excludeBuckets", &options.exclude_buckets)]
    {
        let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || ".-*".contains(c);
        require(
            patterns.iter().all(|it| !it.is_empty() && it.chars().all(is_allowed)),
            &format!("spec.backup.{field}"),
            "an entry can match no bucket; write names of a-z, 0-9, '.' and '-', with * for any text",
        )?;
    }
    Schedule::of(options).map(drop)
}

pub fn check_restore(from: &RestoreFrom) -> Result<(), Failure> {
    check_target(&from.target, "spec.restoreFrom.target")?;
    check_reference(&from.encryption_secret, "spec.restoreFrom.encryptionSecret")
}

fn check_reference(secret: &NameRef, path: &str) -> Result<(), Failure> {
    require(secret.get().is_some_and(names::is_object_name), &format!("{path}.name"), "name a Secret in this namespace")
}

/// Returns the endpoint, and the prefix as a folder.
pub fn check_target(target: &BackupTarget, path: &str) -> Result<(Endpoint, String), Failure> {
    let endpoint = Endpoint::parse(&target.endpoint)
        .map_err(|problem| because("InvalidSpec", format!("{path}.endpoint {problem}")))?;
    let is_plain = |text: &str, more: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || more.contains(c));
    require(
        target.bucket.len() >= 3 && target.bucket.starts_with(char::is_alphanumeric) && is_plain(&target.bucket, "._-"),
        &format!("{path}.bucket"),
        "write only the bucket's name, and put a folder into prefix",
    )?;
    let folder = non_empty(&target.prefix).unwrap_or_default().trim_matches('/');
    let is_name = |part: &str| !["", ".", ".."].contains(&part) && is_plain(part, "._-=@+");
    require(
        folder.is_empty() || folder.split('/').all(is_name),
        &format!("{path}.prefix"),
        "write folder names of letters, digits and ._-=@+, with one slash between them",
    )?;
    let region = non_empty(&target.region).unwrap_or_default();
    require(is_plain(region, "_-"), &format!("{path}.region"), "write a region, such as eu-west-1")?;
    check_reference(&target.credentials_secret, &format!("{path}.credentialsSecret"))?;
    if let Some(secret) = target.ca_secret.as_ref().filter(|it| it.get().is_some()) {
        check_reference(secret, &format!("{path}.caSecret"))?;
        require(endpoint.tls, &format!("{path}.caSecret"), "the endpoint has no TLS; use https, or remove this")?;
    }
    Ok((endpoint, if folder.is_empty() { String::new() } else { format!("{folder}/") }))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn options() -> Value {
        let target = json!({"endpoint": "http://s3", "bucket": "vault", "credentialsSecret": {"name": "vault"}});
        json!({"target": target, "encryptionSecret": {"name": "seal"}})
    }

    #[test]
    fn a_prefix_is_a_folder_however_it_is_written() {
        for (prefix, folder) in [("", ""), ("/", ""), ("acme", "acme/"), ("/eu/acme/", "eu/acme/")] {
            let target =
                BackupTarget { prefix: Some(prefix.into()), ..from_value(options()["target"].take()).unwrap() };
            assert_eq!(check_target(&target, "").unwrap().1, folder);
        }
    }

    #[test]
    fn errors_give_the_fields_path() {
        assert_eq!(check_backup(&from_value(options()).unwrap()), Ok(()));
        for (path, value) in [
            ("target.endpoint", json!("s3.example.com")),
            ("target.bucket", json!("vault/acme")),
            ("target.prefix", json!("a/../b")),
            ("target.region", json!("a\nb")),
            ("target.caSecret", json!({"name": "ca"})),
            ("encryptionSecret", json!({})),
            ("retention.age", json!("0s")),
            ("includeBuckets", json!(["Photos"])),
        ] {
            let mut options = options();
            *path.split('.').fold(&mut options, |object, field| &mut object[field]) = value;
            let message = check_backup(&from_value(options).unwrap()).unwrap_err().message;
            assert!(message.starts_with(&format!("spec.backup.{path}")), "{message}");
        }
    }
}
