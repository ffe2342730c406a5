//! Watches that say only that something changed.
//!
//! kube's watcher would first list every object. Nothing here needs them, and a cluster's Secrets can be many.

use std::{pin::pin, time::Duration};

use futures::StreamExt;
use kube::{
    Api,
    api::{DynamicObject, ListParams, ObjectMeta, WatchEvent, WatchParams},
    runtime::watcher,
};
use tokio::time;

use crate::{RETRY, backoff};

/// The API server ends each watch after this long, so a longer silence means a dead connection.
const WATCH_SECONDS: u32 = 120;
const SILENCE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 10);
/// How often a watch that lacks its CRD or its right is tried again: while something waits for it, and while nothing does.
const AWAITED: Duration = Duration::from_secs(10);
const NOT_AWAITED: Duration = Duration::from_secs(300);

/// What a watch reports.
pub enum Change<'a> {
    Written(&'a ObjectMeta),
    Deleted(&'a ObjectMeta),
    /// The watch starts afresh, so anything may have changed.
    Unknown,
}

/// What to do if RBAC does not allow a watch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnForbidden {
    Warn,
    /// The right is optional, and may be given later.
    Wait,
}

/// Reports changes to the objects that `selector` matches, for ever. While it cannot, it asks `is_awaited` how urgent that is.
pub async fn follow(
    api: Api<DynamicObject>,
    selector: &str,
    forbidden: OnForbidden,
    is_awaited: impl Fn() -> bool,
    notify: impl Fn(Change<'_>),
) {
    let mut version = None;
    let mut failures = 0;
    loop {
        match watch_once(&api, selector, &mut version, &notify).await {
            Ok(()) => failures = 0,
            Err(kube::Error::Api(status)) if status.code == 410 => version = None,
            // The kind's CRD is not installed, and may be later.
            Err(kube::Error::Api(status))
                if status.code == 404 || (status.code == 403 && forbidden == OnForbidden::Wait) =>
            {
                version = None;
                let refused_at = time::Instant::now();
                time::sleep(AWAITED).await;
                while !is_awaited() && refused_at.elapsed() < NOT_AWAITED {
                    time::sleep(AWAITED).await;
                }
            }
            Err(error) => {
                tracing::warn!(%error, resource = api.resource_url(), "a watch failed");
                // The API server may have refused the resource version, as it does after a restore of etcd.
                if matches!(error, kube::Error::Api(_)) {
                    version = None;
                }
                failures += 1;
            }
        }
        time::sleep(backoff(RETRY, failures)).await;
    }
}

/// The API server's HTTP status, if that is why one of kube's watchers failed.
pub fn code(error: &watcher::Error) -> Option<u16> {
    use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
    match error {
        InitialListFailed(kube::Error::Api(status))
        | WatchStartFailed(kube::Error::Api(status))
        | WatchFailed(kube::Error::Api(status))
        | WatchError(status) => Some(status.code),
        _ => None,
    }
}

async fn watch_once(
    api: &Api<DynamicObject>,
    selector: &str,
    version: &mut Option<String>,
    notify: &impl Fn(Change<'_>),
) -> kube::Result<()> {
    if version.is_none() {
        *version = api.list_metadata(&ListParams::default().limit(1)).await?.metadata.resource_version;
        notify(Change::Unknown);
    }
    let params = WatchParams::default().labels(selector).timeout(WATCH_SECONDS);
    let from = version.clone().unwrap_or_default();
    let mut events = pin!(api.watch_metadata(&params, &from).await?);
    while let Ok(Some(event)) = time::timeout(SILENCE, events.next()).await {
        *version = match event? {
            WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                notify(Change::Written(&object.metadata));
                object.metadata.resource_version
            }
            WatchEvent::Deleted(object) => {
                notify(Change::Deleted(&object.metadata));
                object.metadata.resource_version
            }
            WatchEvent::Bookmark(bookmark) => Some(bookmark.metadata.resource_version),
            WatchEvent::Error(status) => return Err(kube::Error::Api(status)),
        };
    }
    Ok(())
}
