//! What every step of a job uses: the object's record, and a pass of the engine over some of its items.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use kube::ResourceExt;
use tenantry_api::self_service::SelfService;
use tenantry_minio::Client;
use tenantry_runtime::{Doing, Error, Severity};

use super::state::TenantState;
use crate::{
    Declarations, Depth, Inputs, Interrupted, Kind, Problem, Reason, Record, Report, Sources, Store, Verb,
    claims::{
        cache::{Cached, Presence},
        object::Key,
        queue::{Check, Queue},
        record::ObjectRecord,
        terms::Terms,
    },
    declarations::{Entries, Origin},
    pass::is_down,
    record::Entry,
    sync,
};

/// When the object needs its next job, unless it changes first.
#[derive(Clone, Copy, Default)]
pub struct Again {
    pub after: Option<Duration>,
    pub has_failed: bool,
    /// The server is gone, and the Tenant's controller has to find another.
    pub is_disconnected: bool,
    /// The counts or the deletions in the Tenant's status may have changed.
    pub concerns_tenant: bool,
}

pub struct Job<'a> {
    pub state: &'a TenantState,
    pub terms: &'a Terms,
    pub key: &'a Key,
    /// The object as it was when the job started.
    pub cached: Option<Cached>,
    pub check: Check,
    pub now: Timestamp,
    pub again: Again,
}

/// What the API server says of an object.
#[derive(PartialEq)]
pub enum Fresh {
    /// With its UID and generation.
    Exists(Option<String>, Option<i64>),
    Gone,
    /// Its CRD is absent or is being deleted, which deletes every object of the kind whatever their owners intend.
    NotServed,
}

