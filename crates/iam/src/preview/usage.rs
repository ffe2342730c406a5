//! What each bucket holds, and whose it is.

use std::cmp::Reverse;

use jiff::Timestamp;
use serde::Serialize;
use tenantry_minio::{Client, Error, bucket::Usage};

use super::{BucketOwner, Owners};
use crate::concurrent::each;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct UsageTable {
    /// When MinIO's last scan ended, if it has made one.
    pub scanned_at: Option<Timestamp>,
    /// The largest first.
    pub buckets: Vec<BucketRow>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BucketRow {
    pub name: String,
    /// The size of all objects and their versions. `None` until the scanner has reached the bucket.
    pub bytes: Option<u64>,
    pub objects: Option<u64>,
    pub quota: Option<u64>,
    pub quota_exceeded: bool,
    pub owner: BucketOwner,
}

pub async fn usage(client: &Client, owners: &Owners) -> Result<UsageTable, Error> {
    let (names, scan) = (Vec::from_iter(client.buckets().await?), client.last_scan().await?);
    let rows = each(&names, async |name| match row(client, owners, name, scan.buckets.get(name).copied()).await {
        Err(error) if error.code() == Some("NoSuchBucket") => Ok(None),
        row => row.map(Some),
    });
    let mut buckets = Vec::from_iter(rows.await?.into_iter().flatten());
    buckets.sort_by_key(|it| Reverse(it.bytes));
    Ok(UsageTable { scanned_at: scan.at, buckets })
}

async fn row(client: &Client, owners: &Owners, name: &str, used: Option<Usage>) -> Result<BucketRow, Error> {
    let quota = client.bucket_quota(name).await?;
    let owner = match owners.bucket(name) {
        Some(owner) => owner,
        None => owners.bucket_by_tags(client.bucket_tags(name).await?),
    };
    Ok(BucketRow {
        name: name.into(),
        bytes: used.map(|it| it.bytes),
        objects: used.map(|it| it.objects),
        quota: (quota > 0).then_some(quota),
        quota_exceeded: used.is_some_and(|it| it.exceeds(quota)),
        owner,
    })
}
