//! `usage`: the buckets by size, with their quotas and owners.

use std::fmt;

use clap::Args;
use serde::Serialize;
use tenantry_iam::preview::{BucketOwner, BucketRow, Owners, UsageTable, usage};
use tenantry_tenant::preview::Finding;

use crate::{
    cluster::Cluster,
    consent::TenantPlace,
    exit::{Exit, Failure},
    external::Route,
    flags::{Access, Format},
    output::{self, count, findings, table},
};

#[derive(Args)]
pub struct Flags {
    /// The Tenant, or externaltenant/NAME [default: the only one in the namespace]
    tenant: Option<String>,
    #[command(flatten)]
    route: Route,
}

#[derive(Serialize)]
struct Summary {
    kind: &'static str,
    namespace: String,
    name: String,
    #[serde(flatten)]
    table: UsageTable,
    warnings: Vec<Finding>,
}

pub async fn run(flags: &Flags, access: &Access, format: Option<Format>) -> Result<Exit, Failure> {
    let cluster = Cluster::connect(access).await?;
    let (context, connection) = cluster.reach(&cluster.target(flags.tenant.as_deref()).await?, &flags.route).await?;
    let owners = Owners::load(&context, &connection).await;
    let table = usage(&connection.client, &owners).await?;
    let unchecked = |why| Finding { reason: "NotChecked".into(), message: format!("an owner may be missing: {why}") };
    let tenant = TenantPlace::of(&context.tenant);
    let (kind, warnings) = (tenant.kind(), owners.unread.iter().map(unchecked).collect());
    let summary = Summary { kind, namespace: tenant.place.namespace, name: tenant.place.name, table, warnings };
    output::report(&summary, format).map(|()| Exit::Fine)
}

fn size(bytes: u64) -> String {
    output::bytes(bytes.try_into().unwrap_or(i64::MAX))
}

impl Summary {
    fn row(&self, bucket: &BucketRow) -> [String; 6] {
        let or_dash = |text: Option<String>| text.unwrap_or_else(|| "-".into());
        let share = bucket
            .bytes
            .zip(bucket.quota)
            .and_then(|(bytes, quota)| (u128::from(bytes) * 100).checked_div(quota.into()));
        let exceeded = if bucket.quota_exceeded { " (exceeded)" } else { "" };
        let owner = match &bucket.owner {
            BucketOwner::Tenant => self.kind.into(),
            BucketOwner::BucketClaim { namespace, name, retained } => {
                format!("BucketClaim {namespace}/{name}{}", if *retained { " (retained)" } else { "" })
            }
            BucketOwner::None => "made by hand".into(),
        };
        [
            bucket.name.clone(),
            or_dash(bucket.bytes.map(size)),
            or_dash(bucket.objects.map(|it| it.to_string())),
            or_dash(bucket.quota.map(size)),
            or_dash(share.map(|share| format!("{share}%{exceeded}"))),
            owner,
        ]
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, namespace, name, table: UsageTable { scanned_at, buckets }, warnings } = self;
        write!(f, "{kind} {namespace}/{name} has {}", count(buckets.len(), "bucket"))?;
        let total = size(buckets.iter().filter_map(|it| it.bytes).fold(0, u64::saturating_add));
        match scanned_at {
            _ if buckets.is_empty() => writeln!(f, ".")?,
            Some(at) => writeln!(f, ", with {total} at MinIO's scan of {at:.0}.\n")?,
            None => writeln!(f, ", which MinIO has not scanned yet.\n")?,
        }
        if !buckets.is_empty() {
            let head = ["BUCKET", "SIZE", "OBJECTS", "QUOTA", "USED", "OWNER"].map(String::from);
            f.write_str(&table("", &Vec::from_iter([head].into_iter().chain(buckets.iter().map(|it| self.row(it))))))?;
        }
        findings(f, "Warnings", warnings)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_shows_its_share_of_its_quota_and_one_that_is_not_scanned_shows_no_size() {
        let bucket = |name: &str, bytes: Option<u64>, owner| BucketRow {
            name: name.into(),
            bytes,
            objects: bytes.map(|_| 2),
            quota: Some(1024),
            quota_exceeded: bytes > Some(1024),
            owner,
        };
        let claim = BucketOwner::BucketClaim { namespace: "team".into(), name: "c".into(), retained: true };
        let buckets = vec![
            bucket("a", Some(1536), claim),
            bucket("b", Some(1023), BucketOwner::Tenant),
            bucket("c", None, BucketOwner::None),
        ];
        let table = UsageTable { scanned_at: "2030-01-01T00:00:00.5Z".parse().ok(), buckets };
        let summary =
            Summary { kind: "Tenant", namespace: "s".into(), name: "acme".into(), table, warnings: Vec::new() };
        let expected = "\
Tenant s/acme has 3 buckets, with 2.5 KiB at MinIO's scan of 2030-01-01T00:00:00Z.

BUCKET  SIZE     OBJECTS  QUOTA    USED             OWNER
a       1.5 KiB  2        1.0 KiB  150% (exceeded)  BucketClaim team/c (retained)
b       1023 B   2        1.0 KiB  99%              Tenant
c       -        -        1.0 KiB  -                made by hand
";
        assert_eq!(summary.to_string(), expected);
    }
}
