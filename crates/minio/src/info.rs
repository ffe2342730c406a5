use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use http::Method;
use serde::{Deserialize, Deserializer};

use crate::{Client, Error, request::null_as_default};

const DEADLINE: Duration = Duration::from_secs(60);
/// The day of the oldest release of MinIO that is supported.
pub const OLDEST_RELEASE: &str = "2024-04-18";

/// One server's view of its cluster. A server that is still booting leaves most of it empty.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Info {
    /// `online` or `initializing`.
    pub mode: String,
    #[serde(rename = "deploymentID")]
    pub deployment_id: String,
    /// Empty unless one is configured.
    pub region: String,
    #[serde(deserialize_with = "null_as_default")]
    pub backend: Backend,
    #[serde(deserialize_with = "null_as_default")]
    pub servers: Vec<Server>,
    /// Bytes stored, as of the last scan.
    #[serde(rename = "usage", deserialize_with = "size")]
    pub usage_bytes: u64,
    /// Objects stored, as of the last scan.
    #[serde(deserialize_with = "count")]
    pub objects: u64,
    #[serde(deserialize_with = "null_as_default")]
    pub services: Services,
}

impl Info {
    /// The servers that the one which answered could not reach.
    pub fn offline_servers(&self) -> impl Iterator<Item = &Server> {
        self.servers.iter().filter(|server| server.state == "offline")
    }

    /// When the oldest of the servers was released, in RFC 3339 form. A development build tells no time.
    pub fn oldest_release(&self) -> Option<&str> {
        self.servers.iter().map(|server| server.version.as_str()).filter(|version| version.starts_with("20")).min()
    }
}

/// The outside services that the servers are configured with, whether or not they answer.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Services {
    ldap: ServiceStatus,
    kms: ServiceStatus,
    #[serde(rename = "kmsStatus", deserialize_with = "null_as_default")]
    kms_endpoints: Vec<ServiceStatus>,
    #[serde(deserialize_with = "null_as_default")]
    audit: Vec<BTreeMap<String, ServiceStatus>>,
    /// By type, and then by name.
    #[serde(deserialize_with = "null_as_default")]
    notifications: Vec<BTreeMap<String, Vec<BTreeMap<String, ServiceStatus>>>>,
}

/// An audit or notification target, as the server that answered sees it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TargetState<'a> {
    /// The last part of an ARN, such as `webhook` or `postgresql`.
    pub kind: &'a str,
    /// MinIO does not tell the name of an audit target of type `kafka`.
    pub name: Option<&'a str>,
    pub online: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct ServiceStatus {
    status: String,
}

impl ServiceStatus {
    fn is_configured(&self) -> bool {
        !matches!(self.status.as_str(), "" | "disabled")
    }

    fn is_online(&self) -> bool {
        self.status == "online"
    }
}

impl Services {
    /// Whether users come from an LDAP directory, which rules out local ones.
    pub fn has_ldap(&self) -> bool {
        self.ldap.is_configured()
    }

    /// Whether the directory takes a connection.
    pub fn is_ldap_online(&self) -> bool {
        self.ldap.is_online()
    }

    /// A webhook is online if the last entry that was sent to it arrived.
    pub fn audit_targets(&self) -> BTreeSet<TargetState<'_>> {
        let all = self.audit.iter().flatten().map(|(label, status)| {
            let (kind, name) = match label.as_str() {
                "kafka" => ("kafka", None),
                other => ("webhook", Some(other.strip_prefix("audit-").unwrap_or(other))),
            };
            TargetState { kind, name, online: status.is_online() }
        });
        all.collect()
    }

    /// A target is online if it takes a connection.
    pub fn notification_targets(&self) -> BTreeSet<TargetState<'_>> {
        let all = self.notifications.iter().flatten().flat_map(|(kind, targets)| {
            let named = targets.iter().flatten();
            named.map(|(name, status)| TargetState { kind, name: Some(name), online: status.is_online() })
        });
        all.collect()
    }

    pub fn has_kms(&self) -> bool {
        self.kms.is_configured() || self.kms_endpoints.iter().any(ServiceStatus::is_configured)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Backend {
    /// `Erasure`, or `FS` for the format that MinIO dropped in 2022.
    #[serde(rename = "backendType")]
    pub kind: String,
    #[serde(rename = "onlineDisks")]
    pub online_drives: u32,
    #[serde(rename = "offlineDisks")]
    pub offline_drives: u32,
    /// Parity of the standard storage class; negative while it is unknown.
    #[serde(rename = "standardSCParity")]
    pub parity: i32,
    /// Erasure sets, by pool.
    #[serde(rename = "totalSets", deserialize_with = "null_as_default")]
    pub sets: Vec<u32>,
    /// Drives in each erasure set, by pool.
    #[serde(rename = "totalDrivesPerSet", deserialize_with = "null_as_default")]
    pub drives_per_set: Vec<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Server {
    /// `host:port`.
    pub endpoint: String,
    /// `online`, `offline` or `initializing`.
    pub state: String,
    pub version: String,
    /// Seconds.
    pub uptime: i64,
    #[serde(deserialize_with = "null_as_default")]
    pub drives: Vec<Drive>,
    /// Each peer, `online` or `offline` as this server reaches it.
    #[serde(deserialize_with = "null_as_default")]
    pub network: BTreeMap<String, String>,
    /// The server's `MINIO_*` variables. It replaces the values of those that it takes for secrets.
    #[serde(rename = "minio_env_vars", deserialize_with = "null_as_default")]
    pub variables: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Drive {
    pub endpoint: String,
    /// `ok`, or what is wrong.
    pub state: String,
    pub healing: bool,
    #[serde(rename = "totalspace")]
    pub total_space: u64,
    #[serde(rename = "usedspace")]
    pub used_space: u64,
    #[serde(rename = "availspace")]
    pub available_space: u64,
    /// Negative while the drive's place is unknown.
    pub pool_index: i32,
    /// Negative while the drive's place is unknown.
    pub set_index: i32,
    /// The drive's position in its set.
    pub disk_index: i32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tally {
    size: u64,
    count: u64,
}

fn size<'de, D: Deserializer<'de>>(d: D) -> Result<u64, D::Error> {
    null_as_default(d).map(|tally: Tally| tally.size)
}

fn count<'de, D: Deserializer<'de>>(d: D) -> Result<u64, D::Error> {
    null_as_default(d).map(|tally: Tally| tally.count)
}

impl Client {
    /// It takes 20 to 40 seconds while one of the server's peers hangs.
    pub async fn info(&self) -> Result<Info, Error> {
        let request = self.admin(Method::GET, "info").query("metrics", "false");
        request.deadline(self.deadline.max(DEADLINE)).send().await?.json()
    }
}