impl<'a> Job<'a> {
    pub fn client(&self) -> &'a Client {
        &self.terms.connection.client
    }

    /// The Tenant's consent for the object's namespace. The outer error says that it cannot be known.
    pub fn consent(&self) -> Result<Result<&'a SelfService, Problem>, Problem> {
        self.terms.consent_for(self.state.shared.cache.lock().namespace(&self.key.namespace))
    }

    pub fn record(&self) -> ObjectRecord {
        self.state.parts.records.lock().copy(self.key)
    }

    /// Changes the object's record in memory, and calls for the jobs of the objects that waited for that.
    pub fn update(&self, change: impl FnOnce(&mut ObjectRecord)) {
        let summary = |it: ObjectRecord| {
            let account = it.key.as_ref().and_then(|key| key.service_account.clone());
            (it.used(), account, it.bucket.filter(|it| it.made).map(|it| it.name))
        };
        let (used, account, bucket) = summary(self.record());
        self.state.parts.records.lock().update(self.key, change);
        let after = summary(self.record());
        let mut cache = self.state.shared.cache.lock();
        let has_limits = self.terms.consent().is_some_and(|it| it.limits.is_some());
        if (has_limits && after.0.is_below(used)) || (account.is_some() && account != after.1) {
            cache.push_waiting(&self.key.namespace);
        }
        if bucket != after.2 {
            cache.push_dependents(self.key, Check::Changes);
        }
    }

    /// Stores a change to the record that must come before the next step. If that fails, it goes back to `before`.
    pub async fn save_or_restore(&self, before: ObjectRecord) -> Result<(), Error> {
        let running = self.state.shared.cache.lock().queues.get(&self.state.tenant).map_or(0, Queue::running);
        let saved = self.state.parts.save(&self.terms.cx, self.key, running.saturating_sub(1)).await;
        saved.inspect_err(|_| self.state.parts.records.lock().update(self.key, |record| *record = before))
    }

    pub fn again_at(&mut self, at: Timestamp) {
        let wait = at.duration_since(Timestamp::now()).try_into().unwrap_or(Duration::ZERO);
        self.again.after = self.again.after.into_iter().chain([wait]).min();
    }

    pub fn declarations<'e>(&self, entries: Entries<'e>) -> Declarations<'e> {
        Declarations::new(Origin::Team, entries, self.terms.grace_period)
    }

    /// The engine's record of some of the object's items.
    pub fn items(&self, items: impl IntoIterator<Item = (Kind, String, Entry)>) -> Record {
        Record::with_items(&self.terms.connection.info.deployment_id, items)
    }

    /// One pass of the engine. `record` says what was done, also when the pass is interrupted.
    pub async fn sync(
        &self,
        declarations: &Declarations<'_>,
        sources: &Sources,
        record: &mut Record,
    ) -> Result<Report, Interrupted> {
        let (none, mut report) = (BTreeSet::new(), Report::default());
        let depth = if self.check == Check::All { Depth::Sweep } else { Depth::Changes(&none) };
        let inputs = Inputs { declarations, sources, client: self.client(), info: &self.terms.connection.info, depth };
        let has_bucket = !declarations.entries.buckets.is_empty() || record.entries(Kind::Bucket).next().is_some();
        sync(inputs, record, &mut JobStore { job: self, has_bucket }, &mut report).await?;
        for change in report.changes.iter().filter(|it| it.verb == Verb::Repaired) {
            self.terms.cx.count_repairs(1);
            let what = match change.kind {
                Kind::Bucket => "bucket",
                Kind::Policy => "policy",
                _ => "user",
            };
            let parts = Vec::from_iter(change.parts.iter().copied()).join(", ");
            let parts = if parts.is_empty() { "missing" } else { &parts };
            let message = format!("its {what} was changed in MinIO ({parts}), and is repaired");
            self.event(Severity::Warning, "DriftRepaired", &message).await;
        }
        Ok(report)
    }

    /// Blames the error of a call on this object, unless the server is away.
    pub async fn blame(&self, error: tenantry_minio::Error) -> Result<Problem, Interrupted> {
        match is_down(self.client(), &error).await {
            true => Err(Interrupted::Server(error)),
            false => Ok(Reason::ServerError.because(format!("cannot read the bucket: {error}"))),
        }
    }

    pub async fn event(&self, severity: Severity, reason: &str, message: &str) {
        if let Some(cached) = self.cached.as_ref().filter(|it| it.presence == Presence::Live) {
            self.state.shared.event(self.key, &cached.object.uid, severity, reason, message).await;
        }
    }

    pub async fn read_fresh(&self) -> Result<Fresh, Error> {
        let (client, key) = (&self.state.shared.client, self.key);
        if let Some(found) = key.api(client).get_metadata_opt(&key.name).await.doing(|| format!("read {key}"))? {
            return Ok(Fresh::Exists(found.uid(), found.metadata.generation));
        }
        // Discovery needs no right, and stops offering `create` as soon as a CRD is being deleted.
        let kind = key.kind.resource();
        let served = match client.list_api_group_resources(&kind.api_version).await.doing(|| "read discovery".into()) {
            Err(error) if error.code() == Some(404) => return Ok(Fresh::NotServed),
            served => served?.resources,
        };
        let is_served = served.iter().any(|it| it.name == kind.plural && it.verbs.iter().any(|verb| verb == "create"));
        Ok(if is_served { Fresh::Gone } else { Fresh::NotServed })
    }
}

struct JobStore<'a> {
    job: &'a Job<'a>,
    has_bucket: bool,
}

impl Store for JobStore<'_> {
    /// The job has stored the names that the pass could make.
    async fn save(&mut self, _: &Record) -> Result<(), Error> {
        Ok(())
    }

    /// Ending a key only takes access away. A step on a bucket needs the object and the Tenant to be as they were.
    async fn confirm(&self) -> Result<(), Error> {
        if !self.has_bucket {
            return Ok(());
        }
        self.job.terms.confirm_deployment().await?;
        let live = self.job.cached.as_ref().filter(|it| it.presence == Presence::Live).map(|it| &it.object);
        let expected = live.map_or(Fresh::Gone, |it| Fresh::Exists(Some(it.uid.clone()), it.generation));
        if self.job.read_fresh().await? == expected { self.job.terms.cx.confirm().await } else { Err(Error::Outdated) }
    }
}

/// The cause of the first item that is pending, leaving those that only wait for another until last.
pub fn cause(report: &Report) -> Option<Problem> {
    report.pending().map(|(_, problem)| problem).min_by_key(|it| it.reason == Reason::DependencyPending).cloned()
}
