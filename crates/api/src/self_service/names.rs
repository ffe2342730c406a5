//! The names in MinIO that derive from a BucketClaim or a BucketAccess. They find stored data, so they never change.

use aws_lc_rs::digest;

use super::BucketClaim;
use crate::non_empty;

/// Annotation on a BucketClaim, a BucketAccess or a generated user's Secret: each new value asks for a new key.
pub const ROTATE: &str = "tenantry.dev/rotate";
/// Annotation on a Secret or ConfigMap: the kind and the name of the object that it was made for, with a slash between.
pub const MADE_FOR: &str = "tenantry.dev/made-for";
/// Tag on a claimed bucket: its claim's namespace.
pub const NAMESPACE_TAG: &str = "tenantry.dev/namespace";
/// Tag on a claimed bucket: its claim's name.
pub const CLAIM_TAG: &str = "tenantry.dev/claim";
/// Tag on a claimed bucket: when its claim was deleted under `Delete`. The bucket is deleted only while it has this tag.
pub const DELETED_TAG: &str = "tenantry.dev/claim-deleted";

const MAX_BUCKET_NAME: usize = 63;
const BUCKET_HASH_DIGITS: usize = 12;
const PREFIX: &str = "tenantry-";
const UID_HASH_DIGITS: usize = 20;

fn hash(text: &str, digits: usize) -> String {
    hex::encode(digest::digest(&digest::SHA256, text.as_bytes())).chars().take(digits).collect()
}

fn is_hash(text: &str, digits: usize) -> bool {
    text.len() == digits && text.chars().all(|c| matches!(c, '0'..='9' | 'a'..='f'))
}

/// `<namespace>-<name>-<hash>`, cut to fit. It has no dots, which a wildcard certificate would not cover.
pub fn bucket(namespace: &str, name: &str) -> String {
    let stem = format!("{namespace}-{name}").replace('.', "-");
    let stem: String = stem.chars().take(MAX_BUCKET_NAME - BUCKET_HASH_DIGITS - 1).collect();
    format!("{stem}-{}", hash(&format!("{namespace}/{name}"), BUCKET_HASH_DIGITS))
}

/// Whether [`bucket`] could give this name to some claim.
pub fn is_derived_bucket(name: &str) -> bool {
    name.rsplit_once('-').is_some_and(|(stem, hash)| stem.contains('-') && is_hash(hash, BUCKET_HASH_DIGITS))
        || (name.len() == MAX_BUCKET_NAME && name.rsplit_once('-').is_some_and(|it| is_hash(it.1, BUCKET_HASH_DIGITS)))
}

/// The policy of the object with this UID. The API server chooses a UID, so nobody can aim at another's name.
pub fn policy(uid: &str) -> String {
    format!("{PREFIX}{}", hash(uid, UID_HASH_DIGITS))
}

/// The user that is the object's key number `serial`.
pub fn user(uid: &str, serial: u32) -> String {
    format!("{}-{serial}", policy(uid))
}

/// Whether a policy or user has a name that [`policy`] or [`user`] gives.
pub fn is_reserved(name: &str) -> bool {
    let rest = name.strip_prefix(PREFIX).unwrap_or_default();
    let (hash, serial) = rest.split_once('-').unwrap_or((rest, "1"));
    is_hash(hash, UID_HASH_DIGITS) && serial.parse::<u32>().is_ok()
}

impl BucketClaim {
    /// The name of the bucket that the spec asks for.
    pub fn bucket_name(&self) -> String {
        let (namespace, name) = (&self.metadata.namespace, &self.metadata.name);
        let derived = || bucket(namespace.as_deref().unwrap_or_default(), name.as_deref().unwrap_or_default());
        non_empty(&self.spec.existing_bucket).or(non_empty(&self.spec.bucket_name)).map_or_else(derived, Into::into)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn stored_names_keep_their_meaning() {
        // printf logging/chunks | sha256sum; printf uid | sha256sum
        assert_eq!(bucket("logging", "chunks"), "logging-chunks-24e5eb42dcdf");
        assert_eq!(user("uid", 3), "tenantry-17b788a70eeccbdc2fcb-3");
        assert_ne!(bucket("a-b", "c"), bucket("a", "b-c"));
    }

    #[test]
    fn only_derived_names_are_reserved() {
        assert!(is_reserved(&policy("uid")) && is_reserved(&user("uid", 12)));
        assert!(!["tenantry-admin", "tenantry-", "tenantry-sts-v1-0123", "alice"].into_iter().any(is_reserved));
        assert!(!["logs", "logs-2026", "team-logs-2026"].into_iter().any(is_derived_bucket));
    }

    proptest! {
        #[test]
        fn every_claim_gets_a_valid_name(
            namespace in "[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?",
            name in "[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?",
        ) {
            let bucket = bucket(&namespace, &name);
            prop_assert!(crate::names::is_dns_label(&bucket) && is_derived_bucket(&bucket), "{}", bucket);
        }
    }
}
