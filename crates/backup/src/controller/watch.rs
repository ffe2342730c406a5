//! What the controllers of all Tenants share: the watch of Backups, and the images for Jobs.

use std::{collections::BTreeMap, pin::pin, sync::Arc};

use futures::{StreamExt, future};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client, ResourceExt,
    core::DeserializeGuard,
    runtime::{WatchStreamExt, watcher},
};
use parking_lot::Mutex;
use tenantry_api::{Tenant, backup::Backup};
use tenantry_backup_job::Failure;
use tenantry_runtime::{Context, Doing, Scope, WatchTarget};
use tokio::sync::OnceCell;

use super::{Images, run};
use crate::failure::{because, of_api};

/// Starts a pass, and says whether the Tenant's controller still exists.
type Wake = Box<dyn Fn() -> bool + Send>;

pub struct Backups {
    client: Client,
    pod: Option<String>,
    job_image: OnceCell<String>,
    mover_image: String,
    /// By namespace and name.
    tenants: Mutex<BTreeMap<(String, String), Wake>>,
}

impl Backups {
    /// Without a `job_image`, Jobs use that of `pod`, which is the operator's own.
    pub fn new(client: Client, pod: Option<String>, job_image: Option<String>, mover_image: String) -> Arc<Self> {
        Arc::new(Self { client, pod, job_image: OnceCell::new_with(job_image), mover_image, tenants: Mutex::default() })
    }

    pub(super) async fn images(&self) -> Result<Images, Failure> {
        let find = async || {
            let unknown = |why: &str| {
                because(
                    "JobNotStarted",
                    format!("the operator does not know its own image: {why}; set its --job-image"),
                )
            };
            let name = self.pod.as_deref().ok_or_else(|| unknown("it has no --pod-name"))?;
            let pod =
                Api::<Pod>::default_namespaced(self.client.clone()).get(name).await.doing(|| "read its pod".into());
            let containers = pod.map_err(|error| unknown(&error.to_string()))?.spec.unwrap_or_default().containers;
            let own = containers.into_iter().find(|container| container.name == tenantry_api::names::OPERATOR);
            own.and_then(|container| container.image).ok_or_else(|| unknown("its pod has no container called tenantry"))
        };
        Ok(Images { job: self.job_image.get_or_try_init(find).await?.clone(), mover: self.mover_image.clone() })
    }

    /// Has a change to one of the Tenant's Backups start a pass.
    pub(super) fn subscribe(&self, cx: &Context) {
        let key = (cx.tenant.as_ref().namespace().into(), cx.tenant.name().into());
        self.tenants.lock().insert(key, Box::new(cx.waker()));
    }

    /// Runs until it is dropped.
    pub async fn run(&self, scope: &Scope) {
        future::join_all(scope.watch_targets().into_iter().map(|target| self.follow(target))).await;
    }

    async fn follow(&self, target: WatchTarget<'_>) {
        let api = target.api::<DeserializeGuard<Backup>>(&self.client);
        let mut backups =
            pin!(watcher(api, watcher::Config::default().page_size(100)).default_backoff().touched_objects());
        while let Some(backup) = backups.next().await {
            match backup {
                Ok(DeserializeGuard(Ok(backup))) if !backup.has_ended() => {
                    if let Err(error) = self.hand_over(&backup).await {
                        tracing::warn!("{error}");
                    }
                }
                Ok(_) => {}
                // The operator runs without the CRD and the right to it. A Tenant that needs them says so in status.
                Err(error) => tracing::debug!(%error, "cannot watch Backups"),
            }
        }
    }

    /// Wakes the Tenant's controller, or else says why there is none.
    async fn hand_over(&self, backup: &Backup) -> Result<(), Failure> {
        let key @ (namespace, name) = &(backup.namespace().unwrap_or_default(), backup.spec.tenant_ref.name.clone());
        let is_woken = self.tenants.lock().get(key).is_some_and(|wake| wake());
        if !is_woken {
            self.tenants.lock().remove(key);
        }
        if backup.status.is_some() {
            return Ok(());
        }
        let api = Api::<DeserializeGuard<Tenant>>::namespaced(self.client.clone(), namespace);
        let cause = match api.get_opt(name).await.doing(|| format!("read Tenant {name}")).map_err(of_api)? {
            None => because(
                "TenantNotFound",
                format!("this namespace has no Tenant {name}; create it, or make another Backup"),
            ),
            Some(DeserializeGuard(Ok(tenant))) if tenant.spec.backup.is_none() => run::not_configured(name),
            Some(DeserializeGuard(Ok(tenant))) if tenant.is_paused() => {
                because("Waiting", format!("Tenant {name} is paused"))
            }
            Some(_) => return Ok(()),
        };
        run::report(self.client.clone(), backup, run::waiting(backup, &cause)).await.map(drop)
    }
}
