//! Which object manages which MinIO deployment.
//!
//! The records say so, and not status, so the answer is the same after a restart and for an object that is paused. They
//! are read only once an ExternalTenant asks.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tenantry_api::{
    Tenant,
    external::{ACCEPT_DEPLOYMENT, AllowedHosts},
    names::{self, Names},
};
use tenantry_runtime::{
    Connection, Context, Doing, Error, Listener, Owner, RECORD_KEY, Scope, SourceKind, TENANT_KINDS, WatchTarget,
    decode_record, triggers::Change,
};
use tokio::sync::watch;

use super::{
    connection::{connect, endpoint},
    election::{Contender, check_allowed, check_same, elect},
    refusal::Refusal,
};
use crate::concurrent::each;

/// How long an older ExternalTenant has to ask for a deployment that is free, as when both start together.
const HEAD_START: Duration = Duration::from_secs(2);

/// A namespace, and a qualified name.
type Key = (String, String);

/// Decides which servers ExternalTenants may call and manage.
pub struct Deployments {
    allowed: AllowedHosts,
    known: Mutex<BTreeMap<Key, Known>>,
    /// The kinds and namespaces whose first list is outstanding.
    unlisted: watch::Sender<Vec<(&'static str, Option<String>)>>,
    /// One ExternalTenant at a time reads the records and is decided on.
    turn: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Known {
    contender: Contender,
    uid: Option<String>,
    /// How often its record has changed, and how often it had when it was last read.
    changes: u64,
    read_at: Option<u64>,
    wake: Option<Box<dyn Fn() -> bool + Send>>,
}

/// The one field that both controllers' records have in every version.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Bound {
    deployment_id: Option<String>,
}

impl tenantry_runtime::Record for Bound {
    const VERSION: u32 = u32::MAX;
}

impl Deployments {
    /// It learns of the objects in `scope` as a listener of the manager.
    pub fn new(allowed: AllowedHosts, scope: &Scope) -> Self {
        let targets = scope.watch_targets();
        let unlisted = TENANT_KINDS.iter().flat_map(|kind| targets.iter().map(|it| (*kind, it.0.map(String::from))));
        let (known, turn) = Default::default();
        Self { allowed, known, unlisted: watch::Sender::new(unlisted.collect()), turn }
    }

    /// Connects to the context's server if it may be called, is the deployment that the record names, and is no other
    /// object's to manage.
    pub(crate) async fn connect(&self, cx: &Context, recorded: &str) -> Result<Connection, Error> {
        let Some(server) = cx.external_server() else { return cx.connect().await };
        let known = Some(recorded.to_owned()).filter(|id| !id.is_empty()).or_else(|| cx.deployment_id());
        known.iter().for_each(|id| cx.set_deployment_id(id));
        check_allowed(&self.allowed, &endpoint(server)?)?;
        let connection = connect(cx).await?;
        let found = &connection.info.deployment_id;
        check_same(known.as_deref(), found, cx.tenant.annotation(ACCEPT_DEPLOYMENT))?;
        self.take(cx, found).await?;
        cx.set_deployment_id(found);
        Ok(connection)
    }

    async fn take(&self, cx: &Context, deployment: &str) -> Result<(), Error> {
        // The sender is in `self`, so the channel cannot close.
        let _ = self.unlisted.subscribe().wait_for(Vec::is_empty).await;
        let key = key(&cx.tenant);
        let mut is_first = false;
        if let Some(own) = self.known.lock().get_mut(&key) {
            is_first = own.contender.wants.replace((deployment.into(), Instant::now())).is_none();
            own.wake = Some(Box::new(cx.waker()));
        }
        if is_first && self.may_be_preceded(cx, &key).await? {
            tokio::time::sleep(HEAD_START).await;
        }
        let _turn = self.turn.lock().await;
        self.read_records(cx).await?;
        let mut known = self.known.lock();
        let own = known.get(&key).ok_or(Error::Outdated)?;
        elect(&own.contender, known.values().map(|it| &it.contender), deployment, Instant::now())?;
        let before = known.get_mut(&key).and_then(|own| own.contender.has.replace(deployment.into()));
        if before.is_some_and(|before| before != deployment) {
            wake_all(&known);
        }
        Ok(())
    }

    async fn may_be_preceded(&self, cx: &Context, key: &Key) -> Result<bool, Error> {
        let _turn = self.turn.lock().await;
        self.read_records(cx).await?;
        let known = self.known.lock();
        let own = known.get(key).map(|it| &it.contender).filter(|own| own.has.is_none());
        Ok(own.is_some_and(|own| known.values().any(|it| it.contender.may_precede(own))))
    }

