//! What the servers say of themselves.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use tenantry_minio::{Configuration, Health, Info, PoolDrain};
use tenantry_pki::Certificate;

use super::{TargetStates, Trial};
use crate::pods;

#[derive(Default)]
pub struct Servers {
    /// `None` if no server answered.
    pub cluster: Option<Cluster>,
    /// Why no server answered.
    pub error: String,
    /// MinIO's pools, if there are several and it listed them.
    pub drains: Option<Vec<PoolDrain>>,
    /// How long the same server processes have reported a drain that has yet to handle its first object.
    pub drain_idle_for: Duration,
    /// By server argument: the drains that an upload may have outlasted, and the time left until they may run again.
    pub drains_to_repeat: BTreeMap<String, Duration>,
    /// The certificate that each ready pod serves, or why it could not be verified.
    pub served: BTreeMap<String, Result<Certificate, String>>,
    /// Whether MinIO takes the token in the metrics Secret, if it could be asked.
    pub token_works: Option<bool>,
    /// While servers that have just started are waited for: whether each has just read from every drive.
    pub reach_all_drives: bool,
    /// At the end of the first boot: the pods that have not loaded users and policies.
    pub without_iam: BTreeSet<String>,
    /// Whether the name that the spec gives root is in use.
    pub root_name: RootName,
    pub targets: TargetStates,
    /// What each server that tries new settings says, by its pod's name.
    pub trials: BTreeMap<String, Trial>,
    /// What the last pass stored in MinIO, by target. `None` is a removal. MinIO's settings cannot be read back.
    pub configured: BTreeMap<String, Option<Configuration>>,
}

#[derive(Clone)]
pub struct Cluster {
    pub info: Info,
    /// Write quorum, as one server sees it.
    pub health: Health,
    /// Why the S3 Service does not lead to a server that takes writes.
    pub service_fault: Option<String>,
    /// With `bucketDNS`, if they could be listed.
    pub buckets: Option<BTreeSet<String>>,
}

impl Cluster {
    /// They are counted from the servers' info, since the health endpoint reports them only for `maintenance=true`.
    pub fn healing_drives(&self) -> u32 {
        let drives = self.info.servers.iter().flat_map(|server| &server.drives);
        drives.filter(|drive| drive.healing).count().try_into().unwrap_or(u32::MAX)
    }

    pub fn is_healing_on(&self, pod: &str) -> bool {
        let mut servers = self.info.servers.iter();
        servers.any(|server| pods::of_server(server) == pod && server.drives.iter().any(|drive| drive.healing))
    }

    /// A server that has returned lists every drive as online while its peers still dial its old address.
    pub fn peers_reach_each_other(&self) -> bool {
        self.info.servers.iter().flat_map(|server| server.network.values()).all(|state| state == "online")
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum RootName {
    /// The name is not new, or no server could be asked.
    #[default]
    Unchecked,
    Free,
    /// It is free, and this many access keys, which root made under its present name, would stop working.
    EndsKeys(usize),
    /// MinIO has a user or an access key of that name.
    InMinio,
    /// A user or an access key in the spec has that name, in this Secret.
    Declared(String),
}
