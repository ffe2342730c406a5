//! Creates buckets, and restores their settings. Replication is left out: a restored Tenant must not write to the
//! old one's replicas unasked.

use std::collections::BTreeMap;

use tenantry_minio::{Client, Error, Files};

use crate::{
    failure::{Failure, cause, is_passing, some_of},
    store::{of_tenant, persist},
};

/// Default encryption applies only to what is written later.
pub const BEFORE_OBJECTS: &[&str] = &["bucket-encryption.xml"];
/// These would refuse, expire, lock or announce the objects, or show them before they have their tags.
pub const AFTER_OBJECTS: &[&str] = &[
    "versioning.xml",
    "object-lock.xml",
    "lifecycle.xml",
    "tagging.xml",
    "notification.xml",
    "quota.json",
    "policy.json",
];

/// Says whether the bucket is new.
pub async fn create_bucket(client: &Client, name: &str, object_lock: bool) -> Result<bool, Failure> {
    match client.create_bucket(name, object_lock).await {
        Err(error) if error.code() == Some("BucketAlreadyOwnedByYou") => Ok(false),
        outcome => outcome.map(|()| true).map_err(of_tenant),
    }
}

pub fn has_object_lock(files: &Files) -> bool {
    files.get("object-lock.xml").is_some_and(|document| document.contains(">Enabled<"))
}

/// For each setting that the server refused, the first cause and the buckets.
#[derive(Default)]
pub struct Refusals(BTreeMap<&'static str, (String, Vec<String>)>);

impl Refusals {
    pub async fn apply(
        &mut self,
        client: &Client,
        bucket: &str,
        files: &Files,
        names: &[&'static str],
    ) -> Result<(), Failure> {
        for &name in names {
            let Some(text) = files.get(name) else { continue };
            match persist(|| client.import_bucket_file(bucket, name, text)).await {
                Err(error @ Error::Refused { .. }) if !is_passing(&error) => {
                    self.0.entry(name).or_insert_with(|| (cause(&error), Vec::new())).1.push(bucket.into());
                }
                outcome => outcome.map_err(of_tenant)?,
            }
        }
        Ok(())
    }

    pub fn into_warnings(self) -> impl Iterator<Item = String> {
        self.0.into_iter().map(|(file, (cause, buckets))| {
            let setting = file.trim_start_matches("bucket-").split('.').next().unwrap_or(file);
            format!("MinIO refused the {setting} setting of {} ({cause}).", some_of(&buckets))
        })
    }
}