    async fn read_records(&self, cx: &Context) -> Result<(), Error> {
        let is_due = |it: &&Known| it.read_at != Some(it.changes);
        let due =
            Vec::from_iter(self.known.lock().values().filter(is_due).map(|it| (it.contender.clone(), it.changes)));
        let found = each(&due, |(contender, _)| recorded_deployment(cx, contender)).await?;
        let mut known = self.known.lock();
        for ((contender, changes), has) in due.into_iter().zip(found) {
            if let Some(it) = known.get_mut(&(contender.namespace, contender.qualified_name)) {
                (it.contender.has, it.read_at) = (has, Some(changes));
            }
        }
        Ok(())
    }
}

fn key(tenant: &Tenant) -> Key {
    (tenant.namespace().into(), tenant.qualified_name())
}

fn wake_all(known: &BTreeMap<Key, Known>) {
    known.values().filter_map(|it| it.wake.as_ref()).for_each(|wake| _ = wake());
}

/// A Tenant with no entries has no IAM record.
fn record_name(contender: &Contender) -> String {
    let owner = if contender.is_external() { Owner::Iam } else { Owner::Tenant };
    Names { tenant: &contender.qualified_name, namespace: &contender.namespace }.record(owner.name())
}

/// An object whose record the operator cannot use writes nothing, and so stands in nobody's way.
async fn recorded_deployment(cx: &Context, contender: &Contender) -> Result<Option<String>, Error> {
    let (api, name) = (Api::<Secret>::namespaced(cx.client(), &contender.namespace), record_name(contender));
    let secret = match api.get_opt(&name).await.doing(|| format!("read Secret {}/{name}", contender.namespace)) {
        Ok(secret) => secret.filter(|it| names::made_for(&it.metadata) == Some(&contender.qualified_name)),
        Err(error) if error.needs_a_person() => None,
        Err(error) => {
            tracing::warn!("{error}");
            let message = "cannot tell whether another object manages this deployment; see the operator's log";
            return Err(Refusal::ApiUnavailable.because(message));
        }
    };
    let record = secret.and_then(|it| decode_record::<Bound>(&it.data?.get(RECORD_KEY)?.0).ok());
    Ok(record.and_then(|it| it.deployment_id).filter(|id| !id.is_empty()))
}

impl Listener for Deployments {
    fn tenant_written(&self, tenant: &Tenant) {
        let (mut known, key) = (self.known.lock(), key(tenant));
        if known.get(&key).is_none_or(|it| it.uid != tenant.metadata.uid) {
            let created_at = tenant.metadata.creation_timestamp.as_ref().map(|it| it.0).unwrap_or_default();
            let (namespace, qualified_name) = key.clone();
            let contender = Contender { namespace, qualified_name, created_at, ..Contender::default() };
            known.insert(key, Known { contender, uid: tenant.metadata.uid.clone(), ..Known::default() });
            // A Tenant that is applied again has its record already.
            if !tenant.is_external() {
                wake_all(&known);
            }
        }
    }

    fn tenants_deleted(&self, is_gone: &dyn Fn(&Key) -> bool) {
        let mut known = self.known.lock();
        if known.extract_if(.., |key, _| is_gone(key)).count() > 0 {
            wake_all(&known);
        }
    }

    fn tenants_listed(&self, kind: &str, target: WatchTarget<'_>) {
        self.unlisted.send_modify(|all| all.retain(|it| (it.0, it.1.as_deref()) != (kind, target.0)));
    }

    /// An ExternalTenant's record gets its deployment only through [`Self::take`], so only Tenants' are followed.
    fn source_changed(&self, kind: SourceKind, change: &Change<'_>) {
        let mut known = self.known.lock();
        match change {
            _ if kind != SourceKind::Secret => {}
            Change::Unknown => {
                known.values_mut().filter(|it| !it.contender.is_external()).for_each(|it| it.changes += 1)
            }
            Change::Written(metadata) | Change::Deleted(metadata) => {
                let key = metadata.namespace.clone().zip(names::made_for(metadata).map(String::from));
                if let Some(it) = key.and_then(|key| known.get_mut(&key))
                    && !it.contender.is_external()
                    && metadata.name == Some(record_name(&it.contender))
                {
                    it.changes += 1;
                    if it.contender.has.is_none() {
                        wake_all(&known);
                    }
                }
            }
        }
    }
}
