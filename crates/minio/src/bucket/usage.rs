//! What buckets hold.

use std::collections::BTreeMap;

use http::Method;
use jiff::Timestamp;
use serde::Deserialize;

use crate::{Client, Error, request::null_as_default, xml::Element};

/// What a bucket held at MinIO's last scan.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// The size of all objects and their versions.
    #[serde(rename = "size")]
    pub bytes: u64,
    #[serde(rename = "objectsCount")]
    pub objects: u64,
}

impl Usage {
    /// Whether MinIO refuses every upload under this quota. 0 means no limit.
    pub fn exceeds(self, quota: u64) -> bool {
        quota > 0 && self.bytes >= quota
    }
}

/// What MinIO's last scan found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Scan {
    /// `None` before the first scan.
    #[serde(rename = "lastUpdate")]
    pub at: Option<Timestamp>,
    /// Every bucket that the scanner has reached.
    #[serde(rename = "bucketsUsageInfo", deserialize_with = "null_as_default")]
    pub buckets: BTreeMap<String, Usage>,
}

impl Client {
    pub async fn last_scan(&self) -> Result<Scan, Error> {
        let scan: Scan = self.admin(Method::GET, "datausageinfo").send().await?.json()?;
        // MinIO writes "never" as the year 1.
        Ok(Scan { at: scan.at.filter(|at| *at > Timestamp::UNIX_EPOCH), ..scan })
    }

    /// The usage of every bucket that the scanner has reached.
    pub async fn bucket_usage(&self) -> Result<BTreeMap<String, Usage>, Error> {
        Ok(self.last_scan().await?.buckets)
    }

    /// Whether the bucket has no object, version or delete marker right now.
    pub async fn is_bucket_empty(&self, name: &str) -> Result<bool, Error> {
        let answer = self.bucket(Method::GET, name).query("versions", "").query("max-keys", "1").send().await?;
        let mut listing = Element::parse(&answer.body)?;
        Ok(listing.take(&["Version"]).is_none() && listing.take(&["DeleteMarker"]).is_none())
    }
}
