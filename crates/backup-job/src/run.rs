//! What a run is given, and what it reports.

use std::{path::PathBuf, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tenantry_minio::{Credentials, Secret};

/// An S3 server, and who calls it.
#[derive(Clone, Debug)]
pub struct Server {
    /// `scheme://host[:port]`.
    pub url: String,
    /// Empty if none is set.
    pub region: String,
    /// The only roots trusted, as PEM. `None` means the system's.
    pub ca: Option<Vec<u8>>,
    pub credentials: Credentials,
}

/// Where backups are kept.
#[derive(Clone, Debug)]
pub struct Target {
    pub server: Server,
    pub bucket: String,
    /// It is empty, or ends with a slash.
    pub prefix: String,
}

/// What every run needs.
pub struct Run {
    /// The Tenant's servers, as root.
    pub minio: Server,
    pub target: Target,
    pub passphrase: Secret,
    /// The rclone program.
    pub rclone: PathBuf,
    /// An empty directory for the run's files.
    pub scratch: PathBuf,
    pub progress: tokio::sync::watch::Sender<Progress>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Progress {
    /// Listing, Copying, Verifying or Pruning.
    pub phase: String,
    /// What the backup holds, or what the restore brings back.
    pub objects: u64,
    pub bytes: u64,
    /// What this run has to copy.
    pub objects_to_copy: u64,
    pub bytes_to_copy: u64,
    pub objects_copied: u64,
    pub bytes_copied: u64,
}

pub struct NewBackup {
    /// `<20261231T020000Z>-<name>`. A run with the ID of an unfinished one resumes it.
    pub id: String,
    pub name: String,
    /// `<namespace>/<name>`, for people.
    pub tenant: String,
    /// Bucket names, in which `*` stands for any text. An empty `include` means all.
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    /// A backup is kept if either of these keeps it. With neither, all are kept.
    pub keep_count: Option<u32>,
    pub keep_age: Option<Duration>,
    /// The Tenant's manifest and Secrets, as JSON. It is stored encrypted.
    pub kubernetes: Vec<u8>,
}

/// A complete backup.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Summary {
    pub id: String,
    pub name: String,
    pub tenant: String,
    pub started_at: Timestamp,
    pub completed_at: Timestamp,
    pub objects: u64,
    pub bytes: u64,
    /// What the source has and the backup lacks, a sentence each.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct BackedUp {
    pub summary: Summary,
    /// The IDs of the backups that the target holds after retention.
    pub retained: Vec<String>,
}

/// One bucket's objects, or those under a prefix.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Selection {
    pub bucket: String,
    pub prefix: String,
    /// Another bucket to restore into.
    pub into: Option<String>,
    pub overwrite: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Restored {
    /// The backup's ID.
    pub id: String,
    /// The deployment that was restored into.
    pub deployment_id: String,
    pub objects: u64,
    pub bytes: u64,
    /// Objects that were there already, and were left as they are.
    pub skipped: u64,
    /// What could not be brought back, a sentence each.
    pub warnings: Vec<String>,
}

impl Run {
    pub(crate) fn report(&self, change: impl FnOnce(&mut Progress)) {
        self.progress.send_modify(change);
    }

    pub(crate) fn enter(&self, phase: &str) {
        self.report(|progress| progress.phase = phase.into());
    }
}
