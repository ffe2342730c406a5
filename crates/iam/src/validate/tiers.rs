use serde_json::Value;
use tenantry_api::{
    iam::{self, TierType},
    non_empty,
};
use tenantry_minio::{Remote, Secret, TierCredentials, TierKind, TierPlace};
use tenantry_runtime::text::trim;

use super::credentials::{remote_credentials, remote_secret};
use crate::{Problem, Reason, Sources, item::require, sources::list_keys};

const KEY_FILE: &str = "credentials.json";

#[derive(Clone, Hash)]
pub struct Tier {
    pub tier: tenantry_minio::Tier,
    pub credentials: TierCredentials,
}

pub fn endpoint(url: &str) -> Result<Remote, Problem> {
    Remote::parse(url).map_err(|fault| Reason::InvalidSetting.because(format!("endpoint {fault}")))
}

pub fn tier(entry: &iam::Tier, sources: &Sources) -> Result<Tier, Problem> {
    check_name(&entry.name)?;
    let invalid = |message| Err(Reason::InvalidSetting.because(message));
    let (kind, endpoint) = match (entry.kind, non_empty(&entry.endpoint)) {
        (TierType::S3, Some(url)) => (TierKind::S3, Some(endpoint(url)?)),
        (TierType::Minio, Some(url)) => (TierKind::Minio, Some(endpoint(url)?)),
        (TierType::Gcs, None) => (TierKind::Gcs, None),
        (TierType::Gcs, Some(_)) => {
            return invalid("MinIO calls Google for type GCS, whatever the endpoint; remove it, or use type S3");
        }
        (_, None) => {
            return invalid("endpoint is missing; give the service's URL, as https://s3.eu-west-1.amazonaws.com");
        }
    };
    let text = |field| non_empty(field).unwrap_or_default();
    if entry.bucket.is_empty() || entry.bucket.contains(['/', ' ']) {
        return invalid("bucket is not a bucket's name; give a folder in it as prefix");
    }
    if kind == TierKind::Minio && non_empty(&entry.storage_class).is_some() {
        return invalid("MinIO ignores storageClass for type MinIO; remove it, or use type S3");
    }
    let credentials = match kind {
        TierKind::Gcs => TierCredentials::ServiceAccount(service_account(&entry.credentials.name, sources)?),
        _ => TierCredentials::Keys(remote_credentials(&entry.credentials, sources)?),
    };
    let prefix = text(&entry.prefix).trim_end_matches('/').into();
    let place = TierPlace { kind, endpoint, bucket: entry.bucket.clone(), prefix };
    let (region, storage_class) = (text(&entry.region).into(), text(&entry.storage_class).into());
    Ok(Tier { tier: tenantry_minio::Tier { place, region, storage_class }, credentials })
}

fn check_name(name: &str) -> Result<(), Problem> {
    let is_plain = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit();
    require(
        name.starts_with(is_plain) && name.len() <= 63 && name.chars().all(|c| is_plain(c) || "-_.".contains(c)),
        Reason::InvalidName,
        format!("{name:?} cannot name a tier; use up to 63 of A-Z, 0-9, '-', '_' and '.', starting with A-Z or 0-9"),
    )?;
    require(
        !matches!(name, "STANDARD" | "REDUCED_REDUNDANCY"),
        Reason::InvalidName,
        format!("{name} is one of MinIO's own storage classes; choose another name"),
    )
}

fn service_account(name: &str, sources: &Sources) -> Result<Secret, Problem> {
    let secret = remote_secret(name, sources)?;
    let only = secret.data.keys().next().filter(|_| secret.data.len() == 1);
    let text = secret.text(only.map_or(KEY_FILE, String::as_str)).ok_or_else(|| {
        Reason::InvalidSecret.because(format!("Secret {name} has {}; it needs {KEY_FILE}", list_keys(secret)))
    })?;
    let text = trim(text);
    // Google's other kinds of credential file make the server read files, call URLs or run programs.
    let is_key = serde_json::from_str(text).is_ok_and(|it: Value| it.get("type") == Some(&"service_account".into()));
    let message = format!("Secret {name} does not hold a service account's key; store the JSON file that Google gave");
    require(is_key, Reason::InvalidSecret, message).map(|()| Secret::new(text))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::sources;

    fn check(yaml: &str, secret: &[(&str, &str)]) -> Result<Tier, Problem> {
        let entry = serde_saphyr::from_str(&format!("{{credentials: {{name: s}}, {yaml}}}")).unwrap();
        tier(&entry, &sources("s", secret))
    }

    #[test]
    fn a_tier_that_cannot_work_names_the_cause() {
        for (yaml, expected) in [
            ("name: cold, type: S3, endpoint: 'http://a', bucket: b", "cannot name a tier"),
            ("name: '..', type: S3, endpoint: 'http://a', bucket: b", "cannot name a tier"),
            ("name: STANDARD, type: S3, endpoint: 'http://a', bucket: b", "own storage classes"),
            ("name: A, type: S3, bucket: b", "endpoint is missing"),
            ("name: A, type: S3, endpoint: 'https://me:hunter2@a', bucket: b", "holds credentials"),
            ("name: A, type: S3, endpoint: 'http://a', bucket: b/c", "as prefix"),
            ("name: A, type: MinIO, endpoint: 'http://a', bucket: b, storageClass: X", "ignores storageClass"),
            ("name: A, type: GCS, endpoint: 'http://a', bucket: b", "calls Google"),
            ("name: A, type: GCS, bucket: b", "it needs credentials.json"),
        ] {
            let message = check(yaml, &[("username", "me"), ("password", "hunter2")]).err().unwrap().message;
            assert!(message.contains(expected) && !message.contains("hunter2"), "{yaml}: {message}");
        }
    }

    #[test]
    fn gcs_takes_a_service_accounts_key_and_no_other_file() {
        let (gcs, key) = ("name: A, type: GCS, bucket: b", r#"{"type": "service_account"}"#);
        for secret in [&[("any.json", &*format!("\u{feff}{key}\r\n"))][..], &[("a", ""), (KEY_FILE, key)]] {
            assert_eq!(check(gcs, secret).unwrap().credentials, TierCredentials::ServiceAccount(Secret::new(key)));
        }
        for other in [r#"{"type": "external_account"}"#, "[]", "{"] {
            assert_eq!(check(gcs, &[(KEY_FILE, other)]).err().unwrap().reason, Reason::InvalidSecret);
        }
    }
}
