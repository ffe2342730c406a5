//! Draining a pool.

use http::Method;
use jiff::Timestamp;
use serde::Deserialize;

use crate::{Client, Error, request::null_as_default};

/// How far a pool has been drained.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DrainState {
    #[default]
    NotStarted,
    Draining,
    Complete,
    Failed,
    Canceled,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PoolDrain {
    /// The server argument that defines the pool, by which the other calls name it.
    pub argument: String,
    pub state: DrainState,
    pub objects_moved: i64,
    pub objects_failed: i64,
    pub bytes_moved: i64,
}

/// When a pool was drained, by the clock of its first server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DrainTimes {
    /// MinIO forgets the start of a drain that fails or is cancelled.
    pub started: Option<Timestamp>,
    /// When MinIO last saved the pool's state. For a drain that has ended, that is its end.
    pub updated: Timestamp,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    cmdline: String,
    #[serde(default)]
    last_update: Timestamp,
    #[serde(default, deserialize_with = "null_as_default")]
    decommission_info: Progress,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Progress {
    /// Year 1 stands for none.
    start_time: Timestamp,
    complete: bool,
    failed: bool,
    canceled: bool,
    objects_decommissioned: i64,
    objects_decommissioned_failed: i64,
    bytes_decommissioned: i64,
}

impl From<Listed> for (PoolDrain, DrainTimes) {
    fn from(Listed { cmdline, last_update, decommission_info: progress }: Listed) -> Self {
        let started = Some(progress.start_time).filter(|time| *time > Timestamp::UNIX_EPOCH);
        let state = match progress {
            Progress { failed: true, .. } => DrainState::Failed,
            Progress { canceled: true, .. } => DrainState::Canceled,
            Progress { complete: true, .. } => DrainState::Complete,
            _ if started.is_none() => DrainState::NotStarted,
            _ => DrainState::Draining,
        };
        let drain = PoolDrain {
            argument: cmdline,
            state,
            objects_moved: progress.objects_decommissioned,
            objects_failed: progress.objects_decommissioned_failed,
            bytes_moved: progress.bytes_decommissioned,
        };
        (drain, DrainTimes { started, updated: last_update })
    }
}

impl Client {
    /// Every pool, in order. A server with a single drive refuses the call.
    pub async fn pools(&self) -> Result<Vec<PoolDrain>, Error> {
        Ok(self.pools_with_times().await?.into_iter().map(|(drain, _)| drain).collect())
    }

    /// The same as [`Self::pools`], with the times of each pool's last drain.
    pub async fn pools_with_times(&self) -> Result<Vec<(PoolDrain, DrainTimes)>, Error> {
        let listed: Vec<Listed> = self.admin(Method::GET, "pools/list").send().await?.json()?;
        Ok(listed.into_iter().map(Into::into).collect())
    }

    /// Starts to drain a pool. On one that is complete it starts again, and the pool cannot be dropped until that ends.
    /// An upload that is under way still goes to the pool, even if the drain is complete by then.
    pub async fn start_drain(&self, argument: &str) -> Result<(), Error> {
        self.admin(Method::POST, "pools/decommission").query("pool", argument).execute().await
    }

    /// Stops draining a pool, which still takes no new objects.
    pub async fn cancel_drain(&self, argument: &str) -> Result<(), Error> {
        self.admin(Method::POST, "pools/cancel").query("pool", argument).execute().await
    }
}
