//! What the controller remembers about a Tenant. It is written before the action that it describes.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use tenantry_api::{Pool, StringMap};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Record {
    /// Goes into the name of each environment copy, so that the name gives no way to guess a password.
    pub salt: String,
    /// MinIO's name for the data. Set once the servers have answered.
    pub deployment_id: Option<String>,
    /// Whether the servers may have written to their drives, after which the pools are fixed.
    pub formatted: bool,
    /// The standard parity, as the servers last reported it.
    pub parity: Option<u32>,
    pub settings: Option<Settings>,
    /// The last accepted spec of each pool in [`Settings::pools`]. A pool that leaves the spec keeps serving from it.
    /// A pool is boxed, because a map sets aside room for eleven values and a pool is large.
    pub pools: BTreeMap<String, Box<Pool>>,
    /// Pools that were drained and stopped, and still have claims or an entry in the spec.
    pub drained: BTreeSet<String>,
    /// The pool that the operator asked MinIO to drain. A drain that someone else began is never cancelled.
    pub draining: Option<String>,
    pub mounted: Mounted,
    /// Whether the servers have found each other since they last all started, so that a new pod joins running peers.
    pub warm: bool,
    /// The pod revisions at which every server was last seen ready.
    pub settled: Option<String>,
    /// The server processes that were running when every drive was last seen online.
    pub whole: Option<String>,
    /// Whether a server may have missed writes that no heal has made up for.
    pub heal_due: bool,
    /// The last value of the annotation that asks for a restart. Removing the annotation restarts nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restart: Option<String>,
    /// The pod revisions that this request led to, which need no other approval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requested: Option<String>,
    /// What is left to do of a takeover from MinIO's operator.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub takeover: Option<Takeover>,
    /// Pools that have claims and never joined, or that left before the record began. `None` until a pass has checked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_out: Option<BTreeSet<String>>,
    /// The generated Secrets that the servers use, and that clients would miss if they were made anew.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub kept: BTreeSet<String>,
    /// A [`Self::fingerprint`] of each setting of the KMS in force, if they are known. The environment copy goes with
    /// the Tenant, and the encrypted objects do not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kms: Option<StringMap>,
    /// A [`Self::fingerprint`] of the root user's name in force.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub root: Option<String>,
    /// How the last try of new settings ended, by what was tried: `settings`, or an audit target's subsystem.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub preflights: BTreeMap<String, Preflight>,
    /// The environment copy that last worked, until the servers have come up with the one in force.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous: Option<String>,
    /// By type: a [`Self::fingerprint`] of the audit target that MinIO has stored. It is empty while that is unknown.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub audit: StringMap,
    /// By pool with `autoGrow`: how full its fullest drive was.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub usage: BTreeMap<String, Vec<Sample>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Preflight {
    /// A digest of what was tried.
    pub id: String,
    pub at: Timestamp,
    pub failure: Option<String>,
    /// How often it has been tried again.
    pub attempts: u32,
    /// Whether it was the real servers that failed. Such settings are not tried again.
    pub rolled_back: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub at: Timestamp,
    /// Bytes.
    pub used: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Takeover {
    /// Some objects are still as MinIO's operator left them.
    Adopting,
    /// Pods with its sidecar remain, or the Role that they need.
    Sidecars,
}

impl Record {
    pub fn inherited(&self) -> Option<&Inherited> {
        self.settings.as_ref()?.inherited.as_ref()
    }

    pub fn keeps_sidecar(&self) -> bool {
        self.settings.as_ref().is_some_and(Settings::keeps_sidecar)
    }

    /// Tells whether a value has changed, and not what it is.
    pub fn fingerprint(&self, value: &str) -> String {
        tenantry_runtime::digest(&(&self.salt, value))
    }

    /// Whether root is known to have another name than this.
    pub fn renames_root(&self, name: &str) -> bool {
        self.root.as_ref().is_some_and(|known| *known != self.fingerprint(name))
    }

    /// The pools of `settings`, in MinIO's order.
    pub fn pools_of(&self, settings: &Settings) -> Vec<&Pool> {
        settings.pools.iter().filter_map(|name| self.pools.get(name)).map(Box::as_ref).collect()
    }

