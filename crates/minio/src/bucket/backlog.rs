//! How a bucket's replication is doing.

use std::{collections::BTreeMap, time::Duration};

use http::Method;
use jiff::Timestamp;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use crate::{Client, Error};

/// This is room for several thousand versions.
const MAX_LISTING_BYTES: usize = 2 << 20;

/// What the servers have counted since they started. An object that failed is in no queue, and no count says whether
/// it has arrived since.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReplicationCounts {
    /// Versions that wait for a worker, for any of the bucket's targets.
    pub queued: u64,
    /// Versions that failed in the last hour, by target ARN.
    pub failures: BTreeMap<String, u64>,
}

/// A version or a deletion that has not reached all its targets.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Unreplicated {
    pub object: String,
    pub last_modified: Timestamp,
    /// `FAILED` or `PENDING`.
    #[serde(default, rename = "rStatus")]
    status: String,
    /// The same, for the deletion of a version.
    #[serde(default, rename = "dStatus")]
    deletion_status: String,
    #[serde(default)]
    targets: BTreeMap<String, IgnoredAny>,
}

impl Unreplicated {
    pub fn has_failed(&self) -> bool {
        [&self.status, &self.deletion_status].iter().any(|status| *status == "FAILED")
    }

    pub fn is_owed_to(&self, arn: &str) -> bool {
        self.targets.contains_key(arn)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Backlog {
    pub versions: Vec<Unreplicated>,
    /// The listing was cut short.
    pub is_partial: bool,
}

impl Client {
    pub async fn replication_counts(&self, bucket: &str) -> Result<ReplicationCounts, Error> {
        let answer: Value = self.bucket(Method::GET, bucket).query("replication-metrics", "2").send().await?.json()?;
        let count = |within: &Value, path| within.pointer(path).and_then(Value::as_f64).unwrap_or_default() as u64;
        let targets = answer.pointer("/currStats/Stats").and_then(Value::as_object).into_iter().flatten();
        Ok(ReplicationCounts {
            queued: count(&answer, "/currStats/queued/curr/count"),
            failures: targets.map(|(arn, target)| (arn.clone(), count(target, "/failed/lastHour/count"))).collect(),
        })
    }

    /// Asks MinIO to scan the bucket, for `timeout` at most. This changes nothing, though it is a POST.
    pub async fn replication_backlog(&self, bucket: &str, timeout: Duration) -> Result<Backlog, Error> {
        let request = self.admin(Method::POST, "replication/diff").query("bucket", bucket);
        let (body, is_partial) = request.sample(timeout, MAX_LISTING_BYTES).await?;
        let mut listed = serde_json::Deserializer::from_slice(&body).into_iter();
        let versions = listed.by_ref().map_while(Result::ok).collect();
        let is_read = body.get(listed.byte_offset()..).is_none_or(|rest| rest.trim_ascii().is_empty());
        Ok(Backlog { versions, is_partial: is_partial || !is_read })
    }
}
