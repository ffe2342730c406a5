//! The two Secrets that may hold the certificate. They are read again when a watch reports a change.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use k8s_openapi::api::core::v1::Secret;
use kube::{Api, api::ApiResource};
use tenantry_runtime::{
    Doing, Error, WatchTarget,
    triggers::{self, Change, OnForbidden},
};

use crate::State;

/// The administrator's Secret, under the name that MinIO's operator has for it.
pub const ADMIN_SECRET: &str = "sts-tls";
pub const ISSUED_SECRET: &str = "tenantry-sts-tls";
/// How long an answer is used, in case the watch is broken.
const RESYNC: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct Secrets {
    /// When a change was last reported. `None` while there is no watch.
    changed_at: Option<Instant>,
    /// By name: when the read began, and its answer.
    read: BTreeMap<&'static str, (Instant, Option<Secret>)>,
}

impl Secrets {
    fn get(&self, name: &str, now: Instant) -> Option<Option<Secret>> {
        let (began, secret) = self.read.get(name)?;
        (self.changed_at? < *began && now.duration_since(*began) < RESYNC).then(|| secret.clone())
    }

    /// Has both read again. Call it after a write.
    pub fn forget(&mut self) {
        self.changed_at = self.changed_at.map(|_| Instant::now());
    }
}

impl State {
    /// Runs for ever, if the operator serves its own namespace. Otherwise it may not watch Secrets there.
    pub async fn follow_secrets(&self) {
        let Self { client, settings, secrets, .. } = self;
        if !settings.scope.contains(&settings.namespace) {
            return;
        }
        let api = WatchTarget(Some(&settings.namespace)).api_with(client, &ApiResource::erase::<Secret>(&()));
        let notify = |change: Change<'_>| match change {
            Change::Written(it) | Change::Deleted(it)
                if !matches!(it.name.as_deref(), Some(ADMIN_SECRET | ISSUED_SECRET)) => {}
            _ => secrets.lock().changed_at = Some(Instant::now()),
        };
        triggers::follow(api, "", OnForbidden::Wait, || true, notify).await;
    }

    pub fn secrets(&self) -> Api<Secret> {
        Api::namespaced(self.client.clone(), &self.settings.namespace)
    }

    pub async fn secret(&self, name: &'static str) -> Result<Option<Secret>, Error> {
        let began = Instant::now();
        if let Some(secret) = self.secrets.lock().get(name, began) {
            return Ok(secret);
        }
        let secret = self.secrets().get_opt(name).await.doing(|| format!("read Secret {name}"))?;
        self.secrets.lock().read.insert(name, (began, secret.clone()));
        Ok(secret)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_is_used_only_while_a_watch_reports_no_later_change() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let is_used = |changed: Option<u64>, now| {
            let secrets = Secrets { changed_at: changed.map(at), read: [(ADMIN_SECRET, (at(10), None))].into() };
            secrets.get(ADMIN_SECRET, at(now)).is_some()
        };
        assert!(is_used(Some(9), 309));
        assert_eq!([is_used(Some(9), 310), is_used(Some(10), 11), is_used(None, 11)], [false; 3]);
    }
}