    /// Whether there is more than one server.
    pub fn has_peers(&self) -> bool {
        self.pools.values().map(|pool| i64::from(pool.servers)).sum::<i64>() > 1
    }
}

impl tenantry_runtime::Record for Record {
    const VERSION: u32 = 4;
}

/// What all servers must agree on. Every StatefulSet's template holds the settings in force.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Settings {
    /// Rises with each change. A pod of another epoch means that a restart is under way.
    pub epoch: u32,
    pub image: String,
    pub tls: bool,
    pub cluster_domain: String,
    pub peer_domain: Option<String>,
    /// Set if the headless Service has another name than the default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub headless_service: Option<String>,
    pub mount_path: String,
    pub sub_path: Option<String>,
    /// The pools that joined, in MinIO's order.
    pub pools: Vec<String>,
    /// The variables that the operator added. They are kept as they were, so a newer operator restarts nothing.
    pub generated: StringMap,
    /// The Secret with the servers' environment.
    pub environment: String,
    /// Set if MinIO's operator built the tenant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inherited: Option<Inherited>,
    /// The pools whose security contexts gain no IDs. The others joined under release 0.1.0, which added them.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub ids_as_written: BTreeSet<String>,
}

impl Settings {
    /// Whether the pool's files belong to 1000 wherever its security contexts name no ID.
    pub fn completes_ids(&self, pool: &str) -> bool {
        self.pools.iter().any(|it| it == pool) && !self.ids_as_written.contains(pool)
    }

    /// MinIO's server argument for each of [`Self::pools`].
    pub fn arguments(&self) -> impl Iterator<Item = &str> {
        self.generated.get("MINIO_ARGS").into_iter().flat_map(|all| all.split(' '))
    }

    pub fn keeps_sidecar(&self) -> bool {
        self.inherited.as_ref().is_some_and(|inherited| inherited.keeps_sidecar)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Inherited {
    /// Whether running servers confirmed the settings. If none ran, the pods that were found all start anew.
    pub verified: bool,
    /// Whether the settings need the sidecar, so that the templates stay as they were found until all pods restart.
    pub keeps_sidecar: bool,
    /// By pool: the user and groups that own its files.
    pub ids: BTreeMap<String, Ids>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ids {
    /// A digest of the IDs in the pool's spec. Once the user changes them, the spec counts.
    pub chosen: String,
    pub pod: IdFields,
    pub container: IdFields,
}

/// The fields of a security context that decide who owns the files on a drive.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct IdFields {
    pub run_as_user: Option<i64>,
    pub run_as_group: Option<i64>,
    pub run_as_non_root: Option<bool>,
    pub fs_group: Option<i64>,
    pub fs_group_change_policy: Option<String>,
}

impl IdFields {
    /// Those of a pod's or a container's security context.
    pub fn of(context: &impl Serialize) -> Self {
        serde_json::to_value(context).and_then(serde_json::from_value).unwrap_or_default()
    }
}

/// The certificates that pod templates refer to, so that they render the same while a source is missing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Mounted {
    /// Paths under the certificates directory.
    pub files: Vec<String>,
    /// The Secret with the authorities that the servers trust.
    pub trust: Option<String>,
    /// Fingerprints of the trust anchors among them: the authorities that signed the servers' own certificates.
    pub anchors: Vec<String>,
    /// A digest of the spec's certificate fields, as of when the servers last served what those ask for.
    pub fulfilled: Option<String>,
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each file is what a release stored. It never changes; a new format adds a file.
    #[test]
    fn a_record_of_each_version_opens_whole() {
        for file in [
            include_str!("../fixtures/record-v1.json"),
            include_str!("../fixtures/record-v2.json"),
            include_str!("../fixtures/record-v3.json"),
            include_str!("../fixtures/record-v4.json"),
        ] {
            let mut stored: serde_json::Value = serde_json::from_str(file).unwrap();
            stored.as_object_mut().unwrap().remove("version");
            let record: Record = serde_json::from_value(stored.clone()).unwrap();
            let reread = serde_json::to_value(record).unwrap();
            assert!(crate::drift::contains(&reread, &stored), "{reread:#}");
        }
    }
}
