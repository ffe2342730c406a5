//! MinIO's own operator, which serves the same API. Two operators on one tenant would undo each other's work.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::api::core::v1::Secret;
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, ObjectMeta},
};
use serde_json::Value;
use tenantry_api::{TenantStatus, conditions};
use tokio::sync::Mutex;

use crate::{Context, Controller, Doing, Error, Next, Owner, Severity};

/// Its Deployment's name under Helm, kustomize and OLM, and its default namespace.
const NAME: &str = "minio-operator";
/// How the names start of the Secrets with the authorities that it trusts.
const AUTHORITIES: &str = "operator-ca-tls";
const REASON: &str = "OtherOperatorRunning";
const LOOK_EVERY: Duration = Duration::from_secs(5);
const LOOK_EVERY_IF_HIDDEN: Duration = Duration::from_secs(300);
/// It erases our conditions whenever it writes status, and each write of ours makes it look at the Tenant.
const REPEAT_EVERY: Duration = Duration::from_secs(60);

/// What can be seen of MinIO's operator. Its Lease shows nothing, as it gives that up at every restart.
#[derive(Clone, Debug, PartialEq)]
pub enum Sighting {
    /// The operator may not list Deployments.
    Hidden,
    /// Its Deployments, of which there are usually none or one.
    Seen {
        /// Those with replicas.
        running: Vec<ObjectMeta>,
        /// Those with none.
        stopped: Vec<ObjectMeta>,
    },
}

/// Looks for MinIO's operator.
#[derive(Debug, Default)]
pub struct Predecessor {
    namespace: Option<String>,
    last: Mutex<Option<(Instant, Sighting)>>,
}

impl Predecessor {
    /// Looks in `namespace`, or with `None` in all.
    pub fn new(namespace: Option<String>) -> Self {
        Self { namespace: namespace.filter(|it| !it.is_empty()), last: Mutex::default() }
    }

    /// Asks the API server.
    pub async fn look(&self, client: Client) -> Result<Sighting, Error> {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("apps", "v1", "Deployment"));
        let api: Api<DynamicObject> = match &self.namespace {
            Some(namespace) => Api::namespaced_with(client, namespace, &resource),
            None => Api::all_with(client, &resource),
        };
        let params = ListParams::default().fields(&format!("metadata.name={NAME}"));
        let found = match api.list(&params).await.doing(|| "look for MinIO's operator".into()) {
            Err(error) if error.code() == Some(403) => return Ok(Sighting::Hidden),
            other => other?,
        };
        let (running, stopped) = found.into_iter().partition(|it| has_replicas(&it.data));
        let metadata = |all: Vec<DynamicObject>| {
            all.into_iter().map(|it| ObjectMeta { managed_fields: None, ..it.metadata }).collect()
        };
        Ok(Sighting::Seen { running: metadata(running), stopped: metadata(stopped) })
    }

    /// The certificate files that it was given to trust, as far as they may be read.
    pub async fn authorities(&self, client: Client, sighting: &Sighting) -> Result<Vec<Vec<u8>>, Error> {
        let mut namespaces = vec![self.namespace.as_deref().unwrap_or(NAME)];
        if let Sighting::Seen { running, stopped } = sighting {
            namespaces.extend(running.iter().chain(stopped).filter_map(|it| it.namespace.as_deref()));
        }
        namespaces.sort_unstable();
        namespaces.dedup();
        let mut files = Vec::new();
        for namespace in namespaces {
            let api = Api::<Secret>::namespaced(client.clone(), namespace);
            let action = || format!("read the Secrets of namespace {namespace}");
            let listed = match api.list_metadata(&ListParams::default()).await.doing(action) {
                Err(error) if error.code() == Some(403) => continue,
                other => other?,
            };
            for name in listed.iter().map(ResourceExt::name_any).filter(|name| name.starts_with(AUTHORITIES)) {
                let data = api.get_opt(&name).await.doing(action)?.and_then(|secret| secret.data).unwrap_or_default();
                files.extend(data.into_iter().filter(|(key, _)| key.ends_with(".crt")).map(|(_, file)| file.0));
            }
        }
        Ok(files)
    }

    /// Makes controllers that do nothing while MinIO's operator has replicas.
    pub fn guard<C, F: Fn() -> C>(self: &Arc<Self>, make: F) -> impl Fn() -> Guarded<C, F> + use<C, F> {
        let (predecessor, make) = (self.clone(), Arc::new(make));
        move || Guarded { predecessor: predecessor.clone(), make: make.clone(), inner: None, told: None }
    }

    /// One look serves every Tenant for a while.
    async fn recent(&self, client: Client) -> Result<Sighting, Error> {
        let mut last = self.last.lock().await;
        if let Some((at, sighting)) = &*last
            && at.elapsed() < if *sighting == Sighting::Hidden { LOOK_EVERY_IF_HIDDEN } else { LOOK_EVERY }
        {
            return Ok(sighting.clone());
        }
        let sighting = self.look(client).await?;
        *last = Some((Instant::now(), sighting.clone()));
        Ok(sighting)
    }
}

