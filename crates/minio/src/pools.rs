//! Draining a pool.

use http::Method;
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

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    cmdline: String,
    #[serde(default, deserialize_with = "null_as_default")]
    decommission_info: Progress,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Progress {
    start_time: String,
    complete: bool,
    failed: bool,
    canceled: bool,
    objects_decommissioned: i64,
    objects_decommissioned_failed: i64,
    bytes_decommissioned: i64,
}

impl From<Listed> for PoolDrain {
    fn from(Listed { cmdline, decommission_info: progress }: Listed) -> Self {
        let state = match progress {
            Progress { failed: true, .. } => DrainState::Failed,
            Progress { canceled: true, .. } => DrainState::Canceled,
            Progress { complete: true, .. } => DrainState::Complete,
            _ if progress.start_time.is_empty() || progress.start_time.starts_with("0001-") => DrainState::NotStarted,
            _ => DrainState::Draining,
        };
        Self {
            argument: cmdline,
            state,
            objects_moved: progress.objects_decommissioned,
            objects_failed: progress.objects_decommissioned_failed,
            bytes_moved: progress.bytes_decommissioned,
        }
    }
}

impl Client {
    /// Every pool, in order. A server with a single drive refuses the call.
    pub async fn pools(&self) -> Result<Vec<PoolDrain>, Error> {
        let listed: Vec<Listed> = self.admin(Method::GET, "pools/list").send().await?.json()?;
        Ok(listed.into_iter().map(Into::into).collect())
    }

    /// Starts to drain a pool. On one that is complete it starts again, and the pool can no longer be dropped.
    pub async fn start_drain(&self, argument: &str) -> Result<(), Error> {
        self.admin(Method::POST, "pools/decommission").query("pool", argument).execute().await
    }

    /// Stops draining a pool, which still takes no new objects.
    pub async fn cancel_drain(&self, argument: &str) -> Result<(), Error> {
        self.admin(Method::POST, "pools/cancel").query("pool", argument).execute().await
    }
}
