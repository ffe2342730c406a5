//! Remote tiers.

use std::{collections::BTreeMap, time::Duration};

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE},
};
use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Client, Credentials, Error, Remote, Secret, request::Request};

/// While MinIO checks a tier that it is given, it holds a lock that reads from all other tiers need.
const DEADLINE: Duration = Duration::from_secs(10);
/// A tier's name has no small letters.
const NO_TIER: &str = "none";
/// MinIO only displays this. It always calls Google.
const GCS_ENDPOINT: &str = "https://storage.googleapis.com/";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TierKind {
    S3,
    Minio,
    Gcs,
    #[serde(other)]
    Other,
}

/// Where a tier keeps its objects. None of it can change.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TierPlace {
    pub kind: TierKind,
    /// `None` for GCS, and for what cannot be read.
    pub endpoint: Option<Remote>,
    pub bucket: String,
    /// With no slash at its end, which MinIO ignores.
    pub prefix: String,
}

/// Empty text is unset.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tier {
    pub place: TierPlace,
    pub region: String,
    pub storage_class: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TierCredentials {
    Keys(Credentials),
    /// The JSON key of a Google service account.
    ServiceAccount(Secret),
}

/// MinIO shows no secret key.
#[derive(Clone, PartialEq)]
pub struct StoredTier {
    pub tier: Tier,
    pub access_key: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct TierUsage {
    #[serde(rename = "totalSize")]
    pub bytes: u64,
    #[serde(rename = "numVersions")]
    pub versions: u64,
}

impl TierKind {
    /// MinIO's name for this kind of tier.
    pub fn name(self) -> &'static str {
        match self {
            Self::S3 => "s3",
            Self::Minio => "minio",
            Self::Gcs => "gcs",
            Self::Other => "other",
        }
    }

    fn section(self) -> &'static str {
        match self {
            Self::S3 => "S3",
            Self::Minio => "MinIO",
            Self::Gcs => "GCS",
            Self::Other => "Azure",
        }
    }
}

impl Tier {
    fn write(&self, name: &str, credentials: &TierCredentials) -> Value {
        let TierPlace { kind, endpoint, bucket, prefix } = &self.place;
        let (keys, key_file) = match credentials {
            TierCredentials::Keys(keys) => (Some(keys), None),
            TierCredentials::ServiceAccount(key) => (None, Some(BASE64_URL_SAFE.encode(key.expose()))),
        };
        json!({"Version": "v1", "Type": kind.name(), "Name": name, kind.section(): {
            "Endpoint": endpoint.as_ref().map_or_else(|| GCS_ENDPOINT.into(), Remote::to_string),
            "Bucket": bucket,
            "Prefix": prefix,
            "Region": self.region,
            "StorageClass": self.storage_class,
            "AccessKey": keys.map(|keys| &keys.access_key),
            "SecretKey": keys.map(|keys| keys.secret_key.expose()),
            "Creds": key_file,
        }})
    }
}

fn read(listed: &Value) -> Option<(String, StoredTier)> {
    let kind = TierKind::deserialize(listed.get("Type")?).ok()?;
    let text = |field| listed.get(kind.section()).and_then(|it| it.get(field)?.as_str()).unwrap_or_default();
    let place = TierPlace {
        kind,
        endpoint: Remote::parse(text("Endpoint")).ok().filter(|_| kind != TierKind::Gcs),
        bucket: text("Bucket").into(),
        prefix: text("Prefix").trim_end_matches('/').into(),
    };
    let tier = Tier { place, region: text("Region").into(), storage_class: text("StorageClass").into() };
    Some((listed.get("Name")?.as_str()?.into(), StoredTier { tier, access_key: text("AccessKey").into() }))
}

impl Client {
    pub async fn tiers(&self) -> Result<BTreeMap<String, StoredTier>, Error> {
        let listed: Option<Vec<Value>> = self.admin(Method::GET, "tier").send().await?.json()?;
        let tiers: Option<_> = listed.iter().flatten().map(read).collect();
        tiers.ok_or_else(|| Error::Malformed("a tier has no name or type".into()))
    }

    /// MinIO tries the credentials first. It refuses a place that holds objects with `XMinioAdminTierBackendInUse`,
    /// unless told to `reclaim` it.
    pub async fn add_tier(
        &self,
        name: &str,
        tier: &Tier,
        credentials: &TierCredentials,
        reclaim: bool,
    ) -> Result<(), Error> {
        let request = self.admin(Method::PUT, "tier").query("force", &reclaim.to_string()).deadline(DEADLINE);
        request.sealed(&tier.write(name, credentials))?.execute().await
    }

    /// Replaces a tier's credentials. MinIO first tries them at the address that the tier has.
    pub async fn set_tier_credentials(&self, name: &str, credentials: &TierCredentials) -> Result<(), Error> {
        let body = match credentials {
            TierCredentials::Keys(keys) => json!({"access": keys.access_key, "secret": keys.secret_key.expose()}),
            TierCredentials::ServiceAccount(key) => json!({"creds": BASE64_STANDARD.encode(key.expose())}),
        };
        let result = self.tier(Method::POST, name).sealed(&body)?.execute().await;
        if result.is_err() {
            // The server keeps refused credentials in memory, and then fails every read from the tier. Any edit makes
            // it load the stored ones again first, even that of a tier which cannot exist.
            drop(self.tier(Method::POST, NO_TIER).sealed(&json!({}))?.execute().await);
        }
        result
    }

    /// Has MinIO write, read and delete an object in the tier.
    pub async fn check_tier(&self, name: &str) -> Result<(), Error> {
        self.tier(Method::GET, name).execute().await
    }

    /// Refused with `XMinioAdminTierBackendNotEmpty` while the remote side holds objects, but not while a lifecycle
    /// rule names the tier. Succeeds if the tier is already gone.
    pub async fn remove_tier(&self, name: &str) -> Result<(), Error> {
        self.tier(Method::DELETE, name).query("force", "false").execute().await
    }

    /// Returns each tier's usage as of the last scan. A tier that no scan has seen is left out.
    pub async fn tier_usage(&self) -> Result<BTreeMap<String, TierUsage>, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Entry {
            name: String,
            stats: TierUsage,
        }
        let entries: Option<Vec<Entry>> = self.admin(Method::GET, "tier-stats").send().await?.json()?;
        Ok(entries.into_iter().flatten().map(|entry| (entry.name, entry.stats)).collect())
    }

    fn tier(&self, method: Method, name: &str) -> Request<'_> {
        self.admin(method, "tier").segment(name).deadline(DEADLINE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gcs_tier_carries_its_key_file_and_reads_back_the_same() {
        let place = TierPlace { kind: TierKind::Gcs, endpoint: None, bucket: "cold".into(), prefix: "acme".into() };
        let tier = Tier { place, region: String::new(), storage_class: "NEARLINE".into() };
        let written = tier.write("COLD", &TierCredentials::ServiceAccount(Secret::new("{\"???\":1}>")));
        assert_eq!([&written["Type"], &written["GCS"]["Creds"]], ["gcs", "eyI_Pz8iOjF9Pg=="]);
        assert_eq!(read(&written).map(|(name, stored)| (name, stored.tier)), Some(("COLD".into(), tier)));
    }

    #[test]
    fn a_tier_of_an_unknown_type_is_still_listed() {
        let (name, stored) = read(&json!({"Type": "azure", "Name": "BLOB", "Azure": {"Bucket": "b"}})).unwrap();
        assert_eq!((name.as_str(), stored.tier.place.kind), ("BLOB", TierKind::Other));
    }
}