impl Sighting {
    /// Why no tenant may be touched, and the remedy.
    pub fn objection(&self) -> Option<String> {
        let Self::Seen { running, .. } = self else { return None };
        let namespace = running.first()?.namespace.as_deref().unwrap_or_default();
        Some(format!(
            "MinIO's operator has replicas, so no Tenant is touched; do not uninstall it, which can delete every \
             Tenant, but run: kubectl -n {namespace} scale deployment {NAME} --replicas 0"
        ))
    }
}

fn has_replicas(deployment: &Value) -> bool {
    let count = |pointer| deployment.pointer(pointer).and_then(Value::as_i64);
    ["/spec/replicas", "/status/replicas"].into_iter().any(|pointer| count(pointer) > Some(0))
}

/// A controller that does nothing while MinIO's operator has replicas.
pub struct Guarded<C, F> {
    predecessor: Arc<Predecessor>,
    make: Arc<F>,
    /// Dropped while it is held back, as what it remembers goes stale.
    inner: Option<C>,
    told: Option<Instant>,
}

impl<C: Controller, F: Fn() -> C + Send + Sync + 'static> Controller for Guarded<C, F> {
    const OWNER: Owner = C::OWNER;

    async fn reconcile(&mut self, context: &Context) -> Next {
        let outcome = match self.predecessor.recent(context.client()).await.map(|it| it.objection()) {
            Ok(None) => {
                self.told = None;
                return self.inner.get_or_insert_with(&*self.make).reconcile(context).await;
            }
            Ok(Some(objection)) => {
                self.inner = None;
                self.say(context, &objection).await
            }
            Err(error) => Err(error),
        };
        outcome.inspect_err(|error| tracing::warn!("{error}")).map_or(Next::Retry, |()| Next::After(LOOK_EVERY))
    }
}

impl<C: Controller, F> Guarded<C, F> {
    /// Writes conditions only, as the other fields of status are the other operator's for now.
    async fn say(&mut self, context: &Context, objection: &str) -> Result<(), Error> {
        let wanted: &[_] = match C::OWNER {
            Owner::Tenant => &[(conditions::READY, false), (conditions::STALLED, true)],
            Owner::Iam => &[(conditions::IAM_SYNCED, false)],
        };
        let is_shown = wanted.iter().all(|(kind, _)| {
            let shown = context.tenant.status.as_ref().and_then(|status| status.condition(kind));
            shown.is_some_and(|it| {
                it.message == objection && it.observed_generation == context.tenant.metadata.generation
            })
        });
        if is_shown || self.told.is_some_and(|at| at.elapsed() < REPEAT_EVERY) {
            return Ok(());
        }
        let conditions =
            wanted.iter().map(|&(kind, holds)| context.condition(kind, holds, REASON, objection)).collect();
        context.report(TenantStatus { conditions, ..TenantStatus::default() }).await?;
        if self.told.replace(Instant::now()).is_none() && C::OWNER == Owner::Tenant {
            context.event(Severity::Warning, REASON, objection).await;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_deployment_counts_until_its_last_pod_is_gone() {
        assert!(has_replicas(&json!({"spec": {"replicas": 2}, "status": {}})));
        assert!(has_replicas(&json!({"spec": {"replicas": 0}, "status": {"replicas": 1}})));
        assert!(!has_replicas(&json!({"spec": {"replicas": 0}, "status": {}})));
    }
}
