//! What buckets hold.

use std::collections::BTreeMap;

use http::Method;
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

impl Client {
    /// The usage of every bucket that the scanner has reached.
    pub async fn bucket_usage(&self) -> Result<BTreeMap<String, Usage>, Error> {
        #[derive(Deserialize)]
        struct Answer {
            #[serde(rename = "bucketsUsageInfo", default, deserialize_with = "null_as_default")]
            buckets: BTreeMap<String, Usage>,
        }
        Ok(self.admin(Method::GET, "datausageinfo").send().await?.json::<Answer>()?.buckets)
    }

    /// Whether the bucket has no object, version or delete marker right now.
    pub async fn is_bucket_empty(&self, name: &str) -> Result<bool, Error> {
        let answer = self.bucket(Method::GET, name).query("versions", "").query("max-keys", "1").send().await?;
        let mut listing = Element::parse(&answer.body)?;
        Ok(listing.take(&["Version"]).is_none() && listing.take(&["DeleteMarker"]).is_none())
    }
}
