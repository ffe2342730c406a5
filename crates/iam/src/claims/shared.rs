//! What the watches share with every Tenant's jobs.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Namespace;
use kube::{
    Api, Client,
    api::{Patch, PatchParams},
};
use parking_lot::Mutex;
use serde_json::json;
use tenantry_runtime::{Doing, Error, Owner, Severity, record_event};
use tokio::sync::watch;

use super::{
    cache::{Cache, Cached},
    object::Key,
    status::Status,
};
use crate::Reason;

pub struct Shared {
    pub client: Client,
    pub cache: Mutex<Cache>,
    /// The kinds and namespaces whose first list is outstanding. Until none is, absence means nothing.
    pub unlisted: watch::Sender<Vec<(String, Option<String>)>>,
}

impl Shared {
    pub async fn listed(&self) {
        // The sender is in `self`, so the channel cannot close.
        let _ = self.unlisted.subscribe().wait_for(Vec::is_empty).await;
    }

    pub fn note_listed(&self, kind: &str, namespace: Option<&str>) {
        self.unlisted.send_modify(|all| all.retain(|it| (it.0.as_str(), it.1.as_deref()) != (kind, namespace)));
    }

    /// Reads a namespace's labels. If that fails, those that were read before stay.
    pub async fn read_labels(&self, name: &str) {
        let before = self.cache.lock().labels.entry(name.into()).or_default().clone();
        match Api::<Namespace>::all(self.client.clone()).get_metadata(name).await {
            Ok(namespace) => {
                let mut cache = self.cache.lock();
                // The watch may have delivered later labels meanwhile.
                if cache.labels.get(name).is_none_or(|now| *now == before) {
                    cache.set_labels(name, Some(namespace.metadata.labels.unwrap_or_default()));
                }
            }
            Err(error) => tracing::debug!(%error, name, "cannot read a Namespace"),
        }
    }

    /// Writes an object's status if it differs, with an Event for a new cause.
    pub async fn report(
        &self,
        key: &Key,
        Cached { object, status: before, .. }: &Cached,
        status: Status,
    ) -> Result<(), Error> {
        if status == **before {
            return Ok(());
        }
        let status = Arc::new(status);
        let set = |status: &Arc<Status>| {
            if let Some(cached) = self.cache.lock().objects.get_mut(key).filter(|it| it.object.uid == object.uid) {
                cached.status = status.clone();
            }
        };
        // It is noted first, so that the watch's report of this write calls for no job.
        set(&status);
        let patch = json!([
            {"op": "test", "path": "/metadata/uid", "value": object.uid},
            {"op": "add", "path": "/status", "value": *status},
        ]);
        let patch = Patch::<()>::Json(serde_json::from_value(patch).unwrap_or_default());
        let params = PatchParams { field_manager: Some(Owner::Iam.field_manager().into()), ..PatchParams::default() };
        match key
            .api(&self.client)
            .patch_status(&key.name, &params, &patch)
            .await
            .doing(|| format!("write the status of {key}"))
        {
            Ok(_) => {}
            Err(error) if error.code() == Some(404) => return Ok(()),
            Err(error) => {
                set(before);
                return Err(error);
            }
        }
        let is_new = status.reason() != before.reason() && status.reason() != Reason::TenantNotReady.to_string();
        if let Some(ready) = status.ready().filter(|_| is_new && !status.is_ready()) {
            self.event(key, &object.uid, Severity::Warning, &ready.reason, &ready.message).await;
        }
        if let Some(exceeded) = status.quota_exceeded().filter(|_| before.quota_exceeded().is_none()) {
            self.event(key, &object.uid, Severity::Warning, &exceeded.reason, &exceeded.message).await;
        }
        Ok(())
    }

    pub async fn event(&self, key: &Key, uid: &str, severity: Severity, reason: &str, message: &str) {
        let recorded = record_event(self.client.clone(), key.reference(uid), Owner::Iam, severity, reason, message);
        if let Err(error) = recorded.await {
            tracing::debug!("{error}");
        }
    }
}
