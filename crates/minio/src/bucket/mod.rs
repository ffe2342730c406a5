//! Buckets and their settings. Two values of a setting are equal when they mean the same, however MinIO wrote them.

mod backlog;
mod encryption;
mod lifecycle;
mod notifications;
mod policy;
#[cfg(test)]
mod properties;
mod quota;
mod replication;
mod tags;
mod usage;
mod versions;

use std::collections::BTreeSet;

pub use backlog::{Backlog, ReplicationCounts, Unreplicated};
use base64::{Engine, prelude::BASE64_STANDARD};
pub use encryption::Encryption;
use http::Method;
pub use lifecycle::{Lifecycle, LifecycleRule};
use md5::{Digest, Md5};
pub use notifications::{Notification, Notifications};
pub use replication::{Destination, Foreign, ReplicationRule, Selection, Target};
pub use tags::Tags;
pub use usage::{Scan, Usage};
pub use versions::{ObjectLock, Period, Retention, RetentionMode, Versioning};

use crate::{Client, Error, error::NO_SUCH_BUCKET, xml::Element};

/// What deleting a bucket does to the objects in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents {
    /// A bucket that holds any is refused with `BucketNotEmpty`.
    Keep,
    /// They are destroyed. A bucket with object lock or replication is refused with `MethodNotAllowed`.
    Destroy,
}

impl Client {
    pub async fn buckets(&self) -> Result<BTreeSet<String>, Error> {
        let mut listing = Element::parse(&self.request(Method::GET, "/").send().await?.body)?;
        let buckets = listing.take(&["Buckets"]).unwrap_or_default().take_all("Bucket");
        Ok(buckets.into_iter().map(|mut bucket| bucket.take_text(&["Name"])).collect())
    }

    /// Costs the same however many buckets there are.
    pub async fn has_bucket(&self, name: &str) -> Result<bool, Error> {
        Ok(self.bucket(Method::GET, name).query("location", "").send_unless(NO_SUCH_BUCKET).await?.is_some())
    }

    /// Object lock also turns versioning on.
    pub async fn create_bucket(&self, name: &str, object_lock: bool) -> Result<(), Error> {
        let request = self.bucket(Method::PUT, name);
        if object_lock { request.header("x-amz-bucket-object-lock-enabled", "true") } else { request }.execute().await
    }

    /// Succeeds if the bucket is already gone.
    pub async fn remove_bucket(&self, name: &str, contents: Contents) -> Result<(), Error> {
        let request = match contents {
            Contents::Keep => self.bucket(Method::DELETE, name),
            Contents::Destroy => self.bucket(Method::DELETE, name).header("x-minio-force-delete", "true"),
        };
        request.send_unless(NO_SUCH_BUCKET).await.map(drop)
    }

    /// A setting's document, which is empty where MinIO answers with the error `unset`.
    async fn setting(&self, bucket: &str, setting: &str, unset: &str) -> Result<Element, Error> {
        let answer = self.bucket(Method::GET, bucket).query(setting, "").send_unless(unset).await?;
        answer.map_or_else(|| Ok(Element::default()), |answer| Element::parse(&answer.body))
    }

    /// Stores a setting's document, or with `None` deletes it.
    pub(crate) async fn set(&self, bucket: &str, setting: &str, document: Option<impl ToString>) -> Result<(), Error> {
        let Some(body) = document.map(|document| document.to_string()) else {
            return self.bucket(Method::DELETE, bucket).query(setting, "").execute().await;
        };
        let checksum = BASE64_STANDARD.encode(Md5::digest(&body));
        self.bucket(Method::PUT, bucket).query(setting, "").header("content-md5", checksum).body(body).execute().await
    }
}
